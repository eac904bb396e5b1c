"""Motion and heading from an encoder on each wheel of one axle."""

from edgeweed.core.pose import Motion
from edgeweed.odometry.encoder import EncoderOdometer
from edgeweed.odometry.path import Path

_STILL_MM_S = 10.0


class TwoWheels:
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
        )

    def _both_at(self, host_s: float) -> tuple[Motion, Motion] | None:
        left, right = (wheel.motion_at(host_s) for wheel in self._wheels)
        return (left, right) if left and right else None

    def _travel_and_heading(self, left: Motion, right: Motion) -> tuple[float, float]:
        return (left.travelled_mm + right.travelled_mm) / 2, (right.travelled_mm - left.travelled_mm) / self._track_mm
