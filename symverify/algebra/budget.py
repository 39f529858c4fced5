"""Thread-safe operation budgets, and the exceptions raised when an evaluation has no result."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from types import TracebackType
from typing import Any

from ..limits import MAX_CLAIM_OPERATIONS, SOLVER_TIMEOUT_SECONDS
from ..verdicts import Check, Code


class EvaluationError(Exception):
    """Base class of the errors raised when an expression cannot be evaluated."""

    code = Code.UNDECIDED

    def to_check(self) -> Check:
        """Return a `Check` with this error's code and message."""
        return Check(self.code, str(self))


class UndefinedValueError(EvaluationError):
    """The expression is undefined at this point, as 1/0 is."""


class DivergenceError(UndefinedValueError):
    """A series is proved to diverge."""


class UnsupportedError(EvaluationError):
    """No evaluation method supports this kind of expression."""


class OutOfBudgetError(EvaluationError):
    """The operation budget or the solver time is exhausted."""

    code = Code.OUT_OF_BUDGET


class TooLargeError(OutOfBudgetError):
    """One value would exceed a size limit. Evaluation at another point may succeed."""


class PrecisionError(OutOfBudgetError):
    """An enclosure is too wide to decide a comparison, sign or floor at the highest affordable precision."""


class _BudgetExhaustedError(Exception):
    """Not an `EvaluationError`, so that code which skips undefined points cannot suppress it."""


class Budget:
    """The operation count and solver CPU time available inside `with Budget():`.

    A nested budget also debits the enclosing one. Exhausting the operations exits the block immediately with
    `OutOfBudgetError`, and an overflow exits it with `UnsupportedError`.
    """

    __slots__ = (
        "_initial_operations",
        "_outer_budget",
        "_token",
        "memo",
        "remaining_operations",
        "solver_seconds",
    )

    def __init__(self, operation_count: int = MAX_CLAIM_OPERATIONS) -> None:
        self.remaining_operations, self.solver_seconds = operation_count, SOLVER_TIMEOUT_SECONDS

    def __enter__(self) -> "Budget":
        self._outer_budget = outer_budget = _current_budget.get(None)
        if outer_budget is None:
            self.memo: dict[Hashable, Any] = {}
        else:
            self.remaining_operations, self.solver_seconds = (
                min(self.remaining_operations, outer_budget.remaining_operations),
                outer_budget.solver_seconds,
            )
            self.memo = outer_budget.memo
        self._initial_operations, self._token = self.remaining_operations, _current_budget.set(self)
        return self

    def __exit__(self, error_type: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        _current_budget.reset(self._token)
        if self._outer_budget is not None:
            self._outer_budget.remaining_operations -= self._initial_operations - self.remaining_operations
            self._outer_budget.solver_seconds = self.solver_seconds
        if error_type is _BudgetExhaustedError:
            raise OutOfBudgetError("this needs more work than the limit allows") from None
        if isinstance(error, ArithmeticError | RecursionError):
            raise UnsupportedError("this could not be worked out") from error


_current_budget: ContextVar[Budget] = ContextVar("symverify.budget")
get_current_budget = _current_budget.get


def consume_budget(operation_count: int) -> None:
    """Debit `operation_count` from the current budget, and exit its block if that exhausts it."""
    budget = _current_budget.get()
    budget.remaining_operations -= operation_count
    if budget.remaining_operations < 0:
        raise _BudgetExhaustedError


def memoize_in_budget(key: Hashable, compute: Callable[[], Any]) -> Any:
    """Return `compute()`, caching its result or `EvaluationError` under `key`.

    The cache is discarded with the outermost budget, so no public call depends on an earlier one.
    """
    memo = _current_budget.get().memo
    if key not in memo:
        try:
            memo[key] = compute()
        except EvaluationError as error:
            memo[key] = type(error)(*error.args)
    result = memo[key]
    if isinstance(result, EvaluationError):
        raise type(result)(*result.args)
    return result


def run_with_budget(check_function: Callable[..., Check], *arguments: object) -> Check:
    """Return `check_function(*arguments)` run in a new budget, or an unknown check on `EvaluationError`."""
    try:
        with Budget():
            return check_function(*arguments)
    except EvaluationError as error:
        return error.to_check()
