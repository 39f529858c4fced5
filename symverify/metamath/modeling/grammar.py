"""The terminals that may follow a formula prefix, according to grammars/math.lark."""

from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token

from ...syntax.lexer import tokenize_formula
from ...syntax.parser_cache import build_parser

END = "$END"
_OPERAND_ENDS, _OPERAND_STARTS = {"NUMBER", "LETTER", "CLOSE"}, {"NUMBER", "LETTER", "OPEN"}


@cache
def get_terminal_type(symbol: str) -> str:
    """Return the grammar's terminal type for `symbol`, or END for END."""
    return symbol if symbol == END else tokenize_formula(symbol)[0].type


@cache
def _get_parser() -> Lark:
    return build_parser()


@lru_cache(maxsize=20_000)
def _get_parser_after(terminals: tuple[str, ...]) -> Any:
    if not terminals:
        initial_parser: Any = _get_parser().parse_interactive("")
        initial_parser.parser_state.parse_conf.callbacks = {}  # skip tree construction
        return initial_parser
    parser = _get_parser_after(terminals[:-1]).copy(deepcopy_values=False)
    parser.feed_token(Token(terminals[-1], ""))
    return parser


@lru_cache(maxsize=20_000)
def get_next_terminals(terminals: tuple[str, ...]) -> frozenset[str]:
    """Return the terminals accepted after `terminals`, except those that would make a formula ambiguous or empty."""
    accepted = frozenset(_get_parser_after(terminals).accepts())
    if not terminals or terminals[-1] not in _OPERAND_ENDS:
        return accepted & _OPERAND_STARTS
    is_nested = terminals.count("OPEN") > terminals.count("CLOSE")
    return accepted - _OPERAND_STARTS - ({"RELATION"} if is_nested or "RELATION" in terminals else set())
