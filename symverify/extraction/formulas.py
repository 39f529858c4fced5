"""Find the formulas in a step, with or without delimiters."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from ..syntax.nodes import Span
from ..syntax.unit_names import UNITS
from ..syntax.vocabulary import normalize_characters
from .delimited_regions import MathRegion, blank_delimiters, find_math_regions
from .prose_tokenizer import ProseToken, TokenKind, tokenize_prose


@dataclass(frozen=True, slots=True)
class Formula:
    """The unparsed text of a formula and its start offset in a step."""

    start: int
    source: str
    """The text to parse. It has the same length as the original text."""
    word_spans: tuple[Span, ...] = ()
    """The spans of `source` to parse as words instead of products of variables."""
    is_delimited: bool = True
    is_display: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.source)


_CALCULATOR_ANNOTATION = re.compile(r"<<([^<>\n]*)>>")
_EMPHASIS = re.compile(r"(?<![\w)] )(?<![\w)])\*\*|\*\*(?![\w(-])(?! [\d(])|(?<=[a-zA-Z]{2} )\*\*|(?<=[a-z:]{2})\*\*|`")
_MARGIN_NOTE_PREFILTER = re.compile(r"[~|]| [(\[]| [Ee]q[n.\d]")
_MARGIN_NOTE = re.compile(
    r"""~~(?=\w)[^~\n]{1,200}~~
      | \|(?<=\s\|)\ ?[-+*/×÷:·]\ ?\(?-?[\d.]{1,9}[a-z]?\)?(?=[ \t\r]*$)
      | (?:\.{3}|…)(?<=\s...)\ ?\(\w{1,3}\)(?=[ \t\r]*$)
      | e(?<=\se)q(?:n|uation)?\.?\ ?\d(?=[ \t\r]*$)
      | [(\[](?<=\s.)(?:[*/×÷:]\ ?-?[\d.]{1,9}|(?:add|subtract|take|divide|multiply)\ [^()\[\]=\n]{1,40})[)\]]
        (?=[ \t\r]*$)""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_TABLE_ROW = re.compile(r"(?m)^\| .* \|[ \r]*$")
_CELL_SEPARATOR = re.compile(r"(?<![^ ])\|(?![^ \r])")
_MATH_ONLY_LINE = re.compile(
    r"(?m)^(?=[^\n]*[-+^(/])(?![-*] |\d+[.)] )(?:[-+*/×÷^() \d.²³√]|[a-z](?![a-z]{2})){3,300}+$"
)
_RELATION = re.compile(r"[=≈<>≤≥≠≡]|equals\b|\\approx")
_LINE_END = re.compile(r"\n(?![ \t]*[=≈])|$")
_OPERAND_KINDS = (TokenKind.NUMBER, TokenKind.SYMBOL, TokenKind.DELIMITED, TokenKind.GROUP)
_INFIX_KINDS = (TokenKind.OPERATOR, TokenKind.RELATION)
_CLAUSE_WORDS = frozenset(
    "so then thus hence therefore and or but which that is are was were be will would has have had get gets "
    "gives giving since because if when where while means we he she they it as let 所以 因此 为 是 则 得 即".split()
)
_MAX_UNIT_WORDS, _MAX_NAME_WORDS = 6, 10


def preprocess_text(text: str) -> tuple[str, list[MathRegion], list[Formula]]:
    """Return `text` with its markup blanked, its math regions, and its calculator annotations such as "<<2+3=5>>".

    Delimiters, emphasis, margin notes and annotations are replaced by spaces, so offsets are preserved.
    """
    text = normalize_characters(text)
    annotations = []
    if "<<" in text:
        annotations = [Formula(match.start(1), match[1]) for match in _CALCULATOR_ANNOTATION.finditer(text)]
        text = blank_calculator_annotations(text)
    if "| " in text:
        text = _TABLE_ROW.sub(lambda row_match: _CELL_SEPARATOR.sub(";", row_match[0]), text)
    regions = find_math_regions(text)
    text = blank_delimiters(text, regions)
    if _MARGIN_NOTE_PREFILTER.search(text):
        text = _blank_margin_notes(text, regions)
    return _EMPHASIS.sub(_blank_match, text) if "**" in text or "`" in text else text, regions, annotations


def _blank_margin_notes(text: str, regions: list[MathRegion]) -> str:
    """Blank struck-out text and margin notes, such as "| -3" and "(divide by 2)", outside `regions`."""
    region_ends = [region.end for region in regions]

    def blank_unless_delimited(match: re.Match[str]) -> str:
        index = bisect_right(region_ends, match.start())
        return match[0] if index < len(region_ends) and regions[index].start < match.end() else _blank_match(match)

    return _MARGIN_NOTE.sub(blank_unless_delimited, text)


def blank_calculator_annotations(text: str) -> str:
    """Return `text` with each calculator annotation, such as "<<2+3=5>>", replaced by spaces."""
    return _CALCULATOR_ANNOTATION.sub(_blank_match, text) if "<<" in text else text


