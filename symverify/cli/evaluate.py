"""`symverify eval`: run a program on a data set, or rescore a saved run."""

import json
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ..errors import UsageError
from ..syntax.sanitization import replace_unprintable
from ..tables.files import translate_io_errors
from ..utils.atomic_io import check_outputs, is_stream
from .common_options import get_report_stream, print_error
from .model_options import (
    add_dataset_options,
    add_solver_options,
    build_default_run_path,
    build_model,
    build_program,
    get_worker_count,
    list_data_paths,
    load_problems,
    make_integer_parser,
    translate_model_errors,
)

if TYPE_CHECKING:
    from ..evaluation.run_records import RunRecord


def add_subparser(subparsers: Any) -> None:
    """Add the `eval` command to `subparsers`."""
    parser = subparsers.add_parser(
        "eval",
        help="evaluate a model and a program on a data set",
        description="The same command resumes an interrupted run. Exits 1 if a request failed.",
    )
    add_dataset_options(parser, "test", is_optional=True)
    parser.add_argument(
        "--limit", type=make_integer_parser(1), metavar="N", help="evaluate a seeded sample of N problems"
    )
    parser.add_argument(
        "--experiment",
        choices=("ablation", "shuffle", "languages", "lengths"),
        help="run an experiment from the CoMAT paper",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="JSON Lines (default: a file in symverify-runs/)"
    )
    parser.add_argument("--overwrite", action="store_true", help="discard the saved run and restart")
    parser.add_argument("--same-server", action="store_true", help="resume even if the server's address has changed")
    parser.add_argument("--rescore", type=Path, metavar="FILE", help="report on a saved run, with no model or data set")
    add_solver_options(parser)
    parser.set_defaults(run=run_command)


def run_command(options: Namespace) -> int:
    """Evaluate or rescore, and print the summary. Return exit status 1 if a request failed, or else 0."""
    from .eval_summary import report_failures

    if not options.rescore and not options.dataset:
        raise UsageError("specify DATASET, or a saved run with --rescore")
    start_time = time.perf_counter()
    path, records = (
        (options.rescore, _load_saved_records(options.rescore)) if options.rescore else _run_evaluation(options)
    )
    records = list({record.key: record for record in records}.values())  # a repeated problem is stored once
    _print_report(records, path, time.perf_counter() - start_time, options.format, get_report_stream([options.output]))
    return int(report_failures(records))


def _load_saved_records(path: Path) -> list["RunRecord"]:
    from ..evaluation.run_records import open_run_log, read_records

    with translate_io_errors(str(path)):
        path.stat()
        records = list(read_records(open_run_log(path)).values())
    if not records:
        raise UsageError(f"{path}: there are no responses")
    return records


def _check_output(options: Namespace) -> None:
    from ..evaluation.run_records import open_run_log, read_records

    input_paths = list_data_paths(options)
    check_outputs([options.output], [*input_paths, *([Path(options.program)] if options.program else [])])
    if options.overwrite and any(options.output.resolve().is_relative_to(path.resolve()) for path in input_paths):
        read_records(open_run_log(options.output))  # any other file in the data directory may be an input


def _run_evaluation(options: Namespace) -> tuple[Path, list["RunRecord"]]:
    if options.output:
        _check_output(options)
    problems, program = load_problems(options), build_program(options)
    from ..evaluation.run_resume import DatasetMismatchError, hash_dataset
    from ..programs.evaluation import evaluate_conditions, get_run_settings
    from ..programs.experiments import build_conditions

    def evaluate_to_path(path: Path, same_server: bool) -> tuple[Path, list["RunRecord"]]:
        workers = get_worker_count(options, lm)
        return path, evaluate_conditions(
            planned_conditions, lm, path, workers, options.overwrite, dataset=problems, same_server=same_server
        )

    planned_conditions = build_conditions(options.experiment, program, problems, options.limit, options.seed)
    with translate_model_errors():
        lm = build_model(options)
        if options.output:
            return evaluate_to_path(options.output, options.same_server)
        identity = options.experiment, get_run_settings(program, lm)
        dataset_run_path = build_default_run_path(options, lm, *identity, hash_dataset(problems))
        # Default paths include a hash of the server's address, so `same_server` is known to be true.
        if not dataset_run_path.exists():
            with suppress(DatasetMismatchError):
                return evaluate_to_path(build_default_run_path(options, lm, *identity), True)
        return evaluate_to_path(dataset_run_path, True)


def _print_report(records: list["RunRecord"], path: Path, seconds: float, output_format: str, stream: TextIO) -> None:
    from dataclasses import asdict

    from ..evaluation.experiments import MissingRepliesError, build_experiment_tables
    from ..evaluation.plots import plot_tables
    from ..evaluation.run_summary import grade_records
    from ..evaluation.summary_text import format_eval_summary
    from .eval_summary import build_summary

    gradebook, files = grade_records(records), {"responses": str(path)}
    try:
        tables = build_experiment_tables(records, gradebook)
    except MissingRepliesError as error:
        print_error(str(error))
        tables = []
    if tables and not is_stream(path):
        files["plot"] = f"{path}.png"
        plot_tables(tables, Path(files["plot"]))
    summary = build_summary(records, gradebook)
    if output_format == "json":
        print(
            json.dumps(summary | {"seconds": seconds, "tables": list(map(asdict, tables)), "files": files}),
            file=stream,
        )
        return
    sections = [*map(str, tables), ("Over all its runs, " if tables else "") + format_eval_summary(summary)]
    footer = [f"  {name:28}{value}" for name, value in ({"seconds": f"{seconds:.1f}"} | files).items()]
    print("\n".join(map(replace_unprintable, [*"\n\n".join(sections).split("\n"), *footer])), file=stream)
