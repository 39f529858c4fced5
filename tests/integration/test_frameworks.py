"""The library inside the frameworks that call it. These need the `integration` extra."""

import pyarrow.parquet
import pytest
from recipes import run_recipe

import symverify as sv

ROWS = [{"response": rf"\boxed{{{numerator}/2}}", "gold": str(numerator // 2)} for numerator in range(6)]
ROWS.append({"response": r"\boxed{\lim_{x \to 0} \frac{\sin x}{x}}", "gold": "1"})  # starts a solver process
EXPECTED = [True, False] * 3 + [True]


def test_datasets_map():
    datasets = pytest.importorskip("datasets")
    graded_rows = datasets.Dataset.from_list(ROWS).map(
        lambda row: {"right": bool(sv.grade(row["response"], row["gold"]))}, num_proc=2
    )
    assert list(graded_rows["right"]) == EXPECTED


def test_ray_tasks_and_ray_data(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.chdir(tmp_path)  # the working directory of Ray's workers
    ray = pytest.importorskip("ray")
    ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        ray.data.from_items(ROWS).write_parquet(str(tmp_path / "responses"))
        run_recipe("Many machines", tmp_path)
        graded_rows = pyarrow.parquet.read_table(tmp_path / "graded").to_pylist()
        assert {row["response"]: row["right"] for row in graded_rows} == {
            row["response"]: is_correct for row, is_correct in zip(ROWS, EXPECTED, strict=True)
        }
        remote_verify = ray.remote(sv.verify)
        assert [
            report.first_error
            for report in ray.get([remote_verify.remote("1 + 1 = 2"), remote_verify.remote("1 + 1 = 3")])
        ] == [
            None,
            0,
        ]
    finally:
        ray.shutdown()


def test_one_grpo_step(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    pytest.importorskip("trl")
    (log_entry,) = run_recipe("TRL", tmp_path)["trainer"].state.log_history[:1]
    assert log_entry["rewards/step_reward/std"] > 0
    assert log_entry["rewards/step_reward/missing_problem"] == 0
    assert log_entry["grad_norm"] > 0
