"""Self-training by rejection sampling: the model samples chains, and is trained on those that a judge accepts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

from ...errors import UsageError
from ...grading.clustering import group_answers
from ...grading.grader import grade
from ...pipeline.report import Report
from ..config import Config
from ..data.calculator import ANSWER_PREFIX
from ..data.corpus import Corpus
from ..data.examples import Example
from ..modeling.decoding_state import LINE_PATTERN
from .sampling import ChainSampler


def extract_chain_answer(chain: str) -> str:
    """Return the text after "Answer:" in `chain`, or "" unless that marker occurs once and begins the last line."""
    derivation, marker, answer = chain.partition(ANSWER_PREFIX)
    return (
        answer.strip()
        if marker and derivation[-1:] in ("", "\n") and "\n" not in answer and marker not in answer
        else ""
    )


def is_verified(report: Report, prose: bool) -> bool:
    """Return whether `report` shows a solved task with a derivation, every claim confirmed and no repeated line.

    A line with no claim is allowed only if `prose` is true.
    """
    normalized_lines = ["".join(step.text.split()) for step in report.steps]
    are_claims_confirmed = all(all(step.checks) and (step.checks or prose) for step in report.steps)
    has_derivation = any(step.checks for step in report.steps[:-1]) and len(set(normalized_lines)) == len(
        normalized_lines
    )
    return bool(report.solved) and are_claims_confirmed and has_derivation


def _filter_by_verifier(chains: Sequence[str], example: Example, sampler: ChainSampler) -> Iterator[str]:
    """Yield the verified `chains`. The answer is checked first, since that is faster and rejects most chains."""
    for chain in dict.fromkeys(chains):
        if sampler.is_solution(extract_chain_answer(chain), example.question) and is_verified(
            sampler.verify_chain(chain, example.question), sampler.model.config.prose
        ):
            yield chain


def _filter_by_gold(chains: Sequence[str], example: Example, _: ChainSampler) -> Iterator[str]:
    return (
        chain for chain in dict.fromkeys(chains) if grade(extract_chain_answer(chain), example.gold, example.question)
    )


def _filter_by_majority_vote(chains: Sequence[str], example: Example, sampler: ChainSampler) -> Iterator[str]:
    for group in group_answers([extract_chain_answer(chain) for chain in chains], example.question, None):
        if 2 * len(group) > sampler.model.config.sampled_chains:
            yield chains[min(group)]


_FILTER_BY_JUDGE: dict[str, Callable[[Sequence[str], Example, ChainSampler], Iterator[str]]] = {
    "verifier": _filter_by_verifier,
    "gold": _filter_by_gold,
    "vote": _filter_by_majority_vote,
}


class SelfTrainingBuffer:
    """The labelled examples available so far, by corpus index: worked examples and accepted self-generated chains."""

    def __init__(self, corpus: Corpus, config: Config) -> None:
        self._corpus_examples, self._config = corpus.examples, config
        self.accepted_chains: dict[int, str] = {}
        self._labelled_by_index: dict[int, Example] = {}
        self._labelled_by_level: dict[int, list[Example]] = defaultdict(list)
        for example_index, example in enumerate(corpus.examples):
            if example.chain:
                self._add_labelled_example(example_index, example)

    def _add_labelled_example(self, example_index: int, example: Example) -> None:
        self._labelled_by_index[example_index] = example
        self._labelled_by_level[example.level].append(example)

    def add_chains(self, accepted_chains: Iterable[tuple[int, str]]) -> None:
        """Add each (corpus index, chain) pair of `accepted_chains` as a labelled example."""
        for example_index, chain in accepted_chains:
            self.accepted_chains[example_index] = chain
            self._add_labelled_example(
                example_index,
                replace(self._corpus_examples[example_index], chain=chain, gold=extract_chain_answer(chain)),
            )

    def get_generated_examples(self) -> list[Example]:
        """Return the examples whose chains the model generated, oldest first."""
        return [self._labelled_by_index[example_index] for example_index in self.accepted_chains]

    def get_unsolved_indices(self, example_indices: Iterable[int]) -> list[int]:
        """Return the distinct members of `example_indices` that have no labelled example yet."""
        return [
            example_index
            for example_index in dict.fromkeys(example_indices)
            if example_index not in self._labelled_by_index
        ]

    def sample_accepted_chains(self, example_indices: Sequence[int], sampler: ChainSampler) -> list[tuple[int, str]]:
        """Sample chains, and return (corpus index, most probable accepted chain) for each example that has one."""
        examples, accepted_chains = [self._corpus_examples[example_index] for example_index in example_indices], []
        state_groups = sampler.sample_chains([example.question for example in examples], self._config.max_tokens)
        for example_index, example, decoding_states in zip(example_indices, examples, state_groups, strict=True):
            ranked_states = sorted(decoding_states, key=lambda state: -state.log_confidence / len(state.tokens))
            chains = ["\n".join(LINE_PATTERN.findall(state.text)) for state in ranked_states if state.is_finished]
            if accepted_chain := next(
                _FILTER_BY_JUDGE[self._config.judge](list(filter(extract_chain_answer, chains)), example, sampler), None
            ):
                accepted_chains.append((example_index, accepted_chain))
        return accepted_chains

    def select_examples(self, example_indices: Sequence[int], rng: Random) -> list[Example]:
        """Return a labelled example for each of `example_indices`. Raise `UsageError` if the buffer is empty.

        An unsolved problem is replaced by a random example of the nearest level, to preserve the level proportions.
        """
        if not self._labelled_by_index:
            raise UsageError(
                "the model solved none of its first problems, so self-training has no labelled example; "
                "add problems with worked solutions, or set start (--start) to a trained model"
            )
        return [
            self._labelled_by_index.get(example_index)
            or rng.choice(self._get_nearest_level_examples(self._corpus_examples[example_index].level))
            for example_index in example_indices
        ]

    def _get_nearest_level_examples(self, level: int) -> list[Example]:
        return self._labelled_by_level[
            min(self._labelled_by_level, key=lambda candidate_level: (abs(candidate_level - level), candidate_level))
        ]
