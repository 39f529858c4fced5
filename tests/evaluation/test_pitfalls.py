"""Tables for which a plausible misparse would give a wrong metric."""

import json

import openpyxl
import pytest
from support import to_jsonl

import symverify as sv
from symverify.errors import UsageError

TRUNCATED_TEXT = "First he has 2 * 3 = 6"


@pytest.mark.parametrize(
    "cells",
    [
        {"response": TRUNCATED_TEXT, "finish_reason": "length"},
        {"response": {"choices": [{"message": {"content": TRUNCATED_TEXT}, "finish_reason": "content_filter"}]}},
        {"response": {"role": "assistant", "content": [{"text": TRUNCATED_TEXT}], "stop_reason": "max_tokens"}},
        {"outputs": [{"text": TRUNCATED_TEXT, "finish_reason": "length"}]},
        {"responses": [TRUNCATED_TEXT, "#### 5"], "finish_reasons": ["length", "stop"]},
    ],
)
def test_a_truncated_reply_has_no_answer(cells, tmp_path):
    gradebook = sv.grade_table([cells | {"gold": 6}, {"response": TRUNCATED_TEXT, "finish_reason": "stop", "gold": 6}])
    assert (gradebook.outcomes["no-answer"], gradebook.outcomes["right"], gradebook.causes()["cut-off"][0]) == (1, 1, 1)
    assert "1 cut off or filtered" in str(gradebook)
    (tmp_path / "a.jsonl").write_text(to_jsonl([cells]))
    assert sv.filter_table(tmp_path / "a.jsonl", tmp_path / "out.jsonl").dropped["no-answer"] == 1


def test_a_failed_request_is_a_bad_row():
    rows = [{"response": None, "error": "HTTP 429"}, {"responses": []}, {"response": "", "error": None}]
    rows += [{"response": "1", "error": "it was slow"}]
    gradebook = sv.grade_table([row | {"gold": 1} for row in reversed(rows)])
    assert [verdict["outcome"] for verdict in gradebook] == ["right", "no-answer", "bad-row", "bad-row"]


def make_problem_rows(template, **cells):
    return [{"id": index, "question": template.format(index + 2, index + 30), "gold": 4} | cells for index in range(3)]


def test_equal_ids_do_not_join_different_problems():
    golds, unrelated_rows = (
        make_problem_rows("Ola has {} jars of {} plums."),
        make_problem_rows("How many sides has shape {}?", response="4"),
    )
    with pytest.raises(UsageError, match="not those with the same ids"):
        sv.grade_table(unrelated_rows, golds)
    with pytest.raises(UsageError, match="share no problem"):
        sv.grade_table(unrelated_rows).compare(sv.grade_table([row | {"response": "4"} for row in golds]))
    for template in ("Think, then answer. Ola has {} jars of {} plums.", "Ola ma {} słoiki po {} śliwek.", "zero-shot"):
        assert sv.grade_table(make_problem_rows(template, response="4"), golds).accuracy.value == 1


def test_the_latest_record_of_an_eval_run_is_graded():
    line = {
        "format_version": 2,
        "problem": "?",
        "options": {},
        "gold": "4",
        "condition": "",
        "settings": {},
        "parsed": True,
    }
    attempts = [("a", "", "timed out"), ("b", "4", ""), ("a", "4", "")]
    gradebook = sv.grade_table(
        [line | {"id": name, "response": response, "error": error} for name, response, error in attempts]
    )
    assert (len(gradebook), gradebook.accuracy.value) == (2, 1)


@pytest.mark.parametrize("responses", [["5", "6", "7"], ["7", "6", "5"]])
def test_select_does_not_depend_on_the_order(responses):
    assert sv.grade_table([{"responses": responses, "gold": 5}]).select_at(3).value == pytest.approx(1 / 3)


def test_filter_shortens_only_per_response_lists(tmp_path):
    row = {"gold": 5, "responses": ["4", "5"], "tags": ["algebra", "easy"]}
    (tmp_path / "a.jsonl").write_text(to_jsonl([row | {"scores": None}, row | {"scores": [0, 1]}]))
    result = sv.filter_table(tmp_path / "a.jsonl", tmp_path / "out.jsonl")
    expected_rows = [row | {"responses": ["5"], "scores": scores} for scores in (None, [1])]
    assert ((tmp_path / "out.jsonl").read_text(), result.ambiguous_columns) == (to_jsonl(expected_rows), ["tags"])


def test_an_instruction_and_its_input_are_one_problem():
    rows = [
        {"instruction": "Solve.", "input": f"{index} + {5 - index}?", "output": "5", "answer": 5} for index in range(3)
    ]
    assert sv.grade_table(rows).samples_per_problem == {1: 3}


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_verdicts_group_and_pair_as_their_responses_do(tmp_path, name):
    gradebook = sv.grade_table(
        [{"question": f"Q{index % 2}", "response": "1", "gold": 1} for index in range(4)], output=tmp_path / name
    )
    reloaded_gradebook = sv.grade_table(tmp_path / name)
    assert (reloaded_gradebook.samples_per_problem, reloaded_gradebook.compare(gradebook).paired_by) == ({2: 2}, "text")


def test_merged_cells_numbers_and_sheets(tmp_path):
    workbook = openpyxl.Workbook()
    for title, column in (("a", "response"), ("b", "output")):
        sheet = workbook.create_sheet(title)
        for row in (["question", "gold", column], ["Q", 1.125, "9/8"], [None, None, "2"]):
            sheet.append(row)
        sheet.merge_cells("A2:A3")
        sheet.merge_cells("B2:B3")
    workbook.save(tmp_path / "a.xlsx")
    gradebook = sv.grade_table(tmp_path / "a.xlsx", decimal_comma=True)
    assert {title: group.accuracy.value for title, group in gradebook.by("sheet").items()} == {"a": 0.5, "b": 0.5}
    assert "'response' or 'output'" in gradebook.readings[0]


def test_json_with_one_list_per_subset_is_graded_and_filtered(tmp_path):
    correct_row, wrong_row = {"gold": 5, "response": "5"}, {"gold": 6, "response": "7"}
    (tmp_path / "a.json").write_text(
        json.dumps({"model": "m", "easy": [correct_row], "hard": [wrong_row, correct_row]})
    )
    groups = sv.grade_table(tmp_path / "a.json").by("subset")
    assert {name: group.accuracy.value for name, group in groups.items()} == {"easy": 1, "hard": 0.5}
    sv.filter_table(tmp_path / "a.json", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == {
        "model": "m",
        "easy": [correct_row],
        "hard": [correct_row],
    }


def test_llama_factory_predictions_are_graded():
    assert sv.grade_table([{"prompt": "Sum?", "predict": "It is 5.", "label": "5"}]).accuracy.value == 1
