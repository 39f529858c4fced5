"""Inexact numbers as Arb balls that are recomputed at a higher precision on demand.

A `Ball` records the operation and operands that produced it. `make_ball` doubles the precision until the enclosure is
accurate or passes the zero test, so callers never select a precision.

No enclosure proves that a transcendental number is zero. The zero test requires a radius below
2^-(`AGREEMENT_BITS` + `scale_bits`), where `scale_bits` grows with the longest rational and the most extreme magnitude
in the computation. It decides equality only: a ball that passes it keeps its radius, and has no floor or sign.
"""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import gmpy2
from gmpy2 import mpfr, mpq, mpz

from ..limits import MAX_NUMBER_BITS, MAX_PRECISION_BITS
from .budget import PrecisionError, TooLargeError, UndefinedValueError, get_current_budget
from .separation import AlgebraicBound

Value = Any  # mpq or Ball. `evaluate_extended_real` also returns an infinite mpfr.
Enclosure = Any  # flint.arb or flint.acb

BASE_PRECISION_BITS = 512
AGREEMENT_BITS = 160
"""About 48 digits."""
MAGNITUDE_WEIGHT = 8
"""An intermediate value near 2^m or 2^-m adds this multiple of m to `scale_bits`: sin(tan x) - tan(sin x) is O(x^7)."""
FUNCTION_COST = 10
"""The cost of an elementary function, in arithmetic operations."""
_MIN_ACCURACY_BITS = 150
_MAX_FIELD_EXTENSIONS = 16
"""With more radicals, the separation bound exceeds any affordable precision."""


@cache
def load_flint() -> Any:
    """Return the `flint` module. Exact arithmetic does not need it, so it is imported on first use."""
    import flint

    return flint


class WorkingPrecision:
    """Set flint's precision inside a `with` block. It is global to the process, so the block holds a lock."""

    __slots__ = ("_bit_count", "_previous_bit_count")
    _lock = threading.RLock()

    def __init__(self, bit_count: int) -> None:
        self._bit_count = bit_count

    def __enter__(self) -> None:
        context = load_flint().ctx
        self._lock.acquire()
        self._previous_bit_count, context.prec = context.prec, self._bit_count

    def __exit__(self, *exception_info: object) -> None:
        load_flint().ctx.prec = self._previous_bit_count
        self._lock.release()

    @classmethod
    def reset_lock(cls) -> None:
        """Replace the lock in a forked child, where the thread that held it does not exist."""
        cls._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=WorkingPrecision.reset_lock)


