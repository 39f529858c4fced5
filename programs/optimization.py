"""DSPy's optimisers, configured with the verifier's metric."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dspy

from symverify.errors import UsageError
from symverify.problems import Problem

from .judges.base import Judge, JudgeModule, judge_metric
from .scoring import metric
from .solvers.comat import CoMAT
from .solvers.option_matching import resolve_options

OPTIMIZER_NAMES = ("bootstrap", "mipro", "simba", "gepa")
_MIN_PROBLEM_COUNT = 2


def examples(problems: Iterable[Problem]) -> list[dspy.Example]:
    """Convert problems to DSPy examples.

    Args:
        problems: The problems, with or without gold answers.

    Returns:
        One example for each problem, with the inputs `question` and `options` and the label `gold`.
    """
    return [
        dspy.Example(question=problem.question, options=problem.options, gold=problem.gold).with_inputs(
            "question", "options"
        )
        for problem in problems
    ]


def _sort_by_score(
    program: dspy.Module, train_examples: list[dspy.Example], metric_function: Callable[..., Any], workers: int
) -> list[dspy.Example]:
    """Return `train_examples` by ascending score. A demo of a problem that `program` solves teaches only style."""
    results = dspy.Evaluate(devset=train_examples, metric=metric_function, num_threads=workers)(program).results
    return [example for example, _, _ in sorted(results, key=lambda result: result[2])]


def optimize(
    program: dspy.Module,
    problems: Sequence[Problem] | Sequence[dspy.Example],
    optimizer: str = "bootstrap",
    *,
    demos: int = 3,
    rounds: int = 6,
    teacher: dspy.LM | None = None,
    workers: int = 8,
    seed: int = 0,
) -> dspy.Module:
    """Optimise a program or a judge with the configured model.

    Args:
        program: The program or judge, which is not modified.
        problems: The training problems or, for a judge, examples from `labelled`.
        optimizer: "bootstrap", "mipro", "simba" or "gepa".
        demos: The maximum number of bootstrapped demos for each predictor.
        rounds: The number of MIPROv2 trials, SIMBA steps or GEPA passes over `problems`.
        teacher: The model that writes demos and instructions. The default is the configured model.
        workers: The number of evaluation threads.
        seed: The random seed of MIPROv2, SIMBA and GEPA.

    Returns:
        An optimised copy of `program`.

    Raises:
        UsageError: `optimizer` is unknown, or `problems` has fewer than two items or the wrong type for `program`.
    """
    if optimizer not in OPTIMIZER_NAMES:
        raise UsageError(f"optimizer must be one of {', '.join(OPTIMIZER_NAMES)}, got {optimizer!r}")
    if len(problems) < _MIN_PROBLEM_COUNT:
        raise UsageError(f"optimisation requires at least {_MIN_PROBLEM_COUNT} problems, got {len(problems)}")
    is_judge = isinstance(program, Judge)
    if any(isinstance(problem, dspy.Example) != is_judge for problem in problems):
        raise UsageError("`problems` must hold Problem objects for a program, or examples from `labelled` for a judge")
    train_examples: list[Any] = list(problems) if is_judge else examples(problems)
    metric_function: Callable[..., Any] = judge_metric if is_judge else metric
    prompt_model = teacher or program.get_lm() or dspy.settings.lm
    teacher_settings = {"lm": teacher} if teacher else {}
    program, match_stages = (JudgeModule(program) if is_judge else program).deepcopy(), {}
    if not is_judge and not any(resolve_options(example.question, example.options)[1] for example in train_examples):
        # No example has options, so exclude the `match` stage from optimisation.
        match_stages = {name: vars(submodule).pop("match") for name, submodule in program.named_sub_modules(CoMAT)}
    # By default, DSPy aborts after ten errors.
    with dspy.context(max_errors=max(10, len(train_examples)) * (rounds + 1)):
        if optimizer == "bootstrap":
            bootstrap = dspy.BootstrapFewShot(
                metric_function, None, teacher_settings, max_bootstrapped_demos=demos, max_labeled_demos=0
            )
            hardest_first = (
                _sort_by_score(program, train_examples, metric_function, workers) if teacher else train_examples
            )
            optimized_program = bootstrap.compile(program, trainset=hardest_first)
        elif optimizer == "mipro":
            mipro = dspy.MIPROv2(
                metric_function,
                prompt_model=prompt_model,
                teacher_settings=teacher_settings,
                max_bootstrapped_demos=demos,
                max_labeled_demos=0,
                auto=None,
                num_candidates=max(3, rounds // 2),
                num_threads=workers,
                seed=seed,
            )
            optimized_program = mipro.compile(
                program, trainset=train_examples, num_trials=rounds, minibatch=False, program_aware_proposer=False
            )
        elif optimizer == "simba":
            # SIMBA makes a demo of a batch's best output even if it is wrong, so its demos are disabled.
            simba = dspy.SIMBA(
                metric=metric_function,
                bsize=min(16, len(train_examples)),
                max_steps=rounds,
                max_demos=0,
                prompt_model=prompt_model,
                num_threads=workers,
            )
            optimized_program = simba.compile(program, trainset=train_examples, seed=seed)
        else:
            gepa = dspy.GEPA(
                metric_function, max_full_evals=rounds, reflection_lm=prompt_model, num_threads=workers, seed=seed
            )
            optimized_program = gepa.compile(
                program,
                trainset=train_examples[len(train_examples) // 2 :],
                valset=train_examples[: len(train_examples) // 2],
            )
    for name, submodule in list(optimized_program.named_sub_modules(CoMAT)):
        if name in match_stages:
            submodule.match = match_stages[name]
    return optimized_program.judge if is_judge else optimized_program
