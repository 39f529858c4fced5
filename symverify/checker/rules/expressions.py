"""Check a standalone expression against the earlier expressions that it may rewrite."""

from collections import deque
from contextlib import suppress

from ...algebra.budget import EvaluationError
from ...algebra.polys.equation_system import Entailment
from ...algebra.rounding import is_reduced_number
from ...algebra.tree_summary import contains_kind, get_free_symbols, summarize_tree
from ...extraction.claims import PROBLEM_STEP
from ...extraction.discourse import DiscourseRole
from ...syntax import nodes as n
from ...verdicts import Code
from .. import similarity
from ..fact_store import FactStore
from ..relations import BinaryRelation, RelationChain
from ..results import AnalysisResult, ConflictKind, make_proved_result, make_undecided_result
from . import identities
from .arithmetic import check_calculation

_MAX_HISTORY_LENGTH = 4
_MIN_NODE_COUNT = 3


class ExpressionTracker:
    """Track recent standalone expressions, and check each new one as a possible rewrite of them."""

    def __init__(self, fact_store: FactStore) -> None:
        self._fact_store, self._last_line_number = fact_store, 0
        self._recent_chains: deque[RelationChain] = deque(maxlen=_MAX_HISTORY_LENGTH)
        """The most recent chains whose sides are forms of one expression, the latest first."""

    def record_chain(self, chain: RelationChain) -> None:
        """Record `chain` as a recent expression, and the current line as the last that held one."""
        if chain not in self._recent_chains:
            self._recent_chains.appendleft(chain)
        self._last_line_number = self._fact_store.chain_count

    def is_continued_by(self, relation: BinaryRelation) -> bool:
        """Return whether `relation` starts with the previous line's expression and is presented as a rewrite of it."""
        is_adjacent = (
            self._recent_chains
            and self._fact_store.chain_count == self._last_line_number + 1
            and relation.claim.role is DiscourseRole.REWRITTEN
        )
        return (
            bool(is_adjacent)
            and relation.left == self._recent_chains[0].sides[-1]
            and get_free_symbols(relation.right) == relation.symbols
        )

    def check_expression(self, chain: RelationChain) -> AnalysisResult | None:
        """Record the expression in `chain` and check it against the recent ones. Return None if it rewrites none."""
        expression, previous_chains, is_adjacent = (
            chain.sides[0],
            list(self._recent_chains),
            self._fact_store.chain_count == self._last_line_number,
        )
        if summarize_tree(expression).node_count < _MIN_NODE_COUNT or contains_kind(
            expression, n.Matrix, n.Tuple, n.Integral, n.Iterated, n.Dots, n.Derivative
        ):
            return None
        self.record_chain(chain)
        relations = [
            BinaryRelation(
                previous_chain.sides[-1],
                "=",
                expression,
                chain.claim,
                (previous_chain.sides[-1], expression),
                chain,
                None,
                True,
            )
            for previous_chain in previous_chains
        ]
        relations = [relation for relation in relations if relation.is_scalar and chain.claim.step != PROBLEM_STEP]
        with suppress(EvaluationError):
            for relation in relations:
                if relation.left == expression:
                    return None
                if self._are_sides_equal(relation):
                    return make_proved_result(relation, Code.FOLLOWS, f"it equals {relation.left}")
            if (
                relations
                and get_free_symbols(previous_expression := relations[0].left) == get_free_symbols(expression)
                and not is_reduced_number(previous_expression)
            ):
                if previous_expression in expression.walk() or any(
                    similarity.has_same_value(child, expression) for child in previous_expression.children()
                ):
                    return None
                is_presented_as_rewrite = (
                    is_adjacent
                    and len(previous_chains[0].sides) == 1
                    and chain.claim.is_display
                    and chain.claim.role is DiscourseRole.REWRITTEN
                )
                return (
                    self._check_rewrite(relations[0])
                    if is_presented_as_rewrite or similarity.is_rewrite_attempt(previous_expression, expression)
                    else None
                )
        return None

    def _are_sides_equal(self, relation: BinaryRelation) -> bool:
        if similarity.has_same_value(relation.left, relation.right):
            return not relation.symbols or bool(identities.confirm_identity(relation))
        connected_facts = (
            get_free_symbols(relation.left)
            and get_free_symbols(relation.right)
            and self._fact_store.get_connected_facts(relation.symbols)
        )
        return bool(connected_facts) and self._fact_store.try_equation(relation).entailment is Entailment.ENTAILED

    def _check_rewrite(self, relation: BinaryRelation) -> AnalysisResult:
        if relation.symbols:
            rewrites_problem = (
                self._recent_chains[1].claim.step == PROBLEM_STEP
                and relation.left.children()
                and len(relation.right.children()) >= len(relation.left.children())
            )
            conflict_kind = (
                ConflictKind.ONE_SIDE_REWRITE
                if rewrites_problem and type(relation.left) is type(relation.right)
                else ConflictKind.POSSIBLE_REWRITE
            )
            return make_undecided_result(
                relation, identities.find_conflict_given_facts(relation, conflict_kind, self._fact_store)
            )
        result = check_calculation(relation)
        for conflict in result.conflicts:
            conflict.kind = ConflictKind.POSSIBLE_REWRITE
        return result
