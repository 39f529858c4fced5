"""Feedback messages from the verifier, each attributed to a section of the solution."""

from collections.abc import Collection

from symverify.report_data import NOTE_CODES
from symverify.verdicts import Code

from ..adapters.sections import STAGE_BY_FIELD
from .solution import Solution, iter_format_errors

_SECTION_BY_STAGE = {stage: name for name, stage in STAGE_BY_FIELD.items()}
_MAX_MESSAGE_COUNT = 4


def collect_feedback(solution: Solution) -> list[tuple[str, str]]:
    """Return a (section, message) pair for each error in `solution`, earliest first. None reveals the gold answer."""
    format_errors = iter_format_errors(solution.sections, solution.formalisation, solution.answer, solution.cut_off)
    feedback = [(name, f"In an earlier attempt, {description}.") for name, description in format_errors]
    for finding in solution.report.audit:
        section = _SECTION_BY_STAGE.get(finding.stage, finding.stage)
        if section == "answer" and solution.report.first_error is None:
            section = "rules"  # if valid reasoning contradicts the rules, the rules may be wrong
        if not finding.check:
            feedback.append((section, f"In an earlier attempt, {finding.check.reason}."))
    for step in solution.report.steps:
        for check in step.checks:
            if check.refuted or (check.code in NOTE_CODES and check.code is not Code.TOO_LARGE):
                excerpt = step.get_excerpt(check)
                containing_sections = (
                    name for name, text in solution.sections.items() if excerpt and excerpt in " ".join(text.split())
                )
                verb = "went wrong" if check.refuted else "is doubtful"
                feedback.append(
                    (
                        next(containing_sections, "reasoning"),
                        f"An earlier attempt {verb} at “{excerpt}”: {check.reason}.",
                    )
                )
    return feedback


def select_feedback(feedback: list[tuple[str, str]], sections: Collection[str]) -> list[str]:
    """Return the first `_MAX_MESSAGE_COUNT` distinct messages in `feedback` that are attributed to `sections`."""
    return list(dict.fromkeys(message for section, message in feedback if section in sections))[:_MAX_MESSAGE_COUNT]
