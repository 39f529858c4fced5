"""Polynomial arithmetic, roots and systems of equations."""
