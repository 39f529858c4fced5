"""Collect the values of a sentence, and rank them by what it concludes and what the question asks for."""

import re

from ...syntax.nodes import Span
from ...syntax.number_words import CARDINAL_PATTERN
from ...syntax.unit_names import is_unit_word
from ..math_spans import MASK_CHARACTER, MathSpan, find_math_spans
from ..numbers import NUMERAL
from ..phrases import build_phrase_pattern
from .question import Question, find_keywords


def compile_phrases(english: str, chinese: str = "", suffix: str = "") -> re.Pattern[str]:
    """Return the case-insensitive pattern of `build_phrase_pattern(english, chinese)` followed by `suffix`."""
    return re.compile(f"(?:{build_phrase_pattern(english, chinese)}){suffix}", re.IGNORECASE)


_BOLD = re.compile(r"\*\*([^*\n]+(?:\*[^*\n]+)*)\*\*")
_RESULT_CUE = compile_phrases(
    "equals equal(?:l?ing|l?ed) equal_to which_(?:is|was|would_be) giv(?:es|ing) gave to_get (?:we|i|you)_g[eo]t "
    "result(?:s|ed|ing)_in yield* leaves leaving total(?:s|l?ing|l?ed) a_total_of "
    "(?:comes?|amounts?|(?:add|sum)s?_up)_to (?:find|finding|found|see|conclude|determine|get)(?:_out)?_that "
    "(?:to_find_out)(?=\\s+(?:he|she|they|it|there)\\b) means meaning so(?!\\s+(?:far|that)) "
    "thus therefore hence then but respuesta resposta réponse antwort risposta ответ",
    "= ≈ ∴ therefore 所以 因此 故 得 即 等于 答え 정답 답은",
)
_REASON_CUE = compile_phrases(
    "since because as(?=\\s+(?:he|she|it|they|we|there)\\b) if when given assuming", "因为 由于"
)
_INTRODUCTORY_CLAUSE = re.compile(
    r"(?i)\W*(?:(?:so|thus|therefore|hence|finally|then|however|now|and)\W+)*"
    r"(?:since|because|as|if|when|given|after|with|to|by|out of)\b(?:[^,]|,\d)*, "
)
COPULA = re.compile(
    r"(?:\b(?:is|are|was|were|be|equals?|equal to|get|it's|total of)|[:=≈是为得は은])"
    r"(?: (?:approximately|about|exactly|roughly|only))?[\s$*]*$"
)
_PRECEDING_LIST_ITEMS = re.compile(r"(?:\d+ [a-z]+(?:,|,? and) )+$")  # in "are 3 boys and 2 girls", "are" governs both
_INCIDENTAL_PREFIX = compile_phrases(
    "in for over of on at per after before than to among between with by from the all each every these those his her "
    "their its within during across into using first last next",
    suffix=r"[\s*]*$",
)
NEGATION_PREFIX = re.compile(
    r"""(?:\bnot|n't|\bcannot|\bnever|\bneither|\bnor)(?:\ (?!is\b|are\b|was\b|were\b)[a-z]+){0,2}[\s$*]*$
    | \b(?:(?:anything|everything|all|number|value)\ but|other\ than|except|(?:differs?|different|far)\ from
        |(?:wrong|incorrect)\ answer\ (?:is|would\ be)|rather\ than|instead\ of|rule\ out)[\s$*]*$
    | (?:\bno\ (?:way|chance)|(?:\bnot|n't)\ (?:true|the\ case|think|believe|sure|say|claim|clear)
        |\b(?:false|wrong|impossible|unlikely|incorrect)\ (?:that|to)|\bdoubt|\bdeny
        |\b(?:mistake|error|trap|temptation)\ (?:here\ )?(?:is|would\ be)\ to|\btempting\ to)\b[^,;]*$
    | (?:不是|不为|不等于|不可能是?|≠)[\s$*]*$""",
    re.IGNORECASE | re.VERBOSE,
)
MODIFIER_SUFFIX = re.compile(
    r"\s*(?:(?:more|less|fewer) than|squared|cubed|factorial|choose|to the power|root|point \d|over \d|times (?:the|as)"
    r"|or (?:more|less|fewer|so|higher|lower|greater|above|below)|\(?(?:in )?base)\b"
)
_RESTATED_QUANTITY = re.compile(r"\((?:i\.e\.,?|that is,?|or|=)? ?(\$?\d[\d,.]*) [a-z]+\)")
_HYPHENATED_QUANTITY = re.compile(r"(?<![\w.,-])\d+(?=-[a-z]{3})")
_LIST_OF_NUMBERS = re.compile(r"(?!.*(?:=|\bor\b)).*(?:, | and )")
_OPTION_LABEL = re.compile(r"(?i:option |choice )?\(?[A-J][).:]")
_HEADING_END = re.compile(r"[:\n][\s*]*$")
_REMARK_PREFIX = re.compile(r"\b(?:which|that) (?:is|was|makes|represents|equals)(?: [a-z]+){0,2}[ *]+$")
_CLAUSE_BOUNDARY = re.compile(r"[,;:(]|\b(?:and|or|but|while|which|that|so)\b")
_POINT = re.compile(r"\bat [$\\( ]*(?P<variable>[a-z]) ?=")
_CONNECTIVE = re.compile(r"(?i)\b(?:so|thus|then|therefore|that|hence|but)$")
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NUMBER_IN_WORDS = re.compile(
    rf"(?i)(?:negative )?{CARDINAL_PATTERN}(?:[- ](?:half|thirds?|fourths?|fifths?))?(?! (?:of|another)\b)"
)


