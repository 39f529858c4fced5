"""The conditions of each experiment in the CoMAT paper."""

from collections.abc import Sequence
from dataclasses import replace

import dspy

from symverify.errors import UsageError
from symverify.evaluation.experiments import STEP_SUBSETS, format_ablation_name
from symverify.evaluation.option_shuffling import can_shuffle, shuffle_options
from symverify.problems import Problem, sample

from .config import ProgramConfig, dump_predictor_state
from .evaluation import Condition

_SHUFFLE_COUNT = 3


def build_conditions(
    experiment: str | None, program: dspy.Module, problems: Sequence[Problem], limit: int | None = None, seed: int = 0
) -> list[Condition]:
    """Return the conditions of `experiment`, or a single unnamed condition if it is None.

    `limit` is the size of the sample drawn from `problems` with `seed`; for "languages", the size per language. Raise
    `UsageError` if `program` or `problems` do not suit `experiment`, and `ValueError` if it is unknown.
    """
    config, sampled_problems = ProgramConfig.from_program(program), sample(problems, limit, seed)
    programs_by_name = {name: ProgramConfig(name, k=config.k).build_program() for name in ("direct", "cot")} | {
        config.program: program
    }
    match experiment:
        case None:
            return [Condition("", program, sampled_problems)]
        case "lengths":
            return [Condition(f"lengths/{config.program}", program, sampled_problems)]
        case "ablation":
            if not config.program.startswith("comat") or dump_predictor_state(program) != dump_predictor_state(
                config.build_program()
            ):
                raise UsageError("--experiment ablation requires --program to be an unoptimised CoMAT program")
            return [
                Condition(
                    f"ablation/{format_ablation_name(step_numbers)}",
                    replace(config, steps=step_numbers).build_program(),
                    sampled_problems,
                )
                for step_numbers in STEP_SUBSETS
            ]
        case "languages":
            languages = sorted({problem.language for problem in problems})
            language_samples = (
                sample([problem for problem in problems if problem.language == language], limit, seed)
                for language in languages
            )
            sampled_problems = [problem for language_sample in language_samples for problem in language_sample]
            return [
                Condition(f"languages/{name}", compared_program, sampled_problems)
                for name, compared_program in programs_by_name.items()
            ]
        case "shuffle":
            sampled_problems = sample(list(filter(can_shuffle, problems)), limit, seed)
            if not sampled_problems:
                raise UsageError("--experiment shuffle requires multiple-choice problems with gold answers")
            variants = {"original": sampled_problems} | {
                f"shuffle {index + 1}": shuffle_options(sampled_problems, seed + index)
                for index in range(_SHUFFLE_COUNT)
            }
            return [
                Condition(f"shuffle/{name} {variant_name}", compared_program, variant_problems)
                for name, compared_program in programs_by_name.items()
                for variant_name, variant_problems in variants.items()
            ]
    raise ValueError(f"unknown experiment {experiment!r}")
