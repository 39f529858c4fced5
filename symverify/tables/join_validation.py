"""Validate a join by id. Ids from 0 recur in every data set, so the joined problems must also be similar."""

import re
from collections.abc import Iterable

JOIN_SAMPLE_SIZE = 20


def is_same_problem(left_text: str, right_text: str) -> bool:
    """Return whether `left_text` and `right_text` plausibly state the same problem.

    They must share two thirds of the smaller word set, since a prompt template preserves the words, or all of the
    smaller set of at least two numbers, since a translation preserves the numbers.
    """
    smaller_words, larger_words = sorted(
        (set(re.findall(r"\w+", text.lower())) for text in (left_text, right_text)), key=len
    )
    smaller_numbers, larger_numbers = sorted(
        (set(re.findall(r"\d+", text)) for text in (left_text, right_text)), key=len
    )
    return 3 * len(smaller_words & larger_words) >= 2 * len(smaller_words) or (
        len(smaller_numbers) > 1 and smaller_numbers <= larger_numbers
    )


def is_at_least_half_true(flags: Iterable[bool]) -> bool:
    """Return whether at least half of `flags` are true. The result is True if `flags` is empty."""
    flag_list = list(flags)
    return 2 * sum(flag_list) >= len(flag_list)
