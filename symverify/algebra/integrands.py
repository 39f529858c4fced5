"""Compile an integrand to a function on complex balls, in the form that Arb's quadrature requires.

The function takes the balls of the integration variables and the flag `analytic`. If the flag is set, the result must
be non-finite unless the integrand is holomorphic on the ball. Otherwise the ball lies on the integration path.
"""

import operator
from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any

from ..syntax import nodes as n
from ..syntax.vocabulary import HYPERBOLIC, TRIGONOMETRIC
from .arithmetic import Value, get_euler_number, is_exact, is_integer, is_real
from .ball import Enclosure, load_flint
from .budget import UndefinedValueError, UnsupportedError
from .conditions import normalize_condition
from .polys.univariate import UnivariateExpression
from .tree_summary import Degrees, contains_kind, get_free_symbols, make_difference

Environment = dict[Hashable, Enclosure]
"""Maps the name of each variable, and the index of each constant, to its `acb`."""
Integrand = Callable[[Environment, bool], Enclosure]

_MEROMORPHIC_METHODS = {name: name for name in (*TRIGONOMETRIC, *HYPERBOLIC, "exp", "erf", "erfc")} | {"Gamma": "gamma"}
_PIECEWISE_METHODS = {name: f"real_{name}" for name in ("abs", "sgn", "floor", "ceil", "max", "min")}
_RECIPROCAL_FUNCTIONS = {"acot": "atan", "asec": "acos", "acsc": "asin", "acoth": "atanh"}
_REAL_DOMAINS: dict[str, tuple[int | None, int | None]] = {
    "log": (0, None),
    "sqrt": (0, None),
    "asin": (-1, 1),
    "acos": (-1, 1),
    "atanh": (-1, 1),
    "acosh": (1, None),
}
"""The rest of the real axis is the branch cut."""
_INNER_NODE_COUNT = 24
_ONE = n.Number("1")


def _make_non_finite() -> Enclosure:
    return load_flint().acb("nan", "nan")


