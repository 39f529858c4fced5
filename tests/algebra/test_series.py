import pytest

import symverify as sv
from symverify.algebra import evaluation


@pytest.fixture
def solver_calls(monkeypatch):
    """Record the solver calls, and return no value for each."""
    calls = []
    monkeypatch.setattr(evaluation, "call_solver", lambda *call: calls.append(call))
    return calls


@pytest.mark.parametrize(
    ("series", "value"),
    [
        (r"\sum_{n=1}^{\infty} \frac{1}{n^2}", r"\frac{\pi^2}{6}"),
        (r"\sum_{n=1}^{\infty} \frac{2n+1}{n(n+1)(n+2)}", "5/4"),
        (r"\sum_{k=0}^{\infty} (\frac{1}{4k+1} - \frac{1}{4k+3})", r"\pi/4"),
        (r"\sum_{n=1}^{\infty} \frac{1}{n(n+1)} - 1", "0"),
        (r"\prod_{n=2}^{\infty} \frac{n^3-1}{n^3+1}", "2/3"),
        (r"\prod_{n=1}^{\infty} \frac{4n^2}{4n^2-1}", r"\pi/2"),
        (r"\sum_{n=0}^{\infty} \frac{1}{n!}", "e"),
        (r"\sum_{n=0}^{\infty} \frac{1}{n!} - e", "0"),
        (r"\sum_{n=0}^{\infty} (\frac{7}{8})^n - 8", "0"),
    ],
)
def test_rational_and_fast_series_need_no_solver(series, value, solver_calls):
    assert sv.equivalent(series, value)
    assert sv.equivalent(series, f"{value} + 10^{{-30}}").refuted
    assert not solver_calls


@pytest.mark.parametrize(
    "series",
    [
        r"\sum_{n=1}^{\infty} \frac{1}{n}",
        r"\sum_{n=1}^{\infty} \frac{n}{n+1}",
        r"\sum_{n=1}^{\infty} \frac{1}{(n-3)^2}",
        r"\sum_{n=1}^{\infty} \frac{1}{(n-1000)^2}",
        r"\prod_{n=1}^{\infty} (1 + \frac{1}{n})",
    ],
)
def test_a_series_that_diverges_or_meets_a_pole_has_no_value(series, solver_calls):
    assert sv.equivalent(series, "1").verdict == "unknown"


def test_a_repeated_integral_is_evaluated_once(solver_calls):
    sv.verify([r"$\int_0^1 \ln x \, dx = 2$", r"$3\int_0^1 \ln x \, dx = 6$"])
    assert len(solver_calls) == 1


@pytest.mark.parametrize(
    ("series", "approximation"),
    [
        (r"\sum_{n=1}^\infty e^{-n^2/100}", r"5\sqrt\pi - 1/2"),
        (r"\sum_{n=1}^\infty \frac{1}{n^2+10000}", r"\pi/200 - 1/20000"),
    ],
)
def test_series_differs_from_its_exponentially_close_integral(series, approximation):
    assert sv.equivalent(series, approximation).refuted