def select_value(
    text: str, span: Span, masked_sentence: str, question: Question, follows_label: bool
) -> tuple[MathSpan, int] | None:
    """Return the best value in the sentence at `span` and the start offset of its clause, both relative to `span`.

    `masked_sentence` is the sentence after `mask_formulas`, and `follows_label` is whether it follows a label such as
    "The answer is". Return None if the sentence has no value.
    """
    sentence = text[span[0] : span[1]]
    masked_sentence = masked_sentence.replace("**", "  ")
    values = _find_value_spans(sentence, masked_sentence, question)
    bold_spans = [
        MathSpan(*match.span(1))
        for match in _BOLD.finditer(sentence)
        if match[1].rstrip()[-1:] != ":" and match[1].count(" ") < 4
    ]
    if len(bold_spans) == 1:
        bold_span = bold_spans[0]
        bold_text = sentence[bold_span.start : bold_span.end]
        bold_values = [value for value in values if value.start < bold_span.end and bold_span.start < value.end]
        if bold_values and NUMBER.search(bold_text) and not _OPTION_LABEL.match(bold_text):
            values = [
                MathSpan(max(value.start, bold_span.start), min(value.end, bold_span.end)) for value in bold_values
            ]
        elif NUMBER.search(bold_text) or not NUMBER.search(sentence) or len(bold_text) < 4:
            return bold_span, 0
    if not values:
        return None
    preceding_text, leading_words = text[max(0, span[0] - 500) : span[0]], sentence[: values[0].start]
    if (
        follows_label
        and not values[0].is_parenthetical
        and len(leading_words.split()) <= 1
        and not _starts_own_sentence(sentence, values, preceding_text)
    ):
        return values[0], 0
    clause_start, concluded_values = _find_concluding_clause(masked_sentence, values, question)
    preceding_text += sentence[:clause_start]
    best_value = max(
        concluded_values, key=lambda value: _score_value(sentence, clause_start, value, question, preceding_text)
    )
    # A remark or a parenthetical restates a value in other terms, and `question` decides between the two.
    restated_values = [MathSpan(*match.span(1)) for match in _RESTATED_QUANTITY.finditer(masked_sentence)]
    if _is_remark(sentence, best_value, question):
        restated_values += [value for value in values if value.end <= clause_start and not value.is_parenthetical][-1:]
    best_value = max([best_value, *restated_values], key=lambda value: _score_requested_kind(sentence, value, question))
    if best_value.end <= clause_start:
        clause_start = _find_concluding_clause(masked_sentence, [best_value], question)[0]
    return best_value, clause_start


