"""Make a built, fully convolutional graph take another height."""

import onnx

from edgeweed.graphs.editor import Editor
from edgeweed.graphs.read import dimensions, image_input

_SIZE_INPUTS = {"Reshape": 1, "Resize": 3}  # where a node holds the size of its output, which ends in height and width


def with_height(source: onnx.ModelProto, height_px: int) -> onnx.ModelProto:
    """`source` takes pixels as [1, height, width, 3]."""
    editor = Editor(source, "height")
    pixels = image_input(editor.model)
    old_px = dimensions(pixels)[1]
    assert old_px
    pixels.type.tensor_type.shape.dim[1].dim_value = height_px
    for node in editor.graph.node:
        place = _SIZE_INPUTS.get(node.op_type, len(node.input))
        if place < len(node.input) and editor.is_constant(node.input[place]):
            size = editor.value(node.input[place]).copy()
            if len(size) >= 3 and size[-2] > 0:
                size[-2] = size[-2] * height_px // old_px
                node.input[place] = editor.constant(size)
    for output in editor.graph.output:
        output.type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(editor.finish(), data_prop=True)
