"""Sanitize user text for terminal output."""


def replace_unprintable(text: str) -> str:
    """Return `text` with a space for each non-printable character, which could be a terminal control code."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
