"""Features of the risk model. Each name is an English phrase, so that it can be reported as a reason."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..extraction.numbers import find_numbers, find_numeral_values, get_allowed_numbers
from ..report_data import ReportData, Step
from ..syntax.vocabulary import normalize_characters
from ..verdicts import Code, Verdict

_WORD_PATTERN = re.compile(r"(?<![\\a-z])[a-z]{2,15}|\\[a-z]{2,15}|[\u4e00-\u9fff]")
_MAX_TEXT_CHARS = 3000  # per step, and for the problem
_COMMON_NUMBERS = find_numeral_values("0 1 2 100")
_ASSIGNMENT_PATTERN = re.compile(r"\\?\w+(?:_\S+)? ?= ?-?[\d.]+\W*$")
_INEQUALITY_PATTERN = re.compile(r"[<>≤≥]|\\[lg]eq?\b")
_RESULT_PATTERN = re.compile(
    r"(?:=|\\approx|≈)[\s$\\]*(?P<minus>-)?[\s$\\]*(?P<numeral>\d[\d,]*(?P<point>\.\d*[1-9])?)[^\d=]*$"
)
_UNCERTAINTY_PATTERN = re.compile(
    r"however|but |mistake|error|incorrect|re-?(?:evaluat|check|examin|consider|assess|calculat|visit)|contradict"
    r"|seems|doesn't|does not|not possible|cannot|wait"
)
_FIRST_OCCURRENCE_PREFIXES = ("it has a line", "it assumes", "it brings in", "it works out", "a result")
_SUPPRESSED_CONFLICT_CODES = frozenset(
    {Code.UNLINKED_CONFLICT, Code.WITHDRAWN, Code.NOT_ASSERTED, Code.OTHER_READING, Code.APPROXIMATE, Code.INHERITED}
)


class Features(NamedTuple):
    """The names of the active features of one step, or of a whole solution."""

    causal_features: list[str]
    """Features of the checks and text up to and including the step."""
    lookahead_features: list[str]
    """Features that depend on later steps or on the final answer."""
    position_features: list[str]
    """Features of the step's length and its distance from the start."""
    relative_features: Sequence[str]
    """Features of the step's distance from the end, and its position and length relative to the whole solution."""
    words: set[str]

    @property
    def word_scale(self) -> float:
        """The value of each word feature, scaled so that a long step's words do not outweigh its other features."""
        return 1.5 / math.sqrt(max(8, len(self.words)))


@lru_cache(maxsize=1024)
def _format_bucket(count: float, *boundaries: int) -> str:
    """Return the label of the bucket that contains `count`, given the ascending bucket `boundaries`."""
    if count >= boundaries[-1]:
        return f"{boundaries[-1]} or more"
    lower_bound, upper_bound = (0, *boundaries)[(index := bisect_right(boundaries, count))], boundaries[index] - 1
    return str(lower_bound) if lower_bound == upper_bound else f"{lower_bound} to {upper_bound}"


