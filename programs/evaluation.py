"""Evaluate programs on problems concurrently, and log the records to a file from which an interrupted run resumes."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import dspy
from tqdm import tqdm

from symverify.errors import UsageError, get_error_summary
from symverify.evaluation.run_records import RunRecord, compute_digest, open_run_log, read_records
from symverify.evaluation.run_resume import check_same_run, hash_server, rebind_records_to_server
from symverify.evaluation.run_summary import grade_records, list_correctness
from symverify.problems import Problem
from symverify.utils.jsonl_log import RecordLog

from .clients.remote import get_server_address
from .config import ProgramConfig, dump_predictor_state

_FATAL_ERRORS = (dspy.LMAuthError, dspy.LMBillingError, dspy.LMConfigurationError, dspy.LMUnsupportedModelError)
_MAX_INITIAL_FAILURES = 12


@dataclass(frozen=True, slots=True)
class Condition:
    """One experimental condition: a named program and the problems to run it on."""

    name: str
    program: dspy.Module
    problems: Sequence[Problem]


def get_run_settings(program: dspy.Module, lm: dspy.LM) -> dict[str, Any]:
    """Return the settings of `program` and `lm` that must match to resume a run, besides its server and problems."""
    settings = {
        "model": lm.model,
        "max_tokens": lm.kwargs.get("max_tokens"),
        **{name: lm.kwargs[name] for name in ("temperature", "reasoning_effort") if lm.kwargs.get(name) is not None},
        **asdict(config := ProgramConfig.from_program(program)),
        "steps": list(config.steps),
        "prompts": compute_digest(dump_predictor_state(program)),
    }
    return settings | getattr(lm.engine, "fingerprint", {})


@dataclass(frozen=True, slots=True)
class _CallCache:
    """A persistent cache of completed model calls, so that a resumed multi-call program repeats none of them."""

    log: RecordLog
    entries_by_key: dict[str, Any]
    scope: object = None
    """The problem key and the run settings, which are part of each cache key."""

    def get_or_call(self, call_identity: object, call_model: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the cached outputs for `call_identity`, or else call `call_model` and log them unless it aborted."""
        key = compute_digest(self.scope, call_identity)
        if entry := self.entries_by_key.get(key):
            for model, usage in entry["usage"].items():
                dspy.settings.usage_tracker.add_usage(model, usage)
            return dict(entry["outputs"])
        with dspy.track_usage() as tracker:
            outputs = call_model()
        if not _is_aborted(outputs.get("cut_off")):
            self.log.add({"call": key, "outputs": outputs, "usage": tracker.get_total_tokens()})
        return outputs