class Ball:
    """An immutable real or complex number with a rigorous enclosure. Create one with `make_ball`.

    Operators accept balls and rationals. They raise `PrecisionError` if the precision limit leaves the result open.
    """

    __slots__ = (
        "algebraic_bound",
        "cost",
        "enclosure",
        "max_precision",
        "operands",
        "operation",
        "pi_multiple",
        "scale_bits",
    )
    operation: Callable[..., Enclosure]
    operands: Sequence[Value]
    enclosure: Enclosure
    cost: int
    max_precision: int
    scale_bits: int
    algebraic_bound: AlgebraicBound | None
    pi_multiple: Value | None
    """The rational q, if this is known to be qπ."""

    @property
    def is_real(self) -> bool:
        """Whether the imaginary part is zero."""
        return type(self.enclosure) is load_flint().arb

    @property
    def real(self) -> Value:
        """The real part."""
        return self if self.is_real else make_ball(operator.attrgetter("real"), (self,))

    @property
    def imag(self) -> Value:
        """The imaginary part."""
        return mpq(0) if self.is_real else make_ball(operator.attrgetter("imag"), (self,))

    def conjugate(self) -> Value:
        """Return the complex conjugate."""
        return self if self.is_real else make_ball(operator.methodcaller("conjugate"), (self,))

    def __add__(self, other: Value) -> Value:
        return _add_values(operator.add, self, other)

    __radd__ = __add__

    def __sub__(self, other: Value) -> Value:
        return _add_values(operator.sub, self, other)

    def __rsub__(self, other: Value) -> Value:
        return _add_values(operator.sub, other, self)

    def __mul__(self, other: Value) -> Value:
        if type(other) is Ball:
            return _apply_operator(operator.mul, AlgebraicBound.multiply, self, other)
        if (other := mpq(other)) == 1:
            return self
        pi_multiple = self.pi_multiple and self.pi_multiple * other
        return _apply_operator(operator.mul, AlgebraicBound.multiply, self, other, pi_multiple)

    __rmul__ = __mul__

    def __truediv__(self, other: Value) -> Value:
        if type(other) is not Ball:
            return self * (1 / mpq(other))
        if self.pi_multiple and other.pi_multiple:
            return self.pi_multiple / other.pi_multiple
        return other.__rtruediv__(self)

    def __rtruediv__(self, other: Value) -> Value:
        if not self:
            raise UndefinedValueError("division by zero")
        if other is self:
            return mpq(1)
        return _apply_operator(operator.truediv, AlgebraicBound.divide, _convert_operand(other), self)

    def __neg__(self) -> Value:
        return self * -1

    def __abs__(self) -> Value:
        if self.is_real and self:
            return self if self.enclosure > 0 else -self
        return make_ball(abs, (self,))

    def __bool__(self) -> bool:
        return not self.enclosure.contains(0)

    def __eq__(self, other: Value) -> bool:
        if type(other) is not Ball and not isinstance(other, int | mpz | mpq):
            return False
        return self is other or (self.enclosure.overlaps(_get_enclosure(other, self)) and not self - other)

    def __hash__(self) -> int:
        return hash(float(self.enclosure.real) if self else 0)

    def _compare_with(self, other: Value) -> int:
        if not (self.is_real and (type(other) is not Ball or other.is_real)):
            raise UndefinedValueError("complex numbers have no order")
        if type(other) is not Ball and gmpy2.is_infinite(other):
            return -1 if other > 0 else 1
        other_enclosure = _get_enclosure(_convert_operand(other), self)
        if not self.enclosure.overlaps(other_enclosure):
            return 1 if self.enclosure > other_enclosure else -1
        difference = self - other
        return 0 if not difference else 1 if difference > 0 else -1

    def __lt__(self, other: Value) -> bool:
        return self._compare_with(other) < 0

    def __le__(self, other: Value) -> bool:
        return self._compare_with(other) <= 0

    def __gt__(self, other: Value) -> bool:
        return self._compare_with(other) > 0

    def __ge__(self, other: Value) -> bool:
        return self._compare_with(other) >= 0

    def __float__(self) -> float:
        return float(self.enclosure)

    def __repr__(self) -> str:
        return f"Ball({self.enclosure.str(20)})"


def _convert_operand(value: Value) -> Value:
    return value if type(value) is Ball else mpq(value)


def _get_enclosure(value: Value, template: Ball) -> Enclosure:
    """Return an enclosure of `value` that can be passed to `template.enclosure.overlaps`."""
    if type(value) is Ball:
        # arb.overlaps rejects an acb. The real part of a complex ball gives a necessary condition.
        return value.enclosure.real if template.is_real else value.enclosure
    return load_flint().arb(0) if not value else compute_enclosure(mpq(value), BASE_PRECISION_BITS)


def get_algebraic_bound(value: Value) -> AlgebraicBound | None:
    """Return the bound of `value`, or None if it is not known to be algebraic."""
    return value.algebraic_bound if type(value) is Ball else AlgebraicBound.from_rational(value)


def _add_values(operation: Callable[..., Enclosure], left: Value, right: Value) -> Value:
    if type(other := right if type(left) is Ball else left) is mpfr and gmpy2.is_infinite(other):
        return operation(0, right) if type(left) is Ball else left
    left, right = _convert_operand(left), _convert_operand(right)
    if type(right) is mpq and not right:
        return left
    if left is right and operation is operator.sub:
        return mpq(0)
    if type(left) is type(right) and left.pi_multiple and right.pi_multiple:
        return get_pi() * operation(left.pi_multiple, right.pi_multiple)
    if type(left) is mpq and not left:
        return right if operation is operator.add else -right
    return _apply_operator(operation, AlgebraicBound.add, left, right)


