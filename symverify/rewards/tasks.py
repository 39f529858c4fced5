"""Decide, from a problem alone, whether answers to it can be checked with no gold."""

from contextlib import suppress
from functools import lru_cache

from ..algebra.budget import Budget, EvaluationError
from ..algebra.conditions import normalize_condition
from ..algebra.entailment import find_boundaries
from ..algebra.evaluation import Point
from ..algebra.interpretations import interpret_angles_as_degrees, interpret_log_as_base_10
from ..algebra.tree_summary import Degrees, contains_kind, get_free_symbols
from ..checker.rules.system_answers import find_system_solutions
from ..extraction.questions import find_final_task, requires_all_solutions
from ..extraction.task import TaskType, extract_task
from ..pipeline.verification import verify_without_risk
from ..syntax import nodes as n


@lru_cache(maxsize=4096)
def has_checkable_task(problem: str) -> bool:
    """Return whether `Report.solved` can confirm a right answer to `problem`."""
    if (task := extract_task(problem)) is None or find_final_task(problem) is None:
        return False
    if task.task_type is not TaskType.SOLVE:
        if _has_ambiguous_value(task.formula):
            return False
        return _is_decided("1", problem) or _is_decided(task.formula.to_text("latex"), problem)
    with suppress(EvaluationError), Budget():
        condition = normalize_condition(task.formula)
        if len(symbols := get_free_symbols(condition)) != 1:
            solutions = find_system_solutions(condition, task, problem)
            return bool(solutions) and (not task.variable or len(solutions) == 1)
        _, has_all_roots = find_boundaries(condition, min(symbols), Point(real_only=True))
        is_plain_task = has_all_roots and requires_all_solutions(problem)
        return is_plain_task and _is_decided(task.formula.to_text("latex"), problem)
    return False


def _has_ambiguous_value(formula: n.Node) -> bool:
    """Return whether `formula` is a constant such as sin 30 or log 100, with an implicit angle unit or logarithm base.

    In calculus, angles are in radians and logarithms are natural.
    """
    if get_free_symbols(formula) or contains_kind(formula, n.Integral, n.Iterated, Degrees):
        return False
    return any(
        n.rewrite_tree(formula, interpretation) != formula
        for interpretation in (interpret_angles_as_degrees, interpret_log_as_base_10)
    )


def _is_decided(answer: str, problem: str) -> bool:
    return verify_without_risk(rf"\boxed{{{answer}}}", problem).solved is not None
