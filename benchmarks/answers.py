"""Compare the final-answer grading of symverify and Math-Verify: agreement with labels, false verdicts and speed."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from common import Row, create_parser, format_latencies, format_proportion, is_held_out, load_rows, print_table
from grader_process import GRADER_LOADERS, BatchResult, run_grader

import symverify as sv
from symverify.grading.answer_parser import parse_answer
from symverify.grading.grader import extract_gold_text

BARE_ANSWER_DATASETS = ("hardverify_math", "doenet", "khan_kas", "stack_answers")
RECENT_DATASETS = ("hardmath2", "math_judged_2025", "mathodyssey_judged", "physics_judged", "verifybench_hard_math")
NUMBER_PATTERN = re.compile(r"\d[\d,]*(?:\.\d+)?")


class Batch(NamedTuple):
    """The held-out rows of one data set, or its other rows."""

    dataset_name: str
    is_held_out: bool
    rows: list[Row]


def iter_published_golds(problems_directory: Path) -> Iterator[object]:
    """Yield the gold answer of every published problem in `problems_directory`."""

    def load_json_array(relative_path: str) -> list[Row]:
        return list(json.loads((problems_directory / relative_path).read_text("utf-8")))

    def load_csv_rows(path: Path, delimiter: str = ",") -> list[list[str]]:
        with path.open(encoding="utf-8", newline="") as lines:
            return list(csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_NONE if delimiter == "\t" else 0))

    yield from (
        row["answer"].split("####")[-1] for path in problems_directory.glob("gsm8k/*.jsonl") for row in load_rows(path)
    )
    yield from (row["answer"] for row in load_rows(problems_directory / "math500/test.jsonl"))
    yield from (row["correct"] for path in problems_directory.glob("aqua/*.json") for row in load_rows(path))
    yield from (row["answer_value"] for path in problems_directory.glob("tal_scq5k/*.jsonl") for row in load_rows(path))
    yield from (row["final_answer"] for row in load_json_array("olympiadbench/OE_TO_maths_en_COMP.json"))
    yield from (row["Answer"] for row in load_json_array("svamp/SVAMP.json"))
    yield from (row["lSolutions"] for row in load_json_array("mawps/mawps_source.json"))
    yield from (
        row["answer"]
        for row in json.loads((problems_directory / "gaokao/2023_Math_MCQs.json").read_text("utf-8"))["example"]
    )
    yield from (cells[-1] for path in problems_directory.glob("mgsm/*.tsv") for cells in load_csv_rows(path, "\t"))
    header, *csv_rows = load_csv_rows(problems_directory / "algebra222/algebra222.csv")
    yield from (cells[header.index("final_answer")] for cells in csv_rows)
    for path in problems_directory.glob("mmlu_redux/*.csv"):
        yield from ("ABCD"[int(cells[2])] for cells in load_csv_rows(path)[1:])


def make_boxed_response(gold: object) -> str:
    """Return a response whose boxed answer is `gold`."""
    return "The answer is $\\boxed{" + re.sub(r"(?<!\\)\$", "", extract_gold_text(gold)) + "}$."


def matches_boxed_copy(gold: object, problem: str | None = None) -> bool:
    """Return whether `gold` parses, or is prose, and equals its own boxed copy."""
    try:
        parse_answer(extract_gold_text(gold))
    except sv.ParseError:
        return False
    return bool(sv.grade(make_boxed_response(gold), extract_gold_text(gold), problem))


def iter_distractor_rows(labelled_rows: list[Row]) -> Iterator[Row]:
    """Yield each correct row once for each other number in its last sentence, with that number as the gold."""
    for row in labelled_rows:
        last_sentence = re.split(r"[.!]\s", row["response"].strip())[-1]
        for number in sorted({float(text.replace(",", "")) for text in NUMBER_PATTERN.findall(last_sentence)}):
            if row["correct"] and number != float(row["gold"].replace(",", "")):
                yield row | {"gold": extract_gold_text(number)}


def load_batches(paths: list[Path]) -> list[Batch]:
    """Return the batches of the data sets at `paths`.

    The held-out batches come first, so that their time includes every lazy import that they need.
    """
    rows_by_dataset = {
        path.stem: [row | {"is_bare_answer": path.stem in BARE_ANSWER_DATASETS} for row in load_rows(path)]
        for path in paths
    }
    return [
        Batch(name, in_held_out_split, [row for row in dataset_rows if is_held_out(row) == in_held_out_split])
        for in_held_out_split in (True, False)
        for name, dataset_rows in rows_by_dataset.items()
    ]


def format_accuracy(batch_results: list[tuple[Batch, BatchResult]]) -> list[object]:
    """Return the agreement, the false accept count, and the proportion of refuted answers that are labelled right."""
    outcomes = [
        (row["correct"], verdict)
        for batch, result in batch_results
        for row, verdict in zip(batch.rows, result.verdicts, strict=True)
    ]
    return [
        format_proportion(is_correct == (verdict == "valid") for is_correct, verdict in outcomes),
        sum(verdict == "valid" and not is_correct for is_correct, verdict in outcomes),
        format_proportion(is_correct for is_correct, verdict in outcomes if verdict == "invalid"),
    ]


def report_group(group_name: str, paths: list[Path], grader_names: list[str]) -> None:
    """Grade the data sets at `paths` in one fresh process per grader, and print the accuracy and speed tables."""
    batches = load_batches(paths)
    runs = {name: run_grader(name, [batch.rows for batch in batches]) for name in grader_names}

    def select_results(grader_name: str, selection: str, held_out_only: bool) -> list[tuple[Batch, BatchResult]]:
        return [
            (batch, result)
            for batch, result in zip(batches, runs[grader_name][1], strict=True)
            if selection in (batch.dataset_name, group_name) and (batch.is_held_out or not held_out_only)
        ]

    def format_speed(grader_name: str, selection: str, held_out_only: bool) -> list[str]:
        cpu_seconds = {
            name: sum(result.cpu_seconds for _, result in select_results(name, selection, held_out_only))
            for name in grader_names
        }
        speedup = f"{cpu_seconds['Math-Verify'] / cpu_seconds[grader_name]:.1f}x" if len(runs) > 1 else "-"
        return [f"{cpu_seconds[grader_name]:.3f}", speedup]

    accuracy_rows, speed_rows = [], []
    for selection in [*(path.stem for path in paths), group_name]:
        for name in grader_names:
            all_results, held_out_results = (select_results(name, selection, flag) for flag in (False, True))
            accuracy_rows.append([selection, name, *format_accuracy(all_results), *format_accuracy(held_out_results)])
            latencies = [latency for _, result in all_results for latency in result.latencies]
            speeds = [cell for flag in (False, True) for cell in format_speed(name, selection, flag)]
            speed_rows.append([selection, name, *format_latencies(latencies), *speeds])
    for common_columns, split_columns, table_rows in (
        ([], ["agreement", "false accepts", "refuted, labelled right"], accuracy_rows),
        (["mean ms", "median", "p99"], ["CPU s", "speed-up"], speed_rows),
    ):
        held_out_columns = [f"held-out {column}" for column in split_columns]
        print_table(["set", "grader", *common_columns, *split_columns, *held_out_columns], table_rows)
    import_times = ", ".join(f"{name} {import_seconds:.2f}" for name, (import_seconds, _) in runs.items())
    print(f"CPU seconds of the import statement, which the table excludes: {import_times}\n")


def measure_pass_rates(name: str, dataset_rows: list[Row], *predicates: Callable[[Row], object]) -> list[str]:
    """Return a table row with `name` and the pass rate of each of `predicates`, overall and on the held-out split."""
    outcomes = [[(is_held_out(row), predicate(row)) for row in dataset_rows] for predicate in predicates]
    return [
        name,
        *(
            format_proportion(
                has_passed for in_held_out_split, has_passed in predicate_outcomes if in_held_out_split or include_all
            )
            for predicate_outcomes in outcomes
            for include_all in (True, False)
        ),
    ]


def report_golds(data_directory: Path, grader_names: list[str]) -> None:
    """Print how often a distractor is accepted as the gold, and how often a published gold equals its boxed copy."""
    graders = {name: GRADER_LOADERS[name]() for name in grader_names}
    acceptance_tests = [lambda row, grade_row=grade_row: grade_row(row) == "valid" for grade_row in graders.values()]
    distractor_rows = list(iter_distractor_rows(load_rows(data_directory / "answers/prose_endings.jsonl")))
    gold_rows = [
        row | {"response": make_boxed_response(row["gold"])}
        for path in sorted(data_directory.glob("golds/*.jsonl"))
        for row in load_rows(path)
    ]
    print_table(
        ["measure", *(column for name in grader_names for column in (name, "held-out"))],
        [
            measure_pass_rates("another number of the last sentence is accepted", distractor_rows, *acceptance_tests),
            measure_pass_rates(
                "a gold of golds/ parses, and equals its boxed copy",
                gold_rows,
                lambda row: matches_boxed_copy(row["gold"], row["problem"]),
                *acceptance_tests[1:],
            ),
        ],
    )
    print(
        "Golds of problems/ that equal their boxed copy:",
        format_proportion(map(matches_boxed_copy, iter_published_golds(data_directory / "problems"))),
    )


def main() -> None:
    parser = create_parser(__doc__, skip_math_verify="run only symverify")
    parser.add_argument(
        "--sets",
        nargs="+",
        default=["recent", "older", "golds"],
        metavar="NAME",
        help='names of files in answers/, the groups "recent" and "older", or "golds" (default: all)',
    )
    options = parser.parse_args()
    grader_names = ["symverify"] if options.skip_math_verify else list(GRADER_LOADERS)
    paths = sorted(options.data.glob("answers/*.jsonl"))
    if unknown_names := set(options.sets) - {"recent", "older", "golds", *(path.stem for path in paths)}:
        parser.error(f"argument --sets: unknown names {sorted(unknown_names)}")
    for group_name in ("recent", "older"):
        group_paths = [path for path in paths if (path.stem in RECENT_DATASETS) == (group_name == "recent")]
        if selected_paths := [path for path in group_paths if {group_name, path.stem} & set(options.sets)]:
            report_group(f"total, {group_name}", selected_paths, grader_names)
    if "golds" in options.sets:
        report_golds(options.data, grader_names)


if __name__ == "__main__":
    main()
