"""Decode cell values: text, chats, lists serialised as text, and missing values."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from ..errors import UsageError
from ..limits import MAX_TEXT_CHARS

_ROLE_ALIASES = {"human": "user", "gpt": "assistant", "model": "assistant"}
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
STOP_REASON_PATHS = (
    "finish_reason",
    "finish_reasons",
    "stop_reason",
    "done_reason",
    "cut_off",
    "incomplete_details.reason",
)
"""The paths at which a reply or a row may store the model's stop reason."""
_IS_TRUNCATED_BY_STOP_REASON = {
    **dict.fromkeys(
        "stop eos eos_token end_turn stop_sequence tool_call tool_calls tool_use function_call completed".split(), False
    ),
    **dict.fromkeys(
        "length max_tokens max_output_tokens model_length model_context_window_exceeded repetition "
        "content_filter refusal safety recitation "
        "abort aborted error pause_turn insufficient_system_resource".split(),
        True,
    ),
}
_TRAILING_THINK_TAG = re.compile(r"<think>\s*\Z")
_NUMPY_STRING_ARRAY = re.compile(r"""\[\s*(?:(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*){2,}+\]""")
_QUOTED_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")


class NumericText(str):
    """The text of a decimal that a file stores as a number, with its original digits."""

    __slots__ = ()


class FormattedNumber(NumericText):
    """The text of a workbook's number whose `number_format` changes its meaning, such as "25%" for the `value` 0.25.

    `is_scaled` says that the sheet shows `value` in thousands or millions, so that either number may be meant.
    """

    value: float
    number_format: str
    is_scaled: bool

    def __new__(cls, text: str, value: float = 0, number_format: str = "", is_scaled: bool = False) -> Self:
        self = super().__new__(cls, text)
        self.value, self.number_format, self.is_scaled = value, number_format, is_scaled
        return self


class TruncatedResponse(str):
    """A response that reached a token limit, or that a filter or the server stopped."""

    __slots__ = ()


class ResponseList(list[Any]):
    """Multiple responses to one problem, as opposed to the steps of one response."""


class GoldAlternatives(list[Any]):
    """Alternative golds, any of which is correct, as opposed to the components of one gold."""


def is_missing(cell: Any) -> bool:
    """Return whether `cell` is None, NaN, or pandas' NA or NaT."""
    return cell is None or (isinstance(cell, float) and cell != cell) or type(cell).__name__ in ("NAType", "NaTType")


def is_blank(cell: Any) -> bool:
    """Return whether `cell` is missing or contains only whitespace."""
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def convert_to_builtin(cell: Any) -> Any:
    """Convert a NumPy, pandas or Pydantic `cell` to built-in types recursively, with None for missing values."""
    if isinstance(cell, str):
        return cell
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    elif hasattr(cell, "model_dump"):
        cell = cell.model_dump()
    if isinstance(cell, list | tuple):
        return [convert_to_builtin(item) for item in cell]
    if isinstance(cell, Mapping):
        return {name: convert_to_builtin(item) for name, item in cell.items()}
    return None if is_missing(cell) else cell


def decode_cell(cell: Any) -> Any:
    """Return the list or dict that `cell` serialises in JSON, Python or NumPy syntax, or else `cell` unchanged."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{") and len(cell) <= MAX_TEXT_CHARS:
        text = cell.strip()
        if _NUMPY_STRING_ARRAY.fullmatch(text):  # NumPy omits commas, so Python would concatenate the strings
            text = f"[{', '.join(_QUOTED_STRING.findall(text))}]"
        for parse_literal in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := parse_literal(text), list | dict):
                    return value
    return cell


def parse_options_cell(cell: Any) -> Any:
    """Return the multiple-choice options in `cell`: a list, a dict keyed by letter, or None if it is empty.

    Raises UsageError for any other value.
    """
    if is_blank(cell) or cell in ("null", "None", "nan"):
        return None
    if not isinstance(options := decode_cell(cell), list | dict):
        raise UsageError('the options are not a JSON list, such as ["4", "5"]')
    if isinstance(options, dict) and options.keys() == {"text", "label"}:  # the format of ARC and similar sets
        return dict(zip(options["label"], options["text"], strict=False))
    return options


def normalize_id(cell: Any) -> str:
    """Return the id in `cell` as canonical text, so that 7, 7.0 and "7" are equal. A missing id is ""."""
    return "" if is_missing(cell) else re.sub(r"^(\d+)\.0$", r"\1", str(cell).strip())


def is_chat(cell: Any) -> bool:
    """Return whether `cell` is a list of dicts, as a chat or the content blocks of a message are."""
    return isinstance(cell, list) and all(isinstance(message, dict) for message in cell)


def is_message(cell: Any) -> bool:
    """Return whether `cell` is a chat message in OpenAI's or ShareGPT's format."""
    return isinstance(cell, dict) and ("content" in cell or "role" in cell or cell.keys() >= {"from", "value"})


def get_message_role(message: Mapping[str, Any]) -> str | None:
    """Return the role of `message` under OpenAI's name for it, or None if it has none."""
    role = str(message.get("role") or message.get("from") or "").lower()
    return _ROLE_ALIASES.get(role, role) or None


