"""Splits a question into words, and identifies the quantities among them."""

import re
from typing import NamedTuple

from ...syntax.vocabulary import NUMBER_WORDS
from .calculator import evaluate_rational, format_numeral

MAX_QUANTITY_COUNT = 12
_MAX_WORD_COUNT = 400
_WORD_PATTERN = re.compile(r"(?P<numeral>[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9]*\.[0-9]+|[0-9]+)|[^\W\d]+|\S")


class Word(NamedTuple):
    """A word, number or punctuation character, with its character offsets in the question."""

    text: str
    start: int
    end: int
    value: str | None
    """The word's numeric value as a formula numeral, or None if it is not a number."""


def split_words(text: str) -> list[Word]:
    """Return the first `_MAX_WORD_COUNT` words of `text`, or one empty word if it has none."""
    question_words = []
    for match in list(_WORD_PATTERN.finditer(text))[:_MAX_WORD_COUNT]:
        number_word_value = NUMBER_WORDS.get(match[0].lower())
        value = (
            evaluate_rational(match[0])
            if match["numeral"]
            else None
            if number_word_value is None
            else evaluate_rational(str(number_word_value))
        )
        question_words.append(Word(match[0], *match.span(), None if value is None else format_numeral(value)))
    return question_words or [Word("", 0, 0, None)]


def find_quantity_indices(question: list[Word]) -> list[int]:
    """Return the indices of the first `MAX_QUANTITY_COUNT` numbers, which a parsed formula can refer to."""
    return [index for index, word in enumerate(question) if word.value is not None][:MAX_QUANTITY_COUNT]
