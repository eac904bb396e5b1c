"""How a camera is mounted, from the way that the ground flows through its picture."""

import math
from collections import deque

import numpy as np

from edgeweed.core.motion import Motion
from edgeweed.odometry.fusion.report import CameraFlaw
from edgeweed.odometry.sensors.step_tracker import CameraStep

_STRETCH_MM = 200.0
_MOVING_MM_S = 100.0
_BACKWARD_MM, _PROVEN_MM, _MOST_AGAINST_MM, _MOST_FOR_MM = -100.0, 1000.0, -10_000.0, 20_000.0
_MOST_ANGLE_RAD, _LONGEST_LEVER_MM = math.radians(15), 5000.0
_ANGLE_SD_RAD, _LEVER_SD_MM, _SWAY_MM = 0.03, 1000.0, 4.0
_FORGETTING = 1 - _STRETCH_MM / 500_000  # long enough to take in both ways along a slope
_LEVER_KNOWN_MM = 50.0
_CLEAR_TURN_RAD, _TURN_STRETCHES = math.radians(2.5), 5
_MIRRORED_VOTES, _MOST_VOTES = -2, 50


class MountingCheck:
    """The ground flows sideways by `angle_rad` of the travel, and by `lever_mm`, from the axle, times the turn."""

    def __init__(self, lever_mm: float, source_infers_direction: bool) -> None:
        self._infers_direction = source_infers_direction
        self._information = np.diag([_ANGLE_SD_RAD**-2, _LEVER_SD_MM**-2])
        self._prior = self._information.copy(), self._information @ (0.0, lever_mm)
        self._evidence = self._prior[1].copy()
        self._ahead_mm = self._left_mm = self._turn_rad = self._heading_rad = 0.0
        self._headings_rad: deque[tuple[float, float]] = deque(maxlen=_TURN_STRETCHES + 1)  # ours, and the source's
        self._forward_mm = 0.0  # the travel that says that the top of the picture is forward, less that against
        self._backward = self._turned = False
        self._turn_votes = self._source_epoch = 0
        self.angle_rad, self.lever_mm, self.side_slip_rad = 0.0, lever_mm, 0.0
        self.knows_angle = self.knows_lever = False

    @property
    def flaw(self) -> CameraFlaw | None:
        if self._turned or self._backward:
            return CameraFlaw.TURNED if self._turned else CameraFlaw.BACKWARD
        return CameraFlaw.MIRRORED if self._turn_votes <= _MIRRORED_VOTES else None

    @property
    def faces_forward(self) -> bool:
        """Whether that has been shown."""
        return self._forward_mm >= _PROVEN_MM

    def assume_forward(self) -> None:
        self._forward_mm, self._backward = max(0.0, self._forward_mm), False

    def add(self, step: CameraStep, source: Motion | None, source_epoch: int) -> None:
        """`step` is at the true scale."""
        if source and abs(source.speed_mm_s) > _MOVING_MM_S:
            self._weigh_direction(step.ahead_mm, source.speed_mm_s)
        self._ahead_mm, self._left_mm = self._ahead_mm + step.ahead_mm, self._left_mm + step.left_mm
        self._turn_rad += step.turn_rad
        if math.hypot(self._ahead_mm, self._left_mm) >= _STRETCH_MM:
            self._fit_sideways_flow()
            self._compare_turns(source, source_epoch)
            self._ahead_mm = self._left_mm = self._turn_rad = 0.0

    def _weigh_direction(self, ahead_mm: float, source_mm_s: float) -> None:
        """Many sources count reversing as forward, so only a robot that mostly goes backward shows a flaw."""
        if source_mm_s < 0:
            ahead_mm = max(0.0, ahead_mm) * (1 if self._infers_direction else -1)
        was_proven = self.faces_forward
        self._forward_mm = min(max(self._forward_mm + ahead_mm, _MOST_AGAINST_MM), _MOST_FOR_MM)
        if self.faces_forward and not was_proven:
            self._forward_mm = _MOST_FOR_MM
        self._backward = self._forward_mm < (0.0 if self._backward else _BACKWARD_MM)

    def _fit_sideways_flow(self) -> None:
        unexplained_mm = abs(self._left_mm) - _LONGEST_LEVER_MM * abs(self._turn_rad)
        if unexplained_mm > math.tan(_MOST_ANGLE_RAD) * abs(self._ahead_mm):
            self._turned = True
            return
        causes = np.array([self._ahead_mm, self._turn_rad]) / _SWAY_MM
        self._information += (1 - _FORGETTING) * (self._prior[0] - self._information) + np.outer(causes, causes)
        self._evidence += (1 - _FORGETTING) * (self._prior[1] - self._evidence) + causes * self._left_mm / _SWAY_MM
        covariance = np.linalg.inv(self._information)
        self.angle_rad, self.lever_mm = (covariance @ self._evidence).tolist()
        self.knows_angle, self.knows_lever = True, bool(covariance[1, 1] < _LEVER_KNOWN_MM**2)
        # A bend can hide a turned camera, so only a straight stretch clears it.
        self._turned &= abs(self._left_mm) > math.tan(_MOST_ANGLE_RAD) * abs(self._ahead_mm) / 2
        if abs(self._ahead_mm) > _STRETCH_MM / 2:
            self.side_slip_rad = (self._left_mm - self.lever_mm * self._turn_rad) / self._ahead_mm - self.angle_rad / 2

    def _compare_turns(self, source: Motion | None, source_epoch: int) -> None:
        self._heading_rad += self._turn_rad
        if source is None or source_epoch != self._source_epoch or self._ahead_mm < 0:
            self._source_epoch = source_epoch
            self._headings_rad.clear()
            return
        self._headings_rad.append((self._heading_rad, source.pose.heading_rad))
        ours_rad, theirs_rad = (
            last - first for first, last in zip(self._headings_rad[0], self._headings_rad[-1], strict=True)
        )
        if min(abs(ours_rad), abs(theirs_rad)) > _CLEAR_TURN_RAD:
            votes = self._turn_votes + (1 if ours_rad * theirs_rad > 0 else -1)
            self._turn_votes = min(max(votes, -_MOST_VOTES), _MOST_VOTES)
