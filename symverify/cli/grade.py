"""`symverify grade`: grade tables of responses, and report their metrics."""

import sys
from argparse import ArgumentTypeError, Namespace
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..tables.columns import GRADE_TABLE_COLUMNS
from .common_options import (
    TABLE_FORMATS_HELP,
    add_grading_options,
    add_table_options,
    build_grader,
    get_report_stream,
    iter_with_progress,
    open_samples,
)
from .model_options import add_judge_options, build_judge

if TYPE_CHECKING:
    from ..evaluation.batch_grader import BatchGrader
    from ..evaluation.results import Gradebook
    from ..tables.samples import SampleReader

_SUMMARY_OPTIONS = ("sizes", "select", "by", "suspect_golds", "encoding")


def _parse_k_values(text: str) -> list[int]:
    if not all(item.strip().isdecimal() and int(item) for item in text.split(",")):
        raise ArgumentTypeError(f"expected positive integers, as in 1,4,16, got {text!r}")
    return [int(item) for item in text.split(",")]


def add_subparser(subparsers: Any) -> None:
    """Add the `grade` command to `subparsers`."""
    parser = subparsers.add_parser(
        "grade",
        help="grade the final answers in tables of responses",
        description="Writes a verdict for each response, then the metrics. Exits 2 on a usage error or a bad row.",
    )
    parser.add_argument("files", metavar="FILE", nargs="+", help=f"{TABLE_FORMATS_HELP}; or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .jsonl, .json, .csv or .tsv file of verdicts, which the same command resumes "
        "(default: JSON Lines on standard output)",
    )
    parser.add_argument("--overwrite", action="store_true", help="discard the content of existing output files")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only the metrics, and no verdicts")
    add_argument = parser.add_argument_group("metric options").add_argument
    add_argument(
        "-k",
        dest="sizes",
        type=_parse_k_values,
        action="extend",
        metavar="LIST",
        help="pass@k and majority@k for these k (default: 1 and all)",
    )
    add_argument("--select", action="store_true", help="also compute select@k, which checks the steps of each response")
    add_argument(
        "--by", action="append", default=[], metavar="COLUMN", help="report the metrics for each value of a column"
    )
    add_argument("--explain", action="store_true", help="find and count the causes of wrong answers")
    add_argument(
        "--suspect-golds",
        action="store_true",
        help="list golds that cannot be read, fail the problem's task, are given away by the problem, "
        "or that most samples contradict; the table needs no responses",
    )
    add_argument(
        "--html", type=Path, metavar="FILE", help="write an HTML page with the metrics, the causes and the worst rows"
    )
    add_argument("--summary", type=Path, metavar="FILE", help="write the metrics as JSON")
    add_grading_options(parser)
    add_table_options(parser, GRADE_TABLE_COLUMNS)
    add_judge_options(parser, for_answers=True)
    parser.set_defaults(run=run_command)


def run_command(options: Namespace) -> int:
    """Write the verdicts and the summaries. Return exit status 2 if there is a bad row, or else 0."""
    from ..evaluation.judge_cache import CachedJudge
    from ..evaluation.summary_text import format_run_summary
    from ..utils.atomic_io import check_outputs
    from .summary_files import SummaryFiles

    grader = build_grader(options, options.explain)
    source = open_samples(options, options.files, requires_responses=not options.suspect_golds)
    output_paths = [options.output, options.html, options.summary]
    check_outputs(output_paths, source.input_paths)
    if options.judge:
        grader = replace(grader, judge_name=f"{options.judge} {options.model}")
    settings = {name: value for name, value in vars(options).items() if name in _SUMMARY_OPTIONS or "_column" in name}
    summary_files = SummaryFiles(
        source.input_paths, (sorted(settings.items()), grader.list_settings()), options.overwrite
    )
    if not source.detect_responses():
        from .gold_audit import run_gold_audit

        return run_gold_audit(options, source, summary_files)
    with ExitStack() as stack:
        html_output = options.html and stack.enter_context(summary_files.create_output(options.html))
        json_output = options.summary and stack.enter_context(summary_files.create_output(options.summary))
        if (judge := build_judge(options)) is not None:
            grader = replace(grader, judge=CachedJudge(judge))
        is_stdout_free = get_report_stream(output_paths) is sys.stdout
        prints_verdicts = is_stdout_free and not (options.output or options.quiet)
        gradebook, summary = _grade_and_summarize(options, source, grader, prints_verdicts)
        if json_output:
            summary_files.write_json(json_output, summary)
        if html_output:
            title = ", ".join(Path(name).name for name in source.source_names)
            summary_files.write_html(html_output, gradebook.render_summary_page(summary, title))
    displayed_summary = summary if options.suspect_golds else summary | {"suspect_golds": None}
    print(
        format_run_summary(displayed_summary), file=sys.stdout if is_stdout_free and not prints_verdicts else sys.stderr
    )
    return 2 if summary["outcomes"]["bad-row"] else 0


def _grade_and_summarize(
    options: Namespace, source: "SampleReader", grader: "BatchGrader", prints_verdicts: bool
) -> tuple["Gradebook", dict[str, Any]]:
    from ..evaluation.table_grading import build_gradebook
    from ..tables.files import get_format_suffix

    group_columns, writes_html = options.by or ["file"] * (len(options.files) > 1), bool(options.html)
    store_labels = bool(group_columns) or any(
        get_format_suffix(path) in (".xlsx", ".xlsm", ".json") for path in source.paths
    )
    gradebook = build_gradebook(
        source,
        grader,
        options.output,
        options.overwrite,
        print_verdicts=prints_verdicts,
        store_responses=writes_html or options.select,
        store_labels=store_labels,
        monitor=partial(iter_with_progress, source),
    )
    if source.subset_label and not group_columns and store_labels:
        group_columns = [source.subset_label]
    return gradebook, gradebook.summary(
        options.sizes,
        group_columns,
        select=options.select,
        causes=writes_html,
        suspect_golds=writes_html or options.suspect_golds,
    )
