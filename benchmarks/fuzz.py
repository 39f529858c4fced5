"""Fuzz the parser, the reader, the grader, or `verify`, `grade` and the rewards on pairs of a problem and a completion.

The pairs come from the seeded generator in tests/fuzzing.py. The other targets are coverage-guided, and need Atheris
(`pip install atheris`).

The fuzzer continues after a failure, and saves the shortest input of each kind in OUTPUT_DIRECTORY/findings: an
exception, even one reported as `internal-error`, a violated invariant, a slow call, or superlinear time. A later
coverage-guided run resumes from OUTPUT_DIRECTORY/corpus.
"""

import argparse
import ast
import json
import logging
import pkgutil
import random
import re
import sys
import time
import traceback
import zlib
from contextlib import nullcontext, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parent.parent
sys.path.append(str(REPOSITORY_ROOT / "tests"))
atheris = import_module("atheris") if find_spec("atheris") else None

with atheris.instrument_imports(include=["symverify"]) if atheris else nullcontext():
    import symverify as sv

    for layer in ("syntax", "algebra", "extraction", "grading", "checker", "pipeline", "render"):
        for module in pkgutil.walk_packages(import_module(f"symverify.{layer}").__path__, f"symverify.{layer}."):
            import_module(module.name)
    from common import is_held_out, load_rows
    from fuzzing import (
        EXTREME_NUMBERS,
        TOKEN_PATTERN,
        Pair,
        assert_valid_grade,
        assert_valid_report,
        check_pair,
        generate_pairs,
    )

    from symverify.pipeline.diagnosis import explain
    from symverify.pipeline.pages import verify_page

ARGUMENT_SEPARATOR = "\x1e"  # separates the target's arguments within one input
MAX_CALL_SECONDS = 3.0
REPEATED_CHAR_COUNT = 3000


def check_parser(left: str, right: str = "x", *_: str) -> None:
    """Parse and print `left`, and assert that `equivalent` is symmetric and reflexive."""
    with suppress(sv.ParseError):
        tree = sv.parse(left)
        tree.to_text("plain"), tree.to_text("latex")
    forward_check, reverse_check = sv.equivalent(left, right), sv.equivalent(right, left)
    assert {forward_check.verdict, reverse_check.verdict} != {sv.Verdict.VALID, sv.Verdict.INVALID}, "not symmetric"
    assert not sv.equivalent(left, f"{left} ").refuted, "not equal to itself"


def check_verifier(solution: str, gold: str = "1", problem: str = "", *options: str) -> None:
    """Assert that `verify` and `verify_page` return well-formed reports for `solution`."""
    assert_valid_report(sv.verify(solution, problem, gold, options or None))  # also runs grading and the CoMAT audit
    if "\n" in solution:
        assert_valid_report(sv.verify(solution))
        for _, report in verify_page(solution):
            assert_valid_report(report)


def check_grader(response: str, gold: str = "1", problem: str = "", *options: str) -> None:
    """Assert that `grade` returns a well-formed check for `response`, and call `explain` if it is rejected."""
    check = sv.grade(response, gold, problem, options or None)
    assert_valid_grade(check, response)
    sv.grade(rf"\boxed{{{response}}}", gold, problem, tolerance=0.01)
    if not check:
        explain(response, gold, problem, options or None)


TARGETS = {"parser": check_parser, "reader": check_verifier, "grader": check_grader, "pairs": check_pair}


class ReraisingHandler(logging.Handler):
    """Raise the exception that a guard logs, so that the fuzzer records it."""

    def emit(self, record: logging.LogRecord) -> None:
        raise record.exc_info[1]


def load_pairs(path: Path) -> list[Pair]:
    """Return the pairs of a JSON Lines file (`problem`, `gold`, and `steps` or `responses`), except held-out rows."""
    return [
        Pair(completion, str(row.get("gold")), row["problem"])
        for row in load_rows(path)
        if not is_held_out(row)
        for completion in row.get("responses") or ["\n\n".join(row["steps"])]
    ]


