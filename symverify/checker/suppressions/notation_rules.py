"""Suppression rules for ambiguous notation."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations, pairwise, product

from gmpy2 import mpq

from ...algebra import arithmetic, interpretations
from ...algebra.arithmetic import are_equal, is_integer
from ...algebra.evaluation import Point, evaluate_expression
from ...algebra.identity_testing import evaluate_pair, list_variables, make_generic_point, make_integer_point
from ...algebra.interpretations import Interpretation
from ...algebra.model_search import is_positive_integer_point
from ...algebra.rounding import extract_numeral
from ...algebra.tree_summary import Degrees, Percent, contains_kind, get_free_symbols, summarize_tree
from ...extraction import notation_variants
from ...extraction.claims import Claim
from ...syntax import nodes as n
from ...syntax.vocabulary import ANGLE_VALUED_FUNCTIONS, TRIGONOMETRIC
from ...verdicts import Code
from .context import ConflictContext


def holds_under_other_interpretation(context: ConflictContext) -> bool:
    """Return whether one alternative interpretation of the notation, or a pair of them, resolves the conflict."""
    candidates = [
        interpretation
        for interpretation in interpretations.list_interpretations(context.all_sides)
        if _is_plausible_interpretation(interpretation, context)
    ]
    if "j" in context.relation.symbols and not context.conflict.premises:
        candidates.append(lambda subnode: n.Symbol("i") if subnode == n.Symbol("j") else subnode)
    if (
        contains_kind(context.all_sides, *TRIGONOMETRIC)
        and get_free_symbols(context.all_sides)
        and contains_kind(context.all_sides, Degrees)
    ):
        candidates.append(interpretations.convert_degrees_to_radians)
    if context.relation.symbols and not any(
        contains_kind(relation.both_sides, Degrees) or relation.is_constant_assignment
        for relation in (context.relation, *context.conflict.premises)
    ):
        candidates = [
            interpretation
            for interpretation in candidates
            if interpretation is not interpretations.interpret_angles_as_degrees
        ]
    return any(
        context.is_resolved_by(_compose_interpretations(combination))
        for combination in (*combinations(candidates, 1), *combinations(candidates[:5], 2))
    )


def _compose_interpretations(combination: tuple[Interpretation, ...]) -> Callable[[n.Node], n.Node]:
    def apply_interpretations(node: n.Node) -> n.Node:
        for interpretation in combination:
            node = n.rewrite_tree(node, interpretation)
        return node

    return apply_interpretations


def _is_plausible_interpretation(interpretation: Interpretation, context: ConflictContext) -> bool:
    if interpretation is interpretations.interpret_capitals_as_product:
        symbols = get_free_symbols(context.all_sides)
        return any(len(symbol) > 1 and symbol.isalpha() and not symbols.isdisjoint(symbol) for symbol in symbols)
    return interpretation is not interpretations.strip_percent_sign or _can_percent_be_label(context)


def _can_percent_be_label(context: ConflictContext) -> bool:
    """Return whether a percent sign may be only a label.

    It cannot be on a factor, or on a fraction less than 1, unless 100 occurs in the relation or its premises.
    """
    if not context.is_calculation or "100" in summarize_tree(context.all_sides).numerals:
        return True
    has_percent_factor = any(
        isinstance(side, n.Product) and contains_kind(side, Percent) for side in (context.left, context.right)
    )
    is_proper_fraction = (
        isinstance(context.left, n.Quotient)
        and not contains_kind(context.left, Percent)
        and abs(evaluate_expression(context.left)) < 1
    )
    return not is_proper_fraction and not (
        has_percent_factor and contains_kind(context.left, Percent) != contains_kind(context.right, Percent)
    )


def has_independent_signs(context: ConflictContext) -> bool:
    """Return whether a side has several ± signs, which may be independent, as in "±3/±1 = ±3"."""
    return _has_repeated_plus_minus(context.claim)


@lru_cache(maxsize=8)  # called with the same claim for every relation of a chain
def _has_repeated_plus_minus(claim: Claim) -> bool:
    sides = claim.node.children() if isinstance(claim.node, n.Relation) else []
    return any(sum(isinstance(subnode, n.PlusMinus) for subnode in side.walk()) > 1 for side in sides)


def has_ambiguous_scope(context: ConflictContext) -> bool:
    """Return whether an exponent or radicand may include the unspaced text after it, as in 2^x+1, 3^2x or √x+5."""
    plain_text_sides = [
        relation.both_sides
        for relation in (context.relation, *context.conflict.premises)
        if not relation.claim.is_delimited
    ]
    for node in n.Listing(tuple(plain_text_sides)).walk():
        for operand, next_operand in pairwise(node.children()) if isinstance(node, n.Sum | n.Product) else ():
            match operand:
                case n.Power(n.Number(), argument) | n.Call("sqrt", (argument,)) if (
                    not argument.bracket and not operand.bracket
                ):
                    if next_operand.span[0] - operand.span[1] < 2 and get_free_symbols(argument, next_operand):
                        return True
    return False


def has_segment_name(context: ConflictContext) -> bool:
    """Return whether two capitals may name one segment, as in "B C^2", where the exponent applies to both."""
    factor_lists = (subnode.factors for subnode in context.all_sides.walk() if isinstance(subnode, n.Product))
    pairs = (pair for factors in factor_lists for pair in pairwise(factors) if isinstance(pair[1], n.Power))
    return any(
        power.span[0] - factor.span[1] < 2 and str(factor)[0].isupper() and str(power).strip("(")[0].isupper()
        for factor, power in pairs
    )


def is_equivalent_angle(context: ConflictContext) -> bool:
    """Return whether the sides differ by whole turns, or by the branch of an inverse trigonometric function."""
    if not context.values:
        return False
    (left_value, right_value), half_turn = context.values, evaluate_expression(n.Symbol("pi"))
    if contains_kind(context.all_sides, *ANGLE_VALUED_FUNCTIONS):
        angles = (sign * angle for angle in (right_value, right_value * half_turn / 180) for sign in (1, -1))
        return any(arithmetic.equals_integer((left_value + angle) / half_turn) for angle in angles)
    full_turn = (
        360
        if contains_kind(context.all_sides, Degrees)
        else 2 * half_turn
        if contains_kind(context.right, "pi")
        else None
    )
    return bool(full_turn) and arithmetic.equals_integer((left_value - right_value) / full_turn)


def holds_in_other_arithmetic(context: ConflictContext) -> bool:
    """Return whether the relation may hold in modular, other-base, bitwise or column arithmetic that the text names."""
    text, has_integer_values = context.nearby_text, context.values and all(map(is_integer, context.values))
    if contains_kind(context.right, "mod") and isinstance(context.right, n.Call):
        text += f" mod {context.right.args[-1]}"
    has_star_operator = all(
        re.search(r"\*|\\ast|∗", source_text) for source_text in (context.text, context.document.problem)
    )
    if has_star_operator and notation_variants.CUSTOM_OPERATOR_CUE.search(context.document.problem):
        return True
    if not (context.values and has_integer_values):
        return bool(
            notation_variants.FINITE_FIELD_CUE.search(text)
            if context.relation.symbols
            else notation_variants.find_number_bases(text) and extract_numeral(context.left)
        )
    left_value, right_value = context.values
    may_be_reduced = (
        extract_numeral(context.right)
        or contains_kind(context.relation.both_sides, "mod")
        or abs(left_value - right_value) > 10
    )
    if may_be_reduced and any(
        (left_value - right_value) % modulus == 0 for modulus in notation_variants.find_moduli(text)
    ):
        return True
    has_single_digits = all(len(numeral) == 1 for numeral in summarize_tree(context.relation.both_sides).numerals)
    if (
        has_single_digits
        and (left_value - right_value) % 10 in (0, 1, 9)
        and notation_variants.COLUMN_ARITHMETIC_CUE.search(text + context.following_text)
    ):
        return True
    if (
        notation_variants.DIGITWISE_OPERATION_CUE.search(context.document.problem + context.sentence)
        and summarize_tree(context.left).node_count < 6
    ):
        return context.is_calculation
    return any(
        context.is_resolved_by(_compose_interpretations((_make_base_interpretation(base),)))
        for base in notation_variants.find_number_bases(text)
    )


def _make_base_interpretation(base: int) -> Interpretation:
    return lambda subnode: (
        n.Based(subnode.text, base) if isinstance(subnode, n.Number) and len(subnode.text) > 1 else subnode
    )


def holds_on_subdomain(context: ConflictContext) -> bool:
    """Return whether the relation holds if its symbols are implicitly positive, integer or small."""
    relation, witness = context.relation, context.conflict.counterexample
    if witness is None or (context.claim.is_universal and "real" in context.sentence) or relation.modulus:
        return False
    if relation.is_inequality:
        covers_all_reals = (
            notation_variants.REAL_DOMAIN_CUE.search(context.document.problem)
            or context.conflict.code is Code.WRONG_DIRECTION
        )
        return not is_positive_integer_point(witness) and not (covers_all_reals and len(relation.symbols) == 1)
    symbols = list_variables(relation.both_sides)
    if (
        relation.is_continuation and contains_kind(relation.both_sides, "abs", "sqrt") and len(symbols) < 4
    ):  # their signs may be known
        signed_points = (
            Point(dict(zip(symbols, coordinates, strict=True)))
            for coordinates in product(map(mpq, (2, -3)), repeat=len(symbols))
        )
        if any(
            (values := evaluate_pair(relation.left, relation.right, point)) and are_equal(*values)
            for point in signed_points
        ):
            return True
    if context.conflict.premises:
        return False
    regions = [(1, 3), (0, 1), (-1, 0), (-9, -1), (5, 40), (1000, 9000)]
    points = (make_generic_point(symbols, seed, *region) for seed, region in enumerate(regions))
    integer_value_pairs = [
        values
        for seed in range(4, 10)
        if (values := evaluate_pair(relation.left, relation.right, make_integer_point(symbols, seed)))
    ]
    holds_in_some_region = any(
        (values := evaluate_pair(relation.left, relation.right, point)) and are_equal(*values) for point in points
    )
    return holds_in_some_region or (
        bool(integer_value_pairs) and all(are_equal(*values) for values in integer_value_pairs)
    )
