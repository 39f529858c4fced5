"""Contain an unexpected exception in one stage of checking, so that the other stages still run."""

import logging
from collections.abc import Callable
from types import TracebackType
from typing import ParamSpec, Self, TypeVar

from .verdicts import Check, Code

logger = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")


class Guard:
    """Context manager that logs and suppresses an exception, and stores an `internal-error` check in `failure`.

    `stage` names the guarded work in the log record and in the check's reason, such as "checking a claim".

    Validate arguments and call user callbacks outside the guard, so that the caller's mistakes still raise. Handle
    expected exceptions, such as `EvaluationError`, inside it. `TimeoutError` propagates, like `KeyboardInterrupt`,
    because it comes from the caller's own signal handler.
    """

    __slots__ = ("failure", "stage")

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.failure: Check | None = None
        """Compare it with None: an unknown check is falsy."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: type | None, error: BaseException | None, _traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception) or isinstance(error, TimeoutError):
            return False
        reason = f"symverify raised an unexpected {type(error).__name__} while {self.stage}"
        logger.error("%s: %s", Code.INTERNAL_ERROR, reason, exc_info=error)
        self.failure = Check(Code.INTERNAL_ERROR, reason)
        return True


def call_guarded(stage: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T | Check:
    """Return `function(*args, **kwargs)`, or the `internal-error` check of `Guard(stage)` if it raises."""
    with Guard(stage) as guard:
        return function(*args, **kwargs)
    assert guard.failure is not None
    return guard.failure
