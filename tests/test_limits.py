from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import symverify as sv
from symverify import limits
from symverify.algebra import budget
from symverify.algebra.budget import Budget, EvaluationError, OutOfBudgetError, consume_budget
from symverify.checker.suppressions.registry import SuppressionRule
from symverify.extraction.document import Document


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("9^{9^{9^{9^9}}}", "out-of-budget"),
        ("(10^9)!", "out-of-budget"),
        (r"\binom{10^{12}}{10^{11}}", "out-of-budget"),
        (r"\sum_{a=1}^{9999} \sum_{b=1}^{9999} ab", "out-of-budget"),
        (r"\sin(10^{199999})", "out-of-budget"),
        ("(" * 5000 + "2" + ")" * 5000, "too-large"),
        ("-" * 5000 + "2", "too-large"),
        ("2^" * 5000 + "2", "too-large"),
        ("1+" * 500_000 + "2", "too-large"),
    ],
    ids=range(9),
)
def test_input_exceeding_a_limit_is_unknown_in_a_thread(text, code):
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(sv.equivalent, text, "1").result().code == code
        assert executor.submit(sv.grade, rf"\boxed{{{text}}}", "1").result().verdict == "unknown"
        assert executor.submit(sv.verify, f"${text} = 1$").result().first_error is None


@pytest.mark.parametrize(
    "text",
    [
        "1" + "%" * 60 + " of it" + "%" * 30 + "2",
        "2" + "'" * 90,
        "2" + " mod 3" * 90,
        "2" + "^x" * 90,
        "2 (" + "cost / " * 90 + "cost)",
        "sin " * 90 + "2",
    ],
    ids=range(6),
)
def test_cost_is_not_exponential_in_nesting_depth(text):
    """With exponential cost, none of these cases would terminate."""
    assert sv.verify(f"$y = {text} = 1$", gold="1").steps
    assert not sv.equivalent(text, "z")


@pytest.mark.parametrize("text", ["∀x " * 200 + "x = x", r"\int " * 200 + "x", "2^" * 200 + "2"], ids=range(3))
def test_binders_and_power_towers_count_as_nesting(text):
    assert sv.equivalent(text, "1").code == "too-large"


def test_a_subscript_on_any_function_prints():
    assert [str(sv.parse(f"{name}_2 x")) for name in ("cbrt", "max")] == ["cbrt_{2} {x}", "max_{2} {x}"]


def test_long_whitespace_runs_are_scanned_once():
    assert sv.grade("The answer is 3" + "\n" * 500_000, 3)
    assert sv.equivalent("1 + 2" + " " * 19_000, "3")


@pytest.mark.parametrize("text", ["߂߇ − ３ = ٢٥", "27\u2009–\u200e3\u00a0＝ 25", "𝑥 = 27 ➖ 3 = 25", "၂၇ ﹣ 3 ﹦ 25"])
def test_unicode_digits_and_operators_are_normalized(text):
    assert [check.reason for check in sv.verify(text).steps[0].checks if check.refuted] == ["27 - 3 is 24, not 25"]


def test_text_exceeding_the_length_limit_is_rejected():
    assert sv.verify("1" * (limits.MAX_SOLUTION_CHARS + 1)).steps[0].checks[0].code == "too-large"
    assert sv.grade("1" * (limits.MAX_TEXT_CHARS + 1), "1").code == "too-large"


def test_large_modular_powers_are_evaluated():
    assert sv.verify(r"$7^{10^{100}} \equiv 1 \pmod{10}$").steps[0].verdict == "valid"


def test_solver_worker_is_replaced_after_timeout(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(budget, "SOLVER_TIMEOUT_SECONDS", 0.001)
        assert sv.equivalent(r"\int_0^\infty \sin(x^x) dx", "1").code == "out-of-budget"
    assert sv.equivalent(r"\lim_{x \to 0} \sin(x)/x", "1")


def test_budget_exhaustion_propagates_when_evaluation_errors_are_suppressed():
    with pytest.raises(OutOfBudgetError), Budget(10), suppress(EvaluationError):
        consume_budget(11)


def test_suppression_rule_that_exhausts_the_budget_suppresses_the_error(monkeypatch):
    assert sv.verify("2 + 2 = 5").first_error == 0
    expensive_rule = SuppressionRule(sv.Code.OTHER_READING, "", lambda context: consume_budget(10**9))
    monkeypatch.setattr("symverify.checker.suppressions.registry.SUPPRESSION_RULES", (expensive_rule,))
    assert [check.code for check in sv.verify("2 + 2 = 5").steps[0].checks] == ["out-of-budget"]


def test_empty_formulas_are_not_claims():
    assert not list(Document(["$" * 4000]).iter_claims())
