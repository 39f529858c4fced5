"""Estimate the probability that each step is the first wrong one.

A step's logit is the sum of the weights of its own features and those of the whole solution. A softmax over the steps
and one more outcome, that the solution is sound, converts the logits to probabilities.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import accumulate, repeat
from operator import mul

from ..report_data import ReportT, Step
from ..verdicts import Verdict
from .features import FeatureExtractor, Features

_SUSPECT_RISK_THRESHOLD = 0.5
_MAX_REASON_COUNT, _MIN_REASON_WEIGHT = 3, 0.1


Weights = Mapping[str, Mapping[str, float]]
"""The weights of named features under the key "signs", and those of words under "words"."""


@cache
def _load_weights() -> Weights:
    weights: Weights = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return weights


def _compute_logit(features: Features, weights: Weights) -> float:
    feature_weights, word_weights = weights["signs"], weights["words"]
    feature_names = (
        *features.causal_features,
        *features.lookahead_features,
        *features.position_features,
        *features.relative_features,
    )
    # The iteration order of a set varies, and only an exact sum is independent of order.
    wording_weight = math.fsum(map(word_weights.get, features.words, repeat(0.0)))
    return sum(map(feature_weights.get, feature_names, repeat(0.0))) + features.word_scale * wording_weight


def _select_reasons(step_features: Features, solution_features: Features, weights: Weights) -> tuple[str, ...]:
    """Return descriptions of the features that raise the step's risk the most."""
    feature_weights, word_weights = weights["signs"], weights["words"]
    weighted_features = [
        (feature_weights.get(feature_name, 0.0), feature_name)
        for feature_name in (
            *step_features.causal_features,
            *step_features.lookahead_features,
            *step_features.position_features,
            *solution_features.causal_features,
        )
    ]
    top_words = sorted(
        sorted(word for word in step_features.words if not 1 < len(word) < 4),
        key=lambda word: -word_weights.get(word, 0.0),
    )[:_MAX_REASON_COUNT]
    wording_weight = step_features.word_scale * sum(word_weights.get(word, 0.0) for word in top_words)
    weighted_features.append((wording_weight, f"its wording ({', '.join(top_words)}) is common in wrong steps"))
    top_features = sorted(weighted_features, reverse=True)[:_MAX_REASON_COUNT]
    return tuple(
        _format_feature_name(feature_name)
        for rank, (weight, feature_name) in enumerate(top_features)
        if weight > _MIN_REASON_WEIGHT or not rank
    )


def _format_feature_name(feature_name: str) -> str:
    feature_name = re.sub(r"\b(1 (?:new |confirmed )?(?:number|claim|step))s\b", r"\1", feature_name)
    return re.sub(r"\b0 (?!to|percent)", "no ", feature_name).replace("step where it ", "step that ")


def find_likeliest_error(steps: Sequence[Step], start_index: int = 0) -> int:
    """Return the index of the step most likely to be the first wrong one, among `steps[start_index:]`.

    Each `Step.risk` is conditional on the earlier steps being sound. A tie goes to the earliest step, and the result is
    `start_index` if there are no steps.
    """
    risks = [step.risk for step in steps[start_index:]]
    survival_probabilities = accumulate((1 - risk for risk in risks), mul, initial=1.0)
    probabilities = list(map(mul, survival_probabilities, risks))
    maximum = max(probabilities, default=0.0)
    indices = (index for index, value in enumerate(probabilities, start_index) if math.isclose(value, maximum))
    return next(indices, start_index)


def estimate_risk(report: ReportT, weights: Weights | None = None) -> ReportT:
    """Return `report` with the risk of each step and of the solution, and a suspect step if an error is likely.

    `weights` defaults to those in weights.json. The first refuted step has risk 1, so the risk of an earlier step is
    only the probability that it is the first wrong step instead.
    """
    if not any(step.text for step in report.steps):
        return report
    extractor = FeatureExtractor(report)
    solution_features, features_by_step = extractor.extract_solution_features(), list(extractor.iter_step_features())
    weights = weights or _load_weights()
    solution_logit = _compute_logit(solution_features, weights) + weights["signs"]["any step"]
    odds = [math.exp(solution_logit + _compute_logit(step_features, weights)) for step_features in features_by_step]
    refuted_flags = [step.verdict is Verdict.INVALID for step in report.steps]
    reversed_pairs = zip(reversed(odds), reversed(refuted_flags), strict=True)
    # The normalizer at each step sums its odds and the later ones, up to a refuted step or the "sound" outcome.
    remaining_odds = list(
        accumulate(reversed_pairs, lambda later_odds, pair: pair[0] + (0 if pair[1] else later_odds), initial=1.0)
    )[:0:-1]
    step_rows = zip(report.steps, odds, remaining_odds, strict=True)
    steps = tuple(
        Step(step.text, step.checks, step.span, step_odds / total_odds) for step, step_odds, total_odds in step_rows
    )
    refuted_index = report.first_error
    risk = 1 - 1 / remaining_odds[0] if refuted_index is None else 1.0
    if risk <= _SUSPECT_RISK_THRESHOLD:
        return replace(report, steps=steps, risk=risk)
    # Without the problem, the steps before a refuted one cannot be distinguished from given facts.
    suspect = find_likeliest_error(steps, start_index=0 if refuted_index is None or report.problem else refuted_index)
    reasons = (
        ("it is refuted",)
        if suspect == refuted_index
        else _select_reasons(features_by_step[suspect], solution_features, weights)
    )
    return replace(report, steps=steps, risk=risk, suspect=suspect, reasons=reasons)
