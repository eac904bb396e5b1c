"""Distance and heading to a place on the ground."""

import bisect
from dataclasses import replace
from typing import NamedTuple

from edgeweed.core.motion import Motion, Pose

_HISTORY_S = 5.0


class Knot(NamedTuple):
    host_s: float
    travelled_mm: float
    heading_rad: float  # from any zero, which may change at a restart
    pose: Pose


class Path:
    """Arcs between the moments at which both were known."""

    def __init__(self, axle_ahead_mm: float) -> None:
        self.axle_ahead_mm = axle_ahead_mm
        self.knots: list[Knot] = []
        self._last = Knot(0.0, 0.0, 0.0, Pose(0.0))

    def restart(self) -> None:
        """Headings no longer join up. The robot is taken to have gone straight on meanwhile."""
        self.knots = []

    def add(self, host_s: float, travelled_mm: float, heading_rad: float) -> None:
        if host_s < self._last.host_s and self.knots:
            return
        self._last = Knot(host_s, travelled_mm, heading_rad, self.pose(host_s, travelled_mm, heading_rad))
        self.knots.append(self._last)
        del self.knots[: max(0, self.index(host_s - _HISTORY_S) - 1)]

    def pose(self, host_s: float, travelled_mm: float, heading_rad: float) -> Pose:
        knot = self.knots[max(0, self.index(host_s) - 1)] if self.knots else self._last
        turn_rad = heading_rad - knot.heading_rad if self.knots else 0.0
        return knot.pose.driven(travelled_mm - knot.travelled_mm, turn_rad, self.axle_ahead_mm)

    def place(self, motion: Motion, curvature_per_mm: float) -> Motion:
        """A motion along a straight line, put on this path. Past the last knot, the path keeps this curvature."""
        index, heading_rad = self.index(motion.host_s), 0.0
        if 0 < index < len(self.knots):
            before, after = self.knots[index - 1 : index + 1]
            share = (motion.host_s - before.host_s) / (after.host_s - before.host_s)
            heading_rad = before.heading_rad + share * (after.heading_rad - before.heading_rad)
        elif self.knots:
            knot = self.knots[max(0, index - 1)]
            heading_rad = knot.heading_rad + curvature_per_mm * (motion.travelled_mm - knot.travelled_mm)
        pose = self.pose(motion.host_s, motion.travelled_mm, heading_rad)
        return replace(motion, pose=pose, curvature_per_mm=curvature_per_mm, axle_ahead_mm=self.axle_ahead_mm)

    def index(self, host_s: float) -> int:
        """Of the first knot after that moment."""
        return bisect.bisect_right(self.knots, host_s, key=lambda knot: knot.host_s)
