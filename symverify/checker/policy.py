"""Convert analysis results to verdicts. No other module decides whether to report an error.

A conflict proves that a relation is inconsistent with its premises. But symbols are reused, cases end implicitly, and
some premises are stated only in prose. So a conflict is an error only if the text presents the relation as a
consequence of those premises, no suppression rule applies, and the text asserts the relation and does not retract it.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..algebra.rounding import extract_numeral
from ..algebra.tree_summary import contains_kind, summarize_tree
from ..extraction import discourse
from ..extraction.discourse import DiscourseRole
from ..extraction.document import Document
from ..extraction.numbers import find_numbers
from ..guard import call_guarded
from ..syntax import nodes as n
from ..syntax.numerals import parse_numeral_value
from ..verdicts import Check, Code
from .messages import strip_markup
from .relations import BinaryRelation, RelationChain
from .results import AnalysisResult, Conflict, ConflictKind
from .similarity import has_same_form
from .suppressions.registry import ConflictSuppressor

_REWRITE_ROLES = frozenset({DiscourseRole.REWRITTEN, DiscourseRole.EQUATED})
_DERIVED_ROLES = _REWRITE_ROLES | {DiscourseRole.DERIVED, DiscourseRole.NO_CONTEXT}
_INFERRED_ROLES = _DERIVED_ROLES | {DiscourseRole.LOCALLY_DERIVED}
_ASSERTED_ROLES = _INFERRED_ROLES | {DiscourseRole.NO_CUE, DiscourseRole.LIST_ITEM}
_REPORTABLE_ROLES = {
    ConflictKind.CHAIN: frozenset(DiscourseRole),
    ConflictKind.IDENTITY: _ASSERTED_ROLES | {DiscourseRole.CITED},
    ConflictKind.SUBSTITUTION: _ASSERTED_ROLES,
    ConflictKind.SAME_LHS: _INFERRED_ROLES,
    ConflictKind.ONE_SIDE_REWRITE: _DERIVED_ROLES,
    ConflictKind.CONTRADICTS_PREVIOUS: _DERIVED_ROLES,
    ConflictKind.CONTRADICTS_RECENT_FACTS: _DERIVED_ROLES,
    ConflictKind.POSSIBLE_REWRITE: _REWRITE_ROLES,
    ConflictKind.NOT_IMPLIED_SIMILAR: _REWRITE_ROLES | {DiscourseRole.NO_CONTEXT},
    ConflictKind.NOT_IMPLIED: _REWRITE_ROLES,
    ConflictKind.CONTRADICTS_UNRELATED_FACTS: frozenset(),
}
"""The discourse roles in which each conflict kind is an error. A weaker kind needs a more explicit cue."""
_MAX_PREMISE_COUNT = 5  # with more premises, a symbol has more probably changed its meaning between them
_ASSUMPTION_CHECKS = {
    DiscourseRole.HYPOTHESIS: (Code.SUPPOSED, "it is a case or a trial"),
    DiscourseRole.DEFINITION: (Code.DEFINED, "it gives a name"),
}


class VerdictPolicy:
    """Decide the final check for each analysis result of a document."""

    def __init__(self, document: Document, results: Sequence[AnalysisResult], answer: n.Node | None) -> None:
        self._document, self._results, self._answer = document, results, answer
        self._suppressor = ConflictSuppressor(document)
        self._refuted_chains: set[RelationChain] = set()

    def build_checks(self) -> list[Check]:
        """Return one check for each analysis result, in the same order."""
        checks = []
        for index, result in enumerate(self._results):
            check = call_guarded("deciding the verdict on a claim", self._build_check, result, index)
            if check.code is Code.INTERNAL_ERROR:
                check = replace(check, span=result.span)
            checks.append(check)
            self._suppressor.record_rounding(result, check)
            # A chain whose check failed may be false, so a later conflict with it is not a new error either.
            if result.relation and (check.refuted or check.code in (Code.INHERITED, Code.INTERNAL_ERROR)):
                self._refuted_chains.add(result.relation.chain)
        return checks

    def _build_check(self, result: AnalysisResult, index: int) -> Check:
        check, premises = self._decide_verdict(result, index)
        source_claims = [premise.claim for premise in premises] + list(
            result.relation.definitions if result.relation else ()
        )
        premise_steps = {claim.step for claim in source_claims if check or check.refuted or premises} - {
            result.claim.step
        }
        sorted_steps = tuple(sorted(premise_steps))
        return Check(check.code, strip_markup(check.reason), result.span, sorted_steps, None, check.counterexample)

    def _decide_verdict(self, result: AnalysisResult, index: int) -> tuple[Check, Sequence[BinaryRelation]]:
        conflict = next(
            (candidate for candidate in result.conflicts if self._is_reportable(candidate, result, index)), None
        )
        if conflict is None:
            return self._classify_unreported(result)
        relation, premises = conflict.relation, conflict.premises
        if (
            relation
            and conflict.kind in (ConflictKind.CONTRADICTS_RECENT_FACTS, ConflictKind.CHAIN)
            and {premise.chain for premise in premises} - {relation.chain} & self._refuted_chains
        ):
            return Check(Code.INHERITED, "it conflicts with a line that is already refuted"), premises
        if (suppression := self._suppressor.find_suppression(conflict, result.claim, result.span)) is not None:
            return suppression, premises
        if (suppression := self._check_retraction(conflict, result, index)) is not None:
            return suppression, premises
        return Check(
            conflict.code,
            conflict.reason,
            counterexample=conflict.counterexample.format_values() if conflict.counterexample else None,
        ), premises

    def _classify_unreported(self, result: AnalysisResult) -> tuple[Check, Sequence[BinaryRelation]]:
        """Return the check and the premises for a `result` that has no reportable conflict."""
        claim, check = result.claim, result.check
        if check.code is Code.ASSUMED and claim.role in _ASSUMPTION_CHECKS:
            return Check(*_ASSUMPTION_CHECKS[claim.role]), ()
        for conflict in (conflict for conflict in result.conflicts if conflict.counterexample is None):
            reason = (
                f"it is taken as a fresh start, since nothing ties it to the earlier lines, though {conflict.reason}"
            )
            return Check(Code.UNLINKED_CONFLICT, reason), conflict.premises
        if check.code is Code.LOST_SOLUTIONS:
            surrounding_text = claim.preceding_text[-200:] + " ".join(
                self._document.get_following_sentences(claim.step, claim.span[1])[:2]
            )
            if discourse.SOLUTION_FILTER_CUE.search(surrounding_text):
                return Check(Code.CHOSEN, f"the text gives a reason, though {check.reason}"), ()
        return check, result.premises

    def _is_reportable(self, conflict: Conflict, result: AnalysisResult, index: int) -> bool:
        claim, relation, premises, conflict_kind = result.claim, conflict.relation, conflict.premises, conflict.kind
        if conflict_kind in (ConflictKind.SELF_CONTAINED, ConflictKind.FINAL_ANSWER) or relation is None:
            return True
        is_inline_solution = (
            conflict_kind is ConflictKind.CONTRADICTS_PREVIOUS
            and relation.is_constant_assignment
            and claim.preceding_text.strip() == ","
        )  # "3x = 21, x = 7"
        if (
            (claim.role not in _REPORTABLE_ROLES[conflict_kind] and not is_inline_solution)
            or conflict.is_tentative
            or len(premises) > _MAX_PREMISE_COUNT
        ):
            return False
        if conflict_kind is not ConflictKind.SAME_LHS and any(
            contains_kind(premise.both_sides, n.Word) for premise in (relation, *premises)
        ):
            return False  # the same words often denote another quantity a few lines later
        if conflict_kind is ConflictKind.CHAIN:
            return True
        if claim.is_conditional and relation.symbols:
            return False
        if claim.role is DiscourseRole.NO_CONTEXT and premises and has_same_form(premises[-1], relation):
            return False  # the next exercise, or the next equation of a system
        return conflict_kind not in (
            ConflictKind.IDENTITY,
            ConflictKind.POSSIBLE_REWRITE,
        ) or not self._is_solved_as_equation(relation, index)

    def _is_solved_as_equation(self, relation: BinaryRelation, index: int) -> bool:
        """Return whether the next chain treats `relation` as an equation to solve, and so not as an identity."""
        lookahead = self._results[index + 1 : index + 4]
        if any(result.has_failed for result in lookahead):
            return True  # the claim whose check failed may solve it
        later_results = [
            result for result in lookahead if result.relation and result.relation.chain is not relation.chain
        ]
        is_used_as_premise = any(
            relation in result.premises and result.relation and not contains_kind(result.relation.both_sides, n.Call)
            for result in later_results
        )
        next_relation = later_results[0].relation if later_results else None
        has_solved_form = (
            next_relation
            and next_relation.symbols <= relation.symbols
            and (next_relation.has_name_on_lhs or next_relation.right == n.Number("0"))
        )
        return is_used_as_premise or bool(
            next_relation and has_solved_form and discourse.SOLVING_CUE.search(next_relation.claim.preceding_text)
        )

    def _check_retraction(self, conflict: Conflict, result: AnalysisResult, index: int) -> Check | None:
        """Return a check if the claim's clause does not assert it, or if it is retracted and its value is unused."""
        step, (start, end) = result.claim.step, result.claim.span
        clause = discourse.get_last_clause(self._document.get_sentence_prefix(step, start))
        sentence_suffix, *later_sentences = self._document.get_following_sentences(step, end)
        if discourse.NOT_ASSERTED_CUE.search(clause) or self._document.is_question(step, end):
            return Check(Code.NOT_ASSERTED, f"the writer only quotes, supposes or denies this: {conflict.reason}")
        is_rejected = discourse.REJECTION_CUE.search(sentence_suffix[:120]) and not discourse.PREMISE_CUE.search(clause)
        is_retracted = is_rejected or any(
            map(discourse.RETRACTION_CUE.match, [text for text in later_sentences if text.strip()][:2])
        )
        if is_retracted and not (conflict.relation and self._is_result_reused(conflict.relation, result, index)):
            return Check(Code.WITHDRAWN, f"the writer takes this back: {conflict.reason}")
        return None

    def _is_result_reused(self, relation: BinaryRelation, result: AnalysisResult, index: int) -> bool:
        """Return whether the false value of `relation` is a new number that the answer or a later calculation uses."""
        if not (numeral_match := extract_numeral(relation.chain.sides[-1])):
            return False
        numeral, start = numeral_match[0].text, self._document.step_offsets[result.claim.step] + result.span[0]
        if parse_numeral_value(numeral) in find_numbers(
            self._document.full_text[max(0, start - 2000) : start] + self._document.problem
        ):
            return False
        later_relations = [
            later_result.relation
            for later_result in self._results[index + 1 : index + 40]
            if later_result.relation and not later_result.conflicts
        ]
        expressions = [
            other.left for other in later_relations if other.chain is not relation.chain and other.left.children()
        ]
        return any(
            numeral in summarize_tree(expression).numerals
            for expression in (*expressions, self._answer)
            if expression and expression != relation.left
        )
