"""Fold constants and fix every shape, at the opset that all supported TensorRT versions read alike."""

import onnx

from edgeweed.core.errors import InputError, first_line

OPSET = 19
_IR_VERSION = 9


def simplify(source: onnx.ModelProto) -> onnx.ModelProto:
    import onnxslim

    try:
        model = onnx.version_converter.convert_version(source, OPSET)
    except RuntimeError as error:
        raise InputError(
            f"it cannot be converted to opset {OPSET} ({first_line(error)}); export it with opset=19"
        ) from None
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")  # stale where the input was dynamic
    del model.graph.value_info[:]
    model.ir_version = _IR_VERSION
    return onnxslim.slim(model)
