"""Suppression rules for where a formula starts and ends, and for whether it is an equation at all."""

import re
from collections.abc import Iterator

from ...algebra.evaluation import evaluate_expression
from ...algebra.rounding import extract_numeral, is_reduced_number
from ...algebra.tree_summary import Percent, WithUnit, contains_kind
from ...extraction import formula_boundaries, notation_variants
from ...syntax import nodes as n
from .context import ConflictContext


def is_in_source_code(context: ConflictContext) -> bool:
    """Return whether the relation is part of source code."""
    return context.document.is_code(context.claim.step, context.span)


def has_incomplete_left_side(context: ConflictContext) -> bool:
    """Return whether the text before the relation may be part of its left side."""
    claim, left_side = context.claim, context.relation.source_sides[0]
    if context.document.step_texts[claim.step][claim.span[0] : context.span[0]].strip() or claim.is_from_prose:
        return context.document.step_texts[claim.step][claim.span[0] : context.span[0]].strip() == "+"
    is_label_or_range = isinstance(left_side, n.Number) and formula_boundaries.ends_with_label_word(
        context.preceding_text
    )
    is_label_or_range = is_label_or_range or formula_boundaries.ends_with_range(
        context.preceding_text + context.text[: left_side.span[1] - left_side.span[0]]
    )
    is_in_phrase = (
        isinstance(left_side, n.Symbol)
        or contains_kind(left_side, "mod")
        or (isinstance(left_side, n.Power) and claim.is_hypothesis_or_definition)
    ) and formula_boundaries.is_phrase_operand(claim.preceding_text)
    return formula_boundaries.is_continued_on_left(claim.preceding_text[-60:]) or (
        not claim.is_delimited and (is_label_or_range or is_in_phrase)
    )


def has_incomplete_right_side(context: ConflictContext) -> bool:
    """Return whether the text after the relation may be part of its right side."""
    match context.relation.chain.sides[-2:]:  # a lone expression or a final answer has only one side
        case [previous_side, n.Blank() | n.Word()] if previous_side is context.relation.source_sides[1]:
            return bool(previous_side.children())  # the chain is truncated
    if not context.claim.is_delimited and context.document.source_texts[context.claim.step].startswith(
        ("\\(", "$"), context.span[1]
    ):
        return context.following_text.lstrip()[:1].isalpha()  # "70 ≤ 24$K$"
    return (
        context.span[1] == context.claim.span[1]
        and not context.claim.is_from_prose
        and formula_boundaries.is_continued_on_right(context.text[-20:], context.following_text)
    )


def has_ambiguous_notation(context: ConflictContext) -> bool:
    """Return whether the relation has characters with a second meaning, such as the x in "3x4" beside a variable x4."""
    padded_text = context.preceding_text[-2:] + context.text + context.following_text[:2]
    has_indexed_x = re.search(r"\dx\d", padded_text) and context.document.has_match(r"(?<!\w)x\d")
    return bool(has_indexed_x or notation_variants.AMBIGUOUS_NOTATION.search(padded_text))


def has_label_on_lhs(context: ConflictContext) -> bool:
    """Return whether the left side may be a label and not a value.

    Examples are a deliberate "1 = 5", "15% = £45", "(3/7) = -1" and "π(10) = 4".
    """
    left, right = context.relation.source_sides
    if not context.is_calculation or context.claim.is_from_prose or context.relation.definitions:
        return False
    match left:
        case n.Ratio() if isinstance(right, n.Number):  # "m = 13: 2197 - 1014 = 1183"
            return True
        case n.Number() if (
            context.relation.is_continuation
            and context.claim.is_hypothesis_or_definition
            and len(context.relation.chain.relations) > 1
        ):
            # "at x = 0 = 1 + 2"
            return (
                context.relation.chain.relations[0].is_constant_assignment
                and context.relation.chain.relations[1] is context.relation
            )
        case n.Quantity(n.Number(), "%") if not context.relation.is_continuation and not contains_kind(right, Percent):
            return (
                contains_kind(right, WithUnit)
                or not is_reduced_number(right)
                or bool(context.values and abs(context.values[1]) > 1)
            )
        case n.Quotient() if left.bracket == "(" and context.values and context.values[1] in (1, -1):
            return True
        case n.Symbol() | n.Product((n.Symbol(), n.Node(bracket="("))):
            return not context.relation.is_continuation
    if left != context.left and is_reduced_number(left):  # "5 km = 5 m", or a map's scale
        has_same_digits = len({str(evaluate_expression(side) * 10**9).strip("0") for side in (left, right)}) == 1
        has_similar_magnitude = (
            evaluate_expression(left) > 1
            and context.values
            and 0 < context.values[1] / 1000 < context.values[0] < context.values[1] * 1000
        )
        return not (has_same_digits or has_similar_magnitude) or bool(
            notation_variants.CONVERSION_CONTEXT_CUE.search(context.nearby_text)
        )
    return bool(extract_numeral(left) and extract_numeral(right))


def is_running_total(context: ConflictContext) -> bool:
    """Return whether "=" carries a running total, as in "6 + 4 = 10 × 3 = 30", or evaluates part of the left side."""
    if not context.is_calculation or not context.values:
        return False
    left, right, (left_value, right_value) = context.left, context.right, context.values
    sides = context.relation.chain.constant_sides
    if (
        len(sides) > 2
        and not context.claim.is_delimited
        and not is_reduced_number(sides[0])
        and evaluate_expression(sides[0]) == evaluate_expression(sides[-1])
    ):
        return True  # the first and last sides are equal, so the others may be intermediate notes
    for numeral in _iter_leading_numerals(right):
        if evaluate_expression(numeral) == left_value or (
            extract_numeral(numeral, decimal_only=True)
            and abs(evaluate_expression(numeral) - left_value) < abs(left_value) / 200
        ):
            return True
    left_children = left.children()
    if type(left) is type(right) and isinstance(left, n.Sum | n.Product):
        return left_children[: len(right.children())] == right.children()
    if isinstance(left, n.Number):
        return "".join(map(str, right.children())) == left.text  # the right side lists the digits of the left side
    return (
        isinstance(left, n.Quotient | n.Product)
        and isinstance(left_children[-1], n.Power)
        and (
            left_children[-1].span[1] == left.span[1]
            and not context.claim.is_delimited
            and evaluate_expression(left_children[-1]) == right_value
        )
    )


def _iter_leading_numerals(side: n.Node) -> Iterator[n.Node]:
    """Yield the numeral that is the first operand of `side`, such as the 10 of "10 × 3"."""
    while isinstance(side, n.Sum | n.Product | n.Quotient) and not side.bracket:
        if (first_operand := side.children()[0]).span[0] != side.span[0]:
            return
        if extract_numeral(side := first_operand):
            yield side


def has_ambiguous_ellipsis(context: ConflictContext) -> bool:
    """Return whether an ellipsis follows too few terms to determine its pattern."""
    for subnode in context.relation.both_sides.walk() if contains_kind(context.relation.both_sides, n.Dots) else ():
        if isinstance(subnode, n.Sum | n.Product) and n.Dots() in subnode.children()[:3]:
            first_term, second_term = map(evaluate_expression, subnode.children()[:2])
            if abs(first_term - second_term) != 1 or min(first_term, second_term) < 3:
                return True
    return False
