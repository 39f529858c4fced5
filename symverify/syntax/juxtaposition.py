"""Interpret adjacent operands as a product, a function application, a mixed number or a quantity."""

from __future__ import annotations

from dataclasses import dataclass

from . import nodes as n
from .errors import ParseError
from .nodes import Node, set_source_info
from .unit_names import UNITS
from .vocabulary import HYPERBOLIC, TRIGONOMETRIC

_FUNCTION_ALIASES = {"cbrt": ("root", "3"), "lg": ("log", "10")}
_VARIADIC_FUNCTIONS = ("max", "min", "gcd", "lcm")
_SPECIAL_FUNCTIONS = (n.Symbol("Gamma"), n.Symbol("zeta"))


@dataclass(frozen=True)
class UnappliedFunction(Node):
    """A function that has not been applied to its argument yet. It never occurs in a complete tree."""

    token_type: str
    name: str
    function: Node
    subscript: Node | None = None
    exponent: Node | None = None


def set_span_from_nodes(node: n.NodeT, first_child: Node, last_child: Node) -> n.NodeT:
    """Set the span of `node` to cover `first_child` through `last_child`, and return `node`."""
    n.set_node_metadata(node, "span", (first_child.span[0], last_child.span[1]))
    return node


def build_product(factors: list[Node]) -> Node:
    """Return the product of `factors`, or the factor itself if there is only one."""
    return factors[0] if len(factors) == 1 else set_span_from_nodes(n.Product(tuple(factors)), factors[0], factors[-1])


def _is_integer_literal(node: Node) -> bool:
    return isinstance(node, n.Number) and node.text.isdigit() and not node.bracket


def parse_juxtaposition(nodes: list[Node]) -> Node:
    """Combine the adjacent `nodes` into one node.

    Raise `ParseError` if two numerals are adjacent or a function has no argument.
    """
    if any(type(node) is UnappliedFunction for node in nodes):
        nodes = _apply_functions(nodes)
    if compound := _parse_compound_quantity(nodes):
        return compound
    factors: list[Node] = []
    for index, node in enumerate(nodes):
        previous = factors[-1] if factors else None
        if previous is None:
            factors.append(node)
        elif mixed := _parse_mixed_number(previous, node):
            factors[-1] = mixed
        elif _is_numeral(previous) and _is_numeral(
            node.value if isinstance(node, n.Quantity) and node.unit == "%" else node
        ):
            raise ParseError("two numbers stand side by side", node.span[0])
        elif isinstance(previous, n.Quantity) and isinstance(node, n.Quantity) and previous.unit + node.unit == "°'":
            minutes = n.Quotient(node.value, n.Number("60"))
            factors[-1] = set_span_from_nodes(n.Quantity(n.Sum((previous.value, minutes)), "°"), previous, node)
        elif (
            (unit := _get_unit_text(node))
            and all(map(_get_unit_text, nodes[index + 1 :]))
            and not isinstance(factors[0], n.Word)
        ):
            factors = [_attach_unit(build_product(factors), unit, node)]
        else:
            factors.append(node)
    match factors:  # "10 (20% of 50)" may be a number followed by a parenthetical remark
        case [n.Number() | n.Quantity() as amount, parenthetical] if _may_be_parenthetical(amount, parenthetical):
            return set_source_info(build_product(factors), other=amount)
        case [n.Number(digits), n.Number(repetend) as repetend_node] if "." in digits and repetend_node.bracket == "(":
            if digits[-1].isdigit() and repetend.isdigit() and "e" not in digits.lower():  # 0.1(6) may be 1/6
                return set_source_info(build_product(factors), other=n.Number(f"{digits}({repetend})"))
        case [*coefficients, n.Power(n.Symbol("e") as base, exponent) as power, n.Symbol() as variable]:
            if _is_unbraced_numeral(exponent) and not power.bracket and power.span[1] == variable.span[0]:  # e^2x
                long_power = n.Power(base, n.Product((exponent, variable)))
                return set_source_info(build_product(factors), other=build_product([*coefficients, long_power]))
    return build_product(factors)


def _is_unbraced_numeral(exponent: Node) -> bool:
    """Return whether `exponent` is an optionally negative numeral whose span has no room for braces."""
    numeral = exponent.operand if isinstance(exponent, n.Negative) else exponent
    span_length = exponent.span[1] - exponent.span[0]
    return isinstance(numeral, n.Number) and span_length == len(numeral.text) + (numeral is not exponent)


