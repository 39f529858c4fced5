"""Selection of the best of several responses, without a gold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from ..extraction.multiple_choice import Options
from ..grading.clustering import group_answers

if TYPE_CHECKING:
    from .report import Report

SelectionMethod = Literal["vote", "best"]


def select(
    responses: Sequence[str],
    problem: str | None = None,
    options: Options | None = None,
    *,
    method: SelectionMethod = "vote",
) -> int:
    """Return the index of the best response.

    Args:
        responses: The responses to one problem.
        problem: The problem text.
        options: The options of a multiple-choice problem.
        method: "vote" groups equivalent answers, weights each by the square root of its score, and takes the
            lowest-risk response of the group with the highest weight. "best" takes the highest score, as in the
            MetaMath-LLaMA paper.

    Returns:
        An index into `responses`. Ties go to the earliest.

    Raises:
        ValueError: If `responses` is empty or `method` is unknown.
        TypeError: If `problem` or `options` has the wrong type.
    """
    from .verification import verify  # deferred: that module imports this package

    return select_report([verify(response, problem, options=options) for response in responses], options, method)


def select_report(reports: Sequence[Report], options: Options | None = None, method: SelectionMethod = "vote") -> int:
    """Return the index of the best report, as in `select`. Raises ValueError for no `reports` or an unknown
    `method`.
    """
    if not reports:
        raise ValueError("responses is empty: there are no responses to select from")
    if method not in ("vote", "best"):
        raise ValueError(f'method must be "vote" or "best", not {method!r}')
    if method == "best":
        return max(range(len(reports)), key=lambda index: reports[index].score)
    weights = [math.sqrt(report.score) for report in reports]
    return min(
        _find_winning_group(reports, weights, options), key=lambda index: (reports[index].refuted, reports[index].risk)
    )


def select_by_weighted_vote(reports: Sequence[Report], weights: Sequence[float], options: Options | None = None) -> int:
    """Return the index of the highest-weight report in the answer group with the highest total of `weights`."""
    return max(_find_winning_group(reports, weights, options), key=weights.__getitem__)


def _find_winning_group(reports: Sequence[Report], weights: Sequence[float], options: Options | None) -> Sequence[int]:
    groups = group_reports_by_answer(reports, options)
    return max(groups, key=lambda group: sum(weights[index] for index in group), default=range(len(reports)))


def group_reports_by_answer(reports: Sequence[Report], options: Options | None = None) -> list[list[int]]:
    """Return the indices of `reports` grouped by equivalent answer. A report without an answer is in no group."""
    return group_answers([report.answer for report in reports], reports[0].problem if reports else None, options)
