"""Inference: generates `k` chains per question, verifies them and selects one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch

from ...errors import UsageError
from ...extraction.multiple_choice import split_options
from ...pipeline.report import Report
from ...pipeline.selection import select_by_weighted_vote
from ...pipeline.verification import verify
from ..config import ROUTED_MODULES
from ..data.calculator import ANSWER_PREFIX
from ..data.formulas import build_derivation, get_final_result, isolate_unknown, parse_binary_formula
from ..modeling.decoding_state import LINE_PATTERN
from ..modeling.model import ModularModel
from ..modeling.parser import ParseHypothesis
from .decoding import decode_chains
from .multiple_choice import rewrite_answer_as_option

_SAMPLING_TEMPERATURE = 0.7
_MAX_BATCH_QUESTIONS, _MAX_BATCH_CHARACTERS = 48, 10_000


@dataclass(frozen=True)
class Chain:
    """One generated solution, with the verifier's report on it."""

    text: str
    report: Report
    confidence: float
    """The geometric mean, over its tokens, of the model's probability times the verification head's."""
    guessed: bool = False
    """Whether the derivation gave none of the question's options as its answer, so the nearest was assigned."""


@dataclass(frozen=True)
class Answer:
    """The result of `MetaMath.ask` for one question."""

    text: str
    """The selected chain, with one step per line."""
    report: Report
    chains: tuple[Chain, ...]
    routing: tuple[dict[str, float], ...]
    """The scheduler's weights for each line of `text`."""
    prompt_tokens: int
    output_tokens: int
    """The total over all the chains."""


def verify_chain(text: str, question: str, gold: str | None = None) -> Report:
    """Return the verifier's report on the chain `text`, with one step per line."""
    return verify(LINE_PATTERN.findall(text), question, gold, split_options(question)[1] or None)


class MetaMath(ModularModel):
    """The MetaMath-LLaMA model. `load` returns a trained instance."""

    def ask(self, questions: Sequence[str], *, k: int = 5, max_new_tokens: int = 256, seed: int = 0) -> list[Answer]:
        """Generate `k` chains for each question, and select one by a weighted vote.

        Args:
            questions: The question texts, each optionally followed by lettered options.
            k: The number of chains per question. The first is greedy, and the rest are sampled.
            max_new_tokens: The maximum number of tokens in a chain.
            seed: The random seed for sampling.

        Returns:
            One `Answer` per question, in the order of `questions`.

        Raises:
            TypeError: If `questions` is a single string.
            ValueError: If `k` or `max_new_tokens` is less than 1.
            UsageError: If a question does not fit in the backbone's context length.
        """
        if isinstance(questions, str):
            raise TypeError("questions must be a sequence of strings, not a single str")
        if k < 1 or max_new_tokens < 1:
            raise ValueError(f"k and max_new_tokens must be at least 1, got k={k} and max_new_tokens={max_new_tokens}")
        questions = [question.strip().encode(errors="replace").decode() for question in questions]
        answers: dict[int, Answer] = {}
        generator = torch.Generator().manual_seed(seed)
        with self.enter_inference_mode():
            for indices in _iter_batches(questions):
                batch_answers = _generate_answers(
                    self, [questions[index] for index in indices], k, max_new_tokens, generator
                )
                answers.update(zip(indices, batch_answers, strict=True))
        return [answers[index] for index in range(len(questions))]


def _iter_batches(questions: Sequence[str]) -> Iterator[list[int]]:
    """Yield lists of indices into `questions`, grouped by similar question length."""
    batch: list[int] = []
    for index in sorted(range(len(questions)), key=lambda question_index: len(questions[question_index])):
        if batch and (len(batch) == _MAX_BATCH_QUESTIONS or len(batch) * len(questions[index]) > _MAX_BATCH_CHARACTERS):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _generate_answers(
    model: ModularModel, questions: list[str], k: int, max_new_tokens: int, generator: torch.Generator
) -> Iterator[Answer]:
    if model.synthesiser:
        max_prompt_length, context_length = (
            max(len(model.create_decoding_state(0, question).prompt_ids) for question in questions),
            model.required_synthesiser.backbone.config.max_position_embeddings,
        )
        if max_prompt_length >= context_length:
            raise UsageError(
                f"a question has {max_prompt_length:,} tokens; "
                f"it must be shorter than the backbone's context length of {context_length:,}"
            )
    encoder_output = model.encode_questions(questions)
    if model.synthesiser:
        states = decode_chains(
            model, encoder_output, [0.0] + [_SAMPLING_TEMPERATURE] * (k - 1), max_new_tokens, generator
        )
    for row, question in enumerate(questions):
        if model.synthesiser:
            candidates = [(state.text, state.log_confidence / len(state.tokens)) for state in states[row]]
            token_counts = len(states[row][0].prompt_ids), sum(len(state.tokens) for state in states[row])
        else:
            candidates, token_counts = (
                [_derive_chain_from_parse(parse) for parse in encoder_output.parses[row][:k]],
                (0, 0),
            )
        chains_by_text = {text: _finalize_chain(text, question) for text in {text for text, _ in candidates}}
        chains = tuple(
            replace(chains_by_text[text], confidence=math.exp(log_confidence)) for text, log_confidence in candidates
        )
        best_chain, step_weights = _select_best_chain(chains, question), encoder_output.routing_weights[row].tolist()
        routing = tuple(
            {
                name: weight
                for name, weight in zip(ROUTED_MODULES, step_weights[min(step, len(step_weights) - 1)], strict=True)
                if model.config.has_part(name)
            }
            for step in range(len(LINE_PATTERN.findall(best_chain.text)))
        )
        yield Answer(best_chain.text, best_chain.report, chains, routing, *token_counts)


def _finalize_chain(text: str, question: str) -> Chain:
    options = split_options(question)[1]
    text, guessed = (
        rewrite_answer_as_option(text, options) if options else ("\n".join(LINE_PATTERN.findall(text)), False)
    )
    return Chain(text, verify_chain(text, question), 0.0, guessed)


def _derive_chain_from_parse(parse: ParseHypothesis) -> tuple[str, float]:
    """Return the derivation of the parser's formula and its mean log-probability, for a model with no synthesiser."""
    formula = parse_binary_formula(parse.text)
    lines = build_derivation(isolate_unknown(formula)) if formula else None
    text = (
        "\n".join([*lines, f"{ANSWER_PREFIX} {get_final_result(lines)}"]) if lines else f"{ANSWER_PREFIX} {parse.text}"
    )
    return text, parse.log_probability / len(parse.output_ids)


def _select_best_chain(chains: Sequence[Chain], question: str) -> Chain:
    chains = [chain for chain in chains if not chain.guessed] or chains
    weights = [chain.confidence * math.sqrt(chain.report.score) for chain in chains]
    return chains[
        select_by_weighted_vote([chain.report for chain in chains], weights, split_options(question)[1] or None)
    ]
