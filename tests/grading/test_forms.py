import subprocess
import sys

import pytest

import symverify as sv


@pytest.mark.parametrize(
    ("form", "gold", "accepted", "rejected"),
    [
        ("number", "8", ["8.0", "16/2", "x = 2^3 = 8"], ["2^3", "5 + 3", r"\sqrt{64}"]),
        ("number", r"1 + 2\sqrt3", [r"\sqrt{12} + 1"], [r"3 - 2 + 2\sqrt3"]),
        ("lowest terms", "3/4", [r"\frac34", "6/8 = 3/4"], ["6/8", "0.75", "1/2 + 1/4"]),
        ("lowest-terms", "2:3", ["2 : 3"], ["4:6"]),
        ("lowest-terms", "(x+1)/(x+2)", ["(1+x)/(2+x)"], ["(x^2-1)/(x^2+x-2)", "(2x+2)/(2x+4)"]),
        ("expanded", "x^2+2x+1", ["1 + 2x + x^2"], ["(x+1)^2", "x^2 + x + x + 1", "x(x+2) + 1"]),
        ("factored", "2(x-2)(x+2)", ["-2(2-x)(x+2)"], ["2(x^2-4)", "(2x-4)(x+2)", "2x^2 - 8"]),
        ("factored", "(x^2+1)(x-1)(x+1)", ["(x+1)(x-1)(1+x^2)"], ["(x^2+1)(x^2-1)", "x^4 - 1"]),
        ("prime-factors", "90", [r"2 \cdot 3^2 \cdot 5", "5*3*3*2"], ["90", r"2 \times 45"]),
        ("solved", "x = 7", ["7", "7 = x", "x = 42/6"], ["6x = 42", "x = 2x - 7"]),
        ("solved", "(-2, 2)", ["-2 < x < 2"], ["|x| < 2", r"\{x : x^2 < 4\}"]),
    ],
)
def test_explicit_form_is_enforced(form, gold, accepted, rejected):
    codes = [sv.grade(rf"\boxed{{{answer}}}", gold, form=form).code for answer in accepted + rejected]
    assert [code.verdict for code in codes[: len(accepted)]] == ["valid"] * len(accepted)
    assert codes[len(accepted) :] == ["wrong-form"] * len(rejected)
    assert all(sv.grade(rf"\boxed{{{answer}}}", gold) for answer in rejected)


@pytest.mark.parametrize(
    ("problem", "gold", "accepted", "restatement"),
    [
        ("Solve 6x + 11 = 53.", "x = 7", "x = 42/6", "6x = 42"),
        ("If $2y - 1 = 9$, what is $y$?", "y = 5", "5", "-1 + 2y = 9"),
        (r"Evaluate $\lim_{x \to 0} \frac{\sin 2x}{x}$.", "2", "4/2", r"\lim_{t \to 0} \frac{\sin 2t}{t}"),
        (r"Compute $17 \times 23$.", "391", r"17 \times 23 = 391", r"23 \times 17 + 0"),
        (r"What is $2^{10} \cdot 2^{10}$?", "1048576", "2^{20}", r"2^{10} \cdot 2^{10}"),
        (r"Simplify $\sqrt{250}$.", r"5\sqrt{10}", r"\sqrt{10} \cdot 5", r"1 \cdot \sqrt{250}"),
        ("Simplify 3(x + 2) - x.", "2x + 6", "2(x + 3)", "-x + 3(2 + x)"),
        ("Expand (x + 3)^2.", "x^2 + 6x + 9", "9 + 6x + x^2", "(x + 3)(x + 3)"),
        ("Differentiate x^3.", "3x^2", "3x x", r"\frac{d}{dx} x^3"),
        ("Factor out the common factor: $2x^3 - 8x$", "2x(x^2 - 4)", "2x(x-2)(x+2)", None),
        ("Ann has 3 bags of 4 pens. How many pens is that?", "12", r"3 \times 4", None),
        ("Which is larger, $2^{10}$ or $10^3$?", "1024", "2^{10}", None),
        ("Find the line through (0, 1) and (1, 3).", "y = 2x + 1", "2x - y + 1 = 0", None),
    ],
)
def test_form_is_inferred_from_problem(problem, gold, accepted, restatement):
    assert sv.grade(rf"\boxed{{{accepted}}}", gold, problem)
    if restatement:
        assert sv.grade(rf"\boxed{{{restatement}}}", gold, problem).code == "wrong-form"
        assert sv.grade(rf"\boxed{{{restatement}}}", gold, problem, form="any")


