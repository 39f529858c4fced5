"""Search numerically for points that satisfy relations. Each point is verified against the original relations."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from gmpy2 import mpq

from ..syntax import nodes as n
from .arithmetic import Value, approximate_rational, is_integer
from .budget import EvaluationError
from .conditions import make_conjunction, make_negation
from .entailment import find_boundaries, list_test_values
from .evaluation import Point, evaluate_statement
from .identity_testing import list_variables, make_generic_point
from .polys.equation_system import EquationSystem
from .tree_summary import contains_kind, get_free_symbols, is_variable

_SMALL_INTEGERS = tuple(map(mpq, (2, 3, 5, 7, 4, 11, 6, 13, 9, 8)))
_MAX_SEARCH_VARIABLES = 3


def _iter_start_points(symbols: list[str]) -> Iterator[Point]:
    for shift, sign in ((0, 1), (3, 1), (1, -1)):
        values = _SMALL_INTEGERS if sign > 0 else _SMALL_INTEGERS[::-1]
        yield Point({name: values[(index + shift) % len(values)] for index, name in enumerate(symbols)}, real_only=True)
    yield Point(make_generic_point(symbols, 3, 0, 1).values, real_only=True)


def is_numerically_evaluable(*nodes: n.Node) -> bool:
    """Return whether values for the variables are sufficient to evaluate `nodes`."""
    return all(name[-1] not in "(_" for name in get_free_symbols(*nodes)) and not any(
        contains_kind(node, n.Iterated, n.Integral, n.Derivative, n.Dots, "oo") for node in nodes
    )


def abstract_uninterpreted_terms(node: n.Node) -> n.Node:
    """Return `node` with each uninterpreted term, such as f(x + 1) or a_n, replaced by its own symbol."""
    if isinstance(node, n.Apply) or (isinstance(node, n.Indexed) and not is_variable(node)):
        return n.Symbol(str(node))
    return (
        node.rebuild(abstract_uninterpreted_terms)
        if contains_kind(node, n.Apply, n.Indexed) and not is_variable(node)
        else node
    )


def is_satisfied_at(condition: n.Node, point: Point) -> bool:
    """Return whether `condition` is true at `point`, or False if it cannot be evaluated."""
    with suppress(EvaluationError):
        return evaluate_statement(condition, point)
    return False


def iter_models(system: EquationSystem, premises: Sequence[n.Relation], extra_node: n.Node) -> Iterator[Point]:
    """Yield some solutions of `premises`, whose equations are in `system`.

    Each solution also assigns the variables of `extra_node`.
    """
    symbols, conjunction = list_variables(extra_node, *premises), make_conjunction(list(premises))
    equations = [relation for relation in premises if relation.signs[0] == "="]
    for start_point in _iter_start_points(symbols):
        points = list(system.iter_candidate_points(symbols, start_point))
        models = [point for point in points if is_satisfied_at(conjunction, point)]
        if not models and equations and contains_kind(conjunction, n.Call, n.Power):
            base_point = Point((points or [start_point])[0].values, real_only=True)
            models = list(islice(_search_along_axes(equations[-1], conjunction, base_point, integers_only=False), 2))
        yield from models
        if models and all(start_point.values[name] != models[0].values[name] for name in symbols):
            return  # No variable is free.


def _search_along_axes(
    boundary_condition: n.Node, goal: n.Node, start_point: Point, integers_only: bool
) -> Iterator[Point]:
    """Yield points that satisfy `goal`, moving one variable at a time to the boundaries of `boundary_condition`."""
    for name in list_variables(boundary_condition)[:_MAX_SEARCH_VARIABLES]:
        fixed_point = Point(
            {other: value for other, value in start_point.values.items() if other != name}, real_only=True
        )
        with suppress(EvaluationError):
            boundaries, _ = find_boundaries(boundary_condition, name, fixed_point)
            test_values = _list_nearby_integers(boundaries) if integers_only else list_test_values(boundaries)
            yield from (
                point for value in test_values if is_satisfied_at(goal, point := fixed_point.with_value(name, value))
            )


def _list_nearby_integers(boundaries: list[Value]) -> list[Value]:
    nearby_integers = {
        mpq(approximate_rational(boundary) // 1 + shift) for boundary in (*boundaries, 0) for shift in (-1, 0, 1, 2)
    }
    return sorted(nearby_integers, key=lambda value: (value <= 0, abs(value)))


def find_counterexamples(
    premises: Sequence[n.Node], conclusion: n.Node, known_point: Point, integers_only: bool
) -> Iterator[Point]:
    """Yield points that satisfy `premises`, extend `known_point`, and make `conclusion` defined and false."""
    goal = make_conjunction([*premises, make_negation(conclusion)])
    symbols = [name for name in list_variables(goal) if name not in known_point.values]
    definedness_condition = (
        n.make_relation(n.Sum(tuple(conclusion.children())), "≠", n.Symbol("oo"))
        if isinstance(conclusion, n.Relation)
        else None
    )
    for start_point in islice(_iter_start_points(symbols), 1 if len(symbols) == 1 else 3):
        for point in _search_along_axes(
            goal, goal, Point(start_point.values | known_point.values, real_only=True), integers_only
        ):
            matches_known_point = all(point.values[name] == value for name, value in known_point.values.items())
            if matches_known_point and (definedness_condition is None or is_satisfied_at(definedness_condition, point)):
                yield point


def is_implied(premises: Sequence[n.Node], conclusion: n.Node, integers_only: bool) -> bool:
    """Return whether univariate `premises` provably imply `conclusion`, over the integers if `integers_only`.

    Raises `EvaluationError` if a condition cannot be evaluated.
    """
    goal = make_conjunction([*premises, make_negation(conclusion)])
    (name,) = get_free_symbols(goal)
    boundaries, is_complete = find_boundaries(goal, name, Point(real_only=True))
    test_points = [
        Point({name: value}, real_only=True)
        for value in (_list_nearby_integers(boundaries) if integers_only else list_test_values(boundaries))
    ]
    is_consistent = any(evaluate_statement(make_conjunction(list(premises)), point) for point in test_points)
    return is_complete and is_consistent and not any(evaluate_statement(goal, point) for point in test_points)


def is_positive_integer_point(point: Point) -> bool:
    """Return whether every value of `point` is a positive integer."""
    return all(is_integer(value) and value > 0 for value in point.values.values())
