"""The step checker's unit policy: when the unit labels of a calculation are part of its claim."""

import math
from collections.abc import Collection

from ...algebra.arithmetic import Value, is_integer
from ...algebra.evaluation import evaluate_expression
from ...algebra.tree_summary import WithUnit, contains_kind
from ...algebra.units.parser import (
    Dimensions,
    Unit,
    find_unit_entries,
    multiply_dimensions,
    parse_multiplicative_unit,
    parse_unit,
)
from ...algebra.units.quantity import QuantityValue, evaluate_quantity
from ...syntax import nodes as n
from ...syntax.number_words import DENOMINATOR_WORDS
from ...syntax.numerals import parse_numeral_value
from ...syntax.unit_names import UNITS
from ...syntax.vocabulary import NUMBER_WORDS

_CALENDAR_FACTORS = (4, 28, 30, 31, 52, 365)  # between days, weeks, months and years
_SCALE_FACTORS = (100, 1000, 10**6, 180 / math.pi)
_NUMBER_NAMES = NUMBER_WORDS.keys() | DENOMINATOR_WORDS.keys() | {"hundred", "thousand"}


def get_unit_labels(node: n.Node) -> list[str]:
    """Return the units and count nouns in `node`, excluding percent, degrees and parenthetical remarks."""
    quantities = (
        (subnode for subnode in node.walk() if isinstance(subnode, n.Quantity)) if contains_kind(node, WithUnit) else ()
    )
    return [quantity.unit for quantity in quantities if quantity.unit not in "%°" and quantity.unit[0] != "("]


def is_fully_labelled(node: n.Node) -> bool:
    """Return whether `node` has as many unit labels as numbers."""
    return len(get_unit_labels(node)) == sum(isinstance(subnode, n.Number) for subnode in node.walk())


def has_dimensionless_unit(node: n.Node) -> bool:
    """Return whether `node` has a unit that is only a multiplier, such as "dozen" or "pairs"."""
    return any((unit := parse_multiplicative_unit(label)) and not unit.dimensions for label in get_unit_labels(node))


def has_non_time_unit(node: n.Node) -> bool:
    """Return whether a label in `node` is a unit that is neither a duration nor dimensionless."""
    units = (parse_multiplicative_unit(label, include_scientific=False) for label in get_unit_labels(node))
    return any(unit.dimensions - {("[time]", 1)} for unit in units if unit)


def _normalize_reciprocal_unit(unit: Unit) -> tuple[Dimensions, Value]:
    """Return the dimensions and scale of `unit`, inverted if it is a reciprocal: "per hour" gives those of "hour"."""
    if all(exponent < 0 for _, exponent in unit.dimensions):
        return multiply_dimensions([(unit.dimensions, -1)]), 1 / unit.scale
    return unit.dimensions, unit.scale


def has_mixed_units(node: n.Node) -> bool:
    """Return whether `node` has units of different scales for one dimension, or a multiplier such as "dozen"."""
    units = [unit for label in set(get_unit_labels(node)) if (unit := parse_multiplicative_unit(label))]
    dimension_scales = {_normalize_reciprocal_unit(unit) for unit in units}
    has_mixed_compound = any(len(unit.dimensions) != 1 for unit in units) and len(dimension_scales) > 1
    return has_mixed_compound or len(dimension_scales) > len(dict(dimension_scales)) or has_dimensionless_unit(node)


def has_conversion_rate(node: n.Node) -> bool:
    """Return whether a number in `node` is the rate between two of its units, as in "5 hours × 60 minutes"."""
    units = [unit for label in get_unit_labels(node) if (unit := parse_multiplicative_unit(label))]
    rates = {
        source_unit.scale / target_unit.scale
        for source_unit in units
        for target_unit in units
        if source_unit.dimensions == target_unit.dimensions
    } - {1}
    rates |= {unit.scale for unit in units if not unit.dimensions}
    written_values = {evaluate_expression(subnode) for subnode in node.walk() if isinstance(subnode, n.Number)}
    return contains_kind(node, n.Product, n.Quotient) and not rates.isdisjoint(written_values)


def adds_unlike_items(left: n.Node, right: n.Node) -> bool:
    """Return whether the sum `left` counts one kind of item as another, as in "3 packs + 2 pencils = 5 pencils".

    A total with a different noun, such as "5 things", is accepted.
    """
    if not isinstance(left, n.Sum) or contains_kind(left, n.Negative, n.Product, n.Quotient):
        return False
    if len(_NUMBER_NAMES & {label.lower().removesuffix("s") for label in get_unit_labels(left)}) > 1:
        return True  # 3 tens + 4 ones
    left_nouns, right_nouns = (
        {noun for label in get_unit_labels(side) if (noun := _find_plural_noun(label))} for side in (left, right)
    )
    return len(left_nouns) > 1 and bool(left_nouns & right_nouns)


def _find_plural_noun(label: str) -> str | None:
    """Return the first plural in `label`, such as "pencils" in "red pencils in the box", or None for a unit."""
    return None if parse_unit(label) else next((word for word in label.lower().split() if word.endswith("s")), None)


def evaluate_comparable_quantities(left: n.Node, right: n.Node) -> tuple[QuantityValue, QuantityValue] | None:
    """Return the quantity values of `left` and `right` if they have the same dimensions, or None."""
    has_multiplier = has_dimensionless_unit(left)
    left_amount, right_amount = evaluate_quantity(left, has_multiplier), evaluate_quantity(right, has_multiplier)
    return (
        (left_amount, right_amount)
        if left_amount and right_amount and left_amount.dimensions == right_amount.dimensions
        else None
    )


def has_dimension_mismatch(left: n.Node, right: n.Node) -> bool:
    """Return whether every number in `left` has a unit and its dimensions differ from those of `right`."""
    if not is_fully_labelled(left) or not has_mixed_units(n.Listing((left, right))):
        return False
    left_amount, right_amount = evaluate_quantity(left), evaluate_quantity(right)
    return bool(
        left_amount and right_amount and right_amount.dimensions and left_amount.dimensions != right_amount.dimensions
    )


def is_possible_conversion_factor(unit_labels: Collection[str], ratio: Value) -> bool:
    """Return whether `ratio` could convert one of `unit_labels`, a percentage or an angle."""
    units = find_unit_entries(" ".join(unit_labels))
    if is_integer(ratio) and len(units) < len(unit_labels) and not all(map(parse_multiplicative_unit, unit_labels)):
        return True  # a count per container, such as a box, a pack or a row
    factors = {
        *_SCALE_FACTORS,
        *(_CALENDAR_FACTORS if any(unit.dimension in ("time", "calendar") for unit in units) else ()),
    }
    for unit in units if set(unit_labels) != {"$"} else ():
        sibling_sizes = {sibling.size for sibling in UNITS.values() if sibling.dimension == unit.dimension} | {"1"}
        size_ratios = {parse_numeral_value(unit.size) / parse_numeral_value(size) for size in sibling_sizes}
        factors |= {
            max(size_ratio, 1 / size_ratio) ** exponent for size_ratio in size_ratios - {1} for exponent in (1, 2, 3)
        }
    return any(abs(ratio / factor - 1) < 0.005 for factor in factors)
