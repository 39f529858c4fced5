"""Tests of benchmarks/gpu.py with `--small`."""

import importlib
import sys
from pathlib import Path

import pytest

pytest.importorskip("symverify.metamath", exc_type=ImportError)


@pytest.fixture
def gpu_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("gpu")


def run_benchmark(gpu_benchmark, arguments, monkeypatch, capsys):
    """Return the exit status and the cells of the table's rows."""
    monkeypatch.setattr(sys, "argv", ["gpu.py", "--small", *arguments])
    exit_status = gpu_benchmark.main()
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    return exit_status, [line.strip("| ").split(" | ") for line in lines[2:]]


def test_every_check_writes_its_rows(gpu_benchmark, monkeypatch, capsys):
    exit_status, rows = run_benchmark(gpu_benchmark, [], monkeypatch, capsys)
    assert exit_status == 0
    assert {len(row) for row in rows} == {4}
    assert [row[0] for row in rows if row[1] == "Duration"] == ["training", "precision", "generation", "no-gold"]
    token_rates = [float(row[2].split()[0].replace(",", "")) for row in rows if "tokens/s" in row[2]]
    assert len(token_rates) == 8
    assert min(token_rates) > 0
    assert [row[1] for row in rows if row[0] == "no-gold"][1:-1] == list(gpu_benchmark.no_gold.ARM_LABELS.values())


def test_a_failed_check_sets_the_exit_status_and_later_checks_still_run(gpu_benchmark, monkeypatch, capsys):
    precision = importlib.import_module("training_cost").PrecisionComparison(1.0, 1.0, gradient_cosine=0.5)
    monkeypatch.setattr(gpu_benchmark, "measure_precision", lambda _: precision)
    monkeypatch.setitem(gpu_benchmark.CHECKS, "training", lambda _: [])
    exit_status, rows = run_benchmark(gpu_benchmark, ["--only", "precision", "training"], monkeypatch, capsys)
    assert (exit_status, [row[:2] for row in rows[-2:]]) == (
        1,
        [["precision", "Failed after"], ["training", "Duration"]],
    )


def test_the_interval_over_seeds_uses_the_t_distribution(gpu_benchmark):
    """Gains of 10, 20 and 30 points have a standard error of 5.77, and t is 4.303 at two degrees of freedom."""
    arm_runs, control_runs = [{"right": [accuracy]} for accuracy in (0.2, 0.3, 0.4)], [{"right": [0.1]}] * 3
    assert gpu_benchmark.no_gold.format_gain_over_seeds(arm_runs, control_runs) == "+20.0 (-4.8 to +44.8)"
