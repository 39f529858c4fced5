"""Format the summary of a graded run for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..syntax.sanitization import replace_unprintable

Summary = Mapping[str, Any]
"""The result of `Gradebook.summary`."""

_MAX_GOLD_CHARS = 60


def count_graded_samples(group: Summary) -> int:
    """Return the denominator of the accuracy of `group`, a summary or one group of its breakdown."""
    return sum(count for outcome, count in group["outcomes"].items() if outcome not in ("unreadable-gold", "bad-row"))


def describe_sample_counts(summary: Summary) -> str:
    """Return a description of the number of samples per problem, or "" if each has one."""
    problem_counts = summary["samples_per_problem"]
    if max(problem_counts, default=1) == 1:
        return ""
    sample_range = f"{min(problem_counts):,}" + f" to {max(problem_counts):,}" * (len(problem_counts) > 1)
    problem_count = sum(problem_counts.values())
    return (
        f"{problem_count:,} problem{'s' * (problem_count > 1)}, told apart by {summary['problems_by']}, "
        f"with {sample_range} samples each"
    )


def describe_truncations(summary: Summary) -> str:
    """Return a description of the number of truncated or filtered responses, or "" if there are none."""
    return f"{summary['cut_off']:,} cut off or filtered, and so without an answer" * bool(summary["cut_off"])


def describe_judge_results(summary: Summary) -> str:
    """Return a description of the judge's opinions and failures, or "" if there are none."""
    judge_counts = summary["judged"]
    opinion_note = (
        f"{judge_counts['right']:,} right and {judge_counts['wrong']:,} wrong are a judge's opinion, and not proved"
    )
    failure_note = f"the judge failed on {judge_counts['failed']:,}, whose verdicts say why"
    return "; ".join(
        [opinion_note] * bool(judge_counts["right"] or judge_counts["wrong"])
        + [failure_note] * bool(judge_counts["failed"])
    )


def describe_bad_rows(summary: Summary) -> str:
    """Return how many bad rows the accuracy of `summary` excludes and its value with them, or "" if there are none."""
    correct_count, bad_row_count = summary["outcomes"]["right"], summary["outcomes"]["bad-row"]
    if not bad_row_count:
        return ""
    subject = "failed request or bad row is" if bad_row_count == 1 else "failed requests or bad rows are"
    excluded = f"{bad_row_count:,} {subject} excluded"
    if not (graded_count := count_graded_samples(summary)):
        return excluded
    return f"{excluded}; counted as wrong, the accuracy would be {correct_count / (graded_count + bad_row_count):.2%}"


def describe_truncation_reason(cause: str) -> str:
    """Return the phrase that explains the truncation reason `cause`."""
    descriptions = {"length": "at the limit of --max-tokens", "content_filter": "by a content filter"}
    return descriptions.get(cause, f"by the server, which said {cause[:40]!r}")


def _format_accuracy(summary: Summary, interval: tuple[float, float]) -> Iterator[str]:
    correct_count, graded_count = summary["outcomes"]["right"], count_graded_samples(summary)
    if graded_count:
        details = f"{correct_count:,} of {graded_count:,}; 95% interval {interval[0]:.2%} to {interval[1]:.2%}"
        yield f"accuracy {correct_count / graded_count:.2%} ({details})"
    else:
        yield "no row could be graded"
    if bad_rows := describe_bad_rows(summary):
        yield bad_rows


