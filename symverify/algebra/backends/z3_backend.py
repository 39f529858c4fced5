"""Translate conditions on reals and integers to Z3 and solve them. Runs in a worker process."""

import operator
from functools import reduce
from typing import Any

import z3

from ...limits import MAX_DEGREE
from ...syntax import nodes as n
from ..arithmetic import is_exact, is_integer
from ..budget import Budget, EvaluationError
from ..conditions import normalize_condition
from ..evaluation import evaluate_expression
from ..tree_summary import get_free_symbols, get_symbol_name, is_variable
from .client import solver_task

_RESOURCE_LIMIT = 2_000_000  # Z3's resource count, which is deterministic across machines.
_COMPARISON_OPERATORS = dict(
    zip("=≠<>≤≥", (operator.eq, operator.ne, operator.lt, operator.gt, operator.le, operator.ge), strict=True)
)


@solver_task
def find_model(condition: n.Node, integer_variables: frozenset[str] = frozenset()) -> dict[str, str] | None:
    """Return values that satisfy `condition`, or None if it is unsatisfiable. Fails if Z3 cannot decide."""
    with Budget():
        translator = _Z3Translator(integer_variables)
        formula = translator.translate_statement(condition)
    solver = z3.Solver() if translator.uses_integers else z3.SolverFor("QF_NRA")
    solver.set("rlimit", _RESOURCE_LIMIT)
    solver.add(formula, *translator.definitions)
    outcome = solver.check()
    if outcome == z3.unsat:
        return None
    if outcome != z3.sat or translator.is_relaxed:
        raise NotImplementedError("Z3 did not decide")
    model = solver.model()
    values = {name: model.eval(term, model_completion=True) for name, term in translator.variables.items()}
    return {
        name: value.as_decimal(10).replace("?", "…") if z3.is_algebraic_value(value) else value.as_string()
        for name, value in sorted(values.items())
    }


