"""Convert an expression in one variable to a quotient of flint polynomials."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from ...limits import MAX_DEGREE
from ...syntax import nodes as n
from ..arithmetic import Value, is_exact, is_integer
from ..ball import convert_to_fmpq, load_flint
from ..budget import UndefinedValueError, UnsupportedError, consume_budget
from ..tree_summary import get_free_symbols

PolynomialPair = tuple[Any, Any]
"""A numerator and a denominator, of type `flint.fmpq_poly`."""


@dataclass(frozen=True, slots=True)
class UnivariateExpression:
    """The body of a sum, product, limit or integral, as a function of its bound `variable`."""

    body: n.Node
    variable: str
    evaluate_constant: Callable[[n.Node], Value]
    """Returns the value of a subtree in which `variable` is not free."""
    evaluate_at: Callable[[Value], Value]
    """Returns the value of `body` for a value of `variable`."""

    def is_constant(self, node: n.Node) -> bool:
        """Return whether the subtree `node` is independent of `variable`."""
        return self.variable not in get_free_symbols(node)

    def convert_to_polynomials(self, node: n.Node) -> PolynomialPair | None:
        """Return the subtree `node` as a rational function with rational coefficients, or None if it is not one.

        Common factors are not cancelled, so `node` is undefined at every root of the denominator.
        """
        try:
            return self._convert_node(node)
        except UnsupportedError:
            return None

    def _convert_node(self, node: n.Node) -> PolynomialPair:
        make_polynomial = load_flint().fmpq_poly
        consume_budget(1)
        if self.is_constant(node) and is_exact(value := self.evaluate_constant(node)):
            return make_polynomial([convert_to_fmpq(value)]), make_polynomial([1])
        match node:
            case n.Symbol(self.variable):
                return make_polynomial([0, 1]), make_polynomial([1])
            case n.Negative(operand):
                numerator, denominator = self._convert_node(operand)
                return -numerator, denominator
            case n.Sum(terms):
                return reduce(_add_fractions, map(self._convert_node, terms))
            case n.Product(factors):
                return reduce(_multiply_fractions, map(self._convert_node, factors))
            case n.Quotient(dividend, divisor):
                return _multiply_fractions(self._convert_node(dividend), _invert_fraction(self._convert_node(divisor)))
            case n.Power(base, exponent) if self.is_constant(exponent):
                if is_integer(power := self.evaluate_constant(exponent)) and 0 < abs(power) <= MAX_DEGREE:
                    fraction = self._convert_node(base) if power > 0 else _invert_fraction(self._convert_node(base))
                    return reduce(_multiply_fractions, [fraction] * int(abs(power)))
        raise UnsupportedError("this is not a rational function")


def _limit_size(numerator: Any, denominator: Any) -> PolynomialPair:
    if max(numerator.degree(), denominator.degree()) > MAX_DEGREE:
        raise UnsupportedError("a polynomial's degree is too high to expand")
    for polynomial in (numerator, denominator):
        consume_budget(
            1 + len(polynomial) * (polynomial.numer().height_bits() + polynomial.denom().bit_length()) // 256
        )
    return numerator, denominator


def _add_fractions(left: PolynomialPair, right: PolynomialPair) -> PolynomialPair:
    return _limit_size(left[0] * right[1] + right[0] * left[1], left[1] * right[1])


def _multiply_fractions(left: PolynomialPair, right: PolynomialPair) -> PolynomialPair:
    return _limit_size(left[0] * right[0], left[1] * right[1])


def _invert_fraction(fraction: PolynomialPair) -> PolynomialPair:
    numerator, denominator = fraction
    if numerator.degree() < 0:
        raise UndefinedValueError("division by zero")
    return denominator * denominator, numerator * denominator
