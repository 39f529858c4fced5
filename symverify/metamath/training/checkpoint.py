"""The checkpoint directory: versioned metadata and safetensors files. Every file is replaced atomically."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ...errors import UsageError, get_error_summary
from ...inference.loading import select_device
from ...utils.atomic_io import PARTIAL_SUFFIX, write_atomically, write_json
from ..config import Config
from ..generation.inference import MetaMath

FORMAT_VERSION = 2
VERSION_1_SETTINGS = {"scaled_logits": False, "staged": True, "sample_every": 1, "judge": ""}
"""Settings that version 1 lacks, with the values that describe its runs."""
METADATA_FILE, WEIGHTS_FILE, PROGRESS_FILE = "metamath.json", "model.safetensors", "progress.safetensors"
HISTORY_FILE, PLOT_FILE, SAMPLES_FILE = "losses.json", "losses.png", "samples.jsonl"
StepRecord = dict[str, float]
AcceptedChains = list[tuple[int, str]]
"""The (corpus index, chain) pairs that self-training has accepted, oldest first."""


class CheckpointMetadata(NamedTuple):
    """The contents of `metamath.json`. Field names are the stored keys, but `version` is stored as `format_version`."""

    config: Config
    points: list[str]
    data: str
    """A digest of the training examples."""
    processes: int
    start: str = ""
    """A digest of the weights that the run started from, if they were another run's."""
    version: int = FORMAT_VERSION


def write_metadata(checkpoint_directory: Path, metadata: CheckpointMetadata) -> None:
    """Create `checkpoint_directory` if necessary, and write `metadata` to its `metamath.json`."""
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    content = {**metadata._asdict(), "config": metadata.config.to_dict()}
    content = {"format_version": content.pop("version"), **content}
    write_json(checkpoint_directory / METADATA_FILE, content)


def read_metadata(checkpoint_directory: Path) -> CheckpointMetadata:
    """Return the metadata in `checkpoint_directory`, with the settings that version 1 lacks filled in.

    Raise `UsageError` if the file is missing, is corrupt or has an unsupported format version.
    """
    path = checkpoint_directory / METADATA_FILE
    if not path.is_file():
        raise UsageError(f"{checkpoint_directory} is not a MetaMath checkpoint: it has no {METADATA_FILE}")
    try:
        content = json.loads(path.read_text("utf-8"))
        if (version := content.pop("format_version")) not in (1, FORMAT_VERSION):
            raise UsageError(f"{path} has format version {version}, but the latest supported is {FORMAT_VERSION}")
        config = Config.from_dict(content.pop("config") | (VERSION_1_SETTINGS if version == 1 else {}))
        return CheckpointMetadata(config, **content, version=version)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is corrupt: {get_error_summary(error)}") from None


def has_saved_weights(checkpoint_directory: Path) -> bool:
    """Return whether `checkpoint_directory` contains the final or intermediate weights of a run.

    Raise `UsageError` if it is not a directory, or is a non-empty directory that does not belong to a run.
    """
    if checkpoint_directory.exists() and not checkpoint_directory.is_dir():
        raise UsageError(f"{checkpoint_directory} is not a directory")
    if (checkpoint_directory / METADATA_FILE).exists():
        return (checkpoint_directory / PROGRESS_FILE).exists() or (checkpoint_directory / WEIGHTS_FILE).exists()
    if any(path.name != METADATA_FILE + PARTIAL_SUFFIX for path in checkpoint_directory.glob("*")):
        raise UsageError(f"{checkpoint_directory} contains unrelated files; specify a new or empty directory")
    return False


def _get_checkpoint_weights(model: MetaMath) -> dict[str, Tensor]:
    """Return the state dict of `model` without the frozen pretrained weights, which are loaded by model name."""
    config, frozen_prefixes = model.config, []
    if config.backbone.name and config.lora_rank:
        frozen_prefixes.append("synthesiser.backbone.")
    if config.encoder.name and not config.tune_encoder:
        frozen_prefixes.append("grounder.encoder.")
    if config.scheduler.name:
        frozen_prefixes += ["scheduler.encoder.wte.", "scheduler.encoder.wpe."]
    return {
        name: tensor
        for name, tensor in model.state_dict().items()
        if "lora_" in name or not name.startswith(tuple(frozen_prefixes))
    }


def _write_tensors(path: Path, tensors: dict[str, Tensor], file_metadata: dict[str, str] | None = None) -> None:
    # Copy the tensors, because safetensors rejects tied weights.
    cpu_copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    write_atomically(path, lambda partial_path: partial_path.write_bytes(save(cpu_copies, file_metadata)))


def _load_weights(path: Path, model: MetaMath) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Load the weights at `path` into `model`, and return the file's remaining tensors and its header metadata."""
    try:
        open_safetensors: Any = safe_open
        with open_safetensors(path, "pt") as file:
            tensors, file_metadata = file.get_tensors(), file.metadata()
        model.load_state_dict({name: tensors.pop(name) for name in _get_checkpoint_weights(model)}, strict=False)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise UsageError(f"{path} is corrupt or does not match its configuration: {get_error_summary(error)}") from None
    return tensors, file_metadata


