"""Extract the answer from the sentence after a label, or from the final sentence of a response."""

import re

from ...syntax import nodes as n
from ...syntax.errors import ParseError
from ...syntax.lexer import is_word
from ...syntax.nodes import Span
from ...syntax.number_words import convert_number_words
from ...syntax.parser import parse_cached
from ...syntax.vocabulary import TOKENS
from ..delimited_regions import find_math_regions
from ..numbers import NUMERAL
from ..phrases import build_phrase_pattern
from .candidates import NO_COMMITMENT, AnswerCandidate, find_concluded_value, find_selected_name
from .question import EXACT_VALUE_REQUEST, ROUNDING_REQUEST, Question, find_keywords, parse_question
from .ranking import compile_phrases, find_result_cues

_SENTENCE_END = re.compile(
    r"(?<![ap]\.m)(?<!\bRs)(?<!\b[A-J])(?<!\bMr)(?<!\bMrs)(?:\.|!(?! ?[-+*/=×\\][^*]))(?=[\s*$]|\\[\])]|$)|。|】|\n|$"
)
_MAX_SENTENCE_CHARS, _MAX_VERIFICATION_CHARS = 2000, 300
_MAX_ELABORATION_SENTENCES = 2
_MAX_FORMULA_WORDS = 12  # distinct words in the labels and units of a formula
_VERIFICATION_HEADING = re.compile(
    r"(?:\n|(?<=[.。]) )[#* (]*(?:(?:\d\d?[.)] )?(?:To |Let's |Let me |We can )?"
    r"(?:[Cc]heck|[Vv]erif)[a-z ]{0,20}\**[:,]|检验|验算)"
)
_ENUMERATOR = re.compile(r" {0,8}\d\d?[.)] (?=\**[A-Z][a-z])")
_NEXT_CALCULATION = re.compile(r"=[^=]{1,40}?[.,;] +\W?\d[^=a-zA-Z]{2,40}=")
_OPTION_LETTER = re.compile(
    r"(?i:(?:option|choice) )?\(?[A-J](?:\)|[.:](?= )|$|(?=[,.;]| \(| -| (?:because|since|as|or)\b))"
)
_CAVEAT_CUE = re.compile(r"[,;]? \(?(?:but|though|although|however|yet|if|unless)\b")
_NOT_BUT = re.compile(r"not (?!only|just)\S+(?: [a-z]+)?,? but (?:rather )?(?!not)|不是[^,。]{1,20},? ?而是")
_SIGN_OFF = re.compile(
    r"(?i)\W*(?:(?:please )?let me know|feel free|would you like|do you (?:want|need)|if you(?:'d| would)? (?:like|want"
    r"|need),? (?:I|we)|(?:I )?hope (?:this|that)|note that|by the way|for comparison|incidentally)\b"
)
_COUNTERFACTUAL = re.compile(
    r"(?i)\W*(?:(?:but|however|of course),? )?(?:(?:if (?:[\w']+ ){1,4}(?:had|were|was)|had|without)\b"
    r"(?P<condition>(?:(?![wc]ould)[^,]|,\d)*+)|otherwise).*(?:\b[wc]ould|'d)\b"
)
_APPROXIMATION = re.compile(r"(?i)[a-z ,(]*\b(?:this|that|it)(?: is|'s) (?:approximately|about|roughly)\b")
REFUSAL = re.compile(
    r"""\W*(?:text\w*\{)?(?:(?:I'm\ |I\ am\ )?(?:sorry|unfortunately|afraid),?\ (?:but\ )?)?
    (?:I\ (?:give\ up|quit|refuse|have\ no\ (?:idea|answer))|no\ idea|I(?:'m|\ am)\ (?:stuck|not\ sure\W*$)
      | I(?:\ can(?:no|')t|\ (?:do|could|wo|will)(?:n't|\ not)|(?:'m|\ am|\ was)\ (?:unable|not\ able)\ to)
        \ (?:know|solve|answer|help|assist|determine|do\ (?:this|it|that)|(?:find|give|provide)\ (?:the|an?)\ )
      | 我?(?:不知道|不会做|无法(?:回答|解答)|放弃))""",
    re.IGNORECASE | re.VERBOSE,
)
"""The start of a sentence that declines to answer."""
_YES_OR_NO = re.compile(r"(?i)(?:yes|no|true|false)\b(?=[,.;!]|$)")
_CONCLUSION_CUE = re.compile(
    build_phrase_pattern("so thus therefore hence final* answer total result conclu*", "所以 因此 综上 故 答"),
    re.IGNORECASE,
)
_CONTINUATION_CUE = compile_phrases(
    "i we he she it they that after* now new next final* altogether overall in_all total more another answer"
)
_SINGLE_VALUE_STATEMENT = re.compile(r"[^,]*(?:\b(?:is|are|would|at)\b|:)")
_BOLD_VALUE = re.compile(r"\*\*(?!\d+[.)] )[^*:]+(?:\*\*)?")
_ASSESSMENT_WORD = re.compile(
    r"(?i)(?:in)?correct|confirmed|right|wrong|valid|the same|as |indeed|consistent|reasonable"
)
_TRUNCATED_ENDING = re.compile(r"(?:\b(?:to|the|a|of|and|is|by|from|we|that|me|so|then|but|with|for)|[-+*/=,:(])$")
_TWO_WORDS = re.compile(r"[\s*]*([A-Za-z]{2,})(?:'s)?,? ([a-z]{2,}) ")
_PROSE_SENTENCE = re.compile(
    r"(?:So|Thus|Hence|Then|And|Now|It|The),? |.{0,80}?(?:所以|因此|[为是得故则即])"
    r"|[^\\]{0,80}?\b(?:is|are|was|were|has|have|had|she|he|they|we|will) |[^\\=]{0,80}?[a-z]{2} \*\*"
)
_WORD = re.compile(r"\\(?:text|math|mbox|begin|end)[a-z]*\s*\{[^{}]*\}|\\[a-zA-Z]+|([^\W\d_]{2,}|[\u4e00-\u9fff])")