def _may_be_parenthetical(amount: Node, parenthetical: Node) -> bool:
    is_separated = amount.span[1] < parenthetical.span[0] or (
        isinstance(parenthetical, n.Quantity) and parenthetical.unit[0].isalpha()
    )
    return (
        parenthetical.bracket == "("
        and is_separated
        and not any(isinstance(subnode, n.Symbol) for subnode in parenthetical.walk())
    )


def _parse_compound_quantity(nodes: list[Node]) -> Node | None:
    """Parse "2 hours 30 minutes" as a sum of quantities, or return None if `nodes` do not have that form."""
    pairs = list(zip(nodes[::2], nodes[1::2], strict=False))
    if len(nodes) not in (4, 6) or not all(
        _is_numeral(amount) and _get_unit_text(unit) in UNITS for amount, unit in pairs
    ):
        return None
    return set_span_from_nodes(
        n.Sum(tuple(_attach_unit(amount, _get_unit_text(unit), unit) for amount, unit in pairs)), nodes[0], nodes[-1]
    )


def _is_numeral(node: Node) -> bool:
    return isinstance(node, n.Number) and not node.bracket


def _parse_mixed_number(integer_part: Node, fraction: Node) -> Node | None:
    if isinstance(integer_part, n.Quantity) and len(integer_part.unit) == 1:
        amount = _parse_mixed_number(integer_part.value, fraction)
        return amount and set_span_from_nodes(n.Quantity(amount, integer_part.unit), integer_part, fraction)
    if isinstance(fraction, n.Quantity):
        amount = _parse_mixed_number(integer_part, fraction.value)
        return amount and set_span_from_nodes(n.Quantity(amount, fraction.unit), integer_part, fraction)
    if not (_is_integer_literal(integer_part) and isinstance(fraction, n.Quotient) and not fraction.bracket):
        return None
    numerator, denominator = fraction.numerator, fraction.denominator
    if not (
        isinstance(numerator, n.Number)
        and isinstance(denominator, n.Number)
        and (numerator.text + denominator.text).isdigit()
    ):
        return None
    mixed, product = (
        set_span_from_nodes(n.Mixed(integer_part, numerator, denominator), integer_part, fraction),
        build_product([integer_part, fraction]),
    )
    is_proper = (len(numerator.text), numerator.text) < (len(denominator.text), denominator.text)
    return set_source_info(mixed, other=product) if is_proper else set_source_info(product, other=mixed)


def _get_unit_text(node: Node) -> str:
    """Return the unit text of `node`, such as "km/hour" or "cm^2", or "" if it does not consist of words."""
    match node:
        case n.Word(text):
            return text
        case n.Power(n.Word(text), n.Number(digits)):
            return f"{text}^{digits}"
        case n.Quotient(numerator, denominator) if (denominator_unit := _get_unit_text(denominator)) and (
            numerator_unit := _get_unit_text(numerator)
        ):
            return f"{numerator_unit}/{denominator_unit}"
    return ""


def _attach_unit(value: Node, unit: str, label: Node) -> Node:
    quantity = set_span_from_nodes(n.Quantity(value, f"({unit})" if label.bracket == "(" else unit), value, label)
    if label.bracket == "(" and value.span[1] == label.span[0]:  # 2(width)
        return build_product([value, label])
    return quantity


def _apply_functions(nodes: list[Node]) -> list[Node]:
    """Apply each function in `nodes` from right to left, so that its argument is already built."""
    stack: list[Node] = []  # in reverse source order
    argument_length = 0  # how many nodes at the top of `stack` an unbracketed argument may include
    for node in reversed(nodes):
        if not isinstance(node, UnappliedFunction):
            stack.append(node)
            argument_length = 0 if _get_unit_text(node) and argument_length == 0 else argument_length + 1
            continue
        if not stack:
            raise ParseError(f"{node.name} has no argument", node.span[1])
        if isinstance(stack[-1], n.FiniteSet) and (arguments := _convert_set_to_arguments(node, stack[-1])):
            stack[-1] = _build_call(node, arguments)
        elif _strip_postfixes(stack[-1]).bracket in ("(", "["):
            stack.append(_apply_to_bracketed(node, stack.pop()))
        else:
            count = (
                len(stack) if node.token_type == "DERIVATIVE" else 1 if stack[-1].bracket else max(argument_length, 1)
            )
            argument_nodes = [stack.pop() for _ in range(count)]
            stack.append(
                _build_call(node, parse_juxtaposition(argument_nodes))
                if node.token_type == "DERIVATIVE"
                else _apply_to_unbracketed(node, argument_nodes)
            )
        argument_length = 0
    return stack[::-1]


