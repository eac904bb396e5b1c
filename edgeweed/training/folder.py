"""A run's folder. No run writes over another."""

import itertools
from pathlib import Path

from edgeweed.core.errors import InputError, first_line

BEST, LAST, CURVES = "best.safetensors", "last.safetensors", "curves.png"


def claim_folder(out: Path | None, network: str) -> Path:
    """By default runs/NETWORK, then runs/NETWORK-2, and so on."""
    if out and any((out / name).exists() for name in (BEST, LAST, CURVES)):
        raise InputError(
            f"{out} holds an earlier run; go on with `edgeweed train --resume {out}`, or use another --out"
        )
    names = (network if count == 1 else f"{network}-{count}" for count in itertools.count(1))
    folder = out or next(path for name in names if not (path := Path("runs", name)).exists())
    try:
        folder.mkdir(parents=True, exist_ok=bool(out))
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {first_line(error)}; choose another with --out") from None
    return folder
