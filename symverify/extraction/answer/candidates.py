"""Decide whether a sentence commits to its best-ranked value, and find the full extent of that value."""

import re
from typing import NamedTuple

from ...syntax.nodes import Span
from ...syntax.unit_names import is_unit_word
from ..delimited_regions import find_math_regions
from ..math_spans import MASK_CHARACTER, mask_formulas
from .question import Question, find_keywords, parse_question, strip_formula_markup
from .ranking import COPULA, MODIFIER_SUFFIX, NEGATION_PREFIX, NUMBER, compile_phrases, select_value


class AnswerCandidate(NamedTuple):
    """The span of a value that may be the final answer."""

    span: Span
    suffix: str = ""
    """Text outside `span` that qualifies the value: a unit, or a direction such as "loss" in "a loss of $20"."""


NO_COMMITMENT = AnswerCandidate((0, 0))
"""The sentinel for a sentence that negates or hedges its value, or only plans to compute it."""


_OPTION_REFERENCE = re.compile(
    r"(?:(?i:\b(?:option|choice|letter))\W{1,4}|选项?\s*\(?|(?:\b(?:is|to|matches|choose|select|pick)|[是为])[ :*]*\("
    r"|\b(?=[B-H]\)? is (?:the )?(?:correct|right|answer))|(?<=[a-z,] )(?=A is (?:the )?(?:correct|right|answer))"
    r"|\b(?:[Ii]t(?:'s| is| must be)|go with|choose|select|pick) \**(?=[A-H]\**(?:\.?$| because| since)))"
    r"([A-J])\b(?!['’])"
)
_NEGATED_OR_MULTIPLE_OPTIONS = re.compile(
    r"(?i:\bnot|n't|\bwrong|\bincorrect|不|错)|(?:\bor|\band|[,和或、]) ?(?i:option |choice )?\(?[A-J]\b"
)
_HEDGE_CUE = compile_phrases(
    rf"maybe perhaps possibly might either (?:i|i'd|i'll|would|my|a|best)_guess "
    rf"(?:could|may)_(?:also\s+)?be(?=\W+?(?:[a-z]+\W+?)?[\d{MASK_CHARACTER}])",
    "可能 也许",
)
_PLAN_CUE = compile_phrases(
    "let_me let's next(?=,|\\s+(?:we|i)\\b) (?:i|we)_will_(?:now|check|try) suppose whether (?:what|how)_about "
    "(?:i|we)_(?:would|will|still)?\\s*(?:need|have)_to"
    "(?=\\s+(?:find|check|calculate|compute|add|subtract|multiply|divide|solve))"
)
_TRIAL_PREFIX = re.compile(
    r"(?i)(?:\b(?:try|trying|test|testing|check|let|consider|assume)(?: the case)?|^\W*(?:now,? )?(?:for|with|when)|试)"
    r"[\s*]*$"
)
_ASSIGNMENT = re.compile(r"[$\\( ]*(?:[a-zA-Z] ?= ?)?-?\d[\d./]*[$\\) ]*")
_CONDITION_CUE = compile_phrases("if", suffix=r"(?!.*, )")
REJECTION_PATTERN = (
    r"(?:(?:the |an? )?(?:wrong|incorrect)|not (?:right|correct|the (?:\w+ )?answer)|an? (?:\w+ )?(?:mistake|trap)"
    r"|(?:false|too (?:large|big|small|high|low|many|few))(?=\W*$))\b"
)
"""The predicate of a sentence that rejects its subject, as in "7 is the wrong answer"."""
_REJECTION_SUFFIX = re.compile(
    rf"(?i)[\s*]*(?:,? which )?(?:is|was|would be|can)(?:(?: ?not|n't| impossible)\b| {REJECTION_PATTERN})"
    r"|[\s*]*(?:does(?: not|n't) (?:work|satisfy)|[a-z]+ (?:is|are|would)(?: not|n't)(?: be)? enough)\b"
)
_MODIFIER_PREFIX = re.compile(
    r"""\b(?:at\ (?:least|most)|up\ to|between|under|above|below|(?:more|less|fewer|greater|smaller|larger)\ than
        |upwards?\ of|in\ excess\ of|twice|thrice|double|triple|half|log|root|exceeds?
        |(?:half|thirds?|fourths?|fifths?|quarters?|root|square|cube|percent|reciprocal|inverse|multiples?|factors?
            |divisors?|powers?)\ of)[\s*]*$|(?:大于|小于|至少|至多|超过)\s*$|%\ of\ $""",
    re.IGNORECASE | re.VERBOSE,
)
_DIRECTION_WORDS = r"(?:increase|decrease|profit|loss|gain|rise|fall|drop|reduction|surplus|deficit)"
_DIRECTION_PREFIX = re.compile(
    rf"""\b(?:(?P<named>{_DIRECTION_WORDS})[sd]?\ (?:of|by|is)|(?P<loss>los[et])s?
      | (?P<increase>rose|risen|gr[eo]w[sn]?|gained|climbed|up)\ by
      | (?P<decrease>fell|fallen|dropped|declined|reduced|shr[aiu]nks?|down)\ by)\ $""",
    re.IGNORECASE | re.VERBOSE,
)
# A bound such as "at least 5" is an answer only if the question requests that kind of bound.
_BOUND_AND_QUESTION_CUES = (
    (
        compile_phrases("at_least", "至少", r"[\s*]*$"),
        compile_phrases("least minimum fewest smallest must need*", "至少 最少 最小"),
    ),
    (
        compile_phrases("at_most up_to", "至多", r"[\s*]*$"),
        compile_phrases("most maximum greatest largest can", "至多 最多 最大"),
    ),
)
_VALUE_SUFFIX = re.compile(
    rf"""\ (?:and\ (?:a|one|two|three)[-\ ](?:half|thirds?|quarters?)|below\ zero|out\ of\ \d+(?=\W*$)
        |(?:ten|hundred|thousand)ths|thirds|fourths|fifths|halves|{_DIRECTION_WORDS}
        |(?:to\ the\ |due\ )?(?:north|south|east|west)
        |(?:higher|lower|more|less|fewer|larger|smaller|faster|slower|longer|shorter|older|younger|earlier|later)
            (?=\W*$|\ than\ [a-zA-Z])
        |(?:anti|counter)?-?clockwise|Celsius|Fahrenheit)\b""",
    re.VERBOSE,
)
_UNIT = re.compile(r"(?: per |/| ?)(?:(?:square|cubic) |平方|立方)?([a-zA-ZΩµ]+|[\u4e00-\u9fff]{1,2})(?:\^-?\d|[²³])?")
_RANGE_END, _NOUN = re.compile(r"\d-\d+$"), re.compile(r" [a-z]{3,}s\b")
_SUBUNIT_QUANTITY = re.compile(
    r"(?: and)? \d+ (?:minutes|seconds|inches|ounces|cents)\b|(?:(?<=day)|(?<=days))(?: and)? \d+ hours\b"
)
_LAST_SIDE = re.compile(
    r"=[\s*]*(?P<side>-?(?:\\?\$)?\s*\d[\d,.]*(?:/\d+)?(?:\\?%)?(?:(?:\s|\\[ ,;])*\\text\{[^{}\d]*\})?)[\s.]*$"
)
_TEXT_OR_COMMAND = re.compile(r"\\text\w*\{[^{}]*\}|\\[a-zA-Z]+|\bx(?= \W?\d)")
_VARIABLE = re.compile(r"(?<![a-zA-Z])[a-zA-Z](?![a-zA-Z0-9])")
_STATEMENT_SEPARATOR = re.compile(r"\band\b|, |;|[和、]")
_PREDICATE_NAME = re.compile(r"\b(?:is|was|be) (?:the |an? )?([A-Z][a-z]+(?: [A-Z][a-z]+)?|[a-z]+(?: [a-z]+)?)[\s*]*$")
_SUBJECT_NAME = re.compile(r"\W*(?:(?:So|Thus|Therefore|Hence),? )?(?!The|It|He|She|This|That|We)([A-Z][a-z]+) [a-z]")
_NAME_QUESTION = re.compile(r"(?i)\b(?:who|which|what (?:day|shape|colou?r|kind|type|month))\b[^.?]*\?\s*$")


