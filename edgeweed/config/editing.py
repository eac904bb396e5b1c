"""Change keys in the user's config, and nothing else in it. The config may still lack what calibration supplies."""

import hashlib
import json
import logging
import os
from codecs import BOM_UTF8
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from edgeweed.config.camera import CameraSettings
from edgeweed.config.file import read_tables
from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.perception import PerceptionSettings
from edgeweed.config.robot import Config, SafetySettings
from edgeweed.config.tool import ToolSettings
from edgeweed.config.tool_checks import as_tables, in_order
from edgeweed.core.errors import InputError
from edgeweed.core.folders import calibration_folder, locked, write_whole
from edgeweed.core.inputs import check_plain_file
from edgeweed.core.outputs import OutFolder
from edgeweed.core.settings import S, Settings, validate

log = logging.getLogger(__name__)

_RECORD_START = b'{\n  "version": 1,\n'
_KINDS: dict[str, type[Settings]] = {
    "camera": CameraSettings,
    "perception": PerceptionSettings,
    "odometry": OdometrySettings,
    "tool": ToolSettings,
    "safety": SafetySettings,
}


@dataclass(frozen=True)
class Change:
    table: str
    key: str
    value: str | float
    index: int = 0  # among the cameras, or the tools
    instead_of: str | None = None  # a key that goes


class ConfigFile:
    def __init__(self, path: Path, folder: Path | None = None) -> None:
        check_plain_file(path, "a config that is to be updated")
        self.path, self._tables = path, read_tables(path)
        self.folder = folder or calibration_folder(path.absolute().parent)
        if not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
            raise InputError(f"{path} or its folder is read-only; make it writable, so that it can be updated")

    @property
    def cameras(self) -> int:
        self.keys("camera")
        return len(self._tables["camera"])

    @property
    def needs_lane_check(self) -> bool:
        return self.settings(SafetySettings, "safety", self._tables.get("safety", {})).needs_lane_check

    def keys(self, name: str, index: int = 0) -> dict[str, Any]:
        tables = self._tables.get(name)
        if name != "camera" and not (name == "tool" and isinstance(tables, list)):
            tables = [tables]
        if not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
            header = "[[camera]]" if name == "camera" else f"[{name}]"
            raise InputError(f"{self.path} has no {header} table; add it, as in docs/first-robot.md")
        if index >= len(tables):
            raise InputError(f"{self.path} has no [[{name}]] table number {index + 1}; put it back, or start again")
        return dict(tables[index])

    def settings(self, kind: type[S], name: str, keys: dict[str, Any] | None = None) -> S:
        return validate(kind, self.keys(name) if keys is None else keys, f"{self.path} [{name}]")

    def tools(self) -> tuple[ToolSettings, ...]:
        self.keys("tool")
        tables = as_tables(self._tables["tool"])
        try:
            return in_order(tuple(self.settings(ToolSettings, "tool", keys) for keys in tables))
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{self.path}: [tool] {error}") from None

    def saved_path(self, what: str, content: str) -> Path:
        """Named by what it holds, so that no earlier result is written over."""
        return self.folder / f"{self.path.stem}-{what}-{hashlib.sha256(content.encode()).hexdigest()[:8]}.json"

    def spell(self, path: Path) -> str:
        """A path as the config should give it: relative if it lies under the config's folder, so both can move."""
        path, home = path.resolve(), self.path.absolute().parent.resolve()
        return str(path.relative_to(home) if path.is_relative_to(home) else path)

    def record(self, path: Path, measured: dict[str, Any], changes: list[Change]) -> dict[str, Any]:
        """Save a step's measurements, and then apply its changes."""
        changed = [
            asdict(change) | {"was": self.keys(change.table, change.index).get(change.key)} for change in changes
        ]
        data = json.dumps({"version": 1, **measured, "changes": changed}, indent=2).encode()
        path = OutFolder(path.parent, _is_record).write(path.name, data)
        return measured | {"file": str(path), "changes": self.apply(changes)}

    def apply(self, changes: list[Change]) -> list[dict[str, Any]]:
        """All of them or none. The file is read afresh, since the user may have edited it while measuring."""
        with locked(self.path.resolve().parent):  # or one of two commands that save at once would undo the other
            return self._apply(changes)

    def _apply(self, changes: list[Change]) -> list[dict[str, Any]]:
        self._tables = read_tables(self.path)
        self._tables.setdefault("safety", {})  # the one table here that a config may leave out
        self._check(changes)
        data = self.path.read_bytes()
        document, done = tomlkit.parse(data.decode("utf-8-sig").replace("\r\n", "\n")), []
        for change in changes:
            table: Any = document.setdefault(change.table, tomlkit.table())
            table = table[change.index] if isinstance(table, list) else table
            was = table.unwrap().get(change.key)
            if was != change.value:
                _put(table, change)
                done.append({"table": change.table, "key": change.key, "was": was, "now": change.value})
        text = tomlkit.dumps(document).replace("\n", "\r\n" if b"\r\n" in data else "\n")
        write_whole(self.path.resolve(), text.encode("utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8"))
        self._tables = read_tables(self.path)
        return done

    def _check(self, changes: list[Change]) -> None:
        fault_before, touched = _fault(self._tables), {}
        for change in changes:
            self.keys(change.table, change.index)
            table = self._tables[change.table]
            touched[change.table, change.index] = table = table[change.index] if isinstance(table, list) else table
            table.pop(change.instead_of, None)
            table[change.key] = str(self.path.parent / change.value) if isinstance(change.value, str) else change.value
        try:
            for (name, _), table in touched.items():
                validate(_KINDS[name], table, f"[{name}]")
            if (fault := _fault(self._tables)) and not fault_before:
                raise InputError(fault)
        except InputError as error:
            values = ", ".join(f"{change.key} = {change.value}" for change in changes if change.key != "calibration")
            raise InputError(f"{self.path} is unchanged, since the result ({values}) will not do: {error}") from None
        if fault:
            log.warning("%s is not yet ready to run: %s", self.path, fault)


def _is_record(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_RECORD_START)) == _RECORD_START


def _fault(tables: dict[str, Any]) -> str | None:
    try:
        validate(Config, tables)
    except InputError as error:
        return str(error)
    return None


def _put(table: Any, change: Change) -> None:
    # The comment above the next table counts as the end of this one, and a new key must come before it.
    body = table.value.body if isinstance(table, Table) else []
    end = max((index + 1 for index, (key, _) in enumerate(body) if key), default=0)
    tail, body[end:] = body[end:], []
    table[change.key] = change.value
    body.extend(tail)
    if change.instead_of and change.instead_of in table:
        old = table.pop(change.instead_of)
        if isinstance(table, Table):
            table[change.key].comment(f"was {change.instead_of} = {old.as_string()}  {old.trivia.comment}".strip())
