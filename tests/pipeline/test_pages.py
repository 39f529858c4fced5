import pytest

import symverify as sv
from symverify.extraction.exercises import is_exercise_page, split_exercises
from symverify.pipeline.pages import verify_page

PAGES = {
    "numbered, under a title": (
        "Name: Priya\nAlgebra, p. 42\n\n1. 2x + 3 = 11\n2x = 8\nx = 4\n\n2. 5x - 7 = 18\n5x = 11\nx = 2.2\n\n"
        "3. 3(x + 2) = 21\n3x + 2 = 21\n\n4. x/4 + 1 = 6\nx/4 = 5\nx = 20",
        {"1": None, "2": 1, "3": 1, "4": None},
    ),
    "questions with instructions": (
        "Q1) Solve 4x+5=29\r\n4x=24\r\nx=6\r\nQ2) Expand (x+4)²\r\n= x²+16\r\nQ3) Simplify 3a+2b-a+4b\r\n= 2a+5b\r\n"
        "Q4) Factorise x²+5x+6\r\n= (x+2)(x+3)\r\nQ5) Solve 2x+3=x+9",
        {"1": None, "2": 0, "3": 0, "4": None, "5": None},
    ),
    "lettered parts": (
        "Exercise 3B\n1a) 2x=10, x=5\nb) 4x-2=10 → 4x=8 → x=2\n2. Expand:\na) 2(x+3)=2x+6\nb) x(x+1)=2x+1\n"
        "3. -3x>12\nx>-4",
        {"1a": None, "1b": 0, "2a": None, "2b": 0, "3": 1},
    ),
    "notes in the margin": (
        "#1\n2x - 4 = 10\n   +4    +4\n2x = 6\n\n#2\n4x + 2 = 18   | -2\n4x = 16   | :4\nx = 4",
        {"1": 2, "2": None},
    ),
    "numbered equations inside": (
        "Problem 1\n(1) x + y = 10\n(2) x - y = 2\n2x = 12\nx = 6\ny = 4\n\nProblem 2\n(1) 2x + y = 7\n(2) x - y = 2\n"
        "3x = 9\nx = 3\ny = 2",
        {"1": None, "2": 4},
    ),
    "reused variables": (
        "(1) 2x = 8\n    x = 4\n(2) 3(x + 2) = 3x + 6 = 21\n    x = 5\n(3) Simplify 2x * 3x\n    = 6x",
        {"1": None, "2": None, "3": 0},
    ),
    "bare numbers": (
        "1 2x+3=9\n2x=6\n\n2 4x-1=15\n4x=14\n\n3 x+8=2\nx=-6",
        {"1": None, "2": 1, "3": None},
    ),
    "derivation in one line": (
        "1: 3x+2=14; 3x=12; x=4\n2: 5x-3=12; 5x=9; x=1.8\n3: 3x - 6 = 9 -> 3x = 3 -> x = 1\n4: 7x = 21, x = 4\n"
        "5: (x-2)(x-3)=0, x-2=0, x-3=0, x=2, x=3\n6: x^2=9, x=3, x=-3",
        {"1": None, "2": 0, "3": 0, "4": 0, "5": None, "6": None},
    ),
    "results without an equals sign": (
        "1) Expand 4(x+3)\n4x+12\n2) Expand 2(3x-5)\n6x-5\n3) Factorise 6x+9\nAns: 3(2x+3)\n4) Solve 5x+2=3x+10\n"
        "Answer: x=6",
        {"1": None, "2": 0, "3": None, "4": 1},
    ),
    "headings that change the task": (
        "Expand\n1. 2(x+1) = 2x+2\n2. x(x+2) = 3x\nNow the equations\n3. 2(x+1) = x+5\n4. 3x = x+4",
        {"1": None, "2": 0, "3": None, "4": None},
    ),
}


@pytest.mark.parametrize("name", PAGES)
def test_each_exercise_is_checked_independently(name):
    page, expected_first_errors = PAGES[name]
    assert {label: report.first_error for label, report in verify_page(page)} == expected_first_errors


