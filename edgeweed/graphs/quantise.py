"""INT8 as Q/DQ pairs, in the form that TensorRT takes: symmetric, by tensor for activations, by channel for weights."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto

from edgeweed.graphs.editor import Editor, attribute
from edgeweed.graphs.health import learned_layers

# Without VNNI, x86 adds pairs of products in 16 bits, and full-range weights overflow that without a word.
WEIGHT_LEVELS = 63
_ACTIVATION_LEVELS = 127
_SMALLEST_SCALE = 2.0**-14  # the smallest normal FP16
# These move values without changing them, so one scale across them keeps the data in INT8.
_MOVERS = frozenset({"Concat", "Split", "MaxPool", "Resize"})
NORMAL_SCORES = np.linspace(-3.6, 3.6, 73)  # quantiles spaced like these reach far into both tails


@dataclass(frozen=True)
class Range:
    """What calibration saw of one tensor."""

    limit: float  # values larger than this are clipped
    peak: float
    channel_means: list[float]
    quantiles: list[float]  # at NORMAL_SCORES
    span: tuple[float, float] = (0.0, 0.0)  # the lowest and highest values to keep, where levels need not be about 0


@dataclass(frozen=True, eq=False)
class Int8Layer:
    levels: np.ndarray  # int8, in the weights' shape
    steps: np.ndarray  # for each output channel
    bias: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.levels * self.steps[:, None, None, None]


def round_activations(
    source: onnx.ModelProto, ranges: Mapping[str, Range], layers: Collection[str], centred: bool = False
) -> onnx.ModelProto:
    """Round what the convolutions named in `layers`, by their outputs, read.

    SiLU gives almost no negative values, so half of the levels about 0 go unused. With `centred`, such a tensor is
    moved to the middle of its span, rounded, and moved back. A CPU does that for nothing, but TensorRT would not.
    """
    editor = Editor(source, "int8")
    pixels = {layer.input[0] for layer in learned_layers(editor)[:1]}  # bytes already; signed, they would lose a bit
    inputs = [node.input[0] for node in editor.nodes if node.output[0] in layers and node.input[0] not in pixels]
    for group in _groups(editor, inputs + _enlarged_terms(editor, inputs)):
        scale, centre = _grid([ranges[name] for name in group], centred)
        for name in sorted(group):
            if centre:
                rounded = editor.add("Add", _round_trip(editor, editor.add("Sub", name, centre), scale), centre)
            else:
                rounded = _round_trip(editor, name, scale)
            # Every reader takes the rounded value, so that the layer before can write INT8 and nothing else.
            for reader in editor.readers[name]:
                reader.input[:] = [rounded if read == name else read for read in reader.input]
    return editor.finish()


def with_weights(source: onnx.ModelProto, layers: Mapping[str, Int8Layer]) -> onnx.ModelProto:
    editor = Editor(source, "weights")
    for name, layer in layers.items():
        weights = _round_trip(editor, editor.constant(layer.weights), layer.steps, axis=0)
        editor.producer[name].input[1:] = [weights, editor.constant(layer.bias)]
    return editor.finish()


def weight_steps(largest: np.ndarray) -> np.ndarray:
    return _as_scale(largest / WEIGHT_LEVELS)


def _grid(group: list[Range], centred: bool) -> tuple[np.ndarray, np.float32]:
    """The step between levels, and the value of the middle one. Zero is always a level, since it pads."""
    low, high = min(seen.span[0] for seen in group), max(seen.span[1] for seen in group)
    # After ReLU, OpenVINO is given unsigned values anyway, and the file stays as TensorRT likes it.
    if not (centred and low < 0 < high):
        return _as_scale(max(seen.limit for seen in group) / _ACTIVATION_LEVELS), np.float32(0)
    scale = _as_scale((high - low) / (2 * _ACTIVATION_LEVELS))
    return scale, np.float32(np.round((high + low) / 2 / scale) * scale)


def _enlarged_terms(editor: Editor, inputs: list[str]) -> list[str]:
    """Where a decoder adds an enlarged map to a skip, the enlarging is done in INT8 too."""
    sums = (node for node in map(editor.producer.get, inputs) if node and node.op_type == "Add")
    terms = (editor.producer.get(name) for node in sums for name in node.input)
    return [term.output[0] for term in terms if term and term.op_type == "Resize" and _moves(term)]


def _groups(editor: Editor, inputs: list[str]) -> list[set[str]]:
    """Each input, with the tensors that it was moved from."""
    groups: list[set[str]] = []
    for name in inputs:
        group, pending = set(), [name]
        while pending:
            group.add(name := pending.pop())
            if (node := editor.producer.get(name)) and _moves(node):
                pending += node.input if node.op_type == "Concat" else node.input[:1]
        groups = [other for other in groups if not other & group] + [group.union(*(g for g in groups if g & group))]
    return groups


def _moves(node: NodeProto) -> bool:
    return node.op_type in _MOVERS and attribute(node, "mode", b"nearest") == b"nearest"


def _as_scale(step: float | np.ndarray) -> np.ndarray:
    """Exact in FP16 too, and above zero for a dead channel."""
    return np.maximum(step, _SMALLEST_SCALE).astype(np.float16).astype(np.float32)


def _round_trip(editor: Editor, name: str, scale: np.ndarray, **axis: int) -> str:
    step, zero = editor.constant(scale), editor.constant(np.zeros(np.shape(scale), np.int8))
    return editor.add("DequantizeLinear", editor.add("QuantizeLinear", name, step, zero, **axis), step, zero, **axis)


def nearest_weights(editor: Editor, name: str, ranges: Mapping[str, Range]) -> Int8Layer:
    """Plain rounding, which needs no photos."""
    conv = editor.producer[name]
    weights = editor.value(conv.input[1])
    steps = weight_steps(np.abs(weights).max(axis=(1, 2, 3), keepdims=True))
    levels = np.round(weights / steps)
    # Rounding shifts each output's mean by a known amount, which the bias takes back.
    groups = attribute(conv, "group", 1)
    error = (weights - levels * steps).sum(axis=(2, 3)).reshape(groups, -1, weights.shape[1])
    shift = (error * np.reshape(ranges[conv.input[0]].channel_means, (groups, 1, -1))).sum(axis=2).ravel()
    bias = editor.value(conv.input[2]) if len(conv.input) > 2 else 0
    return Int8Layer(levels.astype(np.int8), steps.ravel(), (bias + shift).astype(np.float32))
