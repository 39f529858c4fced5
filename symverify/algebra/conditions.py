"""Normalize sets, memberships and ± to binary relations joined by logical connectives."""

from itertools import product

from ..syntax import nodes as n
from .budget import UnsupportedError
from .tree_summary import contains_kind, substitute_variables

_MAX_INDEPENDENT_SIGNS = 4
_TRUE, _FALSE = (n.make_relation(n.Number("0"), operator, n.Number("0")) for operator in "=≠")


def make_conjunction(operands: list[n.Node]) -> n.Node:
    """Return the conjunction of `operands`, which is true if there are none."""
    return _TRUE if not operands else operands[0] if len(operands) == 1 else n.Logic("and", tuple(operands))


def make_disjunction(operands: list[n.Node]) -> n.Node:
    """Return the disjunction of `operands`, which is false if there are none."""
    return _FALSE if not operands else operands[0] if len(operands) == 1 else n.Logic("or", tuple(operands))


def make_negation(condition: n.Node) -> n.Node:
    """Return the logical negation of `condition`."""
    return n.Logic("not", (condition,))


def expand_plus_minus(node: n.Node, correlated: bool = True) -> list[n.Node]:
    """Return the formulas that `node` denotes through ±. The signs vary together if `correlated` or ∓ occurs."""
    if not contains_kind(node, n.PlusMinus):
        return [node]
    sign_count = sum(isinstance(subnode, n.PlusMinus) for subnode in node.walk())
    has_minus_plus = any(isinstance(subnode, n.PlusMinus) and subnode.sign == "∓" for subnode in node.walk())
    if correlated or has_minus_plus or sign_count > _MAX_INDEPENDENT_SIGNS:
        return [_select_signs(node, [use_upper] * sign_count) for use_upper in (True, False)]
    return [_select_signs(node, list(choice)) for choice in product((True, False), repeat=sign_count)]


def _select_signs(node: n.Node, use_upper: list[bool]) -> n.Node:
    def select_sign(subnode: n.Node) -> n.Node:
        if not isinstance(subnode, n.PlusMinus):
            return subnode
        return (
            subnode.operand
            if use_upper.pop() == (subnode.sign == "±")
            else n.set_source_info(n.Negative(subnode.operand), span=subnode.span)
        )

    return n.rewrite_tree(node, select_sign)


def convert_to_interval(node: n.Node) -> n.Interval | None:
    """Return `node` as an interval, treating a pair as an open interval, or None if it is neither."""
    if isinstance(node, n.Tuple) and len(node.items) == 2:
        return n.Interval(*node.items, (False, False))
    return node if isinstance(node, n.Interval) else None


def is_set(node: n.Node) -> bool:
    """Return whether `node` is unambiguously a set. A parenthesized pair may be a point."""
    if isinstance(node, n.Call):
        return node.name in ("union", "intersection", "difference")
    if isinstance(node, n.Symbol):
        return node.name in ("ℝ", "∅")
    return isinstance(node, n.Interval | n.FiniteSet | n.SetBuilder)


def make_membership_condition(element: n.Node, set_node: n.Node) -> n.Node:
    """Return the condition for `element` to be in `set_node`. Raises `UnsupportedError` unless that is a real set."""
    if interval := convert_to_interval(set_node):
        bounds = (
            (interval.lower, "<≤"[interval.closed[0]], element),
            (element, "<≤"[interval.closed[1]], interval.upper),
        )
        infinities = n.Negative(n.Symbol("oo")), n.Symbol("oo")
        finite_flags = (interval.lower != infinities[0], interval.upper != infinities[1])
        return make_conjunction(
            [n.make_relation(*bound) for bound, is_finite in zip(bounds, finite_flags, strict=True) if is_finite]
        )
    match set_node:
        case n.Symbol("ℝ" | "∅" as name):
            return _TRUE if name == "ℝ" else _FALSE
        case n.FiniteSet(items):
            return make_disjunction(
                [n.make_relation(element, "=", value) for item in items for value in expand_plus_minus(item)]
            )
        case n.SetBuilder(n.Symbol(name) | n.Relation((n.Symbol(name), n.Symbol("ℝ")), ("∈",)), condition):
            return substitute_variables(normalize_condition(condition), {name: element})
        case n.Call("union", operands) | n.Logic("or", operands):
            return make_disjunction([make_membership_condition(element, operand) for operand in operands])
        case n.Call("intersection", operands):
            return make_conjunction([make_membership_condition(element, operand) for operand in operands])
        case n.Call("difference", (minuend, subtrahend)) | n.Sum((minuend, n.Negative(n.FiniteSet() as subtrahend))):
            return make_conjunction(
                [
                    make_membership_condition(element, minuend),
                    make_negation(make_membership_condition(element, subtrahend)),
                ]
            )
    raise UnsupportedError("this is not a set of real numbers that can be compared")


def normalize_condition(statement: n.Node) -> n.Node:
    """Return `statement` with only binary relations and no sets. Raises `UnsupportedError` if it is no condition."""
    match statement:
        case n.Logic(connective, operands):
            return n.Logic(connective, tuple(map(normalize_condition, operands)))
        case n.Listing(items):
            return make_conjunction([normalize_condition(item) for item in items])
        case n.Relation() if contains_kind(statement, n.PlusMinus):
            combine = make_conjunction if "≠" in statement.signs else make_disjunction
            return combine([normalize_condition(choice) for choice in expand_plus_minus(statement)])
        case n.Relation():
            return make_conjunction(
                [_normalize_relation(*relation, statement.modulus) for relation in statement.iter_binary_relations()]
            )
    raise UnsupportedError("this is not a condition on numbers")


def _normalize_relation(left: n.Node, operator: str, right: n.Node, modulus: n.Node | None) -> n.Node:
    if operator in "∈∉":
        return (
            make_membership_condition(left, right)
            if operator == "∈"
            else make_negation(make_membership_condition(left, right))
        )
    if (
        operator == "="
        and isinstance(left, n.Tuple)
        and isinstance(right, n.Tuple)
        and len(left.items) == len(right.items)
    ):
        return make_conjunction(
            [
                n.make_relation(left_item, "=", right_item)
                for left_item, right_item in zip(left.items, right.items, strict=True)
            ]
        )
    return n.make_relation(left, operator, right, modulus)


def collect_relations(condition: n.Node) -> list[n.Relation]:
    """Return the relations in `condition`, from left to right."""
    if isinstance(condition, n.Relation):
        return [condition]
    return [relation for operand in condition.children() for relation in collect_relations(operand)]
