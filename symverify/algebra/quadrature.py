"""Enclose definite integrals with Arb's adaptive Gauss-Legendre quadrature."""

from collections.abc import Sequence
from contextlib import suppress

from ..limits import MAX_QUADRATURE_PRECISION_BITS
from ..syntax import nodes as n
from .arithmetic import ZERO, Value, approximate_rational, is_finite, is_real, multiply_values
from .ball import (
    BASE_PRECISION_BITS,
    Enclosure,
    WorkingPrecision,
    compute_enclosure,
    convert_from_fmpq,
    get_goal_bits,
    get_midpoint,
    get_scale_bits,
    load_flint,
    make_ball,
)
from .budget import PrecisionError, UndefinedValueError, UnsupportedError, consume_budget, get_current_budget
from .integrands import Environment, IntegrandCompiler, count_inner_evaluations
from .majorant import bound_series_tail
from .polys.univariate import UnivariateExpression
from .tree_summary import summarize_tree

_NODES_PER_OPERATION = 6
"""Operations on Arb's own types are this much faster than those that the budget counts."""
_PROBE_GOAL_BITS, _PROBE_DEPTH = 8, 48
"""The accuracy and bisection depth of the first pass, which finds a singularity at a low cost."""
_GUARD_BITS = 64
_CUTOFF_DISTANCES = tuple(4**exponent for exponent in range(1, 9))


