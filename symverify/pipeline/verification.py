"""Verify a whole solution."""

from collections.abc import Callable, Sequence
from functools import cache

from ..checker.derivation import (
    STEP_SEPARATOR,
    check_steps,
    find_text_spans,
    make_answer_claim,
    make_solution_budget,
)
from ..comat.audit import audit_formalisation
from ..extraction.answer.markers import Answer, find_answer
from ..extraction.chat_markup import find_thinking_blocks
from ..extraction.comat import find_comat_sections, parse_formalisation
from ..extraction.document import Document
from ..extraction.exercises import is_exercise_page, split_exercises
from ..extraction.multiple_choice import Options
from ..extraction.segmentation import split_steps
from ..grading.grader import Gold, grade_answer, validate_problem
from ..grading.options import DEFAULT_OPTIONS, GradingOptions
from ..guard import Guard, call_guarded
from ..limits import MAX_SOLUTION_CHARS, MAX_TEXT_CHARS
from ..report_data import Step
from ..risk.judge import StepJudge, apply_judge
from ..risk.model import estimate_risk
from ..symbols.assumptions import Assuming
from ..syntax.nodes import Node, Span
from ..verdicts import Check
from .pages import verify_page_as_solution
from .report import TOO_LARGE_CHECK, Report, make_unchecked_report


def verify(
    solution: str | Sequence[str],
    problem: str | None = None,
    gold: Gold | None = None,
    options: Options | None = None,
    *,
    assuming: Assuming = None,
    judge: StepJudge | None = None,
    check_thinking: bool = False,
) -> Report:
    """Check each step of a solution.

    Args:
        solution: The text, or a list of steps whose numbering is preserved.
        problem: The problem statement.
        gold: The reference answer, if it is known.
        options: The options of a multiple-choice problem.
        assuming: One condition on the variables or several, such as "x > 0" or "n is an integer". The steps
            are checked as if the problem stated them.
        judge: A callable that gives its opinion on the steps that are not proved.
        check_thinking: Whether to check the text inside `<think>` and similar tags too.

    Returns:
        A `Report` with the checks of each step, the final answer, the score and the risk.

    Raises:
        TypeError: If `problem`, `options`, `assuming` or `judge` has the wrong type.
        ValueError: If `assuming` is unreadable or contradictory.
    """
    if judge is not None and not callable(judge):
        raise TypeError(f"judge must be callable, such as symverify.programs.Critic(), not {type(judge).__name__}")
    grading_options = GradingOptions.from_arguments(exact=False, tolerance=None, form=None, assuming=assuming)
    report = verify_without_risk(solution, problem, gold, options, grading_options, check_thinking)
    with Guard("estimating the risk"):
        report = estimate_risk(report)
    return report if judge is None else apply_judge(report, judge)


def verify_without_risk(
    solution: str | Sequence[str],
    problem: str | None,
    gold: Gold | None = None,
    options: Options | None = None,
    grading_options: GradingOptions = DEFAULT_OPTIONS,
    check_thinking: bool = False,
) -> Report:
    """Return the report of `verify` without the risk estimate.

    `grading_options` applies to the grade of the answer, and its assumptions apply to the steps too.
    """
    validate_problem(problem, options)
    step_texts = None if isinstance(solution, str) else [] if solution is None else [str(step) for step in solution]
    text = str(solution) if step_texts is None else STEP_SEPARATOR.join(step_texts)
    get_answer = cache(lambda: find_answer(text, problem or ""))
    grade = None if gold is None else grade_answer(text, get_answer, gold, problem or "", options, grading_options)
    premises = grading_options.assumptions.statement if grading_options.assumptions else ""
    result = call_guarded(
        "checking the solution",
        _check_solution,
        text,
        step_texts,
        problem,
        options,
        get_answer,
        grade,
        check_thinking,
        premises,
    )
    return make_unchecked_report(result, grade) if isinstance(result, Check) else result


def _check_solution(
    text: str,
    step_texts: list[str] | None,
    problem: str | None,
    options: Options | None,
    get_answer: Callable[[], Answer | None],
    grade: Check | None,
    check_thinking: bool,
    premises: str,
) -> Report:
    """Return the report on `text`. `step_texts` is None if the caller did not split `text` into steps.

    `premises` are sentences that are checked as the start of the problem.
    """
    problem_text = problem or ""
    if len(text) > MAX_TEXT_CHARS:
        return make_unchecked_report(TOO_LARGE_CHECK, grade)
    segments = [(0, len(text))] if check_thinking else _find_spans_outside_thinking(text, problem_text)
    checked_text = STEP_SEPARATOR.join(text[start:end] for start, end in segments)
    if len(checked_text) + len(problem_text) > MAX_SOLUTION_CHARS:
        return make_unchecked_report(TOO_LARGE_CHECK, grade)
    with make_solution_budget(checked_text):
        may_be_page = step_texts is None and not (problem_text or premises) and grade is None and checked_text == text
        if may_be_page and is_exercise_page(exercises := split_exercises(text)):
            return verify_page_as_solution(exercises, text)
        if step_texts is None:
            spans = [span for segment in segments for span in _find_step_spans(text, segment)]
            step_texts = checked_step_texts = [text[start:end] for start, end in spans]
        else:
            spans, masked_text = find_text_spans(text, step_texts), _mask_text_outside(text, segments)
            checked_step_texts = [masked_text[start:end] for start, end in spans]
        answer = get_answer()
        claim = make_answer_claim(answer, spans, options, problem_text)
        document = Document(checked_step_texts, f"{premises}\n{problem_text}" if premises else problem_text)
        result = check_steps(document, step_texts, claim, problem_text)
        answer_node = claim.node if claim and isinstance(claim.node, Node) else None
        sections = find_comat_sections(checked_text)
        findings = (
            tuple(audit_formalisation(parse_formalisation(sections, answer), problem_text, answer_node))
            if sections
            else ()
        )
    steps = tuple(Step(step.text, step.checks, span) for step, span in zip(result.steps, spans, strict=True))
    score = result.compute_score(findings, grade)
    return Report(steps, answer and answer.display_text, score, grade, findings, problem, result.solved, result.support)


def _find_spans_outside_thinking(text: str, prompt: str) -> list[Span]:
    offsets = [0, *(offset for block in find_thinking_blocks(text, prompt) for offset in (block.start, block.end))]
    return [(start, end) for start, end in zip(offsets[::2], [*offsets[1::2], len(text)], strict=True) if start < end]


def _find_step_spans(text: str, segment: Span) -> list[Span]:
    start, end = segment
    return find_text_spans(text, split_steps(text[start:end]), start)


def _mask_text_outside(text: str, segments: Sequence[Span]) -> str:
    """Return `text` with a space for each character outside `segments`."""
    fragments, offset = [], 0
    for start, end in segments:
        fragments += [" " * (start - offset), text[start:end]]
        offset = end
    return "".join(fragments).ljust(len(text))
