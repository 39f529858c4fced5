"""Clustering of equivalent answers without comparing every pair."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from contextlib import suppress

from ..algebra import interpretations
from ..algebra.answer_components import split_components
from ..algebra.budget import Budget, EvaluationError
from ..algebra.evaluation import Point, evaluate_expression
from ..algebra.tree_summary import contains_kind, get_free_symbols
from ..algebra.units.parser import parse_unit
from ..algebra.units.quantity import split_quantity
from ..extraction.multiple_choice import Options, map_options_by_letter
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from .answer_parser import parse_answer
from .grader import grade
from .labels import extract_conclusion, normalize_labels, parse_labelled_value
from .unit_matching import find_requested_unit

MagnitudeKey = tuple[float, bool]
"""The magnitude of an answer, and whether it may have been rounded."""

_ROUNDING_TOLERANCE, _FLOAT_TOLERANCE = 0.006, 1e-9
_MAX_CANDIDATES = 32
_UNIT_INTERPRETATIONS = (
    interpretations.strip_percent_sign,
    interpretations.convert_degrees_to_radians,
    interpretations.convert_to_base_units,
)


def group_answers(
    answers: Sequence[str | None], problem: str | None = None, options: Options | None = None
) -> list[list[int]]:
    """Return the indices of `answers` grouped by equivalence. An entry of None is in no group.

    An answer is compared only with those of similar magnitude. One without a magnitude, such as a set, is compared
    with the first 32 groups and the first 32 that have no magnitude.
    """
    is_multiple_choice = bool(map_options_by_letter(options, problem or ""))
    groups: list[list[int]] = []
    group_by_answer: dict[str, int] = {}
    magnitude_index: list[tuple[float, bool, int]] = []
    unindexed_groups: list[int] = []
    for answer_index, answer in enumerate(answers):
        if answer is None:
            continue
        if answer not in group_by_answer:
            keys = [] if is_multiple_choice else _compute_magnitude_keys(answer, problem or "")
            nearby_groups = (
                _find_nearby_groups(keys, magnitude_index) if keys else range(min(len(groups), _MAX_CANDIDATES))
            )
            candidates = sorted({*nearby_groups, *unindexed_groups[:_MAX_CANDIDATES]})
            boxed_answer = f"\\boxed{{{answer}}}"
            matching_groups = (
                group_index
                for group_index in candidates
                if grade(boxed_answer, answers[groups[group_index][0]] or "", problem, options)
            )
            group_by_answer[answer] = next(matching_groups, len(groups))
            if group_by_answer[answer] == len(groups):
                for key in keys:
                    insort(magnitude_index, (*key, len(groups)))
                unindexed_groups += [] if keys else [len(groups)]
                groups.append([])
        groups[group_by_answer[answer]].append(answer_index)
    return groups


def _find_nearby_groups(keys: list[MagnitudeKey], magnitude_index: list[tuple[float, bool, int]]) -> list[int]:
    groups = []
    for magnitude, is_rounded in keys:
        low = bisect_left(magnitude_index, (magnitude * (1 - _ROUNDING_TOLERANCE),))
        high = bisect_right(magnitude_index, (magnitude * (1 + _ROUNDING_TOLERANCE), True, len(magnitude_index)))
        middle = bisect_left(magnitude_index, (magnitude,))
        for other_magnitude, is_other_rounded, group in magnitude_index[
            max(low, middle - _MAX_CANDIDATES) : min(high, middle + _MAX_CANDIDATES)
        ]:
            groups += (
                [group]
                if is_rounded != is_other_rounded or abs(magnitude - other_magnitude) <= magnitude * _FLOAT_TOLERANCE
                else []
            )
    return groups


def _convert_to_requested_unit(node: n.Node, problem: str) -> n.Node:
    """Return the amount of `node` in the unit that `problem` asks for, which an answer without a unit implies."""
    quantity = split_quantity(node)
    requested_unit = parse_unit(quantity.unit, include_scientific=False) and find_requested_unit(problem, quantity.unit)
    return quantity.convert_to(requested_unit) if requested_unit else node


def _compute_magnitude_keys(answer: str, problem: str) -> list[MagnitudeKey]:
    """Return a notation-independent magnitude of `answer` for each interpretation of its units."""
    with suppress(ParseError, EvaluationError), Budget():
        tree = extract_conclusion(normalize_labels(parse_answer(answer)))
        values = [
            (labelled_value.exact_values + labelled_value.approximate_values)[0]
            if (labelled_value := parse_labelled_value(component))
            else component
            for component in split_components(tree)
        ]
        entries = [entry for value in values for entry in (value.items if isinstance(value, n.Tuple) else [value])]
        names = get_free_symbols(*entries)
        if not all(len(name) == 1 and name.islower() and name != "j" for name in names) or (
            names and contains_kind(tree, "pi", "log")
        ):
            return []
        variants = {
            tuple(entries),
            tuple(split_quantity(entry, letters_as_units=True).apply_scale() for entry in entries),
        }
        if contains_kind(tree, n.Quantity):
            variants |= {
                tuple(n.rewrite_tree(entry, interpretation) for entry in entries)
                for interpretation in _UNIT_INTERPRETATIONS
            }
            if problem:
                variants.add(tuple(_convert_to_requested_unit(entry, problem) for entry in entries))
        magnitudes = {
            float(sum(abs(evaluate_expression(entry, Point(seed=0))) for entry in variant)) for variant in variants
        }
        return [(magnitude, "." in answer) for magnitude in magnitudes]
    return []