def find_selected_name(text: str, span: Span, problem: str) -> AnswerCandidate | None:
    """Return the option letter or name that the sentence at `span` selects, or None.

    Examples are "which is option (C)" and "the fastest is Priya". Return `NO_COMMITMENT` if the selection is negated,
    hedged or ambiguous.
    """
    sentence = text[span[0] : span[1]]
    if option_matches := list(_OPTION_REFERENCE.finditer(sentence)):
        if len({match[1] for match in option_matches}) > 1 or _NEGATED_OR_MULTIPLE_OPTIONS.search(
            sentence, max(0, option_matches[0].start() - 12)
        ):
            return NO_COMMITMENT
        return AnswerCandidate((span[0] + option_matches[0].start(1), span[0] + option_matches[0].end(1)))
    question_match = _NAME_QUESTION.search(problem[-200:])
    name_match = _PREDICATE_NAME.search(sentence)
    if name_match and not (
        name_match[1][0].isupper()
        or (question_match and not name_match[1].endswith("est") and "the " not in name_match[0])
    ):
        name_match = None
    if not name_match and question_match and question_match[0].lower().startswith("who"):
        name_match = _SUBJECT_NAME.match(sentence)
    if not name_match or (not question_match and NUMBER.search(sentence)):
        return None
    is_uncommitted = re.search(r"\b(?:not|or)\b|n't", sentence) or _HEDGE_CUE.search(sentence)
    return (
        NO_COMMITMENT
        if is_uncommitted
        else AnswerCandidate((span[0] + name_match.start(1), span[0] + name_match.end(1)))
    )


