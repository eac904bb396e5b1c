"""How the robot truly moves: its speed over time, and the bends of its course."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from edgeweed.evaluation.shots import STRAIGHT
from edgeweed.evaluation.truth import Course

SpeedProfile = Callable[[np.ndarray], np.ndarray]  # seconds to m/s

_STEP_S = 0.001
_PAUSE_S = 0.5
_SWING_S = 6.0
_REST_S = 1.0
_NEAR_S = 3.0
_SLIP_EVERY_MM = 20_000.0
_STEER_MM = 1000.0  # from straight ahead to the tightest of a bend
_RING_STEP_MM = 100.0
_WEAVES_A_LAP = 2.5  # so that a lap swings out where the last swung in


class Drive:
    """Along a course from its start. In reverse it retraces that."""

    def __init__(self, profile: SpeedProfile, seconds: float, course: Course = STRAIGHT) -> None:
        self.course = course
        self._at_s = np.arange(0, seconds + 2 * _STEP_S, _STEP_S)
        self._m_s = profile(self._at_s)
        self._x_mm = np.concatenate([[0], np.cumsum((self._m_s[1:] + self._m_s[:-1]) / 2)])

    def speed_m_s(self, at_s: float) -> float:
        return float(np.interp(at_s, self._at_s, self._m_s))

    def x_mm(self, at_s: float) -> float:
        """The distance along the course."""
        return float(np.interp(at_s, self._at_s, self._x_mm))

    def path_mm(self, at_s: np.ndarray, left_mm: float) -> np.ndarray:
        """How far a lane has gone forward, which is less on the inside of a bend."""
        at_mm = np.interp(at_s, self._at_s, self._x_mm)
        return at_mm - left_mm * self.course.heading_rad(at_mm)

    def passes_s(self, x_mm: float, near_s: float) -> float:
        """When it is at that distance, within a few seconds of `near_s`."""
        near = slice(max(0, round((near_s - _NEAR_S) / _STEP_S)), round((near_s + _NEAR_S) / _STEP_S))
        gaps_mm, at_s = self._x_mm[near] - x_mm, self._at_s[near]
        if not len(over := np.flatnonzero((gaps_mm[:-1] <= 0) & (gaps_mm[1:] > 0))):
            return float(at_s[np.abs(gaps_mm).argmin()])
        times_s = at_s[over] + _STEP_S * gaps_mm[over] / (gaps_mm[over] - gaps_mm[over + 1])
        return float(times_s[np.abs(times_s - near_s).argmin()])

    def first_reaches_s(self, x_mm: float) -> float:
        return float(np.searchsorted(np.maximum.accumulate(self._x_mm), x_mm) * _STEP_S)


def swinging(low_m_s: float, high_m_s: float, period_s: float, rest_s: float) -> SpeedProfile:
    """Stand for `rest_s`, reach the lower speed in a second, and then swing between the two."""

    def speed(at_s: np.ndarray) -> np.ndarray:
        pull_away = 1 - np.cos(math.pi * (at_s - rest_s).clip(0, 1))
        swing = 1 - np.cos(2 * math.pi * (at_s - rest_s - 1).clip(0) / period_s)
        return (low_m_s * pull_away + (high_m_s - low_m_s) * swing) / 2

    return speed


def cruising(m_s: float, swing: float) -> SpeedProfile:
    """At speed from the start. It falls by the share `swing` and recovers, over and over."""
    return lambda at_s: m_s * (1 - swing * (1 - np.cos(2 * math.pi * at_s / _SWING_S)) / 2)


def stopping(m_s: float, accel_m_s2: float, lead_m: float, stop_every_m: float, reverse_m: float) -> SpeedProfile:
    """At speed from the start. After the lead, it stops at every `stop_every_m`, backs up `reverse_m`, and goes on."""
    pause = np.zeros(round(_PAUSE_S / _STEP_S))
    forward = _leg(stop_every_m + reverse_m, m_s, accel_m_s2)
    cycle = np.concatenate([pause, *([-_leg(reverse_m, m_s, accel_m_s2), pause] if reverse_m else []), forward])
    first = _leg(stop_every_m, m_s, accel_m_s2)
    top = int(first.argmax())
    start = np.concatenate([np.full(round(1000 * lead_m / first[top]) + top // 2, first[top]), first[top:]])
    return lambda at_s: np.concatenate([start, np.resize(cycle, len(at_s))])[: len(at_s)]


def from_rest(profile: SpeedProfile, ramp_s: float) -> SpeedProfile:
    """Stand, pull away smoothly to the speed that the profile starts at, and then follow it."""

    def speed(at_s: np.ndarray) -> np.ndarray:
        ramp = (1 - np.cos(math.pi * ((at_s - _REST_S) / ramp_s).clip(0, 1))) / 2
        later = profile(at_s)
        return ramp * np.interp(at_s - _REST_S - ramp_s, at_s, later)

    return speed


class SlippingCourse(Course):
    """The robot points to one side of its way and then to the other, as it does across hummocks."""

    def __init__(self, course: Course, most_rad: float) -> None:
        vars(self).update(vars(course))
        self._most_rad = most_rad

    def heading_rad(self, at_mm: ArrayLike) -> np.ndarray:
        return super().heading_rad(at_mm) - self._most_rad * np.sin(math.tau * np.asarray(at_mm) / _SLIP_EVERY_MM)


class Ring(Course):
    """Round and round to the left. A plant belongs to the first lap after `from_mm`."""

    def __init__(
        self, radius_mm: float, end_mm: float, axle_ahead_mm: float = 0.0, weave_mm: float = 0.0, from_mm: float = 0.0
    ) -> None:
        """Each lap runs up to about `weave_mm` inside or outside the one before, as no driver keeps to a line."""
        at_mm = np.arange(0, end_mm + 2 * _RING_STEP_MM, _RING_STEP_MM)
        swing = weave_mm / 2 / radius_mm * (_WEAVES_A_LAP**2 - 1) * np.cos(_WEAVES_A_LAP * at_mm / radius_mm)
        super().__init__(list(zip(at_mm.tolist(), ((1 + swing) / radius_mm).tolist(), strict=True)), axle_ahead_mm)
        self.lap_mm, self._from_mm = math.tau * radius_mm, from_mm
        self.centre_mm = complex(axle_ahead_mm, radius_mm)

    def _rough_crossings(self, points: np.ndarray) -> np.ndarray:
        turned_rad = np.angle((points - self.centre_mm) / (self.place(self._from_mm) - self.centre_mm))
        return self._from_mm + turned_rad / math.tau % 1 * self.lap_mm


def slalom(radius_mm: float, start_mm: float, end_mm: float, axle_ahead_mm: float) -> Course:
    """Bends to left and right in turn, each through 90 degrees."""
    steer_mm = min(_STEER_MM, math.pi * radius_mm / 8)
    hold_mm = math.pi * radius_mm / 2 - steer_mm
    bends, at_mm, side = [(start_mm, 0.0)], start_mm + steer_mm, 1
    while bends[-1][0] < end_mm:
        length_mm = hold_mm if len(bends) > 1 else (hold_mm - steer_mm) / 2
        bends += [(at_mm, side / radius_mm), (min(at_mm + length_mm, max(end_mm, at_mm + 1)), side / radius_mm)]
        at_mm, side = at_mm + length_mm + 2 * steer_mm, -side
    return Course(bends, axle_ahead_mm)


def _leg(metres: float, m_s: float, accel_m_s2: float) -> np.ndarray:
    """Speeds from rest to rest. The acceleration rises and falls smoothly, and a short leg never reaches `m_s`."""
    m_s = min(m_s, math.sqrt(2 * accel_m_s2 * metres / math.pi))
    ramp_s = math.pi * m_s / (2 * accel_m_s2)
    ramp = m_s * (1 - np.cos(math.pi * np.arange(0, ramp_s, _STEP_S) / ramp_s)) / 2
    return np.concatenate([ramp, np.full(max(1, round((metres / m_s - ramp_s) / _STEP_S)), m_s), ramp[::-1]])
