"""Rewrite rules that give the alternative interpretations of ambiguous notation.

Each rule returns a node unchanged if it does not apply.
"""

from collections.abc import Callable

from ..syntax import nodes as n
from ..syntax.vocabulary import ANGLE_VALUED_FUNCTIONS, TRIGONOMETRIC
from .arithmetic import ONE
from .evaluation import make_literal
from .tree_summary import Degrees, Percent, contains_kind, get_free_symbols, get_symbol_name
from .units.parser import parse_multiplicative_unit

Interpretation = Callable[[n.Node], n.Node]
_ONE, _PI = n.Number("1"), n.Symbol("pi")
_RADIANS_PER_DEGREE = n.Quotient(_PI, n.Number("180"))


def use_alternative_parse(node: n.Node) -> n.Node:
    """Return the alternative parse of `node`: 1/2x as 1/(2x), 3½ as a product, [x] as a floor."""
    return node.other or node


def strip_percent_sign(node: n.Node) -> n.Node:
    """Rewrite 15% as 15."""
    return node.value if isinstance(node, n.Quantity) and node.unit == "%" else node


def interpret_percent_as_change(node: n.Node) -> n.Node:
    """Rewrite 80 + 10% to equal 88, and 80 + 10% - 50% to equal 44."""
    match node:
        case n.Sum((base, *changes)) if (
            all(map(_is_percentage, changes)) and base != _ONE and not contains_kind(base, Percent)
        ):
            return n.Product((base, *(n.Sum((_ONE, change)) for change in changes)))
    return node


def _is_percentage(term: n.Node) -> bool:
    """Return whether `term` is a bare percentage, optionally with a sign or a label such as "off"."""
    match term:
        case n.Quantity(_, "%"):
            return True
        case n.Negative(operand) | n.Quantity(operand):
            return _is_percentage(operand)
    return False


def convert_degrees_to_radians(node: n.Node) -> n.Node:
    """Rewrite 30° as 30·π/180."""
    return n.Product((node.value, _RADIANS_PER_DEGREE)) if isinstance(node, n.Quantity) and node.unit == "°" else node


def interpret_angles_as_degrees(node: n.Node) -> n.Node:
    """Rewrite sin 30 as sin 30°, and arcsin ½ to equal 30."""
    match node:
        case n.Call(name, (angle,)) if name in TRIGONOMETRIC and not contains_kind(angle, "pi"):
            unitless_angle = n.rewrite_tree(
                angle, lambda subnode: subnode.value if isinstance(subnode, n.Quantity) else subnode
            )
            return n.Call(name, (n.Product((unitless_angle, _RADIANS_PER_DEGREE)),))
        case n.Call(name) if name in ANGLE_VALUED_FUNCTIONS:
            return n.Quotient(node, _RADIANS_PER_DEGREE)
    return node


def _make_log_base_rule(base: str) -> Interpretation:
    def interpret(node: n.Node) -> n.Node:
        has_no_base = isinstance(node, n.Call) and node.name == "log" and len(node.args) == 1
        return n.Call("log", (*node.children(), n.Number(base))) if has_no_base else node

    return interpret


interpret_log_as_base_10, interpret_log_as_base_2 = _make_log_base_rule("10"), _make_log_base_rule("2")


def extend_summand_scope(node: n.Node) -> n.Node:
    """Rewrite Σ 2k + 1 as Σ (2k + 1)."""
    match node:
        case n.Sum((n.Iterated(kind, below, above, body) as iterated, *trailing_terms)) if not (
            iterated.bracket or body.bracket
        ):
            return n.Iterated(kind, below, above, n.Sum((body, *trailing_terms)))
    return node


def interpret_capitals_as_product(node: n.Node) -> n.Node:
    """Rewrite AB as A·B."""
    if isinstance(node, n.Symbol) and len(node.name) > 1 and node.name.isupper() and node.name.isalpha():
        return n.Product(tuple(map(n.Symbol, node.name)))
    return node


def convert_to_base_units(node: n.Node) -> n.Node:
    """Rewrite 5 km as 5000, 2 dozen as 24, and 11:05 as seconds since midnight."""
    if isinstance(node, n.Quantity) and (unit := parse_multiplicative_unit(node.unit, include_scientific=False)):
        return node if unit.scale == 1 else n.Product((node.value, make_literal(unit.scale)))
    if isinstance(node, n.Clock):
        hour = node.hour % 12 + 12 * (node.half == "pm") if node.half else node.hour
        return make_literal(ONE * (hour * 3600 + node.minute * 60))
    return node


def make_constant_shadowing_rule(names: frozenset[str]) -> Interpretation:
    """Return a rule that rewrites the constants in `names` (e, i or π, bound by the text) as ordinary variables."""
    italic_names = {"e": "𝑒", "i": "𝑖", "pi": "𝜋"}

    def interpret(node: n.Node) -> n.Node:
        is_bound = isinstance(node, n.Symbol) and node.name in names
        return n.set_source_info(n.Symbol(italic_names[get_symbol_name(node)]), span=node.span) if is_bound else node

    return interpret


def list_interpretations(*nodes: n.Node) -> list[Interpretation]:
    """Return the interpretations that could change the value of `nodes`."""
    combined = n.Listing(nodes)
    options: list[tuple[object, list[Interpretation]]] = [
        (any(subnode.other for subnode in combined.walk()), [use_alternative_parse]),
        (contains_kind(combined, Percent), [strip_percent_sign, interpret_percent_as_change]),
        (
            contains_kind(combined, Degrees) and contains_kind(combined, "pi", "asin", "acos", "atan", "arg"),
            [convert_degrees_to_radians],
        ),
        (contains_kind(combined, *TRIGONOMETRIC, *ANGLE_VALUED_FUNCTIONS), [interpret_angles_as_degrees]),
        (contains_kind(combined, n.Iterated), [extend_summand_scope]),
        (contains_kind(combined, "log"), [interpret_log_as_base_10, interpret_log_as_base_2]),
        (any(len(name) > 1 and name.isupper() for name in get_free_symbols(combined)), [interpret_capitals_as_product]),
    ]
    return [
        interpretation
        for is_applicable, interpretations in options
        if is_applicable
        for interpretation in interpretations
    ]
