"""The result tables of the CoMAT paper's experiments. A record's condition has the form "experiment/variant"."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from statistics import fmean, stdev

from ..errors import UsageError
from ..extraction.comat import STAGES, split_sections
from .results import Gradebook
from .run_records import RunRecord

COMAT_STEPS = (1, 2, 3, 4)
STEP_SUBSETS = [
    included_steps for size in range(len(COMAT_STEPS), -1, -1) for included_steps in combinations(COMAT_STEPS, size)
]
_MATH_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|\\[a-zA-Z]+|(?<!\n)-|[+*/^=<>%×÷√≤≥≠∀∃→↔∧∨¬∈]")


@dataclass(frozen=True, slots=True)
class ExperimentTable:
    """A titled table of numbers, with named rows and columns."""

    title: str
    columns: list[str]
    rows: dict[str, list[float]]
    plotted: int = 1
    """The number of leading columns to plot."""

    def __str__(self) -> str:
        width = max(map(len, self.rows), default=0)
        lines = [" " * width + "".join(f"{name:>{len(name) + 9}}" for name in self.columns)]
        for name, values in self.rows.items():
            cells = (f"{value:{len(column) + 9}.2f}" for column, value in zip(self.columns, values, strict=True))
            lines.append(name.ljust(width) + "".join(cells))
        return "\n".join([self.title, *lines])


class MissingRepliesError(UsageError):
    """Every request for one cell of an experiment's table failed."""


def _group_by_variant(gradebook: Gradebook, experiment: str) -> dict[str, Gradebook]:
    prefix = f"{experiment}/"
    return {
        name.removeprefix(prefix): variant_gradebook
        for name, variant_gradebook in gradebook.by("condition").items()
        if name.startswith(prefix)
    }


def _compute_accuracy_percentages(gradebook: Gradebook) -> list[float]:
    """Return the accuracy and the bounds of its 95% interval, as percentages."""
    accuracy = gradebook.accuracy
    if accuracy.problems:
        return [100 * proportion for proportion in (accuracy.value, accuracy.low, accuracy.high)]
    if gradebook.outcomes["bad-row"]:
        raise MissingRepliesError("the experiment's tables are omitted, because a condition has no graded reply")
    raise UsageError("the experiment requires problems with gold answers")


def compute_shapley_values(value_by_subset: Mapping[frozenset[int], float]) -> dict[int, float]:
    """Return each step's mean marginal gain over all orderings. `value_by_subset` is keyed by the included steps."""
    steps = sorted(frozenset().union(*value_by_subset))
    marginal_gains = defaultdict(list)
    for order in permutations(steps):
        for index, step in enumerate(order):
            marginal_gains[step].append(
                value_by_subset[frozenset(order[: index + 1])] - value_by_subset[frozenset(order[:index])]
            )
    return {step: fmean(marginal_gains[step]) for step in steps}


def format_ablation_name(included_steps: Sequence[int]) -> str:
    """Return the name of the ablation variant that runs only `included_steps`."""
    omitted_steps = [str(step) for step in COMAT_STEPS if step not in included_steps]
    return f"without {', '.join(omitted_steps)}" if omitted_steps else "all four steps"


def _build_ablation_tables(records: Sequence[RunRecord], gradebook: Gradebook) -> list[ExperimentTable]:
    variants = _group_by_variant(gradebook, "ablation")
    if len(variants) < len(STEP_SUBSETS):
        raise UsageError(f"the run has {len(variants)} of the {len(STEP_SUBSETS)} ablations; resume it first")
    accuracies = {
        included_steps: _compute_accuracy_percentages(variants[format_ablation_name(included_steps)])
        for included_steps in STEP_SUBSETS
    }
    rows = {
        format_ablation_name(included_steps): [*row, row[0] - accuracies[COMAT_STEPS][0]]
        for included_steps, row in accuracies.items()
    }
    values = compute_shapley_values({frozenset(included_steps): row[0] for included_steps, row in accuracies.items()})
    return [
        ExperimentTable("Accuracy by steps left out (%)", ["accuracy", "low", "high", "change"], rows),
        ExperimentTable(
            "Shapley values (points)", ["value"], {f"{step} {STAGES[step - 1]}": [values[step]] for step in COMAT_STEPS}
        ),
    ]


