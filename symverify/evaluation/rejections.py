"""The reasons for which `filter` drops a response, and the format of the `--rejected` file."""

from typing import TYPE_CHECKING, NamedTuple

from ..tables.samples import Sample
from ..tables.subset_writer import dump_json
from ..verdicts import Code
from .batch_grader import TRUNCATION_REASON

if TYPE_CHECKING:
    from ..pipeline.report import Report

_UNCHECKED_CODES = (Code.INTERNAL_ERROR, Code.TOO_LARGE, Code.OUT_OF_BUDGET)
_REJECTED_FORMAT_VERSION = 1


class Rejection(NamedTuple):
    """Why a response is dropped."""

    reason: str
    detail: str


ScreenedSample = tuple[Sample, Rejection | None]
SIBLING_FAILURE_REJECTION = Rejection(
    "beside-a-failure", "another response of its row failed, and cannot be removed alone"
)


def find_rejection(sample: Sample, report: "Report", max_risk: float | None) -> Rejection | None:
    """Return why `sample` fails the step check that gave `report`, or None if it passes."""
    if sample.is_truncated or not "".join(sample.response).strip():
        return Rejection("no-answer", TRUNCATION_REASON if sample.is_truncated else "the response is empty")
    checks = [(f"step {number}", check) for number, step in enumerate(report.steps, 1) for check in step.checks]
    checks += [(finding.stage, finding.check) for finding in report.audit]
    for location, check in checks:
        if check.refuted:
            return Rejection("refuted-step", f"{location}: {check.reason}")
    for location, check in checks:
        if check.code in _UNCHECKED_CODES:
            return Rejection(check.code.value, f"{location}: {check.reason}")
    if max_risk is not None and report.risk > max_risk:
        return Rejection("high-risk", f"the estimated risk {report.risk:.3f} is over {max_risk}")
    return None


def encode_rejected_row(row: list[ScreenedSample]) -> bytes:
    """Return the line of the `--rejected` file for the samples of one `row`."""
    first_sample, record = row[0][0], row[0][0].row.record
    entry = {
        "format_version": _REJECTED_FORMAT_VERSION,
        "place": record.location,
        "id": first_sample.id,
        "reasons": [
            {"sample": sample.response_number or 1, **rejection._asdict()} for sample, rejection in row if rejection
        ],
        "row": record.cells or (record.raw if isinstance(record.raw, str) else None),
    }
    return (dump_json(entry) + "\n").encode("utf-8", "backslashreplace")