def _convert_set_to_arguments(function: UnappliedFunction, braces: n.FiniteSet) -> Node | None:
    """Return the content of `braces` as if in parentheses, as in max{a, b} and exp{x}, or None for another function."""
    if function.name == "exp" and len(braces.items) == 1:
        return set_source_info(braces.items[0].copy(), span=braces.span, bracket="(")
    if function.name in _VARIADIC_FUNCTIONS and len(braces.items) > 1 and function.subscript is None:
        return set_source_info(n.Tuple(braces.items), span=braces.span, bracket="(")
    return None


def _apply_to_unbracketed(function: UnappliedFunction, nodes: list[Node]) -> Node:
    """Apply `function` to an unbracketed argument at the start of `nodes`.

    The argument is all of `nodes` in sin 2x and sin 2(x + 1), but only a prefix in sin x (1 + cos x) and sin 10° x.
    """
    long_parse = _build_call(function, parse_juxtaposition(nodes))
    for index, node in enumerate(nodes[1:], 1):
        previous = nodes[index - 1]
        if isinstance(previous, n.Quantity) or (
            _strip_postfixes(node).bracket in ("(", "[") or isinstance(node, n.Call)
        ):
            short_parse = build_product([_build_call(function, parse_juxtaposition(nodes[:index])), *nodes[index:]])
            is_scaled_angle = index == 1 and isinstance(previous, n.Number) and function.name in TRIGONOMETRIC
            return (
                set_source_info(long_parse, other=short_parse)
                if is_scaled_angle
                else set_source_info(short_parse, other=long_parse)
            )
    return long_parse


def _strip_postfixes(node: Node) -> Node:
    """Return the operand to which the exponents and factorials of `node` are attached."""
    while not node.bracket and _is_postfixed(node):
        node = node.children()[0]
    return node


def _is_postfixed(node: Node) -> bool:
    return isinstance(node, n.Power) or (isinstance(node, n.Call) and node.name == "factorial")


def _apply_to_bracketed(function: UnappliedFunction, node: Node) -> Node:
    if node.bracket or function.token_type == "DERIVATIVE":
        return _build_call(function, node)
    operand = node.children()[0]
    postfix_on_result = set_span_from_nodes(
        node.rebuild(lambda child: _apply_to_bracketed(function, child) if child is operand else child), function, node
    )
    if function.token_type != "FUNCTION":
        return postfix_on_result
    postfix_on_argument = _build_call(
        function, node
    )  # log(x+1)^2 is usually a logarithm of a square, and sin(x)^2 a square
    return (
        set_source_info(postfix_on_argument, other=postfix_on_result)
        if function.name in ("log", "lg") and function.subscript
        else set_source_info(postfix_on_result, other=postfix_on_argument)
    )


def _build_call(function: UnappliedFunction, argument: Node) -> Node:
    is_argument_list = isinstance(argument, n.Tuple) and argument.bracket == "("
    args = argument.items if isinstance(argument, n.Tuple) and is_argument_list else (argument,)
    if isinstance(argument, n.Interval):  # lcm[4, 6]
        args = (argument.lower, argument.upper)
    name, exponent = function.name, function.exponent
    result: Node
    if function.token_type == "DERIVATIVE":
        result = n.Derivative(argument, n.Symbol(name[1:]), int(name[0]))
    elif function.token_type == "USER_FUNCTION":
        is_special = (
            function.function in _SPECIAL_FUNCTIONS
            and len(args) == 1
            and (name == "Gamma" or isinstance(args[0], n.Number))
        )
        result = n.Call(name, args) if is_special else n.Apply(function.function, args)
    else:
        if exponent == n.Negative(n.Number("1")) and name in TRIGONOMETRIC + HYPERBOLIC:
            name, exponent = f"a{name}", None
        if name in _FUNCTION_ALIASES:
            name, args = _FUNCTION_ALIASES[name][0], (*args, n.Number(_FUNCTION_ALIASES[name][1]))
        if function.subscript is None:
            result = n.Call(name, args)
        elif name == "log":
            result = n.Call(name, (*args, function.subscript))
        else:
            result = n.Iterated(function.name if name == "root" else name, function.subscript, None, argument)
    set_span_from_nodes(result, function, argument)
    return result if exponent is None else set_span_from_nodes(n.Power(result, exponent), function, argument)
