"""Detect a file's format, open it as bytes or text, and translate I/O errors."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ..errors import UsageError
from .text_encoding import detect_encoding

FORMATS_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".parquet": "parquet",
    ".eval": "inspect",
}
STANDARD_INPUT = Path("-")
_UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".zst", ".arrow", ".feather", ".pkl")
_HEAD_BYTES = 1 << 20


class TableError(Exception):
    """An error that makes a whole file unreadable. The message names the cause."""


class Record(NamedTuple):
    """A row as its file stores it, before its columns are resolved to fields."""

    location: str
    """The location in the file, such as "line 3"."""
    cells: Any = None
    error: str = ""
    raw: Any = None
    """The format-specific data needed to write the row back unchanged."""
    subset_name: str = ""
    """The name of its sheet, or of its list in a JSON document, if the file has more than one."""


@contextmanager
def translate_io_errors(source_name: str) -> Iterator[None]:
    """Re-raise I/O, encoding, decompression and table errors as a one-line UsageError that names `source_name`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"{error.filename or source_name}: {error.strerror or error}") from None
    except UnicodeError:
        raise UsageError(
            f"{source_name}: cannot determine the encoding; save it as UTF-8, or pass an option such as"
            " --encoding cp1252 (Western European), cp1251 (Cyrillic) or gb18030 (Chinese)"
        ) from None
    except (EOFError, zlib.error):
        raise UsageError(f"{source_name}: the compressed file is truncated or corrupt") from None
    except TableError as error:
        raise UsageError(f"{source_name}: {error}") from None


def get_display_name(path: Path) -> str:
    """Return the name of `path` for use in messages."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring a final ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def detect_file_format(path: Path) -> str | None:
    """Return the format that the suffix of `path` implies, or None. Raises TableError for an unsupported format."""
    if get_format_suffix(path) in _UNSUPPORTED_SUFFIXES:
        raise TableError(
            f"{get_format_suffix(path)} files are not supported; save it as .xlsx, .csv, .jsonl or .parquet"
        )
    return FORMATS_BY_SUFFIX.get(get_format_suffix(path))


def open_bytes(path: Path) -> io.BufferedReader:
    """Open `path` as a binary stream, decompressing a .gz file. "-" is standard input. Raises OSError on failure."""
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else io.FileIO
    raw_stream: Any = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if path == STANDARD_INPUT else open_file(path)
    return io.BufferedReader(raw_stream, _HEAD_BYTES)


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """Open `path` as text in `encoding`, which is detected if None. Raises UnicodeError if that is ambiguous."""
    stream = open_bytes(path)
    try:
        encoding = codecs.lookup(encoding or detect_encoding(stream.peek())).name
    except LookupError:
        stream.close()
        raise UsageError(f"unknown encoding {encoding!r}") from None
    except UnicodeError:
        stream.close()
        raise
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