def _is_remark(sentence: str, value: MathSpan, question: Question) -> bool:
    """Return whether `value` restates the previous value as a share or in another unit, after "which is"."""
    if "=" in sentence[value.start : value.end] or not _REMARK_PREFIX.search(sentence, 0, value.start):
        return False
    next_word = re.split(r"\W+", sentence[value.end : value.end + 30].lstrip())[0]
    return _score_requested_kind(sentence, value, question) < 0 or (next_word != "in" and is_unit_word(next_word))


def _starts_own_sentence(sentence: str, values: list[MathSpan], preceding_text: str) -> bool:
    """Return whether the first of `values` after a label opens a full sentence, as in "Answer: 5 pears cost $11"."""
    if len(values) < 2 or not _HEADING_END.search(preceding_text[-8:]):
        return False
    if _INCIDENTAL_PREFIX.search(sentence, 0, values[0].start) or _INTRODUCTORY_CLAUSE.match(sentence):
        return True
    gap_text = sentence[values[0].end : values[1].start]
    is_same_clause = len(gap_text.split()) > 1 and not (_CLAUSE_BOUNDARY.search(gap_text) or values[1].is_parenthetical)
    return is_same_clause and not _REASON_CUE.search(gap_text) and not _INCIDENTAL_PREFIX.search(gap_text)


def _find_value_spans(sentence: str, masked_sentence: str, question: Question) -> list[MathSpan]:
    """Return the math spans that contain a number or follow a copula, or else the spans of numbers in words."""
    values = [
        value
        for value in find_math_spans(masked_sentence)
        if re.search(r"\d|[π∞]|\\(?:pi|infty|d?frac|sqrt)|[a-z] ?=", sentence[value.start : value.end])
        or (
            not value.is_parenthetical
            and COPULA.search(masked_sentence, max(0, value.start - 25), value.start)
            and _is_delimited_or_final(masked_sentence, value)
        )
    ]
    if question.requests_quantity and all(_is_given(sentence[value.start : value.end], question) for value in values):
        hyphenated_matches = _HYPHENATED_QUANTITY.finditer(masked_sentence)  # "a 12-pound difference"
        values += [MathSpan(*match.span()) for match in hyphenated_matches if not _is_given(match[0], question)]
    return sorted(values) or [
        MathSpan(*match.span()) for match in _NUMBER_IN_WORDS.finditer(masked_sentence) if match[0].lower() != "one"
    ]


def _is_given(value_text: str, question: Question) -> bool:
    return question.given_numbers.issuperset(NUMERAL.findall(value_text))


def _is_delimited_or_final(masked_sentence: str, value: MathSpan) -> bool:
    return masked_sentence[value.start] == MASK_CHARACTER or not masked_sentence[value.end :].strip(" *")


def _find_concluding_clause(
    masked_sentence: str, values: list[MathSpan], question: Question
) -> tuple[int, list[MathSpan]]:
    """Return the start offset of the concluding clause and those of `values` that it contains.

    The clause follows the last result cue, such as "so" or "=", and excludes reasons and parentheticals.
    """
    values = [value for value in values if not value.is_parenthetical] or values
    clause_start = 0
    while (introduction_match := _INTRODUCTORY_CLAUSE.match(masked_sentence, clause_start)) and values[
        -1
    ].end > introduction_match.end():
        clause_start = introduction_match.end()
        values = [
            MathSpan(max(value.start, clause_start), value.end, value.is_parenthetical)
            for value in values
            if value.end > clause_start
        ]
    reason_match = _REASON_CUE.search(masked_sentence, values[0].end)
    if reason_match and not masked_sentence.endswith(("and ", "but ", "so ", "; "), 0, reason_match.start()):
        resumption_match = re.search(
            r", (?:so|thus|therefore|[^,]*\b(?:is|are|equals|would)\b)|: |所以", masked_sentence[reason_match.end() :]
        )
        values = (
            values
            if resumption_match and "which" not in resumption_match[0]
            else [span for span in values if span.start < reason_match.start()]
        )
    for result_match in reversed(find_result_cues(masked_sentence, (clause_start, values[-1].end), question)):
        if result_match[0] in "=≈" and any(
            span.start < result_match.start() < span.end and span.is_parenthetical
            for span in find_math_spans(masked_sentence)
        ):
            continue
        following_values = [value for value in values if value.end > result_match.end()]
        if not following_values:
            continue
        is_remark = result_match[0].lower().startswith(("which", "but")) and len(following_values) < len(values)
        if is_remark and (
            MODIFIER_SUFFIX.match(masked_sentence, following_values[0].end)
            or NEGATION_PREFIX.search(masked_sentence[: following_values[0].start])
        ):
            values = values[: -len(following_values)] if result_match[0].startswith("which") else values
            continue
        return min(result_match.end(), following_values[0].start), following_values
    return clause_start, values


