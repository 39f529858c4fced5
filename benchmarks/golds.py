"""Report how many problems of each set in DATA/golds have a checkable task, and which golds the audit flags."""

import time
from collections import Counter

from common import Row, format_proportion, is_held_out, load_rows, parse_arguments, print_table

import symverify as sv
from symverify.rewards.tasks import has_checkable_task

FAULT_PREFIXES = {
    "Fails the task": "the gold fails",
    "Given away": "the problem gives",
    "Unreadable": "the gold answer",
}


def measure_rows(rows: list[Row], print_flagged: bool) -> list[object]:
    """Return the cells for `rows`: the task coverage, the count of each fault, and the audit's CPU time."""
    start_time = time.process_time()
    suspects = list(sv.audit_golds(rows, workers=1))
    milliseconds_per_row = 1000 * (time.process_time() - start_time) / len(rows)
    for suspect in suspects if print_flagged else ():
        print(f"{suspect.problem!r}\n  gold {suspect.gold!r}: {suspect.reason}")
    counts = Counter(
        prefix for suspect in suspects for prefix in FAULT_PREFIXES.values() if suspect.reason.startswith(prefix)
    )
    coverage = format_proportion(has_checkable_task(row["problem"]) for row in rows)
    return [coverage, *(counts[prefix] for prefix in FAULT_PREFIXES.values()), f"{milliseconds_per_row:.1f}"]


def main() -> None:
    """Print one table for the development rows and one for the held-out rows."""
    options = parse_arguments(__doc__, flagged="also print each flagged gold that is not held out")
    rows_by_set = {path.stem: load_rows(path) for path in sorted((options.data / "golds").glob("*.jsonl"))}
    for title, held_out in (("Development", False), ("Held out", True)):
        table_rows = [
            [name, *measure_rows(split_rows, options.flagged and not held_out)]
            for name, rows in rows_by_set.items()
            if (split_rows := [row for row in rows if is_held_out(row) == held_out])
        ]
        print_table([title, "Checkable task", *FAULT_PREFIXES, "CPU ms per gold"], table_rows)


if __name__ == "__main__":
    main()
