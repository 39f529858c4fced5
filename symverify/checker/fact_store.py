"""The facts in scope. Each relation is stored as it is written, regardless of its later verdict."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from ..algebra.budget import EvaluationError, UndefinedValueError
from ..algebra.polys.equation_system import Entailment, EquationSystem, InsertionResult
from ..algebra.tree_summary import get_free_symbols, get_symbol_name, is_variable
from ..extraction.claims import PROBLEM_STEP
from ..extraction.discourse import NEW_CASE_CUE, DiscourseRole
from ..syntax import nodes as n
from .definitions import DefinitionTable
from .relations import BinaryRelation, RelationChain

_MAX_FACT_COUNT = 40
"""Older facts are evicted, so that the running time is linear in the length of the solution."""
_MAX_CONSTRAINT_COUNT, _MAX_PREVIOUS_CHAINS, _MAX_CASE_COUNT = 8, 6, 10


@dataclass(slots=True, eq=False)
class Fact:
    """A relation in the fact store."""

    fact_id: int
    relation: BinaryRelation
    previous_system: EquationSystem
    """The equation system before this fact was added."""
    is_tentative: bool = False
    """Whether the fact is a hypothesis, or one of several possibilities that the earlier facts allow."""
    last_used_chain: int = 0
    """The value of `FactStore.chain_count` when the fact was last added or used as a premise."""


class FactStore:
    """The equations, constraints and definitions in scope, with case scopes and eviction of old facts."""

    def __init__(self) -> None:
        self.system = EquationSystem()
        self.facts: dict[int, Fact] = {}
        """The equations in `system`, by fact id."""
        self.constraints: list[Fact] = []
        """The relations other than equations, such as inequalities and congruences."""
        self.definitions = DefinitionTable()
        self.recent_chains: deque[RelationChain] = deque(maxlen=_MAX_PREVIOUS_CHAINS + 1)
        """The current chain and the chains before it, newest first."""
        self.unparsed_symbols: dict[str, int] = {}
        """Maps each symbol of an equation that failed to parse to the value of `chain_count` at that equation."""
        self.chain_count = 0
        """The number of chains begun so far."""
        self._next_fact_id = 0
        self._open_cases: list[tuple[int, frozenset[str]]] = []
        """For each open case, the id of its first fact and the symbols that it constrains."""

    def begin_chain(self, chain: RelationChain) -> None:
        """Make `chain` the current chain. If it opens a case, close any earlier case on the same symbols."""
        if self.recent_chains and self.recent_chains[0] is chain:
            return
        claim = chain.claim
        if claim.step != PROBLEM_STEP and NEW_CASE_CUE.search(claim.preceding_text):
            self._open_case(frozenset())
            self.recent_chains.clear()
        elif claim.step != PROBLEM_STEP and claim.role is DiscourseRole.HYPOTHESIS and len(chain.sides) > 1:
            self._open_case(get_free_symbols(chain.sides[0]) or get_free_symbols(*chain.sides))
        self.recent_chains.appendleft(chain)
        self.chain_count += 1

    def _open_case(self, symbols: frozenset[str]) -> None:
        for index, (first_fact_id, case_symbols) in enumerate(self._open_cases):
            if not symbols or not case_symbols or symbols & case_symbols:
                self._retract_facts_from(first_fact_id)
                self.recent_chains.clear()
                del self._open_cases[index:]
                break
        self._open_cases = [*self._open_cases[-_MAX_CASE_COUNT:], (self._next_fact_id, symbols)]

    @property
    def previous_chains(self) -> list[RelationChain]:
        """The chains before the current one, newest first."""
        return list(self.recent_chains)[1:]

    def try_equation(self, relation: BinaryRelation) -> InsertionResult:
        """Return the result of adding `relation` to `system`, without storing it.

        If `relation` is undefined at the known values, first retract the facts that share a symbol with it. Raise
        `EvaluationError` if it still cannot be added.
        """
        try:
            return self.system.add_equation(relation.left, relation.right, self._next_fact_id)
        except UndefinedValueError:  # the values that make the relation undefined are obsolete
            self.retract_facts(lambda fact: bool(fact.relation.symbols & relation.symbols))
            return self.system.add_equation(relation.left, relation.right, self._next_fact_id)

    def get_facts(self, fact_ids: Iterable[int]) -> list[Fact]:
        """Return the facts of `fact_ids` that are still in scope, oldest first."""
        return [self.facts[fact_id] for fact_id in sorted(fact_ids) if fact_id in self.facts]

    def get_connected_facts(self, symbols: frozenset[str]) -> list[Fact]:
        """Return the equations that share a symbol with `symbols`, directly or transitively."""
        connected: dict[int, Fact] = {}
        while new_facts := [
            fact for fact in self.facts.values() if fact.fact_id not in connected and fact.relation.symbols & symbols
        ]:
            connected |= {fact.fact_id: fact for fact in new_facts}
            symbols = symbols.union(*(fact.relation.symbols for fact in new_facts))
        return self.get_facts(connected)

    def get_constraining_facts(self, symbols: frozenset[str]) -> list[Fact]:
        """Return the connected facts that constrain `symbols`, without those that only define another symbol."""
        facts = self.get_connected_facts(symbols)
        for fact in reversed(facts.copy()):
            other_symbols = symbols.union(*(other.relation.symbols for other in facts if other is not fact))
            sides = (fact.relation.left, fact.relation.right)
            defined_symbols = [
                get_free_symbols(side) - get_free_symbols(opposite_side)
                for side, opposite_side in (sides, sides[::-1])
                if is_variable(side) or isinstance(side, n.Indexed | n.Apply)
            ]
            if any(defined - other_symbols for defined in defined_symbols):
                facts.remove(fact)
        return facts

    def get_inequalities(self, symbols: frozenset[str]) -> list[Fact]:
        """Return the inequalities whose symbols are all in `symbols`."""
        return [
            constraint
            for constraint in self.constraints
            if constraint.relation.operator in "<>≤≥≠" and constraint.relation.symbols <= symbols
        ]

    def record_dependencies(self, relation: BinaryRelation, premises: Iterable[Fact]) -> None:
        """Mark `premises` as used, and record them as dependencies of the chain of `relation`."""
        for fact in premises:
            fact.last_used_chain = self.chain_count
            relation.chain.fact_ids.add(fact.fact_id)

    def add_constraint(self, relation: BinaryRelation) -> None:
        """Add `relation` to `constraints`. The problem's and the solution's oldest ones are evicted separately."""
        fact = Fact(
            self._next_fact_id, relation, self.system, relation.claim.role is DiscourseRole.HYPOTHESIS, self.chain_count
        )
        problem_constraints = [
            constraint for constraint in self.constraints if constraint.relation.claim.step == PROBLEM_STEP
        ][-_MAX_CONSTRAINT_COUNT:]
        solution_constraints = [
            constraint for constraint in self.constraints if constraint.relation.claim.step != PROBLEM_STEP
        ][-_MAX_CONSTRAINT_COUNT:]
        self.constraints, self._next_fact_id = (
            [*problem_constraints, *solution_constraints, fact],
            self._next_fact_id + 1,
        )

    def add_equation(
        self, relation: BinaryRelation, insertion: InsertionResult | None = None, is_tentative: bool = False
    ) -> None:
        """Add `relation` and retract the facts that contradict it, so that later relations are checked against it.

        `insertion` is the result of `try_equation`, if the caller has it. `is_tentative` marks the new fact as one of
        several possibilities.
        """
        insertion, role = insertion or self.try_equation(relation), relation.claim.role
        is_hypothesis = (
            role is DiscourseRole.HYPOTHESIS and not relation.is_continuation and relation.claim.step != PROBLEM_STEP
        )
        previous_assignments = (
            []
            if relation.is_continuation
            else [fact for fact in self.facts.values() if _has_same_assignment_target(fact.relation, relation)]
        )
        if insertion.entailment is Entailment.CONTRADICTED:
            insertion, is_tentative = (
                self._retract_conflicting_facts(relation, insertion, bool(previous_assignments), is_hypothesis),
                is_tentative or is_hypothesis,
            )
        elif previous_assignments and get_free_symbols(relation.right):
            # A symbol that is assigned for two curves, or in two cases, need not have the same value in both.
            is_tentative = True
        if insertion.entailment is Entailment.UNKNOWN:
            self.facts[self._next_fact_id] = Fact(
                self._next_fact_id, relation, self.system, is_hypothesis or is_tentative, self.chain_count
            )
            relation.chain.fact_ids |= insertion.premise_ids | {self._next_fact_id}
            self.system, self._next_fact_id = insertion.system, self._next_fact_id + 1
        if len(self.facts) > _MAX_FACT_COUNT:
            oldest_retained_id = list(self.facts)[_MAX_FACT_COUNT // 2]
            self.retract_facts(lambda fact: fact.fact_id < oldest_retained_id)

    def _retract_conflicting_facts(
        self, relation: BinaryRelation, insertion: InsertionResult, is_reassignment: bool, is_hypothesis: bool
    ) -> InsertionResult:
        """Retract facts until `relation` is consistent, and mark the remaining connected facts as tentative."""
        if is_hypothesis:
            self.recent_chains = deque([relation.chain], maxlen=self.recent_chains.maxlen)
        if is_reassignment:
            self.retract_facts(
                lambda fact: is_variable(fact.relation.left) and get_symbol_name(relation.left) in fact.relation.symbols
            )
            insertion = self.try_equation(relation)
        while insertion.entailment is Entailment.CONTRADICTED and (
            conflicting_facts := self.get_facts(insertion.premise_ids)
        ):
            if tentative_fact := next((fact for fact in conflicting_facts if fact.is_tentative), None):
                self._retract_facts_from(tentative_fact.fact_id)
            else:
                self.retract_facts(conflicting_facts.__contains__)
            insertion = self.try_equation(relation)
        for fact in self.get_connected_facts(relation.symbols):
            fact.is_tentative = True
        return insertion

    def _retract_facts_from(self, first_fact_id: int) -> None:
        self.retract_facts(lambda fact: fact.fact_id >= first_fact_id)
        self.constraints = [constraint for constraint in self.constraints if constraint.fact_id < first_fact_id]

    def retract_facts(self, predicate: Callable[[Fact], bool]) -> None:
        """Remove the equations that satisfy `predicate`, and rebuild `system` by replaying the later ones."""
        retracted_facts = [fact for fact in self.facts.values() if predicate(fact)]
        if not retracted_facts:
            return
        for fact in retracted_facts:
            del self.facts[fact.fact_id]
        self.system = retracted_facts[0].previous_system
        later_facts = [self.facts.pop(fact_id) for fact_id in list(self.facts) if fact_id > retracted_facts[0].fact_id]
        for fact in later_facts:
            fact.previous_system = self.system
            with suppress(EvaluationError):
                self.system = self.system.add_equation(fact.relation.left, fact.relation.right, fact.fact_id).system
                self.facts[fact.fact_id] = fact


def _has_same_assignment_target(previous: BinaryRelation, current: BinaryRelation) -> bool:
    return (
        is_variable(previous.left)
        and is_variable(current.left)
        and get_symbol_name(previous.left) == get_symbol_name(current.left)
    )
