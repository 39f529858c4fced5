"""Join gold answers from separate tables to responses."""

import pickle
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .cells import get_cell_text, is_blank, normalize_id
from .columns import GRADE_TABLE_COLUMNS
from .files import get_display_name, translate_io_errors
from .join_validation import is_at_least_half_true, is_same_problem
from .table import ColumnOverrides, Row, TableReader
from .temporary_database import TemporaryDatabase

_JOINED_FIELDS = ("gold", "problem", "options")


class GoldIndex:
    """An on-disk index of golds, joined by id, or by problem text if either table has no ids."""

    def __init__(self, sources: list[Any], column_overrides: ColumnOverrides, encoding: str | None) -> None:
        self.paths = [source for source in sources if isinstance(source, Path)]
        self.tables: list[tuple[str, TableReader]] = []
        self._join_field = "id"
        self._database = TemporaryDatabase("CREATE TABLE golds (id BLOB, problem INTEGER, row BLOB);")
        id_columns = [column_overrides["id"]] if isinstance(column_overrides.get("id"), str) else []
        column_candidates = {field: GRADE_TABLE_COLUMNS[field] for field in _JOINED_FIELDS} | {
            "id": (*map(str, id_columns), *GRADE_TABLE_COLUMNS["id"])
        }
        for source in sources:
            name = get_display_name(source) if isinstance(source, Path) else "the golds"
            table = TableReader(
                column_candidates,
                ["gold"],
                {field: column_overrides[field] for field in _JOINED_FIELDS if field in column_overrides},
                encoding,
            )
            self.tables.append((name, table))
            with translate_io_errors(name):
                rows = table.read_file(source) if isinstance(source, Path) else table.read_records(source)
                self._database.executemany(
                    "INSERT INTO golds VALUES (?, ?, ?)", (_serialize_row(row, name) for row in rows)
                )
            if not table.columns:
                raise UsageError(f"{name}: there are no rows")

    def prepare_join(self, response_table: TableReader, source_name: str, head_rows: list[Row]) -> None:
        """Select the join field for `response_table`, and validate the join on its first rows, `head_rows`.

        Raises UsageError if the tables share neither ids nor problems, or if equal ids have different problems.
        """
        tables = [response_table, *(table for _, table in self.tables)]
        shared_fields = [field for field in ("id", "problem") if all(field in table.columns for table in tables)]
        if not shared_fields:
            source_without_id = source_name if "id" not in response_table.columns else self.tables[0][0]
            raise UsageError(f"{source_without_id}: no id column to join the golds on; specify it with --id-column")
        self._join_field = shared_fields[0]
        self._database.execute(f"CREATE INDEX IF NOT EXISTS by_{self._join_field} ON golds ({self._join_field})")
        problem_pairs = [
            (_get_problem_text(row.fields), _get_problem_text(fields))
            for row in head_rows
            for _, fields, _ in self._find_matches(row)
        ]
        problem_pairs = [pair for pair in problem_pairs if all(pair)]
        # A column with the same value in every row holds an instruction rather than the problem.
        if len({response_problem for response_problem, _ in problem_pairs}) > 1 and not is_at_least_half_true(
            is_same_problem(*pair) for pair in problem_pairs
        ):
            raise UsageError(
                f"{source_name}: its problems are not those with the same ids in {self.tables[0][0]};"
                " to join by id regardless, remove the problem column from either file"
            )
        for field in _JOINED_FIELDS:
            if field == "gold" or all(field in table.columns for table in tables[1:]):
                response_table.joined_fields.add(field)

    def _find_matches(self, row: Row) -> list[Any]:
        cursor = self._database.execute(
            f"SELECT row FROM golds WHERE {self._join_field} = ?", (_compute_join_keys(row)[self._join_field],)
        )
        return [pickle.loads(blob) for (blob,) in cursor]

    def join_row(self, row: Row) -> dict[str, Any]:
        """Copy the matching gold, problem and options into `row`, and return all the cells of the gold's row.

        Raises UsageError if no gold matches, or if different golds match.
        """
        matches = self._find_matches(row)
        key_description = (
            f"the id {normalize_id(row.fields.get('id'))!r}" if self._join_field == "id" else "this problem"
        )
        if not matches:
            raise UsageError(f"no gold has {key_description}")
        if len({str(gold).strip() for gold, _, _ in matches}) > 1:
            raise UsageError(f"several different golds have {key_description}")
        row.gold, fields, cells = matches[0]
        row.fields |= {
            name: fields[name] for name in _JOINED_FIELDS if name == "gold" or not is_blank(fields.get(name))
        }
        return dict(cells)


def _get_problem_text(fields: dict[str, Any]) -> str:
    return get_cell_text(fields.get("problem"), "user") or ""


def _compute_join_keys(row: Row) -> dict[str, Any]:
    row_id, problem = normalize_id(row.fields.get("id")), _get_problem_text(row.fields)
    return {"id": ascii(row_id) if row_id else None, "problem": hash(" ".join(problem.split())) if problem else None}


def _serialize_row(row: Row, source_name: str) -> tuple[Any, ...]:
    if row.error:
        raise UsageError(f"{source_name}, {row.location}: {row.error}")
    return *_compute_join_keys(row).values(), pickle.dumps((row.gold, row.fields, row.record.cells))
