"""What the cameras share whose exposure edgeweed sets as they run."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from edgeweed.cameras.camera import Picture
from edgeweed.cameras.exposure import AutoExposure, Exposure, ExposureRange, most_blur_mm
from edgeweed.config.camera import CameraSettings

log = logging.getLogger(__name__)

USUAL_FPS = 30.0
_MOST_SETTLING_S = 2.0
_OUT_OF_RANGE = {
    "dark": "the picture is too dark at its longest exposure and most gain; add light, or drive more slowly",
    "bright": 'the picture is too bright at its shortest exposure; shade the ground, or try exposure_ms = "camera"',
}


class Controls(ABC):
    """A camera's exposure, gain and white balance."""

    def __init__(self, name: str, settings: CameraSettings) -> None:
        self._name, self._settings = name, settings
        self.exposure_ms: float | None = None  # None where it is not known
        self.fps = USUAL_FPS
        self._faults: dict[str, str] = {}  # by the config's key
        self._logged: set[str] = set()
        self._auto: AutoExposure | None = None

    @property
    def is_settled(self) -> bool:
        return self._auto is None or self._auto.is_settled

    def shortcomings(self) -> list[str]:
        light = self._auto.out_of_range if self._auto else None
        return [*self._faults.copy().values(), *([_OUT_OF_RANGE[light]] if light else [])]

    def adjust(self, image: np.ndarray | None, speed_mm_s: float | None) -> None:
        if self._auto:
            before, exposure = self._auto.exposure, self._auto.update(image, speed_mm_s)
            if exposure != before:
                self._expose(exposure)
            self._log_news()

    @abstractmethod
    def _expose(self, exposure: Exposure) -> None: ...

    def _follow_the_light(self, shortest_ms: float, step_ms: float, has_gain: bool) -> None:
        """A stated exposure is kept, and then only the gain follows."""
        longest_ms = 900 / self.fps  # a longer one would lower the rate
        if isinstance(stated_ms := self._settings.exposure_ms, float):
            shortest_ms = longest_ms = stated_ms
        limits = ExposureRange(shortest_ms, longest_ms, step_ms, has_gain)
        self._auto = AutoExposure(limits, most_blur_mm(self._settings.view_width_mm))
        self._expose(self._auto.exposure)

    def _log_news(self) -> None:
        for words in self.shortcomings():
            if words not in self._logged:
                self._logged.add(words)
                log.warning("camera %s: %s", self._name, words)


class ControlledCamera(ABC):
    """`open` must set `_last` to None."""

    controls: Controls
    _last: Picture | None = None
    speed_mm_s: Callable[[], float | None] = staticmethod(lambda: 0.0)  # what the exposure must be short enough for

    def read(self) -> Picture:
        """The first pictures are held back until the exposure has settled, as they may be many stops out."""
        is_settling = self._last is None
        for _ in range(math.ceil(_MOST_SETTLING_S * self.controls.fps) if is_settling else 1):
            # A control is slow to write over USB, so that waits until the last picture has been handed over.
            if last := self._last:
                self.controls.adjust(last.image if is_settling or last.is_decoded else None, self.speed_mm_s())
            self._last = picture = self._next()
            if self.controls.is_settled:
                break
        return picture

    @abstractmethod
    def _next(self) -> Picture: ...
