"""A judge that reviews the steps of a solution that the verifier has not refuted."""

from contextlib import suppress

import dspy

from symverify.pipeline.report import Report
from symverify.report_data import Step
from symverify.symbols.equivalence import equivalent
from symverify.syntax import nodes as n
from symverify.syntax.errors import ParseError
from symverify.syntax.parser import parse
from symverify.verdicts import Verdict

from ..demos import REVIEW_DEMOS
from ..solvers.stage import Stage
from .base import StepJudge
from .calculations import evaluate_to_float, iter_calculations, iter_equations
from .quoting import QUOTED_TEXT_INSTRUCTIONS, quote_text
from .verdict_parser import parse_step_verdict

NO_PROVED_STEPS_SUMMARY = "Nothing has been checked."


class ReviewSteps(dspy.Signature):
    question: str = dspy.InputField()
    steps: str = dspy.InputField()
    proved: str = dspy.InputField(desc="what an algebra system has checked, which needs no second look")
    working: str = dspy.OutputField(desc="the problem worked out afresh from its own words, in short equations")
    difference: str = dspy.OutputField(desc="where the steps first depart from that, in a sentence, or none")
    first_wrong_step: str = dspy.OutputField(desc="its number, or none")
    formula: str = dspy.OutputField(desc="the calculation that this step should have made, or none")


_INSTRUCTIONS = (
    "Find the first wrong step in a solution to a mathematics problem, if there is one."
    " A step is wrong if it miscalculates, misreads the problem, or leaves out or makes up a fact."
)


class Critic(StepJudge):
    """A judge of steps, for `verify(judge=)`, that asks the model for the first wrong step and its correct formula.

    The model's verdict is discarded if that formula evaluates to the step's own result.
    """

    def __init__(self) -> None:
        super().__init__()
        self.review = Stage(
            ReviewSteps.with_instructions(f"{_INSTRUCTIONS} {QUOTED_TEXT_INSTRUCTIONS}"), fixed_demos=REVIEW_DEMOS
        )

    def find_wrong_step(self, report: Report) -> tuple[int | None, str]:
        """Return the index of the first wrong step or None, and the reason. Raise `NoOpinion` for an unclear reply."""
        steps = report.steps[: report.first_error]
        step_index, reply = self.request_review(
            report.problem, steps, _describe_proved_steps(steps, report.first_error is not None)
        )
        if step_index is not None and _confirms_step(reply.formula, steps[step_index]):
            return None, f"step {step_index + 1} was doubted, but {reply.formula} bears it out"
        return step_index, reply.difference

    def request_review(
        self, problem: str | None, steps: tuple[Step, ...], proved_summary: str
    ) -> tuple[int | None, dspy.Prediction]:
        """Return the index of the step that the model reports or None, and its reply. Raise `NoOpinion` if unclear."""
        numbered_steps = "\n".join(f"{number}. {quote_text(step.text)}" for number, step in enumerate(steps, 1))
        reply = self.review(
            question=quote_text(problem or "It is not given."), steps=numbered_steps, proved=proved_summary
        )
        return parse_step_verdict(reply, len(steps)), reply


def _describe_proved_steps(steps: tuple[Step, ...], has_later_steps: bool) -> str:
    valid_step_numbers = [str(number) for number, step in enumerate(steps, 1) if step.verdict is Verdict.VALID]
    summary = f"The arithmetic is right in steps {', '.join(valid_step_numbers)}. Ask only whether it fits the problem."
    return (
        summary if valid_step_numbers else NO_PROVED_STEPS_SUMMARY
    ) + " The solution goes on after these steps." * has_later_steps


def _confirms_step(formula: str, step: Step) -> bool:
    """Return whether `formula` has the same result as the last equation in `step`."""
    with suppress(ParseError):
        if len(formula_equations := list(iter_equations(formula))) > 1:  # it may quote the step before correcting it
            return False
        correction = formula_equations[0] if formula_equations else parse(formula.strip("$`. "))
        sides = correction.operands if isinstance(correction, n.Relation) else (correction,)
        values = [value for side in sides if (value := evaluate_to_float(side)) is not None]
        if values:
            return any(last.result == values[0] for last in [*iter_calculations(step.text)][-1:])
        return any(equivalent(correction, last) for last in [*iter_equations(step.text)][-1:])
    return False
