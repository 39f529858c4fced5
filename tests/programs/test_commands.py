import json
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

pytest.importorskip("dspy")

from scripted import ScriptedServer, make_problems, make_question, make_reply

from symverify.cli import main


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(
        f"{problem.question};{problem.gold};{'en' if int(problem.id) % 2 else 'sw'}\r\n"
        for problem in make_problems(24)
    )
    (tmp_path / "p.csv").write_text(f"My problems\r\n\r\nQuestion;Answer;Language\r\n{rows}", "utf-8-sig")
    return tmp_path


def parse_jar_count(chat):
    return int(re.search(r"(\d+) jars", chat[-1]["content"])[1])


def run_command(capsys, server, *arguments, expected_status=0):
    assert main([*arguments, "--model=tiny", "--api-base", server.url, "--format=json"]) == expected_status
    return json.loads(capsys.readouterr().out or "null")


def test_solve_reports_samples_and_escapes_control_characters(capsys):
    with ScriptedServer() as server:
        result = run_command(capsys, server, "solve", make_question(6), "-k", "3", "--repair")
        assert (result["answer"], result["report"]["first_error"], len(result["samples"])) == ("42", None, 3)
        server.script = lambda chat: make_reply(chat, product=48) + "\x1b[2J"
        assert main(["solve", make_question(6), "--model=tiny", "--api-base", server.url]) == 1
    output = capsys.readouterr().out
    assert "error[false-arithmetic]" in output and "\x1b" not in output


def test_eval_retries_failed_requests_and_rescore_matches(capsys):
    with ScriptedServer(
        lambda chat: (
            (400, "no")
            if parse_jar_count(chat) > 13
            else make_reply(chat, product=1 if parse_jar_count(chat) < 5 else None)
        )
    ) as server:
        initial_run = run_command(capsys, server, "eval", "p.csv", expected_status=1)
        server.script = make_reply
        resumed_run = run_command(capsys, server, "eval", "p.csv")
    assert [(result["right"], result["failed"], result["graded"]) for result in (initial_run, resumed_run)] == [
        (9, 12, 12),
        (21, 0, 24),
    ]
    assert (len(server.calls), resumed_run["output_tokens"], resumed_run["refuted"], resumed_run["verified"]) == (
        36,
        120,
        3,
        0,
    )
    assert main(["eval", "--rescore", resumed_run["files"]["responses"], "--format=json"]) == 0
    assert json.loads(capsys.readouterr().out) | {"seconds": 0} == resumed_run | {"seconds": 0}


def test_killed_run_resumes_without_repeating_completed_calls(capsys, working_directory):
    blocked, released = threading.Event(), threading.Event()

    def generate_reply(chat):
        if parse_jar_count(chat) == 10 and "Goal:" in chat[-1]["content"]:
            blocked.set()
            released.wait(60)
        return make_reply(chat)

    command = ["eval", "p.csv", "--program=comat-two-stage", "-o", "run.jsonl", "--workers=1"]
    with ScriptedServer(generate_reply) as server:
        with subprocess.Popen(
            [sys.executable, "-m", "symverify", *command, "--model=tiny", "--api-base", server.url]
        ) as process:
            assert blocked.wait(60)
            process.kill()
        released.set()
        with (working_directory / "run.jsonl").open("a") as file:
            file.write('{"format_version": 1, "id": "cut sh')
        result = run_command(capsys, server, *command)
    prompt_counts = Counter(call["messages"][-1]["content"] for call in server.calls)
    assert (result["right"], result["output_tokens"], Counter(prompt_counts.values())) == (24, 240, {1: 47, 2: 1})
    assert sorted(path.name for path in working_directory.iterdir()) == ["p.csv", "run.jsonl"]
    assert len([json.loads(line) for line in (working_directory / "run.jsonl").read_text().splitlines()]) == 24


def test_eval_rejects_output_file_of_another_run_or_input(capsys, working_directory):
    with ScriptedServer() as server:
        run_command(capsys, server, "eval", "p.csv", "--limit=2", "-o", "run.jsonl")
        run_command(capsys, server, "eval", "p.csv", "--limit=5", "-o", "run.jsonl")
        assert len(server.calls) == 5
        run_command(capsys, server, "eval", "p.csv", "--program=cot", "-o", "run.jsonl", expected_status=2)
        run_command(capsys, server, "eval", "p.csv", "-o", "p.csv", "--overwrite", expected_status=2)
        assert (
            run_command(capsys, server, "eval", "p.csv", "--program=cot", "-o", "run.jsonl", "--overwrite")["right"]
            == 24
        )


