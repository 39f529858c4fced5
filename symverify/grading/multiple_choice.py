"""Comparison of multiple-choice answers, by letter or by content."""

import re

from ..algebra.equivalence import IDENTICAL_CHECK, make_not_equivalent_check
from ..extraction.multiple_choice import parse_multiple_letters, parse_option_letter
from ..forms import Form
from ..symbols.table import build_symbol_table
from ..verdicts import Check, Code
from .options import GradingOptions
from .text_comparison import compare_answer_texts

_OPTIONS_BY_STRICTNESS = (GradingOptions(exact=True, form=Form.ANY), GradingOptions(form=Form.ANY))


def compare_choices(
    gold: str, answer: str, choices: dict[str, str], problem: str, grading_options: GradingOptions
) -> Check:
    """Return the check of `answer` against `gold`, treating a letter in `choices` as equal to its content."""
    gold_letter_set = parse_multiple_letters(gold)
    if gold_letter_set and parse_multiple_letters(answer) and (choices or not (gold + answer).isalpha()):
        return (
            IDENTICAL_CHECK
            if gold_letter_set == parse_multiple_letters(answer)
            else make_not_equivalent_check(f"{answer} is not {gold}")
        )
    if gold_letter_set and gold_letter_set <= choices.keys() and not gold.isalpha():
        contents = ", ".join(choices[letter] for letter in sorted(gold_letter_set))
        return compare_answer_texts(contents, answer, problem, grading_options)
    if not choices:
        parsed_options = parse_option_letter(gold), parse_option_letter(answer)
        if parsed_options[0] and parsed_options[1] and f"({gold})" in problem and gold.islower():
            gold = gold.upper()  # the problem letters its options in lower case
        if (
            parsed_options[1]
            and parsed_options[1][1]
            and not parsed_options[0]
            and parsed_options[1][0] not in gold
            and _starts_with_option_label(answer)
        ):
            answer = parsed_options[1][1]
        if not (parsed_options[0] and parsed_options[1] and not parsed_options[0][1] and parsed_options[0][0] in gold):
            check = compare_answer_texts(gold, answer, problem, grading_options)
            letter = _find_unresolved_letter(gold, answer, problem) if check.refuted else None
            return (
                Check(Code.UNDECIDED, f"{letter} may be an option letter, and no options are given")
                if letter
                else check
            )
        letter, content = parsed_options[1]
        is_option = letter in answer or "(" in answer or (" " in answer and not content)  # "option c", but not c
        return (
            IDENTICAL_CHECK
            if parsed_options[0][0] == letter and is_option
            else make_not_equivalent_check(f"{answer} is not {gold}")
        )
    gold_letters, answer_letters = (
        find_selected_options(gold, choices, problem),
        find_selected_options(answer, choices, problem),
    )
    if not gold_letters and answer_letters and gold_letter_set and gold_letter_set <= choices.keys():
        return make_not_equivalent_check(f"it is only option {min(answer_letters)}, not {gold}")
    if not gold_letters:
        return compare_answer_texts(
            gold, choices[min(answer_letters)] if answer_letters else answer, problem, grading_options
        )
    if answer_letters:
        return (
            Check(Code.SAME, f"both are option {min(gold_letters & answer_letters)}")
            if gold_letters & answer_letters
            else make_not_equivalent_check(f"it is option {min(answer_letters)}, not {min(gold_letters)}")
        )
    return compare_answer_texts(choices[min(gold_letters)], answer, problem, grading_options)


def _find_unresolved_letter(gold: str, answer: str, problem: str) -> str | None:
    """Return the option letter that only one of `gold` and `answer` is, unless it is a variable or a point."""
    for text, other_text in ((gold, answer), (answer, gold)):
        parsed_option = parse_option_letter(text)
        if parsed_option and not parsed_option[1] and (letter := parsed_option[0]) in "ABCDE" and letter in text:
            is_symbol = build_symbol_table(problem).is_mentioned(letter) and not re.search(rf"\b{letter}[).:]", problem)
            if not (is_symbol or parse_option_letter(other_text) or re.search(rf"\b{letter}\b", other_text)):
                return letter
    return None


def _starts_with_option_label(answer: str) -> bool:
    return bool(re.match(r"(?:\\\w+\{|[\s$*])*\(?[A-E]\)", answer))


def find_selected_options(text: str, choices: dict[str, str], problem: str = "") -> set[str]:
    """Return the letters that `text` selects: by letter, or else by content, which several `choices` may share."""
    parsed_option = parse_option_letter(text)
    if parsed_option and parsed_option[0] in choices:
        letter, content = parsed_option
        content_matches = _find_options_by_content(content, choices, problem) if content else set()
        duplicate_letters = {other_letter for other_letter, option in choices.items() if option == choices[letter]}
        return duplicate_letters if letter in content_matches or not content_matches else set()
    return _find_options_by_content(text, choices, problem)


def _find_options_by_content(text: str, choices: dict[str, str], problem: str) -> set[str]:
    for grading_options in _OPTIONS_BY_STRICTNESS:
        if letters := {
            letter for letter, option in choices.items() if compare_answer_texts(option, text, problem, grading_options)
        }:
            return letters
    return set()
