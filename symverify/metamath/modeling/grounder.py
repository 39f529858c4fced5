"""Semantic grounding: RoBERTa encodes the question, and a dual-attention bridge aligns each symbol with it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..config import Config
from ..data.formulas import Formula, iter_leaves
from ..data.words import Word
from ..networks import (
    build_transformer,
    compute_masked_cross_entropy,
    load_tokenizer,
    make_autocast_context,
    pad_rows,
    select_compute_dtype,
)

_OPERATOR_LABELS = ("", "+", "-", "*", "/")
_MAX_INPUT_TOKENS = 512


class Grounder(nn.Module):
    """Aligns the vectors of the unknown and the quantities with the question's text."""

    def __init__(self, config: Config, device: torch.device) -> None:
        super().__init__()
        self.dtype, self.is_encoder_trainable = select_compute_dtype(config, device), config.tune_encoder
        self.tokenizer = load_tokenizer(config.encoder)
        self.encoder = build_transformer(
            config.encoder, "roberta", device, torch.float32 if self.is_encoder_trainable else self.dtype
        )
        self.encoder.pooler = None
        self.encoder.requires_grad_(self.is_encoder_trainable)
        encoder_width, width = self.encoder.config.hidden_size, config.width
        self.widen, self.narrow = nn.Linear(width, encoder_width), nn.Linear(encoder_width, width)
        self.text_to_symbols = nn.MultiheadAttention(width, config.graph_heads, batch_first=True)
        self.symbols_to_text = nn.MultiheadAttention(width, config.graph_heads, batch_first=True)
        self.from_symbol, self.from_context = (
            nn.Linear(encoder_width, width, bias=False),
            nn.Linear(encoder_width, width),
        )
        self.dropout = nn.Dropout(config.dropout)
        self.uses = nn.Linear(width, len(_OPERATOR_LABELS))

    def forward(
        self, questions: Sequence[str], numbers: Sequence[list[Word]], symbol_states: Tensor, symbol_mask: Tensor
    ) -> Tensor:
        """Return an aligned vector for each symbol (equation 1). Symbol 0 is the unknown; the rest are `numbers`."""
        device = symbol_states.device
        encoded = self.tokenizer(
            [question or " " for question in questions], truncation=True, max_length=_MAX_INPUT_TOKENS
        )
        token_ids, mask = pad_rows(encoded["input_ids"], device)
        self.encoder.train(self.training and self.is_encoder_trainable)
        with make_autocast_context(device, self.dtype):
            context = self.encoder(token_ids, attention_mask=mask).last_hidden_state.float()
        token_indices = [
            [0, *(encoded.char_to_token(row, word.start) or 0 for word in row_numbers)]
            for row, row_numbers in enumerate(numbers)
        ]
        symbol_context = context.take_along_dim(pad_rows(token_indices, device)[0][..., None], 1)
        text_states, queries = self.narrow(context), symbol_states + self.narrow(symbol_context)
        text_states = (
            text_states
            + self.text_to_symbols(text_states, queries, queries, key_padding_mask=~symbol_mask, need_weights=False)[0]
        )
        attended_text = self.symbols_to_text(
            queries, text_states, text_states, key_padding_mask=~mask, need_weights=False
        )[0]
        aligned: Tensor = self.dropout(
            torch.relu(self.from_symbol(self.widen(symbol_states + attended_text)) + self.from_context(symbol_context))
        )
        return aligned

    def compute_loss(
        self, aligned: Tensor, numbers: Sequence[list[Word]], formulas: Sequence["Formula | None"]
    ) -> Tensor:
        """Return the cross-entropy of classifying each quantity as unused, or by the operator applied to it."""
        label_rows = []
        for row_numbers, formula in zip(numbers, formulas, strict=True):
            operators = dict(iter_leaves(formula)) if formula else {}
            label_rows.append(
                [_OPERATOR_LABELS.index(operators.get(str(word.value), "")) for word in row_numbers] if formula else []
            )
        labels, mask = pad_rows(label_rows, aligned.device)
        if not any(label_rows):
            return aligned.new_zeros(())
        return compute_masked_cross_entropy(self.uses(aligned[:, 1 : 1 + labels.shape[1]]), labels, mask)