class FeatureExtractor:
    """Extract the features of a whole solution and of each of its steps."""

    def __init__(self, report: ReportData) -> None:
        steps, answer = report.steps, report.answer
        self._report, self._steps, self._problem = report, steps, (report.problem or "")[-_MAX_TEXT_CHARS:]
        self._texts = [normalize_characters(step.text[:_MAX_TEXT_CHARS]).lower() for step in steps]
        self._step_numbers = [find_numeral_values(_strip_step_label(text)) - _COMMON_NUMBERS for text in self._texts]
        self._problem_numbers = find_numbers(self._problem) - _COMMON_NUMBERS
        self._answer_numbers, self._answer_text = find_numeral_values(answer or ""), answer
        self._uncertainty_flags = [bool(_UNCERTAINTY_PATTERN.search(text)) for text in self._texts]
        self._last_use_indices = {
            number: index for index, numbers in enumerate(self._step_numbers) for number in numbers
        }

    def extract_solution_features(self) -> Features:
        """Return the features that all steps of the solution share."""
        codes = {check.code for step in self._steps for check in step.checks}
        verdicts = [step.verdict for step in self._steps]
        causal_features = [f"the solution has a line that is {code}" for code in sorted(codes)]
        causal_features.append(
            f"{_format_bucket(100 * verdicts.count(Verdict.VALID) / len(verdicts), 1, 25, 50, 75)} "
            "percent of its steps hold"
        )
        causal_features.append(
            f"{_format_bucket(len(self._problem_numbers - self._last_use_indices.keys()), 1, 2, 3)} "
            "numbers of the problem go unused"
        )
        causal_features.append(f"{_format_bucket(sum(self._uncertainty_flags), 1, 2, 3)} steps voice a doubt")
        support = self._report.support
        causal_features.append(
            "no confirmed working leads to the answer"
            if support is None
            else f"{_format_bucket(100 * support, 50, 70, 100)} percent of the problem's numbers move the answer"
        )
        causal_features.append(f"the answer is {self._classify_answer()}")
        if self._answer_numbers and self._answer_numbers <= self._problem_numbers:
            causal_features.append("the answer is a number of the problem")
        char_count = sum(map(len, self._texts))
        position_features = [
            f"the solution has {_format_bucket(len(self._steps), 3, 5, 7, 10, 15)} steps",
            f"the solution has {_format_bucket(char_count, 300, 600, 1000, 1500, 2200, 3000)} characters",
            f"the problem has {_format_bucket(len(self._problem), 80, 160, 250, 400)} characters",
        ]
        return Features(causal_features, [], position_features, (), set())

    def _classify_answer(self) -> str:
        if self._answer_text is None:
            return "missing"
        patterns = {"0 or 1": "[01]", "whole": r"\d[\d,]*", "negative": r"-\d+", "a decimal": r"-?[\d,]*\.\d+"}
        return next(
            (kind for kind, pattern in patterns.items() if re.fullmatch(pattern, self._answer_text)), "a formula"
        )

    def iter_step_features(self) -> Iterator[Features]:
        """Yield the features of each step, in order."""
        seen_numbers, used_problem_numbers, allowed_numbers = (
            set(self._problem_numbers),
            set[object](),
            get_allowed_numbers(self._problem_numbers),
        )
        step_count, first_uncertain_index = (
            len(self._steps),
            next((index for index, is_uncertain in enumerate(self._uncertainty_flags) if is_uncertain), -9),
        )
        first_suppressed_index = next(
            (index for index, step in enumerate(self._steps) if _has_suppressed_conflict(step)), -9
        )
        formula_step_count, seen_features, max_step_length = 0, set[str](), max(map(len, self._texts))
        for index, (step, text, numbers) in enumerate(zip(self._steps, self._texts, self._step_numbers, strict=True)):
            confirmed_numbers = find_numeral_values(
                " ".join(step.text[slice(*check.span)] for check in step.checks if check and check.span)
            )
            new_numbers, problem_numbers = numbers - seen_numbers, numbers & self._problem_numbers
            causal_features = [*_iter_check_features(step), *self._iter_result_features(step)]
            causal_features.append(
                f"it brings in {_format_bucket(len(new_numbers - confirmed_numbers - allowed_numbers), 1, 2, 4)} "
                "numbers without working"
            )
            causal_features.append(
                f"it works out {_format_bucket(len(new_numbers & confirmed_numbers), 1, 2, 4)} new numbers"
            )
            causal_features.append(
                f"it is the first to use {_format_bucket(len(problem_numbers - used_problem_numbers), 1, 2, 3)} "
                "numbers of the problem"
            )
            causal_features += ["it uses a number of the problem again"] * bool(
                problem_numbers & used_problem_numbers & confirmed_numbers
            )
            causal_features += ["it has no formula and no new number"] * (not step.checks and not new_numbers)
            causal_features += ["it voices the first doubt"] * (index == first_uncertain_index) + [
                "a doubt came before it"
            ] * (0 <= first_uncertain_index < index)
            causal_features += ["a false line came before it"] * (0 <= first_suppressed_index < index)
            causal_features.append(
                f"{_format_bucket(formula_step_count, 1, 2, 3, 5)} steps with formulas came before it"
            )
            causal_features += [
                f"it is the first step where {feature}"
                for feature in causal_features
                if feature not in seen_features and feature.startswith(_FIRST_OCCURRENCE_PREFIXES)
            ]
            seen_features.update(causal_features)
            lookahead_features = ["the next step voices the first doubt"] * (index + 1 == first_uncertain_index)
            lookahead_features += ["the first doubt comes soon after it"] * (
                index + 1 < first_uncertain_index <= index + 3
            )
            lookahead_features += ["the first false line comes next"] * (index + 1 == first_suppressed_index)
            lookahead_features += ["no later step uses its numbers"] * (
                bool(new_numbers) and all(self._last_use_indices[number] == index for number in new_numbers)
            )
            if self._answer_numbers & new_numbers:
                lookahead_features.append(
                    f"it {'works out' if self._answer_numbers & confirmed_numbers else 'only states'} the answer"
                )
            position_features = [
                f"{_format_bucket(index, 1, 2, 3, 4, 6, 9)} steps come before it",
                f"it has {_format_bucket(len(text), 40, 80, 150, 250, 400, 700)} characters",
            ]
            relative_features = (
                f"it is {_format_bucket(100 * len(text) / max_step_length, 25, 50, 75, 100)} "
                "percent as long as the longest step",
                f"{_format_bucket(step_count - index - 1, 1, 2, 3, 5)} steps come after it",
                f"it is {_format_bucket(100 * index / step_count, 15, 30, 45, 60, 80)} percent of the way",
            )
            yield Features(
                causal_features,
                lookahead_features,
                position_features,
                relative_features,
                set(_WORD_PATTERN.findall(text)),
            )
            seen_numbers |= numbers
            used_problem_numbers |= problem_numbers & confirmed_numbers if step.checks else set()
            formula_step_count += bool(step.checks)

    def _iter_result_features(self, step: Step) -> Iterator[str]:
        has_only_integers = all(number.denominator == 1 for number in self._problem_numbers)
        matches = [match for check in step.checks if (match := _RESULT_PATTERN.search(step.get_excerpt(check)[-60:]))]
        if has_only_integers and any(match["point"] for match in matches):
            yield "a result is not whole, though the problem's numbers are"
        if any(match["minus"] for match in matches):
            yield "a result is negative"


def _strip_step_label(text: str) -> str:
    return re.sub(r"^\W*(?:step )?\d+[.:)]", "", text)


def _has_suppressed_conflict(step: Step) -> bool:
    return any(check.code in _SUPPRESSED_CONFLICT_CODES for check in step.checks)


def _iter_check_features(step: Step) -> Iterator[str]:
    yield f"its verdict is {step.verdict}"
    yield from (f"it has a line that is {code}" for code in sorted({check.code for check in step.checks}))
    assumed_claims = [step.get_excerpt(check) for check in step.checks if check.code is Code.ASSUMED]
    yield f"it assumes {_format_bucket(len(assumed_claims), 1, 2, 4)} claims"
    yield f"it has {_format_bucket(sum(map(bool, step.checks)), 1, 2, 4)} confirmed claims"
    if any(map(_ASSIGNMENT_PATTERN.match, assumed_claims)):
        yield "it assumes a value"
    if any(map(_INEQUALITY_PATTERN.search, assumed_claims)):
        yield "it assumes an inequality"
    if any(len(claim) > 60 for claim in assumed_claims):
        yield "it assumes a long formula"
