"""Locate the header of a CSV file or a worksheet, and read the records below it."""

import csv
import io
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from itertools import chain, islice, zip_longest
from typing import IO, Any

from ...errors import get_error_summary
from ...limits import MAX_TEXT_CHARS
from ..cells import FormattedNumber, NumericText
from ..files import Record, TableError
from .number_formats import apply_number_format

MAX_HEADER_SEARCH_LINES = 30
_DELIMITERS = ",;\t|"
_MAX_BYTES_FOR_MERGED_CELLS = 2 << 20
_MAX_CELL_CHARS = 8 * MAX_TEXT_CHARS  # bounds the read-ahead after an unclosed quotation mark

HeaderValidator = Callable[[Sequence[str]], str]
"""Returns the reason that the column names are not a valid header, or "" if they are."""


class DateText(str):
    """A cell that a spreadsheet stores as a date or a time, as it does with a typed 1/2 or 3:4."""

    __slots__ = ()


def _find_header_index(candidates: list[tuple[int, list[str]]], describe_header_error: HeaderValidator) -> int:
    """Return the index of the header in `candidates`, which are (line index, cells) pairs.

    The earliest valid candidate is preferred, and then the widest. Raises TableError if none is valid.
    """
    sorted_indices = sorted(
        range(len(candidates)), key=lambda index: (candidates[index][0], -len(candidates[index][1]))
    )
    valid_indices = [index for index in sorted_indices if not describe_header_error(candidates[index][1])]
    if not valid_indices:
        _, best_names = max(candidates, key=lambda candidate: _score_header(candidate[1]) - candidate[0])
        raise TableError(describe_header_error([name for name in best_names if name]))
    # A single-cell title above the header may equal a column name, such as "Problem".
    return next((index for index in valid_indices if sum(map(bool, candidates[index][1])) > 1), valid_indices[0])


def _score_header(cells: list[str]) -> int:
    """Score 2 per non-empty cell if all could be column names, so that an extra cell outweighs a one-line offset."""
    nonempty_cells = [cell for cell in cells if cell]
    return (
        2 * len(nonempty_cells) if all(len(cell) < 40 and not cell.strip().isdigit() for cell in nonempty_cells) else 0
    )


def _deduplicate_names(names: list[str]) -> list[str]:
    """Return `names` with each repeated name numbered, as in "answer (2)"."""
    return [
        f"{name} ({count + 1})" if (count := names[:index].count(name)) else name for index, name in enumerate(names)
    ]


