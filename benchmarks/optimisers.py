"""Measure `bootstrap` and `gepa` on generated tasks with no gold, with a larger model teaching a smaller one."""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import dspy
from common import format_paired_difference, format_proportion, print_table
from reply_cache import DEFAULT_MODEL, make_cached_model, map_with_model
from symverify.programs import ChainOfThought, optimize

import symverify as sv
from symverify import problems

DIFFICULTY_LEVELS = (0, 1, 2)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="the reply cache file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--api-base")
    parser.add_argument("--teacher", default=DEFAULT_MODEL)
    parser.add_argument("--teacher-api-base")
    parser.add_argument("--train", type=int, default=24, help="number of training tasks")
    parser.add_argument("--held-out", type=int, default=300, help="number of evaluation tasks")
    parser.add_argument("--workers", type=int, default=48)
    options = parser.parse_args()
    student = make_cached_model(options.replies, options.model, options.api_base, 200)
    teacher = make_cached_model(options.replies.with_suffix(".teacher"), options.teacher, options.teacher_api_base, 700)
    train_tasks = [
        replace(task, gold=None, solution=None) for task in problems.generate(options.train, levels=DIFFICULTY_LEVELS)
    ]
    test_tasks = problems.generate(options.held_out, "test", levels=DIFFICULTY_LEVELS, seed=1)

    programs = {"None": ChainOfThought()}
    with dspy.context(lm=student):
        for name in ("bootstrap", "gepa"):
            programs[name] = optimize(programs["None"], train_tasks, name, teacher=teacher, workers=options.workers)

    def evaluate_program(program: dspy.Module) -> list[bool]:
        def is_solved(task: problems.Problem) -> bool:
            return bool(sv.grade(program(question=task.question).response, task.gold or "", task.question))

        return map_with_model(student, is_solved, test_tasks, options.workers)

    outcomes_by_optimiser = {name: evaluate_program(program) for name, program in programs.items()}
    print_table(
        ["Optimiser", "Held-out accuracy", "Points gained"],
        (
            [
                name,
                format_proportion(outcomes),
                "-" if name == "None" else format_paired_difference(outcomes, outcomes_by_optimiser["None"]),
            ]
            for name, outcomes in outcomes_by_optimiser.items()
        ),
    )


if __name__ == "__main__":
    main()
