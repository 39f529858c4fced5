"""The metrics of the MetaMath-LLaMA paper (equations 15 to 18), computed from reports.

Each is a proportion from 0 to 1, or NaN if its denominator is 0.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from .utils.statistics import wilson_interval as wilson_interval
from .verdicts import Check, Code, Verdict

if TYPE_CHECKING:
    from .pipeline.report import Report

_NON_CLAIM_CODES = (Code.UNGROUNDED, Code.LOST_SOLUTIONS)


def _compute_proportion(outcomes: Iterable[bool]) -> float:
    values = list(outcomes)
    return sum(values) / len(values) if values else math.nan


def accuracy(results: Iterable["Check | Report"]) -> float:
    """Compute the proportion of correct answers.

    Args:
        results: Checks from `grade`, or reports from `verify` with a gold.

    Returns:
        The proportion, or NaN if `results` is empty.

    Raises:
        ValueError: If a report has no gold.
    """
    grades = [result if isinstance(result, Check) else result.grade for result in results]
    if None in grades:
        raise ValueError("accuracy needs reports that were given a gold")
    return _compute_proportion(map(bool, grades))


def self_consistency_rate(samples: Iterable[Sequence["Report"]]) -> float:
    """Compute the proportion of chains that give the most frequent answer to their problem.

    Args:
        samples: One sequence of reports for each problem.

    Returns:
        The proportion, or NaN if there are no reports.
    """
    from .pipeline.selection import group_reports_by_answer

    majority_count = report_count = 0
    for reports in samples:
        majority_count, report_count = (
            majority_count + max(map(len, group_reports_by_answer(reports)), default=0),
            report_count + len(reports),
        )
    return majority_count / report_count if report_count else math.nan


def logical_consistency_score(reports: Iterable["Report"]) -> float:
    """Compute the proportion of decided steps that are valid.

    Args:
        reports: Reports from `verify`.

    Returns:
        The proportion, or NaN if no step was decided.
    """
    verdicts = (step.verdict for report in reports for step in report.steps)
    return _compute_proportion(verdict is Verdict.VALID for verdict in verdicts if verdict is not Verdict.UNKNOWN)


def formula_reconstruction_accuracy(reports: Iterable["Report"]) -> float:
    """Compute the proportion of formulas that parse completely and are not refuted.

    Args:
        reports: Reports from `verify`.

    Returns:
        The proportion, or NaN if there are no formulas.
    """
    checks = (
        check
        for report in reports
        for step in report.steps
        for check in step.checks
        if check.code not in _NON_CLAIM_CODES
    )
    return _compute_proportion(not check.refuted and check.code is not Code.UNREADABLE for check in checks)
