"""Suppression rules for the intended precision of a formula."""

from ...algebra import arithmetic, interpretations
from ...algebra.arithmetic import is_integer
from ...algebra.evaluation import Point, evaluate_expression
from ...algebra.identity_testing import evaluate_pair
from ...algebra.rounding import (
    extract_numeral,
    get_rounding_unit,
    is_exact_sum,
    is_within_rounding_error,
    matches_rounded_value,
    may_be_rounded,
)
from ...algebra.tree_summary import Degrees, contains_kind, get_symbol_name, make_difference, summarize_tree
from ...algebra.units.parser import parse_multiplicative_unit
from ...extraction import notation_variants
from ...syntax import nodes as n
from ...syntax.numerals import count_numeral_significant_digits, is_terminating_decimal
from ..relations import BinaryRelation
from ..rules import unit_policy
from .context import ConflictContext


def is_rounding_error(context: ConflictContext) -> bool:
    """Return whether rounding, in the relation or in earlier values, may explain the conflict."""
    relation, numerals = context.relation, summarize_tree(context.all_sides).numerals
    if context.is_calculation and not context.conflict.premises:
        return bool(context.values) and is_within_rounding_error(
            context.left, context.right, relation.operator == "≈", context.rounded_values
        )
    has_rounding = any(premise.operator == "≈" for premise in (relation, *context.conflict.premises)) or any(
        may_be_rounded(text, context.rounded_values) for text in numerals
    )
    has_rounding |= any(map(is_terminating_decimal, summarize_tree(relation.both_sides).numerals)) and any(
        map(_is_inexact, context.all_sides.walk())
    )
    witness = context.conflict.counterexample
    values = context.values or (
        witness and relation.is_equation and evaluate_pair(relation.left, relation.right, witness)
    )
    if not values:
        if (
            relation.is_constant_assignment
            and [premise.symbols for premise in context.conflict.premises] == [relation.symbols]
            and extract_numeral(relation.right, decimal_only=True)
        ):
            return _is_near_root(relation, context.conflict.premises[0])
        return has_rounding or any(
            is_terminating_decimal(text) and count_numeral_significant_digits(text) > 3 for text in numerals
        )
    absolute_error, magnitude = abs(values[0] - values[1]), max(map(abs, values))
    if (
        last_digit_unit := get_rounding_unit(relation.right, relation.operator == "≈")
    ) and absolute_error <= last_digit_unit + (0 if arithmetic.is_exact(values[0]) else magnitude / 400):
        return True
    return has_rounding and absolute_error <= magnitude / 25


def _is_near_root(assignment: BinaryRelation, equation: BinaryRelation) -> bool:
    """Return whether the sides of `equation` cross within 2% of the value of `assignment`, in radians or degrees."""
    residual = make_difference(equation.left, equation.right)
    variants = [
        n.rewrite_tree(residual, interpretation)
        for interpretation in (interpretations.interpret_angles_as_degrees, interpretations.interpret_log_as_base_10)
    ]
    for variant in variants[:1] if contains_kind(assignment.right, Degrees) else (residual, *variants):
        endpoint_values = (
            evaluate_expression(
                variant,
                Point({get_symbol_name(assignment.left): evaluate_expression(assignment.right) * fiftieths / 50}),
            )
            for fiftieths in (49, 51)
        )
        if (endpoint_product := arithmetic.multiply_values(*endpoint_values)).real <= 0 or not arithmetic.is_real(
            endpoint_product
        ):
            return True
    return False


def _is_inexact(node: n.Node) -> bool:
    return isinstance(node, n.Call) or (isinstance(node, n.Power) and not isinstance(node.exponent, n.Number))


def is_rounded_to_integer(context: ConflictContext) -> bool:
    """Return whether the result is rounded to an integer where a count or a rounding cue in the text requires one."""
    if (
        not context.values
        or is_integer(context.values[0])
        or contains_kind(context.relation.both_sides, "remainder", n.Iterated)
        or abs(context.values[0] - context.values[1]) >= 1
    ):
        return False
    is_count = any(not parse_multiplicative_unit(label) for label in unit_policy.get_unit_labels(context.right))
    following_text = " ".join(context.document.get_following_sentences(context.claim.step, context.span[1])[:2])
    integer_cue = notation_variants.INTEGER_RESULT_CUE.search(
        context.sentence + following_text
    ) or notation_variants.INTEGER_QUESTION_CUE.search(context.document.problem)
    return is_integer(context.values[1]) and bool(extract_numeral(context.right)) and (is_count or bool(integer_cue))


def is_declared_approximate(context: ConflictContext) -> bool:
    """Return whether the sentence declares an approximation that may explain the conflict."""
    if context.claim.is_from_prose or not notation_variants.APPROXIMATION_CUE.search(context.sentence):
        return False
    if context.is_calculation and context.values:
        is_estimate = notation_variants.ESTIMATION_CUE.search(context.sentence) or not is_exact_sum(context.left)
        return matches_rounded_value(context.values[0], context.right, True) or bool(
            is_estimate and is_within_rounding_error(context.left, context.right, True, context.rounded_values)
        )
    return bool(notation_variants.NEGLECTED_TERMS_CUE.search(context.sentence))
