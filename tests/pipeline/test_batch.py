import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import pytest

import symverify as sv
from symverify import rewards
from symverify.pipeline import batch
from symverify.rewards import scoring
from symverify.utils import process_pool

SOLVER_ITEM = (r"\boxed{\lim_{x \to 0} \frac{\sin x}{x}}", "1")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /proc")


@pytest.fixture
def force_worker_pool(monkeypatch):
    monkeypatch.setattr(batch, "_IN_PROCESS_SECONDS", 0)


def iter_response_gold_pairs():
    return ((f"{number}/2", str(number // 2)) for number in count())


def test_every_item_type_is_accepted():
    assert [
        bool(check)
        for check in sv.grade_many([("1", 1), {"response": "B", "gold": "2", "options": [1, 2]}, ("1", "2")])
    ] == [True, True, False]
    assert [bool(check) for check in sv.grade_many(["1", "2"], [1, 1])] == [True, False]
    items = [
        "1 + 1 = 3",
        ["1 + 1 = 2", "2 + 2 = 5"],
        {"steps": ["f(1) = 3"], "problem": "Let f(x) = 2x."},
        ("1 + 1 = 2", None, 2),
    ]
    assert [report.first_error for report in sv.verify_many(items)] == [0, 1, 0, None]


def test_an_infinite_stream_yields_results_in_order(force_worker_pool):
    checks = list(islice(sv.grade_many(iter_response_gold_pairs(), workers=2), 600))
    assert [(check.answer, bool(check)) for check in checks] == [
        (f"{number}/2", number % 2 == 0) for number in range(600)
    ]


def test_workers_give_the_same_reports(force_worker_pool):
    solutions = [f"{number} + 2 = 9" for number in range(20)]
    assert list(sv.verify_many(solutions, workers=2)) == list(map(sv.verify, solutions))


def test_killing_the_workers_loses_no_results(force_worker_pool):
    stream = sv.grade_many(islice(iter_response_gold_pairs(), 3000), workers=2)
    answers = [check.answer for check in islice(stream, 50)]
    workers = [worker for pool in process_pool._pools for worker in list(pool._live_workers)]
    for worker in workers:
        worker.kill()
    assert workers
    assert answers + [check.answer for check in stream] == [f"{number}/2" for number in range(3000)]


@linux_only
@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_killed_grade_command_resumes_without_data_loss(tmp_path, output):
    rows = [f"{number}/2,{number // 2}\n" for number in range(300)]
    text, path = "response,gold\n" + "".join(rows), tmp_path / output
    command = [sys.executable, "-m", "symverify", "grade", "-", "-o", path, "--workers", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write(text.removesuffix("".join(rows[100:])))
        process.stdin.flush()
        while process.poll() is None and not (path.exists() and b"line 101" in path.read_bytes()):
            time.sleep(0.02)
        process.kill()
    content_before_resume = path.read_bytes()
    summary = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert path.read_bytes().startswith(content_before_resume)
    assert (path.read_bytes().count(b"line "), "(150 of 300;" in summary) == (300, True)


def test_batches_take_a_tolerance_and_missing_cells(force_worker_pool):
    items = [("100.5", 100, float("nan"), float("nan")), (None, 1), ("102", 100)] * 5
    assert [bool(check) for check in sv.grade_many(items, tolerance=0.01, workers=2)] == [True, False, False] * 5
    with pytest.raises(ValueError, match="form must be one of"):
        sv.explain_many(items, form="tidy")


def test_reward_batches_reuse_a_persistent_pool(force_worker_pool, monkeypatch):
    pool = process_pool.WorkerPool(2)
    monkeypatch.setattr(scoring, "_get_worker_pool", lambda: (2, pool))
    completions = [f"{number} + 2 = 9. The answer is {number}." for number in range(20)]
    expected_scores = [rewards.compute_step_score("", text, 7)["score"] for text in completions]
    assert rewards.step_reward(completions=completions, answer=[7] * 20) == expected_scores
    initial_workers = set(pool._live_workers)
    assert rewards.step_reward(completions=completions, answer=[7] * 20) == expected_scores
    assert initial_workers
    assert initial_workers <= pool._live_workers
    pool.close()


@pytest.mark.parametrize(
    ("name", "value", "expected_count"), [("LOCAL_WORLD_SIZE", "8", 4), ("SYMVERIFY_WORKERS", "1", 1)]
)
def test_trainers_on_one_machine_share_its_cores(monkeypatch, name, value, expected_count):
    monkeypatch.setattr(scoring, "count_usable_cores", lambda: 32)
    monkeypatch.setenv(name, value)
    assert scoring._get_worker_pool.__wrapped__()[0] == expected_count


def test_a_thread_pool_does_not_change_signal_handlers():
    original_handlers = {signal_number: signal.getsignal(signal_number) for signal_number in signal.valid_signals()}
    with ThreadPoolExecutor(6) as executor:
        assert list(executor.map(lambda _: rewards.compute_score("", *SOLVER_ITEM)["acc"], range(12))) == [1] * 12
    assert {
        signal_number: signal.getsignal(signal_number) for signal_number in signal.valid_signals()
    } == original_handlers


def _put_rewards(queue):
    queue.put(
        (rewards.compute_score("", *SOLVER_ITEM)["acc"], sum(map(bool, sv.grade_many([SOLVER_ITEM] * 4, workers=2))))
    )


@linux_only
@pytest.mark.parametrize("daemon", [False, True])
def test_forked_and_daemon_processes(daemon, force_worker_pool):
    assert sv.grade(*SOLVER_ITEM)  # so that the child inherits a running worker
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=_put_rewards, args=(queue,), daemon=daemon)
    child.start()
    assert queue.get(timeout=120) == (1, 4)
    child.join()
    assert sv.grade(*SOLVER_ITEM)


def _is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


@linux_only
def test_no_worker_outlives_a_killed_parent():
    script = (
        f"import symverify as sv, symverify.utils.process_pool as p; assert sv.grade(*{SOLVER_ITEM!r});"
        "print(*[w.pid for pool in p._pools for w in pool._live_workers], flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        worker_pid = int(parent.stdout.readline())
        assert _is_running(worker_pid)
        os.kill(parent.pid, signal.SIGKILL)
    for _ in range(600):
        if not _is_running(worker_pid):
            break
        time.sleep(0.1)
    assert not _is_running(worker_pid)
