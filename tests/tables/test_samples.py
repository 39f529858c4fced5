"""Response and gold extraction from each supported row format. tests/integration has files from the real tools."""

import pyarrow
import pyarrow.parquet
import pytest
from support import to_jsonl

import symverify as sv
from symverify.errors import UsageError
from symverify.tables.samples import SampleReader


def read_samples(source, golds=None, as_solutions=False, **columns):
    samples = SampleReader(source, golds, columns, as_solutions=as_solutions)
    return [sample.error or (sample.response, *sample.golds) for sample in samples]


def make_chat(*turns):
    return [{"role": role, "content": text} for role, text in zip(("user", "assistant"), turns, strict=False)]


def make_completion(*texts):
    return {"choices": [{"message": {"role": "assistant", "content": text}} for text in texts]}


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        ({"responses": ["1", "2"]}, {}),
        ({"response": ["1", "2"]}, {}),
        ({"responses": "['1' '2']"}, {}),
        ({"Response 1": "1", "Response 2": "2"}, {}),
        ({"completions": [make_chat("?", "1"), make_chat("?", "2")]}, {}),
        ({"outputs": [{"text": "1"}, {"text": "2"}]}, {}),
        ({"response": make_completion("1", "2")}, {}),
        ({"a": "1", "b": "2"}, {"response": ["a", "b"]}),
        ({"run": {"tries": [{"said": "1"}, {"said": "2"}]}}, {"response": "run.tries.said"}),
        ({"run": '{"tries": [["1", "2"]]}'}, {"response": "Run.tries[0]"}),
        ({"run.tries": ["1", "2"]}, {"response": "run.tries"}),
    ],
)
def test_row_with_multiple_responses_gives_multiple_samples(cells, columns):
    assert read_samples([cells | {"gold": 1}], **columns) == [("1", 1), ("2", 1)]


@pytest.mark.parametrize(
    "cells",
    [
        {"messages": make_chat("Sum?", "2")},
        {"conversations": [{"from": "human", "value": "Sum?"}, {"from": "gpt", "value": "2"}]},
        {"origin_prompt": [{"role": "HUMAN", "prompt": "Sum?"}], "pred": "2"},
        {"prompt": make_chat("Sum?"), "response": [{"type": "text", "text": "2"}]},
        {
            "query": "Sum?",
            "response": {"output": [{"type": "reasoning"}, {"type": "message", "content": [{"text": "2"}]}]},
        },
    ],
)
def test_chat_formats_give_problem_and_response(cells):
    (sample,) = SampleReader([cells | {"answer": "2"}])
    assert (sample.problem, sample.response) == ("Sum?", "2")


def test_check_reads_the_response_and_not_the_reference():
    assert read_samples([{"solution": "1 + 1 = 2", "response": ["1 + 1 = 3", "So 3."]}], as_solutions=True) == [
        (["1 + 1 = 3", "So 3."], None)
    ]
    assert read_samples([{"solution": r"\boxed{2}", "response": "3"}]) == [("3", r"\boxed{2}")]


def test_data_frame_is_read_with_missing_values():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"response": ["1", None], "gold": pandas.array([1, None], "Int64"), "options": pandas.NA})
    assert read_samples(frame) == [("1", 1), ("", None)]


@pytest.mark.parametrize(
    ("column", "golds", "expected"),
    [
        ("choices", [1, 2], "BC"),
        ("choices", ["0", "2"], "AC"),
        ("options", [0, 1], "AB"),
        ("options", [1, 3], "13"),
        ("choices", ["1", "2"], "12"),
    ],
)
def test_option_index_golds_convert_to_letters(column, golds, expected):
    rows = [{"response": "A", "answer": gold, column: ["1", "2", "3"]} for gold in golds]
    assert "".join(str(gold) for _, gold in read_samples(rows)) == expected


