"""Where engines and calibration data are kept, and how a file is written whole."""

import contextlib
import errno
import fcntl
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from edgeweed.core.errors import InputError, first_line

_CHECKOUT = Path(__file__).resolve().parents[2]
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def engines_folder(config_folder: Path | None = None) -> Path:
    return _home(config_folder) / "engines"


def calibration_folder(config_folder: Path | None = None) -> Path:
    return _home(config_folder) / "calibration"


def replace_file(path: Path, data: bytes) -> None:
    """Write a file so that a crash leaves the old one or the new one, and never a part. Raises OSError."""
    with staged(path, data, like=path) as partial:
        partial.replace(path)


def write_whole(path: Path, data: bytes) -> None:
    """`replace_file` for a name that is known to be ours, as in a held folder. Results go through core/outputs.py."""
    with explaining_write(path):
        replace_file(path, data)


@contextlib.contextmanager
def staged(path: Path, data: bytes, mode: int = 0o666, like: Path | None = None) -> Iterator[Path]:
    """A hidden file beside `path`, with all of `data` on the disk. It is deleted unless the caller renames it.

    It has the owner and the rights of the file `like`, if there is one.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            # A config may hold a camera's password, so the new file takes the old one's rights before its text.
            with contextlib.suppress(OSError):
                if like and (old := like.stat()):
                    os.fchmod(file.fileno(), old.st_mode & 0o777)
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def explaining_write(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in FULL_DISK
        mend = "free some space, or choose another disk" if is_full else "choose a folder that can be written"
        raise InputError(f"cannot write {path}: {first_line(error)}; {mend}") from None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other edgeweed commands waiting, for the moment between a look at a file and its replacement."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _home(config_folder: Path | None) -> Path:
    """The checkout, else the config's folder, else the user's cache."""
    if (_CHECKOUT / "pyproject.toml").is_file() and (_CHECKOUT / "engines").is_dir():
        return _CHECKOUT
    return config_folder or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "edgeweed"
