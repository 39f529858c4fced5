"""Check the final answer to a problem that asks to solve an equation or an inequality."""

from collections.abc import Sequence

from ...algebra.arithmetic import Value, are_equal, is_exact, is_real
from ...algebra.budget import UnsupportedError
from ...algebra.conditions import (
    collect_relations,
    convert_to_interval,
    expand_plus_minus,
    is_set,
    make_membership_condition,
    normalize_condition,
)
from ...algebra.entailment import check_implication, find_boundaries
from ...algebra.evaluation import Point, evaluate_expression, evaluate_statement, make_literal
from ...algebra.interpretations import interpret_log_as_base_10
from ...algebra.model_search import is_numerically_evaluable, is_satisfied_at
from ...algebra.normal_forms import has_form
from ...algebra.polys.rational_function import expand_cached
from ...algebra.polys.roots import find_roots
from ...algebra.rounding import extract_numeral, matches_rounded_value
from ...algebra.tree_summary import (
    Degrees,
    WithUnit,
    contains_kind,
    get_free_symbols,
    get_symbol_name,
    is_variable,
    make_difference,
)
from ...extraction import questions
from ...extraction.claims import Claim
from ...extraction.task import Task
from ...forms import Form
from ...syntax import nodes as n
from ...verdicts import Check, Code
from .. import messages
from ..results import AnalysisResult, Conflict, ConflictKind
from .system_answers import Assignment, extract_assignments, find_system_solutions
from .task_answers import SOLVED_REASON, make_unfinished_result

_TRIVIAL_SOLUTION_SETS = (n.Symbol("∅"), n.Symbol("ℝ"))


def _make_failure_result(claim: Claim, reason: str) -> AnalysisResult:
    conflict = Conflict(ConflictKind.FINAL_ANSWER, Code.FAILS_THE_PROBLEM, reason)
    return AnalysisResult(claim, Check(Code.UNDECIDED, reason), None, conflicts=[conflict])


def check_solution(
    claim: Claim, answer: n.Node, task: Task, problem: str, stated_values: Sequence[n.Node]
) -> AnalysisResult | None:
    """Check that `answer` solves the equation, system or inequality of `task`.

    `problem` is the text that sets `task`, and `stated_values` are the values that earlier lines give. Return None if
    no rule applies. Raise `EvaluationError` if the answer cannot be tested.
    """
    result = _check_solution(claim, answer, task, problem, stated_values)
    if result and contains_kind(n.Listing((task.formula, answer)), "log"):
        base_10_task = task._replace(formula=n.rewrite_tree(task.formula, interpret_log_as_base_10))
        base_10_answer = n.rewrite_tree(answer, interpret_log_as_base_10)
        base_10_result = _check_solution(claim, base_10_answer, base_10_task, problem, stated_values)
        if not base_10_result or base_10_result.check.code is not result.check.code:
            return None  # the verdict depends on the base of "log"
    return result