def find_concluded_value(text: str, span: Span, problem: str, follows_label: bool) -> AnswerCandidate | None:
    """Return the value that the sentence at `span` concludes, `NO_COMMITMENT`, or None if it has no value.

    `follows_label` is whether the sentence follows a label such as "The answer is".
    """
    offset, sentence, question = span[0], text[span[0] : span[1]], parse_question(problem)
    masked_sentence = mask_formulas(sentence)
    if not (selection := select_value(text, span, masked_sentence, question, follows_label)):
        return None
    value, clause_start = selection
    start, end = value.start + value.is_parenthetical, value.end - value.is_parenthetical
    clause_prefix = masked_sentence[clause_start:start]
    if NEGATION_PREFIX.search(masked_sentence[max(0, start - 100) : start]) or _REJECTION_SUFFIX.match(
        masked_sentence, end
    ):
        return NO_COMMITMENT
    if (
        _HEDGE_CUE.search(masked_sentence, max(0, clause_start - 20), end)
        or _PLAN_CUE.search(clause_prefix)
        or _CONDITION_CUE.search(clause_prefix)
        or (_ASSIGNMENT.fullmatch(sentence, start, end) and _TRIAL_PREFIX.search(masked_sentence, 0, start))
    ):
        return NO_COMMITMENT
    if (_MODIFIER_PREFIX.search(clause_prefix) and not _is_requested_bound(clause_prefix, question)) or (
        follows_label and _is_modified_by_suffix(masked_sentence, (start, end), question)
    ):
        return AnswerCandidate(span) if follows_label else NO_COMMITMENT  # after a label, the full phrase is the answer
    value_end = _extend_value_end(masked_sentence, end)
    start, result_end = _find_calculation_result(sentence, (start, end), question) or (start, end)
    if result_end < end:  # a closing delimiter separates the result from its unit, as in "$3 + 4 = 7$ hours"
        return AnswerCandidate((offset + start, offset + result_end), sentence[end:value_end].strip())
    start -= len("negative ") * clause_prefix.lower().endswith("negative ")
    direction_match = (
        _DIRECTION_PREFIX.search(clause_prefix) if MASK_CHARACTER not in masked_sentence[start:end] else None
    )
    direction_word = "" if not direction_match else direction_match["named"] or direction_match.lastgroup or ""
    return AnswerCandidate((offset + start, offset + value_end), direction_word)


