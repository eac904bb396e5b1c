"""A trunk on any CPU back end, followed by a tail whose sizes depend on the picture."""

import numpy as np

from edgeweed.backends.runner import Runner


class TwoStageRunner:
    """The tail is small and always runs on ONNX Runtime, since OpenVINO compiles anew for each size that it meets."""

    def __init__(self, trunk: Runner, tail: bytes, conf: float) -> None:
        from edgeweed.backends.onnxruntime_cpu import make_session

        self._trunk, self._tail = trunk, make_session(tail, threads=1)
        self._conf_name, *self._names = (value.name for value in self._tail.get_inputs())
        self.pixels, self.conf = trunk.pixels, conf

    def run(self) -> list[np.ndarray]:
        outputs = self._trunk.run()
        feed = dict(zip(self._names, outputs, strict=False)) | {self._conf_name: np.array(self.conf, np.float32)}
        return self._tail.run(None, feed) + outputs[len(self._names) :]
