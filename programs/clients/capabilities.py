"""The request parameters that a model supports, inferred from its name."""

import re
from dataclasses import dataclass
from functools import cache

from dspy.clients.model_metadata import model_info

PAPER_MAX_TOKENS = 3500
REASONING_MAX_TOKENS = 32_000
_MODEL_VENDORS = ("openai", "anthropic", "gemini", "deepseek", "xai")
_OPEN_REASONING_MODEL = re.compile(r"\br1\b|think|reason|qwq|qwen3(?!.*instruct)|gpt-oss|magistral", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ModelCapabilities:
    """A model's temperature support, reasoning support and token limit."""

    supports_temperature: bool
    uses_reasoning: bool
    reasoning_token_limit: int
    """The `max_tokens` to request when the model reasons."""

    @property
    def token_limit(self) -> int:
        """The default `max_tokens` of a request."""
        return self.reasoning_token_limit if self.uses_reasoning else PAPER_MAX_TOKENS


@cache
def get_model_capabilities(model: str) -> ModelCapabilities:
    """Return the capabilities of `model` from DSPy's metadata, looked up by provider and, for a gateway, by vendor."""
    provider, _, name = model.partition("/")
    metadata = model_info(provider, name) | model_info("", model.rpartition("/")[2], namespaces=_MODEL_VENDORS)
    supports_reasoning = bool(metadata.get("supports_reasoning"))
    has_fixed_temperature = metadata.get("supports_sampling_params") is False or (
        supports_reasoning and metadata.get("litellm_provider") in ("openai", "azure")
    )
    max_reasoning_tokens = min(metadata.get("max_output_tokens") or REASONING_MAX_TOKENS, REASONING_MAX_TOKENS)
    return ModelCapabilities(
        not has_fixed_temperature, supports_reasoning or bool(_OPEN_REASONING_MODEL.search(model)), max_reasoning_tokens
    )
