import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from support import to_jsonl

import symverify as sv
from symverify.errors import UsageError
from symverify.evaluation import filtering
from symverify.limits import MAX_SOLUTION_CHARS
from symverify.pipeline.report import Report
from symverify.report_data import Step
from symverify.verdicts import Check, Code

ROWS = [
    {"response": "2 + 2 = 4.\nThe answer is 4.", "gold": 4, "weight": 0.5},
    {"response": "The answer is 5.", "gold": 4, "weight": 1.5},
    {"response": "2 + 2 = 5.\nThe answer is 4.", "gold": 4, "weight": 2.5},
]


@pytest.fixture
def run_filter(tmp_path):
    def filter_file(name, content, output=None, **keywords):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        path = tmp_path / (output or f"kept-{name}")
        sv.filter_table(tmp_path / name, path, **keywords)
        return path

    return filter_file


def test_a_row_needs_a_correct_answer_and_no_refuted_step(run_filter):
    assert run_filter("a.jsonl", to_jsonl(ROWS)).read_text() == to_jsonl(ROWS[:1])
    assert run_filter("b.jsonl", to_jsonl(ROWS), steps=False).read_text() == to_jsonl(ROWS[::2])
    rows_without_golds = [{"solution": row["response"]} for row in ROWS]
    assert run_filter("c.jsonl", to_jsonl([*rows_without_golds, {"solution": ""}])).read_text() == to_jsonl(
        rows_without_golds[:2]
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_csv_is_kept_byte_for_byte(run_filter, encoding):
    expected_text = 'Zoë’s run\r\nResponse;Gold;Note\r\n"So\nit is 4.";4;=A1\r\n'
    assert run_filter("a.csv", (expected_text + "5;4;\r\n").encode(encoding)).read_bytes() == expected_text.encode(
        encoding
    )


def test_json_keeps_its_enclosing_object(run_filter):
    assert json.loads(run_filter("a.json", json.dumps(ROWS, indent=2)).read_text()) == ROWS[:1]
    assert json.loads(run_filter("b.json", json.dumps({"t": 0.7, "rows": ROWS})).read_text()) == {
        "t": 0.7,
        "rows": ROWS[:1],
    }
    assert gzip.decompress(run_filter("a.json", None, "a.jsonl.gz").read_bytes()).decode() == to_jsonl(ROWS[:1])


def test_parquet_keeps_its_schema_and_only_the_responses_that_pass(run_filter, tmp_path):
    columns = {"responses": [["1", "2"], ["3", "3"]], "scores": [[7, 8], [9, 9]], "tags": [["a", "b"], []]}
    table = pyarrow.table(columns | {"gold": pyarrow.array([2, 2], pyarrow.int8())})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    filtered_table = pyarrow.parquet.read_table(run_filter("a.parquet", None))
    assert filtered_table.schema == table.schema
    assert filtered_table.to_pylist() == [{"responses": ["2"], "scores": [8], "tags": ["a", "b"], "gold": 2}]


def test_a_workbook_keeps_text_as_text(run_filter, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    workbook = openpyxl.Workbook()
    for row in (["response", "gold", "note"], ["4", 4, "=A1"], ["5", 4, ""]):
        workbook.active.append(row)
    workbook.active["C2"].data_type = "s"
    workbook.save(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(run_filter("a.xlsx", None)).active
    assert (list(sheet.values), sheet["C2"].data_type) == ([("response", "gold", "note"), ("4", 4, "=A1")], "s")


def test_a_workbook_keeps_a_percentage_as_a_formatted_number(run_filter, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    workbook = openpyxl.Workbook()
    for row in (["response", "gold"], ["25%", 0.25]):
        workbook.active.append(row)
    workbook.active["B2"].number_format = "0%"
    workbook.save(tmp_path / "a.xlsx")
    gold_cell = openpyxl.load_workbook(run_filter("a.xlsx", None)).active["B2"]
    assert (gold_cell.value, gold_cell.number_format) == (0.25, "0%")


@pytest.mark.parametrize(
    ("output", "expected_message"), [("a.jsonl", "replace the input"), ("b.jsonl", "exists"), ("c.csv", "jsonl")]
)
def test_an_existing_output_or_a_wrong_suffix_is_rejected(run_filter, tmp_path, output, expected_message):
    (tmp_path / "b.jsonl").write_text("mine")
    with pytest.raises(UsageError, match=expected_message):
        run_filter("a.jsonl", to_jsonl(ROWS), output)
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["mine", to_jsonl(ROWS)]


ROW_TEXT = '{"response":"4",  "gold": 4, "weight": 0.10}'


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.txt"])
@pytest.mark.parametrize("row_count", [1, 2])
def test_json_lines_are_kept_byte_for_byte(run_filter, name, row_count):
    content = f"{ROW_TEXT}\r\n".encode() * row_count
    assert run_filter(name, content).read_bytes().splitlines() == content.splitlines()


@pytest.mark.parametrize(
    ("name", "template", "output"),
    [
        ("a.jsonl", "ROW\nROW\n", None),
        ("a.json", "[ROW]", None),
        ("a.json", "[ROW]", "b.jsonl"),
        ("a.json", '{"temperature": 0.70, "empty": {}, "rows": [ROW]}', None),
    ],
)
def test_rewritten_rows_keep_their_digits(run_filter, name, template, output):
    row = '{"responses": ["4", "5"], "gold": 4, "scores": [0.10, 2.0], "meta": {"big": 1e400}}'
    text = run_filter(name, template.replace("ROW", row), output).read_text()
    expected = template.replace("ROW", row.replace(', "5"', "").replace(", 2.0", ""))
    assert "".join(text.split()) == "".join((expected.strip("[]") if output else expected).split())


def test_rejected_rows_are_written_with_their_reasons(run_filter, tmp_path):
    oversized_row = {"response": "so " * (MAX_SOLUTION_CHARS // 3) + "\nThe answer is 4.", "gold": 4}
    multi_response_row = {"responses": ["4", "5"], "gold": 4, "id": "s"}
    rejected_path = tmp_path / "rejected.jsonl"
    output = run_filter(
        "a.jsonl", to_jsonl([*ROWS, oversized_row, multi_response_row]) + "{oops\n", rejected=rejected_path
    )
    entries = [json.loads(line) for line in rejected_path.read_text().splitlines()]
    assert output.read_text() == to_jsonl(ROWS[:1])
    assert [entry["row"] for entry in entries] == [*ROWS[1:], oversized_row, multi_response_row, "{oops\n"]
    assert [(reason["sample"], reason["reason"]) for entry in entries for reason in entry["reasons"]] == [
        (1, "wrong"),
        (1, "refuted-step"),
        (1, "too-large"),
        (1, "beside-a-failure"),
        (2, "wrong"),
        (1, "bad-row"),
    ]
    assert (entries[1]["place"], entries[1]["reasons"][0]["detail"][:7]) == ("line 3", "step 1:")


@pytest.mark.parametrize("code", [Code.INTERNAL_ERROR, Code.OUT_OF_BUDGET])
def test_an_unchecked_response_is_dropped(tmp_path, monkeypatch, code):
    row, arguments = {"problem": "Add 2 and 2.", "response": "<think>Is it 5?</think> 2 + 2 = 4"}, []

    def verify_many(items, workers):
        for item in items:
            arguments.append(item[:2])
            yield Report((Step("", (Check(code, "unchecked"),)),), None, 0.0)

    monkeypatch.setattr(filtering, "verify_many", verify_many)
    (tmp_path / "a.jsonl").write_text(to_jsonl([row]))
    result = sv.filter_table(tmp_path / "a.jsonl", tmp_path / "b.jsonl")
    assert (result.kept_rows, result.dropped) == (0, {code.value: 1})
    assert arguments == [(row["response"], row["problem"])]
