"""Prompt-lookup speculative decoding: propose draft tokens from earlier text in the prompt or the reply.

A forward pass over a few tokens costs little more than a pass over one, and derivations repeat many names and numbers.
A draft token is accepted only if the model samples the same token, so speculation changes no reply.
"""

from array import array

_MAX_SMALL_BATCH_SIZE = 8
_SMALL_BATCH_RULES, _LARGE_BATCH_RULES = ((4, 5), (2, 3), (1, 1)), ((5, 3), (3, 1))
"""Pairs of n-gram length and draft length, tried in order. A large batch has less spare compute for drafts."""


def propose_draft_tokens(tokens: list[int], batch_size: int) -> list[int]:
    """Return the tokens that followed the previous occurrence of the last n-gram of `tokens`, or an empty list."""
    token_array = array("I", tokens)
    token_bytes, item_size = token_array.tobytes(), token_array.itemsize
    for ngram_length, draft_length in _SMALL_BATCH_RULES if batch_size <= _MAX_SMALL_BATCH_SIZE else _LARGE_BATCH_RULES:
        byte_offset = token_bytes.rfind(token_bytes[-ngram_length * item_size :], 0, -item_size)
        if byte_offset >= 0 and byte_offset % item_size == 0:
            draft_start = byte_offset // item_size + ngram_length
            return tokens[draft_start : draft_start + draft_length]
    return []
