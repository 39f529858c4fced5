import pytest

import symverify as sv
from symverify.algebra import evaluation


@pytest.mark.parametrize(
    ("integral", "value"),
    [
        (r"\int_0^1 x^2 dx", "1/3"),
        (r"\int_0^1 \sqrt{1-x^2} dx", r"\pi/4"),
        (r"\int_{-1}^8 \sqrt[3]{x} dx", "45/4"),
        (r"\int_0^1 \arctan x dx", r"\pi/4 - \ln(2)/2"),
        (r"\int_0^3 \lfloor x \rfloor dx", "3"),
        (r"\int_0^2 \max(x, 1) dx", "5/2"),
        (r"\int_0^2 \begin{cases} x & 0 \le x < 1 \\ 2 & x \ge 1 \end{cases} dx", "5/2"),
        (r"\int_0^\pi e^{ix} dx", "2i"),
        (r"\int_{-1}^1 \sqrt{-1 + ix} dx", r"\frac{2}{3i}((-1+i)^{3/2} - (-1-i)^{3/2} + 2i)"),
        (r"\int_{-1}^1 \sin^7 x dx", "0"),
        (r"\int_0^\infty e^{-x^2} dx", r"\sqrt\pi/2"),
        (r"\int_1^\infty x e^{-x} dx", "2/e"),
        (r"\int_0^x \cos t dt", r"\sin x"),
    ],
)
def test_bounded_integrand_needs_no_solver(integral, value, monkeypatch):
    monkeypatch.setattr(evaluation, "call_solver", None)
    assert sv.equivalent(integral, value)
    assert sv.equivalent(integral, f"{value} + 10^{{-30}}").refuted


@pytest.mark.parametrize(
    ("integral", "wrong_value"),
    [
        (r"\int_{-1}^1 \frac{1}{x^2} dx", "-2"),
        (r"\int_{-1}^1 \frac{1}{x} dx", "0"),
        (r"\int_0^\pi |e^{ix}| dx", "2"),
        (r"\int_{-1}^1 \sqrt{x} dx", "2/3"),
        (r"\int_0^{100} e^{-x^2} dx", r"\sqrt\pi/2"),
    ],
)
def test_pole_branch_cut_or_truncated_tail_is_not_confirmed(integral, wrong_value):
    assert sv.equivalent(integral, wrong_value).verdict == "unknown"


@pytest.mark.parametrize(
    ("expression", "value", "wrong_value"),
    [
        (r"\int_0^\infty \frac{1}{1+x^2} dx", r"\pi/2", "1.571"),
        (r"\int_0^1 \frac{1}{\sqrt x} dx", "2", "2.001"),
        (r"\int_0^1 \int_0^x xy \, dy \, dx", "1/8", "1/4"),
        (r"\lim_{n \to \infty} (1 + 1/n)^n", "e", "2.718"),
        (r"\sum_{n=1}^\infty \frac{(-1)^{n+1}}{n}", r"\ln 2", "0.69"),
    ],
)
def test_sympy_result_is_used_only_if_the_estimate_agrees(expression, value, wrong_value, monkeypatch):
    assert sv.equivalent(expression, value)
    monkeypatch.setattr(evaluation, "call_solver", lambda *call: sv.parse(wrong_value))
    assert sv.equivalent(expression, wrong_value).verdict == "unknown"
    assert sv.equivalent(expression, value).verdict == "unknown"
