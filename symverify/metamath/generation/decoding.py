"""Batched decoding with a key-value cache."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..modeling.decoding_state import DecodingState
from ..modeling.model import EncoderOutput, ModularModel
from ..networks import copy_to_device

_TOP_K = 40


def decode_chains(
    model: ModularModel,
    encoder_output: EncoderOutput,
    temperatures: Sequence[float],
    max_new_tokens: int,
    generator: torch.Generator | None = None,
) -> list[list[DecodingState]]:
    """Return, for each question in `encoder_output`, one chain per entry of `temperatures`; 0 is greedy.

    Chains with identical tokens so far share a batch row, and finished chains are removed from the batch.
    """
    synthesiser, cache = model.required_synthesiser, model.required_synthesiser.create_cache()
    rows = range(len(encoder_output.questions))
    states = [model.create_decoding_state(row, encoder_output.questions[row]) for row in rows]
    chain_groups = [list(range(len(temperatures))) for _ in rows]
    latest_states = {(state.row, chain_index): state for state in states for chain_index in range(len(temperatures))}
    token_ids, embedding_offsets, mask = model.build_inputs(encoder_output, states, pad_left=True)
    hidden_states, logits = synthesiser(synthesiser.embed_tokens(token_ids) + embedding_offsets, mask=mask, cache=cache)
    vocabulary_size = len(synthesiser.tokenizer)
    for _ in range(max_new_tokens):
        sampled_ids, log_probabilities = _sample_tokens(logits[:, :vocabulary_size], temperatures, generator)
        log_validities = nn.functional.logsigmoid(synthesiser.compute_validity_logits(hidden_states[:, -1])[0]).tolist()
        branches: list[tuple[int, DecodingState, list[int]]] = []
        for batch_index, (state, chain_indices) in enumerate(zip(states, chain_groups, strict=True)):
            chains_by_token: dict[int, list[int]] = {}
            for chain_index in chain_indices:
                chains_by_token.setdefault(
                    state.forced_tokens[0] if state.forced_tokens else sampled_ids[batch_index][chain_index], []
                ).append(chain_index)
            for token_id, group in chains_by_token.items():
                branch = state.copy_with_token(token_id)
                branch.log_confidence += (0 if state.forced_tokens else log_probabilities[batch_index][group[0]]) + (
                    log_validities[batch_index] if state.tokens else 0
                )
                latest_states |= {(state.row, chain_index): branch for chain_index in group}
                if not branch.is_finished:
                    branches.append((batch_index, branch, group))
        if not branches:
            break
        if (parent_indices := [batch_index for batch_index, _, _ in branches]) != list(range(len(states))):
            cache.reorder_cache(parent_tensor := copy_to_device(model.device, parent_indices))
            mask = mask[parent_tensor]
        states, chain_groups = [state for _, state, _ in branches], [group for _, _, group in branches]
        mask = nn.functional.pad(mask, (0, 1), value=True)
        token_embeddings = synthesiser.embed_tokens(
            copy_to_device(model.device, [state.tokens[-1].id for state in states])
        )
        guided_embeddings = token_embeddings + model.compute_guidance(
            encoder_output, [(state, state.tokens[-1].step_index) for state in states]
        )
        hidden_states, logits = synthesiser(guided_embeddings[:, None], mask=mask, cache=cache)
    return [[latest_states[row, chain_index] for chain_index in range(len(temperatures))] for row in rows]


def _sample_tokens(
    logits: Tensor, temperatures: Sequence[float], generator: torch.Generator | None
) -> tuple[list[list[int]], list[list[float]]]:
    """Return a sampled token id for each row and temperature, and the log-probabilities of those tokens."""
    top_log_probabilities, top_ids = (tensor.cpu() for tensor in logits.log_softmax(-1).topk(_TOP_K))
    gumbel_noise = (
        -torch.empty(len(top_log_probabilities), len(temperatures), _TOP_K)
        .exponential_(generator=generator)
        .clamp(min=1e-20)
        .log()
    )
    # Sample with the Gumbel-max trick.
    sampled_indices = (top_log_probabilities[:, None] + gumbel_noise * torch.tensor(temperatures)[:, None]).argmax(-1)
    return top_ids.gather(1, sampled_indices).tolist(), top_log_probabilities.gather(1, sampled_indices).tolist()
