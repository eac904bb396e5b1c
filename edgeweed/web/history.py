"""The recognition service's history, in SQLite. It keeps each result and its overlay, and not the photo."""

import contextlib
import json
import os
import sqlite3
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from edgeweed.cameras.files import counting_order
from edgeweed.core.errors import EdgeweedError, InputError, first_line

HISTORY_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"weed", "big")
_MAX_ID = 2**63 - 1
# A new file is made as version 1 and then upgraded, so that new and old files cannot differ.
_VERSION_1 = (
    "CREATE TABLE photos (id INTEGER PRIMARY KEY AUTOINCREMENT, summary TEXT NOT NULL)",
    "CREATE TABLE details ("
    "id INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE, result TEXT NOT NULL, overlay BLOB NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    "PRAGMA user_version = 1",
)
_ADDED_IN_VERSION_2 = """
CREATE TABLE lookup (
    id INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE,
    upload_key TEXT UNIQUE, words TEXT NOT NULL, name_order TEXT NOT NULL, taken_unix_s REAL NOT NULL, weed_percent REAL
)
"""
SORTS = {
    "added": "id DESC",
    "taken": "taken_unix_s DESC, id DESC",
    "taken-oldest": "taken_unix_s, id",
    "weed": "weed_percent DESC NULLS LAST, id DESC",
    "weed-least": "weed_percent NULLS LAST, id DESC",  # a photo that was not seen is not the cleanest
    "name": "name_order, id",
}

Record = dict[str, Any]


class History:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            with self._open() as database:
                owner, version = _bring_up_to_date(database)
        except (OSError, ValueError, EdgeweedError) as error:
            cause = first_line(error.__cause__ or error)
            raise InputError(f"cannot open the history {path}: {cause}; choose another with --history") from None
        if owner != _APPLICATION_ID:
            raise InputError(f"{path} is another program's database; choose another with --history")
        if version != HISTORY_VERSION:
            raise InputError(f"{path} is of version {version}, not {HISTORY_VERSION}; upgrade edgeweed")

    def add(self, summary: Record, details: Record, overlay: bytes, upload_key: str | None = None) -> Record:
        """If a result has this key already, that one is returned and nothing is stored."""
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")  # a retry can arrive while the first attempt is still being stored
            if earlier := _result(database, "upload_key", upload_key):
                return earlier
            number = database.execute("INSERT INTO photos (summary) VALUES (?)", [json.dumps(summary)]).lastrowid
            database.execute("INSERT INTO details VALUES (?, ?, ?)", [number, json.dumps(details), overlay])
            _add_lookup(database, number, summary, upload_key)
        return {"id": number} | summary | details

    def find(self, count: int, before: int | None = None, sort: str = "added", search: str = "") -> list[Record]:
        """The first summaries in this order, of those that hold every word of `search`."""
        matches, words = _matching(search)
        query = f"SELECT id, summary FROM photos JOIN lookup USING (id) WHERE id < ? AND {matches}"
        values = [_MAX_ID if before is None else min(before, _MAX_ID), *words, min(count, _MAX_ID)]
        with self._open() as database:
            rows = database.execute(f"{query} ORDER BY {SORTS[sort]} LIMIT ?", values).fetchall()
        return [{"id": number} | json.loads(summary) for number, summary in rows]

    def summaries(self) -> Iterator[Record]:
        """All of them, the newest first. No lock is held between pages, so a slow download blocks no upload."""
        before = None
        while page := self.find(500, before):
            yield from page
            before = page[-1]["id"]

    def count(self, search: str = "") -> int:
        matches, words = _matching(search)
        with self._open() as database:
            return database.execute(f"SELECT count(*) FROM lookup WHERE {matches}", words).fetchone()[0]

    def result(self, number: int) -> Record | None:
        with self._open() as database:
            return _result(database, "id", min(number, _MAX_ID))

    def overlay(self, number: int) -> bytes | None:
        with self._open() as database:
            row = database.execute("SELECT overlay FROM details WHERE id = ?", [min(number, _MAX_ID)]).fetchone()
        return row[0] if row else None

    def delete(self, number: int | None) -> int:
        """None is all of them. Returns how many went."""
        with self._open() as database:
            bounds = (0, _MAX_ID) if number is None else (min(number, _MAX_ID),) * 2
            return database.execute("DELETE FROM photos WHERE id BETWEEN ? AND ?", bounds).rowcount

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
                yield database
        except sqlite3.Error as error:
            raise EdgeweedError(f"the history cannot be used: {first_line(error)}; check its disk") from error


def _bring_up_to_date(database: sqlite3.Connection) -> tuple[int, int]:
    """In one transaction, so a failure leaves the file as it was. Returns its application id and version."""

    def marks() -> tuple[int, int]:
        return database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()

    def is_empty() -> bool:
        return not database.execute("SELECT 1 FROM sqlite_master").fetchone()

    if is_empty():
        database.execute("PRAGMA auto_vacuum = FULL")  # it has no effect inside a transaction
    database.execute("BEGIN IMMEDIATE")
    if is_empty():
        for statement in _VERSION_1:
            database.execute(statement)
    if marks() == (_APPLICATION_ID, 1):
        database.execute(_ADDED_IN_VERSION_2)
        for number, summary in database.execute("SELECT id, summary FROM photos").fetchall():
            _add_lookup(database, number, json.loads(summary), None)
        database.execute("PRAGMA user_version = 2")
    return marks()


def _add_lookup(database: sqlite3.Connection, number: int | None, summary: Record, upload_key: str | None) -> None:
    """A photo without a time of its own counts as taken when it was added."""
    name, taken = _folded(summary["image"]), summary.get("taken") or summary["time"]
    words = _folded(" ".join([name, taken[: len("2027-05-03")], *summary["counts"]]))
    row = number, upload_key, words, counting_order(name)[0], datetime.fromisoformat(taken).timestamp()
    database.execute("INSERT INTO lookup VALUES (?, ?, ?, ?, ?, ?)", [*row, summary["weed_percent"]])


def _result(database: sqlite3.Connection, column: str, value: int | str | None) -> Record | None:
    query = f"SELECT id, summary, result FROM photos JOIN details USING (id) JOIN lookup USING (id) WHERE {column} = ?"
    row = database.execute(query, [value]).fetchone()
    return {"id": row[0]} | json.loads(row[1]) | json.loads(row[2]) if row else None


def _matching(search: str) -> tuple[str, list[str]]:
    """An SQL condition, and the values for it."""
    words = _folded(search).split()
    return " AND ".join(["instr(words, ?)"] * len(words)) or "TRUE", words


def _folded(text: str) -> str:
    """SQLite ignores case only in ASCII, and takes only valid Unicode, which a file's name need not be."""
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold()
