"""The meta-cognitive scheduler: GPT-2's first layers weight the other modules for each step of a chain."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..config import LEVEL_COUNT, ROUTED_MODULES, Config
from ..networks import (
    build_transformer,
    compute_masked_mean,
    copy_to_device,
    load_tokenizer,
    make_autocast_context,
    pad_rows,
    select_compute_dtype,
)

ROUTED_STEP_COUNT = 8
"""The number of steps with their own routing weights. Later steps reuse the last step's weights."""
_MAX_INPUT_TOKENS = 500


class Scheduler(nn.Module):
    """Computes routing logits from a question, its level and its knowledge points."""

    def __init__(self, config: Config, point_count: int, device: torch.device) -> None:
        super().__init__()
        self.dtype, self.temperature = select_compute_dtype(config, device), config.routing_temperature
        self.tokenizer = load_tokenizer(config.scheduler)
        dropouts = dict.fromkeys(("attn_pdrop", "resid_pdrop", "embd_pdrop"), config.attention_dropout)
        self.encoder = build_transformer(config.scheduler, "gpt2", device, torch.float32, causal_head=False, **dropouts)
        self.encoder.requires_grad_(False)
        self.unfreeze_layers(LEVEL_COUNT)
        width = self.encoder.config.hidden_size
        self.levels, self.points, self.steps = (
            nn.Embedding(size, width) for size in (LEVEL_COUNT, point_count + 1, ROUTED_STEP_COUNT)
        )
        for embedding in (self.levels, self.points, self.steps):
            nn.init.normal_(embedding.weight, std=0.1)
        self.route = nn.Linear(width, len(ROUTED_MODULES))

    def unfreeze_layers(self, stage: int) -> None:
        """Set the trainable layers (equation 8): none up to `stage` 2, then one more per stage, from the top."""
        for depth, layer in enumerate(reversed(self.encoder.h), 1):
            layer.requires_grad_(depth <= stage - 2)

    def forward(self, questions: Sequence[str], levels: Sequence[int], points: Sequence[Sequence[int]]) -> Tensor:
        """Return routing logits of shape (questions, steps, modules), divided by the temperature."""
        device = self.route.weight.device
        token_rows = self.tokenizer(list(questions), truncation=True, max_length=_MAX_INPUT_TOKENS)["input_ids"]
        (token_ids, mask), (point_ids, point_mask) = (
            pad_rows(token_rows, device, pad_left=True),
            pad_rows(points, device),
        )
        level_embedding, point_embedding = (
            self.levels(copy_to_device(device, levels)),
            compute_masked_mean(self.points(point_ids), point_mask),
        )
        step_embeddings = self.steps.weight.expand(len(token_ids), -1, -1)
        inputs = torch.cat(
            [self.encoder.wte(token_ids), level_embedding[:, None], point_embedding[:, None], step_embeddings], 1
        )
        mask = nn.functional.pad(mask, (0, 2 + ROUTED_STEP_COUNT), value=True)
        with make_autocast_context(device, self.dtype):
            states = self.encoder(
                inputs_embeds=inputs,
                attention_mask=mask,
                position_ids=(mask.cumsum(1) - 1).clamp(min=0),
                use_cache=False,
            ).last_hidden_state[:, -ROUTED_STEP_COUNT:]
        # GPT-2's states have a few outlier dimensions, which would saturate the softmax within a few updates.
        logits: Tensor = self.route(nn.functional.normalize(states.float(), dim=-1))
        return logits / self.temperature
