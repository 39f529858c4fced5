"""The configurable reward, with a method for each trainer's calling convention."""

from collections.abc import Mapping, Sequence, Sized
from numbers import Number
from statistics import fmean
from typing import Any

from ..forms import Form
from ..tables.cells import convert_to_builtin
from .samples import Sample, is_sample_column, make_sample, make_sample_from_query, require_gold_column
from .scoring import Outcome, RewardOptions, score_samples
from .truncation import TruncationDetector

_VERL_KEYWORDS = ("data_sources", "reward_router_address", "reward_model_tokenizer")
"""What verl passes besides the sample and the user's `reward_kwargs`."""
_TRUNCATION_FLAGS = ("truncated", "is_truncated")

Metrics = dict[str, float]


class VerlResult(Metrics):
    """The score and metrics of one sample. It adds and divides as its score, since verl's `main_eval` averages it."""

    def __float__(self) -> float:
        return self["score"]

    def __add__(self, other: "float | VerlResult") -> float:
        return float(self) + float(other)

    __radd__ = __add__

    def __truediv__(self, divisor: float) -> float:
        return float(self) / divisor


class Reward:
    """A reward function. Call it as TRL does, or use the method for another trainer.

    Args:
        steps: If False, a right answer scores 1. If True, it scores 0.8, or 1 with checked work and no refuted step.
            Any other completion scores 0.
        exact: Reject a decimal that is rounded from the gold.
        tolerance: The relative error to accept, such as 0.01.
        form: The form to require of the answer. None reads it from the problem.
        require_box: Accept only an answer in `\\boxed{}`.
        require_reasoning_end: Whether a completion needs a closing tag such as `</think>`. None infers it from the
            prompt, the batch, earlier batches and the trainer's truncation flag or token counts.
        use_gold: If False, check the answer against the problem's own task, such as "Solve 2x = 6".
        check_thinking: With `steps`, check the text inside the thinking tags too.
        name: The name in the trainer's logs. The default is "answer_reward", "step_reward" or "task_reward".

    Raises:
        TypeError: If an option is unknown or has the wrong type.
        ValueError: If `tolerance` or `form` is invalid, or an option for the gold is set with `use_gold=False`.
    """

    def __init__(
        self,
        steps: bool = False,
        exact: bool = False,
        tolerance: float | None = None,
        form: Form | str | None = None,
        require_box: bool = False,
        require_reasoning_end: bool | None = None,
        *,
        use_gold: bool = True,
        check_thinking: bool = False,
        name: str | None = None,
    ) -> None:
        self.options = RewardOptions(
            steps, exact, tolerance, form, require_box, require_reasoning_end, use_gold, check_thinking
        )
        self.__name__ = name or ("task_reward" if not use_gold else "step_reward" if steps else "answer_reward")
        self._detector = TruncationDetector()

    def __call__(self, prompts: Any = None, completions: Sequence[Any] = (), **keywords: Any) -> list[float | None]:
        """Score a batch for TRL.

        Args:
            prompts: A text or a chat for each completion.
            completions: The texts or chats to score.
            **keywords: The data set's columns as lists, TRL's own arguments, and options that override this reward's.

        Returns:
            The reward of each completion, or None where the gold is unreadable or the task cannot be checked.

        Raises:
            TypeError: If a keyword with a single value is not an option.
            ValueError: If there is no gold column, or a column's length differs from that of `completions`.
        """
        overrides = {name: value for name, value in keywords.items() if isinstance(value, str | Number)}
        options = self.options.apply_overrides(overrides)
        columns = {name: cells for name, cells in keywords.items() if is_sample_column(name) and cells is not None}
        if options.use_gold:
            require_gold_column(columns)
        columns |= {} if prompts is None else {"prompt": prompts}
        completion_ids = keywords.get("completion_ids")
        if isinstance(completion_ids, Sequence) and all(isinstance(ids, Sized) for ids in completion_ids):
            truncation_flags = self._detector.detect_token_limit(completion_ids)
        else:
            truncation_flags = [False] * len(completions)
        samples = [
            make_sample(completion, dict(zip(columns, cells, strict=True)), is_truncated)
            for completion, is_truncated, *cells in zip(completions, truncation_flags, *columns.values(), strict=True)
        ]
        results = self._score(samples, options)
        if results and callable(log_metric := keywords.get("log_metric")):
            for name in results[0][1]:
                log_metric(f"rewards/{self.__name__}/{name}", fmean(metrics[name] for _, metrics in results))
        return [None if outcome.is_unscorable else outcome.reward for outcome, _ in results]

    def score_for_verl(
        self,
        data_source: Any = None,
        solution_str: Any = None,
        ground_truth: Any = None,
        extra_info: Any = None,
        *,
        solution_strs: Sequence[Any] | None = None,
        ground_truths: Sequence[Any] | None = None,
        extra_infos: Sequence[Any] | None = None,
        **reward_kwargs: Any,
    ) -> Any:
        """Score one response, or with the plural keywords a batch, for verl.

        Args:
            data_source: Unused.
            solution_str: The response.
            ground_truth: The gold.
            extra_info: A mapping that may hold the problem, the options and a `truncated` flag.
            solution_strs: The responses of a batch.
            ground_truths: The golds of a batch.
            extra_infos: The `extra_info` of each response of a batch.
            **reward_kwargs: Options that override this reward's.

        Returns:
            A dictionary of `score`, `acc` and the logged flags, or a list of them for a batch.

        Raises:
            TypeError: If a key of `reward_kwargs` is not an option.
        """
        overrides = {name: value for name, value in reward_kwargs.items() if name not in _VERL_KEYWORDS}
        if solution_strs is None:
            samples = [_make_sample_with_gold(solution_str, ground_truth, extra_info)]
        else:
            golds = [None] * len(solution_strs) if ground_truths is None else ground_truths
            infos = [None] * len(solution_strs) if extra_infos is None else extra_infos
            samples = [_make_sample_with_gold(*row) for row in zip(solution_strs, golds, infos, strict=True)]
        scored = self._score(samples, self.options.apply_overrides(overrides))
        results = [VerlResult(score=outcome.reward, **metrics) for outcome, metrics in scored]
        return results[0] if solution_strs is None else results

    def score_for_openrlhf(
        self, queries: Sequence[Any], prompts: Sequence[Any], labels: Sequence[Any], **overrides: Any
    ) -> dict[str, Any]:
        """Score queries for OpenRLHF, as its `reward_func`.

        Args:
            queries: Each prompt followed by its response.
            prompts: The prompts.
            labels: The golds.
            **overrides: Options that override this reward's.

        Returns:
            `rewards`, `scores` (1 for a right answer, otherwise 0) and `extra_logs`. The values are numbers for one
            query, and lists for several.

        Raises:
            TypeError: If a key of `overrides` is not an option.
        """
        samples = [make_sample_from_query(*row) for row in zip(queries, prompts, labels, strict=True)]
        results = self._score(samples, self.options.apply_overrides(overrides))

        def pack_values(values: list[float]) -> float | list[float]:
            return values[0] if len(values) == 1 else values

        metric_names = results[0][1] if results else ["acc"]
        logs = {name: pack_values([metrics[name] for _, metrics in results]) for name in metric_names}
        rewards = pack_values([outcome.reward for outcome, _ in results])
        return {"rewards": rewards, "scores": logs["acc"], "extra_logs": logs}

    async def score_for_verifiers(self, task: Any, trace: Any) -> float:
        """Score a trace for a `Task` of verifiers.v1, and record the metrics on it.

        Args:
            task: The task's data, with the prompt and the gold.
            trace: The trace whose last reply is scored.

        Returns:
            The reward.

        Raises:
            ValueError: If `task` has no field for the gold.
        """
        from asyncio import to_thread

        row = convert_to_builtin(task)
        if self.options.use_gold:
            require_gold_column(row)
        last_message = next(reversed(getattr(trace, "assistant_messages", ())), None)
        reasoning = getattr(last_message, "reasoning_content", None)
        reply = {"content": trace.last_reply, "reasoning_content": reasoning if trace.last_reply else None}
        sample = make_sample(reply, row, bool(getattr(trace, "is_truncated", False)))
        ((outcome, metrics),) = await to_thread(self._score, [sample], self.options)
        if hasattr(trace, "record_metrics"):
            trace.record_metrics({f"{self.__name__}/{name}": value for name, value in metrics.items()})
        return outcome.reward

    def score_completion(self, completion: Any, answer: Any = None, prompt: Any = None, info: Any = None) -> float:
        """Score one completion, in any training loop.

        Args:
            completion: A text or a chat.
            answer: The gold.
            prompt: A text or a chat.
            info: A mapping that may hold the problem, the options and a `truncated` flag.

        Returns:
            The reward, which is 0 where the gold is unreadable or the task cannot be checked.
        """
        return self._score([_make_sample_with_gold(completion, answer, info, prompt)], self.options)[0][0].reward

    def _score(self, samples: Sequence[Sample], options: RewardOptions) -> list[tuple[Outcome, Metrics]]:
        is_unfinished = self._detector.detect_unfinished_thinking(samples, options.require_reasoning_end)
        samples = [
            sample._replace(response="") if must_discard else sample
            for sample, must_discard in zip(samples, is_unfinished, strict=True)
        ]
        outcomes = score_samples(samples, options)
        return [
            (outcome, _make_metrics(sample, outcome, has_unfinished_thinking, options))
            for sample, outcome, has_unfinished_thinking in zip(samples, outcomes, is_unfinished, strict=True)
        ]


def _make_sample_with_gold(completion: Any, gold: Any, info: Any, prompt: Any = None) -> Sample:
    cells = info if isinstance(info, Mapping) else {}
    sample = make_sample(completion, {"prompt": prompt, **cells, "gold": gold})
    return sample._replace(is_truncated=any(convert_to_builtin(cells.get(name)) is True for name in _TRUNCATION_FLAGS))


def _make_metrics(sample: Sample, outcome: Outcome, has_unfinished_thinking: bool, options: RewardOptions) -> Metrics:
    flags = {
        "acc": outcome.is_right,
        "no_answer": outcome.no_answer or has_unfinished_thinking,
        "unfinished_thinking": has_unfinished_thinking,
        "undecided": outcome.undecided,
        "unreadable_gold" if options.use_gold else "uncheckable_task": outcome.is_unscorable,
        "missing_problem": not sample.problem,
    }
    return {name: float(flag) for name, flag in flags.items()}
