import json
from pathlib import Path

import pytest

import symverify as sv
from symverify.symbols.table import SymbolTable

CASES = [
    json.loads(line) for line in (Path(__file__).parents[1] / "cases/symbols.jsonl").read_text("utf-8").splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_symbol_cases(case):
    if "left" in case:
        check, is_correct = sv.equivalent(case["left"], case["right"]), case["equivalent"]
    else:
        check, is_correct = sv.grade(case["response"], case["gold"], case["problem"]), case["correct"]
    assert check.verdict == ("valid" if is_correct else "invalid")


@pytest.mark.parametrize(
    ("answer", "gold", "problem", "expected_verdict"),
    [
        ("y(t) = t^2", "y(x) = x^2", None, "valid"),
        ("x^2 + 1", "y(x) = x^2", None, "invalid"),
        (r"y \sim 1/x, \quad x \to \infty", "y(x) = x^{-1}", None, "valid"),
        (r"I(x) \sim e^{-x}", r"\int_x^\infty f(t) dt \sim e^{-x}", "Estimate the integral.", "valid"),
        ("mgh", r"\Delta U = mgh", None, "valid"),
        (r"\Delta U_{total} = mgh", r"\Delta U = mgh", None, "valid"),
        ("0", "x(x + 1) = 0", None, "invalid"),
        ("T = 2L/v", "t_1 = 2L/v", "A cart of speed $v$ crosses a gap $L$ twice. How long does it take?", "valid"),
        ("T = 3L/v", "t_1 = 2L/v", "A cart of speed $v$ crosses a gap $L$ twice. How long does it take?", "invalid"),
        ("b = 3", "a = 3", "Given $a + b = 7$ and $b - a = 1$, find $a$.", "invalid"),
        ("y = 2", "x = 2", "Find the asymptote.", "invalid"),
        ("v_{min} = 2", "v_{max} = 2", "Find the greatest speed.", "invalid"),
        ("f(2) = 5", "f(1) = 5", "Find a value of the function.", "unknown"),
        ("s_{top} = 2, s_{left} = 1", "a = 2, b = 1", "Find both sides.", "unknown"),
        ("p = 2, q = 5", "a = 1, b = 2", "Find both sides.", "invalid"),
        ("x1 = 2, x2 = 3", "x = 3, x = 2", None, "valid"),
        ("3 k_B T", "3 k T", "Find the energy at temperature $T$.", "valid"),
        ("1 - v/c", r"1 - \beta", "A mirror has velocity $v$. Find the factor.", "unknown"),
        ("2 m_2", "2 m_1", "The masses are $m_1$ and $m_2$. Find the load.", "invalid"),
        (r"x = 2a, \text{ where } a = 3b", "x = 6b", None, "valid"),
        (r"x = 2a \quad\text{with}\quad a = 3b", "6b", None, "valid"),
        (r"x = 2a, \text{ where } a = 4b", "x = 6b", None, "invalid"),
        ("5.3e3", r"T \approx 5 \times 10^3", None, "unknown"),
        ("7000", r"T \approx 5000", None, "invalid"),
        ("B", "b", "The sky is blue from (a) the sea, (b) scattering, (c) cobalt.", "valid"),
        (r"C \propto T", "C = 3kT", None, "unknown"),
        ("5x + 7x = 12x", "12x", "Simplify 3x + 2x + 7x", "valid"),
        ("5x + 8x = 12x", "12x", "Simplify 3x + 2x + 7x", "invalid"),
        ("5x + 8x = 13x", "12x", "Simplify 3x + 2x + 7x", "invalid"),
        ("15", "C", "Which is greatest?", "unknown"),
        ("15", "C", "A shop charges $C$ for a pen. What does one pen cost?", "invalid"),
        ("7, 9", "B, D", "Which are odd? (A) 4 (B) 7 (C) 8 (D) 9", "valid"),
        ("7, 8", "B, D", "Which are odd? (A) 4 (B) 7 (C) 8 (D) 9", "invalid"),
        ("e^{-2t}", "E^{-2t}", None, "valid"),
        ("e^{-2t}", "E^{-2t}", "The field is $E$.", "unknown"),
        ("5 + 2i", "5 - 2I", None, "invalid"),
        ("3i + 4j", "7i", None, "invalid"),
        ("i^2 + 1", "0", "Find $a_i$.", "unknown"),
        ("-i", "i^3", "Simplify $i^{2023}$.", "valid"),
        ("|z|^2", "z^2", "Let $z$ be a complex number. Find the product.", "invalid"),
        (r"\cos(p\pi)", "(-1)^p", "Let $p$ be a positive integer. Find the sign.", "valid"),
        (r"r\sqrt{2}", r"\sqrt{2r^2}", "A circle has radius $r$. Find the chord.", "valid"),
        ("x", "|x|", "If $x > 0$ it rises, and if $x < 0$ it falls. Find the distance.", "invalid"),
        (r"\sqrt{g}/a", r"\sqrt{g/a^2}", "Find the rate from $g$ and $a$.", "unknown"),
        ("x + y = 3, x - y = 1", "x = 2, y = 1", None, "invalid"),
        ("x = 1 or x = 2", "x = 1 and x = 2", None, "valid"),
        ("x = 1, y = 2", "x = 1 or y = 2", None, "unknown"),
        (r"a \pm b \pm c", r"a \pm b \mp c", None, "invalid"),
        (r"Q(1 - 1/3)", "0.667Q", None, "valid"),
        ("0.5x", "x/3", None, "invalid"),
        ("a_{n+1} = 2^n", "a_n = 2^n", None, "unknown"),
        ("x = 1, y = 4 or x = 3, y = 2", "x = 1, y = 2 or x = 3, y = 4", None, "unknown"),
        ("v_i = 2i", "(1 + i)^2", None, "valid"),
        ("a_i = -1", "a_i = i^2", None, "unknown"),
        (r"\epsilon E", r"\epsilon_0 E", "Find the displacement field in vacuum.", "unknown"),
    ],
)
def test_grade_resolves_symbols(answer, gold, problem, expected_verdict):
    assert sv.grade(rf"\boxed{{{answer}}}", gold, problem).verdict == expected_verdict


@pytest.mark.parametrize(
    ("left", "right", "assuming", "expected_verdict"),
    [
        ("sqrt(x^2)", "x", "x > 0", "valid"),
        ("sqrt(x^2)", "x", "x is negative", "invalid"),
        ("sqrt(v_f^2)", "v_f", "v_f > 0", "valid"),
        ("sgn(x)", "1", "x >= 0", "invalid"),
        ("|x|", "x", "x in [0, 1]", "valid"),
        ("|x|", "x", ["x > y", "y > 0"], "valid"),
        ("|x|", "x", "x > 0 or x < -1", "invalid"),
        ("|xy|", "xy", "x, y > 0", "valid"),
        ("|x - y|", "y - x", sv.parse("x > y"), "invalid"),
        (r"\sqrt{1 - \cos^2\theta}", r"\sin\theta", r"$0 \le \theta \le \pi$", "valid"),
        ("x", "2 - x", ["x + y = 2", "x = y", "x is an integer"], "unknown"),
        ("x^2", "4", "x = 2", "valid"),
        ("sin(x + 2 pi k)", "sin x", "k is an integer", "valid"),
        ("cos(n pi)", "1", r"n \in \mathbb{Z}", "invalid"),
        ("cos(n pi)", "1", "n is even", "valid"),
        ("(-1)^n", "-1", "n is even", "invalid"),
        ("|n|", "n", "n is an integer", "invalid"),
        ("|n|", "n", "n is a positive integer", "valid"),
        ("|n - 500|", "n - 500", "for integer n > 1000", "valid"),
        ("floor(n/1000)", "0", "n ∈ ℕ", "invalid"),
        ("n > 2", "n >= 3", "n is an integer", "valid"),
        ("x^2 < 4", "(0, 2)", "x > 0", "valid"),
        ("i^2", "-1", "i is an integer", "invalid"),
        ("ln(e)", "1", "0 < e < 1", "invalid"),
        ("|z|^2", "z^2", "z is complex", "invalid"),
        ("z^3 = 1", "z = 1", "z is complex", "unknown"),
        ("(A + B)^2", "A^2 + 2AB + B^2", "A and B are matrices", "unknown"),
        (r"z\bar z", "|z|^2", None, "valid"),
        (r"\bar z", "z", None, "invalid"),
        (r"\overline{a + bi}", "a - bi", None, "valid"),
        (r"\overline{xy}", r"\bar x \bar y", None, "unknown"),
        (r"\|(3, 4)\|", "6", None, "invalid"),
        (r"\|-v\|", r"\|v\|", None, "unknown"),
        ("x ≡ 1 (mod 4)", "x ≡ 1 (mod 2)", None, "invalid"),
        ("x^2 ≡ 1 (mod 8)", "x ≡ 1 (mod 2)", None, "valid"),
        ("1/2x", "1/(2x)", None, "unknown"),
        ("foo(x)", "x", None, "unknown"),
        (r"\|v\|", "|v|", None, "valid"),
        (r"\bar z", "z^*", None, "valid"),
        ("Ai(x)", "x", None, "unknown"),
        ("mg(h + d)", "mgh", None, "invalid"),
    ],
)
def test_equivalent_uses_the_domain_of_each_symbol(left, right, assuming, expected_verdict):
    assert sv.equivalent(left, right, assuming=assuming).verdict == expected_verdict


def test_counterexample_satisfies_the_assumptions():
    counterexample = sv.equivalent("|x - y|", "y - x", assuming=["x > y", "y > 5"]).counterexample
    assert float(counterexample["x"]) > float(counterexample["y"]) > 5


def test_transition_uses_assumptions():
    assert sv.transition("n^2 < 5", "|n| <= 2") == "loses"
    assert sv.transition("n^2 < 5", "|n| <= 2", assuming="n is an integer") == "keeps"
    assert sv.transition("sqrt(x^2)", "x", assuming="x < 0") == "unrelated"


def test_verify_uses_assumptions_for_the_steps_and_the_grade():
    arguments = "x^2 = 9\nx = 3\nAnswer: 3", "Solve x^2 = 9"
    assert (sv.verify(*arguments).first_error, sv.verify(*arguments, assuming="x > 0").first_error) == (2, None)
    assert sv.verify(r"\boxed{x}", gold="|x|", assuming="x > 0").grade


def test_batch_functions_pass_assumptions_on():
    items = [("x", "|x|"), {"response": "x", "gold": "|x|", "assuming": "x < 0"}]
    assert [check.verdict for check in sv.grade_many(items, assuming="x > 0")] == ["valid", "invalid"]
    assert [diagnosis.grade.verdict for diagnosis in sv.explain_many(items, assuming="x > 0")] == ["valid", "invalid"]
    assert next(sv.verify_many([(r"\boxed{x}", None, "|x|")], assuming="x > 0")).grade


@pytest.mark.parametrize("function", [sv.equivalent, sv.transition, sv.grade, sv.verify, sv.explain, sv.grade_many])
@pytest.mark.parametrize(
    "assuming", ["x >", "x", "p is prime", "x is not positive", "x + y is positive", "x is positive or x < -1"]
)
def test_unreadable_assumption_is_named(function, assuming):
    with pytest.raises(ValueError, match="cannot be read") as error:
        function("x", "x", assuming=["y > 0", assuming])
    assert assuming in str(error.value)


def test_contradictory_or_mistyped_assumptions_are_rejected():
    with pytest.raises(ValueError, match="contradictory"):
        sv.equivalent("x", "1", assuming=["x > y", "y > 0", "x < 0"])
    with pytest.raises(TypeError, match="assuming must be"):
        sv.equivalent("x", "1", assuming=3)


@pytest.mark.parametrize(
    ("problem", "expected_conditions"),
    [
        ("Let w > 0 and h > 0. Find r.", ["w > 0", "h > 0"]),
        ("For $w, h > 0$, find r.", ["w > 0", "h > 0"]),
        ("Let $w$ and $h$ be positive real numbers.", ["w > 0", "h > 0"]),
        ("Simplify, where h is negative.", ["h < 0"]),
        (r"Expand as $h \to 0^+$.", ["h > 0"]),
        ("Suppose that $w - h$ is positive.", []),
        ("Solve w > 0.", []),
    ],
)
def test_extracts_variable_conditions(problem, expected_conditions):
    assert list(map(str, SymbolTable(problem).get_assumptions(frozenset("wh")).conditions)) == expected_conditions
