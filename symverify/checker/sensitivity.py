"""Measure how much of the problem's data a confirmed derivation uses to reach the answer.

The result is an optimisation target, so dependencies are tested and not inferred. Each number of the problem is
perturbed in turn and the derivation is evaluated again. A derivation gets no credit if it contains a number of the
problem that does not affect the answer, or if it introduces arbitrary constants.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import tee
from typing import NamedTuple

from ..algebra.arithmetic import Value, are_equal, is_integer, is_real
from ..algebra.budget import EvaluationError, UnsupportedError, consume_budget
from ..algebra.evaluation import evaluate_expression, make_literal
from ..algebra.identity_testing import list_variables, make_generic_point
from ..algebra.polys.equation_system import EquationSystem
from ..algebra.rounding import is_reduced_number
from ..algebra.tree_summary import Percent, contains_kind, get_free_symbols, is_variable, make_difference
from ..extraction.claims import PROBLEM_STEP
from ..extraction.numbers import find_numbers, get_percentage_forms
from ..syntax import nodes as n
from ..syntax.numerals import parse_numeral_value
from ..syntax.vocabulary import NUMBER_WORDS
from .grounding import get_numeral_values
from .relations import BinaryRelation, extract_roots
from .results import AnalysisResult
from .similarity import has_same_value

_IMPLIED_CONSTANTS = {
    r"twice|double|hal[fv]|pair|couple|both": "2 1/2",
    r"triple|thrice|third": "3",
    r"quarter|fourth|quadruple": "4 1/4 25",
    r"fifth|nickel|weekday": "5 1/20",
    r"dozen|year|annual|month|inch|f[eo]{2}t": "12",
    r"week|daily": "7",
    r"hour|minute|second": "60",
    r"\bday": "24",
    r"%|cent|dime|decade": "100 10",
    r"kilo|\bk[mg]\b|lit(?:er|re)|thousand": "1000",
    r"angle|degree|circ": "90 180 360",
    **{rf"\b{word}\b": str(value) for word, value in NUMBER_WORDS.items()},
}
"""Maps a pattern of words in a problem to the constants that those words imply."""
_PERCENTAGE = re.compile(r"[\w.-]{1,20}(?= ?(?:\\?%|per ?cent))")
_FREE_CONSTANTS = (1, 2)
_MAX_FREE_CONSTANTS, _MAX_CONSTANTS, _MAX_CALCULATIONS = 2, 6, 60
_DEFAULT_PROPORTION = 0.6
"""The proportion reported if there is no problem, or if it has no numbers."""


@dataclass(slots=True, eq=False)
class _Calculation:
    """An expression that a confirmed derivation evaluates, with the equations that it uses."""

    expression: n.Node
    equations: list[n.Node]
    result: n.Node
    inputs: dict[Value, "_Calculation"]
    """The earlier calculation that produced each intermediate number."""
    solution_equations: list[n.Node]
    """Those of `equations` that the solution states, as opposed to the problem."""
    values: dict[Value | None, Value] = field(default_factory=dict)
    """The cached value for each perturbed number. The key None holds the unperturbed value."""


class AnswerSources(NamedTuple):
    """The inputs of the calculation that leads to one component of an answer."""

    problem_numbers: set[Value]
    operand_counts: Counter[Value]
    """How often the solution's formulas use each number of the problem, and each constant that the problem implies."""


