"""A judge for final answers that symbolic comparison can neither accept nor refute."""

import dspy

from ..demos import COMPARISON_DEMOS
from ..solvers.stage import Stage
from .base import Judge
from .quoting import QUOTED_TEXT_INSTRUCTIONS, quote_text
from .verdict_parser import parse_equivalence_verdict


class CompareAnswers(dspy.Signature):
    question: str = dspy.InputField()
    gold: str = dspy.InputField(desc="the right answer")
    given: str = dspy.InputField(desc="the answer to be marked")
    comparison: str = dspy.OutputField(desc="what each of the two means, in a sentence")
    same: str = dspy.OutputField(desc="yes, no or unsure")


_INSTRUCTIONS = (
    "Say whether a given answer to a mathematics problem means the same as the gold answer. Do not solve the problem."
    " An answer that hedges, or that leaves out a part, is not the same."
)


class AnswerJudge(Judge):
    """A judge of final answers, for `grade(judge=)`. The model sees the final answer but not the full response."""

    def __init__(self) -> None:
        super().__init__()
        self.compare = Stage(
            CompareAnswers.with_instructions(f"{_INSTRUCTIONS} {QUOTED_TEXT_INSTRUCTIONS}"),
            fixed_demos=COMPARISON_DEMOS,
        )

    def forward(self, problem: str, gold: str, answer: str) -> bool | None:
        """Return the `verdict` of `opinion`, which documents the arguments and exceptions."""
        verdict: bool | None = self.opinion(problem, gold, answer).verdict
        return verdict

    def opinion(self, problem: str, gold: str, answer: str) -> dspy.Prediction:
        """Ask the model whether `answer` is equivalent to `gold`.

        Args:
            problem: The problem statement, or "" if it is unknown.
            gold: The reference answer.
            answer: The final answer to judge.

        Returns:
            A prediction with `verdict` (True, False, or None if the model is unsure) and `reason`.

        Raises:
            NoOpinion: The reply contains no unambiguous verdict.
            dspy.LMError: The model request failed.
        """
        reply = self.compare(
            question=quote_text(problem or "It is not given."), gold=quote_text(gold), given=quote_text(answer)
        )
        return dspy.Prediction(verdict=parse_equivalence_verdict(reply), reason=reply.comparison)
