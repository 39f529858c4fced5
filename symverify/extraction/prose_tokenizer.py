"""Tokenize a line of prose for the extraction of undelimited formulas."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from ..syntax.lexer import NUMERAL_PATTERN, is_word
from ..syntax.unit_names import UNITS
from ..syntax.vocabulary import SUBSCRIPTS, SUPERSCRIPTS, TOKENS, VULGAR_FRACTIONS
from .delimited_regions import MathRegion


class TokenKind(Enum):
    """The kind of a prose token. The uppercase group names of `_TOKEN` are member names."""

    NUMBER = auto()
    SYMBOL = auto()
    DELIMITED = auto()
    GROUP = auto()
    WORD = auto()
    OPERATOR = auto()
    RELATION = auto()
    OPEN = auto()
    CLOSE = auto()
    BREAK = auto()


@dataclass(slots=True)
class ProseToken:
    """A token of prose and its character range."""

    kind: TokenKind
    start: int
    end: int
    children: "list[ProseToken] | None" = None
    """The tokens between the brackets of a `GROUP`."""


_NUMBERED_NOUNS = (
    "day week month year step case part option equation store box group test round game level quiz "
    "question problem exercise"
)
_TOKEN = re.compile(
    rf"""(?P<BREAK>(?:^|\n)[ \t]*(?:(?:[-*•]|\d+[.)]|\#+)(?=[ \t]+[^\s=+*/])|\(\d+\)(?![(*^/]|\ *[-+*/×]\ )
        |\(?[a-h]\)(?=\ +\w))
        |\n(?![ \t]*[=≈])|[=-]{{1,3}}>|→|⇒|</?[a-z]{{2,}}>)
    | (?P<numbered>(?i:{_NUMBERED_NOUNS.replace(" ", "|")})\ \d\b(?![.,/]\d))
    | (?P<NUMBER>(?:\\?[$€£¥₹]\s*)?(?:\d\d?:\d\d(?:\ ?[aApP]\.?[mM]\b)?|\d\d?\ [AP]M\b
        |\d+(?::\d+)+|{NUMERAL_PATTERN}(?<=[\d)}}]))
        |[{VULGAR_FRACTIONS}])
    | (?P<RELATION>[<>!=]=|[=≈<>≤≥≠≡]|\\(?:approx|leq?|geq?|neq?|equiv)\b|\bequals\b)
    | (?P<OPERATOR>\.\.\.|[-+*/×÷·⋅^±…]|\\(?:times|cdot|div|pm)\b|\b(?:plus|minus|(?:divided|multiplied)\ by|mod(?:ulo)?
        |(?:with\ (?:a\ )?)?remainder(?:\ of)?(?=\ \d))\b|\bmod(?=\d)|\btimes\b(?=\ +[\d$(])
        |(?<=\ )[xX](?=\ +(?:\\?\$|\.?\d))|余(?=\d))
    | (?P<letters>[A-Za-z]+(?:(?<=[a-z]{{2}})['’][a-z]*|[-_][a-z]{{3,}})*)
    | (?P<OPEN>[(\[{{]) | (?P<CLOSE>[)\]}}])
    | (?P<SYMBOL>\\[a-zA-Z]+|\\%|[%°√∛∫|_'∠∞⌊⌋⌈⌉α-ωΑ-Ω{"".join([*SUPERSCRIPTS, *SUBSCRIPTS])}]|(?<=[\w)])!|(?<=\d)[$€¢])
    | (?P<WORD>所以|因此|[为是则得即]|(?:(?!所以|因此)[^\W\d_a-zA-Z为是则得即])+)
    | (?P<other>\S)""",
    re.VERBOSE,
)
_TWO_LETTER_WORDS = frozenset("am an as at be by do go he if in is it me my no of on or so to up us vs we".split())
_FUNCTION_ARGUMENT = re.compile(r" (?:\d|[b-z]\b)")
_WORD_AFTER_ARTICLE = re.compile(r" +(?!(?:and|or|is|are|in|to|be|for|with|into|mod)\b)[a-z]{2,}")


def tokenize_prose(text: str, start: int, end: int, regions: list[MathRegion]) -> list[ProseToken]:
    """Return the tokens of `text[start:end]`. Each bracket pair and each of `regions` becomes one token."""
    flat_tokens: list[ProseToken] = []
    for region in regions:
        flat_tokens += _scan_tokens(text, start, region.start)
        flat_tokens.append(ProseToken(TokenKind.DELIMITED, region.inner_start, region.inner_end))
        start = region.end
    flat_tokens += _scan_tokens(text, start, end)
    _reclassify_unit_letters(text, flat_tokens)
    group_stack: list[list[ProseToken]] = [[]]
    for token in flat_tokens:
        if token.kind is TokenKind.OPEN and len(group_stack) < 20:
            group_stack.append([token])
        elif token.kind is TokenKind.CLOSE and len(group_stack) > 1:
            open_token, *children = group_stack.pop()
            group_stack[-1].append(ProseToken(TokenKind.GROUP, open_token.start, token.end, children))
        else:
            group_stack[-1].append(token)
    return [token for level in group_stack for token in level]


def _reclassify_unit_letters(text: str, tokens: list[ProseToken]) -> None:
    """Reclassify the h of "2 h" as a word if `tokens` has a rate ("km/h") or a unit of the same dimension ("min")."""
    units_after_numbers = [
        token
        for previous_token, token in pairwise(tokens)
        if previous_token.kind is TokenKind.NUMBER
        and previous_token.end + 1 == token.start
        and text[token.start : token.end] in UNITS
    ]
    dimensions = {
        UNITS[text[token.start : token.end]].dimension for token in units_after_numbers if token.kind is TokenKind.WORD
    }
    rate_units = (
        [
            denominator
            for numerator, denominator in zip(tokens, tokens[2:], strict=False)
            if text[numerator.end : denominator.start] == "/"
            and {text[operand.start : operand.end] for operand in (numerator, denominator)} <= UNITS.keys()
        ]
        if units_after_numbers
        else []
    )
    unit_offsets = {token.start for token in units_after_numbers + rate_units}
    if not dimensions and not rate_units:
        return
    dimensions |= {"length", "time"} if rate_units else set()
    symbol_tokens = [token for token in tokens if token.kind is TokenKind.SYMBOL]
    variables = {text[token.start : token.end] for token in symbol_tokens if token.start not in unit_offsets}
    for token in symbol_tokens:
        symbol = text[token.start : token.end]
        if token.start in unit_offsets and symbol not in variables and UNITS[symbol].dimension in dimensions:
            token.kind = TokenKind.WORD


def _scan_tokens(text: str, start: int, end: int) -> list[ProseToken]:
    return [ProseToken(_classify_token(text, match), *match.span()) for match in _TOKEN.finditer(text, start, end)]


def _classify_token(text: str, match: re.Match[str]) -> TokenKind:
    group_name = match.lastgroup or ""
    if group_name != "letters":
        return {"numbered": TokenKind.WORD, "other": TokenKind.BREAK}.get(group_name) or TokenKind[group_name]
    letters, lowercase_letters = match[0], match[0].lower()
    token_type = TOKENS.get(letters, ("",))[0]
    if token_type in ("POSTFIX", "LETTER") or (
        token_type == "FUNCTION" and letters not in ("min", "max", "sec", "floor", "log")
    ):
        return TokenKind.SYMBOL
    if token_type == "FUNCTION":
        has_argument = text[match.end() : match.end() + 1] in ("(", "_")
        return (
            TokenKind.SYMBOL
            if has_argument or (letters == "log" and _FUNCTION_ARGUMENT.match(text, match.end()))
            else TokenKind.WORD
        )
    if len(letters) == 1:
        starts_word = match.start() == 0 or text[match.start() - 1] in " \n("
        return (
            TokenKind.WORD
            if letters in "aAI" and starts_word and _WORD_AFTER_ARTICLE.match(text, match.end())
            else TokenKind.SYMBOL
        )
    follows_digit = match.start() > 0 and text[match.start() - 1].isdigit()
    angle_pattern = "[a-z]" if follows_digit else "[abxyz]"  # "cost" and "tank" are words
    if letters.isupper() or (
        re.fullmatch(f"[abcdxyz]+|[a-z]?(?:sin|cos|tan){angle_pattern}?", letters)
        and lowercase_letters not in ("add", "by", "day", "bad")
    ):
        return TokenKind.SYMBOL
    looks_like_english = lowercase_letters in _TWO_LETTER_WORDS or (
        len(letters) == 3 and re.search("[aeiouy]", lowercase_letters) is not None
    )
    return TokenKind.WORD if is_word(letters) or (looks_like_english and not follows_digit) else TokenKind.SYMBOL
