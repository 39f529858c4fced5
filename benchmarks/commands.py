"""Measure the end-to-end time of each command and of a GRPO batch, and the peak memory for a million rows.

The rows come from the held-out split, and are repeated with new ids if it has too few.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from common import Row, is_held_out, load_rows, parse_arguments, print_table

COMMANDS = {
    "grade": "grade a.jsonl -q",
    "grade, with verdicts": "grade a.jsonl -o out.csv --overwrite",
    "grade --explain": "grade a.jsonl -q --explain",
    "grade --select": "grade a.jsonl -q --select",
    "grade --html": "grade a.jsonl -q --html run.html",
    "compare": "compare a.jsonl a.jsonl",
    "filter": "filter a.jsonl -o out.jsonl --overwrite",
    "check": "check a.jsonl --format json",
}
PROBLEM_COUNTS = (1, 32, 320)
"""The number of problems in each input file. Each problem has 8 responses."""


def measure_command(command: str, working_directory: Path) -> tuple[float, float, int]:
    """Run `command` and return its wall-clock seconds, CPU seconds and peak memory.

    The CPU time includes the worker processes. The memory is that of the largest process, in megabytes.
    """
    start_time = time.perf_counter()
    argv = [sys.executable, "-m", "symverify", *command.split()]
    process = subprocess.Popen(argv, cwd=working_directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, wait_status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(wait_status)
    assert process.returncode in (0, 1), f"symverify {command} exited with status {process.returncode}"
    return time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def load_held_out_samples(data_directory: Path) -> list[Row]:
    """Return the held-out sample rows, with the longer responses first: OlympiadBench, then MATH-500."""
    paths = sorted((data_directory / "samples").glob("[om]*.jsonl"), reverse=True)
    return [row for path in paths for row in load_rows(path) if is_held_out(row)]


def benchmark_commands(problems: list[Row], working_directory: Path) -> None:
    """Print the time of each of `COMMANDS` for each of `PROBLEM_COUNTS`."""
    cells_by_command: dict[str, list[str]] = {name: [] for name in COMMANDS}
    for problem_count in PROBLEM_COUNTS:
        with (working_directory / "a.jsonl").open("w") as file:
            for index, row in enumerate(islice(cycle(problems), problem_count)):
                record = {"id": index, "problem": f"{row['problem']} ({index})", "gold": row["gold"]}
                print(json.dumps(record | {"responses": row["responses"][:8]}), file=file)
        for name, command in COMMANDS.items():
            measurements = [measure_command(command, working_directory) for _ in range(3 if problem_count == 1 else 1)]
            wall_seconds, cpu_seconds, _ = map(median, zip(*measurements, strict=True))
            cells_by_command[name].append(f"{wall_seconds:.2f} ({cpu_seconds:.2f})")
    print_table(
        ["seconds (CPU)", *(f"{8 * problem_count:,} responses" for problem_count in PROBLEM_COUNTS)],
        ([name, *cells_by_command[name]] for name in cells_by_command),
    )


def benchmark_grpo_batch(problems: list[Row]) -> None:
    """Print the time of each reward on 512 completions. Set SYMVERIFY_WORKERS=1 for the time on one core."""
    from symverify import rewards

    batch = [(row["problem"], response, row["gold"]) for row in problems[:64] for response in row["responses"][:8]]
    prompts, completions, golds = zip(*islice(cycle(batch), 512), strict=True)
    table_rows = []
    for reward in (rewards.answer_reward, rewards.step_reward):
        for call_label in ("first", "next"):
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            reward(prompts, completions, answer=golds)
            formatted_time = f"{time.perf_counter() - start_time:.2f} ({time.process_time() - start_cpu_time:.2f})"
            table_rows.append([f"{reward.__name__}, {call_label} call", formatted_time])
    print_table(
        [f"512 completions of {sum(map(len, completions)) // 512:,} characters", "seconds (CPU in this process)"],
        table_rows,
    )


def generate_rows(row_count: int) -> Iterator[Row]:
    """Yield `row_count` synthetic rows, four for each problem, of which half are correct."""
    for index in range(row_count):
        yield {
            "id": index // 4,
            "level": index // 4 % 5,
            "response": f"So it is \\boxed{{{index // 4 + index % 2}}}.",
            "gold": index // 4,
        }


def write_generated_rows(row_count: int, path: Path) -> None:
    """Write `row_count` synthetic rows to `path`, as CSV or JSON Lines according to its suffix."""
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, next(generate_rows(1)))
            writer.writeheader()
            writer.writerows(generate_rows(row_count))
        else:
            file.writelines(json.dumps(row) + "\n" for row in generate_rows(row_count))


def benchmark_memory(working_directory: Path) -> None:
    """Print the time and peak memory of `symverify grade` on up to a million rows."""
    table_rows = []
    for file_name in ("a.jsonl", "a.csv"):
        for row_count in (10**4, 10**5, 10**6):
            write_generated_rows(row_count, working_directory / file_name)
            wall_seconds, cpu_seconds, peak_megabytes = measure_command(
                f"grade {file_name} -o out.jsonl --overwrite --by level", working_directory
            )
            table_rows.append([file_name, f"{row_count:,}", f"{wall_seconds:.0f} ({cpu_seconds:.0f})", peak_megabytes])
    print_table(["grade, with pass@4 and majority@4 by level", "rows", "seconds (CPU)", "peak MB"], table_rows)


def main() -> None:
    options = parse_arguments(
        __doc__, memory="measure only the memory for a million rows", grpo="time only the GRPO batch"
    )
    with tempfile.TemporaryDirectory() as working_directory:
        if options.memory:
            return benchmark_memory(Path(working_directory))
        if not options.grpo:
            benchmark_commands(load_held_out_samples(options.data), Path(working_directory))
        return benchmark_grpo_batch(load_held_out_samples(options.data))


if __name__ == "__main__":
    main()
