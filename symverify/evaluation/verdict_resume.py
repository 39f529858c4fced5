"""Resume a verdict file: reuse the verdicts that are current, regrade the stale ones, and append the rest."""

import json
import zlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, combinations, islice, product
from typing import Any

from ..grading.grader import extract_gold_text
from ..tables.samples import Sample, SampleReader
from ..tables.verdict_file import RESERVED_FIELDS, VerdictFile, normalize_cell
from ..utils.jsonl_log import RecordLog
from .batch_grader import BatchGrader, GradedSample, get_version
from .judge_cache import has_judge_failure, has_opinion

StoredPair = tuple[Sample | None, dict[str, Any]]
"""A stored verdict and its sample. The sample is None for a row of totals or units that an earlier release graded."""

_MAX_UNMATCHED_SAMPLES = 1000
_OPINION_LOG_VERSION = 1
_CONTEXT_FIELDS = ("id", "problem", "options")


class ResumedRun:
    """Grades `samples`, which come from `source`, into the open `verdict_file`."""

    def __init__(
        self, verdict_file: VerdictFile, grader: BatchGrader, samples: Iterator[Sample], source: SampleReader
    ) -> None:
        self._file, self._grader, self._samples, self._source = verdict_file, grader, samples, source
        self._unmatched_samples: list[Sample] = []

    def grade_samples(self) -> Generator[GradedSample, None, None]:
        """Yield each sample with its verdict. Raises `UsageError` if the file holds the verdicts of other responses."""
        pairs = self._match_stored_verdicts()
        for index, (sample, verdict) in enumerate(pairs):
            if self._file.has_missing_columns or (sample and not self._is_current(verdict, sample)):
                yield from self._rewrite_verdicts(index, chain([(sample, verdict)], pairs))
                break
            if sample:
                yield sample, verdict
        else:
            if self._file.has_missing_columns:  # it holds only a header
                yield from self._rewrite_verdicts(0, [])
        for sample, verdict in self._grader.grade_samples(chain(self._unmatched_samples, self._samples)):
            self._file.add(verdict)
            yield sample, verdict

    def _match_stored_verdicts(self) -> Iterator[StoredPair]:
        for verdict in self._file.read():
            sample = self._find_sample(verdict)
            if sample:
                self._cache_opinion(verdict, sample)
            yield sample, verdict

    def _find_sample(self, verdict: dict[str, Any]) -> Sample | None:
        for index, candidate in enumerate(self._unmatched_samples):
            if self._is_same_response(verdict, candidate):
                return self._unmatched_samples.pop(index)
        while not self._source.is_skipped_row(verdict["place"]):
            sample = next(self._samples, None)
            if sample and self._is_same_response(verdict, sample):
                return sample
            if sample:
                self._unmatched_samples.append(sample)
            is_exhausted = sample is None or len(self._unmatched_samples) > _MAX_UNMATCHED_SAMPLES
            if is_exhausted and not self._source.is_skipped_row(verdict["place"]):
                raise self._file.build_mismatch_error(f"{verdict['place']} had another response, or other options")
        return None

    def _is_same_response(self, verdict: dict[str, Any], sample: Sample) -> bool:
        if sample.stored_verdict:  # the input is itself a verdict file
            return all(verdict.get(name) == sample.stored_verdict[name] for name in ("place", "fingerprint"))
        if verdict["place"] != sample.row.location:
            return False
        if verdict["outcome"] == "bad-row" or verdict.get("fingerprint") == self._grader.compute_fingerprint(sample):
            return True
        old_fingerprints = () if "input_hash" in verdict else self._list_old_fingerprints(verdict, sample)
        return any(fingerprint == verdict.get("fingerprint") for fingerprint in old_fingerprints)

    def _list_old_fingerprints(self, verdict: dict[str, Any], sample: Sample) -> Iterator[str]:
        """Up to 0.3.1, a fingerprint covered the whole row. Its gold may have changed, and columns been added."""
        fields, golds = sample.row.fields, [sample.row.fields.get("gold"), verdict.get("gold")]
        if sample.response_number:
            fields = fields | {"response": (sample.response_number, sample.response)}
        with suppress(ValueError, TypeError, RecursionError):
            golds.append(json.loads(verdict.get("gold", "")))  # CSV stores a number as text
        subsets = (subset for size in range(len(_CONTEXT_FIELDS) + 1) for subset in combinations(_CONTEXT_FIELDS, size))
        for added_fields, gold in product(subsets, golds):
            old_fields = {name: cell for name, cell in (fields | {"gold": gold}).items() if name not in added_fields}
            yield f"x{zlib.crc32(ascii((old_fields, sample.row.error, *self._grader.list_settings())).encode()):08x}"

    def _is_current(self, verdict: dict[str, Any], sample: Sample) -> bool:
        if sample.stored_verdict:
            return bool(verdict["outcome"] == sample.stored_verdict["outcome"])
        return (
            verdict.get("symverify_version") == get_version()
            and verdict.get("input_hash") == self._grader.compute_input_hash(sample)
            and not has_judge_failure(verdict)
        )

    def _cache_opinion(self, verdict: dict[str, Any], sample: Sample) -> None:
        judge = self._grader.judge
        if judge is None or not has_opinion(verdict):
            return
        if key := verdict.get("judge_hash"):
            judge.add_verdict(key, verdict)
        elif verdict.get("problem_hash") == sample.problem_hash and (  # up to 0.3.1, there was no `judge_hash`
            normalize_cell(verdict.get("gold")) == normalize_cell(sample.row.gold)
        ):
            for gold in sample.golds:
                judge.add_verdict(
                    judge.compute_key(sample.problem or "", extract_gold_text(gold), verdict["answer"]), verdict
                )

    def _rewrite_verdicts(self, current_count: int, pairs: Iterable[StoredPair]) -> Iterator[GradedSample]:
        """Replace the file with its first `current_count` verdicts and those of `pairs`, regraded where stale."""
        pending: deque[tuple[Sample | None, dict[str, Any], bool]] = deque()

        def list_samples() -> Iterator[Sample]:
            for sample, verdict in pairs:
                is_stale = sample is not None and not self._is_current(verdict, sample)
                pending.append((sample, verdict, is_stale))
                if sample:  # one with a verdict is not graded, but keeps the grader's read-ahead bounded
                    yield sample if is_stale else replace(sample, stored_verdict=verdict)

        self._file.add_column("previous_outcome")
        with self._log_opinions(), self._file.rewrite_records() as write_verdict:
            for verdict in islice(self._file.read(), current_count):
                write_verdict(verdict)
            for _, new_verdict in self._grader.grade_samples(list_samples()):
                sample = None
                while sample is None:
                    sample, verdict, is_stale = pending.popleft()
                    verdict = _merge_verdicts(verdict, new_verdict) if is_stale else verdict
                    write_verdict(verdict)
                yield sample, verdict
            for _, verdict, _ in pending:
                write_verdict(verdict)

    @contextmanager
    def _log_opinions(self) -> Iterator[None]:
        """An interrupted rewrite is discarded, so the judge's new opinions are kept in FILE.calls until it ends."""
        judge, path = self._grader.judge, self._file.path
        if judge is None:
            yield
            return
        with closing(RecordLog(path.with_name(f"{path.name}.calls"), _OPINION_LOG_VERSION)) as log:
            judge.attach_log(log)
            yield
            judge.log = None
        log.path.unlink(missing_ok=True)


def _merge_verdicts(stored: dict[str, Any], regraded: dict[str, Any]) -> dict[str, Any]:
    """Return `regraded` with the fields that the user added to `stored`, and with its outcome if that differs."""
    merged = regraded | {name: cell for name, cell in stored.items() if name not in RESERVED_FIELDS}
    previous_outcome = stored["outcome"] if stored["outcome"] != regraded["outcome"] else stored.get("previous_outcome")
    return merged | ({"previous_outcome": previous_outcome} if previous_outcome else {})
