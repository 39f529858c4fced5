"""Render reports as self-contained HTML, with no scripts or external resources."""

import re
from collections.abc import Iterable
from html import escape
from importlib.resources import files

from ..extraction.claims import PROBLEM_STEP
from ..extraction.delimited_regions import find_math_regions
from ..report_data import NOTE_CODES, ReportData, Step
from ..syntax.nodes import Span
from ..syntax.vocabulary import normalize_characters
from ..verdicts import Check, Verdict
from .mathml import render_mathml
from .terminal import describe_suspicion, format_report_summary

_VERDICT_LABELS = {Verdict.VALID: "✓ holds", Verdict.INVALID: "✗ wrong", Verdict.UNKNOWN: "? unchecked"}


def _render_style() -> str:
    return f"<style>{files(__package__).joinpath('report.css').read_text('utf-8')}</style>"


def iter_html_page(reports: Iterable[tuple[str, ReportData]]) -> Iterable[str]:
    """Yield the chunks of a complete HTML document for `reports`, which are (title, report) pairs."""
    yield (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>symverify report</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"{_render_style()}<body>"
    )
    yield from (_render_report(report, title) for title, report in reports)
    yield "</body></html>"


def render_html_fragment(report: ReportData) -> str:
    """Return `report` as an HTML fragment with its style sheet, for display in a notebook."""
    return _render_style() + _render_report(report, "")


def _render_report(report: ReportData, title: str) -> str:
    heading = escape(format_report_summary(report, "\0")).replace("\0", _render_answer(report.answer or ""))
    fragments = [f"<h2>{escape(title)}</h2>" if title else "", f'<p class="summary">{heading}</p>']
    if report.problem:
        fragments.append(_render_section("problem", "Problem", "", _typeset_text(report.problem, [])))
    fragments += [
        _render_step(step_number, step, describe_suspicion(report) if step_number - 1 == report.suspect else None)
        for step_number, step in enumerate(report.steps, 1)
    ]
    if report.opinion and report.opinion.failure:
        fragments.append(_render_section("unknown", "Judge", "failed", escape(report.opinion.failure)))
    fragments += [
        _render_section(finding.check.verdict, "CoMAT", finding.stage, _render_check(finding.check))
        for finding in report.audit
    ]
    if report.grade is not None:
        fragments.append(
            _render_section(
                report.grade.verdict, "Answer", _VERDICT_LABELS[report.grade.verdict], _render_check(report.grade)
            )
        )
    return f'<article class="symverify">{"".join(fragments)}</article>'


def _render_answer(answer: str) -> str:
    """Return `answer` as MathML, or as escaped text of at most 200 characters if it is prose or too long."""
    is_prose = re.search(r"(?<![\\a-z{])[a-z]{3}", answer) and "\\" not in answer
    return escape(answer[:200]) if is_prose or len(answer) > 200 else render_mathml(answer, False)


def _render_section(css_class: str, heading: str, label: str, body: str) -> str:
    return (
        f'<section class="{css_class}">'
        f"<header><b>{heading}</b><span>{escape(label)}</span></header><div>{body}</div></section>"
    )


def _render_step(step_number: int, step: Step, suspicion_text: str | None) -> str:
    body = _typeset_text(step.text, [check.span for check in step.checks if check.refuted and check.span])
    visible_checks = [check for check in step.checks if check.refuted or check.code in NOTE_CODES]
    body += "".join(_render_check(check, step.get_excerpt(check)) for check in visible_checks)
    body += f'<p class="suspicion">{escape(suspicion_text)}</p>' if suspicion_text else ""
    if step.assumes:
        body += f'<p class="rests">Assumes {", ".join(f"<code>{escape(claim)}</code>" for claim in step.assumes)}.</p>'
    if step.premises:
        premise_names = (
            "the problem" if step_index == PROBLEM_STEP else f"step {step_index + 1}" for step_index in step.premises
        )
        body += f'<p class="rests">Rests on {", ".join(premise_names)}.</p>'
    if collapsed_checks := [check for check in step.checks if check not in visible_checks]:
        collapsed_html = "".join(_render_check(check, step.get_excerpt(check)) for check in collapsed_checks)
        body += (
            f"<details><summary>{'Other checks' if visible_checks else 'Checks'} ({len(collapsed_checks)})</summary>"
            f"{collapsed_html}</details>"
        )
    is_partly_checked = step.verdict is Verdict.UNKNOWN and any(step.checks)
    label = (
        "partly checked"
        if is_partly_checked
        else "assumed"
        if step.assumes and step.verdict is Verdict.UNKNOWN
        else None
    )
    return _render_section(
        f"{step.verdict} suspect" if suspicion_text else step.verdict,
        f"Step {step_number}",
        label or _VERDICT_LABELS[step.verdict],
        body,
    )


def _render_check(check: Check, excerpt: str = "") -> str:
    excerpt_html = f"<code>{escape(excerpt)}</code> " if excerpt else ""
    return f'<p class="evidence {check.verdict}"><b>{check.code}</b> {excerpt_html}{escape(check.reason)}</p>'


def _typeset_text(text: str, error_spans: list[Span]) -> str:
    """Return `text` as HTML, with its delimited formulas as MathML and `error_spans` highlighted."""

    def render_prose(start: int, end: int) -> str:
        fragments = []
        for error_start, error_end in sorted(error_spans):
            error_start, error_end = max(error_start, start), min(error_end, end)
            if error_start < error_end:
                fragments += [escape(text[start:error_start]), f"<mark>{escape(text[error_start:error_end])}</mark>"]
                start = error_end
        return "".join([*fragments, escape(text[start:end])])

    fragments, offset = [], 0
    for region in find_math_regions(normalize_characters(text)):
        formula = render_mathml(text[region.inner_start : region.inner_end], region.is_display)
        has_error = any(error_start < region.end and region.start < error_end for error_start, error_end in error_spans)
        preceding_html = render_prose(offset, region.start)
        fragments += [
            preceding_html.strip() if region.is_display else preceding_html,
            f"<mark>{formula}</mark>" if has_error else formula,
        ]
        offset = region.end
    return f'<div class="text">{"".join(fragments)}{render_prose(offset, len(text))}</div>'
