"""Score a solution. The score is an optimisation target, so padding, brevity and fabricated work must not raise it."""

from collections.abc import Sequence

from ..report_data import Finding, Step
from ..verdicts import Code, Verdict

MIN_CORRECT_SCORE = 0.8
"""The lowest score of a correct answer. The bonus above it is small, so that accuracy outweighs style."""

_NO_ANSWER_SCORE = 0.02
"""Less than `_UNSUPPORTED_ANSWER_SCORE` times all penalty factors, so that any attempt outscores no answer."""
_UNSUPPORTED_ANSWER_SCORE = 0.3
_REFUTED_STEP_FACTOR, _REFUTED_FORMALISATION_FACTOR = 0.25, 0.5
_UNCERTAINTY_FACTORS = {
    Code.IMPLAUSIBLE: 0.65,
    **dict.fromkeys((Code.UNGROUNDED, Code.NOT_ASSERTED, Code.WITHDRAWN, Code.PARTLY_READ), 0.75),
    **dict.fromkeys((Code.APPROXIMATE, Code.OTHER_READING, Code.UNLINKED_CONFLICT), 0.85),
    Code.ROUNDED: 0.9,
}


def compute_score(
    steps: Sequence[Step],
    audit: Sequence[Finding],
    is_correct: bool | None,
    has_checked_work: bool = False,
    has_answer: bool = False,
    support: float | None = None,
) -> float:
    """Return `Report.score`, from 0 to 1.

    `is_correct` comes from a gold or from the problem's task, and is None without either. `has_checked_work` applies
    only to a correct answer. `has_answer` and `support` apply only if `is_correct` is None.
    """
    if is_correct is False:
        return 0.0  # partial credit for a wrong answer would reward a policy for guessing early
    codes = {check.code for step in steps for check in step.checks}
    has_refuted_step = any(code.verdict is Verdict.INVALID for code in codes)
    has_refuted_formalisation = any(finding.check.refuted for finding in audit)
    if is_correct:
        earns_bonus = has_checked_work and not has_refuted_step and not has_refuted_formalisation
        return 1.0 if earns_bonus else MIN_CORRECT_SCORE
    score = (
        _UNSUPPORTED_ANSWER_SCORE + (1 - _UNSUPPORTED_ANSWER_SCORE) * (support or 0) ** 2
        if has_answer
        else _NO_ANSWER_SCORE
    )
    score *= min((factor for code, factor in _UNCERTAINTY_FACTORS.items() if code in codes), default=1)
    score *= _REFUTED_STEP_FACTOR if has_refuted_step else 1
    return score * (_REFUTED_FORMALISATION_FACTOR if has_refuted_formalisation else 1)
