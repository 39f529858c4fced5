"""Check SymPy's value of a limit, series or improper integral against an independent numeric estimate."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate
from operator import add, mul

from gmpy2 import mpq

from .arithmetic import Value, is_finite
from .ball import BASE_PRECISION_BITS, WorkingPrecision, compute_enclosure
from .budget import PrecisionError, TooLargeError
from .polys.univariate import UnivariateExpression
from .quadrature import estimate_integral

_OFFSET_BITS = (128, 32, 12)
"""A point is approached to 2^-b and infinity to 2^b, for the first b at which the expression can be evaluated."""
_CHECKED_TERM_COUNTS = (256, 512, 1024)
_SERIES_TOLERANCE = 2.0**-12


def _make_nearby_point(target: Value, direction: int, offset_bits: int) -> Value:
    """Return a point close to `target`. For a finite `target`, `direction` is the sign of the offset."""
    if is_finite(target):
        return target + mpq(direction, 2**offset_bits)
    return mpq(2**offset_bits if target > 0 else -(2**offset_bits))


def _agrees_with_estimates(value: Value, compute_estimates: Callable[[int], Sequence[Value | None]]) -> bool:
    for offset_bits in _OFFSET_BITS:
        with suppress(TooLargeError, PrecisionError):
            estimates = compute_estimates(offset_bits)
            if all(estimate is not None for estimate in estimates):
                with WorkingPrecision(BASE_PRECISION_BITS):
                    expected, *actual = (compute_enclosure(x, BASE_PRECISION_BITS) for x in (value, *estimates))
                    tolerance = (abs(expected) if value else 1) * 2.0 ** -(offset_bits // 4 + 4)
                    return all(abs(estimate - expected) < tolerance for estimate in actual)
    return False


def check_limit(value: Value, expression: UnivariateExpression, target: Value, directions: Sequence[int]) -> bool:
    """Return whether `expression` is close to `value` near `target`, on the sides with the signs `directions`."""

    def evaluate_near_target(offset_bits: int) -> list[Value | None]:
        points = [_make_nearby_point(target, direction, offset_bits) for direction in directions]
        return list(map(expression.evaluate_at, points if is_finite(target) else [points[0], points[0] + 1]))

    return _agrees_with_estimates(value, evaluate_near_target)


def check_improper_integral(value: Value, expression: UnivariateExpression, lower: Value, upper: Value) -> bool:
    """Return whether `value` is close to the integral over a slightly smaller interval, which has no singularity."""
    direction = 1 if lower < upper else -1

    def integrate_truncated(offset_bits: int) -> list[Value | None]:
        start, stop = (
            _make_nearby_point(lower, direction, offset_bits),
            _make_nearby_point(upper, -direction, offset_bits),
        )
        return [estimate_integral(expression, start, stop, offset_bits // 4 + 16)]

    return _agrees_with_estimates(value, integrate_truncated)


def check_series(value: Value, term: UnivariateExpression, start: Value, is_product: bool) -> bool:
    """Return whether the partial sums or products from `start` contract, and Aitken's Δ² extrapolates to `value`."""
    terms = [term.evaluate_at(start + offset) for offset in range(_CHECKED_TERM_COUNTS[-1])]
    with WorkingPrecision(BASE_PRECISION_BITS):
        expected, *enclosures = (compute_enclosure(x, BASE_PRECISION_BITS) for x in (value, *terms))
        partial_results = list(accumulate(enclosures, mul if is_product else add))
        first, second, third = (partial_results[term_count - 1] for term_count in _CHECKED_TERM_COUNTS)
        tolerance = (abs(expected) if value else 1) * _SERIES_TOLERANCE
        if not abs(third - partial_results[-2]) < 2**8 * tolerance:
            return False
        if abs(third - expected) < tolerance and abs(second - expected) < tolerance:
            return True
        ratio = (third - second) / (second - first)
        return bool(abs(ratio) < 1 and abs(third + (third - second) * ratio / (1 - ratio) - expected) < tolerance)
