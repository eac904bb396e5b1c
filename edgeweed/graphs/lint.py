"""TensorRT 10.3's rules for a graph, so that a file built on a laptop does not fail on the Jetson."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeweed.core.errors import first_line
from edgeweed.graphs.read import dimensions

MAX_TOP_K = 3840
_OPSETS = range(9, 20)  # old parsers misread opset 20's GridSample
_STANDARD = ("", "ai.onnx")
_UINT8_PARTNERS = (TensorProto.FLOAT, TensorProto.FLOAT16)
_REFUSED = {
    **dict.fromkeys(
        ("NonMaxSuppression", "NonZero", "Unique", "Compress"), "the size of its output depends on the picture"
    ),
    **dict.fromkeys(("RoiAlign", "DeformConv"), "it needs a plug-in"),
    **dict.fromkeys(
        ("QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger", "DynamicQuantizeLinear"),
        "INT8 must be written as QuantizeLinear and DequantizeLinear",
    ),
}
_WEIGHT_AXES = {"Conv": 0, "ConvTranspose": 1}  # where the output channels are


def tensorrt_faults(model: onnx.ModelProto) -> list[str]:
    """What TensorRT 10.3 would refuse or misread, a line for each fault."""
    faults = [
        f"the graph is opset {opset.version}; it must be {_OPSETS[0]} to {_OPSETS[-1]}"
        for opset in model.opset_import
        if opset.domain in _STANDARD and opset.version not in _OPSETS
    ]
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    del bare.graph.value_info[:]  # converters leave it stale, and TensorRT does not read it
    try:
        bare = onnx.shape_inference.infer_shapes(bare, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:  # a strongly typed network inserts no casts
        faults.append(f"types or shapes do not agree: {first_line(error)}")
        bare = onnx.shape_inference.infer_shapes(bare)
    graph = _Graph(bare.graph)
    for value in bare.graph.input:
        if not value.type.tensor_type.HasField("shape") or None in dimensions(value):
            faults.append(f"input {value.name}: its shape must be static")
    for node in graph.nodes:
        name = node.name or node.output[0]
        faults += [f"{node.op_type} {name}: {fault}" for fault in _node_faults(node, graph)]
    return faults


class _Graph:
    """Look-ups over a graph and the branches and loop bodies in it."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.outputs = {value.name for value in graph.output}
        self.nodes: list[onnx.NodeProto] = []
        self.types: dict[str, int] = {}
        self.constants: dict[str, TensorProto] = {}
        self._add(graph)

    def _add(self, graph: onnx.GraphProto) -> None:
        self.types |= {v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info, *graph.output)}
        self.types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
        self.constants |= {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            self.nodes.append(node)
            if node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    self._add(attribute.g)
                elif node.op_type == "Constant":
                    value = helper.get_attribute_value(attribute)
                    is_tensor = isinstance(value, TensorProto)
                    self.constants[node.output[0]] = value if is_tensor else numpy_helper.from_array(np.array(value))

    def value(self, name: str) -> np.ndarray | None:
        return numpy_helper.to_array(self.constants[name]) if name in self.constants else None

    def weight_readers(self, name: str) -> Iterator[onnx.NodeProto]:
        return (node for node in self.nodes if node.op_type in _WEIGHT_AXES and node.input[1] == name)

    def is_weight(self, name: str) -> bool:
        """A constant, or a constant that has been quantised."""
        return name in self.constants or any(
            node.op_type == "QuantizeLinear" and node.output[0] == name and node.input[0] in self.constants
            for node in self.nodes
        )


def _integer(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)


def _node_faults(node: onnx.NodeProto, graph: _Graph) -> Iterator[str]:
    if node.domain not in _STANDARD:
        yield f"an operator of {node.domain} needs a plug-in"
    elif node.op_type in _REFUSED:
        yield _REFUSED[node.op_type]
    elif node.op_type in ("QuantizeLinear", "DequantizeLinear"):
        yield from _quantiser_faults(node, graph)
    else:
        yield from _uint8_faults(node, graph)
    if node.op_type == "Resize" and _integer(node, "antialias", 0):
        yield "antialiasing is not supported"
    if node.op_type == "TopK":
        k = graph.value(node.input[1]) if len(node.input) > 1 else np.array(_integer(node, "k", 0))
        if k is None or k.max() > MAX_TOP_K:
            yield f"k must be a constant of at most {MAX_TOP_K}"


def _uint8_faults(node: onnx.NodeProto, graph: _Graph) -> Iterator[str]:
    reads = any(graph.types.get(name) == TensorProto.UINT8 for name in node.input)
    if node.op_type != "Cast":
        if reads and node.op_type != "Identity":
            yield "only a Cast may read uint8; cast to float first"
        return
    target = _integer(node, "to", TensorProto.UNDEFINED)
    if reads and target not in _UINT8_PARTNERS:
        yield "uint8 may be cast only to float32 or float16"
    if target == TensorProto.UINT8:
        if graph.types.get(node.input[0]) not in _UINT8_PARTNERS:
            yield "only float32 or float16 may be cast to uint8; cast to float first"
        if node.output[0] not in graph.outputs:
            yield "uint8 is allowed only as an input or output of the graph"


def _quantiser_faults(node: onnx.NodeProto, graph: _Graph) -> Iterator[str]:
    quantised = node.output[0] if node.op_type == "QuantizeLinear" else node.input[0]
    if graph.types.get(quantised) != TensorProto.INT8:
        yield "the quantised type must be int8, and a bias must stay in float"
    if len(node.input) > 2 and node.input[2]:
        zero_point = graph.value(node.input[2])
        if zero_point is None or zero_point.any():
            yield "the zero point must be a constant 0"
    scale = graph.value(node.input[1])
    if scale is None or not (np.isfinite(scale) & (scale > 0)).all():
        yield "every scale must be a positive, finite constant"
    if scale is None or scale.size == 1:
        return
    if not graph.is_weight(node.input[0]):
        yield "an activation must have one scale, not one for each channel"
    for reader in graph.weight_readers(node.output[0]):
        if _integer(node, "axis", 1) != _WEIGHT_AXES[reader.op_type]:
            yield f"the weights of a {reader.op_type} must be scaled on axis {_WEIGHT_AXES[reader.op_type]}"
