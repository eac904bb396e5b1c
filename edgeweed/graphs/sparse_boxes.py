"""Work a YOLO head's boxes out only where a class scores above the threshold.

The branches that give boxes and mask coefficients are about a quarter of a small YOLO's arithmetic, and all but a few
percent of what they give is thrown away. The graph is cut in two: a trunk that ends at the class scores and the feature
maps, and a tail that runs those branches on the spots that matter. The result is the same, to rounding.

Anything that is not exactly this pattern is left alone.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper

from edgeweed.graphs.editor import Editor, attribute
from edgeweed.graphs.head import Branch, Head, Layer, find_head
from edgeweed.graphs.repairs import with_zero_points

_TAIL_OPSET = 13
_CONF = "edgeweed_conf"


@dataclass(frozen=True)
class Cut:
    """The tail takes the threshold and the trunk's first outputs, and gives the raw output's columns that matter."""

    trunk: onnx.ModelProto
    tail: onnx.ModelProto


@dataclass(frozen=True)
class _Feature:
    name: str
    step: np.ndarray | None  # for a map that is handed over as bytes
    zero: np.uint8 | np.float32  # what stands for 0 in it


def cut_boxes(model: onnx.ModelProto, raw: str) -> Cut | None:
    """`raw` names the [1, 4 + classes + coefficients, anchors] tensor."""
    trunk = Editor(with_zero_points(model), "trunk")
    if trunk.opset < 11 or (head := find_head(trunk, raw)) is None:
        return None
    prototypes = [value for value in model.graph.output if len(trunk.shape(value.name)) == 4]
    del trunk.graph.output[:]
    trunk.output(head.scores, TensorProto.FLOAT, trunk.shape(head.scores))
    features: dict[str, _Feature] = {}
    for name in dict.fromkeys(branch.feature for part in head.parts for branch in part.branches):
        _, channels, height, width = trunk.shape(name)
        handed, kind, step = name, TensorProto.FLOAT, None
        zero: np.uint8 | np.float32 = np.float32(0)
        if rounding := _rounding(trunk, name):  # bytes are quicker to hand over than floats
            step, zero = trunk.value(rounding.input[1]), np.uint8(int(trunk.value(rounding.input[2])) + 128)
            handed = trunk.add("QuantizeLinear", *rounding.input[:2], zero)
            kind = TensorProto.UINT8
        features[name] = _Feature(trunk.add("Transpose", handed, perm=[0, 2, 3, 1]), step, zero)
        trunk.output(features[name].name, kind, [1, height, width, channels])
    conf = helper.make_tensor_value_info(_CONF, TensorProto.FLOAT, [])
    empty = helper.make_model(
        helper.make_graph([], "tail", [conf, *trunk.graph.output], []),
        opset_imports=[helper.make_opsetid("", max(trunk.opset, _TAIL_OPSET))],
        ir_version=max(model.ir_version, 7),
    )
    trunk.graph.output.extend(prototypes)
    tail = Editor(empty, "tail")
    _write_tail(tail, trunk, head, features)
    return Cut(trunk.finish(), tail.finish())


def _rounding(editor: Editor, name: str) -> NodeProto | None:
    """The Q node, if this tensor comes from a Q/DQ pair with one scale and one signed zero point."""
    back = editor.producer.get(name)
    there = editor.producer.get(back.input[0]) if back and back.op_type == "DequantizeLinear" else None
    if not (back and there and len(there.input) == 3 and there.input[1:] == back.input[1:]):
        return None
    zero = editor.value(there.input[2]) if all(map(editor.is_constant, there.input[1:])) else None
    return there if zero is not None and zero.dtype == np.int8 and zero.shape == () else None


def _write_tail(tail: Editor, source: Editor, head: Head, features: dict[str, _Feature]) -> None:
    # "Not under the threshold" takes NaN along, so that it shows. The first spot of each level is always taken, so
    # that no tensor is empty.
    over = tail.add("Cast", tail.add("Not", tail.add("Less", head.scores, _CONF)), to=TensorProto.FLOAT)
    sizes = [branch.height * branch.width for branch in head.parts[0].branches]
    always = np.zeros(sum(sizes), np.float32)
    always[np.cumsum([0, *sizes[:-1]])] = 1
    wanted = tail.add("Max", tail.reduce("ReduceMax", over, [0, 1]), always)
    by_level = tail.add_many("Split", len(sizes), wanted, sizes)
    columns = _positions(tail, wanted)

    results = []
    for part in head.parts:
        levels = zip(part.branches, by_level, strict=True)
        rows = [_write_branch(tail, branch, features[branch.feature], mask) for branch, mask in levels]
        joined = tail.add("Unsqueeze", tail.add("Transpose", tail.add("Concat", *rows, axis=0)), [0])
        renamed = {part.joined: joined}
        for node in part.decoding:
            _copy_for_columns(tail, source, node, renamed, columns, sum(sizes))
        results.append(renamed[part.result])
    results.insert(1, tail.add("Gather", head.scores, columns, axis=2))
    tail.output(tail.add("Concat", *results, axis=1), TensorProto.FLOAT, [1, head.rows, "candidates"])


def _positions(tail: Editor, mask: str) -> str:
    return tail.add("Reshape", tail.add("NonZero", mask), [-1])


def _write_branch(tail: Editor, branch: Branch, feature: _Feature, wanted: str) -> str:
    """[spots, channels] for the wanted spots. Each layer runs only on the spots that the next one reads."""
    spots = branch.height * branch.width
    masks = [wanted]
    for layer in branch.layers[:0:-1]:
        mask = masks[0]
        if layer.side > 1:
            square = tail.add("Reshape", mask, [1, 1, branch.height, branch.width])
            grown = tail.add("MaxPool", square, kernel_shape=[layer.side] * 2, pads=[layer.side // 2] * 4)
            mask = tail.add("Reshape", grown, [spots])
        masks.insert(0, mask)

    rows, held = tail.add("Reshape", feature.name, [spots, -1]), None  # `held` masks the spots in `rows`; None for all
    for layer, mask in zip(branch.layers, masks, strict=True):
        if held is None or layer.side > 1:
            # Spot numbers count from 1 here. Row 0 is the zeros that pad the map.
            reads = tail.add("Gather", _neighbours(branch, layer), _positions(tail, mask))
            if held is not None:
                ranks = tail.add("CumSum", tail.add("Cast", held, to=TensorProto.INT64), np.int64(0))
                reads = tail.add("Gather", tail.add("Concat", [0], ranks, axis=0), reads)
            in_bytes = held is None and feature.step is not None
            zeros = np.full((1, layer.weights.shape[1]), feature.zero if in_bytes else np.float32(0))
            rows = tail.add("Flatten", tail.add("Gather", tail.add("Concat", zeros, rows, axis=0), reads), axis=1)
            if in_bytes:
                rows = tail.add("DequantizeLinear", rows, feature.step, feature.zero)
        matrix = layer.weights.transpose(2, 3, 1, 0).reshape(-1, len(layer.weights))
        rows, held = tail.add("Gemm", rows, matrix, layer.bias), mask
        if layer.activation == "SiLU":
            rows = tail.add("Mul", rows, tail.add("Sigmoid", rows))
        elif layer.activation:
            rows = tail.add(layer.activation, rows)
    return rows


def _neighbours(branch: Branch, layer: Layer) -> np.ndarray:
    numbers = np.arange(1, branch.height * branch.width + 1, dtype=np.int64).reshape(branch.height, branch.width)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(numbers, layer.side // 2), (layer.side, layer.side))
    return windows.reshape(numbers.size, -1)


def _copy_for_columns(
    tail: Editor, source: Editor, node: NodeProto, renamed: dict[str, str], columns: str, anchors: int
) -> None:
    """Copy a decoding node, so that it works on however many columns there are."""
    inputs = []
    for name in node.input:
        if name and name not in renamed:
            value = source.value(name)
            renamed[name] = tail.constant(value)
            if anchors in value.shape:
                renamed[name] = tail.add("Gather", renamed[name], columns, axis=value.shape.index(anchors))
        inputs.append(renamed.get(name, ""))
    attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    if node.op_type == "Reshape":
        inputs[1] = tail.constant([-1 if size == anchors else size for size in source.shape(node.output[0])])
    elif node.op_type == "Split" and attribute(node, "split"):  # an attribute before opset 13
        inputs.append(tail.constant(attributes.pop("split")))
    renamed.update(zip(node.output, tail.add_many(node.op_type, len(node.output), *inputs, **attributes), strict=True))