class IntegrandCompiler:
    """Compile `expression` to `integrand`. Raises `UnsupportedError` if a subtree has no ball extension.

    With `estimate_inner_integrals`, a nested integral uses a fixed Gauss-Legendre rule, which has no error bound.
    """

    def __init__(self, expression: UnivariateExpression, estimate_inner_integrals: bool = False) -> None:
        if contains_kind(expression.body, Degrees):
            raise UnsupportedError("an integrand with degrees is not supported")
        self._expression, self._estimate_inner_integrals = expression, estimate_inner_integrals
        self._variables = {expression.variable}
        self._is_piecewise = False
        self.constants: list[Value] = []
        self.is_real = True
        """Whether all constants are real. Every subtree must then be real on the integration path."""
        self.integrand = self._compile_node(expression.body)
        if self._is_piecewise and not self.is_real:
            raise UnsupportedError("a piecewise function of a complex argument has no holomorphic extension")

    def _compile_node(self, node: n.Node) -> Integrand:
        if self._is_constant(node):
            index = len(self.constants)
            self.constants.append(self._expression.evaluate_constant(node))
            self.is_real = self.is_real and is_real(self.constants[-1])
            return lambda environment, analytic: environment[index]
        match node:
            case n.Symbol(name):
                return lambda environment, analytic: environment[name]
            case n.Negative(operand):
                return self._compile_unary(lambda z, analytic: -z, operand)
            case n.Sum(terms):
                return reduce(_combine_with(operator.add), map(self._compile_node, terms))
            case n.Product(factors):
                return reduce(_combine_with(operator.mul), map(self._compile_node, factors))
            case n.Quotient(numerator, denominator):
                return _combine_with(operator.truediv)(self._compile_node(numerator), self._compile_node(denominator))
            case n.Power(base, exponent):
                return self._compile_power(base, exponent)
            case n.Call(name, arguments):
                return self._compile_call(name, arguments)
            case n.Cases(values, conditions):
                return self._compile_cases(values, conditions)
            case n.Integral(body, n.Symbol(name), n.Node() as lower, n.Node() as upper) if (
                self._estimate_inner_integrals and name not in self._variables
            ):
                return self._compile_inner_integral(body, name, lower, upper)
        raise UnsupportedError("this integrand is not supported")

    def _is_constant(self, node: n.Node) -> bool:
        return self._variables.isdisjoint(get_free_symbols(node))

    def _compile_unary(self, function: Callable[[Enclosure, bool], Enclosure], argument: n.Node) -> Integrand:
        inner = self._compile_node(argument)

        def evaluate_unary(environment: Environment, analytic: bool) -> Enclosure:
            # A bounded function maps a non-finite ball to a finite one, which would hide the singularity.
            z = inner(environment, analytic)
            return function(z, analytic) if z.is_finite() else z

        return evaluate_unary

    def _compile_call(self, name: str, arguments: tuple[n.Node, ...]) -> Integrand:
        match name, arguments:
            case "log", (argument, base):
                return self._compile_node(n.Quotient(n.Call("ln", (argument,)), n.Call("ln", (base,))))
            case "root", (radicand, degree):
                return self._compile_power(radicand, n.Quotient(_ONE, degree))
            case "sqrt", (n.Power(base, n.Number("2")),) if not contains_kind(base, "i"):
                return self._compile_call("abs", (base,))  # A root needs far more bisections at each zero.
            case "ln", (_,):
                return self._compile_call("log", arguments)
            case _, (argument,) if name in _RECIPROCAL_FUNCTIONS:
                return self._compile_call(_RECIPROCAL_FUNCTIONS[name], (n.Quotient(_ONE, argument),))
            case _, (argument,) if name in _MEROMORPHIC_METHODS:
                method = getattr(load_flint().acb, _MEROMORPHIC_METHODS[name])
                return self._compile_unary(lambda z, analytic: method(z), argument)
            case _, (argument,) if name in _REAL_DOMAINS:
                return self._compile_unary(
                    lambda z, analytic: (
                        getattr(z, name)() if self._check_branch_cut(name, z, analytic) else _make_non_finite()
                    ),
                    argument,
                )
            case "atan" | "asinh", (argument,):

                def apply_function(z: Enclosure, analytic: bool) -> Enclosure:
                    touches_cut = z.real.contains(0) and not abs(z.imag) < 1
                    return _make_non_finite() if touches_cut else getattr(z, name)()

                return self._compile_unary(apply_function, argument)
            case "max" | "min", (first, *others) if others:
                self._is_piecewise = True
                left = self._compile_node(first)
                right = self._compile_call(name, tuple(others)) if others[1:] else self._compile_node(others[0])
                return lambda environment, analytic: getattr(left(environment, analytic), _PIECEWISE_METHODS[name])(
                    right(environment, analytic), analytic=analytic
                )
            case _, (argument,) if name in _PIECEWISE_METHODS:
                self._is_piecewise, method = True, getattr(load_flint().acb, _PIECEWISE_METHODS[name])
                return self._compile_unary(lambda z, analytic: method(z, analytic=analytic), argument)
        raise UnsupportedError(f"{name} is not supported in an integrand")

    def _check_branch_cut(self, name: str, z: Enclosure, analytic: bool) -> bool:
        """Return whether the function `name` may be applied to `z`. Raises `UndefinedValueError` outside its domain."""
        low, high = _REAL_DOMAINS[name]
        if analytic:
            return not z.imag.contains(0) or (z.real > low and (high is None or z.real < high))
        if self.is_real and (z.real < low or (high is not None and z.real > high)):
            raise UndefinedValueError("the integrand is not real on the whole interval")
        return True

    def _compile_power(self, base: n.Node, exponent: n.Node) -> Integrand:
        if self._is_constant(base) and self._expression.evaluate_constant(base) is get_euler_number():
            return self._compile_call("exp", (exponent,))
        power: Value = self._expression.evaluate_constant(exponent) if self._is_constant(exponent) else None
        if is_integer(power):
            integer_power = int(power)
            return self._compile_unary(lambda z, analytic: z**integer_power, base)
        compiled_base, compiled_exponent = self._compile_node(base), self._compile_node(exponent)
        is_odd_root = is_exact(power) and power.denominator % 2 == 1

        def evaluate_power(environment: Environment, analytic: bool) -> Enclosure:
            z, w, sign = compiled_base(environment, analytic), compiled_exponent(environment, analytic), 1
            if is_odd_root and self.is_real:
                sign = z.real_sgn(analytic=analytic) if power.numerator % 2 else 1
                z = z.real_abs(analytic=analytic)
            if not (z.is_finite() and w.is_finite() and self._check_branch_cut("log", z, analytic or not self.is_real)):
                return _make_non_finite()
            if z.contains(0) and w.real >= 0 and z.abs_upper() < 1:  # Arb's power is non-finite at zero.
                return load_flint().acb(load_flint().arb(0, (z.abs_upper() ** w.real.lower()).upper()))
            return sign * z**w

        return evaluate_power

    def _compile_cases(self, values: tuple[n.Node, ...], conditions: tuple[n.Node, ...]) -> Integrand:
        self._is_piecewise = True
        cases = [
            (self._compile_node(value), self._compile_inequalities(condition))
            for value, condition in zip(values, conditions, strict=True)
        ]

        def evaluate_cases(environment: Environment, analytic: bool) -> Enclosure:
            candidates = []
            for value, differences in cases:
                margins = [difference(environment, analytic).real for difference in differences]
                if any(margin < 0 for margin in margins):
                    continue
                candidates.append(value(environment, analytic))
                if all(margin > 0 for margin in margins):
                    break
                if analytic:
                    return _make_non_finite()
            if not candidates:
                raise UndefinedValueError("no case applies")
            return reduce(load_flint().acb.union, candidates)

        return evaluate_cases

    def _compile_inequalities(self, condition: n.Node) -> list[Integrand]:
        """Return functions that are all positive in the interior of the region where `condition` holds."""
        if isinstance(condition, n.Blank):
            return []
        condition = normalize_condition(condition)
        match condition:
            case n.Logic("and", operands):
                return [difference for operand in operands for difference in self._compile_inequalities(operand)]
            case n.Relation((left, right), ("<" | "≤",)) | n.Relation((right, left), (">" | "≥",)):
                return [self._compile_node(make_difference(right, left))]
        raise UnsupportedError("a case of an integrand must be a conjunction of inequalities")

    def _compile_inner_integral(self, body: n.Node, variable: str, lower: n.Node, upper: n.Node) -> Integrand:
        compiled_lower, compiled_upper = self._compile_node(lower), self._compile_node(upper)
        self._variables.add(variable)
        integrand = self._compile_node(body)
        self._variables.remove(variable)
        rule: list[Any] = []

        def estimate_integral(environment: Environment, analytic: bool) -> Enclosure:
            if not rule:
                find_node = load_flint().arb.legendre_p_root
                rule.extend(find_node(_INNER_NODE_COUNT, index, weight=True) for index in range(_INNER_NODE_COUNT))
            start = compiled_lower(environment, analytic)
            half_width = (compiled_upper(environment, analytic) - start) / 2
            return half_width * sum(
                weight * integrand(environment | {variable: start + half_width * (node + 1)}, analytic)
                for node, weight in rule
            )

        return estimate_integral


def count_inner_evaluations(body: n.Node) -> int:
    """Return an upper bound on the evaluations of one subtree in one evaluation of the integrand `body`."""
    return int(_INNER_NODE_COUNT ** sum(isinstance(node, n.Integral) for node in body.walk()))


def _combine_with(
    operation: Callable[[Enclosure, Enclosure], Enclosure],
) -> Callable[[Integrand, Integrand], Integrand]:
    return lambda left, right: (
        lambda environment, analytic: operation(left(environment, analytic), right(environment, analytic))
    )
