"""DSPy modules that give an opinion on a solution or an answer."""
