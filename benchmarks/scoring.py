"""Measure the score without a gold, on CoMAT traces and for best-of-five selection."""

import random
from collections.abc import Sequence
from itertools import compress
from statistics import mean

from common import Row, format_proportion, is_held_out, load_rows, parse_arguments, print_table

import symverify as sv
from symverify.pipeline.selection import group_reports_by_answer, select_report

DRAW_COUNT = 40


def compute_auroc(labelled_scores: Sequence[tuple[float, bool]]) -> float:
    """Return the probability that a correct sample scores above an incorrect one, counting a tie as a half."""
    positive_scores, negative_scores = (
        [score for score, is_correct in labelled_scores if is_correct == label] for label in (True, False)
    )
    return mean(
        (positive > negative) + (positive == negative) / 2
        for positive in positive_scores
        for negative in negative_scores
    )


def measure_selection_accuracy(row: Row, problem_aurocs: list[float]) -> list[float]:
    """Return the percent accuracy of a majority vote, the weighted vote and the arg max, over seeded draws of five.

    If `row` has both correct and incorrect samples, append the AUROC of their risk to `problem_aurocs`.
    """
    if len(set(row["correct"])) == 1:
        return [100.0 * row["correct"][0]] * 3
    reports = [sv.verify(response, row["problem"]) for response in row["responses"]]
    problem_aurocs.append(
        compute_auroc([(-report.risk, is_correct) for report, is_correct in zip(reports, row["correct"], strict=True)])
    )
    rng, outcomes = random.Random(0), []
    for _ in range(DRAW_COUNT):
        drawn_indices = rng.sample(range(len(reports)), min(5, len(reports)))
        drawn_reports = [reports[report_index] for report_index in drawn_indices]
        majority_index = max(group_reports_by_answer(drawn_reports), key=len, default=[0])[0]
        outcomes.append(
            [
                row["correct"][drawn_indices[selected_index]]
                for selected_index in (
                    majority_index,
                    select_report(drawn_reports),
                    select_report(drawn_reports, method="best"),
                )
            ]
        )
    return [100 * mean(column) for column in zip(*outcomes, strict=True)]


def main() -> None:
    data_directory = parse_arguments(__doc__).data
    traces = [row for path in sorted(data_directory.glob("traces/comat_gpt4o_*.jsonl")) for row in load_rows(path)]
    conversions = [sv.read_comat(row["response"]) for row in traces]
    section_names = {"definitions", "rules", "facts", "goal", "execution"}
    labelled_scores = [
        (
            sv.verify(trace["response"], trace["problem"], options=trace["options"]).score,
            bool(sv.grade(trace["response"], trace["gold"], trace["problem"], trace["options"])),
        )
        for trace in traces
    ]
    print_table(
        ["GPT-4o CoMAT traces", "result"],
        [
            [
                "all five sections found",
                format_proportion(
                    conversion and section_names <= conversion.sections.keys() for conversion in conversions
                ),
            ],
            ["AUROC of the score", f"{compute_auroc(labelled_scores):.3f}"],
            [
                "on the held-out split",
                f"{compute_auroc(list(compress(labelled_scores, map(is_held_out, traces)))):.3f}",
            ],
        ],
    )
    problem_aurocs: list[float] = []
    accuracies_by_dataset = {
        path.stem: [
            mean(column)
            for column in zip(
                *(measure_selection_accuracy(row, problem_aurocs) for row in load_rows(path)), strict=True
            )
        ]
        for path in sorted(data_directory.glob("samples/*.jsonl"))
    }
    accuracies_by_dataset["mean"] = [mean(column) for column in zip(*accuracies_by_dataset.values(), strict=True)]
    print_table(
        ["best of five, % correct", "majority", "select", "arg max"],
        ([name, *(f"{accuracy:.1f}" for accuracy in accuracies)] for name, accuracies in accuracies_by_dataset.items()),
    )
    print(
        f"Among samples of one problem, the risk has a mean AUROC of {mean(problem_aurocs):.3f} "
        f"({len(problem_aurocs)} problems)."
    )


if __name__ == "__main__":
    main()
