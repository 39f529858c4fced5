"""A judge whose model never sees the solution: it formalises the problem, and the solver computes the answer."""

from collections.abc import Iterable, Sequence

from symverify.algebra.budget import Budget
from symverify.comat.solver import ConstraintModel, solve_goal
from symverify.extraction.comat import Formalisation
from symverify.extraction.numbers import find_numbers
from symverify.grading.grader import grade
from symverify.pipeline.report import Report
from symverify.report_data import Step

from ..signatures import CONVERSION_SECTIONS, build_signature
from ..solvers.comat import CONVERT_INSTRUCTIONS
from ..solvers.option_matching import find_equal_option, format_unlabelled_question, resolve_options
from ..solvers.solution import build_solver_formalisation
from ..solvers.stage import Stage
from .base import NoOpinion, StepJudge
from .calculations import evaluate_to_float, is_same_quantity, iter_calculations


class SecondOpinion(StepJudge):
    """A judge of steps, for `verify(judge=)`, that compares a solution with an independent formalisation.

    A solution with the solver's answer is accepted. Otherwise, the first step that diverges is reported.
    """

    def __init__(self) -> None:
        super().__init__()
        self.convert = Stage(build_signature(CONVERT_INSTRUCTIONS, CONVERSION_SECTIONS))

    def find_wrong_step(self, report: Report) -> tuple[int | None, str]:
        """Return the index of the first divergent step or None, and the reason.

        Raise `NoOpinion` if `report` has no problem, or if the formalisation does not determine an answer.
        """
        if not report.problem:
            raise NoOpinion("a second opinion needs the problem")
        question, options = resolve_options(report.problem, None)
        reply = self.convert(question=format_unlabelled_question(question, options))
        formalisation = build_solver_formalisation(dict(reply))
        if not formalisation or not (solver_answer := solve_goal(formalisation)):
            cause = "was cut off" if reply.get("cut_off") else "does not determine an answer"
            raise NoOpinion(f"the model's formalisation of the problem {cause}")
        reason = f"worked out afresh, the problem gives {solver_answer}"
        expected = find_equal_option(solver_answer, options) or solver_answer
        if grade(f"Final answer: {report.answer or ''}", expected, options=options or None):
            return None, reason
        return find_divergent_step(report.steps, _evaluate_subexpressions(formalisation), report.answer or ""), reason


def _evaluate_subexpressions(formalisation: Formalisation) -> set[float]:
    """Return the numeric value of every subexpression in the equations of `formalisation`."""
    with Budget():
        model = ConstraintModel(formalisation)
    subnodes = (subnode for equation in model.equations for side in equation.operands for subnode in side.walk())
    return {value for subnode in subnodes if (value := evaluate_to_float(subnode, model.system)) is not None}


def find_divergent_step(steps: Sequence[Step], expected_values: Iterable[float], answer: str) -> int:
    """Return the index of the first step whose result is not in `expected_values` and leads to none of them.

    If there is none, return the index of the step that computes the wrong `answer`, or else of the last step.
    """
    indexed_calculations = [
        (step_index, calculation)
        for step_index, step in enumerate(steps)
        for calculation in iter_calculations(step.text)
    ]
    computes_answer = indexed_calculations and any(
        is_same_quantity(indexed_calculations[-1][1].result, float(number)) for number in find_numbers(answer)
    )
    valid_values, divergent_index = (
        set(expected_values),
        indexed_calculations[-1][0] if computes_answer else len(steps) - 1,
    )
    first_index_by_result = {result: step_index for step_index, (result, _) in reversed(indexed_calculations)}
    for step_index, (result, operands) in reversed(indexed_calculations):
        if not any(is_same_quantity(result, value) for value in valid_values):
            divergent_index = step_index
        elif first_index_by_result[result] == step_index:  # an alternative derivation, not a reversal
            valid_values |= operands
    return divergent_index
