"""A chat model that serves concurrent threads with continuous batching."""

import atexit
import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

import torch
from llguidance import LLTokenizer
from llguidance.hf import from_tokenizer
from transformers import AutoTokenizer

from ..errors import UsageError
from .chat_template import ChatMessages, encode_chat
from .kv_cache import SequenceCache
from .loading import (
    InsufficientMemoryError,
    get_free_memory_bytes,
    load_inference_model,
    load_pretrained,
    translate_memory_errors,
)
from .packed_attention import SequenceChunk, enable_packed_attention, run_packed_step, supports_batching
from .padded_decoding import generate_padded
from .sampling import DecodingConfig, TokenSampler, sample_tokens
from .speculative_decoding import propose_draft_tokens

MAX_BATCH_SIZE = 48
_MAX_PREFILL_CHUNK_TOKENS = 512
_MAX_RETAINED_CACHES = 3
_RESTART_COST_STEPS = 32
"""The approximate cost of recomputing a padded batch's cache, in decoding steps."""


@dataclass(frozen=True, slots=True)
class Reply:
    """The generated `text` of one request, with its token counts."""

    text: str
    is_complete: bool
    """False if the reply was truncated at the token limit."""
    prompt_tokens: int
    output_tokens: int
    cached_tokens: int
    """The number of prompt tokens that were reused from another request's cache."""


@dataclass(eq=False)
class _GenerationJob:
    cache: SequenceCache
    sampler: TokenSampler
    prompt_tokens: int
    max_length: int
    """The limit on prompt and output tokens together."""
    cached_tokens: int = 0
    future: Future[Reply] = field(default_factory=Future)


