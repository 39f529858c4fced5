"""Train and score MetaMath-LLaMA and its baselines on a CPU. Results already in the output directory are reused."""

import argparse
import json
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from common import Row, format_paired_difference, print_table

import symverify as sv
from symverify import metamath, metrics, problems
from symverify.inference.loading import select_device
from symverify.metamath import networks
from symverify.metamath.training import checkpoint
from symverify.pipeline.report import Report
from symverify.problems import Problem
from symverify.utils.atomic_io import write_json

CPU_CONFIG = metamath.PRESETS["cpu"]
SMALL_CONFIG = replace(CPU_CONFIG, steps=30, warmup=4, check_every=6, max_tokens=64)
BACKBONE_ONLY_CONFIG = replace(
    CPU_CONFIG,
    steps=40,
    warmup=4,
    max_tokens=64,
    teacher_forcing=1.0,
    without=("scheduler", "parser", "grounder", "theorems", "verifier"),
)
"""Only the backbone and the cell."""
PARSER_ONLY_CONFIG = replace(
    CPU_CONFIG,
    steps=150,
    equations=0,
    save_every=150,
    module_rate=2e-3,
    without=("scheduler", "grounder", "theorems", "synthesiser"),
)
"""Only the parser and the cell, which train in a minute."""
WORD_PROBLEM_DATASETS = ("mawps", "gsm8k")
DEFAULT_TEST_SIZES = {"svamp": 1000, "gsm8k": 200, "tal-en": 200}
SMALL_TEST_SIZES = {"svamp": 250}
UNTUNED_SAMPLED_PROBLEM_COUNT = 16
"""The untuned backbone generates long outputs, so the extra chains for SCR are sampled for only this many problems."""


class RunConfig(NamedTuple):
    """The training configuration, data sets and decoding settings of one run."""

    config: metamath.Config
    training_datasets: tuple[str, ...] = WORD_PROBLEM_DATASETS
    test_sizes: dict[str, int] = DEFAULT_TEST_SIZES
    chain_count: int = 5
    max_new_tokens: int = 64


RUN_CONFIGS = {
    "cpu": RunConfig(CPU_CONFIG),
    "lora": RunConfig(CPU_CONFIG.make_lora_baseline()),
    "lora-with-cell": RunConfig(CPU_CONFIG.make_lora_baseline(), chain_count=1),
    "untuned": RunConfig(CPU_CONFIG, (), {"svamp": 400, "gsm8k": 100, "tal-en": 100}, max_new_tokens=192),
    "small": RunConfig(SMALL_CONFIG, ("mawps",), SMALL_TEST_SIZES),
    **{
        f"small-without-{module_name}": RunConfig(
            replace(SMALL_CONFIG, without=(module_name,)), ("mawps",), SMALL_TEST_SIZES
        )
        for module_name in ("scheduler", "parser", "theorems", "synthesiser", "cell", "verifier")
    },
    "cpu-without-variants": RunConfig(replace(CPU_CONFIG, variants=0), test_sizes={"svamp": 1000}),
    "parser": RunConfig(PARSER_ONLY_CONFIG, ("mawps",), {"svamp": 1000}, chain_count=1),
    "parser-without-variants": RunConfig(
        replace(PARSER_ONLY_CONFIG, variants=0), ("mawps",), {"svamp": 1000}, chain_count=1
    ),
    "brief": RunConfig(BACKBONE_ONLY_CONFIG, ("mawps",), {"tal-en": 120}, chain_count=1, max_new_tokens=24),
    "tal": RunConfig(
        replace(CPU_CONFIG, steps=60, warmup=6, max_tokens=160, variants=0), ("tal-en",), {"tal-en": 200}, 5, 96
    ),
}


class ProblemOutcome(NamedTuple):
    """The selected and greedy responses to one problem, with the reports of the selected and of all chains."""

    text: str
    report: Report
    greedy_text: str
    chain_reports: list[Report]


def normalize_question(problem: Problem) -> str:
    """Return the question of `problem` in lower case with only word characters, for detecting duplicates."""
    return re.sub(r"\W", "", problem.question.lower())


