"""OpenVINO on an x86-64 CPU."""

import sys

import numpy as np
import onnx

from edgeweed.graphs.repairs import for_openvino

# Importing openvino also imports its conversion tool, which sends a telemetry event. It does without the tool if that
# import fails, and None in sys.modules makes it fail.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
try:
    import openvino
finally:
    if sys.modules[_CONVERTER] is None:
        del sys.modules[_CONVERTER]


class OpenVinoRunner:
    def __init__(self, graph: bytes, threads: int) -> None:
        graph = for_openvino(onnx.load_from_string(graph)).SerializeToString()
        core = openvino.Core()
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",  # or it drops to bf16 on a CPU that has it
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the cores are shared with capture and control
        }
        self._request = core.compile_model(core.read_model(graph), "CPU", settings).create_infer_request()
        self.pixels: np.ndarray = self._request.get_input_tensor().data
        self.pixels[:] = 0
        self.run()

    def run(self) -> list[np.ndarray]:
        return list(self._request.infer(share_outputs=True).to_tuple())
