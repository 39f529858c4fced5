"""Numeric implementations of the built-in functions."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import gmpy2
from gmpy2 import mpq

from ..limits import MAX_NUMBER_BITS, MAX_SPECIAL_PRECISION_BITS
from .arithmetic import (
    ONE,
    ZERO,
    Value,
    approximate_rational,
    compute_exponential,
    compute_floor,
    compute_natural_logarithm,
    compute_product,
    compute_sign,
    consume_bit_budget,
    divide_values,
    equals_integer,
    is_exact,
    is_integer,
    is_real,
    raise_to_power,
)
from .ball import FUNCTION_COST, MAGNITUDE_WEIGHT, convert_to_fmpq, get_imaginary_unit, get_pi, load_flint, make_ball
from .budget import TooLargeError, UndefinedValueError, consume_budget, memoize_in_budget
from .separation import AlgebraicBound

_SPECIAL_FUNCTION_COST = 500
_MAX_SPECIAL_ARGUMENT = 1000


def _require_integer(value: Value) -> Value:
    if not equals_integer(value):
        raise UndefinedValueError("this needs integers")
    return round(approximate_rational(value))


def _require_real(value: Value) -> Value:
    if not is_real(value):
        raise UndefinedValueError("this needs real numbers")
    return value


def _apply_method(name: str, x: Value) -> Value:
    consume_budget(FUNCTION_COST)
    return make_ball(operator.methodcaller(name), (x,), FUNCTION_COST)


def _apply_special_function(name: str, x: Value, scale_bits: int = 0) -> Value:
    """Return Arb's function `name` at `x`. `scale_bits` covers the distance of the result from its asymptote."""

    def compute_value() -> Value:
        consume_budget(_SPECIAL_FUNCTION_COST // 5)
        operation = operator.methodcaller(name)
        return make_ball(operation, (x,), _SPECIAL_FUNCTION_COST, scale_bits, MAX_SPECIAL_PRECISION_BITS)

    return memoize_in_budget((name, x), compute_value) if is_exact(x) else compute_value()


def _limit_argument(name: str, x: Value, max_magnitude: int) -> int:
    """Return the magnitude of `x`, rounded up. Raises `TooLargeError` if it exceeds `max_magnitude`."""
    if (magnitude := approximate_rational(abs(x))) > max_magnitude:
        raise TooLargeError(f"the argument of {name} is too large")
    return int(magnitude) + 1


def _make_trigonometric_function(name: str) -> Callable[[Value], Value]:
    def compute_function(x: Value) -> Value:
        if is_exact(x) or not x.pi_multiple:
            return _apply_method(name, x)
        # Twice the result is an algebraic integer, of a degree that is at most the denominator.
        consume_budget(FUNCTION_COST)
        denominator, function = int(x.pi_multiple.denominator), getattr(load_flint().arb, f"{name}_pi_fmpq")
        bound = AlgebraicBound(1, 1, frozenset({("cyclotomic", denominator)}))
        return make_ball(lambda _: function(convert_to_fmpq(x.pi_multiple)), (x,), FUNCTION_COST, algebraic_bound=bound)

    return compute_function


def _make_hyperbolic_function(name: str) -> Callable[[Value], Value]:
    def compute_function(x: Value) -> Value:
        _limit_argument(name, x, MAX_NUMBER_BITS)
        return _apply_method(name, x)

    return compute_function


def _make_inverse_function(
    name: str, low: Value, high: Value | None, is_open: bool = False
) -> Callable[[Value], Value]:
    """Return Arb's function `name`, whose real domain is the interval from `low` to `high`."""

    def compute_function(x: Value) -> Value:
        if is_real(x):
            endpoint = next((endpoint for endpoint in (low, high) if x == endpoint), None)
            if x < low or (high is not None and x > high) or (is_open and endpoint is not None):
                raise UndefinedValueError("the value is not finite")
            x = x if endpoint is None else endpoint
        return _apply_method(name, x)

    return compute_function


def _make_error_function(name: str) -> Callable[[Value], Value]:
    return lambda x: _apply_special_function(name, x, 3 * _limit_argument(name, x, _MAX_SPECIAL_ARGUMENT) ** 2)


_sin, _cos = map(_make_trigonometric_function, ("sin", "cos"))
_sinh, _cosh = map(_make_hyperbolic_function, ("sinh", "cosh"))


def _compute_arctangent(x: Value) -> Value:
    if not is_real(x) and x in (get_imaginary_unit(), -get_imaginary_unit()):
        raise UndefinedValueError("the value is not finite")
    return _apply_method("atan", x)


def _compute_argument(z: Value) -> Value:
    if is_real(z):
        return get_pi() if compute_sign(z) < 0 else ZERO
    return _apply_method("arg", z)


def _compute_logarithm(x: Value, base: Value | None = None) -> Value:
    logarithm = compute_natural_logarithm(x)
    return logarithm if base is None else divide_values(logarithm, compute_natural_logarithm(base))


def _compute_factorial(x: Value) -> Value:
    if abs(_require_real(x)) > 2**30:
        raise TooLargeError("a factorial is too large to work out")
    consume_bit_budget(float(abs(x)) * math.log2(float(abs(x)) + 2))
    if is_integer(x) and x >= 0:
        return mpq(gmpy2.fac(x.numerator))
    if x < 0 and equals_integer(x):
        raise UndefinedValueError("the value is not finite")
    return _apply_special_function("gamma", x + 1)


def _compute_double_factorial(x: Value) -> Value:
    _compute_factorial(x)  # Enforces the same size limit.
    return mpq(gmpy2.double_fac(_require_integer(x)))


def _compute_binomial(set_size: Value, subset_size: Value) -> Value:
    if not is_integer(subset_size):
        return divide_values(
            _compute_factorial(set_size), _compute_factorial(subset_size) * _compute_factorial(set_size - subset_size)
        )
    if is_integer(set_size):
        if set_size < 0:
            raise UndefinedValueError("conventions differ on choosing from a negative number")
        subset_size = min(subset_size, set_size - subset_size)
    if subset_size < 0:
        return ZERO
    consume_bit_budget(subset_size * (gmpy2.log2(approximate_rational(abs(set_size)) + 2) + 1))
    if is_integer(set_size):
        return mpq(gmpy2.bincoef(set_size.numerator, subset_size.numerator))
    consume_budget(int(subset_size))
    return divide_values(
        compute_product(set_size - k for k in range(int(subset_size))), _compute_factorial(subset_size)
    )


def _compute_zeta(x: Value) -> Value:
    magnitude = _limit_argument("zeta", _require_real(x), _MAX_SPECIAL_ARGUMENT)
    if x == 1:
        raise UndefinedValueError("the value is not finite")
    return _apply_special_function("zeta", x, MAGNITUDE_WEIGHT * magnitude)


def _compute_floor(x: Value) -> Value:
    return compute_floor(_require_real(x))


def _compute_modulo(x: Value, modulus: Value) -> Value:
    if is_exact(x) and not is_integer(x) and is_integer(modulus):
        raise UndefinedValueError("a fraction has no single remainder")
    return x - modulus * _compute_floor(divide_values(x, modulus))


def _make_integer_reducer(operation: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda *values: mpq(reduce(operation, map(_require_integer, values)))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "asin": _make_inverse_function("asin", -ONE, ONE),
    "acos": _make_inverse_function("acos", -ONE, ONE),
    "asinh": lambda x: _apply_method("asinh", x),
    "acosh": _make_inverse_function("acosh", ONE, None),
    "atanh": _make_inverse_function("atanh", -ONE, ONE, is_open=True),
    "erf": _make_error_function("erf"),
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: divide_values(_sin(x), _cos(x)),
    "cot": lambda x: divide_values(_cos(x), _sin(x)),
    "sec": lambda x: divide_values(ONE, _cos(x)),
    "csc": lambda x: divide_values(ONE, _sin(x)),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": lambda x: divide_values(_sinh(x), _cosh(x)),
    "coth": lambda x: divide_values(_cosh(x), _sinh(x)),
    "sech": lambda x: divide_values(ONE, _cosh(x)),
    "csch": lambda x: divide_values(ONE, _sinh(x)),
    "atan": _compute_arctangent,
    "acot": lambda x: _compute_arctangent(divide_values(ONE, x)),
    "asec": lambda x: FUNCTIONS["acos"](divide_values(ONE, x)),
    "acsc": lambda x: FUNCTIONS["asin"](divide_values(ONE, x)),
    "acoth": lambda x: FUNCTIONS["atanh"](divide_values(ONE, x)),
    "asech": lambda x: FUNCTIONS["acosh"](divide_values(ONE, x)),
    "acsch": lambda x: FUNCTIONS["asinh"](divide_values(ONE, x)),
    "atan2": lambda y, x: _compute_argument(_require_real(x) + _require_real(y) * get_imaginary_unit()),
    "Gamma": lambda x: _compute_factorial(x - 1),
    "zeta": _compute_zeta,
    "erfc": _make_error_function("erfc"),
    "permutations": lambda set_size, subset_size: compute_product(
        (_compute_binomial(set_size, subset_size), _compute_factorial(subset_size))
    ),
    "sgn": lambda x: compute_sign(_require_real(x)),
    "conj": lambda z: z.conjugate(),
    "exp": compute_exponential,
    "ln": compute_natural_logarithm,
    "log": _compute_logarithm,
    "sqrt": lambda x: raise_to_power(x, mpq(1, 2)),
    "root": lambda x, degree: raise_to_power(x, divide_values(ONE, degree)),
    "abs": abs,
    "floor": _compute_floor,
    "ceil": lambda x: -_compute_floor(-x),
    "factorial": _compute_factorial,
    "factorial2": _compute_double_factorial,
    "binomial": _compute_binomial,
    "mod": _compute_modulo,
    "pmod": _compute_modulo,
    "gcd": _make_integer_reducer(gmpy2.gcd),
    "lcm": _make_integer_reducer(gmpy2.lcm),
    "max": lambda *values: max(map(_require_real, values)),
    "min": lambda *values: min(map(_require_real, values)),
    "Re": lambda z: z if is_real(z) else z.real,
    "Im": lambda z: ZERO if is_real(z) else z.imag,
    "arg": _compute_argument,
}
