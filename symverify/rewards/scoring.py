"""Score samples, in this process or in worker processes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

from ..extraction.answer.boxes import find_boxed_answer
from ..extraction.chat_markup import strip_chat_markup
from ..forms import Form
from ..grading.grader import grade
from ..grading.options import GradingOptions
from ..guard import call_guarded
from ..pipeline.batch import map_chunks
from ..utils.process_pool import WorkerPool, count_usable_cores
from ..verdicts import Check, Code, Verdict
from .samples import Sample

_MAX_WORKER_COUNT = 16


@dataclass(frozen=True, slots=True)
class RewardOptions:
    """The options that `Reward` documents."""

    steps: bool
    exact: bool
    tolerance: float | None
    form: Form | str | None
    require_box: bool
    require_reasoning_end: bool | None
    use_gold: bool
    check_thinking: bool

    def __post_init__(self) -> None:
        for name in ("steps", "exact", "require_box", "require_reasoning_end", "use_gold", "check_thinking"):
            value = getattr(self, name)
            if value not in (True, False) and not (value is None and name == "require_reasoning_end"):
                raise TypeError(f"{name} must be True or False, not {value!r}")
        if self.tolerance is not None and not isinstance(self.tolerance, Real):
            raise TypeError(f"tolerance must be a number, not {self.tolerance!r}")
        if self.grading_options != GradingOptions() and not self.use_gold:
            raise ValueError("exact, tolerance and form apply to a gold, so they cannot be set with use_gold=False")

    @property
    def grading_options(self) -> GradingOptions:
        return GradingOptions.from_arguments(self.exact, self.tolerance, self.form)

    def apply_overrides(self, overrides: Mapping[str, Any]) -> "RewardOptions":
        """Return a copy with the values in `overrides`. Raises TypeError for a key that is not an option."""
        if not overrides:
            return self
        names = [field.name for field in fields(self)]
        for name in overrides.keys() - set(names):
            raise TypeError(f"unknown reward option {name}={overrides[name]!r}; the options are {', '.join(names)}")
        return replace(self, **overrides)


class Outcome(NamedTuple):
    """The reward for one sample, and the flags that are logged with it."""

    reward: float = 0.0
    is_right: bool = False
    no_answer: bool = False
    undecided: bool = False
    is_unscorable: bool = False
    """Whether the gold is unreadable or, without a gold, the task cannot be checked."""


def score_samples(samples: Sequence[Sample], options: RewardOptions) -> Iterable[Outcome]:
    """Return the outcome of each of `samples`. A slow batch is shared among worker processes, which are kept."""
    jobs = [(sample, options) for sample in samples]
    # Trainers that send one sample at a time already spread the calls over their own workers.
    return map_chunks(_score_chunk, iter(jobs), *_get_worker_pool()) if len(jobs) > 1 else _score_chunk(jobs)


def _score_chunk(chunk: list[tuple[Sample, RewardOptions]]) -> list[Outcome]:
    """Return the outcome of each sample in `chunk`. An unexpected exception is logged, and its sample is undecided."""
    results = (
        call_guarded("scoring a completion", _score_by_gold if options.use_gold else _score_by_task, sample, options)
        for sample, options in chunk
    )
    return [Outcome(undecided=True) if isinstance(result, Check) else result for result in results]


@cache
def _get_worker_pool() -> tuple[int, WorkerPool]:
    """Divide the cores among the trainer's processes on this machine."""
    core_count = count_usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE") or 1)
    worker_count = max(1, int(os.environ.get("SYMVERIFY_WORKERS") or min(core_count, _MAX_WORKER_COUNT)))
    return worker_count, WorkerPool(worker_count)


def _score_by_gold(sample: Sample, options: RewardOptions) -> Outcome:
    def grade_response(response: str) -> Check:
        keywords: dict[str, Any] = {"exact": options.exact, "tolerance": options.tolerance, "form": options.form}
        return grade(response, sample.gold, sample.problem, sample.options, **keywords)

    check = grade_response(sample.response)
    if options.require_box and check.code is not Code.NO_ANSWER:
        boxed_check = grade_response(_get_boxed_text(sample))
        check = check if boxed_check else boxed_check
    if not check:
        no_answer = check.code is Code.NO_ANSWER
        # The grader parses the gold only if there is an answer to compare it with.
        is_unscorable = (grade_response("0") if no_answer else check).code is Code.UNREADABLE_GOLD
        is_undecided = check.verdict is Verdict.UNKNOWN and not no_answer and not is_unscorable
        return Outcome(0.0, False, no_answer, is_undecided, is_unscorable)
    if not options.steps:
        return Outcome(1.0, True)
    from ..pipeline.verification import verify_without_risk

    report = verify_without_risk(
        sample.response, sample.problem, sample.gold, sample.options, options.grading_options, options.check_thinking
    )
    return Outcome(report.score, True)


def _score_by_task(sample: Sample, options: RewardOptions) -> Outcome:
    from ..pipeline.verification import verify_without_risk
    from .tasks import has_checkable_task

    if not has_checkable_task(sample.problem):
        return Outcome(is_unscorable=True)
    if options.require_box and not (boxed_text := _get_boxed_text(sample)):
        return Outcome(no_answer=True)
    report = verify_without_risk(
        sample.response, sample.problem, None, sample.options, GradingOptions(), options.check_thinking
    )
    is_solved = report.solved
    if options.require_box and is_solved:
        is_solved = verify_without_risk(boxed_text, sample.problem, None, sample.options).solved
    if is_solved:
        return Outcome(report.score if options.steps else 1.0, True)
    no_answer = is_solved is None and report.answer is None
    return Outcome(no_answer=no_answer, undecided=is_solved is None and not no_answer)


def _get_boxed_text(sample: Sample) -> str:
    """Return the part of the response from its last box or adjacent boxes, or an empty string if it has none."""
    answer = find_boxed_answer(*strip_chat_markup(sample.response))
    return sample.response[slice(*answer.span)] if answer else ""
