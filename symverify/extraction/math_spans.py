"""Find the math spans in a sentence of prose, with or without delimiters."""

import re
from typing import NamedTuple

from ..syntax.lexer import NUMERAL_PATTERN
from ..syntax.vocabulary import SUBSCRIPTS, SUPERSCRIPTS, TOKENS, VULGAR_FRACTIONS
from .delimited_regions import find_math_regions

MASK_CHARACTER = "\ue000"
"""The character that `mask_formulas` substitutes for each character of a delimited formula."""

_TOKEN = re.compile(
    rf"""(?P<word>\\(?:therefore|because)|\(\d\d?分\)
        |\d+(?:st|nd|rd|th)\b|\d+(?:-[a-z]{{3,}})+|(?i:step|day|week|part|case|equation)\ \d\b(?![.,/]\d)
        |[aAI](?=\ (?!(?:and|or|is|are|in|to|for)\b)[a-z]{{2}}|\ \$?\d+[%a-z ]|['’][a-z])|[A-Za-z]+['’][a-z]+)
    | (?P<operand>{MASK_CHARACTER}+|(?:\\?[$€£¥₹]\ ?)?(?:\d\d?(?::\d\d)?\ ?[aApP]\.?[mM]\b
            |\d+(?::\d+)+|{NUMERAL_PATTERN}(?<=[\d)}}]))
        |\\(?:text|mathrm)\{{[^{{}}]*\}}|\\[a-zA-Z]+|\\[%{{}}]|\.\.\.|(?<=[\w)])!(?!\s*$)|(?<=\d)[$€¢]
        |[%°√∛|∠∞⌊⌋⌈⌉α-ωΑ-Ωℝ∅{VULGAR_FRACTIONS}{"".join([*SUPERSCRIPTS, *SUBSCRIPTS])}]
        |根号|负(?=\d)|(?<=\d)分之|百分之)
    | (?P<operator>[-+*/×÷·⋅^±_=≈<>≤≥≠≡∈∪∩]|\b(?:plus|minus|times|mod(?:ulo)?|(?:divided|multiplied)\ by
        |(?:with\ (?:a\ )?)?remainder(?:\ of)?)\b(?=\ [\d$(])|余(?=\d))
    | (?P<separator>[,、和或]|(?:and|or|to)\b)
    | (?P<letters>[A-Za-z]+) | (?P<open>[(\[{{]) | (?P<other>\S)""",
    re.VERBOSE,
)
_BRACKET = re.compile(r"[(\[{]|([)\]}])")
_WORD_OR_COMMAND = re.compile(
    r"\\(?:text|mathrm)\{[^{}]*\}|\\[a-zA-Z]+|([a-zA-Z]{3,}|\b(?:or|of|is|to|in)\b|[\u4e00-\u9fff])"
)
_OPERATOR_OR_DIGIT_PREFIX = re.compile(r"(?:[\d=+^(]|[=+^] | [-*/] )$")
_CHINESE_TEXT = re.compile(r"[\u4e00-\u9fff]{2}")
_SHORT_ENGLISH_WORDS = frozenset(
    "an as be by do he if in is it no of on so up we the for per all its his her our was are".split()
)


class MathSpan(NamedTuple):
    """The character range of mathematics within a sentence."""

    start: int
    end: int
    is_parenthetical: bool = False
    """Whether the span is a parenthetical, such as the "(30)" of "the boxes (30) weigh"."""


def mask_formulas(text: str) -> str:
    """Return `text` with its delimited formulas masked and its offsets preserved. Chinese prose is not masked."""
    if "$" not in text and "\\" not in text:
        return text
    segments, previous_end = [], 0
    for region in find_math_regions(text):
        content, length = text[region.inner_start : region.inner_end], region.end - region.start
        is_prose = not content.isascii() and "\\text" not in content and _CHINESE_TEXT.search(content)
        replacement = " " * (region.inner_start - region.start) + content if is_prose else MASK_CHARACTER * length
        segments += [text[previous_end : region.start], replacement.ljust(length)]
        previous_end = region.end
    return "".join([*segments, text[previous_end:]])


def find_math_spans(text: str) -> list[MathSpan]:
    """Return the math spans of `text`, the output of `mask_formulas`, in order.

    Formulas joined by a comma, "and", "or" or "to" form one span.
    """
    spans: list[MathSpan] = []
    bracket_ends = _match_brackets(text)
    start = end = -1  # of the current span
    previous_kind, offset = "", 0
    while token := _TOKEN.search(text, offset):
        kind, token_start, offset = token.lastgroup or "", token.start(), token.end()
        if kind == "letters":
            kind = "operand" if _is_symbolic(text, token) else "word"
        elif kind == "open" and token_start in bracket_ends:
            offset = bracket_ends[token_start]
            content = text[token_start + 1 : offset - 1]
            is_attached = (start >= 0 and (end == token_start or previous_kind in ("operator", "separator"))) or token[
                0
            ] != "("
            starts_formula = ", " in content or re.match(r"[\w(^]| ?[-+*/×÷=] ?[\w($]", text[offset : offset + 4])
            has_words = any(
                word_match[1] and word_match[1] not in TOKENS for word_match in _WORD_OR_COMMAND.finditer(content)
            )
            kind = (
                "operand"
                if (is_attached or starts_formula) and not (has_words and end != token_start)
                else "parenthetical"
            )
        if kind == "operand" or (kind == "operator" and start < 0 and _is_unary_sign(text, token)):
            start, end = token_start if start < 0 else start, offset
        elif kind not in ("operator", "separator"):
            spans += [MathSpan(start, end)] if start >= 0 else []
            spans += [MathSpan(token_start, offset, is_parenthetical=True)] if kind == "parenthetical" else []
            start = -1
        previous_kind = kind
    return [*spans, MathSpan(start, end)] if start >= 0 else spans


def _match_brackets(text: str) -> dict[int, int]:
    """Return the end offset of each closed bracket pair, keyed by its start offset."""
    open_offsets: list[int] = []
    bracket_ends = {}
    for match in _BRACKET.finditer(text):
        if not match[1]:
            open_offsets.append(match.start())
        elif open_offsets:
            bracket_ends[open_offsets.pop()] = match.end()
    return bracket_ends


def _is_unary_sign(text: str, token: re.Match[str]) -> bool:
    previous_character, next_character = text[token.start() - 1 : token.start()], text[token.end() : token.end() + 1]
    return (
        token[0] in "-±"
        and not (previous_character.isascii() and previous_character.isalnum())
        and next_character.strip() != ""
    )


def _is_symbolic(text: str, token: re.Match[str]) -> bool:
    """Return whether the letters of `token` are variables or a function name instead of an English word."""
    letters, following_text = token[0], text[token.end() : token.end() + 2]
    kind = TOKENS.get(letters, ("",))[0]
    if not kind and len(letters) > 3:
        return False
    if kind == "FUNCTION":
        return letters not in ("min", "max", "sec", "floor", "log") or following_text[:1] in ("(", "_")
    if len(letters) == 1 or kind in ("LETTER", "POSTFIX") or re.fullmatch("d[xyt]|[xyz]{2,3}", letters):
        return True
    is_next_to_operator = _OPERATOR_OR_DIGIT_PREFIX.search(
        text, max(0, token.start() - 3), token.start()
    ) or following_text in (" =", " +")
    return (
        len(letters) <= 3
        and letters.lower() not in _SHORT_ENGLISH_WORDS
        and bool(is_next_to_operator or following_text[:1] == "^")
    )
