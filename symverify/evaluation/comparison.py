"""Paired comparison of two runs, on the problems that both contain."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ..errors import UsageError
from ..utils.statistics import Estimate, PairedDifference, compute_paired_difference, estimate_proportion

_SIGNIFICANCE_LEVEL = 0.05
ProblemAccuracies = Iterator[tuple[tuple[int, ...], float]]
"""The key and the proportion of correct samples of each problem, sorted by key."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """The result of `Gradebook.compare`."""

    first: Estimate
    second: Estimate
    """The accuracy of each run on the paired problems, with equal weight for each problem."""
    difference: PairedDifference
    paired_by: str
    """The pairing key: "text", "id" or "row"."""
    unpaired: tuple[int, int]
    """The numbers of problems that occur only in the first run, and only in the second."""

    @property
    def better(self) -> str | None:
        """The better run, "first" or "second", or None if the difference is not significant at the 5% level."""
        if self.difference.p_value >= _SIGNIFICANCE_LEVEL:
            return None
        return "first" if self.difference.value > 0 else "second"

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as a JSON-serializable dictionary."""
        return {"format_version": 1, "better": self.better, **asdict(self)}

    def format_report(self, first_name: str = "the first", second_name: str = "the second") -> str:
        """Return the comparison as text, with the runs labelled `first_name` and `second_name`."""
        paired_difference = self.difference
        p_value_text = "p < 0.001" if paired_difference.p_value < 0.001 else f"p = {paired_difference.p_value:.3f}"
        winner, loser = (first_name, second_name) if paired_difference.value > 0 else (second_name, first_name)
        width = max(len(first_name), len(second_name), len("difference"))
        lines = [
            f"{winner} is better than {loser} ({p_value_text})"
            if self.better
            else f"neither is shown better ({p_value_text})",
            f"  {first_name:{width}}  {self.first}",
            f"  {second_name:{width}}  {self.second}",
            f"  {'difference':{width}}  {paired_difference.value * 100:+.2f} points "
            f"(95% interval {paired_difference.low * 100:+.2f} to {paired_difference.high * 100:+.2f})",
            f"{self.first.problems:,} problem{'s' * (self.first.problems > 1)}, paired by {self.paired_by}: "
            f"{first_name} does better on {paired_difference.wins:,}, {second_name} on {paired_difference.losses:,}, "
            f"and {paired_difference.ties:,} are tied",
        ]
        unpaired_counts = zip((first_name, second_name), self.unpaired, strict=True)
        return "\n".join(
            lines + [f"{count:,} left out, which only {name} has" for name, count in unpaired_counts if count]
        )

    def __str__(self) -> str:
        return self.format_report()


def iter_paired_accuracies(
    first_accuracies: ProblemAccuracies, second_accuracies: ProblemAccuracies
) -> Iterator[tuple[float, float]]:
    """Merge-join two sorted iterators, and yield both accuracies for each common key."""
    second_item = next(second_accuracies, None)
    for key, first_accuracy in first_accuracies:
        while second_item and second_item[0] < key:
            second_item = next(second_accuracies, None)
        if second_item and second_item[0] == key:
            yield first_accuracy, second_item[1]


def compare_runs(
    sources_by_pairing: dict[str, tuple[Callable[[], ProblemAccuracies], Callable[[], ProblemAccuracies]]],
) -> Comparison:
    """Compare two runs under the first pairing that matches over half of the smaller run, or else the most problems.

    `sources_by_pairing` maps each pairing to two functions, one per run, that return its accuracies by problem. Raises
    `UsageError` if no pairing matches any problem.
    """

    def iter_pairs(pairing: str) -> Iterator[tuple[float, float]]:
        return iter_paired_accuracies(*(source() for source in sources_by_pairing[pairing]))

    pair_counts = {pairing: sum(1 for _ in iter_pairs(pairing)) for pairing in sources_by_pairing}
    if not any(pair_counts.values()):
        raise UsageError(
            "the two runs share no problem: neither the problem texts nor the problems with equal ids match"
        )
    problem_counts = {
        pairing: [sum(1 for _ in source()) for source in sources] for pairing, sources in sources_by_pairing.items()
    }
    pairing = next(
        (pairing for pairing in sources_by_pairing if 2 * pair_counts[pairing] > min(problem_counts[pairing])),
        max(pair_counts, key=pair_counts.__getitem__),
    )
    first_estimate, second_estimate = (
        estimate_proportion((pair[run_index], 1) for pair in iter_pairs(pairing)) for run_index in (0, 1)
    )
    first_unpaired_count, second_unpaired_count = (
        problem_count - pair_counts[pairing] for problem_count in problem_counts[pairing]
    )
    return Comparison(
        first_estimate,
        second_estimate,
        compute_paired_difference(iter_pairs(pairing)),
        pairing,
        (first_unpaired_count, second_unpaired_count),
    )
