"""Shared helpers for the benchmarks: argument parsing, data loading, timing and table output."""

import argparse
import json
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

Row = dict[str, Any]
ResultT = TypeVar("T")


def _parse_directory(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a directory")
    return Path(text)


def create_parser(description: str | None, **flag_descriptions: str) -> argparse.ArgumentParser:
    """Return a parser for the data directory and one boolean option per key of `flag_descriptions`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=_parse_directory, help="the data directory that docs/benchmarks.md describes")
    for flag, help_text in flag_descriptions.items():
        parser.add_argument(f"--{flag.replace('_', '-')}", action="store_true", help=help_text)
    return parser


def parse_arguments(description: str | None, **flag_descriptions: str) -> argparse.Namespace:
    """Parse the command line with `create_parser(description, **flag_descriptions)`. Exit on a usage error."""
    return create_parser(description, **flag_descriptions).parse_args()


def load_rows(path: Path) -> list[Row]:
    """Return the rows of the JSON Lines file at `path`, skipping blank lines."""
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def is_held_out(row: Row) -> bool:
    """Return whether `row` is in the held-out split, a third of the problems of which only totals are read.

    The split is by a hash of the problem, or of the gold if `row` has no problem.
    """
    return zlib.crc32(str(row.get("problem") or row["gold"]).encode()) % 3 == 0


def time_calls(function: Callable[[Row], ResultT], items: Iterable[Row]) -> tuple[list[ResultT], list[float]]:
    """Return the result of `function` on each of `items`, and the wall-clock seconds of each call."""
    results, durations = [], []
    for item in items:
        start_time = time.perf_counter()
        results.append(function(item))
        durations.append(time.perf_counter() - start_time)
    return results, durations


def format_latencies(durations: Sequence[float]) -> list[str]:
    """Format the mean, median and 99th percentile of `durations`, given in seconds, as milliseconds."""
    sorted_durations = sorted(durations)
    latencies = (
        sum(sorted_durations) / len(sorted_durations),
        sorted_durations[len(sorted_durations) // 2],
        sorted_durations[int(len(sorted_durations) * 0.99)],
    )
    return [f"{latency * 1000:.{1 if latency > 0.01 else 3}f}" for latency in latencies]


def format_proportion(outcomes: Iterable[object]) -> str:
    """Format the proportion of truthy `outcomes` as a percentage with its counts, such as "50.0% (1/2)"."""
    flags = [bool(outcome) for outcome in outcomes]
    return f"{sum(flags) / len(flags):.1%} ({sum(flags)}/{len(flags)})" if flags else "- (0/0)"


def format_paired_difference(scores: Sequence[float], baseline_scores: Sequence[float]) -> str:
    """Format the mean of `scores` minus `baseline_scores` in percentage points, with its paired 95% interval."""
    from symverify.utils.statistics import compute_paired_difference

    estimate = compute_paired_difference(zip(scores, baseline_scores, strict=True))
    return f"{100 * estimate.value:+.1f} ({100 * estimate.low:+.1f} to {100 * estimate.high:+.1f})"


def print_table(header: Sequence[str], table_rows: Iterable[Sequence[object]]) -> None:
    """Print `header` and `table_rows` as a Markdown table."""
    for cells in (header, ["---"] * len(header), *table_rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)
