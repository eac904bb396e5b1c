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


@dataclass(frozen=True)
class Range:
    """What calibration saw of one tensor."""

    limit: float  # values larger than this are clipped
    peak: float
    channel_means: list[float]
    quantiles: list[float]  # evenly spaced


def quantise(source: onnx.ModelProto, ranges: Mapping[str, Range], layers: Collection[str]) -> onnx.ModelProto:
    """`layers` names the convolutions to quantise, by their outputs."""
    editor = Editor(source, "int8")
    convs = [node for node in editor.nodes if node.op_type == "Conv" and node.output[0] in layers]
    inputs = {conv.output[0]: conv.input[0] for conv in convs}
    pixels = {layer.input[0] for layer in learned_layers(editor)[:1]}  # bytes already; signed, they would lose a bit
    read_by_layers = [name for name in inputs.values() if name not in pixels]
    for group in _groups(editor, read_by_layers + _enlarged_terms(editor, read_by_layers)):
        scale = _as_scale(max(ranges[name].limit for name in group) / _ACTIVATION_LEVELS)
        for name in sorted(group):
            # Every reader takes the rounded value, so that the layer before can write INT8 and nothing else.
            rounded = _round_trip(editor, name, scale)
            for reader in editor.readers[name]:
                reader.input[:] = [rounded if read == name else read for read in reader.input]
    for conv in convs:
        _quantise_weights(editor, conv, np.array(ranges[inputs[conv.output[0]]].channel_means))
    return editor.finish()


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


def _quantise_weights(editor: Editor, conv: NodeProto, input_means: np.ndarray) -> None:
    weights = editor.value(conv.input[1])
    scale = _as_scale(np.abs(weights).max(axis=(1, 2, 3)) / WEIGHT_LEVELS)
    steps = scale[:, None, None, None]
    rounded = np.round(weights / steps) * steps
    # Rounding shifts each output's mean by a known amount, which the bias takes back.
    groups = attribute(conv, "group", 1)
    error = (weights - rounded).sum(axis=(2, 3)).reshape(groups, -1, weights.shape[1])
    shift = (error * input_means.reshape(groups, 1, -1)).sum(axis=2).ravel()
    bias = editor.value(conv.input[2]) if len(conv.input) > 2 else 0
    conv.input[1:] = [
        _round_trip(editor, editor.constant(rounded), scale, axis=0),
        editor.constant(bias + shift, np.float32),
    ]
