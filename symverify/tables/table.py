"""Read the rows of a file in any supported format, and resolve its columns to fields."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from ..errors import UsageError, get_error_summary
from .cells import FormattedNumber, convert_to_builtin, is_blank
from .columns import ABSENT, ColumnCandidates, filter_possible_paths, find_column_name, get_cell, normalize_column_name
from .files import Record, TableError, detect_file_format, open_bytes, open_text
from .log_schemas import LocatedFields, LogSchema, detect_log_schema
from .option_indices import convert_index_to_letter, infer_index_base, parse_option_index
from .readers.archive import iter_inspect_records, iter_parquet_records
from .readers.json_records import NON_JSON_PREFIXES, JsonDocumentReader, decode_json, iter_jsonl_records
from .readers.non_data_rows import NonDataRowDetector
from .readers.spreadsheet import MAX_HEADER_SEARCH_LINES, DateText, DelimitedReader, iter_workbook_records

ColumnOverrides = Mapping[str, str | Sequence[str]]
"""The column that the user specified for each field. The response field may have multiple columns."""

MISSING_COLUMN_MARKER = "among the columns"
"""The substring that identifies the error of a row with a missing column."""
_MAX_PEEK_CHARS = 1 << 20
_INDEX_BASE_SAMPLE_SIZE = 500
_MAX_CACHED_PLANS = 100


@dataclass(slots=True)
class Row:
    """A record with its columns resolved to fields. `error` is set if it is invalid."""

    location: str
    """The location in the file, such as "line 3"."""
    fields: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    record: Record = field(default=Record("", {}))
    gold: Any = None
    """The gold field, with an option index converted to its letter."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column that each field was read from."""


