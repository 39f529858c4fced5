"""Evaluate an expression or a statement at a point."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import gmpy2
from gmpy2 import mpfr, mpq

from ..limits import MAX_TERMS
from ..syntax import nodes as n
from ..syntax.numerals import parse_numeral_value
from ..syntax.vocabulary import TRIGONOMETRIC
from . import arithmetic, cross_checks, quadrature, series
from .arithmetic import Value
from .backends.client import call_solver
from .ball import get_imaginary_unit, get_pi
from .budget import (
    TooLargeError,
    UndefinedValueError,
    UnsupportedError,
    consume_budget,
    get_current_budget,
    memoize_in_budget,
)
from .functions import FUNCTIONS
from .polys.univariate import UnivariateExpression
from .tree_summary import (
    BALL_LITERAL,
    CONSTANTS,
    Degrees,
    contains_kind,
    get_bound_variable,
    get_free_symbols,
    get_symbol_name,
    is_variable,
    substitute_variables,
    summarize_tree,
)

_CONSTANT_GETTERS = {"pi": get_pi, "e": arithmetic.get_euler_number, "i": get_imaginary_unit}
_MAX_UNINTERPRETED_TERMS = 30


@dataclass(slots=True)
class Point:
    """An assignment of values to variables. With a `seed`, uninterpreted terms get pseudorandom values too."""

    values: dict[str, Value] = field(default_factory=dict)
    seed: int | None = None
    real_only: bool = False
    """Whether a non-real root or power is undefined."""

    def with_value(self, name: str, value: Value) -> Point:
        """Return a copy in which `name` has `value`."""
        return Point({**self.values, name: value}, self.seed, self.real_only)

    def __str__(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.format_values().items())

    def format_values(self) -> dict[str, str]:
        """Return the formatted value of each variable, sorted by name."""
        return {name: arithmetic.format_value_briefly(value) for name, value in sorted(self.values.items())}


class NodeCache(tuple[Any, ...]):
    """Results that are cached on a node. It is pickled as None, because a ball cannot be pickled."""

    __slots__ = ()

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


_EMPTY_POINT = Point()


def evaluate_expression(node: n.Node, point: Point = _EMPTY_POINT) -> Value:
    """Return the value of `node` at `point`, or raise `EvaluationError`. Units are ignored, and 50% is 1/2."""
    if point is not _EMPTY_POINT:
        consume_budget(summarize_tree(node).node_count)
        return _evaluate_node(node, point)
    if node.cached_value is None:  # An inner operand of a chain is evaluated twice.
        consume_budget(summarize_tree(node).node_count)
        n.set_node_metadata(node, "cached_value", NodeCache((_evaluate_node(node, point),)))
    return node.cached_value[0]


def evaluate_extended_real(node: n.Node, point: Point = _EMPTY_POINT) -> Value:
    """Return `evaluate_expression(node, point)`, but accept ∞ and -∞ as values."""
    if isinstance(node, n.Negative):
        return -evaluate_extended_real(node.operand, point)
    return mpfr("inf") if type(node) is n.Symbol and node.name == "oo" else evaluate_expression(node, point)


def make_literal(value: Value) -> n.Node:
    """Return a node that evaluates to the real `value`. For an irrational one, it does so in the current budget."""
    if (rational := arithmetic.find_equal_rational(value)) is None:
        literal_values = memoize_in_budget(BALL_LITERAL, dict)
        digits = arithmetic.format_significant_digits(abs(value), 10)
        node = n.Call(BALL_LITERAL, (n.Number(digits), n.Number(str(len(literal_values)))))
        literal_values[node] = abs(value)
        return n.Negative(node) if value < 0 else node
    magnitude: n.Node = n.Number(str(abs(rational.numerator)))
    magnitude = magnitude if rational.denominator == 1 else n.Quotient(magnitude, n.Number(str(rational.denominator)))
    return n.Negative(magnitude) if rational < 0 else magnitude


def _evaluate_node(node: n.Node, point: Point) -> Value:
    return _EVALUATORS.get(type(node), _raise_unsupported)(node, point)


def _raise_unsupported(node: n.Node, point: Point) -> Value:
    raise UnsupportedError("this is not a single number")


def evaluate_numeral(text: str) -> Value:
    """Return the value of the numeral `text`. Raises `UnsupportedError` if it cannot be parsed."""
    try:
        return parse_numeral_value(text)
    except ValueError as error:
        raise UnsupportedError(str(error)) from None


def _evaluate_radix_literal(node: n.Based, point: Point) -> Value:
    integer_digits, _, fraction_digits = node.digits.partition(".")
    try:
        return mpq(gmpy2.mpz(integer_digits + fraction_digits, node.base), node.base ** len(fraction_digits))
    except ValueError:
        raise UnsupportedError(f"{node.digits} is not a numeral in base {node.base}") from None


def _evaluate_variable(node: n.Node, point: Point) -> Value:
    name = node.name if type(node) is n.Symbol else get_symbol_name(node)
    if (value := point.values.get(name)) is not None:
        return value
    return _CONSTANT_GETTERS[name]() if name in _CONSTANT_GETTERS else _generate_seeded_value(name, point)


def _generate_seeded_value(name: str, point: Point) -> Value:
    if point.seed is None or name == "oo":
        raise UnsupportedError(f"{name} has no value")
    return mpq(zlib.crc32(f"{point.seed} {name}".encode(errors="replace")) + 1, 2**30 + 3)


def _evaluate_uninterpreted_term(node: n.Indexed | n.Apply, point: Point) -> Value:
    if is_variable(node):
        return _evaluate_variable(node, point)
    if isinstance(node, n.Indexed):
        arguments = node.index.items if isinstance(node.index, n.Listing) else (node.index,)
        name_template = get_symbol_name(node) + "{}"
    else:
        arguments, name_template = node.args, get_symbol_name(node.function) + "({})"
    name = name_template.replace(
        "{}", ",".join(arithmetic.make_value_key(_evaluate_node(argument, point)) for argument in arguments)
    )
    return point.values[name] if name in point.values else _generate_seeded_value(name, point)


def _evaluate_quantity(node: n.Quantity, point: Point) -> Value:
    value = _evaluate_node(node.value, point)
    if node.unit == "°" and "°" in point.values:
        return value * get_pi() / 180
    return value / 100 if node.unit == "%" else value


def _enforce_real_domain(value: Value, point: Point) -> Value:
    if point.real_only and not arithmetic.is_real(value):
        raise UndefinedValueError("the value is not real")
    return value


def _evaluate_power(node: n.Power, point: Point) -> Value:
    return _enforce_real_domain(
        arithmetic.raise_to_power(_evaluate_node(node.base, point), _evaluate_node(node.exponent, point)), point
    )


def _evaluate_call(node: n.Call, point: Point) -> Value:
    if is_variable(node):
        return _evaluate_variable(node, point)
    if node.name == BALL_LITERAL and node in (literal_values := memoize_in_budget(BALL_LITERAL, dict)):
        return literal_values[node]
    if node.name == "between" and len(symbols := get_free_symbols(node.args[0])) == 1:
        body, lower, upper = node.args
        start, stop = (
            _evaluate_node(body, point.with_value(min(symbols), _evaluate_node(end, point))) for end in (lower, upper)
        )
        return arithmetic.add_values(stop, -start)
    if node.name in ("mod", "pmod") and len(node.args) == 2:
        modulus = _evaluate_node(node.args[1], point)
        if arithmetic.is_integer(modulus) and modulus > 0:
            return evaluate_modulo(node.args[0], modulus, point)
    if node.name in TRIGONOMETRIC and contains_kind(node, Degrees):
        point = point.with_value("°", arithmetic.ONE)  # Flag: convert degrees to radians.
    values = [_evaluate_node(argument, point) for argument in node.args]
    try:
        return _enforce_real_domain(FUNCTIONS[node.name](*values), point)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UnsupportedError(f"{node.name} does not take these arguments") from None


def evaluate_modulo(node: n.Node, modulus: Value, point: Point = _EMPTY_POINT) -> Value:
    """Return the value of `node` modulo the positive integer `modulus`, using modular exponentiation.

    Raises `UndefinedValueError` if a value is inexact or has no modular inverse.
    """
    try:
        match node:
            case n.Power(base, exponent) if arithmetic.is_integer(exponent_value := _evaluate_node(exponent, point)):
                consume_budget(
                    exponent_value.numerator.bit_length() * (1 + modulus.numerator.bit_length() // 64) ** 2 // 16
                )
                return mpq(
                    pow(evaluate_modulo(base, modulus, point).numerator, exponent_value.numerator, modulus.numerator)
                )
            case n.Sum(terms):
                return arithmetic.sum_values(evaluate_modulo(term, modulus, point) for term in terms) % modulus
            case n.Product(factors) if not contains_kind(node, n.Quotient):
                return (
                    arithmetic.compute_product(evaluate_modulo(factor, modulus, point) for factor in factors) % modulus
                )
            case n.Negative(operand):
                return -evaluate_modulo(operand, modulus, point) % modulus
        if not arithmetic.is_exact(value := _evaluate_node(node, point)):
            raise UndefinedValueError("only integers have residues")
        return mpq(value.numerator * pow(value.denominator, -1, modulus.numerator)) % modulus
    except (ValueError, ZeroDivisionError):
        raise UndefinedValueError("there is no inverse to this modulus") from None


def _evaluate_operands(operands: tuple[n.Node, ...], point: Point) -> list[Value]:
    """Return the values of `operands`, expanding an ellipsis as an arithmetic or geometric progression."""
    if n.Dots not in map(type, operands):
        return [_evaluate_node(operand, point) for operand in operands]
    ellipsis_indices = [index for index, operand in enumerate(operands) if type(operand) is n.Dots]
    prefix = [_evaluate_node(operand, point) for operand in operands[: ellipsis_indices[0]]]
    suffix = [_evaluate_node(operand, point) for operand in operands[ellipsis_indices[0] + 1 :]]
    if len(prefix) >= 2 and suffix and all(map(arithmetic.is_exact, prefix + suffix)) and prefix[0] != prefix[1]:
        step, ratio = prefix[1] - prefix[0], prefix[0] and prefix[1] / prefix[0]
        term_count = (suffix[-1] - prefix[0]) / step + 1
        if all(current - previous == step for run in (prefix, suffix) for previous, current in pairwise(run)):
            if arithmetic.is_integer(term_count) and len(prefix + suffix) <= term_count <= MAX_TERMS:
                consume_budget(int(term_count))
                return [prefix[0] + step * k for k in range(int(term_count))]
        elif len(prefix) > 2 and all(
            current == previous * ratio for run in (prefix, suffix) for previous, current in pairwise(run)
        ):
            while prefix[-1] != suffix[-1] and len(prefix) < 200:
                prefix.append(arithmetic.compute_product((prefix[-1], ratio)))
            if prefix[-1] == suffix[-1]:
                return prefix
    raise UnsupportedError("the pattern of the ellipsis is not certain")


def _memoize_evaluator(evaluator: Callable[[Any, Point], Value]) -> Callable[[Any, Point], Value]:
    """Return `evaluator` memoized for closed terms, since solutions repeat a sum or integral on many lines."""

    def evaluate_memoized(node: n.Node, point: Point) -> Value:
        is_closed = not get_free_symbols(node) and (
            not point.values or not contains_kind(node, Degrees, "i", "e", "pi")
        )
        return memoize_in_budget(node, lambda: evaluator(node, _EMPTY_POINT)) if is_closed else evaluator(node, point)

    return evaluate_memoized


def _evaluate_iterated(node: n.Iterated, point: Point) -> Value:
    index = get_bound_variable(node)
    if index is None or not isinstance(node.below, n.Relation) or node.kind not in ("sum", "prod", "lim"):
        raise UnsupportedError("the range is not given")
    if node.kind == "lim":
        return _evaluate_limit(node, node.below.operands[1], point)
    if node.above is None or contains_kind(node.below, "oo") or contains_kind(node.above, "oo"):
        return _evaluate_infinite_sum_or_product(node, node.below.operands[1], point)
    start, index_point, body_size = (
        _evaluate_node(node.below.operands[1], point),
        point.with_value(index, None),
        summarize_tree(node.body).node_count,
    )

    def evaluate_term(k: int) -> Value:
        consume_budget(body_size)
        index_point.values[index] = start + k
        return _evaluate_node(node.body, index_point)

    stop = _evaluate_node(node.above, point)
    if not (arithmetic.is_integer(start) and arithmetic.is_integer(stop)) or stop < start:
        raise UndefinedValueError("the range is not a run of integers")
    if stop - start > (_MAX_UNINTERPRETED_TERMS if contains_kind(node.body, n.Apply, n.Indexed) else MAX_TERMS):
        raise TooLargeError("there are too many terms")
    term_count = stop - start + 1
    if node.kind == "sum" and index not in get_free_symbols(node.body) and index not in CONSTANTS:
        return arithmetic.multiply_values(term_count, evaluate_term(0))
    if term_count * body_size > get_current_budget().remaining_operations:
        raise TooLargeError("there are too many terms")
    terms = map(evaluate_term, range(int(term_count)))
    return arithmetic.sum_values(terms) if node.kind == "sum" else arithmetic.compute_product(terms)


def _bind_body(node: n.Iterated | n.Integral, point: Point) -> UnivariateExpression:
    """Return the body of `node` as a function of its bound variable, with the other variables at `point`."""
    if contains_kind(node, n.Apply, n.Indexed, n.Dots, n.Word) or not get_free_symbols(node) <= point.values.keys():
        raise UnsupportedError("this depends on unknown values")
    body, variable = node.body, str(get_bound_variable(node))
    if variable in CONSTANTS:
        body, variable = substitute_variables(body, {variable: n.Symbol(f"?{variable}")}), f"?{variable}"
    body_size = summarize_tree(body).node_count

    def evaluate_at(value: Value) -> Value:
        consume_budget(body_size)
        return _evaluate_node(body, point.with_value(variable, value))

    return UnivariateExpression(body, variable, lambda subnode: _evaluate_node(subnode, point), evaluate_at)


def _evaluate_infinite_sum_or_product(node: n.Iterated, start_node: n.Node, point: Point) -> Value:
    if node.above != n.Symbol("oo") or contains_kind(start_node, "oo"):
        raise UnsupportedError("only a series from an integer to ∞ is evaluated")
    if contains_kind(node.body, n.Iterated):
        raise UnsupportedError("the terms of this series are not explicit")
    if not arithmetic.is_integer(start := _evaluate_node(start_node, point)):
        raise UndefinedValueError("the range is not a run of integers")
    term, is_product = _bind_body(node, point), node.kind == "prod"
    if fraction := term.convert_to_polynomials(term.body):
        result = series.evaluate_rational_series(fraction, start, is_product)
    else:
        result = None if is_product else series.sum_geometrically_bounded_series(term, start)
    if result is not None:
        return result
    if get_free_symbols(node):
        raise UnsupportedError("a series with parameters is summed only where it converges fast")
    return _evaluate_with_sympy(node, point, lambda value: cross_checks.check_series(value, term, start, is_product))


def _evaluate_limit(node: n.Iterated, target_node: n.Node, point: Point) -> Value:
    expression, directions = _bind_body(node, point), [1, -1]
    if isinstance(target_node, n.Call) and target_node.name in ("^+", "^-"):
        directions = [1 if target_node.name == "^+" else -1]
        target_node = target_node.args[0]
    target = evaluate_extended_real(target_node, point)
    return _evaluate_with_sympy(
        node, point, lambda value: cross_checks.check_limit(value, expression, target, directions)
    )


def _evaluate_integral(node: n.Integral, point: Point) -> Value:
    if not (node.lower and node.upper):
        raise UnsupportedError("an indefinite integral has no single value")
    integrand = _bind_body(node, point)
    lower, upper = evaluate_extended_real(node.lower, point), evaluate_extended_real(node.upper, point)
    if (result := quadrature.integrate_expression(integrand, lower, upper)) is not None:
        return result
    if get_free_symbols(node):
        raise UnsupportedError("an improper or nested integral with parameters is not worked out")
    return _evaluate_with_sympy(
        node, point, lambda value: cross_checks.check_improper_integral(value, integrand, lower, upper)
    )


def _evaluate_with_sympy(node: n.Node, point: Point, check_value: Callable[[Value], bool]) -> Value:
    """Return the value of SymPy's closed form for `node`, if the independent `check_value` accepts it."""
    values = {name: point.values[name] for name in get_free_symbols(node)}
    if not all(map(arithmetic.is_exact, values.values())):
        raise UnsupportedError("SymPy is called only with rational parameters")
    closed_form = call_solver("sympy_backend:find_closed_form", node, {name: str(x) for name, x in values.items()})
    if closed_form is None:
        raise UndefinedValueError("no finite value was found")
    if not check_value(value := evaluate_expression(closed_form)):
        raise UnsupportedError("a numeric estimate does not confirm SymPy's result")
    return value


