"""`symverify check`: verify one solution, or a table of them."""

import io
import json
import re
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import UsageError
from ..limits import MAX_SOLUTION_CHARS
from ..tables.columns import CHECK_TABLE_COLUMNS
from ..tables.files import translate_io_errors
from .common_options import TABLE_FORMATS_HELP, add_table_options, open_samples, print_error
from .model_options import add_judge_options, build_judge

if TYPE_CHECKING:
    from ..pipeline.report import Report
    from ..tables.samples import Sample, SampleReader

_JSON_START_PATTERN = re.compile(r'\s*(?:\[\s*)?\{\s*"')


class LocatedReport(NamedTuple):
    """A report, with its solution and its location in the input."""

    origin: dict[str, Any]
    """The "place" and "id" of the report. Empty if the input is a single solution."""
    solution: str | list[str]
    report: "Report"

    @property
    def title(self) -> str:
        return str(self.origin.get("place", "")) + ("" if self.origin.get("id") is None else f" ({self.origin['id']})")


def add_subparser(subparsers: Any) -> None:
    """Add the `check` command to `subparsers`."""
    parser = subparsers.add_parser(
        "check",
        help="check a solution step by step",
        description="Exits 0 when nothing is refuted, 1 when something is, and 2 on a usage error or a bad row.",
    )
    parser.add_argument("file", metavar="FILE", help=f"a solution; {TABLE_FORMATS_HELP}; or - for standard input")
    parser.add_argument("--problem", metavar="TEXT")
    parser.add_argument("--gold", metavar="TEXT", help="the expected final answer")
    parser.add_argument("--exercises", action="store_true", help="check each numbered exercise of a page separately")
    parser.add_argument("--check-thinking", action="store_true", help="check the text inside <think> tags too")
    parser.add_argument(
        "--format",
        choices=("text", "json", "html", "labels"),
        default="text",
        help="labels: each step's risk and span, to train a reward model",
    )
    add_table_options(parser, CHECK_TABLE_COLUMNS)
    add_judge_options(parser)
    parser.set_defaults(run=lambda options: CheckCommand(options).run_command())


