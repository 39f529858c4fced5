"""The input of a suppression rule."""

from collections.abc import Callable, Container
from contextlib import suppress
from functools import cached_property

from ...algebra import arithmetic
from ...algebra.arithmetic import Value, are_equal
from ...algebra.budget import EvaluationError
from ...algebra.evaluation import Point, evaluate_expression
from ...algebra.identity_testing import evaluate_pair
from ...algebra.model_search import find_counterexamples, iter_models
from ...algebra.polys.equation_system import Entailment, EquationSystem
from ...algebra.rounding import is_within_rounding_error, matches_rounded_value
from ...algebra.tree_summary import Degrees, Percent, contains_kind, get_free_symbols
from ...extraction.claims import Claim
from ...extraction.document import Document
from ...syntax import nodes as n
from ..relations import BinaryRelation
from ..results import Conflict

_CONTEXT_WINDOW_CHARS = 400  # how far before a claim the text may introduce a notation


class ConflictContext:
    """A conflict with its surrounding text, which can be retested under a tree rewrite."""

    def __init__(
        self, conflict: Conflict, claim: Claim, span: n.Span, document: Document, rounded_values: Container[Value]
    ) -> None:
        assert conflict.relation
        self.conflict, self.relation, self.claim, self.document, self.rounded_values = (
            conflict,
            conflict.relation,
            claim,
            document,
            rounded_values,
        )
        self.span, self.left, self.right = span, conflict.relation.left, conflict.relation.right
        self.all_sides = n.Listing((self.relation.both_sides, *(premise.both_sides for premise in conflict.premises)))
        self.is_calculation = not self.relation.symbols and self.relation.is_equation
        step_text = document.step_texts[claim.step]
        self.text, self.preceding_text, self.following_text = (
            step_text[span[0] : span[1]],
            step_text[max(0, span[0] - 60) : span[0]],
            step_text[span[1] : span[1] + 60],
        )
        has_real_values = conflict.side_values and all(
            arithmetic.is_real(value) and arithmetic.is_finite(value) for value in conflict.side_values
        )
        self.values = conflict.side_values if has_real_values and self.relation.is_equation else None

    @cached_property
    def sentence(self) -> str:
        """The sentence that contains the relation."""
        step = self.claim.step
        return (
            self.document.get_sentence_prefix(step, self.span[0])
            + self.text
            + self.document.get_following_sentences(step, self.span[1])[0]
        )

    @cached_property
    def nearby_text(self) -> str:
        """The problem, the text shortly before the relation, and the relation's sentence."""
        start = self.document.step_offsets[self.claim.step] + self.span[0]
        window = self.document.full_text[max(0, start - _CONTEXT_WINDOW_CHARS) : start]
        return f"{self.document.problem} {window} {self.sentence}"

    def is_resolved_by(self, transform: Callable[[n.Node], n.Node]) -> bool:
        """Return whether the conflict disappears when `transform` is applied to the relation and its premises.

        If the right side is constant, `transform` is also tried with one of the two sides unchanged.
        """
        left, right = transform(self.left), transform(self.right)
        original_premises = [premise.node for premise in self.conflict.premises]
        transformed_premises = [premise.rebuild(transform) for premise in original_premises]
        side_pairs = (
            [(left, right), (left, self.right), (self.left, right)]
            if not get_free_symbols(self.right)
            else [(left, right)]
        )
        variants = dict.fromkeys(
            (variant_left, variant_right, tuple(transformed_premises)) for variant_left, variant_right in side_pairs
        )
        variants.pop((self.left, self.right, tuple(original_premises)), None)
        for variant_left, variant_right, premises in variants:
            with suppress(EvaluationError):
                if self._can_hold(self.relation.replace_sides(variant_left, variant_right), premises):
                    return True
        return False

    def _can_hold(self, relation: BinaryRelation, premises: tuple[n.Relation, ...]) -> bool:
        if not relation.is_equation:
            return (
                next(find_counterexamples(premises, relation.node, Point(), False), None) is None
                if relation.symbols
                else (
                    relation.modulus is None
                    and arithmetic.satisfies_comparison(
                        evaluate_expression(relation.left), relation.operator, evaluate_expression(relation.right)
                    )
                )
            )
        system = EquationSystem.from_equations(premises)
        left_value, right_value = (
            system.get_constant_value(relation.left, set()),
            system.get_constant_value(relation.right, set()),
        )
        if left_value is not None and right_value is not None:
            is_approximate = relation.operator == "≈" or contains_kind(relation.right, Percent, Degrees)
            return (
                are_equal(left_value, right_value)
                or matches_rounded_value(left_value, relation.right, is_approximate)
                or (
                    not relation.symbols
                    and is_within_rounding_error(
                        relation.left, relation.right, relation.operator == "≈", self.rounded_values
                    )
                )
            )
        if self.conflict.counterexample is None or not relation.symbols:
            return system.check_entailment(relation.node) is not Entailment.CONTRADICTED
        has_same_premises = premises == tuple(premise.node for premise in self.conflict.premises)
        points = (
            [self.conflict.counterexample]
            if has_same_premises and relation.symbols == self.relation.symbols
            else iter_models(system, premises, relation.both_sides)
        )
        value_pairs = [values for point in points if (values := evaluate_pair(relation.left, relation.right, point))]
        return not value_pairs or any(are_equal(*values) for values in value_pairs)
