"""The training loop."""

import json
import math
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from random import Random
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import gather_object
from accelerate.utils.memory import should_reduce_batch_size
from torch import nn
from tqdm import tqdm

from ...errors import UsageError, get_error_summary
from ...inference.loading import select_device
from ...problems import Problem
from ...utils.atomic_io import write_atomically, write_json
from ..config import Config
from ..data.corpus import Corpus, build_corpus
from ..data.curriculum import CurriculumBatch, build_curriculum
from ..data.examples import Example
from ..data.formulas import Formula
from ..data.words import split_words
from ..generation.inference import MetaMath
from ..modeling.backbones import validate_backbone
from ..modeling.parser import Parser
from . import checkpoint
from .checkpoint import CheckpointMetadata, StepRecord
from .losses import LOSS_WEIGHTS, Objective
from .optimizer import MuonAdamW
from .plots import plot_losses
from .sampling import ChainSampler, SampledChain
from .self_training import SelfTrainingBuffer

_PRETRAINING_BATCH_SIZE, _PRETRAINING_LEARNING_RATE = 128, 2e-3


def train(
    problems: Sequence[Problem],
    config: Config,
    out: str | os.PathLike[str],
    *,
    practice: Sequence[Problem] = (),
    start: str | os.PathLike[str] | None = None,
    progress: bool = True,
    on_step: Callable[[int, MetaMath], object] | None = None,
) -> None:
    """Train a model and save it in `out`, or resume the same run there. A finished run is left unchanged.

    Args:
        problems: The training problems. Those with no gold answer are used for self-training.
        config: The model and training settings.
        out: The output directory: new, empty, or containing the same run.
        practice: Further problems for self-training, which the model learns from its own accepted chains.
        start: The checkpoint directory of a model whose weights initialise this one.
        progress: Whether to print status messages and progress bars to stderr.
        on_step: Called after each step with the number of completed steps and the model.

    Returns:
        None. Use `load(out)` to get the trained model.

    Raises:
        UsageError: If no problem is usable; `out` is not writable or contains other files or a different run; `start`
            or a pretrained model cannot be loaded; self-training has no example to learn from; memory is exhausted;
            or training diverges.
    """
    output_directory, start_directory = Path(out).expanduser(), None if start is None else Path(start).expanduser()
    accelerator = create_accelerator()
    show_progress = progress and accelerator.is_main_process

    def print_status(message: str) -> None:
        if show_progress:
            print(message, file=sys.stderr)

    with _translate_training_errors(output_directory):
        is_resuming = checkpoint.has_saved_weights(output_directory)
        if is_resuming and checkpoint.read_metadata(output_directory).version == 1:
            config = config.apply_overrides(f"{name}={value}" for name, value in checkpoint.VERSION_1_SETTINGS.items())
        corpus = build_corpus(problems, config, practice)
        knowledge_points = (
            checkpoint.read_metadata(start_directory).points if start_directory else corpus.knowledge_points
        )
        start_digest = checkpoint.hash_weights(start_directory) if start_directory else ""
        metadata = CheckpointMetadata(config, knowledge_points, corpus.digest, accelerator.num_processes, start_digest)
        if is_resuming:
            _validate_same_run(output_directory, metadata)
        if (output_directory / checkpoint.WEIGHTS_FILE).exists():
            print_status(f"{output_directory} already contains this finished run")
            return
        print_status(corpus.summary)
        torch.manual_seed(config.seed)
        model = MetaMath(config, knowledge_points, accelerator.device)
        if model.synthesiser and config.backbone.name and not is_resuming:
            validate_backbone(model.synthesiser, config.backbone.name)
        if start_directory:
            checkpoint.load_initial_weights(start_directory, model)
        accelerator.wait_for_everyone()
        if accelerator.is_main_process and not is_resuming:
            checkpoint.write_metadata(output_directory, metadata)
        if model.parser and not is_resuming and not start_directory:
            pretrain_parser(model.parser, corpus.equations, show_progress)
        trainer, buffer = Trainer(model, accelerator), SelfTrainingBuffer(corpus, config)
        history, accepted_chains = (
            checkpoint.load_progress(output_directory, model, trainer.optimizer) if is_resuming else ([], [])
        )
        buffer.add_chains(accepted_chains)

        with tqdm(
            desc="training", total=config.steps, initial=len(history), unit="step", disable=not show_progress
        ) as progress_bar:
            for record in trainer.run_steps(corpus, buffer, len(history)):
                history.append(record)
                postfix = {"stage": record["stage"], "loss": record.get("generation", record["total"])}
                progress_bar.set_postfix(
                    postfix | ({"solved": len(buffer.accepted_chains)} if buffer.accepted_chains else {}), refresh=False
                )
                progress_bar.update()
                if accelerator.is_main_process and (
                    len(history) == config.steps or len(history) % config.save_every == 0
                ):
                    _save_checkpoint(output_directory, trainer, history, buffer)
                if on_step:
                    on_step(len(history), model)
        accelerator.wait_for_everyone()


