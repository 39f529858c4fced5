"""Temporary disk storage for data that may not fit in memory."""

import sqlite3


class TemporaryDatabase(sqlite3.Connection):
    """A SQLite connection, initialised with the script `schema`, whose temporary file is deleted when it closes."""

    def __init__(self, schema: str) -> None:
        super().__init__("", check_same_thread=False)
        self.executescript(f"PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; {schema}")

    def __del__(self) -> None:
        self.close()
