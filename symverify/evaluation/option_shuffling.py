"""Shuffle the options of multiple-choice problems, and add a distractor."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from ..grading.grader import grade
from ..problems import Problem

_POSITIONAL_REFERENCE_PATTERN = re.compile(r"\b(?:above|below)\W*$|\b[A-E]\)? (?:and|or|&) \(?[A-E]\b")


def can_shuffle(problem: Problem) -> bool:
    """Return whether the gold of `problem` is an option letter, and no option is positional, as "both A and C" is."""
    return problem.gold in problem.options and not any(
        map(_POSITIONAL_REFERENCE_PATTERN.search, problem.options.values())
    )


def shuffle_options(problems: Sequence[Problem], seed: int) -> list[Problem]:
    """Return `problems` with one distractor added to each and the options shuffled, deterministically for `seed`.

    The distractor is another problem's option, or else a number, and is not equivalent to the correct option.
    """
    distractor_pool = sorted(
        {
            option_text
            for problem in problems
            for option_text in problem.options.values()
            if any(map(str.isdigit, option_text))
        }
    )
    shuffled_problems = []
    for problem in problems:
        rng, gold_option = random.Random(f"{seed} {problem.question}"), problem.options[problem.gold or ""]
        candidates = [
            *rng.sample(distractor_pool, min(len(distractor_pool), 20)),
            *map(str, rng.sample(range(1000), 30)),
        ]
        distractor = next(
            text for text in candidates if text not in problem.options.values() and not grade(text, gold_option)
        )
        entries = [*problem.options.items(), ("", distractor)]
        rng.shuffle(entries)
        lettered_entries = list(zip(ascii_uppercase, entries, strict=False))
        gold = next(letter for letter, (original_letter, _) in lettered_entries if original_letter == problem.gold)
        shuffled_problems.append(
            replace(problem, options={letter: option_text for letter, (_, option_text) in lettered_entries}, gold=gold)
        )
    return shuffled_problems
