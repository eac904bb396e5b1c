"""Where engines and calibration data are kept: in the checkout, else beside the config, else in the user's cache."""

import contextlib
import os
import uuid
from pathlib import Path

from edgeweed.core.errors import InputError, first_line

_CHECKOUT = Path(__file__).resolve().parents[2]


def engines_folder(config_folder: Path | None = None) -> Path:
    return _home(config_folder) / "engines"


def calibration_folder(config_folder: Path | None = None) -> Path:
    return _home(config_folder) / "calibration"


def replace_file(path: Path, data: bytes) -> None:
    """Write a file so that a crash leaves the old one or the new one, and never a part. Raises OSError."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            # A config may hold a camera's password, so the new file takes the old one's rights before its text.
            with contextlib.suppress(OSError):
                old = path.stat()
                os.fchmod(file.fileno(), old.st_mode & 0o777)
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_whole(path: Path, data: bytes) -> None:
    """`replace_file`, for a file that the user asked for."""
    try:
        replace_file(path, data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {first_line(error)}; choose a folder that can be written") from None


def _home(config_folder: Path | None) -> Path:
    if (_CHECKOUT / "pyproject.toml").is_file() and (_CHECKOUT / "engines").is_dir():
        return _CHECKOUT
    return config_folder or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "edgeweed"
