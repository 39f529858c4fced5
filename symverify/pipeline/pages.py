"""Verify each exercise of a page independently."""

from dataclasses import replace
from itertools import islice

from ..checker.derivation import (
    STEP_SEPARATOR,
    check_steps,
    find_text_spans,
    locate_steps,
    make_answer_claim,
    make_solution_budget,
)
from ..extraction.answer.markers import find_answer
from ..extraction.document import Document
from ..extraction.exercises import Exercise, split_exercises
from ..limits import MAX_SOLUTION_CHARS
from ..report_data import Step
from ..risk.model import estimate_risk
from .report import TOO_LARGE_CHECK, Report, make_unchecked_report


def verify_page(page: str) -> list[tuple[str, Report]]:
    """Check each numbered exercise of a page independently.

    Args:
        page: The text of the exercises and their solutions.

    Returns:
        A `(label, report)` pair for each exercise, with labels such as "3b". A title or a shared stem is omitted unless
        one of its claims is confirmed or refuted. A page longer than `MAX_SOLUTION_CHARS` gives one `too-large` report.

    Raises:
        TypeError: If `page` is not a string.
    """
    if not isinstance(page, str):
        raise TypeError(f"page must be a string, not {type(page).__name__}")
    if len(page) > MAX_SOLUTION_CHARS:
        return [("", make_unchecked_report(TOO_LARGE_CHECK))]
    with make_solution_budget(page):
        exercises = split_exercises(page)
        reports = [estimate_risk(_verify_exercise(exercise)) for exercise in exercises]
    steps = iter(locate_steps([step for report in reports for step in report.steps], page))
    reports = [replace(report, steps=tuple(islice(steps, len(report.steps)))) for report in reports]
    next_labels = [*(exercise.label for exercise in exercises[1:]), ""]
    return [
        (exercise.label, report)
        for exercise, report, next_label in zip(exercises, reports, next_labels, strict=False)
        if report.coverage or not _is_title_or_stem(exercise, next_label)
    ]


def _is_title_or_stem(exercise: Exercise, next_label: str) -> bool:
    """Return whether `exercise` is only a title, or the stem of the lettered parts that start at `next_label`."""
    is_title = not exercise.label or (exercise.has_keyword and not any("=" in step for step in exercise.steps))
    return bool(next_label) and (is_title or next_label == f"{exercise.label}a")


def _verify_exercise(exercise: Exercise, first_step_index: int = 0) -> Report:
    """Return the report on `exercise`, with its steps numbered from `first_step_index`."""
    source_texts, step_texts = exercise.normalize_steps()
    full_text = STEP_SEPARATOR.join(step_texts)
    task_text = exercise.task_text
    answer = find_answer(full_text.replace(task_text, " " * len(task_text), 1))
    claim = make_answer_claim(answer, find_text_spans(full_text, step_texts), None, "", first_step_index)
    document = Document(step_texts, task_text or exercise.stem, first_step_index)
    result = check_steps(document, source_texts, claim, "", exercise.is_rewrite_chain)
    score, problem = result.compute_score((), None), exercise.stem or None
    return Report(result.steps, answer and answer.display_text, score, None, (), problem, result.solved, result.support)


def verify_page_as_solution(exercises: list[Exercise], page: str) -> Report:
    """Return one report on `page`, with consecutive step numbers, the last answer and the lowest score."""
    steps: list[Step] = []
    reports = []
    for exercise in exercises:
        reports.append(_verify_exercise(exercise, len(steps)))
        steps += reports[-1].steps
    min_score = min((report.score for report in reports if report.coverage), default=reports[-1].score)
    return replace(reports[-1], steps=locate_steps(steps, page), score=min_score, problem=None)