def check_answer(problem, gold, answer):
    response = rf"\boxed{{{answer}}}"
    return sv.grade(response, gold, problem), sv.verify(response, problem).solved


@pytest.mark.parametrize(
    ("problem", "gold", "answers"),
    [
        ("Simplify 3x + 2x + 7x", "12x", ["5x + 7x", "12x + 0", "3*4x", "24x/2"]),
        ("Simplify 3(2x + 4) + 5x - 2", "11x + 10", ["x(11 + 10/x)", "11x + 20/2", "-(-11x - 10)", "6(x+2) + 5x - 2"]),
        ("Simplify sqrt(200)", "10sqrt(2)", ["2sqrt(50)", "5sqrt(2) + 5sqrt(2)"]),
        ("Simplify 18/24", "3/4", ["9/12", "1.5/2"]),
        ("Simplify (1 + 2i)(3 + i)", "1 + 7i", ["3 + 7i - 2", "1 + i + 6i"]),
        ("Simplify (2^2)/(2^5)", "1/8", ["2^{2-5}"]),
        ("Simplify (4x)/(2x^2 - 2)", "(2x)/(x^2 - 1)", ["(2x^2)/(x^3 - x)"]),
        ("Expand (x + 3)(x - 5)", "x^2 - 2x - 15", ["x^2 + (3-5)x - 15", "x^2 - (2x + 15)", "x^2 - 2x - 3*5"]),
        ("Factorise 2x^2 + 10x + 12", "2(x+2)(x+3)", ["2(x+2)(x+3)(x+1)/(x+1)", "2(2x - x + 2)(x + 3)"]),
    ],
)
def test_grade_and_verify_both_reject_unsimplified_answers(problem, gold, answers):
    for answer in answers:
        check, solved = check_answer(problem, gold, answer)
        assert (check.code, solved) == ("wrong-form", False), answer


@pytest.mark.parametrize(
    ("problem", "gold", "answer"),
    [
        ("Simplify 3x + 2x + 7x", "12x", "3x + 2x + 7x = 5x + 7x = 12x"),
        ("Simplify 2x + 2 - 3x", "2 - x", "-(x - 2)"),
        (r"Simplify $3x + \sqrt{2}x - 2x$", r"(1 + \sqrt2)x", r"x + \sqrt2 x"),
        ("Simplify (4x)/(2x^2 - 2)", "(2x)/(x^2 - 1)", "1/(x + 1) + 1/(x - 1)"),
        ("Simplify (2^2)/(2^5)", "1/8", "2^{-3}"),
        ("Simplify (1 + i)^2", "2i", "0 + 2i"),
    ],
)
def test_grade_and_verify_both_accept_simplified_answers(problem, gold, answer):
    check, solved = check_answer(problem, gold, answer)
    assert (check.verdict, solved) == ("valid", True)


@pytest.mark.parametrize(
    ("problem", "gold", "answer"),
    [
        ("Simplify 3x + 2x + 7x", "6x + 6x", "5x + 7x"),
        ("Simplify 2x + 2 - 3x", "2 - x", "-1x + 2"),
        ("Simplify (2x^2)^10", "1024x^{20}", "2^{10}x^{20}"),
        (r"Rationalize $\frac{1}{\sqrt{12}}$", r"\frac{\sqrt3}{6}", r"\frac{\sqrt{12}}{12}"),
        (r"Expand $\ln\frac{x}{yz}$", r"\ln x - \ln y - \ln z", r"\ln x - (\ln y + \ln z)"),
        ("Factorise a^2 - (b + c)^2", "(a - b - c)(a + b + c)", "(a - (b + c))(a + (b + c))"),
        ("Factorise x^2 - x", "x(x - 1)", "(x - 0)(x - 1)"),
        ("Differentiate y = 3x^4 + 2x^2", "12x^3 + 4x", "3*4x^3 + 2*2x"),
    ],
)
def test_grade_waives_style_and_forms_that_the_gold_lacks(problem, gold, answer):
    check, solved = check_answer(problem, gold, answer)
    assert check.verdict == "valid"
    assert not solved


def test_importing_form_loads_no_algebra():
    script = "import sys; from symverify import Form; print('symverify.algebra' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
