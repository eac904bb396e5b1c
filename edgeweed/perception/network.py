"""A model on a back end, ready to take frames of any size."""

import contextlib
import logging
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from edgeweed.backends.choose import GPU_BACKENDS, start_backend
from edgeweed.backends.runner import Runner
from edgeweed.backends.two_stage import TwoStageRunner
from edgeweed.config.perception import SEMANTIC_WEED_CONF, PerceptionSettings
from edgeweed.core.errors import EdgeweedError, InputError, ModelOutputError
from edgeweed.core.folders import engines_folder
from edgeweed.core.latency import Stopwatch
from edgeweed.core.vision.band import WRONG_BAND, Band, make_bands
from edgeweed.core.vision.manifest import Layout
from edgeweed.graphs.fuse_input import PADDING_GREY, fuse_letterbox
from edgeweed.graphs.health import add_health
from edgeweed.graphs.height import with_height
from edgeweed.graphs.sparse_boxes import cut_boxes
from edgeweed.perception.letterbox import Letterbox
from edgeweed.perception.model_file import Graph, ModelFile, naming
from edgeweed.perception.rasters import class_map, frame_part, paint_classes
from edgeweed.perception.reference import TOLERANCE, Fingerprint, difference, fingerprint, reference_image

log = logging.getLogger(__name__)

_SIZES_KEPT = 4  # a graph is compiled for each input size, since fixed shapes run faster


@dataclass
class Compiled:
    runner: Runner
    layout: Layout
    padded_for: Letterbox | None = None  # the one whose padding is in the runner's pixels

    def write(self, image: np.ndarray, letterbox: Letterbox) -> None:
        if letterbox != self.padded_for:
            self.runner.pixels[:] = PADDING_GREY
            self.padded_for = letterbox
        letterbox.write(image, self.runner.pixels[0])

    def run(self, image: np.ndarray, letterbox: Letterbox) -> list[np.ndarray]:
        self.write(image, letterbox)
        return self.runner.run()


Plan = tuple[Letterbox, Compiled]


