"""The key-value cache of a sequence. The entries for a common prompt prefix are stored once."""

from dataclasses import dataclass, field

import torch

_EXTRA_CAPACITY_TOKENS = 128
_MIN_SHARED_TOKENS = 32
_MAX_COPIED_TOKENS = 128

LayerCaches = dict[int, torch.Tensor]
"""The keys and values of each layer, by layer index, with shape [2, heads, tokens, head_dim]."""


@dataclass(frozen=True, eq=False)
class SharedPrefix:
    """The keys and values of the first `length` tokens, which several sequences share."""

    length: int = 0
    layer_caches: LayerCaches = field(default_factory=dict)


_EMPTY_PREFIX = SharedPrefix()


@dataclass(eq=False)
class SequenceCache:
    """The `tokens` of a sequence, and the keys and values of the first `cached_length` of them.

    `prefix` holds the shared entries, and `layer_caches` holds those that follow.
    """

    tokens: list[int]
    cached_length: int = 0
    prefix: SharedPrefix = _EMPTY_PREFIX
    layer_caches: LayerCaches = field(default_factory=dict)

    def reuse_common_prefix(self, candidates: list["SequenceCache"]) -> None:
        """Reuse the cache entries of the sequence in `candidates` that has the longest common prefix with this one."""
        common_length, _, donor = max(
            (
                (length := self._count_reusable_tokens(candidate), candidate.prefix.length <= length, candidate)
                for candidate in candidates
            ),
            key=lambda ranking: ranking[:2],
        )
        if common_length < _MIN_SHARED_TOKENS:
            return
        if donor.prefix.length > common_length:
            self.prefix = SharedPrefix(
                common_length,
                {
                    layer_index: key_values[:, :, :common_length]
                    for layer_index, key_values in donor.prefix.layer_caches.items()
                },
            )
        else:
            if not donor.prefix.length or common_length - donor.prefix.length > _MAX_COPIED_TOKENS:
                donor._grow_shared_prefix(common_length)
            # These views have no spare capacity, so `append_key_values` copies them before it writes.
            self.prefix, unshared_length = donor.prefix, common_length - donor.prefix.length
            self.layer_caches = {
                layer_index: key_values[:, :, :unshared_length]
                for layer_index, key_values in donor.layer_caches.items()
            }
        self.cached_length = common_length

    def _count_reusable_tokens(self, donor: "SequenceCache") -> int:
        """Return the length of the common cached prefix. It excludes the last token, whose logits are needed."""
        max_length = min(donor.cached_length, len(self.tokens) - 1)
        return next((index for index in range(max_length) if self.tokens[index] != donor.tokens[index]), max_length)

    def _grow_shared_prefix(self, prefix_length: int) -> None:
        moved_count, shared_layers = prefix_length - self.prefix.length, {}
        for layer_index, key_values in self.layer_caches.items():
            previous_prefix = [self.prefix.layer_caches[layer_index]] if self.prefix.length else []
            shared_layers[layer_index] = torch.cat([*previous_prefix, key_values[:, :, :moved_count].float()], 2)
            self.layer_caches[layer_index] = key_values[:, :, moved_count:].clone()
        self.prefix = SharedPrefix(prefix_length, shared_layers)

    def append_key_values(self, layer_index: int, new_key_values: torch.Tensor) -> torch.Tensor:
        """Store `new_key_values` after the first `cached_length` tokens, and return all entries after the prefix."""
        start, buffer = self.cached_length - self.prefix.length, self.layer_caches.get(layer_index)
        end = start + new_key_values.shape[2]
        if buffer is None or buffer.shape[2] < end:
            resized_buffer = new_key_values.new_empty(
                (*new_key_values.shape[:2], end + _EXTRA_CAPACITY_TOKENS, new_key_values.shape[3])
            )
            if buffer is not None:
                resized_buffer[:, :, :start] = buffer[:, :, :start]
            buffer = self.layer_caches[layer_index] = resized_buffer
        buffer[:, :, start:end] = new_key_values
        return buffer[:, :, :end]
