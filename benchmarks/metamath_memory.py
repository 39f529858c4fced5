"""Estimate the memory of the paper preset at full sequence length from its tensor shapes, without a GPU.

The training code runs on fake tensors, which have a shape and no values, and the allocated bytes are summed after each
operation. The estimate excludes allocator overhead, and the parser and theorem engine, which are small and need values.
"""

import weakref
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from common import print_table
from gpu import FULL_SCALE
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from training_cost import KNOWLEDGE_POINTS, build_examples

from symverify.metamath import Config, MetaMath, networks
from symverify.metamath.generation.inference import verify_chain
from symverify.metamath.training.losses import Objective
from symverify.metamath.training.sampling import SampledChain

CPU = torch.device("cpu")


class MemoryTracker(TorchDispatchMode):
    """Track the current and peak bytes of the tensors that are allocated in this context."""

    def __init__(self, existing_tensors: list[torch.Tensor]) -> None:
        super().__init__()
        self.current_bytes = self.peak_bytes = 0
        self._known_storages = weakref.WeakSet(tensor.untyped_storage() for tensor in existing_tensors)

    def _record_release(self, byte_count: int) -> None:
        self.current_bytes -= byte_count

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and (storage := tensor.untyped_storage()) not in self._known_storages:
                self._known_storages.add(storage)
                self.current_bytes += storage.nbytes()
                weakref.finalize(storage, self._record_release, storage.nbytes())
        self.peak_bytes = max(self.peak_bytes, self.current_bytes)
        return result


def measure_training_step(model: MetaMath) -> int:
    """Return the peak bytes of forward and backward on a batch with its second pass and maximum-length samples."""
    config, batch = model.config, build_examples(model.config.batch, model.config.max_tokens)
    chain_text = "1" * (config.max_tokens - 1)
    sample = SampledChain(
        model.create_decoding_state(0, "?" * config.max_tokens, chain_text), verify_chain(chain_text[:9], "?", "1")
    )
    samples = [[sample] * config.sampled_chains] * config.checked_problems
    objective = Objective(model).train()
    model.training = False  # submodules stay in training mode; skips a random draw, which a fake tensor cannot give
    with MemoryTracker([*model.parameters()]) as tracker:
        torch.autograd.backward(sum(objective(batch, True, samples).values()))
    model.zero_grad()
    return tracker.peak_bytes


def measure_sampling(model: MetaMath) -> int:
    """Return the peak bytes of decoding the last token of maximum-length chains after a maximum-length prompt."""
    config, writer, backbone_config = (
        model.config,
        model.required_synthesiser,
        model.required_synthesiser.backbone.config,
    )
    row_count, sequence_length = config.chains_at_once, 2 * config.max_tokens
    with model.enter_inference_mode(), MemoryTracker([*model.parameters()]) as tracker:
        cache, cache_shape = (
            writer.create_cache(),
            (row_count, backbone_config.num_key_value_heads, sequence_length - 1, backbone_config.head_dim),
        )
        for layer_index in range(backbone_config.num_hidden_layers):
            cache.update(*(torch.empty(cache_shape, dtype=writer.dtype) for _ in "kv"), layer_index)
        cache.reorder_cache(torch.arange(row_count))
        writer(
            torch.empty(row_count, 1, writer.width),
            mask=torch.ones(row_count, sequence_length, dtype=torch.bool),
            cache=cache,
        )
    return tracker.peak_bytes


def estimate_memory(config: Config) -> list[str]:
    """Return the formatted memory of the weights and optimiser, a training step, sampling, and the overall peak."""
    with mock.patch.multiple(networks, _get_free_bytes=lambda _: 2**60, select_dtype=lambda _: torch.bfloat16):
        with torch.device("meta"):
            model = MetaMath(replace(config, without=("parser", "theorems")), KNOWLEDGE_POINTS, torch.device("meta"))
        with FakeTensorMode(allow_non_fake_inputs=True):
            for module in model.modules():
                for name, weight in module._parameters.items():
                    if weight is not None:
                        module._parameters[name] = torch.nn.Parameter(
                            torch.empty_like(weight, device=CPU), weight.requires_grad
                        )
                for name, buffer in module._buffers.items():
                    module._buffers[name] = None if buffer is None else torch.empty_like(buffer, device=CPU)
            # A trainable weight also has a gradient, from an earlier batch, and two optimiser moments.
            persistent_bytes = sum(weight.nbytes * (4 if weight.requires_grad else 1) for weight in model.parameters())
            training_bytes, sampling_bytes = measure_training_step(model), measure_sampling(model)
    return [
        f"{byte_count / 1e9:.1f} GB"
        for byte_count in (
            persistent_bytes,
            training_bytes,
            sampling_bytes,
            persistent_bytes + max(training_bytes, sampling_bytes),
        )
    ]


if __name__ == "__main__":
    print_table(
        ["Estimate", "Weights and optimiser", "Training step with sampled chains", "Sampling", "Peak"],
        [
            ["The paper preset", *estimate_memory(FULL_SCALE.training_config)],
            [
                "Without gradient checkpointing",
                *estimate_memory(replace(FULL_SCALE.training_config, gradient_checkpointing=False)),
            ],
        ],
    )
