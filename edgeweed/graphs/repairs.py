"""Rewrites that make a graph right or quick on OpenVINO. None changes a value within its calibrated range."""

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from edgeweed.graphs.editor import Editor, attribute
from edgeweed.graphs.fuse_input import PIXELS

_CENTRED = ("Add", "DequantizeLinear", "QuantizeLinear", "Sub")  # last node first


def for_openvino(source: onnx.ModelProto) -> onnx.ModelProto:
    editor = Editor(with_zero_points(source), "repair")
    for node in editor.nodes:
        if node.op_type == "GatherElements":
            _gather_instead_of_slice(editor, node)
        elif node.op_type == "Conv":
            _convolve_bytes(editor, node)
        elif node.op_type == "QuantizeLinear" and not editor.is_constant(node.input[0]):
            _drop_second_rounding(editor, node)
            _make_unsigned(editor, node)
    return editor.finish()


def with_zero_points(source: onnx.ModelProto) -> onnx.ModelProto:
    """A built file spells a zero point as Sub, Q, DQ and Add, since TensorRT allows none. A CPU is quicker with one."""
    editor, changed = Editor(source, "zero"), False
    for add in editor.nodes:
        chain = [add]
        while len(chain) < len(_CENTRED) and chain[-1].input and (node := editor.producer.get(chain[-1].input[0])):
            chain.append(node)
        if tuple(node.op_type for node in chain) != _CENTRED:
            continue
        _, back, there, sub = chain
        constants = [*add.input[1:], *sub.input[1:], *there.input[1:]]
        if len(constants) != 4 or not all(map(editor.is_constant, constants)) or back.input[1:] != there.input[1:]:
            continue
        centre, taken, step, zero = map(editor.value, constants)
        if centre.ndim or taken.ndim or step.ndim or centre != taken or zero.dtype != np.int8 or zero:
            continue
        if (levels := -centre / step) % 1 == 0 and -128 <= levels <= 127:
            grid = there.input[1], editor.constant(levels, np.int8)
            add.op_type, add.input[:] = "DequantizeLinear", [editor.add("QuantizeLinear", sub.input[0], *grid), *grid]
            changed = True
    return editor.finish() if changed else source


def without_last_shuffles(source: onnx.ModelProto) -> tuple[onnx.ModelProto, list[int]]:
    """A map of bytes that ends in a 2 x 2 pixel shuffle comes out as [1, rows, columns, 4], for the caller to shuffle.

    OpenVINO takes a tenth of Furrow's whole time over each such shuffle. The list numbers the outputs that changed.
    """
    editor, changed = Editor(source, "unshuffled"), []
    for index, output in enumerate(editor.graph.output):
        name = output.name
        for op_type in ("Cast", "Reshape", "DepthToSpace"):
            if (node := editor.producer.get(name)) is None or node.op_type != op_type:
                break
            name = node.input[0]
        else:
            shape = editor.shape(output.name)
            is_map = editor.element_type(output.name) == TensorProto.UINT8 and len(shape) == 3
            if (
                is_map
                and editor.shape(name)[:2] == [1, 4]
                and [2 * (side or 0) for side in editor.shape(name)[2:]] == shape[1:]
            ):
                blocks = editor.add("Cast", editor.add("Transpose", name, perm=[0, 2, 3, 1]), to=TensorProto.UINT8)
                output.CopyFrom(onnx.helper.make_tensor_value_info(blocks, TensorProto.UINT8, None))
                changed.append(index)
    return editor.finish() if changed else source, changed


def _gather_instead_of_slice(editor: Editor, node: NodeProto) -> None:
    """It drops a Slice from index 0 that feeds GatherElements, and then rejects the shapes that it is left with.

    End-to-end segmentation exports have one.
    """
    cut = editor.producer.get(node.input[0])
    if cut and cut.op_type == "Slice" and len(cut.input) == 4 and all(map(editor.is_constant, cut.input[1:])):
        starts, ends, axes = (editor.value(name) for name in cut.input[1:])
        shape = editor.shape(cut.input[0])
        if len(axes) == 1 and starts[0] == 0 and shape and (length := shape[axes[0]]):
            node.input[0] = editor.add("Gather", cut.input[0], np.arange(length)[: ends[0]], axis=int(axes[0]))


def _convolve_bytes(editor: Editor, conv: NodeProto) -> None:
    """With INT8 weights, the first layer can read the pixels as they are, if they come to it as quantised values."""
    turn, weights = (editor.producer.get(name) for name in conv.input[:2])
    cast = editor.producer.get(turn.input[0]) if turn and turn.op_type == "Transpose" else None
    if turn and cast and cast.input[:1] == [PIXELS] and weights and weights.op_type == "DequantizeLinear":
        grid = np.float32(1), np.uint8(0)
        turn.input[0] = editor.add("DequantizeLinear", editor.add("QuantizeLinear", turn.input[0], *grid), *grid)


def _make_unsigned(editor: Editor, quantise: NodeProto) -> None:
    """It gives wrong results for signed activations on AVX2. Unsigned ones about 128 are the same numbers.

    Values that cannot be negative start from 0, which spares the next layer a correction, and are clipped less.
    """
    readers = editor.readers[quantise.output[0]]
    paired = readers and all(reader.op_type == "DequantizeLinear" for reader in readers)
    if paired and len(quantise.input) == 3 and editor.is_constant(quantise.input[2]):
        zero = editor.value(quantise.input[2])
        if zero.dtype == np.int8:
            shift = 0 if not zero.any() and _is_never_negative(editor, quantise.input[0]) else 128
            for node in (quantise, *readers):
                node.input[2:] = [editor.constant(zero.astype(int) + shift, np.uint8)]


def _is_never_negative(editor: Editor, name: str) -> bool:
    if (node := editor.producer.get(name)) is None:
        return False
    sources = {"Add": 2, "QuantizeLinear": 1, "DequantizeLinear": 1}.get(node.op_type, 0)
    sources = sources or int(node.op_type == "Resize" and attribute(node, "mode", b"nearest") == b"nearest")
    return node.op_type == "Relu" or (sources > 0 and all(_is_never_negative(editor, n) for n in node.input[:sources]))


def _drop_second_rounding(editor: Editor, quantise: NodeProto) -> None:
    """Values that were rounded on their way into a Concat or a Split need no rounding after it."""
    moved = quantise.input[0]
    if not _is_on_grid(editor, moved, quantise):
        return
    for dequantise in editor.readers[quantise.output[0]]:
        for reader in editor.readers[dequantise.output[0]] if dequantise.op_type == "DequantizeLinear" else ():
            reader.input[:] = [moved if name == dequantise.output[0] else name for name in reader.input]


def _is_on_grid(editor: Editor, name: str, quantise: NodeProto) -> bool:
    node = editor.producer.get(name)
    if node and node.op_type in ("Concat", "Split"):
        moved = node.input if node.op_type == "Concat" else node.input[:1]
        return all(_is_on_grid(editor, source, quantise) for source in moved)
    return node is not None and node.op_type == "DequantizeLinear" and _same_grid(editor, node, quantise)


def _same_grid(editor: Editor, a: NodeProto, b: NodeProto) -> bool:
    if not all(len(node.input) == 3 and all(map(editor.is_constant, node.input[1:])) for node in (a, b)):
        return False
    zeros = [editor.value(node.input[2]) for node in (a, b)]
    offsets = [zero.astype(int) - (128 if zero.dtype == np.uint8 else 0) for zero in zeros]
    return np.array_equal(editor.value(a.input[1]), editor.value(b.input[1])) and np.array_equal(*offsets)
