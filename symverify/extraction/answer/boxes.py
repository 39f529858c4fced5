"""Find the last box of a response, and the adjacent boxes that belong to the same answer."""

import re
from collections.abc import Iterator

from ...syntax.nodes import Span
from ..phrases import build_phrase_pattern
from .final_answer import MAX_COMPONENT_COUNT, Answer

_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?:(\{)|([^\s$]+))")
_HEDGE_CUE = re.compile(
    build_phrase_pattern("or could might may maybe perhaps possibly alternatively", "或 可能 也许"), re.IGNORECASE
)
_CORRECTION_CUE = re.compile(
    build_phrase_pattern(
        "no not wait actually instead rather so thus therefore hence but mean final* correct*", "所以 因此 不对"
    ),
    re.IGNORECASE,
)
_MARKUP = re.compile(r"\\(?:text\w*|q?quad|left|right|[\[\]() ,;\\])|[${}*&]")
_PART_LABEL = re.compile(r"\W*(?:part\s*)?\(?(?:[a-e]|[1-9]|i{1,3})[).:]", re.IGNORECASE)
_PART_HEADING = re.compile(r"\n[#* ]{0,8}(?:\(|Part \(?)([a-h])\b[).:*\s]")
_EXTREMUM_LABEL = re.compile(r"(?i)\b(max|min)(?:imum)?\b(?:(?!max|min|boxed)[^.])*$")
_MAX_BOX_GAP_CHARS = 120


def _iter_boxes_reversed(text: str, start: int) -> Iterator[tuple[Span, str | None]]:
    """Yield the span and content of each outermost box, last first. The content of an unclosed box is None."""
    search_end = next_box_start = len(text)
    while (box_start := text.rfind("box", start, search_end)) >= 0:
        box_start -= 1 + (text[box_start - 1 : box_start] == "f")
        if box_start < start or not (box_match := _BOX.match(text, box_start)):
            search_end = box_start + 2
            continue
        if box_match[2]:
            yield box_match.span(), box_match[2].rstrip(".")
        else:
            brace_offset = _find_closing_brace(text, box_match.end(), next_box_start)
            yield (
                (box_start, brace_offset + 1),
                text[box_match.end() : brace_offset].strip() if brace_offset >= 0 else None,
            )
        search_end = next_box_start = box_start


def _find_closing_brace(text: str, start: int, end: int) -> int:
    """Return the offset of the brace that closes the group whose content begins at `start`, or -1."""
    brace_offset = text.find("}", start, end)
    if brace_offset > 0 and text[brace_offset - 1] != "\\" and text.find("{", start, brace_offset) < 0:
        return brace_offset
    depth = 1
    for brace_match in _BRACE.finditer(text, start, end):
        depth += (brace_match[0] == "{") - (brace_match[0] == "}")
        if not depth:
            return brace_match.start()
    return -1


def find_boxed_answer(text: str, start: int) -> Answer | None:
    """Return the last box in `text` after offset `start`, with the adjacent boxes that belong to the same answer."""
    boxes = _iter_boxes_reversed(text, start)
    span, content = next(boxes, ((0, 0), ""))
    if content is None:
        return Answer(("",), (span[0], len(text)))
    if not content:
        return None
    components, box_starts, is_hedged, may_include_intermediates = [content], [span[0]], False, False
    for (box_start, box_end), content in boxes:
        next_box_start = box_starts[0]
        if content is None or next_box_start - box_end > _MAX_BOX_GAP_CHARS:
            if not content or not _is_between_consecutive_parts(text, start, box_end, next_box_start):
                break
            components, box_starts, may_include_intermediates = [content, *components], [box_start, *box_starts], True
            continue
        if content.count("=") > 1 and content.rpartition("=")[2].strip(" .") == components[0]:
            break  # a boxed derivation of the next box
        gap_text = _MARKUP.sub(" ", text[box_end:next_box_start])
        gap_words = re.findall(r"[^\W\d]{2,}", gap_text)
        is_list_item = "\n" in gap_text and (not gap_words or _PART_LABEL.match(gap_text.rsplit("\n", 1)[1]))
        has_hedge = bool(_HEDGE_CUE.search(gap_text))
        is_joined = is_list_item or not gap_words or has_hedge or re.search(r"\band\b|[,;和、]", gap_text)
        if not is_joined or (
            _CORRECTION_CUE.search(gap_text) and not (has_hedge and len(gap_words) < 6 and "so" not in gap_words)
        ):
            break
        is_hedged |= has_hedge
        may_include_intermediates |= len(gap_words) > 2 and not has_hedge
        components, box_starts = [content, *components], [box_start, *box_starts]
        if len(components) > MAX_COMPONENT_COUNT:
            return Answer(("",), span)
    if len(components) == 1 or (len(set(components)) == 1 and not may_include_intermediates):
        return Answer((components[0],), (box_starts[0], span[1]))
    extremum_labels = [
        match and match[1].lower()
        for offset in box_starts
        for match in [_EXTREMUM_LABEL.search(text, max(0, offset - 60), offset)]
    ]
    if extremum_labels in (["max", "min"], ["min", "max"]) and "=" not in "".join(components):
        components = [
            f"\\text{{{label}imum}} = {component}" for label, component in zip(extremum_labels, components, strict=True)
        ]
    return Answer(tuple(components), (box_starts[0], span[1]), is_hedged, may_include_intermediates)


def _is_between_consecutive_parts(text: str, start: int, gap_start: int, gap_end: int) -> bool:
    """Return whether `gap_start` and `gap_end` are under consecutive headings, such as "(a)" and "(b)"."""
    headings_in_gap = _PART_HEADING.findall(text, gap_start, gap_end)
    preceding_headings = headings_in_gap and _PART_HEADING.findall(
        "\n" + text[max(start, gap_start - 20_000) : gap_start]
    )
    return bool(preceding_headings and ord(headings_in_gap[-1]) - ord(preceding_headings[-1]) == 1)