@pytest.mark.skipif(sys.platform == "win32", reason="files are not locked there")
@pytest.mark.parametrize("command", ["eval", "optimize"])
def test_concurrent_run_on_same_output_is_rejected_before_any_call(capsys, working_directory, command):
    statuses = []

    def generate_reply(chat):
        if not statuses:
            concurrent_command = [command, "p.csv", "-o", "out.json", "--model=other", "--api-base", other_server.url]
            statuses.extend(main([*concurrent_command, *flags]) for flags in ([], ["--overwrite"]))
        return make_reply(chat)

    size_options = ["--limit=2"] if command == "eval" else ["--train=2", "--held-out=1"]
    with ScriptedServer(generate_reply) as server, ScriptedServer() as other_server:
        run_command(capsys, server, command, "p.csv", "-o", "out.json", "--workers=1", *size_options)
    assert (statuses, other_server.calls) == ([2, 2], [])
    assert [path.name for path in working_directory.glob("out*")] == ["out.json"]


@pytest.mark.parametrize("command", ["eval", "optimize"])
def test_overwrite_never_replaces_the_data_set(capsys, command):
    with ScriptedServer() as server:
        assert "replace the input" in capture_usage_error(
            capsys, server, command, "p.csv", "-o", "p.csv", "--overwrite"
        )


def test_overwrite_keeps_the_old_run_until_the_first_result(capsys, working_directory):
    with ScriptedServer() as server:
        run_command(capsys, server, "eval", "p.csv", "--limit=2", "-o", "run.jsonl")
        content, server.script = (working_directory / "run.jsonl").read_bytes(), lambda chat: (401, "bad key")
        run_command(capsys, server, "eval", "p.csv", "-o", "run.jsonl", "--overwrite", expected_status=2)
    assert (working_directory / "run.jsonl").read_bytes() == content


def capture_usage_error(capsys, server, *arguments):
    assert main([*arguments, "--model=tiny", "--api-base", server.url]) == 2
    return capsys.readouterr().err


def test_resume_checks_server_without_storing_its_address(capsys, working_directory):
    command = ["eval", "p.csv", "--limit=2", "-o", "run.jsonl"]
    with ScriptedServer() as original_server, ScriptedServer() as other_server:
        run_command(capsys, original_server, *command)
        assert "another server" in capture_usage_error(capsys, other_server, *command)
        run_command(capsys, other_server, *command, "--same-server")
        assert (run_command(capsys, other_server, *command)["right"], other_server.calls) == (2, [])
    assert "127.0.0.1" not in (working_directory / "run.jsonl").read_text()


@pytest.mark.parametrize(
    ("rows", "expected_error"),
    [(f"{make_question(2)},15", "other gold answers"), (f"{make_question(3)},21", "another data set")],
)
def test_resume_checks_problems_and_golds(rows, expected_error, capsys, working_directory):
    (working_directory / "q.csv").write_text(f"question,answer\n{make_question(2)},14")
    with ScriptedServer() as server:
        run_command(capsys, server, "eval", "q.csv", "-o", "run.jsonl")
        original_run = run_command(capsys, server, "eval", "q.csv")
        (working_directory / "q.csv").write_text(f"question,answer\n{rows}")
        assert expected_error in capture_usage_error(capsys, server, "eval", "q.csv", "-o", "run.jsonl")
        changed_run, repeated_run = (run_command(capsys, server, "eval", "q.csv") for _ in range(2))
    assert (original_run["files"] != changed_run["files"] == repeated_run["files"], len(server.calls)) == (True, 3)


def test_version_1_run_resumes(capsys, working_directory):
    shutil.copy(Path(__file__).parents[1] / "cases/run-version-1.jsonl", "run.jsonl")
    rows = "".join(f"{problem.question},{problem.gold}\n" for problem in make_problems(4))
    (working_directory / "q.csv").write_text(f"question,answer\n{rows}")
    with ScriptedServer() as server:
        assert "--same-server" in capture_usage_error(capsys, server, "eval", "q.csv", "-o", "run.jsonl")
        result = run_command(capsys, server, "eval", "q.csv", "-o", "run.jsonl", "--same-server")
    assert (result["right"], result["failed"], [parse_jar_count(call["messages"]) for call in server.calls]) == (
        3,
        0,
        [5],
    )


def test_truncation_reasons_are_counted_stored_and_reported(capsys):
    finish_reasons = {2: "length", 3: "length", 4: "content_filter", 5: "abort"}
    with ScriptedServer(lambda chat: (make_reply(chat), finish_reasons.get(parse_jar_count(chat), "stop"))) as server:
        result = run_command(capsys, server, "eval", "p.csv", "-o", "run.jsonl")
        assert (result["right"], result["cut_off_by"]) == (20, {"length": 2, "content_filter": 1, "abort": 1})
        del finish_reasons[5]
        assert (run_command(capsys, server, "eval", "p.csv", "-o", "run.jsonl")["cut_off"], len(server.calls)) == (
            3,
            25,
        )
    main(["eval", "--rescore", "run.jsonl"])
    assert "3 (2 at the limit of --max-tokens, 1 by a content filter)" in capsys.readouterr().out


