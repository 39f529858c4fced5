"""Detection of answers that have the correct value only because they restate the question."""

import re

from ..algebra.answer_components import get_final_values, split_components
from ..algebra.equivalence import EquivalenceChecker
from ..algebra.normal_forms import OPERATOR_KINDS, has_form, lacks_gold_form
from ..algebra.rounding import extract_numeral, is_reduced_number
from ..algebra.tree_summary import NodeKind, contains_kind, get_free_symbols, summarize_tree
from ..extraction.task import Task, TaskType, parse_problem_formulas
from ..forms import Form
from ..syntax import nodes as n

_OPERATOR_CUES: dict[NodeKind, str] = {
    "gcd": r"(?:greatest|highest) common|\bgc[df]\b|\bhcf\b|最大公",
    "lcm": r"(?:least|lowest) common|\blcm\b|最小公",
    "mod": r"remainder|\bmod|\bdigits?\b|余数",
    n.Iterated: r"\b(?:sum|product|limit)\b|求和|极限",
    n.Integral: r"\bintegral\b|积分",
    n.Dots: r"\\sum|\\prod|dots|\.\.\.|…",
}
_CONVERSION_CUE = re.compile(
    r"(?i)\b(?:(?:re)?write|express|convert|change)\b.{1,60}\b(?:as|to|in|into|using)\b|化[为成]"
)
_SELECTION_CUE = re.compile(r"(?i)\b(?:which|larger|largest|smaller|smallest|greater|greatest|least|m(?:ax|in)imum)\b")
_NONZERO_DIGIT = re.compile(r"(?<!_)(?<!_\{)[1-9]")
_MAX_EXERCISE_CHARS = 200


def is_restatement(gold: n.Node, answer: n.Node, problem: str, task: Task | None) -> bool:
    """Return whether `answer`, which equals `gold` in value, only restates `problem`."""
    answer_values, gold_values = get_final_values(answer), get_final_values(gold)
    if _has_unevaluated_operator(n.Listing(tuple(gold_values)), n.Listing(tuple(answer_values)), problem, task):
        return True
    if contains_kind(answer, n.Relation) and lacks_gold_form(gold, answer, Form.SOLVED):
        problem_formulas = [
            node for _, formula in parse_problem_formulas(problem) for node in split_components(formula)
        ]
        if any(
            _restates_relation(node, problem_formula, gold)
            for node in answer.walk()
            if isinstance(node, n.Relation)
            for problem_formula in problem_formulas
        ):
            return True
    if not task:
        return is_unconverted(gold, answer, problem) or _repeats_exercise(gold_values, answer_values, problem)
    if task.task_type in (TaskType.SOLVE, TaskType.DIFFERENTIATE, TaskType.INTEGRATE) or not task.is_only_formula:
        return False
    question = get_final_values(task.formula)[0]
    if is_reduced_number(question) or isinstance(question, n.Leaf) or _contains_question(gold_values, question):
        return False
    is_gold_exact = all(
        is_reduced_number(value) and not extract_numeral(value, decimal_only=True) for value in gold_values
    )
    if is_gold_exact and isinstance(question, n.Call) and _contains_call(answer, question.name):  # sin 30° for sin(π/6)
        return True
    question_size, answer_size = (
        summarize_tree(question).node_count,
        sum(summarize_tree(value).node_count for value in answer_values),
    )
    is_unsimplified = (
        task.task_type is TaskType.SIMPLIFY and answer_size >= question_size >= 2 * summarize_tree(gold).node_count
    )
    return is_unsimplified or _contains_question(answer_values, question)


def _restates_relation(relation: n.Relation, problem_formula: n.Node, gold: n.Node) -> bool:
    """Return whether `relation` is `problem_formula`, or is an unsolved condition on it or on its single unknown."""
    is_solution_set = contains_kind(
        gold, n.Relation, n.Interval, n.Tuple, n.FiniteSet
    )  # for a plain gold, x² = 9 labels 9
    if is_solution_set and len(get_free_symbols(relation)) == 1 and not has_form(relation, Form.SOLVED):
        compound_sides = [side for side in relation.operands if side.children() and get_free_symbols(side)]
        if any(_contains_question([problem_formula], side) for side in compound_sides):  # x² - 4 ≥ 0 for √(x² - 4)
            return True
    if (
        is_solution_set
        and len(get_free_symbols(problem_formula)) == 1
        and get_free_symbols(problem_formula) == get_free_symbols(relation)
        and not has_form(problem_formula, Form.SOLVED)
    ):
        return not has_form(relation, Form.SOLVED)
    return compute_canonical_key(relation) == compute_canonical_key(problem_formula)


