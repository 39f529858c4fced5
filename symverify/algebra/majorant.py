"""Bound the tail of a series from the structure of its general term."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

from ..syntax import nodes as n
from .arithmetic import is_real
from .ball import BASE_PRECISION_BITS, Enclosure, WorkingPrecision, compute_enclosure, load_flint
from .budget import UnsupportedError, consume_budget
from .polys.univariate import UnivariateExpression
from .tree_summary import Degrees, contains_kind, make_difference

_PRECISION_BITS = 64
_ONE, _HALF = n.Number("1"), n.Number("0.5")
_FUNCTION_BOUNDS = {"sin": 1, "cos": 1, "tanh": 1, "erf": 1, "sgn": 1, "atan": 2}
"""Upper bounds of the absolute value, for a real argument."""


class _Growth(NamedTuple):
    """For each k from the start index, |f(k)| is in `factor` · exp(`order` k ln k + `rate` k + `degree` ln k)."""

    factor: Enclosure
    degree: Enclosure
    rate: Enclosure
    order: Enclosure

    def multiply(self, other: _Growth) -> _Growth:
        return _Growth(self.factor * other.factor, *(a + b for a, b in zip(self[1:], other[1:], strict=True)))

    def raise_to_power(self, power: Enclosure) -> _Growth:
        if self.factor > 0:
            factor = self.factor**power
        elif power > 0:
            factor = _make_interval_from_zero(self.factor.upper() ** power)
        else:
            raise UnsupportedError("a divisor has no positive lower bound")
        return _Growth(factor, *(exponent * power for exponent in self[1:]))

    def get_scale(self, k: Enclosure) -> Enclosure:
        return (self.order * k * k.log() + self.rate * k + self.degree * k.log()).exp()

    def get_max_slope(self, start: Enclosure) -> Enclosure:
        """Return an upper bound on the derivative of the logarithm of the scale, from `start` on."""
        if not self.order <= 0:
            return load_flint().arb.pos_inf()
        return (self.order * (start.log() + 1) + self.rate + self.degree.max(0) / start).upper()


def _make_interval_from_zero(bound: Enclosure) -> Enclosure:
    return load_flint().arb(0).union(bound)


def _make_growth(factor: Any, degree: Any = 0, rate: Any = 0, order: Any = 0) -> _Growth:
    return _Growth(*map(load_flint().arb, (factor, degree, rate, order)))


def bound_series_tail(term: UnivariateExpression, start_index: int) -> Enclosure | None:
    """Return an upper bound on the sum of |`term`| from the positive `start_index` on, or None if none is found.

    A bound exists only if the terms decay at least geometrically, and it proves that the series converges absolutely.
    It also bounds the integral of |`term`| from `start_index` to ∞.
    """
    with WorkingPrecision(_PRECISION_BITS):
        start = load_flint().arb(start_index)
        if (growth := _analyze_growth(term, start)) is None:
            return None
        if not (slope := growth.get_max_slope(start)) < 0:
            return None
        bound = growth.factor * growth.get_scale(start) / -slope.expm1()
        return bound.abs_upper() if bound.is_finite() else None


def is_bounded_away_from_zero(term: UnivariateExpression, start_index: int) -> bool:
    """Return whether `term` provably does not tend to zero, judged from the positive `start_index` on."""
    with WorkingPrecision(_PRECISION_BITS):
        growth = _analyze_growth(term, load_flint().arb(start_index))
    if growth is None or not growth.factor > 0:
        return False
    return next((bool(exponent > 0) for exponent in growth[:0:-1] if not exponent.is_zero()), True)


def _analyze_growth(term: UnivariateExpression, start: Enclosure) -> _Growth | None:
    try:
        return None if contains_kind(term.body, Degrees) else _GrowthAnalyzer(term, start).analyze_node(term.body)
    except UnsupportedError:
        return None


class _GrowthAnalyzer:
    def __init__(self, term: UnivariateExpression, start: Enclosure) -> None:
        self._term, self._start = term, start
        self._reciprocal = _make_interval_from_zero(1 / start)  # Contains 1/k.

    def analyze_node(self, node: n.Node) -> _Growth:
        """Return the growth of `node`, or raise `UnsupportedError`."""
        consume_budget(5)
        if self._term.is_constant(node):
            return _make_growth(abs(self._enclose_constant(node)))
        if (fraction := self._term.convert_to_polynomials(node)) and fraction[0].degree() >= 0:
            numerator, denominator = (
                _make_growth(abs(self._divide_by_leading_power(part.coeffs())), part.degree()) for part in fraction
            )
            return numerator.multiply(denominator.raise_to_power(load_flint().arb(-1)))
        match node:
            case n.Negative(operand) | n.Call("abs", (operand,)):
                return self.analyze_node(operand)
            case n.Sum(terms):
                return reduce(self._add_growths, map(self.analyze_node, terms))
            case n.Product(factors):
                return reduce(_Growth.multiply, map(self.analyze_node, factors))
            case n.Quotient(dividend, divisor):
                inverse = self.analyze_node(divisor).raise_to_power(load_flint().arb(-1))
                return self.analyze_node(dividend).multiply(inverse)
            case n.Power(base, exponent):
                return self._analyze_power(base, exponent)
            case n.Call("sqrt", (radicand,)):
                return self._analyze_power(radicand, _HALF)
            case n.Call("exp", (exponent,)):
                return self._analyze_power(n.Symbol("e"), exponent)
            case n.Call("sinh" | "cosh", (argument,)):
                exponentials = (n.Call("exp", (exponent,)) for exponent in (argument, n.Negative(argument)))
                return self._add_growths(*map(self.analyze_node, exponentials)).multiply(_make_growth(0.5))
            case n.Call("factorial", (argument,)):
                return self._analyze_factorial(argument)
            case n.Call("Gamma", (argument,)):
                return self._analyze_factorial(make_difference(argument, _ONE))
            case n.Call("binomial", (total, chosen)):
                parts = map(self._analyze_factorial, (chosen, make_difference(total, chosen)))
                divisor_growth = reduce(_Growth.multiply, parts).raise_to_power(load_flint().arb(-1))
                return self._analyze_factorial(total).multiply(divisor_growth)
            case n.Call(name, (argument,)) if name in _FUNCTION_BOUNDS and self._is_real(argument):
                return _make_growth(_make_interval_from_zero(_FUNCTION_BOUNDS[name]))
            case n.Call("ln", (argument,)) if self._is_real(argument):
                growth = self.analyze_node(argument)
                if growth.factor > 0 and growth.order.is_zero():  # 1, ln k and k are each at most k.
                    bound = abs(growth.factor.log()) + abs(growth.degree) + abs(growth.rate)
                    return _make_growth(_make_interval_from_zero(bound), degree=1)
        raise UnsupportedError("the growth of this term is not known")

    def _enclose_constant(self, node: n.Node) -> Enclosure:
        return compute_enclosure(self._term.evaluate_constant(node), BASE_PRECISION_BITS)

    def _is_real(self, node: n.Node) -> bool:
        """Return whether `node` is certainly real and defined for all k from the start index."""
        if self._term.is_constant(node):
            return is_real(self._term.evaluate_constant(node))
        match node:
            case n.Symbol() | n.Negative() | n.Sum() | n.Product():
                return all(map(self._is_real, node.children()))
            case n.Quotient(dividend, divisor):
                return self._is_real(dividend) and self._is_real(divisor) and self.analyze_node(divisor).factor > 0
            case n.Power(base, n.Number(text)) if text.isdigit():
                return self._is_real(base)
            case n.Power(base, exponent) if self._term.is_constant(base) and self._is_real(base):
                return self._term.evaluate_constant(base) > 0 and self._is_real(exponent)
        return False

    def _divide_by_leading_power(self, coefficients: list[Any]) -> Enclosure:
        """Return an enclosure of p(k) / k^d for the polynomial p of degree d with the ascending `coefficients`."""
        return reduce(lambda result, coefficient: result * self._reciprocal + coefficient, coefficients, 0)

    def _expand_polynomial(self, node: n.Node) -> list[Enclosure]:
        """Return the ascending coefficients of the real polynomial `node`, at least two."""
        arb = load_flint().arb
        if (fraction := self._term.convert_to_polynomials(node)) and fraction[1].degree() == 0:
            coefficients = [arb(coefficient / fraction[1][0]) for coefficient in fraction[0].coeffs()]
            return coefficients + [arb(0)] * (2 - len(coefficients))
        match node:
            case n.Negative(operand):
                return [-coefficient for coefficient in self._expand_polynomial(operand)]
            case n.Quotient(dividend, divisor) if self._term.is_constant(divisor):
                return self._expand_polynomial(n.Product((n.Quotient(_ONE, divisor), dividend)))
            case n.Product((factor, *others)) if self._term.is_constant(factor) and self._is_real(factor):
                rest = self._expand_polynomial(n.Product(tuple(others)) if len(others) > 1 else others[0])
                return [self._enclose_constant(factor) * coefficient for coefficient in rest]
        raise UnsupportedError("this is not a polynomial")

    def _add_growths(self, left: _Growth, right: _Growth) -> _Growth:
        for dominant, other in ((left, right), (right, left)):
            ratio = _Growth(other.factor, *(b - a for a, b in zip(dominant[1:], other[1:], strict=True)))
            if ratio.get_max_slope(self._start) <= 0:
                error = load_flint().arb(0, (ratio.factor * ratio.get_scale(self._start)).abs_upper())
                return dominant._replace(factor=dominant.factor + error)
        exponents = (a.max(b).upper() for a, b in zip(left[1:], right[1:], strict=True))
        return _Growth(_make_interval_from_zero(left.factor.abs_upper() + right.factor.abs_upper()), *exponents)

    def _analyze_power(self, base: n.Node, exponent: n.Node) -> _Growth:
        if not self._is_real(exponent):
            raise UnsupportedError("the exponent is not real")
        growth = self.analyze_node(base)
        if self._term.is_constant(exponent):
            return growth.raise_to_power(self._enclose_constant(exponent))
        offset, *coefficients = self._expand_polynomial(exponent)
        if self._term.is_constant(base) and not self._term.evaluate_constant(base):
            raise UnsupportedError("the base is zero")
        if not (growth.factor > 0 and growth.rate.is_zero() and growth.order.is_zero()):
            raise UnsupportedError("the base grows too fast")
        slope, extra_degree = self._divide_by_leading_power(coefficients), len(coefficients) - 1
        rate, offset_growth = slope * growth.factor.log(), growth.raise_to_power(offset)
        if extra_degree == 0 or (rate.is_zero() and growth.degree.is_zero()):
            return offset_growth.multiply(_make_growth(1, rate=rate, order=slope * growth.degree))
        if not (rate < 0 and slope * growth.degree <= 0):
            raise UnsupportedError("the power grows too fast")
        upper_rate = rate.upper() * self._start**extra_degree
        return offset_growth.multiply(_make_growth(_make_interval_from_zero(1), rate=upper_rate))

    def _analyze_factorial(self, argument: n.Node) -> _Growth:
        """Return the growth of z! for z = ak + b, by Stirling's formula with its error term 1/(12z)."""
        if self._term.is_constant(argument):
            return self.analyze_node(n.Call("factorial", (argument,)))
        b, a, *higher_coefficients = self._expand_polynomial(argument)
        if a.is_zero() and not higher_coefficients and b >= 0:
            return _make_growth((b + 1).gamma())
        if higher_coefficients or not (a > 0 and a * self._start > 2 * abs(b) + 1):
            raise UnsupportedError("the argument of a factorial is not linear and increasing")
        # With t = b/(ak), ak ln(1 + t) - b is at most |bt| in absolute value, since |t| < 1/2.
        t = b / a * self._reciprocal
        error = load_flint().arb(0, (abs(b * t) + self._reciprocal / (6 * a)).abs_upper())
        factor = (2 * load_flint().arb.pi()).sqrt() * (a * (1 + t)) ** (b + 0.5) * error.exp()
        return _make_growth(factor, b + 0.5, a * (a.log() - 1), a)
