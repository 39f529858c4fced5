"""The files of `--summary` and `--html`, which a repeated command may replace because it can derive them again.

Each has a stamp with the sizes of the inputs and a checksum of the inputs, the settings and the file's own content.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ..utils.atomic_io import OutputFile

_STAMP_PREFIX = b"symverify-source:"
_STAMP = re.compile(rb"(.*" + _STAMP_PREFIX + rb")(\d+(?:,\d+)*):([0-9a-f]{32})(.*)", re.DOTALL)
_MAX_FILE_BYTES = 1 << 28
_CHUNK_BYTES = 1 << 20


class SummaryFiles:
    """Writes the summaries of the files `inputs`, graded with `settings`."""

    def __init__(self, inputs: Sequence[Path], settings: object, overwrite: bool) -> None:
        self._inputs, self._settings, self._overwrite = inputs, settings, overwrite
        is_rereadable = all(str(path) != "-" and path.is_file() for path in inputs)
        self._sizes = tuple(path.stat().st_size for path in inputs) if is_rereadable else ()
        self._hash_inputs = cache(self._hash_input_prefixes)

    def create_output(self, path: Path) -> OutputFile:
        """Return the output for `path`, which replaces an unedited summary of these inputs or of their first rows."""
        return OutputFile(path, self._overwrite, self._has_matching_stamp)

    def write_json(self, output: OutputFile, summary: dict[str, Any]) -> None:
        """Write `summary` to `output`, with the stamp under the key "stamp"."""
        stamp = {"stamp": _STAMP_PREFIX.decode()} if self._sizes else {}
        self._write_with_stamp(output, json.dumps(summary | stamp, indent=1, default=str) + "\n")

    def write_html(self, output: OutputFile, page: str) -> None:
        """Write `page` to `output`, with the stamp in a comment."""
        self._write_with_stamp(output, page + (f"<!-- {_STAMP_PREFIX.decode()} -->\n" if self._sizes else ""))

    def _write_with_stamp(self, output: OutputFile, text: str) -> None:
        content = text.encode()
        if self._sizes:
            head, prefix, tail = content.rpartition(_STAMP_PREFIX)
            stamp = f"{','.join(map(str, self._sizes))}:{self._compute_checksum(content, self._sizes)}"
            content = head + prefix + stamp.encode() + tail
        with output.open_replacement() as stream:
            stream.write(content)

    def _has_matching_stamp(self, path: Path) -> bool:
        if not self._sizes or path.stat().st_size > _MAX_FILE_BYTES or not (match := _STAMP.match(path.read_bytes())):
            return False
        head, sizes_text, checksum, tail = match.groups()
        sizes = tuple(map(int, sizes_text.split(b",")))
        return len(sizes) == len(self._sizes) and checksum.decode() == self._compute_checksum(head + tail, sizes)

    def _compute_checksum(self, content: bytes, sizes: tuple[int, ...]) -> str:
        return hashlib.sha256(ascii((self._hash_inputs(sizes), self._settings)).encode() + content).hexdigest()[:32]

    def _hash_input_prefixes(self, sizes: tuple[int, ...]) -> str:
        digest = hashlib.sha256()
        for path, remaining in zip(self._inputs, sizes, strict=True):
            with path.open("rb") as stream:
                while chunk := stream.read(min(remaining, _CHUNK_BYTES)):
                    digest.update(chunk)
                    remaining -= len(chunk)
        return digest.hexdigest()
