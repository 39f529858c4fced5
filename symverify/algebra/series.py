"""Enclose infinite sums and products whose convergence is proved."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import Any

from ..limits import MAX_SPECIAL_PRECISION_BITS
from ..syntax import nodes as n
from .arithmetic import ZERO, Value, is_exact
from .ball import (
    BASE_PRECISION_BITS,
    MAGNITUDE_WEIGHT,
    Enclosure,
    WorkingPrecision,
    compute_enclosure,
    convert_to_fmpq,
    get_goal_bits,
    get_midpoint,
    get_scale_bits,
    load_flint,
    make_ball,
)
from .budget import DivergenceError, PrecisionError, UndefinedValueError, consume_budget
from .majorant import bound_series_tail, is_bounded_away_from_zero
from .polys.univariate import PolynomialPair, UnivariateExpression
from .tree_summary import contains_kind

_TERM_COUNTS = tuple(int(16 * 1.3**step) for step in range(24))
"""The candidate lengths of a partial sum, up to about 6,700."""
_COST_PER_ROOT = 400


def sum_geometrically_bounded_series(term: UnivariateExpression, start: Value) -> Value | None:
    """Return the sum from the integer `start` on, or None unless the terms provably decay at least geometrically.

    Raises `DivergenceError` if they provably do not tend to zero.
    """

    @cache
    def bound_tail(term_count: int) -> Enclosure | None:
        return bound_series_tail(term, int(start) + term_count) if start + term_count > 0 else None

    def find_truncation(precision: int) -> tuple[int, Enclosure] | None:
        """Return the least term count that reaches the goal of `precision`, and its tail bound."""
        with WorkingPrecision(precision):
            tolerance = load_flint().arb(2) ** -get_goal_bits(precision)
        index = bisect_left(
            _TERM_COUNTS, True, key=lambda count: (bound := bound_tail(count)) is not None and bound < tolerance
        )
        return (_TERM_COUNTS[index], bound_tail(_TERM_COUNTS[index])) if index < len(_TERM_COUNTS) else None

    if (base_truncation := find_truncation(BASE_PRECISION_BITS)) is None:
        if is_bounded_away_from_zero(term, max(0, int(start)) + _TERM_COUNTS[-1]):
            raise DivergenceError("the series diverges")
        return None
    terms = [term.evaluate_at(start + offset) for offset in range(2)]
    enclosures_by_precision: dict[int, Enclosure] = {}

    def enclose_sum() -> Enclosure:
        flint = load_flint()
        if (precision := flint.ctx.prec) not in enclosures_by_precision:
            if (truncation := find_truncation(precision)) is None:
                raise PrecisionError("the series converges too slowly for the required precision")
            term_count, bound = truncation
            terms.extend([term.evaluate_at(start + offset) for offset in range(len(terms), term_count)])
            partial_sum, error = sum(compute_enclosure(value, precision) for value in terms), flint.arb(0, bound)
            is_real = isinstance(partial_sum, flint.arb)
            enclosures_by_precision[precision] = partial_sum + (error if is_real else flint.acb(error, error))
        return enclosures_by_precision[precision]

    # By Poisson summation, a sum of N significant terms can be exponentially close to an integral: to about N/11 bits
    # for 1/cosh(k/s), and to N²/11 bits for exp(-k²/s).
    width_exponent = 2 if _has_nonlinear_exponent(term) else 0 if all(map(is_exact, terms)) else 1
    scale_bits = max(base_truncation[0] ** width_exponent // 8, *map(get_scale_bits, terms))
    return make_ball(enclose_sum, (), scale_bits=scale_bits, max_precision=MAX_SPECIAL_PRECISION_BITS)


def _has_nonlinear_exponent(term: UnivariateExpression) -> bool:
    for node in term.body.walk():
        match node:
            case n.Power(_, exponent) | n.Call("exp", (exponent,)) if not term.is_constant(exponent):
                fraction = term.convert_to_polynomials(exponent)
                if fraction[0].degree() > 1 if fraction else contains_kind(exponent, n.Power):
                    return True
    return False


def evaluate_rational_series(fraction: PolynomialPair, start: Value, is_product: bool) -> Value | None:
    """Return the sum or product of the rational function `fraction` over the integers from `start` on.

    A sum is a combination of digamma and Hurwitz zeta values, and a product a quotient of gamma values. Return None for
    a product that has no nonzero limit. Raises `UndefinedValueError` for a pole in the range or a divergent sum.
    """
    numerator, denominator = fraction
    first_index = convert_to_fmpq(start)
    consume_budget(_COST_PER_ROOT * denominator.degree())
    if _has_integer_root(denominator, first_index):
        raise UndefinedValueError("division by zero")
    if numerator.degree() < 0:
        return ZERO
    if (numerator - denominator if is_product else numerator).degree() > denominator.degree() - 2:
        if is_product:
            return None
        raise DivergenceError("the series diverges")
    if is_product and _has_integer_root(numerator, first_index):
        return ZERO
    common_factor = numerator.gcd(denominator)
    numerator, denominator = numerator // common_factor, denominator // common_factor

    def enclose_sum() -> Enclosure:
        return sum(_iter_partial_fraction_sums(numerator, denominator, first_index), load_flint().acb(0)).real

    def enclose_product() -> Enclosure:
        result = load_flint().acb(1)
        for polynomial, sign in ((denominator, 1), (numerator, -1)):
            for root, multiplicity in polynomial.complex_roots():
                result *= (first_index - root).gamma() ** (sign * multiplicity)
        return result.real

    with WorkingPrecision(BASE_PRECISION_BITS):
        roots = [root for root, _ in (denominator * (numerator if is_product else 1)).complex_roots()]
        max_imaginary_part = max((get_midpoint(abs(root.imag)) for root in roots), default=0)
    # A root at distance a from the real axis contributes about exp(-2πa), which is more than 2^(-10a).
    coefficient_bits = max(polynomial.numer().height_bits() for polynomial in (numerator, denominator))
    return make_ball(
        enclose_product if is_product else enclose_sum,
        (),
        _COST_PER_ROOT * denominator.degree(),
        max(get_scale_bits(start), MAGNITUDE_WEIGHT * coefficient_bits, int(10 * max_imaginary_part)),
        MAX_SPECIAL_PRECISION_BITS,
    )


def _has_integer_root(polynomial: Any, min_root: Any) -> bool:
    roots = (-factor[0] / factor[1] for factor, _ in polynomial.factor()[1] if factor.degree() == 1)
    return any(root.q == 1 and root >= min_root for root in roots)


def _iter_partial_fraction_sums(numerator: Any, denominator: Any, first_index: Any) -> Iterator[Enclosure]:
    """Yield the sum of each partial fraction. The divergent parts of those of order 1 cancel, and are omitted."""
    flint = load_flint()
    for root, multiplicity in denominator.complex_roots():
        dividend, divisor = (flint.acb_poly(part)(flint.acb_poly([root, 1])) for part in (numerator, denominator))
        coefficients: list[Enclosure] = []  # The Laurent series at `root`, by power series division.
        for index in range(multiplicity):
            known_part = sum(value * divisor[multiplicity + index - k] for k, value in enumerate(coefficients))
            coefficients.append((dividend[index] - known_part) / divisor[multiplicity])
            order, offset = multiplicity - index, first_index - root
            yield coefficients[-1] * (flint.acb(order).zeta(offset) if order > 1 else -offset.digamma())
