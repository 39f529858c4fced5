"""Find and classify the conflicts between an equation and earlier lines."""

from collections.abc import Iterator

from ..algebra import arithmetic
from ..algebra.evaluation import Point
from ..algebra.polys.equation_system import Entailment, EquationSystem, InsertionResult
from ..algebra.rounding import extract_numeral, is_reduced_number
from ..algebra.tree_summary import contains_kind, get_free_symbols, get_symbol_name, is_variable
from ..extraction.claims import PROBLEM_STEP
from ..extraction.discourse import DiscourseRole
from ..syntax import nodes as n
from ..verdicts import Code
from . import messages, similarity
from .fact_store import Fact, FactStore
from .relations import BinaryRelation, RelationChain, extract_roots
from .results import Conflict, ConflictKind
from .rules import identities
from .rules.identities import find_rewrite_conflict

_FACT_TTL_LINES = 12
_MAX_LOOKBACK_LINES = 3


def iter_conflicts(
    relation: BinaryRelation,
    fact_store: FactStore,
    insertion: InsertionResult,
    side_values: tuple[arithmetic.Value, arithmetic.Value] | None,
    is_identity_expected: bool,
) -> Iterator[Conflict]:
    """Yield the conflicts of the equation `relation` with `fact_store`, the most closely related first.

    `insertion` is the result of testing `relation` against the store, and `side_values` are the values that the store
    gives its sides, if any. `is_identity_expected` is true if the context presents the sides as one expression.
    """
    premise_facts, is_contradicted = (
        fact_store.get_facts(insertion.premise_ids),
        insertion.entailment is Entailment.CONTRADICTED,
    )
    if conflict_kind := classify_identity(relation, is_identity_expected, is_contradicted):
        conflict = (
            identities.find_identity_conflict(relation, conflict_kind)
            if is_contradicted
            else identities.find_conflict_given_facts(relation, conflict_kind, fact_store)
        )
        yield from [conflict] if conflict else []
    source_equation = None if relation.is_continuation else find_source_equation(relation, fact_store)
    previous_relations = (
        fact_store.previous_chains[0].relations if fact_store.previous_chains and not relation.is_continuation else []
    )
    if (
        previous_relations
        and all(previous_relation.is_equation for previous_relation in previous_relations)
        and _is_further_evaluation(relation, previous_relations[0])
    ):
        source_equation = _collapse_chain(previous_relations)
    if (
        source_equation
        and source_equation.symbols == relation.symbols
        and (conflict := _find_source_contradiction(relation, source_equation, fact_store))
    ):
        yield conflict
        return
    if is_contradicted and premise_facts:
        premises = [fact.relation for fact in premise_facts]
        reason = messages.describe_contradiction(relation, premises, fact_store.system, side_values)
        is_tentative = any(_is_tentative(fact, relation, fact_store) for fact in premise_facts)
        conflict_kind = _classify_fact_conflict(relation, premise_facts, fact_store.previous_chains, source_equation)
        yield Conflict(conflict_kind, Code.DOES_NOT_FOLLOW, reason, relation, premises, side_values, None, is_tentative)
    if source_equation and (
        conflict := _find_implication_failure(relation, source_equation, fact_store, is_contradicted)
        or find_rewrite_conflict(relation, source_equation, fact_store)
    ):
        yield conflict


def _find_source_contradiction(
    relation: BinaryRelation, source_equation: BinaryRelation, fact_store: FactStore
) -> Conflict | None:
    """Return a conflict if `relation` contradicts `source_equation`, in whichever case or trial that was stated."""
    system = EquationSystem.from_equations([source_equation.node])
    if (
        system.check_entailment(relation.node) is not Entailment.CONTRADICTED
        or EquationSystem().check_entailment(source_equation.node) is Entailment.CONTRADICTED
    ):
        return None
    side_values, underived_relations = (
        evaluate_sides(relation, system),
        (chain.relations[0] for chain in fact_store.previous_chains if chain.relations and not chain.is_derived),
    )
    given_relations = [
        *underived_relations,
        *(fact.relation for fact in fact_store.get_facts(source_equation.chain.fact_ids)),
    ]
    # A line derived from one trial value of a variable does not constrain the next trial value.
    is_trial = (
        relation.is_constant_assignment
        and source_equation.chain.is_derived
        and not source_equation.is_constant_assignment
        and any(
            given_relation.is_constant_assignment and given_relation.left == relation.left
            for given_relation in given_relations
        )
    )
    is_trial |= (
        source_equation.claim.is_hypothesis_or_definition and fact_store.previous_chains[0] is not source_equation.chain
    )  # the scope of its hypothesis may have ended
    reason = messages.describe_contradiction(relation, [source_equation], system, side_values)
    return Conflict(
        _classify_source_conflict(relation, source_equation, True),
        Code.DOES_NOT_FOLLOW,
        reason,
        relation,
        [source_equation],
        side_values,
        None,
        is_trial,
    )


