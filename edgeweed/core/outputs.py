"""The one way in which a command writes its results. Open the place before the work, and write after it.

    folder = OutFolder(out)                        # makes the folder
    path = folder.write("field.png", data)         # tell the user this path: it may be field_2.png
    paths = folder.write_all({"a.png": data, "b.png": None})  # all or none; None deletes our earlier b.png

    page = OutFile(out, "report", is_report)       # for a file that the user names; refuses a foreign one at once
    path = page.write(data)

    with folder.held():                            # refuses a second command that asks for the same
        ...

A file is replaced only if edgeweed made it and it was there when the place was opened. Otherwise it stays, and the
result takes the next free name. PNG, JPEG and PDF files are known by a seal that is put in here. For any other format,
pass `is_ours`, which is given an existing file's path. A write that fails raises InputError and changes nothing.
"""

import contextlib
import fcntl
import itertools
import logging
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.folders import explaining_write, locked, staged
from edgeweed.core.seal import is_sealed, sealed

log = logging.getLogger(__name__)

IsOurs = Callable[[Path], bool]
_MayReplace = Callable[[Path, bytes | None], bool]
BUSY_FILE = ".edgeweed-busy"


class OutFolder:
    def __init__(self, path: Path, is_ours: IsOurs = is_sealed, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are never replaced, even if edgeweed made them."""
        try:
            path.mkdir(parents=True, exist_ok=True)
            names = os.listdir(path)
        except OSError as error:
            raise InputError(f"cannot make the folder {path}: {first_line(error)}; choose another with --out") from None
        self.path, self._is_ours = path, is_ours
        self._in_use = set(map(_version, inputs))  # by this command, so another name needs no warning
        self._at_start = {_version(path / name) for name in names} - self._in_use

    def write(self, name: str, data: bytes) -> Path:
        return self.write_all({name: data})[name]

    def write_all(self, files: Mapping[str, bytes | None]) -> dict[str, Path]:
        """Returns the path that each name was given."""
        written = _write_all(self.path, files, self._may_replace)
        for name, path in written.items():
            if _version(self.path / name) not in self._in_use:
                _warn_if_moved(self.path / name, path)
            self._in_use.add(_version(path))
        return written

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """The lock dies with its process, so a crash leaves the folder free."""
        marker = self.path / BUSY_FILE
        with contextlib.ExitStack() as stack:
            with explaining_write(self.path), locked(self.path):
                file = stack.enter_context(marker.open("ab"))
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    mend = "wait for it to end, or choose another folder"
                    raise InputError(f"another edgeweed command is writing to {self.path}; {mend}") from None
                except OSError as error:
                    log.warning("cannot lock %s (%s); start no other command there", self.path, first_line(error))
            try:
                yield
            finally:
                with contextlib.suppress(OSError), locked(self.path):
                    marker.unlink()

    def _may_replace(self, path: Path, data: bytes | None) -> bool:
        if _version(path) not in self._at_start:
            return False
        if data is None:
            return _is_replaceable(path, self._is_ours) and path.stat().st_size > 0
        return _is_replaceable(path, lambda path: has_bytes(path, data) or self._is_ours(path))


class OutFile:
    def __init__(self, path: Path, kind: str, is_ours: IsOurs = is_sealed) -> None:
        """`kind` is a noun for the message, such as "report". Nothing is made until the write."""
        self.path, self._at_start = path, _version(path)
        if os.path.lexists(path) and not _is_replaceable(path, is_ours):
            raise InputError(f"{path} exists and is not an earlier {kind}; move it, or choose another name")

    def write(self, data: bytes) -> Path:
        (path,) = _write_all(self.path.parent, {self.path.name: data}, self._may_replace).values()
        _warn_if_moved(self.path, path)
        return path

    def _may_replace(self, path: Path, _: bytes | None) -> bool:
        return path == self.path and self._at_start is not None and _version(path) == self._at_start


def create_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    """For a file that the user goes on to edit, which is never replaced."""
    exists = InputError(f"{path} exists, and was left as it is; give another file's name")
    if os.path.lexists(path):
        raise exists
    with explaining_write(path), staged(path, data, mode) as partial, locked(path.parent):
        if os.path.lexists(path):
            raise exists
        partial.replace(path)


def has_bytes(path: Path, data: bytes) -> bool:
    """Whoever made such a file, nothing is lost by writing it again."""
    return path.stat().st_size == len(data) and path.read_bytes() == data


def _write_all(folder: Path, files: Mapping[str, bytes | None], may_replace: _MayReplace) -> dict[str, Path]:
    partials, written = {}, {}
    with contextlib.ExitStack() as stack:
        for name, data in files.items():
            if data is not None:
                with explaining_write(folder / name):
                    partials[name] = stack.enter_context(staged(folder / name, sealed(data)))
        stack.enter_context(locked(folder))
        for name, data in files.items():
            with explaining_write(wanted := folder / name):
                path = next(path for path in _names(wanted) if not os.path.lexists(path) or may_replace(path, data))
                if data is None:
                    path.unlink(missing_ok=True)
                    continue
                with contextlib.suppress(OSError):
                    shutil.copymode(path, partials[name])
                written[name] = partials[name].replace(path)
    return written


def _names(wanted: Path) -> Iterator[Path]:
    yield wanted
    yield from (wanted.with_stem(f"{wanted.stem}_{copy}") for copy in itertools.count(2))


def _warn_if_moved(wanted: Path, path: Path) -> None:
    if path != wanted:
        log.warning("%s may be someone else's, so it stays, and the new one is %s", wanted, path.name)


def _is_replaceable(path: Path, is_ours: IsOurs) -> bool:
    """A link, a device and a file made read-only are someone's own doing. An empty file has nothing to lose."""
    try:
        found = path.lstat()
        is_plain = stat.S_ISREG(found.st_mode) and bool(found.st_mode & stat.S_IWUSR)
        return is_plain and (not found.st_size or is_ours(path))
    except OSError:
        return False


def _version(path: Path) -> tuple[int, ...] | None:
    """It changes whenever the file is written or replaced."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_mtime_ns, found.st_size
