"""Render a graded run as one HTML file, with no scripts or external resources."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

from ..pipeline.diagnosis import PROVED_CAUSES
from ..pipeline.report import Report
from ..render.html import render_html_fragment
from ..render.mathml import render_mathml
from .summary_text import (
    Summary,
    count_graded_samples,
    describe_bad_rows,
    describe_judge_results,
    describe_sample_counts,
    describe_truncations,
)

_MAX_SUSPECT_COUNT = 50
_MAX_GROUP_COUNT = 200
_MAX_PROBLEM_CHARS = 240


class FailedSample(NamedTuple):
    """An incorrect sample to display."""

    location: str
    gold: str
    verdict: Mapping[str, Any]
    report: Report | None
    """None if the response was not stored."""


def render_run_page(summary: Summary, failures: Sequence[FailedSample], title: str = "") -> str:
    """Return the HTML document for `summary` and `failures`, with the heading `title`."""
    heading = escape(title or "symverify run")
    sections = [
        f"<h1>{heading}</h1>",
        _render_metrics(summary),
        _render_outcomes(summary["outcomes"]),
        _render_causes(summary["causes"]),
        *(_render_breakdown(column, groups) for column, groups in summary["by"].items()),
        _render_suspect_golds(summary["suspect_golds"]),
        _render_failures(failures),
        f"<footer>{'<br>'.join(map(escape, summary['read']))}</footer>",
    ]
    page = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{heading}</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<style>{files(__package__).joinpath('summary.css').read_text('utf-8')}</style>"
        f"<body><main>{''.join(sections)}</main></body></html>\n"
    )
    return page.encode("utf-8", "replace").decode()  # JSON can hold a lone surrogate, but UTF-8 cannot


def _format_interval(estimate: Summary) -> str:
    return f"{estimate['low']:.1%} to {estimate['high']:.1%}"


def _render_metrics(summary: Summary) -> str:
    cards = "".join(
        f"<div><span>{name}</span><b>{estimate['value']:.1%}</b><small>{_format_interval(estimate)}</small></div>"
        for name, estimate in summary["figures"].items()
        if estimate
    )
    counts = f"{summary['outcomes']['right']:,} of {count_graded_samples(summary):,} responses are right"
    counts = "; ".join(
        filter(
            None, [counts, describe_bad_rows(summary), describe_truncations(summary), describe_judge_results(summary)]
        )
    )
    notes = ". ".join(filter(None, [counts, describe_sample_counts(summary), "Ranges are 95% intervals"]))
    return f'<p class="note">{notes}.</p><div class="figures">{cards}</div>'


def _render_outcomes(outcomes: Mapping[str, int]) -> str:
    nonzero_counts = {outcome: count for outcome, count in outcomes.items() if count}
    bar = "".join(f'<i class="{outcome}" style="flex:{count}"></i>' for outcome, count in nonzero_counts.items())
    legend = "".join(
        f'<span><i class="{outcome}"></i>{outcome} {count:,}</span>' for outcome, count in nonzero_counts.items()
    )
    return f'<div class="stack" role="img" aria-label="Outcomes">{bar}</div><p class="key">{legend}</p>'


def _render_bar(proportion: float, css_class: str) -> str:
    return f'<div class="bar"><i class="{css_class}" style="width:{proportion:.1%}"></i></div>'


def _render_table(css_class: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="wide"><table class="{css_class}"><tr>{head}</tr>{body}</table></div>'


def _render_causes(causes: Mapping[str, Summary] | None) -> str:
    if not causes:
        return ""
    max_count = max(cause["count"] for cause in causes.values())
    rows = (
        [
            escape(name),
            _render_bar(cause["count"] / max_count, "wrong" if name in PROVED_CAUSES else "hint"),
            f"{cause['count']:,}",
            escape(cause["example"]),
        ]
        for name, cause in causes.items()
    )
    legend = '<p class="key"><span><i class="wrong"></i>proved</span><span><i class="hint"></i>a hint</span></p>'
    return (
        f"<h2>Why answers are not right</h2>{_render_table('causes', ['Cause', '', 'Count', 'Example'], rows)}{legend}"
    )


def _render_breakdown(column: str, groups: Mapping[str, Summary]) -> str:
    def build_row(value: str, group: Summary) -> list[str]:
        estimates = group["figures"]
        cells = [
            f"{estimate['value']:.1%} <small>{_format_interval(estimate)}</small>" if estimate else "–"
            for estimate in estimates.values()
        ]
        accuracy = estimates["accuracy"]["value"] if estimates["accuracy"] else 0
        return [escape(value), _render_bar(accuracy, "right"), f"{count_graded_samples(group):,}", *cells]

    header = [column, "", "Responses", *next(iter(groups.values()))["figures"]]
    table = _render_table("groups", header, (build_row(*group) for group in list(groups.items())[:_MAX_GROUP_COUNT]))
    return f"<h2>By {escape(column)}</h2>{table}{_render_omitted_count(len(groups), _MAX_GROUP_COUNT)}"


def _render_omitted_count(count: int, displayed_count: int) -> str:
    return f'<p class="note">And {count - displayed_count:,} more.</p>' if count > displayed_count else ""


def _render_answer(text: object) -> str:
    """Render `text` as MathML, or as escaped text if it contains words or MathML could drop a character."""
    text = "" if text is None else str(text).strip()
    undelimited_text = text[1:-1] if len(text) > 2 and text[0] == text[-1] == "$" else text
    if (
        not undelimited_text
        or re.search(r"(?<!\\)[$%]", undelimited_text)
        or ("\\" not in undelimited_text and re.search(r"[^\W\d_]{3}", undelimited_text))
    ):
        return escape(text) or "none"
    return render_mathml(undelimited_text)


def _render_suspect_golds(suspects: Sequence[Summary] | None) -> str:
    if not suspects:
        return ""

    def build_row(suspect: Summary) -> list[str]:
        problem = suspect["problem"] or ""
        problem = escape(problem[:_MAX_PROBLEM_CHARS]) + "…" * (len(problem) > _MAX_PROBLEM_CHARS)
        if suspect["answer"] is None:
            return [
                escape(suspect["place"]),
                problem,
                f"<code>{escape(suspect['gold'])}</code>",
                escape(suspect["reason"]),
            ]
        votes = f"{suspect['votes']} of {suspect['samples']} answer {_render_answer(suspect['answer'])}"
        gold_fault = suspect["reason"].rpartition(f"{suspect['votes']} of {suspect['samples']} samples answer")[0]
        return [escape(suspect["place"]), problem, _render_answer(suspect["gold"]), escape(gold_fault) + votes]

    table = _render_table(
        "suspects", ["Row", "Problem", "Gold", "Against it"], map(build_row, suspects[:_MAX_SUSPECT_COUNT])
    )
    return f"<h2>Golds that may be wrong</h2>{table}{_render_omitted_count(len(suspects), _MAX_SUSPECT_COUNT)}"


def _render_failures(failures: Sequence[FailedSample]) -> str:
    def render_failure(failure: FailedSample) -> str:
        verdict = failure.verdict
        step_prefix = f"Step {verdict['step']}: " if verdict.get("step") else ""
        cause = str(verdict.get("cause") or verdict["outcome"])
        return (
            f"<details><summary><b>{escape(failure.location)}</b>"
            f'<span class="tag {"wrong" if cause in PROVED_CAUSES else "hint"}">{escape(cause)}</span>'
            f"<span>answer {_render_answer(verdict.get('answer'))}</span>"
            f"<span>gold {_render_answer(failure.gold)}</span>"
            f"<p>{escape(step_prefix + str(verdict.get('evidence') or verdict.get('reason')))}</p></summary>"
            f"{'' if failure.report is None else render_html_fragment(failure.report)}</details>"
        )

    note = '<p class="note">One response from each problem with the fewest right answers. Open it to see its steps.</p>'
    return (
        f'<h2>The worst rows</h2>{note}<div class="worst">{"".join(map(render_failure, failures))}</div>'
        if failures
        else ""
    )
