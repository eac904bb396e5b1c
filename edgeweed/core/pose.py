"""Where the robot is."""

import math
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Motion:
    """The pose at one instant, and enough to predict the next fraction of a second."""

    host_s: float
    pose: Pose
    travelled_mm: float  # along the track; it falls in reverse
    speed_mm_s: float
    accel_mm_s2: float = 0.0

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
