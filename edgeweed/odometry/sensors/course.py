"""Heading from a GNSS receiver's course, laid over any source of distance."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from edgeweed.core.motion import Motion
from edgeweed.link.nmea import Fix
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.estimation.path import Path

_USUAL_NOISE_M_S = 0.03  # sideways, until the receiver's own is known
_SIGMAS = 3.5
_MEDIAN_IN_SIGMAS = 0.6745 * math.sqrt(20)  # of the third differences of white noise
_CURVE_OVER_MM, _CURVE_MM_A_RAD = 100.0, 15_000.0  # a noisier course needs a longer stretch to show a curve
_UNFOLLOWED_RAD = math.radians(10)
_TIGHTEST_RADIUS_M = 0.5  # a course that swings faster than on this circle is not the vehicle's
_SWING_WATCH_S, _LONGEST_SWING_S = 2.0, 5.0
_SETTLED_FIXES, _SETTLED_RAD = 6, math.radians(0.5)
_SILENT = "no course from the receiver on [odometry] heading_port; check its cable, heading_baud and rate"


class CourseReading(NamedTuple):
    """As the receiver gave it, with all its noise."""

    held_host_s: float
    heading_rad: float  # to the left; it may be half a turn out
    sd_rad: float


class CourseOdometer:
    """An `Odometer`. The heading follows the course only beyond its noise, so that a straight run stays straight."""

    def __init__(
        self, base: Odometer, min_speed_m_s: float, latency_s: float, axle_ahead_mm: float, expiry_s: float
    ) -> None:
        self._expiry_s = expiry_s
        self._base, self._min_speed_m_s, self._latency_s = base, min_speed_m_s, latency_s
        self._path = Path(axle_ahead_mm)
        self._courses_rad: deque[float] = deque(maxlen=4)  # of the last fixes in a row, without wraps
        self._jerks_m_s: deque[float] = deque(maxlen=51)
        self._heard_host_s, self._curvature_per_mm = -math.inf, 0.0
        self.reading: CourseReading | None = None  # the last that was followed
        self._base_epoch, self._breaks = base.epoch, 0
        self._lately: deque[tuple[float, float]] = deque(maxlen=_SETTLED_FIXES)  # host_s and course_rad, since a stop
        self._set_off_host_s = self._swings_until_host_s = -math.inf

    @property
    def epoch(self) -> int:
        return self._base.epoch + self._breaks

    @property
    def curvature_per_mm(self) -> float:
        return self._curvature_per_mm

    def add(self, fix: Fix) -> None:
        """After the base has had its own readings."""
        if fix.speed_m_s is None:
            return
        silent_s, self._heard_host_s = fix.host_s - self._heard_host_s, fix.host_s
        if silent_s > self._expiry_s or self._base.epoch != self._base_epoch:
            self._restart(silent_s > self._expiry_s)
        motion = self._base.motion_at(fix.host_s - self._latency_s)
        course_rad = self._settled_course_rad(fix.host_s, fix.speed_m_s, fix.course_deg)
        if motion and motion.speed_mm_s and course_rad is not None:
            self._follow(motion, course_rad, fix.speed_m_s)
        else:
            self._courses_rad.clear()
            if fix.speed_m_s >= self._min_speed_m_s:  # it gives no course, so the path is taken to be straight
                self._curvature_per_mm = 0.0

    def trouble(self, now_s: float) -> str | None:
        return self._base.trouble(now_s) or (_SILENT if now_s - self._heard_host_s > self._expiry_s else None)

    def assume_forward(self) -> None:
        self._base.assume_forward()

    def motion_at(self, host_s: float) -> Motion | None:
        if (motion := self._base.motion_at(host_s)) is None:
            return None
        return self._path.place(motion, self._curvature_per_mm)

    def _settled_course_rad(self, host_s: float, speed_m_s: float, course_deg: float | None) -> float | None:
        """None while there is none to follow. A smoothed one swings slowly round after a change of direction."""
        lately = self._lately
        if speed_m_s < self._min_speed_m_s:
            lately.clear()
            self._set_off_host_s = host_s
        if speed_m_s < self._min_speed_m_s or course_deg is None:
            return None
        course_rad, noise_rad = -math.radians(course_deg), 2 * self._band_rad(speed_m_s)
        swings = [(host_s - at_s, abs(math.remainder(course_rad - old_rad, math.pi))) for at_s, old_rad in lately]
        lately.append((host_s, course_rad))
        if host_s < self._swings_until_host_s:
            if len(swings) < _SETTLED_FIXES or max(rad for _, rad in swings) > _SETTLED_RAD + noise_rad:
                return None
            self._swings_until_host_s = -math.inf
        elif host_s - self._set_off_host_s < _SWING_WATCH_S and any(
            rad > noise_rad + speed_m_s * ago_s / _TIGHTEST_RADIUS_M for ago_s, rad in swings
        ):
            self._swings_until_host_s = host_s + _LONGEST_SWING_S
            self._restart(True)
            return None
        return course_rad

    def _band_rad(self, speed_m_s: float) -> float:
        jerks = self._jerks_m_s
        noise_m_s = statistics.median(jerks) / _MEDIAN_IN_SIGMAS if len(jerks) > 4 else _USUAL_NOISE_M_S
        return _SIGMAS * noise_m_s / speed_m_s

    def _follow(self, motion: Motion, course_rad: float, speed_m_s: float) -> None:
        knots, courses = self._path.knots, self._courses_rad
        heading_rad = knots[-1].heading_rad if knots else course_rad
        # In reverse, some receivers give the way of travel and others the heading. The two are half a turn apart.
        course_rad = heading_rad + math.remainder(course_rad - heading_rad, math.pi)
        band_rad = self._band_rad(speed_m_s)
        if not courses and abs(course_rad - heading_rad) > _UNFOLLOWED_RAD + band_rad:
            self._restart(True)  # it turned while it was too slow to show a course
            heading_rad = course_rad
        courses.append(course_rad)
        self.reading = CourseReading(motion.host_s, course_rad, band_rad / _SIGMAS)
        if len(courses) == 4:
            self._jerks_m_s.append(abs(courses[3] - 3 * courses[2] + 3 * courses[1] - courses[0]) * speed_m_s)
        heading_rad = min(max(heading_rad, course_rad - band_rad), course_rad + band_rad)
        self._path.add(motion.host_s, motion.travelled_mm, heading_rad)
        over_mm = _CURVE_OVER_MM + _CURVE_MM_A_RAD * band_rad
        far = (knot for knot in reversed(self._path.knots) if abs(motion.travelled_mm - knot.travelled_mm) >= over_mm)
        if since := next(far, None):
            self._curvature_per_mm = (heading_rad - since.heading_rad) / (motion.travelled_mm - since.travelled_mm)

    def _restart(self, is_break: bool) -> None:
        self._breaks += is_break
        self._base_epoch, self._curvature_per_mm = self._base.epoch, 0.0
        self._courses_rad.clear()
        self._path.restart()
