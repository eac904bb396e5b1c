"""The motion of one section of a wide boom: the vehicle's, as the leader tells it, and moved out to the side."""

import math
from dataclasses import replace

from edgeweed.core.motion import Motion, Pose
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.fusion.trajectory import Trajectory

_EXPIRY_S = 0.25
_LEAST_FORECAST_S = 0.001  # so that the self-check waits for what was measured
_LEAST_PACE = 0.02  # of the vehicle's; a section at the very centre of a turn would have no curvature to state
_SILENT = "the leader is not heard; check that it runs, the cable, and [boom] address and key"


def beside(motion: Motion, left_mm: float) -> Motion:
    """That of a tool which is fixed so far to the left. It goes slower on the inside of a turn, or even backward."""
    pose, pace = motion.pose, 1 - motion.curvature_per_mm * left_mm
    heading_rad = pose.heading_rad
    return replace(
        motion,
        pose=Pose(
            pose.x_mm - left_mm * math.sin(heading_rad), pose.y_mm + left_mm * math.cos(heading_rad), heading_rad
        ),
        travelled_mm=motion.travelled_mm - left_mm * heading_rad,
        speed_mm_s=motion.speed_mm_s * pace,
        accel_mm_s2=motion.accel_mm_s2 * pace,
        curvature_per_mm=motion.curvature_per_mm / math.copysign(max(abs(pace), _LEAST_PACE), pace),
    )


class SectionOdometer:
    """An `Odometer` for a tool that is `left_mm` from the line that `vehicle` follows."""

    def __init__(self, vehicle: Odometer, left_mm: float) -> None:
        self.vehicle, self.left_mm = vehicle, left_mm

    @property
    def epoch(self) -> int:
        return self.vehicle.epoch

    def trouble(self, now_s: float) -> str | None:
        return self.vehicle.trouble(now_s)

    def motion_at(self, host_s: float) -> Motion | None:
        return (motion := self.vehicle.motion_at(host_s)) and beside(motion, self.left_mm)

    def assume_forward(self) -> None:
        self.vehicle.assume_forward()


class LeaderOdometer:
    """An `Odometer` of the motions that the leader has sent. Each is whole, so one that is lost costs no distance."""

    def __init__(self) -> None:
        self.epoch = 0
        self._newest: Motion | None = None
        self._path, self._trouble = Trajectory(), _SILENT

    def add(self, newest: Motion, measured: Motion | None) -> None:
        """In order, and by this computer's clock. The first is a forecast, and the second is from a moment before."""
        if self.age_s(newest.host_s) > _EXPIRY_S:
            self.lose()
        self._newest, self._trouble = newest, _SILENT
        if measured:
            self._path.add(measured)

    def lose(self, why: str = _SILENT) -> None:
        """What comes next does not join up with what came before."""
        self.epoch += self._newest is not None
        self._newest, self._path, self._trouble = None, Trajectory(), why

    def age_s(self, host_s: float) -> float:
        """Of the newest motion."""
        return host_s - self._newest.host_s if self._newest else math.inf

    def trouble(self, now_s: float) -> str | None:
        return self._trouble if self.motion_at(now_s) is None else None

    def motion_at(self, host_s: float) -> Motion | None:
        last, age_s, knots = self._newest, self.age_s(host_s), self._path.knots
        if last is None or age_s > _EXPIRY_S or not (knots or age_s > -_EXPIRY_S):
            return None
        if knots and host_s < knots[-1].host_s:
            return self._path.between(host_s)
        travelled_mm = last.travelled_mm + last.advance_mm(age_s)
        speed_mm_s = last.speed_mm_s + last.accel_mm_s2 * age_s
        return replace(
            last,
            host_s=host_s,
            pose=last.pose_at(travelled_mm),
            travelled_mm=travelled_mm,
            speed_mm_s=speed_mm_s if speed_mm_s * last.speed_mm_s >= 0 else 0.0,
            predicted_s=max(last.predicted_s + age_s, _LEAST_FORECAST_S),
        )

    def assume_forward(self) -> None:
        """The leader's own source takes the operator's word."""
