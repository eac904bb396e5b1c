"""An ONNX model whose outputs are known, for checking and timing all that follows inference."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE = 64
NAMES = "{0: 'crop', 1: 'weed'}"


def constant_model(
    path: Path, outputs: Iterable[np.ndarray], shape: Sequence[int | str] = (1, 3, SIDE, SIDE), **metadata: str | None
) -> Path:
    """A model that gives `outputs` whatever it is shown."""
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Sub", ["mean", "mean"], ["zero"]),
    ]
    constants, declared = [], []
    for index, array in enumerate(outputs):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        constants.append(numpy_helper.from_array(array.astype(np.float32), f"values{index}"))
        nodes.append(helper.make_node("Add", [f"values{index}", "zero"], [f"sum{index}"]))
        nodes.append(helper.make_node("Cast", [f"sum{index}"], [f"output{index}"], to=kind))
        declared.append(helper.make_tensor_value_info(f"output{index}", kind, array.shape))
    image = helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)
    graph = helper.make_graph(nodes, "constant", [image], declared, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {key: value for key, value in {"names": NAMES, **metadata}.items() if value})
    onnx.save(model, path)
    return path
