"""Notation variants, in which the same characters have another meaning, and cues for special notation.

Each variant rewrites text to the standard notation without changing its length, so offsets are preserved.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..syntax.vocabulary import NUMBER_WORDS, SUPERSCRIPTS

_SUPERSCRIPT_TABLE = {ord(plain): raised for raised, plain in SUPERSCRIPTS.items()}
_LOST_SUPERSCRIPT_REASON = "an exponent may have lost its place"


class NotationVariant(NamedTuple):
    """A length-preserving rewrite from another notation to the standard one."""

    reason: str
    pattern: str
    """The regular expression for the characters that this variant interprets differently."""
    rewrite_match: Callable[[str], str]
    required_pattern: str = ""
    """A regular expression that must match somewhere in the document for this variant to apply."""
    is_strong_evidence: bool = False
    """Whether a match is such strong evidence that the rewritten line need not be confirmed, only not refuted."""

    def normalize_text(self, text: str) -> str:
        """Return `text` with each match of `pattern` rewritten to the standard notation."""
        return re.sub(self.pattern, lambda match: self.rewrite_match(match[0]), text)


def _replace_with_spaces(text: str) -> str:
    return " " * len(text)


def _convert_to_superscript(text: str) -> str:
    return text.translate(_SUPERSCRIPT_TABLE)


def _make_translator(source_characters: str, target_characters: str) -> Callable[[str], str]:
    table = str.maketrans(source_characters, target_characters)
    return lambda text: text.translate(table)


DECIMAL_COMMA_NOTATION = NotationVariant(  # 2.500 and 1,125
    "a point may separate thousands, and a comma decimals",
    r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3}){1,5}(?:,\d+)?|\d+,\d+)(?![.,]?\d)",
    _make_translator(".,", ",."),
)
NOTATION_VARIANTS = (
    DECIMAL_COMMA_NOTATION,
    NotationVariant(  # 14, 400
        "a comma and a space may separate thousands",
        r"(?<![\d.,])[1-9]\d{0,2}(?:, \d{3}){1,4}(?!\d)",
        lambda text: text.replace(" ", "").rjust(len(text)),
        is_strong_evidence=True,
    ),
    NotationVariant("a raised point may be a decimal point", r"(?<=\d)·(?=\d)", _make_translator("·", ".")),  # 3·5
    NotationVariant(  # 5+5=10.10+5=15
        "a point may end one equation and the next follow at once",
        r"=\s?(\d{1,9})\.(?=\1\s?[-+*/×÷][^=\n]{1,30}=)",
        _make_translator(".", ";"),
    ),
    NotationVariant("a hyphen may join a mixed number", r"(?<=\d)-(?=\d\d?/\d)", _replace_with_spaces),  # 2-1/2
    NotationVariant(
        "the exclamation mark may be punctuation",
        r"(?m)(?<=\d)!{1,9}(?=\**(?:[ \t\r]*$| +[^\W\d]))",
        _replace_with_spaces,
    ),
    NotationVariant(
        _LOST_SUPERSCRIPT_REASON, r"(?:(?<=\.\d [x×*] 10)|(?<=\.\d\d [x×*] 10))-?[1-9]\d?\b", _convert_to_superscript
    ),  # 3.2 × 103
    NotationVariant(_LOST_SUPERSCRIPT_REASON, r"(?<=[a-z])[23](?![\d.])", _convert_to_superscript),  # x2
    NotationVariant(
        _LOST_SUPERSCRIPT_REASON, r"(?<=\))[23](?![\d.])", _convert_to_superscript, is_strong_evidence=True
    ),  # (x + 3)2
    NotationVariant(
        _LOST_SUPERSCRIPT_REASON, r"(?<=[a-z\d])2(?![\d.])", _convert_to_superscript, r"\b[a-z]2 ?[+=]|Pythag"
    ),  # 32 + 42 = c2
    NotationVariant(  # x+1/2 = 3; a colon divides the full left operand by the full right operand
        "a slash may be a fraction bar under the whole sum",
        r"(?:\b(?:[Mm]ean|[Aa]verage)|(?<![a-zA-Z\\'’])[b-z](?![a-zA-Z]))[^\n/(){}]{0,30}[-+±][^\n/(){}=]{1,12}/",
        _make_translator("/", ":"),
    ),
    NotationVariant(  # x = 1 y = 3
        "a space may part two equations",
        r"\b[a-z] ?= ?-?[\d.]{1,9} (?=[a-z] ?=)",
        lambda text: text[:-1] + ",",
        is_strong_evidence=True,
    ),
    NotationVariant(  # x = -3, so x^2 = -3^2 = 9
        "a negative value may have been put in without brackets",
        r"(?<== )-(?=\d{1,9}(?:\^2|²))",
        _replace_with_spaces,
        r"\b[a-z] ?= ?-\d",
    ),
    NotationVariant(  # 2x + 3 = 11   -3
        "the end of a line may be a note of what is done next",
        r"(?m)(?:(?<=\s\s)[-+*/×÷:] ?|(?<=\s)[-+*/×÷:])\d{1,9}[a-z]?(?=[ \t\r]*$)"
        r"|(?<=\s)\([-+]? ?\d{1,9}[a-z]?\)(?=[ \t\r]*$)",
        _replace_with_spaces,
        r"[a-z] ?[-+=]",
    ),
    NotationVariant(  # 1.2x + 3 = 9, and later 2.5x - 1 = 14
        "a line may start with its number",
        r"(?m)^\d\d?(?:\.(?=\d)| (?=\w))",
        _replace_with_spaces,
        r"(?ms)\A(?=.*^1[. ]\w)(?=.*^2[. ]\w)",
    ),
    NotationVariant("the dash before a line may be a minus sign", r"(?:(?<=\n)|^)- (?=[\w(])", lambda _: " -"),
    NotationVariant(
        "a number in brackets may be an aside", r"(?<=\d )\(-?\d[\d./]*\)", _replace_with_spaces
    ),  # 3/4 (0.75)
    NotationVariant(  # AB\\sin C
        "a command's backslash may have been doubled",
        r"\\\\(?=sin|cos|tan|ln|log)",
        lambda _: " \\",
        is_strong_evidence=True,
    ),
)

AMBIGUOUS_NOTATION = re.compile(
    r"""(?<![\d,({_^\[])\d+,(?:\d\d?|\d{4,})(?![\d,)}\]]) | \d\.\d{3}\.\d | (?<!\d)0,\d  # a decimal comma
      | \d!=\d | \d\ --\ \d | [a-z]\ \d+-\d+\ =\ \d+\ [a-z]       # 5!=120, a dash, pages 10-20
      | (?<![\d.,:{}\\!\ ])0\d | (?<!\d)\ 0\d                     # a leading zero
      | log\d+\ ?(?:\(|\\left) | \^\d\d\^                         # a base or an exponent without its braces
      | \b\d\d?\.[0-5]\d\ ?[-+]\ ?\d{1,3}\ min                    # a point between hours and minutes
      | (?:±|\+/-)[^\n/(){}=]{1,20}/                              # a fraction bar under x = 5 ± 1 / 2
      | \b0x[\dA-F]{2} | \d\ \|\ \d+\ = | \d\d\ \^\ \d\d+\ =      # a programmer's notation
    """,
    re.VERBOSE,
)
UNIT_LETTER = re.compile(r"(?:(?<=\d )|(?<=\d [a-z]/))[mgshlLNJVWAK](?![a-zA-Z])")
CONVERSION_CONTEXT_CUE = re.compile(
    r"(?i)\b(?:scale|map|model|drawing|represents?|days?|weeks?|months?|years?)\b|比例尺"
)
CUSTOM_OPERATOR_CUE = re.compile(
    r"(?i)\boperat(?:ion|or)|\bdefine|\bmeans\b|\bstands? for|运算|[a-z] ?(?:\*|\\ast) ?[a-z] ?="
)
FINITE_FIELD_CUE = re.compile(r"\b(?:Z|F|GF)\}?(?:_\{?|/|\()[\dp]|characteristic \w|[Bb]oolean (?:algebra|ring)")
COLUMN_ARITHMETIC_CUE = re.compile(
    r"(?i)\b(?:carr(?:y|ie)|borrow|regroup|(?:ones|units|tens)(?::| column| place))|[进退借] ?[位一\d]"
)
DIGITWISE_OPERATION_CUE = re.compile(r"(?i)\b(?:boolean|bitwise|xor|exclusive[- ]or|nim[- ]sum|concatenat\w+)\b|异或")
APPROXIMATION_CUE = re.compile(
    r"(?i)roughly|(?<!\\)approx|nearest|\bround|significant|\bs\.?f\b|estimat|ignoring|neglect|order\b|忽略|估算|约"
)
ESTIMATION_CUE = re.compile(r"(?i)roughly|(?<!\\)approx|estimat|估算|约")
NEGLECTED_TERMS_CUE = re.compile(r"(?i)ignoring|neglect|(?:first|leading)[- ]order|approximat|忽略")
INTEGER_RESULT_CUE = re.compile(
    r"(?i)\b(?:round|whole|integer|remainder|floor|ceiling|full|complete|at least|left over|quotient)|取整|余"
)
INTEGER_QUESTION_CUE = re.compile(r"(?i)nearest|\bround|how many|integer part|取整")
REAL_DOMAIN_CUE = re.compile(r"(?i)\breal\b|\bsolve\b|不等式")
_MODULUS = re.compile(r"(?:mod(?:ulo|ulus)?|模)[\s{}\\,;]*(\d{1,9})|\b(?:Z|F|GF)\}?(?:_\{?|/|\()(\d{1,9})")
_LAST_DIGITS = re.compile(r"(?i)(?:units?|ones|last)(?: (two|three|four))? digit")
_BASE = re.compile(r"(?i)\bbase[\s-]*(\d\d?|[a-z]+)|(binary|octal|ternary|\bhex(?:adecimal)?\b|[二八](?=进制))")
_BASE_BY_NAME = {**NUMBER_WORDS, "binary": 2, "ternary": 3, "octal": 8, "hex": 16, "hexadecimal": 16, "二": 2, "八": 8}


def find_moduli(text: str) -> set[int]:
    """Return the moduli that `text` states or implies, under which "=" may mean "≡"."""
    explicit_moduli = {int(mod_operand or ring_size) for mod_operand, ring_size in _MODULUS.findall(text)}
    last_digit_moduli = {10 ** NUMBER_WORDS.get(count_word.lower(), 1) for count_word in _LAST_DIGITS.findall(text)}
    return (explicit_moduli | last_digit_moduli | ({12, 24} if re.search(r"(?i)\bclock\b", text) else set())) - {0, 1}


def find_number_bases(text: str) -> set[int]:
    """Return the number bases from 2 to 36 that `text` mentions."""
    base_names = (explicit_base or system_name for explicit_base, system_name in _BASE.findall(text))
    return {int(name) if name.isdigit() else _BASE_BY_NAME.get(name.lower(), 0) for name in base_names} & set(
        range(2, 37)
    )


SCALE_DRAWING_CUE = re.compile(r"(?i)\b(?:scale|map|plan|model|drawing|represents)\b|比例尺")
