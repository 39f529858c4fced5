"""Join a problem and its steps into one text, and extract the claims in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate, islice

from ..guard import call_guarded
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..syntax.parser import parse
from ..syntax.vocabulary import normalize_characters
from ..verdicts import Check
from . import discourse
from .claims import PROBLEM_STEP, Claim, mark_list_items, merge_alternatives, split_claim
from .code_spans import CodeSpan, find_code_spans, is_source_code
from .discourse import DiscourseRole
from .formula_boundaries import is_phrase_operand
from .formulas import Formula, find_formulas, preprocess_text
from .prose_facts import find_prose_facts

_PARSE_CACHE_SIZE = 256  # solutions often repeat a formula
_MAX_PRECEDING_TEXT_CHARS = 1000
_RELATION = re.compile(r"[=<>≈≤≥≠≡∈∣]|equals|\\(?:leq?|geq?|[lg]t|neq?|approx|equiv|in|n?mid|[lg]eqslant)(?![a-z])")
_FUNCTION_APPLICATION = re.compile(r"(?<![a-zA-Z\\])([a-zA-Z])(?:\\left)?\(\s*[a-z]\s*(?:\\right)?\)")
_ROW_BREAK_OR_ENVIRONMENT = re.compile(r"\\\\|\\(begin|end)\{(?:[a-zA-Z]?matrix|cases|array)\}")
_CONTINUATION = re.compile(r"[\s&]*(?:=|≈|\\approx)")
_WRAPPED_ROW_BREAK = re.compile(
    r"\\\\(?:[\s&]|\\q?quad|\\phantom\{=?\})*+(?=(?:[-+]|\\times|\\cdot|\\div)[^=<>]{0,500}?(?:\\\\|\\end|$))"
)
_ASYMPTOTE_BLOCK = re.compile(r"\[asy\](?:(?!\[/?asy\]).)*+\[/asy\]", re.DOTALL)
_REMAINDER = re.compile(r"[\s,.(]*(?:with )?(?:a )?remainder(?: of)?\s+(\d{1,30})(?![.,]?\d|\s*[-+/^])")
_EVALUATION_BAR = re.compile(r"(\\left\.|(?<==) )([^=|]{1,300}?)(\\(?:right|[Bb]igg?r?)\|)(?=_)")
_UNIVERSAL_PREFIX = re.compile(r"(?i)(?:\bidentity|for (?:all|every|any) (?:real (?:numbers? )?)?\s*[a-z])[\s,:]*$")
_CONDITION_SUFFIX = re.compile(r"[\s,(]*(?:for|if|when|whenever|where|at|provided|only|unless)\b")
_SUBJECT_SUFFIX = re.compile(r" +(?:(?:also|must|will|would) )?(?:has|have)\b")  # "x^2 = 4 has two roots"
_UNIVERSAL_SUFFIX = re.compile(r"[\s,(]*for (?:all|every|any) (?:real (?:numbers? )?)?\s*[a-z]\s*(?:[.;)]|$)")


class Document:
    """A problem and its steps. Offsets match the original text, and claims do not depend on step boundaries."""

    def __init__(self, steps: Sequence[str], problem: str = "", first_step_number: int = 0) -> None:
        """Preprocess `problem` and `steps`, numbering the steps from `first_step_number`."""
        self.source_texts = {
            PROBLEM_STEP: normalize_characters(problem),
            **dict(enumerate(map(normalize_characters, steps), first_step_number)),
        }
        self._preprocessed_steps = {
            step: preprocess_text(text) for step, text in _blank_asymptote_blocks(self.source_texts).items()
        }
        self.step_texts = {step: preprocessed[0] for step, preprocessed in self._preprocessed_steps.items()}
        padded_lengths = [len(text) + (3 if step == PROBLEM_STEP else 1) for step, text in self.step_texts.items()]
        self.step_offsets = dict(zip(self.step_texts, accumulate(padded_lengths, initial=0), strict=False))
        """The offset of each step in `full_text`."""
        self.problem, *solution_texts = self.step_texts.values()
        self.full_text = self.problem + " .\n" + "\n".join(solution_texts)
        self.function_names = frozenset(_FUNCTION_APPLICATION.findall(self.full_text))
        self.parse = lru_cache(_PARSE_CACHE_SIZE)(partial(parse, functions=self.function_names))
        self._has_match_by_pattern: dict[str, bool] = {}

    def has_match(self, pattern: str) -> bool:
        """Return whether the regular expression `pattern` matches in `full_text`. Cached, so it may run per claim."""
        if pattern not in self._has_match_by_pattern:
            self._has_match_by_pattern[pattern] = re.search(pattern, self.full_text) is not None
        return self._has_match_by_pattern[pattern]

    def iter_claims(self) -> Iterator[Claim]:
        """Yield the claims of the problem and then of each step, ordered by end offset."""
        step_formulas = [
            (step, formula)
            for step, preprocessed in self._preprocessed_steps.items()
            for formula in find_formulas(*preprocessed[:2])
        ]
        claims_by_step: dict[int, list[Claim]] = {step: [] for step in self.step_texts}
        previous_end, equals_previous = 0, False
        for (step, formula), next_entry in zip(step_formulas, [*step_formulas[1:], None], strict=False):
            start, end = self.step_offsets[step] + formula.start, self.step_offsets[step] + formula.end
            min_offset = 0 if step == PROBLEM_STEP else len(self.problem) + 3
            preceding_text = self.full_text[max(previous_end, min_offset, start - _MAX_PRECEDING_TEXT_CHARS) : start]
            equals_next = is_continued = False
            if next_entry:
                is_continued = bool(_CONTINUATION.match(next_entry[1].source))
                separating_text = self.full_text[end : self.step_offsets[next_entry[0]] + next_entry[1].start]
                equals_next = discourse.is_equated_in_prose(preceding_text, separating_text) and not is_phrase_operand(
                    preceding_text
                )
            if _RELATION.search(formula.source) or formula.is_display or is_continued or equals_next or equals_previous:
                role = (
                    DiscourseRole.EQUATED
                    if equals_previous
                    else discourse.infer_discourse_role(preceding_text, formula.is_display)
                )
                claims_by_step[step] += self._parse_claims_guarded(step, formula, preceding_text, role)
                previous_end = end
            equals_previous = equals_next
        marked_claims = iter(mark_list_items([claim for claims in claims_by_step.values() for claim in claims]))
        for step, (text, _, annotations) in self._preprocessed_steps.items():
            claims = merge_alternatives(list(islice(marked_claims, len(claims_by_step[step]))))
            claims += [
                claim
                for annotation in annotations
                for claim in self._parse_claims_guarded(step, annotation, "", DiscourseRole.NO_CUE)
            ]
            claims += _extract_claims(step, (0, len(text)), partial(self._extract_prose_facts, step))
            yield from sorted(claims, key=lambda claim: claim.span[1])

    def get_sentence_prefix(self, step: int, offset: int) -> str:
        """Return the text from the start of the sentence at `offset` of `step` up to `offset`."""
        return discourse.get_sentence_prefix(self.full_text, self.step_offsets[step] + offset)

    def get_following_sentences(self, step: int, offset: int) -> list[str]:
        """Return the rest of the sentence at `offset` of `step`, followed by the next few sentences."""
        start = self.step_offsets[step] + offset
        is_sentence_ended = self.full_text[start - 1] == "."  # display math may include the period
        return [""] * is_sentence_ended + discourse.SENTENCE_END.split(self.full_text[start : start + 800])

    def is_question(self, step: int, end: int) -> bool:
        """Return whether the claim that ends at offset `end` of `step` is a question or a quiz statement."""
        return self.step_texts[step][end : end + 4].lstrip(" ,").startswith("?") or self._is_quiz

    @cached_property
    def _is_quiz(self) -> bool:
        """Whether the problem or a heading lists statements to evaluate, which the writer does not assert."""
        return bool(discourse.QUIZ_CUE.search(self.problem) or discourse.QUIZ_CUE.match(self.full_text[3:100].lstrip()))

    def is_code(self, step: int, span: n.Span) -> bool:
        """Return whether the formula at `span` of `step` is quoted source code."""
        return is_source_code(self.source_texts[step], span, self._code_spans[step])

    @cached_property
    def _code_spans(self) -> dict[int, list[CodeSpan]]:
        return find_code_spans(self.source_texts)

    def _extract_prose_facts(self, step: int) -> list[Claim]:
        return [
            Claim(step, span, node, 0, is_from_prose=True)
            for span, node in find_prose_facts(*self._preprocessed_steps[step][:2])
        ]

    def _parse_claims_guarded(
        self, step: int, formula: Formula, preceding_text: str, role: DiscourseRole
    ) -> list[Claim]:
        return _extract_claims(
            step, (formula.start, formula.end), partial(self._parse_claims, step, formula, preceding_text, role)
        )

    def _parse_claims(self, step: int, formula: Formula, preceding_text: str, role: DiscourseRole) -> list[Claim]:
        """Return the claims of `formula`. If it does not parse as a unit, parse each of its rows separately."""
        source = formula.source
        if "\\\\" in source and not re.search("matrix|cases|array", source):
            source = _WRAPPED_ROW_BREAK.sub(lambda match: " " * len(match[0]), source)
        if "|_" in source:
            source = _EVALUATION_BAR.sub(
                lambda bar_match: f"{'[':>{len(bar_match[1])}}{bar_match[2]}{']':>{len(bar_match[3])}}", source
            )
        span = (formula.start + len(source) - len(source.lstrip()), formula.start + len(source.rstrip()))
        try:
            node: n.Node | ParseError = self.parse(source, words=formula.word_spans)
        except ParseError as error:
            first_row, *later_rows = _split_rows(replace(formula, source=source))
            if later_rows:
                later_claims = [
                    claim for row in later_rows for claim in self._parse_claims(step, row, "", DiscourseRole.NO_CONTEXT)
                ]
                return self._parse_claims(step, first_row, preceding_text, role) + later_claims
            node = error.with_traceback(None)
        text = self.step_texts[step]
        node = _attach_remainder(node, text, span[1])
        role = DiscourseRole.REWRITTEN if role is DiscourseRole.EQUATED and isinstance(node, n.Statement) else role
        if (
            text[span[1] : span[1] + 1 + 2 * formula.is_delimited].strip()[:1] == ":"
            and role is not DiscourseRole.DEFINITION
            and not formula.is_display
        ):
            role = DiscourseRole.HYPOTHESIS  # "n = 5: ..." introduces a case
        elif role not in discourse.UNASSERTED_ROLES and _SUBJECT_SUFFIX.match(text, span[1]):
            role = DiscourseRole.CITED
        is_conditional = bool(_CONDITION_SUFFIX.match(text, span[1]))
        is_universal = is_conditional and bool(_UNIVERSAL_SUFFIX.match(text, span[1]))
        flags = (
            formula.is_delimited,
            formula.is_display,
            is_conditional and not is_universal,
            is_universal or bool(_UNIVERSAL_PREFIX.search(preceding_text[-40:])),
        )
        claim = Claim(step, span, node, formula.start, role, preceding_text, *flags)
        if isinstance(node, ParseError):
            return [replace(claim, has_relation=bool(_RELATION.search(source)))]
        return list(split_claim(claim, source))


def _extract_claims(step: int, span: n.Span, extract: Callable[[], list[Claim]]) -> list[Claim]:
    """Return `extract()`, or one failed claim that covers `span` of `step` if it raises."""
    result = call_guarded("reading a claim", extract)
    if isinstance(result, Check):
        return [Claim(step, span, ParseError(result.reason, 0), 0, failure=result)]
    return result


def _blank_asymptote_blocks(steps: dict[int, str]) -> dict[int, str]:
    """Return `steps` with the source of each Asymptote figure replaced by spaces, even if it spans several steps."""
    full_text = "".join(steps.values())
    if "[asy]" not in full_text:
        return steps
    full_text, step_ends = (
        _ASYMPTOTE_BLOCK.sub(lambda match: " " * len(match[0]), full_text),
        accumulate(map(len, steps.values())),
    )
    return {step: full_text[end - len(text) : end] for (step, text), end in zip(steps.items(), step_ends, strict=True)}


def _attach_remainder(node: n.Node | ParseError, text: str, end: int) -> n.Node | ParseError:
    """Combine a `node` such as "770 ÷ 333 = 2" with the "with a remainder of 104" at offset `end` of `text`."""
    match node:
        case n.Relation((*_, n.Quotient(), n.Number() as integer_quotient), signs) if (
            remainder_match := _REMAINDER.match(text, end)
        ):
            result = n.set_source_info(
                n.Call("remainder", (integer_quotient, n.Number(remainder_match[1]))), span=integer_quotient.span
            )
            return n.set_source_info(n.Relation((*node.operands[:-1], result), signs), span=node.span)
    return node


def _split_rows(formula: Formula) -> list[Formula]:
    """Return the rows of an aligned block, so that a parse error in one row does not affect the others."""
    break_offsets, depth = [-2], 0
    for match in _ROW_BREAK_OR_ENVIRONMENT.finditer(formula.source):
        depth += {"begin": 1, "end": -1}.get(match[1], 0)
        if match[0] == "\\\\" and not depth:
            break_offsets.append(match.start())
    row_bounds = zip(break_offsets, [*break_offsets[1:], len(formula.source)], strict=True)
    return [
        replace(
            formula,
            start=formula.start + row_break + 2,
            source=formula.source[row_break + 2 : next_row_break],
            word_spans=(),
        )
        for row_break, next_row_break in row_bounds
    ]