class SensitivityAnalysis:
    """Find the numbers of a problem that affect the answer, by perturbing them."""

    def __init__(self, problem: str, results: Sequence[AnalysisResult]) -> None:
        self._problem_numbers = find_numbers(problem) - {0}
        self._percentage_forms = {
            form: (value, index)
            for value in find_numbers(" ".join(_PERCENTAGE.findall(problem))) - {0}
            for index, form in enumerate(get_percentage_forms(value))
            if index < 6
        }
        self._problem, self._results = problem.lower(), results

    def trace_sources(self, answer: n.Node) -> list[AnswerSources]:
        """Return the sources of each component of `answer`, or [] if a component has no confirmed calculation."""
        if isinstance(answer, n.Relation) and is_variable(answer.operands[0]):
            answer = answer.operands[-1]
        components = answer.children() if isinstance(answer, n.Listing | n.Logic | n.Tuple) else [answer]
        all_sources = []
        for component, calculations in zip(components, tee(self._iter_calculations(), len(components)), strict=True):
            component = component.operands[-1] if isinstance(component, n.Relation) else component
            calculation = next(
                (calculation for calculation in calculations if _matches_result(component, calculation.result)), None
            )
            if not (sources := calculation and self._trace_calculation(calculation)):
                return []
            all_sources.append(sources)
        return all_sources

    def compute_proportion(self, all_sources: Sequence[AnswerSources]) -> float | None:
        """Return the lowest proportion of the problem's numbers that an answer component uses, or None if it is 0."""
        if not all_sources:
            return None
        if not self._problem.strip() or not self._problem_numbers:
            return _DEFAULT_PROPORTION
        return min(len(sources.problem_numbers) for sources in all_sources) / len(self._problem_numbers) or None

    def _iter_calculations(self) -> Iterator[_Calculation]:
        calculations_by_result: dict[Value, _Calculation] = {}
        current: _Calculation | None = None
        for result in self._results:
            relation = result.relation
            if relation is None or not relation.is_equation or not result.check or len(relation.chain.sides) == 1:
                current = None
                continue
            premises = [fact for fact in result.premises if fact.is_equation]
            if relation.chain.roots:
                roots = extract_roots(relation.chain.roots)
                yield from (
                    self._build_calculation(root.operands[0], premises, root.operands[1], calculations_by_result)
                    for root in roots
                )
                continue
            if current and relation.is_continuation:
                continuation = self._build_calculation(current.expression, premises, relation.right, {})
                current = _Calculation(
                    current.expression,
                    current.equations + continuation.equations,
                    relation.right,
                    current.inputs,
                    current.solution_equations + continuation.solution_equations,
                )
            elif is_reduced_number(relation.left) or contains_kind(relation.left, n.Iterated, n.Integral):
                continue
            else:
                current = self._build_calculation(relation.left, premises, relation.right, calculations_by_result)
            yield current
            if is_reduced_number(relation.right):
                for subnode in relation.right.walk():
                    if isinstance(subnode, n.Number) and not contains_kind(relation.right, n.Quotient):
                        calculations_by_result.setdefault(parse_numeral_value(subnode.text), current)

    @staticmethod
    def _build_calculation(
        expression: n.Node,
        premises: list[BinaryRelation],
        result: n.Node,
        calculations_by_result: dict[Value, _Calculation],
    ) -> _Calculation:
        equations = [make_difference(premise.left, premise.right) for premise in premises]
        solution_equations = [
            equation
            for equation, premise in zip(equations, premises, strict=True)
            if premise.claim.step != PROBLEM_STEP
        ]
        combined = n.Listing((expression, *equations))
        values = (
            _list_numeral_values(combined)
            if calculations_by_result and not get_numeral_values(combined).isdisjoint(calculations_by_result)
            else []
        )
        inputs = {value: calculations_by_result[value] for value in values if value in calculations_by_result}
        return _Calculation(expression, equations, result, inputs, solution_equations)

    def _trace_calculation(self, final_calculation: _Calculation) -> AnswerSources | None:
        calculations = [final_calculation]
        for calculation in calculations:
            calculations += [dependency for dependency in calculation.inputs.values() if dependency not in calculations]
            if len(calculations) > _MAX_CALCULATIONS:
                return None
        input_values = [
            value
            for calculation in calculations
            for value in _list_numeral_values(n.Listing((calculation.expression, *calculation.equations)))
            if value not in calculation.inputs
        ]
        if not self._problem_numbers:
            self._problem_numbers = set(input_values) if not self._problem.strip() else set()
        used_numbers = {source for value in input_values if (source := self._get_source_number(value)) is not None}
        constants = [value for value in input_values if self._get_source_number(value) is None]
        free_constants = [value for value in constants if not _is_implied_constant(value, self._problem)]
        if (
            len(free_constants) > _MAX_FREE_CONSTANTS
            or len(constants) > _MAX_CONSTANTS
            or not set(free_constants) <= set(_FREE_CONSTANTS)
        ):
            return None
        with suppress(EvaluationError):
            if not any(
                are_equal(
                    self._evaluate_perturbed(final_calculation, value),
                    self._evaluate_perturbed(final_calculation, None),
                )
                for value in used_numbers
            ):
                operands = [
                    value
                    for calculation in calculations
                    for value in _list_numeral_values(
                        n.Listing((calculation.expression, *calculation.solution_equations))
                    )
                    if value not in calculation.inputs and value not in free_constants
                ]
                is_fabricated = not self._problem.strip() or any(
                    _has_cancelling_term(calculation.expression) for calculation in calculations
                )
                return AnswerSources(used_numbers, Counter(() if is_fabricated else operands))
        return None

    def _get_source_number(self, value: Value) -> Value | None:
        return value if value in self._problem_numbers else self._percentage_forms.get(value, (None,))[0]

    def _evaluate_perturbed(self, calculation: _Calculation, perturbed_number: Value | None) -> Value:
        """Return the value of `calculation` with `perturbed_number` slightly increased, or unperturbed for None."""
        if perturbed_number not in calculation.values:
            consume_budget(50)

            def perturb_numeral(subnode: n.Node) -> n.Node:
                if not isinstance(subnode, n.Number) or perturbed_number is None:
                    return subnode
                value = parse_numeral_value(subnode.text)
                if value in calculation.inputs:
                    dependency = calculation.inputs[value]
                    return make_literal(
                        value
                        + _require_real(
                            self._evaluate_perturbed(dependency, perturbed_number)
                            - self._evaluate_perturbed(dependency, None)
                        )
                    )
                return (
                    make_literal(value + (1 if is_integer(value) else value / 7))
                    if self._get_source_number(value) == perturbed_number
                    else subnode
                )

            expression, *equations = (
                n.rewrite_tree(node, perturb_numeral) for node in (calculation.expression, *calculation.equations)
            )
            calculation.values[perturbed_number] = _evaluate_with_equations(expression, equations)
        return calculation.values[perturbed_number]