def collect_seed_inputs(target_name: str) -> list[str]:
    """Return the strings in the tests, the case files and the manual, as seed inputs for `target_name`."""
    texts = [
        node.value
        for path in sorted(REPOSITORY_ROOT.glob("tests/**/test_*.py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    texts += [
        text
        for path in sorted(REPOSITORY_ROOT.glob("docs/*.md"))
        for text in re.findall("`(.+?)`", path.read_text("utf-8"))
    ]
    for path in sorted(REPOSITORY_ROOT.glob("tests/cases/*.jsonl")):
        for case in map(json.loads, path.read_text("utf-8").splitlines()):
            solution = "\n".join(case.get("steps", [case.get("response", "")]))
            texts.append(ARGUMENT_SEPARATOR.join([solution, str(case.get("gold", 1)), case.get("problem") or ""]))
    if target_name == "parser":
        texts = [text.replace("=", ARGUMENT_SEPARATOR, 1) for text in texts] + texts
        texts = [text for text in texts if len(text) < 80 and not re.search(r"[a-z]{3} [a-z]{2}", text)]
    return sorted(set(texts))


def collect_dictionary_words(target_name: str) -> list[str]:
    """Return the words in the regular expressions and lookup tables that `target_name` uses.

    Coverage instrumentation does not reach inside those, so the mutator takes their words as a dictionary.
    """
    layers = ("syntax",) if target_name == "parser" else ("syntax", "extraction", "grading", "checker")
    dictionary: set[str] = set()
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("symverify.") and module_name.split(".")[1] in layers:
            for attribute_name, value in vars(module).items():
                if isinstance(value, re.Pattern):
                    dictionary.update(
                        re.findall(r"[^\W\d_]{2,}(?: [a-z]+)*", re.sub(r"\\[bsdwSW]", "|", value.pattern))
                    )
                elif attribute_name.isupper() and isinstance(value, dict | frozenset | set | tuple):
                    dictionary.update(word for word in value if isinstance(word, str))
    return sorted(dictionary)


class Fuzzer:
    """Run inputs through one of `TARGETS`, and save those that fail or are slow."""

    def __init__(self, target_name: str, output_directory: Path) -> None:
        self.target, self.findings_directory = TARGETS[target_name], output_directory / "findings"
        self.seed_inputs, self.dictionary_words = (
            collect_seed_inputs(target_name),
            collect_dictionary_words(target_name),
        )
        self.findings_directory.mkdir(parents=True, exist_ok=True)

    def mutate_input(self, data: bytes, max_size: int, seed: int) -> bytes:
        """Return a mutation of `data` of at most `max_size` bytes.

        80% of mutations edit whole tokens, so that most inputs pass the lexer. The rest edit bytes.
        """
        rng = random.Random(seed)
        if rng.random() < 0.2:
            return atheris.Mutate(data, max_size)
        tokens = TOKEN_PATTERN.findall(data.decode("utf-8", "ignore"))
        for _ in range(rng.randint(1, 3)):
            donor_tokens, index = TOKEN_PATTERN.findall(rng.choice(self.seed_inputs)), rng.randint(0, len(tokens))
            donor_start, word = rng.randint(0, len(donor_tokens)), rng.choice(self.dictionary_words)
            replacements = (
                [],
                donor_tokens,
                donor_tokens[donor_start : donor_start + 6],
                [word],
                [f" {word} "],
                [rng.choice(EXTREME_NUMBERS)],
                [ARGUMENT_SEPARATOR],
            )
            tokens[index : index + rng.choice((0, 1, 1, 3))] = rng.choice(replacements)
        return "".join(tokens).encode("utf-8", "ignore")[:max_size]

    def run_bytes(self, data: bytes) -> None:
        """Decode `data` and run the target on it. This is the callback for Atheris."""
        self.run_text(data.decode("utf-8", "ignore"))

    def run_text(self, text: str) -> None:
        """Run the target on `text`, and save it if it is slow. Check the time growth of one input in 200."""
        data = text.encode(errors="surrogatepass")
        if self.time_target(text) > MAX_CALL_SECONDS:
            self.save_finding(f"slow-{zlib.crc32(data):08x}", text)
        elif text and zlib.crc32(data) % 200 == 0:
            self.check_time_growth(text, random.Random(data))

    def check_time_growth(self, text: str, rng: random.Random) -> None:
        """Repeat a substring of `text`, and save the result if 4 times the repetitions take over 9 times as long."""
        start = rng.randrange(len(text))
        substring = text[start : start + rng.choice((1, 2, 3, 5, 8, 20, 60))].replace(ARGUMENT_SEPARATOR, " ")
        repeat_count = rng.choice((16, REPEATED_CHAR_COUNT // len(substring)))  # 16 is within the nesting limit
        short_text, long_text = (
            text[:start] + substring * count + text[start:] for count in (repeat_count // 4, repeat_count)
        )
        seconds = self.time_target(long_text)
        if seconds > 0.1 and seconds > 9 * self.time_target(short_text):
            self.save_finding(f"superlinear-{zlib.crc32(substring.encode(errors='ignore')):08x}", long_text)

    def time_target(self, text: str) -> float:
        """Return the CPU seconds that the target takes on `text`. Save `text` if the target raises."""
        start_time = time.process_time()
        try:
            self.target(*text.split(ARGUMENT_SEPARATOR))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            self.save_finding(f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}", text)
        return time.process_time() - start_time

    def save_finding(self, kind: str, text: str) -> None:
        """Save `text` as the finding named `kind`, if it is the shortest of that kind so far."""
        path, data = self.findings_directory / kind, text.encode(errors="surrogatepass")
        if not path.exists() or len(data) < path.stat().st_size:
            path.write_bytes(data)


def fuzz_pairs(fuzzer: Fuzzer, seconds: int, seed: int, extra_pairs: list[Pair]) -> int:
    """Run generated pairs through `fuzzer` for `seconds`, and return how many were run."""
    deadline, pairs, pair_count = time.monotonic() + seconds, generate_pairs(seed, extra_pairs), 0
    while time.monotonic() < deadline:
        *texts, options = next(pairs)
        fuzzer.run_text(ARGUMENT_SEPARATOR.join([*texts, *options]))
        pair_count += 1
    return pair_count


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("target", choices=TARGETS)
    argument_parser.add_argument("output_directory", type=Path, metavar="OUTPUT_DIRECTORY")
    argument_parser.add_argument("--seconds", type=int, default=600)
    argument_parser.add_argument("--seed", type=int, default=0, help="random seed of the pairs target")
    argument_parser.add_argument(
        "--rows", type=Path, nargs="+", default=[], help="files of solutions for the pairs target to mutate"
    )
    options = argument_parser.parse_args()
    logging.getLogger("symverify.guard").addHandler(ReraisingHandler())
    fuzzer = Fuzzer(options.target, options.output_directory)
    if options.target == "pairs":
        extra_pairs = [pair for path in options.rows for pair in load_pairs(path)]
        pair_count = fuzz_pairs(fuzzer, options.seconds, options.seed, extra_pairs)
        findings = sorted(path.name for path in fuzzer.findings_directory.iterdir())
        print(f"{pair_count:,} pairs, {len(findings)} findings", *findings, sep="\n")
        sys.exit(1 if findings else 0)
    if atheris is None:
        argument_parser.error(f"the target {options.target} needs Atheris: pip install atheris")
    corpus_directory = options.output_directory / "corpus"
    corpus_directory.mkdir(exist_ok=True)
    for seed_input in (text.encode(errors="ignore") for text in fuzzer.seed_inputs):
        (corpus_directory / f"seed-{zlib.crc32(seed_input):08x}").write_bytes(seed_input)
    libfuzzer_flags = [f"-max_total_time={options.seconds}", "-max_len=600", "-timeout=30", "-print_final_stats=1"]
    libfuzzer_flags.append(f"-artifact_prefix={fuzzer.findings_directory}/")
    atheris.Setup(
        [sys.argv[0], *libfuzzer_flags, str(corpus_directory)], fuzzer.run_bytes, custom_mutator=fuzzer.mutate_input
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
