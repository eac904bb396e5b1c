"""Run whatever this machine's GPU supports, and print a table. Exits with 1 if a check fails."""

import argparse
import importlib.util
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edgeweed.core.errors import EdgeweedError
from edgeweed.graphs.read import CHECKPOINT_SUFFIX
from edgeweed.perception.reference import pattern
from edgeweed.rigs.gpu_check import Row, backend_row, cuda_layer_rows, why_unavailable
from edgeweed.rigs.photos import MODELS, PEANUT, PUBLISHED

MAX_PHOTOS = 20
NETWORK_SIZE = (480, 640)


def model_rows(path: Path, frames: list[np.ndarray]) -> list[Row]:
    if path.suffix.lower() != CHECKPOINT_SUFFIX:
        return [backend_row(path, backend, frames) for backend in ("tensorrt", "cuda")]
    if not _can_check_checkpoints():
        return [Row(path.stem, "skipped", "it needs the train extra, and a GPU for torch, tensorrt or cuda")]
    from benchmarks.network_builds import build_export, export_to

    with tempfile.TemporaryDirectory() as folder:
        try:
            exported = export_to(path, Path(folder))
            half = build_export(exported, "fp16", "gpu", None)
        except EdgeweedError as error:
            return [Row(path.stem, "FAIL", str(error))]
        return [backend_row(path, "torch", frames, exported), *model_rows(exported, frames), *model_rows(half, frames)]


def network_rows() -> Iterator[Row]:
    """The five published networks, with stand-in weights that see plants in the test patterns."""
    with tempfile.TemporaryDirectory() as folder:
        for name in PUBLISHED:
            path = Path(folder, name + CHECKPOINT_SUFFIX)
            if _can_check_checkpoints():
                from edgeweed.networks.checkpoint import save_checkpoint
                from edgeweed.rigs.stand_ins import stand_in

                save_checkpoint(path, stand_in(name, NETWORK_SIZE))
            yield from model_rows(path, [pattern(seed) for seed in range(4)])


def _can_check_checkpoints() -> bool:
    return bool(importlib.util.find_spec("torch")) and not all(map(why_unavailable, ("torch", "tensorrt", "cuda")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="ONNX files or checkpoints; by default, the five networks")
    parser.add_argument("--photos", type=Path, default=PEANUT / "images", help="a folder of JPEG or PNG field photos")
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.photos.glob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    frames = [frame for path in paths[:MAX_PHOTOS] if (frame := cv2.imread(str(path))) is not None]

    rows = list(cuda_layer_rows())
    for path in arguments.models or sorted(MODELS.glob("*.onnx")):
        rows += model_rows(path, frames)
    if not arguments.models:
        rows += network_rows()
    table = Table("check", "result", "detail")
    for row in rows:
        table.add_row(Text(row.check), row.verdict, Text(row.detail))
    Console().print(table)
    if all(row.verdict == "skipped" for row in rows):
        print("Nothing ran on a GPU.")
    return int(any(row.verdict == "FAIL" for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
