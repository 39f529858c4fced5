"""Verdicts, the catalogue of codes, and the `Check` result type."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    """The three-valued outcome of a check: confirmed, refuted or undecided."""

    VALID = "valid"
    INVALID = "invalid"
    UNKNOWN = "unknown"


class Code(StrEnum):
    """The cause of a check's verdict. Each code belongs to one verdict; docs/codes.md lists them."""

    verdict: Verdict

    def __new__(cls, value: str, verdict: Verdict = Verdict.UNKNOWN) -> "Code":
        code = str.__new__(cls, value)
        code._value_, code.verdict = value, verdict
        return code

    @classmethod
    def _missing_(cls, value: object) -> "Code | None":
        """Map "premise", which version 1 of the report format stores, to `ASSUMED`."""
        return cls.ASSUMED if value == "premise" else None

    SAME = "same", Verdict.VALID
    COMPUTED = "computed", Verdict.VALID
    SAMPLED = "sampled", Verdict.VALID
    PROVED = "proved", Verdict.VALID
    ROUNDED = "rounded", Verdict.VALID
    FOLLOWS = "follows", Verdict.VALID
    CONSISTENT = "consistent", Verdict.VALID
    JUDGED_RIGHT = "judged-right", Verdict.VALID

    NOT_EQUIVALENT = "not-equivalent", Verdict.INVALID
    WRONG_ANSWER = "wrong-answer", Verdict.INVALID
    WRONG_FORM = "wrong-form", Verdict.INVALID
    JUDGED_WRONG = "judged-wrong", Verdict.INVALID
    FALSE_ARITHMETIC = "false-arithmetic", Verdict.INVALID
    FALSE_IDENTITY = "false-identity", Verdict.INVALID
    FALSE_FACT = "false-fact", Verdict.INVALID
    DOES_NOT_FOLLOW = "does-not-follow", Verdict.INVALID
    WRONG_DIRECTION = "wrong-direction", Verdict.INVALID
    ANSWER_MISMATCH = "answer-mismatch", Verdict.INVALID
    FAILS_THE_PROBLEM = "fails-the-problem", Verdict.INVALID
    INCONSISTENT = "inconsistent", Verdict.INVALID

    ASSUMED = "assumed"
    DEFINED = "defined"
    SUPPOSED = "supposed"
    CHOSEN = "chosen"
    UNLINKED_CONFLICT = "unlinked-conflict"
    INHERITED = "inherited"
    NOT_ASSERTED = "not-asserted"
    WITHDRAWN = "withdrawn"
    APPROXIMATE = "approximate"
    OTHER_READING = "other-reading"
    PARTLY_READ = "partly-read"
    AMBIGUOUS = "ambiguous"
    UNREADABLE = "unreadable"
    UNDECIDED = "undecided"
    OUT_OF_BUDGET = "out-of-budget"
    TOO_LARGE = "too-large"
    INTERNAL_ERROR = "internal-error"
    NO_ANSWER = "no-answer"
    UNREADABLE_GOLD = "unreadable-gold"
    UNGROUNDED = "ungrounded"
    UNDEFINED_SYMBOL = "undefined-symbol"
    UNDETERMINED = "undetermined"
    UNFINISHED = "unfinished"
    IMPLAUSIBLE = "implausible"
    LOST_SOLUTIONS = "lost-solutions"
    GAINED_SOLUTIONS = "gained-solutions"


@dataclass(frozen=True, slots=True)
class Check:
    """A verdict with its code and reason. It is truthy only if the verdict is valid."""

    code: Code
    reason: str
    span: tuple[int, int] | None = None
    """The start and end offsets of the checked characters, in the step's text or the graded response."""
    premises: tuple[int, ...] = ()
    """The zero-based indices of the earlier steps that the verdict depends on; -1 denotes the problem."""
    answer: str | None = None
    """The answer that `grade` extracted."""
    counterexample: dict[str, str] | None = None
    """Values of the variables at which the two sides differ."""

    @property
    def verdict(self) -> Verdict:
        """The verdict that `code` belongs to."""
        return self.code.verdict

    @property
    def refuted(self) -> bool:
        """Whether the verdict is invalid."""
        return self.code.verdict is Verdict.INVALID

    def __bool__(self) -> bool:
        return self.code.verdict is Verdict.VALID

    def __reduce__(self) -> tuple[Any, ...]:
        return Check, (self.code, self.reason, self.span, self.premises, self.answer, self.counterexample)

    def to_dict(self) -> dict[str, Any]:
        """Convert this check to JSON-compatible data.

        Returns:
            A dict with the keys "verdict", "code", "reason", "span", "premises", "answer" and "counterexample".
        """
        return {
            "verdict": self.verdict.value,
            "code": self.code.value,
            "reason": self.reason,
            "span": self.span and list(self.span),
            "premises": list(self.premises),
            "answer": self.answer,
            "counterexample": self.counterexample,
        }
