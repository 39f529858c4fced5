"""Convert between DSPy signatures and the text of prompts and replies."""
