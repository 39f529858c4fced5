"""Read one or more tables as samples: each response with its gold, problem and options."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ..errors import UsageError
from .cells import (
    STOP_REASON_PATHS,
    GoldAlternatives,
    NumericText,
    ResponseList,
    TruncatedResponse,
    decode_cell,
    get_cell_text,
    is_blank,
    mark_truncation,
    parse_options_cell,
    restore_think_tag,
)
from .columns import (
    CHECK_TABLE_COLUMNS,
    GRADE_TABLE_COLUMNS,
    MULTI_RESPONSE_COLUMNS,
    find_first_cell,
    normalize_column_name,
    split_column_path,
)
from .files import get_display_name, translate_io_errors
from .gold_join import GoldIndex
from .join_validation import JOIN_SAMPLE_SIZE
from .log_schemas import VERDICT_SCHEMA, extract_responses
from .readers.json_records import transpose_columns
from .table import MISSING_COLUMN_MARKER, ColumnOverrides, Row, TableReader

TableSource = str | PathLike[str] | Iterable[Any]
"""A path, multiple paths, a data frame, or rows as mappings."""

_HEAD_ROW_COUNT = 20


@dataclass(slots=True)
class Sample:
    """One response with the data needed to grade it. `error` is set if its row is invalid."""

    row: Row
    file_name: str | None = None
    """The name of its file, if there are multiple files."""
    response_number: int | None = None
    """The 1-based number of the response, if its row has multiple responses."""
    error: str = ""
    response: Any = ""
    """The response text. A solution to check may instead be a list of steps."""
    golds: Sequence[Any] = (None,)
    """The alternative golds, any of which is correct."""
    problem: str | None = None
    options: Any = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    """All the cells of its row and of the joined gold's row."""
    stored_verdict: Mapping[str, Any] | None = None
    """The stored verdict, if the table is a verdict file."""

    @property
    def id(self) -> Any:
        return self.row.fields.get("id")

    @property
    def problem_and_options(self) -> tuple[str | None, Any]:
        return self.problem, self.options

    @property
    def is_truncated(self) -> bool:
        return isinstance(self.response, TruncatedResponse)

    @property
    def problem_hash(self) -> str | None:
        """The digest that identifies the problem in a verdict file, which does not store the problem's text."""
        if not self.problem:
            return (self.stored_verdict or {}).get("problem_hash") or None
        text = f"{' '.join(self.problem.split())} {self.options or ''}"
        return "x" + blake2b(text.encode("utf-8", "replace"), digest_size=8).hexdigest()

    @property
    def location(self) -> str:
        return ", ".join(
            filter(
                None,
                [self.file_name, self.row.location, f"response {self.response_number}" * bool(self.response_number)],
            )
        )


