"""Run every GPU check and print one table, row by row. The weights are random or trained here; nothing is downloaded.

The exit status is 1 if a check raises or if bfloat16 disagrees with float32.
"""

import argparse
import math
import sys
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import fmean
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from typing import NamedTuple

import no_gold
import torch
import transformers
from engine import measure_generation
from training_cost import measure_precision, measure_training_cost, release_memory

from symverify.inference.loading import select_device, select_dtype
from symverify.metamath import PRESETS, Config, Network
from symverify.metamath.networks import load_tokenizer

LOSS_TOLERANCE, MIN_GRADIENT_COSINE = 0.02, 0.98
Measurement = tuple[str, str, str]
"""The subject, its result, and its comparison with the control."""


class BenchmarkScale(NamedTuple):
    """The model sizes and workloads of the checks."""

    training_config: Config
    no_gold_plan: no_gold.ExperimentPlan
    seed_count: int
    process_count: int
    generation_config: transformers.LlamaConfig
    request_counts: tuple[int, ...]
    shared_prompt_tokens: int
    output_tokens: int


FULL_SCALE = BenchmarkScale(
    replace(
        PRESETS["paper"],
        backbone=Network(layers=32, width=4096, heads=32, vocabulary=32_000),
        scheduler=Network(layers=4, width=768, heads=12, vocabulary=50_257),
        encoder=Network(layers=12, width=768, heads=12, vocabulary=50_265),
    ),
    no_gold.PAPER_PLAN,
    seed_count=3,
    process_count=12,
    # The shape of Llama 3 8B.
    generation_config=transformers.LlamaConfig(
        vocab_size=128_256, intermediate_size=14_336, num_key_value_heads=8, max_position_embeddings=8192
    ),
    request_counts=(48, 1),
    shared_prompt_tokens=640,
    output_tokens=96,
)
SMALL_SCALE = BenchmarkScale(
    replace(
        FULL_SCALE.training_config,
        **{name: getattr(PRESETS["tiny"], name) for name in ("backbone", "scheduler", "encoder", "parser_width")},
        max_tokens=64,
        batch=2,
        accumulation=1,
        checked_problems=1,
        sample_every=1,
    ),
    no_gold.ExperimentPlan(
        replace(no_gold.SCRATCH_CONFIG, steps=3, batch=2, max_tokens=48), 10, 10, initial_step_count=2, test_count=10
    ),
    seed_count=2,
    process_count=1,
    generation_config=transformers.LlamaConfig(
        vocab_size=257, hidden_size=32, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2
    ),
    request_counts=(3,),
    shared_prompt_tokens=40,
    output_tokens=4,
)


def check_training(scale: BenchmarkScale) -> Iterator[Measurement]:
    """Yield the training throughput and memory of each configuration, with plain LoRA as the control."""
    configs = {
        "Plain LoRA": scale.training_config.make_lora_baseline(),
        "The `paper` preset": scale.training_config,
        "The same with `check_every=0`": replace(scale.training_config, check_every=0),
    }
    control_cost = None
    for name, config in configs.items():
        cost = measure_training_cost(config)
        control_cost = control_cost or cost
        result = f"{cost.tokens_per_second:,.0f} tokens/s; {cost.step_seconds:.2f} s a step"
        if config.check_every and config.has_part("verifier"):
            result += f", with {cost.sampling_seconds:.2f} s of sampling ({cost.verifier_seconds:.2f} s verifying)"
        if cost.peak_allocated_bytes:
            result += f"; peak {cost.peak_allocated_bytes / 1e9:.1f} GB ({cost.peak_reserved_bytes / 1e9:.1f} reserved)"
        yield name, result, f"{cost.tokens_per_second / control_cost.tokens_per_second:.0%}"


def check_precision(scale: BenchmarkScale) -> Iterator[Measurement]:
    """Yield the losses in float32 and mixed precision. Raise `ArithmeticError` if losses or gradients disagree."""
    precision = measure_precision(scale.training_config)
    yield "float32", f"loss {precision.float32_loss:.4f}", "-"
    yield (
        f"Mixed precision ({str(select_dtype(select_device())).removeprefix('torch.')})",
        f"loss {precision.mixed_loss:.4f}",
        f"gradient cosine {precision.gradient_cosine:.4f}",
    )
    losses_agree = math.isclose(precision.float32_loss, precision.mixed_loss, rel_tol=LOSS_TOLERANCE)
    if not (losses_agree and precision.gradient_cosine >= MIN_GRADIENT_COSINE):
        raise ArithmeticError(
            f"float32_loss={precision.float32_loss:.4f} and mixed_loss={precision.mixed_loss:.4f} must be within "
            f"{LOSS_TOLERANCE:.0%}, and gradient_cosine={precision.gradient_cosine:.4f} at least {MIN_GRADIENT_COSINE}"
        )


