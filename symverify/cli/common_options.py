"""Table and grading options, progress display and error output that the commands share."""

import codecs
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from ..errors import UsageError
from ..forms import Form
from ..syntax.sanitization import replace_unprintable
from ..tables.columns import ColumnCandidates
from ..tables.files import STANDARD_INPUT, open_text
from ..utils.atomic_io import is_standard_output

if TYPE_CHECKING:
    from ..evaluation.batch_grader import BatchGrader
    from ..tables.samples import Sample, SampleReader

TABLE_FORMATS_HELP = "JSON Lines, JSON, CSV, xlsx, Parquet or a harness's log, optionally gzipped"
_TABLE_FIELDS = ("response", "gold", "problem", "options", "id")
_MAX_HELP_COLUMN_NAMES = 5

SampleResult = TypeVar("SampleResult", bound=tuple["Sample", Any])


def print_error(message: str) -> None:
    """Print `message` to standard error, with the program name as a prefix and control characters made printable."""
    print("symverify:", replace_unprintable(message), file=sys.stderr)


def get_report_stream(output_paths: Iterable[Path | None]) -> TextIO:
    """Return the stream for a command's report: standard output, unless one of `output_paths` is written there."""
    return sys.stderr if any(path and is_standard_output(path) for path in output_paths) else sys.stdout


def open_standard_input(encoding: str | None = None) -> TextIO:
    """Return standard input as a text stream, decoded with `encoding` or else a detected encoding."""
    return open_text(STANDARD_INPUT, encoding)


def _parse_encoding(name: str) -> str:
    try:
        b" ".decode(name, "ignore")
    except LookupError:
        raise ArgumentTypeError(f"unknown encoding {name!r}") from None
    return codecs.lookup(name).name


def add_encoding_option(add_argument: Any) -> None:
    """Declare --encoding through `add_argument`, the method of a parser or group."""
    add_argument(
        "--encoding", type=_parse_encoding, metavar="NAME", help="default: UTF-8, UTF-16, Windows-1252 or GB18030"
    )


def _parse_tolerance(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def add_table_options(parser: ArgumentParser, column_candidates: ColumnCandidates) -> None:
    """Add the options that `open_samples` reads. `column_candidates` has the default column names of each field."""
    add_argument = parser.add_argument_group(
        "table options", "A column is a name, or a path such as doc.answer."
    ).add_argument
    add_argument("--golds", metavar="FILE", help="a table of gold answers, to join by id")
    for name in _TABLE_FIELDS:
        flags = [
            f"--{name}-column",
            *["--solution-column"] * (name == "response" and "steps" in column_candidates[name]),
        ]
        default_names = ", ".join(column_candidates[name][:_MAX_HELP_COLUMN_NAMES]) + " and others" * (
            len(column_candidates[name]) > _MAX_HELP_COLUMN_NAMES
        )
        repeat_hint = "; may be repeated" * (name == "response")
        add_argument(
            *flags,
            metavar="NAME",
            action="append" if repeat_hint else "store",
            help=f"default: {default_names}{repeat_hint}",
        )
    add_argument("--decimal-comma", action="store_true", help="read golds such as 2,5 and 1.250 as 2.5 and 1250")
    add_encoding_option(add_argument)
    parser.add_argument("--workers", type=int, metavar="N", help="number of processes (default: one for each core)")


def add_grading_options(parser: ArgumentParser) -> None:
    """Add the options that `build_grader` reads."""
    add_argument = parser.add_argument_group("grading options").add_argument
    add_argument("--exact", action="store_true", help="do not accept rounded decimals")
    add_argument(
        "--tolerance", type=_parse_tolerance, metavar="T", help="accept a relative error of up to T, as in 0.01 or 1%%"
    )
    add_argument(
        "--form",
        metavar="FORM",
        help=f"require a form: {', '.join(Form)} (default: the form that the problem requests)",
    )


def get_column_overrides(options: Namespace, fields: Sequence[str]) -> dict[str, str]:
    """Return the column that the user named for each of `fields`, omitting the fields without one."""
    return {name: column for name in fields if (column := getattr(options, f"{name}_column"))}


def open_samples(
    options: Namespace, source: str | Sequence[str], as_solutions: bool = False, requires_responses: bool = True
) -> "SampleReader":
    """Return the sample reader for the files in `source`. Raises `UsageError` if --workers is less than 1."""
    from ..tables.samples import SampleReader

    if options.workers is not None and options.workers < 1:
        raise UsageError(f"--workers must be at least 1, got {options.workers}")
    keywords = {"as_solutions": as_solutions, "decimal_comma": options.decimal_comma, "encoding": options.encoding}
    keywords["responses"] = "required" if requires_responses else "optional"
    return SampleReader(source, options.golds, get_column_overrides(options, _TABLE_FIELDS), **keywords)


def build_grader(options: Namespace, explain: bool = False) -> "BatchGrader":
    """Return the grader that `options` specify. Raises `UsageError` if --tolerance or --form is invalid."""
    from ..evaluation.table_grading import create_batch_grader

    try:
        return create_batch_grader(
            options.exact, options.tolerance, options.form, explain, options.decimal_comma, options.workers
        )
    except ValueError as error:
        raise UsageError(f"--{error}") from None


def iter_with_progress(source: "SampleReader", items: Iterator[SampleResult]) -> Iterator[SampleResult]:
    """Yield `items`, and report progress and the bad and skipped rows of `source` on standard error."""
    for item in _iter_with_progress_bar(items):
        if (sample := item[0]).error:
            print_error(f"{'' if sample.file_name else source.source_names[0] + ', '}{sample.location}: {sample.error}")
        yield item
    for line in source.describe_skipped_rows():
        print_error(line)


def _iter_with_progress_bar(items: Iterator[SampleResult]) -> Iterator[SampleResult]:
    """Yield `items`, with a progress bar after the first second, so that a short run does not import tqdm."""
    display_time, item_count = time.monotonic() + 1, 0
    for item_count, item in enumerate(items, 1):  # noqa: B007
        yield item
        if time.monotonic() > display_time:
            break
    else:
        return
    from tqdm import tqdm

    refresh_seconds = 0.2 if sys.stderr.isatty() else 10
    yield from tqdm(
        items, unit=" rows", initial=item_count, leave=False, delay=refresh_seconds, mininterval=refresh_seconds
    )
