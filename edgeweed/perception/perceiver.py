"""The three modes of perception. Each is a function from a frame to Plants."""

import copy
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from edgeweed.config.perception import PerceptionSettings, is_starter
from edgeweed.core.errors import InputError
from edgeweed.core.latency import Stopwatch
from edgeweed.core.vision.band import WRONG_BAND, Band
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.frame import Compressed
from edgeweed.core.vision.manifest import Manifest
from edgeweed.core.vision.plants import Plants, Role
from edgeweed.perception.decode import Boxes, decode_boxes
from edgeweed.perception.findings import ClassMap, Findings, Instances
from edgeweed.perception.painting import paint_findings, paint_spared, without_unlikely_weed
from edgeweed.perception.picture_checks import Fault, check_picture, is_plainly_sound

if TYPE_CHECKING:
    from edgeweed.perception.model_file import ModelFile

_FOR_MORE_ROWS = {"final": "export it with a higher max_det", "candidates": "build it with a higher --top-k"}
# The least size at which a JPEG is decoded, as a share of the network's input. A network that learnt under changes of
# light and blur loses nothing by a quarter of 1920 pixels, where YOLO11n loses 0.02 of weed cell F1.
_HARDY_DETAIL, _SPARE_DETAIL = 0.9, 1.5
_FAINTEST_PLANT = 0.05  # scoring looks far below any threshold that a robot uses, and full rows there lose no plant

Rows = tuple[float, float]
_WHOLE = (0.0, 1.0)


@dataclass(frozen=True)
class Survey:
    """All that one pass over a frame found, for scoring."""

    findings: Findings | None  # None without a model
    plants: Callable[[float], Plants]  # what a call would give with this `conf`, if it is no less than the settings'


class Perceiver(ABC):
    """Call it with a frame: height x width x 3, uint8, BGR. Calls from several threads take turns."""

    backend = "none"
    on_gpu = False
    gives_scores = False  # boxes with a confidence, where others give only pixels
    weighs_crop = False  # a semantic model that gives crop's probability, for `weed_conf`
    least_detail = _SPARE_DETAIL
    enough_px: float | None = None  # on a frame's long side, where more would add nothing
    classes: tuple[str, ...] = ()
    roles: tuple[Role, ...] = ()  # of each class
    unstated_classes: tuple[str, ...] = ()
    manifest: Manifest | None = None
    _usual_checks = "lenient"

    def __init__(self, settings: PerceptionSettings) -> None:
        if idle := settings.idle_keys():
            raise InputError(f'{idle[0]} has no effect in mode "{settings.mode}"; remove {", ".join(idle)}')
        self.settings = settings
        self._turn = threading.Lock()

    def __call__(self, frame: np.ndarray, band: Band | None = None) -> Plants:
        """`band` is one of those that `prepare_bands` gave for frames of this size."""
        check_frame(frame)
        with self._turn:
            watch = Stopwatch()
            faults = check_picture(frame, self.picture_checks)
            return self._after_checks(frame, band, faults, watch)

    def in_jpeg(self, jpeg: Compressed, band: Band | None) -> Plants:
        """As a call. The rows below a band are decoded only if the band's own are not plainly sound."""
        with self._turn:
            watch = Stopwatch()
            if band and not jpeg.is_decoded:
                frame = jpeg.top(rows := math.ceil(jpeg.shape[0] * band.height_px / band.whole_px))
                watch.lap("jpeg")
                if is_plainly_sound(frame[:rows], self.picture_checks):
                    return self._after_checks(frame, band, [], watch)
            frame = jpeg.whole()
            watch.lap("jpeg")
            return self._after_checks(frame, band, check_picture(frame, self.picture_checks), watch)

    def _after_checks(self, frame: np.ndarray, band: Band | None, faults: list[Fault], watch: Stopwatch) -> Plants:
        watch.lap("checks")
        plants = self._find_in(band, frame, watch) if band else self._find(frame, watch)
        return replace(self._doubting(plants, faults), stages_s=watch.stages_s)

    @property
    def picture_checks(self) -> str:
        """The limits in use: "strict", "lenient" or "off"."""
        return self.settings.picture_checks or self._usual_checks

    def check_roles(self) -> None:
        """A tool may fire only when each class is known to be crop, weed or neither."""
        if names := ", ".join(map(repr, self.unstated_classes)):
            raise InputError(
                f"no role is given for {names}; list each class under crop, weed or ignore in [perception]"
            )

    def gives_only_boxes(self) -> bool:
        """Whether its weeds are boxes with no masks and no keypoints. It may take an inference to tell."""
        return False

    def compile_bands(self) -> None:  # noqa: B027
        """Do as much of `prepare_bands` as can be done before there is a frame."""

    def prepare_bands(self, frame: np.ndarray) -> tuple[Band, ...]:
        """Compile for the bands that frames of this size can be cut to, if any. The lowest comes first."""
        return ()

    def prepare_live(self, cameras: int) -> None:  # noqa: B027
        """After `compile_bands`, for a run that may use threads and in which no frame should wait."""

    def launch(self, frame: np.ndarray, band: Band | None = None) -> None:  # noqa: B027
        """Let a GPU begin on a frame while others are dealt with. The same array and band must then be called with."""

    def at_scale(self, view_width_mm: float) -> "Perceiver":
        """The same model, for a camera that has this much ground across its image."""
        scaled = copy.copy(self)
        scaled.settings = self.settings.model_copy(update={"view_width_mm": view_width_mm})
        return scaled

    def survey(self, frame: np.ndarray) -> Survey:
        check_frame(frame)
        with self._turn:
            survey, faults = self._survey(frame), check_picture(frame, self.picture_checks)
        return Survey(survey.findings, lambda conf: self._doubting(survey.plants(conf), faults))

    @staticmethod
    def _doubting(plants: Plants, faults: list[Fault]) -> Plants:
        for fault in faults:
            plants = plants.doubting_tiles(*fault)
        return plants

    @abstractmethod
    def _find(self, frame: np.ndarray, watch: Stopwatch) -> Plants: ...

    def _find_in(self, band: Band, frame: np.ndarray, watch: Stopwatch) -> Plants:
        raise InputError(WRONG_BAND)

    def _survey(self, frame: np.ndarray) -> Survey:
        plants = self._find(frame, Stopwatch())
        return Survey(None, lambda conf: plants)


