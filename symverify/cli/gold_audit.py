"""`symverify grade --suspect-golds` on tables that have no responses."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict

from ..errors import UsageError
from ..evaluation.gold_audit import iter_audited_samples
from ..evaluation.summary_text import format_suspect_gold
from ..syntax.sanitization import replace_unprintable
from ..tables.samples import SampleReader
from .common_options import get_report_stream, iter_with_progress
from .summary_files import SummaryFiles

_FLAGS_THAT_NEED_RESPONSES = {
    "output": "-o",
    "sizes": "-k",
    "select": "--select",
    "by": "--by",
    "explain": "--explain",
    "html": "--html",
    "judge": "--judge",
}


def run_gold_audit(options: Namespace, source: SampleReader, summary_files: SummaryFiles) -> int:
    """Print each suspect gold of `source` as it is found, then the totals. Return 2 if there is a bad row, or else 0.

    Raises UsageError if one of `options` needs responses.
    """
    if flags := [flag for name, flag in _FLAGS_THAT_NEED_RESPONSES.items() if getattr(options, name)]:
        raise UsageError(
            f"{flags[0]} needs responses, and {source.source_names[0]} has no response column; "
            "name it with --response-column, or save the suspect golds with --summary FILE"
        )
    stream = get_report_stream([options.summary])
    gold_count = bad_row_count = suspect_count = 0
    saved_suspects = []
    with ExitStack() as stack:
        json_output = options.summary and stack.enter_context(summary_files.create_output(options.summary))
        for sample, suspect in iter_with_progress(source, iter_audited_samples(source, options.workers)):
            if sample.error:
                bad_row_count += 1
                continue
            gold_count += 1
            if suspect:
                suspect_count += 1
                print(format_suspect_gold(asdict(suspect)), file=stream, flush=True)
                if json_output:
                    saved_suspects.append(asdict(suspect))
        descriptions = source.describe_columns()
        if json_output:
            totals = {"format_version": 1, "read": descriptions, "golds": gold_count, "bad_rows": bad_row_count}
            summary_files.write_json(json_output, totals | {"suspect_golds": saved_suspects})
    for description in descriptions:
        print(replace_unprintable(description), file=stream)
    scope = "by itself" if "problem" not in source.tables[0].columns else "against its problem"
    print(f"there are no responses, so each gold was checked {scope}", file=stream)
    print(f"golds that may be wrong: {suspect_count:,} of {gold_count:,}", file=stream)
    return 2 if bad_row_count else 0
