"""Read records from binary files: Parquet files and Inspect's log archives."""

import re
import sys
from collections.abc import Iterator
from itertools import count
from typing import IO

from ...errors import get_error_summary
from ..files import Record, TableError
from .json_records import decode_json

_BATCH_ROW_COUNT = 256
_BUFFER_BYTES = 1 << 20


def iter_parquet_records(stream: IO[bytes]) -> Iterator[Record]:
    """Yield a record for each row of `stream`. Raises TableError if it is not Parquet or PyArrow is missing."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise TableError(
            "reading Parquet needs the “parquet” extra; in the checkout, run: pip install '.[parquet]'"
        ) from None
    row_numbers = count(1)
    try:
        # Without a buffer a whole row group is read at once, and pandas writes a million rows as one.
        parquet_file = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        for batch in parquet_file.iter_batches(batch_size=_BATCH_ROW_COUNT, use_threads=False):
            for batch_row_index, cells in enumerate(batch.to_pylist()):
                yield Record(f"row {next(row_numbers)}", cells, "", (batch, batch_row_index))
    except pyarrow.ArrowException as error:
        raise TableError(f"not Parquet: {get_error_summary(error)}") from None


def iter_inspect_records(stream: IO[bytes]) -> Iterator[Record]:
    """Yield a record for each sample and epoch of an Inspect .eval log. Raises TableError if `stream` is not one.

    The log is a Zstandard-compressed ZIP archive with one JSON file per record.
    """
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile
    try:
        with zipfile.ZipFile(stream) as archive:
            member_names = {
                member_name for member_name in archive.namelist() if re.fullmatch(r"samples/.+\.json", member_name)
            }
            for sample_number, member_name in enumerate(
                sorted(member_names, key=lambda member_name: re.sub(r"\d+", _pad_digits, member_name)), 1
            ):
                yield Record(f"sample {sample_number}", decode_json(archive.read(member_name).decode()))
    except (zipfile.BadZipFile, ZstdError, ValueError) as error:
        raise TableError(f"not an Inspect log: {get_error_summary(error)}") from None


def _pad_digits(match: re.Match[str]) -> str:
    return match[0].zfill(20)
