"""Read a table, grade its samples, and build the gradebook."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

from ..forms import Form
from ..grading.judge import AnswerJudgeFunction
from ..grading.options import GradingOptions
from ..tables.files import translate_io_errors
from ..tables.samples import SampleReader, TableSource
from ..tables.table import ColumnOverrides
from ..tables.verdict_file import FORMAT_VERSION, VerdictFile
from ..utils.atomic_io import check_outputs
from .batch_grader import EXPLANATION_FIELDS, BatchGrader, GradedSample
from .judge_cache import CachedJudge
from .results import Gradebook
from .store import VerdictStore
from .verdict_resume import ResumedRun


def grade_table(
    source: TableSource,
    golds: TableSource | None = None,
    *,
    columns: ColumnOverrides | None = None,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    exact: bool = False,
    tolerance: float | None = None,
    form: Form | str | None = None,
    explain: bool = False,
    judge: AnswerJudgeFunction | None = None,
    decimal_comma: bool = False,
    encoding: str | None = None,
    workers: int | None = None,
) -> Gradebook:
    """Grade every response in a table. For a table that has only golds, use `audit_golds`.

    Args:
        source: A path, several paths, a data frame, or rows as mappings.
        golds: A table of gold answers to join by id.
        columns: The columns with non-standard names, by field, as in `{"response": "reply.text"}`.
        output: A file to which each verdict is appended. An interrupted run is resumed: stored verdicts of another
            version or of changed inputs are regraded, and failed judge calls are retried.
        overwrite: Whether to discard the existing content of `output`.
        exact: Whether to reject rounded decimals.
        tolerance: The maximum relative error to accept.
        form: The form that answers must have. The default is the form that the problem requests.
        explain: Whether to add the cause of each wrong answer to its verdict.
        judge: Called, as by `grade`, only for answers that the algebra cannot decide.
        decimal_comma: Whether to read golds such as 2,5 and 1.250 as 2.5 and 1250.
        encoding: The encoding of text files. By default it is detected.
        workers: The number of processes. The default is one for each core.

    Returns:
        The verdicts, with methods that compute their metrics.

    Raises:
        UsageError: If a table cannot be read, or `output` cannot be written or belongs to another run.
        ValueError: If `tolerance` or `form` is invalid.
    """
    grader = create_batch_grader(exact, tolerance, form, explain, decimal_comma, workers)
    if judge is not None:
        grader = replace(grader, judge=CachedJudge(judge), judge_name=getattr(judge, "__name__", type(judge).__name__))
    samples = SampleReader(source, golds, columns, decimal_comma=decimal_comma, encoding=encoding)
    return build_gradebook(samples, grader, None if output is None else Path(output), overwrite)


def create_batch_grader(
    exact: bool,
    tolerance: float | None,
    form: Form | str | None,
    explain: bool,
    decimal_comma: bool,
    workers: int | None,
) -> BatchGrader:
    """Return a grader with these options of `grade_table`. Raises `ValueError` if `tolerance` or `form` is invalid."""
    grading_options = GradingOptions.from_arguments(exact, tolerance, form)
    return BatchGrader(
        exact, tolerance, grading_options.form and grading_options.form.value, explain, decimal_comma, workers
    )


def build_gradebook(
    source: SampleReader,
    grader: BatchGrader,
    output_path: Path | None = None,
    overwrite: bool = False,
    *,
    print_verdicts: bool = False,
    store_responses: bool = True,
    store_labels: bool = True,
    monitor: Callable[[Iterator[GradedSample]], Iterator[GradedSample]] = iter,
) -> Gradebook:
    """Grade `source` and return its gradebook. Raises `UsageError` as `grade_table` does.

    With `print_verdicts` and no `output_path`, verdicts go to standard output. `store_responses` and `store_labels` are
    passed to `VerdictStore`. `monitor` wraps the stream of graded samples.
    """
    check_outputs([output_path], source.input_paths)
    samples = iter(source)
    first_sample = next(samples)
    samples = chain([first_sample], samples)
    with ExitStack() as stack:
        if output_path:
            optional_fields = EXPLANATION_FIELDS * grader.explain + ("file",) * bool(first_sample.file_name)
            optional_fields += ("sample",) * bool(first_sample.response_number or source.has_multi_response_column)
            optional_fields += ("problem_hash",) * bool(
                first_sample.problem_hash or "problem" in source.tables[0].columns
            )
            optional_fields += ("judge_hash",) * (grader.judge is not None)
            stack.enter_context(translate_io_errors(str(output_path)))
            verdict_file = stack.enter_context(VerdictFile(output_path, overwrite, optional_fields))
            graded_samples: Iterator[GradedSample] = stack.enter_context(
                closing(ResumedRun(verdict_file, grader, samples, source).grade_samples())
            )
        else:
            graded_samples = (
                _print_verdicts(grader.grade_samples(samples)) if print_verdicts else grader.grade_samples(samples)
            )
        store = VerdictStore(monitor(graded_samples), source.has_explicit_id_column, store_responses, store_labels)
    return Gradebook(store, grader, source.describe_columns())


def _print_verdicts(graded_samples: Iterator[GradedSample]) -> Iterator[GradedSample]:
    for sample, verdict in graded_samples:
        print(json.dumps(verdict | {"format_version": FORMAT_VERSION}, default=str), flush=True)
        yield sample, verdict
