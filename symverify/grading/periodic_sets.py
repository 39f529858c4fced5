"""Comparison of periodic solution sets, such as x = π/4 + kπ, n ≡ 1 (mod 3) and [kπ, kπ + 1]."""

from collections.abc import Iterator
from math import lcm
from typing import NamedTuple

from gmpy2 import mpq

from ..algebra.answer_components import split_components
from ..algebra.arithmetic import (
    Value,
    add_values,
    approximate_rational,
    are_equal,
    find_equal_rational,
    is_integer,
    is_real,
)
from ..algebra.budget import UnsupportedError, consume_budget
from ..algebra.conditions import convert_to_interval, expand_plus_minus
from ..algebra.equivalence import make_not_equivalent_check
from ..algebra.evaluation import Point, evaluate_expression, evaluate_statement
from ..algebra.interpretations import convert_degrees_to_radians
from ..algebra.tree_summary import Degrees, NodeKind, contains_kind, get_free_symbols, is_variable
from ..extraction.task import find_problem_symbols
from ..syntax import nodes as n
from ..verdicts import Check, Code
from .labels import extract_side_conditions

_INTEGER_SETS = (n.Symbol("ℤ"), n.Symbol("Z"))
_PERIODIC_KINDS: tuple[NodeKind, ...] = ("pi", Degrees, "mod", "pmod", n.Relation)
_MAX_MEMBERS = 2000
_RESOLUTION = 2**100


class PeriodicComponent(NamedTuple):
    """A periodic point or interval: its endpoints and the increment of each per period."""

    endpoints: tuple[Value, ...]
    increments: tuple[Value, ...]
    kind: object = "="

    @property
    def period(self) -> Value:
        """The increment of the first endpoint."""
        return self.increments[0]


def compare_periodic_sets(left: n.Node, right: n.Node, problem: str) -> Check | None:
    """Return the check of `left` against `right`, or None unless both are periodic sets."""
    if not (contains_kind(left, *_PERIODIC_KINDS) or contains_kind(right, *_PERIODIC_KINDS)):
        return None
    has_congruence = any(map(_is_congruence, split_components(left) + split_components(right)))
    if not (
        has_congruence
        or any(contains_kind(side, "pi", Degrees, "ℤ") or "Z" in get_free_symbols(side) for side in (left, right))
    ):
        return None
    integer_parameters = _find_integer_parameters(left, right, has_congruence, problem)
    if not (has_congruence or integer_parameters):
        return None
    try:
        left_components, right_components = (
            list(_iter_components(n.rewrite_tree(side, convert_degrees_to_radians), integer_parameters))
            for side in (left, right)
        )
        common_period = _compute_common_period([component.period for component in left_components + right_components])
    except UnsupportedError:
        return None
    if _enumerate_members(left_components, common_period) == _enumerate_members(right_components, common_period):
        return Check(Code.PROVED, "they are the same periodic set")
    if len(left_components + right_components) > 4 and any(
        len(component.endpoints) > 1 for component in left_components
    ):
        return Check(Code.UNDECIDED, "these intervals may overlap")
    return make_not_equivalent_check("they are different periodic sets")


def _find_integer_parameters(left: n.Node, right: n.Node, has_congruence: bool, problem: str) -> frozenset[str]:
    """Return the symbols that range over all integers, or over the natural numbers if `has_congruence`."""
    parameters: set[str] = set()
    for condition in extract_side_conditions(left) + extract_side_conditions(right):
        match condition:
            case n.Relation((n.Symbol(name), domain), ("∈",)) if domain in _INTEGER_SETS or has_congruence:
                parameters.add(name)
            case _ if has_congruence or "integer" in str(condition):
                continue
            case _:
                return frozenset()
    conventional_names = get_free_symbols(left, right) & set("knm" if parameters or has_congruence else "kn")
    has_label = any(isinstance(item, n.Relation) for item in split_components(left) + split_components(right))
    if conventional_names and (parameters or has_congruence or has_label or "k" in conventional_names):
        parameters |= conventional_names if has_congruence else conventional_names - find_problem_symbols(problem)
    return frozenset(parameters)


def _is_congruence(node: n.Node) -> bool:
    if isinstance(node, n.Relation):
        return node.modulus is not None or node.signs == ("∣",)
    return isinstance(node, n.Call) and node.name in ("mod", "pmod") and not get_free_symbols(node)


