"""Analyze the claims in order, dispatching each relation to its rule and updating the fact store."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from ..algebra.arithmetic import is_real
from ..algebra.budget import Budget, EvaluationError
from ..algebra.equivalence import make_parse_error_check
from ..algebra.evaluation import make_literal
from ..algebra.tree_summary import contains_kind, get_free_symbols, get_symbol_name, is_variable
from ..extraction import formula_boundaries
from ..extraction.claims import PROBLEM_STEP, Claim
from ..extraction.discourse import DiscourseRole
from ..extraction.document import Document
from ..guard import call_guarded
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..verdicts import Check, Code
from .definitions import is_function_definition
from .fact_store import FactStore
from .relations import BinaryRelation, RelationBuilder, RelationChain
from .results import ASSUMED_CHECK, AnalysisResult, ConflictKind, make_undecided_result
from .rules import identities
from .rules.arithmetic import check_calculation
from .rules.congruences import check_congruence
from .rules.decomposition import decompose_relation
from .rules.equations import check_equation
from .rules.expressions import ExpressionTracker
from .rules.inequalities import check_inequality
from .rules.prose_facts import check_prose_fact
from .similarity import count_leaves, is_rewrite_attempt
from .symbol_table import DocumentSymbolTable

_SYMBOL_PATTERN = re.compile(r"(?<![a-zA-Z\\])[a-zA-Z](?![a-zA-Z])")
_UNPARSED_SYMBOL_TTL_LINES = 4


class ClaimAnalyzer:
    """One forward pass over the claims of a document. Use it as a context manager."""

    def __init__(self, document: Document, symbol_table: DocumentSymbolTable) -> None:
        self.document, self.symbol_table = document, symbol_table
        self._reset_state()
        self.problem_equations = self.fact_store.system, list[BinaryRelation]()
        """The problem's equations alone, as a system and as relations."""
        self.failure: Check | None = None
        """The `internal-error` check of the latest claim that raised."""
        self.problem_failure: Check | None = None
        """Like `failure`, for the problem's claims only. If it is set, `problem_equations` is incomplete."""
        self._chains: list[RelationChain] = []

    def _reset_state(self) -> None:
        self.fact_store = FactStore()
        self._relation_builder = RelationBuilder()
        self._expression_tracker = ExpressionTracker(self.fact_store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Break the cycles between chains and their relations, so that reference counting frees them at once."""
        for chain in self._chains:
            chain.relations.clear()

    def analyze_claims(self) -> list[AnalysisResult]:
        """Return the results for the solution's claims. The problem's claims are only added to the fact store."""
        results: list[AnalysisResult] = []
        has_solution_started = False
        for claim in self.document.iter_claims():
            if claim.step != PROBLEM_STEP and not has_solution_started:
                has_solution_started = True
                self._start_solution(claim)
            results += self._analyze_claim(claim)
        if not has_solution_started:
            self._start_solution(None)
        return [result for result in results if result.claim.step != PROBLEM_STEP]

    def _analyze_claim(self, claim: Claim) -> list[AnalysisResult]:
        """Return the results for `claim`, or a single `internal-error` if extracting or checking it raised.

        The failed claim may have reassigned a variable, opened a case or left the fact store partly updated, so the
        later claims are checked without any earlier fact.
        """
        result = call_guarded("checking a claim", self._run_rules, claim) if claim.failure is None else claim.failure
        if not isinstance(result, Check):
            return result
        self._reset_state()
        self.failure = result
        if claim.step == PROBLEM_STEP:
            self.problem_failure = result
        return [AnalysisResult(claim, result)]

    def _run_rules(self, claim: Claim) -> list[AnalysisResult]:
        results = []
        try:
            with Budget():
                for result in self._iter_claim_results(claim):
                    results.append(result)
        except EvaluationError as error:
            results.append(AnalysisResult(claim, error.to_check()))
        if self.failure is not None:  # a counterexample may violate one of the discarded facts
            for result in results:
                result.conflicts = [conflict for conflict in result.conflicts if conflict.counterexample is None]
        return results

    def _start_solution(self, claim: Claim | None) -> None:
        self.problem_equations = self.fact_store.system, [fact.relation for fact in self.fact_store.facts.values()]
        self._relation_builder.current_chain = None
        if claim and (subject := self.symbol_table.task_expression):
            subject_claim = Claim(PROBLEM_STEP, (0, 0), subject, 0, is_display=True)
            self._relation_builder.current_chain = RelationChain([subject], subject_claim)
            self._expression_tracker.record_chain(self._relation_builder.current_chain)

    def _iter_claim_results(self, claim: Claim) -> Iterator[AnalysisResult]:
        node = (
            None
            if isinstance(claim.node, ParseError)
            else self.symbol_table.bind_symbols(claim.node, self.fact_store.system.substitutions.keys())
        )
        if claim.is_from_prose and not (node and contains_kind(node, n.Derivative, n.Integral)):
            yield from filter(None, [node and check_prose_fact(claim, node)])
            return
        relation_count = 0
        for relation in self._relation_builder.iter_relations(claim, node):
            relation_count += 1
            yield self._analyze_relation(relation)
        chain = self._relation_builder.current_chain
        if chain and len(chain.sides) == 1 and not isinstance(node, n.Relation):
            expression_result = self._expression_tracker.check_expression(chain)
            yield from [expression_result] if expression_result and not relation_count else []
        elif not relation_count:
            self.fact_store.begin_chain(RelationChain([], claim))
            if isinstance(claim.node, ParseError):
                source_text = self.document.step_texts[claim.step][slice(*claim.span)]
                self.fact_store.unparsed_symbols |= dict.fromkeys(
                    _SYMBOL_PATTERN.findall(source_text) if "=" in source_text else (), self.fact_store.chain_count
                )
                yield from [AnalysisResult(claim, make_parse_error_check(claim.node))] if claim.has_relation else []
            elif isinstance(node, n.Statement):
                yield AnalysisResult(claim, ASSUMED_CHECK)

    def _analyze_relation(self, written_relation: BinaryRelation) -> AnalysisResult:
        if written_relation.chain.has_unknowns:  # auxiliary arithmetic does not interrupt a derivation
            self.fact_store.begin_chain(written_relation.chain)
        relation = written_relation
        try:
            with Budget():
                relation = self.fact_store.definitions.expand_definitions(written_relation)
                component_results = [self._check_component(component) for component in decompose_relation(relation)]
                result = next((candidate for candidate in component_results if candidate.conflicts), None) or next(
                    (candidate for candidate in component_results if not candidate.check), component_results[0]
                )
        except EvaluationError as error:
            result = AnalysisResult(relation.claim, error.to_check())
        result.relation = relation
        for conflict in result.conflicts:
            conflict.is_tentative |= not self.fact_store.definitions.tentative_claims.isdisjoint(relation.definitions)
            unparsed_symbols = {
                symbol
                for symbol, line_number in self.fact_store.unparsed_symbols.items()
                if self.fact_store.chain_count - line_number <= _UNPARSED_SYMBOL_TTL_LINES
            }
            conflict.is_tentative |= conflict.counterexample is not None and relation.symbols <= unparsed_symbols
        with suppress(EvaluationError), Budget():
            self._update_state(relation, result)
        relation.chain.relations.append(relation)
        self._chains.append(relation.chain)
        return result

    def _update_state(self, relation: BinaryRelation, result: AnalysisResult) -> None:
        """Record what `relation` defines, and continue from the value that the solution states, even if it is wrong."""
        if relation.symbols and result.check.code in (Code.PROVED, Code.SAMPLED) and relation.is_equation:
            self._expression_tracker.record_chain(relation.chain)
        first_relation = relation.chain.relations[0] if relation.chain.relations else None
        if relation.operator == "=" and not relation.is_continuation:
            self.fact_store.definitions.record_definition(
                relation, is_restatement=bool(result.check or result.conflicts)
            )
        elif first_relation and relation.is_equation and first_relation.is_equation:
            collapsed = first_relation.replace_sides(first_relation.left, relation.right)
            collapsed.source_sides = first_relation.source_sides[0], relation.source_sides[1]
            if not relation.symbols and result.conflicts and first_relation.symbols and collapsed.is_scalar:
                self.fact_store.add_equation(collapsed)
            if relation.operator == "=" and contains_kind(collapsed.both_sides, n.Matrix, n.Tuple, n.Apply):
                self.fact_store.definitions.record_definition(collapsed, is_restatement=True)

    def _check_component(self, relation: BinaryRelation) -> AnalysisResult:
        if not relation.symbols and not (relation.modulus and get_free_symbols(relation.modulus)):
            return check_calculation(relation)
        if not self.symbol_table.non_scalar_symbols.isdisjoint(relation.symbols):
            return make_undecided_result(relation, check=Check(Code.UNDECIDED, "its letters do not stand for numbers"))
        if (
            relation.is_equation
            and identities.has_indefinite_integral(relation.both_sides)
            and not is_variable(relation.left)
        ):
            return self._check_as_identity(identities.differentiate_sides(relation))
        if not relation.is_continuation and formula_boundaries.follows_operator(relation.claim.preceding_text):
            return make_undecided_result(
                relation, check=Check(Code.PARTLY_READ, "the words before it are part of the calculation")
            )
        if relation.chain.is_variable_update:
            self.fact_store.retract_facts(lambda fact: bool(fact.relation.symbols & relation.symbols))
            return make_undecided_result(relation, check=Check(Code.DEFINED, "it gives a letter a new value"))
        if relation.claim.role is DiscourseRole.NEGATED:
            return make_undecided_result(relation, check=Check(Code.NOT_ASSERTED, "the writer denies this"))
        if not relation.is_scalar:
            if is_variable(relation.left):
                self.fact_store.retract_facts(
                    lambda fact: (
                        is_variable(fact.relation.left) and get_symbol_name(fact.relation.left) in relation.symbols
                    )
                )
            return make_undecided_result(relation)
        if relation.modulus is not None:
            return check_congruence(relation, self.fact_store)
        if relation.operator in "<>≤≥≠":
            return check_inequality(relation, self.fact_store, self.symbol_table.integer_symbols)
        if not relation.is_equation:
            return make_undecided_result(relation)
        is_lhs_expanded = relation.source_sides[0] != relation.left and not isinstance(
            relation.source_sides[0], n.Apply
        )
        if (is_function_definition(*relation.source_sides) and not relation.is_continuation) or (
            is_lhs_expanded and get_free_symbols(relation.right)
        ):
            return (
                self._check_as_identity(relation)
                if relation.left != relation.source_sides[0]
                else make_undecided_result(relation)
            )
        is_identity_expected = self.symbol_table.is_intended_identity(
            relation
        ) or self._expression_tracker.is_continued_by(relation)
        return self._check_recurrence_term(relation) or check_equation(relation, self.fact_store, is_identity_expected)

    def _check_as_identity(self, relation: BinaryRelation) -> AnalysisResult:
        """Check a derivative, an antiderivative or a rewritten function as an identity, not as an equation to solve."""
        if not relation.symbols:
            return check_calculation(relation)
        if check := identities.confirm_identity(relation):
            return AnalysisResult(relation.claim, check, relation)
        if get_free_symbols(relation.right) - get_free_symbols(relation.left) and get_free_symbols(relation.left):
            return make_undecided_result(relation)
        may_redefine_function = isinstance(relation.source_sides[0], n.Apply) and "'" not in str(
            relation.source_sides[0].function
        )
        if (
            may_redefine_function
            and count_leaves(relation.right) * 2 <= count_leaves(relation.left)
            and not is_rewrite_attempt(relation.left, relation.right)
        ):
            return make_undecided_result(relation)
        conflict = (
            identities.find_conflict_given_facts(relation, ConflictKind.POSSIBLE_REWRITE, self.fact_store)
            if may_redefine_function
            else identities.find_identity_conflict(relation, ConflictKind.IDENTITY)
        )
        return make_undecided_result(relation, conflict)

    def _check_recurrence_term(self, relation: BinaryRelation) -> AnalysisResult | None:
        """Check a term such as "a_5 = 31" if a recurrence determines it from known terms. Return None otherwise."""
        recurrence = (
            None
            if get_free_symbols(relation.right) or relation.is_continuation
            else self.fact_store.definitions.expand_sequence_term(relation.left)
        )
        system, premise_ids = self.fact_store.system, set[int]()
        if recurrence is None or system.get_constant_value(relation.left, set()) is not None:
            return None
        if (value := system.get_constant_value(recurrence[0], premise_ids)) is None or not is_real(value):
            return None
        evaluated_relation = relation.replace_sides(make_literal(value), relation.right)
        evaluated_relation.definitions = (recurrence[1],)
        result = check_calculation(evaluated_relation)
        result.premises = [fact.relation for fact in self.fact_store.get_facts(premise_ids)]
        for conflict in result.conflicts:
            conflict.premises = result.premises
        relation.definitions = evaluated_relation.definitions
        self.fact_store.add_equation(relation)
        return result
