"""Numeric tolerance and rounding for final answers."""

from gmpy2 import mpq

from ..algebra.arithmetic import Value, is_exact, is_finite, is_integer
from ..algebra.evaluation import evaluate_expression, evaluate_extended_real
from ..algebra.rounding import RoundingPolicy, count_decimal_digits, extract_numeral, matches_rounded_value
from ..extraction.answer.question import EXACT_VALUE_REQUEST, ROUNDING_REQUEST
from ..syntax import nodes as n
from ..syntax.numerals import get_last_digit_unit
from ..verdicts import Check, Code
from .options import GradingOptions

_MIN_ROUNDED_DIGITS = 3
_MIN_TRUNCATED_DIGITS = 5
_FLOAT_DIGITS = 15
_FLOAT_ERROR = mpq(1, 2**48)
_DOUBLE_PRECISION_ERROR = mpq(1, 2**51)
_APPROXIMATION_TOLERANCE = mpq(1, 100)


def check_within_tolerance(
    gold: n.Node, answer: n.Node, grading_options: GradingOptions, problem: str = ""
) -> Check | None:
    """Return a "rounded" check if `answer` matches `gold` up to float noise, tolerance or rounding, or else None.

    `problem` determines whether `answer` may be rounded.
    """
    expected = evaluate_extended_real(gold)
    if not is_finite(difference := abs(expected - evaluate_extended_real(answer))):
        return None
    has_float_noise = count_decimal_digits(gold) >= _FLOAT_DIGITS > count_decimal_digits(
        answer
    ) + 1 and extract_numeral(answer)
    if has_float_noise and difference <= abs(expected) * _FLOAT_ERROR:
        return Check(Code.ROUNDED, f"{gold} is {answer}, with floating-point noise")
    if grading_options.tolerance and difference <= abs(expected) * mpq(str(grading_options.tolerance)):
        return Check(Code.ROUNDED, f"{answer} is within {grading_options.tolerance * 100:g}% of {gold}")
    if grading_options.exact:
        return None
    if is_rounded_answer(answer, gold):
        return Check(Code.ROUNDED, f"{gold} is {answer}, rounded")
    if is_rounded_answer(gold, answer) and _is_rounding_allowed(answer, problem):
        return Check(Code.ROUNDED, f"{answer} is {gold}, rounded")
    return None


def _is_rounding_allowed(answer: n.Node, problem: str) -> bool:
    """Return whether the decimal `answer` may stand for an exact gold.

    Unless `problem` requests rounding, 1.00 counts as the integer 1, which may be a guess at a limit.
    """
    if ROUNDING_REQUEST.search(problem):
        return True
    numeral = extract_numeral(answer)
    return not EXACT_VALUE_REQUEST.search(problem) and not (numeral and is_integer(evaluate_expression(numeral[0])))


def _get_numeral_precision(node: n.Node) -> Value:
    scaled_numeral = extract_numeral(node)
    return get_last_digit_unit(scaled_numeral[0].text) * scaled_numeral[1] if scaled_numeral else mpq(0)


def is_rounded_answer(exact: n.Node, decimal: n.Node, min_digits: int = _MIN_ROUNDED_DIGITS) -> bool:
    """Return whether `decimal`, with at least `min_digits` significant digits, is accepted for `exact`.

    Only a fraction or an irrational number may be rounded: `exact` must be neither a decimal nor an integer.
    """
    if (
        not count_decimal_digits(decimal)
        or count_decimal_digits(exact)
        or is_integer(value := evaluate_expression(exact))
    ):
        return False
    policy = RoundingPolicy(min_digits, _MIN_TRUNCATED_DIGITS, _DOUBLE_PRECISION_ERROR)
    return matches_rounded_value(value, decimal, approximate=True, policy=policy)


def is_non_terminating(node: n.Node) -> bool:
    """Return whether the value of `node` has no finite decimal expansion. Raises EvaluationError if it has no value."""
    value = evaluate_expression(node)
    return not is_exact(value) or pow(10, 64, value.denominator) != 0


def is_approximately_equal(exact: n.Node, approximation: n.Node) -> bool:
    """Return whether "`exact` ≈ `approximation`" is acceptable. Raises EvaluationError if either has no value."""
    value, approximate_value = evaluate_expression(exact), evaluate_expression(approximation)
    trailing_zero_count = (
        len(text := str(approximate_value)) - len(text.rstrip("0"))
        if is_integer(approximate_value) and approximate_value
        else 0
    )
    return bool(
        abs(value - approximate_value)
        < max(_get_numeral_precision(approximation) * 10**trailing_zero_count, abs(value) * _APPROXIMATION_TOLERANCE)
    )
