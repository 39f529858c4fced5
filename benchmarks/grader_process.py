"""Run one grader in a fresh process without a warm-up, so that its lazy imports and solver start-up are timed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil
from common import Row


class BatchResult(NamedTuple):
    """A grader's results on one batch of rows."""

    verdicts: list[str]
    """For each row, "valid", "invalid" or "unknown"."""
    latencies: list[float]
    """For each row, the wall-clock seconds of the call."""
    cpu_seconds: float
    """The CPU time of the whole batch, including that of solver processes."""


def load_symverify() -> Callable[[Row], str]:
    """Import symverify, and return a function that maps a row to its verdict."""
    from symverify import grade

    return lambda row: grade(row["response"], row["gold"], row.get("problem")).verdict.value


def load_math_verify() -> Callable[[Row], str]:
    """Import Math-Verify, and return a function that maps a row to its verdict, which is never "unknown".

    Math-Verify parses only delimited LaTeX, so an undelimited gold is boxed, as is a response with "is_bare_answer".
    """
    from math_verify import parse, verify

    def grade_row(row: Row) -> str:
        gold = row["gold"] if "$" in row["gold"] or "boxed" in row["gold"] else f"\\boxed{{{row['gold']}}}"
        response = f"\\boxed{{{row['response']}}}" if row.get("is_bare_answer") else row["response"]
        return "valid" if verify(parse(gold), parse(response)) else "invalid"

    return grade_row


GRADER_LOADERS = {"symverify": load_symverify, "Math-Verify": load_math_verify}


def run_grader(grader_name: str, batches: list[list[Row]]) -> tuple[float, list[BatchResult]]:
    """Grade `batches` in order in one new process. Return the CPU seconds of the import, and each batch's result."""
    process = subprocess.run(
        [sys.executable, __file__, grader_name],
        input=json.dumps(batches),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    import_seconds, batch_results = json.loads(process.stdout)
    return import_seconds, [BatchResult(*fields) for fields in batch_results]


def measure_child_cpu_seconds() -> float:
    """Return the CPU seconds used so far by the running and the terminated children of this process."""
    running_seconds = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    return running_seconds + os.times().children_user + os.times().children_system


def grade_batch(grade_row: Callable[[Row], str], batch: list[Row]) -> BatchResult:
    """Return the verdicts and timings of `grade_row` on `batch`."""
    verdicts, latencies = [], []
    child_start_seconds, start_seconds = measure_child_cpu_seconds(), time.process_time()
    for row in batch:
        start_time = time.perf_counter()
        verdicts.append(grade_row(row))
        latencies.append(time.perf_counter() - start_time)
    own_seconds = time.process_time() - start_seconds
    return BatchResult(verdicts, latencies, own_seconds + measure_child_cpu_seconds() - child_start_seconds)


def main() -> None:
    batches = json.load(sys.stdin)
    start_seconds = time.process_time()
    grade_row = GRADER_LOADERS[sys.argv[1]]()
    import_seconds = time.process_time() - start_seconds
    json.dump([import_seconds, [grade_batch(grade_row, batch) for batch in batches]], sys.stdout)


if __name__ == "__main__":
    main()
