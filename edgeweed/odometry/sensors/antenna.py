"""A receiver tells how its antenna moves. In a bend the axle's middle moves otherwise, unless it is right below."""

import math
from dataclasses import replace

from edgeweed.link.nmea import Fix

_LONGEST_GAP_S = 1.0
_WIDEST_SLIP_RAD = math.radians(50)  # between a course and the heading; more means that the heading was lost
_PACES = (0.5, 2.0)


class AntennaLever:
    def __init__(self, from_axle_mm: complex, min_speed_m_s: float) -> None:
        """The antenna is that far ahead, plus i times left, of the axle's middle."""
        self._from_axle_mm, self._min_speed_m_s = from_axle_mm, min_speed_m_s
        self._last: tuple[float, float, float] | None = None  # host_s, the course, and the heading behind it

    def with_axles_speed(self, fix: Fix, curvature_per_mm: float) -> Fix:
        if not (fix.speed_m_s and self._from_axle_mm):
            return fix
        pace = abs(1 + 1j * curvature_per_mm * self._from_axle_mm)
        return replace(fix, speed_m_s=fix.speed_m_s / min(max(pace, _PACES[0]), _PACES[1]))

    def with_heading(self, fix: Fix) -> Fix:
        """The axle trails an antenna that is ahead of it. For one behind it, this is right only in a steady bend."""
        ahead_mm, speed_m_s = abs(self._from_axle_mm.real), fix.speed_m_s or 0.0
        if not ahead_mm or fix.course_is_heading or fix.course_deg is None or speed_m_s < self._min_speed_m_s:
            return fix
        course_rad, slip_rad = math.radians(fix.course_deg), 0.0
        if self._last:
            host_s, last_rad, heading_rad = self._last
            levers = max(1e-9, 1000 * speed_m_s * min(fix.host_s - host_s, _LONGEST_GAP_S) / ahead_mm)
            swing_rad, kept = math.remainder(course_rad - last_rad, math.pi), math.exp(-levers)
            slip_rad = (last_rad - heading_rad) * kept + swing_rad * (1 - kept) / levers
        heading_rad = course_rad - (slip_rad if abs(slip_rad) < _WIDEST_SLIP_RAD else 0.0)
        self._last = fix.host_s, course_rad, heading_rad
        return replace(fix, course_deg=math.degrees(heading_rad) % 360)
