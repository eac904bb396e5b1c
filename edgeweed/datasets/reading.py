"""What the reader of every format shares: its result, its faults, and plain text."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import TypeVar

from edgeweed.cameras.files import counting_order
from edgeweed.core.errors import InputError, ManyInputErrors, first_line
from edgeweed.core.vision.plants import Role
from edgeweed.datasets.dataset import Source

MAX_LABEL_FILE_MB = 1024
_FAULTS_SHOWN = 50
_THREADS = 4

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
        if path.stat().st_size > MAX_LABEL_FILE_MB << 20:
            raise InputError(f"{path} is over {MAX_LABEL_FILE_MB} MB; split it into several files")
        return path.read_bytes()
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
