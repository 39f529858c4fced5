"""Classify an answer as verified, refuted or unverified, without a gold."""

from collections.abc import Iterable

from ..comat.solver import solve_goal
from ..extraction.comat import Formalisation, read_comat
from ..extraction.multiple_choice import Options
from ..extraction.numbers import find_numbers, get_allowed_numbers
from ..grading.grader import grade
from ..pipeline.report import Report


def _collect_numbers(formalisation: Formalisation) -> set[object]:
    """Return the numbers in the rules and facts. One that the problem lacks may be the answer, stated as a rule."""
    return {number for entry in (*formalisation.rules, *formalisation.facts) for number in find_numbers(entry.text)}


def determine_answer_status(
    report: Report, response: str = "", samples: Iterable[str] = (), options: Options | None = None
) -> str:
    """Return "verified", "refuted" or "unverified" for `response`, whose report is `report`.

    A valid derivation may misinterpret the problem, and so may the response's own formalisation, so neither verifies
    the answer. `samples` are the responses from which `response` was selected, including itself.
    """
    if report.refuted:
        return "refuted"
    if report.answer is None:
        return "unverified"
    if report.solved:
        return "verified"
    other_responses = list(samples)
    if response in other_responses:
        other_responses.remove(response)
    allowed_numbers = get_allowed_numbers(find_numbers(report.problem or ""))
    formalisations = [
        formalisation
        for formalisation in map(read_comat, other_responses)
        if formalisation and _collect_numbers(formalisation) <= allowed_numbers
    ]
    solved_values = [value for formalisation in formalisations if (value := solve_goal(formalisation))]
    agreeing_count = sum(
        bool(grade(f"Final answer: {value}", report.answer, options=options or None)) for value in solved_values
    )
    return "verified" if agreeing_count > len(solved_values) / 2 else "unverified"
