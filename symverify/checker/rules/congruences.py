"""Decide a congruence with variables by enumerating all residues."""

from itertools import product

from gmpy2 import mpq

from ...algebra.arithmetic import is_integer
from ...algebra.budget import UnsupportedError
from ...algebra.evaluation import Point, evaluate_expression, evaluate_statement
from ...algebra.tree_summary import (
    ARITHMETIC_KINDS,
    contains_only_kinds,
    get_free_symbols,
    has_only_natural_exponents,
    summarize_tree,
)
from ...extraction.claims import PROBLEM_STEP
from ...syntax import nodes as n
from ...verdicts import Code
from .. import messages
from ..fact_store import FactStore
from ..relations import BinaryRelation
from ..results import AnalysisResult, Conflict, ConflictKind, make_proved_result, make_undecided_result

_MAX_RESIDUE_COMBINATIONS = 400


def _get_polynomial_modulus(relation: BinaryRelation) -> int | None:
    """Return the modulus of a congruence between polynomials with integer coefficients, or None for other relations.

    Only such polynomials are periodic in each variable.
    """
    is_integer_arithmetic = contains_only_kinds(relation.both_sides, *ARITHMETIC_KINDS, n.Listing, n.Power) and all(
        map(str.isdigit, summarize_tree(relation.both_sides).numerals)
    )
    if (
        relation.modulus is None
        or get_free_symbols(relation.modulus)
        or relation.operator not in "=≡"
        or not is_integer_arithmetic
    ):
        return None
    if not has_only_natural_exponents(relation.both_sides):
        return None
    return int(modulus) if is_integer(modulus := evaluate_expression(relation.modulus)) and modulus > 1 else None


def check_congruence(relation: BinaryRelation, fact_store: FactStore) -> AnalysisResult:
    """Check the congruence `relation` against `fact_store`, add it to the store, and return the result.

    Raise `EvaluationError` if there are more than `_MAX_RESIDUE_COMBINATIONS` points to test.
    """
    modulus, symbols = _get_polynomial_modulus(relation), sorted(relation.symbols)
    previous_congruences = [
        bound.relation
        for bound in fact_store.constraints
        if bound.relation.symbols == relation.symbols and _get_polynomial_modulus(bound.relation) == modulus
    ][-3:]
    fact_store.add_constraint(relation)
    if modulus is None or relation.claim.step == PROBLEM_STEP:
        return make_undecided_result(relation)
    premise_ids: set[int] = set()
    known_values = {symbol: fact_store.system.get_constant_value(n.Symbol(symbol), premise_ids) for symbol in symbols}
    if all(map(is_integer, known_values.values())):
        premises = [fact.relation for fact in fact_store.get_facts(premise_ids)]
        if evaluate_statement(relation.node, Point(known_values)):
            return make_proved_result(
                relation, Code.FOLLOWS, f"it holds by {messages.cite_premises(premises)}", premises
            )
        return make_undecided_result(relation)
    if modulus ** len(symbols) > _MAX_RESIDUE_COMBINATIONS:
        raise UnsupportedError("there are too many residues to try")
    points = [
        Point(dict(zip(symbols, map(mpq, residues), strict=True)))
        for residues in product(range(modulus), repeat=len(symbols))
    ]
    failing_points = [point for point in points if not evaluate_statement(relation.node, point)]
    if not failing_points:
        return make_proved_result(relation, Code.PROVED, "it holds for every residue")
    if not previous_congruences:
        return make_undecided_result(relation)
    previous_relation = previous_congruences[-1]
    previous_solutions = [point for point in points if evaluate_statement(previous_relation.node, point)]
    if previous_solutions and not any(point in failing_points for point in previous_solutions):
        return make_proved_result(
            relation, Code.FOLLOWS, f"it follows from {messages.cite_relation(previous_relation)}", [previous_relation]
        )
    is_adjacent = previous_relation.chain is relation.chain or previous_relation.chain in fact_store.previous_chains[:1]
    if is_adjacent and previous_solutions and all(point in failing_points for point in previous_solutions):
        reason = (
            f"{messages.format_point(previous_solutions[0])} fits {messages.cite_relation(previous_relation)}, "
            f"but not {relation}"
        )
        conflict_kind = (
            ConflictKind.CHAIN if previous_relation.chain is relation.chain else ConflictKind.CONTRADICTS_PREVIOUS
        )
        return make_undecided_result(
            relation,
            Conflict(
                conflict_kind, Code.DOES_NOT_FOLLOW, reason, relation, [previous_relation], None, previous_solutions[0]
            ),
        )
    return make_undecided_result(relation)
