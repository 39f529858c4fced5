"""Comparison up to arbitrary constants: sin²x + C matches -cos²x + C, and Ae^x + Be^-x matches c₁cosh x + c₂sinh x."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, permutations, product

from gmpy2 import mpq

from ..algebra.answer_components import split_components
from ..algebra.arithmetic import ONE, ZERO, Value, add_values, are_equal, is_real
from ..algebra.budget import TooLargeError, UndefinedValueError
from ..algebra.equivalence import make_not_equivalent_check, require_all_checks
from ..algebra.evaluation import Point, evaluate_expression, make_literal
from ..algebra.identity_testing import make_generic_point
from ..algebra.matrices import get_entries
from ..algebra.tree_summary import contains_kind, get_free_symbols, substitute_variables
from ..algebra.units.parser import has_only_unit_words
from ..algebra.units.quantity import split_quantity
from ..extraction.task import find_problem_symbols
from ..syntax import nodes as n
from ..syntax.vocabulary import GREEK_NAMES
from ..verdicts import Check, Code
from .labels import extract_side_conditions, is_inequality

Comparator = Callable[[n.Node, n.Node], Check]
Vector = list[Value]

_DEFINITE_CONSTANT = re.compile(r"C|[cCkK]_?\d|constant")
_POSSIBLE_CONSTANT = re.compile(r"[a-dkA-DK](?:_?\d)?|alpha|beta|lambda|mu|constant")
_VARIABLES = frozenset("x y z t u v w r s n theta".split())
_PARAMETERS = frozenset("abcdjklmnpqrstuvwxyz") | GREEK_NAMES
_SAMPLE_RANGES = ((0, 1), (1, 3), (5, 9), (-1, 0))
_MAX_CONSTANTS = 4


def find_arbitrary_constants(
    left: n.Node, right: n.Node, problem: str, is_labelled: bool
) -> tuple[list[str], list[str]] | None:
    """Return the arbitrary constants of `left` and of `right`, or None unless both have some.

    `is_labelled` is True if the expressions are the value of a label, as after "y =".
    """
    names = get_free_symbols(left, right)
    if not names & _VARIABLES or not ("C" in names or all(map(_POSSIBLE_CONSTANT.fullmatch, names - _VARIABLES))):
        return None
    possible_constants = {name for name in names if _POSSIBLE_CONSTANT.fullmatch(name)}
    definite_constants = set(filter(_DEFINITE_CONSTANT.fullmatch, possible_constants))
    both_sides = n.Listing((left, right))
    is_transcendental = contains_kind(both_sides, "e", "exp", "sin", "cos", "ln")
    if not definite_constants and not get_free_symbols(left) & set("ab") and len(names & _VARIABLES) == 1:
        is_added_term = isinstance(left, n.Sum) and left.terms[-1] in (n.Symbol("c"), n.Symbol("K"))
        definite_constants = (
            possible_constants & set("cK") if is_added_term or is_labelled or is_transcendental else set()
        )
        definite_constants |= (
            possible_constants & set("AB") if is_transcendental and (is_labelled or {"A", "B"} <= names) else set()
        )
    if not definite_constants:
        return None
    shared_symbols = (
        (get_free_symbols(left) & get_free_symbols(right))
        - definite_constants
        - (set("AB") if definite_constants & set("AB") else set())
    )
    free_constants = {
        name
        for name in possible_constants - shared_symbols
        if name[0] not in find_problem_symbols(problem) or name == "constant"
    }
    left_constants, right_constants = (
        sorted(get_free_symbols(left) & free_constants),
        sorted(get_free_symbols(right) & free_constants),
    )
    return (
        (left_constants, right_constants)
        if left_constants and right_constants and max(len(left_constants), len(right_constants)) <= _MAX_CONSTANTS
        else None
    )


def compare_up_to_constants(
    left: n.Node, right: n.Node, constants: tuple[list[str], list[str]], compare: Comparator, unrestricted: bool
) -> Check:
    """Return the check that `left` and `right` describe the same family of functions.

    Unless `unrestricted`, the `constants` have side conditions and may only be renamed.
    """
    left_constants, right_constants = constants
    placeholders: dict[str, n.Node] = {name: n.Symbol(f"?{index}") for index, name in enumerate(left_constants)}
    for permutation in permutations(right_constants) if len(left_constants) == len(right_constants) else ():
        if check := compare(
            substitute_variables(left, placeholders),
            substitute_variables(right, dict(zip(permutation, placeholders.values(), strict=True))),
        ):
            return check
    names = sorted(get_free_symbols(left, right) - {*left_constants, *right_constants})
    points = list(
        islice(
            _iter_sample_points(left, right, names, left_constants + right_constants),
            len(left_constants + right_constants) + 1,
        )
    )
    basis_samples = (
        [
            _sample_linear_basis(side, side_constants, points)
            for side, side_constants in ((left, left_constants), (right, right_constants))
        ]
        if unrestricted
        else [None]
    )
    if len(points) <= len(left_constants + right_constants) or not (basis_samples[0] and basis_samples[1]):
        return Check(Code.UNDECIDED, "other values of the constants may make them the same")
    families = (left, left_constants, basis_samples[0]), (right, right_constants, basis_samples[1])
    check = require_all_checks(
        check
        for family, other_family in (families, families[::-1])
        for check in _iter_containment_checks(family, other_family, compare)
    )
    return Check(check.code, "each is the other with other constants") if check else check


def iter_parameter_renamings(gold: n.Node, answer: n.Node, problem: str) -> Iterator[n.Node]:
    """Yield `answer` with parameters that are not in `problem` renamed to those of `gold`: n = 2^k as n = 2^m."""
    gold_only_symbols, answer_only_symbols = (
        get_free_symbols(gold) - get_free_symbols(answer),
        get_free_symbols(answer) - get_free_symbols(gold),
    )
    if (
        not 0 < len(gold_only_symbols) == len(answer_only_symbols) <= 2
        or not gold_only_symbols | answer_only_symbols <= _PARAMETERS
        or gold_only_symbols | answer_only_symbols <= set("xyz")
    ):
        return
    if answer_only_symbols & find_problem_symbols(problem) or all(
        has_only_unit_words(split_quantity(side, letters_as_units=True).unit) for side in (gold, answer)
    ):
        return
    are_inequalities = all(map(is_inequality, split_components(gold) + split_components(answer)))
    if (
        are_inequalities
        or answer_only_symbols <= get_free_symbols(*extract_side_conditions(answer))
        or (problem and not gold_only_symbols & find_problem_symbols(problem))
    ):
        for permutation in permutations(sorted(gold_only_symbols)):
            yield substitute_variables(
                answer, dict(zip(sorted(answer_only_symbols), map(n.Symbol, permutation), strict=True))
            )


def _evaluate_entries(node: n.Node, point: Point, constants: dict[str, Value]) -> Vector:
    return [
        evaluate_expression(entry, Point(point.values | constants, point.seed, real_only=True))
        for entry in get_entries(node) or [node]
    ]


def _iter_sample_points(left: n.Node, right: n.Node, names: list[str], constants: list[str]) -> Iterator[Point]:
    for (low, high), seed in product(_SAMPLE_RANGES, range(12)):
        point = make_generic_point(names, seed, low, high)
        with suppress(UndefinedValueError, TooLargeError):
            if all(
                is_real(value)
                for side in (left, right)
                for value in _evaluate_entries(side, point, dict.fromkeys(constants, ONE))
            ):
                yield point


def _sample_linear_basis(node: n.Node, constants: list[str], points: list[Point]) -> list[Vector] | None:
    """Return the values of `node` with all `constants` zero, then each constant's contribution, or None if
    nonlinear.
    """

    def evaluate_column(values: Vector) -> Vector:
        return [
            value
            for point in points
            for value in _evaluate_entries(node, point, dict(zip(constants, values, strict=True)))
        ]

    try:
        base, *unit_samples = map(evaluate_column, _make_zero_and_unit_vectors(len(constants)))
        columns = [
            [add_values(value, -base_value) for value, base_value in zip(row, base, strict=True)]
            for row in unit_samples
        ]
        for scale in (mpq(17, 5), mpq(-23, 7)):
            weights = [scale * (index + 1) for index in range(len(constants))]
            if not all(map(are_equal, evaluate_column(weights), _add_linear_combination(base, columns, weights))):
                return None
    except (UndefinedValueError, TooLargeError):
        return None
    return [base, *columns]


def _make_zero_and_unit_vectors(dimension: int) -> list[Vector]:
    return [[ONE if index == axis else ZERO for index in range(dimension)] for axis in range(-1, dimension)]


def _add_linear_combination(base: Vector, columns: list[Vector], weights: Vector) -> Vector:
    for column, weight in zip(columns, weights, strict=True):
        base = [add_values(base_value, weight * value) for base_value, value in zip(base, column, strict=True)]
    return base


SampledFamily = tuple[n.Node, list[str], list[Vector]]


def _iter_containment_checks(
    family: SampledFamily, other_family: SampledFamily, compare: Comparator
) -> Iterator[Check]:
    """Yield checks that `other_family` contains `family`.

    The samples only suggest values for the constants. The functions are then compared in full.
    """
    (node, constants, (base, *columns)), (other_node, other_constants, (other_base, *other_columns)) = (
        family,
        other_family,
    )
    if len(base) != len(other_base):
        yield make_not_equivalent_check("their shapes differ")
        return
    for assignment in _make_zero_and_unit_vectors(len(constants)):
        target = [
            add_values(value, -base_value)
            for value, base_value in zip(_add_linear_combination(base, columns, assignment), other_base, strict=True)
        ]
        weights = _solve_linear_system(other_columns, target)
        check = compare(
            substitute_variables(node, dict(zip(constants, map(make_literal, assignment), strict=True))),
            substitute_variables(other_node, dict(zip(other_constants, map(make_literal, weights), strict=True))),
        )
        yield make_not_equivalent_check("no choice of the constants makes them the same") if check.refuted else check


def _solve_linear_system(columns: list[Vector], target: Vector) -> Vector:
    """Return weights under which `columns` sum to `target`, if any exist, by Gauss-Jordan elimination."""
    rows = [list(row) for row in zip(*columns, target, strict=True)]
    pivots: dict[int, Vector] = {}
    for column_index in range(len(columns)):
        pivot = max(rows, key=lambda row: abs(row[column_index]), default=None)
        if pivot is None or not pivot[column_index]:
            continue
        rows.remove(pivot)
        for row in (*rows, *pivots.values()):
            row[:] = _add_linear_combination(row, [pivot], [-row[column_index] / pivot[column_index]])
        pivots[column_index] = pivot
    return [
        pivots[column_index][-1] / pivots[column_index][column_index] if column_index in pivots else ZERO
        for column_index in range(len(columns))
    ]
