import threading

import pytest

import symverify as sv
from symverify.errors import UsageError
from symverify.evaluation.judge_executor import map_judge_calls

UNDECIDED_RESPONSES = [r"\boxed{\mathrm{Frob}(3, 5)}", r"\boxed{\mathrm{Frob}(3, 7)}"]
ROWS = [{"problem": "Which?", "gold": "7", "responses": ["7", "8", *UNDECIDED_RESPONSES, *UNDECIDED_RESPONSES]}]


def test_a_judge_is_called_once_per_undecided_answer_and_reported():
    judge_calls = []

    def judge_answer(problem, gold, answer):
        judge_calls.append((problem, gold))
        return "5" in answer

    gradebook = sv.grade_table(ROWS, judge=judge_answer)
    assert [verdict["code"] for verdict in gradebook][1:] == ["wrong-answer", *["judged-right", "judged-wrong"] * 2]
    assert judge_calls == [("Which?", "7")] * 2
    assert "2 right and 2 wrong are a judge's opinion" in str(gradebook)
    assert "a judge's opinion" in gradebook.html()


def test_a_failing_judge_does_not_change_proved_verdicts():
    gradebook = sv.grade_table(ROWS, judge=lambda *_: 1 / 0)
    assert (gradebook.outcomes["right"], gradebook.outcomes["undecided"]) == (1, 4)
    assert "the judge failed on 4" in str(gradebook)


def test_a_judged_file_is_not_resumed_without_its_judge(tmp_path):
    sv.grade_table(ROWS, output=tmp_path / "out.jsonl", judge=lambda *_: True)
    with pytest.raises(UsageError, match="holds something else"):
        sv.grade_table(ROWS, output=tmp_path / "out.jsonl")


def test_only_a_dspy_judge_is_called_from_threads():
    class StubDspyModule:
        set_lm = None

    barrier = threading.Barrier(4, timeout=60)
    assert list(map_judge_calls(StubDspyModule(), lambda item: (barrier.wait(), item)[1], range(8), 4)) == list(
        range(8)
    )
    assert set(map_judge_calls(print, lambda _: threading.current_thread(), range(8), 4)) == {
        threading.current_thread()
    }
