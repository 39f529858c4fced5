"""Sample the next token of each sequence, constrained by its grammar if it has one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from llguidance import LLMatcher, LLTokenizer
from transformers import TopPLogitsWarper

from ..errors import UsageError


@dataclass(frozen=True, slots=True)
class DecodingConfig:
    """The decoding settings of one request."""

    max_tokens: int = 768
    temperature: float = 0.0
    top_p: float = 1.0
    grammar: str | None = None
    """A grammar in the subset of Lark's syntax that llguidance supports."""
    reasoning_effort: str | None = None
    """The reasoning effort, for a chat template that supports it."""


class TokenSampler:
    """The sampling settings and grammar state of one reply."""

    def __init__(self, config: DecodingConfig, grammar_tokenizer: LLTokenizer | None) -> None:
        self.config, self.matcher = config, None
        if config.grammar and grammar_tokenizer:
            self.matcher = LLMatcher(grammar_tokenizer, LLMatcher.grammar_from_lark(config.grammar), log_level=0)
        if error := self.get_error():
            raise error

    def get_error(self) -> UsageError | None:
        """Return the grammar matcher's error, if any. A matcher that has failed allows only the end token."""
        if self.matcher is None or not self.matcher.is_error():
            return None
        return UsageError(f"the grammar cannot be followed: {self.matcher.get_error().splitlines()[0]}")

    def consume_forced_tokens(self) -> list[int]:
        """Consume and return the tokens that the grammar forces next. They need no separate forward pass."""
        if self.matcher is None:
            return []
        tokens = self.matcher.compute_ff_tokens()
        self.matcher.consume_tokens(tokens)
        return tokens


def sample_tokens(samplers: Sequence[TokenSampler], logits: torch.Tensor, generator: torch.Generator) -> list[int]:
    """Return the next token for each of `samplers`, and advance their grammar matchers.

    `logits` has one row for each sampler, and is on the device of `generator`. Rows with equal sampling settings are
    sampled in one operation.
    """
    matchers = {row: sampler.matcher for row, sampler in enumerate(samplers) if sampler.matcher is not None}
    if matchers:
        biases = bytearray().join(matcher.compute_logit_bias() for matcher in matchers.values())
        allowed_mask = torch.frombuffer(biases, dtype=torch.uint8).to(logits.device).view(len(matchers), -1)
        forbidden_mask = torch.zeros_like(logits, dtype=torch.bool)
        forbidden_mask[list(matchers)] = allowed_mask[:, : logits.shape[1]] == 0
        logits = logits.masked_fill(forbidden_mask, -torch.inf)
    rows_by_settings = defaultdict(list)
    for row, sampler in enumerate(samplers):
        if sampler.config.temperature > 0:
            rows_by_settings[sampler.config.temperature, sampler.config.top_p].append(row)
    token_ids = logits.argmax(-1)
    for (temperature, top_p), rows in rows_by_settings.items():
        scores = logits[rows] / temperature
        if top_p < 1:
            scores = TopPLogitsWarper(top_p)(torch.LongTensor(), cast(torch.FloatTensor, scores))
        token_ids[rows] = torch.multinomial(scores.softmax(-1), 1, generator=generator)[:, 0]
    tokens: list[int] = token_ids.tolist()
    for row, matcher in matchers.items():
        matcher.consume_token(tokens[row])
    return tokens
