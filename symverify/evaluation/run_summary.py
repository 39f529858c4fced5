"""Grade the records of `symverify eval` as a table, and summarize them with their step checks."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from statistics import fmean
from typing import Any

from ..pipeline.batch import verify_many
from ..pipeline.report import Report
from ..tables.samples import SampleReader
from .answer_status import determine_answer_status
from .batch_grader import EXCLUDED_OUTCOMES, BatchGrader
from .results import Gradebook
from .run_records import RunRecord
from .table_grading import build_gradebook

_ROW_FIELDS = ("id", "problem", "options", "gold", "response", "error", "cut_off", "condition", "language")


def grade_records(records: Sequence[RunRecord]) -> Gradebook:
    """Return the gradebook that `grade` builds for the file of `records`, with one verdict per record, in order.

    The stored `correct` field is ignored. The gradebook can be grouped by "condition", "language" and "program".
    """
    rows = (
        {name: getattr(record, name) for name in _ROW_FIELDS} | {"program": record.settings.get("program")}
        for record in records
    )
    return build_gradebook(SampleReader(rows), BatchGrader(), store_responses=False)


def list_correctness(gradebook: Gradebook) -> list[bool | None]:
    """Return whether each sample of `gradebook` is correct, with None for those that the accuracy excludes."""
    return [None if verdict["outcome"] in EXCLUDED_OUTCOMES else verdict["outcome"] == "right" for verdict in gradebook]


def verify_records(records: Sequence[RunRecord]) -> list[list[Report]]:
    """Return, for each of `records` that has a reply, the report on its response and then those on its samples."""
    answered_records = [record for record in records if not record.error]
    reports = verify_many(
        (
            (response, record.problem, None, record.options or None)
            for record in answered_records
            for response in [record.response, *record.samples]
        ),
        check_thinking=True,  # programs store a derivation without a final answer inside thinking tags
    )
    return [list(islice(reports, 1 + len(record.samples))) for record in answered_records]


def summarize_records(records: Sequence[RunRecord], gradebook: Gradebook, reports: Sequence[Report]) -> dict[str, Any]:
    """Return the JSON summary of `records`. Proportions are from 0 to 1, or None if the denominator is 0.

    `gradebook` is `grade_records(records)`, and `reports` has the report on each response that was received.
    """
    answered_records = [record for record in records if not record.error]
    outcomes, accuracy = gradebook.outcomes, gradebook.accuracy
    correctness = [
        is_correct for is_correct, record in zip(list_correctness(gradebook), records, strict=True) if not record.error
    ]
    statuses = [
        determine_answer_status(report, record.response, record.samples, record.options)
        for report, record in zip(reports, answered_records, strict=True)
    ]
    correct_statuses = [status for status, is_correct in zip(statuses, correctness, strict=True) if is_correct]
    cut_off_counts = Counter(record.cut_off for record in records if record.cut_off)
    unparsed_counts = Counter(record.unparsed.partition(":")[0] for record in answered_records if record.unparsed)
    return {
        "problems": len(records),
        "outcomes": outcomes,
        "failed": len(records) - len(answered_records),
        "cut_off": cut_off_counts.total(),
        "cut_off_by": dict(cut_off_counts.most_common()),
        "graded": sum(is_correct is not None for is_correct in correctness),
        "right": outcomes["right"],
        "undecided": outcomes["undecided"],
        "accuracy": accuracy.value if accuracy.problems else None,
        "interval": (accuracy.low, accuracy.high),
        "parsed": _compute_mean([record.parsed for record in answered_records]),
        "unparsed_by": dict(unparsed_counts.most_common()),
        **{
            status + suffix: group.count(status)
            for status in ("verified", "refuted", "unverified")
            for suffix, group in (("", statuses), ("_right", correct_statuses))
        },
        "mean_risk": _compute_mean(
            [report.risk for report, status in zip(reports, statuses, strict=True) if status == "unverified"]
        ),
        "mean_score": _compute_mean([report.score for report in reports]),
        "coverage": _compute_mean([report.coverage for report in reports]),
        "prompt_tokens": sum(record.prompt_tokens for record in records),
        "output_tokens": sum(record.output_tokens for record in records),
    }


def _compute_mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
