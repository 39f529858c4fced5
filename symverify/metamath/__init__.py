"""MetaMath-LLaMA: a modular model for word problems, trained on the verifier's signal. See docs/training.md."""

from ..errors import require_extra

require_extra("train")

from .config import PRESETS, Config, Network  # noqa: E402
from .generation.inference import Answer, Chain, MetaMath  # noqa: E402
from .training.checkpoint import load  # noqa: E402
from .training.trainer import train  # noqa: E402

__all__ = ["PRESETS", "Answer", "Chain", "Config", "MetaMath", "Network", "load", "train"]
