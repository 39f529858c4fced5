"""Run several attempts at one problem and select the best, which is the only one that optimisers see."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dspy

from symverify.evaluation.answer_status import determine_answer_status
from symverify.pipeline.selection import select_report

from ..adapters.response_metadata import ResponseMetadataCallback
from .module_wrapper import extract_sections
from .solution import Solution, build_solution


class Attempt(NamedTuple):
    """One run of a program: its verified solution, its DSPy trace and its return value."""

    solution: Solution
    trace: list[Any]
    prediction: Any
    """The program's return value. For a built-in program, this is `solution`."""


def run_attempt(solve: Callable[[], Any], question: str, options: dict[str, str]) -> Attempt:
    """Call `solve` with an isolated trace, and return an `Attempt` with its result verified against `question`."""
    metadata_callback = ResponseMetadataCallback()
    with dspy.context(trace=[], callbacks=[*dspy.settings.callbacks, metadata_callback]):
        prediction, trace = solve(), dspy.settings.trace
    if isinstance(prediction, Solution):
        return Attempt(prediction, trace, prediction)
    outputs = extract_sections(prediction)
    if truncation_reason := metadata_callback.metadata.get("cut_off", ""):
        outputs |= {"answer": "", "cut_off": truncation_reason}
    # The caller reads the answer field, so an answer that appears only in the reasoning is ignored.
    return Attempt(build_solution(question, options, outputs, answer_field_only="answer" in outputs), trace, prediction)


def select_prediction(attempts: Sequence[Attempt], options: dict[str, str], are_independent: bool = False) -> Any:
    """Return the prediction of the attempt that the verifier selects, with its `status` set.

    Only that attempt's calls are added to the trace, because bootstrapping turns every traced call into a demo. A
    prediction from a user's module keeps its fields unchanged, and receives the metadata as attributes.
    `are_independent` means that `attempts` were sampled independently, so they can verify each other.
    """
    solution, trace, prediction = attempts[
        select_report([candidate.solution.report for candidate in attempts], options or None)
    ]
    if dspy.settings.trace is not None:
        dspy.settings.trace.extend(trace)
        del dspy.settings.trace[: -dspy.settings.max_trace_size or None]
    responses = [candidate.solution.response for candidate in attempts] if are_independent else []
    metadata: dict[str, Any] = {
        "status": determine_answer_status(solution.report, solution.response, responses, options)
    }
    metadata |= {"samples": responses} if are_independent else {}
    if prediction is solution:
        for name, value in metadata.items():
            solution[name] = value
    elif isinstance(prediction, dspy.Example):
        metadata |= {"report": solution.report, "risk": solution.risk}
        vars(prediction).update({name: value for name, value in metadata.items() if name not in prediction})
    return prediction