def check_frame(frame: np.ndarray) -> None:
    if not isinstance(frame, np.ndarray):
        raise InputError(f"the frame is {type(frame).__name__}; pass a height x width x 3 uint8 array, in BGR")
    if frame.ndim != 3 or frame.shape[2] != 3 or frame.dtype != np.uint8 or not frame.size:
        raise InputError(f"the frame is {frame.dtype} {frame.shape}; pass height x width x 3, uint8, in BGR")


class GreenPerceiver(Perceiver):
    def __init__(self, settings: PerceptionSettings) -> None:
        from edgeweed.perception.colour import all_vegetation

        super().__init__(settings)
        self._vegetation = all_vegetation
        self(np.zeros((8, 8, 3), np.uint8))  # compile now, not on the first frame

    def _find(self, frame: np.ndarray, watch: Stopwatch) -> Plants:
        threshold = self.settings.exg_threshold
        assert threshold != "otsu"  # the settings refuse it
        weed = self._vegetation(frame, threshold, self.settings.min_weed_px(frame.shape[1]))
        watch.lap("colour")
        return Plants(frame.shape[1], frame.shape[0], weed, np.zeros(weed.shape, bool))


class ModelPerceiver(Perceiver):
    def __init__(self, settings: PerceptionSettings, file: "ModelFile | None" = None) -> None:
        """`file` stands in for the one that the settings name."""
        from edgeweed.perception.model_file import open_model
        from edgeweed.perception.network import Network

        super().__init__(settings)
        assert settings.model is not None
        self._network = Network(file or open_model(settings.model, settings), settings)
        self.backend, self.gives_scores = self._network.backend, self._network.layout != "semantic"
        self.weighs_crop, self.on_gpu = self._network.weighs_crop, self._network.on_gpu
        self.precision = self._network.file.precision
        self.classes, self.roles = self._network.file.manifest.classes, self._network.file.roles.by_class
        knows_daylight = is_starter(settings.model) or self._network.file.manifest.balanced
        self.least_detail = _HARDY_DETAIL if knows_daylight else _SPARE_DETAIL
        # A float model must match its trainer's results to the digit. INT8 rounds more than a smaller frame does.
        if settings.mode == "model" and (build := self._network.file.manifest.build) and build.precision == "int8":
            self.enough_px = self.least_detail * max(self._network.file.size)
        self.manifest, self.unstated_classes = self._network.file.manifest, self._network.file.roles.unstated
        self._usual_checks = "lenient" if knows_daylight else "strict"
        if settings.mode == "model" and settings.exg_threshold:
            blank = np.zeros((8, 8, 3), np.uint8)  # to compile now, and not on the first frame
            self._judge(blank, ClassMap(self.roles, blank[..., 0].copy()), Stopwatch())

    def gives_only_boxes(self) -> bool:
        with self._turn:
            return self.settings.mode == "model" and self._network.gives_only_boxes()

    def compile_bands(self) -> None:
        with self._turn:
            self._network.compile_bands()

    def prepare_bands(self, frame: np.ndarray) -> tuple[Band, ...]:
        check_frame(frame)
        with self._turn:
            return self._network.prepare_bands(frame.shape[1], frame.shape[0])

    def prepare_live(self, cameras: int) -> None:
        with self._turn:
            self._network.prepare_live(cameras)

    def launch(self, frame: np.ndarray, band: Band | None = None) -> None:
        with self._turn:
            self._network.launch(frame, band)

    def _find(self, frame: np.ndarray, watch: Stopwatch) -> Plants:
        findings, cut_at = self._detect(frame, watch)
        return self._unless_cut_off(self._judge(frame, findings, watch), cut_at, self.settings.conf)

    def _find_in(self, band: Band, frame: np.ndarray, watch: Stopwatch) -> Plants:
        outputs, letterbox = self._network.infer(frame, watch, band)
        indices = band.trusted(self._network.classes(outputs, letterbox, self.settings.weed_conf))
        watch.lap("decode")
        return self._judge(frame, ClassMap(self.roles, indices), watch, band.rows)

    def _survey(self, frame: np.ndarray) -> Survey:
        findings, cut_at = self._detect(frame, Stopwatch())
        findings = findings.kept()

        def plants(conf: float) -> Plants:
            conf = max(conf, self.settings.conf)
            sure = findings.pick(self._sure(findings.boxes, conf)) if isinstance(findings, Instances) else findings
            return self._unless_cut_off(self._judge(frame, sure, Stopwatch()), cut_at, conf)

        return Survey(findings, plants)

    def _judge(self, frame: np.ndarray, findings: Findings, watch: Stopwatch, rows: Rows = _WHOLE) -> Plants:
        plants = replace(paint_findings(findings, self.classes, frame.shape[1], frame.shape[0]), rows=rows)
        plants = without_unlikely_weed(plants, frame, self.settings, dict(zip(self.classes, self.roles, strict=True)))
        watch.lap("rasterise")
        return plants

    def _unless_cut_off(self, plants: Plants, cut_at: float, conf: float) -> Plants:
        """A detector that fills all its rows has cut its faintest plants off, and any of those may be crop."""
        if cut_at > max(conf, _FAINTEST_PLANT):
            return plants.doubting(True, Doubt.TOO_MANY_PLANTS, _FOR_MORE_ROWS[self._network.layout])
        return plants

    def _sure(self, boxes: Boxes, conf: float) -> np.ndarray:
        least = np.array([self.settings.weed_conf or conf if role == "weed" else conf for role in self.roles])
        return boxes.scores > least[boxes.classes]

    def _detect(self, frame: np.ndarray, watch: Stopwatch) -> tuple[Findings, float]:
        """With the score under which the model had no rows left for a plant."""
        network, names, settings = self._network, self.classes, self.settings
        conf = min(settings.conf, settings.weed_conf or 1)
        outputs, letterbox = network.infer(frame, watch, conf=conf)
        if network.layout == "semantic":
            findings: Findings = ClassMap(self.roles, network.classes(outputs, letterbox, settings.weed_conf))
        else:
            iou = None if network.file.manifest.nms_free else settings.iou
            found = decode_boxes(outputs[0], network.layout, len(names), conf, iou)
            if settings.weed_conf:
                found = found.pick(self._sure(found, settings.conf))
            found = replace(found, corners=letterbox.to_frame(found.corners))
            prototypes = outputs[1] if len(outputs) == 2 else None
            findings = Instances(names, self.roles, found, prototypes, letterbox, network.file.manifest.keypoints)
        cut_at = float(outputs[0][:, 4].min()) if network.layout in _FOR_MORE_ROWS and len(outputs[0]) else 0.0
        watch.lap("decode")
        return findings, cut_at


