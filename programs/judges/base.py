"""Base classes, labelled examples and the optimisation metric for judges."""

from collections.abc import Iterable, Mapping
from typing import Any

import dspy

from symverify.pipeline.report import Report
from symverify.pipeline.verification import verify

from ..async_support import ThreadedModule

_BOOLEANS_BY_TEXT = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(("false", "no", "0", "0.0"), False)


class NoOpinion(Exception):
    """Raised when a judge cannot give a verdict, for example because the model's reply contains none."""


class Judge(ThreadedModule):
    """Base class of judges. A call returns a verdict; `opinion` takes the same arguments and adds the `reason`."""


class StepJudge(Judge):
    """Base class of judges for `verify(judge=)`, which identify the first wrong step."""

    def forward(self, report: Report) -> int | None:
        """Return the `verdict` of `opinion`, which documents the argument and exceptions."""
        step_index: int | None = self.opinion(report).verdict
        return step_index

    def opinion(self, report: Report) -> dspy.Prediction:
        """Identify the first wrong step. Only the steps before the first refuted one are judged.

        Args:
            report: The verifier's report on the solution.

        Returns:
            A prediction with `verdict` (the zero-based step index, or None if no step is wrong) and `reason`.

        Raises:
            NoOpinion: The judge cannot give a verdict.
            dspy.LMError: The model request failed.
        """
        step_index, reason = (
            self.find_wrong_step(report) if report.steps[: report.first_error] else (None, "there are no steps")
        )
        if report.first_error is not None and (step_index is None or step_index >= report.first_error):
            step_index, reason = report.first_error, "the algebra refutes this step"
        return dspy.Prediction(verdict=step_index, reason=reason)

    def find_wrong_step(self, report: Report) -> tuple[int | None, str]:
        """Return the index of the first wrong step or None, and the reason. Subclasses must implement this."""
        raise NotImplementedError


class JudgeModule(dspy.Module):
    """Wrap a judge for DSPy's optimisers, which require a `Prediction` even when there is no verdict."""

    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self.judge = judge

    def forward(self, **inputs: Any) -> dspy.Prediction:
        """Return the judge's opinion on `inputs`, or a prediction with only a `reason` if it raises `NoOpinion`."""
        try:
            return self.judge.opinion(**inputs)
        except NoOpinion as error:
            return dspy.Prediction(reason=str(error))


def _parse_first_error(cell: Any, step_count: int) -> int | None:
    if cell in (None, "") or (step_index := int(cell)) == -1:
        return None
    if not 0 <= step_index < step_count:
        raise ValueError(f"first_error is {step_index}, which is out of range: the solution has {step_count} steps")
    return step_index


def labelled(rows: Iterable[Mapping[str, Any]]) -> list[dspy.Example]:
    """Convert labelled rows to DSPy examples for optimising or evaluating a judge.

    Args:
        rows: Mappings with `problem`, `steps` and `first_error`, or with `problem`, `gold`, `answer` and `correct`.
            `first_error` is a zero-based step index, and is None or -1 for a correct solution.

    Returns:
        One example for each row, with the judge's inputs and a `label`.

    Raises:
        ValueError: `first_error` is not a step index, or `correct` is not a Boolean value.
        KeyError: A row lacks a required key. Only `problem` is optional.
    """

    def build_example(row: Mapping[str, Any]) -> dspy.Example:
        if "steps" in row:
            inputs: dict[str, Any] = {"report": verify(row["steps"], row.get("problem"))}
            label = _parse_first_error(row["first_error"], len(inputs["report"].steps))
        else:
            inputs = {"problem": row.get("problem") or "", "gold": str(row["gold"]), "answer": str(row["answer"])}
            label = _BOOLEANS_BY_TEXT.get(str(row["correct"]).strip().lower())
            if label is None:
                raise ValueError(f"correct must be true or false, got {row['correct']!r}")
        return dspy.Example(**inputs, label=label).with_inputs(*inputs)

    return list(map(build_example, rows))


def judge_metric(
    example: dspy.Example,
    pred: dspy.Prediction | int | None,
    trace: list[Any] | None = None,
    pred_name: str | None = None,
    pred_trace: list[Any] | None = None,
) -> float | dspy.Prediction:
    """Score a judge's verdict against the label of `example`.

    Args:
        example: An example from `labelled`.
        pred: The judge's verdict, or a prediction with `verdict` and `reason`.
        trace: Unused; part of DSPy's metric interface.
        pred_name: The predictor that GEPA requests feedback for, or None.
        pred_trace: Unused; part of GEPA's metric interface.

    Returns:
        1.0 if the verdict equals the label, else 0.0. With `pred_name`, a prediction with that `score` and `feedback`
        that states the label.
    """
    label = example.label
    score = float((pred.get("verdict", "none") if isinstance(pred, dspy.Prediction) else pred) == label)
    if pred_name is None:
        return score
    if isinstance(label, bool):
        label_text = f"The answer is {'right' if label else 'wrong'}."
    else:
        label_text = "Every step is right." if label is None else f"The first wrong step is {label + 1}."
    reason_text = f" The judge's reason was: {pred.reason}" if isinstance(pred, dspy.Prediction) and not score else ""
    return dspy.Prediction(score=score, feedback=label_text + reason_text)
