"""`symverify compare`: test whether one run is more accurate than another."""

import json
from argparse import Namespace
from functools import partial
from typing import Any

from ..errors import UsageError
from ..syntax.sanitization import replace_unprintable
from ..tables.columns import GRADE_TABLE_COLUMNS
from .common_options import (
    TABLE_FORMATS_HELP,
    add_grading_options,
    add_table_options,
    build_grader,
    iter_with_progress,
    open_samples,
    print_error,
)


def add_subparser(subparsers: Any) -> None:
    """Add the `compare` command to `subparsers`."""
    parser = subparsers.add_parser(
        "compare",
        help="test whether one run is more accurate than another",
        description="Grades two runs, and compares them on the problems that both contain.",
    )
    parser.add_argument("first", metavar="FILE", help=f"{TABLE_FORMATS_HELP}; or the verdicts that grade wrote")
    parser.add_argument("second", metavar="FILE", nargs="?", help="the second run")
    parser.add_argument("--by", metavar="COLUMN", help="for one file: the column whose two values are the runs")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    add_grading_options(parser)
    add_table_options(parser, GRADE_TABLE_COLUMNS)
    parser.set_defaults(run=run_command)


def run_command(options: Namespace) -> int:
    """Print the comparison. Return exit status 2 if either run has a bad row, or else 0."""
    from ..evaluation.results import Gradebook
    from ..evaluation.table_grading import build_gradebook

    if bool(options.second) == bool(options.by):
        raise UsageError("specify either two files, or one file and --by COLUMN")
    grader = build_grader(options)
    runs: list[tuple[str, Gradebook]] = []
    for name in filter(None, [options.first, options.second]):
        source = open_samples(options, name)
        gradebook = build_gradebook(
            source,
            grader,
            store_responses=False,
            store_labels=bool(options.by),
            monitor=partial(iter_with_progress, source),
        )
        for line in gradebook.readings:
            print_error(f"{name}: {line}")
        runs += gradebook.by(options.by).items() if options.by else [(name, gradebook)]
    if len(runs) != 2:
        raise UsageError(f"--by column “{options.by}” must have exactly two values, but has {len(runs):,}")
    names, (first_gradebook, second_gradebook) = zip(*runs, strict=True)
    comparison = first_gradebook.compare(second_gradebook)
    if options.format == "json":
        print(json.dumps({"names": names} | comparison.to_dict()))
    else:
        print(comparison.format_report(*map(replace_unprintable, names)))
    return 2 if first_gradebook.outcomes["bad-row"] or second_gradebook.outcomes["bad-row"] else 0
