import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import flint
import pytest
from support import load_cases

import symverify as sv


@pytest.mark.parametrize("case", load_cases("numbers.jsonl"), ids=lambda case: case["kind"])
def test_verdict_matches_the_labelled_case(case):
    if "left" in case:
        assert sv.equivalent(case["left"], case["right"]).verdict == ("valid" if case["equivalent"] else "invalid")
    elif "gold" in case:
        assert sv.grade(case["response"], case["gold"]).verdict == ("valid" if case["correct"] else "invalid")
    else:
        expected = None if case["first_error"] < 0 else case["first_error"]
        assert sv.verify(case["steps"], case["problem"]).first_error == expected


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (r"2^{1006}(\sqrt{2^{2010}+2}-2^{1005})", r"2^{1006}\sqrt{2^{2010}+2}-2^{2011}"),
        (r"\lfloor \tanh(200) \rfloor", "0"),
        (r"\lfloor (1+\sqrt2)^{1000} \rfloor", r"(1+\sqrt2)^{1000}+(1-\sqrt2)^{1000}-1"),
        (r"\lfloor \log_2(2^{2023}) \rfloor", "2023"),
        (r"\lfloor 2\sin(\pi/6) \rfloor", "1"),
        (r"\lceil \ln e^5 \rceil", "5"),
        (r"\lfloor 2^{\log_2 5} \rfloor", "5"),
        (r"\lceil 10^{\ln 7 / \ln 10} \rceil", "7"),
        (r"\lfloor (\sqrt2+\sqrt3)^2-2\sqrt6 \rfloor", "5"),
        (r"\sqrt{e^{i\pi}}", "i"),
        (r"e^{-2x^k} / x^{k-1}", r"x^{1-k} e^{-2x^k}"),
        ("(x-p)^2 = q + p^2", r"x - p = \pm\sqrt{q + p^2}"),
        (r"\arcsin(\sin^2 1+\cos^2 1)", r"\pi/2"),
        (r"\sin(10^{200}\pi + 1)", r"\sin 1"),
        (r"\gcd(\ln 64 / (\ln 6 - \ln 3), 4)", "2"),
    ],
)
def test_equal_values_are_confirmed(left, right):
    assert sv.equivalent(left, right)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (r"\pi + 10^{-200}", r"\pi"),
        (r"\tanh(200)", "1"),
        (r"\lfloor 2^{\log_2 5} \rfloor", "4"),
        (r"3^{\log_2 5}", "5"),
        (r"\cos(10^{-300})", "1"),
        (r"\sin(\tan(10^{-100}))", r"\tan(\sin(10^{-100}))"),
        (r"|x + \pi + 10^{-200}|", r"|x + \pi|"),
        (r"x + e^{-1000}", "x"),
        ("x^3 - 3x + 1 > 0", r"x^3 - 3x + 1 \ge 0"),
        (r"x > \pi", r"x > \pi + 10^{-200}"),
        ("e^x = 3", "x = 1"),
        ("(-1)^n", "-1"),
        (r"[e/5, \infty)", "[e/5, e/4)"),
    ],
)
def test_values_with_disjoint_enclosures_are_refuted(left, right):
    assert sv.equivalent(left, right).refuted


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (r"\tanh(10^5)", "1"),
        (r"\operatorname{erf}(100)", "1"),
        (r"\lfloor \ln 2 + \ln 3 - \ln 6 \rfloor", "0"),
        (r"\lfloor \ln 2 + \ln 3 - \ln 6 \rfloor", "-1"),
        (r"\operatorname{sgn}(\sin^2 1 + \cos^2 1 - 1)", "0"),
        (r"\tan(\pi/2)", "1"),
        (r"\max(x, 0) e^{-10^6} + 1", "1"),
    ],
)
def test_open_comparison_floor_or_sign_is_unknown(left, right):
    assert sv.equivalent(left, right).verdict == "unknown"


def test_threads_that_need_different_precisions_do_not_interfere():
    pairs = [(rf"\cosh^2({k}) - \sinh^2({k})", "1") for k in range(1, 400, 8)]
    initial_precision, initial_interval = flint.ctx.prec, sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as executor:
            assert all(executor.map(lambda pair: sv.equivalent(*pair), pairs))
    finally:
        sys.setswitchinterval(initial_interval)
    assert flint.ctx.prec == initial_precision


def test_evaluated_node_can_be_pickled():
    node = sv.parse(r"\sqrt2 + 1")
    assert sv.equivalent(node, r"1 + \sqrt2")
    assert sv.equivalent(pickle.loads(pickle.dumps(node)), r"1 + \sqrt2")


def test_exact_arithmetic_does_not_import_flint():
    script = "import sys, symverify; symverify.verify('x^2 = 9, x = 9^{1/2}', gold=3); print('flint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
