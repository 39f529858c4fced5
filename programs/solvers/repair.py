"""Retry a program with the verifier's feedback, starting at the stage that caused the error."""

from collections.abc import Callable
from typing import Any

import dspy

from ..async_support import ThreadedModule
from ..signatures import SECTION_NAMES, ExecuteReasoning, build_signature
from .attempts import Attempt, run_attempt, select_prediction
from .comat import CONVERT_AND_EXECUTE_INSTRUCTIONS, EXECUTE_INSTRUCTIONS, EXECUTION_SECTIONS, CoMAT
from .feedback import collect_feedback, select_feedback
from .module_wrapper import FeedbackAdapter, ProgramCall
from .option_matching import format_unlabelled_question
from .solution import solve_conversion
from .stage import Stage

REPAIR_INSTRUCTIONS = " Avoid the faults under Findings."
_MIN_ACCEPTABLE_SCORE = 0.9


class Repair(ThreadedModule):
    """Call a module again with the verifier's findings, and return the attempt that the verifier selects.

    For `CoMAT`, an error in the reasoning regenerates only the reasoning, and an error in the conversion regenerates
    both. Two fallbacks follow unsuccessful rounds: the solver completes a conversion whose reasoning is still refuted,
    and the model solves the problem once without the conversion, which may be misleading it.

    Args:
        program: Any DSPy module that returns reasoning and an answer. The default is `CoMAT()`.
        rounds: The maximum number of retries with findings.
    """

    def __init__(self, program: dspy.Module | None = None, rounds: int = 1) -> None:
        super().__init__()
        self.program: Any = CoMAT() if program is None else program
        self.rounds = rounds
        if isinstance(self.program, CoMAT):
            steps, constrain = self.program.steps, self.program.constrain
            self.reconvert = Stage(
                build_signature(
                    CONVERT_AND_EXECUTE_INSTRUCTIONS + REPAIR_INSTRUCTIONS, steps + EXECUTION_SECTIONS, ["findings"]
                ),
                constrain,
            )
            self.reexecute = Stage(
                build_signature(EXECUTE_INSTRUCTIONS + REPAIR_INSTRUCTIONS, EXECUTION_SECTIONS, [*steps, "findings"]),
                constrain,
            )
            self.unconverted = Stage(build_signature(ExecuteReasoning.instructions, EXECUTION_SECTIONS), constrain)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the program, and retry while the verifier reports errors.

        Args:
            *args: Forwarded to the program.
            **kwargs: Forwarded to the program.

        Returns:
            The selected attempt's prediction, with `report`, `status` and `risk`.

        Raises:
            dspy.LMError: A model request failed.
            dspy.AdapterParseError: DSPy could not parse the first attempt of a user's module.
        """
        call, is_comat = ProgramCall(args, kwargs), isinstance(self.program, CoMAT)
        question, options = call.question_and_options
        attempts = [run_attempt(lambda: call.invoke_program(self.program), question, options)]
        for _ in range(self.rounds):
            last_attempt = attempts[-1]
            is_repeated = any(
                last_attempt.solution.response == previous.solution.response for previous in attempts[:-1]
            )
            if _is_acceptable(last_attempt) or is_repeated or not (feedback := collect_feedback(last_attempt.solution)):
                break
            try:
                attempts.append(
                    self._retry_failed_stage(question, options, last_attempt, feedback)
                    if is_comat
                    else self._retry_program_with_feedback(call, feedback)
                )
            except dspy.AdapterParseError:  # select among the previous attempts
                break
        if is_comat:
            self._add_fallback_attempts(attempts, question, options)
        return select_prediction(attempts, options)

    def _retry_program_with_feedback(self, call: ProgramCall, feedback: list[tuple[str, str]]) -> Attempt:
        with dspy.context(adapter=FeedbackAdapter(self.program, "\n".join(select_feedback(feedback, SECTION_NAMES)))):
            return run_attempt(lambda: call.invoke_program(self.program), *call.question_and_options)

    def _add_fallback_attempts(self, attempts: list[Attempt], question: str, options: dict[str, str]) -> None:
        last_attempt = attempts[-1]
        needs_solver = last_attempt.solution.report.first_error is not None or last_attempt.solution.answer is None
        if needs_solver and (solver_sections := solve_conversion(last_attempt.solution.sections)):
            attempts.append(
                self._regenerate_sections(
                    question, options, last_attempt, self.program.steps, lambda **_: solver_sections
                )
            )
        if self.program.steps and not any(map(_is_acceptable, attempts)):
            prompt_question = format_unlabelled_question(question, options)
            attempts.append(
                self._regenerate_sections(
                    question, options, last_attempt, (), lambda: self.unconverted(question=prompt_question)
                )
            )

    def _retry_failed_stage(
        self, question: str, options: dict[str, str], last_attempt: Attempt, feedback: list[tuple[str, str]]
    ) -> Attempt:
        steps = self.program.steps
        stage, reused_steps = (self.reconvert, ()) if select_feedback(feedback, steps) else (self.reexecute, steps)
        inputs = {
            "question": format_unlabelled_question(question, options),
            "findings": "\n".join(select_feedback(feedback, SECTION_NAMES)),
        }
        return self._regenerate_sections(
            question, options, last_attempt, reused_steps, lambda **sections: stage(**inputs, **sections)
        )

    def _regenerate_sections(
        self,
        question: str,
        options: dict[str, str],
        last_attempt: Attempt,
        reused_steps: tuple[str, ...],
        generate: Callable[..., Any],
    ) -> Attempt:
        """Return an attempt that copies `reused_steps` from `last_attempt` and gets the rest from `generate`."""
        reused_sections = {step: last_attempt.solution.sections[step] for step in reused_steps}
        new_attempt = run_attempt(
            lambda: self.program.finalize_solution(
                question, options, {**reused_sections, **generate(**reused_sections)}
            ),
            question,
            options,
        )
        reused_calls = [
            call for call in last_attempt.trace if call[0].signature.output_fields.keys() <= reused_sections.keys()
        ]
        return new_attempt._replace(trace=reused_calls + new_attempt.trace)


def _is_acceptable(candidate: Attempt) -> bool:
    report = candidate.solution.report
    return candidate.solution.parsed and not report.refuted and (report.solved or report.score >= _MIN_ACCEPTABLE_SCORE)
