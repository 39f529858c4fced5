"""A DSPy engine for servers that implement OpenAI's chat completions protocol."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Self

from dspy.lm15 import (
    ConfigurationError,
    InvalidRequestError,
    LMRouter,
    OpenAIChatLM,
    ProviderError,
    Request,
    Response,
    RouterConfig,
    ServerError,
    Timeouts,
)

from symverify.tables.cells import get_error_message

from ..adapters.gbnf import convert_lark_to_gbnf
from ..adapters.response_metadata import get_truncation_reason

_PROTOCOL = "openai-chat"
_MAX_COMPLETION_TOKENS_HINT = re.compile(r"(?:use|try) \W?max_completion_tokens", re.IGNORECASE)
_FIRST_HEADING = re.compile(r'^start: (\w+)(?s:.*?)^\1: "(\w+)', re.MULTILINE)


class _ChatClient(OpenAIChatLM):
    def normalize_error(self, status: int, body: str) -> ProviderError:
        """Return the error in `body`, first wrapping it in OpenAI's {"error": ...}, the only format DSPy reads."""
        with suppress(ValueError):
            if (message := get_error_message(payload := json.loads(body))) and "error" not in payload:
                body = json.dumps({"error": {"message": message}})
        return super().normalize_error(status, body)


class OpenAICompatibleEngine:
    """An engine that sends the model name unmodified, and reads no key or address from the environment."""

    supports_grammar = True
    supported_params = frozenset({"response_format"})

    def __init__(self, model_name: str, address: str, api_key: str | None, timeout: float) -> None:
        self.model_name, self.address = model_name, address
        self._limit_field = "max_tokens"  # Ollama ignores max_completion_tokens
        router_config = RouterConfig(
            env={},
            base_urls={_PROTOCOL: address},
            api_keys={_PROTOCOL: api_key or "none"},
            timeouts=Timeouts(read=timeout, write=timeout, pool=timeout),
        )
        transport = LMRouter(router_config).lm(f"{_PROTOCOL}:{model_name}").transport  # DSPy exports no transport class
        self._client = _ChatClient(api_key=api_key or "none", base_url=address, transport=transport)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def complete(self, request: Request) -> Response:
        """Return the response to `request`, switching to `max_completion_tokens` if the server requires it.

        Raise `ServerError` if it has no choices or message, and `ConfigurationError` if the server ignored the grammar.
        """
        limit_field = self._limit_field
        try:
            return self._send_request(request, limit_field)
        except InvalidRequestError as error:
            if limit_field != "max_tokens" or not _MAX_COMPLETION_TOKENS_HINT.search(str(error)):
                raise
        self._limit_field = "max_completion_tokens"
        return self.complete(request)

    def _send_request(self, request: Request, limit_field: str) -> Response:
        extensions = dict(request.config.extensions or {})
        if request.config.max_tokens:
            extensions[limit_field] = request.config.max_tokens
        if grammar := extensions.get("grammar"):
            extensions["grammar"] = convert_lark_to_gbnf(grammar)
        config = replace(request.config, max_tokens=None, extensions=extensions or None)
        response: Response = self._client.complete(replace(request, model=self.model_name, config=config))
        body = response.provider_data or {}
        if not body.get("choices"):
            raise ServerError(get_error_message(body) or "the server's reply has no choices")
        if not body["choices"][0].get("message") and not get_truncation_reason(response):
            raise ServerError("the server's reply has no message")
        heading_match = grammar and not get_truncation_reason(response) and _FIRST_HEADING.search(grammar)
        if heading_match and not (response.text or "").startswith(heading_match[2]):
            raise ConfigurationError("the server ignored the grammar; --constrain needs llama.cpp or an hf: model")
        return response
