"""The bundled model. docs/starter.md is its card."""

from pathlib import Path

from edgeweed.backends.choose import CPU_BACKENDS

FLOAT_FILE = Path(__file__).with_name("bundled") / "starter.onnx"
INT8_FILE = FLOAT_FILE.with_name("starter-int8.onnx")


def starter_file(backend: str) -> Path:
    """The INT8 form is built for OpenVINO. ONNX Runtime is quicker in float, and a GPU needs a build of its own."""
    return INT8_FILE if backend in ("cpu", "openvino") and "openvino" in CPU_BACKENDS else FLOAT_FILE
