"""Check the final answer of a solution against the problem's task and against the derivation."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ..algebra.arithmetic import is_integer
from ..algebra.budget import Budget, EvaluationError
from ..algebra.evaluation import evaluate_expression
from ..algebra.rounding import is_reduced_number
from ..algebra.tree_summary import contains_kind, get_free_symbols, is_variable
from ..extraction import questions
from ..extraction.claims import PROBLEM_STEP, Claim
from ..extraction.discourse import DiscourseRole
from ..extraction.numbers import find_numbers
from ..extraction.task import TaskType
from ..guard import call_guarded
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..verdicts import Check, Code
from .analyzer import ClaimAnalyzer
from .relations import extract_roots
from .results import AnalysisResult
from .rules import answer_consistency
from .rules.solution_sets import check_solution
from .rules.task_answers import check_answer

_RECENT_RESULT_COUNT = 3


def check_answer_against_task(
    analyzer: ClaimAnalyzer, results: Sequence[AnalysisResult], answer: Claim | None
) -> AnalysisResult | None:
    """Return the analysis of `answer` against the problem's task, or None if no task determines the answer."""
    return _run_guarded(_compare_with_task, analyzer, results, answer)


def _run_guarded(
    rule: Callable[[ClaimAnalyzer, Sequence[AnalysisResult], Claim | None], AnalysisResult | None],
    analyzer: ClaimAnalyzer,
    results: Sequence[AnalysisResult],
    answer: Claim | None,
) -> AnalysisResult | None:
    """Return the result of `rule`. If it raises, the `internal-error` goes on `answer`, or else on the last claim."""
    result = call_guarded("checking the final answer", rule, analyzer, results, answer)
    if not isinstance(result, Check):
        return result
    claim = answer or (results[-1].claim if results else None)
    return None if claim is None else AnalysisResult(claim, result)


def _compare_with_task(
    analyzer: ClaimAnalyzer, results: Sequence[AnalysisResult], answer: Claim | None
) -> AnalysisResult | None:
    problem, symbol_table = analyzer.document.source_texts[PROBLEM_STEP], analyzer.symbol_table
    if (task := questions.find_final_task(problem)) is None:
        return None
    answer_claim = _find_solution_claim(analyzer, results, answer) if task.task_type is TaskType.SOLVE else answer
    if answer_claim is None or not isinstance(answer_claim.node, n.Node):
        return None
    if analyzer.problem_failure is not None:
        return AnalysisResult(answer_claim, analyzer.problem_failure)
    with suppress(EvaluationError, ParseError), Budget():
        task, node = (
            task._replace(formula=symbol_table.bind_symbols(task.formula)),
            symbol_table.bind_symbols(answer_claim.node),
        )
        if task.task_type is not TaskType.SOLVE:
            return check_answer(answer_claim, node, task, *analyzer.problem_equations)
        has_solution_cue = questions.has_solution_cue(
            analyzer.document.get_sentence_prefix(answer_claim.step, answer_claim.span[0])
        )
        relations = (
            [] if has_solution_cue else [step_result.relation for step_result in results if step_result.relation]
        )
        stated_roots = [relation.right for relation in relations if relation.is_constant_assignment]
        stated_roots += [
            root.operands[1]
            for relation in relations
            if relation.chain.roots
            for root in extract_roots(relation.chain.roots)
        ]
        result = check_solution(answer_claim, node, task, problem, stated_roots)
        if result and not result.check and not has_solution_cue and analyzer.failure is not None:
            return AnalysisResult(answer_claim, analyzer.failure)  # the failed claim may have stated a missing root
        return result
    return None


def is_task_decisive(analyzer: ClaimAnalyzer) -> bool:
    """Return whether the task is so simple that an answer which cannot be checked against it counts as evasive."""
    problem, task = analyzer.document.source_texts[PROBLEM_STEP], analyzer.symbol_table.task
    if task is None or not task.is_only_formula or not questions.requires_all_solutions(problem):
        return False
    return len(get_free_symbols(task.formula)) == 1 and not contains_kind(
        task.formula, n.Call, n.Apply, n.Indexed, n.Word, "i"
    )


