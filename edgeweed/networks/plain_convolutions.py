"""An exported Furrow, run by PyTorch, so that the torch back end can be proved on `starter` with no checkpoint."""

from collections.abc import Callable
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeweed.core.errors import InputError

Attributes = dict[str, Any]

# Each takes the node's attributes and its inputs. Furrow enlarges only by 2, and pads both sides alike.
_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Conv": lambda at, x, weight, bias=None: F.conv2d(x, weight, bias, at["strides"], at.get("pads", [0, 0])[:2]),
    "Relu": lambda at, x: F.relu(x),
    "Add": lambda at, a, b: a + b,
    "Resize": lambda at, x, *sizes: F.interpolate(x, scale_factor=2.0),
    "DepthToSpace": lambda at, x: F.pixel_shuffle(x, at["blocksize"]),
}


class PlainConvolutions(nn.Module):
    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        graph = model.graph
        if unknown := {node.op_type for node in graph.node} - _OPERATORS.keys():
            raise InputError(f"PyTorch is not given its {', '.join(sorted(unknown))}; use the model's checkpoint")
        self._input, self._output = graph.input[0].name, graph.output[0].name
        self._nodes = [
            (node.op_type, _attributes(node), list(filter(None, node.input)), node.output[0]) for node in graph.node
        ]
        self._weight_names = [tensor.name for tensor in graph.initializer]
        self.weights = nn.ParameterList(
            nn.Parameter(torch.tensor(onnx.numpy_helper.to_array(tensor)), requires_grad=False)
            for tensor in graph.initializer
        )

    def forward(self, images: Tensor) -> Tensor:
        values = dict(zip(self._weight_names, self.weights, strict=True)) | {self._input: images}
        for operator, attributes, inputs, output in self._nodes:
            values[output] = _OPERATORS[operator](attributes, *(values[name] for name in inputs))
        return values[self._output]


def _attributes(node: onnx.NodeProto) -> Attributes:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
