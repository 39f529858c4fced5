"""Metadata of a model response: its truncation reason and its reasoning text."""

import re
from typing import Any

from dspy.lm15 import Response, ThinkingPart
from dspy.utils.callback import BaseCallback

from symverify.extraction.answer.markers import find_visible_span
from symverify.tables.cells import is_truncation_reason

_REASONING_TAGS = re.compile(r"</?think(?:ing)?>|\[/?THINK\]|<\|\w+\|>")


def get_truncation_reason(response: Response) -> str:
    """Return why `response` is incomplete ("length", "content_filter", "abort" or another server value), or ""."""
    body = response.provider_data or {}
    reason: str | None = response.finish_reason
    if "choices" in body and not body["choices"]:
        reason = "error"
    elif reason in ("stop", "tool_call"):  # DSPy maps unknown reasons to the first, and pause_turn to the second
        reason = body["choices"][0].get("finish_reason") if "choices" in body else body.get("stop_reason")
        reason = reason or body.get("status")
    return str(reason) if is_truncation_reason(reason, if_unknown=True) else ""


def extract_reasoning(response: Response) -> str:
    """Return the reasoning in `response`, from fields such as `reasoning_content` and from tagged spans of its text."""
    text = response.text or ""
    start, end = find_visible_span(text)
    reasoning_parts = [part.text for part in response.message.parts if isinstance(part, ThinkingPart)]
    unclosed_reasoning = "" if text[start:end].strip() else text[end:]
    return _REASONING_TAGS.sub("", "\n".join([*reasoning_parts, text[:start], unclosed_reasoning])).strip()


class ResponseMetadataCallback(BaseCallback):
    """A DSPy callback that records the metadata of the last response, which DSPy's adapters discard."""

    def __init__(self) -> None:
        self.metadata: dict[str, Any] = {}

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        """Store the truncation reason, the reasoning text and any in-process engine's metadata from `outputs`."""
        if isinstance(outputs, Response):
            metadata = {"cut_off": get_truncation_reason(outputs), "thinking": extract_reasoning(outputs)}
            engine_metadata = (outputs.provider_data or {}).get("symverify", {})
            self.metadata = {name: value for name, value in metadata.items() if value} | engine_metadata
