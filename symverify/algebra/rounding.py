"""Decide whether rounding explains the difference between a written value and the exact one."""

from collections.abc import Container
from contextlib import suppress
from typing import NamedTuple

from gmpy2 import gcd, mpq, mpz

from ..syntax import nodes as n
from ..syntax.numerals import (
    count_numeral_significant_digits,
    get_last_digit_unit,
    is_terminating_decimal,
    parse_numeral_value,
)
from .arithmetic import ZERO, Value, is_exact, is_real
from .budget import EvaluationError
from .evaluation import evaluate_expression, make_literal
from .tree_summary import Percent, WithUnit, contains_kind, contains_only_kinds, get_free_symbols, summarize_tree

_CONSTANT_TOLERANCE = mpq(1, 400)  # Relative error of 3.14 for π, or of 1.73 for √3.
_FLOAT_TOLERANCE = mpq(1, 10**13)  # Relative error of a calculator's floating point.
_MIN_ROUNDING_ERROR = mpq(1, 10**48)  # Without decimals, a smaller relative error is a dropped term.
_APPROXIMATE_NUMERAL_TOLERANCE = mpq(1, 2000)  # Allowed by "≈" beyond the displayed digits.
_APPROXIMATE_EXPRESSION_TOLERANCE = mpq(1, 5)  # Allowed by "≈" between two expressions.
_REPEATING_DECIMAL_DIGITS = frozenset("33 66 67 17 83 11 22 44 56 78 89".split())
_MAX_PERTURBED_NUMERALS = 12


class RoundingPolicy(NamedTuple):
    """Thresholds for `matches_rounded_value`. The defaults accept a numeral of any length."""

    min_rounded_digits: int = 0
    """The significant digits that a decimal needs to count as a rounded value."""
    min_truncated_digits: int = 0
    """The significant digits that a decimal needs to count as a truncated value."""
    relative_tolerance: Value = ZERO
    """The relative error that is accepted even if it exceeds the last digit."""


_STEP_POLICY = RoundingPolicy()


def extract_numeral(node: n.Node, decimal_only: bool = False) -> tuple[n.Number, Value] | None:
    """Return the numeral and its scale if `node` is one number (14.29, -3%, $5, 1.2 × 10^5), and otherwise None.

    With `decimal_only`, the numeral must have a decimal point.
    """
    match node:
        case n.Number(text) if is_terminating_decimal(text) or not decimal_only:
            return node, mpq(1)
        case n.Negative(operand) | n.Quantity(operand) if numeral := extract_numeral(operand, decimal_only):
            return numeral[0], numeral[1] / (100 if isinstance(node, n.Quantity) and node.unit == "%" else 1)
        case n.Product((n.Number() as digits, n.Power(n.Number("10")) as scale)) if extract_numeral(
            digits, decimal_only
        ) and not get_free_symbols(scale):
            return digits, evaluate_expression(scale)
    return None


def is_reduced_number(node: n.Node) -> bool:
    """Return whether `node` is a numeral, a mixed number or a fraction in lowest terms."""
    match node:
        case n.Negative(operand) | n.Quantity(operand):
            return is_reduced_number(operand)
        case n.Quotient(n.Number(numerator) | n.Negative(n.Number(numerator)), n.Number(denominator)):
            return (numerator + denominator).isdigit() and gcd(mpz(numerator), mpz(denominator)) == 1
    return isinstance(node, n.Number | n.Mixed)


def get_rounding_unit(side: n.Node, approximate: bool) -> Value:
    """Return the unit of the last displayed digit of `side`, or zero. An integer has one only if `approximate`."""
    numeral = extract_numeral(side, decimal_only=not approximate)
    if numeral is None or "(" in numeral[0].text:
        return ZERO
    text = numeral[0].text
    trailing_zero_count = len(text) - len(text.rstrip("0")) if text.isdigit() and text != "0" else 0
    return get_last_digit_unit(text) * 10**trailing_zero_count * numeral[1]


def count_decimal_digits(node: n.Node) -> int:
    """Return the number of significant digits in `node`, or 0 if it is not a single decimal numeral."""
    numeral = extract_numeral(node, decimal_only=True)
    return count_numeral_significant_digits(numeral[0].text) if numeral else 0


def matches_rounded_value(value: Value, side: n.Node, approximate: bool, policy: RoundingPolicy = _STEP_POLICY) -> bool:
    """Return whether `side` is a single numeral that equals `value` rounded or truncated at its last digit.

    `approximate` says that `side` is known to be an approximation, as after "≈". `policy` holds the thresholds.
    """
    if not (last_digit_unit := get_rounding_unit(side, approximate)) or not is_real(value):
        return False
    if (digit_count := count_decimal_digits(side)) < policy.min_rounded_digits:
        return False
    displayed_value = evaluate_expression(side)
    if (
        not approximate
        and is_exact(value)
        and (value * 10 / last_digit_unit).denominator == 1
        and abs(displayed_value) < 100 * last_digit_unit
    ):
        return False  # 1/4 = 0.2 drops one digit from a short decimal, which is more likely an error
    if abs(value - displayed_value) <= max(last_digit_unit / 2, abs(value) * policy.relative_tolerance):
        return True
    allows_truncation = digit_count >= policy.min_truncated_digits and (last_digit_unit < 1 or approximate)
    return bool(
        allows_truncation
        and last_digit_unit < abs(displayed_value) < abs(value) < abs(displayed_value) + last_digit_unit
        and displayed_value * value > 0
    )


