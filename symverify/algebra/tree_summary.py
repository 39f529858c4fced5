"""Cached summaries of syntax trees: free symbols, node kinds, node count and numerals."""

from dataclasses import dataclass
from functools import lru_cache
from typing import get_args

from ..syntax import nodes as n
from ..syntax.vocabulary import BuiltinName
from .budget import UnsupportedError
from .functions import FUNCTIONS

NUMBER_SETS: tuple[BuiltinName, ...] = ("ℕ", "ℤ", "ℚ", "ℝ", "ℂ")
CONSTANTS = frozenset({"pi", "e", "i", "oo", *NUMBER_SETS, "∅"})
BALL_LITERAL = "ball"
"""The call that `make_literal` uses for an irrational value. Its arguments are the leading digits and an index."""
_STRUCTURAL_FUNCTIONS = frozenset(
    {"union", "intersection", "difference", "det", "cross", "remainder", "between", "^+", "^-", BALL_LITERAL}
)
_NAMED_NODE_TYPES = frozenset({n.Word, n.Call, n.Apply, n.Indexed})
_NO_SYMBOLS: frozenset[str] = frozenset()


class Percent:
    """The kind of a quantity such as 15%, for use with `contains_kind`."""


class Degrees:
    """The kind of a quantity such as 30°."""


class WithUnit:
    """The kind of a quantity with any other unit or label."""


_KIND_BY_UNIT: dict[str, type] = {"%": Percent, "°": Degrees}
NodeKind = type | BuiltinName
"""A node class, a quantity kind, or the name of a function or constant."""
ARITHMETIC_KINDS = (n.Number, n.Symbol, n.Sum, n.Negative, n.Product)


class _KindMaskCache(dict[tuple[NodeKind, ...], int]):
    """Map tuples of kinds to bit masks, which are much cheaper than sets to store for every node."""

    def __missing__(self, kinds: tuple[NodeKind, ...]) -> int:
        mask = self[kinds] = sum({_BIT_BY_KIND[kind] for kind in kinds})
        return mask


_NODE_TYPES = [kind for kind in vars(n).values() if isinstance(kind, type) and issubclass(kind, n.Node)]
_BIT_BY_KIND: dict[type | str, int] = {
    kind: 1 << bit_index
    for bit_index, kind in enumerate((*_NODE_TYPES, Percent, Degrees, WithUnit, *get_args(BuiltinName)))
}
_KIND_MASKS, _UNLISTED_KIND_BIT = _KindMaskCache(), 1 << len(_BIT_BY_KIND)


@dataclass(slots=True)
class TreeSummary:
    """Properties of a tree, computed in one traversal."""

    free_symbols: frozenset[str]
    """The free variables, and the names of uninterpreted sequences and functions."""
    kind_mask: int
    node_count: int
    numerals: tuple[str, ...] = ()


def get_symbol_name(node: n.Node) -> str:
    """Return the canonical name of the variable, function or decorated symbol `node`."""
    if type(node) is n.Symbol:
        return node.name
    match node:
        case n.Word(text):
            return " ".join(text.lower().split())
        case n.Indexed(base, index) if isinstance(index, n.Number | n.Word):
            return f"{get_symbol_name(base)}_{index.text}"
        case n.Indexed(base):
            return f"{get_symbol_name(base)}_"
        case n.Call("angle", (n.Symbol(name),)):
            return "∠" + min(name, name[::-1])
    return node.to_text("unicode")


def get_function_symbol(node: n.Apply) -> str:
    """Return the free symbol of the function that `node` applies: "f(" for f(x)."""
    return get_symbol_name(node.function) + "("


def is_variable(node: n.Node) -> bool:
    """Return whether `node` names one scalar variable: x, x_1, "Total", ∠ABC or y'."""
    if type(node) is n.Symbol:
        return node.name not in CONSTANTS
    if type(node) is n.Indexed:
        return isinstance(node.index, n.Number | n.Word)
    if type(node) is n.Call:
        return node.name not in FUNCTIONS and node.name not in _STRUCTURAL_FUNCTIONS
    return type(node) is n.Word


def get_bound_variable(node: n.Node) -> str | None:
    """Return the variable that a sum, product, limit or definite integral binds, or None for other nodes."""
    match node:
        case n.Iterated(_, n.Relation((n.Symbol(name), _), ("=" | "→",))) | n.Integral(_, n.Symbol(name), n.Node()):
            return name
    return None


def summarize_tree(node: n.Node) -> TreeSummary:
    """Return the summary of `node`, which is cached on the node."""
    return node.cached_summary or _compute_summary(node)


