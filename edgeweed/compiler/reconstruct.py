"""Layer-wise reconstruction: INT8 weights that give what the FP32 layer gave, from the input that INT8 really has.

The layers are taken in order. Least squares moves each one's weights to make up for the errors of all before it. They
are then rounded one input at a time, and those not yet rounded take up each error, as in GPTQ.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import onnx
from onnx import NodeProto

from edgeweed.compiler.photos import choose_views, view_of
from edgeweed.compiler.probe import Probe
from edgeweed.compiler.progress import progress
from edgeweed.compiler.stepper import Stepper
from edgeweed.core.vision.manifest import Manifest
from edgeweed.graphs.editor import Editor, attribute
from edgeweed.graphs.fuse_input import PIXELS
from edgeweed.graphs.hard_swish import Curve
from edgeweed.graphs.quantise import WEIGHT_LEVELS, Int8Layer, weight_steps

_FEWEST_PICTURES, _MOST_PICTURES = 12, 64
_MEMORY_BYTES = 1e9
_SPOTS = 256  # of each layer's output, in each picture
# The pull towards the FP32 weights, as a share of an input's mean power. It grows where spots are few for the inputs.
_DAMPING, _SCARCITY_DAMPING = 0.003, 0.3


class Reconstruction:
    """Keeps what the FP32 layers gave at some spots of some pictures, and fits any lowered graph to that."""

    def __init__(
        self, model: onnx.ModelProto, layers: Sequence[str], photos: Sequence[np.ndarray], manifest: Manifest
    ) -> None:
        probe, random = Probe(model, [PIXELS, *layers], manifest), np.random.default_rng(0)
        _, *outputs = probe(photos[0])
        bytes_each = 3 * max(output.nbytes for output in outputs) + 4 * _SPOTS * sum(o.shape[1] for o in outputs)
        pictures = int(np.clip(_MEMORY_BYTES / bytes_each, _FEWEST_PICTURES, _MOST_PICTURES))
        self._pixels: list[np.ndarray] = []
        self._spots: dict[str, list[tuple[np.ndarray, ...]]] = {name: [] for name in layers}
        self._targets: dict[str, list[np.ndarray]] = {name: [] for name in layers}
        for photo, view in progress(choose_views(len(photos), pictures), "recording the FP32 layers"):
            pixels, *outputs = probe(view_of(photos[photo], view))
            self._pixels.append(pixels.copy())
            for name, output in zip(layers, outputs, strict=True):
                batch, row, column = _choose_spots(output, random)
                self._spots[name].append((batch, row, column))
                self._targets[name].append(output[batch, :, row, column])

    def fit(
        self, lowered: onnx.ModelProto, layers: Collection[str], curves: Mapping[str, Curve]
    ) -> dict[str, Int8Layer]:
        """`lowered` has rounded activations and these `curves`, but float weights."""
        editor, fitted = Editor(lowered, "fit"), {}
        stepper = Stepper(editor, layers, self._pixels)
        for conv in progress([node for node in editor.nodes if node.output[0] in layers], "fitting the layers"):
            name, weights = conv.output[0], editor.value(conv.input[1])
            inputs = zip(stepper.compute(conv.input[0]), self._spots[name], strict=True)
            patches = np.concatenate([_patches(conv, weights.shape[2:], *each) for each in inputs])
            targets = np.concatenate(self._targets[name])
            if curve := curves.get(name):
                targets = targets * curve.stretch + curve.shift
            fitted[name] = layer = fit_layer(weights, patches, targets)
            conv.input[1:] = [editor.constant(layer.weights), editor.constant(layer.bias)]
        return fitted


def fit_layer(weights: np.ndarray, patches: np.ndarray, targets: np.ndarray) -> Int8Layer:
    """`patches` is [spots, all groups' inputs], in the weights' order, and `targets` is [spots, outputs]."""
    spots, inputs = len(patches), weights[0].size
    groups = patches.shape[1] // inputs
    # From here on, the first axis is the group, and each output is a column.
    x, y = (values.reshape(spots, groups, -1).transpose(1, 0, 2) for values in (patches, targets))
    x_mean, y_mean = (values.mean(axis=1, keepdims=True, dtype=float).astype(np.float32) for values in (x, y))
    x, y = np.ascontiguousarray(x - x_mean), y - y_mean
    start = weights.reshape(groups, -1, inputs).transpose(0, 2, 1)
    hessian = np.stack([each.T @ each for each in x]).astype(float)
    power = np.trace(hessian, axis1=1, axis2=2) / inputs
    damping = np.maximum((_DAMPING + _SCARCITY_DAMPING * inputs / spots) * power, 1e-9)
    hessian += damping[:, None, None] * np.eye(inputs)
    best = start + np.linalg.solve(hessian, x.transpose(0, 2, 1) @ (y - x @ start))
    steps = weight_steps(np.abs(best).max(axis=1, keepdims=True))
    levels = _round_with_feedback(best / steps, hessian)
    bias = y_mean - x_mean @ (levels * steps)
    return Int8Layer(
        levels.transpose(0, 2, 1).reshape(weights.shape).astype(np.int8), steps.ravel(), bias.ravel().astype(np.float32)
    )


def _round_with_feedback(exact: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """Whole numbers near `exact`, which is [groups, inputs, outputs], as the Hessian measures distance."""
    order = np.argsort(np.diagonal(hessian, axis1=1, axis2=2).sum(axis=0))  # the strongest inputs are rounded first
    factor = np.linalg.cholesky(hessian[:, order][:, :, order]).transpose(0, 2, 1)
    feedback = np.ascontiguousarray(factor / np.diagonal(factor, axis1=1, axis2=2)[..., None], np.float32)
    levels, errors = np.empty_like(exact), np.zeros(exact.shape, np.float32)
    for place in reversed(range(len(order))):
        wanted = exact[:, order[place]]
        carried = (feedback[:, place, None, place:] @ errors[:, place:])[:, 0]
        levels[:, order[place]] = level = np.rint(wanted + carried).clip(-WEIGHT_LEVELS, WEIGHT_LEVELS)
        errors[:, place] = wanted - level
    return levels


def _choose_spots(output: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Half lie anywhere. The rest go where the layer responds most, since most of a picture is soil."""
    raised = np.maximum(output - output.mean(axis=(0, 2, 3), keepdims=True), 0)
    strength = np.einsum("bchw,bchw->bhw", raised, raised).astype(float) ** 2
    odds = (strength + strength.mean() + 1e-30).ravel()
    return np.unravel_index(np.sort(random.choice(odds.size, _SPOTS, p=odds / odds.sum())), strength.shape)


def _patches(conv: NodeProto, kernel: Sequence[int], values: np.ndarray, spots: Sequence[np.ndarray]) -> np.ndarray:
    """What the convolution reads for each of these spots of its output, as [spots, channels x kernel]."""
    batch, *places = spots
    reads, inside = [], []
    for axis, (place, size, side) in enumerate(zip(places, values.shape[2:], kernel, strict=True)):
        stride, dilation = (attribute(conv, name, [1, 1])[axis] for name in ("strides", "dilations"))
        pad = attribute(conv, "pads", [0, 0])[axis]
        if (mode := attribute(conv, "auto_pad", b"")).startswith(b"SAME"):
            both_sides = max(0, (size - 1) // stride * stride + (side - 1) * dilation + 1 - size)
            pad = (both_sides + (mode == b"SAME_LOWER")) // 2
        at = place[:, None] * stride + np.arange(side) * dilation - pad
        reads.append(at.clip(0, size - 1))
        inside.append(reads[-1] == at)
    found = values[batch[:, None, None], :, reads[0][:, :, None], reads[1][:, None, :]]
    found *= (inside[0][:, :, None] & inside[1][:, None, :])[..., None]
    return found.transpose(0, 3, 1, 2).reshape(len(batch), -1)
