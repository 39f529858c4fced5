"""Check an equation with variables: it is an identity, follows from the fact store, conflicts with it, or is new."""

from collections.abc import Sequence
from contextlib import suppress

from ...algebra import arithmetic
from ...algebra.budget import EvaluationError
from ...algebra.evaluation import Point
from ...algebra.identity_testing import evaluate_pair, find_constant_ratio
from ...algebra.model_search import is_satisfied_at
from ...algebra.polys.equation_system import Entailment, EquationSystem
from ...algebra.polys.roots import find_real_roots
from ...algebra.rounding import matches_rounded_value
from ...algebra.tree_summary import (
    WithUnit,
    contains_kind,
    get_free_symbols,
    get_symbol_name,
    is_variable,
    make_difference,
)
from ...extraction.claims import PROBLEM_STEP
from ...syntax import nodes as n
from ...verdicts import Check, Code
from .. import messages, similarity
from ..conflicts import classify_identity, evaluate_sides, find_source_equation, iter_conflicts
from ..fact_store import Fact, FactStore
from ..relations import BinaryRelation, extract_roots
from ..results import AnalysisResult, Conflict, ConflictKind, make_proved_result, make_undecided_result
from . import identities, unit_policy
from .arithmetic import classify_agreement

_MAX_INTERLEAVED_LINES = 3


def check_equation(relation: BinaryRelation, fact_store: FactStore, is_identity_expected: bool) -> AnalysisResult:
    """Check the equation `relation` against `fact_store`, update the store, and return the result.

    `is_identity_expected` is true if the problem or the form of the line presents its sides as one expression.
    """
    if not is_variable(relation.left) and not relation.chain.roots and (check := identities.confirm_identity(relation)):
        return AnalysisResult(relation.claim, check, relation)
    insertion = fact_store.try_equation(relation)
    premise_facts = fact_store.get_facts(insertion.premise_ids)
    is_entailed = insertion.entailment is Entailment.ENTAILED
    if is_entailed and not premise_facts:
        return make_proved_result(relation, Code.PROVED, "the two sides expand to the same thing")
    if (
        is_entailed
        and any(fact.is_tentative for fact in premise_facts)
        and classify_identity(relation, False, False) is ConflictKind.IDENTITY
    ):
        return make_undecided_result(relation, identities.find_identity_conflict(relation, ConflictKind.IDENTITY))
    if is_entailed:
        return _confirm_entailed(relation, premise_facts, fact_store)
    side_values = (
        evaluate_sides(relation, fact_store.system) if insertion.entailment is Entailment.CONTRADICTED else None
    )
    if side_values and premise_facts and classify_agreement(relation, side_values) and not relation.chain.roots:
        return _confirm_entailed(relation, premise_facts, fact_store, Code.ROUNDED)
    result, is_chosen = make_undecided_result(relation), False
    if relation.claim.step != PROBLEM_STEP:
        with suppress(EvaluationError):
            subset_result = _check_solution_subset(
                relation, fact_store, insertion.entailment is Entailment.CONTRADICTED
            )
            result, is_chosen = subset_result or result, subset_result is not None and not subset_result.check
            if subset_result is None:
                result.conflicts += iter_conflicts(relation, fact_store, insertion, side_values, is_identity_expected)
    if relation.operator == "≈" and is_variable(relation.left):
        fact_store.retract_facts(lambda fact: get_symbol_name(relation.left) in get_free_symbols(fact.relation.left))
    elif relation.operator == "=" and (is_variable(relation.left) or not relation.claim.is_conditional):
        fact_store.add_equation(
            relation, insertion, is_chosen or (relation.chain.roots is not None and not result.check)
        )
    return result


def _confirm_entailed(
    relation: BinaryRelation, premise_facts: Sequence[Fact], fact_store: FactStore, code: Code = Code.FOLLOWS
) -> AnalysisResult:
    premises = [fact.relation for fact in premise_facts]
    if contains_kind(relation.both_sides, WithUnit) and unit_policy.has_mixed_units(
        n.Listing((relation.both_sides, *(fact.both_sides for fact in premises)))
    ):
        return make_undecided_result(relation, check=Check(Code.UNDECIDED, "the numbers agree, but their units differ"))
    fact_store.record_dependencies(relation, premise_facts)
    relation.chain.is_derived |= not relation.chain.relations
    for root in extract_roots(relation.chain.roots) if relation.chain.roots else ():
        if fact_store.system.check_entailment(root) is Entailment.CONTRADICTED:
            return make_undecided_result(
                relation, check=Check(Code.GAINED_SOLUTIONS, f"{root} does not satisfy the earlier lines")
            )
    return make_proved_result(relation, code, f"it follows from {messages.cite_premises(premises)}", premises)