def classify_identity(
    relation: BinaryRelation, is_identity_expected: bool, is_contradicted: bool
) -> ConflictKind | None:
    """Return the conflict kind to use if the form of `relation` presents its sides as one expression, or None."""
    left, right = relation.left, relation.right
    if (
        (is_variable(relation.source_sides[0]) and not relation.definitions)
        or relation.chain.roots
        or relation.operator != "="
    ):
        return None
    if is_identity_expected and get_free_symbols(right) <= get_free_symbols(left):
        return ConflictKind.IDENTITY
    if get_free_symbols(left) != get_free_symbols(right) or is_variable(right):
        return None
    if relation.definitions:
        return ConflictKind.SUBSTITUTION
    if relation.is_continuation:
        if similarity.is_substitution(left, right):
            return ConflictKind.POSSIBLE_REWRITE
        is_rewritten = (
            similarity.is_simpler(right, left) or similarity.is_expandable(left) or contains_kind(left, n.Call, n.Power)
        )
        return (
            ConflictKind.CHAIN
            if is_rewritten or len(relation.chain.sides) > 3 or similarity.is_expansion(left, right)
            else None
        )
    claim_node = relation.claim.node
    starts_chain = (
        isinstance(claim_node, n.Relation)
        and claim_node.signs[:2] == ("=", "=")
        and get_free_symbols(claim_node.operands[2]) == relation.symbols
    )
    is_unsatisfiable = is_contradicted and EquationSystem().check_entailment(relation.node) is Entailment.CONTRADICTED
    if similarity.is_expansion(left, right) or (
        is_unsatisfiable and (starts_chain or (similarity.is_expandable(left) and not similarity.is_expandable(right)))
    ):
        return ConflictKind.IDENTITY
    return ConflictKind.POSSIBLE_REWRITE if starts_chain and not is_variable(left) and left.children() else None


def _is_tentative(fact: Fact, relation: BinaryRelation, fact_store: FactStore) -> bool:
    if contains_kind(fact.relation.both_sides, n.Apply) and any(
        get_free_symbols(*subnode.args) for subnode in fact.relation.both_sides.walk() if isinstance(subnode, n.Apply)
    ):
        return True  # the fact may hold for all values of its arguments, or only for the value to be found
    is_stale = (
        fact.relation.claim.step != PROBLEM_STEP and fact_store.chain_count - fact.last_used_chain > _FACT_TTL_LINES
    )
    is_recent_hypothesis = fact.relation.claim.is_hypothesis_or_definition and any(
        fact.relation.chain is chain for chain in list(fact_store.recent_chains)[:3]
    )
    return is_stale or (fact.is_tentative and not is_recent_hypothesis and fact.relation.chain is not relation.chain)


def _is_further_evaluation(relation: BinaryRelation, previous_relation: BinaryRelation) -> bool:
    """Return whether `relation` continues the evaluation in `previous_relation`, as "T = 7" does after "T = 3 + 4"."""
    previous_side = previous_relation.chain.sides[-1]
    if (
        previous_relation.source_sides[0] != relation.source_sides[0]
        or get_free_symbols(relation.right) - get_free_symbols(previous_side)
        or contains_kind(previous_side, n.PlusMinus)
    ):
        return False
    if get_free_symbols(previous_side) and not get_free_symbols(relation.right):
        return similarity.is_formula_instance(relation.right, previous_side)
    if get_free_symbols(relation.right):
        return similarity.is_rewrite_attempt(previous_side, relation.right)
    return similarity.is_simpler(relation.right, previous_side) and (
        bool(extract_numeral(relation.right)) or not similarity.has_same_form(previous_relation, relation)
    )


