"""Call a judge on many items in order, concurrently if the judge is a DSPy module."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_DEFAULT_THREAD_COUNT = 8
_MAX_PENDING_CALLS = 1000


def map_judge_calls(
    judge: object, call_judge: Callable[[Item], Result], items: Iterable[Item], workers: int | None
) -> Iterator[Result]:
    """Yield `call_judge(item)` for each of `items`, in order.

    A DSPy `judge` runs in `workers` threads. Any other may not be thread-safe, so it runs in the calling thread.
    """
    if not hasattr(judge, "set_lm") or workers == 1:
        for item in items:
            with redirect_stdout(sys.stderr):  # keep the judge's output out of the results
                result = call_judge(item)
            yield result
        return
    executor, pending_futures = ThreadPoolExecutor(workers or _DEFAULT_THREAD_COUNT), deque[Future[Result]]()
    try:
        for item in items:
            pending_futures.append(
                executor.submit(copy_context().run, call_judge, item)
            )  # the context holds DSPy's settings
            while pending_futures and (pending_futures[0].done() or len(pending_futures) > _MAX_PENDING_CALLS):
                yield pending_futures.popleft().result()
        yield from (future.result() for future in pending_futures)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
