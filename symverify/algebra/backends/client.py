"""Run SymPy and Z3 in worker processes, because their run time cannot be bounded in process."""

from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

from ...limits import SOLVER_MEMORY_LIMIT_BYTES
from ..budget import OutOfBudgetError, UnsupportedError, consume_budget, get_current_budget

if TYPE_CHECKING:
    from ...utils.process_pool import WorkerPool

_FAILURE_SENTINEL = "gave up"
_OPERATIONS_PER_CALL = 500
"""The cost of the round trip, which the solver timeout does not include."""


@cache
def _get_pool() -> "WorkerPool":
    from ...utils.process_pool import WorkerPool, count_usable_cores

    return WorkerPool(count_usable_cores(), SOLVER_MEMORY_LIMIT_BYTES)


def call_solver(task_name: str, *arguments: Any) -> Any:
    """Return the result of the task `task_name` in this package, such as "z3_backend:find_model".

    Raises `OutOfBudgetError` if the budget's solver time runs out, and `UnsupportedError` if the task fails.
    """
    from ...utils.process_pool import WorkerTerminatedError

    consume_budget(_OPERATIONS_PER_CALL)
    budget = get_current_budget()
    if budget.solver_seconds <= 0:
        raise OutOfBudgetError("the solver's time is used up")
    try:
        result, elapsed_seconds = _get_pool().call_function(
            f"{__package__}.{task_name}", arguments, budget.solver_seconds
        )
    except WorkerTerminatedError:
        budget.solver_seconds = 0
        raise OutOfBudgetError("the solver ran out of time") from None
    budget.solver_seconds -= elapsed_seconds
    if result == _FAILURE_SENTINEL:
        raise UnsupportedError("the solver has no method for this")
    return result


def solver_task(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` wrapped for `call_solver`, so that any exception becomes a failure sentinel."""

    @wraps(function)
    def run_task(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception:  # SymPy and Z3 signal failure with many exception types.
            return _FAILURE_SENTINEL

    return run_task
