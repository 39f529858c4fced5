import pytest
from gmpy2 import mpq

import symverify as sv
from symverify.algebra.budget import Budget
from symverify.algebra.rounding import RoundingPolicy, matches_rounded_value


@pytest.mark.parametrize(
    ("decimal", "expected_by_default", "expected_with_thresholds"),
    [
        ("0.67", True, False),
        ("0.667", True, True),
        ("0.6666", True, False),
        ("0.66666", True, True),
        ("-0.66666", False, False),
        ("0.66665", False, False),
    ],
)
def test_policy_sets_the_minimum_digit_counts(decimal, expected_by_default, expected_with_thresholds):
    policy = RoundingPolicy(min_rounded_digits=3, min_truncated_digits=5)
    with Budget():
        assert matches_rounded_value(mpq(2, 3), sv.parse(decimal), False) is expected_by_default
        assert matches_rounded_value(mpq(2, 3), sv.parse(decimal), False, policy) is expected_with_thresholds


def test_grade_rejects_a_decimal_that_is_one_full_unit_too_small():
    assert sv.grade("0.12344", "2469/20000").refuted
