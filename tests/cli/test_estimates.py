"""Risk estimates and judges in the CLI."""

import json

from support import to_jsonl

import symverify as sv

PROBLEM = "A box holds 6 pens. How many pens are in 7 boxes and 3 loose ones?"
VALID_SOLUTION = "6 * 7 = 42.\n\n42 + 3 = 45.\n\nThe answer is 45."
HIGH_RISK_SOLUTION = "There are 19 boxes.\n\nSo it is about 113, I think.\n\nThe answer is 120."
REFUTED_STEPS = ["6 * 7 = 42.", "42 + 3 = 46.", "The answer is 46."]
TABLE = to_jsonl(
    {"problem": PROBLEM, "response": response} for response in (VALID_SOLUTION, HIGH_RISK_SOLUTION, REFUTED_STEPS)
)


def test_labels_have_the_risk_and_span_of_each_step(run_cli):
    valid_row, _, refuted_row = rows = list(
        map(json.loads, run_cli("check", "a.jsonl", "--format", "labels", a_jsonl=TABLE)[1].splitlines())
    )
    for row in rows:
        assert [row["response"][start:end] for start, end in row["spans"]] == row["completions"]
    assert (valid_row["labels"], refuted_row["labels"], refuted_row["first_error"]) == (
        [True] * 3,
        [True, False, False],
        1,
    )
    assert valid_row["risks"] == [step.risk for step in sv.verify(VALID_SOLUTION, PROBLEM).steps]


def test_filter_drops_by_risk_only_with_max_risk(run_cli, tmp_path):
    risk_threshold = (sv.verify(VALID_SOLUTION, PROBLEM).risk + sv.verify(HIGH_RISK_SOLUTION, PROBLEM).risk) / 2
    assert "kept 2 of 3" in run_cli("filter", "a.jsonl", "-o", "proved.jsonl", a_jsonl=TABLE)[1]
    assert "high-risk" in run_cli("filter", "a.jsonl", "-o", "likely.jsonl", "--max-risk", str(risk_threshold))[1]
    assert (tmp_path / "likely.jsonl").read_text() == TABLE.splitlines(keepends=True)[0]
    assert run_cli("filter", "a.jsonl", "-o", "none.jsonl", "--max-risk", "30")[0] == 2


def test_a_judge_sets_suspect_but_not_first_error(run_cli):
    files = {"a_jsonl": TABLE, "my_py": "def judge(report): return 2"}
    reports = map(
        json.loads, run_cli("check", "a.jsonl", "--format", "json", "--judge", "my.py:judge", **files)[1].splitlines()
    )
    assert [(report["first_error"], report["suspect"]) for report in reports] == [(None, 2), (None, 2), (1, 1)]


def test_a_judge_failure_is_reported(run_cli):
    status, _, stderr = run_cli(
        "check", "-", "--judge", "my.py:judge", stdin=VALID_SOLUTION, my_py="def judge(report): 1 / 0"
    )
    assert (status, "the judge failed on 1" in stderr) == (0, True)


def test_a_wrong_answer_is_never_labelled_valid(run_cli):
    row = json.dumps(
        {"problem": "What are 18 trays of 12?", "gold": 216, "response": "18 + 12 = 30.\n\nThe answer is 30."}
    )
    labels = json.loads(run_cli("check", "a.jsonl", "--format", "labels", a_jsonl=row)[1])
    assert (labels["right"], labels["labels"][-1]) == (False, False)
