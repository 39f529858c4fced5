"""Test piecewise expressions against an independent reference evaluator."""

import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import load_cases

import symverify as sv

GRID = [Fraction(k, 12) for k in range(-40 * 12, 40 * 12)]


@pytest.mark.parametrize("case", load_cases("pairs.jsonl"), ids=lambda case: case["kind"])
def test_stored_pairs_get_the_expected_verdict(case):
    assert sv.equivalent(case["left"], case["right"]).verdict == ("valid" if case["equivalent"] else "invalid")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("|x - 3| |x - 4|", "|x^2 - 7x + 12|"),
        (r"\max(x, y) + \min(x, y)", "x + y"),
        (r"\max(x, 0)", "(x + |x|)/2"),
        (r"\lfloor x + 2 \rfloor", r"\lfloor x \rfloor + 2"),
        (r"\lceil x \rceil", r"-\lfloor -x \rfloor"),
        (r"\begin{cases} x & x \ge 0 \\ -x & x < 0 \end{cases}", "|x|"),
        (r"\ln|2x|", r"\ln 2 + \ln|x|"),
    ],
)
def test_piecewise_identities_are_confirmed(left, right):
    assert sv.equivalent(left, right)


def _make_leaf_strategy(root, root_distance):
    return st.sampled_from(
        [
            (f"(x - ({root}))", lambda x: x - root),
            (f"((x - ({root}))*(x - ({root + root_distance})))", lambda x: (x - root) * (x - root - root_distance)),
        ]
    )


def _combine_expressions(kind, left, right, boundary):
    """Return the text and function of a combined expression, then those of one of its branches."""
    (left_text, left_function), (right_text, right_function) = left[:2], right[:2]
    branch = left[2:] or left
    return {
        "abs": (f"abs({left_text})", lambda x: abs(left_function(x)), *branch),
        "max": (f"max({left_text}, {right_text})", lambda x: max(left_function(x), right_function(x)), *branch),
        "min": (f"min({left_text}, {right_text})", lambda x: min(left_function(x), right_function(x)), *branch),
        "floor": (
            f"floor({left_text}/30)",
            lambda x: math.floor(left_function(x) / 30),
            f"floor({left_text}/31)",
            lambda x: math.floor(left_function(x) / 31),
        ),
        "sum": (
            f"({left_text} + {right_text})",
            lambda x: left_function(x) + right_function(x),
            f"({branch[0]} + {right_text})",
            lambda x: branch[1](x) + right_function(x),
        ),
        "cases": (
            rf"\begin{{cases}} {right_text} & {boundary} < x < {boundary + 1} "
            rf"\\ {left_text} & \text{{otherwise}} \end{{cases}}",
            lambda x: right_function(x) if boundary < x < boundary + 1 else left_function(x),
            *branch,
        ),
    }[kind]


offsets = st.integers(-30, 30)
leaves = st.tuples(offsets, st.integers(0, 2)).flatmap(lambda pair: _make_leaf_strategy(*pair))
kinds = st.sampled_from(["abs", "max", "min", "floor", "sum", "cases"])
shallow_expressions = st.builds(_combine_expressions, kinds, leaves, leaves, offsets)
piecewise_expressions = shallow_expressions | st.builds(
    _combine_expressions, kinds, shallow_expressions, leaves | shallow_expressions, offsets
)


@settings(max_examples=150)
@given(piecewise_expressions)
def test_no_verdict_is_contradicted_by_a_fine_grid(example):
    left, left_function, right, right_function = example
    check = sv.equivalent(left, right)
    if any(left_function(x) != right_function(x) for x in GRID):
        assert not check
    elif check.refuted:
        x = Fraction(check.counterexample["x"].rstrip("…"))
        assert left_function(x) != right_function(x)
