"""Audit the golds of a table that needs no responses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..grading.grader import extract_gold_text
from ..tables.samples import Sample, SampleReader, TableSource
from ..tables.table import ColumnOverrides
from .gold_checks import GoldArguments, iter_gold_faults


@dataclass(frozen=True, slots=True)
class SuspectGold:
    """A gold answer that is unreadable, fails its problem, is stated in it, or is contradicted by most samples."""

    place: str
    """The location of the problem's first sample."""
    id: Any
    problem: str | None
    gold: str
    reason: str
    answer: str | None = None
    """The majority answer of the samples. None unless most samples contradict the gold."""
    votes: int = 0
    samples: int = 0


def audit_golds(
    source: TableSource,
    *,
    columns: ColumnOverrides | None = None,
    decimal_comma: bool = False,
    encoding: str | None = None,
    workers: int | None = None,
) -> Iterator[SuspectGold]:
    """Check each gold of a table against its own problem. Responses are not needed, and are ignored.

    Args:
        source: A path, several paths, a data frame, or rows as mappings.
        columns: The columns with non-standard names, by field, as in `{"gold": "reward_model.target"}`.
        decimal_comma: Whether to read golds such as 2,5 and 1.250 as 2.5 and 1250.
        encoding: The encoding of text files. By default it is detected.
        workers: The number of processes. The default is one for each core.

    Returns:
        An iterator, in input order, over the golds that cannot be parsed, that fail the problem's own task, or that the
            problem gives away. A bad row is included, with its error as the reason.

    Raises:
        UsageError: If a table cannot be read, which may be during iteration, or `workers` is less than 1.
    """
    if workers is not None and workers < 1:
        raise UsageError(f"workers must be at least 1, got {workers}")
    samples = SampleReader(source, None, columns, responses="ignored", decimal_comma=decimal_comma, encoding=encoding)
    return (suspect for _, suspect in iter_audited_samples(samples, workers) if suspect)


def iter_audited_samples(samples: SampleReader, workers: int | None) -> Iterator[tuple[Sample, SuspectGold | None]]:
    """Yield each of `samples` with its suspect gold, or with None if no check fails."""
    for sample, fault in iter_gold_faults(samples, _get_gold_arguments, workers):
        reason, gold_text = sample.error or fault, extract_gold_text(sample.golds[0])
        yield sample, SuspectGold(sample.location, sample.id, sample.problem, gold_text, reason) if reason else None


def _get_gold_arguments(sample: Sample) -> GoldArguments | None:
    return None if sample.error else (sample.golds[0], *sample.problem_and_options)
