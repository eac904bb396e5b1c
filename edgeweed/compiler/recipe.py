"""Which layers go to the lower precision, and which of them suffer most from it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import onnx

from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.compiler.probe import Probe
from edgeweed.compiler.progress import progress
from edgeweed.compiler.reconstruct import Reconstruction
from edgeweed.core.vision.manifest import Manifest, Precision
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.fp16 import to_fp16
from edgeweed.graphs.fuse_input import PIXELS
from edgeweed.graphs.hard_swish import Curve, fit_curve, silu_after, to_hard_swish
from edgeweed.graphs.head import find_head
from edgeweed.graphs.health import last_layers, learned_layers
from edgeweed.graphs.quantise import Int8Layer, Range, nearest_weights, round_activations, with_weights
from edgeweed.perception.model_file import Graph

Target = Literal["cpu", "gpu"]

_FP16_LIMIT = 65504 / 4  # with room for pictures that calibration did not see
_RANKING_PHOTOS = 4
_COSTLY_VALUES_A_PIXEL = (0, 0.5)  # SiLU's cost goes by how many values a layer gives for each input pixel


@dataclass(frozen=True)
class Recipe:
    float_layers: tuple[str, ...] = ()
    curves: Mapping[str, Curve] = field(default_factory=dict)  # for the layers whose SiLU becomes a HardSwish
    weights: Mapping[str, Int8Layer] = field(default_factory=dict)  # an INT8 layer that has none is rounded plainly


class PrecisionPlan:
    def __init__(self, graph: Graph, ranges: Mapping[str, Range], precision: Precision, target: Target) -> None:
        self._model, self._ranges, self._precision = graph.model, ranges, precision
        self._half = uses_half(precision, target)
        self._reconstruction: Reconstruction | None = None
        editor = Editor(graph.model, "")
        layers = learned_layers(editor)
        self._last = [layer.output[0] for layer in last_layers(editor)]
        self._overflowing = {name for name, seen in ranges.items() if seen.peak > _FP16_LIMIT}
        if precision == "int8":
            # A CPU runs the first layer on the pixels' own bytes. TensorRT cannot, so there it stays in float.
            layers = layers[target == "gpu" :]
            layers = [n for n in layers if n.op_type == "Conv" and all(map(editor.is_constant, n.input[1:]))]
            layers = [layer for layer in layers if len(editor.shape(layer.input[1])) == 4]
        self.layers = [layer.output[0] for layer in layers] if precision != "fp32" else []
        if (
            precision == "int8"
            and target == "cpu"
            and graph.raw_output
            and (head := find_head(editor, graph.raw_output))
        ):
            # A CPU runs these only where there is a plant, which saves more than INT8 would.
            sparse = {layer.name for part in head.parts for branch in part.branches for layer in branch.layers}
            self.layers = [name for name in self.layers if name not in sparse]

        # A network of ReLUs gains little from centred levels, and without them its CPU build suits TensorRT too.
        relus = sum(reader.op_type == "Relu" for name in self.layers for reader in editor.readers[name])
        self._centred = target == "cpu" and 2 * relus < len(self.layers)
        self.hard_swish_options = []  # sets of layers, the quickest first
        if precision == "int8" and target == "cpu" and "openvino" in CPU_BACKENDS:  # only it fuses them
            self.hard_swish_options = _costly_silus(editor, self.layers, self._last)

    def fit(
        self, float_layers: Sequence[str], hard_swish: Sequence[str], photos: Sequence[np.ndarray], manifest: Manifest
    ) -> Recipe:
        if self._precision != "int8" or not self.layers:
            return Recipe(tuple(float_layers))
        self._reconstruction = self._reconstruction or Reconstruction(self._model, self.layers, photos, manifest)
        curves = {name: fit_curve(self._ranges[name]) for name in hard_swish}
        layers = set(self.layers) - set(float_layers)
        lowered = round_activations(to_hard_swish(self._model, curves), self._ranges, layers, self._centred)
        return Recipe(tuple(float_layers), curves, self._reconstruction.fit(lowered, layers, curves))

    def apply(self, recipe: Recipe) -> onnx.ModelProto:
        if self._precision == "int8":
            model = self._quantised(recipe)
            return to_fp16(model, self._overflowing) if self._half else model
        return to_fp16(self._model, self._overflowing.union(recipe.float_layers)) if self._half else self._model

    def _quantised(self, recipe: Recipe) -> onnx.ModelProto:
        editor = Editor(to_hard_swish(self._model, recipe.curves), "")
        layers = [name for name in self.layers if name not in recipe.float_layers]
        weights = {name: recipe.weights.get(name) or nearest_weights(editor, name, self._ranges) for name in layers}
        return with_weights(round_activations(editor.model, self._ranges, layers, self._centred), weights)

    def most_sensitive_first(self, images: Sequence[np.ndarray], manifest: Manifest) -> list[str]:
        """Lower one layer at a time, and see how far that moves what the last layers give."""
        images = images[:: max(1, len(images) // _RANKING_PHOTOS)][:_RANKING_PHOTOS]
        expected = list(map(Probe(self._model, self._last, manifest), images))
        harm = {}
        for layer in progress(self.layers, "finding the sensitive layers"):
            alone = Recipe(tuple(other for other in self.layers if other != layer))
            lowered = self._quantised(alone) if self._precision == "int8" else self.apply(alone)
            found = map(Probe(lowered, self._last, manifest), images)
            errors = [
                np.mean((ours - theirs) ** 2) / (np.var(theirs) + 1e-12)
                for photo in zip(found, expected, strict=True)
                for ours, theirs in zip(*photo, strict=True)
            ]
            harm[layer] = np.nan_to_num(sum(errors), nan=np.inf)
        return sorted(self.layers, key=harm.__getitem__, reverse=True)


def _costly_silus(editor: Editor, layers: list[str], last: list[str]) -> list[list[str]]:
    """A head's own layers are left exact, since their rare, strong responses are the plants."""
    feeds = Counter(name for layer in last for name in editor.ancestors([layer]))
    shared = [n for n in layers if feeds[n] >= min(2, len(last)) and silu_after(editor, editor.producer[n])]
    pixels = math.prod(filter(None, editor.shape(PIXELS)[:3]))
    sizes = {name: math.prod(filter(None, editor.shape(name))) / pixels for name in shared}
    options = [[name for name in shared if sizes[name] >= least] for least in _COSTLY_VALUES_A_PIXEL]
    return [option for index, option in enumerate(options) if option and option not in options[:index]]


def uses_half(precision: Precision, target: Target) -> bool:
    """On a GPU, what INT8 leaves in float is FP16."""
    return precision == "fp16" or (precision == "int8" and target == "gpu")
