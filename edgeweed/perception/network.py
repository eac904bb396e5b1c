"""A model on a back end, ready to take frames of any size."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from edgeweed.backends.choose import GPU_BACKENDS, start_backend
from edgeweed.backends.two_stage import TwoStageRunner
from edgeweed.config.perception import SEMANTIC_WEED_CONF, PerceptionSettings
from edgeweed.core.errors import EdgeweedError, InputError, ModelOutputError
from edgeweed.core.folders import engines_folder
from edgeweed.core.latency import Stopwatch
from edgeweed.core.vision.band import WIDE_FRAME, WRONG_BAND, Band, make_bands
from edgeweed.graphs.health import add_health
from edgeweed.graphs.height import with_height
from edgeweed.graphs.sparse_boxes import cut_boxes
from edgeweed.perception.compiled import Compiled, Engine
from edgeweed.perception.engine_check import CPU_THREADS, EngineCheck, EngineFacts
from edgeweed.perception.letterbox import Letterbox
from edgeweed.perception.model_file import ModelFile, naming
from edgeweed.perception.rasters import class_map, frame_part, paint_classes

log = logging.getLogger(__name__)

_SIZES_KEPT = 6  # a graph is compiled for each input size, since fixed shapes run faster

Plan = tuple[Letterbox, Compiled]


class Network:
    """On a GPU it has one engine for whole frames and one for a band, whatever the sizes of the frames."""

    def __init__(self, file: ModelFile, settings: PerceptionSettings) -> None:
        self.backend = file.backend(settings.backend)
        self.on_gpu = self.backend in GPU_BACKENDS or file.torch_gpu() is not None
        self.file, self._settings = file.at_one_size() if self.on_gpu else file, settings
        self._is_weed = np.array(file.roles.by_class) == "weed"
        self._for_input = lru_cache(_SIZES_KEPT)(self._compile)
        self._plan = lru_cache(_SIZES_KEPT)(self._make_plan)
        self._prepared: dict[tuple[int, int, Band | None], Plan] = {}  # kept for good, so no run stops to compile
        self._engines: list[Engine] = []
        self._bands_failed = False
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
        """All of `prepare_bands` that takes long, which needs no frame."""
        input_px, width = self.file.size
        for height in (input_px, int(WIDE_FRAME * input_px)):
            if self._plan_bands(width, height, self._bands_in(height)):
                self._plan(width, height, None)

    def prepare_bands(self, width: int, height: int) -> tuple[Band, ...]:
        """Compile for whole frames of this size, and for their bands if the model allows any."""
        if (whole := (width, height, None)) not in self._prepared:
            self._prepared[whole] = self._plan(*whole)
        return self._plan_bands(width, height, self._bands_in(self._prepared[whole][0].height))

    def prepare_live(self, cameras: int) -> None:
        for engine in self._engines:
            engine.prepare_live(cameras)

    def launch(self, image: np.ndarray, band: Band | None) -> None:
        """Let a GPU begin on a frame that `infer` will be given soon."""
        letterbox, compiled = self._plan_for(image, band)
        if isinstance(compiled, Engine):
            compiled.launch(image, letterbox)

    def infer(
        self, image: np.ndarray, watch: Stopwatch, band: Band | None = None, conf: float = 0.0
    ) -> tuple[list[np.ndarray], Letterbox]:
        """Detections or classes, and then any mask prototypes or crop probability, without their batch axis.

        They are valid until the next call. Detections under `conf` may be left out.
        """
        letterbox, compiled = self._plan_for(image, band)
        if isinstance(compiled.runner, TwoStageRunner):
            compiled.runner.conf = conf
        outputs = compiled.infer(image, letterbox, watch)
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

    def gives_only_boxes(self) -> bool:
        if self.layout == "semantic" or self.file.manifest.keypoints:
            return False
        return not any(output.ndim == 4 for output in self._for_input(self.file.size).runner.run())

    def _gives_crop_probability(self) -> bool:
        """A built file gives it for the classes that were crop when it was built."""
        manifest, crops = self.file.manifest, self.file.roles.rival_crops
        built_with = tuple(index for index, name in enumerate(manifest.classes) if manifest.roles.get(name) == "crop")
        maps = [output for output in self._for_input(self.file.size).runner.run() if output.ndim > 1]
        return len(maps) == 2 and (not manifest.build or crops == built_with)

    def _bands_in(self, whole_px: int) -> tuple[Band, ...]:
        """A box may be cut in two at a band's edge, and `indirect` would then take the rest of that crop for weed."""
        (input_px, _), stride_px = self.file.size, self.file.manifest.band_stride_px
        allowed = self.layout == "semantic" and self._settings.mode == "model" and self._settings.bands
        if self._bands_failed or not (allowed and stride_px):
            return ()
        bands = make_bands(input_px, stride_px, whole_px)
        if not self.on_gpu:
            return bands
        heights_px = [band.height_px for band in make_bands(input_px, stride_px)]
        # Each height takes minutes to build, and the middle one serves wherever the lowest would.
        return tuple(band for band in bands if band.height_px == heights_px[len(heights_px) // 2])

    def _wide_input_px(self) -> int:
        """The input height that holds a 16:9 frame. Only a model that runs on bands on a CPU can take fewer rows."""
        (input_px, _), stride_px = self.file.size, self.file.manifest.band_stride_px
        if self.on_gpu or not (stride_px and self._bands_in(input_px)):
            return input_px
        return math.ceil(WIDE_FRAME * input_px / stride_px) * stride_px

    def _plan_bands(self, width: int, height: int, bands: tuple[Band, ...]) -> tuple[Band, ...]:
        try:
            for key in [(width, height, band) for band in bands if (width, height, band) not in self._prepared]:
                self._prepared[key] = self._make_plan(*key)
        except EdgeweedError as error:
            log.warning("inferring on whole frames, since a band cannot be used: %s", str(error))
            self._bands_failed = True  # or the next camera would try again, in the middle of a run
            return ()
        return bands

    def _plan_for(self, image: np.ndarray, band: Band | None) -> Plan:
        key = image.shape[1], image.shape[0], band
        return self._prepared.get(key) or self._plan(*key)

    def _make_plan(self, width: int, height: int, band: Band | None) -> Plan:
        letterbox = Letterbox.fit(width, height, self.file.manifest)
        if band:
            if band not in self._bands_in(letterbox.height):
                raise InputError(WRONG_BAND)
            letterbox = letterbox.top_rows(band.height_px)
        elif letterbox.height <= (wide_px := self._wide_input_px()) < letterbox.input_height:
            with suppress(EdgeweedError):  # a graph that takes no other height is given the padding
                return replace(letterbox, input_height=wide_px), self._for_input((wide_px, letterbox.input_width))
        with naming(self.file.path):
            return letterbox, self._for_input(letterbox.input_size)

    def _file_for(self, size: tuple[int, int]) -> ModelFile:
        """A built file has one input size, so for a band it is rewritten."""
        if self.file.manifest.build and size != self.file.size:
            return replace(self.file, model=with_height(self.file.model, size[0]))
        return self.file

    def _compile(self, size: tuple[int, int]) -> Compiled:
        if self.on_gpu:
            self._engines.append(self._start_engine(size))
            return self._engines[-1]
        if self.backend == "torch":
            return Compiled(self.file.torch_runner(size, self._settings.threads, on_gpu=False), self.file.layout)
        graph = self._file_for(size).graph(size)
        cut = cut_boxes(graph.model, graph.raw_output) if graph.raw_output else None
        model = add_health(cut.trunk) if cut else graph.model
        self.backend, runner = start_backend(self.backend, model.SerializeToString(), self._settings.threads)
        if cut:
            return Compiled(TwoStageRunner(runner, cut.tail.SerializeToString(), self._settings.conf), "raw")
        return Compiled(runner, graph.layout)

    def _start_engine(self, size: tuple[int, int]) -> Engine:
        file, settings = self._file_for(size), self._settings
        if self.backend == "torch":
            runner, on_cpu = (file.torch_runner(size, settings.threads, on_gpu) for on_gpu in (True, False))
            layout = file.layout
        else:
            graph = file.static_graph(size)
            layout = graph.layout
            # The CPU goes first, so that its failure does not come after minutes of building.
            exact = replace(file, to_half=False).static_graph(size) if file.to_half else graph
            on_cpu = start_backend("onnxruntime", exact.model.SerializeToString(), CPU_THREADS)[1]
            runner = GPU_BACKENDS[self.backend](graph.model.SerializeToString(), settings.engines or engines_folder())
        name = f"{file.path} on {self.backend}"
        facts = EngineFacts(name, file.manifest, file.roles.by_class, layout, file.precision)
        check = EngineCheck(on_cpu, facts, getattr(runner, "discard_engine", lambda: None))
        return Engine(runner, layout, check, is_whole=size == file.size)
