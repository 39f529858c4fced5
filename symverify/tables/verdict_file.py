"""The formats of the verdict file that `symverify grade` writes and resumes."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from ..errors import UsageError
from ..syntax.sanitization import replace_unprintable
from ..utils.jsonl_log import JsonLines, RecordLog
from .files import FORMATS_BY_SUFFIX
from .readers.json_records import decode_json
from .subset_writer import dump_json

FORMAT_VERSION = 1
_CORE_FIELDS = (
    "place",
    "id",
    "outcome",
    "verdict",
    "code",
    "answer",
    "gold",
    "reason",
    "fingerprint",
    "format_version",
)
_PROVENANCE_FIELDS = ("input_hash", "symverify_version")
_OPTIONAL_FIELDS = ("cause", "step", "evidence", "file", "sample", "problem_hash", "judge_hash", "previous_outcome")
RESERVED_FIELDS = frozenset(_CORE_FIELDS + _PROVENANCE_FIELDS + _OPTIONAL_FIELDS)
"""Any other field of a stored verdict was added by the user."""
_REQUIRED_FIELDS = ("place", "outcome")
_FORMULA_PREFIX = re.compile(r"[=+@-](?![\d.]+$)|[＝＋＠－]")


def normalize_cell(value: object) -> str:
    """Return `value` as printable text on one line, as CSV stores it."""
    return " ".join(replace_unprintable("" if value is None else str(value)).split())


def _escape_cell(value: object) -> str:
    text = normalize_cell(value)
    return f"'{text}" if _FORMULA_PREFIX.match(text) else text


def unescape_cells(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Return a verdict without its empty cells, and without the apostrophes that disable spreadsheet formulas."""
    return {
        name: cell[1:] if name in RESERVED_FIELDS and str(cell)[:1] == "'" and _FORMULA_PREFIX.match(cell, 1) else cell
        for name, cell in cells.items()
        if cell != ""
    }


class _JsonLinesFormat(JsonLines):
    """Preserves the digits of the numbers in the fields that the user added."""

    def decode(self, line: str) -> dict[str, Any]:
        verdict = super().decode(line)
        if user_fields := verdict.keys() - RESERVED_FIELDS:
            verdict |= {name: cell for name, cell in decode_json(line).items() if name in user_fields}
        return verdict

    def encode(self, record: Mapping[str, Any], index: int) -> str:
        return super().encode(record, index) if record.keys() <= RESERVED_FIELDS else dump_json(record) + self.newline


class _JsonListFormat(_JsonLinesFormat):
    """A comma starts each record but the first, so that a line is final once it is written."""

    header, footer = "[\n", "]\n"

    def decode(self, line: str) -> dict[str, Any]:
        return super().decode(line.removeprefix(","))

    def encode(self, record: Mapping[str, Any], index: int) -> str:
        return "," * (index > 0) + super().encode(record, index)

    def is_truncated_record(self, line: str) -> bool:
        return super().is_truncated_record(line.removeprefix(","))


