"""Symbolic differentiation of syntax trees."""

from ..syntax import nodes as n
from ..syntax.parser import parse
from .arithmetic import is_exact
from .budget import UnsupportedError, consume_budget
from .evaluation import evaluate_expression, make_literal
from .tree_summary import (
    Degrees,
    contains_kind,
    get_free_symbols,
    get_symbol_name,
    is_variable,
    substitute_variables,
    summarize_tree,
)

_ZERO, _ONE = n.Number("0"), n.Number("1")
_DERIVATIVE_FORMULAS = {
    "sin": "cos(u)",
    "cos": "-sin(u)",
    "tan": "1/cos(u)^2",
    "cot": "-1/sin(u)^2",
    "sec": "sec(u) tan(u)",
    "csc": "-csc(u) cot(u)",
    "sinh": "cosh(u)",
    "cosh": "sinh(u)",
    "tanh": "1/cosh(u)^2",
    "asin": "1/sqrt(1 - u^2)",
    "acos": "-1/sqrt(1 - u^2)",
    "atan": "1/(1 + u^2)",
    "asinh": "1/sqrt(u^2 + 1)",
    "acosh": "1/sqrt(u^2 - 1)",
    "atanh": "1/(1 - u^2)",
    "acot": "-1/(1 + u^2)",
    "asec": "1/(abs(u) sqrt(u^2 - 1))",
    "acsc": "-1/(abs(u) sqrt(u^2 - 1))",
    "coth": "-1/sinh(u)^2",
    "sech": "-sinh(u)/cosh(u)^2",
    "csch": "-cosh(u)/sinh(u)^2",
    "erf": "2 exp(-u^2)/sqrt(pi)",
    "exp": "exp(u)",
    "ln": "1/u",
    "log": "1/u",
    "sqrt": "1/(2 sqrt(u))",
    "abs": "abs(u)/u",
}
_MAX_DERIVATIVE_ORDER = 6


def compute_derivative(node: n.Node, variable: str, order: int = 1) -> n.Node:
    """Return the derivative of `node` of the given `order` in `variable`, with all other symbols constant.

    Raises `UnsupportedError` if `order` is too high or no differentiation rule applies.
    """
    if order > _MAX_DERIVATIVE_ORDER:
        raise UnsupportedError("the order of this derivative is too high")
    for _ in range(order):
        node = _differentiate_once(node, variable)
    return node


def expand_derivative(node: n.Node) -> n.Node:
    """Return the result of a `Derivative` node, or raise `UnsupportedError`. Other nodes are unchanged."""
    if not isinstance(node, n.Derivative):
        return node
    if get_free_symbols(node.body) and node.variable.name not in get_free_symbols(node.body):
        raise UnsupportedError(f"how this depends on {node.variable.name} is not known")
    return compute_derivative(node.body, node.variable.name, node.order)


def _differentiate_once(node: n.Node, variable: str) -> n.Node:
    consume_budget(summarize_tree(node).node_count)
    if variable not in get_free_symbols(node):
        return _ZERO
    match node:
        case _ if is_variable(node):
            return _ONE if get_symbol_name(node) == variable else _ZERO
        case n.Negative(operand):
            return _make_product(n.Negative(_ONE), _differentiate_once(operand, variable))
        case n.Sum(terms) if not contains_kind(node, n.Dots):
            return _make_sum(*(_differentiate_once(term, variable) for term in terms))
        case n.Product(factors) if not contains_kind(node, n.Dots):
            product_rule_terms = (
                (*factors[:index], _differentiate_once(factor, variable), *factors[index + 1 :])
                for index, factor in enumerate(factors)
            )
            return _make_sum(*(_make_product(*term_factors) for term_factors in product_rule_terms))
        case n.Quotient(numerator, denominator) if variable not in get_free_symbols(denominator):
            return n.Quotient(_differentiate_once(numerator, variable), denominator)
        case n.Quotient(numerator, denominator):
            new_numerator = _make_sum(
                _make_product(_differentiate_once(numerator, variable), denominator),
                _make_product(n.Negative(_ONE), numerator, _differentiate_once(denominator, variable)),
            )
            return n.Quotient(new_numerator, n.Power(denominator, n.Number("2")))
        case n.Power(base, exponent) if variable not in get_free_symbols(exponent):
            reduced_exponent = _fold_constant(n.Sum((exponent, n.Negative(_ONE))))
            power = (
                _ONE
                if reduced_exponent == _ZERO
                else base
                if reduced_exponent == _ONE
                else n.Power(base, reduced_exponent)
            )
            return _make_product(exponent, _differentiate_once(base, variable), power)
        case n.Power(base, exponent):
            logarithm = _ONE if base == n.Symbol("e") else n.Call("ln", (base,))
            return _make_product(_differentiate_once(_make_product(exponent, logarithm), variable), node)
        case n.Call("log", (argument, base)):
            return _differentiate_once(n.Quotient(n.Call("ln", (argument,)), n.Call("ln", (base,))), variable)
        case n.Call("root", (radicand, degree)):
            return _differentiate_once(n.Power(radicand, n.Quotient(_ONE, degree)), variable)
        case n.Call(function, (argument,)) if function in _DERIVATIVE_FORMULAS and not contains_kind(argument, Degrees):
            return _make_product(
                _differentiate_once(argument, variable),
                substitute_variables(parse(_DERIVATIVE_FORMULAS[function]), {"u": argument}),
            )
    raise UnsupportedError("this derivative cannot be worked out")


def _fold_constant(node: n.Node) -> n.Node:
    """Return a literal if `node` is a rational constant, and otherwise `node`."""
    return make_literal(value) if not get_free_symbols(node) and is_exact(value := evaluate_expression(node)) else node


def _make_sum(*terms: n.Node) -> n.Node:
    nonzero_terms = tuple(term for term in terms if term != _ZERO)
    return _ZERO if not nonzero_terms else nonzero_terms[0] if len(nonzero_terms) == 1 else n.Sum(nonzero_terms)


def _make_product(*factors: n.Node) -> n.Node:
    """Return the product of `factors`, with the rational ones folded into a leading coefficient for readability."""
    coefficient, other_factors, stack = evaluate_expression(_ONE), [], list(factors[::-1])
    while stack:
        match stack.pop():
            case n.Product(inner):
                stack += inner[::-1]
            case n.Negative(inner):
                coefficient, stack = -coefficient, [*stack, inner]
            case factor if not get_free_symbols(factor) and is_exact(value := evaluate_expression(factor)):
                coefficient *= value
            case factor:
                other_factors.append(factor)
    if not coefficient or not other_factors:
        return make_literal(coefficient)
    other_factors = [make_literal(abs(coefficient))] * (abs(coefficient) != 1) + other_factors
    unsigned_product = other_factors[0] if len(other_factors) == 1 else n.Product(tuple(other_factors))
    return n.Negative(unsigned_product) if coefficient < 0 else unsigned_product
