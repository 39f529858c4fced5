"""Standard column names, and the lookup of a column in a record at any nesting depth."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from .cells import decode_cell

ColumnCandidates = Mapping[str, Sequence[str]]
"""The candidate columns of each field, in order of preference."""


def _split_names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


PROBLEM_TABLE_COLUMNS = {
    "gold": _split_names(
        "gold ground_truth gold_answer correct_answer target reference expected answer final_answer expected_answer "
        "reference_answer true_answer answer_key"
    ),
    "problem": _split_names("problem question prompt query instruction input"),
    "options": _split_names("options choices"),
    "id": _split_names("id uid unique_id"),
}
"""The candidate columns in a table of problems."""

MULTI_RESPONSE_COLUMNS = _split_names(
    "responses completions predictions outputs generations generated_responses solutions"
)
_CHAT_COLUMNS = _split_names("messages conversations conversation")
_RESPONSE_COLUMNS = _split_names(
    "response completion prediction output model_output model_answer generation model_response student_answer "
    "predicted_answer generated_text generated_solution"
)
GRADE_TABLE_COLUMNS = {
    "response": (*_RESPONSE_COLUMNS, *MULTI_RESPONSE_COLUMNS, *_CHAT_COLUMNS, "pred"),
    "gold": (*PROBLEM_TABLE_COLUMNS["gold"], *_split_names("reward_model.ground_truth gt gts answer_number solution")),
    "problem": (*PROBLEM_TABLE_COLUMNS["problem"], *_CHAT_COLUMNS, "origin_prompt"),
    "options": PROBLEM_TABLE_COLUMNS["options"],
    "id": (
        *PROBLEM_TABLE_COLUMNS["id"],
        *_split_names("problem_id question_id task_id custom_id doc_id idx index extra_info.index"),
    ),
}
"""The candidate columns in a table of responses to grade."""

CHECK_TABLE_COLUMNS = GRADE_TABLE_COLUMNS | {
    "response": ("steps", *_RESPONSE_COLUMNS, *MULTI_RESPONSE_COLUMNS, "solution", "text", *_CHAT_COLUMNS),
    "gold": GRADE_TABLE_COLUMNS["gold"][:-1],
}
"""The candidate columns in a table of solutions to check.

If there is also a response column, `solution` holds the reference solution and is not checked.
"""

ABSENT: Any = object()


@lru_cache(maxsize=1024)
def normalize_column_name(name: object) -> str:
    """Return `name` in lower case without separators: "Ground Truth", groundTruth and ground_truth become equal."""
    return re.sub(r"[\s_-]+", "", str(name).lower())


@lru_cache(maxsize=256)
def split_column_path(path: str) -> tuple[str, ...]:
    """Return the keys and indices in `path`: "choices[0].text" gives ("choices", "0", "text")."""
    return tuple(segment for segment in re.split(r"[.\[\]]", path) if segment not in ("", "*")) or (path,)


def find_column_name(name: str, names: Iterable[Any]) -> Any:
    """Return the item of `names` that equals `name` after normalisation, preferring an exact match, or None."""
    matching_names = [
        candidate for candidate in names if normalize_column_name(candidate) == normalize_column_name(name)
    ]
    return name if name in matching_names else next(iter(matching_names), None)


def get_cell(record: Mapping[Any, Any], path: str) -> Any:
    """Return the cell of `record` at `path`, such as "doc.answer" or "choices[0].text", or `ABSENT`.

    A key that is applied to a list is looked up in each of its items.
    """
    if path in record:
        return record[path]
    name = find_column_name(path, record)
    return _resolve_path(record, split_column_path(path)) if name is None else record[name]


def _resolve_path(cell: Any, segments: Sequence[str]) -> Any:
    for index, segment in enumerate(segments):
        cell = decode_cell(cell)
        if isinstance(cell, Mapping):
            cell = cell[segment] if segment in cell else cell.get(find_column_name(segment, cell), ABSENT)
        elif not isinstance(cell, list):
            return None if cell is None else ABSENT
        elif re.fullmatch(r"-?\d{1,9}", segment):
            cell = cell[int(segment)] if -len(cell) <= int(segment) < len(cell) else ABSENT
        else:
            values = [value for item in cell if (value := _resolve_path(item, segments[index:])) is not ABSENT]
            return values or ABSENT
    return cell


def find_first_cell(record: Mapping[Any, Any], paths: Iterable[str]) -> tuple[str, Any]:
    """Return the first of `paths` that `record` contains, and its cell, or ("", None) if it contains none."""
    lookups = ((path, get_cell(record, path)) for path in filter_possible_paths(tuple(paths), tuple(record)))
    return next(((path, cell) for path, cell in lookups if cell is not ABSENT), ("", None))


@lru_cache(maxsize=256)
def filter_possible_paths(paths: tuple[str, ...], column_names: tuple[Any, ...]) -> tuple[str, ...]:
    """Return the `paths` that a record with the top-level keys `column_names` could contain."""
    normalized_names = {normalize_column_name(name) for name in column_names}
    return tuple(
        path
        for path in paths
        if normalize_column_name(path) in normalized_names
        or normalize_column_name(split_column_path(path)[0]) in normalized_names
    )


def find_nested_cell(record: Mapping[Any, Any], path: str) -> Any:
    """Return the cell at `path` in `record` or in any mapping nested in it, or `ABSENT`.

    For example, harnesses store `level` inside `doc`.
    """
    if (cell := get_cell(record, path)) is not ABSENT:
        return cell
    nested_cells = (find_nested_cell(value, path) for value in record.values() if isinstance(value, Mapping))
    return next((cell for cell in nested_cells if cell is not ABSENT), ABSENT)
