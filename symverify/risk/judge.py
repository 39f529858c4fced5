"""Apply a judge's opinion to a report. It changes the suspect step, never a verdict or the score."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import index
from typing import Any

from ..errors import get_error_summary
from ..report_data import Opinion, ReportData, ReportT

StepJudge = Callable[[ReportData], Any]
"""A callable that judges the steps of a report.

It returns the 0-based index of the first wrong step, None for a sound solution, a risk for each step, or
`NotImplemented` to abstain.
"""


def _parse_opinion(judge_output: Any, step_count: int) -> Opinion:
    if hasattr(judge_output, "tolist"):  # NumPy arrays and torch tensors
        judge_output = judge_output.tolist()
    if judge_output is None:
        return Opinion()
    if isinstance(judge_output, Iterable) and not isinstance(judge_output, str):
        risks = tuple(-1.0 if isinstance(risk, bool) else float(risk) for risk in judge_output)  # True may mean "sound"
        if len(risks) != step_count or not all(0 <= risk <= 1 for risk in risks):
            raise ValueError(
                f"judge must return a risk from 0 to 1 for each of the {step_count} steps, got {judge_output!r:.40}"
            )
        return Opinion(next((step_index for step_index, risk in enumerate(risks) if risk > 0.5), None), risks)
    if isinstance(judge_output, bool | float | str) or not -1 <= index(judge_output) < step_count:
        raise ValueError(
            f"judge must return a step index below {step_count}, None or a risk for each step, got {judge_output!r:.40}"
        )
    return Opinion(None if judge_output == -1 else index(judge_output))


def apply_judge(report: ReportT, judge: StepJudge) -> ReportT:
    """Return `report` with the opinion of `judge`, and the earlier of its step and the first error as the suspect.

    An exception from `judge`, or an invalid result, is recorded in `Opinion.failure` and not raised.
    """
    try:
        if (judge_output := judge(report)) is NotImplemented:
            return report
        opinion = _parse_opinion(judge_output, len(report.steps))
    except Exception as error:  # the judge is the user's code, or a server
        return replace(report, opinion=Opinion(failure=get_error_summary(error)))
    refuted_index = report.first_error
    suspect = min((step_index for step_index in (refuted_index, opinion.step) if step_index is not None), default=None)
    reasons = (
        () if suspect is None else ("it is refuted",) if suspect == refuted_index else ("the judge holds it wrong",)
    )
    return replace(report, suspect=suspect, reasons=reasons, opinion=opinion)