def generate_trained_outcomes(
    model: metamath.MetaMath, run_config: RunConfig, test_problems: Sequence[Problem]
) -> list[ProblemOutcome]:
    """Return the outcome of the trained `model` on each of `test_problems`."""
    answers = model.ask(
        [problem.prompt for problem in test_problems],
        k=run_config.chain_count,
        max_new_tokens=run_config.max_new_tokens,
    )
    return [
        ProblemOutcome(answer.text, answer.report, answer.chains[0].text, [chain.report for chain in answer.chains])
        for answer in answers
    ]


def generate_untuned_outcomes(run_config: RunConfig, test_problems: Sequence[Problem]) -> list[ProblemOutcome]:
    """Return the outcomes of the untuned backbone, prompted through its chat template. The greedy text is selected."""
    device, tokenizer = select_device(), networks.load_tokenizer(run_config.config.backbone)
    model = networks.build_transformer(
        run_config.config.backbone, "llama", device, networks.select_compute_dtype(CPU_CONFIG, device), True
    )

    def generate_texts(batch: Sequence[Problem], **sampling_options: Any) -> list[str]:
        chats = [[{"role": "user", "content": problem.prompt}] for problem in batch]
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
        input_ids, attention_mask = networks.pad_rows(prompts, device, pad_left=True)
        output_ids = model.generate(
            input_ids, attention_mask=attention_mask, max_new_tokens=run_config.max_new_tokens, **sampling_options
        )
        return list(tokenizer.batch_decode(output_ids[:, input_ids.shape[1] :], skip_special_tokens=True))

    torch.manual_seed(0)
    greedy_text_by_id: dict[str, str] = {}
    problems_by_length = sorted(test_problems, key=lambda problem: len(problem.prompt))
    for batch_start in range(0, len(test_problems), 50):
        batch = problems_by_length[batch_start : batch_start + 50]
        greedy_text_by_id |= dict(
            zip((problem.id for problem in batch), generate_texts(batch, do_sample=False), strict=True)
        )
    sampled_texts = generate_texts(
        test_problems[:UNTUNED_SAMPLED_PROBLEM_COUNT],
        do_sample=True,
        temperature=0.7,
        num_return_sequences=run_config.chain_count - 1,
    )
    outcomes = []
    for index, problem in enumerate(test_problems):
        texts = [
            greedy_text_by_id[problem.id],
            *sampled_texts[index * (run_config.chain_count - 1) : (index + 1) * (run_config.chain_count - 1)],
        ]
        reports = [sv.verify(text, problem.question, options=problem.options or None) for text in texts]
        outcomes.append(ProblemOutcome(texts[0], reports[0], texts[0], reports))
    return outcomes


def score_test_set(
    test_problems: Sequence[Problem], generate_outcomes: Callable[[Sequence[Problem]], list[ProblemOutcome]]
) -> Row:
    """Return the correctness, metrics, duration and texts of `generate_outcomes` on `test_problems`."""

    def is_correct(text: str, problem: Problem) -> bool:
        return bool(sv.grade(text, problem.gold or "", problem.question, problem.options or None))

    start_time = time.perf_counter()
    outcomes = generate_outcomes(test_problems)
    pairs, reports = list(zip(outcomes, test_problems, strict=True)), [outcome.report for outcome in outcomes]
    return {
        "right": [is_correct(outcome.text, problem) for outcome, problem in pairs],
        "greedy": [is_correct(outcome.greedy_text, problem) for outcome, problem in pairs],
        "SCR": metrics.self_consistency_rate(
            outcome.chain_reports for outcome in outcomes if len(outcome.chain_reports) > 1
        ),
        "LCS": metrics.logical_consistency_score(reports),
        "FRA": metrics.formula_reconstruction_accuracy(reports),
        "seconds": time.perf_counter() - start_time,
        "texts": [outcome.text for outcome in outcomes],
    }


