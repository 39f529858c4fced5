"""The records that `symverify eval` saves, one for each problem and condition."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..utils.jsonl_log import RecordLog

FORMAT_VERSION = 2


def compute_digest(*values: object) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 hash of `values` as JSON."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class RunRecord:
    """One problem and the model's response to it. The field names are the keys of the saved file."""

    id: str
    problem: str
    options: dict[str, str]
    gold: str | None
    language: str = "en"
    condition: str = ""
    """The experiment and variant, as "experiment/variant". Empty outside an experiment."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The model, a hash of its server's address, and the program."""
    response: str = ""
    samples: list[str] = field(default_factory=list)
    """All responses from which `response` was selected, if there were several."""
    parsed: bool = False
    answer: str | None = None
    correct: bool | None = None
    status: str = "unverified"
    prompt_tokens: int = 0
    output_tokens: int = 0
    error: str = ""
    cut_off: str | None = ""
    """The truncation reason: "length", "content_filter" or "abort". None in format version 1."""
    risk: float | None = None
    """The estimated probability that some step is wrong. None without a reply, and in format version 1."""
    unparsed: str | None = ""
    """The reason why the reply did not parse. None in format version 1."""

    @property
    def key(self) -> str:
        """A hash that identifies the problem and the condition within a run."""
        return compute_digest(self.condition, self.id, self.problem, self.options)


def read_records(log: RecordLog) -> dict[str, RunRecord]:
    """Return the latest record for each key in `log`. Raises `UsageError` unless it holds one model's saved run."""
    field_names = [record_field.name for record_field in fields(RunRecord)]
    try:
        records = [
            RunRecord(**{name: entry[name] for name in field_names}) for entry in map(_migrate_entry, log.read())
        ]
    except KeyError:
        raise UsageError(f"{log.path} is not a run that `symverify eval` saved") from None
    latest_records: dict[str, RunRecord] = {}
    for record in records:
        previous_record = latest_records.get(record.key, record)
        if previous_record.settings.get("model") != record.settings.get("model"):
            raise UsageError(f"{log.path} mixes the runs of several models; give each run its own file")
        latest_records[record.key] = record
    return latest_records


def _migrate_entry(entry: dict[str, Any]) -> dict[str, Any]:
    return {"cut_off": None, "risk": None, "unparsed": None} | entry if entry["format_version"] == 1 else entry


def open_run_log(path: Path, overwrite: bool = False) -> RecordLog:
    """Return the log of the run saved at `path`. With `overwrite`, its existing records are ignored."""
    return RecordLog(path, FORMAT_VERSION, overwrite)
