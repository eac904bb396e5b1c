"""OpenVINO on an x86-64 CPU."""

import sys

import cv2
import numpy as np
import onnx

from edgeweed.graphs.repairs import for_openvino, without_last_shuffles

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
        model, self._unshuffled = without_last_shuffles(onnx.load_from_string(graph))
        graph = for_openvino(model).SerializeToString()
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
        outputs = list(self._request.infer(share_outputs=True).to_tuple())
        for index in self._unshuffled:
            outputs[index] = _shuffle(outputs[index])
        return outputs


def _shuffle(blocks: np.ndarray) -> np.ndarray:
    """From [1, rows, columns, 4] bytes to a map of twice the size. Two bytes that stay side by side move as one."""
    _, rows, columns, _ = blocks.shape
    pairs = np.empty((rows, 2, columns), np.uint16)
    cv2.split(blocks[0].view(np.uint16), [pairs[:, 0], pairs[:, 1]])
    return pairs.view(np.uint8).reshape(1, 2 * rows, 2 * columns)
