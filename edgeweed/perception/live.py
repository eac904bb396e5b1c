"""From a live camera's frame and a band hint to `Plants`."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from edgeweed.config.perception import PerceptionSettings
from edgeweed.config.robot import Config
from edgeweed.config.tool_checks import classes_named
from edgeweed.core.clock import now_s
from edgeweed.core.vision.band import Band
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.band_hint import BandHint, is_sharp_enough
from edgeweed.ground.view import View, make_view
from edgeweed.perception.perceiver import Perceiver
from edgeweed.perception.picture_checks import compile_checks
from edgeweed.perception.stuck import StuckWatch


class FrameDetector(Protocol):
    """A model, or whatever stands in for one in the simulator."""

    checks_pictures: bool  # a stand-in does not, and may be given a placeholder

    def prepare(self, frame: Frame) -> tuple[Band, ...]:
        """Compile for frames of this size. Returns the bands that they can be cut to, the lowest first."""

    def detect(self, frame: Frame, band: Band | None) -> Plants:
        """None is the whole frame."""

    def tune(self, settings: PerceptionSettings) -> None: ...


class PerceiverDetector:
    """One perceiver for all the cameras, each at its own scale."""

    checks_pictures = True

    def __init__(self, perceiver: Perceiver, config: Config) -> None:
        compile_checks()
        if config.perception.bands:
            perceiver.compile_bands()
        self.on_gpu, self._has_bands = perceiver.on_gpu, config.perception.bands
        self._by_camera = [perceiver.at_scale(camera.view_width_mm) for camera in config.camera]
        self._add_stems = _stem_finder(perceiver, config)

    def prepare(self, frame: Frame) -> tuple[Band, ...]:
        if self.on_gpu and not self._has_bands:
            return ()  # the perceiver's own settings may allow a band, whose engine would be built here
        return self._by_camera[frame.camera].prepare_bands(frame.image)

    def launch(self, frame: Frame, band: Band | None) -> None:
        self._by_camera[frame.camera].launch(frame.image, band)

    def detect(self, frame: Frame, band: Band | None) -> Plants:
        see = self._by_camera[frame.camera]
        plants = see.in_jpeg(frame.jpeg, band) if frame.jpeg else see(frame.image, band)
        if self._add_stems:
            started_s = now_s()
            plants = self._add_stems(plants, frame.image)
            plants.stages_s["rasterise"] += now_s() - started_s
        return plants.at_size(*frame.size_px)

    def tune(self, settings: PerceptionSettings) -> None:
        for each in self._by_camera:
            each.settings = settings.model_copy(update={"view_width_mm": each.settings.view_width_mm})


def _stem_finder(perceiver: Perceiver, config: Config) -> Callable[[Plants, np.ndarray], Plants] | None:
    """Only where a point tool would otherwise have nothing but boxes to aim by."""
    treat = [name for tool in config.tools if tool.kind == "point" for name in tool.treat]
    if not (treat and perceiver.gives_only_boxes()):
        return None
    from edgeweed.perception.box_stems import compile_stems, with_stems

    compile_stems()
    classes = classes_named(treat, dict(zip(perceiver.classes, perceiver.roles, strict=True)))
    return lambda plants, image: with_stems(plants, image, classes)


class LivePerception:
    def __init__(self, detector: FrameDetector, config: Config) -> None:
        self._detector, self._cameras, self._settings = detector, config.camera, config.perception
        self._bands: dict[object, tuple[Band, ...]] = {}  # for each kind of frame that has been prepared for
        self._met: set[object] = set()  # the kinds of frame that have been given to the detector
        self._has_table: set[object] = set()
        self._was_doubted = [False] * len(config.camera)
        self._launched: dict[int, Band | None] = {}  # by camera, the band of the frame that the GPU has begun on
        self._on_gpu = isinstance(detector, PerceiverDetector) and detector.on_gpu
        self.frames_at_once = len(config.camera) if self._on_gpu else 1
        # An assumed speed would make a still picture on a bench look stuck. `edgeweed.Weeder` is fixed at 0 in its
        # config only, and is told its true speed.
        assumes_travel = config.odometry.source == "fixed" and config.odometry.speed_m_s
        self._stuck_watches = [StuckWatch() for _ in config.camera if detector.checks_pictures and not assumes_travel]

    def is_prepared(self, frame: Frame) -> bool:
        return self._kind(frame) in self._bands

    def is_new(self, frame: Frame) -> bool:
        """Whether the detector may have to compile for this frame, or check it on the CPU. Either can take long."""
        return (self._on_gpu or not self.is_prepared(frame)) and self._kind(frame) not in self._met

    def prepare(self, frame: Frame) -> bool:
        """Returns whether frames of this kind have bands."""
        view, offered = self._view(frame), self._detector.prepare(frame)
        bands = tuple(band for band in offered if self._settings.bands and is_sharp_enough(band, view))
        self._bands[self._kind(frame)] = bands
        for band in bands if self._cameras[frame.camera].calibration else ():
            self._make_table(frame, self._detector.detect(frame, band))
        return bool(bands)

    def launch(self, frame: Frame, hint: BandHint) -> None:
        """Let the GPU begin on a frame. It must be the next of its camera's that `perceive` is given."""
        if isinstance(self._detector, PerceiverDetector) and self.is_prepared(frame):
            self._launched[frame.camera] = band = self._choose_band(frame, hint)
            self._detector.launch(frame, band)

    def perceive(self, frame: Frame, hint: BandHint, settings: PerceptionSettings) -> Plants:
        if settings is not self._settings:
            self._detector.tune(settings)
            self._settings = settings
        kind = self._kind(frame)
        self._met.add(kind)
        band = self._launched.pop(frame.camera) if frame.camera in self._launched else self._choose_band(frame, hint)
        plants = self._detect(frame, band, hint)
        self._was_doubted[frame.camera] = plants.cause is not None
        if self._cameras[frame.camera].calibration and kind not in self._has_table:
            self._has_table.add(kind)
            self._make_table(frame, plants)
        return plants

    def _choose_band(self, frame: Frame, hint: BandHint) -> Band | None:
        # Ground that is hidden in a band may show in the rest of the frame, so a doubt calls for a whole one.
        bands = () if self._was_doubted[frame.camera] else self._bands.get(self._kind(frame), ())
        return hint.choose(bands, frame.exposed_host_s)

    def _detect(self, frame: Frame, band: Band | None, hint: BandHint) -> Plants:
        if not self._stuck_watches or self._settings.picture_checks == "off":
            return self._detector.detect(frame, band)
        # The watch goes first, so that the detector's own checks find the same pixels and code in the caches.
        watch, started_s = self._stuck_watches[frame.camera], now_s()
        at_mm, length_mm = hint.travelled_mm(frame.exposed_host_s), hint.view.length_mm
        if frame.is_decoded or watch.is_overdue(at_mm, length_mm):  # a slow model may miss every whole frame
            watch.observe(frame.image, at_mm, length_mm)
        watched_s = now_s() - started_s
        plants = watch.doubting(self._detector.detect(frame, band))
        plants.stages_s["checks"] += watched_s
        return plants

    def _kind(self, frame: Frame) -> object:
        """Cameras that look straight down can share what has been prepared for their size of frame."""
        return frame.pixels.shape, frame.camera if self._cameras[frame.camera].calibration else None

    def _view(self, frame: Frame) -> View:
        return make_view(self._cameras[frame.camera], *frame.size_px)

    def _make_table(self, frame: Frame, plants: Plants) -> None:
        """A calibrated view makes a table for each shape of result, which would be too slow in a control step."""
        self._view(frame).top_down(plants.weed, plants.rows)