def _build_shuffle_tables(records: Sequence[RunRecord], gradebook: Gradebook) -> list[ExperimentTable]:
    rows, program_gradebooks = {}, gradebook.by("program")
    for program in dict.fromkeys(record.settings["program"] for record in records):
        variants = _group_by_variant(program_gradebooks[program], "shuffle")
        original_accuracy, *shuffled_accuracies = (
            _compute_accuracy_percentages(variant_gradebook)[0] for variant_gradebook in variants.values()
        )
        if len(shuffled_accuracies) < 2:
            raise UsageError(f"the run has fewer than two shuffles for program {program!r}; resume it first")
        rows[program] = [
            original_accuracy,
            fmean(shuffled_accuracies),
            stdev(shuffled_accuracies),
            fmean(shuffled_accuracies) - original_accuracy,
        ]
    return [
        ExperimentTable(
            "Accuracy with options shuffled and one added (%)", ["original", "shuffled", "deviation", "change"], rows, 2
        )
    ]


def _build_language_tables(records: Sequence[RunRecord], gradebook: Gradebook) -> list[ExperimentTable]:
    programs = list(dict.fromkeys(record.condition.partition("/")[2] for record in records))
    rows = {}
    for language, language_gradebook in gradebook.by("language").items():
        variants = _group_by_variant(language_gradebook, "languages")
        if len(variants) == len(programs):
            rows[language] = [_compute_accuracy_percentages(variants[name])[0] for name in programs]
        elif variants:
            raise UsageError(
                f"language {language!r} has {len(variants)} of the {len(programs)} programs; resume the run"
            )
    rows["mean"] = [fmean(column) for column in zip(*rows.values(), strict=True)]
    return [ExperimentTable("Accuracy by language (%)", programs, rows, len(programs))]


def _build_length_tables(records: Sequence[RunRecord], gradebook: Gradebook) -> list[ExperimentTable]:
    response_sections = [split_sections(record.response)[1] for record in records if not record.error]
    rows = {}
    for stage in STAGES:
        if texts := [sections[stage] for sections in response_sections if stage in sections]:
            word_counts = (
                len(re.findall(r"[\u4e00-\u9fff]|[^\s\u4e00-\u9fff]*\w[^\s\u4e00-\u9fff]*", text)) for text in texts
            )
            rows[stage] = [fmean(word_counts), fmean(len(_MATH_TOKEN.findall("\n" + text)) for text in texts)]
    return [ExperimentTable("Mean length of each step", ["words", "mathematical tokens"], rows, 2)]


TABLE_BUILDERS = {
    "ablation": _build_ablation_tables,
    "shuffle": _build_shuffle_tables,
    "languages": _build_language_tables,
    "lengths": _build_length_tables,
}


def build_experiment_tables(records: Sequence[RunRecord], gradebook: Gradebook) -> list[ExperimentTable]:
    """Return the tables of every experiment that `records` belong to. `gradebook` is their gradebook.

    A title states the number of failed requests, so that a plot shows it too. Raises `UsageError` if an experiment
    is incomplete or has no golds, and `MissingRepliesError` if all the requests for a cell failed.
    """
    tables: list[ExperimentTable] = []
    for name, build_tables in TABLE_BUILDERS.items():
        if experiment_records := [record for record in records if record.condition.startswith(f"{name}/")]:
            failed_count = sum(bool(record.error) for record in experiment_records)
            note = f"\nfailed requests excluded: {failed_count:,}" if failed_count else ""
            tables += (
                replace(table, title=table.title + note) for table in build_tables(experiment_records, gradebook)
            )
    return tables