class SampleReader:
    """An iterable of the samples in `source`, with golds joined from `golds` if that is given.

    With `as_solutions`, the responses are solutions to check, which need no gold and may be lists of steps.
    `responses` is "optional" if the first rows decide whether there are any, and "ignored" to read only the golds.
    Construction and iteration raise UsageError if a table cannot be read.
    """

    def __init__(
        self,
        source: TableSource,
        golds: TableSource | None = None,
        columns: ColumnOverrides | None = None,
        *,
        as_solutions: bool = False,
        responses: Literal["required", "optional", "ignored"] = "required",
        decimal_comma: bool = False,
        encoding: str | None = None,
    ) -> None:
        column_overrides = {
            "response" if name == "solution" else name: column for name, column in (columns or {}).items()
        }
        self._as_solutions, self._decimal_comma = as_solutions, decimal_comma
        is_response_required = responses == "required" or golds is not None
        self._response_mode = "required" if is_response_required else responses
        self._reads_responses = {"required": True, "ignored": False}.get(self._response_mode)
        """None until the first rows have been read, if responses are optional."""
        self._started_samples: Iterator[Sample] | None = None
        self.has_explicit_id_column = "id" in column_overrides
        self.has_multi_response_column = False
        """Whether a column that can hold multiple responses has been read."""
        self.subset_label: str | None = None
        """The label "sheet" or "subset", after a file with multiple tables has been read."""
        self._golds = None if golds is None else GoldIndex(_normalize_source(golds), column_overrides, encoding)
        if self._golds:
            column_overrides = {name: column for name, column in column_overrides.items() if name in ("response", "id")}
        required_fields = ["response"] if as_solutions or self._golds else ["response", "gold"]
        required_fields = required_fields if is_response_required else ["gold"]
        self._sources = _normalize_source(source)
        self.paths = [table_source for table_source in self._sources if isinstance(table_source, Path)]
        self.input_paths = self.paths + (self._golds.paths if self._golds else [])
        self.tables = [
            TableReader(
                CHECK_TABLE_COLUMNS if as_solutions else GRADE_TABLE_COLUMNS,
                required_fields,
                column_overrides,
                encoding,
            )
            for _ in self._sources
        ]
        self.source_names = [
            get_display_name(table_source) if isinstance(table_source, Path) else "the rows"
            for table_source in self._sources
        ]
        for path in self.paths:  # report a missing file before any earlier file is processed
            if len(self.paths) > 1 and not path.exists():
                raise UsageError(f"{path}: No such file or directory")

    def detect_responses(self) -> bool:
        """Return whether the samples have responses. The rows that this reads are kept for the next iteration."""
        if self._reads_responses is None:
            samples = self._read_samples()
            self._started_samples = chain([next(samples)], samples)
        return bool(self._reads_responses)

    def __iter__(self) -> Iterator[Sample]:
        samples, self._started_samples = self._started_samples, None
        return samples or self._read_samples()

    def _read_samples(self) -> Iterator[Sample]:
        for table_source, table, source_name in zip(self._sources, self.tables, self.source_names, strict=True):
            with translate_io_errors(source_name):
                rows = (
                    table.read_file(table_source)
                    if isinstance(table_source, Path)
                    else table.read_records(table_source)
                )
                yield from self.iter_samples(rows, table, source_name)

    def iter_samples(self, rows: Iterator[Row], table: TableReader, source_name: str) -> Iterator[Sample]:
        """Yield a sample for each response in `rows`, which come from `table`.

        Raises UsageError, naming `source_name`, if there are no rows, a required column is missing, or the golds cannot
        be joined.
        """
        head_rows = _read_until_valid_row(rows)
        if not head_rows:
            raise UsageError(f"{source_name}: there are no rows")
        if head_rows[-1].error and (
            column_errors := [row.error for row in head_rows if MISSING_COLUMN_MARKER in row.error]
        ):
            raise UsageError(f"{source_name}: {column_errors[0]}")
        if self._response_mode == "optional":
            head_rows += islice(rows, _HEAD_ROW_COUNT)
            has_responses = any("response" in row.fields for row in head_rows)
            if self._reads_responses is (not has_responses):
                raise UsageError(f"{source_name}: either all files or none must have a response column")
            self._reads_responses = has_responses
        if self._golds:
            head_rows += islice(rows, JOIN_SAMPLE_SIZE)
            self._golds.prepare_join(table, source_name, head_rows)
        for row in chain(head_rows, rows):
            sample = Sample(
                row, source_name if len(self._sources) > 1 else None, error=row.error, labels=row.record.cells
            )
            try:
                responses = "" if row.error else self._populate_sample(sample, table)
                responses = mark_truncation(responses, find_first_cell(row.record.cells, STOP_REASON_PATHS)[1])
            except UsageError as error:
                sample.error, responses = str(error), ""
            if isinstance(responses, ResponseList) and len(responses) > 1:
                yield from (
                    replace(sample, response_number=response_number, response=text)
                    for response_number, text in enumerate(responses, 1)
                )
            else:
                sample.response = next(iter(responses), "") if isinstance(responses, ResponseList) else responses
                yield sample

    def _populate_sample(self, sample: Sample, table: TableReader) -> Any:
        """Set the fields of `sample` other than `response`, and return its row's response or responses."""
        row = sample.row
        if self._reads_responses:
            _raise_on_failed_request(row, table)
        if self._golds:
            sample.labels = self._golds.join_row(row) | row.record.cells
        if row.record.subset_name:
            self.subset_label = "sheet" if table.format == "xlsx" else "subset"
            sample.labels = {self.subset_label: row.record.subset_name, **sample.labels}
        golds = row.gold if isinstance(row.gold, GoldAlternatives) and row.gold else [row.gold]
        sample.golds = [self._normalize_gold(gold) for gold in golds]
        is_text_format = table.format in ("csv", "xlsx")
        problem = row.fields.get("problem")
        sample.problem = get_cell_text(_decode_serialized_list(problem) if is_text_format else problem, "user")
        if (
            normalize_column_name(row.columns.get("problem")) == "instruction" and "problem" not in table.joined_fields
        ):  # Alpaca's format
            input_text = get_cell_text(find_first_cell(row.record.cells, ["input"])[1])
            sample.problem = "\n\n".join(filter(None, [sample.problem, input_text]))
        sample.options = parse_options_cell(row.fields.get("options"))
        if table.log_schema is VERDICT_SCHEMA:
            sample.stored_verdict = row.record.cells
        if not self._reads_responses:
            return ""
        cell, column = row.fields["response"], normalize_column_name(split_column_path(row.columns["response"])[-1])
        is_multi_response = (
            column in map(normalize_column_name, MULTI_RESPONSE_COLUMNS) or ", " in row.columns["response"]
        )
        self.has_multi_response_column = self.has_multi_response_column or is_multi_response
        cell = _decode_serialized_list(cell) if is_text_format or is_multi_response else cell
        if is_multi_response and cell in ([], "[]"):
            raise UsageError("its list of responses is empty")
        if isinstance(cell, str):
            return restore_think_tag(problem, cell)
        if type(cell) is list and not is_multi_response and cell and all(isinstance(step, str) for step in cell):
            if self._as_solutions:
                return cell
            if column == "steps":
                return "\n\n".join(cell)
        if self._as_solutions and not isinstance(cell, list | dict):
            raise UsageError("the solution is neither text nor a list of steps")
        return extract_responses(cell)

    def _normalize_gold(self, gold: Any) -> Any:
        if isinstance(gold, dict):
            raise UsageError("the gold is an object; name the answer in it by its path, as in target.value")
        if isinstance(gold, str) and self._decimal_comma and not isinstance(gold, NumericText):
            from ..extraction.notation_variants import DECIMAL_COMMA_NOTATION

            return DECIMAL_COMMA_NOTATION.normalize_text(gold)
        return None if is_blank(gold) else _decode_serialized_list(gold)

    def describe_columns(self) -> list[str]:
        """Return lines that describe the columns used and the settings inferred. Identically read files share one."""
        names_by_description: dict[str, list[str]] = {}
        gold_tables = self._golds.tables if self._golds else []
        for name, table in [*zip(self.source_names, self.tables, strict=True), *gold_tables]:
            if table.columns:
                names_by_description.setdefault(_describe_table(table), []).append(name)
        return [
            description if len(names_by_description) == 1 else f"{description} in {', '.join(names)}"
            for description, names in names_by_description.items()
        ]

    def is_skipped_row(self, location: str) -> bool:
        """Return whether the row at `location` was skipped as a totals or units row."""
        return any(row.location == location for table in self.tables for row in table.skipped_rows)

    def describe_skipped_rows(self) -> Iterator[str]:
        """Yield a message for each row that was skipped as a totals or units row."""
        for name, table in zip(self.source_names, self.tables, strict=True):
            yield from (f"{name}, {row.location}: left out, as a row of {row.error}" for row in table.skipped_rows)


