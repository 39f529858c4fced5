"""DSPy engines for models that run in this process."""

import json
import re
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from dspy.lm15 import Message, Request, Response, Usage

from symverify.evaluation.run_records import compute_digest
from symverify.extraction.answer.markers import find_answer

_THINKING_MAX_TOKENS = 8192
# llguidance 1.7 repeats a whitespace_pattern without limit, so the separators are fixed instead.
_FIXED_JSON_WHITESPACE = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}}
_OUTPUT_FIELDS_PATTERN = re.compile(r"Your output fields are:\n((?:\d+\. `\w+`.*\n?)+)")
_FIRST_INPUT_PATTERN = re.compile(
    r"\[\[ ## \w+ ## \]\]\n(.*?)\n\n(?:\[\[ ## |Respond with)"  # ChatAdapter
    r"|<(\w+)>\s*(.*?)\s*</\2>"  # XMLAdapter
    r"|Problem: (.*?)(?:\n[A-Z]\w+:\n|\Z)",
    re.DOTALL,
)


class _InProcessEngine:
    max_concurrency = 48

    def __init__(self, model_location: str, **settings: Any) -> None:
        weight_files = sorted(Path(model_location).glob("*.safetensors"))
        self.fingerprint = settings | {
            "weights": compute_digest([(path.name, path.stat().st_mtime_ns) for path in weight_files])
        }
        """The values that a saved run must match, since further training can change the weights in a directory."""

    def __deepcopy__(self, memo: object) -> Self:
        """Return `self`. Optimisers deep-copy programs with their models, but never modify the weights."""
        return self


def _build_response(request: Request, text: str, is_complete: bool, usage: Usage, **metadata: Any) -> Response:
    finish_reason = "stop" if is_complete else "length"
    return Response(
        None, request.model, Message.assistant(text), finish_reason, usage, provider_data={"symverify": metadata}
    )


class LocalEngine(_InProcessEngine):
    """A DSPy engine for the transformers chat model `model_name`."""

    supports_grammar = supports_response_schema = True
    supported_params = frozenset({"response_format"})

    def __init__(self, model_name: str) -> None:
        from symverify.inference.engine import LocalModel

        super().__init__(model_name)
        self.model = LocalModel(model_name)

    def complete(self, request: Request) -> Response:
        """Return the response to `request`, constrained by its grammar or JSON schema if it has one.

        Raises `UsageError` if the prompt is too long, the grammar fails, or memory runs out.
        """
        from symverify.inference.chat_template import supports_reasoning
        from symverify.inference.sampling import DecodingConfig

        config = request.config
        requested_settings = {"max_tokens": config.max_tokens, "temperature": config.temperature, "top_p": config.top_p}
        grammar = (config.extensions or {}).get("grammar")
        if config.response_format:  # GEPA requests instructions as JSON, which small models rarely produce
            schema = config.response_format.get("schema", {"type": "object"})
            grammar = f"start: %json {json.dumps(schema | _FIXED_JSON_WHITESPACE)}"
        reasoning_effort = config.reasoning and ("none" if config.reasoning.is_off else config.reasoning.effort)
        if (
            not config.max_tokens
            and not grammar
            and reasoning_effort != "none"
            and supports_reasoning(self.model.tokenizer)
        ):
            requested_settings["max_tokens"] = _THINKING_MAX_TOKENS
        settings = {name: value for name, value in requested_settings.items() if value}
        reply = self.model.generate_reply(
            extract_chat_messages(request),
            DecodingConfig(**settings, grammar=grammar, reasoning_effort=reasoning_effort),
        )
        usage = Usage(reply.prompt_tokens, reply.output_tokens, cache_read_tokens=reply.cached_tokens)
        return _build_response(request, reply.text, reply.is_complete, usage)


def extract_chat_messages(request: Request) -> list[dict[str, str]]:
    """Return the system prompt and messages of `request` as dictionaries with `role` and `content`."""
    system_messages = [{"role": "system", "content": request.system}] if isinstance(request.system, str) else []
    return [*system_messages, *({"role": message.role, "content": message.text or ""} for message in request.messages)]


class MetaMathEngine(_InProcessEngine):
    """A DSPy engine for the MetaMath checkpoint in `checkpoint_directory`.

    The model is trained on bare questions, so it receives only the first input field. Its chain is converted to the
    adapter's output format.
    """

    def __init__(self, checkpoint_directory: str, chain_count: int, max_tokens: int | None) -> None:
        from symverify import metamath

        super().__init__(checkpoint_directory, chains=chain_count)
        self.model = metamath.load(checkpoint_directory)
        self._generation_options = {"k": chain_count} | ({"max_new_tokens": max_tokens} if max_tokens else {})
        self._pending_requests: list[tuple[str, Future[Any]]] = []
        self._queue_lock, self._model_lock = threading.Lock(), threading.Lock()

    def complete(self, request: Request) -> Response:
        """Return the response to `request`, with the sampled chains and routing weights in `provider_data`."""
        user_message = request.messages[-1].text or ""
        input_match = _FIRST_INPUT_PATTERN.match(user_message)
        answer = self._generate_answer(
            (input_match[1] or input_match[3] or input_match[4] or "") if input_match else user_message
        )
        text, fields_match = (
            answer.text,
            _OUTPUT_FIELDS_PATTERN.search(request.system if isinstance(request.system, str) else ""),
        )
        if fields_match:
            final_answer = find_answer(text)
            *reasoning_fields, answer_field = re.findall(r"^\d+\. `(\w+)`", fields_match[1], re.MULTILINE)
            field_values = dict.fromkeys(reasoning_fields, text) | {
                answer_field: final_answer.display_text if final_answer else text
            }
            field_template = "<{0}>\n{1}\n</{0}>" if user_message.startswith("<") else "[[ ## {0} ## ]]\n{1}"
            text = "\n\n".join(field_template.format(*name_and_value) for name_and_value in field_values.items())
        routing = [
            {"line": line, "weights": weights}
            for line, weights in zip(answer.text.split("\n"), answer.routing, strict=False)
        ]
        usage = Usage(answer.prompt_tokens, answer.output_tokens)
        samples, all_guessed = [chain.text for chain in answer.chains], all(chain.guessed for chain in answer.chains)
        return _build_response(request, text, True, usage, samples=samples, routing=routing, guessed=all_guessed)

    def _generate_answer(self, question: str) -> Any:
        """Return the answer to `question`. The thread that holds `_model_lock` runs all pending ones as a batch."""
        answer_future: Future[Any] = Future()
        with self._queue_lock:
            self._pending_requests.append((question, answer_future))
        with self._model_lock:
            with self._queue_lock:
                batch, self._pending_requests = (
                    ([], self._pending_requests) if answer_future.done() else (self._pending_requests, [])
                )
            try:
                answers = (
                    self.model.ask([pending_question for pending_question, _ in batch], **self._generation_options)
                    if batch
                    else []
                )
                for (_, future), answer in zip(batch, answers, strict=True):
                    future.set_result(answer)
            except Exception as error:
                for _, future in batch:
                    future.set_exception(error)
        return answer_future.result()
