"""Store the verdicts of a run on disk, so that memory use is constant, and group its samples by problem."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ..grading.grader import extract_gold_text
from ..tables.cells import is_blank, normalize_id
from ..tables.columns import ABSENT, find_nested_cell
from ..tables.samples import Sample
from ..tables.temporary_database import TemporaryDatabase
from .batch_grader import EXCLUDED_OUTCOMES, TRUNCATION_REASON, GradedSample

_SCHEMA = """
CREATE TABLE samples (number INTEGER PRIMARY KEY, row, id, text, gold, outcome, right, cause, code);
CREATE TABLE entries (number INTEGER PRIMARY KEY, entry);
CREATE TABLE labels (name, value, number, PRIMARY KEY (name, value, number)) WITHOUT ROWID;
CREATE TABLE findings (name PRIMARY KEY, finding);
"""
_MAX_LABEL_CHARS = 200
_MAX_BARE_GOLD_CHARS = 40
_BATCH_BYTES = 1 << 20
NO_LABEL = "(none)"


class SampleEntry(NamedTuple):
    """The stored verdict and inputs of one sample."""

    location: str
    verdict: dict[str, Any]
    gold: Any
    problem: str | None
    options: Any
    response: str | None
    labels: dict[str, Any]


class VerdictStore:
    """A temporary SQLite database of graded samples."""

    def __init__(
        self,
        graded_samples: Iterable[GradedSample],
        has_explicit_id_column: bool,
        store_responses: bool,
        store_labels: bool,
    ) -> None:
        """Consume `graded_samples`. Responses are stored if `store_responses`, and short cells if `store_labels`."""
        self.has_explicit_id_column, self._indexed_columns = has_explicit_id_column, set[str]()
        database = self._database = TemporaryDatabase(_SCHEMA)
        self.execute_query = database.execute
        rows: list[tuple[Any, ...]] = []
        entries: list[tuple[int, bytes]] = []

        def flush_batch() -> None:
            database.executemany("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            database.executemany("INSERT INTO entries VALUES (?, ?)", entries)
            del rows[:], entries[:]

        row_number, batch_size = 0, 0
        for sample_index, (sample, verdict) in enumerate(graded_samples):
            outcome = verdict["outcome"]
            row_number += str(verdict.get("sample") or 1) == "1"
            is_correct = None if outcome in EXCLUDED_OUTCOMES else outcome == "right"
            truncation_code = "cut-off" * (verdict.get("reason") == TRUNCATION_REASON)
            cause, code = (truncation_code or verdict.get(name) for name in ("cause", "code"))
            rows.append((sample_index, row_number, *_compute_grouping_keys(sample), outcome, is_correct, cause, code))
            response = (
                None if sample.stored_verdict or not store_responses else "" if truncation_code else sample.response
            )
            label_cells = (
                ({"file": sample.file_name} if sample.file_name else {}) | _filter_short_cells(sample.labels)
                if store_labels
                else {}
            )
            entry = pickle.dumps(
                (sample.location, verdict, sample.golds[0], *sample.problem_and_options, response, label_cells)
            )
            entries.append((sample_index, entry))
            if (batch_size := batch_size + len(entry)) > _BATCH_BYTES:
                flush_batch()
                batch_size = 0
        flush_batch()

    def get_entry(self, sample_index: int) -> SampleEntry:
        """Return the entry at `sample_index`."""
        return SampleEntry(*pickle.loads(self.fetch_scalar("SELECT entry FROM entries WHERE number = ?", sample_index)))

    def iter_entries(self, where: str = "1", *parameters: Any) -> Iterator[tuple[int, SampleEntry]]:
        """Return the index and the entry of each sample that satisfies the SQL condition `where`, in input order."""
        cursor = self.execute_query(f"SELECT number FROM samples WHERE {where} ORDER BY number", parameters)
        return ((sample_index, self.get_entry(sample_index)) for (sample_index,) in cursor)

    def update_verdict(self, sample_index: int, fields: dict[str, Any]) -> None:
        """Merge `fields` into the verdict at `sample_index`, and update its cause."""
        entry = self.get_entry(sample_index)
        updated_entry = pickle.dumps(tuple(entry._replace(verdict=entry.verdict | fields)))
        self.execute_query("UPDATE entries SET entry = ? WHERE number = ?", (updated_entry, sample_index))
        self.execute_query("UPDATE samples SET cause = ? WHERE number = ?", (fields.get("cause"), sample_index))

    def cache_value(self, key: str, value: object) -> None:
        """Cache an expensive `value` under `key`, because each k and each breakdown needs it again."""
        self.execute_query("INSERT INTO findings VALUES (?, ?)", (key, pickle.dumps(value)))

    def get_cached_value(self, key: str) -> Any:
        """Return the value cached under `key`, or None."""
        row = self.execute_query("SELECT finding FROM findings WHERE name = ?", (key,)).fetchone()
        return row and pickle.loads(row[0])

    def fetch_scalar(self, query: str, *parameters: Any) -> Any:
        """Return the first column of the first row of `query`."""
        return self.execute_query(query, parameters).fetchone()[0]

    def list_label_values(self, column: str) -> list[str]:
        """Index `column` in the SQL table `labels`, and return its distinct values, encoded by `ascii`."""
        if column not in self._indexed_columns:
            cells = (
                (sample_index, find_nested_cell(entry.labels, column)) for sample_index, entry in self.iter_entries()
            )
            labels = ((ascii(column), ascii(_format_label(cell)), sample_index) for sample_index, cell in cells)
            self._database.executemany("INSERT INTO labels VALUES (?, ?, ?)", labels)
            self._indexed_columns.add(column)
        return [
            value
            for (value,) in self.execute_query("SELECT DISTINCT value FROM labels WHERE name = ?", (ascii(column),))
        ]

    def _count_distinct(self, columns: str) -> int:
        return int(
            self.fetch_scalar(f"SELECT count(*) FROM (SELECT DISTINCT {columns} FROM samples WHERE right IS NOT NULL)")
        )

    @cached_property
    def has_problem_texts(self) -> bool:
        """Whether the problem column distinguishes problems. A prompt name or a fixed instruction does not."""
        has_any_text = self.fetch_scalar("SELECT EXISTS (SELECT 1 FROM samples WHERE text IS NOT NULL)")
        return bool(has_any_text) and self._count_distinct("text, gold") <= 1.5 * self._count_distinct("text")

    @cached_property
    def problem_grouping(self) -> tuple[str, str]:
        """The SQL expressions that group samples by problem, and the grouping's name: "id", "text" or "row".

        Ids may identify problems or samples, so they take precedence over the text only if they repeat or the user
        named the column.
        """
        id_count = self.fetch_scalar("SELECT count(id) FROM samples WHERE right IS NOT NULL")
        if self.has_explicit_id_column:
            return "coalesce(id, row)", "id"
        if id_count and 2 * self._count_distinct("id, text, gold") <= id_count:
            return "coalesce(id, row), text, gold", "id"
        if self.has_problem_texts:
            return "coalesce(text, row), gold", "text"
        return "coalesce(id, row), text, gold", "id" if id_count else "row"


def _compute_grouping_keys(sample: Sample) -> tuple[int | None, int | None, int]:
    normalized_id = normalize_id(sample.id)
    text_key = hash(problem_hash) if (problem_hash := sample.problem_hash) else None
    return hash(normalized_id) if normalized_id else None, text_key, _hash_gold(str(sample.golds[0]))


@lru_cache(maxsize=16)
def _hash_gold(gold: str) -> int:
    """Return a hash that is equal for a worked solution and for its final answer."""
    return hash(normalize_id(extract_gold_text(gold) if len(gold) > _MAX_BARE_GOLD_CHARS or "\n" in gold else gold))


def _filter_short_cells(cells: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the cells, at any depth, that are short enough to be labels."""
    return {
        name: _filter_short_cells(cell) if isinstance(cell, dict) else cell
        for name, cell in cells.items()
        if isinstance(cell, dict) or _is_short(cell)
    }


def _is_short(cell: Any) -> bool:
    if isinstance(cell, list):
        return len(cell) < 10 and all(not isinstance(item, dict | list) and _is_short(item) for item in cell)
    return not isinstance(cell, str | bytes) or len(cell) <= _MAX_LABEL_CHARS


def _format_label(cell: Any) -> str:
    if cell is ABSENT or is_blank(cell):
        return NO_LABEL
    return ", ".join(map(normalize_id, cell)) if isinstance(cell, list) else normalize_id(cell)
