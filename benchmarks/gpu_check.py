"""`edgeweed doctor --backends` for checkpoints, with their exports, and for the five published networks."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from edgeweed.doctor.backends import installed_backends
from edgeweed.graphs.read import CHECKPOINT_SUFFIX
from edgeweed.rigs.photos import PUBLISHED

NETWORK_SIZE = (480, 640)


def stand_ins(folder: Path) -> list[Path]:
    """Untrained, but they see plants in drawn pictures."""
    from edgeweed.networks.checkpoint import save_checkpoint
    from edgeweed.rigs.stand_ins import stand_in

    paths = [folder / (name + CHECKPOINT_SUFFIX) for name in PUBLISHED]
    for path in paths:
        save_checkpoint(path, stand_in(path.stem, NETWORK_SIZE))
    return paths


def forms(model: Path, folder: Path) -> list[Path]:
    """A checkpoint is followed by its FP32 and FP16 files, where a GPU back end could run them."""
    if model.suffix.lower() != CHECKPOINT_SUFFIX or not {"tensorrt", "cuda"} & {*installed_backends()}:
        return [model]
    from benchmarks.network_builds import build_export, export_to

    exported = export_to(model, folder)
    return [model, exported, build_export(exported, "fp16", "gpu", None)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="ONNX files or checkpoints; by default, the five networks")
    parser.add_argument("--photos", type=Path, help="a folder of field photos")
    parser.add_argument("--out", type=Path, help="the report")
    arguments = parser.parse_args()
    options = [f"--{name}={path}" for name in ("photos", "out") if (path := getattr(arguments, name))]
    with tempfile.TemporaryDirectory() as folder:
        for model in arguments.models or stand_ins(Path(folder)):
            options += [f"--model={form}" for form in forms(model, Path(folder))]
        return subprocess.run([sys.executable, "-m", "edgeweed", "doctor", "--backends", *options]).returncode


if __name__ == "__main__":
    raise SystemExit(main())