def _check_solution(
    claim: Claim, answer: n.Node, task: Task, problem: str, stated_values: Sequence[n.Node]
) -> AnalysisResult | None:
    requires_all_solutions = questions.requires_all_solutions(problem)
    condition = normalize_condition(task.formula)
    symbols = get_free_symbols(condition)
    if (
        not is_numerically_evaluable(condition, *([] if convert_to_interval(answer) else [answer]))
        or contains_kind(condition, Degrees, WithUnit, n.Ratio)
        or contains_kind(answer, n.Word, Degrees)
        or any("(" in symbol for symbol in symbols)  # an opaque call, such as abs(t + i), is not the unknown
    ):
        return None
    if isinstance(condition, n.Relation) and condition.modulus:
        return None
    if isinstance(answer, n.Logic) and answer.connective in ("implies", "iff"):
        answer = answer.parts[-1]
    if len(symbols) > 1 and task.variable in symbols and task.variable and _extract_roots(answer, task.variable):
        match find_system_solutions(condition, task, problem):  # "Solve the system for x" asks for one coordinate
            case [solution] if is_exact(value := solution.values[task.variable]):
                equation = n.make_relation(n.Symbol(task.variable), "=", make_literal(value))
                return _check_solution(claim, answer, task._replace(formula=equation), problem, stated_values)
    points = _extract_solution_points(answer, condition, problem)
    is_unsolved = (
        isinstance(answer, n.Relation) and not (len(symbols) > 1 and points) and not has_form(answer, Form.SOLVED)
    )
    if task.is_only_formula and get_free_symbols(answer) == symbols and (is_unsolved or is_variable(answer)):
        return make_unfinished_result(claim)
    if points is None:
        return (
            _check_solution_set(claim, answer, task, condition)
            if len(symbols) == 1 and task.is_only_formula and requires_all_solutions
            else None
        )
    for written_values, point in points:
        if not _satisfies_condition(condition, written_values, point):
            return _make_failure_result(claim, f"{messages.format_point(point)} does not satisfy {task.formula}")
    has_final_values = all(
        has_form(value, Form.NUMBER) for written_values, _ in points for value in written_values.values()
    )
    if len(symbols) > 1 and (solutions := find_system_solutions(condition, task, problem)):
        for solution in solutions:
            if not any(
                all(are_equal(solution.values[name], point.values[name]) for name in symbols) for _, point in points
            ):
                return (
                    _make_failure_result(claim, f"{messages.format_point(solution)} also satisfies {task.formula}")
                    if len(solutions) > 1 and not stated_values
                    else None
                )
        if all(point.real_only for _, point in points) or len(points) == 1:
            return (
                AnalysisResult(claim, Check(Code.PROVED, SOLVED_REASON))
                if has_final_values
                else make_unfinished_result(claim)
            )
    if len(symbols) > 1 or not (task.is_only_formula and requires_all_solutions) or contains_kind(condition, "i"):
        return AnalysisResult(claim, Check(Code.CHOSEN, "it satisfies the problem, which may have other solutions"))
    (symbol,) = symbols
    boundary_values, is_complete = find_boundaries(condition, symbol, Point(real_only=True))
    roots = [
        point
        for boundary_value in boundary_values
        if is_satisfied_at(condition, point := Point({symbol: boundary_value}, real_only=True))
    ]
    answer_values = [point.values[symbol] for _, point in points]
    for root in roots if isinstance(condition, n.Relation) and condition.signs == ("=",) else ():
        root_value = root.values[symbol]
        if is_complete and not any(
            are_equal(root_value, answer_value) or matches_rounded_value(root_value, written_values[symbol], True)
            for answer_value, (written_values, _) in zip(answer_values, points, strict=True)
        ):
            if any(
                not get_free_symbols(stated_value) and are_equal(root_value, evaluate_expression(stated_value))
                for stated_value in stated_values
            ):
                return AnalysisResult(
                    claim, Check(Code.CHOSEN, "it satisfies the problem, and an earlier line gives the rest")
                )
            return _make_failure_result(claim, f"{messages.format_point(root)} also satisfies {task.formula}")
    if not all(map(is_real, answer_values)) and (
        "real" in problem.lower() or not _includes_all_complex_roots(answer_values, condition, symbol)
    ):
        return AnalysisResult(claim, Check(Code.CHOSEN, "it satisfies the equation, with some of its complex roots"))
    if not has_final_values:
        return make_unfinished_result(claim)
    if not all(is_satisfied_at(condition, point) for _, point in points):
        return AnalysisResult(claim, Check(Code.ROUNDED, "it satisfies the problem to the digits shown"))
    is_solved = is_complete and isinstance(condition, n.Relation) and condition.signs == ("=",)
    return AnalysisResult(
        claim, Check(Code.PROVED, SOLVED_REASON) if is_solved else Check(Code.CHOSEN, "it satisfies the problem")
    )


def _includes_all_complex_roots(values: Sequence[Value], condition: n.Node, symbol: str) -> bool:
    """Return whether `condition` is a rational equation in `symbol`, each of whose complex roots is in `values`."""
    if not isinstance(condition, n.Relation) or condition.signs != ("=",):
        return False
    numerator = expand_cached(make_difference(*condition.operands))[0].numerator
    return numerator.get_variables() == {symbol} and all(
        any(are_equal(root, value) for value in values) for root in find_roots(numerator)
    )


