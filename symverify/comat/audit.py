"""Audit a CoMAT formalisation, automating the checks that the CoMAT paper leaves to human readers."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ..algebra.arithmetic import Value, equals_integer, format_value, is_real
from ..algebra.budget import Budget, EvaluationError
from ..algebra.entailment import is_satisfiable
from ..algebra.evaluation import evaluate_expression
from ..algebra.rounding import is_reduced_number
from ..algebra.tree_summary import (
    Degrees,
    Percent,
    WithUnit,
    contains_kind,
    get_free_symbols,
    get_symbol_name,
    is_variable,
)
from ..extraction.comat import Formalisation
from ..extraction.numbers import find_numbers, get_allowed_numbers
from ..report_data import Finding
from ..syntax import nodes as n
from ..verdicts import Check, Code
from .solver import ConstraintModel

_SCALE_FACTORS = (1, 100, 60, 12, 1000)  # the answer may be a percentage, or in another unit
_RELATIVE_TOLERANCE = 0.01


def audit_formalisation(formalisation: Formalisation, problem: str, answer: n.Node | None) -> list[Finding]:
    """Return the findings on the symbols, facts, goal and answer of `formalisation`.

    `answer` is the value of the stated answer; for an option letter, it is the content of that option.
    """
    findings = [*_find_undefined_symbols(formalisation, problem), *_find_ungrounded_facts(formalisation, problem)]
    try:
        with Budget():
            model = ConstraintModel(formalisation)
            findings += _check_consistency(model)
            findings += _check_goal(formalisation, model, answer)
    except EvaluationError as error:
        findings.append(Finding("goal", error.to_check()))
    return findings


def _find_undefined_symbols(formalisation: Formalisation, problem: str) -> Iterator[Finding]:
    if "definitions" not in formalisation.sections:
        return
    known_stems = set(re.findall(r"[^\W\d_]+", f"{formalisation.sections['definitions']} {problem}".lower()))
    formulas_by_stage = {
        "rules": [formula for entry in formalisation.rules for formula in entry.formulas],
        "facts": [formula for entry in formalisation.facts for formula in entry.formulas],
        "goal": list(formalisation.goal.conditions if formalisation.goal else ()),
    }
    for stage, formulas in formulas_by_stage.items():
        for formula in formulas:
            bound_symbols = {
                symbol
                for subnode in formula.walk()
                if isinstance(subnode, n.Quantified)
                for symbol in get_free_symbols(subnode.binder)
            }
            introduced_symbols = (
                get_free_symbols(formula.children()[0]) if isinstance(formula, n.Relation | n.Logic) else frozenset()
            )
            phrases = {get_symbol_name(subnode) for subnode in formula.walk() if isinstance(subnode, n.Word)}
            known_stems |= {
                _get_symbol_stem(symbol) for symbol in introduced_symbols if stage == "rules" or symbol[-1] != "("
            }
            for symbol in sorted(get_free_symbols(formula) - bound_symbols - phrases):
                if (stem := _get_symbol_stem(symbol)) and stem not in known_stems:
                    known_stems.add(stem)
                    yield Finding(
                        stage, Check(Code.UNDEFINED_SYMBOL, f"{symbol.rstrip('(_')} is used but never defined")
                    )


def _get_symbol_stem(symbol: str) -> str:
    match = re.match(r"[a-zA-Z]*", symbol)
    return match[0].lower() if match else ""


def _find_ungrounded_facts(formalisation: Formalisation, problem: str) -> Iterator[Finding]:
    allowed_numbers = get_allowed_numbers(find_numbers(problem))
    for entry in formalisation.facts if problem else ():
        is_derived = any(isinstance(formula, n.Relation) and len(formula.signs) > 1 for formula in entry.formulas)
        if not is_derived and (ungrounded_numbers := sorted(find_numbers(entry.text) - allowed_numbers)):
            yield Finding(
                "facts",
                Check(
                    Code.UNGROUNDED,
                    f"{format_value(ungrounded_numbers[0])} is not in the problem: “{entry.text[:100]}”",
                ),
            )


def _check_consistency(model: ConstraintModel) -> Iterator[Finding]:
    if model.conflicting_equations:
        is_ambiguous = model.has_guessed_predicate or any(
            contains_kind(equation, WithUnit, Percent, Degrees, n.Word, n.Apply) or "." in str(equation)
            for equation in model.conflicting_equations
        )
        reason = f"{' and '.join(map(str, model.conflicting_equations))} cannot all hold"
        # A symbol that is assigned two values denotes two different quantities.
        is_symbol_reused = len({equation.operands[0] for equation in model.conflicting_equations}) < len(
            model.conflicting_equations
        ) or any(
            is_variable(left) and get_free_symbols(left) <= get_free_symbols(right)
            for left, right in (equation.operands for equation in model.conflicting_equations)
        )
        yield Finding(
            "facts", Check(Code.OTHER_READING if is_ambiguous or is_symbol_reused else Code.INCONSISTENT, reason)
        )
        return
    with suppress(EvaluationError):
        if (conditions := model.build_algebraic_conditions()) and not is_satisfiable(conditions):
            yield Finding(
                "facts",
                Check(Code.OTHER_READING, f"unless they are separate cases, these cannot all hold: {conditions}"),
            )
        elif model.equations:
            yield Finding(
                "facts", Check(Code.CONSISTENT, "no conflict was found among the equations of the rules and facts")
            )


def _check_goal(formalisation: Formalisation, model: ConstraintModel, answer: n.Node | None) -> Iterator[Finding]:
    target = formalisation.goal and formalisation.goal.target
    if not target or not get_free_symbols(target):
        yield Finding(
            "goal",
            Check(Code.UNDETERMINED, "the goal is not a formula, so the formalisation cannot be solved by itself"),
        )
        return
    values = [] if model.conflicting_equations or isinstance(target, n.Listing) else model.solve_for(target)
    if not values:
        assigned_symbols = {symbol for equation in model.equations for symbol in get_free_symbols(equation.operands[0])}
        missing_symbols = ", ".join(sorted(get_free_symbols(target, *model.equations) - assigned_symbols)[:3])
        reason = f"the rules and facts, as far as they are formulas, do not determine {target}"
        yield Finding(
            "goal", Check(Code.UNDETERMINED, reason + (missing_symbols and f"; nothing gives {missing_symbols}"))
        )
        return
    solution_text = f"the rules and facts give {target} = {' or '.join(map(format_value, values))}"
    yield Finding("goal", Check(Code.PROVED, solution_text))
    if answer is None or get_free_symbols(answer) or not is_real(stated_value := evaluate_expression(answer)):
        return
    if any(_matches_stated_value(value, stated_value) for value in values):
        yield Finding("answer", Check(Code.FOLLOWS, f"{solution_text}, which is the answer"))
    else:
        is_directly_assigned = any(
            get_symbol_name(left) == get_symbol_name(target) and is_reduced_number(right)
            for left, right in (equation.operands for equation in model.equations)
        ) or values == [0]
        # A derivation that reaches the value and continues may be converting its unit.
        execution_numbers = find_numbers(formalisation.sections.get("execution", ""))
        may_be_converted = not execution_numbers.isdisjoint(values) and (
            abs(stated_value) in execution_numbers or contains_kind(answer, WithUnit)
        )
        is_unambiguous = (
            is_variable(target)
            and is_reduced_number(answer)
            and not any(contains_kind(node, Percent, Degrees) for node in (answer, *model.equations))
            and not may_be_converted
            and not is_directly_assigned
            and not model.has_guessed_predicate
        )
        yield Finding(
            "answer",
            Check(
                Code.ANSWER_MISMATCH if is_unambiguous else Code.OTHER_READING,
                f"{solution_text}, but the answer is {answer}",
            ),
        )


def _matches_stated_value(value: Value, stated_value: Value) -> bool:
    is_rounded_to_integer = equals_integer(stated_value) and abs(value - stated_value) < 1
    return bool(
        is_rounded_to_integer
        or any(
            abs(unscaled * scale - reference) <= abs(reference) * _RELATIVE_TOLERANCE
            for scale in _SCALE_FACTORS
            for unscaled, reference in ((value, stated_value), (stated_value, value))
        )
    )
