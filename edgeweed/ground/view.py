"""The patch of ground that a camera sees."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class View:
    """A camera that looks straight down, with the top of its image forward. Distances are from the tool's middle."""

    width_mm: float
    length_mm: float
    ahead_mm: float
    left_mm: float = 0.0

    @property
    def far_mm(self) -> float:
        return self.ahead_mm + self.length_mm / 2

    @property
    def reach_mm(self) -> float:
        """The distance to the farthest corner."""
        return math.hypot(self.far_mm, abs(self.left_mm) + self.width_mm / 2)

    def robot_from_raster(self, rows: int, columns: int) -> np.ndarray:
        """The 3x3 matrix from (column, row, 1) to (ahead_mm, left_mm, 1). Whole numbers are pixel centres."""
        across_mm, along_mm = self.width_mm / columns, self.length_mm / rows
        return np.array(
            [
                [0.0, -along_mm, self.far_mm - along_mm / 2],
                [-across_mm, 0.0, self.left_mm + (self.width_mm - across_mm) / 2],
                [0.0, 0.0, 1.0],
            ]
        )
