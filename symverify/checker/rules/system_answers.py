"""Find the solutions of a system of equations, and those that an answer such as "(5, 4)" states."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from ...algebra.arithmetic import is_exact
from ...algebra.budget import EvaluationError
from ...algebra.conditions import collect_relations, make_conjunction, make_disjunction
from ...algebra.entailment import check_implication
from ...algebra.evaluation import Point, evaluate_expression, evaluate_statement, make_literal
from ...algebra.polys.equation_system import EquationSystem
from ...algebra.tree_summary import contains_kind, get_free_symbols, get_symbol_name, is_variable
from ...extraction import questions
from ...extraction.task import Task
from ...syntax import nodes as n

Assignment = dict[str, n.Node]
"""The value of each unknown in one solution, as written."""

_MAX_SOLUTION_COUNT = 16
_VARIABLE = r"[a-zA-Z](?:_\w)?\b"
_VARIABLE_LIST = re.compile(rf"(\(|\bfor) *+({_VARIABLE}(?: *+(?:, *+and|,|and) *+{_VARIABLE})+)")


def find_system_solutions(condition: n.Node, task: Task, problem: str) -> list[Point]:
    """Return all solutions of the system `condition` that an answer to `problem` must state, or [] if not known.

    They are not known if anything else in `problem` could exclude one. Unless elimination determines every unknown,
    they are the real solutions, and are known only if they are rational and the solver proves that there is no other.
    """
    if not (task.is_only_formula and questions.requires_all_solutions(problem)):
        return []
    equations, symbols = collect_relations(condition), sorted(get_free_symbols(condition))
    connectives = {node.connective for node in condition.walk() if isinstance(node, n.Logic)}
    if connectives != {"and"} or any(equation.signs != ("=",) for equation in equations):
        return []
    with suppress(EvaluationError):
        system = EquationSystem.from_equations(equations)
        values = {
            name: value for name in symbols if (value := system.get_constant_value(n.Symbol(name), set())) is not None
        }
        if len(values) == len(symbols):
            return [Point(values)] if evaluate_statement(condition, Point(values)) else []
        if len(equations) < len(symbols):
            return []
        origin = Point(dict.fromkeys(symbols, evaluate_expression(n.Number("0"))), real_only=True)
        candidates = islice(system.iter_candidate_points(symbols, origin), _MAX_SOLUTION_COUNT)
        solutions = [point for point in candidates if evaluate_statement(condition, point)]
        if solutions and all(is_exact(point.values[name]) for point in solutions for name in symbols):
            cases = [
                make_conjunction(
                    [n.make_relation(n.Symbol(name), "=", make_literal(point.values[name])) for name in symbols]
                )
                for point in solutions
            ]
            return solutions if check_implication(condition, make_disjunction(cases)) else []
    return []


def extract_assignments(answer: n.Node, condition: n.Node, problem: str) -> list[Assignment] | None:
    """Return each solution in `answer`, or None unless each gives one constant to every unknown of `condition`."""
    symbols = get_free_symbols(condition)
    solutions = _extract_solutions(answer, _infer_coordinate_order(condition, problem))
    if not solutions or any(
        sorted(name for name, _ in pairs) != sorted(symbols) or get_free_symbols(*(value for _, value in pairs))
        for pairs in solutions
    ):
        return None
    return [dict(pairs) for pairs in solutions]


def _extract_solutions(answer: n.Node, coordinate_order: Sequence[str]) -> list[list[tuple[str, n.Node]]] | None:
    """Return the (unknown, value) pairs of each solution in `answer`, or None if it has another structure."""
    if contains_kind(answer, n.PlusMinus):  # the signs of several coordinates may or may not be linked
        return None
    match answer:
        case n.Tuple(items) if all(isinstance(item, n.Relation) for item in items):
            return _extract_solutions(n.Listing(items), coordinate_order)
        case n.Tuple(items) if len(items) == len(coordinate_order):
            return [list(zip(coordinate_order, items, strict=True))]
        case n.Matrix(entries, column_count) if column_count in (1, len(entries)):
            return _extract_solutions(n.Tuple(entries), coordinate_order)
        case n.Relation((n.Tuple(variables), values), ("=",)) | n.Relation(
            (n.Tuple(variables), n.FiniteSet() as values), ("∈",)
        ) if all(map(is_variable, variables)):
            return _extract_solutions(values, list(map(get_symbol_name, variables)))
        case n.Relation((first, *middle, last), signs) if set(signs) <= {"=", "≈"}:
            sides = [first, *middle, last] if is_variable(first) else [last, *middle, first]
            names = [get_symbol_name(side) for side in sides if is_variable(side)]
            return [[(name, sides[-1]) for name in names]] if names else None
        case n.Listing(parts) | n.FiniteSet(parts) | n.Logic("and" | "or", parts):
            solutions = []
            for part in parts:
                if (part_solutions := _extract_solutions(part, coordinate_order)) is None:
                    return None
                solutions += part_solutions
                if isinstance(part, n.Relation) and isinstance(part.operands[0], n.Tuple):  # (x, y) = (1, 2), (2, 1)
                    coordinate_order = list(map(get_symbol_name, part.operands[0].items))
            is_disjunction = isinstance(answer, n.Logic) and answer.connective == "or"
            is_one_solution = not is_disjunction and all(
                isinstance(part, n.Relation) and not contains_kind(part, n.Tuple) for part in parts
            )
            return [[pair for pairs in solutions for pair in pairs]] if is_one_solution else solutions
    return None


def _infer_coordinate_order(condition: n.Node, problem: str) -> list[str]:
    """Return the unknowns of `condition` in the order of an unlabelled tuple, or [] if the order is ambiguous."""
    symbols = get_free_symbols(condition)
    alphabetical_order = tuple(sorted(symbols))
    orders_by_prefix: dict[str, set[tuple[str, ...]]] = {"(": set(), "for": set()}
    for prefix, variable_list in _VARIABLE_LIST.findall(re.sub(r"\\left|\\[()]|[${}]", "", problem)):
        order = tuple(re.findall(_VARIABLE, variable_list.replace("and", ",")))
        if tuple(sorted(order)) == alphabetical_order:
            orders_by_prefix[prefix].add(order)
    if tuple_orders := orders_by_prefix["("]:
        return list(min(tuple_orders)) if len(tuple_orders) == 1 else []
    is_conventional = symbols <= set("xyz") or tuple(_list_variables(condition)) == alphabetical_order
    may_have_other_order = orders_by_prefix["for"] - {alphabetical_order} or not questions.requires_all_solutions(
        problem
    )
    return list(alphabetical_order) if is_conventional and not may_have_other_order else []


def _list_variables(node: n.Node) -> list[str]:
    """Return the variables of `node` in the order of their first occurrence."""
    if is_variable(node):
        return [get_symbol_name(node)]
    return list(dict.fromkeys(name for child in node.children() for name in _list_variables(child)))
