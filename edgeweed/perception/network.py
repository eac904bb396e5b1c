"""A model on a back end, ready to take frames of any size."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from edgeweed.backends.choose import GPU_BACKENDS, start_backend
from edgeweed.backends.runner import Runner
from edgeweed.core.errors import EdgeweedError, ModelOutputError
from edgeweed.core.folders import engines_folder
from edgeweed.core.latency import Stopwatch
from edgeweed.core.manifest import Layout
from edgeweed.graphs.fuse_input import PADDING_GREY, fuse_letterbox
from edgeweed.graphs.health import add_health
from edgeweed.graphs.sparse_boxes import cut_boxes
from edgeweed.perception.letterbox import Letterbox
from edgeweed.perception.model_file import Graph, ModelFile, naming
from edgeweed.perception.reference import TOLERANCE, Fingerprint, difference, fingerprint, reference_image
from edgeweed.perception.settings import PerceptionSettings

_SIZES_KEPT = 4  # a graph is compiled for each input size, since fixed shapes run faster


@dataclass(frozen=True)
class Compiled:
    runner: Runner
    layout: Layout

    def run(self, image: np.ndarray, letterbox: Letterbox) -> list[np.ndarray]:
        self.runner.pixels[:] = PADDING_GREY
        letterbox.write(image, self.runner.pixels[0])
        return self.runner.run()


class Network:
    def __init__(self, file: ModelFile, settings: PerceptionSettings) -> None:
        self.file, self._settings = file, settings
        self.backend = file.backend(settings.backend)
        self._for_input = lru_cache(_SIZES_KEPT)(self._compile)
        self._for_frames = lru_cache(_SIZES_KEPT)(self._compile_for_frames)
        self._letterbox: Letterbox | None = None
        with naming(file.path):
            self._compiled = self._for_input(file.size)

    @property
    def layout(self) -> Layout:
        return self._compiled.layout

    def infer(self, image: np.ndarray, watch: Stopwatch) -> tuple[list[np.ndarray], Letterbox]:
        """Detections or classes, and then any mask prototypes, without their batch axis. Valid until the next call."""
        height, width = image.shape[:2]
        letterbox = self._letterbox
        if letterbox is None or (letterbox.frame_width, letterbox.frame_height) != (width, height):
            letterbox = Letterbox.fit(width, height, self.file.manifest)
            with naming(self.file.path):
                on_gpu = self.backend in GPU_BACKENDS
                self._compiled = self._for_frames(letterbox) if on_gpu else self._for_input(letterbox.input_size)
            self._compiled.runner.pixels[:] = PADDING_GREY
            self._letterbox = letterbox
        runner = self._compiled.runner
        letterbox.write(image, runner.pixels[0])
        watch.lap("preprocess")
        outputs = runner.run()
        watch.lap("infer", getattr(runner, "stages_s", None))
        outputs = [output.astype(np.float32, copy=False) if output.dtype.kind == "f" else output for output in outputs]
        if not all(np.isfinite(output).all() for output in outputs if output.dtype.kind == "f"):
            raise ModelOutputError(f"{self.file.path} gave NaN or infinity; export or build it again, in FP32")
        return sorted((output[0] for output in outputs if output.ndim > 1), key=np.ndim), letterbox

    def _compile(self, size: tuple[int, int]) -> Compiled:
        if self.backend == "torch":
            return Compiled(self.file.torch_runner(size, self._settings.threads), self.file.layout)
        if self.backend in GPU_BACKENDS:
            return self._compile_for_gpu(size)
        graph = self.file.graph(size)
        cut = cut_boxes(graph.model, graph.raw_output, self._settings.conf) if graph.raw_output else None
        model = add_health(cut.trunk) if cut else graph.model
        self.backend, runner = start_backend(self.backend, model.SerializeToString(), self._settings.threads)
        if cut:
            from edgeweed.backends.two_stage import TwoStageRunner

            return Compiled(TwoStageRunner(runner, cut.tail.SerializeToString()), "raw")
        return Compiled(runner, graph.layout)

    def _compile_for_gpu(self, size: tuple[int, int]) -> Compiled:
        graph, build = self.file.static_graph(size), self.file.manifest.build
        engine = self._start_engine(graph)
        if build:
            image, expected = reference_image(build.reference.photo), build.reference.fingerprint
        else:
            image = reference_image(None)
            expected = fingerprint_on_cpu(graph, image, len(self.file.manifest.classes))
        self._check(engine, _fingerprint(engine, image, len(self.file.manifest.classes)), expected)
        return engine

    def _compile_for_frames(self, letterbox: Letterbox) -> Compiled:
        """An engine that resizes and pads too. It must agree with the one that does not, which was checked."""
        checked, frame_size = self._for_input(letterbox.input_size), (letterbox.frame_height, letterbox.frame_width)
        if frame_size == letterbox.input_size:
            return checked
        graph, build = self.file.static_graph(letterbox.input_size), self.file.manifest.build
        size, corner = (letterbox.height, letterbox.width), (letterbox.top, letterbox.left)
        engine = self._start_engine(Graph(fuse_letterbox(graph.model, frame_size, size, corner), graph.layout, None))
        image = cv2.resize(reference_image(build.reference.photo if build else None), frame_size[::-1])
        classes = len(self.file.manifest.classes)
        found, expected = (fingerprint(each.run(image, letterbox), each.layout, classes) for each in (engine, checked))
        self._check(engine, found, expected)
        return engine

    def _start_engine(self, graph: Graph) -> Compiled:
        engines = self._settings.engines or engines_folder()
        return Compiled(GPU_BACKENDS[self.backend](graph.model.SerializeToString(), engines), graph.layout)

    def _check(self, engine: Compiled, found: Fingerprint, expected: Fingerprint) -> None:
        build = self.file.manifest.build
        if (share := difference(found, expected)) > TOLERANCE[build.precision if build else "fp32"]:
            getattr(engine.runner, "discard_engine", lambda: None)()
            raise EdgeweedError(
                f"{self.file.path} on {self.backend} is {share:.0%} off its reference outputs, and will not be used; "
                "build it at a higher precision, or choose the back end onnxruntime"
            )


def fingerprint_on_cpu(graph: Graph, image: np.ndarray, classes: int) -> Fingerprint:
    runner = start_backend("onnxruntime", graph.model.SerializeToString(), 0)[1]
    return _fingerprint(Compiled(runner, graph.layout), image, classes)


def _fingerprint(compiled: Compiled, image: np.ndarray, classes: int) -> Fingerprint:
    pixels = compiled.runner.pixels[0]
    pixels[:] = cv2.resize(image, pixels.shape[1::-1])
    return fingerprint(compiled.runner.run(), compiled.layout, classes)
