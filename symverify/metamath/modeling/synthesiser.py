"""The answer synthesiser: a Llama-family model with LoRA, and the step-validity and token-verification heads."""

import inspect
import warnings
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers import DynamicCache

from ..config import Config
from ..networks import build_transformer, load_tokenizer, make_autocast_context, select_compute_dtype


class Synthesiser(nn.Module):
    """The language model that generates chains."""

    def __init__(self, config: Config, device: torch.device) -> None:
        super().__init__()
        self.dtype, self.uses_scaled_logits = select_compute_dtype(config, device), config.scaled_logits
        self.tokenizer = load_tokenizer(config.backbone)
        weight_dtype = self.dtype if config.lora_rank else torch.float32
        self.backbone = build_transformer(
            config.backbone, "llama", device, weight_dtype, causal_head=True, attention_dropout=config.attention_dropout
        )
        if config.lora_rank:
            lora_config = LoraConfig(r=config.lora_rank, lora_alpha=2 * config.lora_rank, target_modules="all-linear")
            inject_adapter_in_model(lora_config, self.backbone)
            for weight in self.backbone.parameters():
                if weight.requires_grad:
                    weight.data = weight.data.float()
            for adapter in self._get_lora_layers():
                adapter.cast_input_dtype_enabled = False  # autocast would only cast it back
        if config.gradient_checkpointing:
            # The newer name, activation_checkpointing_enable, does not exist in transformers 5.15.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                self.backbone.gradient_checkpointing_enable({"use_reentrant": False})
        # transformers renamed past_key_values to cache, and `forward` silently ignores an undeclared keyword.
        parameters = inspect.signature(self.backbone.forward).parameters
        self._cache_keyword = "cache" if "cache" in parameters else "past_key_values"
        self.width: int = self.backbone.config.hidden_size
        self.step_head, self.token_head = nn.Linear(self.width, 1), nn.Linear(self.width, 1)
        for head in (self.step_head, self.token_head):
            # Most tokens are valid. A near-constant initial output leaves the ranking of chains unchanged.
            nn.init.normal_(head.weight, std=1e-4)
            nn.init.constant_(head.bias, 2.0)

    def _get_lora_layers(self) -> list[Any]:
        return [module for module in self.backbone.modules() if isinstance(module, LoraLayer)]

    def merge_adapters(self) -> None:
        """Merge the LoRA weights into the backbone. Decoding is then faster, but training is no longer possible."""
        for adapter in self._get_lora_layers():
            adapter.merge()

    def embed_tokens(self, token_ids: Tensor) -> Tensor:
        """Return the backbone's input embeddings for `token_ids`."""
        embeddings: Tensor = self.backbone.get_input_embeddings()(token_ids)
        return embeddings

    def create_cache(self) -> Any:
        """Return an empty key-value cache for the backbone."""
        return DynamicCache(config=self.backbone.config)

    def forward(
        self, embeddings: Tensor, logit_indices: Any = (slice(None), -1), mask: Tensor | None = None, cache: Any = None
    ) -> tuple[Tensor, Tensor]:
        """Return the final hidden states, and the logits at `logit_indices`.

        `logit_indices` is (rows, positions), and defaults to the last position of each row. `mask` is required only for
        left-padded rows. Raises RuntimeError if the backbone ignores `cache`.
        """
        position_ids = None if mask is None else (mask.cumsum(1) - 1).clamp(min=0)[:, -embeddings.shape[1] :]
        output_head, captured = self.backbone.get_output_embeddings(), {}

        def select_positions(_: nn.Module, head_inputs: tuple[Tensor]) -> Tensor:
            captured["states"] = head_inputs[0]
            return head_inputs[0][logit_indices].contiguous()

        # The logits come from the model's own forward pass, since Granite then scales them and Gemma 2 caps them.
        with (
            make_autocast_context(embeddings.device, self.dtype),
            output_head.register_forward_pre_hook(select_positions),
            output_head.register_forward_hook(lambda _, __, output: captured.update(unscaled=output)),
        ):
            scaled_logits = self.backbone(
                inputs_embeds=embeddings.to(self.backbone.get_input_embeddings().weight.dtype),
                attention_mask=mask,
                position_ids=position_ids,
                use_cache=cache is not None,
                **{self._cache_keyword: cache},
            ).logits
        if cache is not None and not cache.get_seq_length():
            raise RuntimeError(f"{type(self.backbone).__name__} ignored the cache passed as {self._cache_keyword}")
        return captured["states"], (scaled_logits if self.uses_scaled_logits else captured["unscaled"]).float()

    def compute_validity_logits(self, hidden_states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the validity logits of each token, and of the step that ends at that token (equation 9)."""
        normalized = nn.functional.layer_norm(hidden_states.float(), hidden_states.shape[-1:]) / 4
        return self.token_head(normalized).squeeze(-1), self.step_head(normalized).squeeze(-1)
