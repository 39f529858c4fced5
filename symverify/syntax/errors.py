"""Exceptions raised by the parser."""

from .sanitization import replace_unprintable

_EXCERPT_RADIUS_CHARS = 40


class ParseError(ValueError):
    """Raised when text cannot be parsed completely as one formula.

    Attributes:
        reason: The cause, without the position or the excerpt.
        position: The zero-based character offset of the error in `text`.
        text: The text that was parsed.
        expected: Descriptions of the tokens that are valid at `position`.
    """

    def __init__(self, reason: str, position: int, text: str = "", expected: tuple[str, ...] = ()) -> None:
        super().__init__(reason, position, text, expected)
        self.reason, self.position, self.text, self.expected = reason, position, text, expected

    def __str__(self) -> str:
        start = max(0, self.position - _EXCERPT_RADIUS_CHARS)
        excerpt = replace_unprintable(self.text[start : self.position + _EXCERPT_RADIUS_CHARS])
        caret = " " * (self.position - start) + "^"
        *other_names, last_name = self.expected or ("",)
        hint = last_name and f"; expected {', '.join(other_names)}{' or ' * bool(other_names)}{last_name}"
        return f"{self.reason} at position {self.position}{hint}\n  {excerpt}\n  {caret}"


class LimitError(ParseError):
    """Raised when a formula exceeds a size or nesting limit in `symverify.limits`."""
