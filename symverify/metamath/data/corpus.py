"""Construction of the training corpus from problems."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from ...errors import UsageError
from ...problems import Problem
from ..config import Config
from ..networks import load_tokenizer
from .augmentation import generate_variants
from .examples import Example, build_labelled_example, build_unlabelled_example, extract_equations
from .formulas import Formula

_MAX_KNOWLEDGE_POINTS = 512


class Corpus(NamedTuple):
    """The examples of a run, the parser's pretraining equations, the knowledge points and a printable summary."""

    examples: list[Example]
    token_counts: list[int]
    """The length of each example, in the backbone's tokens."""
    equations: list[tuple[str, Formula]]
    knowledge_points: list[str]
    summary: str

    @property
    def digest(self) -> str:
        """A hash of the `repr` of `examples` and `equations`. Checkpoints store it, and resuming requires a match."""
        return hashlib.sha256(ascii((self.examples, self.equations)).encode()).hexdigest()[:16]


def build_corpus(problems: Sequence[Problem], config: Config, self_training_problems: Sequence[Problem] = ()) -> Corpus:
    """Return the corpus of `problems`, their variants and the usable `self_training_problems`.

    Members of `problems` that have no gold answer are also used for self-training. Raise `UsageError` if no problem
    is usable, or if every example exceeds `config.max_tokens`.
    """
    problem_example_pairs = [
        (problem, example) for problem in problems if (example := build_labelled_example(problem, config.prose))
    ]
    unlabelled_problems = (
        [*(problem for problem in problems if problem.gold is None), *self_training_problems]
        if config.uses_self_training
        else []
    )
    unlabelled_examples = [
        example for problem in unlabelled_problems if (example := build_unlabelled_example(problem, config.judge))
    ]
    if not problem_example_pairs and not unlabelled_examples:
        raise UsageError(
            "there is nothing to train on: no problem has a gold answer that its derivation yields, "
            "or is usable for self-training, as “Solve 3x + 7 = 19” is with judge=verifier"
        )
    labelled_examples = [example for _, example in problem_example_pairs]
    variant_examples = generate_variants(problem_example_pairs, config.variants, config.seed)
    candidates = labelled_examples + variant_examples + unlabelled_examples
    texts = [f"{example.question}\n{example.chain}" for example in candidates]
    token_counts = [len(token_ids) for token_ids in load_tokenizer(config.backbone)(texts, verbose=False)["input_ids"]]
    retained_indices = [index for index, token_count in enumerate(token_counts) if token_count <= config.max_tokens]
    if not retained_indices:
        raise UsageError(
            f"every example is longer than max_tokens ({config.max_tokens}); the shortest has {min(token_counts)}"
        )
    equations = extract_equations(labelled_examples)
    Random(config.seed).shuffle(equations)
    point_counts = Counter(point for index in retained_indices for point in candidates[index].points).most_common(
        _MAX_KNOWLEDGE_POINTS
    )
    summary = (
        f"{len(retained_indices):,} examples: {len(labelled_examples):,} usable problems of {len(problems):,}, "
        f"and {len(variant_examples):,} variants, "
        + (
            f"and {len(unlabelled_examples):,} for self-training of {len(unlabelled_problems):,} unlabelled problems, "
            if unlabelled_problems
            else ""
        )
        + f"excluding {len(candidates) - len(retained_indices):,} longer than max_tokens ({config.max_tokens})"
    )
    if self_training_problems and not config.uses_self_training:
        summary += (
            f". {len(self_training_problems):,} unlabelled problems are skipped, because self-training is disabled"
        )
    elif len(unlabelled_examples) < len(unlabelled_problems):
        summary += (
            f". {len(unlabelled_problems) - len(unlabelled_examples):,} unlabelled problems are skipped, "
            f"because judge={config.judge} cannot evaluate them"
        )
    examples = [candidates[index] for index in retained_indices]
    return Corpus(
        examples,
        [token_counts[index] for index in retained_indices],
        equations[: config.equations],
        [point_name for point_name, _ in point_counts],
        summary,
    )