def _iter_components(node: n.Node, integer_parameters: frozenset[str]) -> Iterator[PeriodicComponent]:
    items = split_components(node)
    last_item = items[-1]
    modulus = (
        last_item.args[1]
        if isinstance(last_item, n.Call) and last_item.name in ("mod", "pmod")
        else getattr(last_item, "modulus", None)
    )
    if isinstance(node, n.Logic) and node.connective == "and" and modulus:
        raise UnsupportedError("both congruences may have to hold")
    for item in items:
        if isinstance(item, n.SetBuilder):
            yield from _iter_components(
                item.condition if is_variable(item.element) else item.element, integer_parameters
            )
        elif isinstance(item, n.FiniteSet) or (isinstance(item, n.Call) and item.name == "union"):
            yield from (
                component for child in item.children() for component in _iter_components(child, integer_parameters)
            )
        elif isinstance(item, n.Relation) and _is_congruence(item):
            yield from _iter_residue_components(item, item.modulus or item.operands[0])
        elif modulus is not None:  # the 2 and the 3 of n ≡ 2, 3 (mod 4)
            residue = (
                item.operands[-1] if isinstance(item, n.Relation) else item.children()[0] if item is last_item else item
            )
            if get_free_symbols(residue):
                raise UnsupportedError("this is not a residue")
            yield from _iter_residue_components(n.make_relation(n.Symbol("n"), "≡", residue, modulus), modulus)
        else:
            yield from (
                component
                for choice in expand_plus_minus(item)
                for component in _iter_progressions(choice, integer_parameters)
            )


def _iter_residue_components(congruence: n.Relation, modulus: n.Node) -> Iterator[PeriodicComponent]:
    names, modulus_value = get_free_symbols(congruence), evaluate_expression(modulus)
    if (
        len(names) != 1
        or contains_kind(congruence, n.Power, n.Call)
        or not is_integer(modulus_value)
        or not 0 < modulus_value <= _MAX_MEMBERS
    ):
        raise UnsupportedError("this congruence is not listed")
    for residue in map(mpq, range(int(modulus_value))):
        if any(evaluate_statement(choice, Point({min(names): residue})) for choice in expand_plus_minus(congruence)):
            yield PeriodicComponent((residue,), (modulus_value,))


def _iter_progressions(node: n.Node, integer_parameters: frozenset[str]) -> Iterator[PeriodicComponent]:
    """Yield separate components for the even and the odd terms of `node`, to support (-1)^k."""
    kind: object = "="
    match node:
        case n.Relation((low, subject, high), ("<" | "≤", "<" | "≤") as signs) if is_variable(subject):
            node = n.Interval(low, high, (signs[0] == "≤", signs[1] == "≤"))
        case n.Relation((subject, value), ("=" | "∈" | "≠" as sign,)) if is_variable(subject):
            node, kind = value, "≠" if sign == "≠" else "="
    if interval := convert_to_interval(node):
        kind = interval.closed
    if len(names := get_free_symbols(node)) != 1 or not names <= integer_parameters:
        raise UnsupportedError("this does not repeat")
    endpoints = node.children() if interval else [node]
    samples = [
        tuple(evaluate_expression(end, Point({min(names): mpq(k)})) for end in endpoints) for k in (0, 1, 2, 3, 18, 19)
    ]
    for first_term, second_term, tenth_term in (samples[::2], samples[1::2]):
        increments = tuple(
            add_values(successor, -start) for start, successor in zip(first_term, second_term, strict=True)
        )
        is_linear = all(
            are_equal(add_values(start, 9 * increment), actual)
            for start, increment, actual in zip(first_term, increments, tenth_term, strict=True)
        )
        if not (is_linear and increments[0] and all(map(is_real, first_term + increments))) or contains_kind(
            node, "abs", "floor", "max", "min"
        ):
            raise UnsupportedError("this does not repeat")
        if any(increment and not are_equal(increment, increments[0]) for increment in increments):
            raise UnsupportedError("the ends move apart")
        yield PeriodicComponent(first_term, tuple(map(abs, increments)), kind)


def _compute_common_period(periods: list[Value]) -> Value:
    if not periods:
        raise UnsupportedError("there are no members")
    ratios = [ratio for period in periods if (ratio := find_equal_rational(period / periods[0]))]
    common_period = periods[0] * lcm(*(ratio.numerator for ratio in ratios))
    if len(ratios) < len(periods) or sum(common_period / period for period in periods) > 4 * _MAX_MEMBERS:
        raise UnsupportedError("the periods have no small common multiple")
    return common_period


def _enumerate_members(components: list[PeriodicComponent], common_period: Value) -> set[tuple[object, ...]]:
    """Return the members within `common_period`, quantised to 1 / `_RESOLUTION` of it."""
    members: set[tuple[object, ...]] = set()
    for component in components:
        consume_budget(member_count := round(approximate_rational(common_period / component.period)))
        start = component.endpoints[0]
        offsets = [
            endpoint - start if increment else endpoint
            for endpoint, increment in zip(component.endpoints[1:], component.increments[1:], strict=True)
        ]
        signature = (
            component.kind,
            *map(bool, component.increments),
            *(round(approximate_rational(endpoint / common_period) * _RESOLUTION) for endpoint in offsets),
        )
        members |= {
            (
                round(approximate_rational((start + k * component.period) / common_period) * _RESOLUTION) % _RESOLUTION,
                *signature,
            )
            for k in range(member_count)
        }
    return members
