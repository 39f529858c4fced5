"""Writing and resuming verdict files.

The fixtures in saved-by-0.2.0 were written by that release, most of them in two runs. Those in saved-by-0.3.1 were
written by that release, with a judge named `judge` that failed on the last row.
"""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

import symverify as sv
from symverify.errors import UsageError
from symverify.tables.verdict_file import VerdictFile

V020_DIRECTORY = Path(__file__).parent / "saved-by-0.2.0"
ROWS = [{"id": index, "responses": [f"{index}", "-x", "-x"], "gold": index} for index in range(3)]


@pytest.mark.parametrize("truncated_byte_count", [0, 30])
@pytest.mark.parametrize("name", ["verdicts.jsonl", "verdicts.json", "verdicts.csv", "explained.csv"])
def test_file_from_0_2_0_resumes(tmp_path, name, truncated_byte_count):
    saved_content, path = (V020_DIRECTORY / name).read_bytes(), tmp_path / name
    path.write_bytes(saved_content[: len(saved_content) - truncated_byte_count])
    for _ in range(2):  # the row called Sum, which that release dropped, is added once
        gradebook = sv.grade_table(V020_DIRECTORY / "responses.csv", output=path, explain=name == "explained.csv")
        assert (gradebook.outcomes["right"], gradebook.outcomes["bad-row"], len(gradebook)) == (3, 1, 6)
        assert path.read_bytes().count(b"line ") == 6
        assert path.read_bytes().count(sv.__version__.encode()) == 6
    assert [verdict["outcome"] for verdict in gradebook][:3] == ["right", "wrong", "bad-row"]


@pytest.mark.parametrize("name", ["verdicts.jsonl", "verdicts.json", "verdicts.csv", "explained.csv"])
def test_verdict_file_as_input_reuses_outcomes(tmp_path, name):
    gradebook = sv.grade_table(shutil.copy(V020_DIRECTORY / name, tmp_path))
    assert (gradebook.outcomes["right"], gradebook.outcomes["bad-row"], len(gradebook)) == (2, 1, 5)


@pytest.mark.parametrize("name", ["out.json", "out.jsonl", "out.csv", "out.tsv"])
def test_run_resumes_from_any_byte_offset(tmp_path, name):
    path = tmp_path / name
    summary = sv.grade_table(ROWS, output=path).summary()
    full_content = path.read_bytes()
    for size in [
        *range(full_content.index(b"\n") + 1, len(full_content), 97),
        len(full_content) - 1,
        len(full_content),
    ]:
        path.write_bytes(full_content[:size])
        assert sv.grade_table(ROWS, output=path).summary() == summary
        assert path.read_bytes() == full_content
    assert sv.grade_table(path).summary()["figures"] == summary["figures"]


def test_json_output_is_valid_json(tmp_path):
    sv.grade_table([*ROWS, {"response": "1", "gold": float("nan")}], output=tmp_path / "out.json")
    verdicts = json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)
    assert [verdict.get("sample") for verdict in verdicts] == [1, 2, 3] * 3 + [None]


@pytest.mark.parametrize("grading_options", [{"tolerance": 0.1}, {"form": "factored"}, {"exact": True}])
def test_resume_rejects_different_grading_options(tmp_path, grading_options):
    sv.grade_table(ROWS, output=tmp_path / "out.jsonl")
    with pytest.raises(UsageError, match="holds something else"):
        sv.grade_table(ROWS, output=tmp_path / "out.jsonl", **grading_options)


@pytest.mark.parametrize("text", ["[\n]\n[1]\n", '[\n{"a": 1}\n]\n', "[1, 2]", "[]\n", "\n"])
def test_unrelated_json_file_is_not_overwritten(tmp_path, text):
    (tmp_path / "out.json").write_text(text)
    with pytest.raises(UsageError, match="holds something else"):
        sv.grade_table(ROWS, output=tmp_path / "out.json")
    assert (tmp_path / "out.json").read_text() == text


