"""`symverify filter`: keep the rows of a table that pass."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from ..syntax.sanitization import replace_unprintable
from ..tables.columns import CHECK_TABLE_COLUMNS
from .common_options import (
    TABLE_FORMATS_HELP,
    add_grading_options,
    add_table_options,
    build_grader,
    get_report_stream,
    iter_with_progress,
    open_samples,
)


def add_subparser(subparsers: Any) -> None:
    """Add the `filter` command to `subparsers`."""
    parser = subparsers.add_parser(
        "filter",
        help="keep the rows of a table that pass",
        description="Keeps a row if its answer is right, where the table has golds, and none of its steps is refuted.",
    )
    add_argument = parser.add_argument
    add_argument("file", metavar="FILE", help=TABLE_FORMATS_HELP)
    add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="the output file, in the input's format, or .jsonl",
    )
    add_argument(
        "--rejected", type=Path, metavar="FILE", help="write the rejected rows and their reasons to a .jsonl file"
    )
    add_argument("--overwrite", action="store_true", help="replace the output files")
    add_argument("--answers-only", action="store_true", help="skip step checking, which takes most of the time")
    add_argument(
        "--max-risk", type=float, metavar="P", help="also drop responses whose estimated risk of a wrong step exceeds P"
    )
    add_grading_options(parser)
    add_table_options(parser, CHECK_TABLE_COLUMNS)
    parser.set_defaults(run=run_command)


def run_command(options: Namespace) -> int:
    """Filter the table and print the counts. Return exit status 2 if there is a bad row, or else 0."""
    from ..evaluation.filtering import filter_samples

    grader, source = build_grader(options), open_samples(options, options.file, as_solutions=True)
    check_steps, monitor = not options.answers_only, partial(iter_with_progress, source)
    result = filter_samples(
        source, grader, options.output, options.rejected, options.overwrite, check_steps, options.max_risk, monitor
    )
    print(
        *map(replace_unprintable, str(result).split("\n")),
        sep="\n",
        file=get_report_stream([options.output, options.rejected]),
    )
    return 2 if result.dropped["bad-row"] else 0
