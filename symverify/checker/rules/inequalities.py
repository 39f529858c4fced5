"""Check an inequality with variables by comparing its solution set with those of earlier lines."""

from contextlib import suppress

from ...algebra import arithmetic
from ...algebra.budget import EvaluationError
from ...algebra.evaluation import Point
from ...algebra.model_search import find_counterexamples, is_implied, is_numerically_evaluable
from ...algebra.polys.rational_function import RationalFunction
from ...algebra.tree_summary import contains_kind, is_variable
from ...extraction.claims import PROBLEM_STEP
from ...extraction.discourse import DiscourseRole
from ...syntax import nodes as n
from ...verdicts import Check, Code
from .. import messages
from ..fact_store import FactStore
from ..relations import BinaryRelation
from ..results import AnalysisResult, Conflict, ConflictKind, make_proved_result, make_undecided_result
from .identities import find_rewrite_conflict

_MAX_PREMISE_COUNT = 4  # the most recent inequalities are used


def check_inequality(
    relation: BinaryRelation, fact_store: FactStore, integer_symbols: frozenset[str]
) -> AnalysisResult:
    """Check the inequality `relation` against `fact_store`, add it to the store, and return the result.

    `integer_symbols` are the variables that are known to be integers.
    """
    result = make_undecided_result(relation)
    if relation.claim.step != PROBLEM_STEP:
        with suppress(EvaluationError):
            result = _check_against_facts(relation, fact_store, relation.symbols <= integer_symbols)
    fact_store.add_constraint(relation)
    return result


def _check_against_facts(relation: BinaryRelation, fact_store: FactStore, integers_only: bool) -> AnalysisResult:
    premise_ids: set[int] = set()
    left_value, right_value = (
        fact_store.system.get_constant_value(relation.left, premise_ids),
        fact_store.system.get_constant_value(relation.right, premise_ids),
    )
    premises = [fact.relation for fact in fact_store.get_facts(premise_ids)]
    if left_value is not None and right_value is not None:
        if arithmetic.satisfies_comparison(left_value, relation.operator, right_value):
            return make_proved_result(
                relation, Code.FOLLOWS, f"it holds by {messages.cite_premises(premises)}", premises
            )
        reason = messages.describe_contradiction(relation, premises, fact_store.system, (left_value, right_value))
        return make_undecided_result(
            relation,
            Conflict(
                ConflictKind.CONTRADICTS_UNRELATED_FACTS,
                Code.DOES_NOT_FOLLOW,
                reason,
                relation,
                premises,
                (left_value, right_value),
            ),
        )
    if relation.operator == "≠":
        return make_undecided_result(relation)
    bounds = [
        bound.relation
        for bound in reversed(fact_store.constraints)
        if bound.relation.is_inequality and bound.relation.chain is not relation.chain
    ]
    for bound in bounds[:_MAX_PREMISE_COUNT]:
        if (
            (ratio := _compute_slack_ratio(relation, bound, fact_store))
            and ratio > 0
            and (bound.operator in "<>" or relation.operator in "≤≥")
        ):
            return make_proved_result(
                relation, Code.FOLLOWS, f"it is a rearrangement of {messages.cite_relation(bound)}", [bound]
            )
    source_inequality = _find_source_inequality(relation, fact_store)
    if source_inequality and (rewrite_conflict := find_rewrite_conflict(relation, source_inequality, fact_store)):
        return make_undecided_result(relation, rewrite_conflict)
    if (
        len(relation.symbols) == 1
        and is_numerically_evaluable(relation.both_sides)
        and not contains_kind(relation.both_sides, n.Call)
    ):
        same_variable_bounds = [
            bound
            for bound in bounds
            if bound.symbols == relation.symbols and not contains_kind(bound.both_sides, n.Call)
        ]
        for premise_bounds in (
            same_variable_bounds[:count]
            for count in sorted({min(limit, len(same_variable_bounds)) for limit in (0, 1, _MAX_PREMISE_COUNT)})
        ):
            if is_implied([bound.node for bound in premise_bounds], relation.node, integers_only):
                if (
                    source_inequality
                    and source_inequality in premise_bounds
                    and _is_weaker(relation, source_inequality, fact_store)
                ):
                    return make_undecided_result(
                        relation,
                        check=Check(
                            Code.GAINED_SOLUTIONS, f"it is weaker than {messages.cite_relation(source_inequality)}"
                        ),
                    )
                reason = (
                    f"it follows from {messages.cite_premises(premise_bounds)}"
                    if premise_bounds
                    else "it holds for every value"
                )
                return make_proved_result(
                    relation, Code.FOLLOWS if premise_bounds else Code.PROVED, reason, premise_bounds
                )
    return make_undecided_result(
        relation, _find_implication_failure(relation, source_inequality, fact_store) if source_inequality else None
    )


