"""The ground in the tool's path, lane by lane."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from edgeweed.core.gate import ClosedFor, Closure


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
    closed: Mapping[ClosedFor, np.ndarray] = field(default_factory=dict)  # by the gates, the gravest reason first
    weed_middles_mm: Mapping[int, Sequence[float]] = field(default_factory=dict)  # by lane, where a rate is held

    @property
    def free(self) -> np.ndarray:
        """The ground that the tool may work."""
        barred = self.near_crop | self.unseen | self.treated
        for marks in self.closed.values():
            barred |= marks
        return ~barred

    def at_mm(self, row: int) -> float:
        return (self.first_row + row) * self.step_mm

    def row_at(self, travelled_mm: float) -> int:
        return min(math.floor(travelled_mm / self.step_mm) - self.first_row, len(self.weed) - 1)

    def closing(self, closures: Sequence[Closure]) -> "LaneLookahead":
        """With every row that these touch marked as closed."""
        closed: dict[ClosedFor, np.ndarray] = {}
        low_mm, high_mm, step_mm = self.at_mm(0), self.at_mm(len(self.weed)), self.step_mm
        for why, first_lane, last_lane, start_mm, end_mm in closures:
            if start_mm < high_mm and end_mm > low_mm:
                if why not in closed:
                    closed[why] = np.zeros_like(self.weed)
                first = math.floor((start_mm - low_mm) / step_mm) if start_mm > low_mm else 0
                after = math.ceil((end_mm - low_mm) / step_mm) if end_mm < high_mm else None
                closed[why][first:after, first_lane : last_lane + 1] = True
        return replace(self, closed={why: closed[why] for why in _GRAVEST_FIRST if why in closed}) if closed else self

    def with_unseen_as_weed(self) -> "LaneLookahead":
        """For a tool that sprays what it cannot see."""
        return replace(self, weed=self.weed | self.unseen, unseen=np.zeros_like(self.unseen))


_GRAVEST_FIRST = get_args(ClosedFor)
