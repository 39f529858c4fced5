"""Tool functions for language models, which take JSON arguments and return a short JSON reply.

The tools' docstrings are prompts, in the format that transformers, DSPy and MCP all accept.
"""

from typing import Any

from .grading.grader import grade as _grade
from .pipeline.report import Report
from .pipeline.verification import verify
from .symbols.equivalence import equivalent as _equivalent
from .verdicts import Check, Verdict

_MAX_ERROR_COUNT = 5
_MAX_FIELD_CHARS = 300


def check(solution: str, problem: str = "") -> dict[str, Any]:
    """Check the calculations and algebra of a worked solution, step by step.

    Each error that it lists is proved. With no errors the solution may still be wrong, since it cannot tell
    whether the problem was read rightly. Steps are numbered from 1.

    Args:
        solution: The steps, in plain text or LaTeX, with each calculation written as an equation.
        problem: The problem that it solves.
    """
    report = verify(solution, problem or None)
    errors = _collect_errors(report)
    verdicts = [step.verdict for step in report.steps]
    return _build_reply(
        verdict="invalid" if report.refuted else "nothing refuted",
        errors=errors[:_MAX_ERROR_COUNT],
        more_errors=len(errors[_MAX_ERROR_COUNT:]) or None,
        steps=len(verdicts),
        steps_confirmed=verdicts.count(Verdict.VALID),
        answer=report.answer,
    )


def _collect_errors(report: Report) -> list[dict[str, Any]]:
    step_errors = [
        _build_reply(step=step_number, claim=step.get_excerpt(result), reason=result.reason)
        for step_number, step in enumerate(report.steps, 1)
        for result in step.checks
        if result.refuted
    ]
    return step_errors + [
        _build_reply(stage=finding.stage, reason=finding.check.reason)
        for finding in report.audit
        if finding.check.refuted
    ]


def grade(
    response: str, gold: str | int | float, problem: str = "", tolerance: float = 0, form: str = ""
) -> dict[str, Any]:
    """Say whether a response's final answer is the right one. "unknown" does not mean that it is wrong.

    Args:
        response: A whole response, or just its answer.
        gold: The right answer, in plain text or LaTeX.
        problem: The problem, with its options if it has any.
        tolerance: The relative error to accept, such as 0.01.
        form: A form to require: number, lowest-terms, expanded, factored, prime-factors or solved.
    """
    return _format_check(_grade(response, gold, problem or None, tolerance=tolerance or None, form=form or None))


def equivalent(left: str, right: str) -> dict[str, Any]:
    """Say whether two expressions, equations, inequalities, sets or matrices are the same, for real variables.

    Args:
        left: One formula, in plain text or LaTeX.
        right: The other.
    """
    return _format_check(_equivalent(left, right))


def _format_check(result: Check) -> dict[str, Any]:
    return _build_reply(
        verdict=result.verdict.value, reason=result.reason, answer=result.answer, counterexample=result.counterexample
    )


def _build_reply(**fields: Any) -> dict[str, Any]:
    """Return `fields` without empty values (0 is retained), and with strings truncated to `_MAX_FIELD_CHARS`."""
    return {
        name: value[:_MAX_FIELD_CHARS] + "…" if isinstance(value, str) and len(value) > _MAX_FIELD_CHARS else value
        for name, value in fields.items()
        if value or value == 0
    }


TOOLS = (check, grade, equivalent)
