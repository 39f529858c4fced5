"""Audit golds with and without responses."""

import json
from itertools import count, islice
from pathlib import Path

import pytest

import symverify as sv

ROWS = [
    {"problem": "Solve 2x = 8.", "gold": "4"},
    {"problem": "Solve x + 3 = 19.", "gold": "11"},
    {"problem": r"A box holds 3 rows of 4 eggs. The number of eggs is $\boxed{12}$.", "gold": "12"},
    {"problem": "How many eggs are left?", "gold": r"\frac{1}{"},
]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def test_command_audits_table_without_responses(run_cli):
    status, stdout, _ = run_cli("grade", "a.jsonl", "--suspect-golds", "--summary", "s.json", a_jsonl=JSON_LINES)
    assert status == 0
    assert "line 2, gold “11”: the gold fails the problem: x = 11 does not satisfy x + 3 = 19" in stdout
    assert "line 3, gold “12”: the problem gives away the answer" in stdout
    assert stdout.endswith("golds that may be wrong: 3 of 4\n")
    summary = json.loads(Path("s.json").read_text())
    assert [suspect["place"] for suspect in summary["suspect_golds"]] == ["line 2", "line 3", "line 4"]


def test_command_audits_standard_input_and_reports_bad_rows(run_cli):
    status, stdout, stderr = run_cli("grade", "-", "--suspect-golds", stdin=JSON_LINES + "{broken\n")
    assert (status, stdout.splitlines()[-1]) == (2, "golds that may be wrong: 3 of 4")
    assert "line 5" in stderr


def test_command_audits_csv_with_title(run_cli):
    csv_text = "Training set\n\nQuestion;Answer\nSolve 2x = 8;4\nSolve 2x = 6;4\n"
    assert run_cli("grade", "a.csv", "--suspect-golds", a_csv=csv_text)[1].endswith("1 of 2\n")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((), "no “response” among the columns"),
        (("--suspect-golds", "-o", "out.jsonl"), "-o needs responses"),
        (("--suspect-golds", "--response-column", "reply"), "no “reply” among the columns"),
        (("b.jsonl", "--suspect-golds"), "either all files or none must have a response column"),
    ],
)
def test_command_rejects_arguments_that_need_responses(run_cli, arguments, expected_message):
    files = {"a_jsonl": JSON_LINES, "b_jsonl": '{"response": "4", "gold": "4"}\n'}
    status, _, stderr = run_cli("grade", "a.jsonl", *arguments, **files)
    assert status == 2
    assert expected_message in stderr


def test_row_without_response_is_bad_if_other_rows_have_one(run_cli):
    text = '{"gold": "4"}\n{"gold": "4", "response": "4"}\n'
    status, stdout, stderr = run_cli("grade", "a.jsonl", "-q", "--suspect-golds", a_jsonl=text)
    assert (status, "accuracy 100" in stdout) == (2, True)
    assert "line 1: no “response”" in stderr


def test_gold_checks_join_majority_vote():
    rows = [row | {"responses": ["16", "16"] if row["gold"] == "11" else ["4", "5"]} for row in ROWS]
    suspects = list(sv.grade_table(rows).suspect_golds())
    assert [(suspect.place, suspect.answer) for suspect in suspects] == [
        ("row 4", None),
        ("row 2", "16"),
        ("row 3", None),
    ]
    assert suspects[1].reason.endswith("does not satisfy x + 3 = 19; 2 of 2 samples answer 16")
    assert [suspect.place for suspect in sv.audit_golds(rows)] == ["row 2", "row 3", "row 4"]


def test_audit_reads_rows_lazily():
    rows = ({"problem": f"Solve x + 1 = {index}", "gold": index} for index in count(2))
    assert [suspect.gold for suspect in islice(sv.audit_golds(rows, workers=1), 2)] == ["2", "3"]


@pytest.mark.parametrize(
    ("problem", "gold", "is_suspect"),
    [
        ("How many legs have 3 cats?\nAnswer: 12", "12", True),
        (r"Let $n$ be odd. Prove that $n^2 - 1$ is divisible by 8. Put your answer in \boxed{}.", "8", True),
        (r"Evaluate the limit: $\lim_{t \to \infty} t^k e^{-t} = 0$", "0", True),
        (r"How many legs have 3 cats? Box the result, for example \boxed{12}.", "12", False),
        ("Find the sum of the roots of f. If there are none, then the answer is 0.", "0", False),
        ("Tom has 6 cats and sells 3. How many are left?", "3", False),
        ("Prove that $f(1) = 2$. Then find $f(3)$.", "2", False),
        (r"Evaluate $\frac{1}{3} + \frac{1}{3}$.", "0.667", False),
        (r"Evaluate $\frac{1}{4} + \frac{1}{4}$.", r"\frac{1}{4} + \frac{1}{4}", False),
        ("Solve 2x = 8.\n(A) 3\n(B) 4", "B", False),
        ("Is 7 prime?", "Yes", False),
        ("Is 7 prime?", None, True),
    ],
)
def test_gold_is_flagged_only_with_evidence(problem, gold, is_suspect):
    assert bool(list(sv.audit_golds([{"problem": problem, "gold": gold}]))) is is_suspect
