"""Decide whether a solution shows confirmed work on its problem, which earns a correct answer its bonus.

The result depends only on the numbers and formulas that the solution uses, so other text in the prompt has no effect.
"""

from collections.abc import Iterator, Sequence

from ..algebra.tree_summary import get_free_symbols
from ..extraction.claims import PROBLEM_STEP, Claim
from ..extraction.task import parse_problem_formulas
from ..syntax import nodes as n
from .analyzer import ClaimAnalyzer
from .relations import BinaryRelation
from .results import AnalysisResult
from .sensitivity import AnswerSources

_MIN_OPERAND_COUNT = 2
_MAX_USES_OF_OPERAND = 4
"""With more uses, a sum of the problem's numbers could reach any integer."""
_NEUTRAL_LEAVES = ("0", "1")


def has_checked_work(
    analyzer: ClaimAnalyzer, results: Sequence[AnalysisResult], answer: n.Node, sources: Sequence[AnswerSources]
) -> bool:
    """Return whether the solution calculates `answer` from the problem's numbers, or transforms one of its formulas.

    `results` is the analysis of the solution's claims, and `sources` comes from `SensitivityAnalysis.trace_sources`. A
    relation that only states the answer, copies the problem or reorders its own terms is not work.
    """
    is_rewriting_task = analyzer.symbol_table.task_expression and get_free_symbols(answer)
    if sources and not is_rewriting_task and all(map(_is_plausible_calculation, sources)):
        return True
    formulas = [
        analyzer.symbol_table.bind_symbols(formula)
        for _, formula in parse_problem_formulas(analyzer.document.source_texts[PROBLEM_STEP])
    ]
    if not formulas:
        return False
    answer_components = answer.children() if isinstance(answer, n.Listing | n.Logic | n.FiniteSet | n.Tuple) else []
    answer_leaves = {_get_leaves(_get_answer_value(component)) for component in (answer, *answer_components)} - {()}
    problem_leaves = {(), *(_get_leaves(node) for formula in formulas for node in formula.walk())}
    for relation in _iter_derived_relations(results, formulas):
        side_leaves = {_get_leaves(side) for side in relation.source_sides}
        states_answer = (
            relation.chain.roots or relation.right == _get_answer_value(answer) or side_leaves & answer_leaves
        )
        if len(side_leaves) == 2 and not states_answer and not side_leaves <= problem_leaves:
            return True
    return False


def _is_plausible_calculation(sources: AnswerSources) -> bool:
    use_counts = sources.operand_counts.values()
    return sum(use_counts) >= _MIN_OPERAND_COUNT and max(use_counts) <= _MAX_USES_OF_OPERAND


def _iter_derived_relations(results: Sequence[AnalysisResult], formulas: Sequence[n.Node]) -> Iterator[BinaryRelation]:
    """Yield each confirmed relation that rewrites a subexpression of `formulas`, or follows from the problem alone."""
    expressions = {node for formula in formulas for node in formula.walk() if node.children()}
    derived_claims: set[int] = set()

    def is_derived(claim: Claim) -> bool:
        return claim.step == PROBLEM_STEP or id(claim) in derived_claims

    for result in results:
        if (relation := result.relation) is None or not result.check:
            continue
        premises = [*(premise.claim for premise in result.premises), *relation.definitions]
        is_rewrite = relation.is_equation and (relation.left in expressions or relation.source_sides[0] in expressions)
        if is_rewrite or (
            premises and all(map(is_derived, premises)) and _is_simplification(relation, result.premises)
        ):
            derived_claims.add(id(relation.claim))
            expressions |= {relation.right} if relation.right.children() else set()
            yield relation


def _is_simplification(relation: BinaryRelation, premises: Sequence[BinaryRelation]) -> bool:
    """Return whether `relation` is no longer than `premises`, or keeps the left side of one and rewrites the right."""
    if not premises or any(relation.left == premise.left for premise in premises):
        return True
    return len(_get_leaves(relation.both_sides)) <= sum(len(_get_leaves(premise.both_sides)) for premise in premises)


def _get_answer_value(answer: n.Node) -> n.Node:
    return answer.operands[-1] if isinstance(answer, n.Relation) else answer


def _get_leaves(node: n.Node) -> tuple[str, ...]:
    """Return the sorted symbols and numerals of `node`, which reordering and padding with 0 or 1 leave unchanged."""
    leaves = (str(subnode) for subnode in node.walk() if isinstance(subnode, n.Leaf))
    return tuple(sorted(leaf for leaf in leaves if leaf not in _NEUTRAL_LEAVES))
