"""The verdicts of a run, and the metrics that are computed from them."""

import ast
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from ..errors import UsageError
from ..grading.grader import extract_gold_text
from ..tables.join_validation import JOIN_SAMPLE_SIZE, is_at_least_half_true, is_same_problem
from ..utils.statistics import Estimate, compute_pass_at_k, estimate_proportion
from . import voting
from .batch_grader import OUTCOMES, BatchGrader
from .comparison import Comparison, ProblemAccuracies, compare_runs
from .gold_audit import SuspectGold
from .gold_checks import GoldArguments, iter_gold_faults
from .judge_cache import has_judge_failure
from .store import NO_LABEL, SampleEntry, VerdictStore

_MAX_EXAMPLE_CHARS = 110
_MAX_EXAMPLE_CANDIDATES = 200
_IS_GRADED_SQL = "right IS NOT NULL"
_HAS_MIXED_OUTCOMES_SQL = "sum(right) BETWEEN 1 AND count(*) - 1"
_PAIRING_COLUMNS = {"text": "text, gold", "id": "id, gold", "row": "row, gold"}


class Gradebook:
    """The result of `grade_table`. Verdicts are stored in a temporary file, and metrics are computed on demand."""

    def __init__(
        self,
        store: VerdictStore,
        grader: BatchGrader,
        column_descriptions: Sequence[str],
        label_filters: Sequence[str] = (),
    ) -> None:
        self._store, self._grader, self._label_filters = store, grader, tuple(label_filters)
        self.readings = list(column_descriptions)
        """Descriptions of the columns that were used, and of anything else inferred about the files."""
        label_condition = "number IN (SELECT number FROM labels WHERE name = ? AND value = ?)"
        self._filter_sql = " AND ".join(["1", *[label_condition] * (len(label_filters) // 2)])

    def _select_samples(self, columns: str, where: str = "1", trailing_clauses: str = "") -> Iterator[Any]:
        return self._store.execute_query(
            f"SELECT {columns} FROM samples WHERE {self._filter_sql} AND {where} {trailing_clauses}",
            self._label_filters,
        )

    def _iter_entries(self, where: str = "1") -> Iterator[tuple[int, SampleEntry]]:
        return self._store.iter_entries(f"{self._filter_sql} AND {where}", *self._label_filters)

    def _select_by_problem(
        self, columns: str, having: str = "1", where: str = _IS_GRADED_SQL, order: str = ""
    ) -> Iterator[Any]:
        return self._select_samples(
            columns, where, f"GROUP BY {self._store.problem_grouping[0]} HAVING {having} {order}"
        )

    def _iter_problems(self, having: str, where: str = _IS_GRADED_SQL) -> Iterator[dict[int, SampleEntry]]:
        """Yield the samples of each problem, keyed by sample index, in input order."""
        for (joined_indices,) in self._select_by_problem("group_concat(number)", having, where, "ORDER BY min(number)"):
            yield {
                sample_index: self._store.get_entry(sample_index)
                for sample_index in sorted(map(int, joined_indices.split(",")))
            }

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Iterate over the verdicts, in the format that `symverify grade` writes."""
        return (entry.verdict for _, entry in self._iter_entries())

    def __len__(self) -> int:
        return int(next(self._select_samples("count(*)"))[0])

    @property
    def outcomes(self) -> dict[str, int]:
        """The number of samples with each outcome."""
        return dict.fromkeys(OUTCOMES, 0) | dict(
            self._select_samples("outcome, count(*)", trailing_clauses="GROUP BY outcome")
        )

    @property
    def judged(self) -> dict[str, int]:
        """The numbers of answers that a judge called "right" and "wrong", and on which it "failed"."""
        code_counts = dict(self._select_samples("code, count(*)", "code LIKE 'judged-%'", "GROUP BY code"))
        undecided_entries = self._iter_entries("outcome IN ('undecided', 'unreadable-gold')")
        failure_count = sum(has_judge_failure(entry.verdict) for _, entry in undecided_entries)
        return {
            "right": code_counts.get("judged-right", 0),
            "wrong": code_counts.get("judged-wrong", 0),
            "failed": failure_count,
        }

    @property
    def accuracy(self) -> Estimate:
        """The proportion of graded samples that are correct, with its 95% interval."""
        return estimate_proportion(self._select_by_problem("sum(right), count(*)"))

    @property
    def samples_per_problem(self) -> dict[int, int]:
        """A histogram from the number of graded samples to the number of problems with that many."""
        problem_counts: dict[int, int] = {}
        for (sample_count,) in self._select_by_problem("count(*)"):
            problem_counts[sample_count] = problem_counts.get(sample_count, 0) + 1
        return dict(sorted(problem_counts.items()))

    def pass_at(self, k: int) -> Estimate:
        """Estimate the probability that at least one of `k` samples is correct.

        Args:
            k: The number of samples to draw. Problems with fewer samples are excluded.

        Returns:
            The mean over problems, with its 95% interval.

        Raises:
            UsageError: If `k` is less than 1 or, except in a group from `by`, no problem has `k` samples.
        """
        counts = self._select_by_problem("count(*), sum(right)", self._build_sample_count_condition(k))
        return estimate_proportion(
            (compute_pass_at_k(sample_count, correct_count, k), 1) for sample_count, correct_count in counts
        )

    def majority_at(self, k: int) -> Estimate:
        """Estimate the probability that the most frequent answer among `k` samples is correct.

        Args:
            k: The number of samples to draw. Problems with fewer samples are excluded.

        Returns:
            The mean over problems, with its 95% interval.

        Raises:
            UsageError: If `k` is less than 1 or, except in a group from `by`, no problem has `k` samples.
        """
        return self._estimate_vote_accuracy(k, voting.iter_majority_accuracies)

    def select_at(self, k: int) -> Estimate:
        """Estimate the probability that `select` picks a correct one of `k` samples, from their steps and no gold.

        Args:
            k: The number of samples to draw. Problems with fewer samples are excluded.

        Returns:
            The mean over problems, with its 95% interval.

        Raises:
            UsageError: If `k` is invalid, as for `pass_at`, or the responses are needed and the source is a verdict
                file.
        """
        return self._estimate_vote_accuracy(k, partial(voting.iter_selection_accuracies, workers=self._grader.workers))

    def _estimate_vote_accuracy(
        self, k: int, score_votes: Callable[[VerdictStore, Iterator[dict[int, SampleEntry]], int], Iterator[float]]
    ) -> Estimate:
        """Call `score_votes` only for problems that have both correct and incorrect samples."""
        count_condition = self._build_sample_count_condition(k)
        unanimous_scores = (
            is_correct
            for (is_correct,) in self._select_by_problem(
                "max(right)", f"{count_condition} AND NOT {_HAS_MIXED_OUTCOMES_SQL}"
            )
        )
        mixed_scores = score_votes(
            self._store, self._iter_problems(f"{count_condition} AND {_HAS_MIXED_OUTCOMES_SQL}"), k
        )
        return estimate_proportion((probability, 1) for probability in chain(unanimous_scores, mixed_scores))

    def _build_sample_count_condition(self, k: int) -> str:
        if k < 1:
            raise UsageError(f"k must be at least 1, got {k}")
        count_condition = f"count(*) >= {k:d}"
        if not self._label_filters and next(self._select_by_problem("1", count_condition), None) is None:
            max_sample_count, grouping_name = max(self.samples_per_problem, default=0), self._store.problem_grouping[1]
            raise UsageError(
                f"no problem has {k} samples, so k={k} is too large; "
                f"grouped by {grouping_name}, problems have at most {max_sample_count}"
            )
        return count_condition

    def by(self, column: str) -> dict[str, "Gradebook"]:
        """Group the samples by the value of a column.

        Args:
            column: A column name, or "file" for the source file.

        Returns:
            A gradebook for each value, in natural sort order. Samples without a value are last, under "(none)".

        Raises:
            UsageError: If no sample has a value in `column`.
        """
        values = self._store.list_label_values(column)
        if values == [ascii(NO_LABEL)]:
            column_names = ", ".join(map(str, self._store.get_entry(0).labels))[:200]
            raise UsageError(f"cannot group by “{column}”: no such column; available columns: {column_names}")
        groups = {
            ast.literal_eval(value): Gradebook(
                self._store, self._grader, [], (*self._label_filters, ascii(column), value)
            )
            for value in values
        }
        return {
            value: groups[value]
            for value in sorted(groups, key=_make_natural_sort_key)
            if not self._label_filters or len(groups[value])
        }

    def compare(self, other: "Gradebook") -> Comparison:
        """Run a paired comparison with another run, on the problems that both contain.

        Args:
            other: The second run.

        Returns:
            Both accuracies, and their difference with its interval and p-value.

        Raises:
            UsageError: If the runs have no problem in common.
        """
        gradebooks = (self, other)
        pairings = ["text"] * all(gradebook._store.has_problem_texts for gradebook in gradebooks)
        pairings += ["id"] * all(next(gradebook._select_samples("count(id)"))[0] > 0 for gradebook in gradebooks)
        if (
            not pairings
            and len({next(gradebook._select_samples("count(DISTINCT row)"))[0] for gradebook in gradebooks}) == 1
        ):
            pairings = ["row"]
        if any(gradebook._store.has_explicit_id_column for gradebook in gradebooks):
            pairings = ["id"]
        pairings = [
            pairing
            for pairing in pairings
            if pairing == "text" or is_at_least_half_true(self._iter_pairing_matches(other, pairing))
        ]
        return compare_runs(
            {
                pairing: (
                    partial(self._iter_problem_accuracies, pairing),
                    partial(other._iter_problem_accuracies, pairing),
                )
                for pairing in pairings
            }
        )

    def _iter_pairing_matches(self, other: "Gradebook", pairing: str) -> Iterator[bool]:
        """Yield, for the first few ids or rows in both runs, whether they appear to be the same problem."""
        has_texts = self._store.has_problem_texts and other._store.has_problem_texts
        limit_clauses = f"GROUP BY {pairing} ORDER BY 1 LIMIT {JOIN_SAMPLE_SIZE}"
        for sample_index, key, gold in self._select_samples(
            f"min(number), {pairing}, gold", f"{_IS_GRADED_SQL} AND {pairing} IS NOT NULL", limit_clauses
        ):
            for other_index, other_gold in other._select_samples(
                "number, gold", f"{_IS_GRADED_SQL} AND {pairing} = {key:d}", "LIMIT 1"
            ):
                problem, other_problem = (
                    self._store.get_entry(sample_index).problem,
                    other._store.get_entry(other_index).problem,
                )
                yield gold == other_gold and (
                    is_same_problem(problem, other_problem) if has_texts and problem and other_problem else True
                )

    def _iter_problem_accuracies(self, pairing: str) -> ProblemAccuracies:
        key_columns = _PAIRING_COLUMNS[pairing]
        rows = self._select_samples(
            f"{key_columns}, avg(right)",
            f"{_IS_GRADED_SQL} AND {pairing} IS NOT NULL",
            f"GROUP BY {key_columns} ORDER BY {key_columns}",
        )
        return ((row[:-1], row[-1]) for row in rows)

    def suspect_golds(self) -> Iterator[SuspectGold]:
        """Find the gold answers that may be wrong.

        Returns:
            An iterator over the golds that cannot be parsed, followed by those that fail the problem's own task, that
                the problem gives away, or for which more than half of two or more samples give the same wrong answer.
        """
        for problem in self._iter_problems("1", "outcome = 'unreadable-gold'"):
            entries = list(problem.values())
            yield _build_suspect_gold(entries[0], len(entries), entries[0].verdict["reason"])
        problem_rows = self._select_by_problem(
            "min(number), count(*), iif(count(*) > 1 AND 2 * sum(outcome = 'wrong') > count(*), "
            "group_concat(iif(outcome = 'wrong', number, NULL)), NULL)",
            "sum(outcome = 'unreadable-gold') = 0",
            "outcome != 'bad-row'",
            "ORDER BY min(number)",
        )

        def get_arguments(problem_row: tuple[int, int, str | None]) -> GoldArguments:
            entry = self._store.get_entry(problem_row[0])
            return entry.gold, entry.problem, entry.options

        for problem_row, fault in iter_gold_faults(problem_rows, get_arguments, self._grader.workers):
            first_index, sample_count, wrong_indices = problem_row
            answer, vote_count = self._find_majority_answer(wrong_indices, sample_count)
            reasons = [fault, f"{vote_count} of {sample_count} samples answer {answer}" if vote_count else None]
            if reason := "; ".join(filter(None, reasons)):
                suspect = _build_suspect_gold(self._store.get_entry(first_index), sample_count, reason)
                yield replace(suspect, answer=answer, votes=vote_count)

    def _find_majority_answer(self, joined_indices: str | None, sample_count: int) -> tuple[str | None, int]:
        """Return the answer that over half of `sample_count` samples give and its vote count, or (None, 0).

        Only the samples at the comma-separated `joined_indices` vote.
        """
        indices = sorted(map(int, joined_indices.split(","))) if joined_indices else []
        entries = list(map(self._store.get_entry, indices))
        largest_group = max(voting.group_entries_by_answer(entries), key=len, default=[]) if entries else []
        if 2 * len(largest_group) > sample_count:
            return entries[largest_group[0]].verdict["answer"], len(largest_group)
        return None, 0

    def causes(self) -> dict[str, tuple[int, str]]:
        """Diagnose the samples that are not correct.

        Returns:
            A count and an example for each cause, most frequent first.
        """
        unexplained_entries = self._iter_entries("right = 0 AND cause IS NULL")
        pending_indices: deque[int] = deque()

        def iter_grade_arguments() -> Iterator[tuple[Any, ...]]:
            for sample_index, entry in unexplained_entries:
                if "cause" not in entry.verdict and entry.response is not None:
                    pending_indices.append(sample_index)
                    yield entry.response, entry.gold, entry.problem, entry.options

        for _, explanation in replace(self._grader, explain=True).grade_items(iter_grade_arguments()):
            self._store.update_verdict(pending_indices.popleft(), explanation)
        counts = self._select_samples(
            "cause, count(*)", "cause IS NOT NULL", "GROUP BY cause ORDER BY 2 DESC, min(number)"
        )
        return {cause: (count, self._find_example(cause)) for cause, count in counts}

    def _find_example(self, cause: str) -> str:
        entries = self._store.iter_entries(f"{self._filter_sql} AND cause = ?", *self._label_filters, cause)
        examples = [
            f"{entry.location}: {entry.verdict.get('evidence') or entry.verdict.get('reason')}"
            for _, entry in islice(entries, _MAX_EXAMPLE_CANDIDATES)
        ]
        return min(examples, key=lambda example: max(len(example), _MAX_EXAMPLE_CHARS))[:_MAX_EXAMPLE_CHARS]

    def summary(
        self,
        k: int | Sequence[int] | None = None,
        by: str | Sequence[str] = (),
        *,
        select: bool = False,
        causes: bool = False,
        suspect_golds: bool = False,
    ) -> dict[str, Any]:
        """Compute the metrics that `symverify grade --summary` writes.

        Args:
            k: The sample counts for pass@k and majority@k. The default is 1 and the most frequent count per problem.
            by: The columns to break the metrics down by.
            select: Whether to compute select@k too.
            causes: Whether to include the causes of wrong answers.
            suspect_golds: Whether to include the golds that may be wrong.

        Returns:
            A JSON-serializable dictionary.

        Raises:
            UsageError: If `pass_at` or `select_at` rejects a value of `k`, or a column in `by` does not exist.
        """
        problem_counts = self.samples_per_problem
        modal_sample_count = max(problem_counts, key=problem_counts.__getitem__, default=1)
        k_values = (
            [k]
            if isinstance(k, int)
            else sorted(set(k or ())) or ([1, modal_sample_count] if modal_sample_count > 1 or select else [])
        )
        estimators: dict[str, Callable[[Gradebook, int], Estimate]] = {"pass": Gradebook.pass_at}
        estimators |= {"majority": Gradebook.majority_at} | ({"select": Gradebook.select_at} if select else {})

        def compute_metrics(gradebook: Gradebook) -> dict[str, Any]:
            estimates_at_k = {
                f"{name}@{k}": estimator(gradebook, k)
                for name, estimator in estimators.items()
                for k in k_values
                if k > 1 or name == "pass"
            }
            estimates = {
                name: _serialize_estimate(estimate)
                for name, estimate in ({"accuracy": gradebook.accuracy} | estimates_at_k).items()
            }
            return {"outcomes": gradebook.outcomes, "figures": estimates}

        ambiguous_entries = self._iter_entries("code = 'ambiguous'")
        return {
            "format_version": 1,
            "read": self.readings,
            **compute_metrics(self),
            "samples_per_problem": problem_counts,
            "problems_by": self._store.problem_grouping[1],
            "by": {
                column: {value: compute_metrics(gradebook) for value, gradebook in self.by(column).items()}
                for column in ([by] if isinstance(by, str) else by)
            },
            "causes": {cause: {"count": count, "example": example} for cause, (count, example) in self.causes().items()}
            if causes or self._grader.explain
            else None,
            "suspect_golds": [asdict(suspect) for suspect in self.suspect_golds()] if suspect_golds else None,
            "cut_off": next(self._select_samples("count(*)", "code = 'cut-off'"))[0],
            "judged": self.judged,
            "right_with_decimal_comma": sum(
                "only if the gold" in entry.verdict["reason"] for _, entry in ambiguous_entries
            ),
        }

    def find_worst_samples(self, count: int = 20) -> Iterator[SampleEntry]:
        """Return one incorrect sample from each of the `count` least accurate problems, preferring proved errors."""
        from ..pipeline.diagnosis import PROVED_CAUSES

        self.causes()
        is_proved_sql = f"cause IN {tuple(map(str, PROVED_CAUSES))}"
        sample_index_sql = (
            f"coalesce(min(iif({is_proved_sql}, number, NULL)), min(iif(outcome = 'wrong', number, NULL)), "
        )
        sample_index_sql += "min(iif(right, NULL, number)))"
        order = f"ORDER BY avg(right), max({is_proved_sql}) DESC, count(*) DESC, min(number) LIMIT {count:d}"
        return (
            self._store.get_entry(sample_index)
            for (sample_index,) in self._select_by_problem(sample_index_sql, "min(right) = 0", order=order)
        )

    def html(
        self,
        k: int | Sequence[int] | None = None,
        by: str | Sequence[str] = (),
        *,
        select: bool = False,
        title: str = "",
    ) -> str:
        """Render the metrics, the causes of wrong answers and the worst rows as a self-contained page.

        Args:
            k: As for `summary`.
            by: As for `summary`.
            select: As for `summary`.
            title: The heading of the page.

        Returns:
            The HTML document.

        Raises:
            UsageError: If `summary` rejects the arguments.
        """
        return self.render_summary_page(self.summary(k, by, select=select, causes=True, suspect_golds=True), title)

    def render_summary_page(self, summary: dict[str, Any], title: str) -> str:
        """Return the HTML page for `summary`, which must come from this gradebook, with the heading `title`."""
        from ..pipeline.verification import verify
        from .summary_html import FailedSample, render_run_page

        failures = [
            FailedSample(
                entry.location,
                extract_gold_text(entry.gold),
                entry.verdict,
                None if entry.response is None else verify(entry.response, entry.problem, options=entry.options),
            )
            for entry in self.find_worst_samples()
        ]
        return render_run_page(summary, failures, title)

    def __str__(self) -> str:
        from .summary_text import format_run_summary

        return format_run_summary(self.summary())

    def __repr__(self) -> str:
        return f"<Gradebook of {len(self):,} samples: accuracy {self.accuracy}>"


def _build_suspect_gold(first_entry: SampleEntry, sample_count: int, reason: str) -> SuspectGold:
    location = first_entry.location.removesuffix(", response 1")
    return SuspectGold(
        location,
        first_entry.verdict.get("id"),
        first_entry.problem,
        extract_gold_text(first_entry.gold),
        reason,
        samples=sample_count,
    )


def _serialize_estimate(estimate: Estimate) -> dict[str, Any] | None:
    return asdict(estimate) if estimate.problems else None


def _make_natural_sort_key(text: str) -> tuple[bool, str]:
    return text == NO_LABEL, re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(20), text.casefold())
