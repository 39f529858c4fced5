"""Locate delimited mathematics in a text, and distinguish math delimiters from currency signs."""

import re
from typing import NamedTuple

from ..limits import MAX_FORMULA_CHARS


class MathRegion(NamedTuple):
    """A delimited formula. `start` and `end` include the delimiters; `inner_start` and `inner_end` exclude them."""

    start: int
    end: int
    inner_start: int
    inner_end: int
    is_display: bool


_OPENING_DELIMITER = re.compile(
    r"\\\\|\\\$|\\\(|\\\[|\$\$|\$|\\begin\{((?:align|equation|gather|eqnarray|multline)\w*\*?)\}"
)
_CLOSING_BY_OPENING = {"\\(": "\\)", "\\[": "\\]", "$$": "$$"}
_DOLLAR_OR_BLANK_LINE = re.compile(r"(?<!\\)\$|\n[ \t]*\n")
_AMOUNT_START = re.compile(r" *-?\.?\d|<<")
_LATEX_COMMAND = re.compile(r"\\[a-zA-Z]+(?:\s*\{[^{}]*\})?")
_PROSE = re.compile(r"[a-zA-Z]{2,}[,.:]? +[a-zA-Z]{2,}|\d[,.]? +(?!(?:sin|cos|tan|log|mod)\b)[a-zA-Z]{3,}|\. +[A-Z]|\n")


def find_math_regions(text: str) -> list[MathRegion]:
    """Return the delimited formulas of `text`, in order."""
    regions: list[MathRegion] = []
    unclosed_delimiters: set[str] = set()
    offset = 0
    while opening_match := _OPENING_DELIMITER.search(text, offset):
        delimiter, offset = opening_match[0], opening_match.end()
        if delimiter == "$":
            closing_delimiter, end = delimiter, _find_closing_dollar(text, offset)
        elif delimiter in ("\\\\", "\\$") or delimiter in unclosed_delimiters:
            continue
        else:
            closing_delimiter = _CLOSING_BY_OPENING.get(delimiter) or f"\\end{{{opening_match[1]}}}"
            end = text.find(closing_delimiter, offset)
            if end < 0:
                unclosed_delimiters.add(delimiter)
        if end >= 0:
            regions.append(
                MathRegion(
                    opening_match.start(), end + len(closing_delimiter), offset, end, delimiter not in ("$", "\\(")
                )
            )
            offset = regions[-1].end
    return regions


def _find_closing_dollar(text: str, start: int) -> int:
    """Return the offset of the "$" that closes the one before `start`, or -1 if it is unclosed or a currency sign."""
    match = _DOLLAR_OR_BLANK_LINE.search(text, start, start + MAX_FORMULA_CHARS)
    if not match or match[0] != "$":
        return -1
    content = text[start : match.start()]
    follows_digit = start >= 2 and text[start - 2].isdigit()
    if follows_digit or _AMOUNT_START.match(content):
        closes_at_price = _AMOUNT_START.match(text, match.end()) and (
            content[-1:] in " =+-*/(x" or text[match.end()] != " "
        )
        if closes_at_price or _PROSE.search(_LATEX_COMMAND.sub("", content)):
            return -1
    return match.start()


def blank_delimiters(text: str, regions: list[MathRegion]) -> str:
    """Return `text` with the delimiters of `regions` replaced by spaces, so that offsets are preserved."""
    segments, previous_end = [], 0
    for start, end, inner_start, inner_end, _ in regions:
        segments += [
            text[previous_end:start],
            " " * (inner_start - start),
            text[inner_start:inner_end],
            " " * (end - inner_end),
        ]
        previous_end = end
    return "".join([*segments, text[previous_end:]])
