"""Open an ONNX file."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.inputs import check_plain_file

CHECKPOINT_SUFFIX = ".safetensors"
MAX_MODEL_BYTES = 1 << 30
_NOT_ONNX = {".pt": "a PyTorch checkpoint", ".pth": "a PyTorch checkpoint", ".engine": "a TensorRT engine"}


def read_model(path: Path) -> onnx.ModelProto:
    if kind := _NOT_ONNX.get(path.suffix.lower()):
        raise InputError(f"{path} is {kind}; export the model to ONNX first (yolo export format=onnx)")
    check_plain_file(path, "a model")
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MB for a model; use a smaller one")
        model = onnx.load(path, format="protobuf")
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {first_line(error)}; check the path") from None
    except onnx.checker.ValidationError as error:
        raise InputError(f"{path} keeps its weights in another file ({first_line(error)}); copy both") from None
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.node and model.graph.output and model.opset_import):
        raise InputError(f"{path} is truncated or is not an ONNX model; copy or export it again")
    return model


def image_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    """The graph's only input. Old exporters list the weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1:
        raise InputError(f"it has {len(inputs)} inputs; export a model that takes one image")
    return inputs[0]


def dimensions(value: onnx.ValueInfoProto) -> list[int | None]:
    """A tensor's declared shape, with None for a dynamic axis."""
    return [axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim]
