"""Create a DSPy language model from a model name."""

import os
from typing import Any
from urllib.parse import urlsplit

import dspy

from symverify.errors import UsageError, get_error_summary

from .local import LocalEngine, MetaMathEngine
from .openai_compatible import OpenAICompatibleEngine
from .remote import RemoteLM, ThreadedLM

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM3-3B"


def language_model(
    name: str = DEFAULT_MODEL,
    api_base: str | None = None,
    *,
    api_key: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    reasoning_effort: str | None = None,
    timeout: float = 900,
    retries: int = 4,
    chains: int = 5,
) -> dspy.LM:
    """Create a DSPy model that runs in this process, at a provider or on an OpenAI-compatible server.

    DSPy's cache is disabled, because it would return the same replies for two different models with one name.

    Args:
        name: "hf:NAME_OR_DIRECTORY", "metamath:DIRECTORY" or DSPy's "provider/name". With `api_base`, the model's name
            on that server.
        api_base: The URL of an OpenAI-compatible server, which is sent no key other than `api_key`.
        api_key: The key for the server or provider.
        max_tokens: The token limit of a reply. The default depends on the model.
        temperature: The sampling temperature. By default each program chooses it.
        reasoning_effort: The reasoning level, such as "none" or "high".
        timeout: The timeout of each remote request, in seconds.
        retries: The maximum number of retries of a failed remote request.
        chains: The number of chains that a MetaMath model samples for each problem.

    Returns:
        The model, for `dspy.configure(lm=)`.

    Raises:
        UsageError: `name` does not say where the model runs, `api_base` is not an HTTP URL, or the model does not
            support a setting.
    """
    if name == DEFAULT_MODEL:  # by default, its chat template enables thousands of reasoning tokens
        reasoning_effort = reasoning_effort or "none"
    settings: dict[str, Any] = {"cache": False, "max_tokens": max_tokens}
    settings |= {"reasoning_effort": reasoning_effort} if reasoning_effort else {}
    scheme, _, location = name.partition(":")
    if scheme in ("hf", "metamath") and location:
        if api_base:
            raise UsageError(f"--api-base cannot be used with the in-process model {name}")
        if scheme == "metamath" and (temperature is not None or reasoning_effort):
            raise UsageError(
                f"{name} supports neither temperature nor reasoning_effort, got {temperature=}, {reasoning_effort=}"
            )
        location = os.path.expanduser(location)
        engine = LocalEngine(location) if scheme == "hf" else MetaMathEngine(location, chains, max_tokens)
        return ThreadedLM(
            f"{scheme}:{location.rstrip('/')}", engine=engine, num_retries=0, temperature=temperature, **settings
        )
    try:
        if api_base:
            if urlsplit(api_base).scheme not in ("http", "https"):
                raise UsageError("--api-base must be an http or https URL, such as http://localhost:8000/v1")
            settings |= {"engine": OpenAICompatibleEngine(name, api_base, api_key, timeout), "model_type": "chat"}
            name = f"openai/{name}"
        elif _has_provider(name):
            settings |= {"timeout": timeout} | ({"api_key": api_key} if api_key else {})
        else:
            raise UsageError(f"model {name} has no known provider: use hf:{name}, PROVIDER/{name} or --api-base")
        lm = RemoteLM(name, redacted_key=api_key, num_retries=retries, **settings)
    except (dspy.LMError, ValueError) as error:
        raise UsageError(get_error_summary(error)) from None
    lm.kwargs["temperature"] = temperature
    return lm


def _has_provider(name: str) -> bool:
    from dspy.clients.backend_selection import resolve
    from dspy.lm15 import UnknownModelError

    try:
        return "/" in name.strip("/") and bool(resolve(dspy.LM(name)))
    except UnknownModelError:
        return False