@pytest.mark.parametrize("name", PAGES)
def test_verify_finds_the_same_errors_in_a_page(name):
    def get_refuted_excerpts(reports):
        return [
            step.get_excerpt(check)
            for report in reports
            for step in report.steps
            for check in step.checks
            if check.refuted
        ]

    page, _ = PAGES[name]
    assert get_refuted_excerpts([sv.verify(page)]) == get_refuted_excerpts(report for _, report in verify_page(page))


@pytest.mark.parametrize(
    "page",
    [
        "Q1 Simplify y^2 x y^3\ny^5\nQ2 Simplify x/2 + x/3\n3x+2x/6\nQ3 Simplify 2^n * 2^3\n= 2^n+3",
        "Expand to first order\n1. (1+x)^5 = 1+5x\n2. (1+x)^4 = 1+4x",
        "1. x^2\n= 2x\n2. 2x + 3\n= x + 9",
        "Simplify\n1. 2x + 3x = 5x\n2. 4y - y = 3y\n3. Solve 2x + 3 = x + 9\n4. 3y = y + 4",
        "1. 2x + 1 = 5; x^2 = 9\n2. x + 1 = 5, 4x = 8",
        "Q1 Which solves 2x + 1 = 7?\na) x = 2\nb) x = 3\nQ2 Is 2 a root of 3x + 1 = 8?\n3(2) + 1 = 8\nNo",
        "Q1 Solve 2(x+3) = 2x + 5\nQ2 (x+1)^2 = x^2 + 9\nx^2 + 2x + 1 = x^2 + 9\nx = 4",
        "True or false?\n1. 3 × 4 = 13  F\n2. 2 + 2 = 4  T",
    ],
)
def test_correct_pages_are_not_refuted(page):
    assert not any(report.refuted for report in [sv.verify(page), *dict(verify_page(page)).values()])


def test_steps_of_a_page_are_numbered_consecutively():
    report = sv.verify("1. 2x = 8\nx = 4\n2. 3x = 9\nx = 6")
    assert (report.first_error, report.steps[3].premises, report.steps[2].text) == (3, (2,), "2. 3x = 9")
    assert report.steps[3].checks[0].reason == "step 3 (3x = 9) gives x = 3"


@pytest.mark.parametrize("text", ["1 x 5 = 5\n2 x 5 = 10\n3 x 5 = 15", "1 1/2 * 2 = 3\n2 1/2 * 2 = 5\n3 1/2 * 2 = 7"])
def test_a_number_that_starts_a_line_is_not_always_a_label(text):
    assert [(label, report.coverage, report.refuted) for label, report in verify_page(text)] == [("", 1, False)]


def test_parts_share_their_stem():
    reports = verify_page("1. Let f(x) = x^2 + 1.\na) So f(3) = 10\nb) So f(2) = 6")
    assert [(label, report.refuted) for label, report in reports] == [("1a", False), ("1b", True)]


@pytest.mark.parametrize(
    "solution",
    [
        "1. 2x + 3 = 11\n2. 2x = 9\n3. x = 4.5",
        "1. Solve for x:\n2x + 3 = 11\n2. Simplify:\n2x = 9\n3. Divide:\nx = 4.5",
    ],
)
def test_numbered_steps_are_one_solution(solution):
    assert sv.verify(solution).refuted


def test_each_exercise_is_checked_against_its_own_task():
    page = "1. Solve x^2 = 5x\nx = 5\n\n2. Work out 7 x 8\n54\n\n3. Work out 6 x 8\n48\n\n4. Work out 9 x 8"
    assert [(report.refuted, report.solved) for _, report in sv.verify_page(page)] == [
        (True, False),
        (True, False),
        (False, True),
        (False, None),
    ]


def test_numbered_word_problems_are_a_page():
    page = "1. Ann has 4 bags of 6. How many has she?\nx = 4 * 6\n\n2. Ben has 9 and eats 2. How many are left?\nx = 7"
    assert is_exercise_page(split_exercises(page))