def get_cell_text(cell: Any, role: str | None = None) -> str | None:
    """Return `cell` as text, or None if it is missing.

    For a chat, return the last message, or None if there is none. With `role`, messages of other roles are skipped.
    """
    if isinstance(cell, str):
        return cell
    if is_message(cell):
        cell = [cell]
    if is_chat(cell):
        messages = (message for message in reversed(cell) if not role or get_message_role(message) in (role, None))
        return next(map(_get_message_text, messages), None)
    return None if is_missing(cell) else str(cell)


def _get_message_text(message: Mapping[str, Any]) -> str:
    """Return the text of `message`, with any reasoning that a parser separated from it restored in <think> tags."""
    content = message.get("content", message.get("value", message.get("prompt")))
    blocks = content if is_chat(content) else [{"text": content}]
    text = "".join(str(block["text"]) for block in blocks or () if not is_missing(block.get("text")))
    reasoning_values = (container.get(name) for container in (message, *(blocks or ())) for name in _REASONING_KEYS)
    reasoning = next((value for value in reasoning_values if value and isinstance(value, str)), None)
    return f"<think>\n{reasoning}\n</think>\n\n{text}" if reasoning else text


def is_truncation_reason(stop_reason: Any, if_unknown: bool = False) -> bool:
    """Return whether `stop_reason` marks an incomplete reply, or `if_unknown` for a reason that is not listed.

    In a saved file an unlisted value may be the stop string that matched, which vLLM writes under `stop_reason`.
    """
    if isinstance(stop_reason, dict):  # SGLang's own API writes {"type": "length", ...}
        stop_reason = stop_reason.get("type")
    if not stop_reason or not isinstance(stop_reason, str):
        return False
    return _IS_TRUNCATED_BY_STOP_REASON.get(stop_reason.lower(), if_unknown)


def get_error_message(body: Any) -> str:
    """Return the error message in `body`, a server's decoded reply, or "" if it holds none.

    OpenAI nests the error under `error`, SGLang's is flat, and FastAPI puts it under `detail`.
    """
    if not isinstance(body, dict):
        return ""
    error = body if body.get("object") == "error" else body.get("error") or (len(body) == 1 and body.get("detail"))
    return str((error.get("message") or error) if isinstance(error, dict) and error else error or "")


def mark_truncation(response: Any, stop_reason: Any) -> Any:
    """Return `response`, as a `TruncatedResponse` if `stop_reason` marks it as incomplete.

    For a `ResponseList`, `stop_reason` is either one reason for all the responses or a list with one for each.
    """
    if isinstance(response, ResponseList):
        stop_reasons = decode_cell(stop_reason)
        stop_reasons = (
            stop_reasons
            if isinstance(stop_reasons, list) and len(stop_reasons) == len(response)
            else [stop_reason] * len(response)
        )
        return ResponseList(map(mark_truncation, response, stop_reasons))
    return TruncatedResponse(response) if isinstance(response, str) and is_truncation_reason(stop_reason) else response


def restore_think_tag(prompt: Any, response: str) -> str:
    """Return `response`, prefixed with <think> if `prompt` ends in that tag, so that unclosed reasoning is detected."""
    return f"<think>{response}" if isinstance(prompt, str) and _TRAILING_THINK_TAG.search(prompt[-40:]) else response