def _extract_solution_points(answer: n.Node, condition: n.Node, problem: str) -> list[tuple[Assignment, Point]] | None:
    """Return each solution in `answer` as written and as evaluated, or None unless it assigns every unknown."""
    symbols = get_free_symbols(condition)
    written_rows = (
        _extract_roots(answer, *symbols) if len(symbols) == 1 else extract_assignments(answer, condition, problem)
    )
    if not written_rows:
        return None
    evaluated_rows = [
        {symbol: evaluate_expression(value) for symbol, value in written_row.items()} for written_row in written_rows
    ]
    return [
        (written_row, Point(evaluated_row, real_only=all(map(is_real, evaluated_row.values()))))
        for written_row, evaluated_row in zip(written_rows, evaluated_rows, strict=True)
    ]


def _extract_roots(answer: n.Node, symbol: str) -> list[Assignment] | None:
    """Return each constant that `answer` gives to `symbol`, or None if `answer` has another structure."""
    components = answer.children() if isinstance(answer, n.Listing | n.Logic | n.FiniteSet) else [answer]
    assignments: list[tuple[str, n.Node]] = []
    for component in components:
        match component:
            case n.Relation((variable, n.Listing(items) | n.FiniteSet(items)), ("∈",)) if is_variable(variable):
                assignments += [(get_symbol_name(variable), item) for item in items]
            case n.Relation(sides, signs) if set(signs) <= {"=", "≈"} and any(map(is_variable, (sides[0], sides[-1]))):
                variable, value = (sides[0], sides[-1]) if is_variable(sides[0]) else (sides[-1], sides[0])
                name = get_symbol_name(variable)
                assignments.append((name if name == symbol else name.split("_")[0], value))
            case n.Expression() if not is_set(component) and not contains_kind(component, n.Tuple):
                assignments.append((symbol, component))
            case _:
                return None
    if any(name != symbol or get_free_symbols(value) for name, value in assignments):
        return None
    return [{symbol: choice} for _, value in assignments for choice in expand_plus_minus(value)]


def _satisfies_condition(condition: n.Node, written_values: dict[str, n.Node], point: Point) -> bool:
    """Return whether `point` satisfies `condition`, accepting a decimal to which a root rounds."""
    if evaluate_statement(condition, point) or (
        evaluate_statement(condition, Point(point.values)) and contains_kind(condition, "i")
    ):
        return True
    if any(extract_numeral(value, decimal_only=True) for value in written_values.values()):
        if len(written_values) > 1:
            raise UnsupportedError("rounded values cannot be put to the test")
        ((symbol, value),) = written_values.items()
        boundary_values, is_complete = find_boundaries(condition, symbol, Point(real_only=True))
        if any(matches_rounded_value(boundary_value, value, True) for boundary_value in boundary_values):
            return True
        if not is_complete:
            raise UnsupportedError("rounded values cannot be put to the test")
    return False


def _check_solution_set(claim: Claim, answer: n.Node, task: Task, condition: n.Node) -> AnalysisResult | None:
    variable = n.Symbol(*get_free_symbols(condition))
    answer_condition = (
        make_membership_condition(variable, answer)
        if is_set(answer) or convert_to_interval(answer)
        else normalize_condition(answer)
    )
    if isinstance(answer, n.Listing) or get_free_symbols(answer_condition) - {variable.name}:
        return None
    has_inequality = any(sign in "<>≤≥" for subnode in collect_relations(condition) for sign in subnode.signs)
    if any(extract_numeral(subnode, decimal_only=True) for subnode in answer.walk()) or not (
        has_inequality or answer in _TRIVIAL_SOLUTION_SETS
    ):
        return None
    for antecedent, consequent, reason_template in (
        (answer_condition, condition, "{} is in the answer, but does not satisfy {}"),
        (condition, answer_condition, "{} is not in the answer, but satisfies {}"),
    ):
        if (check := check_implication(antecedent, consequent)).refuted:
            point_text = ", ".join(f"{symbol} = {value}" for symbol, value in (check.counterexample or {}).items())
            return _make_failure_result(claim, reason_template.format(point_text, task.formula))
    return AnalysisResult(claim, Check(Code.PROVED, SOLVED_REASON))
