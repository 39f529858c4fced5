"""Speed, memory and precision of MetaMath-LLaMA's training, on random weights. gpu.py runs these measurements."""

import gc
from dataclasses import replace
from random import Random
from typing import NamedTuple, cast

import torch

from symverify.inference.loading import select_device
from symverify.metamath import Config, MetaMath
from symverify.metamath.config import LEVEL_COUNT
from symverify.metamath.data.corpus import Corpus
from symverify.metamath.data.curriculum import CurriculumBatch
from symverify.metamath.data.examples import Example, build_example
from symverify.metamath.data.formulas import Formula, build_derivation, get_final_result
from symverify.metamath.training.losses import Objective
from symverify.metamath.training.self_training import SelfTrainingBuffer
from symverify.metamath.training.trainer import Trainer, create_accelerator

KNOWLEDGE_POINTS = ("addition", "subtraction", "multiplication")


class TrainingCost(NamedTuple):
    tokens_per_second: float
    step_seconds: float
    sampling_seconds: float
    """The part of `step_seconds` that is spent on sampling and verifying chains."""
    verifier_seconds: float
    peak_allocated_bytes: int
    peak_reserved_bytes: int
    """Both peaks are those of PyTorch's CUDA allocator, and are 0 on other devices."""


class PrecisionComparison(NamedTuple):
    float32_loss: float
    mixed_loss: float
    gradient_cosine: float


def build_examples(example_count: int, token_count: int) -> list[Example]:
    """Return `example_count` examples of nearly `token_count` byte tokens. About half of each is the chain."""
    random, examples = Random(0), []
    for _ in range(example_count):
        question, formula = "A shop has 500 pens.", cast(Formula, "500")
        while len(question) < token_count * 0.4:
            operator, pen_count = random.choice("+-"), str(random.randint(11, 99))
            question, formula = (
                f"{question} {pen_count} {'come' if operator == '+' else 'go'}.",
                (operator, formula, pen_count),
            )
        derivation_lines = build_derivation(formula) or []
        unpadded_example = build_example(
            question + " How many now?", derivation_lines, get_final_result(derivation_lines), formula
        )
        examples.append(
            replace(
                unpadded_example,
                question=unpadded_example.question.rjust(token_count - len(unpadded_example.chain) - 1, "_"),
            )
        )
    return examples


def release_memory() -> None:
    """Collect garbage, empty the CUDA cache and reset its peak statistics."""
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def measure_training_cost(config: Config) -> TrainingCost:
    """Time one sampling round of `config.sample_every` steps in the last stage, after one warm-up step."""
    release_memory()
    accelerator = create_accelerator()
    torch.manual_seed(0)
    trainer = Trainer(MetaMath(config, KNOWLEDGE_POINTS, accelerator.device), accelerator)
    example_count, is_cuda = config.batch * config.accumulation, accelerator.device.type == "cuda"
    examples = build_examples(example_count, config.max_tokens)
    trainer.run_step(0, LEVEL_COUNT, examples)
    update_seconds, original_step = [], trainer.run_step

    def run_timed_step(*arguments: object) -> dict[str, float]:
        record = original_step(*arguments)
        update_seconds.append(record["seconds"])
        return record

    trainer.run_step = run_timed_step
    batches = [CurriculumBatch(LEVEL_COUNT, list(range(example_count)))] * config.sample_every
    records = list(trainer.run_round(0, batches, SelfTrainingBuffer(Corpus(examples, [], [], [], ""), config), False))
    token_count, seconds, verifier_seconds = (
        sum(record[key] for record in records) / len(records) for key in ("tokens", "seconds", "verifier_seconds")
    )
    peak_bytes = (torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()) if is_cuda else (0, 0)
    return TrainingCost(
        token_count / seconds, seconds, seconds - sum(update_seconds) / len(records), verifier_seconds, *peak_bytes
    )


def measure_precision(config: Config) -> PrecisionComparison:
    """Compare the total loss and the synthesiser's gradients in float32 and in mixed precision, at equal weights."""
    release_memory()
    config = replace(config, dropout=0.0, attention_dropout=0.0)
    models = [
        MetaMath(replace(config, mixed_precision=is_mixed), KNOWLEDGE_POINTS, select_device())
        for is_mixed in (False, True)
    ]
    for name, weight in models[0].named_parameters():
        if "lora_B" in name:  # these start at zero, which would make the gradient of every lora_A zero
            torch.nn.init.normal_(weight, std=1e-3)
    models[1].load_state_dict(models[0].state_dict())
    losses, gradients = [], []
    for model in models:
        # Dropout is disabled by its rate, since cuDNN's LSTM needs training mode for a backward pass.
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        torch.manual_seed(0)
        loss = sum(Objective(model).train()(build_examples(2, config.max_tokens), False).values())
        loss.backward()
        losses.append(loss.item())
        gradients.append(
            torch.cat(
                [
                    parameter.grad.flatten()
                    for parameter in model.required_synthesiser.parameters()
                    if parameter.grad is not None
                ]
            )
        )
    return PrecisionComparison(*losses, torch.cosine_similarity(gradients[0].double(), gradients[1].double(), 0).item())