def _evaluate_cases(node: n.Cases, point: Point) -> Value:
    for value, condition in zip(node.values, node.conditions, strict=True):
        if isinstance(condition, n.Blank) or evaluate_statement(condition, point):
            return _evaluate_node(value, point)
    raise UndefinedValueError("no case applies")


def _evaluate_ratio(node: n.Ratio, point: Point) -> Value:
    if len(node.items) != 2:
        raise UnsupportedError("this ratio is not a single number")
    return _evaluate_node(n.Quotient(*node.items), point)


_EVALUATORS: dict[type, Callable[[Any, Point], Value]] = {
    n.Number: lambda node, point: evaluate_numeral(node.text),
    n.Based: _evaluate_radix_literal,
    n.Mixed: lambda node, point: (
        _evaluate_node(node.whole, point) + _evaluate_node(n.Quotient(node.numerator, node.denominator), point)
    ),
    n.Quantity: _evaluate_quantity,
    n.Symbol: _evaluate_variable,
    n.Word: _evaluate_variable,
    n.Indexed: _evaluate_uninterpreted_term,
    n.Apply: _evaluate_uninterpreted_term,
    n.Sum: lambda node, point: arithmetic.sum_values(_evaluate_operands(node.terms, point)),
    n.Negative: lambda node, point: -_evaluate_node(node.operand, point),
    n.Product: lambda node, point: arithmetic.compute_product(_evaluate_operands(node.factors, point)),
    n.Quotient: lambda node, point: arithmetic.divide_values(
        _evaluate_node(node.numerator, point), _evaluate_node(node.denominator, point)
    ),
    n.Ratio: _evaluate_ratio,
    n.Power: _evaluate_power,
    n.Call: _evaluate_call,
    n.Iterated: _memoize_evaluator(_evaluate_iterated),
    n.Integral: _memoize_evaluator(_evaluate_integral),
    n.Cases: _evaluate_cases,
}
_CONGRUENCE_OPERATORS = {"≡": "=", "≢": "≠"}


