"""Decide identities and implications on the domain that `Assumptions` describe."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from math import lcm
from typing import TypeGuard

from gmpy2 import mpq

from ..algebra.backends.client import call_solver
from ..algebra.budget import EvaluationError, TooLargeError, UndefinedValueError, UnsupportedError
from ..algebra.conditions import collect_relations, make_conjunction, make_negation, normalize_condition
from ..algebra.entailment import check_implication, is_satisfiable
from ..algebra.evaluation import Point, evaluate_statement, make_literal
from ..algebra.identity_testing import check_identity, extract_bounds
from ..algebra.tree_summary import (
    ARITHMETIC_KINDS,
    contains_only_kinds,
    get_free_symbols,
    get_symbol_name,
    has_only_natural_exponents,
    is_variable,
    substitute_variables,
    summarize_tree,
)
from ..syntax import nodes as n
from ..verdicts import Check, Code
from .assumptions import Assumptions

_SMALL_INTEGERS = (*sorted(range(-12, 25), key=lambda value: (abs(value), value < 0)), 37, 64, -101, 360, 10**6 + 3)
_MAX_INTEGER_POINTS = 120
_MIN_INTEGER_POINTS = 8
_MAX_RESIDUE_POINTS = 5000
_UNDECIDED_ON_DOMAIN = Check(Code.UNDECIDED, "they could not be compared on the assumed domain")


def check_identity_on_domain(left: n.Node, right: n.Node, assumptions: Assumptions) -> Check:
    """Return the check of whether `left` equals `right` wherever both are defined and `assumptions` hold.

    Raises `EvaluationError` if evaluation fails.
    """
    conditions = select_connected_conditions(assumptions, get_free_symbols(left, right))
    for condition in conditions:
        match condition:
            case n.Relation((subject, value), ("=",), None) if is_variable(subject) and not (
                get_free_symbols(subject) & (get_free_symbols(value) | assumptions.integer_symbols)
            ):
                return _check_at_values(left, right, {get_symbol_name(subject): value}, conditions, assumptions)
    if integer_names := sorted(get_free_symbols(left, right, *conditions) & assumptions.integer_symbols):
        return _check_at_integers(left, right, integer_names, conditions, assumptions)
    bounding_relations = [condition for condition in conditions if _is_bound(condition)]
    bounds = extract_bounds(bounding_relations, get_free_symbols(*bounding_relations))
    check = check_identity(left, right, bounds=bounds)
    if check:  # `bounds` are open intervals, so their closed endpoints remain
        for relation in (relation for relation in bounding_relations if relation.signs[0] in "≤≥"):
            subject, endpoint = sorted(relation.operands, key=lambda side: not is_variable(side))
            with suppress(UndefinedValueError):
                values = {get_symbol_name(subject): endpoint}
                if (endpoint_check := _check_at_values(left, right, values, conditions, assumptions)).refuted:
                    return endpoint_check
        return check
    if len(conditions) == sum(bound is not None for interval in bounds.values() for bound in interval):
        return check
    check = check_implication(make_conjunction(conditions), make_negation(n.make_relation(left, "≠", right)))
    if check:
        return Check(Code.PROVED, "the two agree wherever the assumptions hold")
    return replace(check, reason=f"at {_format_values(check.counterexample or {})}, {left} is not {right}")


def check_implication_on_domain(premise: n.Node, conclusion: n.Node, assumptions: Assumptions) -> Check:
    """Return the check of whether `premise` implies `conclusion` where `assumptions` hold.

    The variables of a polynomial congruence are integers. Raises `EvaluationError` if the implication is undecidable.
    """
    conditions = select_connected_conditions(assumptions, get_free_symbols(premise, conclusion))
    counterexample_condition = make_conjunction(
        [normalize_condition(premise), make_negation(normalize_condition(conclusion)), *conditions]
    )
    names, relations = get_free_symbols(counterexample_condition), collect_relations(counterexample_condition)
    congruences = list(filter(is_integer_congruence, relations))
    integer_names = names & (assumptions.integer_symbols | get_free_symbols(*congruences))
    period = lcm(*(int(str(congruence.modulus)) for congruence in congruences))
    if len(congruences) == len(relations) and 0 < period ** len(names) <= _MAX_RESIDUE_POINTS:
        residues = product(map(mpq, range(period)), repeat=len(names))
        points = (Point(dict(zip(sorted(names), values, strict=True))) for values in residues)
        model = next(
            (point.format_values() for point in points if evaluate_statement(counterexample_condition, point)), None
        )
    elif integer_names:
        model = _find_integer_model(counterexample_condition, integer_names)
    else:
        check = check_implication(premise, conclusion, make_conjunction(conditions) if conditions else None)
        if check.code is Code.PROVED and names & assumptions.complex_symbols:
            raise UnsupportedError("only the real solutions could be compared")
        return check
    if model is None:
        return Check(Code.PROVED, "every solution of the one solves the other")
    reason = f"at {_format_values(model)}, {premise} holds but {conclusion} does not"
    return Check(Code.NOT_EQUIVALENT, reason, counterexample=model)


def is_integer_congruence(node: n.Node) -> bool:
    """Return whether `node` is a congruence between polynomials with integer coefficients, to a literal modulus."""
    return (
        isinstance(node, n.Relation)
        and isinstance(node.modulus, n.Number)
        and all(contains_only_kinds(side, *ARITHMETIC_KINDS, n.Power) for side in node.operands)
        and has_only_natural_exponents(node)
        and all(map(str.isdigit, summarize_tree(node).numerals))
    )


def needs_integers(formula: n.Node) -> bool:
    """Return whether `formula` has an operation that is meant for integers, such as (-1)^n or ⌊n/2⌋."""
    for node in formula.walk():
        match node:
            case n.Power(n.Negative()) | n.Call("floor" | "ceil" | "factorial2") | n.Relation(modulus=n.Node()):
                return True
    return False


def select_connected_conditions(assumptions: Assumptions, names: frozenset[str]) -> list[n.Node]:
    """Return the conditions of `assumptions` that constrain `names`, directly or through other variables."""
    conditions = [condition for condition in assumptions.conditions if get_free_symbols(condition) & names]
    connected_names = names | get_free_symbols(*conditions)
    return conditions if connected_names == names else select_connected_conditions(assumptions, connected_names)


def _is_bound(condition: n.Node) -> TypeGuard[n.Relation]:
    """Return whether `condition` is an inequality between a variable and a constant."""
    return (
        isinstance(condition, n.Relation)
        and condition.signs[0] in "<>≤≥"
        and sorted(bool(get_free_symbols(side)) for side in condition.operands) == [False, True]
        and any(map(is_variable, condition.operands))
    )


def _format_values(values: dict[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in sorted(values.items()))


def _check_at_values(
    left: n.Node, right: n.Node, values: dict[str, n.Node], conditions: list[n.Node], assumptions: Assumptions
) -> Check:
    """Return the check of the identity after substituting `values`.

    Raises `UndefinedValueError` if `values` violate `conditions`.
    """
    open_conditions = []
    for condition in (substitute_variables(condition, values) for condition in conditions):
        if not get_free_symbols(condition):
            if not evaluate_statement(condition, Point()):
                raise UndefinedValueError("the values are outside the assumed domain")
        elif not (
            isinstance(condition, n.Relation)
            and condition == n.make_relation(condition.operands[1], "=", condition.operands[0])
        ):
            open_conditions.append(condition)
    remaining_assumptions = replace(assumptions, conditions=tuple(open_conditions))
    check = check_identity_on_domain(
        substitute_variables(left, values), substitute_variables(right, values), remaining_assumptions
    )
    if not check.refuted:
        return check
    if open_conditions and not is_satisfiable(make_conjunction(open_conditions), assumptions.integer_symbols):
        raise UndefinedValueError("the values are outside the assumed domain")
    counterexample = {name: str(value) for name, value in values.items()} | (check.counterexample or {})
    reason = f"at {_format_values(counterexample)}, {left} is not {right}"
    return Check(Code.NOT_EQUIVALENT, reason, counterexample=counterexample)


def _iter_integer_points(names: list[str], formula: n.Node) -> Iterator[dict[str, int]]:
    """Yield small integer values of `names`, simplest first, and values around each numeral of `formula`."""
    numerals = sorted({int(text) for text in summarize_tree(formula).numerals if text.isdigit() and len(text) < 10})
    landmarks = [
        sign * numeral + step
        for numeral in numerals[-4:]
        for sign in (1, -1)
        for step in (0, 1, -1, 2, 3, 4, 5, 12, 31)
    ]
    values = list(dict.fromkeys((*_SMALL_INTEGERS, *landmarks)))
    yield from (dict.fromkeys(names, value) for value in values)
    generator = random.Random(0)
    for index in range(10 * _MAX_INTEGER_POINTS if len(names) > 1 else 0):
        yield {name: generator.choice(values[: 5 + index]) for name in names}


def _check_at_integers(
    left: n.Node, right: n.Node, names: list[str], conditions: list[n.Node], assumptions: Assumptions
) -> Check:
    def iter_checks() -> Iterator[Check]:
        for point in _iter_integer_points(names, n.Listing((left, right, *conditions))):
            values = {name: make_literal(mpq(value)) for name, value in point.items()}
            with suppress(UndefinedValueError, TooLargeError):
                yield _check_at_values(left, right, values, conditions, assumptions)

    agreement_count = 0
    for check in islice(iter_checks(), _MAX_INTEGER_POINTS):
        if not check:
            return check
        agreement_count += 1
    bounding_relations = [condition for condition in conditions if _is_bound(condition)]
    bounds = extract_bounds(bounding_relations, frozenset(names))
    low, high = bounds.get(names[0], (None, None))
    is_exhaustive = len(names) == 1 and low is not None and high is not None and -12 <= low < high <= 24
    if agreement_count < (1 if is_exhaustive else _MIN_INTEGER_POINTS):
        return _UNDECIDED_ON_DOMAIN
    return Check(Code.SAMPLED, f"the two agree at {agreement_count} integer points")


def _find_integer_model(condition: n.Node, integer_names: frozenset[str]) -> dict[str, str] | None:
    """Return a solution of `condition` that is integral in `integer_names`, or None if there is none."""
    if get_free_symbols(condition) == integer_names:
        for values in islice(_iter_integer_points(sorted(integer_names), condition), _MAX_INTEGER_POINTS):
            point = Point({name: mpq(value) for name, value in values.items()}, real_only=True)
            with suppress(EvaluationError):
                if evaluate_statement(condition, point):
                    return point.format_values()
    model: dict[str, str] | None = call_solver("z3_backend:find_model", condition, integer_names)
    return model
