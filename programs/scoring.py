"""The metric for DSPy's evaluators, optimisers and reward functions."""

from collections.abc import Mapping
from typing import Any

import dspy

from symverify.pipeline.report import Report
from symverify.pipeline.verification import verify

from .adapters.sections import format_sections
from .signatures import SECTION_NAMES
from .solvers.feedback import collect_feedback, select_feedback
from .solvers.module_wrapper import extract_sections, get_field_value
from .solvers.solution import Solution

_MIN_SUPPORTED_SCORE = 0.5
"""Without a gold answer, only an answer that is derived by checked steps reaches this score."""


def metric(
    example: dspy.Example | Mapping[str, Any],
    pred: dspy.Prediction | None,
    trace: list[Any] | None = None,
    pred_name: str | None = None,
    pred_trace: list[Any] | None = None,
) -> float | dspy.Prediction:
    """Score a prediction with the verifier.

    Args:
        example: The problem, with an optional `gold` or `answer`.
        pred: The program's output, or None if it failed.
        trace: Passed by bootstrapping. If it is not None, a prediction that must not become a demo scores 0: one that
            does not parse, has a wrong answer or a refuted step, or has no gold and no checked derivation.
        pred_name: The predictor that GEPA requests feedback for, or None.
        pred_trace: That predictor's calls. Feedback is limited to its output fields.

    Returns:
        The report's score, from 0 to 1. With `pred_name`, a prediction with that `score` and `feedback`.
    """
    report = _verify_prediction(example, pred)
    score = 0.0 if report is None else report.score
    if pred_name is not None:
        output_fields = pred_trace[0][0].signature.output_fields if pred_trace else SECTION_NAMES
        return dspy.Prediction(score=score, feedback=_format_feedback(pred, report, output_fields))
    if trace is None or report is None or pred is None:
        return score
    is_parsed = pred.get("parsed", True)
    is_accepted = score >= _MIN_SUPPORTED_SCORE if report.grade is None else report.grade
    return score if is_accepted and is_parsed and not report.refuted else 0.0


def _verify_prediction(example: dspy.Example | Mapping[str, Any], pred: dspy.Prediction | None) -> Report | None:
    if not isinstance(pred, dspy.Example):
        return None
    gold = get_field_value(example, "gold")
    if isinstance(pred, Solution):
        if gold is None:
            return pred.report
        response = pred.response
    else:  # from a user's module
        response = format_sections(extract_sections(pred), SECTION_NAMES)
    return verify(
        response,
        get_field_value(example, "problem"),
        gold,
        get_field_value(example, "options") or None,
        check_thinking=True,
    )


def _format_feedback(pred: dspy.Prediction | None, report: Report | None, output_fields: Any) -> str:
    if report is None:
        return "The program gave no output."
    if not isinstance(pred, Solution):
        return report.feedback
    feedback = collect_feedback(pred)
    lines = select_feedback(feedback, output_fields) or ["The verifier found no fault in this output."]
    if report.grade:
        lines.append("The final answer is right.")
    elif report.grade is not None:
        cause = "" if feedback else " Each step holds, so the problem was misread or a fact was left out."
        lines.append(f"The final answer is {'wrong' if pred.answer else 'missing'}.{cause}")
    return "\n".join(lines)
