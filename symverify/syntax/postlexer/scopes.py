"""Post-lexer passes for tokens that open, close or separate: bars, layout tokens, arrows and binders.

Each pass takes the `tokens` of `text`, may modify them in place, and returns the resulting list.
"""

from ..lexer import Token
from ..token_navigation import (
    CLOSING_TYPES,
    LEAF_TYPES,
    OPENING_TYPES,
    OPERAND_END_TYPES,
    OPERAND_START_TYPES,
    get_token,
    make_token_at,
    scan_bracket_level,
)

SEPARATOR_TYPES = frozenset({"COMMA", "GAP", "STOP", "ROW", "COLUMN"})
_BINARY_OPERATOR_TYPES = frozenset({"RELATION", "SIGN", "TIMES", "AND", "OR", "ARROW", "WHERE", "INFIX"})


def classify_bars(tokens: list[Token], text: str) -> list[Token]:
    """Reclassify each bar as the start or end of an absolute value or norm, or as the relation "divides"."""
    bar_stacks: list[list[str]] = [[]]
    for index, token in enumerate(tokens):
        if token.type in OPENING_TYPES:
            bar_stacks.append([])
        elif token.type in CLOSING_TYPES and len(bar_stacks) > 1:
            bar_stacks.pop()
        elif token.type == "BAR":
            open_bars, follows_operand = bar_stacks[-1], get_token(tokens, index - 1).type in OPERAND_END_TYPES
            if follows_operand and open_bars and open_bars[-1] == token.value:
                token.type = "RFENCE"
                open_bars.pop()
            elif follows_operand and not _has_closing_bar(tokens, index):
                token.type, token.value = "RELATION", "∣"
            else:
                token.type = "LFENCE"
                open_bars.append(token.value)
    return tokens


def _has_closing_bar(tokens: list[Token], bar_index: int) -> bool:
    bar_count = depth = 0
    for index in range(bar_index + 1, min(len(tokens), bar_index + 200)):
        token_type = tokens[index].type
        depth += (token_type in OPENING_TYPES) - (token_type in CLOSING_TYPES)
        if depth < 0 or (not depth and token_type in ("RELATION", "COMMA", "AND", "OR", "ARROW")):
            break
        bar_count += not depth and token_type == "BAR"
    return bar_count % 2 == 1


def normalize_separators(tokens: list[Token], text: str) -> list[Token]:
    """Convert alignment marks, wide spaces and periods to item separators, or remove them."""
    result: list[Token] = []
    environment_depth = 0
    pending_separators: list[Token] = []
    for token in tokens:
        if token.type in SEPARATOR_TYPES:
            pending_separators.append(token)
            continue
        if pending_separators and result and token.type not in CLOSING_TYPES:
            result += _resolve_separators(pending_separators, result[-1], token, environment_depth > 0)
        pending_separators = []
        is_cell_start = environment_depth and get_token(result, len(result) - 1).type == "COLUMN"
        if (
            token.type == "QUANTIFIER"
            and get_token(result, len(result) - 1).type in OPERAND_END_TYPES | {"COMMA"}
            and _is_trailing_quantifier(tokens, token)
        ):
            result[-1:] = [candidate for candidate in result[-1:] if candidate.type != "COMMA"] + [
                make_token_at(token, "WHERE")
            ]
        elif not ((is_cell_start or not result) and token.type == "WHERE"):
            result.append(token)
        environment_depth += (token.type == "BEGIN") - (token.type == "END")
    has_unclosed_set = sum((token.type == "LSET") - (token.type == "RSET") for token in result) > 0
    if has_unclosed_set:  # \left\{ \begin{array} ... \end{array} \right.
        for index, token in enumerate(result):
            if token.type == "LSET" and get_token(result, index + 1).type == "BEGIN":
                return [*result[:index], make_token_at(token, "BEGIN", "cases"), *result[index + 2 :]]
    return result


def _is_trailing_quantifier(tokens: list[Token], quantifier: Token) -> bool:
    remaining_tokens = tokens[tokens.index(quantifier) + 1 :]
    return len(remaining_tokens) < 12 and all(
        candidate.type not in ("OPEN", "QUANTIFIER", "INFIX") and candidate.value != "="
        for candidate in remaining_tokens
    )


def _resolve_separators(separators: list[Token], previous: Token, following: Token, in_table: bool) -> list[Token]:
    """Return the tokens that replace the run of `separators` between `previous` and `following`."""
    token_types = {separator.type for separator in separators}
    is_next_to_operator = previous.type in _BINARY_OPERATOR_TYPES or following.type in _BINARY_OPERATOR_TYPES - {"SIGN"}
    if (
        in_table
        and ("ROW" in token_types or "COLUMN" in token_types)
        and following.type != "RELATION"
        and previous.type != "RELATION"
    ):
        return (
            []
            if previous.type == "BEGIN"
            else [make_token_at(separators[0], "ROW" if "ROW" in token_types else "COLUMN")]
        )
    if is_next_to_operator or previous.type in OPENING_TYPES or token_types == {"COLUMN"}:
        return []
    if following.type == "SIGN" and token_types == {"ROW", "COLUMN"}:
        return []
    if token_types == {"STOP"} and separators[0].end == following.start:
        return separators  # a period between two operands is not a separator, so the grammar rejects it
    return [make_token_at(separators[0], "COMMA", ",")]


def rewrite_moduli(tokens: list[Token], text: str) -> list[Token]:
    """Rewrite "(mod 7)" as "pmod (7)"."""
    for index, token in enumerate(tokens):
        if token.value == "mod" and token.type == "INFIX" and get_token(tokens, index - 1).type == "OPEN":
            token.value = "pmod"
            tokens[index - 1], tokens[index] = token, tokens[index - 1]
    return tokens