def test_teacher_uses_separate_server_and_key(capsys, monkeypatch):
    monkeypatch.setenv("STUDENT", "one")
    monkeypatch.setenv("TEACHER", "two")
    with ScriptedServer() as student, ScriptedServer() as teacher:
        teacher_options = ["--teacher=deepseek/big", "--teacher-api-base", teacher.url, "--teacher-api-key-env=TEACHER"]
        run_command(capsys, student, "optimize", "p.csv", "-o", "mine.json", "--api-key-env=STUDENT", *teacher_options)
    models_and_keys = [{(call["model"], call["key"]) for call in server.calls} for server in (student, teacher)]
    assert models_and_keys == [{("tiny", "Bearer one")}, {("deepseek/big", "Bearer two")}]


def test_run_aborts_if_all_initial_requests_fail(capsys):
    with ScriptedServer(lambda chat: (400, "no")) as server:
        assert main(["eval", "p.csv", "--model=tiny", "--api-base", server.url]) == 2
    assert "the first 12 problems all failed" in capsys.readouterr().err


def test_ablation_reports_accuracies_shapley_values_and_plot(capsys, working_directory):
    with ScriptedServer(
        lambda chat: make_reply(chat, product=None if "\nFacts:" in chat[0]["content"] else 1)
    ) as server:
        result = run_command(capsys, server, "eval", "p.csv", "--limit=2", "--experiment=ablation")
    accuracies, shapley = result["tables"]
    assert (len(accuracies["rows"]), list(shapley["rows"].values())) == (16, [[0], [0], [100], [0]])
    assert (working_directory / result["files"]["plot"]).read_bytes().startswith(b"\x89PNG")


def test_shuffle_experiment_detects_option_letter_bias(capsys, working_directory):
    rows = [
        {"question": problem.question, "options": [problem.gold, "1", "2"], "answer": "A"}
        for problem in make_problems(12)
    ]
    (working_directory / "m.json").write_text(json.dumps(rows))
    with ScriptedServer(lambda chat: "Final answer: A" if "(A)" in chat[-1]["content"] else make_reply(chat)) as server:
        rows = run_command(capsys, server, "eval", "m.json", "--experiment=shuffle")["tables"][0]["rows"]
    assert (rows["comat"], rows["cot"][0], rows["cot"][1] < 50) == ([100, 100, 0, 0], 100, True)


def test_languages_and_lengths_experiments_report_tables(capsys):
    with ScriptedServer(lambda chat: make_reply(chat, product=None if parse_jar_count(chat) % 2 else 1)) as server:
        languages = run_command(capsys, server, "eval", "p.csv", "--limit=2", "--experiment=languages")["tables"][0]
        lengths = run_command(capsys, server, "eval", "p.csv", "--limit=2", "--experiment=lengths")["tables"][0]
    assert languages["rows"] == {"en": [100] * 3, "sw": [0] * 3, "mean": [50] * 3}
    assert (lengths["rows"]["facts"], lengths["rows"]["goal"]) == ([4, 4], [2, 0])


def test_optimize_holds_problems_out_and_saves_what_solve_loads(capsys, working_directory):
    with ScriptedServer(
        lambda chat: make_reply(chat, product=None if parse_jar_count(chat) % 2 or len(chat) > 4 else 1)
    ) as server:
        result = run_command(capsys, server, "optimize", "p.csv", "-o", "mine.json")
        held_out = {parse_jar_count(call["messages"]) for call in server.calls[:12]}
        assert run_command(capsys, server, "solve", make_question(100), "--program=mine.json")["answer"] == "700"
        run_command(capsys, server, "optimize", "p.csv", "-o", "mine.json", expected_status=2)
    saved_text = (working_directory / "mine.json").read_text()
    assert (result["before"]["right"] + result["gained"], result["after"]["right"], result["gained"] > 0) == (
        12,
        12,
        True,
    )
    assert "127.0.0.1" not in saved_text and not held_out & set(map(int, re.findall(r"(\d+) jars", saved_text)))


def test_ambiguous_golds_are_counted_as_undecided(capsys, working_directory):
    (working_directory / "q.csv").write_text(
        f"question;answer\n{make_question(2)};14,0\n{make_question(3)};n/a\n{make_question(4)};28\n"
    )
    with ScriptedServer() as server:
        default_run, decimal_comma_run = (
            run_command(capsys, server, "eval", "q.csv", *flags) for flags in ([], ["--decimal-comma"])
        )
        (working_directory / "q.csv").write_text("question;answer\n;14\n")
        run_command(capsys, server, "eval", "q.csv", expected_status=2)
    assert [
        (result["graded"], result["right"], result["undecided"]) for result in (default_run, decimal_comma_run)
    ] == [
        (2, 1, 1),
        (2, 2, 0),
    ]


def test_optimize_does_not_count_a_failed_request_as_a_lost_problem(capsys):
    with ScriptedServer(
        lambda chat: (400, "no") if len(chat) > 4 and parse_jar_count(chat) % 2 else make_reply(chat)
    ) as server:
        result = run_command(capsys, server, "optimize", "p.csv", "-o", "mine.json")
    assert (result["after"]["failed"] > 0, result["after"]["accuracy"], result["lost"]) == (True, 1, 0)
