"""The answers of a judge, cached by a hash of everything that they depend on."""

import inspect
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from ..grading.judge import AnswerJudgeFunction
from ..tables.verdict_file import normalize_cell
from ..utils.jsonl_log import RecordLog
from ..verdicts import Code

_OPINIONS_BY_CODE = {Code.JUDGED_RIGHT.value: True, Code.JUDGED_WRONG.value: False}
_MODEL_SETTINGS = ("temperature", "reasoning_effort")


def compute_hash(*values: object) -> str:
    """Return a hash of `values`. It starts with a letter, so that a spreadsheet keeps it as text."""
    return "x" + blake2b(ascii(values).encode(), digest_size=8).hexdigest()


def has_judge_failure(verdict: Mapping[str, Any]) -> bool:
    """Return whether the judge raised an exception for `verdict`."""
    return "; the judge failed: " in (verdict.get("reason") or "")


def has_opinion(verdict: Mapping[str, Any]) -> bool:
    """Return whether `verdict` holds a judge's answer, which may be that it cannot tell."""
    return verdict.get("code") in _OPINIONS_BY_CODE or (verdict.get("reason") or "").endswith(
        "the judge could not tell"
    )


def _describe_judge(judge: Any) -> object:
    """Return the prompts and the models of a DSPy module, or else the source code of the callable."""
    if hasattr(judge, "named_predictors"):
        return [
            (
                predictor.signature.instructions,
                [sorted(dict(demo).items()) for demo in predictor.demos],
                predictor.lm and (predictor.lm.model, [predictor.lm.kwargs.get(name) for name in _MODEL_SETTINGS]),
            )
            for _, predictor in judge.named_predictors()
        ]
    try:
        return inspect.getsource(judge if inspect.isroutine(judge) else type(judge).__call__)
    except (OSError, TypeError):  # a built-in, or typed at the prompt
        return None


class CachedJudge:
    """A judge that is asked once about each problem, gold and answer. A failure is not cached."""

    def __init__(self, judge: AnswerJudgeFunction) -> None:
        self.judge = judge
        self.identity = compute_hash(_describe_judge(judge))
        self.log: RecordLog | None = None
        """Receives each new opinion, if set."""
        self._opinions: dict[str, bool | None] = {}

    def compute_key(self, problem: str, gold: str, answer: str) -> str:
        """Return the `judge_hash` of a verdict."""
        return compute_hash(self.identity, problem, gold, normalize_cell(answer))

    def add_verdict(self, key: str, verdict: Mapping[str, Any]) -> None:
        """Cache the opinion in a stored `verdict`, for which `has_opinion` is true."""
        self._opinions[key] = _OPINIONS_BY_CODE.get(verdict.get("code", ""))

    def attach_log(self, log: RecordLog) -> None:
        """Cache the opinions in `log`, and append new ones to it."""
        self._opinions |= {entry["call"]: entry["opinion"] for entry in log.read()}
        self.log = log

    def __call__(self, problem: str, gold: str, answer: str) -> bool | None:
        key = self.compute_key(problem, gold, answer)
        if key in self._opinions:
            return self._opinions[key]
        opinion = self.judge(problem, gold, answer)
        if opinion in (True, False, None):
            self._opinions[key] = opinion = None if opinion is None else bool(opinion)
            if self.log:
                self.log.add({"call": key, "opinion": opinion})
        return opinion
