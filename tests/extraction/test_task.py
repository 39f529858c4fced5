import pytest

import symverify as sv
from symverify.extraction.task import extract_task


@pytest.mark.parametrize(
    ("problem", "task_type", "formula", "variable", "is_only_formula"),
    [
        ("Solve 6x + 11 = 53.", "solve", "6x + 11 = 53", None, True),
        ("Solve for x: 2x - 1 < 7", "solve", "2x - 1 < 7", "x", True),
        ("Solve the equation: $x^2 = 4$", "solve", "x^2 = 4", None, True),
        ("Given $2y = 6$, solve for $y$.", "solve", "2y = 6", "y", True),
        ("Make t the subject of v = u + at.", "solve", "v = u + at", "t", True),
        ("解方程：2x+1=5", "solve", "2x+1=5", None, True),
        (r"Evaluate $\int_0^1 x^2\,dx$.", "evaluate", r"\int_0^1 x^2 dx", None, True),
        ("What is 17 * (3 + 4)?", "evaluate", "17 * (3 + 4)", None, True),
        ("Evaluate $b + 2$ when $b = 0$.", "evaluate", "b + 2", None, False),
        ("Factorise x^2 - 4.", "factorise", "x^2 - 4", None, True),
        ("Expand and simplify (x + 1)(x - 2).", "expand", "(x + 1)(x - 2)", None, True),
        (r"Simplify: $\sqrt{8}$", "simplify", r"\sqrt8", None, True),
        ("Differentiate sin(x^2) with respect to x.", "differentiate", "sin(x^2)", "x", True),
        (r"Find $\int \cos x\,dx$.", "integrate", r"\int \cos x dx", None, True),
    ],
)
def test_extracts_explicit_task(problem, task_type, formula, variable, is_only_formula):
    assert extract_task(problem)[:4] == (task_type, sv.parse(formula), variable, is_only_formula)


@pytest.mark.parametrize(
    "problem",
    [
        "Ann can solve 5 puzzles an hour. How many in 3 hours?",
        "Find the largest prime factor of $2^{10} - 1$.",
        "What is 20% of 50?",
        "Compute the number of roots of $x^3 = x$.",
        "",
    ],
)
def test_returns_none_without_explicit_task(problem):
    assert extract_task(problem) is None
