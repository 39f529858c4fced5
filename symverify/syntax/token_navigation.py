"""Token type sets, and helpers for navigating a token list."""

from .lexer import Token

OPENING_TYPES = frozenset({"OPEN", "LBRACE", "LSET", "LFENCE", "BEGIN"})
CLOSING_TYPES = frozenset({"CLOSE", "RBRACE", "RSET", "RFENCE", "END"})
LEAF_TYPES = frozenset({"NUMBER", "CLOCK", "LETTER", "WORDS", "DOTS"})
OPERAND_END_TYPES = LEAF_TYPES | CLOSING_TYPES | {"POSTFIX"}
OPERAND_START_TYPES = (
    LEAF_TYPES | OPENING_TYPES | {"FRACTION", "ROOT", "CURRENCY", "FUNCTION", "ACCENT", "ITERATOR", "INTEGRAL"}
)
ARGUMENT_TAKING_TYPES = frozenset({"CARET", "UNDERSCORE", "FRACTION", "ROOT", "ACCENT"})
_BOUNDARY_TOKEN = Token("EDGE", "", -1, -1)


def get_token(tokens: list[Token], index: int) -> Token:
    """Return `tokens[index]`, or a sentinel of type "EDGE" if `index` is negative or out of range."""
    return tokens[index] if 0 <= index < len(tokens) else _BOUNDARY_TOKEN


def make_token_at(token: Token, token_type: str, value: str = "") -> Token:
    """Return a new token with `token_type` and `value`, and the span of `token`."""
    return Token(token_type, value, token.start, token.end)


def scan_bracket_level(tokens: list[Token], start: int) -> tuple[list[int], int]:
    """Return the token indices from `start` that are outside nested brackets, and the closing bracket's index.

    The scan stops at the bracket that closes the group containing `start`, or at `len(tokens)` if there is none.
    """
    indices: list[int] = []
    depth = 0
    for index in range(start, len(tokens)):
        token_type = tokens[index].type
        if token_type in CLOSING_TYPES:
            if not depth:
                return indices, index
            depth -= 1
        elif not depth:
            indices.append(index)
        depth += token_type in OPENING_TYPES
    return indices, len(tokens)
