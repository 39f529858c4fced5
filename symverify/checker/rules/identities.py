"""Confirm identities, and search for counterexamples to relations with variables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ...algebra.arithmetic import are_equal
from ...algebra.budget import Budget, EvaluationError, OutOfBudgetError, UnsupportedError
from ...algebra.calculus import compute_derivative
from ...algebra.entailment import find_satisfying_point
from ...algebra.evaluation import Point
from ...algebra.identity_testing import (
    check_identity,
    evaluate_pair,
    iter_simple_points,
    list_variables,
    make_generic_point,
)
from ...algebra.model_search import abstract_uninterpreted_terms, is_numerically_evaluable, iter_models
from ...algebra.polys.equation_system import EquationSystem
from ...algebra.polys.rational_function import expand_cached
from ...algebra.tree_summary import contains_kind, get_free_symbols, is_variable
from ...syntax import nodes as n
from ...verdicts import Check, Code
from .. import messages, similarity
from ..fact_store import FactStore
from ..relations import BinaryRelation
from ..results import Conflict, ConflictKind

_MAX_TRIAL_POINTS, _MAX_SEARCH_OPERATIONS = 3, 6000


def confirm_identity(relation: BinaryRelation) -> Check | None:
    """Return a valid check if the sides of `relation` are the same function, or None if that is not established."""
    with suppress(EvaluationError):
        (left_expansion, left_atoms), (right_expansion, right_atoms) = (
            expand_cached(relation.left),
            expand_cached(relation.right),
        )
        if not left_expansion.subtract(right_expansion).numerator:
            return Check(Code.PROVED, "the two sides expand to the same thing")
        if all(isinstance(atom, n.Apply | n.Indexed) for atom in (left_atoms | right_atoms).values()):
            return None
    if similarity.has_same_value(relation.left, relation.right):
        with suppress(EvaluationError):
            return check_identity(relation.left, relation.right) or None
    return None


def find_conflict_given_facts(
    relation: BinaryRelation, conflict_kind: ConflictKind, fact_store: FactStore
) -> Conflict | None:
    """Return a conflict at a point where the sides of `relation` differ and its constraining facts hold, or None."""
    facts = [fact.relation for fact in fact_store.get_constraining_facts(relation.symbols)]
    premises = [fact for fact in facts if fact.chain is not relation.chain]
    points = find_refuting_points(relation, facts) if premises else None
    if points is None:  # if the earlier lines cannot be searched, only a near copy is treated as an identity
        is_similar = (
            not premises
            or similarity.is_expansion(relation.left, relation.right)
            or similarity.is_rewrite_attempt(relation.left, relation.right)
        )
        return find_identity_conflict(relation, conflict_kind) if is_similar else None
    for point in points:
        return Conflict(
            conflict_kind,
            Code.FALSE_IDENTITY,
            messages.describe_counterexample(relation, point, premises),
            relation,
            premises,
            None,
            point,
        )
    return None


def find_identity_conflict(relation: BinaryRelation, conflict_kind: ConflictKind) -> Conflict | None:
    """Return a conflict at a point where the sides of `relation` differ, ignoring earlier lines, or None."""
    relation = (
        abstract_relation(relation)
        if get_free_symbols(abstract_uninterpreted_terms(relation.left))
        == get_free_symbols(abstract_uninterpreted_terms(relation.right))
        else relation
    )
    for point in iter_simple_counterexamples(relation):
        return Conflict(
            conflict_kind,
            Code.FALSE_IDENTITY,
            messages.describe_counterexample(relation, point, []),
            relation,
            (),
            None,
            point,
        )
    return None


def find_rewrite_conflict(
    relation: BinaryRelation, previous_relation: BinaryRelation, fact_store: FactStore
) -> Conflict | None:
    """Return a conflict if `relation` keeps one side of `previous_relation` and rewrites the other wrongly, or None."""
    side_change = (
        similarity.find_changed_side(previous_relation, relation)
        if relation.operator == previous_relation.operator and not relation.chain.roots
        else None
    )
    if (
        not side_change
        or not get_free_symbols(side_change[1])
        or is_variable(side_change[1])
        or not similarity.is_rewrite_attempt(*side_change)
    ):
        return None
    rewrite_equation = relation.replace_sides(*side_change, as_source=True)
    rewrite_equation.operator = "="
    if relation.is_equation and similarity.has_same_value(previous_relation.left, previous_relation.right):
        return find_conflict_given_facts(rewrite_equation, ConflictKind.ONE_SIDE_REWRITE, fact_store)
    other_facts = [
        fact
        for fact in fact_store.get_constraining_facts(rewrite_equation.symbols)
        if fact.relation.chain is not previous_relation.chain
    ]
    is_unsearched = relation.is_inequality or not is_numerically_evaluable(previous_relation.both_sides)
    return (
        find_identity_conflict(rewrite_equation, ConflictKind.ONE_SIDE_REWRITE)
        if is_unsearched and not other_facts
        else None
    )


def abstract_relation(relation: BinaryRelation) -> BinaryRelation:
    """Return `relation` with function applications and indexed terms replaced by fresh symbols."""
    return (
        relation.replace_sides(
            abstract_uninterpreted_terms(relation.left), abstract_uninterpreted_terms(relation.right)
        )
        if contains_kind(relation.both_sides, n.Apply, n.Indexed)
        else relation
    )


def iter_simple_counterexamples(relation: BinaryRelation) -> Iterator[Point]:
    """Yield points at which the sides of `relation` differ, the simplest first."""
    symbols = list_variables(relation.both_sides)
    if len(symbols) == len(relation.symbols):
        for point in (
            *iter_simple_points(symbols),
            *(make_generic_point(symbols, 0, *interval) for interval in ((0, 1), (3, 4), (50, 99))),
        ):
            if (side_values := evaluate_pair(relation.left, relation.right, point)) and not are_equal(*side_values):
                yield point
        if contains_kind(relation.both_sides, "abs") and (
            counterexample_point := find_satisfying_point(n.make_relation(relation.left, "≠", relation.right))[0]
        ):
            yield counterexample_point


def find_refuting_points(relation: BinaryRelation, facts: Sequence[BinaryRelation]) -> list[Point] | None:
    """Return sampled solutions of `facts` at which the equation `relation` fails.

    Return an empty list if it holds at any sampled solution, and None if no solution was found.
    """
    if not is_numerically_evaluable(relation.both_sides, *(fact.both_sides for fact in facts)):
        return None
    conditions = [fact.node for fact in facts]
    trials = []
    with suppress(OutOfBudgetError), Budget(_MAX_SEARCH_OPERATIONS):
        for point in islice(
            iter_models(EquationSystem.from_equations(conditions), conditions, relation.both_sides), _MAX_TRIAL_POINTS
        ):
            if side_values := evaluate_pair(relation.left, relation.right, point):
                trials.append((point, side_values))
    return [] if any(are_equal(*side_values) for _, side_values in trials) else [point for point, _ in trials] or None


def has_indefinite_integral(node: n.Node) -> bool:
    """Return whether `node` contains an integral without limits."""
    return contains_kind(node, n.Integral) and any(
        isinstance(subnode, n.Integral) and not subnode.lower for subnode in node.walk()
    )


def differentiate_sides(relation: BinaryRelation) -> BinaryRelation:
    """Return `relation` with both sides differentiated, which removes indefinite integrals and their constants.

    Raise `EvaluationError` if there are several variables, or if an integral is nested in a nonlinear expression.
    """
    (variable, *other_variables) = {
        subnode.variable for subnode in relation.both_sides.walk() if isinstance(subnode, n.Integral)
    }
    if other_variables or {
        symbol for symbol in get_free_symbols(relation.both_sides) if symbol.split("_")[0] not in "CcK"
    } - {variable.name}:
        raise UnsupportedError("the integrals have several letters")

    def differentiate_node(node: n.Node) -> n.Node:
        match node:
            case _ if not has_indefinite_integral(node):
                return compute_derivative(node, variable.name)
            case n.Integral(body):
                return body
            case n.Sum() | n.Negative():
                return node.rebuild(differentiate_node)
            case n.Product((*coefficients, integral)) if not get_free_symbols(*coefficients):
                return n.Product((*coefficients, differentiate_node(integral)))
        raise UnsupportedError("an integral is inside another expression")

    derivative_relation = relation.replace_sides(differentiate_node(relation.left), differentiate_node(relation.right))
    written_left, written_right = (
        side.body if isinstance(side, n.Integral) else n.Derivative(side, variable, 1) for side in relation.source_sides
    )
    derivative_relation.source_sides = written_left, written_right
    return derivative_relation
