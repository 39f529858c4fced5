"""DSPy modules that solve problems."""
