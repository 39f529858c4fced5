"""Decompose a relation between matrices, ratios, times or values with ± into scalar relations."""

from ...algebra import interpretations
from ...algebra.arithmetic import is_integer
from ...algebra.budget import UnsupportedError
from ...algebra.conditions import expand_plus_minus
from ...algebra.equivalence import convert_to_clock
from ...algebra.evaluation import evaluate_expression, make_literal
from ...algebra.matrices import expand_matrix_operations, get_entries, get_shape
from ...algebra.tree_summary import contains_kind, is_variable
from ...syntax import nodes as n
from ..relations import BinaryRelation
from . import unit_policy

_HALF_DAY_MINUTES = n.Number(str(12 * 60))


def decompose_relation(relation: BinaryRelation) -> list[BinaryRelation]:
    """Return the scalar relations that make up `relation`, or `[relation]` if it needs no decomposition.

    Raise `EvaluationError` if its sides cannot be compared by component.
    """
    left, right = relation.left, relation.right
    if not contains_kind(relation.both_sides, n.Matrix, n.Tuple, n.PlusMinus, n.Clock, n.Ratio) or is_variable(left):
        return [relation]
    if not relation.is_equation:
        raise UnsupportedError("these are compared only for equality")
    if contains_kind(relation.both_sides, n.Matrix, n.Tuple):
        pairs = _pair_entries(left, right)
    elif contains_kind(relation.both_sides, n.PlusMinus):
        if not (contains_kind(left, n.PlusMinus) and contains_kind(right, n.PlusMinus)):
            raise UnsupportedError("only one side has ±")
        pairs = list(zip(expand_plus_minus(left), expand_plus_minus(right), strict=True))
    elif contains_kind(relation.both_sides, n.Clock):
        return [_convert_times_to_congruence(relation)]
    else:
        return [
            relation.replace_sides(*pair, as_source=type(left) is type(right))
            for pair in _pair_proportions(left, right)
        ]
    return [
        relation.replace_sides(left_component, right_component, as_source=True)
        for left_component, right_component in pairs
    ]


def _pair_entries(left: n.Node, right: n.Node) -> list[tuple[n.Node, n.Node]]:
    match left, right:
        case n.Power(n.Matrix(cells, size) as matrix, n.Negative(n.Number("1"))), _ if len(cells) == size**2:
            identity_cells = tuple(n.Number(str(int(index % (size + 1) == 0))) for index in range(len(cells)))
            left, right = n.Product((matrix, right)), n.Matrix(identity_cells, size)
    left, right = expand_matrix_operations(left), expand_matrix_operations(right)
    left = (
        left.other if get_entries(right) and left.other else n.set_source_info(left.copy(), other=None)
    )  # a cross product
    left_entries, right_entries = get_entries(left), get_entries(right)
    if left_entries and right_entries and sorted(get_shape(left)) == sorted(get_shape(right)):
        return list(zip(left_entries, right_entries, strict=True))
    if contains_kind(n.Listing((left, right)), n.Matrix, n.Tuple) or right.other:
        raise UnsupportedError("these cannot be compared entry by entry")
    return [(left, right)]


def _pair_proportions(left: n.Node, right: n.Node) -> list[tuple[n.Node, n.Node]]:
    left_terms, right_terms = (
        side.items if isinstance(side, n.Ratio) else (side, n.Number("1")) for side in (left, right)
    )
    are_comparable = all(isinstance(side, n.Ratio | n.Quotient | n.Number) for side in (left, right))
    if n.Ratio not in (type(left), type(right)) or not are_comparable or len(left_terms) != len(right_terms):
        raise UnsupportedError("these ratios cannot be compared")
    if any(isinstance(term, n.Sum) and _starts_with_minutes(term) for term in (*left_terms[1:], *right_terms[1:])):
        raise UnsupportedError("these may be times of day")
    return [
        (n.Quotient(left_term, left_terms[-1]), n.Quotient(right_term, right_terms[-1]))
        for left_term, right_term in zip(left_terms[:-1], right_terms, strict=False)
    ]


def _starts_with_minutes(ratio_term: n.Sum) -> bool:
    """Return whether `ratio_term` starts with two digits, as "30 + 45 min" does in "2:30 + 45 min"."""
    return isinstance(ratio_term.terms[0], n.Number) and len(ratio_term.terms[0].text) == 2 and not ratio_term.bracket


def _convert_times_to_congruence(relation: BinaryRelation) -> BinaryRelation:
    """Return a `relation` between times of day and durations as a congruence of minutes modulo 12 hours."""

    def convert_to_minutes(side: n.Node) -> n.Node:
        if unit_policy.has_non_time_unit(side):
            raise UnsupportedError("these times cannot be compared")
        seconds = evaluate_expression(
            n.rewrite_tree(
                side, lambda subnode: interpretations.convert_to_base_units(convert_to_clock(subnode) or subnode)
            )
        )
        if not is_integer(seconds) or seconds % 60:
            raise UnsupportedError("these times cannot be compared")
        return make_literal(seconds / 60 % (24 * 60))

    congruence = relation.replace_sides(convert_to_minutes(relation.left), convert_to_minutes(relation.right))
    congruence.modulus = _HALF_DAY_MINUTES
    return congruence
