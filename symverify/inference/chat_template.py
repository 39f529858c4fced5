"""Convert chat messages to token ids with the model's chat template."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

ChatMessages = Sequence[Mapping[str, str]]


def supports_reasoning(tokenizer: Any) -> bool:
    """Return whether the chat template of `tokenizer` has a reasoning mode."""
    return any(marker in str(tokenizer.chat_template).lower() for marker in ("think>", "[think]", "reasoning_effort"))


def encode_chat(tokenizer: Any, chat: ChatMessages, reasoning_effort: str | None = None) -> list[int]:
    """Return the token ids of the prompt for `chat`.

    Templates read either `enable_thinking` or `reasoning_effort`, so both are set from `reasoning_effort`.
    """
    if not tokenizer.chat_template:
        return list(tokenizer("".join(f"{message['content']}\n\n" for message in chat))["input_ids"])
    template_options: dict[str, Any] = {"tokenize": False, "add_generation_prompt": True}
    if reasoning_effort:
        template_options |= {
            "enable_thinking": reasoning_effort != "none",
            "reasoning_effort": "low" if reasoning_effort == "none" else reasoning_effort,
        }
    first_message, *later_messages = chat
    prompt = ""
    with suppress(TemplateError):
        prompt = tokenizer.apply_chat_template(list(chat), **template_options)
    # Gemma 1 and 2 reject a system message, and some templates drop it.
    if first_message["content"].strip() not in prompt:
        if first_message["role"] == "system" and later_messages:
            chat = [
                {**later_messages[0], "content": f"{first_message['content']}\n\n{later_messages[0]['content']}"},
                *later_messages[1:],
            ]
        prompt = tokenizer.apply_chat_template(list(chat), **template_options)
    return list(tokenizer(prompt, add_special_tokens=False)["input_ids"])
