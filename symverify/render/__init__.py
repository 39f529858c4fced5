"""Render reports as terminal text, HTML and step labels."""