def _apply_operator(
    operation: Callable[..., Enclosure],
    combine_bounds: Callable[[AlgebraicBound, AlgebraicBound], AlgebraicBound],
    left: Value,
    right: Value,
    pi_multiple: Value | None = None,
) -> Value:
    left_bound = get_algebraic_bound(left)
    right_bound = left_bound and get_algebraic_bound(right)
    algebraic_bound = combine_bounds(left_bound, right_bound) if left_bound and right_bound else None
    return make_ball(operation, (left, right), algebraic_bound=algebraic_bound, pi_multiple=pi_multiple)


@cache
def get_pi() -> Value:
    """Return π."""
    return make_ball(load_flint().arb.pi, (), pi_multiple=mpq(1))


@cache
def get_imaginary_unit() -> Value:
    """Return i."""
    bound = AlgebraicBound(0, 0, frozenset({(-1, 2)}))
    return make_ball(lambda: load_flint().acb(0, 1), (), algebraic_bound=bound)


def get_goal_bits(precision: int) -> int:
    """Return the accuracy that a quadrature or partial sum aims for at `precision`. Its cost grows with this goal."""
    return precision * 7 // 16


def get_scale_bits(value: Value) -> int:
    """Return the bits that `value` adds to the accuracy which the zero test requires of a result computed from it."""
    if type(value) is Ball:
        return value.scale_bits
    numerator_bits, denominator_bits = value.numerator.bit_length(), value.denominator.bit_length()
    return int(max(2 * (numerator_bits + denominator_bits), MAGNITUDE_WEIGHT * abs(numerator_bits - denominator_bits)))


def convert_to_fmpq(rational: Value) -> Any:
    """Return `rational` as flint's rational type."""
    return load_flint().fmpq(int(rational.numerator), int(rational.denominator))


def convert_from_fmpq(rational: Any) -> Value:
    """Return flint's `rational` as a value."""
    return mpq(int(rational.p), int(rational.q))


def get_midpoint(enclosure: Enclosure) -> Value:
    """Return the midpoint of the real part of the finite `enclosure`, as a rational."""
    mantissa, exponent = enclosure.real.mid().man_exp()
    return int(mantissa) * mpq(2) ** int(exponent)


def _get_exponent(exact_number: Enclosure) -> int:
    """Return the least e for which the absolute value of the nonzero `exact_number` is less than 2^e."""
    mantissa, exponent = exact_number.man_exp()
    return int(mantissa.bit_length() + exponent)


def _is_radius_below(enclosure: Enclosure, exponent: int) -> bool:
    return enclosure.is_exact() or _get_exponent(enclosure.rad()) <= exponent


def make_ball(
    operation: Callable[..., Enclosure],
    operands: Sequence[Value],
    cost: int = 1,
    scale_bits: int = 0,
    max_precision: int = MAX_PRECISION_BITS,
    algebraic_bound: AlgebraicBound | None = None,
    pi_multiple: Value | None = None,
) -> Value:
    """Return the result of `operation` on `operands`: a rational if it is proved to be one, and otherwise a `Ball`.

    `operation` maps enclosures to an enclosure at flint's current precision, which is at most `max_precision`. `cost`
    is its cost in arithmetic operations, and `scale_bits` a lower bound for that of the result. Raises
    `PrecisionError` if the result cannot be separated from zero, and `TooLargeError` if its magnitude is out of range.
    """
    ball = Ball()
    if algebraic_bound and len(algebraic_bound.extensions) > _MAX_FIELD_EXTENSIONS:
        algebraic_bound = None
    for operand in operands:
        scale_bits = max(scale_bits, get_scale_bits(operand))
        if type(operand) is Ball:
            max_precision = min(max_precision, operand.max_precision)
    ball.operation, ball.operands, ball.cost, ball.scale_bits = operation, operands, cost, scale_bits
    ball.max_precision, ball.algebraic_bound, ball.pi_multiple = max_precision, algebraic_bound, pi_multiple
    precision = BASE_PRECISION_BITS
    with WorkingPrecision(precision):
        ball.enclosure = operation(*[x.enclosure if type(x) is Ball else _enclose_rational(x) for x in operands])
    while (result := _resolve_ball(ball)) is None:
        precision *= 2
        try:
            ball.enclosure = _recompute_enclosure(ball, precision)
        except PrecisionError:
            if not (ball.enclosure.is_finite() and ball.enclosure.rel_accuracy_bits() > 2):
                raise
            return _classify_ball(ball)
    return result