def _check_solution_subset(
    relation: BinaryRelation, fact_store: FactStore, is_contradicted: bool
) -> AnalysisResult | None:
    """Return a result if `relation` keeps all or some of the solutions that the facts allow, or None."""
    if len(relation.symbols) == 1 and (root_result := _check_against_roots(relation, fact_store)):
        return root_result
    if is_contradicted:  # the derivations of two roots may be interleaved, and the facts may be inconsistent
        previous_chains = fact_store.previous_chains[: _MAX_INTERLEAVED_LINES if relation.is_constant_assignment else 1]
        candidates = (
            chain.relations[0]
            for chain in previous_chains
            if chain.relations and not chain.relations[0].is_constant_assignment
        )
        for candidate in (
            candidate
            for candidate in candidates
            if candidate.is_equation and candidate.is_scalar and candidate.symbols == relation.symbols
        ):
            if EquationSystem.from_equations([candidate.node]).check_entailment(relation.node) is Entailment.ENTAILED:
                return make_proved_result(
                    relation, Code.FOLLOWS, f"it follows from {messages.cite_relation(candidate)}", [candidate]
                )
        return None
    source_equation = None if relation.is_continuation else find_source_equation(relation, fact_store)
    if source_equation is None or similarity.has_same_value(source_equation.left, source_equation.right):
        return None
    if contains_kind(source_equation.both_sides, n.Call, n.Power) and source_equation.symbols == relation.symbols:
        residuals = (make_difference(equation.left, equation.right) for equation in (source_equation, relation))
        if (
            contains_kind(n.Listing((source_equation.both_sides, relation.both_sides)), n.Call)
            and find_constant_ratio(*residuals) is not None
        ):
            return make_proved_result(
                relation,
                Code.FOLLOWS,
                f"it is a rearrangement of {messages.cite_relation(source_equation)}",
                [source_equation],
            )
    cases = extract_roots(relation.chain.roots) if relation.chain.roots else [relation.node]
    if (
        relation.has_name_on_lhs
        or relation.chain.roots
        or contains_kind(source_equation.both_sides, n.Product, n.Power)
    ) and all(
        EquationSystem.from_equations([case]).check_entailment(source_equation.node) is Entailment.ENTAILED
        and fact_store.system.check_entailment(case) is not Entailment.CONTRADICTED
        for case in cases
    ):
        return make_undecided_result(
            relation, check=Check(Code.CHOSEN, f"it satisfies {source_equation}, which may have other solutions")
        )
    return None


def _check_against_roots(relation: BinaryRelation, fact_store: FactStore) -> AnalysisResult | None:
    """Check a univariate `relation` against the real roots of a polynomial in `fact_store`, within the known bounds."""
    (symbol,) = relation.symbols
    basis_entry = next(
        (
            (polynomial, premise_ids)
            for polynomial, premise_ids in fact_store.system.basis
            if polynomial.get_variables() == relation.symbols
        ),
        None,
    )
    if basis_entry is None or contains_kind(relation.both_sides, "i"):
        return None
    bounds = fact_store.get_inequalities(relation.symbols)
    points = [Point({symbol: root}, real_only=True) for root in find_real_roots(basis_entry[0])]
    allowed_points = [point for point in points if all(is_satisfied_at(bound.relation.node, point) for bound in bounds)]
    satisfying_points = [point for point in points if _is_satisfied_at(relation, point)]
    if not satisfying_points or (
        relation.chain.roots and len(satisfying_points) < len(set(extract_roots(relation.chain.roots)))
    ):
        return None
    premise_facts = fact_store.get_facts(basis_entry[1]) + (bounds if len(satisfying_points) < len(points) else [])
    premises = [fact.relation for fact in premise_facts]
    is_exact = all(is_satisfied_at(relation.node, point) for point in satisfying_points)
    if lost_points := [point for point in allowed_points or points if point not in satisfying_points]:
        reason = (
            f"{messages.format_point(lost_points[0])} also satisfies "
            f"{messages.cite_premises([fact.relation for fact in fact_store.get_facts(basis_entry[1])])}"
        )
        residual = EquationSystem().compute_residual(relation.left, relation.right, set()).numerator
        if (
            is_exact
            and residual.get_variables() == relation.symbols
            and len(find_real_roots(residual)) > len(satisfying_points)
        ):  # it also has a spurious root
            reason = messages.describe_counterexample(relation, lost_points[0], premises)
            return make_undecided_result(
                relation,
                Conflict(
                    ConflictKind.CONTRADICTS_PREVIOUS,
                    Code.DOES_NOT_FOLLOW,
                    reason,
                    relation,
                    premises,
                    None,
                    lost_points[0],
                ),
            )
        return make_undecided_result(relation, check=Check(Code.LOST_SOLUTIONS, reason))
    fact_store.record_dependencies(relation, premise_facts)
    return make_proved_result(
        relation,
        Code.FOLLOWS if is_exact else Code.ROUNDED,
        f"it follows from {messages.cite_premises(premises)}",
        premises,
    )


def _is_satisfied_at(relation: BinaryRelation, point: Point) -> bool:
    for case in extract_roots(relation.chain.roots) if relation.chain.roots else [relation.node]:
        side_values = evaluate_pair(case.operands[0], case.operands[1], point)
        if side_values and (
            arithmetic.are_equal(*side_values)
            or matches_rounded_value(side_values[0], case.operands[1], relation.operator == "≈")
        ):
            return True
    return False
