import pytest
from support import load_cases

import symverify as sv


@pytest.mark.parametrize("case", load_cases("notation.jsonl"), ids=lambda case: case["kind"])
def test_grade_parses_answer_notation(case):
    assert sv.grade(case["response"], case["gold"], case["problem"]).verdict.value == case["verdict"]


@pytest.mark.parametrize("line", [r"2(x + O(x^4)) = 2x + O(x^4)", "Si(-x) = -Si(x)", r"\erfi(0) = 0"])
def test_identities_of_uninterpreted_functions_are_not_errors(line):
    assert sv.verify(f"${line}$").first_error is None
