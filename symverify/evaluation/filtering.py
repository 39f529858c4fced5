"""Filter a table to the rows that pass grading and step checking, to clean training data."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..forms import Form
from ..pipeline.batch import verify_many
from ..tables.cells import is_blank
from ..tables.columns import find_column_name, split_column_path
from ..tables.files import get_format_suffix, translate_io_errors
from ..tables.readers.json_records import JsonDocumentReader
from ..tables.samples import SampleReader, TableSource
from ..tables.subset_writer import SelectedRow, write_subset
from ..tables.table import ColumnOverrides, TableReader
from ..utils.atomic_io import OutputFile, check_outputs, is_stream
from .batch_grader import BatchGrader
from .rejections import SIBLING_FAILURE_REJECTION, Rejection, ScreenedSample, encode_rejected_row, find_rejection
from .table_grading import create_batch_grader

_PER_RESPONSE_COLUMN_PATTERN = re.compile(
    "score|reward|correct|verif|label|rank|rating|logprob|token|length|finish|complet|pred|extract|model|generat|response",
    re.IGNORECASE,
)
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")


@dataclass(slots=True)
class FilterResult:
    """The counts and notes that `filter_table` returns."""

    rows: int = 0
    kept_rows: int = 0
    responses: int = 0
    kept_responses: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    """The number of dropped responses for each reason. docs/commands.md lists the reasons."""
    shortened_columns: list[str] = field(default_factory=list)
    """The list columns from which the items of dropped responses were removed."""
    ambiguous_columns: list[str] = field(default_factory=list)
    """The list columns that have one item per response but may be unrelated, and so were not shortened."""
    readings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        response_summary = f", and {self.kept_responses:,} of {self.responses:,} responses" * (
            self.responses > self.rows
        )
        lines = [*self.readings, f"kept {self.kept_rows:,} of {self.rows:,} rows{response_summary}"]
        lines += [f"  {reason:16}{count:>10,}" for reason, count in self.dropped.most_common()]
        columns_by_action = {"shortened": self.shortened_columns, "did not shorten": self.ambiguous_columns}
        return "\n".join(
            lines
            + [f"{action} the lists in {', '.join(names)}" for action, names in columns_by_action.items() if names]
        )


def filter_table(
    source: str | PathLike[str],
    output: str | PathLike[str],
    golds: TableSource | None = None,
    *,
    steps: bool = True,
    max_risk: float | None = None,
    columns: ColumnOverrides | None = None,
    rejected: str | PathLike[str] | None = None,
    overwrite: bool = False,
    exact: bool = False,
    tolerance: float | None = None,
    form: Form | str | None = None,
    decimal_comma: bool = False,
    encoding: str | None = None,
    workers: int | None = None,
) -> FilterResult:
    """Write the rows that have no refuted step and, if the table has golds, a correct answer.

    A response that could not be checked, because of a limit or an internal error, is dropped.

    Args:
        source: The path of the table.
        output: The path to write, in the format of `source` or as JSON Lines.
        golds: A table of gold answers to join by id.
        steps: Whether to check the steps. If false, only the answers are graded.
        max_risk: Also drop a response whose estimated `Report.risk` exceeds this value, from 0 to 1.
        columns: As for `grade_table`.
        rejected: A JSON Lines file for the rows with a dropped response, and the reasons.
        overwrite: Whether existing outputs may be replaced.
        exact: As for `grade_table`.
        tolerance: As for `grade_table`.
        form: As for `grade_table`.
        decimal_comma: As for `grade_table`.
        encoding: As for `grade_table`.
        workers: As for `grade_table`.

    Returns:
        The numbers of rows and responses that were read, kept and dropped.

    Raises:
        UsageError: If an output exists and `overwrite` is false, a file cannot be read or written, `max_risk` is
            invalid, or `steps` is false and there are no golds.
        ValueError: If `tolerance` or `form` is invalid.
    """
    grader = create_batch_grader(exact, tolerance, form, False, decimal_comma, workers)
    samples = SampleReader(source, golds, columns, as_solutions=True, decimal_comma=decimal_comma, encoding=encoding)
    rejected_path = None if rejected is None else Path(rejected)
    return filter_samples(samples, grader, Path(output), rejected_path, overwrite, steps, max_risk)


def filter_samples(
    source: SampleReader,
    grader: BatchGrader,
    output_path: Path,
    rejected_path: Path | None,
    overwrite: bool,
    check_steps: bool,
    max_risk: float | None,
    monitor: Callable[[Iterator[ScreenedSample]], Iterator[ScreenedSample]] = iter,
) -> FilterResult:
    """Filter `source`, with the result and exceptions of `filter_table`. `monitor` wraps the stream of samples."""
    (path,), (table,) = source.paths, source.tables
    if max_risk is not None and not (check_steps and 0 <= max_risk <= 1):
        raise UsageError(f"max_risk (--max-risk) must be from 0 to 1 and requires step checking, got {max_risk}")
    if not path.is_file() and (path.exists() or str(path) == "-"):
        raise UsageError(f"{source.source_names[0]}: the input must be a regular file, because it is read twice")
    check_outputs([output_path, rejected_path], source.input_paths)
    if rejected_path and rejected_path.suffix.lower() not in _JSON_LINES_SUFFIXES and not is_stream(rejected_path):
        raise UsageError(f"{rejected_path}: the file for rejected rows (--rejected) must have the suffix .jsonl")
    parallel_columns, ambiguous_columns = _find_parallel_list_columns(source, table)
    has_golds = "gold" in table.columns or "gold" in table.joined_fields
    if not (has_golds or check_steps):
        raise UsageError(f"{path}: no gold column was found to grade the answers; specify it with --gold-column")
    output_format, result = _choose_format(table, path, output_path), FilterResult()
    screened_samples: Iterator[ScreenedSample] = (
        (sample, Rejection("bad-row", sample.error) if sample.error else None) for sample in source
    )
    if has_golds:
        screened_samples = (
            (
                sample,
                None if verdict["outcome"] == "right" else Rejection(verdict["outcome"], verdict.get("reason", "")),
            )
            for sample, verdict in grader.grade_samples(source)
        )
    screened_samples = monitor(
        _apply_step_checks(screened_samples, max_risk, grader.workers) if check_steps else screened_samples
    )
    with translate_io_errors(str(output_path)), ExitStack() as stack:
        output_file = stack.enter_context(OutputFile(output_path, overwrite))
        rejected_file = stack.enter_context(OutputFile(rejected_path, overwrite)) if rejected_path else None
        rejected_stream = stack.enter_context(rejected_file.open_replacement()) if rejected_file else None

        def write_rejected(row: list[ScreenedSample]) -> None:
            if rejected_file and rejected_stream:
                with rejected_file.label_errors():
                    rejected_stream.write(encode_rejected_row(row))
                    rejected_stream.flush()  # so that a full disk is noticed before either file is replaced

        with output_file.open_replacement() as output_stream:
            selected_rows = _select_rows(screened_samples, parallel_columns, result, write_rejected)
            write_subset(
                selected_rows, table, path, output_stream, output_format, compress=output_path.suffix.lower() == ".gz"
            )
    result.ambiguous_columns = ambiguous_columns if result.shortened_columns else []
    result.readings = source.describe_columns()
    return result


def _choose_format(table: TableReader, source_path: Path, output_path: Path) -> str:
    suffix = get_format_suffix(output_path)
    if suffix in _JSON_LINES_SUFFIXES:
        return "json-lines"
    if (
        suffix == get_format_suffix(source_path) or (not suffix and is_stream(output_path))
    ) and table.format != "inspect":
        return (
            "json-lines"
            if isinstance(table.format_reader, JsonDocumentReader) and table.format_reader.is_single_record
            else table.format
        )
    source_suffix = ".jsonl" if table.format == "inspect" else get_format_suffix(source_path)
    suffixes = " or ".join(dict.fromkeys(filter(None, [source_suffix, ".jsonl"])))
    raise UsageError(f"{output_path}: the output for {source_path} must have the suffix {suffixes}")


def _find_parallel_list_columns(source: SampleReader, table: TableReader) -> tuple[list[str], list[str]]:
    """Return the list columns with one item per response (the response column first), and the ambiguous ones.

    If every row has the same number of responses, a matching length may be a coincidence, so the column name decides.
    """
    is_parallel_by_column: dict[str, bool] = {}
    lengths_by_column: defaultdict[str, set[int]] = defaultdict(set)
    for row in _group_by_row((sample, None) for sample in source):
        if (sample := row[0][0]).error:
            continue
        for name, cell in sample.row.record.cells.items():
            if not is_blank(cell):
                is_parallel_by_column[name] = (
                    is_parallel_by_column.get(name, True) and isinstance(cell, list) and len(cell) == len(row)
                )
                lengths_by_column[name].add(len(row))
        if not any(is_parallel_by_column.values()):
            break
    list_columns = [name for name, is_parallel in is_parallel_by_column.items() if is_parallel]
    columns = {
        field: find_column_name(split_column_path(path)[0], list_columns) for field, path in table.columns.items()
    }
    if not (response_column := columns.pop("response", None)) or table.log_schema:
        return [], []
    candidate_columns = [name for name in list_columns if name != response_column and name not in columns.values()]
    parallel_columns = [
        name
        for name in candidate_columns
        if len(lengths_by_column[name]) > 1 or _PER_RESPONSE_COLUMN_PATTERN.search(name)
    ]
    return [response_column, *parallel_columns], [name for name in candidate_columns if name not in parallel_columns]


def _group_by_row(screened_samples: Iterable[ScreenedSample]) -> Iterator[list[ScreenedSample]]:
    return (
        list(group) for _, group in groupby(screened_samples, lambda screened_sample: screened_sample[0].row.location)
    )


def _apply_step_checks(
    screened_samples: Iterable[ScreenedSample], max_risk: float | None, workers: int | None
) -> Iterator[ScreenedSample]:
    pending_samples: deque[ScreenedSample] = deque()

    def iter_verify_arguments() -> Iterator[tuple[Any, ...]]:
        for sample, rejection in screened_samples:
            pending_samples.append((sample, rejection))
            yield ("",) if rejection else (sample.response, sample.problem, None, sample.options)

    for report in verify_many(iter_verify_arguments(), workers=workers):
        sample, rejection = pending_samples.popleft()
        yield sample, rejection or find_rejection(sample, report, max_risk)


def _select_rows(
    screened_samples: Iterable[ScreenedSample],
    parallel_columns: list[str],
    result: FilterResult,
    write_rejected: Callable[[list[ScreenedSample]], None],
) -> Iterator[SelectedRow]:
    """Yield the rows to write, and update `result`. Without `parallel_columns`, all of a row's responses must pass."""
    for row in _group_by_row(screened_samples):
        if not parallel_columns and any(rejection for _, rejection in row):
            row = [(sample, rejection or SIBLING_FAILURE_REJECTION) for sample, rejection in row]
        record, passing_indices = (
            row[0][0].row.record,
            [index for index, (_, rejection) in enumerate(row) if not rejection],
        )
        result.rows, result.responses = result.rows + 1, result.responses + len(row)
        result.dropped.update(rejection.reason for _, rejection in row if rejection)
        if len(passing_indices) < len(row):
            write_rejected(row)
        if len(passing_indices) == len(row):
            yield record, {}
        elif passing_indices:
            result.shortened_columns = parallel_columns
            yield (
                record,
                {
                    name: [record.cells[name][index] for index in passing_indices]
                    for name in parallel_columns
                    if not is_blank(record.cells.get(name))
                },
            )
        else:
            continue
        result.kept_rows, result.kept_responses = result.kept_rows + 1, result.kept_responses + len(passing_indices)
