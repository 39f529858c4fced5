"""Format the reasons of checks, so that a reader can verify them by hand."""

import re
from collections.abc import Sequence
from itertools import groupby

from ..algebra.arithmetic import (
    Value,
    approximate_rational,
    format_significant_digits,
    format_value,
    is_exact,
    is_finite,
    is_real,
)
from ..algebra.evaluation import Point, evaluate_expression
from ..algebra.polys.equation_system import EquationSystem
from ..algebra.rounding import extract_numeral, is_reduced_number
from ..algebra.tree_summary import Degrees, contains_kind, get_free_symbols, is_variable
from ..extraction.claims import PROBLEM_STEP
from ..syntax import nodes as n
from ..syntax.vocabulary import TRIGONOMETRIC
from .relations import BinaryRelation

_MAX_CITED_PREMISES = 4
_MARKUP_PATTERN = re.compile(r"\\text\{([^{}]*)\}|(?<=[_∠])\{(\w+)\}|\\([$%])")


def strip_markup(reason: str) -> str:
    """Return `reason` without the markup that a printed formula needs only to be parsed again."""
    return (
        _MARKUP_PATTERN.sub(lambda match: match[match.lastindex or 0], reason)
        if "{" in reason or "\\" in reason
        else reason
    )


def format_distinct_value(value: Value, other_value: Value | None = None) -> str:
    """Return `value` as text, rounding a long decimal to few digits, but enough to tell it from `other_value`."""
    text = format_value(value)
    if not is_real(value) or not text.endswith("…"):
        return text
    value = approximate_rational(value)
    min_digit_count = len(str(int(value))) + 1 if abs(value) < 1e12 else 0
    for digit_count in (4, 6, 10, 30):
        rounded_text = format_significant_digits(value, max(digit_count, min_digit_count))
        if (
            other_value is None
            or not (is_real(other_value) and is_finite(other_value))
            or abs(value - approximate_rational(other_value)) * 10 ** (digit_count - 2) > abs(value)
        ):
            break
    return f"about {rounded_text}"


def cite_relation(relation: BinaryRelation) -> str:
    """Return the step and text of `relation`, such as "step 2 (x = 3)"."""
    return f"{_format_step_name(relation)} ({relation})"


def _format_step_name(relation: BinaryRelation) -> str:
    return "the problem" if relation.claim.step == PROBLEM_STEP else f"step {relation.claim.step + 1}"


def cite_premises(premises: Sequence[BinaryRelation]) -> str:
    """Return `premises` as text, grouped by step. The oldest of a long list are only counted."""
    omitted_count = len(premises) - _MAX_CITED_PREMISES if len(premises) > _MAX_CITED_PREMISES + 1 else 0
    omission_notes = [f"{omitted_count} earlier facts"] if omitted_count else []
    step_groups = groupby(premises[omitted_count:], key=_format_step_name)
    return (
        " and ".join(
            [
                *omission_notes,
                *(f"{step_name} ({', '.join(map(str, relations))})" for step_name, relations in step_groups),
            ]
        )
        or "the definition"
    )


def describe_side(side: n.Node) -> str:
    """Return `side` as a noun phrase, such as "the derivative of x^2" or "dy/dx"."""
    match side:
        case n.Derivative(body, _, 1) if not is_variable(body):
            return f"the derivative of {body.copy()}"
        case n.Derivative(body, variable, 1) | n.Quotient(
            n.Product((n.Symbol("d"), body)), n.Product((n.Symbol("d"), variable))
        ):
            return f"d{body}/d{variable}"
    return str(side)


def _describe_side_value(relation: BinaryRelation, side_index: int, value_text: str) -> str:
    written_side, expanded_side = relation.source_sides[side_index], (relation.left, relation.right)[side_index]
    show_expansion = (
        str(written_side) != str(expanded_side)
        and get_free_symbols(expanded_side)
        and not isinstance(written_side, n.Blank)
    )
    return (
        f"{describe_side(written_side)} is {expanded_side}, which is {value_text},"
        if show_expansion
        else f"{describe_side(written_side)} is {value_text}"
    )


