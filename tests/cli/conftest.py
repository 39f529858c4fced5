import io
import sys

import pytest

from symverify.cli import main


@pytest.fixture
def run_cli(capsys, monkeypatch, tmp_path):
    """Return a function that writes `files` (a_csv is a.csv), runs a command, and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def invoke_main(*arguments, stdin="", **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_bytes(text.encode())
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main(arguments)
        return status, *capsys.readouterr()

    return invoke_main
