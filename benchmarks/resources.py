"""Measure start-up time, adversarial and long input, memory and multi-core speed-up. Peak memory assumes Linux."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from common import load_rows, parse_arguments, print_table

import symverify as sv

ADVERSARIAL_INPUTS = {
    "power tower": "9^{9^{9^{9^9}}} = 1",
    "huge factorial": "(10^{9})! + 100000! = 1",
    "5,000 nested brackets": "(" * 5000 + "1" + ")" * 5000 + " = 1",
    "an integral that SymPy cannot finish": r"\int_0^\infty \sin(x^x) \tan(e^{x^3}) dx = 1",
    "100,000 dollar signs": "$" * 100_000,
    "a megabyte of prose": "The total is what remains after the sale. " * 24_000,
    "sums up to the input size limit": "".join(f"Then {k} + {k + 7} = {2 * k + 7}.\n" for k in range(30_000)),
    "a megabyte of sums": "".join(f"Then {k} + {k + 7} = {2 * k + 7}.\n" for k in range(38_000)),
    "a megabyte of algebra": "".join(f"So $(x + {k})^2 = x^2 + {2 * k}x + {k * k}$.\n" for k in range(22_000)),
    "a megabyte in one formula": "1+" * 500_000 + "1 = 2",
    "a megabyte of delimiters": "$ \\( \\boxed{ << ** = " * 48_000,
}
STARTUP_SCRIPTS = {
    "symverify, first numeric verdict": "import symverify as sv; assert sv.grade('\\\\boxed{\\\\frac{1}{2}}', '0.5')",
    "Math-Verify, first numeric verdict": "import math_verify as m;"
    "assert m.verify(m.parse('$0.5$'), m.parse('\\\\boxed{\\\\frac{1}{2}}'))",
    "symverify check, two steps": "import symverify.cli as c; c.main(['check', '-'])",
}


def time_call(function: Callable[[], object]) -> float:
    """Return the wall-clock seconds of one call of `function`."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def get_peak_megabytes() -> int:
    """Return the peak resident memory of this process in megabytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def measure_startup(script: str) -> float:
    """Return the median seconds of seven runs of `script`, each in a new interpreter."""

    def run_script() -> None:
        subprocess.run(
            [sys.executable, "-c", script], input=b"53 = 6x + 11\nSo 6x = 42.", capture_output=True, check=True
        )

    return median(time_call(run_script) for _ in range(7))


def make_fraction_pair(index: int) -> tuple[str, str]:
    """Return a correct response and its gold, which are distinct for each `index`."""
    return f"So it is \\boxed{{\\frac{{{2 * index}}}{{{2 * index + 6}}}}}.", f"{index}/{index + 3}"


def main() -> None:
    data_directory = parse_arguments(__doc__).data
    print_table(
        ["from process start", "seconds"],
        ([name, f"{measure_startup(script):.2f}"] for name, script in STARTUP_SCRIPTS.items()),
    )

    peak_memory_rows = [
        [f"{call_count:,}", get_peak_megabytes()]
        for call_count in range(1, 10**6 + 1)
        if sv.grade(*make_fraction_pair(call_count)) and call_count in (10**4, 10**5, 10**6)
    ]
    print_table(["distinct calls of grade", "peak MB"], peak_memory_rows)

    one_core_seconds, two_core_seconds = (
        time_call(
            lambda worker_count=worker_count: sum(
                map(bool, sv.grade_many(map(make_fraction_pair, range(100_000)), workers=worker_count))
            )
        )
        for worker_count in (1, 2)
    )
    print_table(
        ["grade_many, 100,000 items", "seconds"],
        [
            ["one core", f"{one_core_seconds:.1f}"],
            ["two cores", f"{two_core_seconds:.1f} ({one_core_seconds / two_core_seconds:.2f}x)"],
        ],
    )

    with ThreadPoolExecutor(1) as executor:
        table_rows = []
        for name, text in ADVERSARIAL_INPUTS.items():
            calls = [
                (sv.verify, f"${text}$" if len(text) < 20_000 else text),
                (sv.grade, text, "1"),
                (sv.equivalent, text, "1=1"),
            ]
            table_rows.append(
                [
                    name,
                    *(f"{time_call(lambda call=call: executor.submit(*call).result()):.2f}" for call in calls),
                    get_peak_megabytes(),
                ]
            )
    print_table(["seconds, from a thread", "verify", "grade", "equivalent", "cumulative peak MB"], table_rows)

    traces = sorted(
        (row["response"] for row in load_rows(data_directory / "traces/long_reasoning_aime2024.jsonl")), key=len
    )
    texts = {"the longest trace's first tenth": traces[-1][: len(traces[-1]) // 10], "the longest trace": traces[-1]}
    texts["other traces, to ten times that"] = "\n\n".join(traces)[: 10 * len(traces[-1])]
    measurements = {name: (len(text), time_call(lambda text=text: sv.verify(text))) for name, text in texts.items()}
    print_table(
        ["verify", "characters", "seconds", "µs per character"],
        (
            [name, f"{char_count:,}", f"{duration:.2f}", f"{duration / char_count * 1e6:.1f}"]
            for name, (char_count, duration) in measurements.items()
        ),
    )


if __name__ == "__main__":
    main()
