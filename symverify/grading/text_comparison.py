"""Comparison of an answer's text with a gold's text, under each supported notation."""

import re
from contextlib import suppress

from ..algebra.budget import run_with_budget
from ..algebra.equivalence import IDENTICAL_CHECK, make_not_equivalent_check, make_parse_error_check, require_all_checks
from ..extraction.notation_variants import DECIMAL_COMMA_NOTATION
from ..symbols.table import build_symbol_table
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..verdicts import Check, Code
from .answer_parser import parse_answer, split_numbered_parts
from .comparison import AnswerComparison
from .form_requirements import check_required_form
from .options import DEFAULT_OPTIONS, GradingOptions
from .text_answers import normalize_words

DECIMAL_COMMA_REASON = "a decimal comma, or points for thousands"
_MARKUP = re.compile(r"\*\*|[$\s]|\\[,;! ]|\\(?:left|right)\b|(?<=\\)[dt](?=frac)")
_SPACED_DIGITS = re.compile(r"\d\s+\d")
_INTEGER = re.compile(r"-?(?:0|[1-9]\d{0,50})")
_SINGLE_AMOUNT = re.compile(r"[^\d,({\[]{0,20}\d[\d ]{0,20}[.,][\d.,]{1,40}(?:[^\d,]{0,30}[23]?\W{0,3})")
_DECIMAL_COMMA = re.compile(r",(?:\d\d?|\d{4,})(?!\d)|(?<![\d.])0,\d")
_ACCOUNTING_NEGATIVE = re.compile(r"\(\$?(\d[\d.,]*)\)")
_PENCE = re.compile(r"(\d+) ?p")
_GROUPED_THOUSANDS = re.compile(r"\$?-?\d{1,3}(?:,[1-9]\d\d)+\$?")
_PROSE_WORD = re.compile(r"(?<![\\a-zA-Z])[^\W\d_]{3}|[\u4e00-\u9fff]")
_FORMULA_SYNTAX = re.compile(r"[\^_()\[\]]|\\(?!text|math)|\d[.,:]\d")


def compare_answer_texts(
    gold: str, answer: str, problem: str = "", grading_options: GradingOptions = DEFAULT_OPTIONS
) -> Check:
    """Return the check of the text `answer` against `gold`. A parse error gives an undecided check."""
    if grading_options.form is None:
        if grading_options.tolerance is None and _INTEGER.fullmatch(gold) and _INTEGER.fullmatch(answer):
            return IDENTICAL_CHECK if int(gold) == int(answer) else make_not_equivalent_check(f"{answer} is not {gold}")
        if _MARKUP.sub("", gold) == _MARKUP.sub("", answer) and not _SPACED_DIGITS.search(f"{gold};{answer}"):
            return IDENTICAL_CHECK
    if (multipart_check := _compare_numbered_parts(gold, answer, problem, grading_options)) is not None:
        return multipart_check
    trees = []
    for text in (gold, answer):
        try:
            trees.append(parse_answer(text))
        except ParseError as error:
            if _have_same_words(gold, answer):
                return IDENTICAL_CHECK
            return (
                make_parse_error_check(error)
                if trees
                else Check(Code.UNREADABLE_GOLD, f"the gold answer cannot be read: {error.reason}")
            )
    check = run_with_budget(_compare_trees, *trees, problem, grading_options)
    if check or check.code is Code.WRONG_FORM:
        return check
    if _have_same_words(gold, answer):
        return IDENTICAL_CHECK
    alternative_check = _compare_notation_variants(gold, answer, problem, grading_options)
    return check if alternative_check is None else alternative_check


def _compare_trees(gold: n.Node, answer: n.Node, problem: str, grading_options: GradingOptions) -> Check:
    symbol_table = build_symbol_table(problem, grading_options.assumptions)
    check = AnswerComparison(symbol_table, grading_options, problem).compare_answers(gold, answer)
    if (
        check
        and (problem or grading_options.form)
        and not (form_check := check_required_form(gold, answer, problem, grading_options.form))
    ):
        return form_check
    return check


def _are_equivalent(gold: str, answer: str, problem: str, grading_options: GradingOptions) -> bool:
    with suppress(ParseError):
        return bool(run_with_budget(_compare_trees, parse_answer(gold), parse_answer(answer), problem, grading_options))
    return False


def _compare_numbered_parts(gold: str, answer: str, problem: str, grading_options: GradingOptions) -> Check | None:
    """Compare answers to parts (a), (b), ... in order. Return None if that comparison does not apply."""
    sides = [split_numbered_parts(gold), split_numbered_parts(answer)]
    if not any(sides):
        return None
    for index, text in enumerate((gold, answer)):
        with suppress(ParseError):
            if not sides[index]:
                tree = parse_answer(text)
                sides[index] = (
                    [str(component) for component in tree.children()]
                    if isinstance(tree, n.Listing | n.Logic)
                    else [text]
                )
    if len(sides[0]) != len(sides[1]):
        joined_texts = [", ".join(components) for components in sides]
        return (
            compare_answer_texts(joined_texts[0], joined_texts[1], problem, grading_options)
            if all(sides) and not any(map(split_numbered_parts, joined_texts))
            else None
        )
    return require_all_checks(
        compare_answer_texts(expected, actual, "", grading_options) for expected, actual in zip(*sides, strict=True)
    )


def _have_same_words(gold: str, answer: str) -> bool:
    return (
        bool(_PROSE_WORD.search(gold))
        and not _FORMULA_SYNTAX.search(gold + answer)
        and normalize_words(gold) == normalize_words(answer)
    )


def _compare_notation_variants(gold: str, answer: str, problem: str, grading_options: GradingOptions) -> Check | None:
    """Return a check if the texts agree under another notation, or else None.

    For example, brackets may denote a negative, and a comma may separate a list or be the decimal point.
    """
    if (accounting_match := _ACCOUNTING_NEGATIVE.fullmatch(gold)) and _are_equivalent(
        f"-{accounting_match[1]}", answer, problem, grading_options
    ):
        return Check(Code.AMBIGUOUS, f"they agree only if the brackets of {gold} mean a negative, as in accounts")
    if _GROUPED_THOUSANDS.fullmatch(gold) and _are_equivalent(
        gold.replace(",", ", "), answer, problem, grading_options
    ):
        return Check(Code.AMBIGUOUS, f"they agree only if the gold {gold} is a list")
    if (
        "£" in gold
        and (pence_match := _PENCE.fullmatch(answer))
        and _are_equivalent(gold, f"{pence_match[1]} pence", problem, grading_options)
    ):
        return Check(Code.COMPUTED, "they are the same amount")
    if (
        ":" in gold
        and " to " in answer
        and _are_equivalent(gold, answer.replace(" to ", " : "), problem, grading_options)
    ):
        return Check(Code.COMPUTED, "they are the same ratio")
    normalized_gold, normalized_answer = (
        DECIMAL_COMMA_NOTATION.normalize_text(text) if _SINGLE_AMOUNT.fullmatch(text) else text
        for text in (gold, answer)
    )
    for original_text, pair in ((answer, (gold, normalized_answer)), (gold, (normalized_gold, answer))):
        if pair != (gold, answer) and _are_equivalent(*pair, problem, grading_options):
            if (original_text is answer and _DECIMAL_COMMA.search(answer)) or re.match(r"[$ ]*-?0,\d\d", original_text):
                return Check(Code.COMPUTED, "they agree, with the comma as a decimal point")
            side_name = "the answer" if original_text is answer else "the gold"
            return Check(Code.AMBIGUOUS, f"they agree only if {side_name} {original_text} has {DECIMAL_COMMA_REASON}")
    return None
