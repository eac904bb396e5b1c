"""The names of a run's files, and which of them may be deleted."""

import contextlib
import itertools
import logging
import re
import shutil
from pathlib import Path

from edgeweed.core.errors import InputError, first_line

log = logging.getLogger(__name__)

LIBRARY = "edgeweed"
SUFFIX = ".mcap"
# Runs are numbered, because a robot with no network may start in 1970.
_PART = re.compile(r"(edgeweed-(\d{4,})-\d{8}-\d{4})-(\d{3,})\.mcap")
_HEAD_BYTES = 64
_KEPT_FREE_BYTES = 200_000_000


def parts_in(folder: Path) -> list[Path]:
    """The oldest first."""
    matches = filter(None, (_PART.fullmatch(path.name) for path in folder.iterdir()))
    return [folder / match[0] for match in sorted(matches, key=lambda match: (int(match[2]), match[1], int(match[3])))]


def run_of(part: Path) -> str:
    return match[1] if (match := _PART.fullmatch(part.name)) else part.stem


def new_run(folder: Path, when: str) -> str:
    last = max((int(run_of(part).split("-")[1]) for part in parts_in(folder)), default=0)
    return f"edgeweed-{last + 1:04d}-{when}"


def part_path(folder: Path, run: str, number: int) -> Path:
    return folder / f"{run}-{number:03d}{SUFFIX}"


def is_recording(path: Path) -> bool:
    return any(path.glob(f"*{SUFFIX}")) if path.is_dir() else path.suffix.lower() == SUFFIX


def find_runs(path: Path) -> list[list[Path]]:
    """The parts of the run that a file belongs to, or those of each of a folder's runs, the newest first."""
    try:
        if path.is_dir():
            parts = parts_in(path) or sorted(path.glob(f"*{SUFFIX}"))
            if not parts:
                raise InputError(f"{path} holds no recording; give an {SUFFIX} file, or the folder that [record] names")
            return [list(run) for _, run in itertools.groupby(parts, run_of)][::-1]
        path.stat()
        if not _PART.fullmatch(path.name):
            return [[path]]
        return [[part for part in parts_in(path.parent) if run_of(part) == run_of(path)]]
    except OSError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}; check the path") from None


def make_room(folder: Path, most_bytes: float) -> None:
    """Delete the oldest parts. A file is ours only if both its name and its header say so."""
    ours = [(part, part.stat().st_size) for part in parts_in(folder) if _is_ours(part)]
    total_bytes = sum(size for _, size in ours)
    for part, size in ours:
        if total_bytes <= most_bytes:
            break
        part.unlink()
        log.info("deleted the oldest recording, %s (%.0f MB), to keep within [record] max_mb", part, size / 1e6)
        total_bytes -= size


def check_free(folder: Path) -> None:
    """The system, the config and the log may share this disk."""
    if shutil.disk_usage(folder).free < _KEPT_FREE_BYTES:
        raise OSError(f"under {_KEPT_FREE_BYTES // 10**6} MB of the disk is free")


def _is_ours(part: Path) -> bool:
    with contextlib.suppress(OSError):
        if part.is_file() and not part.is_symlink():
            with part.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            return head[1:5] == b"MCAP" and LIBRARY.encode() in head
    return False