@pytest.mark.skipif(sys.platform == "win32", reason="files are not locked there")
@pytest.mark.parametrize("overwrite", [False, True])
def test_two_runs_cannot_write_one_file(tmp_path, overwrite):
    path = tmp_path / "out.jsonl"
    with VerdictFile(path) as locked_file:
        locked_file.add({"place": "line 1"})
        with pytest.raises(UsageError, match="another run is writing"):
            sv.grade_table(ROWS, output=path, overwrite=overwrite)
    assert len(path.read_text().splitlines()) == 1


V031_DIRECTORY = V020_DIRECTORY.with_name("saved-by-0.3.1")
UNREDUCED_ROW = {"response": r"\boxed{2/4}", "gold": "1/2"}
SUFFIXES = [".jsonl", ".json", ".csv"]


def read_verdicts(path):
    text = path.read_text("utf-8-sig")
    if path.suffix == ".csv":
        return list(csv.DictReader(text.splitlines(keepends=True)))
    return json.loads(text) if path.suffix == ".json" else [json.loads(line) for line in text.splitlines()]


def make_judge(calls, errors):
    """Return a judge that records each problem in `calls`, and raises `errors[problem]` if there is one."""

    def judge(problem, gold, answer):
        calls.append(problem)
        if problem in errors:
            raise errors[problem]
        return True

    return judge


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("row_update", "expected"),
    [
        ({"problem": "Write 4/8 in lowest terms."}, "wrong"),
        ({"gold": "1/3"}, "wrong"),
        ({"finish_reason": "length"}, "no-answer"),
    ],
)
def test_changed_input_is_regraded_in_order(tmp_path, suffix, row_update, expected):
    path = tmp_path / f"out{suffix}"
    sv.grade_table([UNREDUCED_ROW] * 3, output=path)
    gradebook = sv.grade_table([UNREDUCED_ROW, UNREDUCED_ROW | row_update, UNREDUCED_ROW, UNREDUCED_ROW], output=path)
    stored_verdicts = read_verdicts(path)
    assert [verdict["outcome"] for verdict in stored_verdicts] == ["right", expected, "right", "right"]
    assert [verdict["outcome"] for verdict in gradebook] == ["right", expected, "right", "right"]
    assert stored_verdicts[1]["previous_outcome"] == "right"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("version", "expected"), [(sv.__version__, "wrong"), ("0.0.1", "right")])
def test_only_verdicts_of_this_version_are_reused(tmp_path, version, expected):
    path = tmp_path / "out.jsonl"
    sv.grade_table([UNREDUCED_ROW], output=path)
    edits = {"outcome": "wrong", "symverify_version": version, "note": "mine"}
    path.write_text(json.dumps(read_verdicts(path)[0] | edits))
    assert sv.grade_table([UNREDUCED_ROW], output=path).outcomes[expected] == 1
    assert [(verdict["outcome"], verdict["note"]) for verdict in read_verdicts(path)] == [(expected, "mine")]


def test_regrading_keeps_columns_added_in_a_spreadsheet(tmp_path):
    path, note = tmp_path / "out.csv", '=1+1, "seen"\ntwice'
    sv.grade_table([UNREDUCED_ROW], output=path)
    verdict = {"note": note} | read_verdicts(path)[0]
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([verdict, verdict.values(), [""] * len(verdict)])
    sv.grade_table([UNREDUCED_ROW | {"gold": 3}], output=path)
    assert [(verdict["outcome"], verdict["note"]) for verdict in read_verdicts(path)] == [("wrong", note)]


def test_repaired_bad_row_is_regraded(tmp_path):
    sv.grade_table([UNREDUCED_ROW, {"response": "", "gold": 1, "error": "timeout"}], output=tmp_path / "out.jsonl")
    assert (
        sv.grade_table([UNREDUCED_ROW, {"response": "1", "gold": 1}], output=tmp_path / "out.jsonl").outcomes["right"]
        == 2
    )


