"""Read records from JSON Lines, and from the structures in which a JSON document can store a table."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TextIO

from ..cells import NumericText
from ..files import Record, TableError

_DECODER = json.JSONDecoder(parse_float=NumericText)
NON_JSON_PREFIXES = ("```", "//", "#")
"""The prefixes of non-JSON lines: the code fences of a pasted reply, and comments."""
_VALUE_SEPARATOR = re.compile(r"(?:[\s,]|(?:```|//|#).*)*+")
_CHUNK_CHARS = 1 << 16
_MAX_VALUE_CHARS = 1 << 30


def decode_json(text: str) -> Any:
    """Return the JSON value in `text`, with decimals as `NumericText`. Raises ValueError if it is invalid."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def iter_jsonl_records(lines: Iterable[str]) -> Iterator[Record]:
    """Yield a record for each JSON line in `lines`. An invalid line gives a record with `error` set."""
    for line_number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith(NON_JSON_PREFIXES):
            try:
                yield Record(f"line {line_number}", decode_json(line), "", line)
            except ValueError as error:
                yield Record(f"line {line_number}", error=f"not JSON: {getattr(error, 'msg', error)}", raw=line)


class JsonDocumentReader:
    """A reader of the JSON text in `head` followed by `stream`. A top-level list is read one item at a time.

    `is_record` tests whether a decoded value has the required columns.
    """

    def __init__(self, head: str, stream: TextIO, is_record: Callable[[Any], bool]) -> None:
        self._buffer, self._offset, self._discarded_line_count = head, 0, 0
        self._stream, self._is_record = stream, is_record
        self.is_list = self._peek_token_start() == "["
        self.wrapper: tuple[dict[str, Any], list[str]] | None = None
        """The object that contains the records, and the keys of its record lists."""
        self.is_single_record = False
        """Whether the whole text is one record, as in a JSON Lines file with one row."""

    def iter_records(self) -> Iterator[Record]:
        """Return an iterator over the records. Raises TableError if the text is not valid JSON."""
        values = self._iter_values()
        if not self.is_list:
            first_entry, second_entry = next(values), next(values, None)
            if not second_entry and len(record_list_keys := self._find_record_lists(first_entry[0])) > 1:
                rows = ((name, *row) for name in record_list_keys for row in enumerate(first_entry[0][name], 1))
                return (Record(f"{name}, item {item_number}", row, subset_name=name) for name, item_number, row in rows)
            if second_entry:
                values = chain([first_entry, second_entry], values)
            else:
                extracted_rows = list(self._extract_rows(first_entry[0]))
                self.is_single_record = len(extracted_rows) == 1 and extracted_rows[0] is first_entry[0]
                values = iter([first_entry]) if self.is_single_record else ((row, None) for row in extracted_rows)
        return (
            Record(f"item {item_number}", value, "", raw_text)
            for item_number, (value, raw_text) in enumerate(values, 1)
        )

    def _iter_values(self) -> Iterator[tuple[Any, str | None]]:
        """Yield each top-level value, or each item of a top-level list, with its source text."""
        is_in_list = False
        while character := self._peek_token_start():
            if character == ("]" if is_in_list else "["):
                is_in_list, self._offset = not is_in_list, self._offset + 1
            else:
                yield self._read_value()
        if is_in_list:
            raise TableError("not JSON: the list is not closed, so the file may be truncated")

    def _peek_token_start(self) -> str:
        """Skip whitespace, commas and comments, and return the next character, or "" at the end of the text."""
        while True:
            separator_match = _VALUE_SEPARATOR.match(self._buffer, self._offset)
            assert separator_match
            if separator_match.end() < len(self._buffer) - 2 or not self._extend_buffer():
                self._offset = separator_match.end()
                return self._buffer[self._offset : self._offset + 1]

    def _read_value(self) -> tuple[Any, str]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._offset)
            except RecursionError:
                raise TableError("not JSON: it is nested too deeply") from None
            except json.JSONDecodeError as error:
                line_number = self._discarded_line_count + error.lineno
                may_be_incomplete = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 20
                if not (may_be_incomplete and self._extend_buffer()):
                    raise TableError(f"not JSON: {error.msg.removesuffix(' at')}, on line {line_number}") from None
            except ValueError as error:
                raise TableError(f"not JSON: {error}") from None
            else:
                start, self._offset = self._offset, end
                return value, self._buffer[start:end]

    def _extend_buffer(self) -> bool:
        """Append a chunk to the buffer, and return False at the end of the stream.

        The chunk size grows geometrically within an incomplete value, so that the value is decoded few times.
        """
        if len(self._buffer) - self._offset > _MAX_VALUE_CHARS:
            raise TableError("a single JSON value exceeds the limit of one gigabyte; save the rows as JSON Lines")
        chunk = self._stream.read(max(_CHUNK_CHARS, 7 * (len(self._buffer) - self._offset)))
        if chunk:
            self._discarded_line_count += self._buffer.count("\n", 0, self._offset)
            self._buffer, self._offset = self._buffer[self._offset :] + chunk, 0
        return bool(chunk)

    def _find_record_lists(self, document: Any) -> list[str]:
        """Return the keys of the record lists in `document`, and store it as `wrapper` if there are any."""
        if not isinstance(document, dict) or self._is_record(document):
            return []
        list_keys = [name for name, rows in document.items() if rows and isinstance(rows, list)]
        list_keys = [name for name in list_keys if isinstance(document[name][0], dict)]
        if record_list_keys := [name for name in list_keys if self._is_record(document[name][0])] or list_keys[:1]:
            self.wrapper = document, record_list_keys
        return record_list_keys

    def _extract_rows(self, document: Any) -> Iterable[Any]:
        if not isinstance(document, dict) or not document:
            return [document]
        values = list(document.values())
        if self._is_record(document):
            return transpose_columns(document) or [document]
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # pandas' "split"
            return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
        if self.wrapper:
            return list(document[self.wrapper[1][0]])
        if self._is_record(values[0]):
            return [{"id": name} | row if isinstance(row, dict) else row for name, row in document.items()]
        if self._is_record({"id": "", "gold": ""}) and not any(isinstance(value, dict) for value in values):
            return [{"id": name, "gold": gold} for name, gold in document.items()]
        return [document]


def transpose_columns(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the rows of `table` if each column is a list or a mapping by index, or else an empty list."""
    columns = list(table.values())
    is_indexed = all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns)
    if is_indexed and (len(columns) > 1 or all(str(index).isdigit() for index in columns[0])):
        return [{name: column[index] for name, column in table.items()} for index in columns[0]]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
    return []