def find_result_cues(sentence: str, span: Span, question: Question) -> list[re.Match[str]]:
    """Return the result cues, such as "so" and "=", within `span` of `sentence`.

    The "=" of a point, as in "at x = 3", is not a cue if `question` requests a quantity other than its variable.
    """
    point_ends = {
        match.end()
        for match in (_POINT.finditer(sentence) if question.requests_quantity else ())
        if not re.search(rf"\bof [$\\( ]*{match['variable']}\b", question.text)
    }
    return [match for match in _RESULT_CUE.finditer(sentence, *span) if match.end() not in point_ends]


def _score_value(sentence: str, clause_start: int, value: MathSpan, question: Question, preceding_text: str) -> int:
    """Return a score that is higher the likelier `value` is its clause's conclusion. The first value wins a tie."""
    value_text = sentence[value.start : value.end]
    clause_prefix = sentence[max(clause_start, value.start - 40) : value.start]
    numbers = NUMBER.findall(value_text)
    starts_clause = clause_start > 0 and not clause_prefix.strip(" *") and sentence[clause_start - 1] not in ", "
    follows_copula = bool(COPULA.search(_PRECEDING_LIST_ITEMS.sub("", clause_prefix)))
    follows_result_cue = starts_clause and not _CONNECTIVE.search(sentence, max(0, clause_start - 10), clause_start)
    is_predicate = follows_copula or starts_clause
    return (
        4 * ("=" in value_text or follows_copula or follows_result_cue)
        + 4 * bool(question.text and not _is_given(value_text, question))
        + 2 * bool(numbers and re.search(rf"=[\s$\\]*{re.escape(numbers[-1])}(?![.,]?\d)", preceding_text))
        + 2 * _score_requested_kind(sentence, value, question)
        + _count_shared_keywords(sentence, value, question)
        - 3 * bool(_INCIDENTAL_PREFIX.search(clause_prefix) and not is_predicate)
        - 9 * bool(NEGATION_PREFIX.search(clause_prefix))
        - (not clause_prefix.strip(" *,") and not is_predicate)
    )


def _score_requested_kind(sentence: str, value: MathSpan, question: Question) -> int:
    """Return 1 if `value` is of the kind that `question` requests, -1 if it is of another kind, and 0 if unknown."""
    following_text = sentence[value.end : value.end + 30]
    is_part = following_text.startswith(" of ") and re.search("/|frac", sentence[value.start : value.end])
    if is_part or "%" in sentence[value.start : value.end] or following_text.startswith(" percent"):
        is_share_requested = re.search(r"(?i)percent|%|fraction|probabilit", question.text)
        return 1 if is_share_requested else -(question.requests_quantity or bool(question.requested_noun))
    if question.requests_quantity and re.match(r" (?:more|less|fewer) than", following_text):
        return 1 if re.search(r"more|less|fewer|differ", question.text) else -1
    if question.requested_noun and _LIST_OF_NUMBERS.match(sentence, value.start, value.end):
        return -1
    return question.requested_noun in find_keywords(" ".join(following_text.split()[:2]))


def _count_shared_keywords(sentence: str, value: MathSpan, question: Question) -> int:
    """Return the number of `question`'s keywords, up to 2, in the clause of `value`: "left" in "has 44 left"."""
    prefix = _CLAUSE_BOUNDARY.split(sentence[max(0, value.start - 80) : value.start])[-1]
    suffix = _CLAUSE_BOUNDARY.split(sentence[value.end : value.end + 80])[0]
    return min(2, len(question.keywords & find_keywords(f"{prefix} {suffix}") - {question.requested_noun}))
