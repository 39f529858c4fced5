"""Measure `equivalent` and `transition` on the STACK fixtures."""

from collections.abc import Iterator

from common import Row, format_proportion, load_rows, parse_arguments, print_table

import symverify as sv
from symverify.algebra.tree_summary import get_free_symbols

TRANSITION_BY_STACK_MARK = {"IMPLIESCHAR": "gains", "IMPLIEDCHAR": "loses"}


def check_transitions(chain: Row) -> Iterator[bool]:
    """Yield whether `transition` agrees with the label for each pair of consecutive lines of `chain`."""
    for previous_line, next_line, is_equivalent, stack_mark in zip(
        chain["lines"], chain["lines"][1:], chain["equivalent"], chain["marks"], strict=False
    ):
        symbols = (
            sorted(get_free_symbols(sv.parse(previous_line), sv.parse(next_line)))
            if chain["assume"] == "nonnegative"
            else []
        )
        assumptions = " and ".join(f"{symbol} >= 0" for symbol in symbols) or None
        yield sv.transition(previous_line, next_line, assumptions) == (
            "keeps" if is_equivalent else TRANSITION_BY_STACK_MARK.get(stack_mark, "unrelated")
        )


def main() -> None:
    stack_directory = parse_arguments(__doc__).data / "stack"
    checks = [
        (sv.equivalent(row["left"], row["right"]), row["equivalent"])
        for row in load_rows(stack_directory / "pairs.jsonl")
    ]
    transition_outcomes = [
        is_correct for chain in load_rows(stack_directory / "chains.jsonl") for is_correct in check_transitions(chain)
    ]
    print_table(
        ["measure", "result"],
        [
            ["pairs decided", format_proportion(check.verdict != "unknown" for check, _ in checks)],
            [
                "pairs with an incorrect verdict",
                sum(check.verdict != "unknown" and bool(check) != is_equivalent for check, is_equivalent in checks),
            ],
            ["transitions classified correctly", format_proportion(transition_outcomes)],
        ],
    )


if __name__ == "__main__":
    main()
