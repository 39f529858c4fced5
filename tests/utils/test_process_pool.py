import signal

import pytest

from symverify.utils.process_pool import WorkerPool, WorkerTerminatedError


@pytest.fixture
def pool():
    worker_pool = WorkerPool(1)
    yield worker_pool
    worker_pool.close()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="the platform has no CPU timer")
def test_timeout_does_not_count_time_off_the_cpu(pool):
    _, cpu_seconds = pool.call_function("time:sleep", (0.4,), 0.2)
    assert cpu_seconds < 0.2


@pytest.mark.parametrize(("function_path", "argument"), [("math:factorial", 10**8), ("time:sleep", 600)])
def test_busy_or_blocked_worker_is_terminated(pool, function_path, argument):
    with pytest.raises(WorkerTerminatedError):
        pool.call_function(function_path, (argument,), 0.02)