def save_progress(
    checkpoint_directory: Path,
    model: MetaMath,
    optimizer: torch.optim.Optimizer,
    history: list[StepRecord],
    accepted_chains: AcceptedChains,
) -> None:
    """Write all the state needed to resume to one file, so that its components always belong to the same step."""
    optimizer_tensors = {
        f"optimiser.{parameter_index}.{name}": tensor
        for parameter_index, parameter_state in optimizer.state_dict()["state"].items()
        for name, tensor in parameter_state.items()
    }
    # Stored as a tensor, because the chains can exceed the size limit of the safetensors header.
    encoded_chains = torch.frombuffer(bytearray(json.dumps(accepted_chains), "ascii"), dtype=torch.uint8)
    _write_tensors(
        checkpoint_directory / PROGRESS_FILE,
        _get_checkpoint_weights(model) | optimizer_tensors | {"kept": encoded_chains},
        {"history": json.dumps(history)},
    )


def load_progress(
    checkpoint_directory: Path, model: MetaMath, optimizer: torch.optim.Optimizer
) -> tuple[list[StepRecord], AcceptedChains]:
    """Restore `model` and `optimizer`, and return the record of each completed step and the accepted chains.

    Raise `UsageError` if the progress file is corrupt or does not match `model`.
    """
    optimizer_tensors, file_metadata = _load_weights(checkpoint_directory / PROGRESS_FILE, model)
    accepted_chains = json.loads(optimizer_tensors.pop("kept").numpy().tobytes()) if "kept" in optimizer_tensors else []
    optimizer_state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in optimizer_tensors.items():
        _, parameter_index, name = key.split(".")
        optimizer_state.setdefault(int(parameter_index), {})[name] = tensor.clone()  # release the file mapping
    optimizer.load_state_dict({**optimizer.state_dict(), "state": optimizer_state})
    return list(json.loads(file_metadata["history"])), accepted_chains


def save_final_weights(checkpoint_directory: Path, model: MetaMath) -> None:
    """Write the final weights of `model`, and delete the progress file."""
    _write_tensors(checkpoint_directory / WEIGHTS_FILE, _get_checkpoint_weights(model))
    (checkpoint_directory / PROGRESS_FILE).unlink(missing_ok=True)


def find_weights_file(checkpoint_directory: Path) -> Path:
    """Return the path of the final weights, or else of the progress file. Raise `UsageError` if neither exists."""
    if not has_saved_weights(checkpoint_directory):
        raise UsageError(f"{checkpoint_directory} has no weights yet; run its training command again")
    return checkpoint_directory / (WEIGHTS_FILE if (checkpoint_directory / WEIGHTS_FILE).exists() else PROGRESS_FILE)


def hash_weights(checkpoint_directory: Path) -> str:
    """Return a truncated SHA-256 digest of the weights file. Raise `UsageError` if there is none."""
    with find_weights_file(checkpoint_directory).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def read_warm_start_config(checkpoint_directory: Path) -> Config:
    """Return the stored settings, adjusted for a warm start: self-training with the verifier from the first step.

    Raise `UsageError` if the metadata cannot be read.
    """
    return replace(read_metadata(checkpoint_directory).config, judge="verifier", lead_in=0.0)


def load_initial_weights(checkpoint_directory: Path, model: MetaMath) -> None:
    """Initialise `model` with the weights in `checkpoint_directory`.

    Raise `UsageError` if the checkpoint cannot be read or has a different architecture.
    """
    stored_config = read_metadata(checkpoint_directory).config
    for setting_name in ("backbone", "lora_rank", "encoder", "scheduler"):
        if getattr(stored_config, setting_name) != getattr(model.config, setting_name):
            raise UsageError(
                f"cannot start from {checkpoint_directory}, whose model differs in {setting_name}: "
                f"stored {getattr(stored_config, setting_name)}, requested {getattr(model.config, setting_name)}"
            )
    _load_weights(find_weights_file(checkpoint_directory), model)


def load(checkpoint_directory: str | os.PathLike[str], device: torch.device | str | None = None) -> MetaMath:
    """Load a model that `train` saved. For an unfinished run, load the most recently saved weights.

    Args:
        checkpoint_directory: The output directory of the run.
        device: The device to load the model on. None selects the best available device.

    Returns:
        The model, in evaluation mode.

    Raises:
        UsageError: If the directory is not a checkpoint, has no weights, is corrupt or has an unsupported format
            version, or if a pretrained model that it names cannot be loaded.
    """
    path = Path(checkpoint_directory).expanduser()
    metadata = read_metadata(path)
    weights_path = find_weights_file(path)
    with torch.random.fork_rng(devices=[]):
        model = MetaMath(metadata.config, metadata.points, torch.device(device or select_device()))
    _load_weights(weights_path, model)
    if model.synthesiser:
        model.synthesiser.merge_adapters()
    return model.eval()