class Network:
    def __init__(self, file: ModelFile, settings: PerceptionSettings) -> None:
        self.file, self._settings = file, settings
        self._is_weed = np.array(file.roles.by_class) == "weed"
        self.backend = file.backend(settings.backend)
        self._for_input = lru_cache(_SIZES_KEPT)(self._compile)
        self._plan = lru_cache(_SIZES_KEPT)(self._make_plan)
        self._prepared: dict[tuple[int, int, Band | None], Plan] = {}  # kept for good, so no run stops to compile
        with naming(file.path):
            self.layout = self._for_input(file.size).layout
            self.weighs_crop = self.layout == "semantic" and self._gives_crop_probability()
            if self.layout == "semantic" and settings.weed_conf and not self.weighs_crop:
                raise InputError(
                    "weed_conf has no effect, since this file does not weigh these crop classes against weed; remove "
                    "it, or build the model again from an export with logits, with the roles that you use"
                )
        if file.manifest.balanced:  # compile that now, not on the first frame
            blank = np.zeros((*file.size, 3), np.uint8)
            Letterbox.fit(*file.size[::-1], file.manifest).write(blank, blank)

    def compile_bands(self) -> None:
        """The part of `prepare_bands` that needs no frame, which on a CPU is all of it. Failures are told there."""
        with contextlib.suppress(EdgeweedError):
            for band in self._bands_in(self.file.size[0]):
                self._for_input((band.height_px, self.file.size[1]))

    def prepare_bands(self, width: int, height: int) -> tuple[Band, ...]:
        """Compile for whole frames of this size, and for their bands if the model allows any."""
        if (whole := (width, height, None)) not in self._prepared:
            self._prepared[whole] = self._plan(*whole)
        bands = self._bands_in(self._prepared[whole][0].height)
        try:
            for key in [(width, height, band) for band in bands if (width, height, band) not in self._prepared]:
                self._prepared[key] = self._make_plan(*key)
        except EdgeweedError as error:
            log.warning("inferring on whole frames, since a band cannot be used: %s", error)
            return ()
        return bands

    def infer(
        self, image: np.ndarray, watch: Stopwatch, band: Band | None = None, conf: float = 0.0
    ) -> tuple[list[np.ndarray], Letterbox]:
        """Detections or classes, and then any mask prototypes or crop probability, without their batch axis.

        They are valid until the next call. Detections under `conf` may be left out.
        """
        key = image.shape[1], image.shape[0], band
        letterbox, compiled = self._prepared.get(key) or self._plan(*key)
        compiled.write(image[: letterbox.frame_height], letterbox)
        watch.lap("preprocess")
        if isinstance(compiled.runner, TwoStageRunner):
            compiled.runner.conf = conf
        outputs = compiled.runner.run()
        watch.lap("infer", getattr(compiled.runner, "stages_s", None))
        outputs = [output.astype(np.float32, copy=False) if output.dtype.kind == "f" else output for output in outputs]
        if not all(np.isfinite(output).all() for output in outputs if output.dtype.kind == "f"):
            raise ModelOutputError(f"{self.file.path} gave NaN or infinity; export or build it again, in FP32")
        return sorted((output[0] for output in outputs if output.ndim > 1), key=np.ndim), letterbox

    def classes(self, outputs: list[np.ndarray], letterbox: Letterbox, weed_conf: float | None) -> np.ndarray:
        """A semantic model's class map. Where a weed may well be crop, it has the index after the last class."""
        count = len(self._is_weed)
        indices = class_map(outputs[0], count, letterbox)
        if not (self.weighs_crop and weed_conf and weed_conf > SEMANTIC_WEED_CONF):
            return indices
        may_be_crop = frame_part(outputs[1], letterbox) > int(255 * (1 - weed_conf))
        may_be_crop &= paint_classes(indices, self._is_weed)
        return np.maximum(indices, may_be_crop.view(np.uint8) * np.array(count, np.min_scalar_type(count)))

    def _gives_crop_probability(self) -> bool:
        """A built file gives it for the classes that were crop when it was built."""
        manifest, crops = self.file.manifest, self.file.roles.rival_crops
        built_with = tuple(index for index, name in enumerate(manifest.classes) if manifest.roles.get(name) == "crop")
        maps = [output for output in self._for_input(self.file.size).runner.run() if output.ndim > 1]
        return len(maps) == 2 and (not manifest.build or crops == built_with)

    def _bands_in(self, whole_px: int) -> tuple[Band, ...]:
        """A box may be cut in two at a band's edge, and `indirect` would then take the rest of that crop for weed."""
        stride_px = self.file.manifest.band_stride_px
        allowed = self.layout == "semantic" and self._settings.mode == "model" and self._settings.bands
        return make_bands(self.file.size[0], stride_px, whole_px) if allowed and stride_px else ()

    def _make_plan(self, width: int, height: int, band: Band | None) -> Plan:
        letterbox = Letterbox.fit(width, height, self.file.manifest)
        if band:
            if band not in self._bands_in(letterbox.height):
                raise InputError(WRONG_BAND)
            letterbox = letterbox.top_rows(band.height_px)
        with naming(self.file.path):
            on_gpu = self.backend in GPU_BACKENDS
            return letterbox, self._compile_for_frames(letterbox) if on_gpu else self._for_input(letterbox.input_size)

    def _file_for(self, size: tuple[int, int]) -> ModelFile:
        """A built file has one input size, so for a band it is rewritten."""
        if self.file.manifest.build and size != self.file.size:
            return replace(self.file, model=with_height(self.file.model, size[0]))
        return self.file

    def _compile(self, size: tuple[int, int]) -> Compiled:
        if self.backend == "torch":
            return Compiled(self.file.torch_runner(size, self._settings.threads), self.file.layout)
        if self.backend in GPU_BACKENDS:
            return self._compile_for_gpu(size)
        graph = self._file_for(size).graph(size)
        cut = cut_boxes(graph.model, graph.raw_output) if graph.raw_output else None
        model = add_health(cut.trunk) if cut else graph.model
        self.backend, runner = start_backend(self.backend, model.SerializeToString(), self._settings.threads)
        if cut:
            return Compiled(TwoStageRunner(runner, cut.tail.SerializeToString(), self._settings.conf), "raw")
        return Compiled(runner, graph.layout)

    def _compile_for_gpu(self, size: tuple[int, int]) -> Compiled:
        graph, build = self._file_for(size).static_graph(size), self.file.manifest.build
        engine = self._start_engine(graph)
        image = reference_image(build.reference.photo if build else None)
        if build and size == self.file.size:
            expected = build.reference.fingerprint
        else:
            expected = fingerprint_on_cpu(graph, image, len(self.file.manifest.classes))
        self._check(engine, _fingerprint(engine, image, len(self.file.manifest.classes)), expected)
        return engine

    def _compile_for_frames(self, letterbox: Letterbox) -> Compiled:
        """An engine that resizes and pads too. It must agree with the one that does not, which was checked."""
        checked, frame_size = self._for_input(letterbox.input_size), (letterbox.frame_height, letterbox.frame_width)
        if frame_size == letterbox.input_size:
            return checked
        graph, build = self._file_for(letterbox.input_size).static_graph(letterbox.input_size), self.file.manifest.build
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
    pixels, compiled.padded_for = compiled.runner.pixels[0], None
    pixels[:] = cv2.resize(image, pixels.shape[1::-1])
    return fingerprint(compiled.runner.run(), compiled.layout, classes)