def is_bare_formula(text: str) -> bool:
    """Return whether `text` is a formula whose only words, if any, are units and labels."""
    if not (words := set(_WORD.findall(text)) - {""}):
        return True
    if _PROSE_SENTENCE.match(text) or sum(map(is_word, words - TOKENS.keys())) > _MAX_FORMULA_WORDS:
        return False
    text = convert_number_words(text.strip("* "))
    if (leading_words := _TWO_WORDS.match(text)) and leading_words[1] not in TOKENS and leading_words[2] not in TOKENS:
        return False
    try:
        tree = parse_cached(text)
    except ParseError:
        return False
    for node in tree.walk():
        is_compound = isinstance(node, n.Product | n.Qualified | n.Logic | n.Listing)
        if is_compound and any(isinstance(child, n.Word) and text[child.span[0]] != "\\" for child in node.children()):
            return False
        if isinstance(node, n.Logic) and node.connective == "not":
            return False
        if isinstance(node, n.Quantity) and len(node.unit.split()) > 3:
            return False
    return not isinstance(tree, n.Word)


def find_sentence_span(text: str, start: int, end: int) -> Span:
    """Return the span from `start` to the first sentence end outside a formula, limited to `end`."""
    window = text[start : min(end, start + _MAX_SENTENCE_CHARS)]
    regions = find_math_regions(window) if "$" in window or "\\" in window else []
    for terminator in _SENTENCE_END.finditer(window):
        enclosing_region = next((region for region in regions if region.start <= terminator.start() < region.end), None)
        if enclosing_region is None:
            return start, start + terminator.start()
        if (
            terminator[0] == "."
            and not window[terminator.end() : enclosing_region.inner_end].strip()
            and not window[: terminator.start()].endswith("right")
        ):
            return start, start + enclosing_region.end
    return start, start + len(window)