def _has_unevaluated_operator(gold: n.Node, answer: n.Node, problem: str, task: Task | None) -> bool:
    """Return whether `answer` has an operator, such as an integral, that `problem` asks to evaluate.

    A constant `gold` implies that request, however `problem` is worded.
    """
    if not get_free_symbols(gold) and _has_unevaluated_residue(answer) and not _has_unevaluated_residue(gold):
        return True
    for operator in (*OPERATOR_KINDS, *_OPERATOR_CUES):
        if contains_kind(answer, operator) and not contains_kind(gold, operator):
            is_calculus_task = task and task.task_type in (TaskType.DIFFERENTIATE, TaskType.INTEGRATE)
            is_mentioned = operator in _OPERATOR_CUES and re.search(_OPERATOR_CUES[operator], problem.lower())
            if (
                is_calculus_task
                or (operator is not n.Dots and not get_free_symbols(gold))
                or is_mentioned
                or any(contains_kind(formula, operator) for _, formula in parse_problem_formulas(problem))
            ):
                return True
    return False


def _has_unevaluated_residue(node: n.Node) -> bool:
    """Return whether `node` has a residue such as 7^25 (mod 1000), as opposed to 807 (mod 1000)."""
    return any(
        isinstance(call, n.Call) and call.name == "pmod" and not is_reduced_number(call.args[0]) for call in node.walk()
    )


def _find_single_value(problem: str, answers: list[n.Node]) -> n.Node | None:
    """Return the only value in a short `problem`, or None. Skip parsing if `answers` lack its digits."""
    if len(problem) > _MAX_EXERCISE_CHARS:
        return None
    digits = "".join(numeral for answer in answers for numeral in summarize_tree(answer).numerals)
    if not set(_NONZERO_DIGIT.findall(problem)) <= set(digits) or _SELECTION_CUE.search(problem):
        return None
    formulas = (formula for _, formula in parse_problem_formulas(problem))
    requested_formulas = (
        formula.operands[0] if isinstance(formula, n.Relation) and formula.operands[-1] == n.Symbol("□") else formula
        for formula in formulas
    )
    values = [
        value
        for formula in requested_formulas
        for value in get_final_values(formula)
        if not isinstance(value, n.Symbol | n.Word)
    ]
    return values[0] if len(values) == 1 else None


def is_unconverted(gold: n.Node, answer: n.Node, problem: str) -> bool:
    """Return whether `answer` is the value to be converted, such as 3/8 for "Write 3/8 as a decimal"."""
    value = (
        len(problem) <= _MAX_EXERCISE_CHARS
        and _CONVERSION_CUE.search(problem)
        and _find_single_value(problem, [answer])
    )
    return bool(value) and get_final_values(answer) == [value] != get_final_values(gold)


def _repeats_exercise(gold_values: list[n.Node], answer_values: list[n.Node], problem: str) -> bool:
    """Detect a restatement under an unrecognised instruction, such as "Complete the square"."""
    if (
        len(gold_values) != 1
        or all(map(is_reduced_number, answer_values))
        or not (question := _find_single_value(problem, answer_values))
    ):
        return False
    is_repeated = (
        not is_reduced_number(question)
        and _contains_question(answer_values, question)
        and not _contains_question(gold_values, question)
    )
    return is_repeated and any(
        EquivalenceChecker().compare(question, value) for value in (gold_values[0], n.Negative(gold_values[0]))
    )


def _contains_question(values: list[n.Node], question: n.Node) -> bool:
    """Return whether `values` contain `question`, in any operand order and possibly with more terms or factors."""
    question_kind, question_operands = compute_canonical_key(question)
    for node in (node for value in values for node in value.walk()):
        node_kind, operands = compute_canonical_key(node)
        if node_kind == question_kind and (
            operands == question_operands
            or (isinstance(node, n.Sum | n.Product) and set(question_operands) < set(operands))
        ):
            return True
    return False


def compute_canonical_key(node: n.Node) -> tuple[str, tuple[str, ...]]:
    """Return a key for `node` that is invariant under reordering of terms, factors and sides of a relation."""
    if not (children := node.children()):
        return str(node), ()
    child_keys = [repr(compute_canonical_key(child)) for child in children]
    is_commutative = isinstance(node, n.Sum | n.Product | n.Relation)
    return getattr(node, "name", type(node).__name__), tuple(sorted(child_keys) if is_commutative else child_keys)


def _contains_call(node: n.Node, name: str) -> bool:
    return any(isinstance(descendant, n.Call) and descendant.name == name for descendant in node.walk())
