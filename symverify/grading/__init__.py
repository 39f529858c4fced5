"""Grading of final answers against a gold, with diagnosis and voting."""