def format_eval_summary(summary: Summary) -> str:
    """Return the text of `summary`, the object that `symverify eval --format json` prints."""

    def format_proportion(name: str) -> str:
        return "-" if summary[name] is None else f"{summary[name]:.1%}"

    def format_status(name: str) -> str:
        return f"{summary[name]:,}" + (f" ({summary[f'{name}_right']:,} right)" if summary["graded"] else "")

    causes = ", ".join(
        f"{count:,} {describe_truncation_reason(cause)}" for cause, count in summary["cut_off_by"].items()
    )
    unparsed = "; ".join(f"{cause}, {count:,}" for cause, count in summary["unparsed_by"].items())
    rows = {
        "problems": f"{summary['problems']:,}",
        "failed": f"{summary['failed']:,}",
        "cut off": f"{summary['cut_off']:,}" + f" ({causes})" * bool(causes),
        "without a readable gold": f"{summary['outcomes']['unreadable-gold']:,}",
        "undecided": f"{summary['undecided']:,}"
        + " (if a gold of 2,5 means 2.5, pass --decimal-comma)" * bool(summary["undecided"]),
        "parsed": format_proportion("parsed") + f" (not where {unparsed})" * bool(unparsed),
        **{status: format_status(status) for status in ("verified", "refuted", "unverified")},
        "their mean risk (estimate)": format_proportion("mean_risk"),
        "mean score, without gold": "-" if summary["mean_score"] is None else f"{summary['mean_score']:.3f}",
        "claims decided": format_proportion("coverage"),
        "self-consistency (SCR)": format_proportion("self_consistency_rate"),
        "logical consistency (LCS)": format_proportion("logical_consistency_score"),
        "sound formulas (FRA)": format_proportion("formula_reconstruction_accuracy"),
        "tokens in, out": f"{summary['prompt_tokens']:,}, {summary['output_tokens']:,}",
    }
    heading = _format_accuracy(summary, summary["interval"])
    return "\n".join([*heading, *(f"  {name:28}{value}" for name, value in rows.items())])


def format_run_summary(summary: Summary) -> str:
    """Return `summary` as text that is safe to print to a terminal."""
    return "\n".join(map(replace_unprintable, _iter_summary_lines(summary)))


def _iter_summary_lines(summary: Summary) -> Iterator[str]:
    yield from summary["read"]
    outcomes, accuracy = summary["outcomes"], summary["figures"]["accuracy"]
    yield from _format_accuracy(summary, (accuracy["low"], accuracy["high"]) if accuracy else (0, 1))
    yield from (f"  {outcome:16}{count:>10,}" for outcome, count in outcomes.items())
    yield from filter(
        None, [describe_truncations(summary), describe_judge_results(summary), describe_sample_counts(summary)]
    )
    for name, estimate in summary["figures"].items():
        if name != "accuracy":
            coverage_note = f"; only {estimate['problems']:,} problems have enough" * (
                estimate["problems"] < accuracy["problems"]
            )
            yield f"  {name:16}{estimate['value']:>10.2%}  (95% interval {_format_interval(estimate)}{coverage_note})"
    for column, groups in summary["by"].items():
        yield from _format_breakdown(column, groups)
    if summary["causes"]:
        yield "why they are not right, each with an example"
        yield from (
            f"  {cause:16}{details['count']:>10,}  {details['example']}" for cause, details in summary["causes"].items()
        )
    if (suspects := summary["suspect_golds"]) is not None:
        yield f"golds that may be wrong: {len(suspects):,}"
        yield from map(format_suspect_gold, suspects)
    if decimal_comma_count := summary["right_with_decimal_comma"]:
        yield f"{decimal_comma_count:,} undecided are right if a gold of 2,5 means 2.5; pass --decimal-comma"
    if outcomes["wrong"] and summary["causes"] is None:
        yield "--explain gives the cause of each wrong answer"


def format_suspect_gold(suspect: Summary) -> str:
    """Return the line for `suspect`, a serialised `SuspectGold`."""
    id_suffix = "" if suspect["id"] is None else f" (id {suspect['id']})"
    line = f"{suspect['place']}{id_suffix}, gold “{suspect['gold'][:_MAX_GOLD_CHARS]}”: {suspect['reason']}"
    return "  " + replace_unprintable(" ".join(line.split()))


def _format_interval(estimate: Summary) -> str:
    return f"{estimate['low']:.2%} to {estimate['high']:.2%}"


def _format_breakdown(column: str, groups: Mapping[str, Summary]) -> Iterator[str]:
    metric_names = [name for name in next(iter(groups.values()))["figures"] if name != "accuracy"]
    table = [[f"by {column}", "samples", "accuracy", "95% interval", *metric_names]]
    for value, group in groups.items():
        accuracy, *other_estimates = group["figures"].values()
        percentages = [f"{estimate['value']:.2%}" if estimate else "-" for estimate in (accuracy, *other_estimates)]
        table.append(
            [
                f"  {value}",
                f"{count_graded_samples(group):,}",
                percentages[0],
                _format_interval(accuracy) if accuracy else "-",
                *percentages[1:],
            ]
        )
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for label, *value_cells in table:
        yield "  ".join([label.ljust(widths[0]), *map(str.rjust, value_cells, widths[1:])])
