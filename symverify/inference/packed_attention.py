"""One forward pass over concatenated sequences with no padding, so that any sequence can join or leave at any step."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface

from .kv_cache import SequenceCache, SharedPrefix

BATCHABLE_MODEL_TYPES = frozenset(
    """gemma gemma3_text gpt2 gpt_neox granite llama mistral mixtral olmo2 olmo3 phi phi3 qwen2 qwen3 qwen3_moe
    smollm3""".split()
)
"""The architectures whose output is tested for equality with transformers' `generate`."""
_STATIC_ROPE_TYPES = {"default", "linear", "llama3", "yarn"}
"""Other RoPE types depend on the length of the longest sequence in a forward pass."""


class SequenceChunk(NamedTuple):
    """The new tokens of one sequence in a packed forward pass."""

    cache: SequenceCache
    tokens: list[int]
    """The tokens that follow those already in `cache`."""
    logit_count: int
    """The number of trailing tokens whose logits are returned."""


class _PackedBatch:
    """Attention for the chunks of one forward pass. It is memory-bound, so each shared prefix is read once."""

    def __init__(self, chunks: Sequence[SequenceChunk]) -> None:
        self._members_by_prefix: dict[SharedPrefix, list[tuple[int, SequenceCache]]] = defaultdict(list)
        for chunk_index, chunk in enumerate(chunks):
            self._members_by_prefix[chunk.cache.prefix].append((chunk_index, chunk.cache))
        self._token_counts = [len(chunk.tokens) for chunk in chunks]
        self._float32_buffer = torch.empty(0)

    def compute_attention(
        self, layer_index: int, query: torch.Tensor, key_values: torch.Tensor, window_size: int | None
    ) -> torch.Tensor:
        """Return the attention output. Both it and `query` are [key heads, tokens, queries per key head, head_dim]."""
        queries = [chunk_query.flatten(1, 2) for chunk_query in query.split_with_sizes(self._token_counts, 1)]
        chunk_key_values, outputs = key_values.split_with_sizes(self._token_counts, 2), {}
        for prefix, members in self._members_by_prefix.items():
            shared_keys, shared_values = (
                prefix.layer_caches[layer_index] if prefix.length else key_values[:, :, :0].float()
            )
            query_counts = [queries[chunk_index].shape[1] for chunk_index, _ in members]
            prefix_scores = torch.cat([queries[chunk_index] for chunk_index, _ in members], 1) @ shared_keys.mT
            prefix_weights = []
            for (chunk_index, cache), scores in zip(
                members, prefix_scores.split_with_sizes(query_counts, 1), strict=True
            ):
                keys, values = self._convert_to_float32(
                    cache.append_key_values(layer_index, chunk_key_values[chunk_index])
                )
                scores = torch.cat([scores, queries[chunk_index] @ keys.mT], 2)
                attention_weights = _apply_causal_mask(
                    scores, self._token_counts[chunk_index], cache.cached_length, window_size
                ).softmax(2)
                prefix_weights.append(attention_weights[:, :, : prefix.length])
                outputs[chunk_index] = attention_weights[:, :, prefix.length :] @ values
            prefix_outputs = (torch.cat(prefix_weights, 1) @ shared_values).split_with_sizes(query_counts, 1)
            for (chunk_index, _), prefix_output in zip(members, prefix_outputs, strict=True):
                outputs[chunk_index] += prefix_output
        return torch.cat([outputs[chunk_index] for chunk_index in range(len(queries))], 1).view(query.shape)

    def _convert_to_float32(self, key_values: torch.Tensor) -> torch.Tensor:
        """Return `key_values` in float32, whose kernels are faster for a few queries.

        The buffer is reused, because allocating one on each call would double the cost.
        """
        if key_values.dtype == torch.float32:
            return key_values
        if self._float32_buffer.numel() < key_values.numel() or self._float32_buffer.device != key_values.device:
            self._float32_buffer = key_values.new_empty(key_values.numel() * 5 // 4, dtype=torch.float32)
        return self._float32_buffer[: key_values.numel()].view(key_values.shape).copy_(key_values)


def _apply_causal_mask(
    scores: torch.Tensor, token_count: int, cached_length: int, window_size: int | None
) -> torch.Tensor:
    if token_count > 1 or (window_size and cached_length >= window_size):
        attention_mask = scores.new_ones((token_count, cached_length + token_count), dtype=torch.bool).tril(
            cached_length
        )
        attention_mask = attention_mask.triu(cached_length - window_size + 1) if window_size else attention_mask
        scores.view(len(scores), token_count, -1, cached_length + token_count).masked_fill_(
            ~attention_mask[:, None], -torch.inf
        )
    return scores


def _compute_packed_attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, _mask: object, **options: Any
) -> tuple[torch.Tensor, None]:
    _, head_count, token_count, head_dim = query.shape
    scaled_query = query[0].float() * (options.get("scaling") or head_dim**-0.5)
    grouped_query = scaled_query.reshape(key.shape[1], -1, token_count, head_dim).transpose(1, 2)
    output = options["packed"].compute_attention(
        module.layer_idx, grouped_query, torch.cat([key, value]), options.get("sliding_window")
    )
    return output.transpose(0, 1).reshape(1, token_count, head_count, head_dim).to(query.dtype), None


def supports_batching(config: Any) -> bool:
    """Return whether a model with this `config` gives the same reply in a packed or padded batch as it does alone."""
    rope_parameters = getattr(config, "rope_parameters", None) or {}
    rope_by_layer_type = [parameters for parameters in rope_parameters.values() if isinstance(parameters, dict)] or [
        rope_parameters
    ]
    return (
        config.model_type in BATCHABLE_MODEL_TYPES
        and {parameters.get("rope_type", "default") for parameters in rope_by_layer_type} <= _STATIC_ROPE_TYPES
        and not getattr(config, "attn_logit_softcapping", None)
        and not getattr(config, "use_bidirectional_attention", None)
        and not getattr(config, "reorder_and_upcast_attn", None)
    )


def enable_packed_attention(model: Any) -> None:
    """Switch `model` to the attention function that `run_packed_step` requires. This breaks its `generate`."""
    AttentionInterface.register("symverify_packed", _compute_packed_attention)
    model.set_attn_implementation("symverify_packed")


def run_packed_step(model: Any, chunks: Sequence[SequenceChunk]) -> tuple[torch.Tensor, ...]:
    """Run `model` on `chunks`, and return the last `logit_count` rows of logits for each chunk.

    The caller advances each cache's `cached_length` past the tokens that it accepts.
    """
    position_ids = [chunk.cache.cached_length + index for chunk in chunks for index in range(len(chunk.tokens))]
    end_offsets = accumulate(len(chunk.tokens) for chunk in chunks)
    logit_indices = [
        index
        for chunk, end_offset in zip(chunks, end_offsets, strict=True)
        for index in range(end_offset - chunk.logit_count, end_offset)
    ]
    logits: torch.Tensor = model(
        input_ids=torch.tensor([[token for chunk in chunks for token in chunk.tokens]], device=model.device),
        position_ids=torch.tensor([position_ids], device=model.device),
        logits_to_keep=logit_indices,  # a list, since a tensor would be on the wrong GPU of a sharded model
        use_cache=False,
        packed=_PackedBatch(chunks),
    ).logits[0]
    return logits.float().cpu().split_with_sizes([chunk.logit_count for chunk in chunks])