def test_index_base_is_inferred_from_last_index_or_rejected():
    rows = [{"response": "A", "answer": gold, "options": ["x", "y", "z"]} for gold in (1, 2, 3)]
    assert [gold for _, gold in read_samples(rows)] == ["A", "B", "C"]
    with pytest.raises(UsageError, match="from 0 or from 1"):
        read_samples(rows[:2])


def test_verl_parquet_and_dumps_are_read(tmp_path):
    row = {
        "data_source": "gsm8k",
        "prompt": make_chat("Sum?"),
        "reward_model": {"style": "rule", "ground_truth": "2"},
        "extra_info": {"index": 4, "answer": "1 + 1"},
        "responses": ["2", "3"],
    }
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "a.parquet")
    assert [
        (sample.id, sample.problem, sample.response, *sample.golds) for sample in SampleReader(tmp_path / "a.parquet")
    ] == [
        (4, "Sum?", "2", "2"),
        (4, "Sum?", "3", "2"),
    ]
    assert read_samples([{"input": "Sum?", "output": "2", "gts": "2", "score": 1.0, "step": 0}]) == [("2", "2")]


def test_lighteval_details_are_graded():
    doc = {"query": "Sum?", "choices": ["1", "2", "two"], "gold_index": [1, 2], "id": "0"}
    row = {"doc": doc, "metric": {}, "model_response": {"input": "Sum?", "text": ["2", "two", "1"]}}
    assert [verdict["outcome"] for verdict in sv.grade_table([row])] == ["right", "right", "wrong"]
    with pytest.raises(UsageError, match="by their likelihood"):
        read_samples([row | {"model_response": {"text": [], "logprobs": [-1.0]}}])


def test_openai_batch_output_joins_golds_by_id(tmp_path):
    rows = [
        {"custom_id": "7", "response": {"status_code": 200, "body": make_completion("3")}, "error": None},
        {"custom_id": "1", "response": {"status_code": 200, "body": make_completion(None)}, "error": None},
        {"custom_id": "2", "response": {"status_code": 429, "body": {"error": {"message": "slow"}}}, "error": None},
        {"custom_id": "3", "response": None, "error": {"code": "batch_expired", "message": "late"}},
        {"custom_id": "4", "response": {"status_code": 200, "body": make_completion("3")}, "error": None},
        {"custom_id": "5", "response": {"status_code": 200, "body": make_completion("3")}, "error": None},
    ]
    (tmp_path / "out.jsonl").write_text(to_jsonl({"id": "batch_req"} | row for row in rows))
    (tmp_path / "golds.csv").write_text("ID,Answer\n1,0\n5,1\n5,2\n7.0,3\n")
    assert read_samples(tmp_path / "out.jsonl", tmp_path / "golds.csv") == [
        ("3", "3"),
        ("", "0"),
        "the request failed: slow",
        "the request failed: late",
        "no gold has the id '4'",
        "several different golds have the id '5'",
    ]
    with pytest.raises(UsageError, match="--golds FILE"):
        read_samples(tmp_path / "out.jsonl")


def test_anthropic_batch_output_is_read():
    content_blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "3"}]
    rows = [
        {
            "custom_id": "a",
            "result": {"type": "succeeded", "message": {"role": "assistant", "content": content_blocks}},
        },
        {"custom_id": "b", "result": {"type": "expired"}},
    ]
    assert read_samples(rows, {"a": 3, "b": 4}) == [("<think>\nHm.\n</think>\n\n3", 3), "the request failed: expired"]
    assert read_samples([{"custom_id": "a", "result": 0, "response": "3", "gold": 3}]) == [("3", 3)]


def test_golds_without_ids_join_by_problem_and_never_by_order():
    golds = [{"question": "One?", "answer": 1}, {"question": "Two?", "answer": 2}]
    assert read_samples([{"prompt": " Two?", "response": "2", "answer": "9"}], golds) == [("2", 2)]
    assert read_samples([{"id": "b", "response": "2"}], {"a": 1, "b": 2}) == [("2", 2)]
    with pytest.raises(UsageError, match="no id column to join"):
        read_samples([{"response": "2"}], golds)
