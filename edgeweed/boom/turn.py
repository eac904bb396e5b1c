"""How the vehicle turns, from every camera on the boom and from a receiver's course.

At 16 m from the middle, an error of a thousandth of a radian is one of 16 mm in the distance. One camera's turn is
too noisy for that, and a course is noisier still. So the turns of many cameras are averaged, which leaves only the
false turn that they share. The course, whose error does not add up, shows how large that is.
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence

import numpy as np

from edgeweed.odometry.fusion.report import CameraTurn

_KEPT = 128  # frames of each camera
_SILENT_S = 0.5
_ENOUGH_SHARE = 0.75
_FASTEST_RAD_S = 3.0  # no vehicle with a boom turns so fast

_SIGMAS, _OUTLIER_SIGMAS = 3.0, 4.5
_OFFSET, _BIAS, _SLIP = range(3)
_BIAS_SD_PER_MM = 1e-6
_SLIP_SD_MM = 1000.0  # times the curvature; it covers tyres, and a wrong place or latency of the antenna
# These three are variances, for each millimetre of travel.
_CAMERA_WANDER, _COURSE_WANDER, _BIAS_DRIFT = 1e-3**2 / 1000, 5e-4**2 / 1000, 3e-8**2 / 1000
_LEAST_COURSE_SD_RAD = 0.001
_CHECK_LASTS_MM = 5000.0


class TurnPool:
    """The turns that the cameras have lately seen, by the leader's clock."""

    def __init__(self) -> None:
        self._cameras: dict[tuple[int, int], tuple[tuple[str, int], deque[tuple[float, float]]]] = {}

    def add(self, section: int, run: str, turns: Sequence[CameraTurn | None], offset_s: float) -> None:
        for camera, turn in enumerate(turns):
            known = self._cameras.pop((section, camera), None)
            if turn is None:
                continue
            frames = known[1] if known and known[0] == (run, turn.breaks) else deque(maxlen=_KEPT)
            self._cameras[section, camera] = (run, turn.breaks), frames
            exposed_s = turn.exposed_host_s + offset_s
            if not frames or exposed_s > frames[-1][0] + 0.002:  # or it is the same frame, with a newer offset
                frames.append((exposed_s, turn.turned_rad))

    def has_reached(self, host_s: float, now_s: float) -> bool:
        """Whether most cameras that are still heard have told of that moment."""
        heard_s = [at_s for _, frames in self._cameras.values() if (at_s := frames[-1][0]) > now_s - _SILENT_S]
        return sum(at_s >= host_s for at_s in heard_s) >= _ENOUGH_SHARE * len(heard_s)

    def between(self, from_s: float, until_s: float) -> tuple[float, int]:
        """The turn, and how many cameras saw it. The highest and the lowest quarter are left out of the mean."""
        seen_rad = (
            _turned_rad(frames, until_s) - _turned_rad(frames, from_s)
            for _, frames in self._cameras.values()
            if frames[0][0] < from_s and until_s <= frames[-1][0]
        )
        turns_rad = sorted(rad for rad in seen_rad if abs(rad) < _FASTEST_RAD_S * (until_s - from_s))
        count, left_out = len(turns_rad), (len(turns_rad) + 1) // 4
        return statistics.fmean(turns_rad[left_out : count - left_out]) if count else 0.0, count


def _turned_rad(frames: deque[tuple[float, float]], host_s: float) -> float:
    after_s, after_rad = frames[-1]
    for before_s, before_rad in reversed(frames):
        if before_s < host_s:
            break
        after_s, after_rad = before_s, before_rad
    return before_rad + (after_rad - before_rad) * (host_s - before_s) / (after_s - before_s)


class TurnBias:
    """A Kalman filter of the course less the cameras' heading, of their false turn for each millimetre, and of slip."""

    def __init__(self) -> None:
        self._state, self._covariance = np.zeros(3), np.diag([1.0, _BIAS_SD_PER_MM**2, _SLIP_SD_MM**2])
        self._unchecked_mm = self._upset_mm = _CHECK_LASTS_MM

    @property
    def per_mm(self) -> float:
        """To add to the cameras' curvature."""
        return float(self._state[_BIAS])

    @property
    def doubt_per_mm(self) -> float | None:
        """A bound on the error that is left. None unless the course has lately borne the cameras out."""
        if self._unchecked_mm >= _CHECK_LASTS_MM or self._upset_mm > 0:
            return None
        return _SIGMAS * math.sqrt(self._covariance[_BIAS, _BIAS])

    def move(self, step_mm: float, cameras: int) -> None:
        if not cameras:
            return self.lose()
        state, covariance, gone_mm = self._state, self._covariance, abs(step_mm)
        state[_OFFSET] += step_mm * state[_BIAS]
        covariance[_OFFSET] += step_mm * covariance[_BIAS]
        covariance[:, _OFFSET] += step_mm * covariance[:, _BIAS]
        covariance[_OFFSET, _OFFSET] += (_CAMERA_WANDER / cameras + _COURSE_WANDER) * gone_mm
        covariance[_BIAS, _BIAS] += _BIAS_DRIFT * gone_mm
        self._unchecked_mm, self._upset_mm = self._unchecked_mm + gone_mm, self._upset_mm - gone_mm

    def lose(self) -> None:
        """The cameras' heading no longer joins up with what it was. What is known of their false turn is kept."""
        self._covariance[_OFFSET] = self._covariance[:, _OFFSET] = 0.0
        self._covariance[_OFFSET, _OFFSET], self._upset_mm = 1.0, _CHECK_LASTS_MM

    def compare(self, gap_rad: float, sd_rad: float, curvature_per_mm: float) -> None:
        """`gap_rad` is the course less the cameras' heading."""
        causes = np.array([1.0, 0.0, curvature_per_mm])
        pulls = self._covariance @ causes
        var = causes @ pulls + max(sd_rad, _LEAST_COURSE_SD_RAD) ** 2
        error_rad = math.remainder(gap_rad - causes @ self._state, math.pi)
        if error_rad**2 > _OUTLIER_SIGMAS**2 * var:
            return self.lose()
        self._state += pulls * error_rad / var
        self._covariance -= np.outer(pulls, pulls) / var
        self._unchecked_mm = 0.0