def _blank_match(match: re.Match[str]) -> str:
    return " " * len(match[0])


def find_formulas(text: str, regions: list[MathRegion]) -> list[Formula]:
    """Return the formulas of `text`, in order. `text` and `regions` come from `preprocess_text`.

    An undelimited formula must contain a relation, except for math-only lines in a text that has no other formula.
    """
    formulas: list[Formula] = []
    region_starts = [region.start for region in regions]
    for start, end in _iter_relation_lines(text, regions, region_starts):
        line_regions = regions[bisect_left(region_starts, start) : bisect_left(region_starts, end)]
        formulas += _FormulaAssembler(text).iter_formulas(tokenize_prose(text, start, end, line_regions))
    has_math = bool(formulas or regions)
    formulas += [
        Formula(line_match.start(), line_match[0], (), False, True)
        for line_match in (() if has_math else _MATH_ONLY_LINE.finditer(text))
    ]
    formulas.sort(key=lambda formula: formula.start)
    formula_ends = [formula.end for formula in formulas]
    for region in regions:
        index = bisect_left(formula_ends, region.inner_end)
        source = text[region.inner_start : region.inner_end]
        if source.strip() and (index == len(formula_ends) or formulas[index].start > region.inner_start):
            formulas.append(Formula(region.inner_start, source, is_display=region.is_display))
    return sorted(formulas, key=lambda formula: formula.start)


def _iter_relation_lines(text: str, regions: list[MathRegion], region_starts: list[int]) -> Iterator[Span]:
    """Yield the span of each line that has an undelimited relation sign, extended to the bounds of `regions`."""

    def find_region_at(offset: int) -> MathRegion | None:
        index = bisect_left(region_starts, offset + 1) - 1
        return regions[index] if index >= 0 and offset < regions[index].end else None

    offset = previous_end = 0
    while relation_match := _RELATION.search(text, offset):
        if region := find_region_at(relation_match.start()):
            offset = region.end
            continue
        preceding_text = text[max(previous_end, relation_match.start() - 40) : relation_match.start()]
        start = max(
            previous_end,
            text.rfind("\n", previous_end, relation_match.start() - len(preceding_text) + len(preceding_text.rstrip())),
        )
        line_end = _LINE_END.search(text, relation_match.end())
        end = line_end.start() if line_end else len(text)
        start_region, end_region = find_region_at(start), find_region_at(end)
        offset = previous_end = end_region.end if end_region else end
        yield max(start_region.start if start_region else start, 0), previous_end


