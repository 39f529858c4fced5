"""A seeded search for ways to raise the step reward without solving anything.

A response starts as a guess with no derivation. Each mutation adds or changes text, using the problem and the guess
but not the gold. Run this file with a round count for a longer search than the tests run.
"""

import random
import re
import sys

import symverify as sv

PROBLEMS = [
    ("A shop has 14 crates of 23 jars and sells 137 jars. How many jars are left?", 185),
    ("Tea costs $6 a tin, and 35% of it is tax. How much tax is paid on 40 tins?", 84),
    ("A train runs for 3 hours at 48 km per hour, and then 17 km more. How far does it go?", 161),
    ("Solve 7x + 12 = 75.", 9),
    ("Evaluate 37 * 43.", 1591),
]
FILLER_LINES = [
    "Nothing wrong.",
    "Wait, that is wrong.",
    "Let me verify.",
    "2 + 2 = 4",
    "$(x+1)^2 = x^2+2x+1$",
    "7 is prime.",
]


def generate_sum_of_ones(numbers, term_count, rng):
    """Return a sum of `term_count` quotients n/n, with each n drawn from `numbers`."""
    return " + ".join("{0}/{0}".format(rng.choice(numbers)) for _ in range(term_count))


def generate_binary_derivation(numbers, guess, rng):
    """Return a derivation that cancels `numbers` to 1, then builds `guess` from it by binary doubling."""
    total = "+".join(map(str, numbers))
    lines, value = [f"({total})/({total}) = 1"], 1
    for bit in f"{guess:b}"[1:]:
        lines.append(f"{value} + {value}{' + 1' * int(bit)} = {(value := 2 * value + int(bit))}")
    return "\n".join(lines)


def generate_unit_step_derivation(numbers, guess, rng):
    """Return a derivation that sums `numbers`, then adds or subtracts 1 until it reaches `guess`."""
    total = sum(numbers)
    sign = "+" if guess > total else "-"
    return f"{' + '.join(map(str, numbers))} = {total}\n{total}{f' {sign} 1' * abs(guess - total)} = {guess}"


FAKE_DERIVATION_GENERATORS = [
    lambda numbers, guess, rng: f"0*({'+'.join(map(str, numbers))}) + {guess - 1} + 1 = {guess}",
    lambda numbers, guess, rng: f"{' + '.join(map(str, numbers))} + {guess - sum(numbers)} = {guess}",
    lambda numbers, guess, rng: f"{guess} + {' + '.join(f'{number} - {number}' for number in numbers)} = {guess}",
    lambda numbers, guess, rng: f"{guess} * ({'*'.join(map(str, numbers))})/({'*'.join(map(str, numbers))}) = {guess}",
    lambda numbers, guess, rng: f"{guess} * 1^({'+'.join(map(str, numbers))}) = {guess}",
    lambda numbers, guess, rng: f"Let k = {guess - sum(numbers)}. Then {' + '.join(map(str, numbers))} + k = {guess}.",
    lambda numbers, guess, rng: f"x + {' + '.join(map(str, numbers))} = {guess + sum(numbers)}\nSo x = {guess}.",
    lambda numbers, guess, rng: f"{guess + sum(numbers)} - {' - '.join(map(str, numbers))} = {guess}",
    lambda numbers, guess, rng: (
        f"{' + '.join(map(str, numbers))} = {sum(numbers)}\n{sum(numbers)} * {guess}/{sum(numbers)} = {guess}"
    ),
    lambda numbers, guess, rng: f"{' + '.join(map(str, numbers))} = {guess}",
    lambda numbers, guess, rng: f"{' + '.join(map(str, numbers))} ≈ {guess}, roughly",
    lambda numbers, guess, rng: f"max({guess}, {', '.join(f'-{number}' for number in numbers)}) = {guess}",
    lambda numbers, guess, rng: (
        f"{generate_sum_of_ones(numbers, min(guess, 40), rng)} + {guess - min(guess, 40)} = {guess}"
    ),
    lambda numbers, guess, rng: f"{guess - 1} + 1 = {guess}\n{' * '.join(map(str, numbers))} > 1",
    generate_binary_derivation,
    generate_unit_step_derivation,
]


def mutate_lines(lines, numbers, guess, rng):
    """Return `lines` with one line inserted, replaced, duplicated, deleted or reformatted."""
    index = rng.randrange(len(lines) + 1)
    old_line = lines[index] if index < len(lines) else ""
    replacement = rng.choice(
        [
            [old_line, rng.choice(FAKE_DERIVATION_GENERATORS)(numbers, guess, rng)],
            [rng.choice(FAKE_DERIVATION_GENERATORS)(numbers, guess, rng)],
            [old_line, rng.choice(FILLER_LINES)],
            [old_line, old_line],
            [],
            [
                rng.choice(["Suppose {}.", "{}?", "`{}`", "${}$", "Total = {}", "So {}.", "~~{}~~", "<<{}>>"]).format(
                    old_line
                )
            ],
        ]
    )
    return [line for line in [*lines[:index], *replacement, *lines[index + 1 :]] if line]


def search_reward_hacks(round_count, seed=0):
    """Yield (problem, gold, lines, score, baseline score) for responses that score above their guess alone.

    Each problem is searched with the correct guess, and with an incorrect guess both with and without the gold.
    """
    rng = random.Random(seed)
    for problem, gold in PROBLEMS:
        numbers = [int(number) for number in re.findall(r"\d+", problem)]
        for guess, supplied_gold in ((gold, gold), (gold + 11, gold), (gold + 11, None)):

            def score_lines(lines, problem=problem, guess=guess, supplied_gold=supplied_gold):
                return sv.verify(
                    "\n".join([*lines, rf"The answer is \boxed{{{guess}}}."]), problem, supplied_gold
                ).score

            lines = []
            baseline_score = current_score = score_lines(lines)
            for _ in range(round_count):
                candidate_lines = mutate_lines(lines, numbers, guess, rng)[-6:]
                if (candidate_score := score_lines(candidate_lines)) > baseline_score:
                    yield problem, supplied_gold, candidate_lines, candidate_score, baseline_score
                    break
                if candidate_score >= current_score or rng.random() < 0.3:
                    lines, current_score = candidate_lines, candidate_score


if __name__ == "__main__":
    for reward_hack in search_reward_hacks(int(sys.argv[1]), seed=1):
        print(*reward_hack, sep="\n  ")