class CheckCommand:
    """One invocation of `symverify check`."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.source_name = "standard input" if options.file == "-" else options.file
        self.exit_status = 0
        self.exercise_reports: list[tuple[str, Report]] = []

    def run_command(self) -> int:
        """Print the reports and return the exit status. Raises `UsageError` for invalid options or input."""
        if self.options.exercises and (self.options.problem or self.options.gold):
            raise UsageError("--problem and --gold apply to a single solution, and cannot be combined with --exercises")
        if self.options.exercises and self.options.format == "labels":
            raise UsageError("--format labels applies to complete solutions, and cannot be combined with --exercises")
        judge = build_judge(self.options)
        reports = self._track_exit_status(self._read_reports() if judge is None else self._iter_judged_reports(judge))
        first_report = next(reports, None)  # so that nothing is printed for a file that cannot be read
        if first_report is None and not self.exit_status:
            raise UsageError(f"{self.source_name}: there is nothing to check")
        self._print_reports(chain([first_report] if first_report else [], reports))
        return self.exit_status

    def _read_reports(self) -> Iterator[LocatedReport]:
        with translate_io_errors(self.source_name):
            yield from self._verify_input()

    def _verify_input(self) -> Iterator[LocatedReport]:
        from ..tables.files import detect_file_format, open_text

        path, source = Path(self.options.file), open_samples(self.options, self.options.file, as_solutions=True)
        if detect_file_format(path):
            yield from self._verify_rows(source, source)
            return
        with open_text(path, self.options.encoding) as stream:
            text = stream.read(MAX_SOLUTION_CHARS + 1)
            if _JSON_START_PATTERN.match(text) or '\n{"' in text[:2000]:
                (table,), initial_lines = source.tables, list(io.StringIO(text + stream.readline(), newline=""))
                yield from self._verify_rows(
                    source, source.iter_samples(table.read_text(stream, initial_lines), table, self.source_name)
                )
            elif len(text) > MAX_SOLUTION_CHARS:
                raise UsageError(f"{self.source_name}: a solution may have at most {MAX_SOLUTION_CHARS:,} characters")
            elif self.options.golds:
                raise UsageError("--golds requires a table; use --gold for a single solution")
            elif text.strip():
                yield from self._verify_text(re.sub(r"\r\n?", "\n", text))

    def _verify_text(self, text: str) -> Iterator[LocatedReport]:
        from ..extraction.exercises import is_exercise_page, split_exercises
        from ..pipeline.pages import verify_page
        from ..pipeline.verification import verify

        options = self.options
        may_detect_exercises = options.format in ("text", "html") and not (options.problem or options.gold)
        if options.exercises or (may_detect_exercises and is_exercise_page(split_exercises(text))):
            self.exercise_reports = verify_page(text)
            for label, report in self.exercise_reports:
                yield LocatedReport({"place": f"exercise {label}" if label else "the page", "id": None}, text, report)
        else:
            yield LocatedReport(
                {}, text, verify(text, options.problem, options.gold, check_thinking=options.check_thinking)
            )

    def _verify_rows(self, source: "SampleReader", samples: Iterable["Sample"]) -> Iterator[LocatedReport]:
        from ..pipeline.batch import verify_many

        if self.options.exercises:
            raise UsageError(f"{self.source_name}: --exercises requires a page of text, but the input is a table")
        pending_solutions: deque[tuple[dict[str, Any], str | list[str]]] = deque()

        def iter_verify_arguments() -> Iterator[tuple[Any, ...]]:
            for sample in samples:
                if sample.error:
                    print_error(f"{self.source_name}, {sample.location}: {sample.error}")
                    self.exit_status = 2
                    continue
                pending_solutions.append(({"place": sample.location, "id": sample.id}, sample.response))
                gold = self.options.gold if sample.golds[0] is None else sample.golds[0]
                yield (
                    sample.response,
                    sample.problem or self.options.problem,
                    None if sample.is_truncated else gold,
                    sample.options,
                )

        for report in verify_many(
            iter_verify_arguments(), check_thinking=self.options.check_thinking, workers=self.options.workers
        ):
            yield LocatedReport(*pending_solutions.popleft(), report)
        for line in (*source.describe_skipped_rows(), *source.describe_columns()):
            print_error(line)

    def _iter_judged_reports(self, judge: Callable[..., Any]) -> Iterator[LocatedReport]:
        from ..evaluation.judge_executor import map_judge_calls
        from ..risk.judge import apply_judge

        def add_opinion(located_report: LocatedReport) -> LocatedReport:
            return located_report._replace(report=apply_judge(located_report.report, judge))

        failure_count = 0
        for located_report in map_judge_calls(judge, add_opinion, self._read_reports(), self.options.workers):
            failure_count += bool(located_report.report.opinion and located_report.report.opinion.failure)
            yield located_report
        if failure_count:
            print_error(f"the judge failed on {failure_count:,}, whose reports say why")

    def _track_exit_status(self, reports: Iterable[LocatedReport]) -> Iterator[LocatedReport]:
        for located_report in reports:
            self.exit_status = max(self.exit_status, int(located_report.report.refuted))
            yield located_report

    def _print_reports(self, reports: Iterable[LocatedReport]) -> None:
        if self.options.format == "html":
            from ..render.html import iter_html_page

            lines = iter_html_page((located_report.title, located_report.report) for located_report in reports)
        elif self.options.format == "text":
            from ..render.terminal import format_exercise_summary, render_report

            rendered = (render_report(located_report.report, located_report.title) for located_report in reports)
            lines = chain(rendered, [format_exercise_summary(self.exercise_reports)] if self.exercise_reports else [])
        elif self.options.format == "labels":
            from ..render.step_labels import build_step_labels

            lines = (
                json.dumps(
                    located_report.origin | build_step_labels(located_report.solution, located_report.report),
                    default=str,
                )
                for located_report in reports
            )
        else:
            lines = (
                json.dumps(located_report.origin | located_report.report.to_dict(), default=str)
                for located_report in reports
            )
        for line in lines:
            print(line, flush=True)
