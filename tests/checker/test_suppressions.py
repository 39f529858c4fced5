"""Informal or regional notation is not refuted, while a real error in the same notation is."""

import pytest
from support import get_check_codes

import symverify as sv

CORRECT_AND_INCORRECT_TEXTS = [
    ("20 miles = 32 km", "120 miles / 2 hours = 61"),
    ("1 gallon = 4 litres", "12 gallons * 30 miles = 400"),
    ("Profit for 2022-23 = 200 + 300 = 500", "Profit for 2022-23 = 200 + 300 = 600"),
    (r"$\sum_{k=1}^{10} 3k - 2 = 145$", r"$\sum_{k=1}^{10} 3k - 2 = 146$"),
    (r"$\int_1^\infty \frac{dx}{x^2} = 1$", r"$\int_1^\infty \frac{dx}{x^2} = 5$"),
    (r"$\int_0^1 \frac{2x\,dx}{1+x^2} = \ln 2$", r"$\int_0^1 \frac{2x\,dx}{1+x^2} = \ln 3$"),
    (r"$\lim_{x\to -8} x^{1/3} = -2$", r"$\lim_{x\to 8} x^{1/3} = 3$"),
    ("x^2 - 3x + 1 = 0\nThen x^2 - 6x + 4 = 0 has roots twice as large.", "x^2 - 3x + 1 = 0\nThen x^2 - 6x + 4 = 0."),
    ("So 14, 400 / 80 = 180.", "So 14, 400 / 80 = 170."),
    ("Weeks 1-2 = 40 + 40 = 80", "Weeks 1-2 = 40 + 40 = 90"),
    (r"$\sum_{n=1}^{\infty} \frac{1}{n^2} \approx 1.645$", r"$\sum_{n=1}^{\infty} \frac{1}{n^2} \approx 1.745$"),
    (r"$\lim_{n\to\infty} (1+1/n)^n = 2.718$", r"$\lim_{n\to\infty} (1+1/n)^n = 2.618$"),
    ("In Python, `5 ^ 3 = 6`.", "Note `5 * 3 = 16`."),
    ("```python\nassert 6^3 == 5\n\nassert 7 / 2 == 3\n```", "```python\nx = 1\n```\n\nSo 7 * 2 = 15."),
    ("The mask is 12 ^ 10 = 6.", "The cube is 4 ^ 3 = 12."),
    ("7 + 8 = 5, carry 1", "7 + 8 = 2, carry 1"),
    ("Borrow 1 from the tens: 2 - 7 = 5.", "He can carry 17 + 18 = 25 boxes."),
    ("个位 7 + 8 = 5，进 1。", "7 + 8 = 5"),
    ("5x = 2.500\nx = 500", "5x = 2.500\nx = 400"),
    ("1.200 + 800 = 2.000", "1.200 + 800 = 2.100"),
    ("8x = 9\nx = 1,125", "8x = 9\nx = 1,375"),
    ("5+5=10.10+5=15", "5+5=11.11+5=16"),
    ("It ends at 2.30 + 45 minutes = 3.15.", "It costs 2.30 + 45 = 3.15."),
    ("0x10 = 16", "2x10 = 16"),
    ("5 | 3 = 7", "5 + 3 = 7"),
    ("3·5 + 1·5 = 5", "3·5 + 1·5 = 21"),
    ("2x = 10\nDoubling the right side gives 2x = 20.", "2x = 10\nDoubling both sides gives 4x = 10."),
    ("x + 3 = 7\nAdding 2 to the left side gives x + 5 = 7.", "x + 3 = 7\nMoving 3 to the right side gives x = 10."),
    ("x + 2 = 6\nRemoving the 2 gives x = 6.", "3(x + 2) = 9\nRemoving the brackets gives 3x + 2 = 9."),
    ("2x + 3 = 9\nWe flip the sign to get 2x - 3 = 9.", "2x + 3 = 9\nWe subtract 3 to get 2x = 12."),
    ("h = 3\nThe speed is 120 km / 2 h = 60 km/h.", "The speed is 120 km / 2 h = 50 km/h."),
    ("Area = 5 m * 4 m = 20 m", "Area = 5 m * 4 m = 25 m^2"),
    ("We get 3 × 4 = 12!", "We get 3 × 4 = 13!"),
    ("2-1/2 + 1-1/2 = 4", "2-1/2 + 1-1/2 = 5"),
    ("3.2 x 103 = 3200", "2 * 102 + 5 = 205"),
    ("a2 + b2 = c2\n32 + 42 = c2\n9 + 16 = c2", "32 + 42 = 25"),
    ("398 + 205 = 600 (to the nearest hundred)", "398 + 205 = 800 (to the nearest hundred)"),
    ("On a clock, 9 + 5 = 2.", "On a clock, 9 + 5 = 3."),
    ("In hex, 9 + 7 = 10.", "In hex, 9 + 7 = 11."),
    ("Concatenating, 12 + 34 = 1234.", "12 + 34 = 1234"),
    ("Many pupils think that (a+b)^2 = a^2 + b^2.", "I think 6 × 7 = 48."),
    ("~~6 × 7 = 48~~ 6 × 7 = 42", "~~6 × 7 = 42~~ 6 × 7 = 48"),
    ("x = -3\nx^2 + 1 = -3^2 + 1 = 10", "-3^2 + 1 = 10"),
    ("4x = 20\nThe total is doubled, so 4x = 40.", "4x = 20\nSo x = 10."),
    ("Tens: 1 + 6 + 7 = 4", "Tens: 1 + 6 + 7 = 2"),
    ("2^1/2 = 1.414", "2^1/2 = 1.732"),
    ("2x + 3 = 11 | -3\n2x = 8 | :2\nx = 4", "2x + 3 = 11 | -3\n2x = 14 | :2\nx = 7"),
    ("2x + 3 = 11   -3\n2x = 8    /2\nx = 4", "2x + 3 = 11 (subtract 3)\n2x = 14"),
    ("1.2x+3=9\n2x=6\n2.5x-1=14\n5x=15", "2.5 × 4 = 20"),
    ("2x + 3 = 11\n= 2x = 8\n= x = 4", "2x + 3 = 11\n= 2x = 14"),
    ("(x-2)(x-3) = 0\nx - 2 = 0\nx - 3 = 0\nx = 2\nx = 3", "(x-2)(x-3) = 0\nx - 2 = 0\nx - 3 = 0\nx = -3"),
    ("(x-2)(x-3) = 0\nx - 2 = 0   x - 3 = 0\nx = 2   x = 3", "(x-2)(x-3) = 0\nx = -2   x = -3"),
    ("2x = 10\n3x = 12\n4x = 32", "2x = 10\nx = 4"),
    ("x^2 = 50\nx = 7.1", "x^2 = 50\nx = 7.5"),
    ("2x+4/3 = 6\n2x+4 = 18", "2x+4/3 = 6\n2x+4 = 12"),
    ("x^2 - 5x + 6 = 0\nx = 5 ± 1 / 2", "x^2 - 5x + 6 = 0\nx = (5 ± 3) / 2"),
    ("2^x+1 = 8\nx + 1 = 3\nx = 2", "2^x = 8\nx = 4"),
    ("y = 2x + 1\nx = 0 y = 1\nx = 1 y = 3\nx = 2 y = 5", "Mean = 2+4+6/3 = 5"),
]


@pytest.mark.parametrize(("correct_text", "incorrect_text"), CORRECT_AND_INCORRECT_TEXTS)
def test_only_the_incorrect_text_is_refuted(correct_text, incorrect_text):
    assert (sv.verify(correct_text).refuted, sv.verify(incorrect_text).refuted) == (False, True)


def test_suppression_reason_names_the_notation_variant():
    check = sv.verify(["5x = 2.500", "So x = 500."]).steps[1].checks[0]
    assert (check.code, check.span) == ("other-reading", (3, 10))
    assert check.reason == "a point may separate thousands, and a comma decimals"


def test_notation_variant_also_applies_to_the_problem():
    assert get_check_codes("So 5x = 2500 and x = 500.", "Solve 5x = 2.500.")[0] != "does-not-follow"


def test_spaced_unit_symbols_are_confirmed():
    assert (
        get_check_codes("120 km / 2 h = 60 km/h")
        == get_check_codes("100 m / 20 s = 5 m/s")
        == get_check_codes("500 g + 1.5 kg = 2 kg")
    )
    assert get_check_codes("120 km / 2 h = 60 km/h") == ["computed"]
