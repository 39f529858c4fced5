"""Decide whether one condition on real variables implies another."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise, product
from math import inf

from gmpy2 import mpfr, mpq

from ..syntax import nodes as n
from ..verdicts import Check, Code
from .arithmetic import Value, approximate_rational, find_equal_rational, is_exact, is_integer, is_real
from .backends.client import call_solver
from .ball import BASE_PRECISION_BITS, compute_enclosure, make_ball
from .budget import EvaluationError, PrecisionError, TooLargeError, UndefinedValueError, UnsupportedError
from .conditions import collect_relations, make_conjunction, make_negation, normalize_condition
from .evaluation import Point, evaluate_expression, evaluate_statement
from .identity_testing import find_constant_ratio, iter_simple_points, list_variables, make_generic_point
from .piecewise import collect_guards, find_zeros_and_poles, sort_boundaries
from .tree_summary import contains_kind, get_free_symbols, make_difference

CONVERSE_OPERATORS = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "=": "=", "≠": "≠"}
_SAMPLE_GRID = [mpq(k, 2) for k in range(-20, 21)]
_SECANT_ITERATIONS = 24
_ROOT_RADIUS = mpq(1, 2**400)


def check_implication(
    premise: n.Node, conclusion: n.Node, assumption: n.Node | None = None, use_solver: bool = True
) -> Check:
    """Return a valid check if `premise` implies `conclusion`, and otherwise an invalid one with a counterexample.

    Raises `EvaluationError` if that is undecidable, or needs the solver and `use_solver` is false.
    """
    premise, conclusion = normalize_condition(premise), normalize_condition(conclusion)
    if _is_rearranged(premise, conclusion):
        return Check(Code.SAMPLED, "the one is a rearrangement of the other")
    counterexample_condition = make_conjunction(
        [premise, make_negation(conclusion), *([normalize_condition(assumption)] if assumption else [])]
    )
    if contains_kind(counterexample_condition, n.Derivative, n.Integral, n.Dots):
        raise UnsupportedError("these conditions cannot be compared")
    point, is_exhaustive = find_satisfying_point(counterexample_condition)
    model = point.format_values() if point else None
    if point is None and not is_exhaustive:
        if not use_solver:
            raise UnsupportedError("only the solver could tell")
        try:
            model = call_solver("z3_backend:find_model", counterexample_condition)
        except UnsupportedError:
            if (
                assumption
                or len(get_free_symbols(counterexample_condition)) != 1
                or not call_solver("sympy_backend:have_same_solutions", premise, conclusion)
            ):
                raise
    if model is None:
        return Check(Code.PROVED, "every solution of the one solves the other")
    location_text = "at " + ", ".join(f"{name} = {value}" for name, value in model.items()) + ", " if model else ""
    return Check(Code.NOT_EQUIVALENT, f"{location_text}{premise} holds but {conclusion} does not", counterexample=model)


def is_satisfiable(condition: n.Node, integer_variables: frozenset[str] = frozenset()) -> bool:
    """Return whether `condition` has a real solution, integral in `integer_variables`, or raise `EvaluationError`."""
    condition = normalize_condition(condition)
    point, is_exhaustive = find_satisfying_point(condition)
    if point and all(is_integer(value) for variable, value in point.values.items() if variable in integer_variables):
        return True
    return (
        bool(point or not is_exhaustive)
        and call_solver("z3_backend:find_model", condition, integer_variables) is not None
    )


def check_same_solutions(left: n.Node, right: n.Node, assumption: n.Node | None = None) -> Check:
    """Return the check of mutual implication. Both directions are tried without the solver before either uses it."""
    checks_by_direction: dict[bool, Check] = {}
    unknown_check = None
    for use_solver, is_forward in product((False, True), repeat=2):
        if is_forward not in checks_by_direction:
            try:
                check = checks_by_direction[is_forward] = check_implication(
                    left if is_forward else right, right if is_forward else left, assumption, use_solver
                )
            except EvaluationError as error:
                unknown_check = error.to_check()
            else:
                if check.refuted:
                    return check
    return (
        unknown_check
        if unknown_check is not None and len(checks_by_direction) < 2
        else Check(checks_by_direction[True].code, "they have the same solutions")
    )


def _is_rearranged(left: n.Node, right: n.Node) -> bool:
    if left == right:
        return True
    if not (isinstance(left, n.Relation) and isinstance(right, n.Relation)) or left.modulus or right.modulus:
        return False
    left_operator, right_operator = left.signs[0], right.signs[0]
    if (
        left_operator not in CONVERSE_OPERATORS
        or right_operator not in (left_operator, CONVERSE_OPERATORS[left_operator])
        or _collect_divisors(left) != _collect_divisors(right)
    ):
        return False
    ratio = find_constant_ratio(make_difference(*left.operands), make_difference(*right.operands))
    return ratio is not None and (
        left_operator in "=≠" or (is_real(ratio) and (ratio > 0) == (left_operator == right_operator))
    )


def _collect_divisors(relation: n.Node) -> set[n.Node]:
    return {
        subnode.denominator
        for subnode in relation.walk()
        if isinstance(subnode, n.Quotient) and get_free_symbols(subnode.denominator)
    }


def find_satisfying_point(condition: n.Node) -> tuple[Point | None, bool]:
    """Return a point that satisfies the normalized `condition`, or None, and whether the result is conclusive.

    One variable varies at a time. The truth value can change only at a zero or pole of a relation's residual, so those
    boundaries and one value between each pair are tested. Raises `EvaluationError` for an unsupported condition.
    """
    symbols = list_variables(condition)
    if len(symbols) < len(get_free_symbols(condition)):
        return None, False
    if not symbols:
        return Point() if evaluate_statement(
            condition, Point(real_only=not contains_kind(condition, "i"))
        ) else None, True
    is_complete = len(symbols) == 1
    start_points = (
        [Point()] if is_complete else [*islice(iter_simple_points(symbols), 5), make_generic_point(symbols, 0)]
    )
    for start_point in start_points:
        for variable in symbols[:4]:
            fixed_point = Point(
                {other: value for other, value in start_point.values.items() if other != variable}, real_only=True
            )
            boundaries, has_all_boundaries = find_boundaries(condition, variable, fixed_point)
            is_complete = is_complete and has_all_boundaries
            for value in list_test_values(boundaries):
                try:
                    if evaluate_statement(condition, point := fixed_point.with_value(variable, value)):
                        return point, True
                except (TooLargeError, PrecisionError):
                    is_complete = False
    return None, is_complete


def find_boundaries(condition: n.Node, variable: str, fixed_point: Point) -> tuple[list[Value], bool]:
    """Return values of `variable` where the truth of `condition` can change, and whether the list is complete.

    Raises `UnsupportedError` if `condition` contains complex numbers.
    """
    boundaries: list[Value] = []
    is_complete = True
    for relation in collect_relations(condition):
        residual = make_difference(*relation.operands)
        if contains_kind(residual, "i"):
            raise UnsupportedError("these conditions are about complex numbers")
        if variable not in get_free_symbols(residual):
            continue
        if relation.modulus or relation.signs[0] not in CONVERSE_OPERATORS:
            boundaries, is_complete = boundaries + _SAMPLE_GRID, False
            continue
        zeros = find_zeros_and_poles(residual, variable, fixed_point)
        breakpoint_lists = [
            find_zeros_and_poles(guard.node, variable, fixed_point)
            for guard in collect_guards(residual)
            if guard.is_breakpoint
        ]
        is_complete = is_complete and zeros is not None and None not in breakpoint_lists
        boundaries += _find_zeros_secant(residual, variable, fixed_point) if zeros is None else zeros
        boundaries += [boundary for breakpoints in breakpoint_lists for boundary in breakpoints or ()]
    try:
        return boundaries and sort_boundaries(boundaries), is_complete
    except PrecisionError:  # A zero from the secant method overlaps another boundary, and cannot be refined.
        return list(map(approximate_rational, boundaries)), False


def _find_zeros_secant(residual: n.Node, variable: str, fixed_point: Point) -> Iterator[Value]:
    """Yield some zeros of the non-rational `residual`, by the secant method started at its sign changes."""

    def evaluate_residual(x: Value) -> Value:
        return evaluate_expression(residual, fixed_point.with_value(variable, x))

    samples = []
    for x in _SAMPLE_GRID[::2]:
        with suppress(UndefinedValueError, TooLargeError, PrecisionError):
            samples.append((x, approximate_rational(evaluate_residual(x))))
    yield from (x for x, y in samples if y == 0)
    for (a, y_a), (b, y_b) in islice((pair for pair in pairwise(samples) if pair[0][1] * pair[1][1] < 0), 2):
        with suppress(UndefinedValueError, TooLargeError, PrecisionError):
            for _ in range(_SECANT_ITERATIONS):
                if y_b in (0, y_a) or abs(b - a) < _ROOT_RADIUS:
                    break
                a, y_a, b = b, y_b, mpq(mpfr(b - y_b * (b - a) / (y_b - y_a), BASE_PRECISION_BITS))
                y_b = approximate_rational(evaluate_residual(b))
            low, high = b - _ROOT_RADIUS, b + _ROOT_RADIUS
            if evaluate_residual(low) * evaluate_residual(high) < 0:
                root = _make_interval_ball(low, high)
                yield find_equal_rational(root) or root


def _make_interval_ball(low: Value, high: Value) -> Value:
    """Return a ball for a number of which only the rational bounds `low` and `high` are known."""
    low_enclosure, high_enclosure = (compute_enclosure(bound, BASE_PRECISION_BITS) for bound in (low, high))
    return make_ball(lambda: low_enclosure.union(high_enclosure), (), max_precision=BASE_PRECISION_BITS)


def list_test_values(boundaries: list[Value]) -> list[Value]:
    """Return `boundaries` and a simple value in each interval between and beyond them, simplest first."""
    boundaries = sort_boundaries(boundaries)
    first, last = approximate_rational(boundaries[0]), approximate_rational(boundaries[-1])
    interior_values = [mpq(first // 1 - 1), mpq(last // 1 + 1), mpq(last // 1 + 2), mpq(0), mpq(1)]
    for low, high in pairwise(boundaries):
        candidates = mpq(approximate_rational(low) // 1 + 1), approximate_rational((low + high) / 2)
        interior_values.append(next((value for value in candidates if low < value < high), (low + high) / 2))
    return sorted(
        boundaries + interior_values,
        key=lambda value: (value.denominator if is_exact(value) else inf, abs(approximate_rational(value)), value < 0),
    )
