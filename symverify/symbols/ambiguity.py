"""Alternative meanings of symbols: I and j as the imaginary unit, E as Euler's number, a bar as the conjugate."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..algebra.interpretations import use_alternative_parse
from ..algebra.tree_summary import (
    contains_kind,
    get_free_symbols,
    get_function_symbol,
    is_variable,
    substitute_variables,
)
from ..syntax import nodes as n
from ..syntax.vocabulary import GREEK_NAMES
from .table import SymbolTable

_CONVENTIONAL_COMPLEX_SYMBOLS = frozenset("zw")
_FUNCTION_NAME = re.compile(r"[a-zA-Z][a-z]{2,}|[A-Z][a-z]")
_IMAGINARY_UNIT = n.Symbol("i")


class AlternativeParse(NamedTuple):
    """Two formulas, rewritten under another meaning of their symbols."""

    left: n.Node
    right: n.Node
    condition: str
    """The meaning, as a clause such as "j is the imaginary unit"."""
    is_certain: bool
    """Whether agreement under this meaning confirms the formulas. Otherwise it only prevents a refutation."""


def iter_alternative_parses(left: n.Node, right: n.Node, table: SymbolTable) -> Iterator[AlternativeParse]:
    """Yield `left` and `right` under each other meaning that `table` allows for their symbols."""
    names = get_free_symbols(left, right) - table.assumptions.variable_names
    both_sides = n.Listing((left, right))
    for name in sorted(names & {"I", "j"}):
        sides = [side for side in (left, right) if name in get_free_symbols(side)]
        if any(contains_kind(side, "i") or "𝑖" in get_free_symbols(side) for side in sides):
            continue  # beside i, it is a unit vector, an index or a current
        has_imaginary_unit = contains_kind(both_sides, "i")
        is_quantity = name == "I" and table.is_mentioned(name) and not table.mentions_complex_numbers
        is_index = name == "j" and (table.is_declared_index(name) or has_subscript(both_sides, name))
        if is_index or (is_quantity and not has_imaginary_unit):
            continue
        is_counterpart = has_imaginary_unit and not table.is_mentioned(name)
        has_real_part = all(isinstance(side, n.Sum) and get_free_symbols(side) == {name} for side in sides)
        yield AlternativeParse(
            substitute_variables(left, {name: _IMAGINARY_UNIT}),
            substitute_variables(right, {name: _IMAGINARY_UNIT}),
            f"{name} is the imaginary unit",
            (is_counterpart and (name == "I" or has_real_part or table.mentions_complex_numbers))
            or (name == "j" and table.mentions_complex_numbers and name not in table.integer_symbols),
        )
    if {"ell", "l"} <= names and not any({"ell", "l"} <= get_free_symbols(side) for side in (left, right)):
        yield AlternativeParse(
            substitute_variables(left, {"ell": n.Symbol("l")}),
            substitute_variables(right, {"ell": n.Symbol("l")}),
            "ℓ is l",
            not (table.is_mentioned("ell") and table.is_mentioned("l")),
        )
    if products := {name for name in names if len(name) > 1 and name.isupper() and names.issuperset(name)}:
        split_left, split_right = (_split_capitals(side, products) for side in (left, right))
        yield AlternativeParse(split_left, split_right, f"{min(products)} is a product", is_certain=True)
    if "E" in names and any(isinstance(node, n.Power) and node.base == n.Symbol("E") for node in both_sides.walk()):
        yield AlternativeParse(
            substitute_variables(left, {"E": n.Symbol("e")}),
            substitute_variables(right, {"E": n.Symbol("e")}),
            "E is Euler's number",
            not table.is_mentioned("E") and any(map(_has_variable_exponent, both_sides.walk())),
        )
    if contains_kind(both_sides, n.Call) and any(map(_may_be_conjugate, both_sides.walk())):
        left, right = n.rewrite_tree(left, _convert_to_conjugate), n.rewrite_tree(right, _convert_to_conjugate)
        is_certain = table.mentions_complex_numbers or contains_kind(n.Listing((left, right)), "i")
        is_certain |= frozenset() < {name[0] for name in get_free_symbols(left, right)} <= _CONVENTIONAL_COMPLEX_SYMBOLS
        yield AlternativeParse(left, right, "the bar or star is the complex conjugate", is_certain)
    elif contains_kind(left, "norm") != contains_kind(right, "norm") and contains_kind(both_sides, "abs"):
        left, right = n.rewrite_tree(left, _convert_bars_to_norm), n.rewrite_tree(right, _convert_bars_to_norm)
        yield AlternativeParse(left, right, "single bars are the norm", is_certain=True)
    elif any(node.other for node in both_sides.walk()):
        other_left, other_right = (n.rewrite_tree(side, use_alternative_parse) for side in (left, right))
        for pair in dict.fromkeys(((other_left, right), (left, other_right), (other_left, other_right))):
            if pair != (left, right):
                reparsed_side = pair[0] if pair[0] != left else pair[1]
                yield AlternativeParse(*pair, f"the ambiguous formula means {reparsed_side}", is_certain=False)


def expand_complex_symbols(left: n.Node, right: n.Node, table: SymbolTable) -> tuple[n.Node, n.Node]:
    """Return both expressions with each complex variable as a sum of its real and imaginary parts.

    A variable is complex if it is declared so, or if it is the z, the w or the whole argument of a conjugate.
    """
    both_sides = n.Listing((left, right))
    if not contains_kind(both_sides, n.Call, n.Power):
        return left, right
    names = set(get_free_symbols(both_sides) & table.complex_symbols)
    for node in both_sides.walk() if contains_kind(both_sides, "conj", "Re", "Im", "arg") else ():
        if isinstance(node, n.Call) and node.name in ("conj", "Re", "Im", "arg"):
            is_complex = node.name == "conj" and not contains_kind(node, "i")
            names |= {name for name in get_free_symbols(node) if is_complex or name[0] in _CONVENTIONAL_COMPLEX_SYMBOLS}
    parts: dict[str, n.Node] = {
        name: n.Sum((n.Symbol(f"Re {name}"), n.Product((_IMAGINARY_UNIT, n.Symbol(f"Im {name}")))))
        for name in names - table.integer_symbols - get_free_symbols(*table.assumptions.conditions)
    }
    return (substitute_variables(left, parts), substitute_variables(right, parts)) if parts else (left, right)


def has_subscript(node: n.Node, letter: str) -> bool:
    """Return whether `letter` is the whole subscript of a symbol in `node`."""
    return contains_kind(node, n.Indexed) and any(
        isinstance(descendant, n.Indexed) and descendant.index == n.Symbol(letter) for descendant in node.walk()
    )


def find_opaque_operations(node: n.Node) -> set[n.Node]:
    """Return the norms and bars in `node` whose operand is compound. Each is evaluated as an independent variable."""
    return {
        descendant
        for descendant in (node.walk() if contains_kind(node, n.Call) else ())
        if isinstance(descendant, n.Call) and descendant.name in ("norm", "bar") and not is_variable(descendant.args[0])
    }


def find_unknown_function(node: n.Node, other: n.Node) -> str | None:
    """Return a name of several letters that `node` applies to an argument and `other` lacks, as in Ai(x), or None."""
    other_names = get_free_symbols(other)
    for descendant in node.walk():
        match descendant:
            case n.Apply(n.Word(name) | n.Symbol(name)) if (
                _is_long_name(name) and get_function_symbol(descendant) not in other_names
            ):
                return name
            case n.Product(factors):
                name = ""
                for factor, next_factor in pairwise(factors):
                    is_letter = isinstance(factor, n.Symbol) and len(factor.name) == 1 and not factor.bracket
                    name = name + str(factor) if is_letter and factor.span[1] == next_factor.span[0] else ""
                    if next_factor.bracket == "(" and _FUNCTION_NAME.fullmatch(name) and other_names.isdisjoint(name):
                        return name
    return None


def _split_capitals(node: n.Node, names: set[str]) -> n.Node:
    """Return `node` with each of `names` as a product of its letters. An exponent applies to the last: RI² is R·I²."""
    match node:
        case n.Power(n.Symbol(name) as base, exponent) if name in names and not base.bracket:
            return n.Product((*map(n.Symbol, name[:-1]), n.Power(n.Symbol(name[-1]), exponent)))
        case n.Symbol(name) if name in names:
            return n.Product(tuple(map(n.Symbol, name)))
    return node.rebuild(lambda child: _split_capitals(child, names))


def _is_long_name(name: str) -> bool:
    return len(name) > 1 and name not in GREEK_NAMES


def _has_variable_exponent(node: n.Node) -> bool:
    return isinstance(node, n.Power) and node.base == n.Symbol("E") and not isinstance(node.exponent, n.Number)


def _convert_bars_to_norm(node: n.Node) -> n.Node:
    """Return |v| as ‖v‖. The reverse would treat the vector v as a real number."""
    return n.Call("norm", node.args) if isinstance(node, n.Call) and node.name == "abs" else node


def _may_be_conjugate(node: n.Node) -> bool:
    return isinstance(node, n.Call) and node.name in ("bar", "^*")


def _convert_to_conjugate(node: n.Node) -> n.Node:
    return n.Call("conj", tuple(node.children())) if _may_be_conjugate(node) else node
