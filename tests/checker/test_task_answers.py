"""Check answers against the problem's task: calculus, systems and general instructions."""

import pytest

import symverify as sv
from symverify.rewards import task_reward

SYSTEM = "Solve the system x + y = 9, x - y = 1"
INTEGRAL = r"Evaluate $\int_0^1 x^2 \, dx$"
LINEAR_SYSTEMS = [
    SYSTEM,
    f"{SYSTEM} for x and y.",
    rf"{SYSTEM}. Give your answer as an ordered pair.",
    "Solve the system:\nx + y = 9\nx - y = 1",
    "Solve the system of equations: x + y = 9; x - y = 1",
    "Solve for x and y: x + y = 9 and x - y = 1",
    "Solve the following system of linear equations by elimination:\n$x + y = 9$\n$x - y = 1$",
    r"Use substitution to solve the system \begin{cases} x + y = 9 \\ x - y = 1 \end{cases}",
    "Find the ordered pair $(x, y)$ that satisfies the system $x + y = 9$, $x - y = 1$.",
]
GENERAL_INSTRUCTIONS = [
    "Think for at most 4096 tokens.",
    r"Put your final answer in \boxed{}",
    r"Please reason step by step, and put your final answer within $\boxed{}$.",
    "Provide a justification for your answer.",
    "Write your answer between <answer> and </answer> tags.",
]


def check_answer(problem, answer):
    return sv.verify(rf"\boxed{{{answer}}}", problem).solved


def compute_rewards(problem, *answers):
    return task_reward([problem] * len(answers), [rf"\boxed{{{answer}}}" for answer in answers])


@pytest.mark.parametrize("problem", LINEAR_SYSTEMS)
def test_system_layouts_are_checkable(problem):
    answers = "(5, 4)", "(x, y) = (5, 4)", "x = 5, y = 4", "(4, 5)", "x = 5", "5"
    assert compute_rewards(problem, *answers) == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("instruction", GENERAL_INSTRUCTIONS)
@pytest.mark.parametrize(
    ("task", "right_answer", "wrong_answer"),
    [(INTEGRAL, "1/3", "1/2"), ("Solve x^2 = 4", "2, -2", "2"), (SYSTEM, "(5, 4)", "(4, 5)")],
)
def test_general_instruction_does_not_change_task(task, right_answer, wrong_answer, instruction):
    assert compute_rewards(f"{task}. {instruction}", right_answer, wrong_answer) == [1, 0]


@pytest.mark.parametrize(
    ("problem", "right_answer", "wrong_answer", "unfinished_answer"),
    [
        (r"Find \int x \cos x \, dx", r"x \sin x + \cos x + C", r"x \sin x + C", r"\int x \cos x \, dx"),
        (r"Evaluate the improper integral $\int_0^\infty e^{-x} dx$.", "1", "2", r"\int_0^\infty e^{-t} dt"),
        (r"Evaluate the integral $I = \int_0^1 x^2 dx$.", "I = 1/3", "I = 1/2", "1 - 2/3"),
        (r"Evaluate the infinite series $\sum_{k=1}^\infty k/2^k$.", "2", "1", r"\sum_{j=1}^\infty j/2^j"),
        (r"Compute $\sum_{n=0}^\infty \frac{1}{2^n} + \frac{2}{3^n}$.", "5", "4", "2 + 3"),
        (r"Find the limit using L'Hopital's rule: $\lim_{x \to 0} \frac{e^x - 1}{2x}$", "1/2", "1", "e^0/2"),
        (r"Find $\lim_{x \to 2} x^2 - x$. If the limit does not exist, explain why.", "2", "4", "4 - 2"),
        (SYSTEM, "(y, x) = (4, 5)", "(y, x) = (5, 4)", "(9 - 4, 4)"),
        (SYSTEM, r"\{(5, 4)\}", "(5, 4), (4, 5)", "x = 9 - 4, y = 4"),
        (f"{SYSTEM} for x.", "5", "4", "9 - 4"),
        (f"{SYSTEM}. Give your answer as $(y, x)$.", "(4, 5)", "(5, 4)", "x + y = 9"),
        (SYSTEM, r"\begin{pmatrix} 5 \\ 4 \end{pmatrix}", r"\begin{pmatrix} 4 \\ 5 \end{pmatrix}", "x + y = 9"),
        ("Use the power rule to differentiate $x^3$.", "3x^2", "x^2", "x^2 + 2x^2"),
        (f"{INTEGRAL}. Express your answer as a fraction in simplest form.", "1/3", "1/2", "1 - 2/3"),
        ("Solve the system xy = 6, x + y = 5", "(2, 3), (3, 2)", "(2, 3)", "(1 + 1, 3), (3, 2)"),
    ],
)
def test_only_right_and_finished_answer_is_confirmed(problem, right_answer, wrong_answer, unfinished_answer):
    answers = right_answer, wrong_answer, unfinished_answer
    assert [check_answer(problem, answer) for answer in answers] == [True, False, False]
    assert compute_rewards(problem, *answers) == [1, 0, 0]