def _resolve_ball(ball: Ball) -> Value | None:
    """Return the final form of the new `ball`, or None if it needs a higher precision."""
    enclosure, zero_test_bits = ball.enclosure, AGREEMENT_BITS + ball.scale_bits
    if not enclosure.is_finite():
        return None
    if ball.algebraic_bound and enclosure.contains_integer() and _is_radius_below(enclosure, -2):
        integer = mpq(round(get_midpoint(enclosure)))
        separation_bits = ball.algebraic_bound.add(AlgebraicBound.from_rational(integer)).count_separation_bits()
        if _is_radius_below(enclosure, -separation_bits - 2):
            return integer
        if not integer and separation_bits <= 2 * zero_test_bits:
            return None
    if enclosure.rel_accuracy_bits() >= _MIN_ACCURACY_BITS or (
        enclosure.contains(0) and _is_radius_below(enclosure, -zero_test_bits)
    ):
        return _classify_ball(ball)
    return None


def _classify_ball(ball: Ball) -> Value:
    """Record the magnitude of the accurate `ball`, and return it as a rational, a real ball or a complex ball."""
    enclosure = ball.enclosure
    for part in (enclosure,) if ball.is_real else (enclosure.real, enclosure.imag):
        if part.rel_accuracy_bits() > 0:
            if (magnitude_bits := abs(_get_exponent(part.mid()))) > MAX_NUMBER_BITS:
                raise TooLargeError("a number is too large to work out")
            ball.scale_bits = max(ball.scale_bits, MAGNITUDE_WEIGHT * magnitude_bits)
    if ball.is_real:
        return get_midpoint(enclosure) if enclosure.is_exact() else ball
    return ball.real if enclosure.imag.contains(0) and not ball.imag else ball


def _enclose_rational(rational: Value) -> Enclosure:
    return load_flint().arb(convert_to_fmpq(rational))


def compute_enclosure(value: Value, precision: int) -> Enclosure:
    """Return an enclosure of `value` computed at `precision`. Raises `PrecisionError` if that exceeds a limit."""
    if type(value) is Ball:
        return value.enclosure if precision <= BASE_PRECISION_BITS else _recompute_enclosure(value, precision)
    with WorkingPrecision(precision):
        return _enclose_rational(value)


def _recompute_enclosure(root: Ball, precision: int) -> Enclosure:
    ordered_balls, visited_ids, stack = [], set(), [(root, False)]
    while stack:  # Iterative, because a long sum is a chain of thousands of operations.
        ball, has_visited_operands = stack.pop()
        if has_visited_operands:
            ordered_balls.append(ball)
        elif id(ball) not in visited_ids:
            visited_ids.add(id(ball))
            stack += [(ball, True), *((operand, False) for operand in ball.operands if type(operand) is Ball)]
    cost = len(ordered_balls) + int(sum(ball.cost for ball in ordered_balls) * (precision / 2048) ** 1.5)
    budget = get_current_budget(None)
    # One value may use only a part of the budget, so that the caller can continue with other values.
    if precision > root.max_precision or (budget and 2 * cost > budget.remaining_operations):
        raise PrecisionError("the precision limit was reached before the value was determined")
    if budget:
        budget.remaining_operations -= cost
    enclosures: dict[int, Enclosure] = {}
    with WorkingPrecision(precision):
        for ball in ordered_balls:
            enclosures[id(ball)] = ball.operation(
                *[enclosures[id(x)] if type(x) is Ball else _enclose_rational(x) for x in ball.operands]
            )
    return enclosures[id(root)]


def find_nearest_integer(ball: Ball) -> Value:
    """Return an integer that differs from the real `ball` by less than 1, or raise `PrecisionError`."""
    enclosure, precision = ball.enclosure, BASE_PRECISION_BITS
    while not (enclosure.is_finite() and _is_radius_below(enclosure, -2)):
        precision *= 2
        enclosure = _recompute_enclosure(ball, precision)
    return mpq(round(get_midpoint(enclosure)))
