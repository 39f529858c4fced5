import pytest

import symverify as sv


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("(x+1)^2", "x^2+2x+1"),
        ("(a-x)^6000", "(x-a)^6000"),
        (r"\cos^2 x + \sin^2 x", "1"),
        (r"\sqrt{11+6\sqrt2}", r"3+\sqrt2"),
        (r"\binom{n}{k}", r"\binom{n}{n-k}"),
        ("(1+i)^2", "2i"),
        ("(k+m)^2", "k^2 + 2km + m^2"),
        (r"\sum_{k=1}^n k", "n(n+1)/2"),
        (r"\sum_{k=0}^\infty 2^{-k}", "2"),
        (r"\sum_{k=1}^\infty 1/k^2", r"\pi^2/6"),
        (r"\lim_{x \to 0} \frac{\sin x}{x}", "1"),
        ("2x + 4y = 3", "y = 3/4 - x/2"),
        ("x^2 - 5x + 6 = 0", "x = 2 or x = 3"),
        ("x^3 = 2x", r"x = 0 or x = \pm\sqrt2"),
        ("|x| = |y|", "(x-y)(x+y) = 0"),
        ("2^x = 4", "x = 2"),
        ("x^2 < 4", "(-2, 2)"),
        ("|x| > 1", r"(-\infty, -1) \cup (1, \infty)"),
        (r"\{1, 2, 1/2\}", r"\{0.5, 2, 1\}"),
        (r"1 \pm 2", "3, -1"),
        (r"[0, 1] \cup [1, 2)", "[0, 2)"),
        ("(1, 2x)", "(1, x + x)"),
        (r"\begin{pmatrix}1&1\\0&1\end{pmatrix}^2", r"\begin{bmatrix}1&2\\0&1\end{bmatrix}"),
        (r"5 \text{ km}", r"5000 \text{ m}"),
    ],
)
def test_equivalent_pairs_are_confirmed(left, right):
    assert sv.equivalent(left, right)
    assert sv.equivalent(right, left)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("x", r"\sqrt{x^2}"),
        ("|x - 500|", "500 - x"),
        ("(a^b)^c", "a^{bc}"),
        ("0.333333333333333", "1/3"),
        ("e^{-200}", "0"),
        ("X", "x"),
        ("x = y", "x^2 = y^2"),
        ("x > 1", "x >= 1"),
        ("(x^2-4)/(x-2) = 0", "x^2 = 4"),
        ("[0, 1)", "[0, 1]"),
        ("(1, 2)", "(2, 1)"),
        ("1, 2", "1, 2, 3"),
        (r"\begin{pmatrix}1&2\end{pmatrix}", r"\begin{pmatrix}1\\2\end{pmatrix}"),
    ],
)
def test_different_pairs_are_refuted(left, right):
    assert sv.equivalent(left, right).verdict == sv.equivalent(right, left).verdict == "invalid"


def test_the_counterexample_is_the_simplest():
    assert sv.equivalent("(x+3)^2", "x^2+9").counterexample == {"x": "1"}
    assert sv.equivalent("x", r"\sqrt{x^2}").counterexample == {"x": "-1"}


def test_unparsable_or_undecidable_input_is_unknown():
    assert sv.equivalent("1 +", "1").code == "unreadable"
    assert sv.equivalent(r"\tanh(10^6)", "1").verdict == "unknown"


@pytest.mark.parametrize(
    ("before", "after", "assuming", "expected"),
    [
        ("2x = 6", "x = 3", None, "keeps"),
        ("a = b", "a^2 = b^2", None, "gains"),
        ("a = b", "a^2 = b^2", "a >= 0 and b >= 0", "keeps"),
        ("x^2 = x", "x = 1", None, "loses"),
        ("2x = 6", "x = 4", None, "unrelated"),
        ("x(x+1)", "x^2 + x", None, "keeps"),
        ("x =", "x = 1", None, "unknown"),
    ],
)
def test_transitions(before, after, assuming, expected):
    assert sv.transition(before, after, assuming) == expected


@pytest.mark.parametrize(
    ("derivative", "value"),
    [
        (r"\frac{d}{dx}(\sin x)", r"\cos x"),
        (r"\frac{d^2}{dx^2}(x^4)", "12x^2"),
        (r"\frac{d}{dx}(arccot(x))", "-1/(1 + x^2)"),
        (r"\frac{d}{dx}(arcsec(x^2 + 2))", r"2x/((x^2 + 2)\sqrt{(x^2 + 2)^2 - 1})"),
        (r"\frac{d}{dx}(\coth x)", r"1 - (\coth x)^2"),
    ],
)
def test_a_derivative_cancels_against_its_value(derivative, value):
    assert sv.equivalent(f"{derivative} - ({value})", "0")
    assert sv.equivalent(f"{derivative} + ({value})", "0").refuted


def test_none_is_not_a_formula():
    assert (sv.equivalent(None, "1").code, sv.transition(None, "x = 1")) == ("unreadable", "unknown")
