"""Tests of `check` and `grade` with the built-in judges, against a scripted server."""

import json

import pytest

pytest.importorskip("dspy")

from scripted import ScriptedServer, make_question
from support import to_jsonl

from symverify.cli import main


def run_with_judge(tmp_path, rows, server, *arguments):
    (tmp_path / "a.jsonl").write_text(to_jsonl(rows))
    return main([*arguments, str(tmp_path / "a.jsonl"), "--model", "tiny", "--api-base", server.url])


def test_check_keeps_its_rows_in_order(tmp_path, capsys):
    rows = [
        {
            "problem": make_question(jar_count),
            "steps": [
                f"She has {jar_count} jars.",
                f"She uses {jar_count} {operator} 7 = {value} plums.",
                f"The answer is {value}.",
            ],
        }
        for jar_count in range(3, 9)
        for operator, value in (("+", jar_count + 7), ("*", jar_count * 7))
    ]
    with ScriptedServer() as server:
        assert run_with_judge(tmp_path, rows, server, "check", "--judge", "second-opinion", "--format", "json") == 0
    assert [json.loads(line)["suspect"] for line in capsys.readouterr().out.splitlines()] == [1, None] * 6


@pytest.mark.parametrize(
    ("scripted_reply", "expected_summary"),
    [("Comparison: Alike.\nSame: yes", "1 right and 0 wrong"), ((401, "no"), "failed on 1")],
)
def test_grade_calls_judge_only_for_undecided_answers(tmp_path, capsys, scripted_reply, expected_summary):
    rows = [{"responses": ["7", "8", r"\boxed{\mathrm{Frob}(3, 5)}"], "gold": 7}]
    with ScriptedServer(lambda chat: scripted_reply) as server:
        assert run_with_judge(tmp_path, rows, server, "grade", "-q", "--judge", "answers") == 0
    assert (len(server.calls), expected_summary in capsys.readouterr().out) == (1, True)


def test_a_resumed_grade_retries_a_failed_call_and_repeats_no_other(tmp_path, capsys):
    rows = [{"response": r"\boxed{\mathrm{Frob}(3, 5)}", "gold": 7}]
    command = ["grade", "-o", str(tmp_path / "out.csv"), "--summary", str(tmp_path / "s.json"), "--judge", "answers"]
    with ScriptedServer(lambda chat: (401, "no")) as server:
        assert run_with_judge(tmp_path, rows, server, *command) == 0
        server.script = lambda chat: "Comparison: Alike.\nSame: yes"
        assert [run_with_judge(tmp_path, rows, server, *command) for _ in range(2)] == [0, 0]
    assert (len(server.calls), json.loads((tmp_path / "s.json").read_text())["judged"]["right"]) == (2, 1)
