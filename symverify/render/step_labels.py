"""Convert a report to a row of training data for a process reward model."""

from collections.abc import Sequence
from typing import Any

from ..checker.derivation import STEP_SEPARATOR
from ..report_data import ReportData
from ..risk.model import find_likeliest_error
from ..verdicts import Verdict

FORMAT_VERSION = 1


def build_step_labels(solution: str | Sequence[str], report: ReportData) -> dict[str, Any]:
    """Return the training row for `solution` and its `report`.

    `prompt`, `completions` and `labels` are TRL's columns for stepwise supervision. `spans` index into `response`.
    """
    is_correct = None if report.grade is None or report.grade.verdict is Verdict.UNKNOWN else bool(report.grade)
    first_wrong_index = (
        find_likeliest_error(report.steps) if report.suspect is None and report.refuted else report.suspect
    )
    return {
        "prompt": report.problem or "",
        "response": solution if isinstance(solution, str) else STEP_SEPARATOR.join(solution),
        "completions": [step.text for step in report.steps],
        "spans": [step.span for step in report.steps],
        "verdicts": [step.verdict.value for step in report.steps],
        "risks": [step.risk for step in report.steps],
        "labels": [first_wrong_index is None or index < first_wrong_index for index in range(len(report.steps))],
        "first_error": report.first_error,
        "suspect": report.suspect,
        "right": is_correct,
        "judge_failure": report.opinion and report.opinion.failure,
        "format_version": FORMAT_VERSION,
    }
