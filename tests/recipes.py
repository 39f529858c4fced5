"""Run the code blocks of a section of the docs, in a copy of docs/examples."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import symverify

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
RECIPE_PAGES = ("evaluation.md", "tables.md", "rewards.md", "agents.md", "checking.md")
HEADINGS_REQUIRING_EXTRAS = {"lm-evaluation-harness", "Inspect", "TRL", "Many machines", "MCP", "DSPy", "transformers"}
"""The sections that need optional dependencies, and are tested separately."""


def _extract_code_blocks(section):
    return re.findall(r"^```(\w+)\n(.*?)^```", section, re.DOTALL | re.MULTILINE)


CODE_BLOCKS_BY_HEADING = {
    section.partition("\n")[0].lstrip("# "): _extract_code_blocks(section)
    for page in RECIPE_PAGES
    for section in re.split(r"^(?=## )", (DOCS_DIRECTORY / page).read_text("utf-8"), flags=re.MULTILINE)
    if _extract_code_blocks(section)
}


def run_recipe(heading, working_directory):
    """Run the code blocks under `heading` in `working_directory`, assert their output, and return their namespace."""
    shutil.copytree(DOCS_DIRECTORY / "examples", working_directory, dirs_exist_ok=True)
    namespace = {"__name__": "recipe", "sv": symverify}
    with chdir(working_directory):
        for language, code in CODE_BLOCKS_BY_HEADING[heading]:
            if language == "console":
                for command, expected_output in re.findall(
                    r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE
                ):
                    actual_output = run_shell_command(command)
                    assert doctest.OutputChecker().check_output(expected_output, actual_output, doctest.ELLIPSIS), (
                        actual_output
                    )
            elif code.startswith(">>>"):
                examples = doctest.DocTestParser().get_doctest(code, namespace, heading, None, 0)
                assert doctest.DocTestRunner().run(examples).failed == 0
            elif language == "python":
                exec(code, namespace)
            else:
                assert any(
                    code in path.read_text("utf-8") for path in (DOCS_DIRECTORY / "examples").glob(f"*.{language}")
                )
    return namespace


def run_shell_command(command):
    """Run `command` in a shell, assert that it succeeds, and return its standard output."""
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    telemetry_settings = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    process = subprocess.run(
        command,
        shell=True,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | telemetry_settings | {"PATH": search_path},
    )
    assert process.returncode == 0, process.stderr
    return process.stdout
