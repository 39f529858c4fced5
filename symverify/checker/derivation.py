"""Check the steps of one derivation and its final answer."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..algebra.budget import Budget, EvaluationError
from ..algebra.tree_summary import contains_kind, summarize_tree
from ..extraction.answer.markers import Answer
from ..extraction.claims import Claim
from ..extraction.document import Document
from ..extraction.multiple_choice import Options, map_options_by_letter, parse_option_letter
from ..grading.grader import parse_answer
from ..guard import Guard
from ..limits import SOLUTION_BASE_OPERATIONS, SOLUTION_OPERATIONS_PER_CHAR
from ..report_data import Finding, Step
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..syntax.nodes import Span
from ..verdicts import Check, Code
from .analyzer import ClaimAnalyzer
from .checked_work import has_checked_work
from .final_answer import (
    check_answer_against_derivation,
    check_answer_against_task,
    check_count_plausibility,
    is_task_decisive,
)
from .grounding import find_ungrounded_numbers, find_unsupported_prose
from .policy import VerdictPolicy
from .scoring import compute_score
from .sensitivity import SensitivityAnalysis
from .symbol_table import DocumentSymbolTable

STEP_SEPARATOR = "\n\n"


def make_solution_budget(text: str) -> Budget:
    """Return the work budget for checking `text`, which is linear in its length."""
    return Budget(SOLUTION_BASE_OPERATIONS + SOLUTION_OPERATIONS_PER_CHAR * len(text))


class DerivationResult(NamedTuple):
    """The checked steps of a derivation, and the other inputs of its score."""

    steps: tuple[Step, ...]
    support: float | None
    """The value of `Report.support`, or None if no confirmed derivation leads to the answer."""
    solved: bool | None
    is_correct: bool | None
    """`solved` as the score uses it: False also for an answer that evades a decisive task."""
    has_checked_work: bool
    has_answer: bool
    """False also for a reply without mathematics, such as "I give up", which is extracted as a bare answer."""

    def compute_score(self, audit: Sequence[Finding], grade: Check | None) -> float:
        """Return `Report.score`. `grade` takes precedence over the result of the problem's own task."""
        is_correct = self.is_correct if grade is None else bool(grade)
        return compute_score(self.steps, audit, is_correct, self.has_checked_work, self.has_answer, self.support)


def check_steps(
    document: Document, source_texts: list[str], answer: Claim | None, problem: str, is_rewrite_chain: bool = False
) -> DerivationResult:
    """Return the checked steps of `document`, whose final answer is `answer`.

    `source_texts` are the steps before normalisation, `problem` is the text that their numbers should come from, and
    `is_rewrite_chain` is passed to `DocumentSymbolTable`.
    """
    with ClaimAnalyzer(document, DocumentSymbolTable(document, is_rewrite_chain)) as analyzer:
        return _check_derivation(analyzer, source_texts, answer, problem)


def _check_derivation(
    analyzer: ClaimAnalyzer, source_texts: list[str], answer: Claim | None, problem: str
) -> DerivationResult:
    document = analyzer.document
    step_results = analyzer.analyze_claims()
    answer_node = answer.node if answer and isinstance(answer.node, n.Node) else None
    task_result = check_answer_against_task(analyzer, step_results, answer)
    answer_result = task_result or check_answer_against_derivation(analyzer, step_results, answer)
    results = [*step_results, answer_result] if answer_result else step_results
    checks = VerdictPolicy(document, results, answer_node).build_checks()
    indexed_checks = [(result.claim.step, check) for result, check in zip(results, checks, strict=True)]
    with Guard("tracing numbers to their sources"):
        indexed_checks += [
            *find_ungrounded_numbers(problem, step_results, checks[: len(step_results)]),
            *find_unsupported_prose(document, results),
        ]
    solved = None
    if task_result and (checks[-1].refuted or checks[-1].code in (Code.UNFINISHED, Code.PROVED)):
        solved = bool(checks[-1])
    support, has_work = None, False
    if answer and answer_node:
        indexed_checks += [
            (answer.step, note) for note in [check_count_plausibility(document.problem, answer)] if note is not None
        ]
        with Guard("tracing the answer to the problem"), suppress(EvaluationError), Budget():
            analysis = SensitivityAnalysis(problem, results)
            sources = analysis.trace_sources(answer_node)
            support = analysis.compute_proportion(sources)
            has_work = has_checked_work(analyzer, step_results, answer_node, sources)
        support = support if solved is None else float(solved)
    checks_by_step: dict[int, list[Check]] = {step_index: [] for step_index in list(document.step_texts)[1:]}
    for step_index, check in indexed_checks:
        is_duplicate = check.code is Code.FAILS_THE_PROBLEM and any(
            check.reason == previous.reason for previous in checks_by_step[step_index]
        )
        checks_by_step[step_index] += [] if is_duplicate else [check]
    steps = tuple(
        Step(text, tuple(step_checks)) for text, step_checks in zip(source_texts, checks_by_step.values(), strict=True)
    )
    evades_task = task_result is None and is_task_decisive(analyzer)
    has_answer = answer_node is not None and not (
        contains_kind(answer_node, n.Word) and not summarize_tree(answer_node).numerals
    )
    return DerivationResult(steps, support, solved, False if evades_task else solved, has_work, has_answer)


def make_answer_claim(
    answer: Answer | None, spans: list[Span], options: Options | None, problem: str, first_step_index: int = 0
) -> Claim | None:
    """Return `answer` as a claim of the step that contains it, or None without an answer or steps.

    `spans` are the spans of the steps, which are numbered from `first_step_index`. If `answer` is an option letter, the
    claim's node is the value of that option.
    """
    if answer is None or not spans:
        return None
    step_index = max(0, bisect_right(spans, answer.span[0], key=lambda span: span[0]) - 1)
    start, end = spans[step_index]
    span = max(answer.span[0] - start, 0), max(min(answer.span[1], end) - start, 0)
    letter_match = parse_option_letter(answer.text)
    try:
        node: n.Node | ParseError = parse_answer(
            map_options_by_letter(options, problem).get(letter_match[0], answer.text) if letter_match else answer.text
        )
    except ParseError as error:
        node = error.with_traceback(None)
    return Claim(first_step_index + step_index, span, node, 0, is_from_prose=True)


def find_text_spans(full_text: str, texts: Sequence[str], offset: int = 0) -> list[Span]:
    """Return the span of each of `texts` in `full_text`, searching from `offset`. A missing text gets an empty span."""
    spans, search_offset = [], offset
    for text in texts:
        start = full_text.find(text, search_offset)  # normalisation may have changed a step of a page
        spans.append((search_offset, search_offset) if start < 0 else (start, search_offset := start + len(text)))
    return spans


def locate_steps(steps: Sequence[Step], full_text: str) -> tuple[Step, ...]:
    """Return copies of `steps` with their spans in `full_text`."""
    spans = find_text_spans(full_text, [step.text for step in steps])
    return tuple(Step(step.text, step.checks, span, step.risk) for step, span in zip(steps, spans, strict=True))
