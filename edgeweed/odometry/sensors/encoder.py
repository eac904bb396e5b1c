"""Motion from a wheel encoder's count, and heading too where each wheel of an axle has one."""

from edgeweed.core.motion import Motion
from edgeweed.odometry.estimation.measured import MeasuredOdometer
from edgeweed.odometry.estimation.path import Path
from edgeweed.odometry.estimation.rate import DEFAULT_TOLERANCE, Tolerance

_WRAP = 1 << 32
_STILL_MM_S = 10.0
_JITTER_S = 0.01  # of a report's time


def counts_between(earlier: int, later: int) -> int:
    """The board's count wraps at 32 bits."""
    return (later - earlier + _WRAP // 2) % _WRAP - _WRAP // 2


class EncoderOdometer(MeasuredOdometer):
    name = "the encoder"
    silence = "no encoder counts from the board; check its cable, and that it runs the edgeweed firmware"

    def __init__(self, counts_per_m: float, tolerance: Tolerance = DEFAULT_TOLERANCE) -> None:
        """`counts_per_m` is negative for an encoder that counts down going forward."""
        super().__init__(tolerance)
        self._mm_per_count = 1000 / counts_per_m
        self._count = 0

    def add(self, host_s: float, count: int) -> None:
        counts = counts_between(self._count, count)
        if self._add_step(host_s, counts * self._mm_per_count, abs(self._mm_per_count), _JITTER_S):
            self._count = count


class TwoWheelOdometer:
    """An `Odometer`."""

    def __init__(self, left: EncoderOdometer, right: EncoderOdometer, track_mm: float, axle_ahead_mm: float) -> None:
        self._wheels, self._track_mm, self._path = (left, right), track_mm, Path(axle_ahead_mm)
        self.epoch = 0

    def add(self, host_s: float, count: int, wheel: int) -> None:
        """`wheel` is 0 for the left."""
        self._wheels[wheel].add(host_s, count)
        if (epoch := sum(each.epoch for each in self._wheels)) != self.epoch:
            self.epoch = epoch
            self._path.restart()
        if both := self._both_at(host_s):
            self._path.add(host_s, *self._travel_and_heading(*both))

    def trouble(self, now_s: float) -> str | None:
        right = self._wheels[1].trouble(now_s)
        return self._wheels[0].trouble(now_s) or (right and f"right wheel: {right}")

    def motion_at(self, host_s: float) -> Motion | None:
        if not (both := self._both_at(host_s)):
            return None
        left, right = both
        travelled_mm, heading_rad = self._travel_and_heading(left, right)
        speed_mm_s, yaw_rad_s = (
            (left.speed_mm_s + right.speed_mm_s) / 2,
            (right.speed_mm_s - left.speed_mm_s) / self._track_mm,
        )
        return Motion(
            host_s,
            self._path.pose(host_s, travelled_mm, heading_rad),
            travelled_mm,
            speed_mm_s,
            (left.accel_mm_s2 + right.accel_mm_s2) / 2,
            yaw_rad_s / speed_mm_s if abs(speed_mm_s) > _STILL_MM_S else 0.0,
            self._path.axle_ahead_mm,
            max(left.predicted_s, right.predicted_s),
        )

    def assume_forward(self) -> None:
        """The counts have a sign."""

    def _both_at(self, host_s: float) -> tuple[Motion, Motion] | None:
        left, right = (wheel.motion_at(host_s) for wheel in self._wheels)
        return (left, right) if left and right else None

    def _travel_and_heading(self, left: Motion, right: Motion) -> tuple[float, float]:
        return (left.travelled_mm + right.travelled_mm) / 2, (right.travelled_mm - left.travelled_mm) / self._track_mm
