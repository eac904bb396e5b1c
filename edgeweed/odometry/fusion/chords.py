"""Hold the path against a receiver's positions, which are not rounded as its speed may be."""

import math

from edgeweed.core.motion import Motion
from edgeweed.link.nmea import Position
from edgeweed.odometry.sensors.direction import chord_between_mm

_LENGTH_MM = 4000.0
_DRIFT_MM = 100.0  # a standard deviation, of a plain receiver's position over the seconds that a chord takes
_STRAIGHT_RAD, _MOST_ERROR = 0.1, 0.1
SD = _DRIFT_MM / _LENGTH_MM


class ChordCheck:
    def __init__(self) -> None:
        self._start: tuple[Position, Motion, int] | None = None

    def add(self, position: Position, motion: Motion, epoch: int) -> float | None:
        """After each straight stretch, the logarithm of its length by the positions over its length on the path."""
        if self._start is None or self._start[2] != epoch:
            self._start = position, motion, epoch
        first, then, _ = self._start
        if (path_mm := motion.pose.distance_mm(then.pose)) < _LENGTH_MM:
            return None
        self._start, ratio = (position, motion, epoch), abs(chord_between_mm(first, position)) / path_mm
        is_straight = abs(motion.pose.heading_rad - then.pose.heading_rad) < _STRAIGHT_RAD
        return math.log(ratio) if is_straight and abs(ratio - 1) < _MOST_ERROR else None  # or the position has jumped
