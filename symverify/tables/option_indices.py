"""Convert golds that are option indices, as in MMLU, rather than option letters or contents."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from ..errors import UsageError
from .cells import decode_cell
from .columns import normalize_column_name, split_column_path


def parse_option_index(gold: Any, options: Any) -> int | None:
    """Return `gold` as an integer if it could be a 0-based or 1-based index into `options`, or else None."""
    if not isinstance(options := decode_cell(options), list) or not 1 < len(options) <= len(ascii_uppercase):
        return None
    match = re.fullmatch(r"(\d\d?)(?:\.0)?|\[(\d\d?)\]", str(gold).strip())
    return option_index if match and (option_index := int(match[1] or match[2])) <= len(options) else None


def infer_index_base(rows: Sequence[tuple[Any, Any]], options_column: str) -> int | None:
    """Return the index of the first option (0 or 1), or None if the golds are not option indices.

    `rows` holds (gold, options) pairs, with the options read from `options_column`. Raises UsageError if the index base
    is ambiguous.
    """
    indexed_rows = [(parse_option_index(gold, options), gold, decode_cell(options)) for gold, options in rows]
    if not indexed_rows or any(index is None for index, _, _ in indexed_rows):
        return None
    has_zero_index = any(index == 0 for index, _, _ in indexed_rows)
    has_length_index = any(index == len(options) for index, _, options in indexed_rows)
    is_mmlu_style = normalize_column_name(split_column_path(options_column)[-1]) == "choices" and not has_length_index
    if is_mmlu_style and all(
        not isinstance(gold, str) and isinstance(options[0], str) for _, gold, options in indexed_rows
    ):
        return 0  # a numeric gold cannot be the content of a string option
    are_option_contents = all(
        re.search(rf"(?<![\d.]){index}(?!\.?\d)", str(options)) for index, _, options in indexed_rows
    )
    if are_option_contents or (has_zero_index and has_length_index):
        return None
    if has_zero_index or has_length_index or is_mmlu_style:
        return int(has_length_index)
    raise UsageError(
        f"the golds appear to be indices into the column {options_column!r}, but may start from 0 or from 1;"
        " use the correct options' letters"
    )


def convert_index_to_letter(gold: Any, options: Any, index_base: int | None) -> Any:
    """Return the option letter for `gold`, or `gold` unchanged if it is not an index into `options`.

    `index_base` is the index of the first option (0 or 1), or None if the golds are not indices. Raises UsageError if
    the index is out of range.
    """
    if index_base is None or (option_index := parse_option_index(gold, options)) is None:
        return gold
    if not 0 <= option_index - index_base < len(decode_cell(options)):
        raise UsageError(f"the other golds count the options from {index_base}, and there is no option {option_index}")
    return ascii_uppercase[option_index - index_base]
