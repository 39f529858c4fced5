"""The computation cell's calculator: computes the exact values that a chain's text determines."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache

import sympy
from gmpy2 import mpq

from ...algebra import arithmetic
from ...algebra.arithmetic import Value
from ...algebra.budget import Budget, EvaluationError
from ...algebra.evaluation import evaluate_expression
from ...algebra.tree_summary import ARITHMETIC_KINDS, contains_only_kinds, get_free_symbols, summarize_tree
from ...syntax import nodes as n
from ...syntax.errors import ParseError
from ...syntax.parser import parse

ANSWER_PREFIX = "Answer:"
_CLAUSE_SEPARATOR = re.compile(r"[=$]|[:,.;]\s")
_PROSE_PREFIX = re.compile(r"\D*(?<![\\a-zA-Z])[a-zA-Z]{2,}\s")
_MAX_EQUATION_COUNT, _MAX_NODE_COUNT, _MAX_DIGIT_COUNT = 4, 40, 24


def try_parse_tree(text: str) -> n.Node | None:
    """Return the syntax tree of `text`, or None if it does not parse."""
    try:
        return parse(text)
    except ParseError:
        return None


@lru_cache(maxsize=65536)
def evaluate_rational(text: str) -> Value | None:
    """Return the value of the expression `text`, or None unless it is rational and within `_MAX_DIGIT_COUNT` digits."""
    if (tree := try_parse_tree(text)) is None:
        return None
    try:
        with Budget():
            value = evaluate_expression(tree)
    except EvaluationError:
        return None
    return value if arithmetic.is_exact(value) and max(abs(value), value.denominator) < 10**_MAX_DIGIT_COUNT else None


def format_numeral(value: Value) -> str:
    """Return `value` as an integer or a decimal if that is exact, and as a fraction otherwise."""
    decimal_places = next(
        (exponent for exponent in range(_MAX_DIGIT_COUNT) if 10**exponent % value.denominator == 0), None
    )
    return (
        str(value) if decimal_places is None else f"{Decimal(f'{int(value * 10**decimal_places)}e-{decimal_places}'):f}"
    )


def solve_for_variable(variable_name: str, lines: Sequence[str]) -> Value | None:
    """Return the unique value of `variable_name` under the last `_MAX_EQUATION_COUNT` equations in `lines`.

    Return None if the equations do not reduce to a linear system, or do not determine a rational value.
    """
    # Excluding powers and large trees bounds SymPy's running time without a worker process.
    equations = [
        tree
        for tree in map(try_parse_tree, lines)
        if isinstance(tree, n.Relation) and tree.signs == ("=",) and get_free_symbols(tree)
        if contains_only_kinds(tree, *ARITHMETIC_KINDS, n.Quotient, n.Relation)
        and summarize_tree(tree).node_count <= _MAX_NODE_COUNT
    ][-_MAX_EQUATION_COUNT:]
    if variable_name not in get_free_symbols(*equations):
        return None
    residuals = [tree.operands[0].to_sympy() - tree.operands[1].to_sympy() for tree in equations]
    symbols = [
        sympy.Symbol(unknown, real=True) for unknown in sorted(get_free_symbols(*equations), key=variable_name.__ne__)
    ]
    try:
        solutions = sympy.linsolve([sympy.numer(sympy.together(residual)) for residual in residuals], symbols)
    except (ValueError, ArithmeticError, sympy.polys.polyerrors.BasePolynomialError):
        return None
    for solution in solutions:
        assignment = dict(zip(symbols, solution, strict=True))
        if solution[0].is_Rational and not any(
            residual.subs(assignment).has(sympy.nan, sympy.zoo) for residual in residuals
        ):
            return evaluate_rational(str(mpq(solution[0].p, solution[0].q)))
    return None


def compute_forced_value(text: str) -> Value | None:
    """Return the value that must follow `text`, a chain that ends in "=", or None if it is not determined."""
    *previous_lines, last_line = text.removesuffix("=").split("\n")
    clause = _CLAUSE_SEPARATOR.split(last_line)[-1]
    prose_match = _PROSE_PREFIX.match(clause)
    left_side = clause[prose_match.end() if prose_match else 0 :].strip()
    tree = (
        None
        if left_side.endswith(("!", "<", ">")) or (prose_match and left_side.startswith(("+", "-")))
        else try_parse_tree(left_side)
    )
    if isinstance(tree, n.Symbol):
        return solve_for_variable(tree.name, previous_lines)
    if isinstance(tree, n.Sum | n.Product | n.Quotient | n.Power | n.Call):
        return evaluate_rational(left_side)
    return None


def find_option_by_value(value: Value | None, options: Mapping[str, str]) -> str | None:
    """Return the letter of the option that equals `value`, or None unless exactly one does."""
    letters = [letter for letter, option_text in options.items() if evaluate_rational(option_text.strip("$ ")) == value]
    return letters[0] if value is not None and len(letters) == 1 else None