def check_generation(scale: BenchmarkScale) -> Iterator[Measurement]:
    """Yield the throughput of each generation method.

    The tokens are bytes. Each prompt is a shared prefix followed by a distinct suffix of 32 to 96 tokens.
    """
    device, tokenizer, random = select_device(), load_tokenizer(Network()), Random(0)
    tokenizer.pad_token = tokenizer.eos_token
    torch.manual_seed(0)
    with device:
        model = transformers.AutoModelForCausalLM.from_config(
            scale.generation_config, dtype=select_dtype(device)
        ).eval()
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.lm_head.weight.data[tokenizer.eos_token_id] = 0  # never the largest logit, so every reply reaches the limit
    prefix = "".join(random.choices(ascii_lowercase, k=scale.shared_prompt_tokens))
    for request_count in scale.request_counts:
        suffixes = ["".join(random.choices(ascii_lowercase, k=random.randint(32, 96))) for _ in range(request_count)]
        chats, control_rate = [[{"role": "user", "content": prefix + suffix}] for suffix in suffixes], None
        for method, seconds, token_count in measure_generation(model, tokenizer, chats, scale.output_tokens):
            rate = token_count / seconds
            control_rate = control_rate or rate
            yield f"{method}; batch of {request_count}", f"{rate:,.0f} tokens/s", f"{rate / control_rate:.0%}"


def check_no_gold(scale: BenchmarkScale) -> Iterator[Measurement]:
    """Yield the accuracy of each arm of no_gold.py, and its gain over the control."""
    pool = ProcessPoolExecutor(scale.process_count, get_context("spawn"), torch.set_num_threads, (1,))
    with TemporaryDirectory() as output_directory, pool:
        for _ in range(scale.process_count if scale.process_count > 1 else 0):
            pool.submit(int)  # start every worker now, so that their imports overlap
        map_runs = pool.map if scale.process_count > 1 else map
        results = no_gold.run_experiment(scale.no_gold_plan, scale.seed_count, Path(output_directory), map_runs)
    for arm, name in {"start": "The start", **no_gold.ARM_LABELS}.items():
        accuracies = [fmean(run["right"]) for run in results[arm]]
        by_seed = ", ".join(f"{100 * accuracy:.1f}" for accuracy in accuracies)
        gain = "-" if arm == "control" else no_gold.format_gain_over_seeds(results[arm], results["control"]) + " points"
        yield name, f"{fmean(accuracies):.1%} ({by_seed})", gain


CHECKS = {
    "training": check_training,
    "precision": check_precision,
    "generation": check_generation,
    "no-gold": check_no_gold,
}


def run_checks(check_names: list[str], scale: BenchmarkScale, failed_names: list[str]) -> Iterator[tuple[str, ...]]:
    """Yield the table's rows. A check that raises is appended to `failed_names`, and the others still run."""
    for name in check_names:
        release_memory()
        start_time = time.perf_counter()
        try:
            yield from ((name, *measurement) for measurement in CHECKS[name](scale))
        except Exception:
            traceback.print_exc()
            failed_names.append(name)
        yield (
            name,
            "Failed after" if name in failed_names else "Duration",
            f"{time.perf_counter() - start_time:.0f} s",
            "-",
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="use tiny networks, to test this script on a CPU")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS), help="the checks to run")
    options = parser.parse_args()
    if not options.small and not torch.cuda.is_available():
        parser.error("no CUDA device is available; add --small")
    device_name = torch.cuda.get_device_name() if torch.cuda.is_available() else select_device()
    print(f"{device_name}, torch {torch.__version__}, transformers {transformers.__version__}\n")
    failed_names: list[str] = []
    print("| Check | Subject | Result | Against the control |\n| --- | --- | --- | --- |")
    for row in run_checks(options.only, SMALL_SCALE if options.small else FULL_SCALE, failed_names):
        print(f"| {' | '.join(row)} |", flush=True)
    return 1 if failed_names else 0


if __name__ == "__main__":
    sys.exit(main())
