"""The path of the vehicle's middle, which the leader tells the followers.

Each follower finds its cameras' scale from this path. So the part that counts as measured has the speed source's own
distance, and the turn that the whole boom saw. Neither has the error of any one camera. Only the last fraction of a
second, which those have yet to cover, is by the leader's own picture.
"""

import math
from collections import deque
from dataclasses import replace

from edgeweed.boom.turn import TurnBias, TurnPool
from edgeweed.core.motion import Motion
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.fusion.report import RigReport
from edgeweed.odometry.fusion.trajectory import carried_on
from edgeweed.odometry.sensors.course import CourseOdometer, CourseReading

_STEP_S = 0.04
_LONGEST_WAIT_S = 1.5  # for a slow or late source
_OLDEST_S = 3.0
_COURSES_KEPT = 64
_CURVE_OVER_MM, _FEWEST_CURVE_STEPS, _MOST_CURVE_STEPS = 150.0, 2, 25


class VehiclePath:
    def __init__(self, source: Odometer, seen: Odometer) -> None:
        """Both are of the vehicle's middle line. `seen` follows the leader's own picture, where it can."""
        self._source, self._seen = source, seen
        self.turns, self._bias = TurnPool(), TurnBias()
        self.measured: Motion | None = None  # the newest that is no forecast
        self._epoch = seen.epoch
        self._pooled_rad = 0.0  # the cameras' heading at `measured`, with its false turn
        self._courses: deque[CourseReading] = deque(maxlen=_COURSES_KEPT)  # that are later than `measured`
        self._steps: deque[tuple[float, float]] = deque(maxlen=_MOST_CURVE_STEPS)  # the distance and turn of each
        self._last_course: CourseReading | None = None

    @property
    def doubt_per_mm(self) -> float | None:
        """A bound on the error of the measured curvature. None where no course checks it."""
        return self._bias.doubt_per_mm

    def follow(self, now_s: float, rig: RigReport) -> Motion | None:
        """Measure as much more as can be, and return the motion now."""
        if (now := self._seen.motion_at(now_s)) is None:
            return None
        late_s = rig.speed_late_s or 0.0
        course = self._source.reading if isinstance(self._source, CourseOdometer) else None
        if course and course is not self._last_course:
            self._last_course = course
            self._courses.append(course._replace(held_host_s=course.held_host_s - late_s))
        knot = self.measured
        if not (knot and self._epoch == self._seen.epoch and now_s - knot.host_s < _OLDEST_S):
            knot = self._start(now)
        if (then := self._seen.motion_at(knot.host_s)) is None:
            knot = then = self._start(now)
        while self._is_covered(end_s := knot.host_s + _STEP_S, now_s, late_s) and (end := self._seen.motion_at(end_s)):
            knot, then = self._step(knot, then, end, late_s, rig.source_gain), end
        self.measured = knot
        return replace(carried_on(knot, then, now, 1.0, 0.0), curvature_per_mm=self._curvature_per_mm(now))

    def _curvature_per_mm(self, seen: Motion) -> float:
        """The whole boom's is a moment older than one camera's, but it does not jump from frame to frame."""
        turn_rad = gone_mm = 0.0
        for steps, (step_mm, step_rad) in enumerate(reversed(self._steps), 1):
            turn_rad, gone_mm = turn_rad + step_rad, gone_mm + step_mm
            if abs(gone_mm) >= _CURVE_OVER_MM and steps >= _FEWEST_CURVE_STEPS:
                return turn_rad / gone_mm
        return seen.curvature_per_mm

    def _start(self, now: Motion) -> Motion:
        self._epoch = self._seen.epoch
        self._bias.lose()
        self._steps.clear()
        return replace(now, predicted_s=0.0)

    def _is_covered(self, host_s: float, now_s: float, late_s: float) -> bool:
        if host_s + late_s > now_s or not self.turns.has_reached(host_s, now_s):
            return False
        told = self._source.motion_at(host_s + late_s)
        return not (told and told.predicted_s) or now_s - host_s > _LONGEST_WAIT_S

    def _step(self, knot: Motion, seen_then: Motion, seen: Motion, late_s: float, gain: float) -> Motion:
        step_mm = seen_mm = seen.travelled_mm - seen_then.travelled_mm
        told_then, told = (self._source.motion_at(each.host_s + late_s) for each in (knot, seen))
        if told_then and told:  # the picture gives the direction, since many sources cannot
            step_mm = math.copysign(gain * (told.travelled_mm - told_then.travelled_mm), seen_mm)
        moved = carried_on(knot, seen_then, seen, 1.0, 0.0)
        pose = moved.pose.driven(step_mm - seen_mm, 0.0, 0.0)
        turn_rad, cameras = self.turns.between(knot.host_s, seen.host_s)
        self._bias.move(step_mm, cameras)
        self._pooled_rad += turn_rad
        while self._courses and (course := self._courses[0]).held_host_s <= seen.host_s:
            self._courses.popleft()
            if cameras and step_mm:
                pooled_rad = self._pooled_rad - turn_rad * (seen.host_s - course.held_host_s) / _STEP_S
                self._bias.compare(course.heading_rad - pooled_rad, course.sd_rad, turn_rad / step_mm)
        if cameras:
            pose = replace(pose, heading_rad=knot.pose.heading_rad + turn_rad + self._bias.per_mm * step_mm)
        self._steps.append((step_mm, pose.heading_rad - knot.pose.heading_rad))
        return replace(
            moved,
            pose=pose,
            travelled_mm=knot.travelled_mm + step_mm,
            predicted_s=0.0,
            speed_step_mm_s=told.speed_step_mm_s if told else 0.0,
        )
