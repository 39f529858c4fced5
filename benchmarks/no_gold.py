"""Test whether the verifier's verdict can replace gold answers in training.

Four arms train on generated tasks, from one initial checkpoint for each seed. Results already in the output directory
are reused. gpu.py runs the same experiment on the paper's decoder.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import mpmath
from common import Row, format_paired_difference, print_table
from matplotlib.figure import Figure

import symverify as sv
from symverify import metamath, problems
from symverify.metamath.training.self_training import is_verified
from symverify.problems import Problem
from symverify.problems.synthetic import HELD_OUT_FAMILY
from symverify.utils.atomic_io import write_json

ARM_LABELS = {
    "control": "More of the same",
    "vote": "Majority vote",
    "gold": "Gold answers",
    "verifier": "The verifier",
}
TASK_FAMILIES, DIFFICULTY_LEVELS = ("linear", "simplify", "differentiate"), (0, 1)
CURVE_TASK_COUNT, CURVE_POINT_COUNT = 120, 3
"""The number of test tasks that are also scored during training, and the number of such evaluations."""


class ExperimentPlan(NamedTuple):
    """The model configuration, task counts and initial training steps of the experiment."""

    config: metamath.Config
    labelled_count: int
    self_training_count: int
    initial_step_count: int
    test_count: int = 600


SCRATCH_CONFIG = replace(metamath.PRESETS["scratch"], max_tokens=72, lead_in=0.0, save_every=200)
SMALL_PLAN = ExperimentPlan(
    replace(SCRATCH_CONFIG, steps=540), labelled_count=1000, self_training_count=3000, initial_step_count=400
)
LARGE_BACKBONE = replace(SCRATCH_CONFIG.backbone, layers=6, width=512, heads=8)
PAPER_PLAN = SMALL_PLAN._replace(
    config=replace(SMALL_PLAN.config, backbone=LARGE_BACKBONE, learning_rate=1e-3, chains_at_once=2048)
)


def score_model(model: metamath.MetaMath, tasks: list[Problem]) -> Row:
    """Return whether each greedy answer to `tasks` matches the gold, and whether it is verified.

    The verifier takes no part in selecting the answers.
    """
    answers = model.ask([task.question for task in tasks], k=1, max_new_tokens=model.config.max_tokens)
    is_correct = [
        bool(sv.grade(answer.text, task.gold or "", task.question)) for answer, task in zip(answers, tasks, strict=True)
    ]
    return {"right": is_correct, "verified": [is_verified(answer.report, False) for answer in answers]}


def train_and_evaluate_arm(plan: ExperimentPlan, seed: int, arm: str, output_directory: Path) -> Row:
    """Train `arm` with `seed`, and return its scores. The arm "start" trains the initial checkpoint of the others."""
    tasks = problems.generate(
        plan.labelled_count + plan.self_training_count, families=TASK_FAMILIES, levels=DIFFICULTY_LEVELS, seed=seed
    )
    labelled_tasks = problems.sample(tasks, plan.labelled_count, seed)
    labelled_set, test_tasks = (
        set(labelled_tasks),
        problems.generate(plan.test_count, "test", families=TASK_FAMILIES, levels=DIFFICULTY_LEVELS),
    )
    config = replace(plan.config, seed=seed, judge="" if arm in ("start", "control") else arm)
    config = replace(config, steps=plan.initial_step_count) if arm == "start" else config
    self_training_tasks = [
        replace(task, solution=None, gold=task.gold if arm == "gold" else None)
        for task in tasks
        if task not in labelled_set
    ]
    curve_tasks, learning_curve, start_time = problems.sample(test_tasks, CURVE_TASK_COUNT), [], time.process_time()

    def record_curve_point(step: int, model: metamath.MetaMath) -> None:
        if arm != "start" and step < config.steps and step % (config.steps // CURVE_POINT_COUNT) == 0:
            learning_curve.append((step, fmean(score_model(model, curve_tasks)["right"])))

    checkpoint_directory, initial_checkpoint = (
        output_directory / f"{arm}-{seed}",
        None if arm == "start" else output_directory / f"start-{seed}",
    )
    metamath.train(
        labelled_tasks,
        config,
        checkpoint_directory,
        practice=self_training_tasks,
        start=initial_checkpoint,
        progress=False,
        on_step=record_curve_point,
    )
    seconds, model = time.process_time() - start_time, metamath.load(checkpoint_directory)
    gold_by_question, samples_path = (
        {task.question: task.gold or "" for task in tasks},
        checkpoint_directory / "samples.jsonl",
    )
    accepted_samples = (
        [json.loads(line) for line in samples_path.read_text("utf-8").splitlines()] if samples_path.exists() else []
    )
    scores = score_model(model, test_tasks)
    learning_curve.append(
        (
            config.steps,
            fmean(
                is_correct for is_correct, task in zip(scores["right"], test_tasks, strict=True) if task in curve_tasks
            ),
        )
    )
    return scores | {
        "families": [task.knowledge_points[0] for task in test_tasks],
        "held_out": score_model(
            model,
            problems.generate(plan.test_count // 10, "test", families=[HELD_OUT_FAMILY], levels=DIFFICULTY_LEVELS),
        )["right"],
        "kept": [
            bool(sv.grade(row["solution"], gold_by_question[row["problem"]], row["problem"]))
            for row in accepted_samples
        ],
        "curve": learning_curve,
        "seconds": seconds,
    }


def load_or_run_arm(plan: ExperimentPlan, output_directory: Path, run: tuple[str, int]) -> Row:
    """Return the stored scores of `run`, an arm and a seed, training it first if there are none."""
    arm, seed = run
    if not (path := output_directory / f"{arm}-{seed}.json").exists():
        write_json(path, train_and_evaluate_arm(plan, seed, arm, output_directory))
    return json.loads(path.read_text("utf-8"))


def run_experiment(
    plan: ExperimentPlan, seed_count: int, output_directory: Path, map_runs: Callable[..., Iterable[Row]] = map
) -> dict[str, list[Row]]:
    """Return each arm's results by seed. `map_runs` may be a process pool's `map`, to run the arms in parallel."""
    output_directory.mkdir(parents=True, exist_ok=True)
    results: dict[str, list[Row]] = {arm: [] for arm in ("start", *ARM_LABELS)}
    for arms in (["start"], ARM_LABELS):
        runs = [(arm, seed) for seed in range(seed_count) for arm in arms]
        for (arm, _), result in zip(
            runs, map_runs(partial(load_or_run_arm, plan, output_directory), runs), strict=True
        ):
            results[arm].append(result)
    return results


def compute_accuracy_by_problem(runs: list[Row]) -> list[float]:
    """Return the accuracy on each problem, averaged over `runs`."""
    return [fmean(outcomes) for outcomes in zip(*(run["right"] for run in runs), strict=True)]


def format_gain_over_problems(arm_runs: list[Row], baseline_runs: list[Row]) -> str:
    """Return the gain of `arm_runs` over `baseline_runs` in points, with an interval over the paired problems."""
    return format_paired_difference(compute_accuracy_by_problem(arm_runs), compute_accuracy_by_problem(baseline_runs))


def format_gain_over_seeds(arm_runs: list[Row], baseline_runs: list[Row]) -> str:
    """Return the gain of `arm_runs` over `baseline_runs` in points, with Student's 95% interval over paired seeds."""
    gains = [
        100 * (fmean(arm_run["right"]) - fmean(baseline_run["right"]))
        for arm_run, baseline_run in zip(arm_runs, baseline_runs, strict=True)
    ]
    mean_gain, degrees_of_freedom = fmean(gains), len(gains) - 1
    if not degrees_of_freedom:
        return f"{mean_gain:+.1f}"

    def compute_excess_tail(t_value: float) -> float:
        return (
            mpmath.betainc(
                degrees_of_freedom / 2,
                0.5,
                0,
                degrees_of_freedom / (degrees_of_freedom + t_value * t_value),
                regularized=True,
            )
            - 0.05
        )

    margin = float(mpmath.findroot(compute_excess_tail, (1.9, 13), solver="bisect")) * stdev(gains) / len(gains) ** 0.5
    return f"{mean_gain:+.1f} ({mean_gain - margin:+.1f} to {mean_gain + margin:+.1f})"


