"""Compare the local engine with transformers' batched and continuous generation, on the same prompts and weights."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from common import parse_arguments, print_table
from transformers import AutoTokenizer, ContinuousBatchingConfig, GenerationConfig

from symverify import problems
from symverify.inference import engine
from symverify.inference.chat_template import ChatMessages, encode_chat
from symverify.inference.loading import load_inference_model
from symverify.inference.sampling import DecodingConfig

PROBLEM_COUNT, MAX_TOKENS = 16, 192
BLOCK_SIZE = 32
"""Tokens per block of the continuous batching cache. Small blocks let it share more of a common prompt."""


def measure_generation(
    model: Any, tokenizer: Any, chats: Sequence[ChatMessages], max_tokens: int
) -> Iterator[tuple[str, float, int]]:
    """Yield each method's name, seconds and output token count for greedy replies to `chats`.

    Each method first generates two tokens for each chat, untimed, so that kernel initialisation is excluded.
    """
    prompts, end_token = [encode_chat(tokenizer, chat) for chat in chats], tokenizer.eos_token_id
    attention_implementation = model.config._attn_implementation

    def build_config(max_new_tokens: int) -> GenerationConfig:
        return GenerationConfig(
            max_new_tokens=max_new_tokens, do_sample=False, eos_token_id=end_token, pad_token_id=end_token
        )

    def run_batched(max_new_tokens: int) -> int:
        inputs = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt").to(model.device)
        outputs = model.generate(**inputs, generation_config=build_config(max_new_tokens))[
            :, inputs.input_ids.shape[1] :
        ]
        return int((outputs != end_token).sum())

    def run_continuous(max_new_tokens: int) -> int:
        # The default cache would take most of the free memory. This one holds every request, with a margin.
        block_count = 2 * sum((len(prompt) + max_tokens) // BLOCK_SIZE + 1 for prompt in prompts)
        batch_tokens = 4096 if model.device.type == "cuda" else 512
        batching_config = ContinuousBatchingConfig(BLOCK_SIZE, num_blocks=block_count, max_batch_tokens=batch_tokens)
        outputs = model.generate_batch(
            prompts, build_config(max_new_tokens), batching_config, progress_bar=False
        ).values()
        return sum(token != end_token for output in outputs for token in output.generated_tokens)

    def run_engine(
        max_new_tokens: int, packed: bool, propose_drafts: Callable[..., list[int]] = engine.propose_draft_tokens
    ) -> int:
        with patch.multiple(
            engine,
            load_pretrained=lambda *_: tokenizer,
            load_inference_model=lambda _: model,
            propose_draft_tokens=propose_drafts,
        ):
            local_model = engine.LocalModel("", packed=packed)
            with ThreadPoolExecutor(len(chats)) as executor:
                replies = list(
                    executor.map(lambda chat: local_model.generate_reply(chat, DecodingConfig(max_new_tokens)), chats)
                )
        model.set_attn_implementation(attention_implementation)
        return sum(reply.output_tokens - reply.is_complete for reply in replies)

    methods = {
        "transformers' `generate`, in one batch": run_batched,
        "The local engine, padded": partial(run_engine, packed=False),
        "The local engine, packed": partial(run_engine, packed=True),
        "The local engine, packed, without speculation": partial(run_engine, packed=True, propose_drafts=lambda *_: []),
        "transformers' continuous batching": run_continuous,
    }
    clock = time.process_time if model.device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    for method_name, method in methods.items():
        method(2)
        start_time, token_count = clock(), method(max_tokens)
        yield method_name, clock() - start_time, token_count


def main() -> None:
    # gpu.py imports this module, and must run without DSPy.
    from symverify.programs import CoMAT
    from symverify.programs.adapters.sections import SectionAdapter
    from symverify.programs.clients.local import extract_chat_messages
    from symverify.programs.demos import SOLUTION_DEMO

    options = parse_arguments(__doc__, small="use SmolLM2-135M-Instruct, not the 1.7B model")
    model_name = f"HuggingFaceTB/SmolLM2-{'135M' if options.small else '1.7B'}-Instruct"
    sampled_problems = problems.sample(problems.load("gsm8k", options.data / "problems"), PROBLEM_COUNT)
    signature = CoMAT().solve.signature
    chats = [
        extract_chat_messages(SectionAdapter().format(signature, [SOLUTION_DEMO], {"question": problem.question}))
        for problem in sampled_problems
    ]
    results = measure_generation(
        load_inference_model(model_name), AutoTokenizer.from_pretrained(model_name), chats, MAX_TOKENS
    )
    print_table(
        ["Method", "Seconds", "Tokens written", "Tokens a second"],
        [
            [method, f"{seconds:.1f}", token_count, f"{token_count / seconds:.0f}"]
            for method, seconds, token_count in results
        ],
    )


if __name__ == "__main__":
    main()
