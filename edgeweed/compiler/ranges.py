"""Calibration: how large each tensor gets on real photos, and the cache that keeps it."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import TensorProto
from pydantic import ValidationError

from edgeweed.compiler.probe import Probe
from edgeweed.compiler.progress import progress
from edgeweed.core.errors import InputError
from edgeweed.core.folders import explaining_write, locked, write_whole
from edgeweed.core.settings import Settings
from edgeweed.core.vision.manifest import GateResult, Manifest
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.health import learned_layers
from edgeweed.graphs.quantise import Range

CACHE_VERSION = 1
_KEPT_PERCENT = 99.99
_QUANTILES = 256
_SAMPLES = 4000  # of each tensor, from each photo


class Passed(Settings):
    """A recipe that has been through the gate, so that it can be built again without the photos."""

    float_layers: tuple[str, ...] = ()
    hard_swish_layers: tuple[str, ...] = ()
    gate: GateResult


class Calibration(Settings):
    version: int = CACHE_VERSION
    photos_sha256: str
    ranges: dict[str, Range]
    passed: dict[str, Passed] = {}  # noqa: RUF012 - by precision and target; pydantic copies it


def body_tensors(model: onnx.ModelProto) -> list[str]:
    editor = Editor(model, "")
    body = editor.ancestors(layer.output[0] for layer in learned_layers(editor))
    return [name for name in editor.producer if name in body and editor.element_type(name) == TensorProto.FLOAT]


def measure_ranges(model: onnx.ModelProto, images: Sequence[np.ndarray], manifest: Manifest) -> dict[str, Range]:
    if not (names := body_tensors(model)):
        raise InputError("it has no convolution or linear layer to lower; build it with --precision fp32")
    probe, random = Probe(model, names, manifest), np.random.default_rng(0)
    peaks: list[list[float]] = [[] for _ in names]
    samples: list[list[np.ndarray]] = [[] for _ in names]
    means: list[list[np.ndarray]] = [[] for _ in names]
    for image in progress(images, "calibrating"):
        spots = random.random(_SAMPLES)
        for index, values in enumerate(probe(image)):
            flat = values.reshape(-1)
            mean = values.reshape(values.shape[1] if values.ndim == 4 else 1, -1).mean(axis=1)
            if not np.isfinite(mean).all():
                raise InputError(f"it gives NaN or infinity at {names[index]}, even in FP32; train or export it again")
            peaks[index].append(cv2.norm(flat, cv2.NORM_INF))
            samples[index].append(flat[(spots * flat.size).astype(int)])
            means[index].append(mean)
    return dict(zip(names, map(_summarise, peaks, samples, means), strict=True))


def _summarise(peaks: list[float], samples: list[np.ndarray], means: list[np.ndarray]) -> Range:
    values = np.concatenate(samples)
    # Between a high percentile, which clips the strongest responses, and the usual peak, which wastes levels.
    limit = float(np.sqrt(np.percentile(np.abs(values), _KEPT_PERCENT) * np.mean(peaks)))
    quantiles = np.quantile(values[::8], (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return Range(
        limit, max(peaks), *(part.astype(float).round(5).tolist() for part in (np.mean(means, axis=0), quantiles))
    )


def read_cache(path: Path, model: onnx.ModelProto) -> Calibration | None:
    """None where there is none, or where it is damaged or does not fit the graph."""
    cache = _stored(path)
    return cache if cache and cache.ranges.keys() >= set(body_tensors(model)) else None


def write_cache(path: Path, cache: Calibration) -> None:
    """What another build passed on the same photos meanwhile is kept."""
    with explaining_write(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):
        if (stored := _stored(path)) and stored.photos_sha256 == cache.photos_sha256:
            cache = cache.model_copy(update={"passed": stored.passed | cache.passed})
        write_whole(path, cache.model_dump_json().encode())


def _stored(path: Path) -> Calibration | None:
    try:
        cache = Calibration.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
    return cache if cache.version == CACHE_VERSION else None
