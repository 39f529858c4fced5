"""Detect the log schemas of evaluation harnesses and model APIs, and extract the fields of their records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from .cells import (
    STOP_REASON_PATHS,
    GoldAlternatives,
    ResponseList,
    decode_cell,
    get_cell_text,
    get_error_message,
    is_blank,
    is_chat,
    is_message,
    mark_truncation,
    restore_think_tag,
)
from .columns import PROBLEM_TABLE_COLUMNS, find_first_cell
from .files import TableError

LocatedFields = dict[str, tuple[str, Any]]
"""The column and the cell of each field."""


@dataclass(frozen=True, slots=True)
class LogSchema:
    """The record format of one harness or API."""

    name: str
    signature_columns: frozenset[str]
    """The columns that all its records have."""
    read_fields: Callable[[Mapping[str, Any]], LocatedFields]
    """Extracts a record's fields. Raises UsageError if the record holds a failure instead of a response."""
    repeat_column: str = ""
    """A column for each of whose values every response is duplicated. Only rows with the first value are used."""
    key_columns: tuple[str, ...] = ()
    """The columns that identify a record. Of the records with equal values in them, only the last is used."""


def _locate_fields(record: Mapping[str, Any], **paths: str | list[str]) -> LocatedFields:
    lookups = {
        field: find_first_cell(record, [path] if isinstance(path, str) else path) for field, path in paths.items()
    }
    return {field: (column, cell) for field, (column, cell) in lookups.items() if column}


def _read_lm_eval(record: Mapping[str, Any]) -> LocatedFields:
    _, prompt = find_first_cell(record, ["arguments.gen_args_0.arg_0", "arguments.0.0"])
    _, generation_settings = find_first_cell(record, ["arguments.gen_args_0.arg_1", "arguments.0.1"])
    if isinstance(generation_settings, str):
        raise TableError("this task scores choices by their likelihood, so its samples hold no text to grade")
    texts = [text for request in record["resps"] for text in ([request] if isinstance(request, str) else request)]
    targets = decode_cell(record["target"])
    has_alternatives = isinstance(targets, list) and targets and all(isinstance(target, str) for target in targets)
    problem_paths = [*(f"doc.{name}" for name in PROBLEM_TABLE_COLUMNS["problem"]), "arguments.gen_args_0.arg_0"]
    return _locate_fields(record, problem=problem_paths, options=["doc.options", "doc.choices"], id="doc_id") | {
        "response": ("resps", ResponseList(restore_think_tag(prompt, text) for text in texts)),
        "gold": ("target", GoldAlternatives(targets) if has_alternatives else record["target"]),
    }


def _read_inspect(record: Mapping[str, Any]) -> LocatedFields:
    if failure := record.get("error"):
        raise UsageError(f"the sample failed: {failure['message']}")
    target = record["target"]
    return _locate_fields(record, problem="input", options="choices", id="id") | {
        "response": ("output", extract_responses(record["output"])),
        "gold": ("target", GoldAlternatives(target) if isinstance(target, list) else target),
    }


def _read_lighteval(record: Mapping[str, Any]) -> LocatedFields:
    doc, reply = decode_cell(record["doc"]), decode_cell(record["model_response"])
    if not reply["text"]:
        raise TableError("this task scores choices by their likelihood, so its details hold no text to grade")
    gold_choices = [doc["choices"][index] for index in _ensure_list(doc["gold_index"])]
    return _locate_fields(record, problem="doc.query", id="doc.id") | {
        "response": (
            "model_response.text",
            ResponseList(restore_think_tag(reply.get("input"), text) for text in reply["text"]),
        ),
        "gold": ("doc.choices", GoldAlternatives(gold for golds in gold_choices for gold in _ensure_list(golds))),
    }


def _read_openai_batch(record: Mapping[str, Any]) -> LocatedFields:
    _, body = find_first_cell(record, ["response.body"])
    if not body or record["error"]:
        raise UsageError(f"the request failed: {get_error_message(dict(record)) or 'it has no response body'}")
    return {"response": ("response.body", extract_responses(body)), "id": ("custom_id", record["custom_id"])}


