"""Reward functions for reinforcement learning, in the forms that TRL, verl, OpenRLHF and verifiers call.

Each is a `Reward` or one of its methods, and is safe to call from any thread or process.
"""

from typing import Any

from .reward import Reward
from .samples import GOLD_COLUMNS

__all__ = [
    "GOLD_COLUMNS",
    "Reward",
    "answer_reward",
    "compute_score",
    "compute_step_score",
    "openrlhf_reward",
    "openrlhf_step_reward",
    "step_reward",
    "task_reward",
    "verifiers_reward",
    "verifiers_step_reward",
    "verifiers_task_reward",
    "verifiers_task_step_reward",
]

answer_reward = Reward()
step_reward = Reward(steps=True)
task_reward = Reward(use_gold=False)

compute_score = Reward().score_for_verl
compute_step_score = Reward(steps=True).score_for_verl

openrlhf_reward = Reward().score_for_openrlhf
openrlhf_step_reward = Reward(steps=True).score_for_openrlhf

verifiers_task_reward = Reward().score_for_verifiers
verifiers_task_step_reward = Reward(steps=True).score_for_verifiers


def verifiers_reward(completion: Any, answer: Any, prompt: Any = None, info: Any = None) -> float:
    """Return `answer_reward.score_completion(completion, answer, prompt, info)`, under a name of its own in logs."""
    return answer_reward.score_completion(completion, answer, prompt, info)


def verifiers_step_reward(completion: Any, answer: Any, prompt: Any = None, info: Any = None) -> float:
    """Return `step_reward.score_completion(completion, answer, prompt, info)`, under a name of its own in logs."""
    return step_reward.score_completion(completion, answer, prompt, info)
