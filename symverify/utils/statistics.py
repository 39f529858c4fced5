"""Proportions and paired differences with 95% intervals. The samples of each problem form one cluster."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

Z_SCORE_95 = 1.959964
MAX_SUBSET_COUNT = 200
_MAX_EXACT_TEST_COUNT = 2000
_MAX_EXACT_TEST_SUMS = 100_000


@dataclass(frozen=True, slots=True)
class Estimate:
    """A proportion, the bounds of its 95% interval, and the number of problems that it covers."""

    value: float
    """From 0 to 1, or NaN if `problems` is 0."""
    low: float
    high: float
    problems: int

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.2%} (95% interval {self.low:.2%} to {self.high:.2%})" if self.problems else "-"


def wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    """Compute the 95% Wilson score interval of a proportion.

    Args:
        successes: The number of successes.
        trials: The number of trials.

    Returns:
        The lower and upper bounds, or (0, 1) if `trials` is 0.
    """
    if not trials:
        return 0.0, 1.0
    centre = (successes + Z_SCORE_95**2 / 2) / (trials + Z_SCORE_95**2)
    half_width = (
        Z_SCORE_95 * math.sqrt(successes * (trials - successes) / trials + Z_SCORE_95**2 / 4) / (trials + Z_SCORE_95**2)
    )
    return max(0.0, centre - half_width), min(1.0, centre + half_width)


def estimate_proportion(clusters: Iterable[tuple[float, int]]) -> Estimate:
    """Return the pooled proportion of successes in `clusters`, which holds (successes, trials) for each problem.

    The interval is Wilson's, for the number of independent trials that would have the cluster-robust variance. With one
    trial for each problem, that number is the number of problems.
    """
    cluster_count, successes, trials = 0, 0.0, 0
    sum_squared_successes, sum_products, sum_squared_trials = 0.0, 0.0, 0
    for cluster_successes, cluster_trials in clusters:
        cluster_count += 1
        successes += cluster_successes
        trials += cluster_trials
        sum_squared_successes += cluster_successes * cluster_successes
        sum_products += cluster_successes * cluster_trials
        sum_squared_trials += cluster_trials * cluster_trials
    if not cluster_count:
        return Estimate(math.nan, 0.0, 1.0, 0)
    mean = successes / trials
    max_squared_error = mean * (1 - mean) * sum_squared_trials  # if every cluster were unanimous
    variance_ratio = (
        max(0.0, sum_squared_successes - 2 * mean * sum_products + mean * mean * sum_squared_trials) / max_squared_error
        if max_squared_error > 1e-12
        else 1.0
    )
    # Add one unanimous pseudo-cluster, because a few clusters can have similar means by chance.
    variance_ratio = (cluster_count * variance_ratio + 1) / (cluster_count + 1)
    effective_trials = trials * trials / sum_squared_trials / variance_ratio
    low, high = wilson_interval(mean * effective_trials, effective_trials)
    return Estimate(mean, min(low, mean), max(high, mean), cluster_count)


def compute_pass_at_k(sample_count: int, correct_count: int, k: int) -> float:
    """Return the probability that `k` samples, drawn without replacement, include a correct one (Chen et al. 2021)."""
    return 1 - math.comb(sample_count - correct_count, k) / math.comb(sample_count, k)


def sample_subsets(sample_count: int, k: int, seed: int) -> Iterator[Sequence[int]]:
    """Return every `k`-subset of `range(sample_count)`, or `MAX_SUBSET_COUNT` seeded random ones if there are more."""
    if math.comb(sample_count, k) <= MAX_SUBSET_COUNT:
        return combinations(range(sample_count), k)
    rng = random.Random(seed)
    return (rng.sample(range(sample_count), k) for _ in range(MAX_SUBSET_COUNT))


@dataclass(frozen=True, slots=True)
class PairedDifference:
    """The paired difference between two runs, with its 95% interval and the counts of problems by sign."""

    value: float
    """The mean over problems of the first run's accuracy minus the second's."""
    low: float
    high: float
    p_value: float
    """The two-sided probability that equally accurate models would differ by at least this much."""
    wins: int
    losses: int
    ties: int


def compute_paired_difference(pairs: Iterable[tuple[float, float]]) -> PairedDifference:
    """Return the paired difference of `pairs`, which holds two proportions for each of one or more problems.

    With one sample for each problem, the test is McNemar's exact test.
    """
    pair_count, wins, losses, total, magnitude_counts = 0, 0, 0, 0.0, Counter[float]()
    for first_proportion, second_proportion in pairs:
        delta = first_proportion - second_proportion
        pair_count, wins, losses, total = pair_count + 1, wins + (delta > 0), losses + (delta < 0), total + delta
        magnitude_counts[round(abs(delta), 12)] += 1
    del magnitude_counts[0]
    sum_of_squares, max_magnitude = (
        sum(frequency * magnitude**2 for magnitude, frequency in magnitude_counts.items()),
        max(magnitude_counts, default=1),
    )
    p_value = _run_sign_flip_test(magnitude_counts, total)
    if p_value is None:
        p_value = math.erfc(abs(total) / math.sqrt(2 * sum_of_squares))
    # Agresti and Min's interval: adding half a win, half a loss and one tie maintains coverage for few problems.
    centre = total / (pair_count + 2)
    half_width = Z_SCORE_95 * math.sqrt(
        ((sum_of_squares + max_magnitude**2) / (pair_count + 2) - centre**2) / (pair_count + 2)
    )
    mean = total / pair_count
    low, high = max(-1.0, min(mean, centre - half_width)), min(1.0, max(mean, centre + half_width))
    return PairedDifference(mean, low, high, p_value, wins, losses, pair_count - wins - losses)


def _run_sign_flip_test(magnitude_counts: Mapping[float, int], total: float) -> float | None:
    """Return the probability of a sum at least as far from 0 as `total`, if each difference has a random sign.

    Return None if the exact distribution is too large to compute.
    """
    distribution = {0.0: 1.0}
    for magnitude, frequency in magnitude_counts.items():
        if frequency > _MAX_EXACT_TEST_COUNT or len(distribution) * frequency > _MAX_EXACT_TEST_SUMS:
            return None
        next_distribution: defaultdict[float, float] = defaultdict(float)
        for positive_count in range(frequency + 1):
            weight = math.comb(frequency, positive_count) / 2**frequency
            for partial_sum, probability in distribution.items():
                next_distribution[round(partial_sum + (2 * positive_count - frequency) * magnitude, 9)] += (
                    probability * weight
                )
        distribution = next_distribution
    return min(1.0, sum(probability for value, probability in distribution.items() if abs(value) > abs(total) - 1e-6))
