"""Answer equivalence. Each case is an answer, a gold and an optional problem."""

import pytest

import symverify as sv


def get_grade_code(answer, gold, problem=None, **grade_options):
    return sv.grade(rf"\boxed{{{answer}}}", gold, problem, **grade_options).code


CORRECT_CASES = [
    (r"\ln|2x| + K", r"\ln|x| + C"),
    (r"\frac{(x+1)^2}{2} + C", r"\frac{x^2}{2} + x + C"),
    (r"\frac{x^3}{3} + C", "x^3/3", r"Evaluate $\int x^2\,dx$."),
    (r"y = c_1 \cosh x + c_2 \sinh x", "y = C_1 e^x + C_2 e^{-x}"),
    ("y = x + Ae^{2x} + Be^{-x}", "y = x + 3e^{2x} + c_1e^{2x} + c_2e^{-x}"),
    ("y = 2Ce^{-x^3}", "y = ce^{-x^3}"),
    (r"y = \frac{1}{K - x}", r"y = \frac{1}{C - x}"),
    ("x^2/2 + y^2/2 = C", "x^2 + y^2 = C"),
    (r"C_1 \begin{pmatrix}2\\2\end{pmatrix} e^{t}", r"c_1 e^t \begin{pmatrix}1\\1\end{pmatrix}"),
    (r"x = \frac{\pi}{6} + 2k\pi \text{ or } x = \frac{5\pi}{6} + 2k\pi", r"x = n\pi + (-1)^n \frac{\pi}{6}, n \in Z"),
    (r"x = \pm\frac{\pi}{2} + 2\pi n", r"\frac{\pi}{2} + k\pi"),
    (r"x = 45^\circ + 180^\circ k", r"x = \pi/4 + k\pi"),
    (r"k\pi < x < k\pi + \frac{\pi}{2}, k \in \mathbb{Z}", r"(k\pi - \pi, k\pi - \frac{\pi}{2}) (k \in Z)"),
    (r"\{x \mid x = 2k\pi + \pi, k \in \mathbb{Z}\}", r"x = (2n - 1)\pi, n \in \mathbb{Z}"),
    (r"x \equiv -2 \pmod{7}", r"x \equiv 5 \pmod 7"),
    (r"n \equiv 2, 3 \pmod 4", r"n = 4k+2 \text{ or } n = 4k+3 \text{ where } k \in \mathbb{N}"),
    (r"\text{all multiples of 3}", r"3 \mid n"),
    (r"n \equiv 1 \pmod 2", "all odd integers"),
    (r"(1,1,2), (1,2,1), (2,1,1)", r"\text{permutations of } (1,1,2)"),
    ("1, 3, 5, 7, 9", r"1, 3, \ldots, 9"),
    ("x = 4, y = 4, z = 2", "x = y = 4, z = 2"),
    ("C(8,3)", "56"),
    ("A_5^2", "20"),
    (r"x = 2 \quad (x > 0)", "2"),
    (r"3x = 18 \\ x = 6", "6"),
    (r"\text{divergent}", "The integral diverges."),
    (r"\text{there are no real solutions}", r"\varnothing"),
    (r"\text{two thirds}", "2/3"),
    ("三分之二", "2/3"),
    (r"\frac{1}{3} \approx 0.33", "0.33"),
    (r"x \approx 12.68 \approx 12.7", "12.7"),
    ("0.66666", "2/3"),
    ("0.3", 0.1 + 0.2),
    (r"2 \text{ hours} = 120 \text{ minutes}", "120"),
    (r"5 \text{ km}", "5000", "How far does she run, in meters?"),
    (r"\$0.75", "75", "How many cents are left?"),
    (r"5 \text{ dozen}", "5", "How many dozen eggs are left?"),
    (r"5 \text{ dozen}", "60", "How many eggs are left?"),
    (r"86^\circ F", r"30^\circ C"),
    ("9.8 m/s^2", "9.8"),
    ("0.5 kg", "500 g"),
    (r"2.5 \text{ kWh}", r"9 \text{ MJ}"),
    (r"50 \text{ cm}^2", r"0.005 \text{ m}^2"),
    (r"\text{(a) } 0.5, \text{(b) } 3", "(a) 1/2 (b) 3"),
    (r"\text{min} = -3, \text{max} = 5", r"\text{maximum } 5, \text{ minimum } -3"),
    ("x^2 = 4", "x = 2 or x = -2"),
    ("n > 12", "x > 12", "How many tickets must be sold?"),
    (r"\sqrt{a^2 b}", r"a\sqrt{b}", "Let a and b be positive. Find the side."),
    ("n = 2^k", "n = 2^m", "Find all $n$ with this property."),
]
INCORRECT_CASES = [
    (r"\sin^2 x", r"\sin^2 x + C"),
    (r"\cos^2 x + C", r"\sin^2 x + C"),
    ("|x| + C", "x + C"),
    ("y = C_1 e^x + C_2 e^{2x}", "y = C_1 e^x + C_2 e^{-x}"),
    ("y = C e^x", "y = C_1 e^x + C_2 e^{-x}"),
    ("y = C_1 + C_2 x + C_3 x^2", "y = C_1 + C_2 x"),
    ("x + C + 1", "x + C", "Let $C$ be the cost. Find $x + C$ in terms of $x$ and $C$."),
    ("a + b + c + 1", "a + b + c"),
    ("2mc^2", "mc^2"),
    ("2k - 1", "2k + 1"),
    (r"x = \frac{\pi}{4} + 2k\pi", r"x = \frac{\pi}{4} + k\pi"),
    (r"(n+1)\pi", r"n\pi", "Find the area of $n$ unit discs."),
    (r"x = \frac{\pi}{4}", r"x = \frac{\pi}{4} + k\pi, k \in \mathbb{Z}"),
    (r"n \equiv 1 \pmod 6", r"n \equiv 1 \pmod 3"),
    (r"n \text{ is even}", r"\text{all odd } n"),
    ("(1,2,3)", r"(1,2,3) \text{ and its permutations}"),
    ("(a) 3 (b) 0.5", "(a) 1/2 (b) 3"),
    (r"\text{min} = 5, \text{max} = -3", r"\text{max } 5, \text{ min } -3"),
    (r"x^2 \text{ for } x < 0", r"x^2 \text{ for } x > 0"),
    (r"\text{converges}", r"\text{diverges}"),
    (r"\text{does not exist}", "3"),
    (r"\text{Tom}", r"\text{Priya}"),
    (r"7 \approx 8.5", "7"),
    ("7 = 3.5", "7"),
    (r"x \approx 12.7 \approx 13 \approx 10", "13"),
    (r"5 \text{ hours}", "5", "How many minutes does it take?"),
    (r"5 \text{ million}", "5", "How many people live there?"),
    (r"30\%", r"30 \text{ kg}"),
    ("2 m", "2", "A box has mass $m$. Find the total."),
    ("y > 1", "x > 1"),
    (r"n \bmod 1000", "n"),
    (r"\sqrt{a^2 b}", r"a\sqrt{b}"),
]
UNDECIDED_CASES = [
    ("a few", "7"),
    (r"\text{about a dozen or so}", "7"),
    (r"\operatorname{Li}(3)", "7"),
    ("stirling(5, 2)", "15"),
    (r"\mathbb{Z}_6", r"\mathbb{Z}_2 \times \mathbb{Z}_3"),
    (r"\text{it blows up}", r"\text{diverges}"),
    (r"\text{none}", "0"),
    (r"y = \frac{1}{2C - x}", r"y = \frac{1}{C - x}"),
    (r"7 \text{ if } x > 0, 8 \text{ otherwise}", "7"),
    (r"7 \text{ or 8}", "7"),
]


