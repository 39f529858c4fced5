"""Parse each file format into records."""
