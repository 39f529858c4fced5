"""The resumable writer: a log of records, one on each line, that stays readable after a kill at any moment."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from ..errors import UsageError
from .atomic_io import OutputFile


class JsonLines:
    """The default line format of a `RecordLog`, and the base class of the others.

    Args:
        required_keys: The keys that every record has. Each line that is written starts with the first.
    """

    header, footer, newline = "", "", "\n"

    def __init__(self, *required_keys: str) -> None:
        self.required_keys = required_keys

    def split_lines(self, lines: Iterable[bytes]) -> Iterable[bytes]:
        """Group the lines of the file into one item for each record."""
        return lines

    def check_header(self, line: str) -> None:
        """Raise `ValueError` unless `line` is a header of this format."""
        if line.strip() != self.header.strip():
            raise ValueError("unexpected header")

    def decode(self, line: str) -> dict[str, Any]:
        """Return the record on `line` (empty for a blank row), or raise `ValueError`."""
        record = json.loads(line)
        if not isinstance(record, dict) or not record.keys() >= set(self.required_keys):
            raise ValueError("missing keys")
        return record

    def encode(self, record: Mapping[str, Any], index: int) -> str:
        """Return the line for `record`, which has `index` records before it."""
        return json.dumps(record, default=str) + self.newline

    def is_truncated_record(self, line: str) -> bool:
        """Return whether an unterminated last `line` that does not decode is the start of a record."""
        with suppress(ValueError, RecursionError):
            json.loads(line)
            return False
        prefix = f'{{"{self.required_keys[0]}"'
        return prefix.startswith(line[: len(prefix)]) and "\r{" not in line


class RecordLog:
    """A file of records that any thread may append to. It is locked from `with`, or the first `add`, until `close`.

    Args:
        path: The file, or a stream, which has no records to read.
        version: The `format_version` of new records. A file with a higher one is refused.
        overwrite: Ignore the existing content, and discard it when the first record is written.
        line_format: By default, JSON Lines whose records start with `format_version`.
    """

    def __init__(self, path: Path, version: int, overwrite: bool = False, line_format: JsonLines | None = None) -> None:
        self.path, self.line_format = path, line_format or JsonLines("format_version")
        self._version, self._overwrite = version, overwrite
        self._output = OutputFile(path, overwrite, is_replaceable=lambda _: True)  # `read` refuses other content
        self.is_stream = self._output.is_stream
        self._mutex = threading.RLock()
        self._is_acquired = self._is_closed = self._is_scanned = self._has_written = False
        self._valid_size = self._record_count = 0
        self._needs_truncation, self._pending_newline = True, ""

    def __enter__(self) -> Self:
        self._output.acquire()
        self._is_acquired, self._is_scanned = True, False
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if (self.line_format.footer or self._pending_newline) and (self._has_written or not error_type):
                with suppress(*[OSError] if error_type else []):
                    self._append_line(self.line_format.footer)
        finally:
            self.close()

    def close(self) -> None:
        """Release the lock. A thread that is still running cannot append afterwards."""
        with self._mutex:
            self._is_closed = True
            self._output.close()

    @property
    def is_resumed(self) -> bool:
        """Whether there is existing content to read."""
        return not (self._overwrite or self.is_stream) and self.path.exists()

    def build_line_error(self, line_number: int) -> UsageError:
        """Return the error for a line that is not a record."""
        return UsageError(f"{self.path}, line {line_number}: not a line of a saved run")

    def read(self) -> Iterator[dict[str, Any]]:
        """Yield the stored records. A truncated last line is skipped, and removed by the next `add`.

        Raises `UsageError` for any other content, or for a later format version.
        """
        valid_size, record_count, pending_newline = 0, 0, ""
        for record, line, end_offset in self._scan_lines() if self.is_resumed else ():
            valid_size = end_offset - line.endswith(b"\r")
            pending_newline = "" if line.endswith(b"\n") else self.line_format.newline
            if record:
                record_count += 1
                yield record
        self._valid_size, self._record_count, self._pending_newline = valid_size, record_count, pending_newline
        self._is_scanned = True

    def _scan_lines(self) -> Iterator[tuple[dict[str, Any], bytes, int]]:
        """Yield the record (empty for the header), the bytes and the end offset of each line before the footer."""
        line_format, end_offset, is_after_footer = self.line_format, 0, False
        with self.path.open("rb") as stream:
            for line_number, line in enumerate(line_format.split_lines(stream), 1):
                end_offset, record = end_offset + len(line), {}
                is_header = line_number == 1 and bool(line_format.header)
                try:
                    text = line.decode("utf-8-sig")
                    if is_header:
                        line_format.check_header(text)
                    elif not text.strip():
                        continue
                    elif is_after_footer:
                        raise ValueError("content after the footer")
                    elif is_after_footer := text.strip() == line_format.footer.strip():
                        continue
                    else:
                        record = line_format.decode(text)
                        self._check_version(record)
                except (ValueError, TypeError, RecursionError):
                    may_be_truncated = not (line.endswith(b"\n") or is_after_footer or is_header)
                    if may_be_truncated and line_format.is_truncated_record(line.decode("utf-8-sig", "replace")):
                        return
                    raise self.build_line_error(line_number) from None
                yield record, line, end_offset

    def _check_version(self, record: Mapping[str, Any]) -> None:
        if int(record.get("format_version", 1)) > self._version:
            raise UsageError(f"{self.path} was saved by a later release of symverify")

    def _encode_record(self, record: Mapping[str, Any], index: int) -> str:
        first_key = self.line_format.required_keys[0]
        return self.line_format.encode({first_key: None, **record, "format_version": self._version}, index)

    def add(self, record: Mapping[str, Any]) -> None:
        """Append `record`, unbuffered."""
        with self._mutex:
            self._prepare_append()
            self._append_line(self._encode_record(record, self._record_count))
            self._record_count += 1

    def _prepare_append(self) -> None:
        if self._is_closed:
            raise ValueError(f"the log {self.path} is closed")
        if not self._is_acquired:
            self.__enter__()
        if not self._is_scanned:
            for _ in self.read():
                pass

    def _append_line(self, line: str) -> None:
        self._prepare_append()
        content = _to_bytes((self._pending_newline if self._valid_size else self.line_format.header) + line)
        offset = self._valid_size if self._needs_truncation else None
        self._needs_truncation = self._has_written = True  # a failed write leaves part of a line
        self._output.append(content, offset)
        self._valid_size += len(content)
        self._needs_truncation, self._pending_newline = False, ""

    @contextmanager
    def rewrite_records(self) -> Iterator[Callable[[Mapping[str, Any]], None]]:
        """Yield a function that writes one record. If the block succeeds, those records replace the stored ones."""
        record_count = 0

        def write_record(record: Mapping[str, Any]) -> None:
            nonlocal record_count
            stream.write(_to_bytes(self._encode_record(record, record_count)))
            record_count += 1

        with self._output.open_replacement() as stream:
            stream.write(_to_bytes(self.line_format.header))
            yield write_record
            valid_size = stream.tell()
            stream.write(_to_bytes(self.line_format.footer))
        self._valid_size, self._record_count, self._pending_newline = valid_size, record_count, ""
        self._is_scanned = self._needs_truncation = True


def _to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")
