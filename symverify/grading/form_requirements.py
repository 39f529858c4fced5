"""The forms that a problem requires of its answer, and the grader's and the verifier's policies for applying them."""

import re
from functools import lru_cache

from ..algebra.answer_components import get_final_values
from ..algebra.normal_forms import (
    OPERATOR_KINDS,
    EquationForm,
    NormalForm,
    Simplification,
    has_form,
    is_numeral,
    is_polynomial,
    lacks_gold_form,
)
from ..algebra.rounding import is_reduced_number
from ..algebra.tree_summary import contains_kind, get_free_symbols, summarize_tree
from ..extraction.task import Task, TaskType, extract_task
from ..forms import Form
from ..syntax import nodes as n
from ..verdicts import Check, Code
from .labels import extract_conclusion
from .restatement import compute_canonical_key, is_restatement, is_unconverted

_FAILURE_REASONS: dict[NormalForm, str] = {
    Form.NUMBER: "is not worked out to a number",
    Form.LOWEST_TERMS: "is not in its lowest terms",
    Form.EXPANDED: "is not fully expanded",
    Form.FACTORED: "is not fully factored",
    Form.PRIME_FACTORS: "is not a product of primes",
    Form.SOLVED: "is not solved for its unknown",
}
_FORM_PATTERNS = {
    Form.PRIME_FACTORS: r"prime factori[sz]ation|product of (?:its )?prime|into (?:its )?prime|分解质因数",
    Form.LOWEST_TERMS: r"(?:lowest|simplest) (?:terms|form)|(?:reduced|irreducible) fraction|最简分[数式]|约分",
    Form.FACTORED: r"in (?:fully |completely )?factor(?:i[sz])?ed form|product of (?:\w+ )?linear factors",
    Form.EXPANDED: r"in expanded form",
}
_FORM_REQUEST = re.compile("|".join(f"(?P<{form.name}>{pattern})" for form, pattern in _FORM_PATTERNS.items()))
_FORM_KEYWORDS = ("prime", "lowest ", "simplest ", " fraction", "ed form", " factors", "分")
_NAMED_EQUATION_FORMS: dict[str, tuple[NormalForm, ...]] = {
    "slope-intercept": (Form.SOLVED, Form.EXPANDED),
    "point-slope": (EquationForm.SLOPE_FACTORED,),
    "vertex": (Form.SOLVED, EquationForm.VARIABLES_OCCUR_ONCE),
    "standard": (EquationForm.VARIABLES_ON_ONE_SIDE, EquationForm.VARIABLES_OCCUR_ONCE, Form.EXPANDED),
    "general": (EquationForm.VARIABLES_ON_ONE_SIDE, Form.EXPANDED),
}
_EQUATION_FORM_REQUEST = re.compile(
    rf"(?i)\b(?:in|into|to|the) ({'|'.join(_NAMED_EQUATION_FORMS).replace('-', '[- ]')}) form\b"
)
_FORM_BY_TASK_TYPE = {TaskType.SOLVE: Form.SOLVED, TaskType.EXPAND: Form.EXPANDED, TaskType.FACTORISE: Form.FACTORED}
_COMMON_SIMPLIFICATIONS = (Simplification.TERMS_COLLECTED, Simplification.CONSTANT_DENOMINATORS)
_GRADED_SIMPLIFICATIONS = {
    TaskType.SIMPLIFY: {
        *_COMMON_SIMPLIFICATIONS,
        Simplification.FACTORS_MULTIPLIED,
        Simplification.REDUCED,
        Simplification.ZEROS_REMOVED,
    },
    TaskType.EXPAND: {*_COMMON_SIMPLIFICATIONS, Simplification.FACTORS_MULTIPLIED, Simplification.SUMS_FLATTENED},
    TaskType.FACTORISE: {*_COMMON_SIMPLIFICATIONS},
}
"""The simplifications that the grader enforces for each task type. It treats the others as style."""
_RESTATED_QUESTION = Check(Code.WRONG_FORM, "it only restates the question")
_FORM_SATISFIED = Check(Code.SAME, "the form is as asked")


def check_required_form(gold: n.Node, answer: n.Node, problem: str, form: Form | None) -> Check:
    """Return the check of the form of `answer`, whose value is correct.

    A form inferred from `problem` is enforced only if `gold` has it too.
    """
    gold, answer = extract_conclusion(gold), extract_conclusion(answer)
    if form is not None and not has_form(answer, form):
        return _make_wrong_form_check(form)
    if not problem or form is Form.ANY or gold == answer:
        return _FORM_SATISFIED
    requested_form = _find_requested_form(problem) if form is None else None
    is_applicable = requested_form is not Form.LOWEST_TERMS or contains_kind(gold, n.Quotient, n.Ratio, n.Mixed)
    if requested_form and is_applicable and lacks_gold_form(gold, answer, requested_form):
        return _make_wrong_form_check(requested_form)
    if form is None and (form_name := _find_violated_equation_form(gold, answer, problem)):
        return Check(Code.WRONG_FORM, f"the value is right, but it is not in {form_name} form")
    if not contains_kind(answer, n.Relation) and all(
        map(is_reduced_number, get_final_values(answer) + get_final_values(gold))
    ):
        return _RESTATED_QUESTION if is_unconverted(gold, answer, problem) else _FORM_SATISFIED
    task = extract_task(problem)
    if is_restatement(gold, answer, problem, task):
        return _RESTATED_QUESTION
    if task and form is None:
        for required_form in _list_required_forms(answer, task):
            if _is_graded(required_form, task, gold, answer, problem) and lacks_gold_form(gold, answer, required_form):
                return _make_wrong_form_check(required_form)
    return _FORM_SATISFIED