@pytest.mark.parametrize(
    ("problem", "right_answer"),
    [
        (f"{INTEGRAL} using Simpson's rule.", "0.4"),
        (f"{INTEGRAL}. Multiply your answer by three.", "1"),
        (f"{INTEGRAL}. Give the denominator of the answer.", "3"),
        (r"Find the denominator of $\frac{3}{4}$.", "4"),
        (r"Solve $x^2 = 8$. The answer has the form $k\sqrt{m}$. Please provide the value of k + m.", "4"),
        (r"Find the greatest $x$ such that $x^2 = 8$. Write it as $k\sqrt{m}$, and give the value of k + m.", "4"),
        ("Solve x^2 = 4. Give the least answer.", "-2"),
        (r"Find the positive real value of $t$ that satisfies $|t + 4i| |3 - 4i| = 25$.", "3"),
        (r"Solve the system $x + y = 1$, $x - y = 0$ in $\mathbb{Z}_7$.", "x = 4, y = 4"),
        (f"{SYSTEM}, where x is negative.", r"\emptyset"),
        (r"Find the sum of the infinite series $1 + \frac12 + \frac14$.", "2"),
        (r"Evaluate $1 + \frac12 + \frac14$...", "2"),
        (rf"{INTEGRAL}. Write the denominator of your answer in \boxed{{}}.", "3"),
        (r"Evaluate $\sum_{n=1}^\infty \frac{1}{n^2}$ to the nearest integer.", "2"),
        (r"Evaluate $\sum_{n=1}^\infty \frac{1}{n^3}$ to two decimal places.", "1.20"),
        (r"Evaluate $\sum_{n=1}^{10} n$ over odd $n$.", "25"),
        (r"Let $n$ range over primes. Evaluate $\sum_{n=1}^{10} n$.", "17"),
        ("Integrate $x^2$ over the unit interval.", "1/3"),
        ("Differentiate $x^3$ at the origin.", "0"),
        ("Factor $x^2 + 1$ over the field with two elements.", "(x + 1)^2"),
        ("In base eight, compute $7 + 7$.", "16"),
        ("If $x = 2$, evaluate $x^2 + 1$ in binary.", "101"),
        ("If $2x = 8$, find $x$. Double your result.", "8"),
        ("Solve $3x = 10$ to the nearest integer.", "3"),
        (r"Solve $\tan x = 1$. Give your answer in degrees.", "45"),
        (r"Evaluate $\sin 30$.", "1/2"),
        (r"Compute $\log 100$.", "2"),
        (f"{INTEGRAL}, double your answer.", "2/3"),
        ("Solve $2x = 20$. Write your answer in binary.", "1010"),
        ("Solve $2x = 3$. Write the numerator of your answer in lowest terms.", "3"),
        ("Find the double of 2 + 3.", "10"),
        (r"Evaluate $\lim_{n \to \infty} (-8)^{1/(2n + 1)}$.", "-1"),
        (r"Solve $\log(x) = 2$.", "100"),
        (f"{SYSTEM}. Give the value of $xy$.", "20"),
        ("Solve the system xy = 6, x + y = 5, where x is larger.", "x = 3, y = 2"),
        ("Solve the system x + y = 1, 2x + 2y = 2", "(0, 1)"),
        ("Solve the system x + y = 9, x + y = 1, x - y = 1", r"\emptyset"),
    ],
)
def test_undecided_task_gives_no_verdict_and_no_reward(problem, right_answer):
    assert check_answer(problem, right_answer) is None
    assert compute_rewards(problem, right_answer) == [None]


@pytest.mark.parametrize(
    ("problem", "answer"),
    [
        ("Solve the system t + s = 9, t - s = 1", "(5, 4)"),
        (f"{SYSTEM} for y and x.", "(4, 5)"),
        (SYSTEM, r"x = 5 \text{ or } y = 4"),
        ("Solve the system x + y = 1, x - 2y = 0", "(0.67, 0.33)"),
    ],
)
def test_ambiguous_system_answer_is_undecided(problem, answer):
    assert check_answer(problem, answer) is None
