"""Speed readings to distance: interpolated between readings, and predicted past the last."""

import bisect
import statistics
from dataclasses import replace

from edgeweed.core.pose import Motion, Pose

_HISTORY_S = 5.0
_TREND_S = 0.25  # the readings that the prediction is fitted to
_MAX_ACCEL_MM_S2 = 5000.0  # more than tyres can do on soil, so it is noise
_SAME_READING_S = 0.005


class Track:
    """The path is taken to be straight."""

    def __init__(self) -> None:
        self._readings: list[Motion] = []
        self._travelled_mm = 0.0
        self._trend: Motion | None = None

    def restart(self) -> None:
        """Drop the readings. Distance carries on from where it was."""
        self._readings, self._trend = [], None

    def add(self, host_s: float, speed_mm_s: float) -> None:
        readings = self._readings
        if readings:
            if (gap_s := host_s - readings[-1].host_s) < _SAME_READING_S:
                return
            self._travelled_mm += (readings[-1].speed_mm_s + speed_mm_s) / 2 * gap_s
            readings[-1] = replace(readings[-1], accel_mm_s2=(speed_mm_s - readings[-1].speed_mm_s) / gap_s)
        readings.append(Motion(host_s, Pose(self._travelled_mm), self._travelled_mm, speed_mm_s))
        del readings[: self._index(host_s - _HISTORY_S)]
        if len(readings) > 1:
            recent = readings[min(self._index(host_s - _TREND_S), len(readings) - 2) :]
            fit = statistics.linear_regression([r.host_s - host_s for r in recent], [r.speed_mm_s for r in recent])
            accel = max(-_MAX_ACCEL_MM_S2, min(_MAX_ACCEL_MM_S2, fit.slope)) if speed_mm_s else 0.0
            self._trend = replace(readings[-1], accel_mm_s2=accel)

    def motion_at(self, host_s: float) -> Motion | None:
        """None before the first reading, and until there are two."""
        if self._trend is None or not (index := self._index(host_s)):
            return None
        base = self._trend if index == len(self._readings) else self._readings[index - 1]
        after_s = host_s - base.host_s
        travelled_mm = base.travelled_mm + base.advance_mm(after_s)
        speed_mm_s = base.speed_mm_s + base.accel_mm_s2 * after_s
        if speed_mm_s * base.speed_mm_s < 0:
            return Motion(host_s, Pose(travelled_mm), travelled_mm, 0.0)
        return Motion(host_s, Pose(travelled_mm), travelled_mm, speed_mm_s, base.accel_mm_s2)

    def _index(self, host_s: float) -> int:
        return bisect.bisect_right(self._readings, host_s, key=lambda reading: reading.host_s)