def group_calls_in_exponents(tokens: list[Token], text: str) -> list[Token]:
    """Rewrite x^ln(y) as x^{ln(y)}."""
    for index in range(len(tokens) - 3, 0, -1):
        is_in_exponent = tokens[index].type == "FUNCTION" and tokens[index - 1].type == "CARET"
        if (
            is_in_exponent
            and tokens[index + 1].type == "OPEN"
            and (end := scan_bracket_level(tokens, index + 2)[1]) < len(tokens)
        ):
            tokens.insert(end + 1, make_token_at(tokens[end], "RBRACE"))
            tokens.insert(index, make_token_at(tokens[index], "LBRACE"))
    return tokens


def classify_arrows(tokens: list[Token], text: str) -> list[Token]:
    """Reclassify arrows between statements as implications. Other arrows denote a limit or a mapping."""
    arrow_indices = [index for index, token in enumerate(tokens) if token.value == "→"]
    if arrow_indices and not any(token.value == "lim" for token in tokens):
        has_logic = any(token.type in ("QUANTIFIER", "AND", "OR", "NOT") for token in tokens)
        sides = tokens[: arrow_indices[0]], tokens[arrow_indices[-1] + 1 :]
        if has_logic or all(any(token.type == "RELATION" for token in side) for side in sides):
            for index in arrow_indices:
                tokens[index].type, tokens[index].value = "ARROW", "implies"
    return tokens


def mark_scopes(tokens: list[Token], text: str) -> list[Token]:
    """Mark the scope boundaries of integrals, root degrees, set-builder conditions and quantifiers."""
    for index in range(len(tokens) - 1, -1, -1):
        token = tokens[index]
        if token.type == "INTEGRAL":
            _mark_differential(tokens, index)
        elif token.type == "ROOT" and get_token(tokens, index + 1).value == "[":
            if (end := scan_bracket_level(tokens, index + 2)[1]) < len(tokens):
                tokens[index + 1].type, tokens[end].type = "SUCH_THAT", "END_OF_SCOPE"
        elif token.type in ("LSET", "LBRACE") and (
            token.type == "LSET" or get_token(tokens, index - 1).type in ("EDGE", "RELATION")
        ):
            indices, end = scan_bracket_level(tokens, index + 1)
            separator_indices = [position for position in indices if tokens[position].value in (":", "∣")]
            if (
                separator_indices
                and end < len(tokens)
                and any(tokens[position].type == "RELATION" and position > separator_indices[0] for position in indices)
            ):
                token.type, tokens[separator_indices[0]].type, tokens[end].type = "LSET", "SUCH_THAT", "RSET"
        elif token.type == "QUANTIFIER":
            _mark_quantifier_scope(tokens, index)
    return tokens


def _mark_differential(tokens: list[Token], integral_index: int) -> None:
    for index in scan_bracket_level(tokens, integral_index + 1)[0]:
        token, variable = tokens[index], get_token(tokens, index + 1)
        if token.type == "RELATION":
            break
        if (
            token.type == "FRACTION"
            and variable.type == "LBRACE"
            and _move_differential_from_numerator(tokens, index + 2)
        ):
            return
        if (
            token.type == variable.type == "LETTER"
            and token.value == "d"
            and tokens[index - 1].type not in ("CARET", "UNDERSCORE")
        ):
            start = index - (tokens[index - 1].type == "TIMES")
            tokens[start : index + 2] = [Token("DIFFERENTIAL", variable.value, token.start, variable.end)]
            return
    tokens[integral_index].type = "ITERATOR"  # its differential is inside the integrand, or missing


def _move_differential_from_numerator(tokens: list[Token], start: int) -> bool:
    r"""Move the dx of \frac{x dx}{1 + x} to after the fraction, and return whether it was moved."""
    end = scan_bracket_level(tokens, start)[1]
    d_token, variable = get_token(tokens, end - 2), get_token(tokens, end - 1)
    if not (
        d_token.value == "d"
        and d_token.type == variable.type == "LETTER"
        and get_token(tokens, end + 1).type == "LBRACE"
    ):
        return False
    denominator_end = scan_bracket_level(tokens, end + 2)[1]
    if denominator_end == len(tokens) or tokens[end + 2].value == "d":  # dy/dx
        return False
    tokens.insert(denominator_end + 1, make_token_at(tokens[denominator_end], "DIFFERENTIAL", variable.value))
    tokens[end - 2 : end] = [Token("NUMBER", "1", d_token.start, variable.end)] if end - 2 == start else []
    return True


def _mark_quantifier_scope(tokens: list[Token], quantifier_index: int) -> None:
    end = scan_bracket_level(tokens, quantifier_index + 1)[1]
    index = quantifier_index + 1
    while get_token(tokens, index).type == "LETTER":
        index += 1
        if get_token(tokens, index).type == "RELATION" and get_token(tokens, index + 1).type in LEAF_TYPES:
            index += 2 + (get_token(tokens, index + 2).type == "POSTFIX")
        lookahead = get_token(tokens, index + 2)
        is_listed = lookahead.type in ("COMMA", "WHERE", "QUANTIFIER") or lookahead.value in (":", "∈")
        is_spaced = lookahead.type in OPERAND_START_TYPES and lookahead.start > get_token(tokens, index + 1).end
        if get_token(tokens, index).type != "COMMA" or not (is_listed or is_spaced):
            break
        index += 1
    separator = get_token(tokens, index)
    tokens.insert(end, make_token_at(tokens[end - 1], "END_OF_SCOPE"))
    replaces_separator = separator.type in ("COMMA", "WHERE") or separator.value == ":"
    tokens[index : index + replaces_separator] = [make_token_at(tokens[index - 1], "SUCH_THAT")]
