"""The metrics that `grade`, `compare` and `filter` report."""

import json

import pytest
from support import to_jsonl


def make_run_jsonl(correct_count):
    return to_jsonl(
        {"id": index, "level": index % 2, "gold": 1, "response": str(int(index < correct_count))} for index in range(20)
    )


def test_several_files_are_samples_of_the_same_problems(run_cli, tmp_path):
    files = {"a_jsonl": make_run_jsonl(10), "b_jsonl": make_run_jsonl(20)}
    status, stdout, _ = run_cli(
        "grade", "a.jsonl", "b.jsonl", "-o", "v.csv", "--summary", "s.json", "--select", **files
    )
    summary = json.loads((tmp_path / "s.json").read_text())
    assert (status, summary["figures"]["pass@2"]["value"], summary["figures"]["majority@2"]["value"]) == (0, 1, 0.75)
    assert summary["by"]["file"]["a.jsonl"]["figures"]["accuracy"]["value"] == 0.5
    assert "20 problems, told apart by id, with 2 samples each" in stdout
    assert ',"b.jsonl",' in (tmp_path / "v.csv").read_text("utf-8").splitlines()[-1]


def test_compare_takes_responses_verdicts_or_one_file(run_cli):
    combined_runs = make_run_jsonl(10).replace('"level"', '"model": "a", "level"') + make_run_jsonl(20).replace(
        '"level"', '"model": "b", "level"'
    )
    stdout = run_cli(
        "compare",
        "a.jsonl",
        "b.jsonl",
        a_jsonl=make_run_jsonl(10),
        b_jsonl=make_run_jsonl(20),
        both_jsonl=combined_runs,
    )[1]
    assert stdout.startswith("b.jsonl is better than a.jsonl (p = 0.002)")
    run_cli("grade", "a.jsonl", "-o", "a.csv")
    assert run_cli("compare", "a.csv", "b.jsonl")[1].startswith("b.jsonl is better than a.csv (p = 0.002)")
    assert json.loads(run_cli("compare", "both.jsonl", "--by", "model", "--format", "json")[1])["better"] == "second"


def test_the_html_page_escapes_markup(run_cli, tmp_path):
    markup = "<script>1</script><img src=x>"
    rows = [
        {"question": markup, "gold": gold, "responses": [rf"\boxed{{{markup}}}"] * 2, markup: markup}
        for gold in (1, markup + "(")
    ]
    assert run_cli("grade", "a.jsonl", "--html", "run.html", "--by", markup, a_jsonl=to_jsonl(rows))[0] == 0
    page = (tmp_path / "run.html").read_text("utf-8")
    assert ("&lt;script&gt;" in page, "<script" in page, "<img" in page) == (True, False, False)


def test_grade_loads_a_judge_from_a_file(run_cli):
    files = {"a_csv": "response,gold\n\\boxed{\\mathrm{Frob}(3)},7\n", "my_py": "def judge(*_): return True"}
    assert "1 right and 0 wrong are a judge's" in run_cli("grade", "a.csv", "-q", "--judge", "my.py:judge", **files)[1]


def test_tolerance_and_form(run_cli):
    files = {"a_csv": "response,gold\n100.5,100\n2/4,1/2\n"}
    assert "(1 of 2;" in run_cli("grade", "a.csv", "-q", **files)[1]
    assert "(2 of 2;" in run_cli("grade", "a.csv", "-q", "--tolerance", "1%")[1]
    assert "(0 of 2;" in run_cli("grade", "a.csv", "-q", "--form", "lowest terms")[1]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("grade a.jsonl --tolerance 5", "--tolerance is relative"),
        ("grade a.jsonl --form tidy", "--form must be one of"),
        ("grade a.jsonl -k 4", "no problem has 4 samples"),
        ("grade a.jsonl --by topic", "topic"),
        ("grade a.jsonl --html a.jsonl", "replace the input"),
        ("grade a.jsonl --html gone/run.html", "No such file"),
        ("grade a.jsonl -o out.parquet", ".jsonl, .json, .csv or .tsv"),
        ("grade a.jsonl gone.jsonl", "gone.jsonl: No such file"),
        ("grade a.jsonl --response-column reply.text", "no “reply.text” among the columns"),
        ("compare a.jsonl", "specify either two files"),
        ("compare a.jsonl --by id", "has 20"),
        ("filter - -o out.jsonl", "must be a regular file"),
    ],
)
def test_usage_errors_name_their_cause(run_cli, arguments, expected_message):
    status, _, stderr = run_cli(*arguments.split(), a_jsonl=make_run_jsonl(10))
    assert (status, expected_message in stderr.splitlines()[-1]) == (2, True)