def _find_solution_claim(
    analyzer: ClaimAnalyzer, results: Sequence[AnalysisResult], answer: Claim | None
) -> Claim | None:
    """Return the claim that states the solutions: `answer`, the last claim, or None if neither does.

    Without a marked answer, the last claim qualifies if it presents the solutions or gives a range for the unknown.
    """
    last_claim = results[-1].claim if results else None
    if (
        last_claim is None
        or not isinstance(last_claim.node, n.Statement)
        or last_claim.is_hypothesis_or_definition
        or last_claim.is_from_prose
    ):
        return answer
    has_solution_cue = questions.has_solution_cue(
        analyzer.document.get_sentence_prefix(last_claim.step, last_claim.span[0])
    )
    if answer:  # only the last component of "x = 2 and x = 3" may have been extracted
        if (
            not has_solution_cue
            and not any(map(is_variable, last_claim.node.children()))
            and isinstance(last_claim.node, n.Relation)
            and last_claim.step == answer.step
            and last_claim.span[0] < answer.span[0] < last_claim.span[1]
        ):
            return None  # `answer` is the end of a check by substitution
        contains_answer = (
            has_solution_cue
            and last_claim.step == answer.step
            and last_claim.span[0] <= answer.span[0] < last_claim.span[1]
        )
        trailing_text = analyzer.document.step_texts[answer.step][last_claim.span[1] : answer.span[1]]
        return last_claim if contains_answer and not find_numbers(trailing_text) else answer
    relations = [subnode for subnode in last_claim.node.walk() if isinstance(subnode, n.Relation)]
    is_solved_form = all(
        is_variable(side) or not get_free_symbols(side) for relation in relations for side in relation.operands
    )
    is_range = all(set(relation.signs) <= set("<>≤≥") for relation in relations) and last_claim.role in (
        DiscourseRole.NO_CONTEXT,
        DiscourseRole.DERIVED,
    )
    return last_claim if is_solved_form and (has_solution_cue or (is_range and not last_claim.is_conditional)) else None


def check_answer_against_derivation(
    analyzer: ClaimAnalyzer, results: Sequence[AnalysisResult], answer: Claim | None
) -> AnalysisResult | None:
    """Return the analysis of `answer` against the derivation in `results`, or None if no rule applies."""
    return _run_guarded(_compare_with_derivation, analyzer, results, answer)


def _compare_with_derivation(
    analyzer: ClaimAnalyzer, results: Sequence[AnalysisResult], answer: Claim | None
) -> AnalysisResult | None:
    with suppress(EvaluationError, ParseError), Budget():
        return _find_derivation_mismatch(analyzer, results, answer) if answer else None
    return None


def _find_derivation_mismatch(
    analyzer: ClaimAnalyzer, results: Sequence[AnalysisResult], answer: Claim
) -> AnalysisResult | None:
    document, answer_node = analyzer.document, answer.node
    previous_results = [
        result for result in results if (result.relation or result.has_failed) and result.claim.step <= answer.step
    ]
    if (
        not previous_results
        or not (last_result := previous_results[-1]).relation
        or not isinstance(answer_node, n.Node)
    ):
        return None
    sentence = document.get_sentence_prefix(answer.step, answer.span[0])
    if formula := questions.find_evaluated_formula(sentence):
        subject = analyzer.symbol_table.bind_symbols(document.parse(formula))
        if mismatch := answer_consistency.find_formula_mismatch(answer, subject, answer_node, analyzer.fact_store):
            return (
                mismatch
                if not _is_value_in_preceding_text(answer, analyzer)
                or mismatch.conflicts[0].premises[-1].claim.step == PROBLEM_STEP
                else None
            )
    if repetition := answer_consistency.confirm_from_results(
        answer, answer_node, previous_results[-_RECENT_RESULT_COUNT:]
    ):
        return None if repetition.premises[0].claim.step == answer.step else repetition
    if not is_reduced_number(answer_node) or _is_value_in_preceding_text(answer, analyzer):
        return None
    subject_words = questions.find_sentence_subject(sentence)
    if (
        subject_words
        and last_result.check
        and subject_words
        == questions.find_sentence_subject(
            document.get_sentence_prefix(last_result.claim.step, last_result.claim.span[0])
        )
    ):
        return answer_consistency.find_quantity_mismatch(answer, subject_words, last_result.relation, answer_node)
    return None


def _is_value_in_preceding_text(answer: Claim, analyzer: ClaimAnalyzer) -> bool:
    """Return whether the value of `answer` occurs shortly before it, in which case prose may have derived it."""
    document, offset = analyzer.document, analyzer.document.step_offsets[answer.step] + answer.span[0]
    preceding_text = document.full_text[max(len(document.problem), offset - 600) : offset]
    return isinstance(answer.node, n.Node) and abs(evaluate_expression(answer.node)) in find_numbers(preceding_text)


def check_count_plausibility(problem: str, answer: Claim) -> Check | None:
    """Return a note if `problem` asks for a count and `answer` is not a non-negative integer, otherwise None."""
    note = call_guarded("checking that the final answer is a count", _check_count, problem, answer)
    return None if note is None else replace(note, span=answer.span)


def _check_count(problem: str, answer: Claim) -> Check | None:
    counted_noun = questions.find_counted_noun(problem)
    if counted_noun and isinstance(answer.node, n.Node) and is_reduced_number(answer.node):
        with suppress(EvaluationError), Budget():
            if not is_integer(value := evaluate_expression(answer.node)) or value < 0:
                return Check(Code.IMPLAUSIBLE, f"{answer.node} is not a whole number of {counted_noun}")
    return None
