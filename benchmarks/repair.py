"""Compare repair from the verifier's findings with "try again" alone, on recorded solutions with a refuted step."""

import random
from collections.abc import Iterator
from itertools import islice

from common import Row, format_proportion, is_held_out, load_rows, print_table
from reply_cache import build_argument_parser, map_with_cached_model
from symverify.programs.signatures import SECTION_NAMES, ExecuteReasoning, build_signature
from symverify.programs.solvers.comat import EXECUTION_SECTIONS
from symverify.programs.solvers.feedback import collect_feedback, select_feedback
from symverify.programs.solvers.repair import REPAIR_INSTRUCTIONS
from symverify.programs.solvers.solution import build_solution
from symverify.programs.solvers.stage import Stage

import symverify as sv
from symverify.utils.statistics import compute_paired_difference

CONTROL_FEEDBACK = "An earlier attempt went wrong. Try again."


def iter_refuted_solutions(recorded_rows: list[Row]) -> Iterator[Row]:
    """Yield rows in seeded random order, each with one refuted solution as `attempt` and its `findings`."""
    for row in random.Random(0).sample(recorded_rows, len(recorded_rows)):
        incorrect_responses = (
            response for response, is_correct in zip(row["responses"], row["correct"], strict=True) if not is_correct
        )
        for solution in (
            build_solution(row["problem"], {}, {"reasoning": response}) for response in incorrect_responses
        ):
            if solution.report.first_error is not None:
                findings = "\n".join(select_feedback(collect_feedback(solution), SECTION_NAMES))
                yield row | {"findings": findings, "attempt": solution.sections["reasoning"]}
                break


def main() -> None:
    parser = build_argument_parser(__doc__, 80)
    parser.add_argument("--shown", action="store_true", help="include the incorrect solution in the prompt")
    options = parser.parse_args()
    sampled_rows = list(
        islice(iter_refuted_solutions(load_rows(options.data / "samples/gsm8k_gpt3_k4.jsonl")), options.limit)
    )
    repair_stage = Stage(
        build_signature(ExecuteReasoning.instructions + REPAIR_INSTRUCTIONS, EXECUTION_SECTIONS, ["findings"])
    )

    def is_repaired(row: Row) -> bool:
        feedback = f"This was an earlier attempt:\n{row['attempt']}\n" * options.shown + row["findings"]
        solution = build_solution(row["problem"], {}, repair_stage(question=row["problem"], findings=feedback))
        return bool(sv.grade(solution.response, row["gold"], row["problem"]))

    results = map_with_cached_model(
        options, is_repaired, [job for row in sampled_rows for job in (row, row | {"findings": CONTROL_FEEDBACK})]
    )
    outcome_pairs = list(zip(results[::2], results[1::2], strict=True))
    pairs_by_split = {
        "all": outcome_pairs,
        "held-out": [pair for pair, row in zip(outcome_pairs, sampled_rows, strict=True) if is_held_out(row)],
    }

    def format_results(split_pairs: list[tuple[bool, bool]]) -> list[str]:
        estimate = compute_paired_difference(split_pairs)
        return [
            *map(format_proportion, zip(*split_pairs, strict=True)),
            f"{estimate.value:+.1%} ({estimate.low:+.1%} to {estimate.high:+.1%})",
        ]

    header = ["Solutions", "Repaired with findings", 'Repaired with "try again"', "Gain, with its 95% interval"]
    print_table(
        header,
        (
            [split_name, *format_results(split_pairs)]
            for split_name, split_pairs in pairs_by_split.items()
            if split_pairs
        ),
    )


if __name__ == "__main__":
    main()
