"""Make a graph take a camera's pixels as they are, so that no float copy of a frame is made outside it."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgeweed.graphs.editor import Editor
from edgeweed.graphs.read import image_input

PIXELS = "edgeweed_pixels"
PADDING_GREY = 114


def fuse_input(source: onnx.ModelProto, height_px: int, width_px: int, fold: bool = True) -> onnx.ModelProto:
    """A float RGB NCHW model, made to take uint8 BGR NHWC pixels of one size.

    With `fold`, scaling and channel order go into the first layer's weights where they can. That is wrong for a graph
    that will become FP16, where weights so small lose their digits.
    """
    editor = Editor(source, "input")
    image = image_input(editor.model)
    name, float_type = image.name, image.type.tensor_type.elem_type
    image.CopyFrom(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [1, height_px, width_px, 3]))
    # The cast comes first because TensorRT can do nothing else with uint8.
    planes = editor.add("Transpose", editor.add("Cast", PIXELS, to=float_type), perm=[0, 3, 1, 2])
    if not (fold and float_type == TensorProto.FLOAT and _fold_into_weights(editor, name)):
        scale = np.array(1 / 255, helper.tensor_dtype_to_np_dtype(float_type))
        editor.add("Mul", editor.add("Gather", planes, [2, 1, 0], axis=1), scale)
    editor.graph.node[-1].output[0] = name
    return editor.finish()


def _fold_into_weights(editor: Editor, image: str) -> bool:
    readers = [node for node in editor.readers[image] if node.op_type != "Shape"]
    if len(readers) != 1 or readers[0].op_type != "Conv" or not editor.is_constant(readers[0].input[1]):
        return False
    weights = editor.value(readers[0].input[1])
    if weights.shape[1] != 3:
        return False
    readers[0].input[1] = editor.constant(weights[:, ::-1] / 255)
    return True
