"""Check relations between constants."""

from ...algebra import arithmetic
from ...algebra.arithmetic import Value, format_value
from ...algebra.budget import DivergenceError, UnsupportedError
from ...algebra.evaluation import (
    evaluate_expression,
    evaluate_extended_real,
    evaluate_modulo,
    evaluate_relation,
    make_literal,
)
from ...algebra.rounding import is_exact_sum, matches_rounded_value
from ...algebra.tree_summary import WithUnit, contains_kind
from ...syntax import nodes as n
from ...verdicts import Code
from .. import messages
from ..relations import BinaryRelation
from ..results import AnalysisResult, Conflict, ConflictKind, make_proved_result, make_undecided_result
from . import unit_policy


def check_calculation(relation: BinaryRelation) -> AnalysisResult:
    """Evaluate both sides of a `relation` without variables, and return a confirmation or a conflict.

    Raise `EvaluationError` if a side has no value, or if the operator or the units make the comparison undecidable.
    """
    if relation.modulus is not None or relation.operator in "∣∤":
        return _check_congruence_or_divisibility(relation)
    if isinstance(relation.right, n.Call) and relation.right.name == "remainder":
        return _check_division_with_remainder(relation, *relation.right.args)
    if relation.operator not in "=≈≠<>≤≥":
        raise UnsupportedError(
            "the modulus is not given" if relation.operator in "≡≢" else f"{relation.operator} does not relate numbers"
        )
    try:
        side_values = evaluate_extended_real(relation.left), evaluate_extended_real(relation.right)
    except DivergenceError:
        for series, other_side in ((relation.left, relation.right), (relation.right, relation.left)):
            if relation.operator == "=" and _is_series(series) and not contains_kind(other_side, "oo", n.Iterated):
                return _make_conflict_result(relation, f"{series} diverges, so it is not {other_side}")
        raise
    if (
        contains_kind(relation.both_sides, WithUnit)
        and unit_policy.has_mixed_units(relation.both_sides)
        and (unit_result := _check_with_units(relation, side_values))
    ):
        return unit_result
    if (code := classify_agreement(relation, side_values)) is not None:
        if contains_kind(relation.both_sides, WithUnit) and unit_policy.has_dimension_mismatch(
            relation.left, relation.right
        ):
            raise UnsupportedError("the numbers agree, but the sides measure different things")
        if contains_kind(relation.both_sides, WithUnit) and unit_policy.adds_unlike_items(
            relation.left, relation.right
        ):
            raise UnsupportedError("the numbers agree, but unlike things are added as if they were alike")
        return make_proved_result(
            relation,
            code,
            (
                f"{format_value(side_values[0])} {relation.operator if code is Code.COMPUTED else '≈'} "
                f"{format_value(side_values[1])}"
            ),
        )
    return _make_conflict_result(relation, messages.describe_false_calculation(relation, side_values), side_values)


def _is_series(node: n.Node) -> bool:
    return isinstance(node, n.Iterated) and node.kind == "sum" and not contains_kind(node.body, n.Iterated)


def classify_agreement(relation: BinaryRelation, side_values: tuple[Value, Value]) -> Code | None:
    """Return how `side_values` satisfy `relation`, or None if they do not.

    The code is `COMPUTED` for exact agreement, and `ROUNDED` for agreement to the digits that one side shows.
    """
    is_approximate = relation.operator == "≈"
    if arithmetic.satisfies_comparison(side_values[0], "=" if is_approximate else relation.operator, side_values[1]):
        return Code.COMPUTED
    if (
        not relation.is_equation
        or not all(map(arithmetic.is_finite, side_values))
        or (is_exact_sum(relation.left) and not is_approximate)
    ):
        return None
    rounds_to_left = not isinstance(relation.right, n.Number) and matches_rounded_value(
        side_values[1], relation.left, is_approximate
    )
    return (
        Code.ROUNDED
        if matches_rounded_value(side_values[0], relation.right, is_approximate) or rounds_to_left
        else None
    )


def _make_conflict_result(
    relation: BinaryRelation, reason: str, side_values: tuple[Value, Value] | None = None
) -> AnalysisResult:
    conflict_kind = ConflictKind.SUBSTITUTION if relation.definitions else ConflictKind.SELF_CONTAINED
    code = Code.DOES_NOT_FOLLOW if relation.definitions else Code.FALSE_ARITHMETIC
    return make_undecided_result(
        relation,
        Conflict(
            conflict_kind,
            code,
            f"by the definition, {reason}" if relation.definitions else reason,
            relation,
            (),
            side_values,
        ),
    )