class LocalModel:
    """The model `model_name`, sampled with `seed`.

    `packed` selects packed decoding (see `packed_attention`) or padded batches through transformers' `generate`. By
    default CUDA uses padded batches, because packed attention launches kernels for each request in each layer.
    """

    def __init__(self, model_name: str, seed: int = 0, packed: bool | None = None) -> None:
        self.tokenizer = load_pretrained(AutoTokenizer, model_name)
        self.model = load_inference_model(model_name)
        is_batchable = supports_batching(self.model.config)
        self._is_packed = is_batchable and (self.model.device.type != "cuda" if packed is None else packed)
        if self._is_packed:
            enable_packed_attention(self.model)
        self._config = self.model.config.get_text_config()
        self._max_positions: int | None = getattr(self._config, "max_position_embeddings", None)
        eos_token_ids = self.model.generation_config.eos_token_id
        self._end_tokens = {
            self.tokenizer.eos_token_id,
            *(eos_token_ids if isinstance(eos_token_ids, list) else [eos_token_ids]),
        } - {None}
        self._generator = torch.Generator("cpu" if self._is_packed else self.model.device).manual_seed(seed)
        self._cache_budget_bytes = get_free_memory_bytes(self.model) // 2
        self._max_batch_size = MAX_BATCH_SIZE if is_batchable else 1
        self._waiting: deque[_GenerationJob] = deque()
        self._retained_caches: deque[SequenceCache] = deque(maxlen=_MAX_RETAINED_CACHES)
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._is_exiting = False

    @cached_property
    def _grammar_tokenizer(self) -> LLTokenizer:
        vocabulary_size = max(self._config.vocab_size, len(self.tokenizer))
        return from_tokenizer(self.tokenizer, n_vocab=vocabulary_size, eos_token=sorted(self._end_tokens))

    def generate_reply(self, messages: ChatMessages, config: DecodingConfig) -> Reply:
        """Return the reply to `messages`, blocking until it ends. Concurrent calls share forward passes.

        Raises `UsageError` if the prompt fills the context window, the grammar in `config` fails, or memory runs out.
        """
        with self._lock:
            prompt_ids = encode_chat(self.tokenizer, messages, "none" if config.grammar else config.reasoning_effort)
            context_length = self._max_positions or len(prompt_ids) + config.max_tokens
            if len(prompt_ids) >= context_length:
                raise UsageError(
                    f"the prompt has {len(prompt_ids):,} tokens, "
                    f"but the model's context window holds at most {context_length:,}, including the reply"
                )
            sampler = TokenSampler(config, self._grammar_tokenizer if config.grammar else None)
            max_length = min(context_length, len(prompt_ids) + config.max_tokens)
            job = _GenerationJob(
                SequenceCache(prompt_ids + sampler.consume_forced_tokens()), sampler, len(prompt_ids), max_length
            )
            self._waiting.append(job)
            if self._worker is None:
                self._worker = threading.Thread(target=self._run_worker, daemon=True)
                self._worker.start()
                atexit.register(self._stop_worker)
        return job.future.result()

    def _stop_worker(self) -> None:
        """Stop and join the worker thread. Python aborts if it exits while a thread is inside torch."""
        self._is_exiting = True
        if worker := self._worker:
            worker.join()

    @torch.inference_mode()
    def _run_worker(self) -> None:
        running_jobs: list[_GenerationJob] = []
        while not self._is_exiting:
            with self._lock:
                if not running_jobs and not self._waiting:
                    self._worker = None
                    atexit.unregister(self._stop_worker)
                    return
                has_new_job = self._is_packed and bool(self._waiting) and self._can_admit_job(running_jobs)
                if has_new_job:
                    running_jobs.append(self._waiting.popleft())
                while not self._is_packed and self._count_admissible(len(running_jobs)):
                    running_jobs.append(self._waiting.popleft())
            try:
                with translate_memory_errors("writing a reply", "lower --max-tokens, or use a smaller model"):
                    if has_new_job:
                        self._reuse_prompt_cache(running_jobs)
                    (self._advance_packed if self._is_packed else self._advance_padded)(running_jobs)
            except Exception as error:  # propagate to each caller, so that the worker survives
                if isinstance(error, InsufficientMemoryError) and len(running_jobs) > 1:
                    running_jobs = self._requeue_and_halve_batch(running_jobs)
                    continue
                for job in running_jobs:
                    if not job.future.done():
                        job.future.set_exception(error)
            running_jobs = [job for job in running_jobs if not job.future.done()]

    def _requeue_and_halve_batch(self, running_jobs: list[_GenerationJob]) -> list[_GenerationJob]:
        """Requeue `running_jobs` without their caches, halve the batch size limit, and return an empty batch."""
        self._max_batch_size = len(running_jobs) // 2
        self._retained_caches.clear()
        with self._lock:
            for job in reversed(running_jobs):
                if not job.future.done():
                    job.cache = SequenceCache(job.cache.tokens)
                    self._waiting.appendleft(job)
        return []

    def _can_admit_job(self, running_jobs: list[_GenerationJob]) -> bool:
        """Return whether the first waiting job can join the packed batch.

        Jobs join one at a time, once the newest job's prompt is cached and so can be shared.
        """
        if not running_jobs:
            return True
        newest_cache = running_jobs[-1].cache
        bytes_per_token = sum(key_values[:, :, :1].nbytes for key_values in newest_cache.layer_caches.values())
        reserved_tokens = (
            sum(job.max_length - job.cache.prefix.length for job in running_jobs) + self._waiting[0].max_length
        )
        is_prefilled = newest_cache.cached_length >= running_jobs[-1].prompt_tokens
        return (
            is_prefilled
            and len(running_jobs) < self._max_batch_size
            and reserved_tokens * bytes_per_token <= self._cache_budget_bytes
        )

    def _count_admissible(self, running_count: int) -> int:
        """Return how many waiting jobs fit in a padded batch beside `running_count` others."""
        return min(len(self._waiting), self._max_batch_size - running_count)

    def _reuse_prompt_cache(self, running_jobs: list[_GenerationJob]) -> None:
        *older_jobs, new_job = running_jobs
        if donor_caches := [*(older_job.cache for older_job in older_jobs), *self._retained_caches]:
            new_job.cache.reuse_common_prefix(donor_caches)
            new_job.cached_tokens = min(new_job.cache.cached_length, new_job.prompt_tokens)

    def _advance_packed(self, running_jobs: list[_GenerationJob]) -> None:
        """Run one packed forward pass, and accept draft tokens for as long as they equal the sampled tokens."""
        chunks = []
        for job in running_jobs:
            tokens, cached_length = job.cache.tokens, job.cache.cached_length
            uncached_tokens = tokens[cached_length : cached_length + _MAX_PREFILL_CHUNK_TOKENS]
            draft_tokens = (
                propose_draft_tokens(tokens, len(running_jobs))[: job.max_length - len(tokens)]
                if cached_length + len(uncached_tokens) == len(tokens)
                else []
            )
            chunks.append(SequenceChunk(job.cache, uncached_tokens + draft_tokens, 1 + len(draft_tokens)))
        for job, chunk, logit_rows in zip(running_jobs, chunks, run_packed_step(self.model, chunks), strict=True):
            cache, draft_tokens = job.cache, chunk.tokens[len(chunk.tokens) - chunk.logit_count + 1 :]
            cache.cached_length += len(chunk.tokens) - len(draft_tokens)
            for logits, draft_token in zip_longest(
                logit_rows if cache.cached_length == len(cache.tokens) else (), draft_tokens
            ):
                if self._sample_next_token(job, logits):
                    self._retained_caches.append(cache)
                    break
                if cache.tokens[cache.cached_length :] != [draft_token]:
                    break
                cache.cached_length += 1

    def _advance_padded(self, running_jobs: list[_GenerationJob]) -> None:
        """Decode `running_jobs` as one padded batch, until every job has finished or a restart is worthwhile.

        A job can join only by a restart, which recomputes the cache of the unfinished jobs. The batch stops once the
        steps that admissible jobs have waited add up to that cost.
        """
        for job in running_jobs:
            if len(job.cache.tokens) >= job.max_length:  # the grammar's forced tokens have reached the limit
                self._finish_job(job)
        jobs = [job for job in running_jobs if not job.future.done()]
        if not jobs:
            return
        end_token, waited_steps = min(self._end_tokens), 0

        def select_tokens(logits: torch.Tensor) -> list[int]:
            active_rows = [row for row, job in enumerate(jobs) if not job.future.done()]
            tokens = sample_tokens(
                [jobs[row].sampler for row in active_rows], logits[active_rows].float(), self._generator
            )
            for row, token in zip(active_rows, tokens, strict=True):
                self._append_tokens(jobs[row], [token])
            return [end_token if job.future.done() else job.cache.tokens[-1] for job in jobs]

        def should_stop() -> bool:
            nonlocal waited_steps
            unfinished_count = sum(not job.future.done() for job in jobs)
            waited_steps += self._count_admissible(unfinished_count)
            return self._is_exiting or waited_steps >= _RESTART_COST_STEPS * unfinished_count

        sequences = [job.cache.tokens for job in jobs]
        step_count = max(job.max_length - len(job.cache.tokens) for job in jobs)
        if self._max_positions:  # finished rows stay in the batch, and must not run past the position embeddings
            step_count = min(step_count, self._max_positions - max(map(len, sequences)))
        generate_padded(self.model, sequences, step_count, end_token, select_tokens, should_stop)

    def _sample_next_token(self, job: _GenerationJob, logits: torch.Tensor) -> bool:
        """Append a token sampled from `logits`, and any forced tokens. Return whether `job` has finished."""
        (token,) = sample_tokens([job.sampler], logits[None], self._generator)
        self._append_tokens(
            job, [token] if token in self._end_tokens else [token, *job.sampler.consume_forced_tokens()]
        )
        return job.future.done()

    def _append_tokens(self, job: _GenerationJob, tokens: list[int]) -> None:
        job.cache.tokens += tokens
        if tokens[0] in self._end_tokens or len(job.cache.tokens) >= job.max_length:
            self._finish_job(job)

    def _finish_job(self, job: _GenerationJob) -> None:
        if error := job.sampler.get_error():
            job.future.set_exception(error)
            return
        tokens = job.cache.tokens
        output_ids = tokens[job.prompt_tokens : job.max_length]
        text = self.tokenizer.decode(output_ids, skip_special_tokens=True)
        # Restore an opening tag that the chat template put in the prompt.
        if self.tokenizer.decode(tokens[: job.prompt_tokens][-4:]).rstrip().endswith("<think>"):
            text = f"<think>\n{text}"
        job.future.set_result(
            Reply(text, tokens[-1] in self._end_tokens, job.prompt_tokens, len(output_ids), job.cached_tokens)
        )
