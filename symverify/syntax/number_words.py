"""Convert English and Chinese number words to digits: "twenty-one", "5 and a half", 负三分之二."""

import re

_WORDS_BELOW_20 = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_WORD_VALUES = {
    **{word: value for value, word in enumerate(_WORDS_BELOW_20.split())},
    **{
        word: 10 * value
        for value, word in enumerate("twenty thirty forty fifty sixty seventy eighty ninety".split(), 2)
    },
    **{character: value for value, character in enumerate("零一二三四五六七八九")},
    "两": 2,
}
_MULTIPLIERS = {"hundred": 100, "十": 10, "百": 100, "千": 1000}
_GROUP_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "万": 10**4, "亿": 10**8}
DENOMINATOR_WORDS = {
    word: value for value, word in enumerate("half third fourth fifth sixth seventh eighth ninth tenth".split(), 2)
}
DENOMINATOR_WORDS |= {"halve": 2, "quarter": 4, "twelfth": 12, "hundredth": 100, "thousandth": 1000}

_DIGIT = "|".join(_WORDS_BELOW_20.split()[1:10])
_TENS = "|".join(word for word, value in _WORD_VALUES.items() if value >= 20)
_UNDER_100 = rf"(?:(?:{_TENS})(?:[- ](?:{_DIGIT}))?|{'|'.join(_WORDS_BELOW_20.split())})\b"
_UNDER_1000 = rf"(?:(?:{_UNDER_100}|a) hundred\b(?: (?:and )?{_UNDER_100})?|{_UNDER_100})"
_SCALE_WORD = r" (?:thousand|million|billion)\b"
CARDINAL_PATTERN = rf"\b(?:{_UNDER_1000}|a(?={_SCALE_WORD}))(?:{_SCALE_WORD}(?:,? (?:and )?{_UNDER_1000})?){{0,3}}"
"""A regular expression for a non-negative integer in English words."""
_DENOMINATOR = rf"({'|'.join(DENOMINATOR_WORDS)})s?\b"
_REWRITE_RULES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (rf"(?:\b(\d+)|({CARDINAL_PATTERN})) and (an?|{CARDINAL_PATTERN})[- ]{_DENOMINATOR}",
         lambda match: f"{match[1] or match[2]} {_format_fraction(match[3], match[4])}"),
        (rf"(\ban?|{CARDINAL_PATTERN})(?:-| (?!quarters)){_DENOMINATOR}(?! of)",
         lambda match: _format_fraction(match[1], match[2])),
        (r"^half$", lambda match: "1/2"),
        (rf"({CARDINAL_PATTERN}) point((?: (?:zero|{_DIGIT})\b)+)",
         lambda match: f"{_parse_cardinal(match[1])}.{_parse_digits(match[2])}"),
        (CARDINAL_PATTERN, lambda match: str(_parse_cardinal(match[0]))),
        (r"(?<![\u4e00-\u9fff])(负|根号|百分之)?([零一二两三四五六七八九十][零一二两三四五六七八九十百千万亿]*)"
         r"(?:分之([一二三四五六七八九十百]+))?(?![象次定般样])",
         lambda match: f"{match[1] or ''}{_parse_cardinal(match[2])}"
         + (f"分之{_parse_cardinal(match[3])}" if match[3] else "")),
        (r"(?:^|(?<=[=(,] )|(?<=[=(,]))(?:negative|minus) (?=\$?\d)|负(?=\d|根)", lambda match: "-"),
        (r"根号下? ?(\d+|[a-z])|\b(?:the )?square root of (\d+)\b", lambda match: f"\\sqrt{{{match[1] or match[2]}}}"),
        (r"百分之([\d.]+)", lambda match: f"{match[1]}%"),
        (r"(\d+)分之(\d*\\sqrt\{\w+\}|\d+)", lambda match: f"\\frac{{{match[2]}}}{{{match[1]}}}"),
        (r"^(\d+) (?:out of|over) (\d+)$", lambda match: f"{match[1]}/{match[2]}"),
    )
]  # fmt: skip
_PREFILTER = re.compile(
    rf"(?i)\b(?:{'|'.join(word for word in (*_WORD_VALUES, *DENOMINATOR_WORDS) if word.isascii())}"
    r"|negative|minus|root of|out of|over|a (?:hundred|thousand|million))|[负根分零一二两三四五六七八九十]"
)
_WORD = re.compile(r"[a-z]+|[\u4e00-\u9fff]")


def _parse_cardinal(words: str) -> int:
    total = group = units = 0
    for word in _WORD.findall(words.lower()):
        if word in _GROUP_SCALES:
            total, group, units = total + (group + units or 1) * _GROUP_SCALES[word], 0, 0
        elif word in _MULTIPLIERS:
            group, units = group + (units or 1) * _MULTIPLIERS[word], 0
        else:
            units += _WORD_VALUES.get(word, 0)
    return total + group + units


def _parse_digits(words: str) -> str:
    return "".join(str(_WORD_VALUES[word]) for word in words.lower().split())


def _format_fraction(numerator: str, denominator: str) -> str:
    return f"{_parse_cardinal(numerator) or int(numerator.lower() != 'zero')}/{DENOMINATOR_WORDS[denominator.lower()]}"


def convert_number_words(text: str) -> str:
    """Return `text` with its number words converted to digits. Text of 300 characters or more is unchanged."""
    if len(text) < 300 and _PREFILTER.search(text):
        for pattern, replacement in _REWRITE_RULES:
            text = pattern.sub(replacement, text)
    return text
