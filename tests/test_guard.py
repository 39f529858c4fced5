"""An exception is injected into each guarded stage."""

import pytest
from support import get_check_codes

import symverify as sv
from symverify.checker import final_answer
from symverify.checker.analyzer import ClaimAnalyzer
from symverify.checker.suppressions.registry import ConflictSuppressor
from symverify.extraction import document
from symverify.grading import grader
from symverify.guard import call_guarded


@pytest.fixture
def inject_failure(monkeypatch, internal_errors):
    """Make `owner.name` raise when `predicate` accepts its arguments, and require that the exception is logged."""

    def patch_function(owner, name, predicate=lambda *_: True):
        original = getattr(owner, name)

        def call_or_raise(*arguments):
            if predicate(*arguments):
                raise KeyError("injected")
            return original(*arguments)

        monkeypatch.setattr(owner, name, call_or_raise)

    yield patch_function
    logged = {repr(record.exc_info[1]) for record in internal_errors}
    internal_errors.clear()
    assert logged == {"KeyError('injected')"}


STAGES = {
    "extraction": (document.Document, "_parse_claims", lambda _self, step, *_: step),
    "rules": (ClaimAnalyzer, "_analyze_relation", lambda _self, relation: relation.claim.step),
    "suppression": (ConflictSuppressor, "find_suppression", lambda _self, _conflict, claim, _span: claim.step),
}


def inject_step_failure(inject_failure, stage, step_index):
    owner, name, get_step_index = STAGES[stage]
    inject_failure(owner, name, lambda *arguments: get_step_index(*arguments) == step_index)


@pytest.mark.parametrize("stage", STAGES)
def test_the_other_claims_are_still_checked(inject_failure, stage):
    inject_step_failure(inject_failure, stage, 1)
    steps = ["2 + 2 = 4", "3 + 3 = 7", "4 + 4 = 9", "2x + 1 = 7", "So 2x = 6", "So x = 4"]
    expected = ["computed", "internal-error", "false-arithmetic", "assumed", "follows", "does-not-follow"]
    assert get_check_codes(steps)[:6] == expected


@pytest.mark.parametrize("stage", ["extraction", "rules"])
@pytest.mark.parametrize(
    ("steps", "step_index", "problem"),
    [
        (["2x = 6", "Now suppose x = 5.", "So 2x = 10"], 1, None),
        (["Let f(x) = x + 1.", "Let f(x) = 2x.", "So f(3) = 6"], 1, None),
        (["Let x = 0.", "Then (x + 1)^2 = x^2 + 1"], 0, None),
        (["So $(x + 1)^2 = x^2 + 1$", "Solving, $x = 0$"], 1, None),
        (["10 / 7 ≈ 1.4", "1.4 * 700 = 1000"], 0, None),
        (["x = 2", "Also x = 3", r"\boxed{3}"], 0, "Solve x^2 - 5x + 6 = 0"),
        (["The total is 2 + 3 = 5.", "The total is 5 * two = 10 - 1 + 1.", r"So the total is \boxed{10}."], 1, None),
    ],
)
def test_a_failure_causes_no_false_error(inject_failure, stage, steps, step_index, problem):
    assert sv.verify(steps, problem).first_error is None
    inject_step_failure(inject_failure, stage, step_index)
    report = sv.verify(steps, problem)
    assert report.first_error is None
    assert report.steps[step_index].checks[0].code == "internal-error"


def test_a_failure_in_the_problem_leaves_the_answer_undecided(inject_failure):
    inject_step_failure(inject_failure, "rules", -1)
    report = sv.verify(r"\boxed{18}", "Find the value of $2x^2$ when $x = 3$.")
    assert (report.solved, report.steps[0].checks[-1].code) == (None, "internal-error")


def test_a_failure_under_another_convention_does_not_refute(inject_failure):
    inject_failure(
        ClaimAnalyzer, "_analyze_relation", lambda analyzer, _relation: "2,500" in analyzer.document.full_text
    )
    assert get_check_codes(["2.500 + 500 = 3000"]) == ["internal-error"]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("check_answer", "What is 2 + 3?"),
        ("_find_derivation_mismatch", None),
        ("is_reduced_number", "How many pens are there?"),
    ],
)
def test_a_failure_on_the_final_answer_keeps_the_steps(inject_failure, name, problem):
    inject_failure(final_answer, name)
    first_code, *other_codes = get_check_codes(["2 + 3 = 5", r"\boxed{5}"], problem)
    assert first_code == "computed"
    assert "internal-error" in other_codes


@pytest.mark.parametrize("name", ["find_answer", "extract_gold_text", "compare_choices"])
def test_a_failure_in_the_grader_is_unknown(inject_failure, name):
    inject_failure(grader, name)
    check = sv.grade(r"\boxed{2x}", "x + x")
    assert (check.code, check.verdict) == ("internal-error", "unknown")


@pytest.mark.parametrize("function", [sv.grade, sv.verify])
@pytest.mark.parametrize("arguments", [{"problem": 5}, {"problem": ["Solve"]}, {"options": 5}, {"judge": "model"}])
def test_invalid_arguments_still_raise(function, arguments):
    with pytest.raises(TypeError):
        function(r"\boxed{B}", gold="A", **arguments)


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, TimeoutError])
def test_interruptions_propagate(error_type):
    def raise_error():
        raise error_type

    with pytest.raises(error_type):
        call_guarded("testing", raise_error)
