"""A user's ONNX file, ready to take frames of any size."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from edgeweed.backends.choose import start_backend
from edgeweed.backends.runner import Runner
from edgeweed.core.errors import InputError, ModelOutputError
from edgeweed.core.latency import Stopwatch
from edgeweed.graphs.fuse_input import fuse_input
from edgeweed.graphs.metadata import read_manifest
from edgeweed.graphs.read import read_model
from edgeweed.perception.layout import identify_layout
from edgeweed.perception.letterbox import PADDING_GREY, Letterbox
from edgeweed.perception.roles import assign_roles
from edgeweed.perception.settings import PerceptionSettings

_INPUT_SIZES_KEPT = 4  # a dynamic model is compiled for each input size, since fixed shapes run faster


class Network:
    def __init__(self, path: Path, settings: PerceptionSettings) -> None:
        self._path, self._threads = path, settings.threads
        self._model = read_model(path)
        self._runner_for = lru_cache(_INPUT_SIZES_KEPT)(self._compile)
        self._letterbox: Letterbox | None = None
        self.backend: str = settings.backend
        with self._naming_the_file():
            self.manifest = read_manifest(self._model, settings.classes, settings.layout)
            self.roles = assign_roles(self.manifest.classes, settings)
            if settings.mode == "indirect" and "crop" not in self.roles.by_class:
                names = ", ".join(self.manifest.classes)
                raise InputError(f'mode "indirect" needs a crop class; name one of {names} with crop (--crop)')
            size = self.manifest.height_px, self.manifest.width_px
            self._runner = self._runner_for(*size)
            self.layout = identify_layout(_rows_first(self._runner.run()), self.manifest, *size)

    def infer(self, image: np.ndarray, watch: Stopwatch) -> tuple[list[np.ndarray], Letterbox]:
        """The outputs without their batch axis, valid until the next call."""
        height, width = image.shape[:2]
        letterbox = self._letterbox
        if letterbox is None or (letterbox.frame_width, letterbox.frame_height) != (width, height):
            letterbox = Letterbox.fit(width, height, self.manifest)
            with self._naming_the_file():
                self._runner = self._runner_for(letterbox.input_height, letterbox.input_width)
            self._runner.pixels[:] = PADDING_GREY
            self._letterbox = letterbox
        letterbox.write(image, self._runner.pixels[0])
        watch.lap("preprocess")
        outputs = _rows_first(self._runner.run())
        watch.lap("infer")
        return [self._checked(output[0]) for output in outputs], letterbox

    def _checked(self, output: np.ndarray) -> np.ndarray:
        if output.dtype.kind != "f":
            return output
        output = output.astype(np.float32, copy=False)
        if not np.isfinite(output).all():
            raise ModelOutputError(f"{self._path} gave NaN or infinity; export it again, in FP32")
        return output

    def _compile(self, height_px: int, width_px: int) -> Runner:
        graph = fuse_input(self._model, height_px, width_px).SerializeToString()
        self.backend, runner = start_backend(self.backend, graph, self._threads)
        return runner

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._path}: {error}") from None


def _rows_first(outputs: list[np.ndarray]) -> list[np.ndarray]:
    """Detections before mask prototypes, whichever order the exporter chose."""
    return sorted(outputs, key=np.ndim)
