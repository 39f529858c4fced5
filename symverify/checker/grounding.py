"""Trace the numbers of a solution to their sources."""

import re
from collections.abc import Iterator, Sequence

from gmpy2 import mpq

from ..algebra.arithmetic import Value, format_value
from ..algebra.rounding import is_reduced_number
from ..algebra.tree_summary import get_free_symbols, summarize_tree
from ..extraction.claims import PROBLEM_STEP
from ..extraction.discourse import PROSE_CONCLUSION
from ..extraction.document import Document
from ..extraction.numbers import NUMERAL, find_numbers, find_numeral_values, get_allowed_numbers, get_percentage_forms
from ..syntax import nodes as n
from ..syntax.numerals import parse_numeral_value
from ..verdicts import Check, Code
from .results import AnalysisResult

_NUMBERING = re.compile(r"(?im)(?:step|equation|case|part|eq\.) ?\(?\d|^[ #*]*\(?\d\d?[.)] |\(\d\d?\)")
_TRIVIAL_NUMBERS = frozenset(map(mpq, (0, 1)))


def get_numeral_values(node: n.Node) -> set[Value]:
    """Return the values of the integer and decimal numerals in `node`."""
    return {parse_numeral_value(text) for text in summarize_tree(node).numerals if text.replace(".", "").isdigit()}


def find_ungrounded_numbers(
    problem: str, results: Sequence[AnalysisResult], checks: Sequence[Check]
) -> Iterator[tuple[int, Check]]:
    """Yield (step index, note) for each calculation with a number from neither `problem` nor an earlier relation."""
    allowed_numbers = get_allowed_numbers(find_numbers(problem))
    for result, check in zip(results, checks, strict=True) if problem.strip() else ():
        if (relation := result.relation) is None or relation.operator not in "=≈≡":
            continue
        is_calculation = (
            not get_free_symbols(relation.left) and not is_reduced_number(relation.left) and not relation.definitions
        )
        if ungrounded_numbers := sorted(get_numeral_values(relation.left) - allowed_numbers) if is_calculation else []:
            reason = f"{format_value(ungrounded_numbers[0])} comes from neither the problem nor the working"
            yield result.claim.step, Check(Code.UNGROUNDED, reason, check.span)
        if check or result.conflicts or get_free_symbols(relation.right):
            outputs = get_numeral_values(relation.right)
            allowed_numbers |= get_allowed_numbers(outputs) if is_reduced_number(relation.right) else outputs
        allowed_numbers.update(ungrounded_numbers)


def find_unsupported_prose(document: Document, results: Sequence[AnalysisResult]) -> Iterator[tuple[int, Check]]:
    """Yield (step index, check) for a new number or a conclusion that a step with claims states only in prose."""
    claim_spans: dict[int, set[n.Span]] = {}  # the relations of a chain share one span
    for result in results:
        claim_spans.setdefault(result.claim.step, set()).add(result.claim.span)
    seen_numbers = set(_TRIVIAL_NUMBERS)
    for step, text in document.step_texts.items():
        step_numbers = find_numbers(text) if step == PROBLEM_STEP else find_numeral_values(text)
        if (
            step in claim_spans
            and (new_numbers := step_numbers - seen_numbers)
            and (
                new_numbers := new_numbers
                - find_numeral_values(" ".join(text[slice(*span)] for span in claim_spans[step]))
            )
        ):
            for numeral in NUMERAL.finditer(text):
                start, end = numeral.span()
                if new_numbers & find_numeral_values(numeral[0]) and not _NUMBERING.search(
                    text, max(0, start - 12), end + 2
                ):
                    yield step, Check(Code.ASSUMED, f"no calculation is shown for {numeral[0]}", (start, end))
                    break
        for conclusion_match in PROSE_CONCLUSION.finditer(text) if step in claim_spans else ():
            if not any(
                start < conclusion_match.end() and conclusion_match.start() < end for start, end in claim_spans[step]
            ):
                yield step, Check(Code.ASSUMED, "it is argued in words", conclusion_match.span())
                break
        seen_numbers |= (
            step_numbers
            if step != PROBLEM_STEP
            else step_numbers | {form for value in step_numbers for form in get_percentage_forms(value)}
        )
