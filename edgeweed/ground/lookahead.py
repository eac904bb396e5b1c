"""The ground in the tool's path, lane by lane."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LaneLookahead:
    """Boolean arrays of [row, lane]. Row r passes the tool as the distance travelled is (first_row + r) * step_mm."""

    first_row: int
    step_mm: float
    weed: np.ndarray
    near_crop: np.ndarray
    unseen: np.ndarray
    treated: np.ndarray  # before the robot reversed
    pace: np.ndarray  # for each lane, the ground that it covers for each millimetre travelled: under 1 inside a turn

    def at_mm(self, row: int) -> float:
        return (self.first_row + row) * self.step_mm