def _read_anthropic_batch(record: Mapping[str, Any]) -> LocatedFields:
    result = decode_cell(record["result"])
    if result["type"] != "succeeded":
        raise UsageError(f"the request failed: {find_first_cell(result, ['error.error.message', 'type'])[1]}")
    return {
        "response": ("result.message", extract_responses(result["message"])),
        "id": ("custom_id", record["custom_id"]),
    }


def _read_llama_factory(record: Mapping[str, Any]) -> LocatedFields:
    return _locate_fields(record, response="predict", gold="label", problem="prompt")


def _read_eval_run(record: Mapping[str, Any]) -> LocatedFields:
    return _locate_fields(record, response="response", gold="gold", problem="problem", options="options", id="id")


def _read_verdict(record: Mapping[str, Any]) -> LocatedFields:
    return _locate_fields(record, response="answer", gold="gold", id="id")


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def extract_responses(cell: Any) -> str | ResponseList:
    """Return the response or responses in `cell`: text, a chat, a reply of OpenAI's APIs, or a list of these.

    Raises UsageError if `cell` holds a failed request or an unrecognised object.
    """
    if isinstance(cell, str):
        return cell
    responses: str | ResponseList = mark_truncation(
        _extract_texts(cell), find_first_cell(cell, STOP_REASON_PATHS)[1] if isinstance(cell, dict) else None
    )
    return responses


def _extract_texts(cell: Any) -> str | ResponseList:
    if isinstance(cell, dict) and not is_message(cell):
        if "choices" in cell and not cell["choices"]:
            raise UsageError(f"the request failed: {get_error_message(cell) or 'the reply has no choices'}")
        if not any(map(cell.get, ("choices", "output", "text"))) and (message := get_error_message(cell)):
            raise UsageError(f"the request failed: {message}")
        content_key = next((name for name in ("choices", "message", "output", "body", "text") if name in cell), None)
        if content_key is None:
            raise UsageError("the response is neither text nor a chat; name the text by its path, as in reply.text")
        if content_key == "output" and is_chat(
            cell[content_key]
        ):  # the Responses API lists reasoning and tool calls too
            return get_cell_text([item for item in cell[content_key] if item.get("type") == "message"]) or ""
        return extract_responses(cell[content_key])
    if isinstance(cell, list) and not all(map(is_message, cell)):
        if is_chat(cell) and all("type" in block for block in cell):  # the content blocks of one message
            return get_cell_text({"content": cell}) or ""
        texts = ResponseList(text for item in cell for text in _ensure_list(extract_responses(item)))
        return texts if len(texts) > 1 else texts[0]
    return get_cell_text(cell, "assistant") or ""


_OBJECT_COLUMNS = ("model_response", "response", "result")
VERDICT_SCHEMA = LogSchema(
    "symverify's verdicts", frozenset({"place", "outcome", "answer", "gold", "fingerprint"}), _read_verdict
)
_LOG_SCHEMAS = (
    LogSchema("lm-evaluation-harness's samples", frozenset({"doc_id", "resps", "target"}), _read_lm_eval, "filter"),
    LogSchema("Inspect's log", frozenset({"id", "epoch", "input", "target", "output", "messages"}), _read_inspect),
    LogSchema("lighteval's details", frozenset({"doc", "model_response"}), _read_lighteval),
    LogSchema("OpenAI's batch output", frozenset({"custom_id", "response", "error"}), _read_openai_batch),
    LogSchema("Anthropic's batch output", frozenset({"custom_id", "result"}), _read_anthropic_batch),
    LogSchema("LLaMA-Factory's predictions", frozenset({"prompt", "predict", "label"}), _read_llama_factory),
    LogSchema(
        "a run of symverify eval",
        frozenset({"format_version", "condition", "settings", "parsed"}),
        _read_eval_run,
        key_columns=("condition", "id", "problem", "options", "settings.model"),
    ),
    VERDICT_SCHEMA,
)


def detect_log_schema(record: Mapping[str, Any]) -> LogSchema | None:
    """Return the log schema that `record` matches, or None."""
    schema = next((schema for schema in _LOG_SCHEMAS if schema.signature_columns <= record.keys()), None)
    # A user's table may have the same column names, but has plain text where a harness has an object.
    object_cells = [
        decode_cell(record[name]) for name in _OBJECT_COLUMNS if schema and name in schema.signature_columns
    ]
    return schema if all(isinstance(cell, dict) or is_blank(cell) for cell in object_cells) else None
