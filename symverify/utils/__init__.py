"""File, process and statistics support, which knows nothing about written mathematics."""
