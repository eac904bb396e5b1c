"""A job on disk: one SQLite file, with a row for each tile of ground that a tool has treated."""

import contextlib
import fcntl
import itertools
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeweed.config.field import FieldSettings
from edgeweed.core.errors import InputError, first_line
from edgeweed.field.treated import TILE_CELLS, TileKey

VERSION = 1
THUMBNAIL_CELLS = 8  # each way
_APPLICATION_ID = 0x45574A42  # "EWJB"
_TILE_BYTES = TILE_CELLS**2 // 8
_TABLES = (
    "CREATE TABLE job (meridian_deg INTEGER NOT NULL)",
    "CREATE TABLE tiles (tool TEXT, east INTEGER, north INTEGER, count INTEGER, thumbnail BLOB, bits BLOB, "
    "PRIMARY KEY (tool, east, north))",
)
FILE_ERRORS = (OSError, sqlite3.Error, zlib.error, TypeError, ValueError)  # the last two are from a damaged row
AFRESH = "put a copy of it back, or start it afresh with edgeweed job --restart"


class StoredTile(NamedTuple):
    treated: int  # of its cells
    thumbnail: bytes  # [east, north]: the cells that are treated in each part of it, up to 255
    bits: bytes  # [east, north], packed and deflated

    @staticmethod
    def of(cells: np.ndarray) -> "StoredTile":
        part = TILE_CELLS // THUMBNAIL_CELLS
        rows = cells.view(np.uint8).reshape(THUMBNAIL_CELLS, part, -1).sum(axis=1, dtype=np.uint16)
        counts = rows.reshape(THUMBNAIL_CELLS, THUMBNAIL_CELLS, part).sum(axis=2)
        bits = zlib.compress(np.packbits(cells).tobytes(), 1)
        return StoredTile(int(counts.sum()), counts.clip(max=255).astype(np.uint8).tobytes(), bits)

    def cells(self) -> np.ndarray:
        packed = zlib.decompressobj().decompress(self.bits, _TILE_BYTES + 1)
        if len(packed) != _TILE_BYTES:
            raise zlib.error("a tile has the wrong size")
        return np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(TILE_CELLS, TILE_CELLS).view(np.bool_)


def job_path(settings: FieldSettings) -> Path:
    return Path(settings.jobs_folder) / f"{settings.job}.sqlite"


class JobFile:
    """One thread uses it at a time. Its methods raise any of FILE_ERRORS."""

    def __init__(self, path: Path, writes: bool) -> None:
        """A file that does not exist is made by the first `save`. Raises InputError for one that cannot be used."""
        self.path, self.writes = path, writes
        self.meridian_deg: int | None = None  # None until something has been saved
        self._stack = contextlib.ExitStack()
        self._database: sqlite3.Connection | None = None
        if os.path.lexists(path):
            with self.reading():
                self._connect()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except FILE_ERRORS as error:
            self.close()
            if isinstance(error, InputError):
                raise
            raise InputError(f"cannot read the job {self.path}: {first_line(error)}; {AFRESH}") from None

    def close(self) -> None:
        self._database = None
        self._stack.close()

    def summaries(self) -> Iterator[tuple[TileKey, int, bytes]]:
        """The count and the thumbnail of every tile."""
        if self._database and self.meridian_deg is not None:
            for *key, count, thumbnail in self._database.execute(
                "SELECT tool, east, north, count, thumbnail FROM tiles"
            ):
                # Ground under a spoilt key would never be found again, and so would be dosed twice.
                if list(map(type, (*key, count))) != [str, int, int, int] or not 0 <= count <= TILE_CELLS**2:
                    raise ValueError("a tile is damaged")
                yield TileKey(*key), count, thumbnail

    def load(self, key: TileKey) -> StoredTile | None:
        if not self._database or self.meridian_deg is None:
            return None
        query = "SELECT count, thumbnail, bits FROM tiles WHERE tool = ? AND east = ? AND north = ?"
        return next(itertools.starmap(StoredTile, self._database.execute(query, key).fetchall()), None)

    def create(self) -> sqlite3.Connection:
        """Make the file, unless it is open, and keep other runs from it."""
        if not self._database:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch()
            try:
                self._connect()
                if self.meridian_deg is not None:
                    raise InputError("another run has begun it since this one started; start this one again")
            except FILE_ERRORS:
                self.meridian_deg = None
                self.close()
                raise
        assert self._database
        return self._database

    def save(self, meridian_deg: int, tiles: Mapping[TileKey, StoredTile]) -> None:
        """All or nothing, and on the disk when it returns."""
        with self.create() as database:
            database.execute("BEGIN IMMEDIATE")
            if self.meridian_deg is None:
                for statement in (*_TABLES, f"PRAGMA application_id = {_APPLICATION_ID}"):
                    database.execute(statement)
                database.execute("INSERT INTO job VALUES (?)", [meridian_deg])
            if self.meridian_deg is None or not tiles:  # so that even a save of nothing shows whether it can write
                database.execute(f"PRAGMA user_version = {VERSION}")
            rows = ((*key, *tile) for key, tile in tiles.items())
            database.executemany("INSERT OR REPLACE INTO tiles VALUES (?, ?, ?, ?, ?, ?)", rows)
        self.meridian_deg = meridian_deg

    def _connect(self) -> None:
        if self.writes:
            self._stack.enter_context(_held(self.path))
        # Even a reader opens it for writing if it may, since a write that a power cut broke off must be rolled back.
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        database = sqlite3.connect(address, timeout=0.25 if self.writes else 5, uri=True, check_same_thread=False)
        self._stack.callback(database.close)
        database.execute("PRAGMA synchronous = FULL")
        kind, version, tables = database.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and kind != _APPLICATION_ID:
            raise InputError(f"{self.path} is not a job of edgeweed's; give [field] job another name")
        if version > VERSION:
            raise InputError(f"the job {self.path} is from a later release of edgeweed; upgrade, or name another job")
        if tables:
            (meridian_deg,) = database.execute("SELECT meridian_deg FROM job").fetchone()
            if meridian_deg not in range(-180, 181):
                raise ValueError("its meridian is damaged")
            self.meridian_deg = int(meridian_deg)
        if self.writes:
            database.execute("PRAGMA journal_mode = PERSIST")  # or each save would make a file and delete it
            self._stack.callback(_drop_journal, database)
        self._database = database


def _drop_journal(database: sqlite3.Connection) -> None:
    with contextlib.suppress(sqlite3.Error):
        database.execute("PRAGMA journal_mode = DELETE")


def set_aside(path: Path) -> Path:
    """Start a job afresh. What it held is kept under the name that is returned. Raises OSError too."""
    with _held(path):
        names = (path.with_name(f"{path.name}.{number}.old") for number in itertools.count(1))
        kept = next(name for name in names if not os.path.lexists(name))
        with contextlib.suppress(FileNotFoundError):  # it is there after a power cut, and belongs to its file
            path.with_name(f"{path.name}-journal").rename(f"{kept}-journal")
        return path.rename(kept)


@contextlib.contextmanager
def _held(path: Path) -> Iterator[None]:
    handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"the job {path} is in use; stop the other edgeweed, or name another job") from None
        yield
    finally:
        os.close(handle)
