"""Detect completions that stop inside their thinking, although they contain no thinking tag.

A chat template may open `<think>` where the reward cannot see it. A finished completion then has a closing tag alone,
and a truncated one has no tag, like the reply of a model that does not think.
"""

import re
from collections import Counter, deque
from collections.abc import Sequence

from ..extraction.answer.markers import find_answer
from ..extraction.chat_markup import ThinkingBlock, find_thinking_blocks
from ..guard import Guard
from ..limits import MAX_TEXT_CHARS
from .samples import Sample

_HISTORY_LENGTH = 256
_MIN_CLOSING_TAG_PROPORTION = 0.1
"""Of the recent finished completions. A model that does not think writes a stray closing tag less often."""
_MAX_CHARS_AFTER_ANSWER = 200
_SENTENCE_END = re.compile(r"(?:[.!。]|\\\]|\$\$|</answer>|```)[\s*$\"')\]}]*\Z")
_MARKUP_ONLY = re.compile(r"[\W_]*")
_ANSWER_MARKER = re.compile(r"(?i)answer|\\boxed|####|答")
_MIN_TOKEN_LIMIT, _TOKEN_LIMIT_MULTIPLES = 64, (100, 256)


class TruncationDetector:
    """The evidence from one training run. It holds no lock, since each update is one atomic operation."""

    def __init__(self) -> None:
        self._had_lone_closing_tag: deque[bool] = deque(maxlen=_HISTORY_LENGTH)
        """For each recent finished completion, whether it had a closing tag without an opening tag."""
        self._stop_token_ids: set[int] = set()

    def detect_token_limit(self, completion_ids: Sequence[Sequence[int]]) -> list[bool]:
        """Return whether each of `completion_ids` stopped at the token limit, which the trainer does not pass.

        Every completion shorter than the longest ends in a stop token. The longest ones were truncated if they end in
        another token, and either disagree on that token or have a round length.
        """
        max_length = max(map(len, completion_ids), default=0)
        self._stop_token_ids.update([int(ids[-1]) for ids in completion_ids if 0 < len(ids) < max_length])
        if max_length < _MIN_TOKEN_LIMIT:
            return [False] * len(completion_ids)
        last_token_ids = {int(ids[-1]) for ids in completion_ids if len(ids) == max_length} - self._stop_token_ids
        is_limit = len(last_token_ids) > 1 or any(max_length % size == 0 for size in _TOKEN_LIMIT_MULTIPLES)
        return [is_limit and len(ids) == max_length and int(ids[-1]) in last_token_ids for ids in completion_ids]

    def detect_unfinished_thinking(self, samples: Sequence[Sample], require_reasoning_end: bool | None) -> list[bool]:
        """Return whether each of `samples` ends inside its thinking. `require_reasoning_end` None infers it."""
        all_blocks = [_find_blocks(sample.response) for sample in samples]
        if require_reasoning_end is None:
            is_required = self._infer_requirement(samples, all_blocks)
        else:
            is_required = [require_reasoning_end] * len(samples)
        return [
            not any(block.has_closing_tag for block in blocks) and (bool(blocks) or must_close)
            for blocks, must_close in zip(all_blocks, is_required, strict=True)
        ]

    def _infer_requirement(self, samples: Sequence[Sample], all_blocks: Sequence[list[ThinkingBlock]]) -> list[bool]:
        """Return whether each of `samples` needs a closing tag, and add the batch to the history."""
        has_lone_tag = list(map(_has_lone_closing_tag, samples, all_blocks))
        has_evidence = any(has_lone_tag) or any(self._had_lone_closing_tag.copy())
        looks_unfinished = [
            has_evidence and not blocks and not _ends_with_answer(sample)
            for sample, blocks in zip(samples, all_blocks, strict=True)
        ]
        votes = [
            (sample.problem, is_lone)
            for sample, is_lone, is_unfinished in zip(samples, has_lone_tag, looks_unfinished, strict=True)
            if not is_unfinished and not sample.prompt_opens_thinking
        ]
        self._had_lone_closing_tag.extend([is_lone for _, is_lone in votes])
        history = self._had_lone_closing_tag.copy()
        run_thinks = any(history) and sum(history) >= _MIN_CLOSING_TAG_PROPORTION * len(history)
        vote_counts = Counter(votes)
        return [
            sample.prompt_opens_thinking
            or sample.is_truncated
            # The completions of one prompt share a template, even in a run that mixes templates.
            or vote_counts[sample.problem, True] >= max(1, vote_counts[sample.problem, False])
            or (run_thinks and is_unfinished)
            for sample, is_unfinished in zip(samples, looks_unfinished, strict=True)
        ]


def _find_blocks(response: str) -> list[ThinkingBlock]:
    return find_thinking_blocks(response) if len(response) <= MAX_TEXT_CHARS else []


def _has_lone_closing_tag(sample: Sample, blocks: list[ThinkingBlock]) -> bool:
    """Return whether some text and then a closing tag precede any opening tag."""
    return bool(blocks) and not blocks[0].has_opening_tag and not sample.response.lstrip().startswith("</")


def _ends_with_answer(sample: Sample) -> bool:
    """Return whether the response ends with its marked answer, or with a complete sentence shortly after its answer."""
    with Guard("finding the answer"):
        answer = find_answer(sample.response, sample.problem) if len(sample.response) <= MAX_TEXT_CHARS else None
        if answer is None or len(suffix := sample.response[answer.span[1] :].rstrip()) > _MAX_CHARS_AFTER_ANSWER:
            return False
        start = answer.span[0]
        is_marked = not start or _ANSWER_MARKER.search(sample.response, max(0, start - 30), answer.span[1])
        return bool(_SENTENCE_END.search(sample.response[-40:]) or (is_marked and _MARKUP_ONLY.fullmatch(suffix)))
    return False
