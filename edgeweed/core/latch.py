"""The file that keeps a latched fault from one run of a config to the next."""

import json
from pathlib import Path

from edgeweed.core.folders import replace_file

_VERSION = 1
_MAX_BYTES = 1 << 16


def latch_path(config: Path) -> Path:
    config = config.resolve()
    return config.with_name(f"{config.name}.latch")


def read_latch(path: Path) -> str | None:
    """The fault's words. A file that cannot be understood still stands for a fault."""
    try:
        with path.open("rb") as file:
            return str(json.loads(file.read(_MAX_BYTES))["fault"])
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return f"its cause cannot be read from {path}"


def write_latch(path: Path, fault: str | None) -> None:
    """None removes the file. Raises OSError."""
    if fault is None:
        path.unlink(missing_ok=True)
    else:
        replace_file(path, json.dumps({"version": _VERSION, "fault": fault}).encode())