def train_and_evaluate(run_name: str, data_directory: Path, output_directory: Path) -> None:
    """Train and evaluate the run `run_name`, and write its scores to `output_directory`."""
    run_config, checkpoint_directory = RUN_CONFIGS[run_name], output_directory / run_name.removesuffix("-with-cell")
    training_problems = [
        problem
        for dataset in run_config.training_datasets
        for problem in problems.load(dataset, data_directory, "train")
    ]
    generate_outcomes: Callable[[Sequence[Problem]], list[ProblemOutcome]] = partial(
        generate_untuned_outcomes, run_config
    )
    if training_problems:
        metamath.train(training_problems, run_config.config, checkpoint_directory)
        model = metamath.load(checkpoint_directory)
        model.uses_calculator |= run_name.endswith("-with-cell")
        generate_outcomes = partial(generate_trained_outcomes, model, run_config)
    training_questions = {
        normalize_question(problem)
        for dataset in WORD_PROBLEM_DATASETS
        for problem in problems.load(dataset, data_directory, "train")
    }
    scores = {}
    for dataset, problem_count in run_config.test_sizes.items():
        test_problems = [
            problem
            for problem in problems.load(dataset, data_directory, "test")
            if normalize_question(problem) not in training_questions
        ]
        scores[dataset] = score_test_set(problems.sample(test_problems, problem_count), generate_outcomes)
    write_json(output_directory / f"{run_name}.json", scores)


def format_percentage(proportion: float) -> str:
    """Return `proportion` as a percentage, or "-" if it is NaN."""
    return "-" if math.isnan(proportion) else f"{proportion:.1%}"


def build_score_row(run_name: str, dataset: str, score: Row) -> list[object]:
    """Return the row of the accuracy table for `run_name` on `dataset`."""
    correct_count, problem_count = sum(score["right"]), len(score["right"])
    lower_bound, upper_bound = metrics.wilson_interval(correct_count, problem_count)
    proportions = (sum(score["greedy"]) / problem_count, score["SCR"], score["LCS"], score["FRA"])
    return [
        run_name,
        dataset,
        problem_count,
        f"{correct_count / problem_count:.1%} ({100 * lower_bound:.1f}-{100 * upper_bound:.1f})",
        *map(format_percentage, proportions),
    ]


def iter_variant_rows(scores_by_run: dict[str, Row]) -> Iterator[list[object]]:
    """Yield rows that compare runs with and without variants, paired on SVAMP's problems."""
    for run_name in ("cpu", "parser"):
        if run_name in scores_by_run and f"{run_name}-without-variants" in scores_by_run:
            arms = [
                scores_by_run[arm_name]["svamp"]["right"] for arm_name in (run_name, f"{run_name}-without-variants")
            ]
            yield [run_name, *(format_percentage(fmean(arm)) for arm in arms), format_paired_difference(*arms)]


def build_cost_row(run_name: str, history: list[Row]) -> list[object]:
    """Return the row of the cost table for the training `history` of `run_name`."""
    seconds, token_count = (sum(record[key] for record in history) for key in ("seconds", "tokens"))
    verifier_records = [record for record in history if record["verifier_seconds"]]
    verifier_seconds = sum(record["verifier_seconds"] for record in verifier_records)
    verifier_percentage = (
        f"{verifier_seconds / sum(record['seconds'] for record in verifier_records):.2%}" if verifier_records else "-"
    )
    return [run_name, len(history), f"{seconds / 60:.1f}", round(token_count / seconds), verifier_percentage]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data directory that docs/benchmarks.md describes")
    parser.add_argument("out", type=Path, help="the output directory for the checkpoints and scores")
    parser.add_argument(
        "--only", nargs="*", choices=RUN_CONFIGS, default=RUN_CONFIGS, metavar="RUN", help=", ".join(RUN_CONFIGS)
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for run_name in options.only:
        if not (options.out / f"{run_name}.json").exists():
            train_and_evaluate(run_name, options.data / "problems", options.out)

    def load_results(path_template: str) -> list[tuple[str, Any]]:
        paths = ((run_name, options.out / path_template.format(run_name)) for run_name in RUN_CONFIGS)
        return [(run_name, json.loads(path.read_text("utf-8"))) for run_name, path in paths if path.exists()]

    print_table(
        ["Run", "Test set", "Problems", "Accuracy (95% interval)", "Greedy", "SCR", "LCS", "FRA"],
        (build_score_row(run_name, *entry) for run_name, scores in load_results("{}.json") for entry in scores.items()),
    )
    print_table(
        ["Model", "With variants", "Without", "Points gained"], iter_variant_rows(dict(load_results("{}.json")))
    )
    print_table(
        ["Run", "Steps", "Minutes", "Tokens a second", "Verifier's share of the steps that call it"],
        (build_cost_row(*entry) for entry in load_results("{}/" + checkpoint.HISTORY_FILE)),
    )


if __name__ == "__main__":
    main()
