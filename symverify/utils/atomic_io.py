"""The writer of every output file: one lock, one overwrite rule, and atomic replacement.

The lock is an advisory `flock` on the output. While the output does not exist, or is being replaced, the lock is also
held on the partial file, which keeps it when it is renamed. There is no lock file to clean up after a kill.
"""

import errno
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Self

from ..errors import UsageError

PARTIAL_SUFFIX = ".symverify-partial"
"""The suffix of a replacement that is being written. A file with it is overwritten, so no user's file may have it."""
_STDIN, _STDOUT, _STDERR = range(3)


class OutputFile:
    """Exclusive write access to a path, from `acquire` to `close`, or in a `with` block.

    A symbolic link is followed. A stream (a pipe, a device or standard output) is written directly, with no lock.
    An `OSError` from any method has `path` as its `filename`.

    Args:
        path: The output.
        overwrite: Whether existing content may be discarded. Without it, `acquire` refuses a non-empty file.
        is_replaceable: Tells whether the existing file can be written without data loss, even without `overwrite`.
    """

    def __init__(
        self, path: str | PathLike[str], overwrite: bool = False, is_replaceable: Callable[[Path], bool] | None = None
    ) -> None:
        self.path, self.is_stream = Path(path), is_stream(Path(path))
        self._overwrite, self._is_replaceable = overwrite, is_replaceable
        self._target = Path(os.path.realpath(path))
        self._partial = Path(f"{self._target}{PARTIAL_SUFFIX}")
        self._locks = ExitStack()
        self._owns_partial = False
        self._append_stream: BinaryIO | None = None

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def acquire(self) -> None:
        """Take the lock and apply the overwrite rule. Raises `UsageError` if either refuses."""
        if self.is_stream:
            return
        try:
            with self.label_errors():
                while not self._lock_output():
                    self.close()
                if self._overwrite or not self._target.exists() or not self._target.stat().st_size:
                    return
                if not (self._is_replaceable and self._is_replaceable(self._target)):
                    raise UsageError(
                        f"{self.path} exists; specify another file, delete it, "
                        "or pass --overwrite to replace every output"
                    )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Delete an unfinished replacement, and release the lock."""
        with self._locks, self.label_errors():
            if self._owns_partial:
                self._owns_partial = False
                self._partial.unlink(missing_ok=True)
            self._close_append_stream()

    def _lock_output(self) -> bool:
        """Return False if another writer created, replaced or deleted the file meanwhile."""
        if self._target.exists():
            try:
                return self._lock_path(self._target, os.O_WRONLY)
            except FileNotFoundError:
                return False
        self._lock_partial()
        return not self._target.exists()

    def _lock_partial(self) -> None:
        while not self._owns_partial:
            self._owns_partial = self._lock_path(self._partial, os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0))

    def _lock_path(self, path: Path, flags: int) -> bool:
        """Return whether the locked file is still the one at `path`."""
        descriptor = os.open(path, flags, 0o666)
        if sys.platform == "win32":  # it has no flock, and cannot rename an open file
            os.close(descriptor)
            return True
        import fcntl

        self._locks.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another run is writing {self.path}; wait for it, or specify another file") from None
        except OSError:  # some network file systems have no locks
            return True
        return _is_open_as(path, descriptor)

    @contextmanager
    def label_errors(self) -> Iterator[None]:
        """Give `path` as the file name of an `OSError` that has none, or that names the partial file."""
        try:
            yield
        except OSError as error:
            if error.errno and (error.filename is None or str(error.filename) == str(self._partial)):
                error.filename, error.filename2 = str(self.path), None
            raise

    @contextmanager
    def stage_replacement(self) -> Iterator[Path]:
        """Yield a path to write. It replaces the output, with the same permissions, if the block succeeds."""
        with self.label_errors():
            if self.is_stream:
                yield self.path
                return
            self._lock_partial()
            os.truncate(self._partial, 0)
            if self._target.exists():
                shutil.copymode(self._target, self._partial)
            yield self._partial
            with self._partial.open("rb+") as stream:
                os.fsync(stream.fileno())
            self._close_append_stream()
            self._partial.replace(self._target)
            self._owns_partial = False

    @contextmanager
    def open_replacement(self) -> Iterator[BinaryIO]:
        """As `stage_replacement`, but yield an open stream."""
        with self.stage_replacement() as path, _open_for_append(path) if self.is_stream else path.open("wb") as stream:
            yield stream

    def append(self, content: bytes, offset: int | None = None) -> None:
        """Write `content` at the end of the output, unbuffered, after truncating a file to `offset` if given."""
        with self.label_errors():
            if self._append_stream is None:
                if not self.is_stream and not self._target.exists():
                    with self.stage_replacement():
                        pass
                self._append_stream = _open_for_append(self.path, buffering=0)
            if offset is not None and not self.is_stream:
                self._append_stream.truncate(offset)
            while content:
                content = content[self._append_stream.write(content) :]

    def _close_append_stream(self) -> None:
        stream, self._append_stream = self._append_stream, None
        if stream:
            stream.close()


def _is_open_as(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False


def is_standard_output(path: Path) -> bool:
    """Return whether `path` is where standard output goes, as /dev/stdout is."""
    return _is_open_as(path, _STDOUT)


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or an inherited descriptor, which cannot be replaced or resumed."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or str(path.parent) == "/dev/fd" or is_standard_output(path) or _is_open_as(path, _STDERR)


def _open_for_append(path: Path, buffering: int = -1) -> BinaryIO:
    for descriptor in (_STDOUT, _STDERR):
        if _is_open_as(path, descriptor):  # a second open would not share the file offset with `print`
            return open(descriptor, "wb", buffering, closefd=False)
    return open(path, "ab", buffering)


def _is_same_file(left_path: Path, right_path: Path) -> bool:
    with suppress(OSError):
        return left_path.samefile(right_path)
    return os.path.realpath(left_path) == os.path.realpath(right_path)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Raise `UsageError` if one of `outputs` is a directory, one of `inputs` ("-" is standard input) or another output.

    No option allows these.
    """
    input_paths, previous_paths = list(inputs), list[Path]()
    for output in filter(None, outputs):
        if output.is_dir():
            raise UsageError(f"{output}: {os.strerror(errno.EISDIR)}")
        if output.exists() and not output.is_file():
            continue
        written_paths = [output, Path(os.path.realpath(output) + PARTIAL_SUFFIX)]
        for path in written_paths:
            if any(
                _is_open_as(path, _STDIN) if str(other_path) == "-" else _is_same_file(path, other_path)
                for other_path in input_paths
            ):
                raise UsageError(f"{output}: the output would replace the input")
            if any(_is_same_file(path, other_path) for other_path in previous_paths):
                raise UsageError(f"{output}: two outputs refer to the same file")
        previous_paths += written_paths


def write_atomically(path: Path, writer: Callable[[Path], object]) -> None:
    """Replace `path` atomically with the file that `writer` creates at the temporary path passed to it."""
    with OutputFile(path, overwrite=True) as output, output.stage_replacement() as partial_path:
        writer(partial_path)


def encode_json(content: object) -> bytes:
    """Return `content` as an indented JSON document."""
    return (json.dumps(content, indent=1) + "\n").encode()


def write_json(path: Path, content: object) -> None:
    """Replace `path` atomically with `content` as JSON."""
    with OutputFile(path, overwrite=True) as output, output.open_replacement() as stream:
        stream.write(encode_json(content))
