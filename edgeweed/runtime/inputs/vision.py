"""From every camera to the ground map. The live threads and the simulator's virtual time both drive it."""

import math
import threading
from collections.abc import Sequence
from typing import Protocol

from edgeweed.cameras.camera import Camera
from edgeweed.cameras.capture import Capture
from edgeweed.config.robot import Config
from edgeweed.control.band_hints import BandChooser, is_sharp_enough
from edgeweed.control.weeder import TICK_S, Controller
from edgeweed.core.vision.band import Band
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.view import View, make_view
from edgeweed.odometry.sources.source import SpeedSource
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.inputs.perception_loop import PerceptionLoop, Sighting
from edgeweed.runtime.inputs.speed import SharedFrames

WAIT_FOR_CAMERAS_S = 3.0  # once one camera works, arming waits this long for those that give no frames


class Eye(Protocol):
    """Perception, as the pipeline needs it."""

    def bands(self, frame: Frame) -> tuple[Band, ...]:
        """Those that frames of this size can be cut to, the lowest first. It may take long, to compile them."""

    def look(self, frame: Frame, band: Band | None) -> Plants:
        """None is the whole frame."""


class PerceiverEye:
    """One perceiver for all the cameras, each at its own scale."""

    def __init__(self, see: Perceiver, config: Config) -> None:
        if config.perception.bands:
            see.compile_bands()
        self._by_camera = [see.at_scale(camera.view_width_mm) for camera in config.camera]

    def tune(self, config: Config) -> None:
        for see in self._by_camera:
            see.settings = config.perception.model_copy(update={"view_width_mm": see.settings.view_width_mm})

    def bands(self, frame: Frame) -> tuple[Band, ...]:
        return self._by_camera[frame.camera].prepare_bands(frame.image)

    def look(self, frame: Frame, band: Band | None) -> Plants:
        return self._by_camera[frame.camera](frame.image, band)


class Vision:
    """`wake` is set whenever there is a sighting to place."""

    def __init__(
        self, config: Config, cameras: Sequence[Camera], eye: Eye, controller: Controller, source: SpeedSource
    ) -> None:
        self._eye, self._controller, self._odometer = eye, controller, source.odometer
        self._settings, self._use_bands = config.camera, config.perception.bands
        self.wake = threading.Event()
        self.frames = SharedFrames(source)
        self.captures = [Capture(camera, self._speed_mm_s, self.frames, index) for index, camera in enumerate(cameras)]
        self.perception = PerceptionLoop(self._look, self.frames, self.wake)
        self._choosers = [BandChooser() for _ in cameras]
        self._bands: dict[object, tuple[Band, ...]] = {}
        self._working_since_host_s = math.inf

    def place(self, sighting: Sighting) -> bool:
        """Put it on the map, on the control thread. False where the pose at its exposure is not known."""
        frame, plants = sighting.frame, sighting.plants
        self._controller.journal(frame)
        if not self._controller.see(plants, frame.exposed_host_s, frame.camera):
            return False
        if motion := self._odometer.motion_at(frame.exposed_host_s):
            view = self._controller.views[frame.camera]
            self._choosers[frame.camera].placed(motion, view, self._era(), plants.is_whole)
        return True

    def healthy(self, now_s: float) -> bool:
        """Whether the cameras and the model are fit to arm. A lost camera is no bar, as its lanes stay closed."""
        giving = {capture.index for capture in self.captures if capture.trouble is None}
        if not giving or not giving <= self.perception.working:
            return False
        self._working_since_host_s = min(self._working_since_host_s, now_s)
        return len(giving) == len(self.captures) or now_s - self._working_since_host_s >= WAIT_FOR_CAMERAS_S

    def _era(self) -> object:
        return self._odometer.epoch, *self._controller.views

    def _speed_mm_s(self) -> float | None:
        motion = self._controller.motion
        return motion.speed_mm_s if motion else None

    def _look(self, frame: Frame) -> Plants | None:
        calibrated = self._settings[frame.camera].calibration is not None
        key = frame.image.shape, frame.camera if calibrated else None  # cameras that look straight down can share
        # Compiling holds every camera up, so it is never done while the tool is armed.
        if self._use_bands and key not in self._bands and not self._controller.safety.armed:
            self.perception.start_over()
            view = self._view(frame)
            self._bands[key] = bands = tuple(band for band in self._eye.bands(frame) if is_sharp_enough(band, view))
            for band in bands if calibrated else ():
                self._make_table(frame, self._eye.look(frame, band))
            if bands:  # the frame may be stale by now
                self.captures[frame.camera].want_another()
                return None
        plants = self._eye.look(frame, self._choose_band(frame, self._bands.get(key, ())))
        if calibrated and frame.camera not in self.perception.working:
            self._make_table(frame, plants)
        return plants

    def _view(self, frame: Frame) -> View:
        return make_view(self._settings[frame.camera], frame.image.shape[1], frame.image.shape[0])

    def _make_table(self, frame: Frame, plants: Plants) -> None:
        """A calibrated view makes one when it first meets each shape of result, too slowly for a control step."""
        self._view(frame).top_down(plants.weed, plants.rows)

    def _choose_band(self, frame: Frame, bands: Sequence[Band]) -> Band | None:
        controller = self._controller
        if not (bands and (motion := controller.motion)):
            return None
        view, age_s = controller.views[frame.camera], motion.host_s - frame.exposed_host_s
        band = self._choosers[frame.camera].choose(bands, motion, view, self._era(), -age_s)
        if not (band and (period_s := self.captures[frame.camera].period_s())):
            return None
        # A band trusts new ground a little later than a whole frame does, and near the top speed that is too late.
        later_s = (view.ahead_mm_at(0.0) - view.ahead_mm_at(band.rows[0])) / motion.speed_mm_s
        top = controller.top_speed(max(0.0, age_s) + later_s + 2 * TICK_S, period_s, frame.camera)
        return band if motion.speed_mm_s <= top.m_s * 1000 else None
