"""`symverify optimize`: optimise a program's prompts, and evaluate it on held-out problems."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..utils.atomic_io import OutputFile, check_outputs, encode_json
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
    read_api_key,
    translate_model_errors,
)

if TYPE_CHECKING:
    import dspy

    from ..evaluation.results import Gradebook
    from ..evaluation.run_records import RunRecord
    from ..problems import Problem

_MIN_PROBLEM_COUNT = 4


def add_subparser(subparsers: Any) -> None:
    """Add the `optimize` command to `subparsers`."""
    parser = subparsers.add_parser(
        "optimize",
        help="optimise a program's prompts with the verifier's score",
        description="Saves a file for --program, and compares it with the original on held-out problems.",
    )
    add_dataset_options(parser, "train")
    add_argument = parser.add_argument
    add_argument(
        "-o", "--out", type=Path, required=True, metavar="FILE", help="the output file for the program, as JSON"
    )
    add_argument("--overwrite", action="store_true", help="replace an existing output file")
    add_argument(
        "--optimizer", choices=("bootstrap", "mipro", "simba", "gepa"), default="bootstrap", help="default: bootstrap"
    )
    add_argument(
        "--train",
        type=make_integer_parser(2),
        metavar="N",
        help="number of training problems (default: half, and at most 60)",
    )
    add_argument(
        "--held-out",
        type=make_integer_parser(1),
        default=100,
        metavar="N",
        help="maximum number of held-out problems (default: 100)",
    )
    add_argument(
        "--demos",
        type=make_integer_parser(0),
        default=3,
        metavar="N",
        help="number of demos, for bootstrap and mipro (default: 3)",
    )
    add_argument(
        "--rounds",
        type=make_integer_parser(1),
        default=6,
        metavar="N",
        help="number of rounds, for mipro, simba and gepa (default: 6)",
    )
    add_argument("--teacher", metavar="M", help="a stronger model to write demos and instructions")
    add_argument("--teacher-api-base", metavar="URL", help="the teacher's server (default: its provider's own host)")
    add_argument(
        "--teacher-api-key-env", metavar="NAME", help="the environment variable that holds the teacher's API key"
    )
    add_solver_options(parser)
    parser.set_defaults(run=run_command)


def run_command(options: Namespace) -> int:
    """Optimise and save the program, print the comparison, and return exit status 0."""
    check_outputs([options.out], list_data_paths(options))
    with OutputFile(options.out, options.overwrite) as output, redirect_stdout(get_report_stream([options.out])):
        _optimize_into(output, options)
    return 0


def _optimize_into(output: OutputFile, options: Namespace) -> None:
    train_problems, held_out_problems = _split_problems(load_problems(options), options)
    program = build_program(options)
    import dspy

    from ..evaluation.run_resume import hash_dataset
    from ..programs import optimize
    from ..programs.config import dump_predictor_state, serialize_program
    from ..programs.evaluation import Condition, evaluate_conditions, get_run_settings

    def evaluate_program(candidate_program: dspy.Module) -> list["RunRecord"]:
        path = build_default_run_path(
            options, lm, get_run_settings(candidate_program, lm), hash_dataset(held_out_problems)
        )
        return evaluate_conditions([Condition("", candidate_program, held_out_problems)], lm, path, workers)

    with translate_model_errors(), redirect_stdout(sys.stderr):  # DSPy's optimisers print their progress
        teacher, lm = _build_teacher(options), build_model(options)
        workers = get_worker_count(options, lm)
        before_records = evaluate_program(program)
        with dspy.context(lm=lm):
            settings = {"demos": options.demos, "rounds": options.rounds, "seed": options.seed}
            optimized_program = optimize(
                program, train_problems, options.optimizer, teacher=teacher, workers=workers, **settings
            )
        with output.open_replacement() as stream:
            stream.write(encode_json(serialize_program(optimized_program)))
        if dump_predictor_state(optimized_program) == dump_predictor_state(program):
            print_error("the optimiser found nothing to change; try more problems, another optimiser or a --teacher")
        after_records = evaluate_program(optimized_program)
    _print_report(before_records, after_records, len(train_problems), options)


def _build_teacher(options: Namespace) -> "dspy.LM | None":
    """Return the teacher model, or None. It inherits neither the address nor the API key of --model."""
    from ..programs import language_model

    if not options.teacher:
        if options.teacher_api_base or options.teacher_api_key_env:
            raise UsageError("--teacher-api-base and --teacher-api-key-env require --teacher")
        return None
    api_key = read_api_key(options.teacher_api_key_env, "--teacher-api-key-env")
    return language_model(
        options.teacher, options.teacher_api_base, api_key=api_key, timeout=options.timeout, retries=options.retries
    )


def _split_problems(problems: list["Problem"], options: Namespace) -> tuple[list["Problem"], list["Problem"]]:
    """Return the training and held-out problems, deduplicated so that no question is in both."""
    import random

    distinct_problems = list({" ".join(problem.prompt.lower().split()): problem for problem in problems}.values())
    train_count = options.train or min(60, len(distinct_problems) // 2)
    if len(distinct_problems) < _MIN_PROBLEM_COUNT or train_count >= len(distinct_problems):
        raise UsageError(
            f"{len(distinct_problems)} problems are too few for a training split of {train_count} (--train) "
            f"and a held-out split; at least {max(_MIN_PROBLEM_COUNT, train_count + 1)} are required"
        )
    random.Random(options.seed).shuffle(distinct_problems)
    return distinct_problems[:train_count], distinct_problems[train_count:][::-1][: options.held_out]


def _list_successes(records: list["RunRecord"], gradebook: "Gradebook") -> list[bool | None]:
    """Return whether each record is correct or, without a readable gold, verified. None means a failed request."""
    from ..evaluation.run_summary import list_correctness

    return [
        record.status == "verified" if is_correct is None and not record.error else is_correct
        for record, is_correct in zip(records, list_correctness(gradebook), strict=True)
    ]


def _print_report(
    before_records: list["RunRecord"], after_records: list["RunRecord"], train_count: int, options: Namespace
) -> None:
    from ..evaluation.run_summary import grade_records, list_correctness
    from ..evaluation.summary_text import format_eval_summary
    from .eval_summary import build_summary, report_failures

    before_gradebook, after_gradebook = grade_records(before_records), grade_records(after_records)
    summaries = {
        "before": build_summary(before_records, before_gradebook),
        "after": build_summary(after_records, after_gradebook),
    }
    changes = list(
        zip(
            _list_successes(before_records, before_gradebook),
            _list_successes(after_records, after_gradebook),
            strict=True,
        )
    )
    report_failures(before_records + after_records)
    counts = {
        "train": train_count,
        "held_out": len(before_records),
        "gained": changes.count((False, True)),
        "lost": changes.count((True, False)),
    }
    if options.format == "json":
        print(json.dumps(summaries | counts | {"program": str(options.out)}))
        return
    for name, summary in summaries.items():
        print(f"{name.capitalize()}: {format_eval_summary(summary)}")
    print(
        "Optimised on {train} problems. Of {held_out} others, {gained} became right and {lost} wrong.".format(**counts)
    )
    grades = list(zip(list_correctness(before_gradebook), list_correctness(after_gradebook), strict=True))
    correct_count_gain = grades.count((False, True)) - grades.count((True, False))
    score_gain = (summaries["after"]["mean_score"] or 0) - (summaries["before"]["mean_score"] or 0)
    warning = "" if (correct_count_gain, score_gain) > (0, 0) else "It did no better than the original. "
    print(f"{warning}It is saved for --program {options.out}")
