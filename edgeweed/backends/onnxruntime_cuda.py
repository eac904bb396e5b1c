"""ONNX Runtime on an NVIDIA GPU. Left to itself it would fall back to the CPU, and say nothing."""

import contextlib
import io
from typing import Any

import numpy as np

from edgeweed.backends.cuda_driver import GpuError
from edgeweed.backends.onnxruntime_guard import check_safe_to_import
from edgeweed.core.errors import InputError, first_line

_PROVIDER = "CUDAExecutionProvider"
_MEND = "check the driver, CUDA and cuDNN, upgrade onnxruntime-gpu, or choose the back end tensorrt or onnxruntime"


class CudaRunner:
    def __init__(self, graph: bytes) -> None:
        check_safe_to_import()
        import onnxruntime

        self._session = _start_session(onnxruntime, graph)
        self.stages_s: dict[str, float] = {}
        (image,) = self._session.get_inputs()
        self.pixels = np.zeros(image.shape, np.uint8)
        # Not the array itself: ONNX Runtime copies a host input once, as it is bound, and would never see a new frame.
        self._on_gpu = onnxruntime.OrtValue.ortvalue_from_numpy(self.pixels, "cuda", 0)
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input(image.name, self._on_gpu)
        self._outputs: list[np.ndarray] | None = None
        pairs = list(zip(self.run(), self._session.get_outputs(), strict=True))
        # An output whose size depends on the picture cannot be allocated ahead.
        if all(list(array.shape) == output.shape for array, output in pairs):
            self._outputs = [array.copy() for array, _ in pairs]
            for array, (_, output) in zip(self._outputs, pairs, strict=True):
                self._binding.bind_ortvalue_output(output.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))

    def run(self) -> list[np.ndarray]:
        try:
            self._on_gpu.update_inplace(self.pixels)
            self._binding.synchronize_inputs()
            if self._outputs is None:
                for output in self._session.get_outputs():
                    self._binding.bind_output(output.name)
            self._session.run_with_iobinding(self._binding)
            self._binding.synchronize_outputs()
            return self._outputs or self._binding.copy_outputs_to_cpu()
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise GpuError(f"onnxruntime-gpu could not run the model ({first_line(error)})") from None


def _start_session(onnxruntime: Any, graph: bytes) -> Any:
    if _PROVIDER not in onnxruntime.get_available_providers():
        raise InputError(
            "the installed onnxruntime has no CUDA; pip uninstall onnxruntime, then pip install onnxruntime-gpu"
        )
    onnxruntime.set_default_logger_severity(4)
    if hasattr(onnxruntime, "preload_dlls"):  # since 1.21; it finds the CUDA and cuDNN that pip installed
        with contextlib.redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = [(_PROVIDER, {"use_tf32": "0"})]  # precision comes from the graph alone
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=0)
    except Exception as error:
        raise InputError(f"onnxruntime-gpu cannot run all of it on a GPU ({first_line(error)}); {_MEND}") from None
    if session.get_providers()[0] != _PROVIDER:
        raise InputError(f"onnxruntime-gpu found no usable GPU; {_MEND}")
    return session
