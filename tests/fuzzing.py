"""Generators of problems and completions, and the invariants of `verify`, `grade` and the rewards on them.

test_fuzz.py runs a short seeded sample, and benchmarks/fuzz.py runs for a given duration.
"""

import json
import random
import re
from functools import cache
from typing import NamedTuple

from support import load_cases

import symverify as sv
from symverify import rewards
from symverify.extraction.task import TaskType
from symverify.render.terminal import render_report
from symverify.syntax.vocabulary import TOKENS

TOKEN_PATTERN = re.compile(r"\\[a-zA-Z]+|[a-zA-Z]+|\d+|.", re.S)
EXTREME_NUMBERS = [
    "0",
    "-1",
    "1/0",
    "0^0",
    "10^{400}",
    "9^{9^9}",
    "1e999",
    "1e-999",
    "1000!",
    "9" * 60,
    "0." + "3" * 60,
]


class Pair(NamedTuple):
    completion: str
    gold: str
    problem: str
    options: tuple[str, ...] = ()


TASK_PAIRS = {
    TaskType.SOLVE: [
        Pair("6x = 42\nx = 7", "7", "Solve for x: 6x + 11 = 53"),
        Pair("$(x - 2)(x - 3) = 0$, so $x = 2$ or $x = 3$.", "2, 3", "Solve $x^2 - 5x + 6 = 0$."),
        Pair("-2x < 6, so x > -3", r"(-3, \infty)", "Solve the inequality 1 - 2x < 7"),
        Pair("2x = 12, so x = 6, y = 4", "(6, 4)", "Solve the system x + y = 10, x - y = 2"),
        Pair("v - u = at\nt = (v - u)/a", "(v - u)/a", "Make t the subject of v = u + at"),
        Pair(r"The solutions are $x = \pm 2$.", "-2, 2", "解方程 $|x| = 2$"),
    ],
    TaskType.EVALUATE: [
        Pair("3 * 4 = 12 and 12 + 5 = 17.\n#### 17", "17", "What is 3 * 4 + 5?"),
        Pair(r"$2 \cdot 3^2 = \boxed{18}$", "18", "Find the value of $2x^2$ when $x = 3$."),
        Pair(r"$[x^2/2]_0^2 = \boxed{2}$", "2", r"Evaluate $\int_0^2 x \, dx$."),
        Pair(r"$1 + 2 + \dots + 9 = 45$", "45", r"Compute $\sum_{k=1}^{9} k$."),
    ],
    TaskType.SIMPLIFY: [
        Pair("(x - 1)(x + 1)/(x - 1)\n= x + 1", "x + 1", "Simplify (x^2 - 1)/(x - 1)"),
        Pair(r"原式 $= 2\sqrt{3}$", r"2\sqrt{3}", r"化简 $\sqrt{12}$"),
    ],
    TaskType.EXPAND: [Pair("x^2 + 3x + 2x + 6 = x^2 + 5x + 6", "x^2 + 5x + 6", "Expand (x + 2)(x + 3)")],
    TaskType.FACTORISE: [Pair("The answer is (x - 3)(x + 3).", "(x - 3)(x + 3)", "Factorise x^2 - 9")],
    TaskType.DIFFERENTIATE: [
        Pair("dy/dx = 2x", "2x", "Differentiate y = x^2"),
        Pair(r"$f'(t) = \sin t + t \cos t$", r"\sin t + t\cos t", r"Find the derivative of $f(t) = t \sin t$."),
    ],
    TaskType.INTEGRATE: [
        Pair("x^3 + C", "x^3 + C", "Integrate 3x^2 with respect to x"),
        Pair(r"$\int \cos x \, dx = \boxed{\sin x + C}$", r"\sin x + C", r"Find $\int \cos x \, dx$."),
    ],
}
OTHER_PAIRS = [
    Pair("3 boxes * 12 = 36 pens. So the total is 36.", "36", "Ann has 3 boxes of 12 pens. How many pens has she?"),
    Pair("20% of $50 = $10, and 50 - 10 = 40 dollars.", "40", "A $50 coat is 20% off. What does it cost?"),
    Pair("90 km / 1.5 h = 60 km/h", "60 km/h", "A car goes 90 km in 1.5 hours. How fast does it go?"),
    Pair("2x = 8, so the value of x is 4.", "4", "If $2x + 1 = 9$, find $x$."),
    Pair("7 is prime, so the answer is (C).", "C", "Which is prime?\n(A) 4\n(B) 6\n(C) 7\n(D) 9"),
    Pair(r"x = 2. \boxed{B}", "B", "Solve 2x = 4", ("1", "2", r"\frac{1}{2}", "none of these")),
    Pair(
        "Definitions:\n- p: pens\nRules:\n- p = 2b\nFacts:\n- b = 3\nGoal:\nFind p\nFinal answer: 6",
        "6",
        "Each of 3 bags holds 2 pens. How many pens are there?",
    ),
]
_PHRASES = (
    "I am not sure|I don't know|no|Yes|none|no solution|undefined|all real numbers|wait,|that is wrong|so|or|and|if|"
    "Let|then|is|The answer is|Final answer:|Answer:|####|Step 1:|Case 1:|Check:|which simplifies to|the value of|"
    "remainder|apples|cm|hours|percent|half of|is divisible by|(B)|A|C|所以|答案是|<think>|</think>|<answer>|</answer>|"
    "</s>|```|**|\n|\n\n|.|,|?|\ufffd|\x00|\ud83d|😀|٣|²|½"
).split("|")
_OPERANDS = (
    r"x|y|t|2x|x^2|f(x)|f'(x)|dy/dx|a_n|1|2|3|7|12|0.5|1,000|3/4|50%|30°|5 km|(1, 2)|\{1\}|\pi|\infty|i|...".split("|")
)
_OPERATORS = r"=|=|=|+|-|*|/|^|<|\ge|≈|≠|±|,|:| or |\in|\implies|\equiv|\mod".split("|")
_DELIMITERS = ["%s", "%s", "$%s$", r"\[%s\]", r"\boxed{%s}", "The answer is %s.", "x = %s", "= %s"]
_MATH_TOKENS = sorted(TOKENS)