class DelimitedReader:
    """A reader of delimited text that detects the header and the delimiter in `head_lines`.

    Raises TableError if no line is a valid header.
    """

    def __init__(
        self, head_lines: list[str], remaining_lines: Iterable[str], describe_header_error: HeaderValidator
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
        line_delimiter_pairs = [
            (line_index, delimiter) for line_index in range(len(head_lines)) for delimiter in _DELIMITERS
        ]
        candidates = [
            (line_index, self._split_cells(head_lines[line_index : line_index + 1], delimiter))
            for line_index, delimiter in line_delimiter_pairs
        ]
        candidate_index = _find_header_index(candidates, describe_header_error)
        header_index, self._delimiter = line_delimiter_pairs[candidate_index]
        self._column_names = candidates[candidate_index][1]
        self.header_text = "".join(head_lines[: header_index + 1])
        self._lines = chain(head_lines[header_index + 1 :], remaining_lines)
        self._line_count = header_index + 1
        self._pushback_lines: deque[str] = deque()
        self._record_lines: list[str] = []

    @staticmethod
    def _split_cells(lines: list[str], delimiter: str) -> list[str]:
        try:
            return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            return []

    def _iter_lines(self) -> Iterator[str]:
        while line := self._pushback_lines.popleft() if self._pushback_lines else next(self._lines, ""):
            self._record_lines.append(line)
            yield line

    def iter_records(self) -> Iterator[Record]:
        """Yield a record for each row, skipping blank rows and repeated headers. A malformed row has `error` set."""
        column_names, reader = _deduplicate_names(self._column_names), None
        while True:
            location, self._record_lines = f"line {self._line_count + 1}", []
            reader = reader or csv.reader(
                self._iter_lines(), delimiter=self._delimiter, skipinitialspace=True, strict=True
            )
            try:
                cells = next(reader, None)
            except csv.Error:  # push back the following lines, so that an unclosed quote invalidates only one row
                self._pushback_lines.extendleft(reversed(self._record_lines[1:]))
                self._record_lines, reader = self._record_lines[:1], None
                cells = self._record_lines[0].rstrip("\r\n").split("\t")  # many programs write TSV without quoting
                if self._delimiter != "\t" or len(cells) != len(column_names):
                    self._line_count += 1
                    yield Record(location, error="its quotation marks do not pair up")
                    continue
            if cells is None:
                return
            self._line_count += len(self._record_lines)
            if cells in (self._column_names, ["```"]) or not "".join(cells).strip():
                continue
            if len(cells) > len(column_names) and "".join(cells[len(column_names) :]).strip():
                hint = f"a cell with “{self._delimiter}” needs quotes"
                yield Record(location, error=f"{len(cells)} cells under {len(column_names)} columns; {hint}")
            else:
                yield Record(location, dict(zip(column_names, cells, strict=False)), "", "".join(self._record_lines))


def iter_workbook_records(stream: IO[bytes], describe_header_error: HeaderValidator) -> Iterator[Record]:
    """Yield the records of each visible sheet that has a valid header. A formula gives its cached value.

    Raises TableError if `stream` is not a workbook, or if no sheet has a valid header and one has an invalid header.
    """
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            is_small = stream.seek(0, io.SEEK_END) <= _MAX_BYTES_FOR_MERGED_CELLS  # read-only mode omits merged ranges
            merged_ranges_by_sheet = (
                {sheet.title: sheet.merged_cells.ranges for sheet in openpyxl.load_workbook(stream).worksheets}
                if is_small
                else {}
            )
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except Exception as error:  # archive, XML and workbook errors have no common base class
        raise TableError(f"not an Excel workbook: {get_error_summary(error)}") from None
    sheets, header_errors = [], []
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs store incorrect dimensions
        values = (tuple(apply_number_format(cell.value, cell.number_format) for cell in row) for row in sheet.rows)
        rows = _fill_merged_cells(values, merged_ranges_by_sheet.get(sheet.title, ()))
        head_rows = list(islice(rows, MAX_HEADER_SEARCH_LINES))
        try:
            if head_rows and sheet.sheet_state == "visible":
                header_index = _find_header_index(
                    [(row_index, list(map(_format_cell, row))) for row_index, row in enumerate(head_rows)],
                    describe_header_error,
                )
                sheets.append(
                    (sheet.title, header_index, head_rows[header_index], chain(head_rows[header_index + 1 :], rows))
                )
        except TableError as error:
            header_errors.append(error)
    if header_errors and not sheets:
        raise header_errors[0]
    for title, header_index, header, data_rows in sheets:
        column_names = _deduplicate_names(list(map(_format_cell, header)))
        for row_number, row in enumerate(data_rows, header_index + 2):
            cells = list(map(_format_cell, row)) + [""] * (len(column_names) - len(row))
            if row != header and "".join(cells).strip():
                subset_name = title * (len(sheets) > 1)
                location = f"sheet {subset_name}, " * bool(subset_name) + f"row {row_number}"
                yield Record(
                    location, dict(zip(column_names, cells, strict=False)), "", (title, header, row), subset_name
                )


def _fill_merged_cells(rows: Iterable[tuple[Any, ...]], merged_ranges: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Yield `rows` with the value of each vertically merged cell copied into all of its rows."""
    continuation_cells = {
        (row_number, cell_range.min_col - 1)
        for cell_range in merged_ranges
        for row_number in range(cell_range.min_row + 1, cell_range.max_row + 1)
    }
    filled_row: tuple[Any, ...] = ()
    for row_number, row in enumerate(rows, 1):
        filled_row = (
            tuple(
                value_above if (row_number, column_index) in continuation_cells else value
                for column_index, (value, value_above) in enumerate(zip_longest(row, filled_row))
            )
            if continuation_cells
            else row
        )
        yield filled_row


def _format_cell(value: Any) -> str:
    if isinstance(value, FormattedNumber):
        return value
    if isinstance(value, date | time | timedelta):
        return DateText(re.sub(" 00:00:00$", "", str(value)))
    return "" if value is None else NumericText(f"{value:.15g}") if isinstance(value, float) else str(value)
