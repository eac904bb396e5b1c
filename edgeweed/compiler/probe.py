"""Look inside a graph as it runs."""

from collections.abc import Sequence

import numpy as np
import onnx

from edgeweed.backends.onnxruntime_cpu import make_session
from edgeweed.core.vision.manifest import Manifest
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.fuse_input import PADDING_GREY, PIXELS
from edgeweed.perception.letterbox import Letterbox


class Probe:
    def __init__(self, model: onnx.ModelProto, tensors: Sequence[str], manifest: Manifest) -> None:
        editor = Editor(model, "probe")
        del editor.graph.output[:]
        editor.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensors)
        self._session, self._manifest = make_session(editor.finish().SerializeToString()), manifest

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        """The tensors' values for one photo, which goes through the runtime's own preprocessing."""
        pixels = np.full((1, self._manifest.height_px, self._manifest.width_px, 3), PADDING_GREY, np.uint8)
        Letterbox.fit(image.shape[1], image.shape[0], self._manifest).write(image, pixels[0])
        return self._session.run(None, {PIXELS: pixels})
