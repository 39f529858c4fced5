"""Compare enclosures of seeded random expressions with SymPy's and mpmath's values."""

import random

import mpmath
import pytest
import sympy as sp

import symverify as sv
from symverify.algebra.arithmetic import approximate_rational
from symverify.algebra.budget import Budget, EvaluationError
from symverify.algebra.evaluation import evaluate_expression

mp = mpmath.mp.clone()
LEAVES = {
    "2": lambda: mp.mpf(2),
    "-3": lambda: mp.mpf(-3),
    "7/5": lambda: mp.mpf(7) / 5,
    "e": lambda: +mp.e,
    "1 + 2i": lambda: mp.mpc(1, 2),
    "10^{40}": lambda: mp.mpf(10) ** 40,
    "10^{-40}": lambda: mp.mpf(10) ** -40,
}
OPERATIONS = {
    "({0}) + ({1})": lambda a, b: a + b,
    "({0}) * ({1})": lambda a, b: a * b,
    "({0}) / ({1})": lambda a, b: a / b,
    "(({0}) + 10^{{60}} pi) - 10^{{60}} pi": lambda a, b: a,
    "sqrt(10^{{80}} + ({0})) - 10^{{40}}": lambda a, b: mp.sqrt(10**80 + a) - 10**40,
    "sqrt({0})": lambda a, b: mp.sqrt(a),
    "sqrt(-5 - abs({0}) i)": lambda a, b: mp.sqrt(-5 - abs(a) * 1j),
    "ln(-1 + abs({0}) i)": lambda a, b: mp.log(-1 + abs(a) * 1j),
    "abs({0})": lambda a, b: abs(a),
    "sin(abs({0}))": lambda a, b: mp.sin(abs(a)),
    "arctan(abs({0}))": lambda a, b: mp.atan(abs(a)),
    "exp(i abs({0}))": lambda a, b: mp.exp(1j * abs(a)),
}


def generate_expression(generator, depth):
    """Return the text of a random constant, and its value in mpmath."""
    if depth == 0:
        text = generator.choice(list(LEAVES))
        return text, LEAVES[text]()
    template = generator.choice(list(OPERATIONS))
    texts, values = zip(*(generate_expression(generator, depth - 1) for _ in range(2)), strict=True)
    return template.format(*texts), OPERATIONS[template](*values)


def evaluate_to_mpmath(text):
    with Budget():
        value = evaluate_expression(sv.parse(text))
        parts = [approximate_rational(part) for part in (value.real, value.imag)]
    return mp.mpc(*(mp.mpf(int(part.numerator)) / int(part.denominator) for part in parts))


@pytest.mark.parametrize("seed", range(4))
def test_constants_agree_with_mpmath_and_sympy(seed):
    generator = random.Random(seed)
    with mp.workdps(600):
        for index in range(40):
            text, expected = generate_expression(generator, 3)
            actual = evaluate_to_mpmath(text)
            assert abs(actual - expected) <= abs(expected) * 1e-40 + mp.mpf(10) ** -400, text
            assert sv.equivalent(text, f"({text}) + 10^{{-250}}").refuted, text
            assert sv.equivalent(text, f"(({text}) + sqrt(2)) - sqrt(8)/2"), text
            if index % 10 == 0:
                sympy_value = complex(sp.N(sv.parse(text).to_sympy(), 300, maxn=1000))
                assert abs(actual - sympy_value) <= abs(sympy_value) * 1e-12 + 1e-200, text


@pytest.mark.parametrize("seed", range(6))
def test_integrals_agree_with_mpmath_between_breakpoints(seed):
    generator = random.Random(seed)
    a, b = generator.randint(1, 5), generator.randint(2, 7)
    text, function = [
        (f"|x - {a}/{b}| cos({b}x)", lambda x: abs(x - mp.mpf(a) / b) * mp.cos(b * x)),
        (f"sqrt(|{b}x - {a}|)", lambda x: mp.sqrt(abs(b * x - a))),
        (f"ln(-1 + i({b}x - {a}))", lambda x: mp.log(mp.mpc(-1, b * x - a))),
    ][seed % 3]
    with mp.workdps(30):
        expected = mp.quad(function, [-1, mp.mpf(a) / b, 3])
        assert abs(evaluate_to_mpmath(rf"\int_{{-1}}^3 {text} \, dx") - expected) < 1e-20


@pytest.mark.parametrize("seed", range(24))
def test_series_agree_with_direct_summation(seed):
    generator = random.Random(seed)
    a, b = generator.randint(2, 60), generator.randint(2, 9)
    text, term = [
        (f"(-{a})^n / n!", lambda n: mp.mpf(-a) ** n / mp.factorial(n)),
        (f"n^{b} sin({a}n) / ({b}^n + n)", lambda n: n**b * mp.sin(a * n) / (mp.mpf(b) ** n + n)),
        (f"(n!)^2 / (2n + {b})!", lambda n: mp.factorial(n) ** 2 / mp.factorial(2 * n + b)),
        (f"{a}^n / n^n", lambda n: (mp.mpf(a) / n) ** n),
        (f"{b}^{{{a}n - n^2}}", lambda n: mp.mpf(b) ** (a * n - n * n)),
        (f"1 / (n^2 + {a})^{b}", None),
    ][seed % 6]
    with mp.workdps(90 if term else 30):
        expected = mp.fsum(map(term, range(1, 400))) if term else mp.nsum(lambda n: (n * n + a) ** -b, [1, mp.inf])
        assert abs(evaluate_to_mpmath(rf"\sum_{{n=1}}^\infty {text}") - expected) < abs(expected) * 1e-12


@pytest.mark.parametrize(
    "term", ["n! / 1000^n", "2^{n^2} / 10^{90n}", "(-1)^n", "2^{-n} + 10^{-200}", "1.001^n / n^{60}"]
)
def test_divergent_series_with_small_early_terms_has_no_value(term, monkeypatch):
    monkeypatch.setattr("symverify.algebra.evaluation.call_solver", lambda *call: None)
    with pytest.raises(EvaluationError):
        evaluate_to_mpmath(rf"\sum_{{n=1}}^\infty ({term})")
