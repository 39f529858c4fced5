"""Asynchronous `acall` support for objects that only have a blocking `__call__`."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

import dspy


async def run_in_thread(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run `function` in a dedicated thread with a copy of the current context, and return its result.

    The event loop's default executor has too few threads for I/O-bound calls.
    """
    executor, call = ThreadPoolExecutor(1), partial(copy_context().run, function, *args, **kwargs)
    try:
        return await asyncio.get_running_loop().run_in_executor(executor, call)
    finally:
        executor.shutdown(wait=False)


class ThreadedModule(dspy.Module):
    """A module whose `acall` runs `forward` in a thread, so that verification does not block the event loop."""

    async def aforward(self, *args: Any, **kwargs: Any) -> Any:
        """Run `forward` in a thread and return its result."""
        with dspy.context(loop=asyncio.get_running_loop()):  # for a nested module that only has `aforward`
            return await run_in_thread(type(self).forward, self, *args, **kwargs)
