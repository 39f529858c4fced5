import pytest

from symverify import Step
from symverify.risk.model import find_likeliest_error


@pytest.mark.parametrize(
    ("risks", "start_index", "expected_index"),
    [
        ([0.1, 0.3, 0.2], 0, 1),
        ([0.4, 0.6], 0, 0),
        ([1 / 3, 1 / 2, 1.0], 0, 0),
        ([0.9, 1.0, 0.5], 1, 1),
        ([], 0, 0),
    ],
)
def test_each_risk_is_conditional_on_earlier_steps(risks, start_index, expected_index):
    steps = [Step("x = 1", (), (0, 5), risk) for risk in risks]
    assert find_likeliest_error(steps, start_index) == expected_index
