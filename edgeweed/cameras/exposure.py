"""Automatic exposure for a moving camera. It is pure: pictures and speeds go in, and settings come out.

A camera's own automatic exposure knows nothing of speed, so it smears the ground in dull light. It also meters the
average, so it burns out leaves that stand on dark soil.
"""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

_MOST_BLUR_MM = 3.0  # about the width of a seedling's leaf
_MOST_BLUR_SHARE = 1 / 200  # of the view's width, since a narrow view is chosen for smaller plants
_UNKNOWN_SPEED_MM_S = 1500.0
_SPEED_GAINED_MM_S = 300.0  # before a new exposure takes effect: 2 m/s2 for 150 ms
_HEADROOM, _SLACK = 0.85, 0.6  # of the longest sharp exposure. Between them, a noisy speed changes nothing

_SAMPLES = (64, 48)
_GAMMA = 2.2
_MIDDLE_LEVEL, _LEAF_LEVEL, _CLIPPED_LEVEL = 120, 225, 254
_LEAF_GREENNESS, _LEAST_LEAF_SAMPLES = 8, 8
_CLIPPED_STOPS = 0.6  # how far over a clipped leaf is taken to be, since it cannot be measured
_MOST_STOPS_FOR_LEAVES = 1.5  # so that a sunlit patch cannot put the rest of the picture in the dark
_FORGET_LEAVES_STOPS = 0.01  # a frame, so that the gaps in a row do not pump the exposure

_DELAY_FRAMES = 5  # two in the driver's buffers, and up to three in the sensor
_MOST_DELAY_FRAMES = 12
_CLOSE_ENOUGH_STOPS, _FAR_STOPS, _LONGEST_STEP_STOPS = 0.2, 1.0, 2.0
GAIN_STOPS = 6.0  # a guess at what a camera's whole range of gain gives, which V4L2 does not say
_FIRST_MS = 1.0


def most_blur_mm(view_width_mm: float) -> float:
    return min(_MOST_BLUR_MM, _MOST_BLUR_SHARE * view_width_mm)


@dataclass(frozen=True)
class Exposure:
    ms: float
    gain_share: float  # of the camera's range of gain, from 0 to 1


@dataclass(frozen=True)
class ExposureRange:
    """What the controller may choose from. Equal ends fix the exposure, whatever the blur."""

    shortest_ms: float
    longest_ms: float
    step_ms: float
    has_gain: bool


