"""A tiny semantic model for the drawn field: each pixel takes the class whose colour is nearest in hue."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR

_HEIGHT_PX, _WIDTH_PX = 384, 512


def write_colour_model(path: Path) -> Path:
    """It has the input, output and metadata of an Ultralytics semantic export. It is of no use on real plants."""
    colours = np.array([SOIL_BGR, CROP_BGR, WEED_BGR], np.float32)[:, ::-1]
    weights = (colours / np.linalg.norm(colours, axis=1, keepdims=True)).reshape(3, 3, 1, 1)
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["images", "weights"], ["scores"]),
            helper.make_node("ArgMax", ["scores"], ["best"], axis=1, keepdims=0),
            helper.make_node("Cast", ["best"], ["output0"], to=TensorProto.UINT8),
        ],
        "colours",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, _HEIGHT_PX, _WIDTH_PX])],
        [helper.make_tensor_value_info("output0", TensorProto.UINT8, [1, _HEIGHT_PX, _WIDTH_PX])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"task": "semantic", "names": "{0: 'soil', 1: 'crop', 2: 'weed'}"})
    onnx.save(model, path)
    return path