def _is_weaker(relation: BinaryRelation, source_inequality: BinaryRelation, fact_store: FactStore) -> bool:
    """Return whether `relation` solves a linear `source_inequality` with extra solutions, which is rarely meant."""
    is_solved_linear = (
        any(map(is_variable, (relation.left, relation.right)))
        and _compute_slack(source_inequality, fact_store).numerator.get_degree() == 1
    )
    return (
        is_solved_linear
        and not contains_kind(source_inequality.both_sides, n.Quotient)
        and not is_implied([relation.node], source_inequality.node, True)
    )


def _compute_slack(relation: BinaryRelation, fact_store: FactStore) -> RationalFunction:
    """Return the larger side of `relation` minus the smaller, which it asserts to be positive or non-negative."""
    larger, smaller = (relation.left, relation.right) if relation.operator in ">≥" else (relation.right, relation.left)
    return fact_store.system.compute_residual(larger, smaller, set())


def _compute_slack_ratio(
    relation: BinaryRelation, previous_relation: BinaryRelation, fact_store: FactStore
) -> arithmetic.Value | None:
    """Return the slack of `relation` divided by that of `previous_relation` if it is a real constant, or None."""
    if not relation.symbols & previous_relation.symbols:
        return None
    (numerator, denominator), (previous_numerator, previous_denominator) = (
        _compute_slack(relation, fact_store),
        _compute_slack(previous_relation, fact_store),
    )
    if previous_numerator.get_constant_value() is not None:
        return None
    ratio, remainder = (numerator * previous_denominator).divide_with_remainder(previous_numerator * denominator)
    return None if remainder or not arithmetic.is_real(ratio.get_constant_value()) else ratio.get_constant_value()


def _find_source_inequality(relation: BinaryRelation, fact_store: FactStore) -> BinaryRelation | None:
    """Return the inequality at the same index in the previous chain if it has the same variables, or None."""
    previous_chain = (
        fact_store.previous_chains[0] if fact_store.previous_chains and not relation.is_continuation else None
    )
    inequalities = (
        [candidate for candidate in previous_chain.relations if candidate.is_inequality and candidate.is_scalar]
        if previous_chain
        else []
    )
    signs = relation.claim.node.signs if isinstance(relation.claim.node, n.Relation) else ()
    if len(inequalities) != sum(sign in "<>≤≥" for sign in signs) or len(relation.chain.relations) >= len(inequalities):
        return None
    source_inequality = inequalities[len(relation.chain.relations)]
    return source_inequality if source_inequality.symbols == relation.symbols else None


def _find_implication_failure(
    relation: BinaryRelation, source_inequality: BinaryRelation, fact_store: FactStore
) -> Conflict | None:
    """Return a conflict at a point that satisfies `source_inequality` and the other bounds, but not `relation`.

    Integer points are tried first. Return None if no such point is found.
    """
    equations = fact_store.get_constraining_facts(relation.symbols)
    premises = [
        bound.relation
        for bound in fact_store.get_inequalities(relation.symbols)
        if bound.relation.chain is not relation.chain
    ]
    if (
        equations
        or source_inequality not in premises
        or not is_numerically_evaluable(relation.both_sides, *(bound.both_sides for bound in premises))
    ):
        if relation.claim.role is not DiscourseRole.REWRITTEN or not is_numerically_evaluable(
            relation.both_sides, source_inequality.both_sides
        ):
            return None
        premises = [source_inequality]  # the text presents the relation as a rewrite of that line alone
    ratio = _compute_slack_ratio(relation, source_inequality, fact_store)
    is_reversed = bool(ratio and ratio < 0)
    if is_reversed and {source_inequality.left, source_inequality.right} == {relation.left, relation.right}:
        return None  # the complementary case
    for integers_only in (True, False):
        for point in find_counterexamples([bound.node for bound in premises], relation.node, Point(), integers_only):
            source_slack, slack = (
                _compute_slack(source_inequality, fact_store).numerator,
                _compute_slack(relation, fact_store).numerator,
            )
            conflict_kind = (
                ConflictKind.CONTRADICTS_PREVIOUS
                if is_reversed
                or (
                    source_slack.get_degree() == slack.get_degree() == 1
                    and source_slack.get_variables() == slack.get_variables() == relation.symbols
                    and len(relation.symbols) == 1
                )
                else ConflictKind.NOT_IMPLIED
            )
            code = Code.WRONG_DIRECTION if is_reversed else Code.DOES_NOT_FOLLOW
            return Conflict(
                conflict_kind,
                code,
                messages.describe_counterexample(relation, point, [source_inequality]),
                relation,
                [source_inequality],
                None,
                point,
            )
    return None
