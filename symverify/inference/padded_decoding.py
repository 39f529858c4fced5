"""Decode a left-padded batch with transformers' `generate`, while the caller selects the tokens."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

_GREEDY_DECODING_OPTIONS = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}
"""Overrides the model's generation config, so that padded and packed decoding select the same tokens."""


def generate_padded(
    model: Any,
    sequences: Sequence[list[int]],
    max_new_tokens: int,
    end_token: int,
    select_tokens: Callable[[torch.Tensor], list[int]],
    should_stop: Callable[[], bool],
) -> None:
    """Run `model` on `sequences` for up to `max_new_tokens` steps.

    At each step, `select_tokens` receives one row of logits for each sequence and returns the next token of each,
    which is `end_token` for a sequence that has finished. Decoding ends early once `should_stop` returns True.
    """

    def pad_left(rows: list[torch.Tensor], padding_value: int) -> torch.Tensor:
        return pad_sequence(rows, batch_first=True, padding_value=padding_value, padding_side="left").to(model.device)

    def force_selected_tokens(_input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        selected_tokens = torch.tensor(select_tokens(scores), device=scores.device)
        return torch.full_like(scores, -torch.inf).scatter_(1, selected_tokens[:, None], 0)

    rows = [torch.tensor(sequence) for sequence in sequences]
    model.generate(
        pad_left(rows, end_token),
        attention_mask=pad_left([torch.ones_like(row) for row in rows], 0),
        max_new_tokens=max_new_tokens,
        eos_token_id=end_token,
        pad_token_id=end_token,
        logits_processor=[force_selected_tokens],
        stopping_criteria=[lambda *_, **__: should_stop()],
        **_GREEDY_DECODING_OPTIONS,
    )