def test_regrade_rejects_changed_response(tmp_path):
    path = tmp_path / "out.jsonl"
    sv.grade_table([UNREDUCED_ROW] * 2, output=path)
    content = path.read_bytes()
    with pytest.raises(UsageError, match="row 2 had another response"):
        sv.grade_table([UNREDUCED_ROW | {"gold": 3}, UNREDUCED_ROW | {"response": "3"}], output=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (content, [path])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_file_from_0_3_1_reuses_opinions_and_retries_failure(tmp_path, suffix):
    path, calls = Path(shutil.copy(V031_DIRECTORY / f"judged{suffix}", tmp_path)), []
    assert list(sv.grade_table(path).outcomes.values()) == [2, 1, 0, 2, 0, 0]
    for _ in range(2):
        sv.grade_table(V031_DIRECTORY / "responses.jsonl", output=path, judge=make_judge(calls, {}))
    assert calls == ["Five?"]
    assert [verdict["outcome"] for verdict in read_verdicts(path)] == ["right", "right", "wrong", "undecided", "right"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_corrected_gold_in_file_from_0_3_1_calls_judge_again(tmp_path, suffix):
    path, calls = Path(shutil.copy(V031_DIRECTORY / f"judged{suffix}", tmp_path)), []
    source = tmp_path / "responses.jsonl"
    source.write_text((V031_DIRECTORY / source.name).read_text().replace('7)}", "gold": 7', '7)}", "gold": 11'))
    sv.grade_table(source, output=path, judge=make_judge(calls, {}))
    assert calls == ["Three?", "Five?"]


def test_interrupted_retry_repeats_no_judge_call(tmp_path):
    source, path, calls = V031_DIRECTORY / "responses.jsonl", tmp_path / "out.jsonl", []
    sv.grade_table(source, output=path, judge=make_judge([], dict.fromkeys(["Three?", "Five?"], TimeoutError)))
    content = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        sv.grade_table(source, output=path, judge=make_judge(calls, {"Five?": KeyboardInterrupt}))
    assert path.read_bytes() == content
    assert sv.grade_table(source, output=path, judge=make_judge(calls, {})).outcomes["right"] == 5
    assert (calls, list(tmp_path.iterdir())) == (["Three?", "Five?", "Five?"], [path])


def test_changed_judge_with_same_name_is_called_again(tmp_path):
    source, path = V031_DIRECTORY / "responses.jsonl", tmp_path / "out.jsonl"
    assert sv.grade_table(source, output=path, judge=lambda *_: True).outcomes["right"] == 5
    assert sv.grade_table(source, output=path, judge=lambda *_: False).outcomes["right"] == 1


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('{"place": "Paris"}', "holds something else"),
        ('{"place": "row 1", "outcome": "right", "format_version": 2}\n', "later release"),
    ],
)
def test_similar_file_is_not_truncated(tmp_path, text, expected_message):
    (tmp_path / "out.jsonl").write_text(text)
    with pytest.raises(UsageError, match=expected_message):
        sv.grade_table(ROWS, output=tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == text


def test_verdict_file_conversion_is_idempotent(tmp_path):
    for _ in range(2):
        sv.grade_table(V031_DIRECTORY / "judged.jsonl", output=tmp_path / "out.csv")
        assert [verdict["id"] for verdict in read_verdicts(tmp_path / "out.csv")] == list("abcde")


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
def test_regrading_keeps_the_digits_of_added_fields(tmp_path, suffix):
    path, added_fields = tmp_path / f"out{suffix}", '"weight": 0.10, "total": 12345678901234567890.123'
    sv.grade_table([UNREDUCED_ROW], output=path)
    path.write_text(path.read_text().replace('"outcome"', f'{added_fields}, "outcome"'))
    assert sv.grade_table([UNREDUCED_ROW | {"gold": "1/3"}], output=path).outcomes["wrong"] == 1
    assert added_fields in path.read_text()


def test_an_unknown_encoding_is_a_usage_error(tmp_path):
    (path := tmp_path / "rows.csv").write_text("response,gold\n1,1\n")
    with pytest.raises(UsageError, match="unknown encoding 'nope'"):
        sv.grade_table(path, encoding="nope")
