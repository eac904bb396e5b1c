"""Name what a user gave in place of a model's file: a folder, or an export for another runtime."""

import os
from pathlib import Path

from edgeweed.core.errors import InputError
from edgeweed.graphs.read import CHECKPOINT_SUFFIX

_EXPORTS = {  # by how the name of one of its files ends
    ".xml": "an OpenVINO",
    ".param": "an NCNN",
    ".ncnn.bin": "an NCNN",
    ".tflite": "a TensorFlow Lite",
    "saved_model.pb": "a TensorFlow",
    ".pdiparams": "a PaddlePaddle",
    ".mlpackage": "a Core ML",
    ".rknn": "an RKNN",
}


def refuse_other_formats(path: Path) -> None:
    names = [path.name]
    if is_folder := os.path.isdir(path):
        names += sorted(os.listdir(path)) if os.access(path, os.R_OK) else []
    if kind := next((kind for end, kind in _EXPORTS.items() for name in names if name.lower().endswith(end)), None):
        raise InputError(
            f"{path} is {kind} export, and edgeweed reads only ONNX; export the same weights with yolo export "
            "format=onnx, and give that file, which edgeweed runs on TensorRT, OpenVINO or ONNX Runtime"
        )
    if is_folder:
        inside = next((name for name in names[1:] if name.lower().endswith((".onnx", CHECKPOINT_SUFFIX))), None)
        mend = f"give a file in it, such as {path / inside}" if inside else "give an ONNX file"
        raise InputError(f"{path} is a folder, not a model; {mend}")
