"""The `symverify` command."""

import errno
import io
import os
import sqlite3
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from .. import __version__
from ..errors import UsageError, get_error_summary
from . import check, compare, evaluate, filter, grade, mcp, optimize, solve, train
from .common_options import print_error


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv[1:]`), and return its exit status."""
    parser = ArgumentParser(prog="symverify", description="Check written mathematics, and grade final answers.")
    parser.add_argument("--version", action="version", version=f"symverify {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for command in (check, grade, compare, filter, solve, evaluate, optimize, train, mcp):
        command.add_subparser(subparsers)
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        exit_status: int = options.run(options)
        sys.stdout.flush()
    except UsageError as error:
        print_error(str(error))
        return 2
    except KeyboardInterrupt:
        print_error("interrupted")
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has exited
        _flush_or_discard_stdout()
        return 141
    except OSError as error:
        _flush_or_discard_stdout()
        name = error.filename or ("cannot write the output" if error.errno in (errno.ENOSPC, errno.EFBIG) else None)
        print_error(f"{name}: {error.strerror}" if name else get_error_summary(error))
        return 2
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
            raise
        print_error(f"cannot write a temporary file ({error}); free some space, or set TMPDIR to another directory")
        return 2
    return exit_status


def _flush_or_discard_stdout() -> None:
    """A buffer that cannot be flushed would fail again at exit, with a second message."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
