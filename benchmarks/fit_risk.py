"""Fit the weights of the risk model on fit/, excluding the held-out split, and write them into the package."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import is_held_out, load_rows, parse_arguments
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

import symverify as sv
from symverify import risk
from symverify.extraction.segmentation import split_steps
from symverify.risk.features import FeatureExtractor, Features

TRAINING_SOURCES = [
    "PRM800K (Lightman et al.), labelled by people; MIT",
    "MR-Ben (Zeng et al.), labelled by people; MIT",
    "Stepwise verification of students' solutions (Daheim et al.), labelled by teachers; CC BY or CC BY-SA 4.0",
    "PARC (Mukherjee et al.), labelled by its authors; MIT",
    "PRMBench (Song et al.), with errors planted by GPT-4o; Apache-2.0",
    "ZeroEval (WildEval), with answers graded by Math-Verify; Apache-2.0",
    "StrictPRMBench, with answers graded by Math-Verify; CC BY 4.0",
    "RealCritic (Tang et al.), with answers graded by a program; MIT",
]
L2_PENALTY, MIN_FEATURE_COUNT = 2.5, 20


class LabelledReport(NamedTuple):
    source: str
    report: sv.Report
    first_error: int | None
    """The step index; -1 for a sound solution, or None if the answer is wrong and the step is unknown."""


class SoftmaxInstance(NamedTuple):
    """One training instance: a softmax over the steps and, if `may_be_sound`, a class for "no error".

    `target_mask` marks the steps that are consistent with the label, and `is_sound` does so for the "no error" class.
    """

    step_vectors: list[dict[str, float]]
    target_mask: list[bool]
    may_be_sound: bool
    is_sound: bool


def make_unchecked_report(solution: str | list[str], problem: str | None) -> sv.Report:
    """Return a report that has the steps of `solution` and no checks, for the blind control."""
    steps = split_steps(solution) if isinstance(solution, str) else solution
    return sv.Report(tuple(map(sv.Step, steps)), None, 0.0, problem=problem)


def load_examples(data_directory: Path, blind: bool = False) -> list[LabelledReport]:
    """Return the labelled reports of the training split. If `blind`, the solutions are not verified.

    Many rows share a problem or a prefix, so the rows and their responses are subsampled.
    """
    records = []
    for path in sorted((data_directory / "fit").glob("*.jsonl")):
        for row in load_rows(path)[:: 4 if "phase1" in path.stem else 1]:
            labels = [-1 if is_correct else None for is_correct in row.get("correct", ())]
            pairs = list(zip(row["responses"], labels, strict=True)) if labels else [(row["steps"], row["first_error"])]
            if "gsm8k" in path.stem:  # 90% of these responses are correct
                pairs = [pair for pair in pairs if pair[1] is None][:5] + [pair for pair in pairs if pair[1]][:3]
            records += [
                (path.stem, solution, row["problem"], label) for solution, label in pairs[:10] if not is_held_out(row)
            ]
    verifier_inputs = [(solution, problem) for _, solution, problem, _ in records]
    reports = starmap(make_unchecked_report, verifier_inputs) if blind else sv.verify_many(verifier_inputs)
    return [
        LabelledReport(record[0], report, record[3])
        for record, report in zip(records, reports, strict=True)
        if report.steps
    ]


def build_feature_vector(features: Features, blind: bool, is_truncated: bool = False) -> dict[str, float]:
    """Return `features` as a sparse vector. If `blind`, include only the length and position features.

    `is_truncated` marks a solution that ends at its labelled step. Its look-ahead features and the distance from the
    end would leak the label, so they are omitted.
    """
    values = dict.fromkeys(
        features.position_features if is_truncated else [*features.position_features, *features.relative_features], 1.0
    )
    if not blind:
        values |= dict.fromkeys(
            features.causal_features if is_truncated else [*features.causal_features, *features.lookahead_features], 1.0
        )
        values |= {f"word {word}": features.word_scale for word in features.words}
    return values


def iter_softmax_instances(example: LabelledReport, blind: bool) -> Iterator[SoftmaxInstance]:
    """Yield the training instances of `example`.

    Each source has a bias feature for its error rate, which is omitted from the saved weights.
    """
    source, report, label = example
    extractor, refuted_index = FeatureExtractor(report), report.first_error
    step_features = list(extractor.iter_step_features())
    if "prm800k" in source:  # one binary instance for each step: error or no error
        for index, features in enumerate(
            step_features[:refuted_index][: label + 1 if label is not None and label >= 0 else None]
        ):
            yield SoftmaxInstance(
                [build_feature_vector(features, blind, True) | {f"source {source}": 3.0}],
                [index == label],
                True,
                index != label,
            )
    elif refuted_index is None or (label is not None and 0 <= label <= refuted_index):
        step_features = step_features[: None if refuted_index is None else refuted_index + 1]
        solution_vector = build_feature_vector(extractor.extract_solution_features(), blind) | {
            f"source {source}": 0.3,
            "any step": 1.0,
        }
        target_mask = [label in (None, index) for index in range(len(step_features))]
        may_be_sound = refuted_index is None and "stepverify" not in source
        if any(target_mask) or label == -1:
            instance = SoftmaxInstance(
                [build_feature_vector(features, blind) | solution_vector for features in step_features],
                target_mask,
                may_be_sound,
                label == -1,
            )
            yield from [instance] * (3 if "gsm8k" in source and label is None else 1)  # oversample a rare class


def fit_weights(training_examples: list[LabelledReport], blind: bool = False) -> dict[str, dict[str, float]]:
    """Return the maximum-likelihood weights with an L2 penalty. If `blind`, use only length and position features."""
    instances = [instance for example in training_examples for instance in iter_softmax_instances(example, blind)]
    feature_counts = Counter(
        name
        for instance in instances
        for name in {name for step_vector in instance.step_vectors for name in step_vector}
    )
    feature_names = sorted(name for name, count in feature_counts.items() if count >= MIN_FEATURE_COUNT)
    column_by_feature = {name: index for index, name in enumerate(feature_names)}
    step_vectors = [step_vector for instance in instances for step_vector in instance.step_vectors]
    matrix_entries = [
        (value, index, column_by_feature[name])
        for index, step_vector in enumerate(step_vectors)
        for name, value in step_vector.items()
        if name in column_by_feature
    ]
    values, *coordinates = zip(*matrix_entries, strict=True)
    design_matrix = csr_matrix((values, coordinates), shape=(len(step_vectors), len(feature_names)))
    instance_indices = np.repeat(np.arange(len(instances)), [len(instance.step_vectors) for instance in instances])
    target_mask = np.array([is_target for instance in instances for is_target in instance.target_mask])
    may_be_sound, is_sound = np.array([instance[2:] for instance in instances]).T

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(np.clip(design_matrix @ weights, -30, 30))
        total_odds, target_odds = (
            np.bincount(instance_indices, odds) + may_be_sound,
            np.bincount(instance_indices, odds * target_mask) + is_sound,
        )
        gradient = design_matrix.T @ (
            odds / total_odds[instance_indices] - odds * target_mask / target_odds[instance_indices]
        )
        return np.log(
            total_odds / target_odds
        ).sum() + L2_PENALTY * weights @ weights / 2, gradient + L2_PENALTY * weights

    fitted_weights = minimize(compute_loss_and_gradient, np.zeros(len(feature_names)), jac=True, method="L-BFGS-B").x
    weights = {name: round(float(weight), 2) for name, weight in zip(feature_names, fitted_weights, strict=True)}
    return {
        "signs": {name: weight for name, weight in weights.items() if not name.startswith(("word ", "source "))},
        "words": {name[5:]: weight for name, weight in weights.items() if name[:5] == "word " and abs(weight) >= 0.05},
    }


def save_weights(weights: dict[str, dict[str, float]]) -> None:
    """Write `weights` and their data sources to the package's weights.json."""
    contents = {"fitted on": TRAINING_SOURCES, **weights}
    Path(risk.__file__).with_name("weights.json").write_text(
        json.dumps(contents, indent=0, ensure_ascii=False) + "\n", "utf-8"
    )


if __name__ == "__main__":
    save_weights(fit_weights(load_examples(parse_arguments(__doc__).data)))