class _FormulaAssembler:
    """Group runs of prose tokens into formulas, retaining words that are units or names of quantities."""

    def __init__(self, text: str) -> None:
        self.text = text

    def iter_formulas(self, tokens: list[ProseToken]) -> Iterator[Formula]:
        """Yield a formula for each run of `tokens` that contains a relation, including runs inside brackets."""
        for run in self._split_runs(tokens):
            if any(token.kind is TokenKind.RELATION for token in run):
                yield self._build_formula(run)
        for token in tokens:
            if token.children and self._contains_relation(token):
                yield from self.iter_formulas(token.children)

    def _contains_relation(self, group: ProseToken) -> bool:
        is_argument_list = group.start > 0 and self.text[group.start - 1].isalpha()  # P(X = 2)
        children = group.children or ()
        return not is_argument_list and any(
            child.kind is TokenKind.RELATION or (child.children and self._contains_relation(child))
            for child in children
        )

    def _get_lowercase_text(self, token: ProseToken) -> str:
        return self.text[token.start : token.end].lower()

    def _split_runs(self, tokens: list[ProseToken]) -> Iterator[list[ProseToken]]:
        run: list[ProseToken] = []
        index = 0
        while index < len(tokens):
            token = tokens[index]
            index += 1
            if token.kind is TokenKind.WORD:
                words_end = index
                while words_end < len(tokens) and tokens[words_end].kind is TokenKind.WORD:
                    words_end += 1
                appended_tokens, next_run = self._assign_words_to_runs(
                    run, tokens[index - 1 : words_end], tokens[words_end] if words_end < len(tokens) else None
                )
                run, index = run + appended_tokens, words_end
                if next_run is not None:
                    yield run
                    run = next_run
            elif token.kind not in _OPERAND_KINDS + _INFIX_KINDS or (token.children and self._contains_relation(token)):
                yield run
                run = []
            elif run and self._starts_new_run(run[-1], token, tokens[index] if index < len(tokens) else None):
                yield run
                run = [token]
            else:
                run.append(token)
        yield run

    def _starts_new_run(self, previous_token: ProseToken, token: ProseToken, next_token: ProseToken | None) -> bool:
        if previous_token.kind not in _OPERAND_KINDS or token.kind not in _OPERAND_KINDS:
            return False
        if TokenKind.DELIMITED in (previous_token.kind, token.kind):
            return self._get_lowercase_text(token) not in ("%", "°")
        is_trailing_label = self._is_label(token) and (next_token is None or next_token.kind not in _INFIX_KINDS)
        return is_trailing_label or token.start - previous_token.end > 1

    def _is_label(self, group: ProseToken) -> bool:
        kinds = {token.kind for token in group.children or ()}
        has_label_words = TokenKind.WORD in kinds and self.text[group.start - 1 : group.start + 1] in (" (", " [")
        has_label_words |= kinds == {TokenKind.WORD} and not self.text[group.start : group.end].isascii()  # 900(个)
        return has_label_words and not (TokenKind.OPERATOR in kinds and TokenKind.NUMBER in kinds)

    def _assign_words_to_runs(
        self, run: list[ProseToken], words: list[ProseToken], next_token: ProseToken | None
    ) -> tuple[list[ProseToken], list[ProseToken] | None]:
        """Return the `words` to append to `run`, and the start of the next run, or None if `run` continues."""
        follows_operand = bool(run) and run[-1].kind in _OPERAND_KINDS
        precedes_infix = next_token is not None and next_token.kind in _INFIX_KINDS
        word_texts = [self._get_lowercase_text(word) for word in words]
        starts_sentence = follows_operand and len(words) > 1 and self.text[words[0].start].isupper()
        clause_indices = [
            index for index, word in enumerate(word_texts) if word in _CLAUSE_WORDS or (starts_sentence and index == 0)
        ]
        if word_texts[0] == "for" and word_texts[1:2] in (["all"], ["every"], ["any"]):
            return [], []
        if (
            word_texts == ["of"]
            and follows_operand
            and next_token
            and next_token.kind in _OPERAND_KINDS
            and self._ends_with_proportion(run)
        ):
            return [ProseToken(TokenKind.OPERATOR, words[0].start, words[0].end)], None
        if (
            run
            and precedes_infix
            and not clause_indices
            and len(words) <= (_MAX_UNIT_WORDS if follows_operand else _MAX_NAME_WORDS)
        ):
            return [_merge_words(words)], None
        if (
            follows_operand
            and next_token
            and next_token.kind is TokenKind.NUMBER
            and len(words) == 1
            and word_texts[0] in UNITS
            and word_texts[0] != "in"
        ):
            return words, None  # 1 hour 30 minutes
        leading_words = words[: clause_indices[0]] if clause_indices else words
        appended_tokens = (
            [_merge_words(leading_words[: 2 if follows_operand else _MAX_NAME_WORDS])] if run and leading_words else []
        )
        if run and not follows_operand and next_token and next_token.kind in _OPERAND_KINDS and not clause_indices:
            return appended_tokens, None  # "the cost of 3 pens" names one quantity
        name_words = (
            words[clause_indices[-1] + (word_texts[clause_indices[-1]] in _CLAUSE_WORDS) :] if clause_indices else words
        )
        is_function_call = (
            next_token is not None and next_token.kind is TokenKind.GROUP and next_token.start == words[-1].end
        )
        if is_function_call:
            return appended_tokens, [words[-1]]
        return appended_tokens, [_merge_words(name_words[-_MAX_NAME_WORDS:])] if name_words and precedes_infix else []

    def _ends_with_proportion(self, run: list[ProseToken]) -> bool:
        """Return whether `run` ends with a percentage or a fraction, after which "of" means multiplication."""
        return bool(
            re.search(
                r"(?:%|percent|\d/\d+\)?|\\frac\{\d+\}\{\d+\}|[½⅓⅔¼¾])\s*$",
                self.text[run[max(-3, -len(run))].start : run[-1].end],
            )
        )

    def _build_formula(self, run: list[ProseToken]) -> Formula:
        while run[-1].kind is TokenKind.OPERATOR:
            run.pop()
        start = run[0].start
        characters = list(self.text[start : run[-1].end])
        word_spans = tuple(self._iter_word_spans(run, start, characters))
        return Formula(start, "".join(characters), word_spans, is_delimited=False)

    def _iter_word_spans(self, tokens: list[ProseToken], start: int, characters: list[str]) -> Iterator[Span]:
        """Yield the spans to parse as words, and replace a multiplying "x" or "of" by "*" in `characters`.

        `characters` is the formula's text, which begins at offset `start`. The spans are relative to `start`.
        """
        for index, token in enumerate(tokens):
            token_text, token_start, token_end = self._get_lowercase_text(token), token.start - start, token.end - start
            is_multiplying_of = (
                token_text == "of" and 0 < index < len(tokens) - 1 and self._ends_with_proportion(tokens[:index])
            )
            if (token_text == "x" and index and token.kind is TokenKind.OPERATOR) or is_multiplying_of:
                characters[token_start:token_end] = "*".ljust(token_end - token_start)
            elif token.kind is TokenKind.WORD:
                yield token_start, token_end
            elif token.children and index and tokens[index - 1].kind not in _INFIX_KINDS and self._is_label(token):
                yield token_start + 1, token_end - 1
            elif token.children:
                yield from self._iter_word_spans(token.children, start, characters)


def _merge_words(words: list[ProseToken]) -> ProseToken:
    return ProseToken(TokenKind.WORD, words[0].start, words[-1].end)
