"""Parse the verdict in a judge's free-form reply. An ambiguous verdict raises `NoOpinion`."""

import re

import dspy

from .base import NoOpinion

_NO_WRONG_STEP = re.compile(
    r"\W*?(?:-1\b|none|n/a|no(?:\W*$| (?:wrong |incorrect )?(?:step|error|mistake))|无|没有"
    r"|all\b|[^.;]{0,20}\ball (?:correct|right|sound)\W*$)",
    re.IGNORECASE,
)
_STEP_NUMBER = re.compile(
    r"\D{0,30}?(\d{1,6}+)(?![.,]\d|\W*(?:or|and)\W+(?:step )?\d|-\d| (?:is|looks) (?:fine|correct|right|ok|sound))",
    re.IGNORECASE,
)
_EQUIVALENCE_VERDICT = re.compile(
    r"[\s*`\"']*(?:(?P<yes>yes|true|是)|(?P<no>no|false|not the same|否|不是)|unsure)[*`\"']*"
    r"(?:\W*$|[,.;:] (?!no\b|yes\b|part|but|if\b)| [-–—(])",
    re.IGNORECASE,
)


def _make_no_opinion_error(reply: dspy.Prediction, default_cause: str) -> NoOpinion:
    return NoOpinion(f"its reply {'was cut off' if reply.get('cut_off') else default_cause}")


def parse_step_verdict(reply: dspy.Prediction, step_count: int) -> int | None:
    """Return the zero-based index of the wrong step in `reply`, or None if it reports no error.

    Raise `NoOpinion` if the reply is unclear or its step number is outside 1 to `step_count`.
    """
    verdict_text = reply.first_wrong_step.strip().partition("\n")[0]
    if _NO_WRONG_STEP.match(verdict_text):
        return None
    if not (match := _STEP_NUMBER.match(verdict_text)):
        raise _make_no_opinion_error(reply, "names no step")
    if not 0 < int(match[1]) <= step_count:
        raise NoOpinion(f"it named step {match[1]}, and was shown {step_count}")
    return int(match[1]) - 1


def parse_equivalence_verdict(reply: dspy.Prediction) -> bool | None:
    """Return whether `reply` says that the answers are equivalent, or None if unsure. Raise `NoOpinion` if unclear."""
    verdict_text = (reply.same or reply.comparison * (len(reply.comparison) < 8)).strip().partition("\n")[0]
    if not (match := _EQUIVALENCE_VERDICT.match(verdict_text)):
        raise _make_no_opinion_error(reply, "says neither yes nor no")
    return True if match["yes"] else False if match["no"] else None