def _has_cancelling_term(expression: n.Node) -> bool:
    """Return whether `expression` makes a constant by dividing a subexpression by itself, as in 13/13."""
    return any(isinstance(node, n.Quotient) and len(set(node.children())) == 1 for node in expression.walk())


def _is_implied_constant(value: Value, problem: str) -> bool:
    return any(
        re.search(pattern, problem)
        for pattern, constants in _IMPLIED_CONSTANTS.items()
        if str(value) in constants.split()
    )


def _require_real(value: Value) -> Value:
    if not is_real(value):
        raise UnsupportedError("the value is not real")
    return value


def _evaluate_with_equations(expression: n.Node, equations: list[n.Node]) -> Value:
    """Return the value of `expression` under `equations`.

    If they do not determine it, return a surrogate value that changes whenever they do.
    """
    system = EquationSystem()
    for equation in equations:
        system = system.add_equation(equation, n.Number("0"), 0).system
    if (value := system.get_constant_value(expression, set())) is not None:
        return value
    combined = n.Sum((expression, *equations))
    return evaluate_expression(combined, make_generic_point(list_variables(combined), 0))


def _list_numeral_values(node: n.Node) -> list[Value]:
    """Return the value of each numeral in `node`, except 0 and the exponents of expressions with unknowns."""
    subnodes = node.walk()
    exponent_ids = {
        id(subnode.exponent) for subnode in subnodes if isinstance(subnode, n.Power) and get_free_symbols(subnode.base)
    }
    numeral_texts = (
        subnode.text for subnode in subnodes if isinstance(subnode, n.Number) and id(subnode) not in exponent_ids
    )
    return [parse_numeral_value(text) for text in numeral_texts if text != "0" and text.replace(".", "").isdigit()]


def _matches_result(answer: n.Node, result: n.Node) -> bool:
    if get_free_symbols(answer) != get_free_symbols(result):
        return False
    with suppress(EvaluationError):
        if get_free_symbols(answer) or contains_kind(answer, n.PlusMinus):
            return has_same_value(answer, result)
        answer_value, result_value = evaluate_expression(answer), evaluate_expression(result)
        is_equal_as_percentage = contains_kind(n.Listing((answer, result)), Percent) and (
            are_equal(answer_value * 100, result_value) or are_equal(result_value * 100, answer_value)
        )
        return are_equal(answer_value, result_value) or is_equal_as_percentage
    return answer == result
