"""Compute the exact value and the precision of a decimal numeral."""

import re
from functools import lru_cache
from typing import Any

from gmpy2 import mpq

_NUMERAL = re.compile(r"(\d*)\.?(\d*)(?:\((\d+)\))?(?:[eE]([-+]?\d+))?")


def _split_numeral(text: str) -> tuple[str, str, str, int]:
    """Return the integer digits, fraction digits, repetend and exponent of `text`, or raise `ValueError`."""
    match = _NUMERAL.fullmatch(text)
    if not match:
        raise ValueError(f"text must be a decimal numeral, not {text!r}")
    return match[1], match[2], match[3] or "", int(match[4] or 0)


@lru_cache(maxsize=1024)
def parse_numeral_value(text: str) -> Any:
    """Return the exact value of `text` as an `mpq`. Raise `ValueError` if it is not a decimal numeral."""
    integer_digits, fraction_digits, repetend, exponent = _split_numeral(text)
    value = mpq(integer_digits + fraction_digits or "0")
    if repetend:
        value += mpq(repetend) / (mpq(10) ** len(repetend) - 1)
    return value * mpq(10) ** (exponent - len(fraction_digits))


def is_terminating_decimal(text: str) -> bool:
    """Return whether the numeral `text` is a terminating decimal, which may therefore have been rounded."""
    return "." in text and "(" not in text


def get_last_digit_unit(text: str) -> Any:
    """Return the unit in the last place of `text`: 1/100 for "2.50". Raise `ValueError` if it is not a numeral."""
    _, fraction_digits, _, exponent = _split_numeral(text)
    return mpq(10) ** (exponent - len(fraction_digits))


def count_numeral_significant_digits(text: str) -> int:
    """Return the digit count of `text` without leading zeros. Raise `ValueError` if it is not a numeral."""
    integer_digits, fraction_digits, _, _ = _split_numeral(text)
    return len((integer_digits + fraction_digits).lstrip("0"))
