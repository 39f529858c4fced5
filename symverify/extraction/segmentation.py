"""Split a solution into steps."""

import re
from bisect import bisect_right

from ..syntax.vocabulary import normalize_characters
from .delimited_regions import find_math_regions

_STEP_LABEL = re.compile(
    r"^[ \t#*]*(?:step *\d+|第[一二三四五六七八九十\d]+步|步骤 *\d+)", re.IGNORECASE | re.MULTILINE
)
_INLINE_STEP_LABEL = re.compile(r"(?<=[.!?] )Step \d+[:.]")
_PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*\n\s*")
_LINE_BREAK = re.compile(r"\n\s*")
_CONTINUATION = re.compile(r"(?:\\\[|\$\$?|\\\()?\s*=")


def split_steps(text: str) -> list[str]:
    """Return the steps of `text`, split at labels such as "Step 1", else at blank lines, else at every line.

    A split at a line break never divides a formula, or separates it from the words that introduce it.
    """
    normalized_text = normalize_characters(text)
    regions = find_math_regions(normalized_text)
    region_starts = [region.start for region in regions]

    def is_outside_formulas(offset: int) -> bool:
        index = bisect_right(region_starts, offset - 1) - 1
        return index < 0 or regions[index].end <= offset

    def find_break_offsets(pattern: re.Pattern[str]) -> list[int]:
        matches = pattern.finditer(normalized_text.rstrip(), len(normalized_text) - len(normalized_text.lstrip()))
        return [
            separator.end()
            for separator in matches
            if is_outside_formulas(separator.end())
            and not normalized_text[max(0, separator.start() - 4) : separator.start()].rstrip("* \r").endswith(":")
            and not _CONTINUATION.match(normalized_text, separator.end())
        ]

    split_offsets = sorted(
        match.start() for pattern in (_STEP_LABEL, _INLINE_STEP_LABEL) for match in pattern.finditer(normalized_text)
    )
    if len(split_offsets) < 2:
        split_offsets = find_break_offsets(_PARAGRAPH_BREAK) or find_break_offsets(_LINE_BREAK)
    steps = (
        text[start:end].strip() for start, end in zip([0, *split_offsets], [*split_offsets, len(text)], strict=True)
    )
    return [step for step in steps if step.strip("\ufeff")]
