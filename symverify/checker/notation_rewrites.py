"""Node rewrite rules for notation whose meaning depends on the symbol table."""

from ..algebra.tree_summary import NodeKind, contains_kind, get_free_symbols, substitute_variables
from ..syntax import nodes as n

COMPLEX_FUNCTIONS: tuple[NodeKind, ...] = ("abs", "Re", "Im", "conj", "arg")


def _copy_span(original: n.Node, replacement: n.Node) -> n.Node:
    return n.set_source_info(replacement, span=original.span)


def expand_evaluation_bounds(node: n.Node) -> n.Node:
    """Return `[x^3]_1^2` as `2^3 - 1^3`, or any other `node` unchanged."""
    match node:
        case n.Call("between", (body, *bounds)) if len(symbols := get_free_symbols(body)) == 1 and not contains_kind(
            node, "oo"
        ):
            at_lower_bound, at_upper_bound = (
                substitute_variables(body, dict.fromkeys(symbols, bound)) for bound in bounds
            )
            return _copy_span(node, n.Sum((at_upper_bound, n.Negative(at_lower_bound))))
    return node


def abstract_complex_function(node: n.Node) -> n.Node:
    """Return a new symbol if `node` is one of `COMPLEX_FUNCTIONS` applied to an unknown, which need not be real."""
    has_unknown_argument = isinstance(node, n.Call) and node.name in COMPLEX_FUNCTIONS and get_free_symbols(node)
    return _copy_span(node, n.Symbol(str(node))) if has_unknown_argument else node


def abstract_probability(node: n.Node) -> n.Node:
    """Return a new unknown if `node` is the probability of an event, otherwise `node`."""
    match node:
        case n.Apply(n.Symbol("P"), (event,)) if contains_kind(event, n.Relation, n.Word, "union", "intersection"):
            return _copy_span(node, n.Word(str(node)))
    return node


def convert_intervals_to_matrix(node: n.Node) -> n.Node:
    """Return a matrix for `[[2, 1], [5, 3]]`, which parses as nested intervals, or any other `node` unchanged."""
    match node:
        case n.Interval(n.Interval() as top_row, n.Interval() as bottom_row):
            return _copy_span(node, n.Matrix((top_row.lower, top_row.upper, bottom_row.lower, bottom_row.upper), 2))
    return node
