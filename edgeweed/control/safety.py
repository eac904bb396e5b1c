"""Whether the tool may fire."""

import math
from collections.abc import Callable

BLIND_LIMIT_MM = 3000.0
HUNG_AFTER_S = 5.0
BAD_OUTPUTS_FOR_S = 1.0


class Safety:
    """Arming waits for healthy inputs. A fault disarms, and keeps its first reason until arming is asked for again."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self.wanted = False
        self.armed = False
        self.fault: str | None = None

    def request_arm(self) -> None:
        self.wanted, self.fault = True, None

    def disarm(self) -> None:
        if self.armed:
            self._tell("disarmed")
        self.wanted = self.armed = False

    def latch(self, reason: str) -> None:
        self.wanted = self.armed = False
        if self.fault is None:
            self.fault = reason
            self._tell(f"FAULT, disarmed: {reason}")

    def update(self, inputs_healthy: bool) -> None:
        if self.wanted and inputs_healthy and not self.armed:
            self.armed = True
            self._tell("armed")


class CropWatch:
    """In `indirect` mode a detector that finds no crop would make all the crop a weed."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.crop_seen, self._blind_mm, self._farthest_mm = False, 0.0, math.inf

    def is_blind(self, has_crop: bool, travelled_mm: float, view_length_mm: float) -> bool:
        """Take one frame's result. True once the camera has seen the limit's length of new ground without crop."""
        self.crop_seen |= has_crop
        if has_crop or math.isinf(self._farthest_mm):
            self._blind_mm, self._farthest_mm = 0.0, travelled_mm
        elif travelled_mm > self._farthest_mm:
            self._blind_mm += min(travelled_mm - self._farthest_mm, view_length_mm)
            self._farthest_mm = travelled_mm
        return self._blind_mm >= BLIND_LIMIT_MM
