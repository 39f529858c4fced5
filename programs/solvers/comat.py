"""Chain of Mathematically Annotated Thought: symbolic conversion, then reasoning execution."""

from collections.abc import Collection, Mapping
from typing import Any

from symverify.extraction.answer.markers import find_answer
from symverify.extraction.multiple_choice import Options

from ..adapters.sections import format_sections
from ..async_support import ThreadedModule
from ..demos import OPTION_MATCH_DEMO
from ..signatures import CONVERSION_SECTIONS, ExecuteReasoning, MatchOption, build_signature
from .option_matching import find_equal_option, find_nearest_option, format_unlabelled_question, resolve_options
from .solution import Solution, build_solution
from .stage import Stage

EXECUTION_SECTIONS = ("reasoning", "answer")
CONVERT_INSTRUCTIONS = "Restate a mathematics problem in symbols. Do not solve it."
EXECUTE_INSTRUCTIONS = "Solve a mathematics problem step by step, from its statement in symbols."
CONVERT_AND_EXECUTE_INSTRUCTIONS = "Restate a mathematics problem in symbols, then solve it step by step."


def get_step_names(step_numbers: Collection[int]) -> tuple[str, ...]:
    """Return the section names for `step_numbers`, in order. Raise `ValueError` for a number outside 1 to 4."""
    if not set(step_numbers) <= {1, 2, 3, 4}:
        raise ValueError(f"steps must contain only the numbers 1 to 4, got {sorted(step_numbers)}")
    return tuple(name for number, name in enumerate(CONVERSION_SECTIONS, 1) if number in step_numbers)


class CoMAT(ThreadedModule):
    """Convert a problem to symbols, then solve it step by step.

    Args:
        steps: The conversion steps to include, from 1 (definitions), 2 (rules), 3 (facts) and 4 (goal).
        two_stage: Whether conversion and execution are separate model calls. The paper uses one call.
        constrain: Whether to constrain decoding to grammars/comat.lark, which needs a local model or llama.cpp.

    Raises:
        ValueError: `steps` contains a number outside 1 to 4.
    """

    def __init__(self, steps: Collection[int] = (1, 2, 3, 4), two_stage: bool = False, constrain: bool = False) -> None:
        super().__init__()
        self.steps, self.constrain = get_step_names(steps), constrain
        self.two_stage = two_stage and bool(self.steps)
        if self.two_stage:
            self.convert = Stage(build_signature(CONVERT_INSTRUCTIONS, self.steps), constrain)
            self.execute = Stage(build_signature(EXECUTE_INSTRUCTIONS, EXECUTION_SECTIONS, self.steps), constrain)
        else:
            instructions = CONVERT_AND_EXECUTE_INSTRUCTIONS if self.steps else ExecuteReasoning.instructions
            self.solve = Stage(build_signature(instructions, self.steps + EXECUTION_SECTIONS), constrain)
        self.match = Stage(MatchOption, fixed_demos=[OPTION_MATCH_DEMO])

    def forward(self, question: str, options: Options | None = None) -> Solution:
        """Solve `question` and verify the result.

        Args:
            question: The problem statement, which may end with a list of options.
            options: The multiple-choice options, as a list or by letter, if `question` does not list them.

        Returns:
            The `Solution`, with the verifier's report.

        Raises:
            UsageError: `constrain` is set and the model does not support grammars.
            dspy.LMError: A model request failed.
        """
        question, options_by_letter = resolve_options(question, options)
        prompt_question = format_unlabelled_question(question, options_by_letter)
        if not self.two_stage:
            return self.finalize_solution(question, options_by_letter, self.solve(question=prompt_question))
        conversion = self.convert(question=prompt_question)
        execution = self.execute(question=prompt_question, **{step: conversion[step] for step in self.steps})
        return self.finalize_solution(question, options_by_letter, {**conversion, **execution})

    def finalize_solution(self, question: str, options: Mapping[str, str], outputs: Mapping[str, Any]) -> Solution:
        """Return the `Solution` for `outputs`, with its answer matched to one of `options`.

        The model is asked to match the answer only if the verifier finds no equal option.
        """
        should_match = options and (outputs.get("answer") or not outputs.get("cut_off"))
        final_answer = find_answer(format_sections(outputs, EXECUTION_SECTIONS), question) if should_match else None
        option_letter = final_answer and (
            find_equal_option(final_answer.text, options)
            or find_nearest_option(
                self.match(question=format_unlabelled_question(question, options), result=final_answer.text).answer
                or final_answer.text,
                options,
            )
        )
        return build_solution(question, options, outputs, option_letter or None)
