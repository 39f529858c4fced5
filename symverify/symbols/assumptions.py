"""The `assuming` argument of the public functions."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from ..algebra.budget import Budget, EvaluationError
from ..algebra.conditions import collect_relations, make_conjunction, normalize_condition
from ..algebra.entailment import CONVERSE_OPERATORS, is_satisfiable
from ..algebra.interpretations import make_constant_shadowing_rule
from ..algebra.tree_summary import contains_kind, get_free_symbols, is_variable
from ..limits import MAX_FORMULA_CHARS
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..syntax.parser import parse
from ..syntax.vocabulary import normalize_characters
from .declarations import (
    Declaration,
    blank_math_delimiters,
    convert_subscript_to_name,
    get_set_properties,
    iter_declarations,
    list_conjuncts,
)

Assuming = str | n.Node | Collection[str | n.Node] | None

_CONNECTING_WORDS = r"(?:[\s,.]|\b(?:and|with|where|let|assume|suppose|that|for|all)\b)"
_CLAUSE_PADDING = re.compile(rf"(?i)^{_CONNECTING_WORDS}+|{_CONNECTING_WORDS}{{1,20}}$")
_SHADOWABLE_CONSTANTS = (n.Symbol("e"), n.Symbol("i"))


@dataclass(frozen=True, slots=True)
class Assumptions:
    """The domain of the variables. A variable that is not listed is any real number."""

    conditions: tuple[n.Node, ...] = ()
    """Conditions that all hold, in the form that `normalize_condition` returns."""
    integer_symbols: frozenset[str] = frozenset()
    complex_symbols: frozenset[str] = frozenset()
    matrix_symbols: frozenset[str] = frozenset()
    variable_names: frozenset[str] = frozenset()
    """The letters that are declared to be variables, and so are not the constants e, i, I or j."""
    statement: str = ""
    """The assumptions as sentences of a problem."""


NO_ASSUMPTIONS = Assumptions()


def parse_assumptions(assuming: Assuming) -> Assumptions:
    """Return the assumptions that `assuming`, one condition or several, states.

    Raises ValueError if a condition is unreadable or they are contradictory, and TypeError for another type.
    """
    if assuming is None:
        return NO_ASSUMPTIONS
    items = tuple(assuming) if isinstance(assuming, Collection) and not isinstance(assuming, str) else (assuming,)
    for item in items:
        if not isinstance(item, str | n.Node):
            raise TypeError(f"assuming must be a string, a node or a list of them, not {type(item).__name__}")
    return _parse_items(items)


@lru_cache(maxsize=256)
def is_contradictory(conditions: tuple[n.Node, ...], integer_symbols: frozenset[str] = frozenset()) -> bool:
    """Return whether `conditions` are proved to have no solution that is integral in `integer_symbols`."""
    if not conditions:
        return False
    with suppress(EvaluationError), Budget():
        return not is_satisfiable(make_conjunction(list(conditions)), integer_symbols)
    return False


@lru_cache(maxsize=256)
def _parse_items(items: tuple[str | n.Node, ...]) -> Assumptions:
    declarations: list[Declaration] = []
    formulas: list[n.Node] = []
    for item in items:
        try:
            item_declarations, item_formulas = _parse_item(item)
        except (ParseError, EvaluationError) as error:
            cause = error.reason if isinstance(error, ParseError) else "it is not a condition on variables"
            raise ValueError(
                f'assuming={str(item)[:200]!r} cannot be read: {cause}; write it like "x > 0" or "n is an integer"'
            ) from None
        declarations, formulas = declarations + item_declarations, formulas + item_formulas
    for declaration in declarations:
        formulas += declaration.list_sign_conditions() + declaration.list_parity_conditions()
    subjects = {symbol for declaration in declarations for symbol in declaration.symbols}
    for relation in (relation for formula in formulas for relation in collect_relations(formula)):
        has_variable = bool(get_free_symbols(relation))  # e is a variable in "0 < e < 1", but not in "x > e"
        subjects |= {side for side in relation.operands if side != n.Symbol("e") or not has_variable}
    variable_names = frozenset(symbol.name for symbol in subjects if isinstance(symbol, n.Symbol)) - {"pi"}
    shadow_constants = make_constant_shadowing_rule(variable_names & {"e", "i"})

    def bind_symbol(node: n.Node) -> n.Node:
        return shadow_constants(convert_subscript_to_name(node))

    conditions = tuple(
        conjunct for formula in formulas for conjunct in list_conjuncts(n.rewrite_tree(formula, bind_symbol))
    )
    integers, complexes, matrices = (
        [symbol for declaration in declarations if name in declaration.properties for symbol in declaration.symbols]
        for name in ("integer", "complex", "matrix")
    )
    sentences = [
        f"Let ${symbol.to_text('latex')}$ be {noun}."
        for symbols, noun in ((integers, "an integer"), (complexes, "a complex number"), (matrices, "a matrix"))
        for symbol in symbols
    ] + [f"Let ${formula.to_text('latex')}$." for formula in formulas]
    integer_symbols, complex_symbols, matrix_symbols = (
        get_free_symbols(*map(bind_symbol, symbols)) for symbols in (integers, complexes, matrices)
    )
    if is_contradictory(conditions, integer_symbols):
        raise ValueError(f"assuming={[str(item) for item in items]!r} is contradictory: no value satisfies it")
    return Assumptions(
        conditions, integer_symbols, complex_symbols, matrix_symbols, variable_names, " ".join(sentences)
    )


def _parse_item(item: str | n.Node) -> tuple[list[Declaration], list[n.Node]]:
    """Return the declarations and the normalized conditions of `item`. Raises `ParseError` or `EvaluationError`."""
    declarations, formulas = _parse_text(item) if isinstance(item, str) else ([], [item])
    conditions = []
    for conjunct in (conjunct for formula in formulas for conjunct in list_conjuncts(formula)):
        match conjunct:
            case n.Relation((subject, domain), ("∈",)) if (properties := get_set_properties(domain)) and (
                is_variable(convert_subscript_to_name(subject)) or subject in _SHADOWABLE_CONSTANTS
            ):
                declarations.append(Declaration((subject,), properties))
            case _:
                conditions.append(normalize_condition(conjunct))
    for relation in (relation for condition in conditions for relation in collect_relations(condition)):
        if contains_kind(relation, n.Word, n.Blank) or not (
            relation.modulus or relation.signs[0] in CONVERSE_OPERATORS
        ):
            raise ParseError(f"{relation} is not an equation, an inequality or a congruence", 0)
    return declarations, conditions


def _parse_text(text: str) -> tuple[list[Declaration], list[n.Node]]:
    if len(text) > MAX_FORMULA_CHARS:
        raise ParseError(f"it is longer than {MAX_FORMULA_CHARS:,} characters", 0)
    text = blank_math_delimiters(normalize_characters(text))
    declarations = [declaration for declaration in iter_declarations(text) if declaration.symbols]
    for start, end in (declaration.span for declaration in declarations):
        text = text[:start] + ";" * (end - start) + text[end:]
    clauses = (_CLAUSE_PADDING.sub("", clause) for clause in re.split(r"[;\n]", text))
    return declarations, [parse(clause.replace(" in ", " ∈ ")) for clause in clauses if clause]
