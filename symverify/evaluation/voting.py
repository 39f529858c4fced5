"""Group the samples of a problem by answer, and compute the accuracy of voting among k of them."""

import math
import random
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..grading.clustering import group_answers
from ..pipeline.batch import verify_many
from ..pipeline.selection import select_report
from ..utils.statistics import MAX_SUBSET_COUNT, sample_subsets
from .store import SampleEntry, VerdictStore

if TYPE_CHECKING:
    from ..pipeline.report import Report

ProblemSamples = dict[int, SampleEntry]
"""The samples of one problem, keyed by their indices in the store."""


def group_entries_by_answer(entries: Sequence[SampleEntry]) -> list[list[int]]:
    """Return the positions in `entries`, grouped by equivalent answer. The gold is not used."""
    return group_answers([entry.verdict.get("answer") for entry in entries], entries[0].problem, entries[0].options)


def iter_majority_accuracies(store: VerdictStore, problems: Iterable[ProblemSamples], k: int) -> Iterator[float]:
    """Yield, for each of `problems`, the probability that the most frequent answer among `k` samples is correct."""
    for problem in problems:
        cache_key = f"groups of {list(problem)}"
        if (groups := store.get_cached_value(cache_key)) is None:
            store.cache_value(cache_key, groups := group_entries_by_answer(list(problem.values())))
        group_by_position = {position: group_index for group_index, group in enumerate(groups) for position in group}
        yield _compute_win_probability(problem, k, partial(_find_majority_positions, group_by_position))


def _find_majority_positions(group_by_position: dict[int, int], subset: Sequence[int]) -> list[int]:
    """Return the positions in `subset` whose answer has the most votes. A sample without an answer has no vote."""
    vote_counts = Counter(group_by_position[position] for position in subset if position in group_by_position)
    max_vote_count = max(vote_counts.values(), default=0)
    return [
        position
        for position in subset
        if position in group_by_position and vote_counts[group_by_position[position]] == max_vote_count
    ]


def iter_selection_accuracies(
    store: VerdictStore, problems: Iterable[ProblemSamples], k: int, workers: int | None
) -> Iterator[float]:
    """Yield, for each of `problems`, the probability that `select` picks a correct one of `k` samples.

    Raises `UsageError` if the responses were not stored.
    """
    for problem, reports in _verify_problems(store, problems, workers):
        rotation_count = max(1, MAX_SUBSET_COUNT // math.comb(len(problem), k))
        options, rng = problem[min(problem)].options, random.Random(min(problem))
        yield _compute_win_probability(
            problem, k, partial(_find_selected_positions, reports, options, rng, rotation_count)
        )


def _find_selected_positions(
    reports: Sequence["Report"], options: Any, rng: random.Random, rotation_count: int, subset: Sequence[int]
) -> list[int]:
    """Return the selected position for each rotation of the shuffled `subset`, since `select` breaks ties by order."""
    shuffled_positions = rng.sample(subset, len(subset))
    orders = (
        shuffled_positions[offset:] + shuffled_positions[:offset]
        for offset in range(min(rotation_count, len(shuffled_positions)))
    )
    return [order[select_report([reports[position] for position in order], options)] for order in orders]


def _verify_problems(
    store: VerdictStore, problems: Iterable[ProblemSamples], workers: int | None
) -> Iterator[tuple[ProblemSamples, list["Report"]]]:
    pending_problems: deque[tuple[ProblemSamples, list[Report] | None]] = deque()

    def iter_verify_arguments() -> Iterator[tuple[Any, ...]]:
        for problem in problems:
            pending_problems.append((problem, cached_reports := store.get_cached_value(f"reports on {list(problem)}")))
            yield from [("",)] if cached_reports else map(_build_verify_arguments, problem.values())

    results = verify_many(iter_verify_arguments(), workers=workers)
    for first_report in results:
        problem, reports = pending_problems.popleft()
        if not reports:
            store.cache_value(
                f"reports on {list(problem)}", reports := [first_report, *islice(results, len(problem) - 1)]
            )
        yield problem, reports


def _build_verify_arguments(entry: SampleEntry) -> tuple[Any, ...]:
    if entry.response is None:
        raise UsageError("select@k requires the response texts, which a verdict file does not contain")
    return entry.response, entry.problem, None, entry.options


def _compute_win_probability(
    problem: ProblemSamples, k: int, find_winners: Callable[[Sequence[int]], list[int]]
) -> float:
    """Return the probability that the winner among `k` samples is correct. Ties are broken uniformly at random."""
    correctness = [entry.verdict["outcome"] == "right" for entry in problem.values()]
    sampled_subsets = sample_subsets(len(correctness), k, seed=min(problem))
    return fmean(
        fmean([correctness[position] for position in find_winners(subset)] or [0]) for subset in sampled_subsets
    )
