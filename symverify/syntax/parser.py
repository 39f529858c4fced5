"""Parse formula text into a typed tree with the Lark grammar."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from lark import UnexpectedToken

from ..limits import MAX_FORMULA_CHARS, MAX_NESTING
from .errors import LimitError, ParseError
from .lexer import Token, tokenize_formula
from .nodes import Node, Number, Span, Symbol, set_source_info
from .parser_cache import get_shared_parser
from .postlexer.disambiguation import check_nesting, disambiguate_tokens
from .vocabulary import normalize_characters

_CACHE_LIMIT_CHARS = 300
_TOKEN_DESCRIPTIONS = {
    "NUMBER": "a number",
    "LETTER": "a letter",
    "OPEN": "an opening bracket",
    "SIGN": "a sign",
    "RELATION": "a relation",
    "DIFFERENTIAL": "a differential",
    "CLOSE": "a closing bracket",
    "RBRACE": "'}'",
    "RSET": "'\\}'",
    "RFENCE": "a closing bar",
    "END": "'\\end'",
    "$END": "the end of the formula",
}
_END_TOKEN = Token("$END", "", -1, -1)


def parse(text: str, *, functions: frozenset[str] = frozenset(), words: Sequence[Span] = ()) -> Node:
    """Parse all of `text` as one formula, without simplifying it.

    Args:
        text: The formula, in LaTeX, Unicode or calculator notation.
        functions: Names to parse as functions when a parenthesis follows them.
        words: The (start, end) spans of `text` to parse as words, in ascending order.

    Returns:
        The root node of the frozen tree.

    Raises:
        ParseError: If `text` is not one complete formula or exceeds a size or nesting limit. The error has a `position`
            and prints a caret excerpt.
    """
    if len(text) > MAX_FORMULA_CHARS:
        raise LimitError(f"the formula is longer than {MAX_FORMULA_CHARS:,} characters", MAX_FORMULA_CHARS, text)
    if text.isascii() and (text.isdigit() or (len(text) == 1 and text.isalpha())):
        return set_source_info(Number(text) if text.isdigit() else Symbol(text), span=(0, len(text)))
    try:
        return _parse_normalized(normalize_characters(text), functions, words)
    except ParseError as error:
        error_type, error_args = type(error), (error.reason, min(error.position, len(text)), text, error.expected)
    raise error_type(*error_args)  # outside `except`, so that a stored error does not retain the parser's frames


def parse_cached(text: str) -> Node:
    """Return `parse(text)`, cached for short texts because an answer is parsed several times.

    The tree is shared, so callers must not modify it. Raise `ParseError` as `parse` does.
    """
    return _parse_memoized(text) if len(text) < _CACHE_LIMIT_CHARS else parse(text)


_parse_memoized = lru_cache(maxsize=1024)(parse)


def _parse_normalized(text: str, functions: frozenset[str], words: Sequence[Span]) -> Node:
    tokens: list[Token] = []
    offset = 0
    for start, end in words:
        tokens += [*tokenize_formula(text, offset, start), Token("WORDS", text[start:end], start, end)]
        offset = end
    tokens += tokenize_formula(text, offset)
    may_exceed_nesting = len(tokens) > MAX_NESTING
    if may_exceed_nesting:
        check_nesting(tokens)
    tokens = disambiguate_tokens(tokens, text, functions)
    try:
        tree = _build_tree(tokens)
    except UnexpectedToken as error:
        token = error.token
        expected = tuple(
            description for token_type, description in _TOKEN_DESCRIPTIONS.items() if token_type in error.expected
        )
        if token is _END_TOKEN:
            raise ParseError("the formula is incomplete", len(text.rstrip()), text, expected) from None
        raise ParseError(f"unexpected {text[token.start : token.end]!r}", token.start, text, expected) from None
    except RecursionError:
        raise _make_nesting_error() from None
    level_nodes: list[Node] = [tree]
    for _ in range(MAX_NESTING if may_exceed_nesting else 0):
        level_nodes = [child for parent in level_nodes for child in parent.children()]
    if may_exceed_nesting and level_nodes:
        raise _make_nesting_error()
    return tree


def _build_tree(tokens: list[Token]) -> Node:
    """Feed `tokens` to the parser directly. `Lark.parse` needs tokens with lines and columns, which are slower."""
    feed_token: Callable[[Any], Node] = get_shared_parser().parse_interactive().feed_token
    for token in tokens:
        feed_token(token)
    return feed_token(_END_TOKEN)


def _make_nesting_error() -> LimitError:
    return LimitError(f"the formula is nested more than {MAX_NESTING} deep", 0)
