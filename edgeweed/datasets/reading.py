"""What the reader of every format shares: its result, its faults, and plain text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from edgeweed.cameras.files import counting_order
from edgeweed.core.errors import InputError, ManyInputErrors, first_line
from edgeweed.core.inputs import read_input
from edgeweed.core.vision.plants import Role
from edgeweed.datasets.dataset import Source

MAX_LABEL_FILE_MB = 1024
_FAULTS_SHOWN = 50
_THREADS = 4
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}]')

T = TypeVar("T")
R = TypeVar("R")


class Richness(IntEnum):
    NONE = 0
    BOXES = 1
    CLASS_MAPS = 2
    OUTLINES = 3


@dataclass(frozen=True)
class Entry:
    photo: Path
    size: tuple[int, int]
    source: Source
    split: str | None
    subset: str


@dataclass(frozen=True)
class Listing:
    """A whole set, with its classes as its files name them."""

    format: str
    names: tuple[str, ...]
    entries: list[Entry]
    roles: dict[str, Role] = field(default_factory=dict)  # those that the format itself states


class Faults:
    """Gathers every bad label, so that one run shows all that needs mending."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, line: str) -> None:
        self._lines.append(" ".join(line.splitlines()))

    @contextmanager
    def at(self, where: object = None) -> Iterator[None]:
        """Note an InputError and go on."""
        try:
            yield
        except InputError as error:
            self.add(f"{where}: {error}" if where else str(error))

    def each(self, read: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Read side by side, and leave out the items that fail."""

        def attempt(item: T) -> list[R]:
            with self.at():
                return [read(item)]
            return []

        with ThreadPoolExecutor(_THREADS) as pool:
            return [result for results in pool.map(attempt, items) for result in results]

    def raise_any(self) -> None:
        lines = sorted(set(self._lines), key=counting_order)
        if len(lines) > 1:
            more = [f"and {len(lines) - _FAULTS_SHOWN} more"] if len(lines) > _FAULTS_SHOWN else []
            raise ManyInputErrors(
                "\n  ".join([f"the data set has {len(lines)} faults:", *lines[:_FAULTS_SHOWN], *more])
            )
        if lines:
            raise InputError(lines[0])


@contextmanager
def place(where: object) -> Iterator[None]:
    """Say where an InputError is from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def read_bytes(path: Path) -> bytes:
    try:
        return read_input(path, "labels", MAX_LABEL_FILE_MB << 20, "split it into several files")
    except OSError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}; check the path") from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank."""
    return [(number, line.strip()) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]


def split_row(line: str) -> list[str]:
    """The cells of a CSV row whose values hold no separator, without empty ones at its end."""
    separator = next((mark for mark in ";\t" if mark in line), ",")  # as a spreadsheet may save it
    return [cell.strip('" ') for cell in line.rstrip(separator).split(separator)]


def read_json(path: Path) -> Any:
    """A key that comes twice is refused, since the library would keep the last one without a word."""
    text = read_text(path)

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values = dict(pairs)
        if len(values) < len(pairs):
            raise repeated_key(path, *_repeated_json_key(text))
        return values

    try:
        return json.loads(text, object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}; mend the JSON") from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"{path} is nested too deeply or has an endless number; export it again") from None


def repeated_key(path: Path, line: int, key: str) -> InputError:
    return InputError(f"{path}, line {line}: the key {key[:40]!r} is given twice; keep the one that is right")


def _repeated_json_key(text: str) -> tuple[int, str]:
    """The line and the name of the first one."""
    open_objects: list[set[str]] = []
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in open_objects[-1]:
                return text.count("\n", 0, token.start()) + 1, key
            open_objects[-1].add(key)
    raise AssertionError("no key is repeated")
