"""Measure the detection of the first incorrect step, against a step checker built on Math-Verify."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean

from common import (
    Row,
    format_latencies,
    format_proportion,
    is_held_out,
    load_rows,
    parse_arguments,
    print_table,
    time_calls,
)

import symverify as sv
from symverify.extraction.delimited_regions import find_math_regions
from symverify.render.terminal import render_report

PROCESSBENCH_SPLITS = [f"processbench_{name}" for name in ("gsm8k", "math", "olympiadbench", "omnimath")]
OTHER_DATASETS = ["mr_gsm8k", "stepmathbench_zh", "bigbench_mistake_arithmetic"]
RELATION_PATTERN = re.compile(r"[=<>≈≤≥≠≡]|\\(?:leq?|geq?|neq?|approx|equiv|[lg]eqslant)(?![a-z])")
WARM_UP_STEP = r"$\sqrt{8} + x = 2^3 = 8$, and 7 is prime."

RowPredictionPairs = Sequence[tuple[Row, int]]


def extract_formulas(step: str) -> list[str]:
    """Return the contents of the delimited formulas in `step`."""
    return [step[region.inner_start : region.inner_end] for region in find_math_regions(step)]


def get_first_error_index(report: sv.Report) -> int:
    """Return `report.first_error`, with -1 for no error as in the labels."""
    return -1 if report.first_error is None else report.first_error


def verify_row(row: Row) -> sv.Report:
    """Return the report on the steps, solution or response of `row`."""
    return sv.verify(row.get("steps") or row.get("solution") or row["response"], row["problem"])


def find_error_with_math_verify(row: Row) -> int:
    """Return the index of the first step of `row` in which Math-Verify rejects an equality, or -1.

    Each formula is split at "=", and adjacent sides are compared if both are numbers.
    """
    import math_verify

    for step_index, step in enumerate(row["steps"]):
        for sides in (formula.split("=") for formula in extract_formulas(step) if "=" in formula):
            for left, right in pairwise([math_verify.parse(f"${side}$") for side in sides]):
                is_numeric = left and right and all(getattr(side[0], "is_number", False) for side in (left, right))
                if is_numeric and not math_verify.verify(left, right):
                    return step_index
    return -1


def compute_f1(outcomes: RowPredictionPairs) -> float:
    """Return ProcessBench's F1 in percent: the harmonic mean of the accuracies on faulty and on sound solutions."""
    error_accuracy = mean(prediction == row["first_error"] for row, prediction in outcomes if row["first_error"] >= 0)
    sound_accuracy = mean(prediction < 0 for row, prediction in outcomes if row["first_error"] < 0)
    return 200 * error_accuracy * sound_accuracy / (error_accuracy + sound_accuracy)


def format_false_positive_rates(outcomes: RowPredictionPairs, label_errors: set[tuple[str, int]]) -> list[str]:
    """Format the rate of errors reported in solutions labelled sound, with and without those in `label_errors`."""
    sound_outcomes = [(row, prediction) for row, prediction in outcomes if row["first_error"] < 0]
    return [
        format_proportion(prediction >= 0 for _, prediction in sound_outcomes),
        format_proportion(
            prediction >= 0 and (row["id"], prediction) not in label_errors for row, prediction in sound_outcomes
        ),
    ]


def is_parsable(formula: str) -> bool:
    """Return whether `formula` parses."""
    try:
        sv.parse(formula)
    except sv.ParseError:
        return False
    return True


def format_confirmation_rates(verified_rows: Sequence[tuple[Row, sv.Report]]) -> list[str]:
    """Format the proportions of labelled first errors, and of sound steps, whose verdict is valid."""
    first_error_steps = [report.steps[row["first_error"]] for row, report in verified_rows if row["first_error"] >= 0]
    sound_steps = [
        step
        for row, report in verified_rows
        for step in report.steps[: row["first_error"] if row["first_error"] >= 0 else None]
    ]
    return [format_proportion(step.verdict == "valid" for step in steps) for steps in (first_error_steps, sound_steps)]


def benchmark_speed(dataset_rows: list[Row]) -> None:
    """Print the F1 and speed of symverify and the baseline. They alternate on each row, so the load is the same."""
    find_error_with_math_verify({"steps": [WARM_UP_STEP]})
    timings = [
        [time_calls(checker, [row]) for checker in (verify_row, find_error_with_math_verify)] for row in dataset_rows
    ]
    table_rows, total_durations = [], []
    for checker_index, (name, get_prediction) in enumerate(
        {"symverify": get_first_error_index, "baseline": int}.items()
    ):
        outcomes = [
            (row, get_prediction(row_timings[checker_index][0][0]))
            for row, row_timings in zip(dataset_rows, timings, strict=True)
        ]
        durations = [row_timings[checker_index][1][0] for row_timings in timings]
        mean_f1 = mean(
            compute_f1([pair for pair in outcomes if pair[0]["set"] == split]) for split in PROCESSBENCH_SPLITS
        )
        table_rows.append(
            [name, f"{mean_f1:.1f}", format_false_positive_rates(outcomes, set())[0], *format_latencies(durations)]
        )
        total_durations.append(sum(durations))
    print_table(["checker", "F1", "false positives", "mean ms", "median", "p99"], table_rows)
    print(f"symverify is {total_durations[1] / total_durations[0]:.1f} times as fast")


