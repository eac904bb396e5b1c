"""Motion from a GNSS receiver's fixes."""

import math
from dataclasses import replace

from edgeweed.core.motion import Motion
from edgeweed.link.nmea import Fix
from edgeweed.odometry.estimation.measured import MeasuredOdometer
from edgeweed.odometry.estimation.rate import DEFAULT_TOLERANCE, Tolerance

_NOISE_M_S = 0.08  # a receiver at rest reports speeds up to about this
_MAX_CREEP_MM = 20.0


class GnssOdometer(MeasuredOdometer):
    name = "the receiver"
    silence = "no speed from the receiver (RMC or VTG); check its cable and [odometry] baud"

    def __init__(self, min_speed_m_s: float, latency_s: float = 0.0, tolerance: Tolerance = DEFAULT_TOLERANCE) -> None:
        """Below `min_speed_m_s`, where the tool is closed, a receiver's course is taken for noise."""
        super().__init__(tolerance, latency_s)
        self._min_speed_m_s = min_speed_m_s
        self._speed_m_s = 0.0
        self._slowest_host_s = -math.inf
        self._creep_mm = 0.0
        self._course_deg: float | None = None
        self._direction = 1

    def add(self, fix: Fix) -> None:
        held_host_s = fix.host_s - self._latency_s
        if fix.speed_m_s is None:
            self._add_void(held_host_s, "the receiver has no fix")
            return
        if fix.speed_m_s <= self._speed_m_s:
            self._slowest_host_s = held_host_s
        self._speed_m_s = fix.speed_m_s
        self._watch_creep(fix.speed_m_s, min(held_host_s - self._read_host_s, self._rate.expiry_s))
        self._watch_course(fix.speed_m_s, fix.course_deg)
        self._add_speed(held_host_s, self._direction * fix.speed_m_s * 1000)

    def assume_forward(self) -> None:
        """A robot that is moving has not changed its direction, whatever the operator says."""
        if self._speed_m_s >= self._min_speed_m_s and self._course_deg is not None:
            return
        if self._direction < 0:
            self.epoch += 1
        self._direction, self._course_deg = 1, None

    def motion_at(self, host_s: float) -> Motion | None:
        motion = super().motion_at(host_s)
        if motion and self._speed_m_s < self._min_speed_m_s:
            # Only a fix can show which way the robot has set off, so a predicted speed must not open the tool.
            return replace(motion, speed_mm_s=min(motion.speed_mm_s, self._speed_m_s * 1000))
        return motion

    def _watch_creep(self, speed_m_s: float, gap_s: float) -> None:
        """Noise at a standstill adds up to distance that was never driven, and would slide the map under the tool."""
        if speed_m_s >= _NOISE_M_S:
            self._creep_mm = 0.0
            return
        self._creep_mm += speed_m_s * 1000 * gap_s
        if self._creep_mm > _MAX_CREEP_MM:
            self.epoch += 1  # at each fix, until the robot really moves

    def _watch_course(self, speed_m_s: float, course_deg: float | None) -> None:
        """Speed has no sign, so reversing shows only as a course that flips."""
        if course_deg is None or speed_m_s < self._min_speed_m_s:
            return
        if self._course_deg is not None and abs((course_deg - self._course_deg + 180) % 360 - 180) > 90:
            self._direction *= -1
            self.epoch += 1  # the first of this movement was counted the wrong way
            self._distance.reverse_since(self._slowest_host_s)
        self._course_deg = course_deg