def _save_checkpoint(
    output_directory: Path, trainer: "Trainer", history: list[StepRecord], buffer: SelfTrainingBuffer
) -> None:
    write_json(output_directory / checkpoint.HISTORY_FILE, history)
    write_atomically(output_directory / checkpoint.PLOT_FILE, lambda path: plot_losses(history, path))
    if buffer.accepted_chains:
        json_lines = (
            json.dumps({"problem": example.question, "solution": example.chain}) + "\n"
            for example in buffer.get_generated_examples()
        )
        write_atomically(
            output_directory / checkpoint.SAMPLES_FILE, lambda path: path.write_text("".join(json_lines), "utf-8")
        )
    if len(history) == trainer.model.config.steps:
        checkpoint.save_final_weights(output_directory, trainer.model)
    else:
        checkpoint.save_progress(
            output_directory, trainer.model, trainer.optimizer, history, list(buffer.accepted_chains.items())
        )


def create_accelerator() -> Any:
    """Return an `Accelerator` for the best available device, with its automatic mixed precision disabled."""
    # The modules open their own autocast regions, because the CRF and the graph need float32.
    # Stages and steps differ in which parameters they use.
    ddp_options = DistributedDataParallelKwargs(find_unused_parameters=True)
    return Accelerator(cpu=select_device().type == "cpu", mixed_precision="no", kwargs_handlers=[ddp_options])


