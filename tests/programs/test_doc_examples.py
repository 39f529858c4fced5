import re
import shlex
from pathlib import Path

import pytest

dspy = pytest.importorskip("dspy")

from scripted import ScriptedServer, make_problems, make_reply

from symverify import programs
from symverify.cli import main

DOCS_TEXT = "".join(
    (Path(__file__).parents[2] / f"docs/{name}.md").read_text("utf-8") for name in ("dspy", "runs", "models")
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Yield a scripted server that replaces the hosted model in the examples."""
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{problem.question},{problem.gold}\n" for problem in make_problems(16))
    Path("problems.csv").write_text(f"question,answer\n{rows}")
    Path("DATA").mkdir()
    Path("DATA/test.jsonl").write_text('{"question": "And 2 jars?", "answer": "#### 14"}')
    with ScriptedServer(
        lambda chat: make_reply(chat) if " jars" in chat[-1]["content"] else "Final answer: 7"
    ) as server:
        yield server


def test_documented_python_examples_run(server, monkeypatch, capsys):
    lm = programs.language_model("tiny", server.url)
    monkeypatch.setattr(programs, "language_model", lambda name: lm)
    monkeypatch.setattr(dspy, "configure", lambda lm: None)
    with dspy.context(lm=lm):
        for block in re.findall(r"```python\n(.*?)```", DOCS_TEXT, re.DOTALL):
            exec(block, {})
    output_lines = capsys.readouterr().out.splitlines()
    assert (*output_lines[:2], output_lines[-1]) == ("42 unverified No step is refuted.", "43 unverified", "100.0")


def test_documented_commands_succeed(server):
    commands = re.findall(r"^symverify (.*)", DOCS_TEXT, re.MULTILINE)
    assert [main([*shlex.split(command), "--api-base", server.url]) for command in commands] == [0] * 7
