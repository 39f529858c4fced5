"""File format variants give the same rows as a clean file, or an error that names the cause."""

import datetime
import gzip
import json

import pytest
from support import to_jsonl

from symverify import grade_table
from symverify.errors import UsageError
from symverify.tables.readers import json_records
from symverify.tables.samples import SampleReader

CSV_TEXT = "response,gold\r\nZoë’s 3 × 4 is ½ of 24,12\r\nIt is 30°C,30\r\n"
RESPONSE_GOLD_PAIRS = [("Zoë’s 3 × 4 is ½ of 24", "12"), ("It is 30°C", "30")]
ROWS = [{"response": response, "gold": gold} for response, gold in RESPONSE_GOLD_PAIRS]


@pytest.fixture
def read_file(tmp_path):
    def read_samples(name, content, **reader_options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [
            sample.error or (sample.response, sample.golds[0])
            for sample in SampleReader(tmp_path / name, **reader_options)
        ]

    return read_samples


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_supported_encodings_are_read_with_and_without_gzip(read_file, encoding, compress):
    gzip_suffix = ".gz" * (compress is not bytes)
    assert read_file("a.csv" + gzip_suffix, compress(CSV_TEXT.encode(encoding))) == RESPONSE_GOLD_PAIRS
    assert (
        read_file("a.txt" + gzip_suffix, compress(CSV_TEXT.replace(",", "\t").encode(encoding))) == RESPONSE_GOLD_PAIRS
    )
    assert read_file("a.jsonl" + gzip_suffix, compress(to_jsonl(ROWS).encode(encoding))) == RESPONSE_GOLD_PAIRS


def test_encoding_is_detected_after_long_ascii_prefix(read_file):
    text = CSV_TEXT.replace("\r\n", "\r\n" + "1,1\r\n" * 30_000, 1)
    assert read_file("a.csv", text.encode("cp1252"))[-2:] == RESPONSE_GOLD_PAIRS


def test_non_ascii_byte_after_first_megabyte_requires_encoding(read_file):
    text = f"response,gold\n{'1 ' * 600_000},1\n3 × 4,12\n".encode("cp1252")
    with pytest.raises(UsageError, match="--encoding cp1252"):
        read_file("a.csv", text)
    assert read_file("a.csv", text, encoding="cp1252")[-1] == ("3 × 4", "12")


@pytest.mark.parametrize("response", ["2×x", "3 × 4", "a·b", "£5 ± 2", "x²"])
def test_windows_1252_mathematics_is_not_read_as_chinese(read_file, response):
    assert read_file("a.csv", f"response,gold\n{response},1\n".encode("cp1252")) == [(response, "1")]


@pytest.mark.parametrize(
    ("response", "encoding"),
    [
        ("Ответ: 12 яблок", "cp1251"),
        ("12 кг", "cp1251"),
        ("Odpowiedź: 12 jabłek", "cp1250"),
        ("Η απάντηση είναι 12", "cp1253"),
        ("Doğru yanıt 12", "cp1254"),
        ("答えは12です", "cp932"),
        ("所以答案是12個", "cp950"),
    ],
)
@pytest.mark.parametrize("row_count", [1, 300])
def test_undetectable_encoding_requires_option(read_file, response, encoding, row_count):
    content = ("response,gold\n" + f"{response},12\n" * row_count).encode(encoding)
    with pytest.raises(UsageError, match="--encoding"):
        read_file("a.csv", content)
    assert read_file("a.csv", content, encoding=encoding) == [(response, "12")] * row_count


def test_gb18030_is_detected(read_file):
    assert read_file("a.csv", "response,gold\n所以答案是12,12\n".encode("gb18030")) == [("所以答案是12", "12")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("byte_offset", range(3))
def test_character_may_span_detection_buffer_boundary(read_file, encoding, byte_offset):
    response = "x" * byte_offset + "所以答案是" * 110_000
    assert read_file("a.csv", f"response,gold\n{response},12\n".encode(encoding)) == [(response, "12")]


@pytest.mark.parametrize("response", ["½", "x²", "a\xa0b", "é", r"\frac{\{^_^\}}{$$}×$$"])
def test_utf_8_is_never_misdetected(read_file, response):
    assert read_file("a.csv", f"response,gold\n{response},1\n") == [(response, "1")]


@pytest.mark.parametrize(
    "document",
    [
        ROWS,
        {"model": "m", "notes": [{"a": 1}], "results": ROWS},
        {"response": [row["response"] for row in ROWS], "gold": ["12", "30"]},
        {name: {"0": ROWS[0][name], "1": ROWS[1][name]} for name in ("response", "gold")},
        {"columns": ["response", "gold"], "index": [0, 1], "data": RESPONSE_GOLD_PAIRS},
        {"first": ROWS[0], "second": ROWS[1]},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_json_table_structures_give_same_rows(read_file, document, indent):
    assert read_file("a.json", json.dumps(document, indent=indent)) == RESPONSE_GOLD_PAIRS


@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
def test_json_is_read_in_chunks(read_file, monkeypatch, chunk_size):
    monkeypatch.setattr(json_records, "_CHUNK_CHARS", chunk_size)
    text = json.dumps(ROWS * 20, indent=1)
    assert read_file("a.json", "// saved by hand\n" + text) == RESPONSE_GOLD_PAIRS * 20
    assert read_file("a.json", "\n".join(json.dumps(row, indent=1) for row in ROWS * 20)) == RESPONSE_GOLD_PAIRS * 20
    with pytest.raises(UsageError, match="truncated"):
        read_file("a.json", text[:-1])
    with pytest.raises(UsageError, match="on line 160"):
        read_file("a.json", text[:-10] + "?}]")


@pytest.mark.parametrize("later_cell", ["3", '"3"', '"3,\n3"'])
def test_unclosed_quote_invalidates_one_row(read_file, later_cell):
    rows = read_file("a.csv", f'response,gold\n"It is 1,1\n2,2\n{later_cell},3\n4,4\n')
    assert (rows[0], [gold for _, gold in rows[1:]]) == ("its quotation marks do not pair up", ["2", "3", "4"])


def test_tsv_allows_literal_quotes(read_file):
    assert read_file("a.tsv", 'response\tgold\n"Two" it is\t2\n') == [('"Two" it is', "2")]


@pytest.mark.parametrize(
    ("last_row", "extra_row_count"),
    [("Sum,5,5", 1), ("Average,2,9", 1), ("Total,7,7", 1), ("Sum,3,3", 0), ("Total,,", 0)],
)
def test_totals_row_requires_more_than_label(read_file, last_row, extra_row_count):
    assert len(read_file("a.csv", f"question,response,gold\nOne?,1,1\nTwo?,2,2\n{last_row}\n")) == 2 + extra_row_count


def test_workbook_skips_titles_and_rejects_date_answers(read_file, tmp_path):
    workbook = pytest.importorskip("openpyxl").Workbook()
    workbook.active.append(["Notes on the run"])
    sheet = workbook.create_sheet("Run")
    for row in (
        ["Run 3"],
        [],
        ["Response", "Gold"],
        ["0.3", 0.1 + 0.2],
        [],
        [7, 7.0],
        ["1/2", datetime.date(2026, 1, 2)],
    ):
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    *rows, date_error = read_file("a.xlsx", None)
    assert rows == [("0.3", "0.3"), ("7", "7")]
    assert "into the date or time 2026-01-02" in date_error


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.csv", "response,gold,Gold\n1,2,1\n", "two columns are called"),
        ("a.jsonl", to_jsonl([{"said": "1", "gold": 1}] * 50), r"no “response” among the columns \(said, gold\)"),
        ("a.jsonl.gz", gzip.compress(to_jsonl(ROWS * 99).encode())[:-20], "truncated"),
        ("a.xls", "", "save it as .xlsx"),
        ("a.parquet", "response,gold\n", "not Parquet"),
    ],
)
def test_unreadable_file_raises_with_cause(read_file, name, content, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        read_file(name, content)


def save_workbook(path, rows, number_format):
    workbook = pytest.importorskip("openpyxl").Workbook()
    for row in [("response", "gold"), *rows]:
        workbook.active.append(row)
    for cell in workbook.active["B"]:
        cell.number_format = number_format
    workbook.save(path)


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (0.25, "0%", "25%"),
        (1, "0.00%", "100%"),
        (0.07, "0%", "7%"),
        (0.12125, "0.0%", "12.125%"),
        (-0.5, "0%;[Red](0%)", "-50%"),
        (25, '0"%"', "25%"),
        (25, r"0\%", "25%"),
        (1 / 3, "# ?/?", "1/3"),
        (-2.375, "# ?/8", "-19/8"),
        (0.3333, "# ?/?", "0.3333"),
        (5, '0.0" cm"', "5 cm"),
        (30, "General°", "30°"),
        (3.14159, "0.00", "3.14159"),
        (1250, "#,##0", "1250"),
        (1250, "0.00E+00", "1250"),
        (-5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "-5"),
        (5, r"#,##0.00\ [$€-407]", "5"),
        ("0.25", "0%", "0.25"),
    ],
)
def test_number_format_is_applied_to_gold(read_file, tmp_path, value, number_format, expected):
    save_workbook(tmp_path / "a.xlsx", [("1", value)], number_format)
    assert read_file("a.xlsx", None) == [("1", expected)]


@pytest.mark.parametrize(("response", "expected"), [("25", 1), ("25%", 1), ("0.25", 1), ("0.25%", 0)])
def test_percentage_gold_is_graded_as_displayed(tmp_path, response, expected):
    save_workbook(tmp_path / "a.xlsx", [(response, 0.25)], "0%")
    assert grade_table(tmp_path / "a.xlsx").accuracy.value == expected


def test_formatted_number_ignores_decimal_comma_and_counts_in_total(read_file, tmp_path):
    save_workbook(tmp_path / "a.xlsx", [("1", 0.12125), ("2", 0.5), ("Sum", 0.62125)], "0%")
    assert read_file("a.xlsx", None, decimal_comma=True) == [("1", "12.125%"), ("2", "50%")]


@pytest.mark.parametrize("number_format", ["#,##0,", '0.0,,"M"'])
def test_scaled_gold_is_bad_row(read_file, tmp_path, number_format):
    save_workbook(tmp_path / "a.xlsx", [("2.5", 2_500_000)], number_format)
    assert "scales the answer 2500000" in read_file("a.xlsx", None)[0]


@pytest.mark.parametrize(
    ("stop_reason", "expected"), [("error", True), ("repetition", True), ("pause_turn", True), ("</s>", False)]
)
def test_stored_stop_reason_sets_truncation(stop_reason, expected):
    message = {"role": "assistant", "content": "4"}
    body = {"choices": [{"message": message, "finish_reason": stop_reason}]}
    rows = [
        {"custom_id": "1", "response": {"body": body}, "error": None},
        {"custom_id": "1", "result": {"type": "succeeded", "message": message | {"stop_reason": stop_reason}}},
        {"id": "1", "response": "4", "finish_reason": {"type": stop_reason}},
    ]
    assert [sample.is_truncated for sample in SampleReader(rows, {"1": "4"})] == [expected] * 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"choices": []}, "the reply has no choices"),
        ({"object": "error", "message": "the limit is 4"}, "the limit is 4"),
        ({"error": {"message": "overloaded"}}, "overloaded"),
    ],
)
def test_stored_request_failure_is_bad_row(body, expected):
    rows = [{"custom_id": "1", "response": {"body": body}, "error": None}, {"id": "1", "response": body}]
    assert [sample.error for sample in SampleReader(rows, {"1": "4"})] == [f"the request failed: {expected}"] * 2
