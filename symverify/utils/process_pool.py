"""Reusable worker processes that can be started from any thread, forked child or daemon process.

A worker is a plain subprocess that calls functions by name. It exits when its stdin closes, which happens when its
parent dies, or when a call times out. The caller needs no signal handler, and its main script is not imported.
"""

import atexit
import os
import pickle
import sys
import threading
import time
from importlib import import_module
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from subprocess import Popen

_WORKER_SCRIPT = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from symverify.utils.process_pool import run_worker; run_worker(int(sys.argv[1]))"
)
_WALL_CLOCK_FACTOR = 20
"""The wall-clock timeout as a multiple of the CPU timeout. It ends a call that is blocked and uses no CPU time."""


class WorkerTerminatedError(Exception):
    """Raised when a worker exits or times out before it replies."""


def count_usable_cores() -> int:
    """Return the number of CPU cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerPool:
    """A pool of at most `size` workers, which start on demand.

    On Linux, a nonzero `memory_limit_bytes` limits the address space of each worker.
    """

    def __init__(self, size: int, memory_limit_bytes: int = 0) -> None:
        self._size, self._memory_limit_bytes = size, memory_limit_bytes
        self._reset_state()
        _pools.add(self)

    def _reset_state(self) -> None:
        self._idle_workers: list[Popen[bytes]] = []
        self._live_workers: set[Popen[bytes]] = set()
        self._semaphore = threading.Semaphore(self._size)

    def call_function(
        self, function_path: str, arguments: tuple[Any, ...], timeout_seconds: float | None = None
    ) -> tuple[Any, float]:
        """Call `function_path` ("module:function") with `arguments` in a worker, and return (result, CPU seconds).

        Importing the module is not timed. Raise `WorkerTerminatedError` if the worker exits or uses more than
        `timeout_seconds` of CPU time.
        """
        request = memoryview(pickle.dumps((function_path, arguments, timeout_seconds)))
        with self._semaphore:
            worker, has_replied = self._acquire_worker(), False
            assert worker.stdin and worker.stdout
            try:
                while request:  # unbuffered, so that a forked child never flushes a partial request
                    request = request[os.write(worker.stdin.fileno(), request) :]
                reply: tuple[Any, float] = pickle.load(worker.stdout)
                has_replied = True
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                raise WorkerTerminatedError from None
            finally:
                (self._idle_workers.append if has_replied else self._discard_worker)(worker)
        return reply

    @property
    def is_started(self) -> bool:
        """Whether the pool has at least one worker."""
        return bool(self._live_workers)

    def close(self) -> None:
        """Kill all workers. A later call starts new ones."""
        for worker in list(self._live_workers):
            self._discard_worker(worker)

    def _acquire_worker(self) -> "Popen[bytes]":
        from subprocess import DEVNULL, PIPE, Popen

        while True:
            try:
                worker = self._idle_workers.pop()
            except IndexError:
                break
            if worker.poll() is None:
                return worker
            self._discard_worker(worker)
        command = [sys.executable, "-c", _WORKER_SCRIPT, str(self._memory_limit_bytes), *map(str, sys.path)]
        worker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        self._live_workers.add(worker)
        return worker

    def _discard_worker(self, worker: "Popen[bytes]") -> None:
        self._live_workers.discard(worker)
        worker.kill()
        worker.wait()
        for pipe in (worker.stdin, worker.stdout):
            assert pipe
            pipe.close()

    def _detach_workers(self) -> None:
        """Release the parent's workers in a forked child, without acquiring locks that the parent's threads held."""
        for worker in self._live_workers:
            for pipe in (worker.stdin, worker.stdout):
                pipe.raw.close()  # type: ignore[union-attr]
            worker.returncode = 0
        self._reset_state()


_pools: "WeakSet[WorkerPool]" = WeakSet()


@atexit.register
def _close_pools() -> None:
    for pool in list(_pools):
        pool.close()


def _detach_pools() -> None:
    for pool in list(_pools):
        pool._detach_workers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_detach_pools)


def _set_timeout(cpu_seconds: float) -> None:
    """Exit this process after `cpu_seconds` of CPU time, even from native code. Zero cancels the timeout."""
    import faulthandler
    import signal

    has_cpu_timer = hasattr(signal, "setitimer")  # Windows has none, so the wall clock applies there.
    if has_cpu_timer:
        signal.signal(signal.SIGPROF, signal.SIG_DFL)  # The default action terminates the process.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    if cpu_seconds:
        faulthandler.dump_traceback_later(cpu_seconds * (_WALL_CLOCK_FACTOR if has_cpu_timer else 1), exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def run_worker(memory_limit_bytes: int) -> None:
    """Run the worker loop: read pickled calls from stdin until it closes, and write their results to stdout."""
    if memory_limit_bytes and sys.platform == "linux":
        import resource

        hard_limit = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(
            resource.RLIMIT_AS,
            (memory_limit_bytes if hard_limit < 0 else min(memory_limit_bytes, hard_limit), hard_limit),
        )
    request_stream, reply_stream = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while True:
        try:
            function_path, arguments, timeout_seconds = pickle.load(request_stream)
        except EOFError:
            return
        module_name, _, function_name = function_path.partition(":")
        task = getattr(import_module(module_name), function_name)
        _set_timeout(timeout_seconds or 0)
        start_time = time.process_time()
        result = task(*arguments)
        _set_timeout(0)
        pickle.dump((result, time.process_time() - start_time), reply_stream)
        reply_stream.flush()
