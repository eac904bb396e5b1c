"""The seam between the control step and a source of motion, and the simplest such source."""

from typing import Protocol

from edgeweed.core.motion import Motion, Pose


class Odometer(Protocol):
    @property
    def epoch(self) -> int:
        """It changes when earlier poses no longer join up with later ones."""

    def trouble(self, now_s: float) -> str | None:
        """Why the motion is not known now, if it is not."""

    def motion_at(self, host_s: float) -> Motion | None:
        """None where that moment is not covered."""

    def assume_forward(self) -> None:
        """Take the operator's word that the next movement is forward. A sensor that knows better ignores it."""


class FixedOdometer:
    epoch = 0

    def __init__(self, speed_m_s: float, start_host_s: float) -> None:
        self._speed_mm_s, self._start_host_s = speed_m_s * 1000, start_host_s

    def trouble(self, now_s: float) -> str | None:
        return None

    def assume_forward(self) -> None:
        """It never reverses."""

    def motion_at(self, host_s: float) -> Motion:
        travelled_mm = self._speed_mm_s * (host_s - self._start_host_s)
        return Motion(host_s, Pose(travelled_mm), travelled_mm, self._speed_mm_s)
