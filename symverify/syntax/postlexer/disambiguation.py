"""The post-lexer: reclassify context-dependent tokens, so that the grammar has no LALR conflicts."""

from collections.abc import Callable

from ...limits import MAX_NESTING
from ..errors import LimitError
from ..lexer import Token
from ..token_navigation import ARGUMENT_TAKING_TYPES, CLOSING_TYPES, OPENING_TYPES
from .letters import (
    classify_cross_products,
    classify_operator_letters,
    classify_user_functions,
    merge_words,
    split_letters_from_bases,
    split_short_words,
)
from .numerals import (
    classify_currency_signs,
    rewrite_calculator_operators,
    rewrite_mixed_numbers,
    split_factorial_equals,
    split_numerals,
)
from .scopes import (
    SEPARATOR_TYPES,
    classify_arrows,
    classify_bars,
    group_calls_in_exponents,
    mark_scopes,
    normalize_separators,
    rewrite_moduli,
)

_PASSES: tuple[tuple[frozenset[str], Callable[[list[Token], str], list[Token]]], ...] = (
    (frozenset({"CURRENCY"}), classify_currency_signs),
    (frozenset({"NUMBER"}), split_numerals),
    (frozenset({"TIMES"}), rewrite_mixed_numbers),
    (frozenset({"RELATION"}), split_factorial_equals),
    (frozenset({"LETTER", "POSTFIX"}), rewrite_calculator_operators),
    (frozenset({"LETTER"}), classify_operator_letters),
    (frozenset({"CARET"}), split_letters_from_bases),
    (frozenset({"ACCENT"}), classify_cross_products),
    (frozenset({"WORDS"}), split_short_words),
    (frozenset({"WORDS", "FUNCTION", "TIMES"}), merge_words),
    (frozenset({"INFIX"}), rewrite_moduli),
    (frozenset({"BAR"}), classify_bars),
    (frozenset({"RELATION"}), classify_arrows),
    (frozenset({"FUNCTION"}), group_calls_in_exponents),
    (SEPARATOR_TYPES | {"QUANTIFIER", "WHERE"}, normalize_separators),
    (frozenset({"INTEGRAL", "ROOT", "LSET", "QUANTIFIER", "BAR"}), mark_scopes),
)


def disambiguate_tokens(tokens: list[Token], text: str, functions: frozenset[str]) -> list[Token]:
    """Run each pass whose trigger types occur in `tokens`, and return the tokens for the parser.

    `tokens` may be modified in place. `functions` holds the names that the surrounding text uses as functions.
    """
    token_types = {token.type for token in tokens}
    for trigger_types, run_pass in _PASSES:
        if not token_types.isdisjoint(trigger_types):
            tokens = run_pass(tokens, text)
    if "OPEN" in token_types:
        classify_user_functions(tokens, functions)
    return _remove_redundant_braces(tokens) if "LBRACE" in token_types else tokens


def _remove_redundant_braces(tokens: list[Token]) -> list[Token]:
    """Rewrite x^{2} as the equivalent x^2, which saves the parser a nested formula."""
    result: list[Token] = []
    for token in tokens:
        if token.type == "RBRACE" and len(result) > 2 and result[-2].type == "LBRACE":
            leaf = result[-1]
            is_denominator = len(result) > 3 and result[-4].type == "FRACTION"
            if leaf.type in ("NUMBER", "LETTER") and (result[-3].type in ARGUMENT_TAKING_TYPES or is_denominator):
                result[-2:] = [Token(leaf.type, leaf.value, result[-2].start, token.end)]
                continue
        result.append(token)
    return result


def check_nesting(tokens: list[Token]) -> None:
    """Raise `LimitError` if the bracket depth, or the number of quantifiers and integrals, exceeds `MAX_NESTING`."""
    depth = binder_count = 0
    for token in tokens:
        binder_count += token.type in ("QUANTIFIER", "INTEGRAL")
        if binder_count > MAX_NESTING:
            raise LimitError(f"there are more than {MAX_NESTING} quantifiers and integrals", token.start)
        depth += (token.type in OPENING_TYPES) - (token.type in CLOSING_TYPES)
        if depth > MAX_NESTING:
            raise LimitError(f"brackets are nested more than {MAX_NESTING} deep", token.start)