class _Z3Translator:
    def __init__(self, integer_variables: frozenset[str]) -> None:
        self.integer_variables = integer_variables
        self.uses_integers = bool(integer_variables)
        self.is_relaxed = False
        """Whether a term was abstracted to a free variable, so that only an unsatisfiable result is sound."""
        self.variables: dict[str, Any] = {}
        self.definitions: list[Any] = []
        self._domain_constraints: list[Any] = []  # Conditions for the current relation to be defined.
        self._fresh_variables: dict[n.Node, Any] = {}

    def translate_statement(self, node: n.Node) -> Any:
        """Return the Z3 formula for `node`. Raises `NotImplementedError` for an unsupported node."""
        match node:
            case n.Relation(_, _, modulus):
                self._domain_constraints = []
                relations = [self._translate_relation(*relation, modulus) for relation in node.iter_binary_relations()]
                return z3.And(*relations, *self._domain_constraints)
            case n.Logic("iff", (left, right)):
                return self.translate_statement(left) == self.translate_statement(right)
            case n.Logic(connective, operands):
                combine = {"and": z3.And, "or": z3.Or, "not": z3.Not, "implies": z3.Implies}[connective]
                return combine(*map(self.translate_statement, operands))
        raise NotImplementedError(node)

    def _translate_relation(self, left: n.Node, sign: str, right: n.Node, modulus: n.Node | None) -> Any:
        if sign in "∣∤":
            left, sign, right, modulus = right, "≡" if sign == "∣" else "≢", n.Number("0"), left
        if modulus is None:
            return _COMPARISON_OPERATORS[sign](self._translate_term(left), self._translate_term(right))
        self.uses_integers = True
        is_multiple = z3.IsInt(
            (self._translate_term(left) - self._translate_term(right)) / self._translate_term(modulus)
        )
        return is_multiple if sign in "=≡" else z3.Not(is_multiple)

    def _translate_term(self, node: n.Node) -> Any:
        if (value := _evaluate_rational(node)) is not None:
            return z3.RealVal(str(value))
        match node:
            case _ if is_variable(node):
                name = get_symbol_name(node)
                self.variables[name] = z3.Int(name) if name in self.integer_variables else z3.Real(name)
                return z3.ToReal(self.variables[name]) if name in self.integer_variables else self.variables[name]
            case n.Quantity(argument, unit):
                return self._translate_term(argument) / (100 if unit == "%" else 1)
            case n.Sum(terms):
                return z3.Sum(*map(self._translate_term, terms))
            case n.Negative(operand):
                return -self._translate_term(operand)
            case n.Product(factors):
                return z3.Product(*map(self._translate_term, factors))
            case n.Quotient(numerator, denominator):
                return self._translate_quotient(self._translate_term(numerator), self._translate_term(denominator))
            case n.Power(base, exponent) if (power := _evaluate_rational(exponent)) is not None and abs(
                power.numerator
            ) <= 4 * MAX_DEGREE:
                root = self._translate_root(base, int(power.denominator))
                power_term = _make_power(root, abs(int(power.numerator)))
                return power_term if power >= 0 else self._translate_quotient(z3.RealVal(1), power_term)
            case n.Call("sqrt", (radicand,)):
                return self._translate_root(radicand, 2)
            case n.Call("root", (radicand, degree)) if (
                is_integer(degree_value := _evaluate_rational(degree)) and degree_value > 0
            ):
                return self._translate_root(radicand, int(degree_value))
            case n.Call("abs", (argument,)):
                term = self._translate_term(argument)
                return z3.If(term >= 0, term, -term)
            case n.Call("max" | "min" as name, args):
                return reduce(
                    lambda left, right: z3.If((left > right) == (name == "max"), left, right),
                    map(self._translate_term, args),
                )
            case n.Call("floor" | "ceil" as name, (argument,)):
                self.uses_integers, sign = True, 1 if name == "floor" else -1
                return sign * z3.ToReal(z3.ToInt(sign * self._translate_term(argument)))
            case n.Call("sgn", (argument,)):
                term = self._translate_term(argument)
                return z3.If(term > 0, z3.RealVal(1), z3.If(term < 0, z3.RealVal(-1), z3.RealVal(0)))
            case n.Cases(values, conditions):
                return self._translate_cases(values, conditions)
            case n.Symbol("pi" | "e"):
                self.is_relaxed = True
                constant, approximation = (
                    self._fresh_variables.setdefault(node, z3.FreshReal()),
                    float(evaluate_expression(node)),
                )
                self.definitions += [constant > approximation - 1e-9, constant < approximation + 1e-9]
                return constant
            case n.Apply() | n.Indexed() | n.Call("sin" | "cos" | "exp" | "atan"):
                self.is_relaxed = True
                return self._fresh_variables.setdefault(node, z3.FreshReal())
        raise NotImplementedError(node)

    def _translate_cases(self, values: tuple[n.Node, ...], conditions: tuple[n.Node, ...]) -> Any:
        outer_constraints, term, is_defined = self._domain_constraints, z3.RealVal(0), z3.BoolVal(False)
        for value, condition in zip(reversed(values), reversed(conditions), strict=True):
            applies = (
                z3.BoolVal(True)
                if isinstance(condition, n.Blank)
                else self.translate_statement(normalize_condition(condition))
            )
            self._domain_constraints = []
            term = z3.If(applies, self._translate_term(value), term)
            is_defined = z3.If(applies, z3.And(*self._domain_constraints), is_defined)
        self._domain_constraints = [*outer_constraints, is_defined]
        return term

    def _translate_quotient(self, numerator: Any, denominator: Any) -> Any:
        self._domain_constraints.append(denominator != 0)
        return numerator / denominator

    def _translate_root(self, radicand: n.Node, degree: int) -> Any:
        term = self._translate_term(radicand)
        if degree == 1:
            return term
        if degree > MAX_DEGREE:
            raise NotImplementedError("the degree is too high")
        root = self._fresh_variables.setdefault(n.Call("root", (radicand, n.Number(str(degree)))), z3.FreshReal())
        if degree % 2:
            self.definitions.append(_make_power(root, degree) == term)
        else:
            self.definitions.append(z3.Implies(term >= 0, z3.And(root >= 0, _make_power(root, degree) == term)))
            self._domain_constraints.append(term >= 0)
        return root


def _make_power(term: Any, power: int) -> Any:
    return z3.Product(*[term] * power) if power else z3.RealVal(1)


def _evaluate_rational(node: n.Node) -> Any:
    try:
        return value if not get_free_symbols(node) and is_exact(value := evaluate_expression(node)) else None
    except EvaluationError:
        return None
