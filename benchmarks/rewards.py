"""Measure the rewards on real rollouts: the pressure towards brevity, truncated thinking, and speed.

Run it with another release on PYTHONPATH for a control. It uses only the functions that release 0.3.1 has.
"""

import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

from common import Row, format_proportion, is_held_out, load_rows, parse_arguments, print_table

import symverify as sv

os.environ["SYMVERIFY_WORKERS"] = "1"
CLOSING_TAG = "</think>"
TRUNCATION_POINT = 0.8
IRRELEVANT_SENTENCE = " Think for at most 4096 tokens."
MIN_REWARD = 0.5


def make_chat(role: str, text: str) -> list[Row]:
    """Return a conversation of one message."""
    return [{"role": role, "content": text}]


def score_with_trl(reward: Callable[..., list], row: Row, responses: Sequence[str], suffix: str = "") -> list[float]:
    """Call `reward` as TRL does for a conversational data set, in which the chat template is not visible."""
    prompts, golds = [make_chat("user", row["problem"] + suffix)] * len(responses), [row["gold"]] * len(responses)
    completions = [make_chat("assistant", response) for response in responses]
    return [score or 0.0 for score in reward(prompts=prompts, completions=completions, answer=golds)]


def score_with_verl(reward: Callable[..., Row], row: Row, responses: Sequence[str]) -> list[float]:
    """Call `reward` as verl does, once for each of `responses`, and return the scores."""
    keywords = {"data_source": "rollouts", "ground_truth": row["gold"], "extra_info": {"question": row["problem"]}}
    return [reward(solution_str=response, **keywords)["score"] for response in responses]


def measure_brevity(problems: list[Row]) -> list[object]:
    """Compare the correct responses of each problem with the bare answer and with each other."""
    from symverify.rewards import step_reward

    is_below, is_above, is_changed, winners = [], [], [], []
    for row in problems:
        labelled_correct = [
            text for text, is_correct in zip(row["responses"], row["correct"], strict=True) if is_correct
        ]
        responses = [text for text in labelled_correct if sv.grade(text, row["gold"], row["problem"])]
        (bare_score,) = score_with_trl(step_reward, row, [rf"\boxed{{{row['gold']}}}"])
        scores = [score_with_trl(step_reward, row, [response])[0] for response in responses]
        for response, score in zip(responses, scores, strict=True):
            is_below.append(score < bare_score)
            is_above.append(score > bare_score)
            is_changed.append(score_with_trl(step_reward, row, [response], IRRELEVANT_SENTENCE) != [score])
        for (_, shorter_score), (_, longer_score) in combinations(
            sorted(zip(map(len, responses), scores, strict=True)), 2
        ):
            winners.append((shorter_score > longer_score) - (shorter_score < longer_score))
    shorter_wins, longer_wins = (f"{winners.count(winner) / max(len(winners), 1):.1%}" for winner in (1, -1))
    return (
        [
            format_proportion(is_below),
            format_proportion(is_above),
            shorter_wins,
            longer_wins,
            format_proportion(is_changed),
        ]
        if is_below
        else ["-"] * 5
    )


def measure_truncation(problems: list[Row], trainer: str, truncated_proportion: float) -> list[str]:
    """Truncate some traces inside their thinking, remove every opening tag, and score the groups in order."""
    from symverify.rewards import answer_reward, compute_score

    rng = random.Random(0)
    truncated_rewarded, finished_rewarded = [], []
    for row in problems:
        traces = [text.replace("<think>", "") for text in row["responses"] if CLOSING_TAG in text]
        truncation_flags = [rng.random() < truncated_proportion for _ in traces]
        responses = [
            trace[: int(TRUNCATION_POINT * trace.index(CLOSING_TAG))] if is_truncated else trace
            for trace, is_truncated in zip(traces, truncation_flags, strict=True)
        ]
        if trainer == "TRL":
            scores = score_with_trl(answer_reward, row, responses)
        else:
            scores = score_with_verl(compute_score, row, responses)
        for response, is_truncated, score in zip(responses, truncation_flags, scores, strict=True):
            if is_truncated:
                truncated_rewarded.append(score > MIN_REWARD)
            elif sv.grade(response, row["gold"], row["problem"]):
                finished_rewarded.append(score > MIN_REWARD)
    return [format_proportion(truncated_rewarded), format_proportion(finished_rewarded)]


def measure_speed(traces: list[Row]) -> list[object]:
    """Return the number of `traces`, their mean length, and the mean CPU seconds of `step_reward` on one."""
    from symverify.rewards import step_reward

    score_with_trl(step_reward, {"problem": "What is 6 times 7?", "gold": "42"}, ["6 * 7 = 42"])
    start_time = time.process_time()
    for row in traces:
        score_with_trl(step_reward, row, [row["response"]])
    mean_seconds = (time.process_time() - start_time) / len(traces)
    return [len(traces), round(fmean(len(row["response"]) for row in traces)), f"{mean_seconds:.3f}"]


def run_in_new_process(function: Callable[..., list], *args: object) -> list[object]:
    """Return `function(*args)` from a forked process, because a reward keeps state from earlier calls."""
    with get_context("fork").Pool(1) as pool:
        return pool.apply(function, args)


def iter_files(data_directory: Path, held_out: bool) -> Iterator[tuple[str, list[Row]]]:
    """Yield the name of each rollout file with its held-out rows, or with its other rows if not `held_out`."""
    for path in sorted((data_directory / "rollouts").glob("*.jsonl")):
        yield path.stem, [row for row in load_rows(path) if is_held_out(row) == held_out]


def main() -> None:
    options = parse_arguments(__doc__, development="use the two thirds of the problems that are not held out")
    problems_by_dataset = dict(iter_files(options.data, not options.development))
    all_problems = [row for problems in problems_by_dataset.values() for row in problems]
    print_table(
        ["Set", "Below the bare answer", "Above it", "Shorter wins", "Longer wins", "Changed by the prompt"],
        (
            [name, *run_in_new_process(measure_brevity, problems)]
            for name, problems in {**problems_by_dataset, "All": all_problems}.items()
        ),
    )
    print_table(
        ["Call shape", "Traces truncated", "Truncated and rewarded", "Finished, correct and rewarded"],
        (
            [trainer, f"{proportion:.0%}", *run_in_new_process(measure_truncation, all_problems, trainer, proportion)]
            for trainer in ("TRL", "verl")
            for proportion in (0.5, 0.9)
        ),
    )
    traces = load_rows(options.data / "traces" / "long_reasoning_aime2024.jsonl")
    print_table(["Long traces", "Mean characters", "CPU seconds each"], [run_in_new_process(measure_speed, traces)])


if __name__ == "__main__":
    main()
