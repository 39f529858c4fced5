"""The training order of the examples: five stages of increasing difficulty."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from ..config import LEVEL_COUNT, Config

_STEPS_PER_LENGTH_BUCKET = 12


class CurriculumBatch(NamedTuple):
    """The curriculum stage and example indices of one optimiser step."""

    stage: int
    """From 1 to 5."""
    example_indices: list[int]


def build_curriculum(
    levels: Sequence[int], token_counts: Sequence[int], batch_size: int, config: Config
) -> list[CurriculumBatch]:
    """Return `config.steps` batches of `batch_size` indices, sampled without replacement within each epoch.

    `levels` and `token_counts` have one entry for each example. An example is assigned to the stage of its level or,
    with probability `config.replay`, to a random stage from that one onwards. A sparse level is thus filled with
    easier examples instead of being repeated, and early levels are not forgotten. If `config.staged` is false, every
    batch belongs to the last stage and mixes all levels.
    """
    rng = Random(config.seed)
    sampled_indices: list[int] = []
    while len(sampled_indices) < config.steps * batch_size:
        sampled_indices += rng.sample(range(len(levels)), len(levels))
    if not config.staged:
        return [
            CurriculumBatch(LEVEL_COUNT, sampled_indices[step * batch_size : (step + 1) * batch_size])
            for step in range(config.steps)
        ]
    level_index_pairs = [
        (rng.randrange(levels[index], LEVEL_COUNT) if rng.random() < config.replay else levels[index], index)
        for index in sampled_indices[: config.steps * batch_size]
    ]
    level_index_pairs.sort(key=lambda pair: pair[0])
    batches = []
    for bucket_start in range(0, len(level_index_pairs), batch_size * _STEPS_PER_LENGTH_BUCKET):
        # Batch examples of similar length together to reduce padding.
        bucket = sorted(
            level_index_pairs[bucket_start : bucket_start + batch_size * _STEPS_PER_LENGTH_BUCKET],
            key=lambda pair: (pair[0], token_counts[pair[1]]),
        )
        groups = [bucket[offset : offset + batch_size] for offset in range(0, len(bucket), batch_size)]
        rng.shuffle(groups)
        batches += [CurriculumBatch(group[-1][0] + 1, [index for _, index in group]) for group in groups]
    return sorted(batches, key=lambda batch: batch.stage)