def evaluate_conditions(
    conditions: Sequence[Condition],
    lm: dspy.LM,
    path: Path,
    workers: int = 8,
    overwrite: bool = False,
    *,
    dataset: Iterable[Problem] = (),
    same_server: bool = False,
) -> list[RunRecord]:
    """Return a record for each problem of each condition, in order, reusing the completed records in `path`.

    `dataset` holds the problems that those of `conditions` were sampled from. `same_server` asserts that the server is
    the same although its address has changed. Raise `UsageError` if another run is writing `path`, if `path` holds
    anything but this run and `overwrite` is false, or if the model cannot be used.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_run_log(path, overwrite=overwrite) as record_log:
        call_log_path = Path(os.devnull) if record_log.is_stream else path.with_name(f"{path.name}.calls")
        with closing(open_run_log(call_log_path, overwrite=overwrite)) as call_log:
            records = _run_conditions(conditions, lm, record_log, call_log, workers, dataset, same_server)
        if not record_log.is_stream and not any(record.error for record in records):
            call_log_path.unlink(missing_ok=True)
    return records


def _run_conditions(
    conditions: Sequence[Condition],
    lm: dspy.LM,
    record_log: RecordLog,
    call_log: RecordLog,
    workers: int,
    dataset: Iterable[Problem],
    same_server: bool,
) -> list[RunRecord]:
    path, records_by_key = record_log.path, read_records(record_log)
    server_hash = hash_server(get_server_address(lm))
    jobs: list[tuple[dspy.Module, RunRecord]] = []
    for condition in conditions:
        settings = get_run_settings(condition.program, lm) | {"server": server_hash}
        jobs += [
            (
                condition.program,
                RunRecord(
                    problem.id,
                    problem.question,
                    problem.options,
                    problem.gold,
                    problem.language,
                    condition.name,
                    settings,
                ),
            )
            for problem in condition.problems
        ]
    check_same_run(path, records_by_key.values(), [blank_record for _, blank_record in jobs], dataset)
    for record in rebind_records_to_server(
        path, list(records_by_key.values()), server_hash, same_server or lm.model.startswith(("hf:", "metamath:"))
    ):
        record_log.add(asdict(record))
    pending_jobs = [
        (program, blank_record) for program, blank_record in jobs if _is_pending(records_by_key.get(blank_record.key))
    ]
    if completed_count := len(jobs) - len(pending_jobs):
        print(f"symverify: {completed_count:,} of {len(jobs):,} are answered already in {path}", file=sys.stderr)
    call_cache = _CallCache(call_log, {entry["call"]: entry for entry in call_log.read()})

    def run_job(job: tuple[dspy.Module, RunRecord]) -> RunRecord:
        record = _solve_problem(*job, lm, call_cache)
        record_log.add(asdict(record))
        return record

    answered_count = completed_count
    # A ThreadPool's threads are daemons, so an interrupt does not wait for the calls in flight.
    with ThreadPool(workers) as pool:
        new_records = pool.imap_unordered(run_job, pending_jobs)
        refresh_seconds = 0.2 if sys.stderr.isatty() else 30
        progress_bar = tqdm(
            new_records,
            total=len(jobs),
            initial=completed_count,
            unit=" problems",
            delay=1,
            mininterval=refresh_seconds,
            leave=False,
        )
        for finished_count, record in enumerate(progress_bar, 1):
            records_by_key[record.key], answered_count = record, answered_count + (not record.error)
            if not answered_count and finished_count == min(len(jobs), _MAX_INITIAL_FAILURES):
                raise UsageError(f"the first {finished_count} problems all failed; last error: {record.error}")
    return [records_by_key[blank_record.key] for _, blank_record in jobs]


def _is_pending(record: RunRecord | None) -> bool:
    if record is None or record.error or _is_aborted(record.cut_off):
        return True
    return not (record.response.strip() or record.output_tokens or record.cut_off)  # the server generated nothing


def _is_aborted(truncation_reason: str | None) -> bool:
    """Return whether the server aborted generation for an internal reason, so that a retry may succeed."""
    return bool(truncation_reason) and truncation_reason not in ("length", "content_filter", "repetition")


def _solve_problem(program: dspy.Module, blank_record: RunRecord, lm: dspy.LM, call_cache: _CallCache) -> RunRecord:
    """Return `blank_record` filled with the graded solution of `program`, or with the error that it raised."""
    scoped_cache = replace(call_cache, scope=[blank_record.key, blank_record.settings])
    try:
        with (
            dspy.context(lm=lm, call_cache=scoped_cache, trace=None, disable_history=True),
            dspy.track_usage() as tracker,
        ):
            solution = program(question=blank_record.problem, options=blank_record.options)
    except _FATAL_ERRORS as error:
        raise UsageError(get_error_summary(error)) from None
    except Exception as error:
        if isinstance(error, OSError) and error.filename == str(call_cache.log.path):
            raise  # a full disk is not the model's failure
        return replace(blank_record, error=get_error_summary(error))
    (correct,) = list_correctness(
        grade_records([replace(blank_record, response=solution.response, cut_off=solution.cut_off)])
    )
    usages = tracker.get_total_tokens().values()
    return replace(
        blank_record,
        response=solution.response,
        samples=solution.samples if len(solution.samples) > 1 else [],
        parsed=solution.parsed,
        unparsed=solution.unparsed,
        answer=solution.answer,
        correct=correct,
        status=solution.status,
        risk=solution.risk,
        cut_off=solution.cut_off,
        prompt_tokens=sum(usage.get("prompt_tokens") or 0 for usage in usages),
        output_tokens=sum(usage.get("completion_tokens") or 0 for usage in usages),
    )
