"""Where a frame belongs on the ground, and how sure that is."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from edgeweed.core.motion import Motion


class ErrorBound(NamedTuple):
    """How far from its planned ground a shot may land."""

    early_mm: float = 0.0
    late_mm: float = 0.0
    across_mm: float = 0.0

    @property
    def size_mm(self) -> float:
        return self.early_mm + self.late_mm + 2 * self.across_mm

    def farther(self, times: float) -> "ErrorBound":
        """For a tool that is so many times as far from the camera. A delay, which errs one way, does not grow."""
        more_mm = min(self.early_mm, self.late_mm) * math.sqrt(times**2 - 1)
        return ErrorBound(math.hypot(self.early_mm, more_mm), math.hypot(self.late_mm, more_mm), self.across_mm * times)

    def growth(self, buffer_mm: float) -> "ErrorBound":
        """What the crop buffer grows by. It allows for other errors than these, so the two add as squares."""
        return ErrorBound(*(math.hypot(buffer_mm, mm) - buffer_mm for mm in self))


EXACT = ErrorBound()


@dataclass(frozen=True)
class Placement:
    motion: Motion | None  # at the frame's true exposure; None keeps it off the map
    scale: float = 1.0  # the true width of the view over the stated one
    turn_rad: float = 0.0  # of the camera on its mount, to the left
    bound: ErrorBound = EXACT