def _find_calculation_result(sentence: str, span: Span, question: Question) -> Span | None:
    """Return the span of the last side of the calculation at `span`, or None if the whole equation is the value.

    "3 + 4 = 7 pens" commits to 7. So does "the number of pens is 2k = 7" if `question` requests a quantity, and
    "a = 3 and a + b = 7" if it requests a + b.
    """
    start, end = span
    regions = find_math_regions(sentence[start:end])
    content_end = start + regions[-1].inner_end if regions and start + regions[-1].end == end else end
    if not (side_match := _LAST_SIDE.search(sentence, start, content_end)):
        return None
    left_text = sentence[start : side_match.start()]
    sides = _TEXT_OR_COMMAND.sub(" ", left_text).split("=")
    if re.search(r"\bor\b|或", left_text):
        return None
    if not regions and "\\" not in left_text and not _VARIABLE.search(" ".join(sides)):
        return side_match.span("side")
    subjects = [strip_formula_markup(part.partition("=")[0]) for part in _STATEMENT_SEPARATOR.split(left_text)]
    is_exact = "." not in side_match["side"] or "\\text" in left_text  # 1/3 = 0.33 commits to the fraction
    is_requested = subjects[-1] == question.requested_formula and subjects[-1] not in subjects[:-1]
    if is_exact and is_requested and len("".join(subjects)) > 1:  # a lone "x = 3" keeps its label
        return side_match.span("side")
    if not question.requests_quantity or any(map(_STATEMENT_SEPARATOR.search, sides[1:])):
        return None
    last_operand = _STATEMENT_SEPARATOR.split(sides[-1])[-1]
    # With one variable, the equation is unsolved unless the sentence equates it with the requested quantity.
    is_result = len(set(_VARIABLE.findall(last_operand))) != 1 or (
        COPULA.search(sentence, max(0, start - 25), start) and find_keywords(sentence) & question.keywords
    )
    return side_match.span("side") if is_result and is_exact and re.search(r"[\d+]", last_operand) else None


def _is_modified_by_suffix(masked_sentence: str, span: Span, question: Question) -> bool:
    """Return whether the value at `span` is in a phrase such as "7 more than x" that `question` does not ask for."""
    suffix_match = MODIFIER_SUFFIX.match(masked_sentence, span[1])
    is_requested = suffix_match and "than" in suffix_match[0] and suffix_match[0].split()[0] in question.text
    return bool(suffix_match) and not (is_requested and len(masked_sentence[: span[0]].split()) > 1)


def _is_requested_bound(clause_prefix: str, question: Question) -> bool:
    return any(
        bound_cue.search(clause_prefix) and question_cue.search(question.text)
        for bound_cue, question_cue in _BOUND_AND_QUESTION_CUES
    )


def _extend_value_end(masked_sentence: str, end: int) -> int:
    """Return `end` advanced past the value's unit, scale word and other suffixes."""
    if _RANGE_END.search(masked_sentence, max(0, end - 12), end) and (noun_match := _NOUN.match(masked_sentence, end)):
        end = noun_match.end()  # "3-5 apples" is a range, and "3-5" a difference
    while True:
        suffix_match = _VALUE_SUFFIX.match(masked_sentence, end)
        if not suffix_match and (unit_match := _UNIT.match(masked_sentence, end)):
            unit_name = (
                unit_match[1][:1] if not unit_match[1].isascii() and not is_unit_word(unit_match[1]) else unit_match[1]
            )
            if (
                unit_name != "in"
                and is_unit_word(unit_name)
                and not (unit_name in "Aa" and masked_sentence[unit_match.end() :].strip())
            ):
                end = unit_match.end() - len(unit_match[1]) + len(unit_name)
                end = subunit_match.end() if (subunit_match := _SUBUNIT_QUANTITY.match(masked_sentence, end)) else end
                continue
        if not suffix_match:
            return end
        end = suffix_match.end()