@lru_cache(maxsize=1024)
def _summarize_number(text: str) -> TreeSummary:
    return TreeSummary(_NO_SYMBOLS, _BIT_BY_KIND[n.Number], 1, (text,))


@lru_cache(maxsize=1024)
def _summarize_symbol(name: str) -> TreeSummary:
    if name in CONSTANTS:
        return TreeSummary(_NO_SYMBOLS, _BIT_BY_KIND[n.Symbol] | _BIT_BY_KIND[name], 1)
    return TreeSummary(frozenset({name}), _BIT_BY_KIND[n.Symbol], 1)


def _compute_summary(node: n.Node) -> TreeSummary:
    if type(node) is n.Number:
        summary = _summarize_number(node.text)
    elif type(node) is n.Symbol:
        summary = _summarize_symbol(node.name)
    else:
        summary = _summarize_children(node)
    n.set_node_metadata(node, "cached_summary", summary)
    return summary


def _summarize_children(node: n.Node) -> TreeSummary:
    kind = type(node)
    kind_mask, symbols, children, node_count = _BIT_BY_KIND[kind], _NO_SYMBOLS, node.children(), 1
    if kind in _NAMED_NODE_TYPES:
        kind_mask |= _BIT_BY_KIND.get(node.name, _UNLISTED_KIND_BIT) if isinstance(node, n.Call) else 0
        if is_variable(node):
            return TreeSummary(frozenset({get_symbol_name(node)}), kind_mask, 1)
        if kind is not n.Call:
            symbols = frozenset({get_function_symbol(node) if isinstance(node, n.Apply) else get_symbol_name(node)})
            children = children[1:]
    numerals: list[str] = []
    for child in children:
        child_summary = child.cached_summary or _compute_summary(child)
        kind_mask, node_count = kind_mask | child_summary.kind_mask, node_count + child_summary.node_count
        numerals += child_summary.numerals
        if not child_summary.free_symbols <= symbols:
            symbols = symbols | child_summary.free_symbols if symbols else child_summary.free_symbols
    if type(node) is n.Quantity:
        kind_mask |= _BIT_BY_KIND[_KIND_BY_UNIT.get(node.unit, WithUnit)]
    elif kind is n.Iterated or kind is n.Integral:
        symbols -= {get_bound_variable(node)}
    return TreeSummary(symbols, kind_mask, node_count, tuple(numerals))


def get_free_symbols(*nodes: n.Node) -> frozenset[str]:
    """Return the free variables and the uninterpreted functions and sequences of `nodes`."""
    if len(nodes) == 1:
        return (nodes[0].cached_summary or _compute_summary(nodes[0])).free_symbols
    return _NO_SYMBOLS.union(*[summarize_tree(node).free_symbols for node in nodes])


def contains_kind(node: n.Node, *kinds: NodeKind) -> bool:
    """Return whether the tree `node` contains any of `kinds`."""
    return (node.cached_summary or _compute_summary(node)).kind_mask & _KIND_MASKS[kinds] != 0


def contains_only_kinds(node: n.Node, *kinds: NodeKind) -> bool:
    """Return whether the tree `node` contains no kind other than `kinds`."""
    return not summarize_tree(node).kind_mask & ~_KIND_MASKS[kinds]


def has_only_natural_exponents(node: n.Node) -> bool:
    """Return whether every exponent in `node` is a non-negative integer literal."""
    exponents = (subnode.exponent for subnode in node.walk() if isinstance(subnode, n.Power))
    return all(isinstance(exponent, n.Number) and exponent.text.isdigit() for exponent in exponents)


def substitute_variables(node: n.Node, replacements: dict[str, n.Node]) -> n.Node:
    """Return `node` with its free variables replaced according to `replacements`.

    Raises `UnsupportedError` if the variable of a derivative or integral would be replaced by a non-symbol.
    """
    if isinstance(node, n.Symbol | n.Word):
        return replacements.get(get_symbol_name(node), node)
    if is_variable(node):
        return replacements.get(get_symbol_name(node), node)
    if (index := get_bound_variable(node)) in replacements:
        replacements = {name: value for name, value in replacements.items() if name != index}
    if isinstance(node, n.Derivative | n.Integral) and not isinstance(
        replacements.get(node.variable.name, node.variable), n.Symbol
    ):
        raise UnsupportedError("a value cannot stand for the variable of a derivative or an integral")
    head = node.function if isinstance(node, n.Apply) else node.base if isinstance(node, n.Indexed) else None
    return node.rebuild(lambda child: child if child is head else substitute_variables(child, replacements))


def make_difference(left: n.Node, right: n.Node) -> n.Node:
    """Return the node `left - right`."""
    return n.Sum((left, n.Negative(right)))
