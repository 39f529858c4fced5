"""Training examples, their formulas and their order."""
