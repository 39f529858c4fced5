"""Sampling and verification of the model's chains during training."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ...pipeline.report import Report
from ..data.calculator import ANSWER_PREFIX
from ..data.examples import Example
from ..generation.decoding import decode_chains
from ..generation.inference import verify_chain
from ..modeling.decoding_state import DecodingState
from ..modeling.model import ModularModel

_ANSWER_CACHE_SIZE = 100_000
"""The maximum number of cached answer verdicts. A model tends to repeat a wrong answer in each epoch."""


class SampledChain(NamedTuple):
    """A sampled chain and the verifier's report on it."""

    decoding_state: DecodingState
    report: Report


class ChainSampler:
    """Sample chains from `model` and verify them, accumulating the verification time in `verifier_seconds`."""

    def __init__(self, model: ModularModel) -> None:
        self.model = model
        self.verifier_seconds = 0.0
        self.is_solution = lru_cache(_ANSWER_CACHE_SIZE)(self._is_solution_uncached)

    def sample_chains(self, questions: Sequence[str], max_new_tokens: int) -> list[list[DecodingState]]:
        """Return `config.sampled_chains` decoded chains for each of `questions`.

        No autograd graph is held during sampling, which leaves the memory to the KV cache.
        """
        model, config = self.model, self.model.config
        questions_per_batch = max(1, config.chains_at_once // config.sampled_chains)
        states_by_question: dict[int, list[DecodingState]] = {}
        indices_by_length = sorted(range(len(questions)), key=lambda index: len(questions[index]))
        with model.enter_inference_mode():
            for batch_start in range(0, len(indices_by_length), questions_per_batch):
                batch_indices = indices_by_length[batch_start : batch_start + questions_per_batch]
                encoder_output = model.encode_questions([questions[index] for index in batch_indices])
                state_groups = decode_chains(
                    model, encoder_output, [1.0] * config.sampled_chains, min(max_new_tokens, config.max_tokens)
                )
                states_by_question |= dict(zip(batch_indices, state_groups, strict=True))
        return [states_by_question[index] for index in range(len(questions))]

    def verify_chain(self, chain: str, question: str, gold: str | None = None) -> Report:
        """Return the verifier's report on `chain`, and add the elapsed time to `verifier_seconds`."""
        start_time = time.perf_counter()
        report = verify_chain(chain, question, gold)
        self.verifier_seconds += time.perf_counter() - start_time
        return report

    def _is_solution_uncached(self, answer: str, question: str) -> bool:
        return bool(self.verify_chain(f"{ANSWER_PREFIX} {answer}", question).solved)

    def sample_and_verify_chains(self, examples: Sequence[Example]) -> list[list[SampledChain]]:
        """Return sampled chains for each of `examples`, graded against its gold answer.

        A chain is limited to 1.5 times the token count of the longest target chain.
        """
        if not examples:
            return []
        max_chain_length = max(
            len(self.model.create_decoding_state(0, example.question, example.chain).tokens) for example in examples
        )
        state_groups = self.sample_chains(
            [example.question for example in examples], max_chain_length + max_chain_length // 2
        )
        return [
            [
                SampledChain(decoding_state, self.verify_chain(decoding_state.text, example.question, example.gold))
                for decoding_state in decoding_states
            ]
            for example, decoding_states in zip(examples, state_groups, strict=True)
        ]
