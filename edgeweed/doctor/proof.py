"""`edgeweed doctor --backends`: prove a machine, and write a report that can be attached to a bug."""

import importlib.metadata
import os
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from edgeweed import __version__
from edgeweed.backends import host
from edgeweed.backends.cuda_driver import INSTALL
from edgeweed.cameras.files import list_photos, read_photo
from edgeweed.config.perception import is_starter
from edgeweed.core.errors import InputError
from edgeweed.core.prefetch import cores
from edgeweed.doctor import machine
from edgeweed.doctor.backends import installed_backends, model_findings
from edgeweed.doctor.cuda_layer import cuda_layer_findings
from edgeweed.doctor.finding import Finding
from edgeweed.perception.other_formats import refuse_other_formats
from edgeweed.perception.reference import drawn_plants

TITLE = "edgeweed's check of its back ends"
_MOST_PHOTOS, _DRAWN_PICTURES = 20, 8
_LIBRARIES = ("numpy", "numba", "onnx", "onnxruntime", "openvino", "tensorrt", "cuda-bindings", "torch")
_OTHER_NAMES = ("onnxruntime-gpu", "tensorrt-cu12", "tensorrt-cu13")


def pictures(photos: Path | None) -> list[np.ndarray]:
    """Photos from all through the folder, or drawn plants."""
    if photos is None:
        return [drawn_plants(100 + seed, 480, 640) for seed in range(_DRAWN_PICTURES)]
    paths = list_photos(photos)
    return [read_photo(path) for path in paths[:: max(1, len(paths) // _MOST_PHOTOS)][:_MOST_PHOTOS]]


def check_models(models: Sequence[Path]) -> None:
    """A wrong name is bad input, and no fault of the machine's."""
    for path in (model for model in models if not is_starter(model)):
        refuse_other_formats(path)
        if not os.path.exists(path):
            raise InputError(f"{path} does not exist; check the path")


def prove(models: Sequence[Path], frames: Sequence[np.ndarray]) -> Iterator[Finding]:
    yield from (_computer(), _libraries(), machine.power(host.ROOT), machine.temperature(host.ROOT))
    yield Finding("pictures", "ok", f"{len(frames)}, the first of {frames[0].shape[1]}x{frames[0].shape[0]}")
    backends = installed_backends()
    if host.gpus_are_hidden() or not host.has_nvidia_gpu():
        yield Finding("GPU", "unknown", "there is no NVIDIA GPU in sight, so nothing ran on one")
    else:
        yield from cuda_layer_findings()
        if "tensorrt" not in backends:
            yield Finding("tensorrt", "warning", "it is not installed, so it was not run", INSTALL)
    for model in models:
        yield from model_findings(model, backends, frames)


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(TITLE)) == TITLE.encode()


def _computer() -> Finding:
    """Nothing that names the computer or its user, since the report is for passing on."""
    online, present = host.cores_online()
    board = host.read_text(host.ROOT / "proc/device-tree/model").rstrip("\0")
    release = host.read_text(host.ROOT / "etc/nv_tegra_release").partition(", GCID")[0].lstrip("# ")
    counts = f"{cores()} cores" + (f" ({online} of {present} online)" if online < present else "")
    parts = board, release, platform.machine(), f"Linux {platform.release()}", counts
    return Finding("computer", "ok", ", ".join(filter(None, parts)))


def _libraries() -> Finding:
    versions = {"edgeweed": __version__, "Python": platform.python_version(), "OpenCV": cv2.__version__}
    for name in (*_LIBRARIES, *_OTHER_NAMES):
        if package := next(iter(importlib.metadata.distributions(name=name)), None):
            versions[name] = package.version
    return Finding("libraries", "ok", ", ".join(f"{name} {version}" for name, version in versions.items()))
