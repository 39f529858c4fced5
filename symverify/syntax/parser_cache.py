"""Build Lark's LALR parser for grammars/math.lark, and cache it in the user's cache directory."""

import os
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import lark
from lark.lexer import Lexer
from platformdirs import user_cache_path

from .lexer import Token
from .transformer import AstTransformer

GRAMMAR_PATH = Path(str(import_module("symverify.grammars").__file__)).with_name("math.lark")
_WRITABLE_BY_OTHERS = 0o022


class PassThroughLexer(Lexer):
    """Lark lexer that passes through tokens which are already scanned and disambiguated."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


def build_parser(**options: Any) -> lark.Lark:
    """Return a new LALR parser for the grammar. `options` are passed to `lark.Lark`."""
    return lark.Lark(
        GRAMMAR_PATH.read_text("utf-8"), parser="lalr", lexer=PassThroughLexer, maybe_placeholders=False, **options
    )


@cache
def get_shared_parser() -> lark.Lark:
    """Return the process-wide parser, which builds nodes during parsing.

    It is loaded from the cache file if possible. Without a private cache directory, each process builds its own.

    Lark's `cache=` option writes in place, so concurrently starting processes could corrupt the file. `save` and `load`
    store the same tables, and the file is renamed atomically once it is complete.
    """
    cache_path = _get_cache_path()
    if cache_path:
        with suppress(Exception), cache_path.open("rb") as cache_file:  # a corrupt pickle can raise any exception
            if _is_private(os.fstat(cache_file.fileno())):
                return lark.Lark.load(cache_file)
    parser = build_parser(transformer=AstTransformer())
    if cache_path:
        _save_parser(parser, cache_path)
    return parser


def _get_cache_path() -> Path | None:
    """Return the path of the cache file, or None if there is no private cache directory.

    Unpickling executes code, so the directory must not be writable by other users.
    """
    checksum = zlib.crc32(GRAMMAR_PATH.read_bytes() + Path(__file__).read_bytes())
    with suppress(OSError, RuntimeError):
        cache_directory = user_cache_path("symverify", appauthor=False)
        if cache_directory.is_absolute():  # it is relative if the user has no home directory
            cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_private(cache_directory.stat()):
                return (
                    cache_directory
                    / f"math-{checksum:08x}-lark-{lark.__version__}-{sys.implementation.cache_tag}.pickle"
                )
    return None


def _is_private(status: os.stat_result) -> bool:
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & _WRITABLE_BY_OTHERS)


def _save_parser(parser: lark.Lark, cache_path: Path) -> None:
    temporary_path = cache_path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    with suppress(OSError):
        try:
            temporary_path.touch(mode=0o600, exist_ok=False)
            with temporary_path.open("wb") as file:
                parser.save(file)
            temporary_path.replace(cache_path)
        finally:
            temporary_path.unlink(missing_ok=True)