class IndirectPerceiver(ModelPerceiver):
    """Find the crop, and take the vegetation that is left for weed."""

    def __init__(self, settings: PerceptionSettings) -> None:
        from edgeweed.perception.colour import vegetation_outside

        super().__init__(settings)
        self._vegetation = vegetation_outside
        blank = np.zeros((8, 8, 3), np.uint8)
        vegetation_outside(
            blank, np.zeros((8, 8), bool), settings.exg_threshold, 1
        )  # compile now, not on the first frame

    def _judge(self, frame: np.ndarray, findings: Findings, watch: Stopwatch, rows: Rows = _WHOLE) -> Plants:
        height, width = frame.shape[:2]
        # Boxes even where the model has masks: a leaf that a mask missed would be green, and so a weed.
        crop = findings.cover(("crop",), width, height)
        spared = findings.cover(("crop", "other"), width, height, self.settings.crop_margin_px(width))
        by_class = paint_spared(findings, self.classes, crop)
        watch.lap("rasterise")
        weed = self._vegetation(frame, spared, self.settings.exg_threshold, self.settings.min_weed_px(width))
        watch.lap("colour")
        weeds = {name: weed for name, role in zip(self.classes, self.roles, strict=True) if role == "weed"}
        return Plants(width, height, weed, crop, findings.detections(), by_class=by_class | weeds)


_MODES: dict[str, type[Perceiver]] = {"model": ModelPerceiver, "green": GreenPerceiver, "indirect": IndirectPerceiver}


def make_perceiver(settings: PerceptionSettings) -> Perceiver:
    return _MODES[settings.mode](settings)
