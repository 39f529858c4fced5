"""A scorer for Inspect."""

from anyio import to_thread
from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState

from ..grading.options import GradingOptions
from ..tables.cells import is_truncation_reason
from ..verdicts import Check, Code


@scorer(metrics=[accuracy(), stderr()])
def math_answer(exact: bool = False, tolerance: float | None = None, form: str | None = None) -> Scorer:
    """Create an Inspect scorer that checks whether the output's final answer matches any of the sample's targets.

    Args:
        exact: As in `symverify.grade`.
        tolerance: The relative error to accept, as in `symverify.grade`.
        form: The form that the answer must have, as in `symverify.grade`.

    Returns:
        A scorer that gives `CORRECT`, `INCORRECT`, or `NOANSWER` if the output is truncated or has no final answer.

    Raises:
        ValueError: If `tolerance` or `form` is invalid.
    """
    GradingOptions.from_arguments(exact, tolerance, form)

    def grade_targets(state: TaskState, target: Target) -> Check:
        from ..grading.grader import grade

        response, options = state.output.completion, [choice.value for choice in state.choices] or None
        checks = [
            grade(response, gold, state.input_text, options, exact=exact, tolerance=tolerance, form=form)
            for gold in target.target or [""]
        ]
        return next(filter(None, checks), checks[0])

    async def score_sample(state: TaskState, target: Target) -> Score:
        if state.output.choices and is_truncation_reason(state.output.stop_reason):
            return Score(value=NOANSWER, explanation=f"the reply ended with {state.output.stop_reason}")
        check = await to_thread.run_sync(grade_targets, state, target)
        value = CORRECT if check else NOANSWER if check.code is Code.NO_ANSWER else INCORRECT
        return Score(value=value, answer=check.answer, explanation=check.reason, metadata={"code": check.code.value})

    return score_sample
