"""Output locking and the overwrite rule in the CLI."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import to_jsonl

from symverify.utils.atomic_io import OutputFile

ROWS = [{"response": "4", "gold": 4}, {"response": "5", "gold": 4}]
OUTPUT_COMMANDS = [
    ["grade", "a.jsonl", "-o"],
    ["grade", "a.jsonl", "-o", "verdicts.jsonl", "--summary"],
    ["grade", "a.jsonl", "-o", "verdicts.jsonl", "--html"],
    ["filter", "a.jsonl", "-o"],
    ["filter", "a.jsonl", "-o", "kept.jsonl", "--rejected"],
]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs flock, /dev/full and ulimit")


def run_shell(command, directory):
    command = command.replace("symverify", f'"{sys.executable}" -m symverify')
    return subprocess.run(command, shell=True, cwd=directory, capture_output=True, text=True)


@pytest.mark.parametrize("command", OUTPUT_COMMANDS)
def test_an_existing_output_is_rejected_before_grading(run_cli, tmp_path, command):
    status, _, stderr = run_cli(*command, "out.jsonl", a_jsonl=to_jsonl(ROWS), out_jsonl="mine")
    assert (status, "--overwrite" in stderr, Path("out.jsonl").read_text()) == (2, True, "mine")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "out.jsonl"]
    assert run_cli(*command, "out.jsonl", "--overwrite")[0] == 0
    assert not Path("out.jsonl").read_text().startswith("mine")


@pytest.mark.parametrize("command", OUTPUT_COMMANDS)
def test_an_empty_file_is_written_and_an_input_is_not(run_cli, command):
    assert run_cli(*command, "a.jsonl", "--overwrite", a_jsonl=to_jsonl(ROWS))[0] == 2
    assert run_cli(*command, "missing/out.jsonl")[2] == "symverify: missing/out.jsonl: No such file or directory\n"
    assert run_cli(*command, "out.jsonl", out_jsonl="")[0] == 0
    assert Path("a.jsonl").read_text() == to_jsonl(ROWS) and Path("out.jsonl").read_text()


@linux_only
@pytest.mark.parametrize("command", OUTPUT_COMMANDS)
def test_a_second_writer_is_refused(run_cli, command):
    with OutputFile("out.jsonl"):
        status, _, stderr = run_cli(*command, "out.jsonl", "--overwrite", a_jsonl=to_jsonl(ROWS))
    assert (status, "another run is writing out.jsonl" in stderr) == (2, True)


@pytest.mark.parametrize("option", ["--summary", "--html"])
def test_a_summary_is_replaced_only_if_it_can_be_derived_again(run_cli, option):
    command = ["grade", "a.jsonl", "-q", option, "figures"]
    assert run_cli(*command, a_jsonl=to_jsonl(ROWS))[0] == 0
    first_content = Path("figures").read_text()
    assert (run_cli(*command, "--workers=1")[0], Path("figures").read_text()) == (0, first_content)
    assert run_cli(*command, "--exact")[0] == 2
    assert run_cli(*command, a_jsonl=to_jsonl(ROWS[::-1]))[0] == 2
    assert run_cli(*command, a_jsonl=to_jsonl(ROWS), figures=first_content + " ")[0] == 2
    assert run_cli(*command, a_jsonl=to_jsonl(ROWS * 2), figures=first_content)[0] == 0
    assert Path("figures").read_text() != first_content


@linux_only
@pytest.mark.parametrize(
    ("command", "key"),
    [("grade a.jsonl -o", "outcome"), ("grade a.jsonl --summary", "figures"), ("filter a.jsonl -o", "gold")],
)
@pytest.mark.parametrize("redirection", ["| cat >>", ">>"])
def test_dev_stdout_receives_only_the_output(tmp_path, command, key, redirection):
    (tmp_path / "a.jsonl").write_text(to_jsonl(ROWS[:1]))
    (tmp_path / "log").write_text("earlier\n")
    result = run_shell(f"symverify {command} /dev/stdout {redirection} log", tmp_path)
    existing_line, appended_text = (tmp_path / "log").read_text().split("\n", 1)
    assert (existing_line, key in json.loads(appended_text), "read response" in result.stderr) == (
        "earlier",
        True,
        True,
    )


@linux_only
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("symverify check a.jsonl > /dev/full", "cannot write the output: No space left on device"),
        (
            "symverify filter a.jsonl -o out.jsonl --rejected /dev/full --overwrite",
            "/dev/full: No space left on device",
        ),
        ("ulimit -f 1; symverify grade a.jsonl -q --html out.jsonl --overwrite", "out.jsonl: File too large"),
        ("symverify grade - -o a.jsonl --overwrite < a.jsonl", "a.jsonl: the output would replace the input"),
    ],
)
def test_a_write_error_is_one_line_and_keeps_the_old_file(tmp_path, command, expected):
    (tmp_path / "a.jsonl").write_text(to_jsonl(ROWS))
    (tmp_path / "out.jsonl").write_text("mine")
    result = run_shell(command, tmp_path)
    assert (result.returncode, result.stderr) == (2, f"symverify: {expected}\n")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["mine", to_jsonl(ROWS)]
