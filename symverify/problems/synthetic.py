"""Seeded algebra tasks whose answers the verifier can check with no gold, each with a worked solution."""

import zlib
from collections.abc import Callable, Iterable
from itertools import zip_longest
from math import gcd
from random import Random
from typing import NamedTuple

from ..errors import UsageError
from .problem import Problem

GENERATED_DATASET_NAME = "generated"
LEVELS = range(5)
HELD_OUT_FAMILY = "expand"
"""The family that is excluded from the training split unless `families` names it."""
DEFAULT_SPLIT_SIZES = {"train": 5000, "test": 500}
_TEST_HASH_MODULUS = 5
"""A question is in the test split if this divides its hash, so no seed can put it in both splits."""
_MAX_ATTEMPT_COUNT = 200

Polynomial = tuple[int, ...]
"""Coefficients in ascending order of degree."""


class _Task(NamedTuple):
    question: str
    steps: list[str]
    answer: str


def _format_sum(terms: Iterable[tuple[int, str]]) -> str:
    """Format (coefficient, factor) `terms` as a sum, omitting zero terms and unit coefficients."""
    text = "".join(
        f" {'-' if coefficient < 0 else '+'} {'' if abs(coefficient) == 1 and factor else abs(coefficient)}{factor}"
        for coefficient, factor in terms
        if coefficient
    )
    return "-" + text[3:] if text.startswith(" -") else text[3:] or "0"


def _list_terms(polynomial: Polynomial) -> list[tuple[int, str]]:
    return [(coeff, "x" * power if power < 2 else f"x^{power}") for power, coeff in enumerate(polynomial)][::-1]


def _format_polynomials(*polynomials: Polynomial) -> str:
    """Format the terms of `polynomials` as one sum, without collecting like terms."""
    return _format_sum(term for polynomial in polynomials for term in _list_terms(polynomial))


def _format_factors(*factors: Polynomial) -> str:
    return "".join(f"({_format_polynomials(factor)})" for factor in factors)


def _add_polynomials(*polynomials: Polynomial) -> Polynomial:
    return tuple(map(sum, zip_longest(*polynomials, fillvalue=0)))


def _compute_partial_products(left: Polynomial, right: Polynomial) -> list[Polynomial]:
    return [
        (0,) * power + tuple(left_coefficient * right_coefficient for right_coefficient in right)
        for power, left_coefficient in enumerate(left)
    ][::-1]


def _multiply_polynomials(left: Polynomial, right: Polynomial) -> Polynomial:
    return _add_polynomials(*_compute_partial_products(left, right))


def _draw_nonzero_integer(rng: Random, max_magnitude: int = 9) -> int:
    return rng.choice((-1, 1)) * rng.randint(1, max_magnitude)


def _draw_binomial(rng: Random, max_leading_coefficient: int = 1) -> Polynomial:
    """Return a random ax + b, with a from 1 to `max_leading_coefficient`, and a and b coprime."""
    a, b = rng.randint(1, max_leading_coefficient), _draw_nonzero_integer(rng)
    return b // gcd(a, b), a // gcd(a, b)


def _generate_linear_task(rng: Random, level: int) -> _Task:
    """Return an equation to solve.

    The forms for `level` 0 to 4 are x + b = c, ax + b = c, a(x + b) = c, ax + b = cx + d and a(x + b) = cx + d.
    """
    root, b = rng.randint(1, 20 if level == 0 else 9), _draw_nonzero_integer(rng, 20 if level < 2 else 9)
    a = 1 if level == 0 else rng.randint(2, 9)
    c = rng.randint(1, a - 1) if level > 2 else 0
    left_polynomial = (a * b if level in (2, 4) else b, a)
    right_text = _format_polynomials((left_polynomial[0] + (a - c) * root, c))
    lines = [f"{a}{_format_factors((b, 1))} = {right_text}"] if level in (2, 4) else []
    lines += [f"{_format_polynomials(left_polynomial)} = {right_text}"]
    lines += (
        [f"{_format_polynomials((left_polynomial[0], a - c))} = {left_polynomial[0] + (a - c) * root}"] if c else []
    )
    lines += [f"{a - c}x = {(a - c) * root}"] if a - c > 1 else []
    return _Task(f"Solve {lines[0]}", [*lines[1:], f"x = {root}"], str(root))


