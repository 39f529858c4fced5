"""Apply the parts of an Excel number format that change what a number means."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ..cells import FormattedNumber

_LITERAL = r'"[^"]*"|\\.'
_LAYOUT_CODE = r"\[[^\]]*\]|[_*]."  # colours, locales, currencies and padding
_TOKEN = re.compile(f"{_LITERAL}|{_LAYOUT_CODE}|General|.", re.IGNORECASE)
_PLACEHOLDERS = ("0", "#", "?", "general")
_FRACTION = re.compile(r"[?#0]/(?:([1-9]\d*)|([?#0]+))")
_THOUSANDS_SCALE = re.compile(r"[0#?]\.?,+(?![,0#?])")
_UNIT = re.compile(r"[^\W\d]|[%‰°]")


def apply_number_format(value: Any, number_format: str | None) -> Any:
    """Return `value` as a FormattedNumber if `number_format` shows a percentage, a fraction, a unit or a scale.

    Any other value is returned unchanged. Rounding, digit grouping, currency signs and colours are ignored.
    """
    if type(value) not in (int, float) or not number_format or number_format == "General":
        return value
    tokens = _select_section(number_format, value)
    digit_indices = [index for index, token in enumerate(tokens) if token.lower() in _PLACEHOLDERS]
    if not digit_indices:
        return value
    codes = "".join(token for token in tokens if len(token) == 1)
    number = Decimal(f"{value:.15g}")
    if _THOUSANDS_SCALE.search(codes):
        return FormattedNumber(f"{number:f}", value, number_format, is_scaled=True)
    suffix = "".join(_get_literal_text(token) for token in tokens[digit_indices[-1] + 1 :]).rstrip(" )")
    unit = suffix if _UNIT.search(suffix) else ""
    if "%" in codes:
        text = f"{number.scaleb(2):f}%"
    elif fraction := _find_exact_fraction(value, codes):
        text = f"{fraction}{unit}"
    elif unit:
        text = f"{number:f}{unit}"
    else:
        return value
    return FormattedNumber(text, value, number_format)


def _select_section(number_format: str, value: float) -> list[str]:
    """Return the tokens of the section for `value`. Sections are for positive numbers, negative numbers and zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    index = 0 if value > 0 else 1 if value < 0 else 2
    return sections[index if index < len(sections) else 0]


def _get_literal_text(token: str) -> str:
    if re.fullmatch(_LITERAL, token):
        return token[1:].removesuffix('"')
    return token if token in " °‰" else ""


def _find_exact_fraction(value: float, codes: str) -> Fraction | None:
    """Return the fraction that `codes` shows, or None if it shows none or only approximates `value`."""
    if not (match := _FRACTION.search(codes)):
        return None
    fraction = Fraction(value).limit_denominator(int(match[1]) if match[1] else 10 ** len(match[2]) - 1)
    return fraction if f"{float(fraction):.15g}" == f"{value:.15g}" else None
