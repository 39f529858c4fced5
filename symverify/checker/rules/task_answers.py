"""Check the final answer against the problem's task, without a gold answer."""

from collections.abc import Sequence

from ...algebra.calculus import compute_derivative
from ...algebra.evaluation import evaluate_expression
from ...algebra.polys.equation_system import EquationSystem
from ...algebra.tree_summary import contains_kind, get_free_symbols
from ...extraction.claims import Claim
from ...extraction.task import Task, TaskType
from ...grading.form_requirements import has_required_forms
from ...syntax import nodes as n
from ...verdicts import Check, Code
from .. import messages
from ..relations import BinaryRelation, RelationChain
from ..results import AnalysisResult, Conflict, ConflictKind, make_proved_result, make_undecided_result
from . import identities
from .arithmetic import check_calculation, classify_agreement
from .decomposition import decompose_relation

SOLVED_REASON = "it is what the problem asks for"


def check_answer(
    claim: Claim, answer: n.Node, task: Task, system: EquationSystem, problem_equations: Sequence[BinaryRelation]
) -> AnalysisResult | None:
    """Check `answer` against a `task` other than solving an equation or inequality.

    `system` and `problem_equations` both hold the problem's equations. Return None if no rule applies. Raise
    `EvaluationError` if a formula cannot be evaluated.
    """
    result = _check_answer_value(claim, answer, task, system, problem_equations)
    return (
        make_unfinished_result(claim)
        if result and result.check and not has_required_forms(_extract_answer_value(answer), task)
        else result
    )


def make_unfinished_result(claim: Claim) -> AnalysisResult:
    """Return the result for an answer that is not in the form that the task requires."""
    return AnalysisResult(claim, Check(Code.UNFINISHED, "the answer is not yet in the form that the problem asks for"))


def _check_answer_value(
    claim: Claim, answer: n.Node, task: Task, system: EquationSystem, problem_equations: Sequence[BinaryRelation]
) -> AnalysisResult | None:
    formula, variable_name, answer_value = task.formula, task.variable, _extract_answer_value(answer)
    if contains_kind(answer_value, n.Word, n.Listing):  # prose is not a value for any task
        return None
    if task.task_type in (TaskType.DIFFERENTIATE, TaskType.INTEGRATE):
        formula = formula.operands[-1] if isinstance(formula, n.Relation) else formula
        if not task.is_only_formula or len(get_free_symbols(formula)) != 1 or isinstance(formula, n.Statement):
            return None
        variable = n.Symbol(variable_name or min(get_free_symbols(formula)))
        if (
            "d" in get_free_symbols(answer_value)
            or contains_kind(answer_value, n.Derivative)
            or _is_other_derivative(answer, variable)
        ):
            return make_unfinished_result(claim)
        if task.task_type is TaskType.DIFFERENTIATE:
            relation = _make_equation(claim, compute_derivative(formula, variable.name), answer_value)
            relation.source_sides = n.Derivative(formula, variable, 1), relation.right
            return _check_sides_equal(relation)
        integral = formula if isinstance(formula, n.Integral) else n.Integral(formula, variable, None, None)
        return _check_sides_equal(identities.differentiate_sides(_make_equation(claim, integral, answer_value)))
    if any(map(_is_variable_root_of_negative, formula.walk())):
        return None
    formula = _extend_operator_scope(formula)
    relation = _make_equation(claim, formula, answer_value)
    if (not relation.is_scalar and relation.symbols) or isinstance(formula, n.Statement):
        return None
    if (
        task.is_only_formula
        and (get_free_symbols(relation.right) <= get_free_symbols(formula))
        and (task.task_type is not TaskType.EVALUATE or not relation.symbols)
    ):
        component_results = [_check_sides_equal(component) for component in decompose_relation(relation)]
        return next((result for result in component_results if not result.check), component_results[0])
    premise_ids: set[int] = set()
    if (
        task.task_type is not TaskType.EVALUATE
        or get_free_symbols(relation.right)
        or (value := system.get_constant_value(formula, premise_ids)) is None
        or not premise_ids
    ):
        return None
    side_values, premises = (
        (value, evaluate_expression(relation.right)),
        [equation for equation in problem_equations if equation.symbols],
    )
    if code := classify_agreement(relation, side_values):
        return make_proved_result(relation, Code.PROVED if code is Code.COMPUTED else code, SOLVED_REASON, premises)
    reason = f"by the problem, {messages.describe_false_calculation(relation, side_values)}"
    return make_undecided_result(
        relation, Conflict(ConflictKind.FINAL_ANSWER, Code.FAILS_THE_PROBLEM, reason, relation, premises, side_values)
    )


def _is_variable_root_of_negative(node: n.Node) -> bool:
    """Return whether `node` is like (-8)^(1/(2n + 1)), which may denote the real root or the principal one."""
    match node:
        case n.Power(n.Negative(), n.Quotient(_, degree)) | n.Call("root", (n.Negative(), degree)):
            return bool(get_free_symbols(degree))
    return False


def _extend_operator_scope(formula: n.Node) -> n.Node:
    """Return "lim f(x) - g(x)" as "lim (f(x) - g(x))" if the later terms depend on the bound variable alone."""
    match formula:
        case n.Sum((n.Iterated("lim" | "sum" as kind, below, above, body) as operator, *terms)) if (
            not get_free_symbols(operator)
            and get_free_symbols(terms[-1])
            and not contains_kind(n.Sum(tuple(terms)), n.Iterated)
        ):
            extended_formula = n.Iterated(kind, below, above, n.Sum((body, *terms)))
            return formula if get_free_symbols(extended_formula) else extended_formula
    return formula


def _is_other_derivative(answer: n.Node, variable: n.Symbol) -> bool:
    """Return whether `answer` is, for example, "d^2y/dx^2 = ..." or "dx/dy = ..." when the task asks for dy/dx."""
    match answer:
        case n.Relation((n.Quotient(_, n.Product((n.Symbol("d"), answer_variable))), *_)):
            return answer_variable != variable
    return False


def _extract_answer_value(answer: n.Node) -> n.Node:
    """Return the last side of `answer`, ignoring qualifiers that exclude values, such as "x ≠ 0"."""
    if isinstance(answer, n.Qualified | n.Listing):
        main_node, *qualifiers = answer.children()
        if all(isinstance(qualifier, n.Relation) and qualifier.signs == ("≠",) for qualifier in qualifiers):
            answer = main_node
    return answer.operands[-1] if isinstance(answer, n.Relation) and set(answer.signs) <= {"=", "≈"} else answer


def _make_equation(claim: Claim, left: n.Node, right: n.Node) -> BinaryRelation:
    return BinaryRelation(left, "=", right, claim, (left, right), RelationChain([right], claim))


def _check_sides_equal(relation: BinaryRelation) -> AnalysisResult:
    if not relation.symbols:
        result = check_calculation(relation)
    elif check := identities.confirm_identity(relation):
        result = AnalysisResult(relation.claim, check, relation)
    else:
        result = make_undecided_result(relation, identities.find_identity_conflict(relation, ConflictKind.FINAL_ANSWER))
    for conflict in result.conflicts:
        conflict.kind, conflict.code = ConflictKind.FINAL_ANSWER, Code.FAILS_THE_PROBLEM
    return (
        make_proved_result(relation, Code.PROVED, SOLVED_REASON)
        if result.check.code in (Code.COMPUTED, Code.SAMPLED)
        else result
    )