class TableReader:
    """A reader of one file. The detected properties of the file are set once its first row has been read.

    Each field is read from its column in `column_overrides`, or else from the first available one in
    `column_candidates`. Raises UsageError if `column_overrides` has an unknown field.
    """

    def __init__(
        self,
        column_candidates: ColumnCandidates,
        required_fields: Sequence[str],
        column_overrides: ColumnOverrides | None = None,
        encoding: str | None = None,
    ) -> None:
        self._column_overrides = {
            field_name: [paths] if isinstance(paths, str) else list(paths)
            for field_name, paths in (column_overrides or {}).items()
        }
        if unknown_fields := self._column_overrides.keys() - column_candidates.keys():
            raise UsageError(
                f"unknown field “{min(unknown_fields)}” in columns; expected one of: {', '.join(column_candidates)}"
            )
        overridden_columns = {
            normalize_column_name(path) for paths in self._column_overrides.values() for path in paths
        }
        self._column_candidates = {
            field_name: [path for path in paths if normalize_column_name(path) not in overridden_columns]
            for field_name, paths in column_candidates.items()
        }
        self._required_fields = list(dict.fromkeys([*required_fields, *self._column_overrides]))
        self._lookup_plans: dict[tuple[Any, ...], dict[str, list[Any]]] = {}
        self.encoding = encoding
        self.format = "records"
        """One of "records", "json-lines", "json", "csv", "xlsx", "parquet" and "inspect"."""
        self.log_schema: LogSchema | None = None
        self.columns: dict[str, str] = {}
        """The column that each field was first read from."""
        self.alternate_columns: set[tuple[str, str]] = set()
        """The (field, column) pairs for fields that a later row stores in a different column."""
        self.joined_fields: set[str] = set()
        """The fields that are joined from another table, even if this one has them."""
        self.index_base: int | None = None
        """The index of the first option (0 or 1), if the golds are option indices."""
        self.skipped_rows: list[Row] = []
        """The skipped non-data rows of a spreadsheet. The `error` of each is "totals" or "units"."""
        self.format_reader: DelimitedReader | JsonDocumentReader | None = None
        """The reader of a CSV file or JSON document, which retains the header or wrapper around the rows."""

    def read_file(self, path: Path) -> Iterator[Row]:
        """Yield the rows of the file at `path`. Raises the errors that `translate_io_errors` translates."""
        file_format = detect_file_format(path)
        if file_format in (None, "json", "csv"):
            with open_text(path, self.encoding) as stream:
                yield from self.read_text(stream, delimited=file_format == "csv")
            return
        self.format = file_format or ""
        with open_bytes(path) as binary_stream:
            if file_format == "xlsx":
                yield from self._convert_records(iter_workbook_records(binary_stream, self._describe_header_error))
            else:
                yield from self._convert_records(
                    iter_parquet_records(binary_stream)
                    if file_format == "parquet"
                    else iter_inspect_records(binary_stream)
                )

    def read_text(self, stream: TextIO, initial_lines: Sequence[str] = (), delimited: bool = False) -> Iterator[Row]:
        """Yield the rows of `stream`, detecting CSV, JSON or JSON Lines. Raises TableError if it cannot be parsed.

        `initial_lines` are complete lines that precede `stream`. `delimited` prefers CSV if the format is ambiguous.
        """
        self.encoding = stream.encoding
        head_lines, partial_line = list(initial_lines), ""
        while len(head_lines) < MAX_HEADER_SEARCH_LINES and (line := stream.readline(_MAX_PEEK_CHARS)):
            if (
                len(line) == _MAX_PEEK_CHARS
                and not delimited
                and not "".join(head_lines).strip()
                and line.lstrip()[:1] == "["
            ):
                partial_line = line  # a single-line JSON list is streamed, not loaded whole
                break
            head_lines.append(line if line.endswith(("\n", "\r")) else line + stream.readline())
        content_lines = [line.strip() for line in (*head_lines, partial_line) if line.strip()]
        if not content_lines:
            return
        content_lines = [line for line in content_lines if not line.startswith(NON_JSON_PREFIXES)] or content_lines
        starts_with_bracket = content_lines[0][0] in "[{"
        if not content_lines[0].startswith('{"') and (
            delimited or not (starts_with_bracket or any(map(_is_json_object, content_lines)))
        ):
            self.format, self.format_reader = "csv", DelimitedReader(head_lines, stream, self._describe_header_error)
        elif (
            content_lines[0][0] == "["
            or len(content_lines) == 1
            or (starts_with_bracket and not any(map(_is_json_object, content_lines[:2])))
        ):
            self.format, self.format_reader = (
                "json",
                JsonDocumentReader("".join(head_lines) + partial_line, stream, self._is_record),
            )
        else:
            self.format = "json-lines"
        yield from self._convert_records(
            self.format_reader.iter_records() if self.format_reader else iter_jsonl_records(chain(head_lines, stream))
        )

    def read_records(self, records: Iterable[object]) -> Iterator[Row]:
        """Return an iterator over the rows for in-memory `records`. A record that is not a mapping has `error` set."""
        return self._convert_records(
            Record(f"row {row_number}", convert_to_builtin(cells)) for row_number, cells in enumerate(records, 1)
        )

    def _convert_records(self, records: Iterable[Record]) -> Iterator[Row]:
        rows = self._deduplicate_rows(map(self._convert_record, records))
        return self._convert_option_indices(self._skip_non_data_rows(rows) if self.format in ("csv", "xlsx") else rows)

    def _deduplicate_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        first_repeat_value = ABSENT
        latest_rows_by_key: dict[str, Row] = {}
        for row in rows:
            if self.log_schema and self.log_schema.key_columns and not row.error:
                key_cells = [get_cell(row.record.cells, column) for column in self.log_schema.key_columns]
                latest_rows_by_key[str(key_cells)] = row
                continue
            if self.log_schema and self.log_schema.repeat_column and isinstance(row.record.cells, dict):
                value = row.record.cells.get(self.log_schema.repeat_column)
                if value != (first_repeat_value := value if first_repeat_value is ABSENT else first_repeat_value):
                    continue
            yield row
        yield from latest_rows_by_key.values()

    def _skip_non_data_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        detector = NonDataRowDetector()
        for row in rows:
            if row.record.cells and (row_kind := detector.classify_row(row.record.cells, row.fields)):
                self.skipped_rows.append(Row(row.location, row.fields, row_kind))
                continue
            if row.error and row.record.cells:
                row.error = (
                    f"it has only {len(row.record.cells)} cells" if MISSING_COLUMN_MARKER in row.error else row.error
                )
            else:
                row.error = row.error or _describe_ambiguous_answer(row.fields)
            yield row

    def _convert_option_indices(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Yield `rows` with option indices as letters. The base is inferred once, from the first rows with options."""
        buffered_rows: list[Row] = []
        for row in rows:
            if parse_option_index(row.gold, row.fields.get("options")) is not None:
                buffered_rows = [row, *islice(rows, _INDEX_BASE_SAMPLE_SIZE)]
                break
            yield row
            if not is_blank(row.fields.get("options")) and row.fields["options"] and not is_blank(row.gold):
                break
        pairs = [(row.gold, row.fields.get("options")) for row in buffered_rows]
        try:
            complete_pairs = [(gold, options) for gold, options in pairs if options and not is_blank(gold)]
            self.index_base = infer_index_base(complete_pairs, self.columns.get("options", ""))
        except UsageError as error:
            raise TableError(str(error)) from None
        for row in chain(buffered_rows, rows):
            try:
                row.gold = convert_index_to_letter(row.gold, row.fields.get("options"), self.index_base)
            except UsageError as error:
                row.error = str(error)
            yield row

    def _convert_record(self, record: Record) -> Row:
        if record.error or not isinstance(record.cells, dict):
            error = record.error or "expected an object with named fields"
            return Row(record.location, {}, error, record._replace(cells={}))
        try:
            located_fields = self._locate_fields(record.cells)
        except UsageError as error:
            return Row(record.location, {}, str(error), record)
        columns = {field_name: column for field_name, (column, _) in located_fields.items()}
        if columns != self.columns:
            self.columns = columns | self.columns
            self.alternate_columns |= columns.items() - self.columns.items()
        fields = {field_name: cell for field_name, (_, cell) in located_fields.items()}
        return Row(
            record.location,
            fields,
            self._describe_missing_column(located_fields, record.cells),
            record,
            fields.get("gold"),
            columns,
        )

    def _locate_fields(self, cells: dict[Any, Any]) -> LocatedFields:
        column_names = tuple(cells)
        if column_names not in self._lookup_plans:
            self._lookup_plans = {column_names: self._build_lookup_plan(column_names)} | (
                self._lookup_plans if len(self._lookup_plans) < _MAX_CACHED_PLANS else {}
            )
        schema = "response" in self._column_candidates and detect_log_schema(cells)
        located_fields: LocatedFields = {}
        if schema:
            self.log_schema = schema
            try:
                located_fields = schema.read_fields(cells)
            except (LookupError, TypeError, AttributeError) as error:
                raise UsageError(f"not as in {schema.name} ({get_error_summary(error)})") from None
        for field_name, candidates in self._lookup_plans[column_names].items():
            if schema and field_name not in self._column_overrides:
                continue
            located_fields.pop(field_name, None)
            for path in candidates:
                if isinstance(path, list):
                    if ABSENT not in (grouped_cells := [get_cell(cells, member_path) for member_path in path]):
                        located_fields[field_name] = ", ".join(path), grouped_cells
                elif (cell := get_cell(cells, path)) is not ABSENT:
                    located_fields[field_name] = path, cell
                    break
        return located_fields

    def _build_lookup_plan(self, column_names: Sequence[Any]) -> dict[str, list[Any]]:
        """Return the paths to try for each field in a record with `column_names`. A nested list is one group."""
        plan: dict[str, list[Any]] = {}
        for field_name, default_paths in self._column_candidates.items():
            paths = self._column_overrides.get(field_name, default_paths)
            possible_paths = filter_possible_paths(tuple(paths), tuple(column_names))
            plan[field_name] = [find_column_name(path, column_names) or path for path in possible_paths]
            if field_name in self._column_overrides and len(paths) > 1:
                plan[field_name] = [paths]
            elif field_name == "response" and not possible_paths and field_name not in self._column_overrides:
                plan[field_name] = _find_numbered_columns(default_paths, column_names)
        return plan

    def describe_missing_response(self, row: Row) -> str:
        """Return the error for `row` if it has no response column, and otherwise ""."""
        return self._describe_missing_column(row.fields, row.record.cells, ["response"])

    def _describe_missing_column(
        self, located_fields: Collection[str], column_names: Iterable[object], required_fields: Sequence[str] = ()
    ) -> str:
        for field_name in required_fields or self._required_fields:
            if field_name not in located_fields:
                available_columns = ", ".join(map(str, column_names))[:200]
                expected_columns = ", ".join(self._column_overrides.get(field_name, [field_name]))
                join_hint = ", or join the golds with --golds FILE" * (
                    field_name == "gold" and {"id", "response"} <= set(located_fields)
                )
                repeat_hint = ", which can be repeated" * (field_name == "response")
                return (
                    f"no “{expected_columns}” {MISSING_COLUMN_MARKER} ({available_columns});"
                    f" name it with --{field_name}-column{join_hint}{repeat_hint}"
                )
        return ""

    def _is_record(self, cells: Any) -> bool:
        if not isinstance(cells, dict):
            return False
        plan = self._build_lookup_plan(tuple(cells))
        return bool(detect_log_schema(cells)) or all(plan[field_name] for field_name in self._required_fields)

    def _describe_header_error(self, column_names: Sequence[str]) -> str:
        plan = self._build_lookup_plan(column_names)
        if detect_log_schema(dict.fromkeys(column_names)):
            return ""
        for paths in plan.values():
            if (
                paths
                and isinstance(paths[0], str)
                and [normalize_column_name(column) for column in column_names].count(normalize_column_name(paths[0]))
                > 1
            ):
                return f"two columns are called “{paths[0]}”; rename one"
        return self._describe_missing_column(
            {field_name: ("", None) for field_name, paths in plan.items() if paths}, column_names
        )


def _describe_ambiguous_answer(fields: Mapping[str, Any]) -> str:
    """Return the error for a gold or response that its cell's format made ambiguous, or "" if there is none."""
    responses = fields.get("response")
    for cell in (fields.get("gold"), *(responses if isinstance(responses, list) else [responses])):
        if isinstance(cell, DateText):
            return f"the spreadsheet made an answer into the date or time {cell}; format the cell as text"
        if isinstance(cell, FormattedNumber) and cell.is_scaled:
            return f"the number format {cell.number_format} scales the answer {cell}; format the cell as General"
    return ""


def _find_numbered_columns(stems: Sequence[str], column_names: Sequence[Any]) -> list[list[str]]:
    """Return the first group of numbered columns, such as response_1 and response_2, in a list of at most one group."""
    groups = (
        [
            name
            for name in column_names
            if re.fullmatch(rf"{normalize_column_name(stem)}\d+", normalize_column_name(name))
        ]
        for stem in stems
    )
    return list(islice(filter(None, groups), 1))


def _is_json_object(line: str) -> bool:
    try:
        return isinstance(decode_json(line), dict)
    except ValueError:
        return False
