"""Arithmetic on values: exact rationals where possible, and otherwise real or complex balls."""

import operator
from collections.abc import Iterable
from functools import cache

import gmpy2
from gmpy2 import mpfr, mpq

from ..limits import MAX_NUMBER_BITS
from .ball import (
    BASE_PRECISION_BITS,
    FUNCTION_COST,
    Ball,
    Enclosure,
    find_nearest_integer,
    get_algebraic_bound,
    get_midpoint,
    load_flint,
    make_ball,
)
from .ball import Value as Value
from .budget import (
    EvaluationError,
    PrecisionError,
    TooLargeError,
    UndefinedValueError,
    consume_budget,
    memoize_in_budget,
)

ZERO, ONE = mpq(0), mpq(1)

_MAX_UNCHARGED_BITS = 2048
_MAX_ROOT_DEGREE = 1000
_EXPONENTIAL = operator.methodcaller("exp")
_LOGARITHM = operator.methodcaller("log")


def is_exact(value: Value) -> bool:
    """Return whether `value` is an exact rational."""
    return type(value) is mpq


def is_real(value: Value) -> bool:
    """Return whether `value` has no imaginary part."""
    return type(value) is not Ball or value.is_real


def is_finite(value: Value) -> bool:
    """Return whether `value` is neither infinite nor NaN."""
    return type(value) is not mpfr or bool(gmpy2.is_finite(value))


def is_integer(value: Value) -> bool:
    """Return whether `value` is an exact integer."""
    return type(value) is mpq and value.denominator == 1


def _count_bits(value: Value) -> int:
    bit_count: int = value.numerator.bit_length() + value.denominator.bit_length()
    return bit_count


