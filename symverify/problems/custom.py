"""Convert the rows of a user's table, whose data set is not specified, to problems."""

from ..errors import UsageError
from ..extraction.multiple_choice import map_options_by_letter
from ..grading.grader import extract_gold_text, grade
from ..tables.cells import get_cell_text, is_blank, parse_options_cell
from ..tables.columns import ABSENT, PROBLEM_TABLE_COLUMNS, get_cell
from ..tables.table import Row
from .registry import DATASETS, DatasetRecord, ProblemFields

CUSTOM_TABLE_COLUMNS = dict(PROBLEM_TABLE_COLUMNS) | {
    "gold": (*PROBLEM_TABLE_COLUMNS["gold"], "reward_model.ground_truth", "result"),
    "solution": ("solution", "rationale", "working"),
    "equation": ("equation",),
    "difficulty": ("difficulty",),
    "knowledge_points": ("knowledge_points", "topic", "subject"),
    "language": ("language", "lang"),
}


def convert_row(row: Row) -> ProblemFields | None:
    """Return the `Problem` fields of `row`, or None if its data set excludes it. Raises UsageError if it is invalid.

    A row with the signature columns of a registered data set is converted by that data set's converter.
    """
    cells = row.record.cells
    for dataset in DATASETS.values():
        if dataset.signature_columns and all(
            get_cell(cells, column) is not ABSENT for column in dataset.signature_columns
        ):
            dataset_cells = (
                (name, get_cell(cells, name)) for name in dataset.required_columns + dataset.optional_columns
            )
            fields = dataset.convert_record({name: cell for name, cell in dataset_cells if cell is not ABSENT})
            return fields and fields | _get_id_and_language(row.fields)
    return convert_standard_row(row)


def convert_standard_row(row: Row) -> ProblemFields:
    """Return the `Problem` fields of `row`, from its resolved columns. Raises UsageError if it is invalid."""
    if row.error:
        raise UsageError(row.error)
    record = row.fields
    options = map_options_by_letter(parse_options_cell(record.get("options")))
    raw_gold, solution = row.gold, get_cell_text(record.get("solution")) or None
    gold = extract_gold_text(raw_gold if "gold" in record else solution)
    knowledge_points = record.get("knowledge_points") or ()
    difficulty = str(record.get("difficulty")).strip().removesuffix(".0")
    fields = {
        "question": get_cell_text(record["problem"], "user") or "",
        "options": options,
        "gold": _resolve_option_letter(gold, options) if options and gold else gold,
        "solution": solution or (raw_gold if isinstance(raw_gold, str) and "\n" in raw_gold.strip() else None),
        "equation": get_cell_text(record.get("equation")) or None,
        "difficulty": int(difficulty) if difficulty in tuple("01234") else None,
        "knowledge_points": tuple(map(str, knowledge_points))
        if isinstance(knowledge_points, list | tuple)
        else (str(knowledge_points),),
    }
    return fields | _get_id_and_language(record)


def _get_id_and_language(record: DatasetRecord) -> ProblemFields:
    return {name: str(record[name]).strip() for name in ("id", "language") if not is_blank(record.get(name))}


def _resolve_option_letter(gold: str, options: dict[str, str]) -> str:
    """Return the letter of the only option that matches `gold`, or else `gold`."""
    matching_letters = [letter for letter in options if grade(letter, gold, options=options)]
    if not matching_letters and gold.isdigit():
        raise UsageError(f"gold {gold} matches no option; use the correct option's letter, not its index")
    return matching_letters[0] if len(matching_letters) == 1 else gold