class Trainer:
    """Run the sampling rounds and optimiser steps of one process."""

    def __init__(self, model: MetaMath, accelerator: Any) -> None:
        self.model, self.accelerator, self.optimizer = model, accelerator, MuonAdamW(model)
        self.objective = Objective(model).train()
        self.distributed_objective = accelerator.prepare(self.objective)
        self.sampler = ChainSampler(model)

    def run_steps(self, corpus: Corpus, buffer: SelfTrainingBuffer, first_step: int) -> Iterator[StepRecord]:
        """Run the steps from `first_step` onwards in sampling rounds, and yield the record of each.

        A round ends at every checkpoint, so an interruption loses no samples.
        """
        config = self.model.config
        global_batch_size = config.batch * config.accumulation * self.accelerator.num_processes
        curriculum_batches = build_curriculum(
            [example.level for example in corpus.examples], corpus.token_counts, global_batch_size, config
        )
        lead_in_steps = config.lead_in * config.steps if any(example.chain for example in corpus.examples) else 0
        while first_step < config.steps:
            end_step = min(
                (first_step // interval + 1) * interval for interval in (config.sample_every, config.save_every)
            )
            yield from self.run_round(
                first_step, curriculum_batches[first_step:end_step], buffer, first_step >= lead_in_steps
            )
            first_step = end_step

    def run_round(
        self,
        first_step: int,
        curriculum_batches: Sequence[CurriculumBatch],
        buffer: SelfTrainingBuffer,
        is_self_training: bool,
    ) -> Iterator[StepRecord]:
        """Sample chains for all of `curriculum_batches`, then run their steps and yield the record of each.

        Sampling is batched across steps, because decoding many chains takes little longer than decoding a few.
        """
        config, accelerator, sampler = self.model.config, self.accelerator, self.sampler
        process_slice = slice(accelerator.process_index, None, accelerator.num_processes)
        start_time, sampler.verifier_seconds, self_training_counts = time.perf_counter(), 0.0, {}
        self._seed_torch(config.steps + first_step)
        if is_self_training and (
            unsolved_indices := buffer.get_unsolved_indices(
                index for curriculum_batch in curriculum_batches for index in curriculum_batch.example_indices
            )
        ):
            accepted_chains = gather_object(buffer.sample_accepted_chains(unsolved_indices[process_slice], sampler))
            buffer.add_chains(accepted_chains)
            self_training_counts = {"attempted": len(unsolved_indices), "solved": len(accepted_chains)}
        rng = Random(f"{config.seed} {first_step}")
        examples_by_step = {
            step: buffer.select_examples(curriculum_batch.example_indices, rng)[process_slice]
            for step, curriculum_batch in enumerate(curriculum_batches, first_step)
        }
        checked_count = (
            min(config.checked_problems, config.batch)
            if config.has_part("verifier") and config.has_part("synthesiser")
            else 0
        )
        checked_examples = [
            (step, example)
            for step, batch in examples_by_step.items()
            if config.is_verification_step(step)
            for example in batch[:checked_count]
        ]
        sample_groups = defaultdict(list)
        for (step, _), group in zip(
            checked_examples,
            sampler.sample_and_verify_chains([example for _, example in checked_examples]),
            strict=True,
        ):
            sample_groups[step].append(group)
        sampling_seconds = time.perf_counter() - start_time
        for (step, batch), curriculum_batch in zip(examples_by_step.items(), curriculum_batches, strict=True):
            record = self.run_step(step, curriculum_batch.stage, batch, sample_groups[step]) | (
                self_training_counts if step == first_step else {}
            )
            record["seconds"] += sampling_seconds / len(curriculum_batches)
            yield record | {"verifier_seconds": sampler.verifier_seconds / len(curriculum_batches)}

    def _seed_torch(self, step: int) -> None:
        torch.manual_seed(hash((self.model.config.seed, step, self.accelerator.process_index)) % 2**63)

    def run_step(
        self, step: int, stage: int, examples: Sequence[Example], sample_groups: Sequence[Sequence[SampledChain]] = ()
    ) -> StepRecord:
        """Apply one update from this process's `examples`, and return the step's losses, token count and duration.

        Only the weights and the optimiser state persist to the next step. Raise `UsageError` if the gradient norm is
        not finite.
        """
        config, accelerator, objective = self.model.config, self.accelerator, self.objective
        start_time, objective.token_count = time.perf_counter(), 0
        self._seed_torch(step)
        if self.model.scheduler:
            self.model.scheduler.unfreeze_layers(stage)
        metric_values: dict[str, list[torch.Tensor]] = defaultdict(list)
        for micro_batch_index in range(config.accumulation):
            with (
                accelerator.no_sync(self.distributed_objective)
                if micro_batch_index < config.accumulation - 1
                else nullcontext()
            ):
                micro_batch = examples[micro_batch_index * config.batch : (micro_batch_index + 1) * config.batch]
                losses = (
                    self.distributed_objective(micro_batch, False)
                    if micro_batch_index
                    else self.distributed_objective(micro_batch, config.is_verification_step(step), sample_groups)
                )
                total_loss = sum(LOSS_WEIGHTS[name] * loss for name, loss in losses.items())
                accelerator.backward(total_loss * math.exp(config.level_scaling * stage) / config.accumulation)
            for name, loss in {**losses, "total": total_loss}.items():
                metric_values[name].append(loss.detach())
        for group in self.optimizer.param_groups:
            metric_values["norm"].append(nn.utils.clip_grad_norm_(group["params"], 1.0).to(self.model.device))
            group["lr"] = group["peak"] * compute_learning_rate_factor(step, config)
        metric_means = dict(
            zip(
                metric_values,
                torch.stack([torch.stack(values).mean() for values in metric_values.values()]).tolist(),
                strict=True,
            )
        )
        if not math.isfinite(metric_means.pop("norm")):
            raise UsageError(
                f"training diverged at step {step + 1}: the gradient norm is not finite; "
                "decrease learning_rate, module_rate or encoder_rate"
            )
        self.optimizer.apply_gradients()
        return {
            "stage": stage,
            **metric_means,
            "tokens": objective.token_count,
            "seconds": time.perf_counter() - start_time,
        }


def compute_learning_rate_factor(step: int, config: Config) -> float:
    """Return the learning-rate multiplier at `step`: linear warm-up over at most half the run, then linear decay."""
    warmup_steps = min(config.warmup, config.steps // 2)
    return (step + 1) / warmup_steps if step < warmup_steps else (config.steps - step) / (config.steps - warmup_steps)


def pretrain_parser(parser: Parser, equations: Sequence[tuple[str, Formula]], show_progress: bool = False) -> None:
    """Train `parser` for one epoch on `equations`, which are (text, formula) pairs."""
    optimizer = torch.optim.AdamW(parser.parameters(), _PRETRAINING_LEARNING_RATE, fused=True)
    batch_starts = range(0, len(equations), _PRETRAINING_BATCH_SIZE)
    for batch_start in tqdm(
        batch_starts, desc=f"parser, on {len(equations):,} equations", unit="step", disable=not show_progress
    ):
        texts, formulas = zip(*equations[batch_start : batch_start + _PRETRAINING_BATCH_SIZE], strict=True)
        torch.autograd.backward(parser.compute_loss(parser([split_words(text) for text in texts]), formulas))
        nn.utils.clip_grad_norm_(parser.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def _validate_same_run(output_directory: Path, requested_metadata: CheckpointMetadata) -> None:
    """Raise `UsageError` if the run in `output_directory` cannot be resumed with `requested_metadata`."""
    stored_metadata = checkpoint.read_metadata(output_directory)
    stored_settings = stored_metadata.config.to_dict()
    changed_names = [
        name
        for name, value in requested_metadata.config.to_dict().items()
        if stored_settings[name] != value and name != "gradient_checkpointing"
    ]
    changed_names += [
        name
        for name in ("data", "processes", "start")
        if getattr(stored_metadata, name) != getattr(requested_metadata, name)
    ]
    if changed_names:
        raise UsageError(
            f"{output_directory} contains a run that differs in {', '.join(changed_names)}; "
            "specify another output directory"
        )


@contextmanager
def _translate_training_errors(output_directory: Path) -> Iterator[None]:
    """Convert I/O errors and out-of-memory errors to `UsageError`."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"I/O error while training in {output_directory}: {error.strerror or get_error_summary(error)}"
        ) from None
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and not should_reduce_batch_size(error):
            raise
        raise UsageError(
            "out of memory in a training step; decrease batch and increase accumulation, decrease max_tokens "
            "or chains_at_once, or set gradient_checkpointing=true"
        ) from None
