import pytest

import symverify as sv

RESPONSE, GOLD = r"So \boxed{\text{the larger of the two}}", "the second one"


@pytest.mark.parametrize(("opinion", "code"), [(True, "judged-right"), (False, "judged-wrong"), (None, "undecided")])
def test_judge_result_has_judged_code(opinion, code):
    judge_calls = []
    check = sv.grade(RESPONSE, GOLD, "Which?", judge=lambda *texts: judge_calls.append(texts) or opinion)
    assert (check.code, bool(check)) == (code, opinion is True)
    assert judge_calls == [("Which?", GOLD, r"\text{the larger of the two}")]


@pytest.mark.parametrize(("response", "gold"), [("7", "7.0"), ("8", "7"), ("It is not 7.", "7"), ("7", None)])
def test_judge_is_called_only_for_undecided_answers(response, gold):
    assert sv.grade(response, gold, judge=lambda *_: pytest.fail("asked")) == sv.grade(response, gold)


@pytest.mark.parametrize(("judge", "cause"), [(lambda *_: 1 / 0, "division by zero"), (lambda *_: "no", "'no'")])
def test_judge_failure_gives_undecided(judge, cause):
    check = sv.grade(RESPONSE, GOLD, judge=judge)
    assert check.code == "undecided"
    assert "the judge failed" in check.reason and cause in check.reason