def _classify_source_conflict(
    relation: BinaryRelation, source_equation: BinaryRelation, is_contradicted: bool
) -> ConflictKind:
    if source_equation.chain.roots:  # a list of values is often only mentioned, or is one of several
        has_unevaluated_root = not all(
            is_reduced_number(root.operands[1]) for root in extract_roots(source_equation.chain.roots)
        )
        return (
            ConflictKind.CONTRADICTS_PREVIOUS
            if is_contradicted
            and has_unevaluated_root
            and relation.chain.roots
            and not contains_kind(source_equation.both_sides, "i")
            else ConflictKind.CONTRADICTS_UNRELATED_FACTS
        )
    side_change = similarity.find_changed_side(source_equation, relation)
    if _is_further_evaluation(relation, source_equation):
        return (
            ConflictKind.SAME_LHS
            if is_contradicted or not relation.has_name_on_lhs
            else ConflictKind.NOT_IMPLIED_SIMILAR
        )
    if source_equation.has_name_on_lhs and source_equation.claim.step == PROBLEM_STEP and len(relation.symbols) > 1:
        return ConflictKind.CONTRADICTS_UNRELATED_FACTS  # the equation of a different curve
    if source_equation.left == relation.left and not get_free_symbols(source_equation.right, relation.right):
        return ConflictKind.CONTRADICTS_UNRELATED_FACTS  # two values for one left side are separate cases
    if side_change and similarity.is_rewrite_attempt(*side_change):
        return ConflictKind.ONE_SIDE_REWRITE
    return ConflictKind.CONTRADICTS_PREVIOUS if is_contradicted else ConflictKind.NOT_IMPLIED


def _classify_fact_conflict(
    relation: BinaryRelation,
    premise_facts: list[Fact],
    previous_chains: list[RelationChain],
    source_equation: BinaryRelation | None,
) -> ConflictKind:
    previous_chain = previous_chains[0] if previous_chains else None
    if relation.is_continuation:
        is_condition = is_reduced_number(relation.right) and not all(
            fact.relation.has_name_on_lhs for fact in premise_facts
        )  # "Δ = k - 4 = 0"
        return (
            ConflictKind.CONTRADICTS_UNRELATED_FACTS
            if is_variable(relation.left) or is_condition
            else ConflictKind.CHAIN
        )
    if (
        previous_chain
        and previous_chain.relations
        and previous_chain.relations[0].is_equation
        and _is_further_evaluation(relation, previous_chain.relations[0])
    ):
        return ConflictKind.SAME_LHS
    if similarity.is_formula_instance(relation.right, relation.left) and all(
        fact.relation.has_name_on_lhs for fact in premise_facts[:-2]
    ):
        return ConflictKind.SUBSTITUTION
    are_recent_assignments = all(
        fact.relation.is_constant_assignment and fact.relation.chain in previous_chains[: len(premise_facts)]
        for fact in premise_facts
    )
    if (
        are_recent_assignments
        and not is_variable(relation.left)
        and premise_facts[0].relation.claim.step == relation.claim.step
    ):
        return ConflictKind.CONTRADICTS_RECENT_FACTS
    if (
        source_equation
        and (conflict_kind := _classify_source_conflict(relation, source_equation, True))
        is not ConflictKind.CONTRADICTS_PREVIOUS
    ):
        return conflict_kind
    stated_relations = [
        *(fact.relation for fact in premise_facts),
        *(chain.relations[0] for chain in previous_chains[:2] if chain.relations),
    ]
    has_assigned_variable = any(
        stated_relation.is_constant_assignment and get_symbol_name(stated_relation.left) in relation.symbols
        for stated_relation in stated_relations
    )
    is_connected = previous_chain is not None and not previous_chain.fact_ids.isdisjoint(
        fact.fact_id for fact in premise_facts
    )
    return (
        ConflictKind.CONTRADICTS_RECENT_FACTS
        if is_connected and not has_assigned_variable
        else ConflictKind.CONTRADICTS_UNRELATED_FACTS
    )


