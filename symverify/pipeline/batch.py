"""Grade or verify many items over all cores, in order and in constant memory."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from ..forms import Form
from ..grading.options import GradingOptions
from ..tables.cells import is_missing
from ..utils.process_pool import WorkerPool, WorkerTerminatedError, count_usable_cores
from ..verdicts import Check

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ..symbols.assumptions import Assuming
    from .diagnosis import Diagnosis
    from .report import Report

_IN_PROCESS_SECONDS = 0.25  # a shorter batch does not justify the cost of starting workers
_TARGET_CHUNK_SECONDS = 0.05
_MAX_CHUNK_SIZE = 500
_PENDING_CHUNKS_PER_WORKER = 4

_GRADE_FIELDS = ("response", "gold", "problem", "options")
_VERIFY_FIELDS = ("solution", "problem", "gold", "options")


def grade_many(
    items: Iterable[Any],
    golds: Iterable[Any] | None = None,
    *,
    exact: bool = False,
    tolerance: float | None = None,
    form: Form | str | None = None,
    assuming: "Assuming" = None,
    workers: int | None = None,
) -> Iterator[Check]:
    """Run `grade` on each item.

    Args:
        items: Each is a tuple or mapping of the arguments of `grade` or, with `golds`, a response.
        golds: The gold answer for each response in `items`.
        exact: As for `grade`.
        tolerance: As for `grade`.
        form: As for `grade`.
        assuming: As for `grade`. An item that is a mapping may have its own under the key "assuming".
        workers: The number of processes. The default is one for each core.

    Returns:
        An iterator over the checks, in the order of `items`.

    Raises:
        ValueError: If `tolerance`, `form` or `assuming` is invalid or, during iteration, `items` and `golds` differ
            in length.
        TypeError: During iteration, if an item is a string and `golds` is None.
    """
    return map_chunks(grade_chunk, _build_grade_calls(items, golds, exact, tolerance, form, assuming), workers)


def explain_many(
    items: Iterable[Any],
    golds: Iterable[Any] | None = None,
    *,
    exact: bool = False,
    tolerance: float | None = None,
    form: Form | str | None = None,
    assuming: "Assuming" = None,
    workers: int | None = None,
) -> Iterator["Diagnosis"]:
    """Run `explain` on each item.

    Args:
        items: As for `grade_many`.
        golds: As for `grade_many`.
        exact: As for `grade`.
        tolerance: As for `grade`.
        form: As for `grade`.
        assuming: As for `grade`. An item that is a mapping may have its own under the key "assuming".
        workers: The number of processes. The default is one for each core.

    Returns:
        An iterator over the diagnoses, in the order of `items`.

    Raises:
        ValueError: As for `grade_many`.
        TypeError: As for `grade_many`.
    """
    return map_chunks(explain_chunk, _build_grade_calls(items, golds, exact, tolerance, form, assuming), workers)


def _build_grade_calls(
    items: Iterable[Any],
    golds: Iterable[Any] | None,
    exact: bool,
    tolerance: float | None,
    form: Form | str | None,
    assuming: "Assuming",
) -> Iterator[tuple[Any, ...]]:
    GradingOptions.from_arguments(exact, tolerance, form, assuming)  # raise for invalid options here, not in a worker
    keywords = {"exact": exact, "tolerance": tolerance, "form": form, "assuming": assuming}
    pairs = items if golds is None else zip(items, golds, strict=True)
    return ((_normalize_arguments(item, _GRADE_FIELDS), _override_keywords(item, keywords)) for item in pairs)


def verify_many(
    items: Iterable[Any], *, assuming: "Assuming" = None, check_thinking: bool = False, workers: int | None = None
) -> Iterator["Report"]:
    """Run `verify` on each item.

    Args:
        items: Each is a text, a list of steps, or a tuple or mapping of the arguments of `verify`.
        assuming: As for `verify`. An item that is a mapping may have its own under the key "assuming".
        check_thinking: Whether to check the text inside `<think>` and similar tags too.
        workers: The number of processes. The default is one for each core.

    Returns:
        An iterator over the reports, in the order of `items`.

    Raises:
        ValueError: If `assuming` is unreadable or contradictory.
    """
    GradingOptions.from_arguments(exact=False, tolerance=None, form=None, assuming=assuming)  # raise here
    keywords = {"assuming": assuming, "check_thinking": check_thinking}
    rows = (item if isinstance(item, tuple | Mapping) else (item,) for item in items)
    return map_chunks(
        verify_chunk,
        ((_normalize_arguments(row, _VERIFY_FIELDS), _override_keywords(row, keywords)) for row in rows),
        workers,
    )


def _override_keywords(item: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    has_assumptions = isinstance(item, Mapping) and not is_missing(item.get("assuming"))
    return keywords | {"assuming": item["assuming"]} if has_assumptions else keywords


def _normalize_arguments(item: Any, fields: tuple[str, ...]) -> tuple[Any, ...]:
    if isinstance(item, str):
        raise TypeError("each item needs a gold: give (response, gold) pairs, or the golds as a second argument")
    if isinstance(item, Mapping):
        response = item["steps"] if fields[0] == "solution" and "solution" not in item else item[fields[0]]
        item = (response, *(item.get(field) for field in fields[1:]))
    response, *other_arguments = (None if is_missing(cell) else cell for cell in item)
    return ("" if response is None else response, *other_arguments, *[None] * (len(fields) - len(item)))


def grade_chunk(chunk: list[tuple[Any, ...]]) -> list[Check]:
    """Return the result of `grade` for each (arguments, keywords) pair in `chunk`."""
    from ..grading.grader import grade

    return [grade(*arguments, **keywords) for arguments, keywords in chunk]


def explain_chunk(chunk: list[tuple[Any, ...]]) -> list["Diagnosis"]:
    """Return the result of `explain` for each (arguments, keywords) pair in `chunk`."""
    from .diagnosis import explain

    return [explain(*arguments, **keywords) for arguments, keywords in chunk]


def verify_chunk(chunk: list[tuple[Any, ...]]) -> list["Report"]:
    """Return the result of `verify` for each (arguments, keywords) pair in `chunk`."""
    from .verification import verify

    return [verify(*arguments, **keywords) for arguments, keywords in chunk]


def map_chunks(
    function: Callable[[list[Any]], list[Any]],
    items: Iterator[Any],
    workers: int | None,
    persistent_pool: WorkerPool | None = None,
) -> Iterator[Any]:
    """Yield the result for each of `items`, in order. `function` is a module-level function of a chunk of items.

    A `persistent_pool` is used instead of a new pool, and is not closed.
    """
    workers = workers or count_usable_cores()
    if not (persistent_pool and persistent_pool.is_started):
        yield from _map_in_process(function, items, workers)
    if first_items := list(islice(items, 1)):
        pool = persistent_pool or WorkerPool(workers)
        try:
            yield from _map_in_pool(function, chain(first_items, items), workers, pool)
        finally:
            if not persistent_pool:
                pool.close()


def _map_in_process(function: Callable[[list[Any]], list[Any]], items: Iterator[Any], workers: int) -> Iterator[Any]:
    """Process `items` in this process, until the elapsed time justifies starting workers."""
    function([])  # run the imports first, to exclude them from the timing
    busy_seconds, item_count = 0.0, 0
    for item in items:
        start_time = time.perf_counter()
        results = function([item])
        busy_seconds, item_count = busy_seconds + time.perf_counter() - start_time, item_count + 1
        yield from results
        if workers > 1 and busy_seconds > _IN_PROCESS_SECONDS and item_count > 1:
            return


def _map_in_pool(
    function: Callable[[list[Any]], list[Any]], items: Iterator[Any], workers: int, pool: WorkerPool
) -> Iterator[Any]:
    from concurrent.futures import ThreadPoolExecutor

    executor, function_name = ThreadPoolExecutor(workers), f"{function.__module__}:{function.__name__}"
    pending_chunks: deque[tuple[list[Any], Future[tuple[Any, float]]]] = deque()
    chunk_size = 1
    try:
        while True:
            while len(pending_chunks) < _PENDING_CHUNKS_PER_WORKER * workers and (
                chunk := list(islice(items, chunk_size))
            ):
                pending_chunks.append((chunk, executor.submit(pool.call_function, function_name, (chunk,))))
            if not pending_chunks:
                return
            chunk, future = pending_chunks.popleft()
            try:
                results, seconds = future.result()
                chunk_size = max(
                    1,
                    min(_MAX_CHUNK_SIZE, 4 * chunk_size, int(len(chunk) * _TARGET_CHUNK_SECONDS / max(seconds, 1e-6))),
                )
            except WorkerTerminatedError:
                results = function(chunk)
            yield from results
    finally:
        executor.shutdown(cancel_futures=True)
