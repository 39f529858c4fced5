"""Solver tasks that use SymPy. They run in a worker process."""

from typing import Any

import sympy as sp

from ...syntax import nodes as n
from ...syntax.nodes import Node
from ..functions import FUNCTIONS
from .client import solver_task

_CONSTANT_NAMES = {sp.pi: "pi", sp.E: "e", sp.I: "i"}
_FUNCTION_NAMES = {"log": "ln", "gamma": "Gamma", "Abs": "abs"}


@solver_task
def find_closed_form(node: Node, values: dict[str, str]) -> Node | None:
    """Return SymPy's closed form of a limit, series or integral at `values`, or None if it has no finite value.

    The result is not verified. Fails if SymPy finds no closed form in the built-in functions.
    """
    expression = node.to_sympy().subs(
        {sp.Symbol(name, real=True): sp.Rational(value) for name, value in values.items()}
    )
    if isinstance(expression, sp.Limit) and str(expression.args[1]) == "n":
        # A limit in n is a limit of a sequence, which SymPy would take over the reals.
        expression = expression.subs(expression.args[1], sp.Symbol("n", integer=True, positive=True))
    closed_form = expression.doit()
    if closed_form.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.AccumBounds) and not closed_form.has(type(expression)):
        return None
    result = _convert_to_node(closed_form)
    # The convergence test is slower than the summation, so it is last.
    return None if isinstance(expression, sp.Sum | sp.Product) and not expression.is_convergent() else result


def _convert_to_node(expression: Any) -> Node:
    if expression.is_Rational:
        magnitude = n.Quotient(n.Number(str(abs(expression.p))), n.Number(str(expression.q)))
        return n.Negative(magnitude) if expression < 0 else magnitude
    if expression in _CONSTANT_NAMES:
        return n.Symbol(_CONSTANT_NAMES[expression])
    arguments = tuple(map(_convert_to_node, expression.args))
    if expression.is_Add or expression.is_Mul:
        return n.Sum(arguments) if expression.is_Add else n.Product(arguments)
    if expression.is_Pow:
        return n.Power(*arguments)
    name = type(expression).__name__
    if (name := _FUNCTION_NAMES.get(name, name)) not in FUNCTIONS:
        raise NotImplementedError(expression)
    return n.Call(name, arguments)


@solver_task
def is_irreducible(polynomial: Node) -> bool:
    """Return whether `polynomial` is irreducible over the rationals, ignoring a constant factor."""
    return sum(multiplicity for _, multiplicity in sp.factor_list(polynomial.to_sympy())[1]) <= 1


@solver_task
def are_coprime(left: Node, right: Node) -> bool:
    """Return whether the polynomials `left` and `right` have no non-constant common factor."""
    return bool(sp.gcd(left.to_sympy(), right.to_sympy()).is_number)


@solver_task
def have_same_solutions(left: Node, right: Node) -> bool:
    """Return whether SymPy finds the same explicit real solutions for the univariate conditions `left` and `right`."""

    def solve_condition(condition: Any) -> Any:
        if isinstance(condition, sp.And | sp.Or):
            return (sp.Intersection if isinstance(condition, sp.And) else sp.Union)(
                *map(solve_condition, condition.args)
            )
        return sp.solveset(condition, *condition.free_symbols, sp.Reals)

    left_solutions, right_solutions = (sp.simplify(solve_condition(node.to_sympy())) for node in (left, right))
    return bool(left_solutions == right_solutions and not left_solutions.has(sp.ConditionSet))
