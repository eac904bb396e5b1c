"""Rewrite a built INT8 graph so that ONNX Runtime computes it in integers.

A built file is in TensorRT's form: signed levels, float biases and a ReLU before each rounding. ONNX Runtime fuses none
of that, and would run every convolution in float with the rounding on top. The rewritten graph gives the same values,
but for a bias that is rounded to the step of its sums.
"""

from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper

from edgeweed.graphs.editor import Editor, attribute
from edgeweed.graphs.fuse_input import PIXELS

_UNSIGNED_SHIFT, _TOP_LEVEL = 128, 127
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights overflow.
_LARGEST_WEIGHT_LEVEL = 64
_LARGEST_BIAS_LEVEL = 2**30


@dataclass(frozen=True)
class _Bytes:
    """A tensor of unsigned levels, each of which stands for (level - zero) * step."""

    name: str
    step: np.float32
    zero: np.uint8


def in_integers(source: onnx.ModelProto) -> onnx.ModelProto:
    if not any(node.op_type == "QuantizeLinear" for node in source.graph.node):
        return source
    editor = Editor(source, "integer")
    rounded = _pixels(editor)  # by the name of the float tensor that each one stands for
    for node in editor.nodes:
        quantise = _rounding(editor, node)
        if quantise is None or editor.is_constant(quantise.input[0]):
            continue
        step, zero = map(editor.value, quantise.input[1:])
        if step.ndim or zero:
            continue
        levels = rounded[node.output[0]] = _levels(editor, quantise.input[0], np.float32(step), rounded)
        node.input[:] = [levels.name, editor.constant(levels.step), editor.constant(levels.zero)]
    # ONNX Runtime would work out the weights of the layers that stay in float anew for each frame.
    for conv in editor.nodes:
        if conv.op_type == "Conv" and (weights := _weights(editor, conv)):
            conv.input[1] = editor.constant(weights[0] * weights[1][:, None, None, None])
    return editor.finish()


def _pixels(editor: Editor) -> dict[str, _Bytes]:
    """The first layer can read the picture's own bytes."""
    casts = (node for node in editor.readers[PIXELS] if attribute(node, "to") == TensorProto.FLOAT)
    turns = [turn for cast in casts for turn in editor.readers[cast.output[0]] if turn.op_type == "Transpose"]
    return {turn.output[0]: _Bytes(_again(editor, turn, PIXELS), np.float32(1), np.uint8(0)) for turn in turns}


def _rounding(editor: Editor, node: NodeProto | None) -> NodeProto | None:
    """The first of a Q/DQ pair on one signed grid with FP32 steps, if `node` is the second."""
    quantise = editor.producer.get(node.input[0]) if node and node.op_type == "DequantizeLinear" else None
    if not (node and quantise and quantise.op_type == "QuantizeLinear" and quantise.input[1:] == node.input[1:]):
        return None
    types = [editor.element_type(name) for name in node.input[1:] if editor.is_constant(name)]
    return quantise if types == [TensorProto.FLOAT, TensorProto.INT8] else None


def _weights(editor: Editor, conv: NodeProto) -> tuple[np.ndarray, np.ndarray] | None:
    """Their levels, and the step for each output channel."""
    quantise = _rounding(editor, editor.producer.get(conv.input[1]))
    if not (quantise and editor.is_constant(quantise.input[0]) and attribute(quantise, "axis") == 0):
        return None
    weights, steps, zeros = map(editor.value, quantise.input)
    if weights.ndim != 4 or steps.ndim != 1 or zeros.any():
        return None
    return np.clip(np.round(weights / steps[:, None, None, None]), -128, 127).astype(np.int8), steps


def _levels(editor: Editor, name: str, step: np.float32, rounded: dict[str, _Bytes]) -> _Bytes:
    """The float tensor `name` as it is rounded to `step`, by integer operators where there are any."""
    node = editor.producer.get(name)
    source = rounded.get(node.input[0]) if node and node.op_type == "Resize" else None
    if node and source and source.step == step and attribute(node, "mode", b"nearest") == b"nearest":
        return replace(source, name=_again(editor, node, source.name))
    conv = editor.producer.get(node.input[0]) if node and node.op_type == "Relu" else None
    if levels := _convolve(editor, conv, step, rounded):
        # Unsigned levels from zero are the ReLU. They reach twice as high as the file's, so they are clipped.
        return _Bytes(editor.add("Clip", levels, "", np.uint8(_TOP_LEVEL)), step, np.uint8(0))
    zero = np.uint8(_UNSIGNED_SHIFT)
    return _Bytes(editor.add("QuantizeLinear", name, step, zero), step, zero)


def _convolve(editor: Editor, conv: NodeProto | None, step: np.float32, rounded: dict[str, _Bytes]) -> str | None:
    if not (conv and conv.op_type == "Conv" and len(conv.input) == 3 and editor.is_constant(conv.input[2])):
        return None
    if not ((source := rounded.get(conv.input[0])) and (weights := _weights(editor, conv))):
        return None
    levels, steps = weights
    bias = np.round(editor.value(conv.input[2]) / (steps.astype(float) * source.step))
    if np.abs(levels.astype(int)).max() > _LARGEST_WEIGHT_LEVEL or np.abs(bias).max() > _LARGEST_BIAS_LEVEL:
        return None
    kernel = levels, steps, np.zeros(len(steps), np.int8)
    inputs = source.name, source.step, source.zero, *kernel, step, np.uint8(0), bias.astype(np.int32)
    return editor.add("QLinearConv", *inputs, **_attributes(conv))


def _again(editor: Editor, node: NodeProto, name: str) -> str:
    """What `node` does, done to another tensor."""
    return editor.add(node.op_type, name, *node.input[1:], **_attributes(node))


def _attributes(node: NodeProto) -> dict[str, object]:
    return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
