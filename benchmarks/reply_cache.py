"""A model whose replies are cached on disk by the digest of their prompt, so that a long run can be resumed."""

import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import dspy
from common import Row
from dspy.lm15 import Message, Request, Response, Usage
from symverify.programs.clients.local import extract_chat_messages
from symverify.programs.clients.openai_compatible import OpenAICompatibleEngine

from symverify.evaluation.run_records import compute_digest, open_run_log

ResultT = TypeVar("T")
ItemT = TypeVar("Item")
DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"


class CachingEngine:
    """A DSPy engine that serves replies from the file at `path`, and fetches missing ones from `api_base`."""

    def __init__(self, path: Path, model: str, api_base: str | None) -> None:
        self.reply_log, self.server = (
            open_run_log(path),
            api_base and OpenAICompatibleEngine(model, api_base, None, 36_000),
        )
        self.entries_by_digest = {entry["prompt"]: entry for entry in self.reply_log.read()}
        self.locks_by_digest: dict[str, threading.Lock] = {}

    def __deepcopy__(self, memo: object) -> "CachingEngine":
        return self

    def complete(self, request: Request) -> Response:
        """Return the reply to `request`. Exit if it is not cached and the server is absent or fails."""
        prompt_digest = compute_digest(request.model, extract_chat_messages(request))
        with self.locks_by_digest.setdefault(prompt_digest, threading.Lock()):
            entry = self._get_or_fetch_entry(prompt_digest, request)
        return Response(None, request.model, Message.assistant(entry["text"]), entry["end"], Usage(*entry["tokens"]))

    def _get_or_fetch_entry(self, prompt_digest: str, request: Request) -> Row:
        if prompt_digest not in self.entries_by_digest:
            if not self.server:
                sys.exit(f"{self.reply_log.path} has no reply for prompt {prompt_digest}; set --api-base")
            try:
                reply = self.server.complete(request)
            except Exception as error:  # exit, so that it is not counted as a failure of the judge
                sys.exit(f"the request to --api-base failed: {error}")
            token_counts = [reply.usage.input_tokens, reply.usage.output_tokens]
            self.entries_by_digest[prompt_digest] = {
                "prompt": prompt_digest,
                "text": reply.text,
                "end": reply.finish_reason,
                "tokens": token_counts,
            }
            self.reply_log.add(self.entries_by_digest[prompt_digest])
        return self.entries_by_digest[prompt_digest]


def build_argument_parser(description: str | None, default_limit: int) -> ArgumentParser:
    """Return a parser for the data directory and the model options."""
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data directory that docs/benchmarks.md describes")
    parser.add_argument("--limit", type=int, default=default_limit, help="number of problems")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="the model name on the server")
    parser.add_argument("--api-base", help="URL of a server such as serve.py; without it, only cached replies are used")
    parser.add_argument("--replies", type=Path, default=Path("replies.jsonl"), help="the reply cache file")
    parser.add_argument("--workers", type=int, default=16)
    return parser


def make_cached_model(cache_path: Path, model: str, api_base: str | None, max_tokens: int) -> dspy.LM:
    """Return a language model whose replies are cached at `cache_path`."""
    return dspy.LM(
        model, engine=CachingEngine(cache_path, model, api_base), cache=False, max_tokens=max_tokens, num_retries=0
    )


def map_with_model(
    lm: dspy.LM, task: Callable[[ItemT], ResultT], items: Iterable[ItemT], worker_count: int
) -> list[ResultT]:
    """Return the result of `task` on each of `items`, run on `worker_count` threads with `lm` as the model."""

    def run_task(item: ItemT) -> ResultT:
        with dspy.context(lm=lm, trace=None, disable_history=True):
            return task(item)

    with ThreadPoolExecutor(worker_count) as executor:
        return list(executor.map(run_task, items))


def map_with_cached_model(options: Namespace, task: Callable[[Row], ResultT], items: Iterable[Row]) -> list[ResultT]:
    """Return the result of `task` on each of `items`, with the cached model that `options` specifies."""
    return map_with_model(
        make_cached_model(options.replies, options.model, options.api_base, 500), task, items, options.workers
    )
