"""The file that keeps a model's ranges and the recipes that passed the gate, for a build without the photos."""

import base64
from pathlib import Path

import numpy as np
import onnx
from pydantic import ValidationError

from edgeweed.compiler.ranges import body_tensors
from edgeweed.compiler.recipe import Recipe
from edgeweed.core.folders import explaining_write, locked, write_whole
from edgeweed.core.settings import Settings
from edgeweed.core.vision.manifest import GateResult
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.hard_swish import Curve
from edgeweed.graphs.quantise import Int8Layer, Range

CACHE_VERSION = 2


class StoredLayer(Settings):
    levels: str  # int8, in base64
    steps: list[float]
    bias: list[float]

    @classmethod
    def of(cls, layer: Int8Layer) -> "StoredLayer":
        levels = base64.b64encode(layer.levels.tobytes()).decode()
        return cls(levels=levels, steps=layer.steps.tolist(), bias=layer.bias.tolist())


class Passed(Settings):
    """A recipe that has been through the gate."""

    float_layers: tuple[str, ...] = ()
    # Version 1 has these names but no curves, and no weights. It is built with SiLU, and with plain rounding.
    hard_swish_layers: tuple[str, ...] = ()
    curves: dict[str, Curve] = {}  # noqa: RUF012 - pydantic copies it
    weights: dict[str, StoredLayer] = {}  # noqa: RUF012
    gate: GateResult

    @classmethod
    def of(cls, recipe: Recipe, gate: GateResult) -> "Passed":
        weights = {name: StoredLayer.of(layer) for name, layer in recipe.weights.items()}
        return cls(float_layers=recipe.float_layers, curves=dict(recipe.curves), weights=weights, gate=gate)

    def recipe(self, model: onnx.ModelProto) -> Recipe:
        """Raises KeyError or ValueError if its weights do not fit the graph."""
        editor, layers = Editor(model, ""), {}
        for name, stored in self.weights.items():
            shape = editor.value(editor.producer[name].input[1]).shape
            steps, bias = np.array([stored.steps, stored.bias], np.float32).reshape(2, shape[0])
            levels = np.frombuffer(base64.b64decode(stored.levels), np.int8)
            layers[name] = Int8Layer(levels.reshape(shape), steps, bias)
        return Recipe(self.float_layers, self.curves, layers)


class Calibration(Settings):
    version: int = CACHE_VERSION
    photos_sha256: str
    ranges: dict[str, Range]
    passed: dict[str, Passed] = {}  # noqa: RUF012 - by precision and target

    def is_measured_on(self, photos_sha256: str) -> bool:
        """Version 1 lacks part of each range, so with the photos at hand it is measured again."""
        return self.version == CACHE_VERSION and self.photos_sha256 == photos_sha256


def read_cache(path: Path, model: onnx.ModelProto) -> Calibration | None:
    """None where there is none, or where it is damaged or does not fit the graph."""
    if not ((cache := _stored(path)) and cache.ranges.keys() >= set(body_tensors(model))):
        return None
    try:
        for passed in cache.passed.values():
            passed.recipe(model)
    except (KeyError, ValueError):
        return None
    return cache


def write_cache(path: Path, cache: Calibration) -> None:
    """What another build passed on the same photos meanwhile is kept."""
    with explaining_write(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):
        if (stored := _stored(path)) and stored.is_measured_on(cache.photos_sha256):
            cache = cache.model_copy(update={"passed": stored.passed | cache.passed})
        write_whole(path, cache.model_dump_json().encode())


def _stored(path: Path) -> Calibration | None:
    try:
        cache = Calibration.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
    return cache if cache.version <= CACHE_VERSION else None
