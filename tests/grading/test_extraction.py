import pytest
from support import load_cases

import symverify as sv


@pytest.mark.parametrize("case", load_cases("extraction.jsonl"), ids=lambda case: case["kind"])
def test_grade_matches_extraction_cases(case):
    assert bool(sv.grade(case["response"], case["gold"], case.get("problem"))) == case["correct"]


@pytest.mark.parametrize(
    "response",
    [
        "I give up.",
        "Sorry, I can't solve this.",
        "I am unable to determine the answer.",
        "3 + 4 = 7. I give up.",
        "Answer: I don't know",
        r"\boxed{\text{I don't know}}",
        "7 is the wrong answer.",
    ],
)
def test_refusal_or_denial_has_no_answer(response):
    assert sv.grade(response, 7).code == "no-answer"


@pytest.mark.parametrize(
    "response",
    [
        "She sold 78 and has 44 left.",
        "So 42 are left, which is 35%.",
        "Answer: 5 trays hold 11 rolls (12 rolls).",
        "The answer is 18. However, there are 14 rolls left.",
        "There are **6 rolls** left, or 7 trays and 8 boxes.",
        r"\boxed{\text{The count is } 12 \text{ and the rest is } 13}",
        r"\boxed{2 + 3 = 4 + 1 = 5} \boxed{6}",
    ],
)
def test_response_is_correct_for_at_most_one_gold(response):
    assert sum(bool(sv.grade(response, gold, "How many rolls are left?")) for gold in range(80)) <= 1
