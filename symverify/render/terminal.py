"""Render a report as compiler-style diagnostics."""

import unicodedata
from collections.abc import Iterator, Sequence

from ..report_data import NOTE_CODES, ReportData, Step
from ..syntax.sanitization import replace_unprintable
from ..verdicts import Check

_MAX_PREFIX_CHARS, _MAX_EXCERPT_CHARS = 50, 110


def _measure_display_width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(character) else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )


def _iter_diagnostic_lines(severity: str, location: str, check: Check, step: Step | None = None) -> Iterator[str]:
    yield f"{severity}[{check.code}]: {location}"
    if step is None or check.span is None:
        yield f"  {check.reason}"
        return
    start, end = check.span
    line_start = step.text.rfind("\n", 0, start) + 1
    line_end = end + len(step.text[end : end + _MAX_EXCERPT_CHARS].split("\n")[0])
    prefix = ("…" if start - line_start > _MAX_PREFIX_CHARS else "") + step.text[
        max(line_start, start - _MAX_PREFIX_CHARS) : start
    ]
    excerpt, suffix = (
        step.text[start:end][:_MAX_EXCERPT_CHARS],
        step.text[end:line_end] if end - start <= _MAX_EXCERPT_CHARS else "",
    )
    max_suffix_length = max(10, _MAX_EXCERPT_CHARS - len(prefix) - len(excerpt))
    yield (
        f"  {prefix}{excerpt}{suffix[:max_suffix_length].rstrip()}"
        f"{'…' * (len(suffix) > max_suffix_length or end - start > _MAX_EXCERPT_CHARS)}"
    )
    yield f"  {' ' * _measure_display_width(prefix)}{'^' * max(1, _measure_display_width(excerpt))} {check.reason}"


def describe_suspicion(report: ReportData) -> str | None:
    """Return why `report.suspect` is suspected, or None if there is no suspect or it is the proved first error."""
    if report.suspect in (None, report.first_error):
        return None
    if report.opinion and not report.opinion.failure:
        return "An opinion, not a proof: the judge holds this step wrong."
    subject = f"some error ({min(report.risk, 0.99):.0%})" if report.first_error is None else "an earlier slip"
    return f"An estimate, not a proof, of {subject}, likeliest here: {'; '.join(report.reasons)}."


def format_report_summary(report: ReportData, answer_text: str | None = None) -> str:
    """Return the one-line summary of `report`. `answer_text`, if given, is shown in place of the final answer."""
    checks = [check for step in report.steps for check in step.checks]
    verdict = "nothing refuted" if report.first_error is None else f"first error in step {report.first_error + 1}"
    counts = f"{sum(map(bool, checks))} confirmed, {sum(check.refuted for check in checks)} refuted"
    answer_text = "no final answer" if report.answer is None else f"answer {answer_text or report.answer[:80]}"
    grade_text = "" if report.grade is None else " (right)" if report.grade else f" ({report.grade.code})"
    return (
        f"{verdict}; {counts}, {report.coverage:.0%} of claims decided; "
        f"{answer_text}{grade_text}; score {report.score:.2f}"
    )


def render_report(report: ReportData, source: str = "") -> str:
    """Return the diagnostics and summary of `report`. `source` identifies the solution when there are several."""
    prefix = source and f"{source}, "
    lines: list[str] = []
    for step_number, step in enumerate(report.steps, 1):
        for check in step.checks:
            if check.refuted or check.code in NOTE_CODES:
                lines += _iter_diagnostic_lines(
                    "error" if check.refuted else "note", f"{prefix}step {step_number}", check, step
                )
    if (suspicion_text := describe_suspicion(report)) and report.suspect is not None:
        lines += [
            f"suspicion: {prefix}step {report.suspect + 1}",
            f"  {report.steps[report.suspect].text[:_MAX_EXCERPT_CHARS]}",
            f"  {suspicion_text}",
        ]
    if report.opinion and report.opinion.failure:
        lines.append(f"note: {prefix}the judge failed: {report.opinion.failure}")
    for finding in report.audit:
        if not finding.check:
            lines += _iter_diagnostic_lines(
                "error" if finding.check.refuted else "note", f"{prefix}CoMAT {finding.stage}", finding.check
            )
    if report.grade is not None and not report.grade:
        lines += _iter_diagnostic_lines(
            "error" if report.grade.refuted else "note", f"{prefix}final answer", report.grade
        )
    return "\n".join(map(replace_unprintable, [*lines, f"{source and f'{source}: '}{format_report_summary(report)}"]))


def format_exercise_summary(exercises: Sequence[tuple[str, ReportData]]) -> str:
    """Return the last line for a page of `exercises`: which have an error, which have none, and which are unchecked."""
    groups: dict[str, list[str]] = {"an error in": [], "no error found in": [], "nothing checked in": []}
    for label, report in exercises:
        outcome = "an error in" if report.refuted else "no error found in" if report.coverage else "nothing checked in"
        groups[outcome].append(label or "the page")
    return "; ".join(f"{outcome} {', '.join(labels)}" for outcome, labels in groups.items() if labels)
