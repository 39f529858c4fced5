import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from support import to_jsonl

ROWS = [
    {"response": r"So \boxed{1/2}.", "gold": "0.5"},
    {"response": "It is 3,\nI think: 3.", "gold": "4"},
    {"response": "", "gold": "4"},
]
EXPECTED_OUTCOMES = ["right", "wrong", "no-answer"]


def format_delimited(delimiter=",", header=("response", "gold")):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *(row.values() for row in ROWS)])
    return text.getvalue()


def parse_outcomes(stdout):
    return [json.loads(line)["outcome"] for line in stdout.splitlines()]


def test_check_prints_a_diagnostic_with_carets(run_cli):
    status, stdout, _ = run_cli("check", "-", stdin="53 = 6x + 11\r\nSo 6x = 64.\r\n")
    assert status == 1
    assert stdout.splitlines()[:3] == [
        "error[does-not-follow]: step 2",
        "  So 6x = 64.",
        "     ^^^^^^^ step 1 (53 = 6x + 11) gives x = 7, and then 6x is 42",
    ]


def test_check_statuses_and_json(run_cli):
    status, stdout, _ = run_cli("check", "s.txt", "--format", "json", "--gold", "4", s_txt="\ufeff2 + 2 = 4")
    assert (status, json.loads(stdout)["first_error"], json.loads(stdout)["answer"]) == (0, None, "2 + 2 = 4")
    assert run_cli("check", "s.txt", "--gold", "5")[0] == 1
    assert run_cli("check", "gone.txt") == (2, "", "symverify: gone.txt: No such file or directory\n")
    assert run_cli("check", "-")[0] == 2


@pytest.mark.parametrize("source", ["many.jsonl", "-"])
def test_check_continues_after_a_bad_row(run_cli, source):
    text = (
        to_jsonl([{"solution": "1 + 1 = 2"}])
        + "{oops\n\n"
        + to_jsonl([{"other": 1}, {"Steps": ["1 + 1 = 2", "2 + 2 = 5"], "id": 7}])
    )
    status, stdout, stderr = run_cli("check", source, "--format", "json", many_jsonl=text, stdin=text)
    assert status == 2
    assert [(row["place"], row["id"], row["first_error"]) for row in map(json.loads, stdout.splitlines())] == [
        ("line 1", None, None),
        ("line 5", 7, 1),
    ]
    *error_lines, columns_line = stderr.splitlines()
    assert [line.split(", ")[1].split(":")[0] for line in error_lines] == ["line 2", "line 4"]
    assert columns_line == "symverify: read response from 'solution' or 'Steps', id from 'id'"


def test_terminal_control_characters_are_not_printed(run_cli):
    status, stdout, _ = run_cli("check", "-", stdin="\x1b[2J so 2 + 2 = 5 \x07")
    assert status == 1
    assert stdout.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", "\ufeff" + to_jsonl(ROWS).replace("\n", "\r\n\r\n")),
        ("a.json", to_jsonl(ROWS)),
        ("a.json", json.dumps(ROWS, indent=1)),
        ("a.json", json.dumps({"model": "m", "rows": ROWS})),
        ("a.json", f"```json\n{json.dumps(ROWS, indent=1)}\n```\n"),
        ("a.csv", format_delimited()),
        ("a.CSV", "\ufeffRun 3, graded\r\n\r\n" + format_delimited(";", (" Response", "Ground Truth")) + ";\r\n"),
        ("a.tsv", format_delimited("\t")),
        ("a.txt", format_delimited("\t")),
    ],
)
def test_grade_reads_common_file_variants(run_cli, name, text):
    status, stdout, stderr = run_cli("grade", name, **{name: text})
    assert (status, parse_outcomes(stdout)) == (0, EXPECTED_OUTCOMES)
    assert "accuracy 33.33% (1 of 3; 95% interval 6.15% to 79.23%)" in stderr


def test_grade_reads_parquet_and_named_columns(run_cli):
    pyarrow.parquet.write_table(pyarrow.table({"said": ["7", "8"], "truth": [7.0, 7.5]}), "a.parquet")
    assert parse_outcomes(run_cli("grade", "a.parquet", "--response-column", "said", "--gold-column", "Truth")[1]) == [
        "right",
        "wrong",
    ]


def test_grade_names_a_missing_column_and_a_bad_row(run_cli):
    status, _, stderr = run_cli("grade", "a.csv", a_csv="said,gold\n1,1\n")
    assert (status, stderr) == (
        2,
        "symverify: a.csv: no “response” among the columns (said, gold); name it with --response-column,"
        " which can be repeated\n",
    )
    status, stdout, stderr = run_cli("grade", "a.csv", a_csv="response,gold\n1,1\n1,000,1000\n2,2\n")
    assert (status, parse_outcomes(stdout)) == (2, ["right", "bad-row", "right"])
    assert "a.csv, line 3: 3 cells under 2 columns" in stderr


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_an_interrupted_run_resumes(run_cli, tmp_path, output):
    summary = run_cli("grade", "a.jsonl", "-o", output, a_jsonl=to_jsonl(ROWS))[1]
    complete_content = (tmp_path / output).read_bytes()
    (tmp_path / output).write_bytes(complete_content[:-20])
    assert run_cli("grade", "a.jsonl", "-o", output)[1] == summary
    assert (tmp_path / output).read_bytes() == complete_content


