"""Measure the risk model on ProcessBench against a blind control, and combine proofs with published verifiers."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import fit_risk
import matplotlib.pyplot as plt
from common import Row, is_held_out, load_rows, parse_arguments, print_table, time_calls
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score
from steps import PROCESSBENCH_SPLITS, compute_f1

import symverify as sv
from symverify.risk.model import estimate_risk

VerifiedRows = Sequence[tuple[Row, sv.Report]]


def format_mean_f1(predictions: Sequence[tuple[Row, int | None]]) -> str:
    """Format the mean F1 of `predictions` over the ProcessBench splits."""
    splits = [
        [(row, -1 if step_index is None else step_index) for row, step_index in predictions if row["set"] == name]
        for name in PROCESSBENCH_SPLITS
    ]
    return f"{mean(compute_f1(split) for split in splits if split):.1f}"


def format_metrics(verified_rows: VerifiedRows) -> list[str]:
    """Format the F1 of `Report.suspect` and the AUROC of `Report.risk` on `verified_rows`."""
    error_labels, risks = (
        [row["first_error"] >= 0 for row, _ in verified_rows],
        [report.risk for _, report in verified_rows],
    )
    return [
        format_mean_f1([(row, report.suspect) for row, report in verified_rows]),
        f"{roc_auc_score(error_labels, risks):.3f}",
    ]


def plot_calibration(verified_rows: VerifiedRows, output_path: Path) -> None:
    """Save the calibration curve of `Report.risk` on `verified_rows` to `output_path`."""
    error_labels, risks = (
        [row["first_error"] >= 0 for row, _ in verified_rows],
        [report.risk for _, report in verified_rows],
    )
    observed_rates, mean_risks = calibration_curve(error_labels, risks, n_bins=10)
    figure, axes = plt.subplots(figsize=(4.2, 4), layout="constrained")
    axes.plot((0, 1), (0, 1), "--", color="grey", label="perfect calibration")
    axes.plot(mean_risks, observed_rates, "o-", label="ProcessBench, held-out")
    axes.set(xlabel="Report.risk", ylabel="proportion of solutions with an error")
    axes.legend()
    figure.savefig(output_path, dpi=110)


def compare_published_verifiers(verified_rows: VerifiedRows, data_directory: Path) -> None:
    """Print the F1 of each published verifier, alone and combined with `Report.first_error`.

    A published flag is never later than the label, so a proved error replaces it only if it is earlier.
    """
    flags_by_id = {
        row["id"]: row["flags"] for row in load_rows(data_directory / "verifiers" / "processbench_flags.jsonl")
    }
    verified_rows = [(row, report) for row, report in verified_rows if row["id"] in flags_by_id]
    table_rows = []
    for verifier_name in flags_by_id[verified_rows[0][0]["id"]]:
        verifier_predictions = [(row, flags_by_id[row["id"]][verifier_name]) for row, _ in verified_rows]
        combined_predictions = [
            (
                row,
                min(
                    (step_index for step_index in (flagged_index, report.first_error) if step_index not in (None, -1)),
                    default=None,
                ),
            )
            for (row, flagged_index), (_, report) in zip(verifier_predictions, verified_rows, strict=True)
        ]
        table_rows.append([verifier_name, format_mean_f1(verifier_predictions), format_mean_f1(combined_predictions)])
    print_table([f"verifier, on {len(verified_rows)} solutions", "F1 alone", "F1 with proofs"], table_rows)
    is_step_decided = [
        step_index >= (len(report.steps) if report.first_error is None else report.first_error)
        for _, report in verified_rows
        for step_index in range(len(report.steps))
    ]
    print(f"Proofs decide {mean(is_step_decided):.1%} of the steps, so a per-step judge can skip those.\n")


def main() -> None:
    options = parse_arguments(__doc__, no_blind="skip the blind control, which has to be fitted")
    dataset_rows = [
        row | {"set": name}
        for name in PROCESSBENCH_SPLITS
        for row in load_rows(options.data / "steps" / f"{name}.jsonl")
    ]
    reports, verify_durations = time_calls(lambda row: sv.verify(row["steps"], row["problem"]), dataset_rows)
    _, risk_durations = time_calls(estimate_risk, reports)
    verified_rows = list(zip(dataset_rows, reports, strict=True))
    results_by_model = {"symverify": verified_rows}
    if not options.no_blind:
        weights = fit_risk.fit_weights(fit_risk.load_examples(options.data, blind=True), blind=True)
        results_by_model["blind control"] = [
            (row, estimate_risk(fit_risk.make_unchecked_report(row["steps"], row["problem"]), weights))
            for row in dataset_rows
        ]
    print_table(
        ["predictor", "F1", "AUROC", "F1, held-out", "AUROC, held-out"],
        (
            [name, *format_metrics(results), *format_metrics([pair for pair in results if is_held_out(pair[0])])]
            for name, results in results_by_model.items()
        ),
    )
    risk_overhead = sum(risk_durations) / (sum(verify_durations) - sum(risk_durations))
    print(f"The risk model adds {risk_overhead:.0%} to the time of verify.\n")
    plot_calibration(
        [pair for pair in verified_rows if is_held_out(pair[0])],
        Path(__file__).parent.parent / "docs" / "calibration.png",
    )
    compare_published_verifiers(verified_rows, options.data)


if __name__ == "__main__":
    main()
