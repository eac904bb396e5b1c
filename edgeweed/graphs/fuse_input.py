"""Make a graph take a camera's pixels as they are, so that no float copy of a frame is made outside it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeweed.graphs.read import image_input

PIXELS = "edgeweed_pixels"


def fuse_input(source: onnx.ModelProto, height_px: int, width_px: int) -> onnx.ModelProto:
    """A copy of a float RGB NCHW model that takes uint8 BGR NHWC pixels of one size."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    graph, image = model.graph, image_input(model)
    name, float_type = image.name, image.type.tensor_type.elem_type

    # The cast comes first because TensorRT can do nothing else with uint8.
    nodes = [
        helper.make_node("Cast", [PIXELS], ["edgeweed_float"], to=float_type),
        helper.make_node("Transpose", ["edgeweed_float"], ["edgeweed_bgr"], perm=[0, 3, 1, 2]),
    ]
    if float_type != TensorProto.FLOAT or not _fold_into_weights(graph, name):
        scale = np.array(1 / 255, helper.tensor_dtype_to_np_dtype(float_type))
        graph.initializer.append(numpy_helper.from_array(np.array([2, 1, 0], np.int64), "edgeweed_order"))
        graph.initializer.append(numpy_helper.from_array(scale, "edgeweed_scale"))
        nodes.append(helper.make_node("Gather", ["edgeweed_bgr", "edgeweed_order"], ["edgeweed_rgb"], axis=1))
        nodes.append(helper.make_node("Mul", ["edgeweed_rgb", "edgeweed_scale"], [name]))
    nodes[-1].output[0] = name
    for node in reversed(nodes):
        graph.node.insert(0, node)

    image.CopyFrom(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [1, height_px, width_px, 3]))
    del graph.value_info[:]  # stale once the size is fixed
    model.ir_version = max(model.ir_version, 4)  # before 4, each weight had to be an input too
    return model


def _fold_into_weights(graph: onnx.GraphProto, image: str) -> bool:
    """Scale and reorder the first convolution's weights instead of each frame. False where that would be wrong."""
    readers = [node for node in graph.node if image in node.input and node.op_type != "Shape"]
    if len(readers) != 1 or readers[0].op_type != "Conv":
        return False
    conv = readers[0]
    tensor = next((tensor for tensor in graph.initializer if tensor.name == conv.input[1]), None)
    if tensor is None or tensor.dims[1] != 3:
        return False
    conv.input[1] = "edgeweed_first_weights"  # a new tensor, in case another node shares the old one
    graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(tensor)[:, ::-1] / 255, conv.input[1]))
    return True
