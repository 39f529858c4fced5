"""Builders for the three Transformers (pretrained, or new and byte-level), and shared tensor utilities."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import psutil
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor, nn
from transformers.masking_utils import AttentionMaskInterface, eager_mask

from ..errors import UsageError
from ..inference.loading import load_pretrained, select_dtype
from .config import Config, Network

_GROUPED_ATTENTION_NAME = "symverify_grouped"


def _compute_grouped_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **kwargs: Any
) -> tuple[Tensor, None]:
    """Compute attention as two matrix products. PyTorch's fused CPU kernel has a slow backward pass in bfloat16."""
    batch_size, head_count, query_length, head_width = query.shape
    scores = (query.reshape(batch_size, key.shape[1], -1, head_width) @ key.transpose(2, 3)).view(
        batch_size, head_count, query_length, -1
    )
    scores = scores * (kwargs.get("scaling") or head_width**-0.5)
    weights = (scores if mask is None else scores + mask).softmax(-1).to(value.dtype)
    weights = nn.functional.dropout(weights, kwargs.get("dropout", 0.0), module.training)
    attended = weights.view(batch_size, key.shape[1], -1, key.shape[2]) @ value
    return attended.view(batch_size, head_count, query_length, -1).transpose(1, 2), None


transformers.AttentionInterface.register(_GROUPED_ATTENTION_NAME, _compute_grouped_attention)
AttentionMaskInterface.register(_GROUPED_ATTENTION_NAME, eager_mask)


def select_compute_dtype(config: Config, device: torch.device) -> torch.dtype:
    """Return the best dtype for `device` if `config.mixed_precision` is set, and float32 otherwise."""
    return select_dtype(device) if config.mixed_precision else torch.float32


def make_autocast_context(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    """Return an autocast context if `dtype` is bfloat16, and a no-op context otherwise."""
    return torch.autocast(device.type, dtype) if dtype == torch.bfloat16 else nullcontext()


def load_tokenizer(network: Network) -> Any:
    """Return the pretrained tokenizer of `network`, or a byte-level tokenizer if `network.name` is empty."""
    if network.name:
        return load_pretrained(transformers.AutoTokenizer, network.name)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({character: token_id for token_id, character in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer_class: Any = transformers.PreTrainedTokenizerFast
    fast_tokenizer = tokenizer_class(tokenizer_object=tokenizer, eos_token="<end>")
    fast_tokenizer.add_tokens(_list_added_tokens(network))
    return fast_tokenizer


def _list_added_tokens(network: Network) -> list[str]:
    return [token for token in network.pieces.split("|") if token]


def build_transformer(
    network: Network,
    family: str,
    device: torch.device,
    dtype: torch.dtype,
    causal_head: bool = False,
    **config_overrides: Any,
) -> Any:
    """Return the model that `network` describes, pretrained or newly initialised with the architecture `family`.

    `causal_head` adds a language modelling head. Raises UsageError if a pretrained model is incompatible with `family`,
    or if the weights do not fit in the free memory of `device`.
    """
    # oneDNN caches a kernel per input shape. Batches vary in length, so the default capacity uses gigabytes.
    for variable_name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable_name, "96")
    model_class: Any = transformers.AutoModelForCausalLM if causal_head else transformers.AutoModel
    if network.name:
        model_config = load_pretrained(transformers.AutoConfig, network.name)
    else:
        model_config = transformers.AutoConfig.for_model(
            family,
            vocab_size=network.vocabulary + len(_list_added_tokens(network)),
            hidden_size=network.width,
            num_attention_heads=network.heads,
            # Llama's gated layers are 8/3 as wide, in multiples of 256.
            intermediate_size=-(-network.width // 96) * 256 if family == "llama" else 4 * network.width,
            max_position_embeddings=4096 if family == "llama" else 514,
            # The default 0.02 suits wide networks. In narrow ones, attention stays nearly uniform for many steps.
            initializer_range=max(0.02, network.width**-0.5) if family == "llama" else 0.02,
            bos_token_id=None,
            eos_token_id=None,
        )
    if (
        network.name
        and model_config.model_type != family
        and not (causal_head and hasattr(model_config, "num_key_value_heads"))
    ):
        raise UsageError(f"{network.name} is a {model_config.model_type} model; expected the {family} family")
    model_config.update(config_overrides | ({"num_hidden_layers": network.layers} if network.layers else {}))
    model_options = {"dtype": dtype, "attn_implementation": _select_attention_implementation(model_config, device)}
    with torch.device("meta"):
        required_bytes = model_class.from_config(model_config, **model_options).num_parameters() * dtype.itemsize
    if required_bytes > (free_bytes := _get_free_bytes(device)):
        raise UsageError(
            f"too little memory: the weights of {network.name or 'the new network'} take "
            f"{required_bytes / 1e9:.1f} GB, and {device} has {free_bytes / 1e9:.1f} GB free; "
            "choose a smaller backbone or the cpu preset"
        )
    if not network.name:
        with device:
            return model_class.from_config(model_config, **model_options)
    with _silence_transformers():
        return load_pretrained(model_class, network.name, config=model_config, **model_options).to(device)


def _select_attention_implementation(model_config: Any, device: torch.device) -> str:
    """Return the attention implementation. Only "eager" applies soft-capping (Gemma 2) and sinks (gpt-oss)."""
    architecture: Any = transformers.MODEL_MAPPING.get(type(model_config), None)
    if getattr(model_config, "attn_logit_softcapping", None) or not getattr(architecture, "_supports_sdpa", False):
        return "eager"
    return _GROUPED_ATTENTION_NAME if device.type == "cpu" else "sdpa"


def _get_free_bytes(device: torch.device) -> int:
    return int(torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available)


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Suppress progress bars and warnings, which would list every layer and head that is deliberately omitted."""
    logging: Any = transformers.logging
    verbosity, had_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()


def copy_to_device(device: torch.device, values: Any, dtype: torch.dtype | None = None) -> Tensor:
    """Return `values` as a tensor on `device`. A blocking copy, or indexing with a list, would synchronise a GPU."""
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=True)


def pad_rows(rows: Sequence[Sequence[int]], device: torch.device, pad_left: bool = False) -> tuple[Tensor, Tensor]:
    """Return `rows` as a zero-padded tensor, and a mask that is false for padding. `pad_left` pads at the start."""
    max_length = max(1, *map(len, rows))
    values = [
        [0] * (max_length - len(row)) + [*row] if pad_left else [*row] + [0] * (max_length - len(row)) for row in rows
    ]
    mask = torch.arange(max_length) < torch.tensor([len(row) for row in rows])[:, None]
    return copy_to_device(device, values), copy_to_device(device, mask.flip(1) if pad_left else mask)


def compute_masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of `states` along dimension 1, over the positions where `mask` is true."""
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def compute_masked_cross_entropy(logits: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    """Return the mean cross-entropy where `mask` is true. Boolean indexing is avoided because it synchronises a GPU."""
    return (nn.functional.cross_entropy(logits.mT, targets, reduction="none") * mask).sum() / mask.sum().clamp(min=1)
