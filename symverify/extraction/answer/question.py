"""Describe what a problem asks for, so that candidate answers can be ranked against it."""

import re
from functools import lru_cache
from typing import NamedTuple

from ..numbers import NUMERAL

_QUESTION_WINDOW_CHARS = 400
_SENTENCE_BOUNDARY = re.compile(r"[.?!]\s+(?=[A-Z])|[。？]")
_INTERROGATIVE = re.compile(r"(?i)\b(?:how|what|which|who|find|compute|calculate|determine)\b|求|多少")
_REQUESTED_NOUN = re.compile(
    r"(?i)(?:how many|number of) (?:(?:more|fewer|total|different) )?([a-z]{3,})|\bin (cents|dollars)\b"
)
_REQUEST_VERB = r"\b(?:what (?:is|was)|find|compute|calculate|determine)"
_FORMULA_REQUEST = re.compile(rf"(?i){_REQUEST_VERB} (?:the value (?:of )?)?((?:(?!(?<!\\)\b[a-z]{{3}}).){{1,80}})$")
_FORMULA_MARKUP = re.compile(r"\\[()\[\]]|[\s$*.?]")
_QUANTITY_REQUEST = re.compile(
    r"(?i)\bhow (?:many|much|long|far|old|tall|fast)\b|多少"
    rf"|{_REQUEST_VERB} the (?:\w+ ){{0,2}}"
    r"(?:number|total|sum|product|difference|remainder|area|volume|value|cost|probability)\b"
)
EXACT_VALUE_REQUEST = re.compile(
    r"(?i)\bexact (?:value|answer|form|solution)|\b(?:as|in) an? (?:\w+ ){0,2}fraction\b|\bradical form"
    r"|\b(?:find|give|compute|calculate|determine|what is) (?:the|its) exact\b"
    r"|\bin terms of \W{0,3}(?:pi\b|π)|\b(?:do not|don't|without) round|精确值|准确值"
)
ROUNDING_REQUEST = re.compile(r"(?i)(?<!not )(?<!n't )(?<!without )\bround|nearest|decimal|significant|approximat|保留")
_YES_OR_NO_REQUEST = re.compile(r"(?i)(?:^|, )(?:is|are|was|were|do|does|did|can|will|should|must)\b(?!.*\bor\b)")
_KEYWORD = re.compile(r"\b(?:[A-Za-z]{3,}|(?<= )[A-Z][a-z]\b)")
_STOP_WORDS = frozenset(
    "how many much what which who find the are was were does did will would has have had she they his her their there "
    "and for with that this from all".split()
)
_STEM_CHARS = 4
_BASE_FORMS = dict(
    pair.split(":")
    for pair in "sold:sell bought:buy paid:pay ate:eat gave:give made:make lost:lose won:win left:remain".split()
)


class Question(NamedTuple):
    """The features of a problem that tell its answer from the other values in a response."""

    text: str
    """The last sentence that asks for something."""
    given_numbers: frozenset[str]
    """The numerals of the whole problem."""
    requested_noun: str
    """The stem of the noun or unit after "how many", or an empty string."""
    requested_formula: str
    """The `a+b` of "Find $a + b$", or an empty string."""
    keywords: frozenset[str]
    """The stems of the content words from the interrogative onwards."""
    requests_quantity: bool
    requests_yes_or_no: bool


def find_keywords(text: str) -> frozenset[str]:
    """Return the stems of the content words in `text`."""
    words = set(map(str.lower, _KEYWORD.findall(text))) - _STOP_WORDS
    return frozenset(_BASE_FORMS.get(word, word).removesuffix("s")[:_STEM_CHARS] for word in words)


def strip_formula_markup(formula: str) -> str:
    """Return `formula` without spaces, delimiters and punctuation, for comparison as text."""
    return _FORMULA_MARKUP.sub("", formula)


@lru_cache(maxsize=256)
def parse_question(problem: str) -> Question:
    """Return the features of `problem`, which may be empty."""
    sentences = _SENTENCE_BOUNDARY.split(problem[-_QUESTION_WINDOW_CHARS:].strip().rstrip("。？"))
    text = next((sentence for sentence in reversed(sentences) if _INTERROGATIVE.search(sentence)), sentences[-1])
    interrogative_match, noun_match = _INTERROGATIVE.search(text), _REQUESTED_NOUN.search(text)
    return Question(
        text,
        frozenset(NUMERAL.findall(problem)),
        min(find_keywords(noun_match[1] or noun_match[2]), default="") if noun_match else "",
        strip_formula_markup(formula_match[1]) if (formula_match := _FORMULA_REQUEST.search(text)) else "",
        find_keywords(text[interrogative_match.start() :]) if interrogative_match else frozenset(),
        bool(_QUANTITY_REQUEST.search(text)),
        "?" in sentences[-1]
        and not _INTERROGATIVE.search(sentences[-1])
        and bool(_YES_OR_NO_REQUEST.search(sentences[-1])),
    )
