import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from symverify.cli import main
from symverify.evaluation.experiments import compute_shapley_values
from symverify.evaluation.option_shuffling import can_shuffle, shuffle_options
from symverify.evaluation.run_records import open_run_log, read_records
from symverify.problems import Problem

# The averages in Table 3 of the CoMAT paper, keyed by the omitted steps.
TABLE_3 = {
    "1": 70.54, "2": 76.07, "3": 74.82, "4": 72.13, "12": 75.02, "34": 75.80, "13": 76.23, "24": 76.82,
    "14": 73.80, "23": 69.48, "123": 68.50, "134": 77.25, "124": 77.29, "234": 71.36, "1234": 73.76, "": 77.45,
}  # fmt: skip


def test_shapley_values_of_the_papers_table():
    value_by_subset = {
        frozenset({1, 2, 3, 4} - set(map(int, omitted_steps))): value for omitted_steps, value in TABLE_3.items()
    }
    assert compute_shapley_values(value_by_subset) == pytest.approx({1: 0.88, 2: 1.62, 3: 2.02, 4: -0.83}, abs=0.0051)


@pytest.mark.parametrize("seed", range(5))
def test_shuffling_keeps_the_gold_and_adds_a_wrong_option(seed):
    problems = [
        Problem("1", "Half?", "B", {"A": "2", "B": "0.5"}),
        Problem("2", "Third?", "A", {"A": "1/3", "B": "1/2"}),
    ]
    for original_problem, shuffled_problem in zip(problems, shuffle_options(problems, seed), strict=True):
        assert (
            shuffled_problem.options[shuffled_problem.gold] == original_problem.options[original_problem.gold]
            and len(set(shuffled_problem.options.values())) == 3
        )
    assert "1/2" not in shuffle_options(problems, seed)[0].options.values()
    assert not can_shuffle(Problem("3", "?", "A", {"A": "1", "B": "2", "C": "Both A and B"}))


def test_a_version_1_run_is_rescored_without_dspy(tmp_path):
    line = (
        '{"format_version": 1, "id": "a", "problem": "What is 6 times 7?", "options": {}, "gold": "42",'
        ' "language": "en", "condition": "", "settings": {}, "response": "6 * 7 = 42\\nFinal answer: 42",'
        ' "samples": [], "parsed": true, "answer": null, "correct": false, "status": "unverified",'
        ' "prompt_tokens": 3, "output_tokens": 4, "error": ""}'
    )
    (tmp_path / "run.jsonl").write_text(line + "\r\n\r\n", "utf-8-sig")
    script = "import sys; sys.modules['dspy'] = None; from symverify.cli import main; main(sys.argv[1:])"
    command = [sys.executable, "-c", script, "eval", "--rescore", tmp_path / "run.jsonl", "--format=json"]
    summary = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert (summary["accuracy"], summary["verified"], summary["output_tokens"]) == (1, 1, 4)


def test_a_run_of_0_2_0_loads_without_data_loss():
    path = Path(__file__).parents[1] / "cases/run-version-1.jsonl"
    stored_entries = [json.loads(line) for line in path.read_text().splitlines()]
    loaded_entries = [asdict(record) | {"format_version": 1} for record in read_records(open_run_log(path)).values()]
    assert len(loaded_entries) == 4 and loaded_entries == [
        entry | {"cut_off": None, "risk": None, "unparsed": None} for entry in stored_entries
    ]


def test_carriage_return_separated_lines_are_not_parsed_as_one_truncated_line(tmp_path, capsys):
    (tmp_path / "run.jsonl").write_bytes(b'{"format_version": 1}\r' * 2)
    assert main(["eval", "--rescore", str(tmp_path / "run.jsonl")]) == 2
    assert "line 1: not a line" in capsys.readouterr().err


def test_a_missing_extra_is_named_in_one_line():
    script = "import sys; sys.modules['dspy'] = None; from symverify.cli import main; sys.exit(main(['solve', '1+1']))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), "“llm” extra" in result.stderr) == (2, 1, True)
