"""Fallback to a judge for an answer that the algebra cannot decide."""

from collections.abc import Callable

from ..errors import get_error_summary
from ..verdicts import Check, Code

AnswerJudgeFunction = Callable[[str, str, str], bool | None]
"""Takes the problem, the gold and the extracted answer. Returns whether it is correct, or None if undecided."""

UNDECIDED_CODES = frozenset({Code.UNDECIDED, Code.UNREADABLE, Code.UNREADABLE_GOLD, Code.AMBIGUOUS, Code.OUT_OF_BUDGET})


def apply_judge(check: Check, judge: AnswerJudgeFunction, problem: str, gold: str, answer: str) -> Check:
    """Return the verdict of `judge` on `answer`. If it fails or returns None, keep the code of `check`."""
    try:
        opinion = judge(problem, gold, answer)
        if opinion not in (True, False, None):  # "no" and 0.1 would be truthy
            raise TypeError(f"it gave {opinion!r:.40}, not True, False or None")
    except Exception as error:  # the judge is the user's code, or a server
        return Check(check.code, f"{check.reason}; the judge failed: {get_error_summary(error)}")
    if opinion is None:
        return Check(check.code, f"{check.reason}; the judge could not tell")
    code, verdict_text = (Code.JUDGED_RIGHT, "right") if opinion else (Code.JUDGED_WRONG, "wrong")
    return Check(code, f"a model judged it {verdict_text}, where the algebra could not decide: {check.reason}")
