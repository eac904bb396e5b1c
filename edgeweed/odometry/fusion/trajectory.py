"""The tool's path over the ground: knots where the picture was followed, and the speed source from the last of them."""

import bisect
import cmath
import math
from dataclasses import replace

from edgeweed.core.motion import Motion, Pose
from edgeweed.odometry.fusion.camera_track import ToolStep

_HISTORY_S = 5.0
_CURVE_OVER_MM, _STRAIGHT_PER_MM = 150.0, 1 / 150_000
_MOST_KNOTS_A_CURVE = 64


class Trajectory:
    def __init__(self) -> None:
        self.knots: list[Motion] = []
        self._curvature_per_mm = 0.0

    def add(self, knot: Motion) -> None:
        """It takes the place of any that are as late."""
        del self.knots[self._index(knot.host_s - 1e-9) :]
        self.knots.append(knot)
        if self.knots[0].host_s < knot.host_s - 2 * _HISTORY_S:
            del self.knots[: self._index(knot.host_s - _HISTORY_S) - 1]

    def advance(self, host_s: float, step: ToolStep, gain: float) -> Motion:
        """The place and the curvature after a step from the last knot. Its other members are still that knot's."""
        last = self.knots[-1]
        moved_mm = cmath.rect(gain, last.pose.heading_rad + step.turn_rad / 2) * complex(step.ahead_mm, step.left_mm)
        pose = Pose(
            last.pose.x_mm + moved_mm.real, last.pose.y_mm + moved_mm.imag, last.pose.heading_rad + step.turn_rad
        )
        travelled_mm = last.travelled_mm + gain * step.ahead_mm
        for knot in self.knots[: -_MOST_KNOTS_A_CURVE - 1 : -1]:
            if abs(gone_mm := travelled_mm - knot.travelled_mm) >= _CURVE_OVER_MM:
                curvature = (pose.heading_rad - knot.pose.heading_rad) / gone_mm
                self._curvature_per_mm = curvature if abs(curvature) > _STRAIGHT_PER_MM else 0.0
                break
        return Motion(host_s, pose, travelled_mm, last.speed_mm_s, 0.0, self._curvature_per_mm, last.axle_ahead_mm)

    def between(self, host_s: float) -> Motion | None:
        """For a moment before the last knot. None before the first."""
        if not (index := self._index(host_s)):
            return None
        before, after = self.knots[index - 1 : index + 1]
        share = (host_s - before.host_s) / (after.host_s - before.host_s)
        ends = zip(vars(before.pose).values(), vars(after.pose).values(), strict=True)
        pose = Pose(*(first + share * (last - first) for first, last in ends))
        travelled_mm = before.travelled_mm + share * (after.travelled_mm - before.travelled_mm)
        return replace(after, host_s=host_s, pose=pose, travelled_mm=travelled_mm)

    def _index(self, host_s: float) -> int:
        return bisect.bisect_right(self.knots, host_s, key=lambda knot: knot.host_s)


def carried_on(knot: Motion, source_then: Motion, source: Motion, gain: float, late_s: float) -> Motion:
    """From a knot, by what a speed source that is `late_s` behind has told since."""
    then, now = source_then.pose, source.pose
    turn_rad = knot.pose.heading_rad - then.heading_rad
    moved_mm = cmath.rect(gain, turn_rad) * complex(now.x_mm - then.x_mm, now.y_mm - then.y_mm)
    unheard_mm = gain * late_s * (source.speed_mm_s - source_then.speed_mm_s)
    moved_mm += cmath.rect(unheard_mm, now.heading_rad + turn_rad)
    speed_mm_s = source.speed_mm_s + math.copysign(
        min(abs(late_s * source.accel_mm_s2), abs(source.speed_mm_s) / 2), source.accel_mm_s2
    )
    return replace(
        source,
        pose=Pose(knot.pose.x_mm + moved_mm.real, knot.pose.y_mm + moved_mm.imag, now.heading_rad + turn_rad),
        travelled_mm=knot.travelled_mm + gain * (source.travelled_mm - source_then.travelled_mm) + unheard_mm,
        speed_mm_s=gain * speed_mm_s,
    )
