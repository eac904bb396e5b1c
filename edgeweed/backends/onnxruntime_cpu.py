"""ONNX Runtime on the CPU."""

import numpy as np
import onnx

from edgeweed.backends.onnxruntime_guard import check_safe_to_import
from edgeweed.backends.onnxruntime_int8 import in_integers
from edgeweed.core.prefetch import cores

check_safe_to_import()

import onnxruntime  # noqa: E402

_MAX_DEFAULT_THREADS = 8
_OPSET_OF_1_18, _IR_VERSION_OF_1_18 = 21, 10


def make_session(graph: bytes, threads: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Left to count the cores itself, it also pins its workers to them, which is slower where they are shared.
    options.intra_op_num_threads = threads or min(cores(), _MAX_DEFAULT_THREADS)
    # Idle workers would otherwise spin between frames, on the cores that capture and control need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = onnx.load_from_string(graph)
    if any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in model.graph.initializer):
        # It would fuse FP16 Q/DQ into operators that take only FP32 scales, and then reject its own graph.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    if onnxruntime.__version__.startswith("1.18."):
        graph = _for_jetpack_6(model).SerializeToString()
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=0)


def _for_jetpack_6(model: onnx.ModelProto) -> onnx.ModelProto:
    """It is held to ONNX Runtime 1.18, which refuses the opset that exporters now write by default."""
    if any(entry.version > _OPSET_OF_1_18 for entry in model.opset_import if entry.domain in ("", "ai.onnx")):
        model = onnx.version_converter.convert_version(model, _OPSET_OF_1_18)
    model.ir_version = min(model.ir_version, _IR_VERSION_OF_1_18)
    return model


class OnnxRuntimeRunner:
    def __init__(self, graph: bytes, threads: int) -> None:
        self._session = make_session(in_integers(onnx.load_from_string(graph)).SerializeToString(), threads)
        (image,) = self._session.get_inputs()
        self.pixels = np.zeros(image.shape, np.uint8)
        self._outputs: list[np.ndarray] = self._session.run(None, {image.name: self.pixels})
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input(image.name, onnxruntime.OrtValue.ortvalue_from_numpy(self.pixels))
        declared = self._session.get_outputs()
        # An output whose size depends on the picture cannot be allocated ahead.
        self._fixed = all(list(array.shape) == out.shape for array, out in zip(self._outputs, declared, strict=True))
        self._feed = {image.name: self.pixels}
        if self._fixed:
            for array, out in zip(self._outputs, declared, strict=True):
                self._binding.bind_ortvalue_output(out.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))

    def run(self) -> list[np.ndarray]:
        if not self._fixed:
            return self._session.run(None, self._feed)
        self._session.run_with_iobinding(self._binding)
        return self._outputs
