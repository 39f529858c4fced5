"""Post-lexer passes for tokens next to numerals: digit separators, currency signs and calculator operators.

Each pass takes the `tokens` of `text`, may modify them in place, and returns the resulting list.
"""

import re

from ..lexer import Token
from ..token_navigation import (
    CLOSING_TYPES,
    OPENING_TYPES,
    OPERAND_START_TYPES,
    get_token,
    make_token_at,
    scan_bracket_level,
)

_COMMA_GROUPED_NUMERAL = re.compile(r"\d+(,[1-9]\d*)+(\.\d+)?")
_CALCULATOR_OPERATOR = re.compile(r"\d[CP]\d| % ")
_MULTI_ARGUMENT_FUNCTIONS = ("gcd", "lcm", "max", "min", "binomial")


def classify_currency_signs(tokens: list[Token], text: str) -> list[Token]:
    """Remove dollar signs that are math delimiters, and reclassify a currency sign after its amount as a unit."""
    dollar_indices = [
        index for index, token in enumerate(tokens) if token.type == "CURRENCY" and text[token.start] == "$"
    ]
    if len(dollar_indices) % 2 == 0 and any(
        get_token(tokens, index + 1).type != "NUMBER" for index in dollar_indices[1::2]
    ):
        delimiter_indices = set(dollar_indices)
        tokens = [token for index, token in enumerate(tokens) if index not in delimiter_indices]
    for index, token in enumerate(tokens):
        if token.type == "CURRENCY" and get_token(tokens, index - 1).type == "NUMBER":
            token.type = "WORDS"
    return tokens


def split_numerals(tokens: list[Token], text: str) -> list[Token]:
    r"""Split the numerals in \frac12 and \log_28, and the pair in (12,102)."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        if token.type != "NUMBER" or len(token.value) == 1 or not ("," in token.value or "\\" in text or "_" in text):
            result.append(token)
            continue
        previous, second_previous = get_token(tokens, index - 1), get_token(tokens, index - 2)
        is_denominator = (
            second_previous.type == "FRACTION" and previous.type in ("NUMBER", "LETTER") and len(previous.value) == 1
        )
        is_log_base = (
            second_previous.value == "log"
            and previous.type == "UNDERSCORE"
            and get_token(tokens, index + 1).type not in OPERAND_START_TYPES
        )
        if token.value.isdigit() and (previous.type == "FRACTION" or is_denominator or is_log_base):
            offsets = [0, 1, 2] if previous.type == "FRACTION" else [0, 1]
            for start, end in zip(offsets, [*offsets[1:], len(token.value)], strict=True):
                if start < end:
                    result.append(Token("NUMBER", token.value[start:end], token.start + start, token.start + end))
        elif (
            "," in token.value and _COMMA_GROUPED_NUMERAL.fullmatch(token.value) and _is_list_of_numbers(tokens, index)
        ):
            for match in re.finditer(r"[\d.]+|,", token.value):
                token_type = "COMMA" if match[0] == "," else "NUMBER"
                result.append(Token(token_type, match[0], token.start + match.start(), token.start + match.end()))
        else:
            result.append(token)
    return result


def _is_list_of_numbers(tokens: list[Token], index: int) -> bool:
    """Return whether the commas in the numeral at `index` separate list items rather than digit groups."""
    bracket_index = next(
        (
            position
            for position in range(index, max(-1, index - 12), -1)
            if tokens[position].type in OPENING_TYPES | CLOSING_TYPES
        ),
        0,
    )
    if tokens[bracket_index].type == "OPEN" and get_token(tokens, bracket_index - 1).value in _MULTI_ARGUMENT_FUNCTIONS:
        return all(tokens[position].type != "COMMA" for position in scan_bracket_level(tokens, bracket_index + 1)[0])
    start = index - 1 - (get_token(tokens, index - 1).type == "SIGN")
    previous, following = get_token(tokens, start), get_token(tokens, index + 1)
    if previous.type in ("OPEN", "LSET") and following.type in CLOSING_TYPES:
        is_operand = get_token(tokens, start - 1).type in ("NUMBER", "CLOSE", "TIMES", "SIGN")
        return not is_operand and get_token(tokens, index + 2).type not in ("OPEN", "TIMES", "CARET", "SIGN")
    follows_unspaced_comma = previous.type == "COMMA" and previous.end == tokens[start + 1].start
    return follows_unspaced_comma or (following.type == "COMMA" and following.end == get_token(tokens, index + 2).start)


def rewrite_mixed_numbers(tokens: list[Token], text: str) -> list[Token]:
    r"""Rewrite "3 1/2" as "3 \frac{1}{2}"."""
    if "/" in text:
        for index in range(len(tokens) - 4, -1, -1):
            integer_part, numerator, slash, denominator = tokens[index : index + 4]
            is_mixed_number = integer_part.type == numerator.type == denominator.type == "NUMBER" and slash.value == "/"
            if (
                is_mixed_number
                and integer_part.end < numerator.start
                and get_token(tokens, index - 1).type not in ("CARET", "UNDERSCORE")
            ):
                tokens[index + 1 : index + 3] = [make_token_at(numerator, "FRACTION", "frac"), numerator]
    return tokens


def split_factorial_equals(tokens: list[Token], text: str) -> list[Token]:
    """Split "!=" into a factorial and an equals sign in "5!=120", but not in "x!=1"."""
    if "!=" not in text:
        return tokens
    allows_factorial = (
        "\\" in text or re.search(r"!(?!=)", text) or not any(candidate.type == "LETTER" for candidate in tokens)
    )
    result = []
    for index, token in enumerate(tokens):
        if (
            allows_factorial
            and text[token.start : token.end] == "!="
            and get_token(tokens, index - 1).end == token.start
        ):
            result += [Token("POSTFIX", "!", token.start, token.start + 1), make_token_at(token, "RELATION", "=")]
        else:
            result.append(token)
    return result


def rewrite_calculator_operators(tokens: list[Token], text: str) -> list[Token]:
    """Rewrite "8C2" as a binomial coefficient, "4P2" as a permutation count, and "28 % 7" as a modulo operation."""
    for index in range(len(tokens) - 1, 0, -1) if _CALCULATOR_OPERATOR.search(text) else ():
        previous, token, following = tokens[index - 1], tokens[index], get_token(tokens, index + 1)
        if previous.type != "NUMBER":
            continue
        if token.value == "%" and following.type == "NUMBER" and previous.end < token.start:
            token.type, token.value = "INFIX", "mod"
        elif token.type == "LETTER" and previous.end == token.start and re.fullmatch(r"[CP]\d+", token.value):
            subset_size = Token("NUMBER", token.value[1:], token.start + 1, token.end)
            binomial_tokens = [make_token_at(previous, "FRACTION", "binomial"), previous, subset_size]
            factorial_tokens = [
                make_token_at(subset_size, "NUMBER", subset_size.value),
                make_token_at(subset_size, "POSTFIX", "!"),
            ] * (token.value[0] == "P")
            tokens[index - 1 : index + 1] = [
                make_token_at(previous, "OPEN", "("),
                *binomial_tokens,
                *factorial_tokens,
                make_token_at(subset_size, "CLOSE", ")"),
            ]
    return tokens
