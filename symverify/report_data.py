"""The data of a report, independent of its rendering."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from .verdicts import Check, Code, Verdict

FORMAT_VERSION = 2
NOTE_CODES = (
    Code.UNFINISHED,
    Code.UNGROUNDED,
    Code.IMPLAUSIBLE,
    Code.LOST_SOLUTIONS,
    Code.GAINED_SOLUTIONS,
    Code.TOO_LARGE,
)
"""The codes that are shown to the reader although they report no error."""
ASSUMPTION_CODES = (Code.ASSUMED, Code.DEFINED, Code.SUPPOSED, Code.CHOSEN)
_MAX_FEEDBACK_LINES_PER_KIND = 5


@dataclass(frozen=True, slots=True)
class Step:
    """One step of a solution, with the checks of its claims."""

    text: str
    checks: tuple[Check, ...] = ()
    span: tuple[int, int] = (0, 0)
    """The character offsets of the step in the solution. A list of steps counts as joined by blank lines."""
    risk: float = 0.0
    """The estimated probability that the step is wrong, given that the previous steps are correct."""

    @property
    def verdict(self) -> Verdict:
        """`INVALID` if any check is refuted, `VALID` if there are checks and all are confirmed, otherwise `UNKNOWN`."""
        if any(check.refuted for check in self.checks):
            return Verdict.INVALID
        return Verdict.VALID if self.checks and all(self.checks) else Verdict.UNKNOWN

    @property
    def assumes(self) -> tuple[str, ...]:
        """The source text of the claims that the step assumes without proof."""
        return tuple(dict.fromkeys(self.get_excerpt(check) for check in self.checks if check.code in ASSUMPTION_CODES))

    @property
    def premises(self) -> tuple[int, ...]:
        """The indices of the earlier steps that this step depends on; -1 is the problem."""
        return tuple(sorted({step for check in self.checks for step in check.premises}))

    def get_excerpt(self, check: Check) -> str:
        """Return the text that a check refers to.

        Args:
            check: One of the step's `checks`.

        Returns:
            The text at `check.span` with whitespace collapsed, or "" if `check` has no span.
        """
        return " ".join(self.text[slice(*check.span)].split()) if check.span else ""

    def to_dict(self) -> dict[str, Any]:
        """Serialise the step.

        Returns:
            A JSON-compatible dictionary of the step's fields and properties.
        """
        return {
            "text": self.text,
            "span": list(self.span),
            "verdict": self.verdict.value,
            "risk": self.risk,
            "premises": list(self.premises),
            "assumes": list(self.assumes),
            "checks": [check.to_dict() for check in self.checks],
        }


@dataclass(frozen=True, slots=True)
class Finding:
    """A check from the audit of a CoMAT formalisation, with the stage that it applies to."""

    stage: str
    """One of "definitions", "rules", "facts", "goal", "execution" and "answer"."""
    check: Check


@dataclass(frozen=True, slots=True)
class Opinion:
    """The result of a judge."""

    step: int | None = None
    """The index of the first step that the judge considers wrong."""
    risks: tuple[float, ...] | None = None
    """The judge's risk for each step, if it returned them."""
    failure: str | None = None
    """The reason why the judge returned no opinion."""


@dataclass(frozen=True, slots=True)
class ReportData:
    """The fields and derived properties of a `Report`."""

    steps: tuple[Step, ...]
    answer: str | None
    """The final answer that the solution commits to."""
    score: float
    """The score from 0 to 1, as defined in docs/checking.md."""
    grade: Check | None = None
    """The comparison of the answer with the gold, or None without a gold."""
    audit: tuple[Finding, ...] = ()
    """The findings of the CoMAT audit. Empty unless the solution is in CoMAT's form."""
    problem: str | None = None
    solved: bool | None = None
    """Whether the answer solves the problem's task, or None if that cannot be checked without a gold."""
    support: float | None = None
    """The proportion of the problem's numbers that affect the answer, if a confirmed derivation leads to it."""
    risk: float = 0.0
    """The estimated probability that some step is wrong."""
    suspect: int | None = None
    """The index of the most probable first wrong step, or None if the solution is probably correct."""
    reasons: tuple[str, ...] = ()
    """The main reasons for the choice of `suspect`."""
    opinion: Opinion | None = None
    """The judge's result, or None if no judge was called."""

    @property
    def first_error(self) -> int | None:
        """The index of the first invalid step, or None if there is none."""
        return next((index for index, step in enumerate(self.steps) if step.verdict is Verdict.INVALID), None)

    @property
    def refuted(self) -> bool:
        """Whether a step, the formalisation or the final answer is refuted."""
        other_checks = [finding.check for finding in self.audit] + ([] if self.grade is None else [self.grade])
        return self.first_error is not None or any(check.refuted for check in other_checks)

    @property
    def coverage(self) -> float:
        """The proportion of the claims that were confirmed or refuted."""
        claim_checks = [check for step in self.steps for check in step.checks if check.code is not Code.UNGROUNDED]
        return (
            sum(check.verdict is not Verdict.UNKNOWN for check in claim_checks) / len(claim_checks)
            if claim_checks
            else 0.0
        )

    @property
    def feedback(self) -> str:
        """Correction instructions for a model. They never reveal the gold."""
        return "\n".join(self._iter_feedback_lines()) or "No step is refuted."

    def _iter_feedback_lines(self) -> Iterator[str]:
        numbered_checks = [
            (step_number, step, check) for step_number, step in enumerate(self.steps, 1) for check in step.checks
        ]
        for step_number, step, check in [entry for entry in numbered_checks if entry[2].refuted][
            :_MAX_FEEDBACK_LINES_PER_KIND
        ]:
            yield (
                f"Step {step_number} is wrong at “{step.get_excerpt(check)}”: {check.reason}. Redo it and what follows."
            )
        for step_number, _, check in [entry for entry in numbered_checks if entry[2].code in NOTE_CODES][
            :_MAX_FEEDBACK_LINES_PER_KIND
        ]:
            yield f"Check step {step_number}: {check.reason}."
        for finding in [finding for finding in self.audit if not finding.check][:_MAX_FEEDBACK_LINES_PER_KIND]:
            yield f"In the {finding.stage}: {finding.check.reason}."
        if self.answer is None:
            yield "There is no final answer. End with one, in \\boxed{}."
        elif self.grade is not None and self.grade.refuted:
            hint = "" if self.first_error is not None else " No step is refuted, so check how the problem was read."
            yield f"The final answer, {self.answer}, is wrong.{hint}"
        if not any(check for _, _, check in numbered_checks):
            yield "Nothing could be confirmed. Write each calculation out as an equation."

    def to_dict(self) -> dict[str, Any]:
        """Serialise the report.

        Returns:
            A JSON-compatible dictionary of the report's fields and properties, with a `format_version` key.
        """
        return {
            "format_version": FORMAT_VERSION,
            "first_error": self.first_error,
            "answer": self.answer,
            "solved": self.solved,
            "support": self.support,
            "risk": self.risk,
            "suspect": self.suspect,
            "reasons": list(self.reasons),
            "opinion": self.opinion and asdict(self.opinion),
            "score": self.score,
            "coverage": self.coverage,
            "feedback": self.feedback,
            "grade": None if self.grade is None else self.grade.to_dict(),
            "audit": [{"stage": finding.stage, "check": finding.check.to_dict()} for finding in self.audit],
            "problem": self.problem,
            "steps": [step.to_dict() for step in self.steps],
        }


ReportT = TypeVar("ReportT", bound=ReportData)
