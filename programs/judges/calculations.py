"""Extract the numeric results of a step and the operands that they are computed from."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from symverify.algebra.arithmetic import is_real
from symverify.algebra.budget import Budget, EvaluationError
from symverify.algebra.polys.equation_system import EquationSystem
from symverify.algebra.tree_summary import get_free_symbols
from symverify.extraction.formulas import find_formulas, preprocess_text
from symverify.syntax import nodes as n
from symverify.syntax.errors import ParseError
from symverify.syntax.parser import parse

_SCALE_FACTORS = (1, 100, 0.01)  # a proportion may be written as a percentage, and dollars as cents
_RELATIVE_TOLERANCE = 0.005


class Calculation(NamedTuple):
    """The numeric result of an equation, and all the number literals in that equation."""

    result: float
    operands: frozenset[float]


def iter_equations(text: str) -> Iterator[n.Relation]:
    """Yield the relations in `text` whose last operator is = or ≈, in order. Unparsable formulas are skipped."""
    text, regions, annotations = preprocess_text(text)
    for formula in sorted([*annotations, *find_formulas(text, regions)], key=lambda formula: formula.start):
        with suppress(ParseError):
            subnodes = parse(formula.source, words=formula.word_spans).walk()
            yield from (
                subnode for subnode in subnodes if isinstance(subnode, n.Relation) and subnode.signs[-1] in "=≈"
            )


def iter_calculations(text: str) -> Iterator[Calculation]:
    """Yield a `Calculation` for each equation in `text` that determines its only variable or ends in a number.

    Units are ignored.
    """
    for equation in iter_equations(text):
        result = _solve_single_variable(equation)
        if (result := evaluate_to_float(equation.operands[-1]) if result is None else result) is not None:
            numbers = (evaluate_to_float(subnode) for subnode in equation.walk() if isinstance(subnode, n.Number))
            yield Calculation(result, frozenset(number for number in numbers if number is not None))


def _solve_single_variable(equation: n.Relation) -> float | None:
    symbols = [subnode for subnode in equation.walk() if isinstance(subnode, n.Symbol) and get_free_symbols(subnode)]
    if len(equation.operands) == 2 and symbols and get_free_symbols(equation) == get_free_symbols(symbols[0]):
        with suppress(EvaluationError), Budget():
            left, right = (n.rewrite_tree(side, _strip_unit) for side in equation.operands)
            return evaluate_to_float(symbols[0], EquationSystem().add_equation(left, right, 0).system)
    return None


def _strip_unit(node: n.Node) -> n.Node:
    return node.value if isinstance(node, n.Quantity) and node.unit != "%" else node


def evaluate_to_float(node: n.Node, system: EquationSystem | None = None) -> float | None:
    """Return the real value of `node` under the equations in `system`, ignoring units, or None if it has none."""
    with suppress(EvaluationError, OverflowError), Budget():
        value = (system or EquationSystem()).get_constant_value(n.rewrite_tree(node, _strip_unit), set())
        if value is not None and is_real(value):
            return float(value)
    return None


def is_same_quantity(left_value: float, right_value: float) -> bool:
    """Return whether two values are equal or, unless both are integers, equal up to rounding and a factor of 100."""
    if left_value.is_integer() and right_value.is_integer():
        return left_value == right_value
    return any(math.isclose(left_value * scale, right_value, rel_tol=_RELATIVE_TOLERANCE) for scale in _SCALE_FACTORS)