class _DelimitedFormat(JsonLines):
    """CSV or TSV. It is read by the stored header, and written with the new `columns` added to that."""

    newline = "\r\n"

    def __init__(self, delimiter: str, columns: Iterable[str]) -> None:
        super().__init__(*_REQUIRED_FIELDS)
        self._delimiter = delimiter
        self.stored_columns: list[str] = []
        self.set_columns(columns)

    def set_columns(self, columns: Iterable[str]) -> None:
        self.columns = list(dict.fromkeys([*self.stored_columns, *columns]))
        self.header = "\ufeff" + self._join_cells(self.columns, quote_all=False)  # the BOM marks UTF-8 for spreadsheets

    def _join_cells(self, cells: Iterable[str], quote_all: bool) -> str:
        line = io.StringIO()
        quoting: Any = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        csv.writer(line, delimiter=self._delimiter, quoting=quoting).writerow(cells)
        return line.getvalue()

    def _split_cells(self, line: str) -> list[str]:
        csv.field_size_limit(max(csv.field_size_limit(), len(line)))
        try:
            return next(csv.reader([line], delimiter=self._delimiter, strict=True), [])
        except csv.Error as error:
            raise ValueError(error) from None

    def split_lines(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        row_lines, quote_count = [], 0
        for line in lines:
            row_lines.append(line)
            quote_count += line.count(b'"')
            if quote_count % 2 == 0:
                yield b"".join(row_lines)
                row_lines = []
        yield from row_lines

    def check_header(self, line: str) -> None:
        columns = self._split_cells(line)
        if not set(columns) >= set(_CORE_FIELDS) or len(set(columns)) < len(columns):
            raise ValueError("unexpected header")
        self.stored_columns = columns
        self.set_columns(self.columns)

    def decode(self, line: str) -> dict[str, Any]:
        if line.endswith(self._delimiter) and self.is_truncated_record(line):
            raise ValueError("the last cell is missing")
        record = unescape_cells(dict(zip(self.stored_columns, self._split_cells(line), strict=True)))
        if record and not record.keys() >= set(self.required_keys):
            raise ValueError("missing cells")
        return record

    def encode(self, record: Mapping[str, Any], index: int) -> str:
        cells = (
            _escape_cell(record.get(name)) if name in RESERVED_FIELDS else record.get(name, "") for name in self.columns
        )
        return self._join_cells(cells, quote_all=True)

    def is_truncated_record(self, line: str) -> bool:
        return line.startswith('"')


class VerdictFile(RecordLog):
    """A log of verdicts as JSON Lines, CSV, TSV or a JSON list, by the suffix of `path`.

    `optional_fields` are the columns that CSV and TSV need besides the usual ones.
    """

    def __init__(self, path: Path, overwrite: bool = False, optional_fields: tuple[str, ...] = ()) -> None:
        suffix = path.suffix.lower()
        line_format: JsonLines = _JsonLinesFormat(*_REQUIRED_FIELDS)
        if suffix == ".gz" or FORMATS_BY_SUFFIX.get(suffix, "json") not in ("json", "csv"):
            raise UsageError(
                f"{path}: verdicts are written incrementally, so the suffix must be .jsonl, .json, .csv or .tsv"
            )
        if delimiter := {".csv": ",", ".tsv": "\t"}.get(suffix):
            line_format = _DelimitedFormat(delimiter, _CORE_FIELDS + optional_fields + _PROVENANCE_FIELDS)
        elif suffix == ".json":
            line_format = _JsonListFormat(*_REQUIRED_FIELDS)
        super().__init__(path, FORMAT_VERSION, overwrite, line_format)

    def __enter__(self) -> Self:
        super().__enter__()
        if self.is_resumed:
            with self.path.open("rb") as stream:
                if stream.read(8) == b'{"place"':  # 0.2.0 wrote JSON Lines under most suffixes
                    self.line_format = _JsonLinesFormat(*_REQUIRED_FIELDS)
        return self

    @property
    def has_missing_columns(self) -> bool:
        """Whether the header that `read` found must be rewritten before a verdict is appended."""
        line_format = self.line_format
        return isinstance(line_format, _DelimitedFormat) and line_format.stored_columns not in ([], line_format.columns)

    def add_column(self, name: str) -> None:
        """Include the field `name` in the next rewrite of a CSV or TSV file."""
        if isinstance(self.line_format, _DelimitedFormat):
            self.line_format.set_columns([*self.line_format.columns, name])

    def build_line_error(self, line_number: int) -> UsageError:
        return self.build_mismatch_error(f"line {line_number} is not a verdict in UTF-8")

    def build_mismatch_error(self, cause: str) -> UsageError:
        """Return the error for a file that this run cannot resume."""
        return UsageError(f"{self.path} holds something else ({cause}); name another file, or pass --overwrite")
