"""Find the roots of a univariate polynomial."""

from collections.abc import Callable
from typing import Any

from gmpy2 import mpq

from ...limits import MAX_SPECIAL_PRECISION_BITS
from .. import arithmetic
from ..arithmetic import Value
from ..ball import (
    BASE_PRECISION_BITS,
    Enclosure,
    WorkingPrecision,
    compute_enclosure,
    convert_from_fmpq,
    convert_to_fmpq,
    load_flint,
    make_ball,
)
from ..budget import UnsupportedError, consume_budget
from .polynomial import Polynomial

_MAX_SOLVABLE_DEGREE = 16


def find_roots(polynomial: Polynomial) -> list[Value]:
    """Return the distinct real and complex roots of `polynomial`. Rational roots are exact.

    Raises `UnsupportedError` if the degree is too high or the roots cannot be isolated.
    """
    if not polynomial.get_degree():
        return []
    if polynomial.get_degree() > 2:
        polynomial = _compute_square_free_part(polynomial)
    leading_coefficient, *lower_coefficients = polynomial.get_coefficients()
    monic_coefficients = [value / leading_coefficient for value in lower_coefficients]
    if len(monic_coefficients) == 1:
        return [-monic_coefficients[0]]
    if len(monic_coefficients) == 2:
        midpoint = -monic_coefficients[0] / 2
        half_distance = arithmetic.raise_to_power(
            arithmetic.add_values(midpoint * midpoint, -monic_coefficients[1]), mpq(1, 2)
        )
        return (
            [arithmetic.add_values(midpoint, -half_distance), arithmetic.add_values(midpoint, half_distance)]
            if half_distance
            else [midpoint]
        )
    if len(monic_coefficients) > _MAX_SOLVABLE_DEGREE:
        raise UnsupportedError("the degree is too high to solve")
    ascending_coefficients = [*reversed(monic_coefficients), arithmetic.ONE]
    consume_budget(20 * len(monic_coefficients) ** 2)
    if not all(map(arithmetic.is_exact, ascending_coefficients)):
        return _make_root_balls(_isolate_inexact_roots, ascending_coefficients)
    _, factors = load_flint().fmpq_poly(list(map(convert_to_fmpq, ascending_coefficients))).factor()
    return [root for factor, _ in factors for root in _find_irreducible_roots(factor)]


def find_real_roots(polynomial: Polynomial) -> list[Value]:
    """Return the real results of `find_roots(polynomial)` in ascending order."""
    return sorted(filter(arithmetic.is_real, find_roots(polynomial)))


def _compute_square_free_part(polynomial: Polynomial) -> Polynomial:
    (name,) = polynomial.get_variables()
    derivative_terms = ((monomial[0][1], value) for monomial, value in polynomial.terms.items() if monomial)
    common_divisor, remainder = (
        polynomial,
        Polynomial(
            {
                ((name, exponent - 1),) if exponent > 1 else (): exponent * coefficient
                for exponent, coefficient in derivative_terms
            }
        ),
    )
    while remainder:
        common_divisor, remainder = remainder, common_divisor.divide_with_remainder(remainder)[1]
    return polynomial.divide_with_remainder(common_divisor)[0]


def _find_irreducible_roots(factor: Any) -> list[Value]:
    coefficients = list(map(convert_from_fmpq, factor.coeffs()))
    if len(coefficients) == 2:
        return [-coefficients[0] / coefficients[1]]
    return _make_root_balls(lambda *_: [root for root, _ in factor.complex_roots()], coefficients)


def _isolate_inexact_roots(*coefficients: Enclosure) -> list[Enclosure]:
    flint = load_flint()
    tolerance = flint.arb(2) ** (-flint.ctx.prec // 2)
    try:
        return list(flint.acb_poly(list(coefficients)).roots(tol=tolerance, maxprec=2 * flint.ctx.prec))
    except ValueError:
        raise UnsupportedError("the roots could not be told apart") from None


def _make_root_balls(isolate_roots: Callable[..., list[Enclosure]], coefficients: list[Value]) -> list[Value]:
    """Return a ball for each root. `isolate_roots` maps enclosures of `coefficients` to disjoint enclosures."""
    with WorkingPrecision(BASE_PRECISION_BITS):
        initial_roots = isolate_roots(*(compute_enclosure(value, BASE_PRECISION_BITS) for value in coefficients))

    def make_root_ball(initial_root: Enclosure) -> Value:
        def enclose_root(*enclosures: Enclosure) -> Enclosure:
            if load_flint().ctx.prec == BASE_PRECISION_BITS:
                return initial_root
            matching_roots = [root for root in isolate_roots(*enclosures) if root.overlaps(initial_root)]
            return matching_roots[0] if len(matching_roots) == 1 else initial_root

        cost = 50 * len(coefficients) ** 2
        return make_ball(enclose_root, coefficients, cost, max_precision=MAX_SPECIAL_PRECISION_BITS)

    return list(map(make_root_ball, initial_roots))
