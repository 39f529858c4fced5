"""Load pretrained weights onto the best available device."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import AutoModelForCausalLM

from ..errors import UsageError, get_error_summary


def select_device() -> torch.device:
    """Return the available accelerator, or the CPU if there is none."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def select_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, else float32. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        has_native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_native_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_native_bfloat16 else torch.float32


def load_pretrained(loader_class: Any, model_name: str, **options: Any) -> Any:
    """Return `loader_class.from_pretrained(model_name, **options)`. Raise a one-line `UsageError` if loading fails."""
    if (Path(model_name).is_absolute() or model_name.startswith(".")) and not Path(model_name).is_dir():
        raise UsageError(f"cannot load the model {model_name}: no such directory")
    try:
        return loader_class.from_pretrained(model_name, **options)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot load the model {model_name}: {get_error_summary(error)}") from None


def load_inference_model(model_name: str) -> Any:
    """Return the language model `model_name` in evaluation mode, sharded across the GPUs if there are several.

    Raises `UsageError` if the model cannot be loaded or does not fit in memory.
    """
    device = select_device()
    is_sharded = device.type == "cuda" and torch.cuda.device_count() > 1
    with translate_memory_errors(f"loading {model_name}", "use a smaller model, or a server with --api-base"):
        if not is_sharded:
            return load_pretrained(AutoModelForCausalLM, model_name, dtype=select_dtype(device)).to(device).eval()
        model = load_pretrained(AutoModelForCausalLM, model_name, dtype=select_dtype(device), device_map="auto")
        if {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()):
            raise MemoryError
    return model.eval()


def get_free_memory_bytes(model: Any) -> int:
    """Return the free memory for `model`: the minimum over its GPUs times their count, or else the available RAM."""
    gpus = {parameter.device for parameter in model.parameters() if parameter.is_cuda}
    if not gpus:
        return int(psutil.virtual_memory().available)
    return len(gpus) * min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus)


class InsufficientMemoryError(UsageError):
    """A memory allocation failed on the CPU or an accelerator."""


@contextmanager
def translate_memory_errors(operation: str, remedy: str) -> Iterator[None]:
    """Convert allocation failures to an `InsufficientMemoryError` whose message names `operation` and `remedy`.

    Only CUDA has a dedicated exception type. The CPU and Apple's GPUs raise `RuntimeError`, so its message is matched.
    """
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        has_memory_message = any(phrase in str(error) for phrase in ("out of memory", "allocate memory"))
        if not (has_memory_message or isinstance(error, MemoryError | torch.OutOfMemoryError)):
            raise
        raise InsufficientMemoryError(f"ran out of memory while {operation}; {remedy}") from None