def _generate_quadratic_task(rng: Random, level: int) -> _Task:
    """Return an equation to solve, from a zero product (`level` 0) to a scaled one with terms on both sides (4)."""
    roots = sorted(rng.sample(range(1, 13) if level == 1 else [*range(-9, 0), *range(1, 10)], 2))
    factors = [(-root, 1) for root in roots]
    monic = _multiply_polynomials(*factors)
    scaled = _multiply_polynomials((rng.randint(2, 5) if level > 2 else 1,), monic)
    added_terms = (_draw_nonzero_integer(rng), _draw_nonzero_integer(rng))
    lines = (
        [f"{_format_polynomials(_add_polynomials(scaled, added_terms))} = {_format_polynomials(added_terms)}"]
        if level == 4
        else []
    )
    lines += [f"{_format_polynomials(polynomial)} = 0" for polynomial in dict.fromkeys([scaled, monic]) if level]
    lines += [f"{_format_factors(*factors)} = 0", " or ".join(f"x = {root}" for root in roots)]
    return _Task(f"Solve {lines[0]}", lines[1:], ", ".join(map(str, roots)))


def _generate_simplify_task(rng: Random, level: int) -> _Task:
    """Return a sum with like terms to collect. From `level` 2, it also has brackets to expand."""
    left, right = ((_draw_nonzero_integer(rng), *(rng.randint(1, 9) for _ in range(1 + level // 4))) for _ in range(2))
    right = (0, _draw_nonzero_integer(rng)) if level == 0 else right
    scales = rng.randint(2, 5) if level > 1 else 1, rng.choice((-3, -2, -1, 2, 3)) if level > 2 else 1
    scaled_operands = list(zip(scales, (left, right), strict=True))
    expression = _format_sum(
        term
        for scale, operand in scaled_operands
        for term in (_list_terms(operand) if scale == 1 else [(scale, _format_factors(operand))])
    )
    expanded_operands = [_multiply_polynomials((scale,), operand) for scale, operand in scaled_operands]
    return _make_rewrite_task(
        "Simplify",
        expression,
        _format_polynomials(*expanded_operands),
        _format_polynomials(_add_polynomials(*expanded_operands)),
    )


def _generate_expand_task(rng: Random, level: int) -> _Task:
    """Return a product to expand, from constant times binomial (`level` 0) to binomial times quadratic (4)."""
    right = (
        (_draw_nonzero_integer(rng), _draw_nonzero_integer(rng, 5), 1)
        if level == 4
        else _draw_binomial(rng, 1 if level == 2 else 5)
    )
    left = (0,) * level + (rng.randint(2, 9),) if level < 2 else _draw_binomial(rng, 3 if level == 3 else 1)
    expression = (_format_polynomials(left) if level < 2 else _format_factors(left)) + _format_factors(right)
    return _make_rewrite_task(
        "Expand",
        expression,
        _format_polynomials(*_compute_partial_products(left, right)),
        _format_polynomials(_multiply_polynomials(left, right)),
    )


def _generate_factorise_task(rng: Random, level: int) -> _Task:
    """Return a polynomial to factorise.

    It has a common factor (`level` 0 and 1), is a monic quadratic (2), combines the two (3), or has a random leading
    coefficient (4).
    """
    if level < 2:
        common_factor, factors = (0,) * level + (rng.randint(2, 9),), [_draw_binomial(rng, 5)]
    else:
        common_factor = (rng.randint(2, 5) if level == 3 else 1,)
        factors = sorted([_draw_binomial(rng, 5 if level == 4 else 1), _draw_binomial(rng)])
    cofactor = factors[0] if level < 2 else _multiply_polynomials(*factors)
    common_factor_text = "" if common_factor == (1,) else _format_polynomials(common_factor)
    answer = common_factor_text + (
        _format_factors(factors[0]) + "^2" if len(set(factors)) < len(factors) else _format_factors(*factors)
    )
    intermediate_forms = [common_factor_text + _format_factors(cofactor)] if common_factor_text else []
    return _make_rewrite_task(
        "Factorise", _format_polynomials(_multiply_polynomials(common_factor, cofactor)), *intermediate_forms, answer
    )


def _generate_differentiate_task(rng: Random, level: int) -> _Task:
    """Return a function to differentiate: one to three terms (`level` 0 to 2), a power (3) or a product (4)."""
    if level == 3:
        inner, power = _draw_binomial(rng, 5), rng.randint(2, 6)
        expression = f"{_format_factors(inner)}^{power}"
        answer = f"{power * inner[1]}{_format_factors(inner)}" + (f"^{power - 1}" if power > 2 else "")
    else:
        if level == 4:
            factors = (_draw_nonzero_integer(rng), 0, 1), _draw_binomial(rng, 5)
            polynomial, expression = _multiply_polynomials(*factors), _format_factors(*factors)
        else:
            powers = rng.sample(range(1, 10 if level == 0 else 6), level + 1)
            polynomial = tuple(_draw_nonzero_integer(rng) if power in powers else 0 for power in range(10))
            expression = _format_polynomials(polynomial)
        answer = _format_polynomials(tuple(power * coefficient for power, coefficient in enumerate(polynomial))[1:])
    expansion_steps = [f"y = {_format_polynomials(polynomial)}"] if level == 4 else []
    return _Task(f"Differentiate y = {expression}", [*expansion_steps, f"dy/dx = {answer}"], answer)


def _make_rewrite_task(verb: str, expression: str, *forms: str) -> _Task:
    return _Task(f"{verb} {expression}", [" = ".join(dict.fromkeys([expression, *forms]))], forms[-1])


TASK_GENERATORS: dict[str, Callable[[Random, int], _Task]] = {
    "linear": _generate_linear_task,
    "quadratic": _generate_quadratic_task,
    "simplify": _generate_simplify_task,
    "expand": _generate_expand_task,
    "factorise": _generate_factorise_task,
    "differentiate": _generate_differentiate_task,
}


def generate(
    size: int | None = None,
    split: str = "train",
    *,
    families: Iterable[str] = (),
    levels: Iterable[int] = LEVELS,
    seed: int = 0,
) -> list[Problem]:
    """Generate distinct algebra tasks, cycling through the families and levels.

    With the same other arguments, a smaller set is a prefix of a larger one. A family and level that has no new tasks
    left is skipped.

    Args:
        size: The number of tasks. The default is 5,000 for "train" and 500 for "test", or all the tasks if there are
            fewer.
        split: "train" or "test". The splits share no question, whatever the seeds.
        families: Any of "linear", "quadratic", "simplify", "expand", "factorise" and "differentiate". The default is
            all of them, except that "train" excludes "expand".
        levels: The difficulty levels, each from 0 to 4.
        seed: The random seed.

    Returns:
        The tasks, each with a gold answer and a worked solution.

    Raises:
        UsageError: If `split`, a family or a level is unknown, or there are fewer than `size` distinct tasks.
    """
    if split not in DEFAULT_SPLIT_SIZES:
        raise UsageError(
            f"{GENERATED_DATASET_NAME} has no {split} split; split must be one of: {', '.join(DEFAULT_SPLIT_SIZES)}"
        )
    family_names = ([families] if isinstance(families, str) else list(families)) or [
        family for family in TASK_GENERATORS if family != HELD_OUT_FAMILY or split == "test"
    ]
    family_level_queue = [(family, level) for level in levels for family in family_names]
    for family, level in family_level_queue:
        if family not in TASK_GENERATORS:
            raise UsageError(f"unknown task family {family!r}; families must be among: {', '.join(TASK_GENERATORS)}")
        if level not in LEVELS:
            raise UsageError(f"level {level!r} is out of range; levels must be from 0 to {LEVELS[-1]}")
    rng, target_count = Random(f"{split} {seed}"), DEFAULT_SPLIT_SIZES[split] if size is None else size
    tasks: dict[str, Problem] = {}
    for family, level in family_level_queue:  # a pair is queued again after each new task
        if len(tasks) >= target_count:
            break
        for question, steps, answer in (TASK_GENERATORS[family](rng, level) for _ in range(_MAX_ATTEMPT_COUNT)):
            if question not in tasks and (zlib.crc32(question.encode()) % _TEST_HASH_MODULUS == 0) == (split == "test"):
                tasks[question] = Problem(
                    question, question, answer, solution="\n".join(steps), difficulty=level, knowledge_points=(family,)
                )
                family_level_queue.append((family, level))
                break
    if size is not None and len(tasks) < size:
        raise UsageError(
            f"size is {size:,}, but the selected families and levels have only about {len(tasks):,} tasks"
            f" in the {split} split"
        )
    return list(tasks.values())


def load_generated_dataset(dataset: str, split: str) -> list[Problem]:
    """Return the tasks in `split` that the name `dataset` selects. Raises UsageError if either is invalid.

    Examples are "generated", "generated:linear" and "generated:simplify+factorise:0+1".
    """
    _, families, levels, *_ = *dataset.split(":", 2), "", ""
    if not all(level.isdecimal() for level in levels.split("+") if levels):
        raise UsageError(
            f"{dataset}: levels must be integers separated by +, as in {GENERATED_DATASET_NAME}:linear:0+1"
        )
    selected_levels = [int(level) for level in levels.split("+") if level] or LEVELS
    return generate(None, split, families=filter(None, families.split("+")), levels=selected_levels)