@pytest.mark.parametrize("row", CORRECT_CASES, ids=lambda row: row[0])
def test_equivalent_answer_is_valid(row):
    assert get_grade_code(*row).verdict == "valid"


@pytest.mark.parametrize("row", INCORRECT_CASES, ids=lambda row: row[0])
def test_different_answer_is_refuted(row):
    assert get_grade_code(*row) == "wrong-answer"


@pytest.mark.parametrize("row", UNDECIDED_CASES, ids=lambda row: row[0])
def test_unsupported_answer_is_unknown(row):
    assert get_grade_code(*row).verdict == "unknown"


@pytest.mark.parametrize(
    ("answer", "gold", "expected"),
    [
        ("101", "100", "rounded"),
        ("102", "100", "wrong-answer"),
        ("x = 9.75", "9.8", "rounded"),
        ("(1.001, 2)", "(1, 2)", "rounded"),
        (r"4.98 \text{ km}", r"5000 \text{ m}", "rounded"),
        ("0.001", "0", "wrong-answer"),
    ],
)
def test_tolerance_is_relative_to_the_gold(answer, gold, expected):
    assert get_grade_code(answer, gold, tolerance=0.01) == expected


@pytest.mark.parametrize(
    ("response", "gold", "verdict"),
    [("6 pairs", "6 socks", "unknown"), ("6 pairs of socks", "6 pairs", "valid"), ("2 dozen", "24 eggs", "valid")],
)
def test_count_units_are_distinguished_from_items(response, gold, verdict):
    assert sv.grade(response, gold).verdict == verdict