def has_required_forms(answer: n.Node, task: Task) -> bool:
    """Return whether `answer`, whose value is correct, has every form that `task` requires.

    This is the verifier's policy. It waives nothing, since without a gold any waiver could be exploited for reward.
    Raises EvaluationError if a form is undecidable.
    """
    is_copy = compute_canonical_key(answer) == compute_canonical_key(task.formula)
    if task.task_type is TaskType.SIMPLIFY and is_copy and not is_polynomial(answer):
        return False  # the forms prove that no simplification remains only for a polynomial
    return all(has_form(answer, form) for form in _list_required_forms(answer, task))


def _make_wrong_form_check(form: NormalForm) -> Check:
    return Check(Code.WRONG_FORM, f"the value is right, but it {_FAILURE_REASONS.get(form, 'is not fully simplified')}")


@lru_cache(maxsize=256)
def _find_requested_form(problem: str) -> Form | None:
    question = problem[-300:].lower()
    match = any(keyword in question for keyword in _FORM_KEYWORDS) and _FORM_REQUEST.search(question)
    return Form[match.lastgroup or ""] if match else None


def _find_violated_equation_form(gold: n.Node, answer: n.Node, problem: str) -> str | None:
    """Return the name of the last equation form that `problem` requests, if `gold` has it and `answer` does not."""
    if " form" not in problem or not get_free_symbols(gold) or not (names := _EQUATION_FORM_REQUEST.findall(problem)):
        return None
    form_name: str = names[-1].lower().replace(" ", "-")
    return form_name if any(lacks_gold_form(gold, answer, form) for form in _NAMED_EQUATION_FORMS[form_name]) else None


def _list_required_forms(answer: n.Node, task: Task) -> list[NormalForm]:
    """Return the forms that `task` requires of `answer`, for both the grader and the verifier."""
    values = get_final_values(answer)
    main_form = _select_main_form(values, task)
    forms: list[NormalForm] = [Simplification.OPERATORS_APPLIED, *([main_form] if main_form else [])]
    if get_free_symbols(answer):
        forms = [
            Simplification.TERMS_COLLECTED,  # first, so that 5x + 7x is not reported as unexpanded
            *forms,
            Simplification.REDUCED,
            Simplification.ZEROS_REMOVED,
            Simplification.SUMS_FLATTENED,
            Simplification.FACTORS_MULTIPLIED,
            Simplification.COEFFICIENTS_NORMALIZED,
        ]
        if is_polynomial(task.formula):
            forms.append(Simplification.CONSTANT_DENOMINATORS)
    elif task.task_type is TaskType.SIMPLIFY:
        forms += [Simplification.REDUCED, Simplification.TERMS_COLLECTED]
    return forms


def _select_main_form(values: list[n.Node], task: Task) -> Form | None:
    """Return the `Form` that `task` requires of an answer whose final values are `values`, if any."""
    if task.task_type in (TaskType.SOLVE, TaskType.FACTORISE) or (
        task.task_type is TaskType.EXPAND and get_free_symbols(*values)
    ):
        return _FORM_BY_TASK_TYPE[task.task_type]
    is_shorter = sum(summarize_tree(value).node_count for value in values) < summarize_tree(task.formula).node_count
    if not get_free_symbols(*values):
        if is_shorter and all(
            isinstance(value, n.Power) and all(map(is_numeral, value.children())) for value in values
        ):
            return None  # 2^20 is accepted in place of its digits
        has_fraction = any(
            contains_kind(value, n.Quotient, n.Ratio) and not is_reduced_number(value) for value in values
        )
        if task.task_type is TaskType.SIMPLIFY and has_fraction and all(map(is_numeral, values)):
            return Form.LOWEST_TERMS
        return Form.NUMBER
    if task.task_type is not TaskType.SIMPLIFY:
        return None
    if all(isinstance(value, n.Quotient) for value in values if get_free_symbols(value)):
        return Form.LOWEST_TERMS
    return None if is_shorter and not any(isinstance(value, n.Sum) for value in values) else Form.EXPANDED


def _is_graded(form: NormalForm, task: Task, gold: n.Node, answer: n.Node, problem: str) -> bool:
    """Return whether the grader enforces `form`. It waives a form that a teacher might not require."""
    if isinstance(form, Simplification):
        return _is_simplification_implied(task, problem) and form in _GRADED_SIMPLIFICATIONS.get(task.task_type, ())
    if task.task_type in _FORM_BY_TASK_TYPE:
        return True
    if task.task_type not in (TaskType.EVALUATE, TaskType.SIMPLIFY) or contains_kind(task.formula, *OPERATOR_KINDS):
        return False
    gold_values, answer_values = get_final_values(gold), get_final_values(answer)
    if form is Form.EXPANDED:  # a product, or a sum that is no longer than the gold, counts as simplified
        gold_size = sum(summarize_tree(value).node_count for value in gold_values)
        has_longer_sum = any(
            isinstance(value, n.Sum) and summarize_tree(value).node_count > gold_size for value in answer_values
        )
        return task.is_only_formula and has_longer_sum and is_polynomial(task.formula)
    if get_free_symbols(*answer_values):
        return _is_simplification_implied(task, problem)
    is_numeric = task.is_only_formula or not get_free_symbols(task.formula) or "evaluate" in problem.lower()
    return is_numeric and all(map(is_reduced_number, gold_values))


def _is_simplification_implied(task: Task, problem: str) -> bool:
    """Return whether `task` implies a simplified result. Expanding a logarithm or only rationalising does not."""
    if task.task_type is TaskType.EXPAND:
        return task.is_only_formula and is_polynomial(task.formula)
    text = problem.lower()
    return task.is_only_formula and ("simpl" in text or "rationali" not in text)
