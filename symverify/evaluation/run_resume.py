"""Check that a saved run is resumed with the same settings, server, data set and golds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import UsageError
from ..problems import Problem
from .run_records import RunRecord, compute_digest


class DatasetMismatchError(UsageError):
    """The problems or golds of a saved run differ from those of the current data set."""


def hash_server(address: str | None) -> str | None:
    """Return a hash of the host and path of `address`, or None if it is empty. Credentials do not affect the hash."""
    if not address:
        return None
    url = urlsplit(address)
    return compute_digest(url.netloc.rpartition("@")[2].lower(), url.path.rstrip("/"))


def hash_dataset(problems: Iterable[Problem]) -> str:
    """Return a hash of the ids, prompts and golds of `problems`."""
    return compute_digest([(problem.id, problem.prompt, problem.gold) for problem in problems])


def check_same_run(
    path: Path, saved_records: Iterable[RunRecord], planned_records: Sequence[RunRecord], dataset: Iterable[Problem]
) -> None:
    """Check that `saved_records`, read from `path`, can be resumed as `planned_records`.

    `dataset` may have grown, and the sample may differ, but it must contain every saved problem unchanged. Raises
    `DatasetMismatchError` if it does not, and `UsageError` if the settings differ.
    """
    settings_by_condition = {record.condition: record.settings for record in planned_records}
    golds_by_key = {record.key: record.gold for record in planned_records}
    problems_by_key = {(problem.id, problem.question): problem for problem in dataset}
    for record in saved_records:
        current_settings = settings_by_condition.get(record.condition)
        setting_names = (
            (current_settings.keys() | record.settings.keys()) - {"server"} if current_settings else {"model"}
        )
        changed_settings = sorted(
            name
            for name in setting_names
            if record.settings.get(name) != (current_settings or planned_records[0].settings).get(name)
        )
        if changed_settings and not record.error:
            raise UsageError(_format_mismatch_message(path, f"with other settings ({', '.join(changed_settings)})"))
        if record.key in golds_by_key:
            gold = golds_by_key[record.key]
        elif (problem := problems_by_key.get((record.id, record.problem))) and problem.options == record.options:
            gold = problem.gold
        elif problem and record.condition.startswith("shuffle/"):
            continue
        else:
            raise DatasetMismatchError(
                _format_mismatch_message(path, f"on another data set (this one lacks its problem {record.id!r})")
            )
        if gold != record.gold:
            raise DatasetMismatchError(
                _format_mismatch_message(path, f"with other gold answers (that of problem {record.id!r} differs)")
            )


def rebind_records_to_server(
    path: Path, saved_records: Sequence[RunRecord], server: str | None, same_server: bool
) -> list[RunRecord]:
    """Return the successful records that were saved with another server hash or none, updated to `server`.

    Raises `UsageError` if there are any, unless `same_server` confirms that the server is the same.
    """
    mismatched_records = [
        record for record in saved_records if record.settings.get("server", "unknown") != server and not record.error
    ]
    if mismatched_records and not same_server:
        mismatch = (
            "from another server"
            if "server" in mismatched_records[0].settings
            else "from before runs were tied to a server"
        )
        raise UsageError(_format_mismatch_message(path, mismatch, "pass --same-server if the server is the same"))
    return [replace(record, settings=record.settings | {"server": server}) for record in mismatched_records]


def _format_mismatch_message(path: Path, mismatch: str, remedy: str = "pass --overwrite") -> str:
    return f"{path} holds a run {mismatch}; specify another file with -o, or {remedy}"
