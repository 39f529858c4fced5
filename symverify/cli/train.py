"""`symverify train`: train MetaMath-LLaMA."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .common_options import add_encoding_option
from .model_options import make_integer_parser


def add_subparser(subparsers: Any) -> None:
    """Add the `train` command to `subparsers`."""
    parser = subparsers.add_parser(
        "train",
        help="train a MetaMath-LLaMA model",
        description="Trains on the training split. The same command resumes an interrupted run.",
    )
    parser.add_argument(
        "dataset", metavar="DATASET", help="one or more, such as mawps,gsm8k; generated; or table for a custom file"
    )
    parser.add_argument("--data", type=Path, metavar="PATH", help="the data file or directory")
    parser.add_argument(
        "--preset", choices=("paper", "cpu", "scratch", "tiny"), help="default: cpu, or the settings of --start"
    )
    parser.add_argument("--start", type=Path, metavar="DIR", help="a checkpoint to initialise the weights from")
    parser.add_argument(
        "--worked",
        type=make_integer_parser(0),
        metavar="N",
        help="use the answers and derivations of only N problems, and self-train on the rest",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new or empty directory for the checkpoint"
    )
    parser.add_argument("--steps", type=int, metavar="N", help="optimiser steps (default: the preset's)")
    parser.add_argument("--backbone", metavar="NAME", help="a Llama-family model's name or directory")
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="PART",
        help="disable the scheduler, parser, grounder, theorems, cell, synthesiser or verifier; may be repeated",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override a setting, such as batch=8; may be repeated",
    )
    add_encoding_option(parser.add_argument)
    parser.set_defaults(run=run_command)


def run_command(options: Namespace) -> int:
    """Train a model into the directory --out, and return exit status 0."""
    from dataclasses import replace

    from .. import problems
    from ..metamath import PRESETS, Network, train
    from ..metamath.training.checkpoint import read_warm_start_config

    config = PRESETS[options.preset or "cpu"]
    if options.start and not options.preset:
        config = read_warm_start_config(options.start.expanduser())
    config = replace(config, without=tuple(sorted({*config.without, *options.without})))
    if options.backbone:
        backbone_path = Path(options.backbone).expanduser()
        config = replace(
            config, backbone=Network(str(backbone_path.resolve()) if backbone_path.is_dir() else options.backbone)
        )
    config = config.apply_overrides([*options.set, *([] if options.steps is None else [f"steps={options.steps}"])])
    datasets = (
        problems.load(name, options.data, "train", encoding=options.encoding) for name in options.dataset.split(",")
    )
    all_problems = [problem for dataset in datasets for problem in dataset]
    labelled_problems = problems.sample(
        [problem for problem in all_problems if problem.gold is not None], options.worked, config.seed
    )
    labelled_set = set(labelled_problems)
    train(
        labelled_problems,
        config,
        options.out,
        practice=[problem for problem in all_problems if problem not in labelled_set],
        start=options.start,
    )
    print(f"The model is in {options.out}. Ask it with: symverify solve QUESTION --model metamath:{options.out}")
    return 0