def is_exact_sum(side: n.Node) -> bool:
    """Return whether `side` only adds and subtracts numerals, which needs no rounding."""
    return contains_kind(side, n.Sum) and contains_only_kinds(
        side, n.Sum, n.Negative, n.Number, n.Quantity, WithUnit, Percent
    )


def may_be_rounded(text: str, rounded_values: Container[Value]) -> bool:
    """Return whether the numeral `text` may be rounded. `rounded_values` holds the decimals known to be rounded."""
    fraction_digits = text.partition(".")[2]
    has_many_digits = len(fraction_digits) >= 3 and count_numeral_significant_digits(text) >= 2
    return is_terminating_decimal(text) and (
        has_many_digits or fraction_digits in _REPEATING_DECIMAL_DIGITS or parse_numeral_value(text) in rounded_values
    )


def is_within_rounding_error(left: n.Node, right: n.Node, approximate: bool, rounded_values: Container[Value]) -> bool:
    """Return whether implicit intermediate rounding can explain the difference between `left` and `right`.

    Raises `EvaluationError` if either has no value.
    """
    left_value, right_value = evaluate_expression(left), evaluate_expression(right)
    difference, magnitude = abs(left_value - right_value), max(abs(left_value), abs(right_value))
    last_digit_unit = get_rounding_unit(right, approximate) or (
        ZERO if extract_numeral(right) else get_rounding_unit(left, approximate)
    )
    tolerance = last_digit_unit * is_exact_sum(left) / 2 or last_digit_unit
    has_inexact_calculation = (
        not (is_exact(left_value) and is_exact(right_value))
        and summarize_tree(left).node_count + summarize_tree(right).node_count > 3
    )
    has_decimals = any(map(is_terminating_decimal, summarize_tree(left).numerals + summarize_tree(right).numerals))
    if not (approximate or has_decimals) and difference < magnitude * _MIN_ROUNDING_ERROR:
        return False
    right_numeral = extract_numeral(right)
    is_long_numeral = right_numeral and count_numeral_significant_digits(right_numeral[0].text) >= 3
    if right_numeral and is_long_numeral and not (is_exact(left_value) and left_value.denominator == 1):
        tolerance = max(tolerance, get_last_digit_unit(right_numeral[0].text) * right_numeral[1])
    if has_inexact_calculation and (
        approximate or has_decimals or is_long_numeral or {"22", "7"} <= set(summarize_tree(right).numerals)
    ):
        tolerance += magnitude * _CONSTANT_TOLERANCE
    if approximate:
        tolerance += magnitude * (
            _APPROXIMATE_NUMERAL_TOLERANCE if extract_numeral(right) else _APPROXIMATE_EXPRESSION_TOLERANCE
        )
    if has_decimals:
        tolerance += (
            magnitude * _FLOAT_TOLERANCE
            + _estimate_propagated_error(left, rounded_values, all_decimals_rounded=False)
            + _estimate_propagated_error(right, rounded_values, True)
        )
    return bool(difference < tolerance or (difference == tolerance and is_exact_sum(left)))


def _estimate_propagated_error(side: n.Node, rounded_values: Container[Value], all_decimals_rounded: bool) -> Value:
    """Return the total change in `side` when each rounded numeral is perturbed by its rounding error.

    With `all_decimals_rounded`, any decimal may have been rounded in this line.
    """
    texts = [
        text
        for text in sorted(set(summarize_tree(side).numerals))
        if may_be_rounded(text, rounded_values) or (all_decimals_rounded and is_terminating_decimal(text))
    ]
    error = ZERO
    for text in texts[:_MAX_PERTURBED_NUMERALS] if not extract_numeral(side) else ():
        use_full_unit = all_decimals_rounded or parse_numeral_value(text) in rounded_values or not is_exact_sum(side)
        perturbed = make_literal(parse_numeral_value(text) + get_last_digit_unit(text) / (1 if use_full_unit else 3))
        with suppress(EvaluationError):
            error += abs(
                evaluate_expression(_replace_subtree(side, n.Number(text), perturbed)) - evaluate_expression(side)
            )
    return error


def _replace_subtree(side: n.Node, target: n.Node, replacement: n.Node) -> n.Node:
    return n.rewrite_tree(side, lambda subnode: replacement if subnode == target else subnode)
