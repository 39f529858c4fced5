"""The public operations that compose extraction, checking, grading, risk and rendering."""