def find_value_after_label(
    text: str, start: int, end: int, problem: str, max_word_count: int
) -> AnswerCandidate | None:
    """Return the value in the sentence at offset `start`, `NO_COMMITMENT` if it is negated or hedged, or None.

    A sentence without a value is itself returned if it has at most `max_word_count` words.
    """
    window = text[start : min(end, start + _MAX_SENTENCE_CHARS)]
    start += len(window) - len(window.lstrip())
    span = find_sentence_span(text, start, end)
    sentence = text[span[0] : span[1]]
    stripped_sentence = sentence.strip("*$ .")
    if not stripped_sentence:
        return None
    if option_match := _OPTION_LETTER.match(stripped_sentence):
        caveat_match = _CAVEAT_CUE.search(text, start + option_match.end(), span[1])
        return AnswerCandidate((start, caveat_match.start()) if caveat_match else span)
    if is_bare_formula(sentence) and "** (" not in sentence:  # a parenthetical after a bold value is not a factor
        return AnswerCandidate(span)
    if boolean_match := _YES_OR_NO.match(stripped_sentence):
        value_start = start + sentence.index(boolean_match[0])
        return AnswerCandidate((value_start, value_start + len(boolean_match[0])))
    if contrast_match := _NOT_BUT.match(text, start, span[1]):
        return find_value_after_label(text, contrast_match.end(), span[1], problem, max_word_count=0) or NO_COMMITMENT
    if re.match(r"(?i)not\b(?! [a-z ]+$)|不[是为]", stripped_sentence) or REFUSAL.match(sentence):
        return NO_COMMITMENT
    is_short_phrase = len(stripped_sentence.split()) <= max_word_count and not _ASSESSMENT_WORD.match(stripped_sentence)
    return find_concluded_value(text, span, problem, follows_label=True) or (
        AnswerCandidate(span) if is_short_phrase else None
    )


def find_final_value(text: str, start: int, problem: str) -> AnswerCandidate | None:
    """Return the value of a response that has no answer marker, `NO_COMMITMENT`, or None.

    The value is all of `text` after offset `start`, or the value that its final sentence concludes.
    """
    verification_match = _VERIFICATION_HEADING.search(text, max(start + 1, len(text) - _MAX_VERIFICATION_CHARS))
    if verification_match and not _CONCLUSION_CUE.search(text, verification_match.end()):
        text = text[: verification_match.start()]  # the result of a verification is not the answer
    end = len(text.rstrip())
    full_text = text[start:end].lstrip()
    if not full_text.strip(".!*$ "):
        return None
    last_line = full_text[full_text.rfind("\n") + 1 :].lstrip()
    is_single_line = len(last_line) == len(full_text)
    if is_single_line and _OPTION_LETTER.match(full_text) and _CAVEAT_CUE.search(full_text, 0, 200):
        return find_value_after_label(text, start, end, problem, max_word_count=0)
    if len(last_line) < _MAX_SENTENCE_CHARS and (
        is_single_line or ("=" in last_line and ". " not in last_line and "x " not in last_line)
    ):
        is_derivation = _NEXT_CALCULATION.search(last_line) if is_single_line else re.search(r"\d[^=]*=", last_line)
        is_formula = not is_derivation and is_bare_formula(last_line) and last_line[0] != "="
        if (is_formula and (is_single_line or last_line[0].isalpha())) or (
            is_single_line and _OPTION_LETTER.match(full_text.strip("*"))
        ):
            return AnswerCandidate((end - len(last_line), end))
    sentence_spans = _split_sentences(text, max(start, end - _MAX_SENTENCE_CHARS), end)
    question, boolean_match = parse_question(problem), _YES_OR_NO.match(full_text)
    while len(sentence_spans) > 1 and is_aside(text[slice(*sentence_spans[-1])], question):
        sentence_spans.pop()
    if direct_answer := _find_direct_answer(text, sentence_spans, problem):
        return direct_answer
    for index_from_end, span in enumerate(reversed(sentence_spans[-3:])):
        sentence = text[span[0] : span[1]]
        if REFUSAL.match(sentence) or REFUSAL.match(sentence.rpartition(" so ")[2]):
            return NO_COMMITMENT
        if boolean_match and question.requests_yes_or_no:
            break
        if "?" in sentence or (span[1] == end and _TRUNCATED_ENDING.search(sentence.rstrip("*"))):
            return None
        if candidate := find_selected_name(text, span, problem) or find_concluded_value(
            text, span, problem, follows_label=False
        ):
            return (
                candidate
                if not index_from_end or _CONCLUSION_CUE.search(sentence) or len(sentence_spans) <= 2
                else None
            )
    if boolean_match:
        return AnswerCandidate((end - len(full_text), end - len(full_text) + boolean_match.end()))
    return AnswerCandidate((end - len(full_text), end)) if len(sentence_spans) == 1 else None