@cache
def load_recorded_pairs():
    """Return the solutions and the graded responses of the case files."""
    file_names = "steps.jsonl", "steps_hard.jsonl", "steps_varied.jsonl", "answers.jsonl"
    return [
        Pair("\n".join(row.get("steps", [row.get("response", "")])), str(row.get("gold", 1)), row.get("problem") or "")
        for file_name in file_names
        for row in load_cases(file_name)
    ]


def generate_formula(rng):
    """Return a delimited formula that is usually well formed, but may lack an operand or hold a word as one."""
    tokens = []
    for _ in range(rng.randint(1, 4)):
        operands = rng.choices([_OPERANDS, _PHRASES, EXTREME_NUMBERS, [""]], weights=[16, 2, 1, 1])[0]
        tokens += [rng.choice(operands), rng.choice(_OPERATORS)]
    return rng.choice(_DELIMITERS) % " ".join(tokens[:-1])


def generate_fragment(rng):
    """Return a random formula, phrase, operand, token or extreme number."""
    if rng.random() < 0.3:
        return generate_formula(rng)
    return rng.choice(rng.choices([_PHRASES, _OPERANDS, _MATH_TOKENS, EXTREME_NUMBERS], weights=[6, 4, 4, 1])[0])


def generate_noise(rng):
    """Return a short completion such as an untrained policy writes."""
    return rng.choice([" ", " ", "\n", ""]).join(generate_fragment(rng) for _ in range(rng.choice([1, 1, 2, 3, 5, 9])))


def mutate_text(rng, text):
    """Return `text` after one to three deletions, insertions, replacements, repetitions or truncations."""
    tokens = TOKEN_PATTERN.findall(text)
    for _ in range(rng.randint(1, 3)):
        index = rng.randint(0, len(tokens))
        replacement = rng.choice([[], [generate_fragment(rng)], [generate_fragment(rng)], tokens[index : index + 6]])
        tokens[index : index + rng.choice([0, 0, 1, 1, 1, 3, len(tokens)])] = replacement
    return "".join(tokens)


def generate_pairs(seed, extra_pairs=()):
    """Yield pairs indefinitely, reproducibly from `seed`. `extra_pairs` are mutated along with the built-in ones."""
    rng = random.Random(seed)
    groups = [*TASK_PAIRS.values(), OTHER_PAIRS, OTHER_PAIRS, load_recorded_pairs(), *[extra_pairs] * 3]
    groups = [group for group in groups if group]
    while True:
        pair, unrelated_pair = (rng.choice(rng.choice(groups)) for _ in range(2))
        match rng.randrange(6):
            case 0 | 1:
                completion = generate_noise(rng)
            case 2:
                completion = generate_formula(rng)
            case 3:
                completion = mutate_text(rng, unrelated_pair.completion)
            case _:
                completion = mutate_text(rng, pair.completion)
        problem, gold = (mutate_text(rng, text) if rng.random() < 0.15 else text for text in (pair.problem, pair.gold))
        yield Pair(completion, gold, problem, pair.options)


def assert_valid_report(report):
    """Assert that the score and spans of `report` are in range, and that it serialises and renders."""
    assert 0 <= report.score <= 1, "score out of range"
    for step in report.steps:
        assert all(0 <= check.span[0] <= check.span[1] <= len(step.text) for check in step.checks if check.span), (
            "span out of range"
        )
    json.dumps(report.to_dict(), allow_nan=False)
    render_report(report)


def assert_valid_grade(check, response):
    """Assert that the span of `check` lies within `response`."""
    assert check.span is None or 0 <= check.span[0] <= check.span[1] <= len(response), "span out of range"


def check_pair(completion, gold="1", problem="", *options):
    """Call `verify`, `grade` and each reward on a pair, and assert that their results are well formed."""
    options = list(options) or None
    assert_valid_report(sv.verify(completion, problem, gold, options))
    assert_valid_grade(sv.grade(completion, gold, problem, options), completion)
    reward_values = [
        *rewards.answer_reward([problem], [completion], answer=[gold], options=[options]),
        *rewards.step_reward([problem], [completion], answer=[gold], options=[options]),
        *rewards.task_reward([problem], [completion]),
    ]
    assert all(value is None or 0 <= value <= 1 for value in reward_values), "reward out of range"
