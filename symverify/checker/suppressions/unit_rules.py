"""Suppression rules for the units of a formula."""

import re

from ...algebra.rounding import is_reduced_number
from ...algebra.tree_summary import Percent, contains_kind, substitute_variables
from ...algebra.units.parser import parse_multiplicative_unit
from ...extraction import notation_variants
from ...syntax import nodes as n
from ..rules import unit_policy
from .context import ConflictContext

_REGIONAL_UNITS = re.compile(r"\b(?:ton|gallon|quart|pint|cup)s?\b")  # their sizes differ between countries
_CONVERSION_TOLERANCE, _REGIONAL_UNIT_TOLERANCE, _MAX_EXACT_RATE_DENOMINATOR = 0.025, 0.21, 10


def is_approximate_conversion(context: ConflictContext) -> bool:
    """Return whether the relation converts a quantity at a rounded rate, as in "20 miles = 32 km"."""
    if not (context.is_calculation and context.values and context.values[1]):
        return False
    if not unit_policy.evaluate_comparable_quantities(*context.relation.source_sides):
        return False
    labels = unit_policy.get_unit_labels(n.Listing(context.relation.source_sides))
    scales = sorted({unit.scale for label in labels if (unit := parse_multiplicative_unit(label))})
    tolerance = _REGIONAL_UNIT_TOLERANCE if _REGIONAL_UNITS.search(" ".join(labels)) else _CONVERSION_TOLERANCE
    relative_error = context.values[0] / context.values[1] - 1
    return (
        len(scales) == 2
        and (scales[1] / scales[0]).denominator > _MAX_EXACT_RATE_DENOMINATOR
        and abs(relative_error) <= tolerance
    )


def may_hold_in_other_units(context: ConflictContext) -> bool:
    """Return whether the sides could be equal quantities although their numeric values differ."""
    chain_quantities = [
        quantity
        for relation in (context.relation, *context.conflict.premises)
        for quantity in relation.chain.quantities.values()
    ]
    has_non_unit_label = any(
        not parse_multiplicative_unit(label)
        for premise in context.conflict.premises
        for label in unit_policy.get_unit_labels(premise.left)
    )
    if context.relation.symbols and (
        has_non_unit_label or unit_policy.has_mixed_units(n.Listing(tuple(chain_quantities)))
    ):
        return True
    labels = [label.lower() for label in unit_policy.get_unit_labels(context.all_sides)]
    if labels and context.values and context.following_text.split()[:1] in (["cents"], ["cents."]):
        return bool(context.values[0] * 100 == context.values[1])
    source_sides = n.Listing(context.relation.source_sides)
    is_conversion = (
        all(map(is_reduced_number, source_sides.items)) and len(set(unit_policy.get_unit_labels(source_sides))) == 2
    )
    if is_conversion and notation_variants.SCALE_DRAWING_CUE.search(context.nearby_text):
        return True  # "6 cm = 12 m"
    if context.is_calculation and context.left != context.relation.source_sides[0] and not context.relation.definitions:
        return False  # the units were already converted
    if unit_policy.has_dimensionless_unit(context.left):
        return True  # its dozens or pairs could not be converted to counts
    if not labels and not (context.relation.symbols and contains_kind(context.all_sides, Percent)):
        return False
    quantity_kinds = {
        unit[:2] if (unit := parse_multiplicative_unit(label)) else label.split()[0].rstrip("s") for label in labels
    }
    if not context.values or (
        context.relation.symbols
        and any(len(label.split("^")[0]) == 2 and not parse_multiplicative_unit(label) for label in labels)
    ):
        return set(labels) != {"$"} or not context.relation.is_equation
    left_value, right_value = context.values
    if context.is_calculation:
        left_labels, right_labels = (
            unit_policy.get_unit_labels(context.left),
            unit_policy.get_unit_labels(context.right),
        )
        if (
            left_labels
            and is_reduced_number(context.left)
            and not (is_reduced_number(context.right) and len(quantity_kinds) == 1 and right_labels)
        ):
            return left_labels != ["$"] or len(quantity_kinds) > 1  # "3 boxes = 3 × 12" names a quantity
        if _has_mixed_label_sum(context.relation.both_sides):
            # "4 cars + 2 bikes = 20 wheels" is a weighted sum, while "5 cats + 3 dogs = 9 pets" is a plain count.
            is_plain_count = (
                right_labels and is_reduced_number(context.right) and left_value / 2 <= right_value <= left_value * 1.4
            )
            return any(map(parse_multiplicative_unit, labels)) or not is_plain_count
        if (
            len(quantity_kinds) == 1
            and ((left_labels and right_labels) or parse_multiplicative_unit(labels[0]))
            and abs(left_value) < 3 * abs(right_value) < 9 * abs(left_value)
        ):
            return False
    return bool(left_value and right_value) and unit_policy.is_possible_conversion_factor(
        unit_policy.get_unit_labels(context.all_sides),
        max(abs(left_value / right_value), abs(right_value / left_value)),
    )


def has_unit_symbols(context: ConflictContext) -> bool:
    """Return whether the conflict disappears if single-letter symbols are units, as in "5 m × 4 m = 20 m"."""
    unit_symbols = set(notation_variants.UNIT_LETTER.findall(context.text)) & context.relation.symbols
    return bool(unit_symbols) and context.is_resolved_by(
        lambda side: substitute_variables(side, dict.fromkeys(unit_symbols, n.Number("1")))
    )


def _has_mixed_label_sum(node: n.Node) -> bool:
    for sum_node in (subnode for subnode in node.walk() if isinstance(subnode, n.Sum)):
        term_labels = (unit_policy.get_unit_labels(term) for term in sum_node.terms)
        if len({labels[0].split()[0].lower().rstrip("s") for labels in term_labels if len(labels) == 1}) > 1:
            return True
    return False