def test_other_files_are_not_overwritten(run_cli, tmp_path):
    run_cli("grade", "a.jsonl", "-o", "out.jsonl", a_jsonl=to_jsonl(ROWS), notes_txt="mine")
    original_content = (tmp_path / "out.jsonl").read_bytes()
    for output in ("out.jsonl", "notes.txt", "b.jsonl"):
        assert run_cli("grade", "b.jsonl", "-o", output, b_jsonl=to_jsonl(ROWS[::-1]))[0] == 2
    assert ((tmp_path / "out.jsonl").read_bytes(), (tmp_path / "notes.txt").read_text()) == (original_content, "mine")
    assert run_cli("grade", "b.jsonl", "-o", "out.jsonl", "--overwrite")[0] == 0
    assert parse_outcomes((tmp_path / "out.jsonl").read_text()) == EXPECTED_OUTCOMES[::-1]


def test_csv_cells_do_not_become_formulas(run_cli, tmp_path):
    run_cli(
        "grade",
        "a.jsonl",
        "-o",
        "out.csv",
        a_jsonl=to_jsonl([{"id": "@SUM(A1)", "response": r"\boxed{=1+1}", "gold": "-5"}]),
    )
    (row,) = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    assert (row["id"], row["answer"], row["gold"]) == ("'@SUM(A1)", "'=1+1", "-5")


def test_html_escapes_markup(run_cli):
    markup_text = r"<script>alert(1)</script> $\text{<img src=x>} \href{javascript:x}{y} &#x3c;b$ so 2 + 2 = 5"
    status, stdout, _ = run_cli("check", "-", "--format", "html", "--problem", markup_text, stdin=markup_text)
    assert status == 1
    assert "<mark>2 + 2 = 5</mark>" in stdout
    assert not any(markup in stdout for markup in ("<script", "<img", " href="))


def test_a_page_gets_a_verdict_for_each_exercise(run_cli):
    page = "1. 2x = 8\nx = 4\n2. 3x = 9\nx = 6\n3. 5x = 5"
    status, stdout, _ = run_cli("check", "-", stdin=page)
    assert (status, stdout.splitlines()[-1]) == (1, "an error in 2; no error found in 1; nothing checked in 3")
    assert "error[does-not-follow]: exercise 2, step 2" in stdout
    assert json.loads(run_cli("check", "-", "--format", "json", stdin=page)[1])["first_error"] == 3
    rows = map(json.loads, run_cli("check", "-", "--format", "json", "--exercises", stdin=page)[1].splitlines())
    assert [(row["place"], row["first_error"]) for row in rows][:2] == [("exercise 1", None), ("exercise 2", 1)]


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_explain_counts_causes_and_resumes(run_cli, tmp_path, output):
    rows = [*ROWS, {"response": "6 * 7 = 44.\nThe answer is 44.", "gold": 42}]
    summary = run_cli("grade", "a.jsonl", "--explain", "-o", output, a_jsonl=to_jsonl(rows))[1]
    assert "  arithmetic-slip          1  line 4: “6 * 7 = 44”: 6*7 is 42, not 44" in summary
    complete_content = (tmp_path / output).read_bytes()
    (tmp_path / output).write_bytes(complete_content[:-20])
    assert run_cli("grade", "a.jsonl", "--explain", "-o", output)[1] == summary
    assert (tmp_path / output).read_bytes() == complete_content
    assert run_cli("grade", "a.jsonl", "-o", output)[0] == 2


SHEET = "ID;Model Response;Gold\n;;(cm)\n1;2.5;2,5\n2;1250.75;1 250,75\n3;1250;1.250\n4;7;7\nTotal;;2.510,25\n"


def test_totals_and_units_rows_are_skipped_and_decimal_commas_are_not_inferred(run_cli):
    status, stdout, stderr = run_cli("grade", "a.csv", a_csv=SHEET)
    assert (status, parse_outcomes(stdout)) == (0, ["undecided"] * 3 + ["right"])
    assert "line 2: left out, as a row of units" in stderr
    assert "line 7: left out, as a row of totals" in stderr
    assert "3 undecided are right if a gold of 2,5 means 2.5; pass --decimal-comma" in stderr
    assert parse_outcomes(run_cli("grade", "a.csv", "--decimal-comma")[1]) == ["right"] * 4


def test_a_verdict_file_with_a_graded_totals_row_resumes(run_cli, tmp_path):
    stored_verdicts = [
        {"place": "line 2", "outcome": "right", "code": "same", "reason": "", "fingerprint": "x3d1a2f63"},
        {"place": "line 3", "outcome": "wrong", "code": "wrong-answer", "reason": "", "fingerprint": "x00000000"},
    ]
    files = {"a_csv": "response,gold\n1,1\nSubtotal,1\n2,2\n", "out_jsonl": to_jsonl(stored_verdicts)}
    status, stdout, _ = run_cli("grade", "a.csv", "-o", "out.jsonl", **files)
    assert (status, "(2 of 2;" in stdout) == (0, True)
    assert parse_outcomes((tmp_path / "out.jsonl").read_text()) == ["right", "wrong", "right"]


def test_a_missing_column_names_the_header_and_not_a_row(run_cli):
    stderr = run_cli("grade", "a.csv", a_csv="Run 3\nSaid;Gold\n" + "1, 2, 3, 4, 5, 6, 7;1\n" * 3)[2]
    assert "among the columns (Said, Gold)" in stderr


@pytest.mark.parametrize("name", ["solution.txt", "solutions.jsonl"])
def test_check_thinking_checks_the_text_inside_the_tags(run_cli, name):
    solution = "<think>Perhaps it is 48. So 6 * 7 = 48.</think> So 6 * 7 = 42."
    files = {"solution_txt": solution, "solutions_jsonl": json.dumps({"solution": solution})}
    assert [run_cli("check", name, *flags, **files)[0] for flags in ([], ["--check-thinking"])] == [0, 1]