def _check_with_units(relation: BinaryRelation, unitless_values: tuple[Value, Value]) -> AnalysisResult | None:
    """Check `relation` with its units, which are part of the claim if both sides have the same dimensions.

    Return None if the caller should compare `unitless_values` instead.
    """
    agrees_without_units, amounts = (
        classify_agreement(relation, unitless_values) is not None,
        unit_policy.evaluate_comparable_quantities(relation.left, relation.right),
    )
    if not (amounts and amounts[1].value and unitless_values[1]):
        if (
            agrees_without_units
            and unit_policy.has_mixed_units(relation.left)
            and not unit_policy.has_conversion_rate(relation.left)
        ):
            raise UnsupportedError("the numbers agree, but their units differ")
        return None
    left_amount, right_amount = amounts
    side_values = (
        left_amount.value * unitless_values[1] / right_amount.value,
        unitless_values[1],
    )  # in the units of the right side
    if (code := classify_agreement(relation, side_values)) is not None:
        return make_proved_result(relation, code, f"{relation.left} is {relation.right}")
    if agrees_without_units and _has_conversion_factor(relation.left, unitless_values[0] / side_values[0]):
        return None
    if not left_amount.dimensions and not unit_policy.get_unit_labels(relation.left):
        return None  # "3 * 4 = 12 pairs" counts pairs
    if (
        agrees_without_units
        and unit_policy.has_dimensionless_unit(relation.both_sides)
        and contains_kind(relation.left, n.Product, n.Quotient)
    ):
        return None  # "$120 / $3 = 40 dozen"
    if agrees_without_units and not left_amount.dimensions and relation.left.children()[1:]:
        raise UnsupportedError("the numbers agree, but their units differ")
    unit = relation.right.unit if isinstance(relation.right, n.Quantity) else ""
    expected_quantity = (
        n.Quantity(make_literal(side_values[0]), unit) if unit and arithmetic.is_integer(side_values[0]) else None
    )
    reason = (
        f"{relation.left} is "
        f"{expected_quantity or f'{messages.format_distinct_value(*side_values)} {unit}'.strip()}, "
        f"not {relation.right}"
    )
    return _make_conflict_result(
        relation.replace_sides(make_literal(side_values[0]), relation.right)
        if arithmetic.is_exact(side_values[0])
        else relation,
        reason,
        side_values,
    )


def _has_conversion_factor(side: n.Node, ratio: Value) -> bool:
    """Return whether `side` has `ratio` or its inverse as a unitless factor, as in "5 hours × 60 = 300 minutes"."""
    labelled_ids = {id(subnode.value) for subnode in side.walk() if isinstance(subnode, n.Quantity)}
    unitless_numbers = (
        subnode
        for subnode in side.walk()
        if isinstance(subnode, n.Number | n.Power) and id(subnode) not in labelled_ids
    )
    factors = list(map(evaluate_expression, unitless_numbers))
    candidates = [
        *factors,
        *(left_factor * right_factor for left_factor in factors[:6] for right_factor in factors[:6]),
    ]
    return contains_kind(side, n.Product, n.Quotient) and any(
        arithmetic.are_equal(factor, ratio) or arithmetic.are_equal(factor * ratio, 1) for factor in candidates
    )


def _check_congruence_or_divisibility(relation: BinaryRelation) -> AnalysisResult:
    if evaluate_relation(
        relation.left, "=" if relation.operator == "≈" else relation.operator, relation.right, relation.modulus
    ):
        return make_proved_result(
            relation,
            Code.COMPUTED,
            "the remainders agree" if relation.modulus else _describe_remainder(relation.right, relation.left),
        )
    if contains_kind(relation.source_sides[1], n.Clock) and (left_value := evaluate_expression(relation.left)) >= 0:
        minutes = int(arithmetic.compute_floor(left_value))
        return _make_conflict_result(
            relation,
            (
                f"{relation.source_sides[0]} is {minutes // 60 % 12 or 12}:{minutes % 60:02}, "
                f"not {relation.source_sides[1]}"
            ),
        )
    if relation.modulus is None:
        return _make_conflict_result(relation, _describe_remainder(relation.right, relation.left))
    right_remainder_text = (
        "" if isinstance(relation.right, n.Number) else f", and {_describe_remainder(relation.right, relation.modulus)}"
    )
    return _make_conflict_result(relation, _describe_remainder(relation.left, relation.modulus) + right_remainder_text)


def _describe_remainder(dividend: n.Node, divisor: n.Node) -> str:
    return (
        f"{dividend} leaves {format_value(evaluate_modulo(dividend, abs(evaluate_expression(divisor))))} "
        f"when divided by {divisor}"
    )


def _check_division_with_remainder(relation: BinaryRelation, quotient: n.Node, remainder: n.Node) -> AnalysisResult:
    if not isinstance(relation.left, n.Quotient):
        raise UnsupportedError("this remainder belongs to no division")
    dividend, divisor = evaluate_expression(relation.left.numerator), evaluate_expression(relation.left.denominator)
    if arithmetic.are_equal(divisor * evaluate_expression(quotient) + evaluate_expression(remainder), dividend):
        return make_proved_result(relation, Code.COMPUTED, "the quotient and remainder agree")
    if not divisor or not all(map(arithmetic.is_integer, (dividend, divisor, evaluate_expression(quotient)))):
        raise UnsupportedError("remainders need integers")
    return _make_conflict_result(relation, f"{relation.left} is {dividend // divisor} remainder {dividend % divisor}")
