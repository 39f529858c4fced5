"""A problem's formula as a binary tree, and its expansion into derivation lines."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import TypeAlias

from ...syntax import nodes as n
from .calculator import evaluate_rational, format_numeral, solve_for_variable, try_parse_tree

Formula: TypeAlias = "str | tuple[str, Formula, Formula]"
"""A numeral, the unknown, or an (operator, left, right) tuple."""
UNKNOWN = "x"
_PRECEDENCE = {"=": 0, "+": 1, "-": 1, "*": 2, "/": 2}
_INVERSE_OPERATORS = {"+": "-", "-": "+", "*": "/", "/": "*"}


def parse_binary_formula(text: str) -> "Formula | None":
    """Return `text` as a formula, or None unless it has only the four operations, numerals, x and at most one "="."""
    try:
        return _convert_to_formula(try_parse_tree(text))
    except ValueError:
        return None


def _convert_to_formula(node: n.Node | None) -> Formula:
    def append_term(left: Formula, term: n.Node) -> Formula:
        return (
            ("-", left, _convert_to_formula(term.operand))
            if isinstance(term, n.Negative)
            else ("+", left, _convert_to_formula(term))
        )

    match node:
        case n.Number(text) if (value := evaluate_rational(text)) is not None:
            return format_numeral(value)
        case n.Symbol("x"):
            return UNKNOWN
        case n.Negative(operand):
            return "-", "0", _convert_to_formula(operand)
        case n.Sum(terms):
            return reduce(append_term, terms[1:], _convert_to_formula(terms[0]))
        case n.Product(factors):
            return reduce(lambda left, right: ("*", left, right), map(_convert_to_formula, factors))
        case n.Quotient(numerator, denominator):
            return "/", _convert_to_formula(numerator), _convert_to_formula(denominator)
        case n.Relation((left, right), ("=",)):
            return "=", _convert_to_formula(left), _convert_to_formula(right)
    raise ValueError(f"unsupported {type(node).__name__} node in a formula")


def list_infix_symbols(formula: Formula, min_precedence: int = 0) -> list[str]:
    """Return the numerals, operators and brackets of `formula` in infix order.

    An operation is bracketed if its precedence is below `min_precedence`.
    """
    if isinstance(formula, str):
        return ["(", formula, ")"] if min_precedence and ("/" in formula or "-" in formula) else [formula]
    operator, left, right = formula
    tokens = [
        *list_infix_symbols(left, _PRECEDENCE[operator]),
        operator,
        *list_infix_symbols(right, _PRECEDENCE[operator] + 1),
    ]
    return ["(", *tokens, ")"] if _PRECEDENCE[operator] < min_precedence else tokens


def format_formula(formula: Formula) -> str:
    """Return `formula` as infix text."""
    return "".join(list_infix_symbols(formula))


def iter_leaves(formula: Formula, operator: str = "+") -> Iterator[tuple[str, str]]:
    """Yield each leaf of `formula` with the operator that is applied to it: "+", "-", "*" or "/"."""
    if isinstance(formula, str):
        yield formula, operator
    else:
        yield from iter_leaves(formula[1], "*" if formula[0] in "*/" else "+")
        yield from iter_leaves(formula[2], "+" if formula[0] == "=" else formula[0])


def count_leaf_occurrences(formula: Formula, leaf: str) -> int:
    """Return the number of occurrences of `leaf` in `formula`."""
    return sum(candidate == leaf for candidate, _ in iter_leaves(formula))


def substitute_leaves(formula: Formula, replacements: Mapping[str, Formula]) -> Formula:
    """Return `formula` with each leaf that is a key of `replacements` replaced by its value."""
    if isinstance(formula, str):
        return replacements.get(formula, formula)
    return formula[0], substitute_leaves(formula[1], replacements), substitute_leaves(formula[2], replacements)


def isolate_unknown(formula: Formula) -> Formula:
    """Return `formula` solved for the unknown, or unchanged unless it is an equation with exactly one occurrence."""
    if isinstance(formula, str) or formula[0] != "=" or count_leaf_occurrences(formula, UNKNOWN) != 1:
        return formula
    unknown_side, other_side = formula[1:] if count_leaf_occurrences(formula[1], UNKNOWN) else formula[:0:-1]
    while not isinstance(unknown_side, str):
        operator, left, right = unknown_side
        if count_leaf_occurrences(left, UNKNOWN):
            unknown_side, other_side = left, (_INVERSE_OPERATORS[operator], other_side, right)
        else:
            unknown_side, other_side = (
                right,
                (_INVERSE_OPERATORS[operator], other_side, left) if operator in "+*" else (operator, left, other_side),
            )
    return other_side


def build_derivation(formula: Formula) -> list[str] | None:
    """Return one line per operation, or an equation and its solution. Return None if there is no unique value.

    A lone numeral has no operations, and also gives None.
    """
    if count_leaf_occurrences(formula, UNKNOWN):
        root = solve_for_variable(UNKNOWN, [format_formula(formula)])
        return None if root is None else [format_formula(formula), f"{UNKNOWN}={format_numeral(root)}"]
    lines: list[str] = []

    def evaluate_subformula(subformula: Formula) -> str:
        if isinstance(subformula, str):
            return subformula
        operation = format_formula(
            (subformula[0], evaluate_subformula(subformula[1]), evaluate_subformula(subformula[2]))
        )
        if (value := evaluate_rational(operation)) is None:
            raise ZeroDivisionError
        lines.append(f"{operation}={format_numeral(value)}")
        return format_numeral(value)

    try:
        evaluate_subformula(formula)
    except ZeroDivisionError:
        return None
    return lines or None


def get_final_result(lines: list[str]) -> str:
    """Return the text after the last "=" of the last of `lines`."""
    return lines[-1].rpartition("=")[2]