def _find_implication_failure(
    relation: BinaryRelation, source_equation: BinaryRelation, fact_store: FactStore, is_contradicted: bool
) -> Conflict | None:
    """Return a conflict with a point that satisfies `source_equation` and all other facts, but not `relation`.

    A near copy of `source_equation` is tested against that equation alone if the other facts cannot be searched or
    already contradict it. Return None if no such point is found.
    """
    if contains_kind(relation.both_sides, n.Word) or (
        relation.is_constant_assignment and len(source_equation.symbols) > 1
    ):
        return None
    conflict_kind, residuals = (
        _classify_source_conflict(relation, source_equation, False),
        (
            EquationSystem().compute_residual(equation.left, equation.right, set()).numerator
            for equation in (source_equation, relation)
        ),
    )
    is_similar = conflict_kind is not ConflictKind.NOT_IMPLIED or (
        not relation.chain.roots and similarity.is_near_multiple(*residuals)
    )
    facts = [fact.relation for fact in fact_store.get_constraining_facts(source_equation.symbols)]
    if (
        source_equation.symbols
        - relation.symbols
        - {get_symbol_name(fact.left) for fact in facts if fact.is_constant_assignment}
    ):
        if not is_similar or relation.has_name_on_lhs or source_equation.has_name_on_lhs:
            return None
        conflict_kind = ConflictKind.NOT_IMPLIED_SIMILAR
    elif (
        conflict_kind is ConflictKind.NOT_IMPLIED
        and (is_similar or (relation.has_name_on_lhs and not source_equation.has_name_on_lhs))
        and source_equation.chain.is_derived
    ):
        conflict_kind = ConflictKind.NOT_IMPLIED_SIMILAR
    if (
        conflict_kind is ConflictKind.CONTRADICTS_UNRELATED_FACTS
        or (source_equation.claim.is_hypothesis_or_definition and not is_similar)
        or similarity.has_same_value(source_equation.left, source_equation.right)
    ):
        return None
    is_source_entailed = (
        not is_contradicted
        and facts
        and fact_store.system.check_entailment(source_equation.node) is Entailment.ENTAILED
    )
    points = identities.find_refuting_points(relation, facts) if is_source_entailed else None
    if points is None and (is_similar or relation.claim.role is DiscourseRole.REWRITTEN):
        has_name_on_lhs, relation, source_equation = (
            relation.has_name_on_lhs,
            identities.abstract_relation(relation),
            identities.abstract_relation(source_equation),
        )
        if has_name_on_lhs and relation.symbols != source_equation.symbols:
            return None
        points = (
            identities.find_refuting_points(relation, [source_equation])
            if relation.symbols <= source_equation.symbols
            else None
        )
    for point in points or ():
        counterexample = Point(
            {name: value for name, value in point.values.items() if name in source_equation.symbols}, real_only=True
        )
        reason = messages.describe_counterexample(relation, counterexample, [source_equation])
        return Conflict(conflict_kind, Code.DOES_NOT_FOLLOW, reason, relation, [source_equation], None, counterexample)
    return None


def find_source_equation(relation: BinaryRelation, fact_store: FactStore) -> BinaryRelation | None:
    """Return the latest equation that contains all variables of `relation`, or None.

    The search covers `_MAX_LOOKBACK_LINES` lines, and skips those that only assign constants.
    """
    for chain in fact_store.previous_chains[:_MAX_LOOKBACK_LINES]:
        if not chain.relations or not chain.relations[0].is_equation or not chain.relations[0].is_scalar:
            return None
        equation = _collapse_chain(chain.relations)
        if relation.symbols <= equation.symbols and not equation.is_constant_assignment:
            return equation
        if relation.symbols & equation.symbols and (
            not equation.is_constant_assignment or equation.claim.is_hypothesis_or_definition or chain.is_derived
        ):
            return None  # a derived value ends the solution of its equation
    return None


def _collapse_chain(relations: list[BinaryRelation]) -> BinaryRelation:
    """Return the equation between the outer sides of `relations`, or the first relation unless all are equations."""
    first_relation, last_relation = relations[0], relations[-1]
    if first_relation is last_relation or not all(relation.is_equation for relation in relations):
        return first_relation
    collapsed = first_relation.replace_sides(first_relation.left, last_relation.right)
    collapsed.source_sides = first_relation.source_sides[0], last_relation.source_sides[1]
    return collapsed


def evaluate_sides(
    relation: BinaryRelation, system: EquationSystem
) -> tuple[arithmetic.Value, arithmetic.Value] | None:
    """Return the values that `system` gives the two sides of `relation`, or None if either is undetermined."""
    left_value, right_value = (
        system.get_constant_value(relation.left, set()),
        system.get_constant_value(relation.right, set()),
    )
    return None if left_value is None or right_value is None else (left_value, right_value)
