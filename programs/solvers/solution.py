"""The result type of the built-in programs, and its construction from model output."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import dspy

from symverify.algebra.tree_summary import get_symbol_name
from symverify.comat.solver import solve_goal
from symverify.evaluation.answer_status import determine_answer_status
from symverify.extraction.comat import Formalisation, parse_formalisation
from symverify.pipeline.report import Report
from symverify.pipeline.verification import verify
from symverify.syntax.nodes import Word

from ..adapters.sections import STAGE_BY_FIELD, format_sections, get_heading
from ..signatures import CONVERSION_SECTIONS, SECTION_NAMES

_DEFINITION_WITH_VALUE = re.compile(
    r"^\W*(\w+): (?:\D*[(=:] ?)?\$?(\d[\d./]*%?)(?!.* (?:times|than) )[a-z ]*\)?$", re.MULTILINE
)
"""A definition that includes a value: "jars: the jars (6)", or "week: 7 days"."""
_NUMERIC_ASSIGNMENT = re.compile(r"^\W*\w+ ?= ?\$?-?[\d./]+%?[a-z ()]*$", re.MULTILINE)


class Solution(dspy.Prediction):
    """A program's answer, with its response text and the verifier's report."""

    answer: str | None
    """The final answer, or the option letter for multiple choice. None if there is no answer."""
    response: str
    """The full text that was verified."""
    report: Report
    status: str
    """One of "refuted", "verified" (against the task or other samples' formalisations) and "unverified"."""
    risk: float
    """The estimated probability that at least one step is wrong."""
    parsed: bool
    """Whether every section is present, every rule and fact is a formula, and the goal names its unknown."""
    unparsed: str
    """The reason that `parsed` is false, or ""."""
    sections: dict[str, str]
    formalisation: Formalisation | None
    truncated: bool
    cut_off: str
    """The truncation reason, such as "length", "content_filter" or "abort", or "" for a complete reply."""
    samples: list[str]
    """All the responses that this one was selected from."""
    routing: list[dict[str, Any]]
    """For a MetaMath model, each `line` with the routing `weights` of its modules."""
    guessed: bool
    """Whether a MetaMath model's derivation matched no option, so that the nearest one was selected."""


def build_formalisation(sections: Mapping[str, str]) -> Formalisation | None:
    """Return the formalisation parsed from `sections`, or None if all the conversion sections are empty."""
    if not any(sections.get(step) for step in CONVERSION_SECTIONS):
        return None
    return parse_formalisation({STAGE_BY_FIELD.get(name, name): text for name, text in sections.items() if text})


def build_solver_formalisation(sections: Mapping[str, str]) -> Formalisation | None:
    """Return the formalisation of `sections` for the solver, or None if all the conversion sections are empty.

    If the goal is otherwise undetermined, values that appear only in definitions are added as facts. The built-in demo
    writes values in its definitions too.
    """
    conversion_sections = {step: sections.get(step, "") for step in CONVERSION_SECTIONS}
    assigned_names = set(re.findall(r"(\w+) *=", f"{conversion_sections['rules']}\n{conversion_sections['facts']}"))
    implicit_facts = (
        f"{name} = {value}"
        for name, value in _DEFINITION_WITH_VALUE.findall(conversion_sections["definitions"])
        if name not in assigned_names
    )
    extended_formalisation = build_formalisation(
        conversion_sections | {"facts": "\n".join([conversion_sections["facts"], *implicit_facts])}
    )
    base_formalisation = build_formalisation(conversion_sections)
    return (
        base_formalisation if base_formalisation is None or solve_goal(base_formalisation) else extended_formalisation
    )


def solve_conversion(sections: Mapping[str, str]) -> dict[str, str] | None:
    """Return `reasoning` and `answer` solved from the conversion alone, or None if its goal is undetermined."""
    formalisation = build_solver_formalisation(sections)
    if not (formalisation and formalisation.goal and (value := solve_goal(formalisation))):
        return None
    target = formalisation.goal.target
    name = get_symbol_name(target).replace(" ", "_") if isinstance(target, Word) else target
    return {"reasoning": f"Solving gives: {name} = {value}", "answer": value}


def build_solution(
    question: str,
    options: Mapping[str, str],
    outputs: Mapping[str, Any],
    option_letter: str | None = None,
    answer_field_only: bool = False,
) -> Solution:
    """Verify the stage `outputs` and return them as a `Solution`.

    `option_letter` is the option that the answer was matched to. If `answer_field_only` is true, no answer is extracted
    from the reasoning.
    """
    sections = {name: outputs[name] for name in SECTION_NAMES if name in outputs}
    thinking_text, truncation_reason = outputs.get("thinking", ""), outputs.get("cut_off", "")
    answer_override = {"answer": f"\\boxed{{{option_letter}}}"} if option_letter else {}
    response = _format_response(sections | answer_override, thinking_text, answer_field_only or bool(truncation_reason))
    if "reasoning" in sections:
        sections["reasoning"] = sections["reasoning"] or thinking_text
    report = verify(response, question, options=options or None, check_thinking=True)
    formalisation = build_formalisation(sections)
    if "answer" in sections and not truncation_reason:  # the reasoning may end with the answer, without a heading
        sections["answer"] = sections["answer"] or report.answer or ""
    format_errors = [
        message for _, message in iter_format_errors(sections, formalisation, report.answer, truncation_reason)
    ]
    is_parsed = not format_errors
    return Solution(
        answer=report.answer,
        response=response,
        report=report,
        status=determine_answer_status(report),
        risk=report.risk,
        parsed=is_parsed,
        unparsed=format_errors[0] if format_errors else "",
        sections=sections,
        formalisation=formalisation,
        truncated=bool(truncation_reason),
        cut_off=truncation_reason,
        samples=outputs.get("samples") or [response],
        routing=outputs.get("routing") or [],
        guessed=bool(outputs.get("guessed")),
    )


def _format_response(sections: dict[str, str], thinking_text: str, answer_field_only: bool) -> str:
    """Return the text to verify.

    If `answer_field_only` is true and the answer is empty, the text starts with an unclosed <think> tag, so that no
    answer is extracted from the reasoning.
    """
    hide_reasoning = answer_field_only and not sections.get("answer")
    tagged_thinking = f"<think>\n{thinking_text}\n</think>" if thinking_text and not hide_reasoning else thinking_text
    reasoning = f"{tagged_thinking}\n{sections.get('reasoning', '')}".strip()
    return "<think>\n" * hide_reasoning + format_sections(sections | {"reasoning": reasoning}, SECTION_NAMES)


def iter_format_errors(
    sections: Mapping[str, str], formalisation: Formalisation | None, answer: str | None, truncation_reason: str
) -> Iterator[tuple[str, str]]:
    """Yield (section, message) for each format error in a reply. Text after a colon in a message is reply-specific."""
    if truncation_reason:
        yield next(iter(sections)), "the reply was cut off"
    missing_sections = [name for name, text in sections.items() if not text]
    inline_fact = _NUMERIC_ASSIGNMENT.search(sections.get("rules", "")) or _DEFINITION_WITH_VALUE.search(
        sections.get("definitions", "")
    )
    if "facts" in missing_sections and inline_fact:
        missing_sections.remove("facts")
    yield from ((name, f"the {get_heading(name)} section is missing") for name in missing_sections)
    if formalisation:
        for name, entries in (("rules", formalisation.rules), ("facts", formalisation.facts)):
            unparsed_lines = (entry.text[:100] for entry in entries if not entry.formulas)
            yield from ((name, f"a line of the {name} is not a formula: “{text}”") for text in unparsed_lines)
        if formalisation.goal and formalisation.goal.target is None:
            yield "goal", f"the goal names no unknown: “{formalisation.goal.text[:100]}”"
    if answer is None and sections.get("answer", True):
        yield "answer", "the final answer commits to no single value"
