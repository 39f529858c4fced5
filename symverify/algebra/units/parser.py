"""Parse unit text into dimensions, scale and offset."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from gmpy2 import mpq

from ...syntax.numerals import parse_numeral_value
from ...syntax.scientific_units import ScientificUnit, find_scientific_unit
from ...syntax.unit_names import UNITS, UnitEntry, is_unit_word
from ..arithmetic import ONE, ZERO, Value

Dimensions = frozenset[tuple[str, int]]
"""Pairs of a base dimension and its nonzero exponent."""

# Maps a dimension of `UNITS` to its SI dimension, the exponent, and the size of its base unit in SI base units.
_SI_DIMENSIONS = {
    "length": ("[length]", 1, ONE),
    "mass": ("[mass]", 1, ONE),
    "time": ("[time]", 1, ONE),
    "volume": ("[length]", 3, mpq(1, 1000)),
}
# Maps a base unit of the scientific units to its dimension and size. The base unit of mass is the gram, as in `UNITS`.
_BASE_UNITS = {
    "kg": ("[mass]", mpq(1000)),
    "m": ("[length]", ONE),
    "s": ("[time]", ONE),
    "A": ("[current]", ONE),
    "K": ("[temperature]", ONE),
    "mol": ("[substance]", ONE),
    "rad": ("radian", ONE),
    "bit": ("bit", ONE),
}


def _split_unit_symbols(match: re.Match[str]) -> str:
    """Separate the two symbols of `match`, unless together they are one symbol, such as "mm"."""
    return match[0] if find_scientific_unit(match[0]) and match[0] != "ms" else f"{match[1]} {match[2]}"


_NORMALIZATION_RULES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"\\?Omega\b|Ω", "Ω"),
    (r"(?:\\mu\b|\bmu\b|μ)\s*", "µ"),
    (r"\\AA\b", "Å"),
    (r"\^\s*\{?\\circ\}?|(?i:\bdeg(?:rees?)?\b)", "°"),
    (r"\\(?:cdot|times)|\\(?:text|math)[a-z]*|\\[ ,;!]|[~·⋅*]|(?<=[a-z]{2})-(?=[a-z])|\.(?!\d)", " "),
    (r"[{}\\]", ""),
    (r"(?i)(?:°\s*)?\b(?:celsius|centigrade)\b|°\s*C\b|℃|摄氏度", " degC"),
    (r"(?i)(?:°\s*)?\bfahrenheit\b|°\s*F\b|℉|华氏度", " degF"),
    (r"°\s*(?=K\b|[kK]elvin)", ""),
    (r"\bmph\b", "mi/h"),
    (r"\b(?:kph|kmph|kmh)\b(?!\^)", "km/h"),
    (r"\bmetric tons?\b", "tonne"),
    (r"\bfl(?:uid)? (?:oz|ounces?)\b", "floz"),
    (r"\blight years?\b", "lightyear"),
    (r"(平方|立方|每)", r" \1 "),
    (r"²", "^2"),
    (r"³", "^3"),
    # Symbols that run together: Nm and kgm/s, and before a negative exponent, kmh^-1 and JK^-1.
    (r"\b([kMm]?[NJVΩ]|Pa|kg(?=m))([cm]?m|s)\b", r"\1 \2"),
    (r"\b(?!ms\^\(?-1)([kcm]?(?:[mgNJWV]|mol))([cd]?m|[shKL]|kg|mol)(?=\^\(?-)", _split_unit_symbols),
)
_TOKEN = re.compile(r"\^\s*\(?(-?\d)\)?|[^\W\d]+|\S")
_PREFIX_EXPONENTS = {"square": 2, "sq": 2, "平方": 2, "cubic": 3, "cu": 3, "立方": 3}
_POSTFIX_EXPONENTS = {"squared": 2, "cubed": 3}
_DIVISION_TOKENS = ("/", "per", "每")
_SYMBOL_DIMENSIONS = {"%": "percent", "°": "angle"}


class Unit(NamedTuple):
    """A parsed unit. An amount of it equals `amount * scale + offset` in base units."""

    dimensions: Dimensions
    scale: Value = ONE
    offset: Value = ZERO
    suffix: str = ""
    """The unparsed text after the unit, such as "of flour" in "cups of flour"."""


def multiply_dimensions(factors: Iterable[tuple[Dimensions, int]]) -> Dimensions:
    """Return the dimensions of a product whose `factors` are pairs of dimensions and an exponent."""
    exponents: Counter[str] = Counter()
    for dimensions, factor_exponent in factors:
        for dimension, exponent in dimensions:
            exponents[dimension] += exponent * factor_exponent
    return frozenset(item for item in exponents.items() if item[1])


@lru_cache(maxsize=1024)
def normalize_unit_text(text: str) -> str:
    """Return `text` without LaTeX markup, and with variants such as "mph" and "℃" in their canonical spelling."""
    if text in UNITS or text in _SYMBOL_DIMENSIONS:
        return text
    for pattern, replacement in _NORMALIZATION_RULES:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


@lru_cache(maxsize=1024)
def parse_unit(text: str, include_scientific: bool = True) -> Unit | None:
    """Return the unit at the start of `text`, such as "km s^{-1}" or "square feet of carpet", or None if there is none.

    If `include_scientific` is false, parsing stops at the first word that is not in `UNITS`.
    """
    text = normalize_unit_text(text)
    factors: list[tuple[Unit, int]] = []
    sign, prefix_exponent, unit_end = 1, 1, 0
    for token in _TOKEN.finditer(text):
        word = token[0]
        if factors and (token[1] or word in _POSTFIX_EXPONENTS):
            factors[-1] = (factors[-1][0], factors[-1][1] * int(token[1] or _POSTFIX_EXPONENTS[word]))
            unit_end = token.end()
        elif word in _DIVISION_TOKENS:
            sign = -1
        elif word in _PREFIX_EXPONENTS:
            prefix_exponent = _PREFIX_EXPONENTS[word]
        elif word not in "()":
            is_preposition = word == "in" and text.startswith(" ", token.end())
            if is_preposition or (unit := _look_up_unit(word, include_scientific)) is None:
                break
            factors.append((unit, sign * prefix_exponent))
            prefix_exponent, unit_end = 1, token.end()
    if not factors:
        return None
    scale = ONE
    for unit, exponent in factors:
        scale *= unit.scale**exponent
    # In a compound unit such as J/°C, a degree is a temperature difference and has no offset.
    offset = factors[0][0].offset if len(factors) == 1 == factors[0][1] else ZERO
    dimensions = multiply_dimensions((unit.dimensions, exponent) for unit, exponent in factors)
    return Unit(dimensions, scale, offset, text[unit_end:].strip(" ()"))


@lru_cache(maxsize=1024)
def parse_multiplicative_unit(text: str, include_scientific: bool = True) -> Unit | None:
    """Return the result of `parse_unit` if its scale alone converts an amount to base units, and otherwise None.

    This excludes a unit with an offset, such as "°C", and a rate whose denominator is no unit, such as "$ per box".
    """
    unit = parse_unit(text, include_scientific)
    return unit if unit and not unit.offset and "per" not in unit.suffix.split() and "/" not in unit.suffix else None


def has_only_unit_words(text: str) -> bool:
    """Return whether `text` is not empty and every word in it names a unit."""
    words = re.findall(r"[^\W\d]+", normalize_unit_text(text))
    return bool(text) and all(is_unit_word(word) or word == "µ" for word in words)


def find_unit_entries(text: str) -> list[UnitEntry]:
    """Return the `UNITS` entry of each word or currency symbol anywhere in `text`, ignoring case."""
    return [UNITS[word] for word in re.findall(r"[^\W\d]+|[$€£¥¢]", text.lower()) if word in UNITS]


@lru_cache(maxsize=1024)
def _look_up_unit(word: str, include_scientific: bool) -> Unit | None:
    if word in _SYMBOL_DIMENSIONS:
        return Unit(frozenset({(_SYMBOL_DIMENSIONS[word], 1)}))
    if entry := UNITS.get(word) or (not is_unit_word(word) and len(word) > 1 and UNITS.get(word.lower())):
        dimension, exponent, base_scale = _SI_DIMENSIONS.get(entry.dimension, (entry.dimension, 1, ONE))
        return Unit(frozenset({(dimension, exponent)} - {("count", 1)}), parse_numeral_value(entry.size) * base_scale)
    scientific_unit = find_scientific_unit(word) if include_scientific else None
    return scientific_unit and _evaluate_scientific_unit(scientific_unit)


def _evaluate_scientific_unit(definition: ScientificUnit) -> Unit:
    scale, exponents = _parse_quotient(definition.prefix) * _parse_quotient(definition.size), {}
    for factor in definition.base_units.split():
        symbol, _, exponent = factor.partition("^")
        dimension, base_size = _BASE_UNITS[symbol]
        exponents[dimension] = int(exponent or 1)
        scale *= base_size ** exponents[dimension]
    return Unit(frozenset(exponents.items()), scale, _parse_quotient(definition.offset))


def _parse_quotient(text: str) -> Any:
    numerator, _, denominator = text.partition("/")
    return parse_numeral_value(numerator) / parse_numeral_value(denominator or "1")
