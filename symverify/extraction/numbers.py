"""Extract the numbers that a text contains."""

import re
from functools import lru_cache

from gmpy2 import mpq

from ..syntax.numerals import parse_numeral_value
from ..syntax.vocabulary import NUMBER_WORDS, normalize_characters

NUMERAL = re.compile(r"(?=[\d.])(?:\d{1,3}(?:(?:,|\{,\}|,\\!)\d{3})+(?:\.\d+)?(?!\d)|\d{0,30}\.\d{1,30}|\d{1,30})")
_DIGIT_RUN = re.compile(r"[0-9.](?:[0-9.]|(?:,|\{,\}|,\\!)[0-9])*")
"""A run that may contain numerals. It is much faster to match than `NUMERAL`, and runs repeat, so they are cached."""
_TEENS_AND_TENS = {
    **dict(zip("thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split(), range(13, 20), strict=True)),
    **dict(zip("twenty thirty forty fifty sixty seventy eighty ninety".split(), range(20, 100, 10), strict=True)),
}
_ONES_WORDS = [word for word, value in NUMBER_WORDS.items() if 1 <= value <= 9]
_NUMBER_IN_WORDS = re.compile(rf"\b({'|'.join(_TEENS_AND_TENS)})(?:[- ]({'|'.join(_ONES_WORDS)}))?")
_COMMON_CONSTANTS = frozenset(
    mpq(value)
    for value in "0 1 2 3 4 5 6 7 8 9 10 11 12 16 24 25 30 31 36 45 52 60 90 100 180 360 365 1000 3600 5280 "
    "1/2 1/4 3/4 3/2 1/10 1/20 1/100 157/50".split()
)
"""Small integers, common fractions, and calendar, unit and angle constants."""


@lru_cache(maxsize=4096)
def _parse_digit_run(digit_run: str) -> list[mpq]:
    return [parse_numeral_value(re.sub(r"[^\d.]", "", numeral)) for numeral in NUMERAL.findall(digit_run)]


def find_numeral_values(text: str) -> set[mpq]:
    """Return the numbers that the normalised `text` writes in digits."""
    return {value for digit_run in set(_DIGIT_RUN.findall(text)) for value in _parse_digit_run(digit_run)}


def find_numbers(text: str) -> set[mpq]:
    """Return the numbers that `text` writes in digits, and those from 13 to 99 that it writes in words."""
    number_words = (
        _NUMBER_IN_WORDS.findall(lowercase_text)
        if "ty" in (lowercase_text := text.lower()) or "teen" in lowercase_text
        else ()
    )
    return find_numeral_values(normalize_characters(text)) | {
        mpq(_TEENS_AND_TENS[tens] + NUMBER_WORDS.get(ones, 0)) for tens, ones in number_words
    }


@lru_cache(maxsize=1024)
def get_percentage_forms(value: mpq) -> tuple[mpq, ...]:
    """Return the numbers that represent the percentage or proportion `value` in a calculation, such as 1.2 for 20."""
    return value / 100, value * 100, 1 + value / 100, 1 - value / 100, 100 - value, 100 + value, 1 - value, 1 + value


def get_allowed_numbers(problem_numbers: set[mpq]) -> set[mpq]:
    """Return the numbers usable without derivation: `problem_numbers`, their percentage forms and common constants."""
    return (
        problem_numbers
        | _COMMON_CONSTANTS
        | {form for value in problem_numbers for form in get_percentage_forms(value)}
    )