def consume_bit_budget(bit_count: float) -> None:
    """Debit the budget for computing a `bit_count`-bit number. Raises `TooLargeError` above `MAX_NUMBER_BITS`."""
    if bit_count > MAX_NUMBER_BITS:
        raise TooLargeError("a number is too large to work out")
    if bit_count > _MAX_UNCHARGED_BITS:
        consume_budget(int(bit_count) // 256)


def approximate_rational(value: Value) -> Value:
    """Return `value` if it is rational, and otherwise the midpoint of its real part, for use as a sample point."""
    if type(value) is not Ball:
        return mpq(value)
    return ZERO if value.enclosure.real.contains(0) else get_midpoint(value.enclosure)


def find_equal_rational(value: Value) -> Value | None:
    """Return `value` if it is rational, or else a fraction of few digits that equals it, or None if there is none."""
    if type(value) is not Ball:
        return mpq(value)
    midpoint = approximate_rational(value)
    if not value.is_real or abs(midpoint) > 2**64:
        return None
    with gmpy2.context(precision=BASE_PRECISION_BITS):
        candidate = mpq(gmpy2.f2q(mpfr(midpoint), 1e-40))
    try:
        return candidate if candidate.denominator < 10**15 and value == candidate else None
    except EvaluationError:
        return None


def equals_integer(value: Value) -> bool:
    """Return whether `value` equals an integer according to `are_equal`."""
    if type(value) is not Ball:
        return is_integer(value)
    return value.is_real and bool(value == find_nearest_integer(value))


def compute_sign(value: Value) -> Value:
    """Return the sign of the real `value`. Raises `PrecisionError` if its enclosure contains zero."""
    if type(value) is Ball and not value:
        raise PrecisionError("a value is too close to a discontinuity to determine its side")
    return ZERO if not value else ONE if value > 0 else -ONE


def compute_floor(value: Value) -> Value:
    """Return the floor of the real `value`. Raises `PrecisionError` if it cannot be separated from an integer."""
    if type(value) is mpq:
        return mpq(value.numerator // value.denominator)
    integer = find_nearest_integer(value)
    return integer - (compute_sign(value - integer) < 0)


def add_values(left: Value, right: Value) -> Value:
    """Return `left + right`."""
    return left + right


def sum_values(values: Iterable[Value]) -> Value:
    """Return the sum of `values`. Raises `TooLargeError` past the size or precision limit."""
    result = ZERO
    for value in values:
        result = result + value
        if type(result) is mpq and result.denominator.bit_length() > _MAX_UNCHARGED_BITS:
            consume_bit_budget(_count_bits(result))
    return result


def compute_product(values: Iterable[Value]) -> Value:
    """Return the product of `values`. Raises `TooLargeError` past the size limit."""
    factors = iter(values)
    result = next(factors, ONE)
    for value in factors:
        result = result * value
        if type(result) is mpq and (bit_count := _count_bits(result)) > _MAX_UNCHARGED_BITS:
            consume_bit_budget(bit_count)
    return result


def multiply_values(left: Value, right: Value) -> Value:
    """Return `left * right`. Raises `TooLargeError` past the size limit."""
    result = left * right
    if type(result) is mpq and (bit_count := _count_bits(result)) > _MAX_UNCHARGED_BITS:
        consume_bit_budget(bit_count)
    return result


def divide_values(numerator: Value, denominator: Value) -> Value:
    """Return `numerator / denominator`. Raises `UndefinedValueError` if `denominator` is zero."""
    if not denominator:
        raise UndefinedValueError("division by zero")
    if type(denominator) is not Ball:
        return multiply_values(numerator, 1 / denominator)
    quotient = numerator / denominator
    if all(type(value) is Ball and value.operation is _LOGARITHM for value in (numerator, denominator)):
        return _find_rational_logarithm(numerator.operands[0], denominator.operands[0], quotient) or quotient
    return quotient


def _find_rational_logarithm(argument: Value, base: Value, logarithm: Value) -> Value | None:
    """Return the rational p/q near `logarithm` for which `argument`^q is exactly `base`^p, or None."""
    if not (get_algebraic_bound(argument) and get_algebraic_bound(base)):
        return None
    if (candidate := find_equal_rational(logarithm)) is None or candidate.denominator >= _MAX_ROOT_DEGREE:
        return None
    difference = raise_to_power(argument, mpq(candidate.denominator)) - raise_to_power(base, mpq(candidate.numerator))
    return candidate if is_exact(difference) and not difference else None


@cache
def get_euler_number() -> Value:
    """Return e."""
    return make_ball(_EXPONENTIAL, (ONE,), FUNCTION_COST)


def compute_exponential(exponent: Value) -> Value:
    """Return e to the power `exponent`. Raises `TooLargeError` past the size limit."""
    consume_budget(FUNCTION_COST)
    if type(exponent) is Ball and exponent.operation is _LOGARITHM:
        return exponent.operands[0]
    if abs(approximate_rational(exponent)) > MAX_NUMBER_BITS:
        raise TooLargeError("a number is too large to work out")
    return make_ball(_EXPONENTIAL, (exponent,), FUNCTION_COST)


def compute_natural_logarithm(argument: Value) -> Value:
    """Return the principal logarithm. Raises `UndefinedValueError` if `argument` is real and not positive."""
    consume_budget(FUNCTION_COST)
    if is_real(argument) and argument <= 0:
        raise UndefinedValueError("the value is not finite")
    if type(argument) is Ball and argument.operation is _EXPONENTIAL and is_real(argument.operands[0]):
        return argument.operands[0]
    return make_ball(_LOGARITHM, (argument,), FUNCTION_COST)


def raise_to_power(base: Value, exponent: Value) -> Value:
    """Return `base ** exponent`. For a negative `base`, odd roots are real and other roots are complex.

    Raises `UndefinedValueError` for zero to a non-positive or complex power, and `TooLargeError` past the size limit.
    """
    if type(base) is mpq and type(exponent) is mpq and exponent.denominator == 1 and 0 < exponent < 9:
        consume_bit_budget(_count_bits(base) * int(exponent))
        return base**exponent.numerator
    if not base:
        if not is_real(exponent) or exponent <= 0:
            raise UndefinedValueError("zero to this power has no value")
        return ZERO
    if is_real(base) and base < 0 and is_exact(exponent) and exponent.denominator % 2:
        return raise_to_power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    if is_exact(base) and base == 1:
        return ONE
    if type(base) is Ball and base is get_euler_number():
        return compute_exponential(exponent)
    if is_exact(base) and is_exact(exponent) and base > 0 and exponent.denominator < _MAX_ROOT_DEGREE:
        numerator_root, is_numerator_exact = gmpy2.iroot(base.numerator, exponent.denominator)
        denominator_root, is_denominator_exact = gmpy2.iroot(base.denominator, exponent.denominator)
        bit_count = abs(exponent.numerator) * (numerator_root.bit_length() + denominator_root.bit_length() - 1)
        if is_numerator_exact and is_denominator_exact and bit_count <= MAX_NUMBER_BITS:
            consume_bit_budget(bit_count)
            return mpq(numerator_root, denominator_root) ** exponent.numerator
    consume_budget(FUNCTION_COST)
    if (argument := _find_logarithm_argument(exponent, base)) is not None:
        return argument
    return _compute_inexact_power(base, exponent)


def _find_logarithm_argument(value: Value, base: Value) -> Value | None:
    """Return x if `value` was computed as ln(x) / ln(`base`) and `base` is rational, and otherwise None."""
    if not (is_exact(base) and type(value) is Ball and value.operation is operator.truediv):
        return None
    if not all(type(operand) is Ball and operand.operation is _LOGARITHM for operand in value.operands):
        return None
    argument, logarithm_base = (operand.operands[0] for operand in value.operands)
    return argument if is_exact(logarithm_base) and logarithm_base == base else None


def _compute_inexact_power(base: Value, exponent: Value) -> Value:
    convert_base = load_flint().arb if is_real(base) and base > 0 else load_flint().acb
    if not is_exact(exponent) or exponent.denominator >= _MAX_ROOT_DEGREE or abs(exponent) > MAX_NUMBER_BITS:
        return compute_exponential(exponent * make_ball(lambda x: convert_base(x).log(), (base,), FUNCTION_COST))
    power, degree = int(exponent.numerator), int(exponent.denominator)
    if (bound := get_algebraic_bound(base)) and degree > 1:
        bound = bound.take_root(degree, base if is_exact(base) else object())

    def compute_power(x: Enclosure) -> Enclosure:
        root = x if degree == 1 else convert_base(x).root(degree)
        return root if power == 1 else root**power

    cost = power.bit_length() + degree.bit_length()
    return make_ball(compute_power, (base,), cost, algebraic_bound=bound and bound.raise_to_power(power))


def are_equal(left: Value, right: Value) -> bool:
    """Return whether `left` equals `right`: exactly for two rationals, and otherwise by the zero test of `ball`.

    A false result is proved by disjoint enclosures. Raises `PrecisionError` if the precision limit leaves it open.
    """
    return bool(left == right)


def satisfies_comparison(left: Value, operator: str, right: Value) -> bool:
    """Return whether `left operator right` is true, where `operator` is one of = ≠ < > ≤ ≥.

    Raises `UndefinedValueError` for an order comparison of complex numbers.
    """
    if operator in "=≠":
        return are_equal(left, right) == (operator == "=")
    if not (is_real(left) and is_real(right)):
        raise UndefinedValueError("complex numbers have no order")
    return operator in "≤≥" if are_equal(left, right) else bool(left < right) == (operator in "<≤")


def make_value_key(value: Value) -> str:
    """Return a string that is identical for equal values and differs for others, within one budget."""
    if (rational := find_equal_rational(value)) is not None:
        return str(rational.digits(10 if _count_bits(rational) < 1000 else 32))
    digits = ",".join(format_significant_digits(part, 30) for part in (value.real, value.imag))
    distinct_values = memoize_in_budget(("values with the digits", digits), list)
    if value not in distinct_values:
        distinct_values.append(value)
    return f"{digits}#{distinct_values.index(value)}"


def format_significant_digits(value: Value, digit_count: int) -> str:
    """Return the real `value` as a decimal with at most `digit_count` significant digits."""
    return f"{mpfr(approximate_rational(value), BASE_PRECISION_BITS):.{digit_count}g}"


def format_value_briefly(value: Value) -> str:
    """Return `format_value(value)` without the decimal approximation that follows a fraction."""
    return format_value(value).split(" (")[0]


def format_value(value: Value) -> str:
    """Return `value` formatted for a message."""
    if is_integer(value) and value.numerator.bit_length() <= 128:
        return str(value)
    if not is_real(value):
        real, imaginary = format_value(value.real), format_value(abs(value.imag))
        sign = "-" if value.imag < 0 else "+"
        imaginary = "i" if imaginary == "1" else f"{imaginary}i"
        return f"{sign.strip('+')}{imaginary}" if real == "0" else f"{real} {sign} {imaginary}"
    if not is_finite(value):
        return "oo" if value > 0 else "-oo"
    if not is_exact(value) and (rational := find_equal_rational(value)) is not None:
        return format_value(rational)
    decimal = format_significant_digits(value, 10)
    if not is_exact(value) or _count_bits(value) > 128:
        return f"{decimal}…"
    if mpq(decimal) == value:
        return decimal
    return f"{value} ({decimal}…)" if value.denominator < 1000 else f"{decimal}…"
