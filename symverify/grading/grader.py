"""Grade a response's final answer against a gold answer."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from gmpy2 import mpz

from ..algebra.equivalence import IDENTICAL_CHECK
from ..extraction.answer.markers import Answer, find_answer
from ..extraction.multiple_choice import Options, map_options_by_letter, parse_option_letter
from ..forms import Form
from ..guard import call_guarded
from ..limits import MAX_TEXT_CHARS
from ..symbols.assumptions import Assuming
from ..syntax.vocabulary import normalize_characters
from ..verdicts import Check, Code
from .answer_parser import parse_answer as parse_answer
from .judge import UNDECIDED_CODES, AnswerJudgeFunction, apply_judge
from .multiple_choice import compare_choices
from .options import DEFAULT_OPTIONS, GradingOptions
from .text_comparison import compare_answer_texts

Gold = str | int | float

_CORRUPTED_ESCAPE = re.compile(r"[\f\b\a\v]|\t(?=ext|imes|heta|an|frac)|\r(?=ight)")
_ANSWER_MARKER = re.compile(r"\\boxed|\\fbox|####|[aA]nswer|\n")
_SENTENCE = re.compile(r"[A-Z][a-z]* (?:\S+ ){2,}\S+\.$|(?:\S+ ){13}")
_MISSING_VALUES = frozenset({"nan", "NaN", "n/a", "N/A", "NA", "null", "NULL", "TBD", "TODO"})
TEXT_TOO_LONG = Check(Code.TOO_LARGE, f"the text is longer than {MAX_TEXT_CHARS:,} characters")


def grade(
    response: str,
    gold: Gold,
    problem: str | None = None,
    options: Options | None = None,
    *,
    exact: bool = False,
    tolerance: float | None = None,
    form: Form | str | None = None,
    assuming: Assuming = None,
    judge: AnswerJudgeFunction | None = None,
) -> Check:
    """Check whether a response commits to the gold answer.

    No text raises an exception: a bug gives the code "internal-error".

    Args:
        response: A full response, or only its final answer.
        gold: The reference answer: text, a number or a worked solution.
        problem: The problem text.
        options: The options of a multiple-choice problem.
        exact: Whether to reject a rounded decimal for an exact value.
        tolerance: The relative tolerance, in [0, 1).
        form: The required form. By default it is inferred from `problem`.
        assuming: One condition on the variables or several, such as "x > 0" or "n is an integer".
        judge: Called as `judge(problem, gold, answer)` only if the algebra cannot decide. Returns True, False or
            None.

    Returns:
        A `Check` that is truthy if the answer is correct. Its code distinguishes "wrong-answer", "wrong-form",
            "no-answer" and the undecided outcomes.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If `tolerance` is out of range, `form` is unknown, or `assuming` is unreadable or contradictory.
    """
    response, problem = "" if response is None else str(response), problem or ""
    if judge is not None and not callable(judge):
        raise TypeError(f"judge must be callable, such as symverify.programs.AnswerJudge(), not {type(judge).__name__}")
    grading_options = GradingOptions.from_arguments(exact, tolerance, form, assuming)
    return grade_answer(
        response, lambda: find_answer(response, problem), gold, problem, options, grading_options, judge
    )


def grade_answer(
    response: str,
    get_answer: Callable[[], Answer | None],
    gold: Gold,
    problem: str,
    options: Options | None,
    grading_options: GradingOptions = DEFAULT_OPTIONS,
    judge: AnswerJudgeFunction | None = None,
) -> Check:
    """Return the same check as `grade`, calling `get_answer` only if the response's answer is needed.

    Raises TypeError if `problem` or `options` has the wrong type.
    """
    validate_problem(problem, options)
    check = call_guarded(
        "grading the answer", _grade_by_rules, response, get_answer, gold, problem, options, grading_options
    )
    if judge is None or check.answer is None or check.code not in UNDECIDED_CODES:
        return check
    return replace(
        apply_judge(check, judge, problem, extract_gold_text(gold), check.answer), span=check.span, answer=check.answer
    )


def validate_problem(problem: object, options: object) -> None:
    """Raise TypeError unless `problem` is a string or None, and `options` is a collection or None."""
    if problem is not None and not isinstance(problem, str):
        raise TypeError(f"problem must be a string or None, not {type(problem).__name__}")
    if options is not None and not isinstance(options, Collection):
        raise TypeError(f"options must be a sequence, a mapping or None, not {type(options).__name__}")


def _grade_by_rules(
    response: str,
    get_answer: Callable[[], Answer | None],
    gold: Gold,
    problem: str,
    options: Options | None,
    grading_options: GradingOptions,
) -> Check:
    expected = extract_gold_text(gold)
    if max(len(response), len(expected), len(problem)) > MAX_TEXT_CHARS:
        return TEXT_TOO_LONG
    if not expected or expected in _MISSING_VALUES:
        return Check(Code.UNREADABLE_GOLD, "the gold answer is missing")
    answer = Answer((expected,), (0, len(response))) if response.strip() == expected else get_answer()
    if answer is None:
        return Check(Code.NO_ANSWER, "the response commits to no answer")
    check = _compare_extracted_answer(answer, expected, problem, options, grading_options)
    code = Code.WRONG_ANSWER if check.code is Code.NOT_EQUIVALENT else check.code
    return Check(code, check.reason, answer.span, (), answer.display_text, check.counterexample)


def extract_gold_text(gold: object) -> str:
    """Return the answer text in `gold`, which may be a number or a full worked solution, or "" if it is missing."""
    if type(gold) is str and gold.isascii() and gold.isdigit():
        return gold
    if hasattr(gold, "tolist"):  # NumPy's arrays and numbers, as data frames supply them
        gold = gold.tolist()
    if gold is None or gold != gold:  # an empty cell, or NaN
        return ""
    if isinstance(gold, float):
        return str(int(gold)) if gold.is_integer() else repr(float(gold))
    if isinstance(gold, list | tuple):
        return ", ".join(map(extract_gold_text, gold))
    if isinstance(gold, int) and not isinstance(gold, bool):
        return str(mpz(gold))
    text = normalize_characters(str(gold))
    if not text.isprintable():  # restore LaTeX commands that were decoded as escape sequences
        text = _CORRUPTED_ESCAPE.sub(lambda match: "\\" + "fbavtr"["\f\b\a\v\t\r".index(match[0])], text)
    has_marker = (
        _ANSWER_MARKER.search(text) and len(text) <= MAX_TEXT_CHARS and ("\\begin" not in text or "\\boxed" in text)
    )
    answer = find_answer(text) if has_marker else None
    return answer.text if answer else text.strip()


def _compare_extracted_answer(
    answer: Answer, gold: str, problem: str, options: Options | None, grading_options: GradingOptions
) -> Check:
    text = answer.text
    if text == gold and grading_options.form is None:
        return IDENTICAL_CHECK
    if options is None and gold.isdigit() and text.isdigit():
        return compare_answer_texts(gold, text, problem, grading_options)
    may_have_options = options is not None or (problem and (len(gold) < 12 or parse_option_letter(text)))
    choices = map_options_by_letter(options, problem) if may_have_options else {}
    check = compare_choices(gold, text, choices, problem, grading_options)
    if (
        check.code in UNDECIDED_CODES
        and _SENTENCE.match(gold)
        and (embedded_answer := find_answer(gold))
        and embedded_answer.text != gold
    ):
        return _compare_extracted_answer(
            answer, embedded_answer.text, problem, options, grading_options
        )  # a worked solution without a box
    if check or len(answer.components) == 1:
        return check
    if answer.is_hedged and "," not in gold:
        return Check(Code.NO_ANSWER, "the response hedges between several answers")
    if answer.may_include_intermediates and not answer.is_hedged:
        last_check = compare_choices(gold, answer.components[-1], choices, problem, grading_options)
        return last_check if last_check or "," not in gold else check
    return check
