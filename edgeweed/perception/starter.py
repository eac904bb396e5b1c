"""The bundled model. docs/starter.md is its card."""

from pathlib import Path

from edgeweed.backends.choose import BACKENDS, GPU_BACKENDS, resolve_backend
from edgeweed.config.perception import STARTER_FORMS
from edgeweed.core.vision.manifest import Precision

FLOAT_FILE = Path(__file__).with_name("bundled") / "starter.onnx"
INT8_FILE = FLOAT_FILE.with_name("starter-int8.onnx")


def starter_precision(name: str, backend: str) -> Precision:
    """The one in its name, or else the one that suits the back end."""
    if stated := STARTER_FORMS[name]:
        return stated
    if (backend := resolve_backend(backend)) in GPU_BACKENDS:
        return "fp16"
    return "int8" if backend == "cpu" or backend in BACKENDS else "fp32"
