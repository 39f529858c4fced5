"""Diagnosis of why a response does not match the gold answer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from ..algebra.answer_components import split_components
from ..algebra.arithmetic import Value, are_equal, format_value, is_integer, is_real
from ..algebra.budget import Budget, EvaluationError
from ..algebra.evaluation import evaluate_expression
from ..algebra.tree_summary import Percent, contains_kind, is_variable
from ..extraction.answer.markers import find_visible_span
from ..extraction.multiple_choice import Options
from ..extraction.numbers import find_numbers, get_allowed_numbers
from ..forms import Form
from ..grading.answer_parser import parse_answer
from ..grading.grader import Gold, extract_gold_text, grade
from ..grading.text_comparison import compare_answer_texts
from ..symbols.assumptions import Assuming
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..verdicts import Check, Code

if TYPE_CHECKING:
    from .report import Report


class Cause(StrEnum):
    """The causes of a wrong or missing answer (docs/grading.md). The first four are proved; the others are
    heuristic.
    """

    ARITHMETIC_SLIP = "arithmetic-slip"
    ALGEBRA_SLIP = "algebra-slip"
    MISCOPIED = "miscopied"
    UNFINISHED = "unfinished"
    ROUNDING = "rounding"
    SIGN = "sign"
    SCALE = "scale"
    RECIPROCAL = "reciprocal"
    MISSING_PARTS = "missing-parts"
    EXTRA_PARTS = "extra-parts"
    PASSED_THE_GOLD = "passed-the-gold"
    UNGROUNDED = "ungrounded"
    SETUP = "setup"
    UNCHECKED = "unchecked"
    EMPTY = "empty"
    CUT_OFF = "cut-off"
    UNCOMMITTED = "uncommitted"


PROVED_CAUSES = (Cause.ARITHMETIC_SLIP, Cause.ALGEBRA_SLIP, Cause.MISCOPIED, Cause.UNFINISHED)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """The result of `explain`: the grade and, for a wrong or missing answer, its cause and evidence."""

    grade: Check
    cause: Cause | None = None
    """None if the answer is right, or could not be graded."""
    evidence: str = ""
    step: int | None = None
    """The zero-based index of the step that contains the evidence."""


CandidateCause = tuple[Cause, str, int | None]

_CAUSE_BY_CODE = {
    Code.FALSE_ARITHMETIC: Cause.ARITHMETIC_SLIP,
    Code.FALSE_FACT: Cause.ARITHMETIC_SLIP,
    Code.ANSWER_MISMATCH: Cause.MISCOPIED,
}
_SCALE_FACTORS = (10, 60, 100, 1000, 3600, 10**4, 10**5, 10**6)
_MAX_COMPONENTS = 12
_SHORT_RESPONSE_CHARS = 100  # no token limit truncates a response this short


def explain(
    response: str,
    gold: Gold,
    problem: str | None = None,
    options: Options | None = None,
    *,
    exact: bool = False,
    tolerance: float | None = None,
    form: Form | str | None = None,
    assuming: Assuming = None,
) -> Diagnosis:
    """Grade a response and, unless it is correct, find the most likely cause.

    Args:
        response: A full response, or only its final answer.
        gold: The reference answer.
        problem: The problem text.
        options: The options of a multiple-choice problem.
        exact: Whether to reject a rounded decimal for an exact value.
        tolerance: The relative tolerance, in [0, 1).
        form: The required form. By default it is inferred from `problem`.
        assuming: One condition on the variables or several, such as "x > 0" or "n is an integer".

    Returns:
        A `Diagnosis`. Its `evidence` may reveal the gold.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If `tolerance` is out of range, `form` is unknown, or `assuming` is unreadable or contradictory.
    """
    check = grade(response, gold, problem, options, exact=exact, tolerance=tolerance, form=form, assuming=assuming)
    text = "" if response is None else str(response)
    if check.code is Code.NO_ANSWER:
        return Diagnosis(check, *_diagnose_missing_answer(text))
    if not check.refuted:
        return Diagnosis(check)
    if check.code is Code.WRONG_FORM:
        return Diagnosis(check, Cause.UNFINISHED, check.reason)
    from .verification import verify  # deferred: that module imports this package

    report = verify(text, problem, gold, options, assuming=assuming)
    return Diagnosis(check, *next(_iter_candidate_causes(report, extract_gold_text(gold), check.answer or "")))


def _diagnose_missing_answer(response: str) -> tuple[Cause, str]:
    if not response.strip():
        return Cause.EMPTY, "the response is empty"
    start, end = find_visible_span(response)
    visible_text, ending = response[start:end].rstrip(), " ".join(response[-200:].split())[-60:]
    has_terminator = re.search(r"[.!?。]\W{0,4}$|\\[\])]$|[$*]$", visible_text[-20:])
    is_truncated = response.startswith("<think>", end) or (
        not has_terminator and len(visible_text) > _SHORT_RESPONSE_CHARS
    )
    return Cause.CUT_OFF if is_truncated else Cause.UNCOMMITTED, f"it ends with “{ending}”"


def _iter_candidate_causes(report: "Report", gold: str, answer: str) -> Iterator[CandidateCause]:
    """Yield the candidate causes, strongest first."""
    step_checks = [
        (step_index, step.get_excerpt(check), check)
        for step_index, step in enumerate(report.steps)
        for check in step.checks
    ]
    for step_index, excerpt, check in step_checks:
        if check.refuted:
            yield _CAUSE_BY_CODE.get(check.code, Cause.ALGEBRA_SLIP), f"“{excerpt}”: {check.reason}", step_index
    if near_miss := _diagnose_near_miss(gold, answer):
        yield *near_miss, None
    if not find_numbers(gold) <= get_allowed_numbers(find_numbers(report.problem or "")):
        for step_index, excerpt, check in step_checks:
            if (
                check.code is Code.COMPUTED
                and "=" in excerpt
                and compare_answer_texts(gold, excerpt.rpartition("=")[2].strip())
            ):
                yield Cause.PASSED_THE_GOLD, f"“{excerpt}” reaches {gold}, but the answer given is {answer}", step_index
    for step_index, excerpt, check in step_checks:
        if check.code is Code.UNGROUNDED:
            yield Cause.UNGROUNDED, f"“{excerpt}”: {check.reason}", step_index
    if confirmed_count := sum(bool(check) for _, _, check in step_checks):
        yield Cause.SETUP, f"nothing is refuted and {confirmed_count} confirmed, so look at what it assumes", None
    yield Cause.UNCHECKED, "it shows no working that can be checked", None


def _diagnose_near_miss(gold: str, answer: str) -> tuple[Cause, str] | None:
    """Return the cause and evidence if `answer` is a near miss of `gold`, or else None."""
    with suppress(ParseError, EvaluationError), Budget():
        gold_parts, answer_parts = split_components(parse_answer(gold)), split_components(parse_answer(answer))
        if len(gold_parts) == len(answer_parts) == 1:
            return _diagnose_numeric_error(_evaluate_component(gold_parts[0]), _evaluate_component(answer_parts[0]))
        shorter, longer = sorted((gold_parts, answer_parts), key=len)
        if len(shorter) < len(longer) <= _MAX_COMPONENTS and all(
            any(compare_answer_texts(str(item), str(candidate)) for candidate in longer) for item in shorter
        ):
            cause = Cause.MISSING_PARTS if shorter is answer_parts else Cause.EXTRA_PARTS
            return (
                cause,
                f"it gives {len(answer_parts)} of them where the gold has {len(gold_parts)}, and the shared ones agree",
            )
    return None


def _evaluate_component(component: n.Node) -> Value:
    if isinstance(component, n.Relation) and is_variable(component.operands[0]) and component.signs[0] == "=":
        component = component.operands[-1]
    return evaluate_expression(component) * (100 if contains_kind(component, Percent) else 1)


def _diagnose_numeric_error(gold: Value, answer: Value) -> tuple[Cause, str] | None:
    if not (gold and answer and is_real(gold) and is_real(answer)):
        return None
    if are_equal(answer, -gold):
        return Cause.SIGN, f"{format_value(answer)} is the gold with the other sign"
    for scale in _SCALE_FACTORS:
        if are_equal(answer, gold * scale) or are_equal(answer * scale, gold):
            return (
                Cause.SCALE,
                f"{format_value(answer)} is {scale:,} times too {'large' if abs(answer) > abs(gold) else 'small'}",
            )
    if are_equal(answer * gold, 1):
        return Cause.RECIPROCAL, f"{format_value(answer)} is 1 over the gold"
    difference = abs(answer - gold)
    is_rounded_to_integer = is_integer(answer) != is_integer(gold) and difference < min(1, abs(gold) / 10)
    if is_rounded_to_integer or (difference <= abs(gold) / 100 and not (is_integer(answer) and is_integer(gold))):
        return Cause.ROUNDING, f"{format_value(answer)} is near {format_value(gold)}"
    return None
