"""Read table files as rows and samples, and write results to files."""
