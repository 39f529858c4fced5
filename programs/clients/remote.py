"""Remote language models, with each request adapted to the model's capabilities."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import dspy
from dspy.clients.backend_selection import select_backend
from dspy.lm15 import Request, Response

from ..adapters.response_metadata import extract_reasoning, get_truncation_reason
from ..async_support import run_in_thread
from .capabilities import ModelCapabilities, get_model_capabilities

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_MIN_SECRET_LENGTH = 6
_TOKEN_LIMIT_ERROR = re.compile(
    r"max_(?:completion_|output_|new_)?tokens|context (?:length|size|window)", re.IGNORECASE
)
_TEMPERATURE_ERROR = re.compile(
    r"\btemperature\b.*\b(?:support|deprecat|allow|only)|support.*\btemperature\b", re.IGNORECASE
)


class ThreadedLM(dspy.LM):
    """A `dspy.LM` whose `acall` runs the blocking call in a thread."""

    async def acall(self, *args: Any, **settings: Any) -> Any:
        """Run `__call__` in a thread and return its result."""
        return await run_in_thread(self, *args, **settings)

    def dump_state(self) -> Any:
        """Return DSPy's state, or None for a model with a custom engine, which its name alone cannot restore."""
        return super().dump_state() if isinstance(self.engine, str) else None


def get_server_address(lm: dspy.LM) -> str | None:
    """Return the server URL of `lm`, set by argument or by a variable such as OPENAI_BASE_URL, or None."""
    if not isinstance(lm.engine, str):
        return getattr(lm.engine, "address", None)
    client_settings = select_backend(lm).clients
    return client_settings.get("api_base") or client_settings.get("base_url") or None


@dataclass(slots=True)
class _SharedState:
    """State shared between a model and the copies that optimisers make of it."""

    capabilities: ModelCapabilities
    default_token_limit: int | None
    """The automatically chosen token limit, which may be adjusted. None if the user set `max_tokens`."""
    api_key: str | None


class RemoteLM(ThreadedLM):
    """A remote model that updates its capabilities from rejected requests and from replies truncated while reasoning.

    This covers models that DSPy's metadata does not describe. `redacted_key` is removed from error messages.
    """

    def __init__(
        self, model: str, *, redacted_key: str | None = None, max_tokens: int | None = None, **settings: Any
    ) -> None:
        super().__init__(model, **settings)
        capabilities, effort = get_model_capabilities(model), self.kwargs.get("reasoning_effort")
        capabilities = replace(capabilities, uses_reasoning=effort != "none") if effort else capabilities
        self._shared_state = _SharedState(capabilities, None if max_tokens else capabilities.token_limit, redacted_key)
        # Set after construction, because DSPy rejects a limit below 16,000 for OpenAI's reasoning models.
        self.kwargs.pop("max_completion_tokens", None)
        self.kwargs["max_tokens"] = max_tokens or capabilities.token_limit

    def __call__(self, prompt: Request | str | None = None, **settings: Any) -> Any:
        omit_limit = False  # for this request only, since the next prompt may be short enough for the limit
        while True:
            capabilities = self._shared_state.capabilities
            try:
                response = self._send_request(prompt, dict(settings), capabilities, omit_limit)
            except dspy.LMError as error:
                rejection_message = str(error) if isinstance(error, dspy.LMInvalidRequestError) else ""
                if capabilities.supports_temperature and _TEMPERATURE_ERROR.search(rejection_message):
                    self._shared_state.capabilities = replace(
                        self._shared_state.capabilities, supports_temperature=False
                    )
                elif (
                    self._shared_state.default_token_limit
                    and not omit_limit
                    and _TOKEN_LIMIT_ERROR.search(rejection_message)
                ):
                    omit_limit = True
                else:
                    raise self._redact_secrets(error) from None
            else:
                if (
                    omit_limit
                    or capabilities.uses_reasoning
                    or not self._shared_state.default_token_limit
                    or not _is_truncated_while_reasoning(response)
                ):
                    return response
                self._shared_state.capabilities = replace(self._shared_state.capabilities, uses_reasoning=True)

    def _send_request(
        self, prompt: Request | str | None, settings: dict[str, Any], capabilities: ModelCapabilities, omit_limit: bool
    ) -> Any:
        requested_limit = (
            prompt.config.max_tokens if isinstance(prompt, Request) else (self.kwargs | settings).get("max_tokens")
        )
        overrides: dict[str, Any] = {} if capabilities.supports_temperature else {"temperature": None}
        if requested_limit and requested_limit == self._shared_state.default_token_limit:
            overrides["max_tokens"] = None if omit_limit else capabilities.token_limit
        if isinstance(prompt, Request):
            return super().__call__(replace(prompt, config=replace(prompt.config, **overrides)), **settings)
        return super().__call__(prompt, **settings | overrides)

    def _redact_secrets(self, error: dspy.LMError) -> dspy.LMError:
        """Remove secrets from `error` and return it. A server may echo the key, and errors are logged and saved."""
        url, message = urlsplit(get_server_address(self) or ""), str(error)
        secret_values = [
            value for name, value in [*os.environ.items(), *parse_qsl(url.query)] if _SECRET_NAME.search(name)
        ]
        for secret in sorted(
            filter(None, [self._shared_state.api_key, url.password, *secret_values]), key=len, reverse=True
        ):
            message = message.replace(secret, "[hidden]") if len(secret) >= _MIN_SECRET_LENGTH else message
        error.message, error.args = message, (message,)
        return error


def _is_truncated_while_reasoning(response: object) -> bool:
    if not isinstance(response, Response) or get_truncation_reason(response) != "length":
        return False
    return bool(extract_reasoning(response) or response.usage.reasoning_tokens)
