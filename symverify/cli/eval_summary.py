"""The summary that `eval` and `optimize` print: the metrics of the gradebook and of the MetaMath-LLaMA paper."""

import math
from collections.abc import Sequence
from typing import Any

from .. import metrics
from ..evaluation.results import Gradebook
from ..evaluation.run_records import RunRecord
from ..evaluation.run_summary import summarize_records, verify_records
from .common_options import print_error


def build_summary(records: Sequence[RunRecord], gradebook: Gradebook) -> dict[str, Any]:
    """Return the JSON summary of `records`, whose gradebook is `gradebook`."""
    report_groups = verify_records(records)
    reports = [group[0] for group in report_groups]
    paper_metrics = {
        "self_consistency_rate": metrics.self_consistency_rate(group[1:] for group in report_groups),
        "logical_consistency_score": metrics.logical_consistency_score(reports),
        "formula_reconstruction_accuracy": metrics.formula_reconstruction_accuracy(reports),
    }
    summary = summarize_records(records, gradebook, reports)
    return summary | {
        name: None if math.isnan(proportion) else proportion for name, proportion in paper_metrics.items()
    }


def report_failures(records: Sequence[RunRecord]) -> bool:
    """Write the number of failed requests among `records` to standard error, and return whether there are any."""
    if errors := [record.error for record in records if record.error]:
        print_error(
            f"{len(errors):,} of {len(records):,} requests got no reply and are excluded from the accuracy; "
            f"run again to retry them. The first error: {errors[0]}"
        )
    return bool(errors)