def benchmark_held_out_split(data_directory: Path) -> None:
    """Print totals on the held-out split of the data sets that were not used to develop the rules."""
    table_rows, all_verified_rows = [], []
    for path in sorted(data_directory.glob("fit/steps_*.jsonl")):
        verified_rows = [
            (row, verify_row(row))
            for row in load_rows(path)
            if is_held_out(row) and row["first_error"] < len(row["steps"])
        ]
        outcomes, all_verified_rows = (
            [(row, get_first_error_index(report)) for row, report in verified_rows],
            all_verified_rows + verified_rows,
        )
        error_accuracy = format_proportion(
            prediction == row["first_error"] for row, prediction in outcomes if row["first_error"] >= 0
        )
        has_sound_rows = any(row["first_error"] < 0 for row, _ in verified_rows)
        table_rows.append(
            [
                path.stem,
                error_accuracy,
                format_false_positive_rates(outcomes, set())[0] if has_sound_rows else "",
                *format_confirmation_rates(verified_rows),
            ]
        )
    print_table(
        ["fit/, held-out", "first errors found", "false positives", "first errors valid", "sound steps valid"],
        table_rows,
    )
    references = {
        path.stem: list(filter(is_held_out, load_rows(path)))
        for path in sorted(data_directory.glob("references/*.jsonl"))
    }
    print_table(
        ["references/, held-out", "errors reported"],
        (
            [name, format_proportion(verify_row(row).first_error is not None for row in reference_rows)]
            for name, reference_rows in references.items()
        ),
    )


def main() -> None:
    options = parse_arguments(
        __doc__,
        speed="only time the held-out split of ProcessBench, beside Math-Verify",
        alarms="print each false positive that is not in label_errors.jsonl",
    )
    label_errors = {(row["id"], row["step"]) for row in load_rows(Path(__file__).with_name("label_errors.jsonl"))}
    verify_row({"steps": [WARM_UP_STEP], "problem": ""})
    rows_by_dataset = {
        name: [row | {"set": name} for row in load_rows(options.data / "steps" / f"{name}.jsonl")]
        for name in PROCESSBENCH_SPLITS + OTHER_DATASETS
    }
    if options.speed:
        benchmark_speed([row for name in PROCESSBENCH_SPLITS for row in rows_by_dataset[name] if is_held_out(row)])
        return
    verified_by_dataset = {
        name: [(row, verify_row(row)) for row in dataset_rows] for name, dataset_rows in rows_by_dataset.items()
    }
    outcomes_by_dataset = {
        name: [(row, get_first_error_index(report)) for row, report in pairs]
        for name, pairs in verified_by_dataset.items()
    }
    header = ["F1", "false positives", "without proved label errors", "first errors valid", "sound steps valid"]
    table_rows = [
        [
            name,
            f"{compute_f1(pairs):.1f}",
            *format_false_positive_rates(pairs, label_errors),
            *format_confirmation_rates(verified_by_dataset[name]),
        ]
        for name, pairs in outcomes_by_dataset.items()
    ]
    processbench_outcomes, processbench_reports = (
        [pair for name in PROCESSBENCH_SPLITS for pair in pairs_by_dataset[name]]
        for pairs_by_dataset in (outcomes_by_dataset, verified_by_dataset)
    )
    summary_cells = [
        f"{mean(compute_f1(outcomes_by_dataset[name]) for name in PROCESSBENCH_SPLITS):.1f}",
        *format_false_positive_rates(processbench_outcomes, label_errors),
        *format_confirmation_rates(processbench_reports),
    ]
    print_table(["set", *header], [*table_rows, ["ProcessBench", *summary_cells]])
    delimited_formulas = (
        formula for row, _ in processbench_reports for step in row["steps"] for formula in extract_formulas(step)
    )
    print(
        f"{format_proportion(map(is_parsable, filter(RELATION_PATTERN.search, delimited_formulas)))}"
        " of delimited relations parse completely\n"
    )
    verified_traces = [
        (row, verify_row(row)) for row in load_rows(options.data / "traces" / "long_reasoning_aime2024.jsonl")
    ]
    correct_trace_reports = [
        report for row, report in verified_traces if sv.grade(row["response"], row["gold"], row["problem"])
    ]
    print(
        f"{format_proportion(report.first_error is not None for report in correct_trace_reports)} "
        "of long traces with a correct answer have an error reported\n"
    )
    benchmark_held_out_split(options.data)
    for row, report in (pair for pairs in verified_by_dataset.values() for pair in pairs) if options.alarms else ():
        if (
            row["first_error"] < 0 <= get_first_error_index(report)
            and (row["id"], report.first_error) not in label_errors
        ):
            print(render_report(report, row["id"]))


if __name__ == "__main__":
    main()
