"""A saved run has the same accuracy and interval in every command."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest

import symverify as sv
from symverify.cli import main
from symverify.errors import UsageError
from symverify.evaluation.experiments import (
    STEP_SUBSETS,
    MissingRepliesError,
    build_experiment_tables,
    format_ablation_name,
)
from symverify.evaluation.run_records import FORMAT_VERSION, RunRecord, open_run_log, read_records
from symverify.evaluation.run_summary import grade_records

RUN_OF_0_3_1 = Path(__file__).parents[1] / "cases/run-version-2.jsonl"


def make_record(number, **fields):
    record = RunRecord(str(number), f"What is {number} times 7?", {}, str(number * 7))
    return replace(record, **{"response": "" if "error" in fields else f"Final answer: {number * 7}"} | fields)


def write_run(path, records):
    path.write_text(
        "".join(json.dumps({"format_version": FORMAT_VERSION} | asdict(record)) + "\n" for record in records)
    )
    return path


def rescore_run(path, capsys):
    status = main(["eval", "--rescore", str(path), "--format=json"])
    return status, json.loads(capsys.readouterr().out)


WRONG_RECORD = make_record(2, response="Final answer: 1")
RUNS = {
    "failed requests": (
        [make_record(3, error="timeout"), make_record(4, error="timeout"), make_record(1), WRONG_RECORD],
        1 / 2,
    ),
    "retried request": ([make_record(1, error="timeout"), WRONG_RECORD, make_record(1)], 1 / 2),
    "cut-off reply": ([make_record(1), make_record(2, cut_off="length")], 1 / 2),
    "unreadable golds": ([make_record(3, gold=None), make_record(4, gold="n/a"), make_record(1), WRONG_RECORD], 1 / 2),
    "conditions": (
        [replace(record, condition=name) for name in "abc" for record in (make_record(1), WRONG_RECORD)],
        1 / 2,
    ),
    "options": ([make_record(1, options={"A": "1", "B": "7"}, gold="B"), WRONG_RECORD], 1 / 2),
}


@pytest.mark.parametrize("name", RUNS)
def test_eval_grade_and_compare_agree(name, tmp_path, capsys):
    records, expected = RUNS[name]
    path = write_run(tmp_path / "run.jsonl", records)
    gradebook, (_, summary) = sv.grade_table(path), rescore_run(path, capsys)
    assert summary["outcomes"] == gradebook.outcomes
    for estimate in (gradebook.accuracy, gradebook.compare(gradebook).first):
        assert estimate.value == summary["accuracy"] == expected
        assert summary["interval"] == pytest.approx([estimate.low, estimate.high])


def test_a_run_of_0_3_1_loads_without_data_loss():
    stored_entries = [json.loads(line) for line in RUN_OF_0_3_1.read_text().splitlines()]
    records = read_records(open_run_log(RUN_OF_0_3_1)).values()
    assert len(stored_entries) == 6 and [asdict(record) | {"format_version": 2} for record in records] == stored_entries


@pytest.mark.parametrize(("command", "expected_status"), [(["eval", "--rescore"], 1), (["grade", "-q"], 2)])
def test_failed_requests_are_reported_below_the_accuracy(command, expected_status, capsys):
    assert main([*command, str(RUN_OF_0_3_1)]) == expected_status
    assert (
        "accuracy 33.33% (1 of 3; 95% interval 6.15% to 79.23%)\n"
        "2 failed requests or bad rows are excluded; counted as wrong, the accuracy would be 20.00%\n"
    ) in capsys.readouterr().out


@pytest.mark.parametrize(("fields", "expected_status"), [({"error": "timeout"}, 1), ({"gold": None}, 0)])
def test_a_run_with_nothing_to_grade_has_no_accuracy(fields, expected_status, tmp_path, capsys):
    path = write_run(tmp_path / "run.jsonl", [make_record(number, **fields) for number in range(1, 25)])
    status, summary = rescore_run(path, capsys)
    assert (status, summary["problems"], summary["accuracy"]) == (expected_status, 24, None)


def test_experiment_tables_exclude_and_count_failed_requests():
    conditions = [f"ablation/{format_ablation_name(steps)}" for steps in STEP_SUBSETS]
    records = [replace(record, condition=name) for name in conditions for record in (make_record(1), make_record(2))]
    records[0] = make_record(1, condition=conditions[0], error="timeout")
    accuracies, shapley = build_experiment_tables(records, grade_records(records))
    assert {row[0] for row in accuracies.rows.values()} == {100}
    assert shapley.title.endswith("failed requests excluded: 1")
    records[1] = make_record(2, condition=conditions[0], error="timeout")
    with pytest.raises(MissingRepliesError):
        build_experiment_tables(records, grade_records(records))


def test_the_runs_of_two_models_in_one_file_are_refused(tmp_path):
    path = write_run(tmp_path / "run.jsonl", [make_record(1, settings={"model": name}) for name in ("a", "b")])
    with pytest.raises(UsageError, match="several models"):
        read_records(open_run_log(path))


def test_grade_keeps_the_rows_of_each_model_and_of_each_set_of_options(tmp_path):
    variants = [{"settings": {"model": "a"}}, {"settings": {"model": "b"}}, {"options": {"A": "7", "B": "8"}}]
    assert len(sv.grade_table(write_run(tmp_path / "run.jsonl", [make_record(1, **it) for it in variants]))) == 3
