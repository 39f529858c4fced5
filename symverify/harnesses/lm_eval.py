"""Metrics for lm-evaluation-harness."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from ..grading.grader import grade
from ..rewards import Reward


def process_results(doc: Mapping[str, Any], results: Sequence[str | Sequence[str]]) -> dict[str, float]:
    """Compute the "math_answer" metric for one document.

    Args:
        doc: The document. Its gold answer, problem and options are detected by their field names.
        results: The model's outputs. The first item is the response, or a sequence of repeated samples.

    Returns:
        `{"math_answer": accuracy}`, the proportion of the responses that are correct.
    """
    responses = _get_responses(results[0])
    rewards = Reward()(  # a new instance, so that the result does not depend on earlier documents
        completions=responses,
        **{name: [cell] * len(responses) for name, cell in doc.items() if name not in ("prompts", "completions")},
    )
    return {"math_answer": fmean(reward or 0 for reward in rewards)}


def math_answer(
    references: Sequence[Any],
    predictions: Sequence[str | Sequence[str]],
    exact: bool = False,
    tolerance: float | None = None,
    form: str | None = None,
) -> float:
    """Compute the proportion of responses whose final answer matches the reference.

    Args:
        references: The gold answers.
        predictions: For each reference, a response or a sequence of repeated samples.
        exact: As in `symverify.grade`.
        tolerance: The relative error to accept, as in `symverify.grade`.
        form: The form that the answer must have, as in `symverify.grade`.

    Returns:
        The proportion of correct responses, from 0 to 1.

    Raises:
        ValueError: If `references` and `predictions` differ in length, or `tolerance` or `form` is invalid.
    """
    return fmean(
        bool(grade(response, gold, exact=exact, tolerance=tolerance, form=form))
        for gold, prediction in zip(references, predictions, strict=True)
        for response in _get_responses(prediction)
    )


def _get_responses(prediction: str | Sequence[str]) -> Sequence[str]:
    return [prediction] if isinstance(prediction, str) else prediction
