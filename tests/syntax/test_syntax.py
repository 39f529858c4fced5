import dataclasses
import pickle

import pytest
import sympy as sp

import symverify as sv
from symverify.syntax import nodes as n
from symverify.syntax.parser_cache import build_parser

x, y, t, c, d, k = sp.symbols("x y t c d k", real=True)
R = sp.Rational


def test_the_grammar_has_no_conflicts():
    assert build_parser(strict=True).options.strict


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12,500", 12500),
        ("12{,}500", 12500),
        (r"1,\!000,\!000", 10**6),
        ("2{,}5", R(5, 2)),
        ("3.5e-7", R(35, 10**8)),
        (r"3\frac{4}{5}", R(19, 5)),
        ("3 1/2", R(7, 2)),
        ("2½", R(5, 2)),
        (r"0.1\overline{6}", R(1, 6)),
        (r"37.5\%", R(3, 8)),
        (r"\$4.50", R(9, 2)),
        (r"\cos 60^\circ", R(1, 2)),
        ("214_5", 59),
        ("1A_{16}", 26),
        ("3:4", R(3, 4)),
        (r"5 \text{ km}", 5),
        ("１２−５", 7),
        (r"\frac12x", x / 2),
        ("1/2x", x / 2),
        ("6 ÷ 1/2", 12),
        ("3 x 4", 12),
        ("3x4", 12),
        ("0.18(300)", 54),
        ("0.(3)", R(1, 3)),
        ("8C2 * 2 + 4P2", 68),
        ("30 % 7", 2),
        ("3 x + 4", 3 * x + 4),
        ("t(t+4)", t * (t + 4)),
        (r"2\left(c + d\right)", 2 * (c + d)),
        ("e^{i\\pi}", -1),
        ("2^3^2", 512),
        ("-x^2", -(x**2)),
        ("x²y³", x**2 * y**3),
        ("3√2", 3 * sp.sqrt(2)),
        (r"\sqrt[3]{-8}", -2),
        ("||x| - 1|", sp.Abs(sp.Abs(x) - 1)),
        ("2|x|y", 2 * sp.Abs(x) * y),
        (r"\binom52 + 3! + {4 \choose 2}", 22),
        (r"\lfloor 7/2 \rfloor + \gcd(12,318) + (17 \bmod 5)", 11),
        (r"\log_2 128 + \log_28", 10),
        (r"\sin 2x \cos y", sp.sin(2 * x) * sp.cos(y)),
        (r"\sin^2 x (1 - y)", sp.sin(x) ** 2 * (1 - y)),
        ("cos π/4", sp.sqrt(2) / 2),
        (r"\tan^{-1} 1", sp.pi / 4),
        ("f(x+1)", sp.Function("f")(x + 1)),
        (r"\sum_{k=1}^{4} k^2 + 1", sp.Sum(k**2, (k, 1, 4)) + 1),
        (r"\int_0^1 x + 1 \, dx", sp.Integral(x + 1, (x, 0, 1))),
        (r"\frac{d}{dx} x^2", sp.Derivative(x**2, x)),
        (r"\lim_{x \to 0^+} 1/x", sp.Limit(1 / x, x, 0, "+")),
        (r"\begin{pmatrix} 1 & 2 \\ 3 & x \end{pmatrix}", sp.ImmutableMatrix([[1, 2], [3, x]])),
        ("(12,102)", sp.Tuple(12, 102)),
        (r"(0, 1) \cup [2, \infty)", sp.Union(sp.Interval.open(0, 1), sp.Interval(2, sp.oo))),
        (
            r"\begin{cases} x & \text{if } x > 0 \\ 0 & \text{otherwise} \end{cases}",
            sp.Piecewise((x, x > 0), (0, True)),
        ),
        ("1 = 2", sp.Eq(1, 2, evaluate=False)),
        ("x != 1", sp.Ne(x, 1)),
    ],
)
def test_parse_converts_to_expected_sympy_object(text, expected):
    assert sv.parse(text).to_sympy() == expected


@pytest.mark.parametrize(
    ("text", "node_type"),
    [
        ("11:05 AM", n.Clock),
        (r"60 \text{ miles/hour}", n.Quantity),
        (r"\text{Total cost}", n.Word),
        ("a_{n+1}", n.Indexed),
        (r"\pm 3", n.PlusMinus),
        (r"0 < x \le 1 \approx y", n.Relation),
        (r"17 \equiv 2 \pmod{5}", n.Relation),
        ("3 | 12", n.Relation),
        (r"\{x \mid |x| < 1\}", n.SetBuilder),
        ("∀x, y: Likes(x, y) ↔ ¬Hates(x, y)", n.Quantified),
        (r"\exists k \in \mathbb{Z}, n = 2k", n.Quantified),
        (r"f(x) = 1 \text{ for all } x \in \mathbb{R}", n.Qualified),
        (r"\begin{align*} a &= 1 \\ b &= 2 \end{align*}", n.Listing),
    ],
)
def test_node_types_round_trip_through_text(text, node_type):
    tree = sv.parse(text)
    assert type(tree) is node_type
    assert [sv.parse(tree.to_text(notation)) for notation in ("plain", "unicode", "latex")] == [tree] * 3


def test_nodes_are_frozen_and_keep_their_spans():
    text = r"2 + \frac{x}{3}"
    tree = pickle.loads(pickle.dumps(sv.parse(text)))
    assert [text[slice(*term.span)] for term in tree.terms] == ["2", r"\frac{x}{3}"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        tree.terms = ()


def test_parse_does_not_simplify():
    assert sv.parse("x/x") == n.Quotient(n.Symbol("x"), n.Symbol("x"))


@pytest.mark.parametrize(
    ("text", "position"), [("1 + * 2", 4), ("(1-5)(2-11", 10), (r"2 + \nope", 4), ("2 3", 2), ("", 0)]
)
def test_parse_error_reports_position(text, position):
    with pytest.raises(sv.ParseError) as error_info:
        sv.parse(text)
    assert error_info.value.position == position
    assert str(error_info.value).endswith("\n  " + " " * position + "^")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("(1 + 2", "a closing bracket"), ("2 + * 3", "a number, a letter, an opening bracket or a sign")],
)
def test_parse_error_lists_expected_tokens(text, expected):
    with pytest.raises(sv.ParseError, match=f"; expected {expected}\n"):
        sv.parse(text)


def test_superscript_sign_may_follow_any_whitespace():
    assert sv.parse("x^\n+").to_text() == sv.parse("x^+").to_text()
