"""Grade each sample, and build its verdict."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..grading.grader import extract_gold_text
from ..grading.judge import UNDECIDED_CODES, apply_judge
from ..pipeline.batch import explain_many, grade_many
from ..tables.cells import is_missing
from ..tables.samples import Sample
from ..tables.verdict_file import unescape_cells
from ..verdicts import Check
from .judge_cache import CachedJudge, compute_hash

if TYPE_CHECKING:
    from ..pipeline.diagnosis import Diagnosis

GradedSample = tuple[Sample, dict[str, Any]]
GradeResult = tuple[Sample, Any, Check, dict[str, Any]]
"""A sample, its best-matching gold, its grade, and the optional fields of its verdict."""

OUTCOMES = ("right", "wrong", "no-answer", "undecided", "unreadable-gold", "bad-row")
EXCLUDED_OUTCOMES = ("unreadable-gold", "bad-row")
EXPLANATION_FIELDS = ("cause", "step", "evidence")
TRUNCATION_REASON = "the reply was cut off or filtered"
_OUTCOMES_BEST_FIRST = ("right", "undecided", "wrong", "no-answer", "unreadable-gold")


@dataclass(frozen=True, slots=True)
class BatchGrader:
    """Grades a stream of samples with fixed settings."""

    exact: bool = False
    tolerance: float | None = None
    form: str | None = None
    explain: bool = False
    decimal_comma: bool = False
    workers: int | None = None
    judge: CachedJudge | None = None
    judge_name: str | None = None
    """Prevents a run from resuming a verdict file that was written with another judge."""

    def grade_samples(self, samples: Iterable[Sample]) -> Iterator[GradedSample]:
        """Return an iterator over each of `samples` with its verdict, in order."""
        results = self._grade_against_golds(samples)
        if self.judge is not None:
            from .judge_executor import map_judge_calls

            results = map_judge_calls(self.judge.judge, partial(_apply_judge, self.judge), results, self.workers)
        return ((sample, self._build_verdict(sample, check, explanation)) for sample, _, check, explanation in results)

    def _grade_against_golds(self, samples: Iterable[Sample]) -> Iterator[GradeResult]:
        pending_samples: deque[Sample] = deque()

        def iter_grade_arguments() -> Iterator[tuple[Any, ...]]:
            for sample in samples:
                pending_samples.append(sample)
                for gold in sample.golds:
                    text = sample.response if isinstance(sample.response, str) else "\n\n".join(sample.response)
                    yield (
                        ("", "")
                        if sample.error or sample.stored_verdict
                        else ("" if sample.is_truncated else text, gold, *sample.problem_and_options)
                    )

        results = self.grade_items(iter_grade_arguments())
        for result in results:
            sample = pending_samples.popleft()
            gold = sample.golds[0]
            if len(sample.golds) > 1:
                gold_results = zip(sample.golds, [result, *islice(results, len(sample.golds) - 1)], strict=True)
                gold, result = min(
                    gold_results,
                    key=lambda gold_result: _OUTCOMES_BEST_FIRST.index(classify_outcome(gold_result[1][0])),
                )
            yield sample, gold, *result

    def grade_items(self, items: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Check, dict[str, Any]]]:
        """Return the check and the explanation fields for each of `items`, which are as for `grade_many`."""
        keywords: dict[str, Any] = {name: getattr(self, name) for name in ("exact", "tolerance", "form", "workers")}
        if self.explain:
            return ((diagnosis.grade, _serialize_diagnosis(diagnosis)) for diagnosis in explain_many(items, **keywords))
        return ((check, {}) for check in grade_many(items, **keywords))

    def _build_verdict(self, sample: Sample, check: Check, explanation: dict[str, Any]) -> dict[str, Any]:
        if sample.stored_verdict and sample.stored_verdict["outcome"] in OUTCOMES:
            return unescape_cells(sample.stored_verdict)
        verdict = {
            "place": sample.row.location,
            "id": sample.id,
            "outcome": "bad-row" if sample.error else classify_outcome(check),
            "verdict": check.verdict.value,
            "code": None if sample.error else check.code.value,
            "answer": check.answer,
            "gold": None if is_missing(sample.row.gold) else sample.row.gold,
            "reason": sample.error or check.reason,
            "fingerprint": self.compute_fingerprint(sample),
            "input_hash": self.compute_input_hash(sample),
            "symverify_version": get_version(),
            **explanation,
        }
        if sample.is_truncated and verdict["outcome"] == "no-answer":
            verdict |= {"reason": TRUNCATION_REASON} | (
                {"cause": "cut-off", "evidence": TRUNCATION_REASON} if self.explain else {}
            )
        if problem_hash := sample.problem_hash:
            verdict["problem_hash"] = problem_hash
        if sample.file_name:
            verdict["file"] = sample.file_name
        if sample.response_number:
            verdict["sample"] = sample.response_number
        return verdict

    def list_settings(self) -> list[object]:
        """Return the settings that a run must share with the verdict file that it resumes."""
        flags = [name for name in ("explain", "decimal_comma") if getattr(self, name)]
        values = ((name, getattr(self, name)) for name in ("tolerance", "form", "judge_name"))
        return [self.exact, *flags, *(f"{name}={value}" for name, value in values if value is not None)]

    def compute_fingerprint(self, sample: Sample) -> str:
        """Return a hash of the response and the settings. A verdict with another one belongs to another run."""
        response = (
            (sample.response_number, sample.response) if sample.response_number else sample.row.fields.get("response")
        )
        return compute_hash(response, self.list_settings())

    def compute_input_hash(self, sample: Sample) -> str:
        """Return a hash of everything that the verdict is made from. A verdict with another one is stale."""
        inputs = sample.response, sample.is_truncated, sample.golds, sample.problem_and_options, sample.error
        labels = sample.id, sample.file_name, sample.response_number, sample.row.gold
        return compute_hash(inputs, labels, self.list_settings(), self.judge and self.judge.identity)


@cache
def get_version() -> str:
    """Return the version of symverify. The package imports this module, so it is looked up on first use."""
    return str(import_module("symverify").__version__)


def _apply_judge(judge: CachedJudge, result: GradeResult) -> GradeResult:
    sample, gold, check, explanation = result
    if check.code in UNDECIDED_CODES and check.answer is not None:
        judge_arguments = sample.problem or "", extract_gold_text(gold), check.answer
        opinion = apply_judge(check, judge, *judge_arguments)
        check = replace(check, code=opinion.code, reason=opinion.reason)
        explanation = explanation | {"judge_hash": judge.compute_key(*judge_arguments)}
    return sample, gold, check, explanation


def classify_outcome(check: Check) -> str:
    """Return the member of `OUTCOMES` that corresponds to `check`."""
    if check or check.refuted:
        return "right" if check else "wrong"
    return check.code.value if check.code.value in ("no-answer", "unreadable-gold") else "undecided"


def _serialize_diagnosis(diagnosis: "Diagnosis") -> dict[str, Any]:
    step_number = None if diagnosis.step is None else diagnosis.step + 1
    return dict(
        zip(
            EXPLANATION_FIELDS,
            (diagnosis.cause and diagnosis.cause.value, step_number, diagnosis.evidence or None),
            strict=True,
        )
    )