class AutoExposure:
    """Uses the longest exposure that is sharp before any gain. Where that is too dark, the picture stays dark."""

    def __init__(self, limits: ExposureRange, blur_mm: float) -> None:
        self._limits, self._blur_mm = limits, blur_mm
        self._sharp_ms = _FIRST_MS
        self.exposure = self._share_out(math.log2(_FIRST_MS))
        self.is_settled = False  # the last picture that was metered called for no change that can be made
        self.out_of_range: Literal["dark", "bright"] | None = None
        self._delay_frames = self._frames_to_wait = _DELAY_FRAMES
        self._calm_frames = 0
        self._stops_for_leaves = self._last_error_stops = 0.0
        self._damping = 1.0

    def update(self, image: np.ndarray | None, speed_mm_s: float | None) -> Exposure:
        """Call it for each frame, with None for one that was not decoded.

        A rise in speed is answered at once, and a change of light when it can be judged.
        """
        stops = math.log2(self.exposure.ms) + GAIN_STOPS * self.exposure.gain_share
        if self._follow_speed(speed_mm_s):
            self.exposure = self._share_out(stops)
        if self._frames_to_wait or image is None:
            self._frames_to_wait = max(0, self._frames_to_wait - 1)
            return self.exposure
        error_stops = self._error_stops(image)
        step_stops = self._step_stops(error_stops)
        wanted = self._share_out(stops + step_stops) if step_stops else self.exposure
        self.is_settled, self.out_of_range = wanted == self.exposure, None
        if not self.is_settled:
            self.exposure, self._frames_to_wait = wanted, self._delay_frames
        elif abs(error_stops) > _FAR_STOPS and wanted == self._share_out(stops + error_stops):
            self.out_of_range = "dark" if error_stops > 0 else "bright"
        return self.exposure

    def _follow_speed(self, speed_mm_s: float | None) -> bool:
        """Whether the longest exposure has changed."""
        if speed_mm_s is None or not math.isfinite(speed_mm_s):
            speed_mm_s = _UNKNOWN_SPEED_MM_S
        longest_ms = 1000 * self._blur_mm / (abs(speed_mm_s) + _SPEED_GAINED_MM_S)
        if _SLACK * longest_ms <= self._sharp_ms <= longest_ms:
            return False
        self._sharp_ms = _HEADROOM * longest_ms
        return True

    def _error_stops(self, image: np.ndarray) -> float:
        """How much more light the picture needs."""
        middle_stops, leaf_stops = _meter(image)
        for_leaves = min(middle_stops - leaf_stops, _MOST_STOPS_FOR_LEAVES)
        self._stops_for_leaves = max(0.0, for_leaves, self._stops_for_leaves - _FORGET_LEAVES_STOPS)
        return middle_stops - self._stops_for_leaves

    def _step_stops(self, error_stops: float) -> float:
        """After an overshoot, steps shrink and waits grow: the gain is steeper or the delay longer than thought."""
        if abs(error_stops) < _CLOSE_ENOUGH_STOPS:
            self._calm_frames += 1
            return 0.0
        if self._calm_frames >= _MOST_DELAY_FRAMES:  # no step of ours is still on its way, so the light has changed
            if abs(error_stops) > _FAR_STOPS:
                self._damping, self._delay_frames = 1.0, _DELAY_FRAMES
        elif error_stops * self._last_error_stops < 0:
            self._damping = max(0.1, self._damping / 2)
            self._delay_frames = min(self._delay_frames + 2, _MOST_DELAY_FRAMES)
        else:
            self._damping = min(1.0, self._damping * 1.2)
        self._last_error_stops, self._calm_frames = error_stops, 0
        return self._damping * min(max(error_stops, -_LONGEST_STEP_STOPS), _LONGEST_STEP_STOPS)

    def _share_out(self, stops: float) -> Exposure:
        """`stops` is from 1 ms with no gain. The time is rounded down, so a coarse step is never overshot."""
        limits = self._limits
        steps = math.floor(min(2**stops, self._sharp_ms) / limits.step_ms + 1e-6)
        ms = min(max(steps * limits.step_ms, limits.shortest_ms), limits.longest_ms)
        gain_share = min(max((stops - math.log2(ms)) / GAIN_STOPS, 0.0), 1.0)
        return Exposure(ms, gain_share if limits.has_gain else 0.0)


def _meter(image: np.ndarray) -> tuple[float, float]:
    """The stops that would bring the median green to its level, and those that the brighter leaves have room for."""
    blue, green, red = cv2.split(cv2.resize(image, _SAMPLES, interpolation=cv2.INTER_NEAREST))
    middle_stops = _stops_between(_quantile(green.ravel(), 0.5), _MIDDLE_LEVEL)
    leaves = green[cv2.subtract(green, cv2.max(blue, red)) >= _LEAF_GREENNESS]
    if len(leaves) < _LEAST_LEAF_SAMPLES:
        return middle_stops, math.inf
    level = _quantile(leaves, 0.95)
    return middle_stops, -_CLIPPED_STOPS if level >= _CLIPPED_LEVEL else _stops_between(level, _LEAF_LEVEL)


def _quantile(levels: np.ndarray, share: float) -> int:
    """By a histogram, which is several times as fast as np.quantile."""
    return int(np.bincount(levels).cumsum().searchsorted(share * len(levels)))


def _stops_between(level: int, wanted: int) -> float:
    return _GAMMA * math.log2(wanted / max(level, 1))
