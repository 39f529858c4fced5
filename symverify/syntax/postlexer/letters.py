"""Post-lexer passes that classify letters and words as variables, operators, units or functions.

A pass may modify `tokens` in place. Those that also take the source `text` return the resulting list.
"""

from ..lexer import Token
from ..token_navigation import (
    ARGUMENT_TAKING_TYPES,
    OPENING_TYPES,
    OPERAND_END_TYPES,
    OPERAND_START_TYPES,
    get_token,
    make_token_at,
    scan_bracket_level,
)
from ..unit_names import UNITS
from ..vocabulary import UNINTERPRETED_FUNCTION_NAMES

_CONVENTIONAL_FUNCTION_NAMES = frozenset({"f", "g", "h", "F", "G", "P", "phi", "Gamma", "Phi"})


def classify_operator_letters(tokens: list[Token], text: str) -> list[Token]:
    """Reclassify the x of "3 x 4" as multiplication, and the R of "4 R 3" as the remainder operator."""
    operator_indices = []
    has_variable_x = False
    for index, token in enumerate(tokens):
        if token.type != "LETTER" or token.value[0] not in "xXRr":
            continue
        previous, following = get_token(tokens, index - 1), get_token(tokens, index + 1)
        if (
            token.value[1:].isdigit()
            and previous.type == "NUMBER"
            and not any(candidate.type == "LETTER" and candidate.value[0] != token.value[0] for candidate in tokens)
        ):
            operator_indices.append(index)
        elif len(token.value) > 1:
            continue
        elif token.value in "Rr":
            operator_indices += [index] if previous.type == following.type == "NUMBER" else []
        elif (
            previous.type in OPERAND_END_TYPES
            and get_token(tokens, index - 3).type != "FUNCTION"
            and (following.type in ("NUMBER", "CURRENCY") or _is_spaced_operator(previous, token, following))
        ):
            operator_indices.append(index)
        else:
            has_variable_x = True
    for index in reversed(operator_indices):
        token = tokens[index]
        if has_variable_x and get_token(tokens, index + 1).type not in ("NUMBER", "CURRENCY"):
            continue
        operator = (
            make_token_at(token, "INFIX", "remainder") if token.value[0] in "Rr" else make_token_at(token, "TIMES", "*")
        )
        digit_tokens = [Token("NUMBER", token.value[1:], token.start + 1, token.end)] if token.value[1:] else []
        tokens[index : index + 1] = [operator, *digit_tokens]
    return tokens


def _is_spaced_operator(previous: Token, token: Token, following: Token) -> bool:
    is_between_operands = previous.type in ("NUMBER", "CLOSE", "WORDS", "POSTFIX") and following.type in (
        "OPEN",
        "WORDS",
    )
    return is_between_operands and previous.end < token.start and token.end < following.start


def split_letters_from_bases(tokens: list[Token], text: str) -> list[Token]:
    """Split a letter from the numeric base of the next power, as in 2^a3^b and n2^{n-1}, but not in x2^2."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        letter, digits = token.value[:1], token.value[1:]
        if token.type == "LETTER" and digits.isdigit() and get_token(tokens, index + 1).type == "CARET":
            is_exponent = get_token(tokens, index - 1).type == "CARET"
            exponent_start = index + 2 + (get_token(tokens, index + 2).type == "SIGN")
            is_group = get_token(tokens, exponent_start).type in OPENING_TYPES
            exponent_end = scan_bracket_level(tokens, exponent_start + 1)[1] if is_group else exponent_start + 1
            if is_exponent or any(candidate.value == letter for candidate in tokens[exponent_start:exponent_end]):
                result += [
                    Token("LETTER", letter, token.start, token.start + 1),
                    Token("NUMBER", digits, token.start + 1, token.end),
                ]
                continue
        result.append(token)
    return result


def classify_cross_products(tokens: list[Token], text: str) -> list[Token]:
    """Reclassify × between vectors as the cross product, which differs from the dot product."""
    vector_indices = [
        index for index, token in enumerate(tokens) if token.type == "ACCENT" and token.value in ("vec", "bold")
    ]
    for index in vector_indices[1:]:
        operator_index = index - 1
        while index - operator_index < 4 and get_token(tokens, operator_index).type in ("OPEN", "NUMBER", "SIGN"):
            operator_index -= 1
        operator, left_operand = get_token(tokens, operator_index), get_token(tokens, operator_index - 1)
        if (
            operator.type == "TIMES"
            and text[operator.start : operator.end] in ("×", "\\times")
            and left_operand.type != "NUMBER"
        ):
            operator.value = "×" if vector_indices[0] < operator_index else operator.value
    return tokens


def split_short_words(tokens: list[Token], text: str) -> list[Token]:
    """Split two-letter words that are products: plain "km" in "n = km" and "k^2 + 2km + m^2", but not in "5 km"."""
    symbols = {token.value for token in tokens if token.type == "LETTER"}
    result = []
    for index, token in enumerate(tokens):
        is_two_letters = (
            token.type == "WORDS" and len(token.value) == token.end - token.start == 2 and token.value.islower()
        )
        is_isolated = "WORDS" not in (get_token(tokens, index - 1).type, get_token(tokens, index + 1).type)
        may_be_unit = (
            get_token(tokens, index - 1).type in OPERAND_END_TYPES or get_token(tokens, index - 1).value == "/"
        )
        if is_two_letters and is_isolated and symbols and (set(token.value) <= symbols or not may_be_unit):
            result += [
                Token("LETTER", symbol, offset, offset + 1) for offset, symbol in enumerate(token.value, token.start)
            ]
        else:
            result.append(token)
    return result


def merge_words(tokens: list[Token], text: str) -> list[Token]:
    """Merge adjacent words, and rates such as "miles/hour", into single tokens."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        if token.type not in ("WORDS", "LETTER", "FUNCTION", "TIMES") or (token.type == "LETTER" and "/" not in text):
            result.append(token)
            continue
        previous, second_previous = get_token(result, len(result) - 1), get_token(result, len(result) - 2)
        following = get_token(tokens, index + 1)
        if (
            token.type == "FUNCTION"
            and token.value in ("min", "max", "sec")
            and following.type not in OPERAND_START_TYPES | {"CARET", "UNDERSCORE"}
        ):
            token.type = "WORDS"
        elif token.value == "*" and text[token.start] == "t" and following.type not in OPERAND_START_TYPES:
            token.type, token.value = "WORDS", "times"
        is_rate = (
            previous.value == "/"
            and previous.type == "TIMES"
            and second_previous.end == previous.start
            and previous.end == token.start
        )
        if token.type == "WORDS" and previous.type == "WORDS" and second_previous.type not in ("UNDERSCORE", "CARET"):
            previous.value, previous.end = f"{previous.value} {token.value}", token.end
        elif (
            is_rate
            and token.type in ("WORDS", "LETTER")
            and second_previous.type == "WORDS"
            and get_token(result, len(result) - 3).type in OPERAND_END_TYPES
        ):
            result.pop()
            second_previous.value, second_previous.end = f"{second_previous.value}/{token.value}", token.end
        elif (
            is_rate
            and token.type == "WORDS"
            and second_previous.type == "NUMBER"
            and (token.value in UNITS or get_token(result, len(result) - 3).type == "CURRENCY")
        ):
            result[-1] = Token("WORDS", f"per {token.value}", previous.start, token.end)
        else:
            result.append(token)
    return result