def describe_side_values(relation: BinaryRelation, side_values: tuple[Value, Value], omit_known: bool = False) -> str:
    """Return a clause that gives the values of the sides of `relation`.

    With `omit_known`, omit a side that is a single variable or a plain number, because its value was already given.
    """
    descriptions = [
        _describe_side_value(
            relation, side_index, _format_side_value(side, side_values[side_index], side_values[1 - side_index])
        )
        for side_index, side in enumerate(relation.source_sides)
        if not extract_numeral(side)
        and str(side) != format_distinct_value(side_values[side_index])
        and not (omit_known and (is_variable(side) or is_reduced_number(side)))
    ]
    return " but ".join(descriptions).rstrip(",")


def _format_side_value(side: n.Node, value: Value, other_value: Value) -> str:
    """Format `value`, as a decimal alone if its fraction would only repeat `side`."""
    exact_text, _, decimal_text = format_distinct_value(value, other_value).partition(" (")
    return (
        decimal_text.removesuffix(")")
        if decimal_text and is_exact(value) and exact_text == str(side)
        else format_distinct_value(value, other_value)
    )


def describe_false_calculation(relation: BinaryRelation, side_values: tuple[Value, Value]) -> str:
    """Return the reason why `relation` is false when its sides have `side_values`."""
    values_text = describe_side_values(relation, side_values)
    if relation.operator in "=≈" and values_text:
        return (
            _describe_interpretation(relation)
            + values_text
            + "".join(
                f", not {side}"
                for side, value in zip(relation.source_sides, side_values, strict=True)
                if extract_numeral(side) or str(side) == format_distinct_value(value)
            )
        )
    return (
        f"{values_text}{values_text and ', and '}"
        f"{format_distinct_value(*side_values)} {relation.operator} "
        f"{format_distinct_value(*side_values[::-1])} is false"
    )


def _describe_interpretation(relation: BinaryRelation) -> str:
    """Return a prefix that names the logarithm base or angle unit that was assumed, or "" if there is no ambiguity."""
    calls = [subnode for subnode in relation.both_sides.walk() if isinstance(subnode, n.Call) and not relation.symbols]
    assumes_base_e = any(call.name == "log" and len(call.args) == 1 for call in calls)
    assumes_radians = any(call.name in TRIGONOMETRIC and not contains_kind(call, Degrees, "pi") for call in calls)
    return (
        "in no usual base does it hold; in base e, " * assumes_base_e
        + "it fails in degrees too; in radians, " * assumes_radians
    )


def describe_contradiction(
    relation: BinaryRelation,
    premises: Sequence[BinaryRelation],
    system: EquationSystem,
    side_values: tuple[Value, Value] | None,
) -> str:
    """Return the reason why `relation` contradicts `premises`, with the values that `system` gives its variables."""
    if side_values is None or relation.chain.roots:
        return f"no values satisfy both this and {cite_premises(premises)}" if premises else "no values satisfy this"
    known_values = {symbol: system.get_constant_value(n.Symbol(symbol), set()) for symbol in sorted(relation.symbols)}
    assignments_text = ", ".join(
        f"{symbol} = {format_distinct_value(value)}" for symbol, value in known_values.items() if value is not None
    )
    values_text = describe_side_values(relation, side_values, omit_known=bool(assignments_text))
    if not assignments_text:
        return f"by {cite_premises(premises)}, {values_text}"
    return (
        f"{cite_premises(premises)} "
        f"{'give' if len(set(map(_format_step_name, premises))) > 1 else 'gives'} {assignments_text}"
    ) + (values_text and f", and then {values_text}")


def format_point(point: Point, symbols: frozenset[str] | None = None) -> str:
    """Return `point` as text such as "x = 1, y ≈ 1.414", restricted to `symbols` unless that is None."""
    assignments = sorted(
        assignment for assignment in point.values.items() if symbols is None or assignment[0] in symbols
    )
    return ", ".join(
        f"{symbol} = {format_distinct_value(value).split(' (')[0]}" for symbol, value in assignments
    ).replace("= about", "≈")


def describe_counterexample(relation: BinaryRelation, point: Point, premises: Sequence[BinaryRelation]) -> str:
    """Return the reason why `relation` fails at `point`, which satisfies `premises`."""
    side_values = evaluate_expression(relation.left, point), evaluate_expression(relation.right, point)
    if not premises:
        return f"at {format_point(point, relation.symbols)}, {describe_false_calculation(relation, side_values)}"
    failure_text = (
        f"but not {relation}"
        if relation.chain.roots or not relation.is_equation
        else f"but then {describe_false_calculation(relation, side_values)}"
    )
    return f"{format_point(point)} fits {cite_premises(premises)}, {failure_text}"
