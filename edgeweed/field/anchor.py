"""Tie the odometer's ground to the field's plane, and bound the error of that tie. It is pure.

Places are complex numbers in millimetres. The antenna's place comes from the fix that bounds it best, carried on by the
odometer. The heading comes from chords: the line between two fixes, set against the same line on the odometer's path.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from edgeweed.core.motion import Motion, Pose

JUMP_DOUBT_S = 30.0
JITTER_S = 0.03  # of a fix's stamp
# What the odometer may miss. These are assumptions: a tenth of the distance, and a bend of 5 m radius that it does not
# notice until the heading is out by `_LAG_RAD`, after which the heading drifts more slowly.
_SCALE_ERROR, _CREEP_MM_S = 0.1, 10.0
UNNOTICED_PER_MM, _LAG_RAD, _DRIFT_PER_MM = 0.0002, 0.35, 0.000005
_USUAL_DRIFT_PER_MM = 0.00001  # the likeliest heading is chosen by this, and never its bound
_SIDE_SLIP_RAD = 0.05
_MM_A_RAD = 1000.0  # a turn adds to the error as this much travel does
_CHORD_IN_ERRORS, _LONGEST_WAIT_MM = 8.0, 5000.0
_SWAY_MM = 100.0  # of an antenna on a mast, from one fix to the next
_JUMP_SETTLES_S = 1.0
_FIXES_KEPT, _CLOSEST_MM = 256, 100.0


class Tie(NamedTuple):
    """One fix, in both frames."""

    host_s: float
    odometry: complex
    plane: complex
    error_mm: float
    path_mm: float  # it grows in reverse and in turns too


class Location(NamedTuple):
    antenna: complex  # on the plane
    forward: complex  # a unit vector
    error_mm: float  # of the antenna's place
    heading_error_rad: float


class Anchor:
    def __init__(self, antenna_mm: complex) -> None:
        """`antenna_mm` is ahead, plus i times left, of the pose that the odometer gives."""
        self._antenna_mm = antenna_mm
        self._ties = np.empty((_FIXES_KEPT, len(Tie._fields)), complex)  # the oldest is written over
        self._jump = 0.0, -math.inf  # the size of the last that was accepted, and until when it widens the error
        self.restart()

    def restart(self) -> None:
        """Earlier poses no longer join up with later ones."""
        self._count = 0  # of the ties that were kept
        self._kept: Tie | None = None  # the last of them
        self._best: Tie | None = None
        self._last = 0j, 0.0, 0.0  # at the last fix: the antenna by the odometer, the heading and the path
        self._turn: complex | None = None  # from the odometer's directions to the plane's
        self._turn_error_rad, self._turn_cost, self._turn_path_mm = math.pi, math.inf, 0.0
        self.suspect: tuple[float, float] | None = None  # a jump that may yet be taken back: when, and its size

    @property
    def knows_heading(self) -> bool:
        return self._turn is not None

    def add(self, host_s: float, plane: complex, error_mm: float, then: Motion) -> None:
        """A fix, with the motion at the moment when it was true."""
        odometry = _antenna(then.pose, self._antenna_mm)
        tie = Tie(host_s, odometry, plane, error_mm, self._path_mm(odometry, then.pose) if self._best else 0.0)
        self._last = odometry, then.pose.heading_rad, tie.path_mm
        if self._best and not self._joins(tie, then):
            return
        if self._best is None or error_mm <= self._carried(host_s, odometry, tie.path_mm)[1]:
            self._best = tie
        self._find_heading(tie)
        last = self._kept
        if not last or error_mm < last.error_mm / 2 or abs(odometry - last.odometry) >= max(_CLOSEST_MM, error_mm / 2):
            self._ties[self._count % _FIXES_KEPT] = self._kept = tie
            self._count += 1

    def locate(self, motion: Motion, antenna_mm: complex) -> Location | None:
        """`antenna_mm` is from the pose of `motion`, which may be any tool's. None until a chord shows the heading."""
        if self._turn is None:
            return None
        odometry = _antenna(motion.pose, antenna_mm)
        path_mm = self._path_mm(odometry, motion.pose)
        antenna, error_mm = self._carried(motion.host_s, odometry, path_mm)
        forward = self._turn * cmath.rect(1, motion.pose.heading_rad)
        return Location(antenna, forward, error_mm + self.jump_mm(motion.host_s), self._heading_error_rad(path_mm))

    def jump_mm(self, now_s: float) -> float:
        """Either side of a jump may have been the true one."""
        return self._jump[0] if now_s < self._jump[1] else 0.0

    def _path_mm(self, odometry: complex, pose: Pose) -> float:
        place, heading_rad, path_mm = self._last
        return (
            path_mm + abs(odometry - place) + _MM_A_RAD * abs(math.remainder(pose.heading_rad - heading_rad, math.tau))
        )

    def _heading_error_rad(self, path_mm: float) -> float:
        return min(math.pi, self._turn_error_rad + _SIDE_SLIP_RAD + UNNOTICED_PER_MM * (path_mm - self._turn_path_mm))

    def _carried(self, host_s: float, odometry: complex, path_mm: float) -> tuple[complex, float]:
        """The antenna's place and its error, by the best fix and the odometer since."""
        assert self._best
        best, moved = self._best, odometry - self._best.odometry
        error_mm = best.error_mm + _SCALE_ERROR * (path_mm - best.path_mm) + _CREEP_MM_S * abs(host_s - best.host_s)
        swing_mm = 2 * math.sin(self._heading_error_rad(path_mm) / 2) * abs(moved)
        return best.plane + moved * (self._turn or 0), error_mm + swing_mm

    def _joins(self, tie: Tie, then: Motion) -> bool:
        """False while a fix is too far from where the others put it, and has not yet held for long enough."""
        expected, error_mm = self._carried(tie.host_s, tie.odometry, tie.path_mm)
        off_mm = abs(tie.plane - expected)
        agrees = off_mm <= error_mm + tie.error_mm + _SWAY_MM + JITTER_S * abs(then.speed_mm_s)
        if agrees and not (self.suspect and max(off_mm, tie.error_mm) > self.suspect[1] / 2):
            self.suspect = None
            return True
        assert self._best
        since_s, size_mm = self.suspect = self.suspect or (tie.host_s, off_mm)
        if tie.error_mm > self._best.error_mm / 4:  # a far better fix is believed at once
            if tie.host_s - since_s < _JUMP_SETTLES_S:
                return False
            self._jump = max(size_mm, off_mm, self.jump_mm(tie.host_s)), tie.host_s + JUMP_DOUBT_S
        last = self._last
        self.restart()
        self._last = last
        return True

    def _find_heading(self, tie: Tie) -> None:
        """A long chord has less of the fixes' noise, and a short one less of the odometer's drift."""
        ties = self._ties[: self._count].T
        by_odometer, by_fixes = tie.odometry - ties[1], tie.plane - ties[2]
        errors_mm, paths_mm, lengths_mm = tie.error_mm + ties[3].real, tie.path_mm - ties[4].real, np.abs(by_odometer)
        usable = lengths_mm >= np.minimum(errors_mm * _CHORD_IN_ERRORS / 2, _LONGEST_WAIT_MM)
        usable &= np.abs(np.abs(by_fixes) - lengths_mm) <= errors_mm + _SCALE_ERROR * paths_mm
        if not usable.any():
            return
        turns = np.exp(1j * np.angle(by_fixes[usable] / by_odometer[usable]))
        shares, paths_mm = errors_mm[usable] / lengths_mm[usable], paths_mm[usable]
        drifts_rad = np.minimum(UNNOTICED_PER_MM / 2 * paths_mm, _LAG_RAD + _DRIFT_PER_MM * paths_mm)
        bounds_rad = np.where(shares < 1, np.arcsin(shares.clip(max=1)), math.pi)
        bounds_rad += drifts_rad * paths_mm / lengths_mm[usable]
        costs, since_mm = shares + _USUAL_DRIFT_PER_MM * paths_mm, tie.path_mm - self._turn_path_mm
        earlier, self._turn_cost = self._turn, self._turn_cost + 2 * _USUAL_DRIFT_PER_MM * since_mm
        if costs.min() <= self._turn_cost:
            self._turn, self._turn_cost = complex(turns[costs.argmin()]), float(costs.min())
        assert self._turn
        # The truth is within each chord's bound of that chord, wherever the likeliest heading lies.
        error_rad = float((bounds_rad + np.abs(np.angle(turns / self._turn))).min())
        if earlier:
            kept_rad = self._turn_error_rad + UNNOTICED_PER_MM * since_mm + abs(cmath.phase(earlier / self._turn))
            error_rad = min(error_rad, kept_rad)
        self._turn_error_rad, self._turn_path_mm = error_rad, tie.path_mm


def _antenna(pose: Pose, antenna_mm: complex) -> complex:
    return complex(pose.x_mm, pose.y_mm) + antenna_mm * cmath.rect(1, pose.heading_rad)
