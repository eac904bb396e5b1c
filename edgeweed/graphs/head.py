"""Recognise the branches of a YOLO head that give boxes and mask coefficients."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto

from edgeweed.graphs.editor import Editor, attribute

# Each of these treats every anchor alone, so long as the anchors' axis comes through it whole.
_ANCHORWISE = frozenset({"Add", "Sub", "Mul", "Div", "Sigmoid", "Transpose", "Slice", "Split", "Concat"})


@dataclass(frozen=True)
class Layer:
    name: str  # of the convolution's output
    weights: np.ndarray  # [out, in, side, side]
    bias: np.ndarray
    activation: str | None

    @property
    def side(self) -> int:
        return self.weights.shape[-1]


@dataclass(frozen=True)
class Branch:
    """Convolutions that keep the size of one level's feature map, and that nothing else reads from."""

    feature: str
    height: int
    width: int
    layers: list[Layer]


@dataclass(frozen=True)
class HeadPart:
    """Boxes or coefficients: a branch for each level, joined along the anchors, and then decoded."""

    branches: list[Branch]
    joined: str
    decoding: list[NodeProto]
    result: str


@dataclass(frozen=True)
class Head:
    scores: str
    parts: list[HeadPart]
    rows: int


def find_head(editor: Editor, raw: str) -> Head | None:
    last, shape = editor.producer.get(raw), editor.shape(raw)
    if last is None or last.op_type != "Concat" or len(shape) != 3 or editor.element_type(raw) != TensorProto.FLOAT:
        return None
    _, rows, anchors = shape
    if not (rows and anchors and len(last.input) in (2, 3) and editor.shape(last.input[0]) == [1, 4, anchors]):
        return None
    boxes, scores, *coefficients = last.input
    parts = [part for name in (boxes, *coefficients) if (part := _find_part(editor, name, anchors))]
    levels = {tuple((branch.height, branch.width) for branch in part.branches) for part in parts}
    return Head(scores, parts, rows) if len(parts) == len(last.input) - 1 and len(levels) == 1 else None


def _find_part(editor: Editor, result: str, anchors: int) -> HeadPart | None:
    joins, decoded, pending = set(), set(), [result]
    while pending:
        if not (name := pending.pop()) or name in decoded or editor.is_constant(name):
            continue
        if (node := editor.producer.get(name)) is None:
            return None
        if node.op_type == "Concat" and editor.shape(node.input[0])[-1:] != [anchors]:
            joins.add(name)
        elif _is_anchorwise(editor, node, anchors):
            decoded.add(name)
            pending += node.input
        else:
            return None
    if len(joins) != 1 or editor.shape(joined := joins.pop())[::2] != [1, anchors]:
        return None
    levels = editor.producer[joined].input
    branches = [branch for name in levels if (branch := _find_branch(editor, name))]
    decoding = [node for node in editor.nodes if decoded.intersection(node.output)]
    return HeadPart(branches, joined, decoding, result) if len(branches) == len(levels) else None


def _is_anchorwise(editor: Editor, node: NodeProto, anchors: int) -> bool:
    before, after = editor.shape(node.input[0]), editor.shape(node.output[0])
    if None in after or any(editor.shape(name).count(anchors) != 1 for name in node.output):
        return False
    if node.op_type == "Reshape":
        return before[-1:] == after[-1:] == [anchors]
    if node.op_type == "Softmax":
        axis = attribute(node, "axis", -1 if editor.opset >= 13 else 1) % len(after)
        return after[axis] != anchors and (editor.opset >= 13 or axis == len(after) - 1)
    if node.op_type == "ReduceSum":  # before opset 13 its axes were an attribute
        return editor.opset >= 13 and before[-1:] == after[-1:] == [anchors]
    if node.op_type == "Conv":
        return editor.shape(node.input[1])[2:] == [1, 1] and before[2:] == after[2:] and anchors in after[2:]
    return node.op_type in _ANCHORWISE


def _find_branch(editor: Editor, flat: str) -> Branch | None:
    reshape = editor.producer.get(flat)
    if reshape is None or reshape.op_type != "Reshape" or len(shape := editor.shape(name := reshape.input[0])) != 4:
        return None
    _, channels, height, width = shape
    if not (height and width) or editor.shape(flat) != [1, channels, height * width]:
        return None
    layers: list[Layer] = []
    while (not layers or len(editor.readers[name]) == 1) and (found := _layer_giving(editor, name)):
        layers.insert(0, found[0])
        name = found[1]
    return Branch(name, height, width, layers) if layers else None


def _layer_giving(editor: Editor, name: str) -> tuple[Layer, str] | None:
    """The layer whose output this is, and that layer's input."""
    node, activation, gain = editor.producer.get(name), None, np.float32(1)
    if node and node.op_type == "Mul" and editor.is_constant(node.input[1]) and editor.value(node.input[1]).size == 1:
        gain = editor.value(node.input[1]).ravel()[0]  # a level's own scale
        node = editor.producer.get(node.input[0])
    elif node and node.op_type == "Relu":
        node, activation = editor.producer.get(node.input[0]), "Relu"
    elif node and node.op_type == "Mul":
        gate = editor.producer.get(node.input[1])
        if gate and gate.op_type == "Sigmoid" and gate.input[0] == node.input[0]:
            node, activation = editor.producer.get(node.input[0]), "SiLU"
    if node is None or node.op_type != "Conv" or not all(map(editor.is_constant, node.input[1:])):
        return None
    grouped = editor.value(node.input[1])
    outputs, group_inputs, side, other_side = grouped.shape
    plain = attribute(node, "strides", [1, 1]) == attribute(node, "dilations", [1, 1]) == [1, 1]
    if not (plain and side == other_side and side % 2 and attribute(node, "pads", [0] * 4) == [side // 2] * 4):
        return None
    groups = attribute(node, "group", 1)
    weights = np.zeros((outputs, groups, group_inputs, side, side), np.float32)
    weights[np.arange(outputs), np.arange(outputs) * groups // outputs] = grouped
    bias = editor.value(node.input[2]) if len(node.input) > 2 else np.zeros(outputs, np.float32)
    return Layer(node.output[0], gain * weights.reshape(outputs, -1, side, side), gain * bias, activation), node.input[
        0
    ]
