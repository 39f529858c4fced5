"""The policy for comparing two answers by their unit text: direction words, omitted rates and ambiguous units."""

import re
from functools import lru_cache

from ...verdicts import Code
from .parser import Unit, parse_unit

_OPPOSITE_WORDS = (
    ("increas* ris* rose gain* profit* more greater higher up upward* growth surplus above larger faster longer older",
     "decreas* fall* fell drop* loss* lost less fewer lower down downward* reduc* declin* deficit below smaller slower "
     "shorter younger discount off"),
    ("north*", "south*"),
    ("east*", "west*"),
    ("right rightward*", "leftward* to_the_left"),
    ("clockwise", "anticlockwise counterclockwise anti-clockwise counter-clockwise"),
    ("later late after", "earlier early before"),
    ("ad ce", "bc bce"),
    ("增加 增长 上升 盈利 提高", "减少 下降 亏损 降低"),
)  # fmt: skip
_WORDS_TO_REGEX = str.maketrans({"*": "[a-z]*", " ": "|", "_": " "})
_OPPOSITE_PATTERNS = [
    [re.compile(rf"(?i)(?<![a-z-])(?:{words.translate(_WORDS_TO_REGEX)})(?![a-z])") for words in pair]
    for pair in _OPPOSITE_WORDS
]
_METER_OR_MILLI = re.compile(r"\bm(?=s\^)|(?<=[/(])m(?=K\b)")
_RATE_SUFFIX = re.compile(r"\s*(?:\bper\b|每).*")


def indicates_decrease(text: str) -> bool:
    """Return whether `text` contains a word such as "loss" or "fell"."""
    return bool(_OPPOSITE_PATTERNS[0][1].search(text))


@lru_cache(maxsize=1024)
def find_unit_conflict(left_text: str, right_text: str) -> tuple[Code, str] | None:
    """Return a code and a reason if amounts in `left_text` and `right_text` are not comparable, and otherwise None."""
    if left_text == right_text:
        return None
    for positive, negative in _OPPOSITE_PATTERNS:
        directions = {(bool(positive.search(text)), bool(negative.search(text))) for text in (left_text, right_text)}
        if directions == {(True, False), (False, True)}:
            return Code.NOT_EQUIVALENT, f"“{right_text}” is the opposite of “{left_text}”"
    left, right = parse_unit_pair(left_text, right_text)
    if not (left and right) or left.dimensions == right.dimensions:
        return None
    names = {dimension for unit in (left, right) for dimension, _ in unit.dimensions}
    if names in ({"calendar", "[time]"}, {"sterling", "[mass]"}) or not (left.dimensions and right.dimensions):
        return None if "sterling" in names or len(names) == 1 else (Code.UNDECIDED, "months and years vary in length")
    if names == {"angle", "radian"} or ("angle" in names and "[temperature]" in names):
        return None
    return Code.NOT_EQUIVALENT, f"“{left_text}” and “{right_text}” measure different things"


def parse_unit_pair(left_text: str, right_text: str) -> tuple[Unit | None, Unit | None]:
    """Return the units of `left_text` and `right_text`, ignoring a rate such as "per day" that only one of them has.

    The rate is ignored in either text for money, and in `right_text` for any other unit except a speed. The "m" of
    "ms^-1" and "W/mK" is the prefix milli if the dimensions then agree, and otherwise a meter.
    """
    left, right = parse_unit(left_text), parse_unit(right_text)
    if left and right and left.dimensions != right.dimensions:
        if _METER_OR_MILLI.search(f"{left_text} {right_text}"):
            return parse_unit_pair(_METER_OR_MILLI.sub("m ", left_text), _METER_OR_MILLI.sub("m ", right_text))
        is_money = not any(dimension.startswith("[") and exponent > 0 for dimension, exponent in left.dimensions)
        is_speed = re.search(r"per (?:hour|second)", right_text) and ("[length]", 1) in left.dimensions
        left_has_rate, right_has_rate = (bool(_RATE_SUFFIX.search(text)) for text in (left_text, right_text))
        if left_has_rate != right_has_rate and not is_speed and (is_money or right_has_rate):
            return parse_unit(_RATE_SUFFIX.sub("", left_text)), parse_unit(_RATE_SUFFIX.sub("", right_text))
    return left, right
