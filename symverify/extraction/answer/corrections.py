"""Detect corrections, retractions and alternative values that follow a response's answer."""

import re
from collections.abc import Iterable

from ...syntax.nodes import Span
from ..math_spans import find_math_spans, mask_formulas
from ..numbers import NUMERAL
from .candidates import NO_COMMITMENT, REJECTION_PATTERN, AnswerCandidate, find_concluded_value
from .question import ROUNDING_REQUEST, find_keywords, parse_question
from .sentences import find_final_value, find_sentence_span

_CLOSING_MARKUP = r"(?:[\s$*}]|\\[\])]){0,20}"
_UNIT_WORDS = r"(?:[a-z]{1,15}+\ ?){0,2}"
_IMMEDIATE_REJECTION = re.compile(
    rf"(?i){_CLOSING_MARKUP}(?:(?:is|would be|was|,? ?which is|, but (?:that|this|it)(?: is|'s)) "
    rf"{REJECTION_PATTERN}|\?"
    rf"|{_UNIT_WORDS},? ?\(?(?:give or take|plus or minus) \W?\d)"
)
_HEDGE_WORDS = r"(?:maybe|perhaps|possibly|alternatively|(?:it|the\ answer)\ (?:could|might|may)(?:\ also)?\ be)"
_ELSE_WORDS = r"(?:otherwise|in\ which\ case|if\ not|(?:or\ )?else)"
_EQUALLY_PLAUSIBLE = (
    r"(?:(?:is|seems|looks|would\ be)\ (?:also|equally|just\ as|as\ (?:likely|good)|possible|plausible)"
    r"|(?:could|may|might)\ (?:also|be\ (?:right|correct))|also\ works|works\ (?:too|as\ well))"
)
_ALTERNATIVE_CUE = re.compile(
    rf"""{_CLOSING_MARKUP}{_UNIT_WORDS}[,.;]?\s{{0,3}}\(?
    (?:(?:(?<![a-z])or|或者?|也可能是)(?:,?\ {_HEDGE_WORDS})?|(?:(?:but|though|although)\ )?{_HEDGE_WORDS}
      |(?:but|however|though|although|yet)(?:,?\ (?:option|choice))?(?=,?\ \S+\ {_EQUALLY_PLAUSIBLE}\b)
      |(?:if|unless|assuming|provided)\b[^.\n]{{1,100}}?[.;]?\ {_ELSE_WORDS}
      |{_ELSE_WORDS}(?=,?\ (?:it\ is\ |it's\ )?\S+(?:\.|\s*$))
      |if\b[^.\n]{{1,100}}?\ (?:and|or|but)(?=\ \S+\ (?:if|otherwise)\b))
    (?:,?\ (?:it\ is|it's|is\ it|{_HEDGE_WORDS}))?
    [,:]?\ ?(?:(?:(?P<approximate>approximately|about|roughly)|equivalently),?\ )?
    (?=[-$\\(]{{0,4}}(?:\d|\\|(?-i:[A-J])\b))""",
    re.IGNORECASE | re.VERBOSE,
)
_EXACT_NOTATION = re.compile(r"[π√]|\d/\d|\\(?:pi|sqrt|[dt]?frac)")
_RETRACTION_CUE = re.compile(
    r"""(?:(?:[.!\n]|\b(?:wait|no|but|actually|hmm|oops|sorry))[\s,]{0,3}(?:that|this|it)
        (?:(?:'s|\ is|\ was)\ (?:wrong|incorrect|a\ mistake)
          |(?:'s|\ is|\ was|\ can)(?:\ ?not|n?'t)(?:\ be)?\ (?:right|correct))
    | \bI\ (?:was\ wrong|misread|miscalculated|miscounted|(?:think\ I\ |have\ )?made\ an?\ (?:mistake|error)
        |take\ (?:that|it)\ back|retract)
    | \b(?:scratch|ignore|disregard)\ (?:that|this)|\bmy\ mistake)\b|不对|算错了|错了""",
    re.IGNORECASE | re.VERBOSE,
)
_REPLACEMENT_CUE = re.compile(
    r"""(?=[wanosicrt等更])(?:
      (?:\b(?:wait|actually|no|oops|sorry|correction|on\ second\ thoughts?|I\ meant?|rather|scratch\ that)\b|等等|更正)
        (?:[\s,.:!—-]{1,4}(?:(?:it|that)(?:'s|\ is|\ (?:should|must)\ be)
            |I\ (?:meant?|get)|make\ (?:that|it))\b|应该?[是为])?
    | \b(?:the\ (?:correct|right|true|actual|real)\ \w+\ (?:is|should\ be)|it\ should\ (?:actually|really)\ be
        |it(?:'s|\ is)\ (?:actually|really))\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_FILLER = re.compile(r"(?:[\s,:*]|actually|really){0,8}")
_RECONSIDERATION_CUE = re.compile(
    r"(?i)\b(?=[whal])(?:wait|hmm+|alternatively|let me (?:re|double|check|verify|try|think|see))"
)
_REVISION_CUE = re.compile(
    r"[.\n]\s{0,4}(?:However|But|Wait|Actually|Hmm|Oops|On reflection|[A-Z][a-z]+ing again|(?:Rec|C)heck\w*|Recount\w*"
    r"|I (?:missed|forgot|overlooked))\b"
)
_VERIFICATION_CUE = re.compile(r"(?i)check|verif|confirm|match")
_NEUTRAL_KEYWORDS = find_keywords("only really actually just thus therefore hence get leaves gives")
_TOTAL_KEYWORDS = find_keywords("total result")
_TERMINAL_PUNCTUATION = re.compile(r"(?:[.!?。✓✔✅]\W{0,4}|\\[\])]|[$*}>`])$")
# Prefilters for the three cue patterns above: a substring search is much faster than the regular expression.
_RETRACTION_SUBSTRINGS = (
    " wrong| right|correct| mistake|i mis|an error|t back|i retract|scratch t|ignore t|disregard t|错了|不对"
).split("|")
_REPLACEMENT_SUBSTRINGS = (
    "wait|actual|no,|no.|no:|no!|no—|no-|no |oops|sorry|correction|on second|i mean|rather|the correct|the right"
    "|the true|the real| really|scratch t|等等|更正"
).split("|")
_RECONSIDERATION_SUBSTRINGS = ("wait", "hmm", "alternatively", "let me")
_CORRECTION_WINDOW_CHARS = 3000


def _contains_any(text: str, substrings: Iterable[str]) -> bool:
    return any(map(text.__contains__, substrings))


def find_alternative_value(text: str, answer_span: Span, problem: str) -> AnswerCandidate | None:
    """Return the alternative value offered after `answer_span`, or None: the 8 of "7 (or 8)" or "7, maybe 8".

    The approximation in "9π, or about 28.3" is not an alternative, unless `problem` requests rounding.
    """
    if not (cue_match := _ALTERNATIVE_CUE.match(text, answer_span[1])):
        return None
    if cue_match["approximate"] and _EXACT_NOTATION.search(text, *answer_span) and not ROUNDING_REQUEST.search(problem):
        return None
    value_start = cue_match.end()
    leading_spans = find_math_spans(mask_formulas(text[value_start : value_start + 200]))[:1]
    candidate = find_concluded_value(
        text, (value_start, find_sentence_span(text, value_start, len(text))[1]), "", follows_label=True
    )
    return (
        candidate
        if candidate and candidate != NO_COMMITMENT
        else AnswerCandidate((value_start, value_start + (leading_spans[0].end if leading_spans else 1)))
    )


def find_correction(text: str, answer_span: Span, problem: str) -> AnswerCandidate | None:
    """Return the value that replaces the answer at `answer_span`, or None if the answer is unchanged.

    Return `NO_COMMITMENT` if the answer is retracted without a replacement, or if `text` is truncated while it
    reconsiders the answer.
    """
    answer_end = answer_span[1]
    following_text = text[answer_end : answer_end + _CORRECTION_WINDOW_CHARS].lower()
    if _IMMEDIATE_REJECTION.match(text, answer_end):
        retraction_end: int | None = answer_end
    else:
        retraction_match = _contains_any(following_text, _RETRACTION_SUBSTRINGS) and _RETRACTION_CUE.search(
            text, answer_end, answer_end + _CORRECTION_WINDOW_CHARS
        )
        retraction_end = retraction_match.end() if retraction_match else None
    replacement = None
    for cue_match in (
        list(_REPLACEMENT_CUE.finditer(text, answer_end, answer_end + _CORRECTION_WINDOW_CHARS))[-10:]
        if _contains_any(following_text, _REPLACEMENT_SUBSTRINGS)
        else ()
    ):
        filler_match = _FILLER.match(text, cue_match.end())
        assert filler_match
        if not re.match(
            r"[-$\\(]{0,3}(?:\d|\\|[A-J]\b(?!['’ ])|[a-z] ?=)", text[filler_match.end() : filler_match.end() + 8]
        ):
            continue
        sentence_span = find_sentence_span(text, filler_match.end(), len(text))
        candidate = find_concluded_value(text, sentence_span, problem, follows_label=True) or AnswerCandidate(
            sentence_span
        )
        is_verification = (
            "=" in text[sentence_span[0] : sentence_span[1]]
            and text[sentence_span[0]].isdigit()
            and retraction_end is None
        )
        if not is_verification and (
            len(text[candidate.span[1] : sentence_span[1]].split()) <= 2 or "correct" in cue_match[0]
        ):
            replacement = candidate
    if replacement or retraction_end is not None:
        return (
            replacement
            or find_final_value(text, find_sentence_span(text, retraction_end or 0, len(text))[1], problem)
            or NO_COMMITMENT
        )
    if problem and (revision := _find_revision(text, answer_span, problem)):
        return revision
    may_be_truncated = not _TERMINAL_PUNCTUATION.search(text.rstrip()[-8:]) and _contains_any(
        text[answer_end:].lower(), _RECONSIDERATION_SUBSTRINGS
    )
    return NO_COMMITMENT if may_be_truncated and _RECONSIDERATION_CUE.search(text, answer_end) else None


def _find_revision(text: str, answer_span: Span, problem: str) -> AnswerCandidate | None:
    """Return the closing value if it answers `problem` anew after a word such as "However", or else None.

    A value that `problem` gives, or that a verification of the answer at `answer_span` computes, is not a revision.
    """
    cue_match = _REVISION_CUE.search(text, answer_span[1], answer_span[1] + _CORRECTION_WINDOW_CHARS)
    candidate = find_final_value(text, answer_span[0], problem) if cue_match else None
    if not cue_match or not candidate or candidate.span[0] < cue_match.end():
        return None
    question, (value_start, value_end) = parse_question(problem), candidate.span
    answer_numbers = set(NUMERAL.findall(text, *answer_span))
    is_verification = _VERIFICATION_CUE.search(text, cue_match.start()) and answer_numbers.issubset(
        NUMERAL.findall(text, cue_match.end())
    )
    if is_verification or (question.given_numbers | answer_numbers).issuperset(NUMERAL.findall(text, *candidate.span)):
        return None
    clause_prefix = re.split(r"[.,;]\s|\n", text[max(cue_match.end(), value_start - 100) : value_start])[-1]
    keywords = find_keywords(clause_prefix + text[value_end : find_sentence_span(text, value_end, len(text))[1]])
    shared_keywords = keywords & (question.keywords | _TOTAL_KEYWORDS)
    return candidate if len(shared_keywords) > len(keywords - shared_keywords - _NEUTRAL_KEYWORDS) else None
