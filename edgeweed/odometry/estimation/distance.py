"""Readings of speed or of distance to motion: interpolated between readings, and predicted past the last."""

import bisect
import math
import statistics
from collections import deque
from dataclasses import replace

import numpy as np

from edgeweed.core.motion import Motion, Pose
from edgeweed.odometry.estimation.rate import SAME_READING_S

_HISTORY_S = 5.0
_TREND_S = 0.25  # the readings that the prediction is fitted to
_MAX_ACCEL_MM_S2 = 5000.0  # more than tyres can do on soil, so it is noise
_SPEED_SPAN_S, _ACCEL_SPAN_S = 0.05, 0.15  # over less time, an encoder's steps swamp the estimate
_STILL_S = 0.1
_BRISK_S, _BRISK_READINGS = 0.08, 5  # the least that the prediction is fitted to while the acceleration changes
_MISFIT = 2.5  # times the readings' own scatter
_COARSE_STEPS_MM_S = (1_852_000 / 36_000, 1_000_000 / 36_000)  # 0.1 knot and 0.1 km/h
_STEP_SLACK_MM_S, _SPEEDS_TO_SHOW_A_STEP = 0.6, 3


class DistanceEstimator:
    """Distance alone: its poses lie on a straight line."""

    def __init__(self) -> None:
        self._readings: list[Motion] = []
        self.travelled_mm = 0.0
        self._trend: Motion | None = None
        self._steps_mm_s = list(_COARSE_STEPS_MM_S)  # those that every speed so far is a multiple of
        self._speeds_mm_s: set[float] = set()
        self._scatters_mm: deque[float] = deque(maxlen=25)  # of the short fits, lately

    def restart(self) -> None:
        """Drop the readings. Distance carries on from where it was."""
        self._readings, self._trend = [], None

    def add(self, host_s: float, speed_mm_s: float) -> None:
        readings = self._readings
        if readings:
            if (gap_s := host_s - readings[-1].host_s) < SAME_READING_S:
                return
            self.travelled_mm += (readings[-1].speed_mm_s + speed_mm_s) / 2 * gap_s
            readings[-1] = replace(readings[-1], accel_mm_s2=(speed_mm_s - readings[-1].speed_mm_s) / gap_s)
        self._note_rounding(abs(speed_mm_s))
        readings.append(Motion(host_s, Pose(self.travelled_mm), self.travelled_mm, speed_mm_s))
        del readings[: self._index(host_s - _HISTORY_S)]
        if len(readings) > 1:
            recent = readings[min(self._index(host_s - _TREND_S), len(readings) - 2) :]
            fit = statistics.linear_regression([r.host_s - host_s for r in recent], [r.speed_mm_s for r in recent])
            accel = max(-_MAX_ACCEL_MM_S2, min(_MAX_ACCEL_MM_S2, fit.slope)) if speed_mm_s else 0.0
            self._trend = replace(readings[-1], accel_mm_s2=accel)

    def reverse_since(self, host_s: float) -> None:
        """The speeds after that moment had the wrong sign."""
        if index := self._index(host_s):
            wrong, self._readings = self._readings[index:], self._readings[:index]
            self.travelled_mm = self._readings[-1].travelled_mm
            for reading in wrong:
                self.add(reading.host_s, -reading.speed_mm_s)

    def add_step(self, host_s: float, step_mm: float, grain_mm: float) -> None:
        """The distance since the last reading, which must be older. The first reading only marks the start."""
        readings, speed_mm_s = self._readings, 0.0
        if readings:
            self.travelled_mm += step_mm
            speed_mm_s = step_mm / (host_s - readings[-1].host_s)
            readings[-1] = replace(readings[-1], speed_mm_s=speed_mm_s)
        readings.append(Motion(host_s, Pose(self.travelled_mm), self.travelled_mm, speed_mm_s))
        del readings[: self._index(host_s - _HISTORY_S)]
        if len(readings) > 2 and host_s - readings[0].host_s >= _SPEED_SPAN_S:
            self._trend = self._fit_distances(grain_mm)

    def stepping_mm_s(self) -> float | None:
        """The best idea so far of the speed, from steps. None before the first."""
        if self._trend:
            return self._trend.speed_mm_s
        return self._readings[-1].speed_mm_s if len(self._readings) > 1 else None

    def motion_at(self, host_s: float) -> Motion | None:
        """None before the first reading, and until there are enough to predict from."""
        if self._trend is None or not (index := self._index(host_s)):
            return None
        base = self._trend if index == len(self._readings) else self._readings[index - 1]
        after_s = host_s - base.host_s
        travelled_mm = base.travelled_mm + base.advance_mm(after_s)
        speed_mm_s = base.speed_mm_s + base.accel_mm_s2 * after_s
        rates = (0.0, 0.0) if speed_mm_s * base.speed_mm_s < 0 else (speed_mm_s, base.accel_mm_s2)
        is_coarse = self._steps_mm_s and len(self._speeds_mm_s) >= _SPEEDS_TO_SHOW_A_STEP
        return Motion(
            host_s,
            Pose(travelled_mm),
            travelled_mm,
            *rates,
            predicted_s=after_s if base is self._trend else 0.0,
            speed_step_mm_s=self._steps_mm_s[0] if is_coarse else 0.0,
        )

    def _note_rounding(self, speed_mm_s: float) -> None:
        fits = [step for step in self._steps_mm_s if abs(math.remainder(speed_mm_s, step)) < _STEP_SLACK_MM_S]
        self._steps_mm_s = fits
        if speed_mm_s and len(self._speeds_mm_s) < _SPEEDS_TO_SHOW_A_STEP:
            self._speeds_mm_s.add(speed_mm_s)

    def _fit_distances(self, grain_mm: float) -> Motion:
        """A long fit lags the start and the end of hard braking. Where a short one fits far better, that is taken."""
        last, count = self._readings[-1], len(self._readings)
        recent = self._readings[min(self._index(last.host_s - _TREND_S), count - 3) :]
        fit, scatter_mm = _fit(recent, 2 if last.host_s - recent[0].host_s >= _ACCEL_SPAN_S else 1)
        if (brisk := max(count - self._index(last.host_s - _BRISK_S), _BRISK_READINGS)) < len(recent):
            short_fit, short_mm = _fit(recent[-brisk:], 2)
            self._scatters_mm.append(short_mm)
            if scatter_mm > _MISFIT * max(short_mm, statistics.median(self._scatters_mm), grain_mm / math.sqrt(12)):
                fit = short_fit
        half_accel, speed_mm_s, offset_mm = [0.0, *fit][-3:]
        lately_mm = last.travelled_mm - self._readings[max(0, self._index(last.host_s - _STILL_S) - 1)].travelled_mm
        if speed_mm_s * lately_mm <= 0:  # a parabola fitted through a stop would go on into reverse
            return replace(last, speed_mm_s=0.0)
        accel = max(-_MAX_ACCEL_MM_S2, min(_MAX_ACCEL_MM_S2, 2 * half_accel))
        travelled_mm = last.travelled_mm + offset_mm
        return Motion(last.host_s, Pose(travelled_mm), travelled_mm, speed_mm_s, accel)

    def _index(self, host_s: float) -> int:
        return bisect.bisect_right(self._readings, host_s, key=lambda reading: reading.host_s)


def _fit(readings: list[Motion], degree: int) -> tuple[list[float], float]:
    """A polynomial of the distance about the last reading, highest power first, and the readings' scatter about it."""
    ago_s = [reading.host_s - readings[-1].host_s for reading in readings]
    behind_mm = [reading.travelled_mm - readings[-1].travelled_mm for reading in readings]
    fit, left_mm2, *_ = np.polyfit(ago_s, behind_mm, degree, full=True)
    return fit.tolist(), math.sqrt(left_mm2.sum() / max(1, len(readings) - degree - 1))