def integrate_expression(expression: UnivariateExpression, lower: Value, upper: Value) -> Value | None:
    """Return the integral from `lower` to `upper`, or None if it is not enclosed.

    Enclosing needs a bounded integrand, and finite limits or exponential decay towards +∞. Raises `EvaluationError`
    if the integrand is unsupported or undefined.
    """
    if not (is_real(lower) and is_real(upper)):
        raise UnsupportedError("the limits of the integral are not real")
    is_unbounded = not is_finite(upper)
    if not is_finite(lower) or (is_unbounded and (upper < 0 or not _find_cutoff(expression, _PROBE_GOAL_BITS))):
        return None
    fraction = None if is_unbounded else expression.convert_to_polynomials(expression.body)
    if fraction and fraction[1].degree() == 0:
        coefficients = list(map(convert_from_fmpq, (fraction[0] / fraction[1][0]).integral().coeffs()))
        return _evaluate_polynomial(coefficients, upper) - _evaluate_polynomial(coefficients, lower)
    if any(isinstance(node, n.Integral) and not expression.is_constant(node) for node in expression.body.walk()):
        return None
    compiler = IntegrandCompiler(expression)
    operands = (lower, ZERO if is_unbounded else upper, *compiler.constants)

    def enclose_to_goal(enclosures: Sequence[Enclosure], goal_bits: int, max_depth: int) -> Enclosure:
        if not is_unbounded:
            return _run_quadrature(expression, compiler, enclosures, goal_bits, max_depth)
        if not (cutoff := _find_cutoff(expression, goal_bits, max(0, int(approximate_rational(lower))))):
            return load_flint().arb("nan")
        enclosure = _run_quadrature(
            expression, compiler, (enclosures[0], cutoff[0], *enclosures[2:]), goal_bits, max_depth
        )
        with WorkingPrecision(goal_bits + _GUARD_BITS):
            error = load_flint().arb(0, cutoff[1])
            return enclosure + (error if compiler.is_real else load_flint().acb(error, error))

    base_enclosures = [compute_enclosure(operand, BASE_PRECISION_BITS) for operand in operands]
    if not enclose_to_goal(base_enclosures, _PROBE_GOAL_BITS, _PROBE_DEPTH).is_finite():
        return None
    enclosures_by_goal: dict[int, Enclosure] = {}

    def enclose_integral(*enclosures: Enclosure) -> Enclosure:
        if (goal_bits := get_goal_bits(load_flint().ctx.prec)) not in enclosures_by_goal:
            enclosure = enclose_to_goal(enclosures, goal_bits, 4 * goal_bits)
            if not enclosure.is_finite() or enclosure.rel_one_accuracy_bits() < goal_bits // 2:
                raise PrecisionError("the quadrature did not converge within the work limit")
            enclosures_by_goal[goal_bits] = enclosure
        return enclosures_by_goal[goal_bits]

    # The integral of exp(-x²) over [0, 100] differs from √π/2 by about the integrand's value at 100.
    scale_bits = 0
    for limit in filter(is_finite, (lower, upper)):
        with suppress(UndefinedValueError):
            scale_bits = max(scale_bits, get_scale_bits(expression.evaluate_at(limit)) // 4)
    with suppress(PrecisionError):
        return make_ball(enclose_integral, operands, scale_bits=scale_bits, max_precision=MAX_QUADRATURE_PRECISION_BITS)
    return None


def _find_cutoff(expression: UnivariateExpression, goal_bits: int, offset: int = 0) -> tuple[int, Enclosure] | None:
    """Return a point above `offset` from which the integral to ∞ is below 2^-`goal_bits`, and that bound."""
    for distance in _CUTOFF_DISTANCES:
        bound = bound_series_tail(expression, offset + distance)
        if bound is not None and bound * 2**goal_bits < 1:
            return offset + distance, bound
    return None


def estimate_integral(expression: UnivariateExpression, lower: Value, upper: Value, goal_bits: int) -> Value | None:
    """Return an approximation of the integral to `goal_bits`, or None if the quadrature does not converge.

    Nested integrals are allowed, so the result has no error bound.
    """
    compiler = IntegrandCompiler(expression, estimate_inner_integrals=True)
    enclosures = [compute_enclosure(operand, BASE_PRECISION_BITS) for operand in (lower, upper, *compiler.constants)]
    enclosure = _run_quadrature(expression, compiler, enclosures, goal_bits, BASE_PRECISION_BITS, BASE_PRECISION_BITS)
    if not enclosure.is_finite() or enclosure.rel_one_accuracy_bits() < goal_bits // 2:
        return None
    return make_ball(enclosure.mid, ()) if not compiler.is_real else get_midpoint(enclosure)


def _evaluate_polynomial(coefficients: list[Value], x: Value) -> Value:
    result = ZERO
    for coefficient in reversed(coefficients):
        result = multiply_values(result, x) + coefficient
    return result


def _run_quadrature(
    expression: UnivariateExpression,
    compiler: IntegrandCompiler,
    enclosures: Sequence[Enclosure],
    goal_bits: int,
    max_depth: int,
    guard_bits: int = _GUARD_BITS,
) -> Enclosure:
    """Return an enclosure of the integral. `enclosures` holds the two limits and then the compiler's constants."""
    flint, evaluation_count = load_flint(), 0
    lower, upper, *constants = map(flint.acb, enclosures)
    environment: Environment = dict(enumerate(constants))
    node_count = summarize_tree(expression.body).node_count * count_inner_evaluations(expression.body)
    evaluation_cost = (2 + node_count) * max(1, goal_bits / BASE_PRECISION_BITS) ** 1.5 / _NODES_PER_OPERATION
    budget = get_current_budget(None)
    if budget is None or (evaluation_limit := int(budget.remaining_operations / 2 / evaluation_cost)) < 1:
        raise PrecisionError("the quadrature did not converge within the work limit")

    errors: list[BaseException] = []

    def evaluate_integrand(z: Enclosure, analytic: bool) -> Enclosure:
        nonlocal evaluation_count
        evaluation_count += 1
        environment[expression.variable] = z
        try:
            return flint.acb(0) if errors else compiler.integrand(environment, analytic)
        except BaseException as error:  # python-flint turns an exception in a callback into a SystemError.
            errors.append(error)
            return flint.acb(0)

    with WorkingPrecision(goal_bits + guard_bits):
        tolerance = flint.arb(2) ** -goal_bits
        enclosure = flint.acb.integral(
            evaluate_integrand,
            lower,
            upper,
            rel_tol=tolerance,
            abs_tol=tolerance,
            eval_limit=evaluation_limit,
            depth_limit=max_depth,
        )
    consume_budget(int(evaluation_count * evaluation_cost))
    if errors:
        raise errors[0]
    return enclosure.real if compiler.is_real and enclosure.is_finite() else enclosure