def evaluate_statement(node: n.Node, point: Point = _EMPTY_POINT) -> bool:
    """Return whether the statement `node` holds at `point`. A relation with an undefined operand is false.

    Raises `UnsupportedError` if `node` is not a statement about numbers.
    """
    match node:
        case n.Relation():
            try:
                return all(
                    evaluate_relation(*relation, node.modulus, point) for relation in node.iter_binary_relations()
                )
            except UndefinedValueError:
                return False
        case n.Logic("and", operands):
            return all(evaluate_statement(operand, point) for operand in operands)
        case n.Logic("or", operands):
            return any(evaluate_statement(operand, point) for operand in operands)
        case n.Logic("not", (operand,)):
            return not evaluate_statement(operand, point)
        case n.Logic("implies", (antecedent, consequent)):
            return not evaluate_statement(antecedent, point) or evaluate_statement(consequent, point)
        case n.Logic("iff", operands):
            return len({evaluate_statement(operand, point) for operand in operands}) == 1
    raise UnsupportedError("this is not a statement about numbers")


def evaluate_relation(
    left: n.Node, operator: str, right: n.Node, modulus: n.Node | None, point: Point = _EMPTY_POINT
) -> bool:
    """Return whether `left operator right` holds at `point`, modulo `modulus` if set, or raise `EvaluationError`."""
    if operator in "∣∤":
        left, operator, right, modulus = right, "≡" if operator == "∣" else "≢", n.Number("0"), left
    operator = _CONGRUENCE_OPERATORS.get(operator, operator)
    if operator not in "=≠<>≤≥" or (modulus is not None and operator not in "=≠"):
        raise UnsupportedError(f"{operator} is not a relation between numbers")
    if modulus is None:
        return arithmetic.satisfies_comparison(
            evaluate_extended_real(left, point), operator, evaluate_extended_real(right, point)
        )
    modulus_value = evaluate_expression(modulus, point)
    if not arithmetic.is_integer(modulus_value) or modulus_value == 0:
        raise UnsupportedError("the modulus is not an integer")
    consume_budget(summarize_tree(left).node_count + summarize_tree(right).node_count)
    return bool(
        evaluate_modulo(left, abs(modulus_value), point) == evaluate_modulo(right, abs(modulus_value), point)
    ) == (operator == "=")