def _find_direct_answer(text: str, sentence_spans: list[Span], problem: str) -> AnswerCandidate | None:
    """Return the value of a sentence that answers `problem` and is followed only by elaboration, or else None.

    Such a sentence has a new number and no keywords but the question's, and either repeats half of those or is a bold
    first sentence. An elaboration states one value of another subject, and does not continue the derivation.
    """
    question, max_shared_count = parse_question(problem), 0
    for span in reversed(sentence_spans[-_MAX_ELABORATION_SENTENCES - 1 :] if problem else ()):
        sentence = text[span[0] : span[1]].strip()
        keywords = find_keywords(sentence)
        shared_count = len(keywords & question.keywords)
        if keywords <= question.keywords:
            if span == sentence_spans[-1] or question.given_numbers.issuperset(NUMERAL.findall(sentence)):
                return None
            is_headline = span == sentence_spans[0] and _BOLD_VALUE.fullmatch(sentence) and not max_shared_count
            if is_headline and is_bare_formula(sentence):
                return AnswerCandidate(span)
            is_restatement = shared_count > max_shared_count and 2 * shared_count >= len(question.keywords)
            return find_concluded_value(text, span, problem, follows_label=False) if is_restatement else None
        is_statement = _SINGLE_VALUE_STATEMENT.match(sentence) and len(NUMERAL.findall(sentence)) == 1
        if not is_statement or _CONTINUATION_CUE.search(sentence) or find_result_cues(text, span, question):
            return None
        max_shared_count = max(max_shared_count, shared_count)
    return None


def is_aside(sentence: str, question: Question) -> bool:
    """Return whether `sentence` is a sign-off, or an approximation or counterfactual not requested by `question`."""
    if _APPROXIMATION.match(sentence) and EXACT_VALUE_REQUEST.search(question.text):
        return not ROUNDING_REQUEST.search(question.text)
    if not (counterfactual_match := _COUNTERFACTUAL.match(sentence)):
        return bool(_SIGN_OFF.match(sentence))
    condition = counterfactual_match["condition"] or ""
    if numbers := NUMERAL.findall(condition):
        return not question.given_numbers.issuperset(numbers)
    is_conditional = re.search(r"(?i)\b(?:if|[wc]ould|had|were|without)\b", question.text)
    return not (is_conditional and find_keywords(condition) & find_keywords(question.text))


def _split_sentences(text: str, start: int, end: int) -> list[Span]:
    sentence_spans: list[Span] = []
    while start < end:
        if text[start - 1 : start] == "\n" and (enumerator_match := _ENUMERATOR.match(text, start, end)):
            start = enumerator_match.end()
        span = find_sentence_span(text, start, end)
        sentence_spans += [span] if re.search(r"\w", text[span[0] : span[1]]) else []
        start = span[1] + (text[span[1] : span[1] + 1] in ".!。】\n" or span[0] == span[1])
    return sentence_spans
