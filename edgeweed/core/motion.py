"""Where the robot is."""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Pose:
    """The middle of the tool, on the ground. At heading 0, x is forward and y is left."""

    x_mm: float
    y_mm: float = 0.0
    heading_rad: float = 0.0

    def ground_from_robot(self) -> np.ndarray:
        """The 3x3 matrix that takes (ahead_mm, left_mm, 1) to (x_mm, y_mm, 1)."""
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return np.array([[cos, -sin, self.x_mm], [sin, cos, self.y_mm], [0.0, 0.0, 1.0]])

    def distance_mm(self, other: "Pose") -> float:
        return math.hypot(other.x_mm - self.x_mm, other.y_mm - self.y_mm)

    def driven(self, distance_mm: float, turn_rad: float, axle_ahead_mm: float) -> "Pose":
        """The pose after the axle's middle has gone along an arc."""
        before, middle, after = self.heading_rad, self.heading_rad + turn_rad / 2, self.heading_rad + turn_rad
        chord_mm = distance_mm * math.sin(turn_rad / 2) / (turn_rad / 2) if abs(turn_rad) > 1e-9 else distance_mm
        return Pose(
            self.x_mm + chord_mm * math.cos(middle) + axle_ahead_mm * (math.cos(before) - math.cos(after)),
            self.y_mm + chord_mm * math.sin(middle) + axle_ahead_mm * (math.sin(before) - math.sin(after)),
            after,
        )


@dataclass(frozen=True)
class Motion:
    """The pose at one instant, and enough to predict the next fraction of a second."""

    host_s: float
    pose: Pose
    travelled_mm: float  # along the track; it falls in reverse
    speed_mm_s: float
    accel_mm_s2: float = 0.0
    curvature_per_mm: float = 0.0  # one over the turn's radius; positive to the left
    axle_ahead_mm: float = 0.0  # from the tool to the axle that does not steer, whose travel and speed these are
    predicted_s: float = 0.0  # how long after the last reading this is
    speed_step_mm_s: float = 0.0  # of a source that rounds its speeds coarsely

    def pose_at(self, travelled_mm: float) -> Pose:
        """Where the tool is at that distance, if the turn stays as it is."""
        gap_mm = travelled_mm - self.travelled_mm
        return self.pose.driven(gap_mm, gap_mm * self.curvature_per_mm, self.axle_ahead_mm)

    def behind(self, behind_mm: float) -> "Motion":
        """That of a tool which is fixed so far behind this one. The travel is the axle's, and so is the same."""
        if not behind_mm:
            return self
        pose = self.pose.driven(-behind_mm, 0.0, 0.0)
        return replace(self, pose=pose, axle_ahead_mm=self.axle_ahead_mm + behind_mm)

    def advance_mm(self, after_s: float) -> float:
        """The distance covered in `after_s`. Braking ends in a stop, not in reversing."""
        if self.speed_mm_s * self.accel_mm_s2 < 0:
            after_s = min(after_s, -self.speed_mm_s / self.accel_mm_s2)
        return (self.speed_mm_s + self.accel_mm_s2 * after_s / 2) * after_s

    def reaches_host_s(self, travelled_mm: float) -> float:
        """When a robot that is moving forward gets to `travelled_mm`: infinity if it stops short."""
        gap_mm = travelled_mm - self.travelled_mm
        if gap_mm <= 0:
            return self.host_s + gap_mm / self.speed_mm_s
        speed_there_squared = self.speed_mm_s**2 + 2 * self.accel_mm_s2 * gap_mm
        if speed_there_squared < 0:
            return math.inf
        return self.host_s + 2 * gap_mm / (self.speed_mm_s + math.sqrt(speed_there_squared))
