"""Motion from the speed and the rate of turn that a user's own program reports."""

import math

from edgeweed.core.motion import Motion
from edgeweed.odometry.estimation.measured import MAX_SPEED_MM_S, MeasuredOdometer
from edgeweed.odometry.estimation.path import Path
from edgeweed.odometry.estimation.rate import SAME_READING_S, Tolerance

_STILL_MM_S = 10.0


class ReportedOdometer(MeasuredOdometer):
    name = "add_motion"
    silence = "no speed; call add_motion at least ten times a second, on the clock that step is given"

    def __init__(self, tolerance: Tolerance, axle_ahead_mm: float) -> None:
        super().__init__(tolerance)
        self._path, self._path_epoch = Path(axle_ahead_mm), self.epoch
        self._turn_rad_s = self._curvature_per_mm = 0.0

    def add(self, host_s: float, speed_m_s: float, turn_rad_s: float) -> None:
        speed_mm_s = speed_m_s * 1000
        if not (abs(speed_mm_s) <= MAX_SPEED_MM_S and math.isfinite(turn_rad_s)):
            self._add_void(host_s, "add_motion was given NaN, or a speed that no vehicle has; check that it is in m/s")
            return
        if host_s < self._read_host_s + SAME_READING_S or not self._add_speed(host_s, speed_mm_s):
            return
        if self.epoch != self._path_epoch:
            self._path_epoch = self.epoch
            self._path.restart()
        heading_rad = 0.0
        if self._path.knots:
            last = self._path.knots[-1]
            heading_rad = last.heading_rad + (self._turn_rad_s + turn_rad_s) / 2 * (host_s - last.host_s)
        self._path.add(host_s, self._distance.travelled_mm, heading_rad)
        self._turn_rad_s = turn_rad_s
        self._curvature_per_mm = turn_rad_s / speed_mm_s if abs(speed_mm_s) > _STILL_MM_S else 0.0

    def motion_at(self, host_s: float) -> Motion | None:
        motion = super().motion_at(host_s)
        return motion and self._path.place(motion, self._curvature_per_mm)