def _raise_on_failed_request(row: Row, table: TableReader) -> None:
    """Raise UsageError if `row` records a failed request, which must not be graded as the model's response."""
    if "response" not in row.fields:
        raise UsageError(table.describe_missing_response(row))
    if is_blank(row.fields["response"]) and table.log_schema is not VERDICT_SCHEMA:
        failure = find_first_cell(row.record.cells, ["error.message", "error", "error_message", "exception"])[1]
        if failure and str(failure).strip().lower() not in ("", "none", "null", "nan", "false", "0"):
            raise UsageError(f"the request failed: {str(failure)[:200]}")


def _describe_table(table: TableReader) -> str:
    columns = ", ".join(
        f"{name} from {column!r}"
        + "".join(
            f" or {other_column!r}"
            for other_field, other_column in sorted(table.alternate_columns)
            if other_field == name
        )
        for name, column in table.columns.items()
        if name not in table.joined_fields
    )
    notes = [
        table.log_schema and table.log_schema.name,
        table.index_base is not None and f"golds count the options from {table.index_base}",
        table.encoding and not table.encoding.startswith("utf") and f"the text is {table.encoding}",
    ]
    return f"read {columns}" + "".join(f" ({note})" for note in notes if note)


def _read_until_valid_row(rows: Iterator[Row], max_row_count: int = _HEAD_ROW_COUNT) -> list[Row]:
    head_rows = []
    for row in rows:
        head_rows.append(row)
        if not row.error or len(head_rows) == max_row_count:
            break
    return head_rows


def _decode_serialized_list(cell: Any) -> Any:
    """Return `cell` decoded if it is a serialised list of strings or chat messages, or else unchanged."""
    if isinstance(cell, str) and cell.startswith(("['", '["', "[{'", '[{"')):
        return decode_cell(cell)
    return cell


def _normalize_source(source: TableSource) -> list[Any]:
    """Return `source` as a list of paths, or as a list that holds one iterable of rows."""
    if isinstance(source, str | PathLike):
        return [Path(source)]
    if hasattr(source, "itertuples") and hasattr(source, "columns"):  # pandas, which iterates over its columns
        return [(dict(zip(source.columns, row, strict=True)) for row in source.itertuples(index=False))]
    if isinstance(source, Mapping):
        return [transpose_columns(dict(source)) or [{"id": name, "gold": gold} for name, gold in source.items()]]
    items = iter(source)
    first_item = next(items, None)
    if isinstance(first_item, str | PathLike):
        return [Path(path) for path in (first_item, *items)]
    return [[] if first_item is None else chain([first_item], items)]
