"""Compare the final answer with the value that the derivation gives to the subject of the answer's sentence."""

from collections.abc import Sequence

from ...algebra.arithmetic import Value, is_real
from ...algebra.evaluation import evaluate_expression
from ...algebra.rounding import is_reduced_number
from ...algebra.tree_summary import get_free_symbols
from ...extraction.claims import Claim
from ...syntax import nodes as n
from ...verdicts import Check, Code
from .. import messages
from ..fact_store import FactStore
from ..relations import BinaryRelation, RelationChain
from ..results import AnalysisResult, Conflict, ConflictKind, make_undecided_result
from ..similarity import has_same_value
from .arithmetic import classify_agreement


def confirm_from_results(
    claim: Claim, answer: n.Node, recent_results: Sequence[AnalysisResult]
) -> AnalysisResult | None:
    """Return a confirmation if `answer` equals the right side of a confirmed equation in `recent_results`, or None."""
    for relation in (result.relation for result in reversed(recent_results) if result.check):
        is_comparable = (
            relation
            and relation.is_equation
            and not relation.chain.roots
            and get_free_symbols(answer) == get_free_symbols(relation.right)
        )
        if relation and is_comparable and isinstance(answer, n.Expression) and has_same_value(relation.right, answer):
            return AnalysisResult(
                claim, Check(Code.FOLLOWS, f"it is the result of {messages.cite_relation(relation)}"), None, [relation]
            )
    return None


def find_formula_mismatch(
    claim: Claim, subject: n.Node, answer: n.Node, fact_store: FactStore
) -> AnalysisResult | None:
    """Return a conflict if `fact_store` gives `subject` a value other than `answer`, or None.

    This checks sentences such as "the value of 2x is 6".
    """
    premise_ids: set[int] = set()
    value = fact_store.system.get_constant_value(subject, premise_ids)
    facts = fact_store.get_facts(premise_ids)
    if value is None or not facts or any(fact.is_tentative for fact in facts):
        return None
    premises = [fact.relation for fact in facts]
    return _find_answer_mismatch(
        claim, subject, value, answer, premises, f"by {messages.cite_premises(premises)}, {subject}"
    )


def find_quantity_mismatch(
    claim: Claim, subject_text: str, last_calculation: BinaryRelation, answer: n.Node
) -> AnalysisResult | None:
    """Return a conflict if `answer` differs from the result of `last_calculation`, or None.

    This checks sentences such as "the total is 48", where the sentence of `last_calculation` has the same subject,
    `subject_text`.
    """
    return _find_answer_mismatch(
        claim,
        last_calculation.right,
        evaluate_expression(last_calculation.right),
        answer,
        [last_calculation],
        f"step {last_calculation.claim.step + 1} finds that {subject_text}",
    )


def _find_answer_mismatch(
    claim: Claim, subject: n.Node, value: Value, answer: n.Node, premises: Sequence[BinaryRelation], reason_prefix: str
) -> AnalysisResult | None:
    relation = BinaryRelation(subject, "=", answer, claim, (n.Word("it"), answer), RelationChain([answer], claim))
    if (
        not is_reduced_number(answer)
        or not is_real(value)
        or classify_agreement(relation, side_values := (value, evaluate_expression(answer)))
    ):
        return None
    reason = f"{reason_prefix} is {messages.format_distinct_value(*side_values)}, not {answer}"
    return make_undecided_result(
        relation, Conflict(ConflictKind.FINAL_ANSWER, Code.ANSWER_MISMATCH, reason, relation, premises, side_values)
    )
