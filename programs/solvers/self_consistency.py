"""Self-consistency: sample K solutions and let the verifier select one."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

import dspy

from ..async_support import ThreadedModule
from .attempts import Attempt, run_attempt, select_prediction
from .module_wrapper import ProgramCall, configure_sample


class Sample(ThreadedModule):
    """Generate one greedy solution and `k` - 1 sampled ones, and select an answer by a score-weighted vote.

    Args:
        program: Any DSPy module that returns reasoning and an answer.
        k: The number of solutions.

    Raises:
        ValueError: `k` is less than 1.
    """

    def __init__(self, program: dspy.Module, k: int = 5) -> None:
        super().__init__()
        if k < 1:
            raise ValueError(f"k must be at least 1, got {k}")
        self.program, self.k = program, k

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the program `k` times concurrently.

        Args:
            *args: Forwarded to the program.
            **kwargs: Forwarded to the program.

        Returns:
            The selected sample's prediction, with `report`, `status`, `risk` and `samples`.

        Raises:
            dspy.LMError: A model request failed.
            dspy.AdapterParseError: DSPy could parse none of the samples.
        """
        call = ProgramCall(args, kwargs)
        question, options = call.question_and_options

        def call_program(sample_index: int) -> Any:
            with configure_sample(self.program, sample_index) as program:
                return call.invoke_program(program)

        def run_sample(sample_index: int) -> Attempt:
            return run_attempt(lambda: call_program(sample_index), question, options)

        with ThreadPoolExecutor(self.k) as executor:
            futures = [executor.submit(copy_context().run, run_sample, sample_index) for sample_index in range(self.k)]
        # Skip the samples that DSPy cannot parse, unless all of them failed.
        parsed_futures = [future for future in futures if not isinstance(future.exception(), dspy.AdapterParseError)]
        attempts = [future.result() for future in parsed_futures or futures]
        return select_prediction(attempts, options, are_independent=True)
