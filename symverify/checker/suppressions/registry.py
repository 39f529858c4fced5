"""The registry of suppression rules. A rule that applies makes the verdict `UNKNOWN`, never `VALID`."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ...algebra.arithmetic import Value
from ...algebra.budget import Budget, EvaluationError, OutOfBudgetError
from ...algebra.tree_summary import summarize_tree
from ...extraction import notation_variants
from ...extraction.claims import PROBLEM_STEP, Claim
from ...extraction.document import Document
from ...syntax import nodes as n
from ...syntax.numerals import is_terminating_decimal, parse_numeral_value
from ...verdicts import Check, Code
from ..analyzer import ClaimAnalyzer
from ..results import AnalysisResult, Conflict, ConflictKind
from ..symbol_table import DocumentSymbolTable
from . import boundary_rules, notation_rules, rounding_rules, unit_rules
from .context import ConflictContext

_DECIMAL = re.compile(r"[0-9]{0,50}\.[0-9]{1,50}")


class SuppressionRule(NamedTuple):
    """A predicate on a conflict, with the code and reason to report if it is true."""

    code: Code
    reason: str
    predicate: Callable[[ConflictContext], bool]


SUPPRESSION_RULES = (
    SuppressionRule(
        Code.PARTLY_READ, "the words before it are part of the calculation", boundary_rules.has_incomplete_left_side
    ),
    SuppressionRule(
        Code.PARTLY_READ, "the words after it are part of the calculation", boundary_rules.has_incomplete_right_side
    ),
    SuppressionRule(Code.PARTLY_READ, "two terms do not fix the pattern", boundary_rules.has_ambiguous_ellipsis),
    SuppressionRule(
        Code.APPROXIMATE, "it may use a rounded rate between two systems of units", unit_rules.is_approximate_conversion
    ),
    SuppressionRule(
        Code.APPROXIMATE, "rounding on the way may account for the difference", rounding_rules.is_rounding_error
    ),
    SuppressionRule(Code.APPROXIMATE, "the text calls for a whole number", rounding_rules.is_rounded_to_integer),
    SuppressionRule(Code.APPROXIMATE, "the text calls it rough", rounding_rules.is_declared_approximate),
    SuppressionRule(
        Code.OTHER_READING, "in code, these signs have meanings of their own", boundary_rules.is_in_source_code
    ),
    SuppressionRule(
        Code.OTHER_READING, "its marks may not mean what they usually do", boundary_rules.has_ambiguous_notation
    ),
    SuppressionRule(
        Code.OTHER_READING, "the left side may be a label, and not a value", boundary_rules.has_label_on_lhs
    ),
    SuppressionRule(Code.OTHER_READING, "the equals sign may carry a running result", boundary_rules.is_running_total),
    SuppressionRule(
        Code.OTHER_READING,
        "it holds in another reading of its fractions, sums, percentages, angles or logarithms",
        notation_rules.holds_under_other_interpretation,
    ),
    SuppressionRule(Code.OTHER_READING, "each ± may be chosen by itself", notation_rules.has_independent_signs),
    SuppressionRule(
        Code.OTHER_READING,
        "an exponent or a root may reach further than its brackets show",
        notation_rules.has_ambiguous_scope,
    ),
    SuppressionRule(Code.OTHER_READING, "two capitals may name one segment", notation_rules.has_segment_name),
    SuppressionRule(
        Code.OTHER_READING, "the angles may differ by whole turns, or by a branch", notation_rules.is_equivalent_angle
    ),
    SuppressionRule(
        Code.OTHER_READING,
        "it may hold in the arithmetic that the text is using",
        notation_rules.holds_in_other_arithmetic,
    ),
    SuppressionRule(Code.OTHER_READING, "single letters may be units", unit_rules.has_unit_symbols),
    SuppressionRule(Code.OTHER_READING, "the units may account for the difference", unit_rules.may_hold_in_other_units),
    SuppressionRule(Code.OTHER_READING, "it holds for some range of its letters", notation_rules.holds_on_subdomain),
)


class ConflictSuppressor:
    """Apply the suppression rules, then repeat the analysis under each notation variant."""

    def __init__(self, document: Document) -> None:
        self._document = document
        # Both process whole steps, so they must not run again for each claim of a step.
        self._apply_notation_variants = cache(_apply_notation_variants)
        self._compute_claim_outcomes = cache(_compute_claim_outcomes)
        self._rounded_values: set[Value] = set()
        """The decimals that the solution has rounded so far."""

    def record_rounding(self, result: AnalysisResult, check: Check) -> None:
        """Record the decimals that `result` rounds. Any decimal of a claim whose check failed may be rounded."""
        relation = result.relation
        if check.code is Code.INTERNAL_ERROR:
            numerals: Iterable[str] = _DECIMAL.findall(self._document.step_texts[result.claim.step], *result.span)
        elif relation and (relation.operator == "≈" or check.code in (Code.ROUNDED, Code.APPROXIMATE)):
            numerals = filter(is_terminating_decimal, summarize_tree(relation.right).numerals)
        else:
            return
        self._rounded_values.update(map(parse_numeral_value, numerals))

    def find_suppression(self, conflict: Conflict, claim: Claim, span: n.Span) -> Check | None:
        """Return the check of the first rule or notation variant that may explain `conflict`, or None."""
        if conflict.relation is None:
            return None
        context = ConflictContext(conflict, claim, span, self._document, self._rounded_values)
        for code, reason, predicate in SUPPRESSION_RULES:
            try:
                with Budget(), suppress(EvaluationError):
                    if predicate(context):
                        return Check(code, reason)
            except OutOfBudgetError as error:  # a rule that did not finish may still apply
                return error.to_check()
            except EvaluationError:
                continue
        return self._check_notation_variants(conflict, claim, span)

    def _check_notation_variants(self, conflict: Conflict, claim: Claim, span: n.Span) -> Check | None:
        """Return a check if `conflict` disappears when its steps are analysed again under a notation variant."""
        source_texts = self._document.source_texts
        previous_steps = {premise.claim.step for premise in conflict.premises} | {claim.step - 1}
        steps = sorted(step for step in previous_steps | {claim.step} if step in source_texts and step != PROBLEM_STEP)
        texts = (source_texts[PROBLEM_STEP], *(source_texts[step] for step in steps))
        variant_texts = zip(*map(self._apply_notation_variants, texts), strict=True)
        for variant, normalized_texts in zip(notation_variants.NOTATION_VARIANTS, variant_texts, strict=True):
            if normalized_texts == texts or not self._document.has_match(variant.required_pattern):
                continue
            if isinstance(outcomes := self._compute_claim_outcomes(*normalized_texts), Check):
                return outcomes
            boundaries = [(steps.index(claim.step), side, offset) for side, offset in enumerate(span)]
            claim_outcomes = [outcomes[boundary] for boundary in boundaries if boundary in outcomes]
            if any(claim_outcomes) or (variant.is_strong_evidence and None not in claim_outcomes):
                return Check(Code.OTHER_READING, variant.reason)
        return None


def _apply_notation_variants(text: str) -> tuple[str, ...]:
    return tuple(variant.normalize_text(text) for variant in notation_variants.NOTATION_VARIANTS)


def _compute_claim_outcomes(problem: str, *steps: str) -> dict[tuple[int, int, int], bool | None] | Check:
    """Map each claim boundary (step, side, offset) to whether the claim is confirmed, or to None if it has a conflict.

    Return the `internal-error` check instead if a rule raised, because the outcomes are then incomplete.
    """
    document = Document(steps, problem)
    with ClaimAnalyzer(document, DocumentSymbolTable(document)) as analyzer:
        outcomes = {
            (result.claim.step, side, offset): None
            if any(conflict.kind is not ConflictKind.CONTRADICTS_UNRELATED_FACTS for conflict in result.conflicts)
            else bool(result.check)
            for result in analyzer.analyze_claims()
            for side, offset in enumerate(result.span)
        }
    return outcomes if analyzer.failure is None else analyzer.failure