def print_results(results: dict[str, list[Row]]) -> None:
    """Print the tables of accuracy by arm and by family, and the verifier's gain relative to gold answers."""

    def format_pooled_mean(arm: str, key: str) -> str:
        outcomes = [outcome for run in results[arm] for outcome in run[key]]
        return f"{fmean(outcomes):.1%}" if outcomes else "-"

    arm_labels, control_runs = {"start": "The start", **ARM_LABELS}, results["control"]
    print_table(
        [
            "Arm",
            "Accuracy",
            "By seed",
            "Points over the control",
            "The same, over seeds",
            "Every step confirmed",
            HELD_OUT_FAMILY.capitalize(),
        ],
        (
            [
                label,
                format_pooled_mean(arm, "right"),
                ", ".join(f"{fmean(run['right']):.1%}" for run in results[arm]),
                "-" if arm == "control" else format_gain_over_problems(results[arm], control_runs),
                "-" if arm == "control" else format_gain_over_seeds(results[arm], control_runs),
                format_pooled_mean(arm, "verified"),
                format_pooled_mean(arm, "held_out"),
            ]
            for arm, label in arm_labels.items()
        ),
    )
    families = control_runs[0]["families"]

    def format_family_accuracy(arm: str, family: str) -> str:
        pairs = zip(compute_accuracy_by_problem(results[arm]), families, strict=True)
        return f"{fmean(accuracy for accuracy, task_family in pairs if task_family == family):.1%}"

    print_table(
        ["Arm", *map(str.capitalize, TASK_FAMILIES), "Chains kept", "With the right answer", "CPU-seconds"],
        (
            [
                label,
                *(format_family_accuracy(arm, family) for family in TASK_FAMILIES),
                round(fmean(len(run["kept"]) for run in results[arm])),
                format_pooled_mean(arm, "kept"),
                round(fmean(run["seconds"] for run in results[arm])),
            ]
            for arm, label in arm_labels.items()
        ),
    )
    gains = {
        arm: fmean(compute_accuracy_by_problem(results[arm])) - fmean(compute_accuracy_by_problem(control_runs))
        for arm in ("verifier", "gold")
    }
    print(
        f"The verifier against gold answers: {format_gain_over_problems(results['verifier'], results['gold'])} points."
    )
    if gains["gold"] > 0:
        print(f"It gives {gains['verifier'] / gains['gold']:.0%} of what gold gives over the control.")


def plot_learning_curves(results: dict[str, list[Row]], path: Path) -> None:
    """Save the learning curves to `path`, with a faint line for each seed and a solid line for each arm's mean."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Steps after the start", ylabel=f"Accuracy on {CURVE_TASK_COUNT} test tasks (%)")
    for colour, (arm, label) in zip(("0.45", "C4", "C1", "C0"), ARM_LABELS.items(), strict=True):
        curves = [
            {0: start_run["curve"][-1][1], **dict(run["curve"])}
            for start_run, run in zip(results["start"], results[arm], strict=True)
        ]
        for curve in curves:
            axes.plot(
                list(curve), [100 * accuracy for accuracy in curve.values()], color=colour, alpha=0.25, linewidth=1
            )
        steps = sorted(set.intersection(*map(set, curves)))
        axes.plot(
            steps, [100 * fmean(curve[step] for curve in curves) for step in steps], "o-", color=colour, label=label
        )
    axes.legend(frameon=False, reverse=True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the output directory for the checkpoints, the scores and no_gold.png")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    options = parser.parse_args()
    results = run_experiment(SMALL_PLAN, options.seeds, options.out)
    print_results(results)
    plot_learning_curves(results, options.out / "no_gold.png")


if __name__ == "__main__":
    main()
