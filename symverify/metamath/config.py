"""The model and training settings, and their presets."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from ..errors import UsageError

ROUTED_MODULES = ("parser", "grounder", "theorems", "cell")
"""The modules that the scheduler weights, in the order of its outputs."""
PARTS = ("scheduler", *ROUTED_MODULES, "synthesiser", "verifier")
LEVEL_COUNT = 5
JUDGES = ("verifier", "gold", "vote")
"""The acceptance criteria for self-generated chains in self-training."""

_PROPORTION_SETTINGS = ("dropout", "attention_dropout", "teacher_forcing", "replay", "lead_in")
_ZERO_ALLOWED_SETTINGS = (
    *_PROPORTION_SETTINGS,
    "lora_rank",
    "variants",
    "equations",
    "warmup",
    "weight_decay",
    "level_scaling",
    "check_every",
    "seed",
)
_ALGEBRA_TOKENS = " + | - | =| or |dy/dx|Answer:|Solve |Simplify |Expand |Factorise |Differentiate "


@dataclass(frozen=True)
class Network:
    """A pretrained Transformer or, if `name` is empty, a newly initialised byte-level one.

    Args:
        name: The Hugging Face name or the directory of a pretrained model.
        layers: The layer count. A pretrained model is truncated to its first `layers` layers, unless this is 0.
        width: The hidden size of a new network.
        heads: The attention head count of a new network.
        vocabulary: The vocabulary size of a new network, excluding `pieces`.
        pieces: Strings that a new network encodes as one token each, separated by "|".
    """

    name: str = ""
    layers: int = 0
    width: int = 512
    heads: int = 8
    vocabulary: int = 257
    pieces: str = ""


@dataclass(frozen=True)
class Config:
    """The model and training settings. The defaults are the `paper` preset.

    docs/metamath.md describes each field.

    Raises:
        UsageError: If a setting is out of range, or inconsistent with another setting.
    """

    backbone: Network = Network("meta-llama/Llama-2-7b-hf")
    scheduler: Network = Network("openai-community/gpt2", layers=4)
    encoder: Network = Network("FacebookAI/roberta-base")
    without: tuple[str, ...] = ()
    lora_rank: int = 16
    tune_encoder: bool = True
    width: int = 256
    parser_width: int = 256
    graph_layers: int = 3
    graph_heads: int = 8
    beam: int = 5
    routing_temperature: float = 0.7
    dropout: float = 0.1
    attention_dropout: float = 0.1
    scaled_logits: bool = True

    prose: bool = True
    max_tokens: int = 512
    variants: int = 0
    equations: int = 20_000

    steps: int = 50_000
    warmup: int = 1000
    batch: int = 16
    accumulation: int = 4
    learning_rate: float = 3e-5
    module_rate: float = 3e-5
    encoder_rate: float = 3e-5
    weight_decay: float = 0.01
    muon: bool = False
    mixed_precision: bool = True
    gradient_checkpointing: bool = True
    staged: bool = True
    level_scaling: float = 0.2
    replay: float = 0.5
    teacher_forcing: float = 0.2
    check_every: int = 1
    checked_problems: int = 4
    sampled_chains: int = 5
    sample_every: int = 4
    chains_at_once: int = 80
    judge: str = "verifier"
    lead_in: float = 0.3
    save_every: int = 500
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) in (int, float) and not (
                0 <= value < math.inf and (value or name in _ZERO_ALLOWED_SETTINGS)
            ):
                raise UsageError(
                    f"{name} must be {'0 or more' if name in _ZERO_ALLOWED_SETTINGS else 'above 0'}, not {value}"
                )
            if name in _PROPORTION_SETTINGS and value > 1:
                raise UsageError(f"{name} must be from 0 to 1, not {value}")
            if isinstance(value, Network) and not value.name:
                if min(value.layers, value.width, value.heads) < 1 or value.width % (2 * value.heads):
                    raise UsageError(
                        f"{name}.layers, {name}.width and {name}.heads must be at least 1 for a new network, with "
                        f"width a multiple of 2 * heads; got layers={value.layers}, width={value.width}, "
                        f"heads={value.heads}"
                    )
                if value.vocabulary < Network.vocabulary:
                    raise UsageError(f"{name}.vocabulary must be at least {Network.vocabulary}, not {value.vocabulary}")
        if unknown_parts := set(self.without) - set(PARTS):
            raise UsageError(f"there is no part called {min(unknown_parts)}; the parts are {', '.join(PARTS)}")
        if not self.has_part("synthesiser") and not (self.has_part("parser") and self.has_part("cell")):
            raise UsageError(
                f"without={','.join(self.without)} is invalid: "
                "if the synthesiser is disabled, the parser and the cell are needed to give an answer"
            )
        if self.judge not in (*JUDGES, ""):
            raise UsageError(f"there is no judge called {self.judge}; the judges are {', '.join(JUDGES)}")
        if self.width % self.graph_heads:
            raise UsageError(f"width ({self.width}) must be a multiple of graph_heads ({self.graph_heads})")

    def has_part(self, part: str) -> bool:
        """Return whether `part`, one of `PARTS`, is enabled."""
        return part not in self.without

    @property
    def uses_self_training(self) -> bool:
        """Whether the model trains on its own chains for problems that have no reference solution."""
        return (
            bool(self.judge)
            and self.has_part("synthesiser")
            and (self.judge != "verifier" or self.has_part("verifier"))
        )

    def is_verification_step(self, step: int) -> bool:
        """Return whether the zero-based training step `step` has a second pass and the verifier's losses."""
        return bool(self.check_every) and (step + 1) % self.check_every == 0

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as a JSON-serialisable dictionary."""
        return {**asdict(self), "without": list(self.without)}

    @classmethod
    def from_dict(cls, settings: dict[str, Any]) -> "Config":
        """Return the configuration for `settings`, a result of `to_dict`. Raises UsageError for an invalid value."""
        networks = {field.name: Network(**settings[field.name]) for field in fields(cls) if field.type is Network}
        return cls(**{**settings, **networks, "without": tuple(settings["without"])})

    def apply_overrides(self, assignments: Iterable[str]) -> "Config":
        """Return a copy with `assignments` applied.

        Args:
            assignments: Strings such as "batch=8" or "backbone.layers=6".

        Returns:
            The new configuration.

        Raises:
            UsageError: If a setting does not exist, or its value is invalid.
        """
        settings = self.to_dict()
        for assignment in assignments:
            path, _, value_text = assignment.partition("=")
            section_name, _, name = path.rpartition(".")
            section = settings.get(section_name) if section_name else settings
            if not isinstance(section, dict) or not isinstance(section.get(name), str | int | float):
                raise UsageError(f"there is no setting called {path}")
            section[name] = _parse_setting_value(path, value_text, type(section[name]))
        return self.from_dict(settings)

    def make_lora_baseline(self) -> "Config":
        """Return the baseline configuration: the backbone alone, trained on the same examples in the same order."""
        return replace(self, without=("scheduler", *ROUTED_MODULES, "verifier"), teacher_forcing=1.0)


def _parse_setting_value(name: str, text: str, value_type: type) -> object:
    try:
        return {"true": True, "false": False}[text.lower()] if value_type is bool else value_type(text)
    except (KeyError, ValueError):
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[value_type]
        raise UsageError(f"{name} must be {expected}, not {json.dumps(text)}") from None


PRESETS = {
    "paper": Config(),
    "cpu": Config(
        backbone=Network("HuggingFaceTB/SmolLM2-135M-Instruct"),
        lora_rank=32,
        tune_encoder=False,
        parser_width=128,
        attention_dropout=0.0,
        prose=False,
        max_tokens=96,
        variants=3,
        steps=600,
        warmup=20,
        accumulation=1,
        learning_rate=1.2e-3,
        module_rate=1e-3,
        gradient_checkpointing=False,
        replay=0.8,
        check_every=16,
        sampled_chains=4,
        sample_every=1,
        save_every=50,
    ),
    "scratch": Config(
        backbone=Network(layers=2, width=64, heads=4, pieces=_ALGEBRA_TOKENS),
        without=("cell", "grounder", "parser", "scheduler", "theorems"),
        lora_rank=0,
        attention_dropout=0.0,
        prose=False,
        max_tokens=160,
        steps=2000,
        warmup=30,
        batch=32,
        accumulation=1,
        learning_rate=5e-3,
        weight_decay=0.3,
        muon=True,
        gradient_checkpointing=False,
        staged=False,
        check_every=0,
        sampled_chains=4,
        sample_every=10,
        chains_at_once=512,
    ),
    "tiny": Config(
        backbone=Network(layers=2, width=64, heads=4),
        scheduler=Network(layers=4, width=16, heads=2),
        encoder=Network(layers=1, width=16, heads=2),
        lora_rank=0,
        width=16,
        parser_width=16,
        graph_heads=2,
        attention_dropout=0.0,
        prose=False,
        equations=128,
        steps=20,
        warmup=2,
        batch=4,
        accumulation=1,
        learning_rate=5e-3,
        module_rate=5e-3,
        encoder_rate=1e-3,
        mixed_precision=False,
        gradient_checkpointing=False,
        check_every=5,
        checked_problems=1,
        sampled_chains=3,
        sample_every=1,
        save_every=10,
    ),
}
