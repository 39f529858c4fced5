import doctest
import inspect
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import pytest
import sympy as sp

from symverify import math_verify as compat_module
from symverify.math_verify import ExprExtractionConfig, StringExtractionConfig, math_metric, parse, verify


def test_documentation_examples_pass():
    text = (Path(__file__).parents[1] / "docs/math-verify.md").read_text("utf-8").replace("```", "")
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "page", "page", 0))
    assert (result.failed, bool(result.attempted)) == (0, True)


def test_signatures_match_math_verify():
    reference_module = pytest.importorskip("math_verify")
    for name in reference_module.__all__:
        compat_member, reference_member = getattr(compat_module, name), getattr(reference_module, name)
        parameter_names = [[*inspect.signature(member).parameters] for member in (compat_member, reference_member)]
        assert parameter_names[0] == parameter_names[1], name
        if inspect.isclass(compat_member) and name != "LatexExtractionConfig":  # its normalization is ignored
            assert asdict(compat_member()) == asdict(reference_member()), name
    anchored_configs = [reference_module.LatexExtractionConfig(try_extract_without_anchor=False)]
    assert (
        parse("She has 3.", anchored_configs),
        parse("Answer: B", [reference_module.StringExtractionConfig()])[0],
    ) == ([], "b")


@pytest.mark.parametrize(
    ("gold", "response", "expected"),
    [
        (r"${1,3} \cup {2,4}$".replace("{", r"\{").replace("}", r"\}"), r"$\{1,2,3,4\}$", True),
        (r"\frac{\sqrt{2}}{2}", r"Hence $\boxed{1/\sqrt2}$.", True),
        ("She has 3 + 4 = 7 left.\n#### 7", "The answer is 7", True),
        ("So she has 7 apples.", r"\boxed{7}", True),
        ("$1 < x < 2$", r"\boxed{(1, 2)}", True),
        (72, "72.0", True),
        ("1, 2", r"\boxed{2}", False),
        ("all real numbers except 3", r"\boxed{3}", False),
        ("1/2", "0.7", False),
        ("0.0000001", "0.0000002", False),
        ("7", r"<think>It is \boxed{7}", False),
        ("7", r"\boxed{9^{9^{9^{9^{9.5}}}}}", False),
        ("7", None, False),
        (float("nan"), "nan", False),
    ],
)
def test_verdicts_from_any_thread_and_after_pickling(gold, response, expected):
    with ThreadPoolExecutor(1) as executor:
        parsed = pickle.loads(pickle.dumps(list(executor.map(parse, (gold, response)))))
        assert executor.submit(verify, *parsed).result() is expected


def test_parsed_value_substitutes_for_a_sympy_object():
    value, text = parse(r"The answer is $\frac{3}{4}$")
    assert (float(value), str(value), text, value.is_rational) == (0.75, "3/4", r"\frac{3}{4}", True)
    assert value == sp.S(value) == sp.Rational(3, 4) and parse("12")[0] == 12 == int(parse("12")[0])
    assert Counter(parse(text)[0] for text in ("3/4", r"\boxed{\dfrac34}", "1")).most_common(1) == [(value, 2)]
    assert str(parse(r"\boxed{does not exist}")[0]) == "does not exist"


def test_verify_accepts_sympy_objects_lists_and_rounding():
    x = sp.Symbol("x")
    assert verify(sp.Rational(1, 3), 0.333333) and verify((x + 1) ** 2, parse("$x^2+2x+1$")[0])
    assert verify(["5", "6"], parse("6")) and verify(parse("5") + parse("6"), "6") and not verify([], [])
    assert [verify(parse("2.71"), parse("2.74"), decimal_places) for decimal_places in (1, 2, 6)] == [
        True,
        False,
        False,
    ]
    assert not verify(parse("2.71"), parse("9^{9^{9^{9.5}}}"), 1)


def test_string_extraction_and_fallback_modes():
    string_configs = [StringExtractionConfig()]
    assert [parse(f"The answer is {answer}.", string_configs)[:1] for answer in ("(C)", "E", "7")] == [["c"], [], []]
    assert verify(parse("C", string_configs), parse(r"\boxed{\text{C}}", string_configs))
    assert str(parse("Answer: 7", [*string_configs, ExprExtractionConfig()], "no_fallback")) == "[7]"
    assert [len(parse(r"\boxed{3 + / 4}", fallback_mode=mode)) for mode in ("first_match", "no_fallback")] == [2, 0]


def test_math_metric_returns_score_and_extracted_answers():
    assert math_metric()([r"\boxed{4}"], ["It is 5.", "It is 4."]) == (1, (["4", "4"], ["5", "5", "4", "4"]))
    with pytest.raises(ValueError, match="gold"):
        math_metric()([""], ["4"])


def test_parsed_values_support_arithmetic_and_ordering():
    three, half = parse("$3$")[0], parse("$1/2$")[0]
    assert (three + 1, 1 - three, three / half, 2**three, abs(-three), round(three / 7)) == (4, -2, 6, 8, 3, 0)
    assert half < three <= 3 < 4 * three
    assert sorted([three, half]) == [half, three]
