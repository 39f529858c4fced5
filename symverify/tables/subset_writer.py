"""Write a subset of a table's rows in the table's original format."""

import codecs
import gzip
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any

from .cells import FormattedNumber, NumericText
from .files import Record, open_bytes
from .readers.json_records import JsonDocumentReader
from .readers.spreadsheet import DelimitedReader
from .table import TableReader

SelectedRow = tuple[Record, Mapping[str, Any]]
"""A record, and replacement values for some of its cells. CSV and workbook output ignores the replacements."""

_ROW_GROUP_SIZE = 10_000
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


def write_subset(
    selected_rows: Iterable[SelectedRow],
    table: TableReader,
    source_path: Path,
    output_stream: IO[bytes],
    output_format: str,
    compress: bool,
) -> None:
    """Write `selected_rows` of `table`, which was read from `source_path`, to `output_stream`.

    `output_format` is the table's format or "json-lines". `compress` selects gzip. The table's first row must already
    have been read.
    """
    with gzip.GzipFile("", "wb", fileobj=output_stream) if compress else nullcontext(output_stream) as data_stream:
        stream: Any = data_stream
        if output_format == "parquet":
            _write_parquet(selected_rows, source_path, stream)
        elif output_format == "xlsx":
            _write_workbook(selected_rows, stream)
        elif isinstance(table.format_reader, DelimitedReader) and output_format == "csv":
            with open_bytes(source_path) as source_stream:
                has_bom = source_stream.read(3) == codecs.BOM_UTF8
            encoding = "utf-8" if table.encoding == "utf-8-sig" and not has_bom else table.encoding
            lines = chain([table.format_reader.header_text], (record.raw for record, _ in selected_rows))
            stream.writelines(codecs.iterencode(lines, encoding or "utf-8"))
        else:
            chunks = (
                _iter_json_chunks(selected_rows, table)
                if output_format == "json"
                else _iter_json_lines(selected_rows, table)
            )
            stream.writelines(chunk.encode("utf-8", "backslashreplace") for chunk in chunks)


def dump_json(value: Any, indent: str | None = None) -> str:
    """Return `value` as JSON, with each decimal written as the input wrote it, which `json.dumps` cannot do.

    With `indent`, the indentation of `value` itself, each item is on its own line.
    """
    if isinstance(value, NumericText) and _JSON_NUMBER.fullmatch(value):
        return str(value)
    if not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    item_indent = None if indent is None else indent + " "
    if isinstance(value, dict):
        brackets = "{}"
        items = [f"{dump_json(str(name))}: {dump_json(item, item_indent)}" for name, item in value.items()]
    else:
        brackets, items = "[]", [dump_json(item, item_indent) for item in value]
    if item_indent is None:
        return brackets[0] + ", ".join(items) + brackets[1]
    return f"{brackets[0]}\n{item_indent}" + f",\n{item_indent}".join(items) + f"\n{indent}{brackets[1]}"


def _iter_json_lines(selected_rows: Iterable[SelectedRow], table: TableReader) -> Iterator[str]:
    for record, cell_updates in selected_rows:
        line = record.raw if table.format in ("json", "json-lines") and not cell_updates else None
        if not line or re.search("[\r\n]", line.rstrip()):
            line = dump_json({**record.cells, **cell_updates})
        yield line if line.endswith("\n") else line.rstrip("\r") + "\n"


def _iter_json_chunks(selected_rows: Iterable[SelectedRow], table: TableReader) -> Iterator[str]:
    if isinstance(table.format_reader, JsonDocumentReader) and table.format_reader.wrapper:
        wrapper, record_list_keys = table.format_reader.wrapper
        record_lists: dict[str, list[Any]] = {name: [] for name in record_list_keys}
        for record, cell_updates in selected_rows:
            record_lists[record.subset_name or record_list_keys[0]].append({**record.cells, **cell_updates})
        yield dump_json(wrapper | record_lists, indent="") + "\n"
        return
    yield "["
    for index, (record, cell_updates) in enumerate(selected_rows):
        yield ",\n" if index else "\n"
        yield record.raw if record.raw and not cell_updates else dump_json({**record.cells, **cell_updates})
    yield "\n]\n"


def _write_parquet(selected_rows: Iterable[SelectedRow], source_path: Path, output_stream: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(source_path) as source_stream:
        schema = pyarrow.parquet.read_schema(source_stream)
    with pyarrow.parquet.ParquetWriter(output_stream, schema) as writer:
        pending_batches: list[Any] = []
        for _, group in groupby(selected_rows, lambda row: id(row[0].raw[0])):
            rows = list(group)
            batch = rows[0][0].raw[0].take([record.raw[1] for record, _ in rows])
            for name in {name for _, cell_updates in rows for name in cell_updates}:
                cells = [cell_updates.get(name, record.cells[name]) for record, cell_updates in rows]
                column = schema.field(name)
                batch = batch.set_column(schema.get_field_index(name), column, pyarrow.array(cells, column.type))
            pending_batches.append(batch)
            if sum(map(len, pending_batches)) >= _ROW_GROUP_SIZE:
                writer.write_table(pyarrow.Table.from_batches(pending_batches, schema))
                pending_batches = []
        writer.write_table(pyarrow.Table.from_batches(pending_batches, schema))


def _write_workbook(selected_rows: Iterable[SelectedRow], output_stream: IO[bytes]) -> None:
    """Write values without styles or formulas. A number keeps a format that changes its meaning, such as 0%."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def make_cell(sheet: Any, value: Any) -> Any:
        cell = WriteOnlyCell(sheet, value)
        if isinstance(value, FormattedNumber):
            cell.value, cell.number_format = value.value, value.number_format
        elif isinstance(value, str):
            cell.data_type = "s"  # text that starts with = stays text
        return cell

    workbook = openpyxl.Workbook(write_only=True)
    for (title, header), rows in groupby((record.raw for record, _ in selected_rows), lambda raw: raw[:2]):
        sheet = workbook.create_sheet(title)
        sheet.append([make_cell(sheet, value) for value in header])
        for _, _, values in rows:
            sheet.append([make_cell(sheet, value) for value in values])
    archive = io.BytesIO()  # `zipfile` seeks, which corrupts a stream that appends
    workbook.save(archive)
    output_stream.write(archive.getbuffer())
