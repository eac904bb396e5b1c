"""A run's folder. No run writes over another, or over a file of the user's."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from edgeweed.core.errors import InputError
from edgeweed.core.folders import explaining_write
from edgeweed.core.outputs import OutFolder
from edgeweed.core.seal import is_chart
from edgeweed.networks.checkpoint import Checkpoint, load_checkpoint

BEST, LAST, CURVES = "best.safetensors", "last.safetensors", "curves.png"


def claim_folder(out: Path | None, network: str) -> Path:
    """By default runs/NETWORK, then runs/NETWORK-2, and so on."""
    if out:
        with held_for_run(out, is_new=True):
            return out
    names = (network if count == 1 else f"{network}-{count}" for count in itertools.count(1))
    return next(folder for name in names if _make_new(folder := Path("runs", name)))


@contextlib.contextmanager
def held_for_run(folder: Path, is_new: bool) -> Iterator[None]:
    """No other run can start there meanwhile, so the three files of a run are this one's to replace."""
    with OutFolder(folder).held():
        taken = [name for name in (LAST, BEST, CURVES) if is_new and os.path.lexists(folder / name)]
        if LAST in taken:
            raise InputError(
                f"{folder} holds an earlier run; go on with `edgeweed train --resume {folder}`, or use another --out"
            )
        if taken:
            raise InputError(f"{folder / taken[0]} exists, and a run would replace it; use another --out")
        yield


def check_same_run(path: Path, saved: Checkpoint) -> None:
    """A checkpoint may have been copied to a folder whose other files are not its run's."""
    last, best, curves = (path.with_name(name) for name in (LAST, BEST, CURVES))
    is_own = {
        last: lambda: last == path,
        best: lambda: _kind(load_checkpoint(best)) == _kind(saved),
        curves: lambda: best.exists() and is_chart(curves),
    }
    for file in filter(os.path.lexists, is_own):
        with contextlib.suppress(InputError, OSError):
            if is_own[file]():
                continue
        raise InputError(f"{file} is not of this run, which would replace it; move {path} to a folder of its own")


def _kind(checkpoint: Checkpoint) -> object:
    return checkpoint.network, checkpoint.classes, checkpoint.height_px, checkpoint.width_px


def _make_new(folder: Path) -> bool:
    """Of two runs that start at once, only one gets True."""
    with explaining_write(folder):
        folder.parent.mkdir(exist_ok=True)
        try:
            folder.mkdir()
        except FileExistsError:
            return False
    return True
