"""The recognition service's history, in SQLite. It keeps each result and its overlay, and not the photo."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgeweed.core.errors import EdgeweedError, InputError, first_line

HISTORY_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"weed", "big")
_MAX_ID = 2**63 - 1
_TABLES = f"""
BEGIN;
CREATE TABLE photos (id INTEGER PRIMARY KEY AUTOINCREMENT, summary TEXT NOT NULL);
CREATE TABLE details (
    id INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE, result TEXT NOT NULL, overlay BLOB NOT NULL
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {HISTORY_VERSION};
COMMIT;
"""

Record = dict[str, Any]


class History:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            with self._open() as database:
                if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    database.executescript("PRAGMA auto_vacuum = FULL;" + _TABLES)
                marks = [database.execute(f"PRAGMA {key}").fetchone()[0] for key in ("application_id", "user_version")]
        except (OSError, EdgeweedError) as error:
            cause = first_line(error.__cause__ or error)
            raise InputError(f"cannot open the history {path}: {cause}; choose another with --history") from None
        if marks[0] != _APPLICATION_ID:
            raise InputError(f"{path} is another program's database; choose another with --history")
        if marks[1] != HISTORY_VERSION:
            raise InputError(f"{path} is of version {marks[1]}, not {HISTORY_VERSION}; upgrade edgeweed")

    def add(self, summary: Record, details: Record, overlay: bytes) -> Record:
        with self._open() as database:
            number = database.execute("INSERT INTO photos (summary) VALUES (?)", [json.dumps(summary)]).lastrowid
            database.execute("INSERT INTO details VALUES (?, ?, ?)", [number, json.dumps(details), overlay])
        return {"id": number} | summary | details

    def newest(self, count: int, before: int | None = None) -> list[Record]:
        query = "SELECT id, summary FROM photos WHERE id < ? ORDER BY id DESC LIMIT ?"
        with self._open() as database:
            rows = database.execute(query, [_MAX_ID if before is None else min(before, _MAX_ID), count]).fetchall()
        return [{"id": number} | json.loads(summary) for number, summary in rows]

    def summaries(self) -> Iterator[Record]:
        """All of them, the newest first. No lock is held between pages, so a slow download blocks no upload."""
        before = None
        while page := self.newest(500, before):
            yield from page
            before = page[-1]["id"]

    def count(self) -> int:
        with self._open() as database:
            return database.execute("SELECT count(*) FROM photos").fetchone()[0]

    def result(self, number: int) -> Record | None:
        row = self._one("SELECT summary, result FROM photos JOIN details USING (id) WHERE id = ?", number)
        return {"id": number} | json.loads(row[0]) | json.loads(row[1]) if row else None

    def overlay(self, number: int) -> bytes | None:
        row = self._one("SELECT overlay FROM details WHERE id = ?", number)
        return row[0] if row else None

    def delete(self, number: int | None) -> int:
        """None is all of them. Returns how many went."""
        with self._open() as database:
            bounds = (0, _MAX_ID) if number is None else (min(number, _MAX_ID),) * 2
            return database.execute("DELETE FROM photos WHERE id BETWEEN ? AND ?", bounds).rowcount

    def _one(self, query: str, number: int) -> tuple | None:
        with self._open() as database:
            return database.execute(query, [min(number, _MAX_ID)]).fetchone()

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
                yield database
        except sqlite3.Error as error:
            raise EdgeweedError(f"the history cannot be used: {first_line(error)}; check its disk") from error
