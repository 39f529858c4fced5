"""Measure the CPU time of each function and command of the verifier on minimal, typical and ten times typical input.

The second table gives the growth of `verify` from 100 to 1,000 claims. The exit status is 1 if any exceeds MAX_GROWTH.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable

from common import print_table

import symverify as sv
from symverify.pipeline.batch import explain_many
from symverify.pipeline.diagnosis import explain
from symverify.pipeline.pages import verify_page
from symverify.render.html import render_html_fragment

REPEAT_COUNT = 5
MAX_GROWTH = 20
UNIQUE_INTEGERS = itertools.count()


def generate_polynomial(term_count: int) -> str:
    """Return a sum of `term_count` squared binomials."""
    return " + ".join(f"{k + 2}(x + {k})^2" for k in range(term_count))


def generate_solution(step_count: int, seed: int = 0) -> str:
    """Return a solution of `step_count` correct steps, whose numbers and answer depend on `seed`."""
    steps = (
        rf"The next crate holds \(4x + {k} = {k + 12}\) pens, so \(4x = 12\) and \(x = 3\). With the {k} loose pens "
        rf"that were counted before, that makes \(3 \times {k} + \frac{{{2 * k}}}{{2}} = {4 * k}\) pens in all."
        for k in range(seed + 5, seed + 5 + step_count)
    )
    return "\n\n".join(steps) + rf" The answer is \boxed{{\frac{{{seed + 3}}}{{4}}}}."


def generate_comat_trace(rule_count: int) -> str:
    """Return a CoMAT trace with `rule_count` rules. Each trace is unique, since recent conversions are cached."""
    rules = "\n".join(f"- a_{{{k + 1}}} = a_{{{k}}} + {k}" for k in range(rule_count))
    fact = f"- a_{{0}} = {next(UNIQUE_INTEGERS)}"
    return f"Definitions:\n- a: pens\nRules:\n{rules}\nFacts:\n{fact}\nGoal:\nFind a_{{1}}\nFinal answer: 1"


def generate_page(exercise_count: int) -> str:
    """Return a page of `exercise_count` solved equations."""
    return "".join(f"{k}. 2x + {k} = {k + 8}\n2x = 8\nx = 4\n" for k in range(1, exercise_count + 1))


def generate_rows(row_count: int) -> list[dict[str, str]]:
    """Return `row_count` rows of a response and a gold, of which half are correct."""
    return [{"response": generate_solution(8, k), "gold": f"{k + 3 + k % 2}/4"} for k in range(row_count)]


def time_function(call: Callable[..., object], *arguments: object) -> float:
    """Return the minimum CPU seconds of `call(*arguments)` over `REPEAT_COUNT` runs."""

    def time_once() -> float:
        start_time = time.process_time()
        call(*arguments)
        return time.process_time() - start_time

    return min(time_once() for _ in range(REPEAT_COUNT))


def time_command(arguments: str, stdin_text: str = "") -> float:
    """Return the minimum CPU seconds of the symverify command with `arguments` over `REPEAT_COUNT` runs."""

    def time_once() -> float:
        usage_before = resource.getrusage(resource.RUSAGE_CHILDREN)
        argv = [sys.executable, "-m", "symverify", *arguments.split()]
        assert subprocess.run(argv, input=stdin_text.encode(), capture_output=True).returncode in (0, 1)
        usage_after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage_after.ru_utime + usage_after.ru_stime - usage_before.ru_utime - usage_before.ru_stime

    return min(time_once() for _ in range(REPEAT_COUNT))


def time_batch(batch_function: Callable[..., object], items: list[object]) -> float:
    """Return the minimum CPU seconds of `batch_function` on `items` with one worker."""
    return time_function(lambda: list(batch_function(items, workers=1)))


def generate_jsonl(row_count: int) -> str:
    """Return `row_count` generated rows as JSON Lines."""
    return "".join(json.dumps(row) + "\n" for row in generate_rows(row_count))


CASES: list[tuple[str, str, int, Callable[[int], float]]] = [
    ("parse", "terms", 5, lambda size: time_function(sv.parse, generate_polynomial(size))),
    (
        "equivalent",
        "terms",
        5,
        lambda size: time_function(sv.equivalent, generate_polynomial(size), f"1 + {generate_polynomial(size)} - 1"),
    ),
    (
        "transition",
        "terms",
        5,
        lambda size: time_function(
            sv.transition, f"{generate_polynomial(size)} = 9^9", f"{generate_polynomial(size)} = 9^8"
        ),
    ),
    ("grade", "steps", 8, lambda size: time_function(sv.grade, generate_solution(size), "0.75")),
    ("verify", "steps", 8, lambda size: time_function(sv.verify, generate_solution(size))),
    ("explain", "steps", 8, lambda size: time_function(explain, generate_solution(size), "2")),
    ("verify_page", "exercises", 10, lambda size: time_function(verify_page, generate_page(size))),
    ("read_comat", "rules", 8, lambda size: time_function(lambda: sv.read_comat(generate_comat_trace(size)))),
    (
        "select",
        "responses",
        8,
        lambda size: time_function(sv.select, [generate_solution(8, seed) for seed in range(size)]),
    ),
    (
        "a report as HTML",
        "steps",
        8,
        lambda size: time_function(render_html_fragment, sv.verify(generate_solution(size))),
    ),
    ("grade_many", "rows", 100, lambda size: time_batch(sv.grade_many, generate_rows(size))),
    ("explain_many", "rows", 20, lambda size: time_batch(explain_many, generate_rows(size))),
    (
        "verify_many",
        "rows",
        20,
        lambda size: time_batch(sv.verify_many, [row["response"] for row in generate_rows(size)]),
    ),
    ("symverify check", "steps", 8, lambda size: time_command("check -", generate_solution(size))),
    (
        "symverify check --format html",
        "steps",
        8,
        lambda size: time_command("check - --format html", generate_solution(size)),
    ),
    ("symverify grade", "rows", 100, lambda size: time_command("grade - --workers 1", generate_jsonl(size))),
]


CLAIM_LAYOUTS = {
    "one paragraph": ("Then {k} + 4 = {result}.", " "),
    "one paragraph, LaTeX": (r"Then $\frac{{{k}}}{{1}} + 4 = {result}$.", " "),
    "one paragraph, separators": ("Then {k} + 1,004 - 1,000 = {result}.", " "),
    "one paragraph, algebra": ("So $2x + {k} = x + {result}$.", " "),
    "one on each line": ("{k} + 4 = {result}", "\n"),
    "one chain": ("= {result} - {k}", "\n"),
    "one chain, LaTeX": ("$= x + {result} - {k}$", "\n"),
}
"""A template for claim `k`, which holds if `result` is `k` + 4, and the separator between claims."""


def generate_claims(template: str, separator: str, claim_count: int, are_true: bool) -> str:
    """Return `claim_count` claims from `template`, joined by `separator`. They hold if `are_true`."""
    return separator.join(
        template.format(k=k, result=k + 4 if are_true else 3 * k) for k in range(10, claim_count + 10)
    )


def measure_growth() -> bool:
    """Print the time of `verify` on 100 and 1,000 claims. Return whether every ratio is within MAX_GROWTH."""
    table_rows, ratios = [], []
    for (name, layout), are_true in itertools.product(CLAIM_LAYOUTS.items(), (False, True)):
        small_seconds, large_seconds = (
            time_function(sv.verify, generate_claims(*layout, claim_count, are_true)) for claim_count in (100, 1000)
        )
        ratios.append(large_seconds / small_seconds)
        table_rows.append(
            [
                name,
                str(are_true).lower(),
                f"{small_seconds * 1000:.0f}",
                f"{large_seconds * 1000:.0f}",
                f"{ratios[-1]:.1f}",
            ]
        )
    print_table(["ms, best of five", "claims", "100", "1,000", "ratio"], table_rows)
    return max(ratios) <= MAX_GROWTH


def measure_calls() -> None:
    """Print the time of each of `CASES` at size one, its typical size and ten times that."""
    table_rows = [
        [
            name,
            f"{typical_size} {unit}",
            *(f"{measure(size) * 1000:.2f}" for size in (1, typical_size, 10 * typical_size)),
        ]
        for name, unit, typical_size, measure in CASES
    ]
    table_rows.append(["symverify --help", "", f"{time_command('--help') * 1000:.2f}", "", ""])
    print_table(["ms, best of five", "typical input", "size one", "typical", "ten times typical"], table_rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--growth", action="store_true", help="print only the second table")
    if not parser.parse_args().growth:
        measure_calls()
    sys.exit(0 if measure_growth() else 1)


if __name__ == "__main__":
    main()
