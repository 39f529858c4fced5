"""Detect prose that continues a formula at either boundary, so that the parsed formula is incomplete."""

import re

_OPERATION_BEFORE = re.compile(
    r"""(?: (?![∴∵])[+*/×÷^·@%&∀-⋿★☆◆◇▲△※] | \S\ - | [ap]\.m\. | \ \. | \d[.,]?(?!\ )
      | \)\ to | \d\ (?:and|to|:) | \b(?:hours?|feet|pounds?)\ and | _\{[^{}]*\} | \\(?:div|times|cdot)
      | \b(?:than|twice|thrice|double|triple|half|negative|times|plus|minus|over|mod|log|root|up\ to)
      | (?:%|\b(?:half|thirds?|fourths?|fifths?|quarters?|root|square|cube|percent|average|mean|floor|ceiling
          |part|digits?|remainder|reciprocal|inverse|complement|value|power|out|lots))\s*of
      | \d\ [-+*/×]\ \$?\d[\w\ ]*
    )[ \t]*\Z | [a-z_]{3}\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_OPERATION_AFTER = re.compile(
    r"\s*(?:(?:more|less|fewer) than|squared|cubed|out of|over|and [($]?(?:a |one|\d+/)|with \d|factorial|choose|to the"
    r"|times (?:the|as)|halves|thirds|fourths|fifths|tenths|\(?(?:mod|(?:in )?base)"
    r"|(?:hours?|minutes?|days?|weeks?|years?|feet|pounds?|dozen|pairs?) and \d|: \d|\\(?:times|cdot|div)\b"
    r"|[+*/×÷^]|\.\.\.|…|(?<!\s)k\b|R\s*\d|(?:→|->) ?-?[\d.]+ *$)",
    re.IGNORECASE,
)
_BULLET = re.compile(r"(?:^|\n)\s*(?:[-*]|\d+\.)\s+$|\d[.,] +$")
_LABEL_WORD = re.compile(
    r"\b(?!(?:so|since|because|as|that|and|then|thus|hence|but|get|have|write|know)\b)[a-z]+ $", re.I
)
_RANGE = re.compile(
    r"(?i)(?:\b(?!(?:thus|gives|equals|becomes|yields|leaves|means)\b)[a-z]{3,}s |[a-z] (?=(?:19|20)\d\d-))"
    r"(\d{1,9})-(\d{1,9})$"
)
_OPERAND_PREFIX = re.compile(r"\b(?:of|of\s.{1,30}\sand|by|times|plus|minus|from|with|than|mod(?:ulo)?)\s*$")


def is_continued_on_left(preceding_text: str) -> bool:
    """Return whether `preceding_text` is part of the formula after it, as in "half of 6 + 4 = 5"."""
    return bool(_OPERATION_BEFORE.search(preceding_text)) and not _BULLET.search(preceding_text)


def follows_operator(preceding_text: str) -> bool:
    """Return whether `preceding_text` ends with an operator, as before the second formula of "$a +$ $b = 1$"."""
    return preceding_text.rstrip(" ").endswith(("+", "×", "\\times", "\\cdot"))


def is_continued_on_right(formula_suffix: str, following_text: str) -> bool:
    """Return whether the words after a formula's last number are part of it, as in "= 3 and a half".

    `formula_suffix` is the end of the formula's own text, and `following_text` is the text after it.
    """
    words_match = re.search(r"(?<=[\d)}])(?: [a-z]{2,})+$", formula_suffix)
    return bool(_OPERATION_AFTER.match(((words_match[0] if words_match else "") + following_text).split("\n")[0]))


def is_phrase_operand(preceding_text: str) -> bool:
    """Return whether `preceding_text` makes the next formula an operand of a phrase: "the mean of a and b"."""
    return bool(_OPERAND_PREFIX.search(preceding_text[-60:]))


def ends_with_label_word(preceding_text: str) -> bool:
    """Return whether a number after `preceding_text` may be part of a name, as in "Figure 2 = 3 + 4"."""
    return bool(_LABEL_WORD.search(preceding_text))


def ends_with_range(text: str) -> bool:
    """Return whether `text` ends with a hyphenated range of years, or one after a plural noun, as in "weeks 1-2"."""
    match = _RANGE.search(text)
    has_two_digit_year = match and (len(match[1]), len(match[2])) == (4, 2)  # 2022-23
    return bool(match and int(match[1][2:] if has_two_digit_year else match[1]) < int(match[2]))