def classify_user_functions(tokens: list[Token], functions: frozenset[str]) -> None:
    """Reclassify, in place, the names before a parenthesis that are functions rather than factors.

    The name is a function in f(x+1), p(3) and u(x, y), but a factor in t(t+4). `functions` holds the names that the
    surrounding text uses as functions.
    """
    applications: list[tuple[Token, int]] = []
    variables = set()
    for index, token in enumerate(tokens):
        if token.type not in ("LETTER", "WORDS"):
            continue
        next_index, allows_scripts = (
            index + 1,
            token.type == "LETTER" and get_token(tokens, index - 1).type != "UNDERSCORE",
        )
        while allows_scripts and (script_length := _count_script_tokens(tokens, next_index)):
            next_index += script_length
        bracket = get_token(tokens, next_index)
        if bracket.value == "≡" and token.value in ("f", "g", "h"):  # f ≡ 0 names the function, not a variable
            continue
        if bracket.type != "OPEN" or bracket.value != "(" or get_token(tokens, index - 1).type in ARGUMENT_TAKING_TYPES:
            variables.add(token.value)
        elif (
            token.type == "LETTER"
            or token.value in UNINTERPRETED_FUNCTION_NAMES
            or (token.end == bracket.start and get_token(tokens, index - 1).type != "NUMBER")
        ):
            applications.append((token, next_index))
    for token, bracket_index in applications:
        indices, end = scan_bracket_level(tokens, bracket_index + 1)
        argument_tokens = [tokens[index] for index in indices]
        if (
            any(candidate.type in ("COMMA", "RELATION", "WORDS") for candidate in argument_tokens)
            or tokens[bracket_index - 1].value == "'"
        ):
            token.type = "USER_FUNCTION"
        elif token.value in functions or token.type == "WORDS":
            token.type = "USER_FUNCTION" if token.value not in variables or token.value in "fg" else token.type
        elif token.value not in variables and token.value not in ("pi", "i"):
            is_simple_argument = end == bracket_index + 2 or (
                end == bracket_index + 3 and argument_tokens[0].type == "SIGN"
            )
            if token.value in _CONVENTIONAL_FUNCTION_NAMES or (is_simple_argument and token.value not in "xyz"):
                token.type = "USER_FUNCTION"
    function_names = {token.value for token, _ in applications if token.type == "USER_FUNCTION"} - variables
    for token, _ in applications:
        token.type = "USER_FUNCTION" if token.value in function_names else token.type


def _count_script_tokens(tokens: list[Token], index: int) -> int:
    """Return the token count of the prime, subscript or inverse ^{-1} that starts at `index`, or 0 if there is none."""
    token = get_token(tokens, index)
    if token.value == "'":
        return 1
    if token.type == "UNDERSCORE" or (
        token.type == "CARET" and tokens[index - 1].value in _CONVENTIONAL_FUNCTION_NAMES
    ):
        return (
            scan_bracket_level(tokens, index + 2)[1] + 1 - index
            if get_token(tokens, index + 1).type in OPENING_TYPES
            else 2
        )
    return 0
