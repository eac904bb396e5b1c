"""A camera's true scale, and its delay against the speed source, from the distances that the two report.

Each possible delay has a Kalman filter of its own, and a likelihood. A filter's state is the logarithm of the scale at
the newest frame; the false zoom that a camera with a slight tilt sees for each millimetre that it travels; and the
error of a source that rounds its speed, which stays the same for as long as the speed does.
"""

import copy
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.odometry.fusion.history import TravelHistory
from edgeweed.odometry.fusion.source_noise import SourceNoise

WINDOW_S = 0.1  # the distances are compared over this long
LATEST_S = 0.4
_DELAYS_A_WINDOW = 10
_EDGES_S = np.arange(-1.3 - WINDOW_S, LATEST_S + 1e-6, WINDOW_S / _DELAYS_A_WINDOW)
DELAYS_S = _EDGES_S[_DELAYS_A_WINDOW:]  # of the camera, less that of the speed source
_PRIOR = -np.abs(DELAYS_S) / 0.25
STATED_WITHIN_S = 0.025
_STATED_ODDS = np.where(np.abs(DELAYS_S) <= STATED_WITHIN_S, 1000.0, 1.0)  # so 99 stated delays in 100 are right
_SCALE, _TILT, _ROUNDING = range(3)
_FIRST_SCALE_SD, _NEW_RUN_SD, _JUMP_SD = 0.06, 0.1, 0.3
_TILT_SD_PER_MM = 2.5e-5  # that of 1 degree at a height of 700 mm
_SCALE_DRIFT_PER_MM, _TILT_DRIFT_PER_MM = 0.002**2 / 1000, 1e-6**2 / 1000  # variances
_LEAST_NOISE_MM, _LEAST_NOISE_SHARE = 0.3, 0.004
_MOVING_MM = 10.0  # in a window
_TIMING_S, _SMOOTHED_SHARE = 0.005, 0.3
_STEADY, _STEADY_WINDOWS, _REPEAT_IN_STEPS = 0.015, 25, 1.5
_STANDING_MM_S = 50.0
_OUTLIER = 6.0  # a squared error of more variances than this counts for less
_FORGETTING, _LEAST_LOG_LIKELIHOOD = 0.997, -40.0
_UNLIKELY = -4.0
_LEAST_DELAY_SD_S = 0.002


class Comparison(NamedTuple):
    source_mm: float
    picture_mm: float  # at the likeliest delay, and the scale as it was before this
    sd_mm: float  # of the difference, if all is well


class Reading(NamedTuple):
    """The source's distance in one window."""

    mm: float
    noise_mm: float
    step_mm: float  # that it is rounded to
    is_steady: bool  # so it is rounded as the last was
    timing_s: float  # how far from a plain delay the source may be


class ScaleAndDelay:
    def __init__(self) -> None:
        self._states, self._log_likelihoods = np.zeros((len(DELAYS_S), 3)), np.zeros(len(DELAYS_S))
        self._covariances = np.tile(np.diag([_FIRST_SCALE_SD**2, _TILT_SD_PER_MM**2, 0.0]), (len(DELAYS_S), 1, 1))
        self.noise, self._source_mm = SourceNoise(), math.nan
        self._zoom = self._moved_mm = self._zoom_var = 0.0  # since the filters were brought up to date
        self._log_speeds: deque[float] = deque(maxlen=_STEADY_WINDOWS)  # by the picture alone
        self.delays_are_stated = False  # the camera's and the source's
        self._log_scale = self._tilt = self.scale_sd = 0.0
        self._sum_up()

    @property
    def log_scale(self) -> float:
        return self._log_scale + self._zoom - self._tilt * self._moved_mm

    def move(self, step_mm: float, zoom: float, zoom_noise: float) -> None:
        """Take a frame's step."""
        self._moved_mm, self._zoom = self._moved_mm + step_mm, self._zoom + zoom
        self._zoom_var += zoom_noise**2 / 4 + _SCALE_DRIFT_PER_MM * abs(step_mm)  # frames share a reference picture

    def start_again(self, log_scale: float, jumped: bool = False) -> None:
        """The picture was lost, and meanwhile the boom may have moved, or the camera changed its mode."""
        self._zoom += log_scale - self.log_scale
        self._zoom_var = max(0.0, (_JUMP_SD if jumped else _NEW_RUN_SD) ** 2 - self.scale_sd**2)
        self._catch_up()
        self._sum_up()

    def compare(
        self, history: TravelHistory, end_s: float, source_mm: float, step_mm: float, changing: bool
    ) -> Comparison | None:
        """`source_mm` is for the window that ends at `end_s`, and may be rounded to `step_mm`.

        The delay is judged only while the speed is `changing`, since at a steady one noise alone would seem to tell.
        """
        windows, first, after = _windows(history.rows, end_s)
        beliefs = self._log_likelihoods + _PRIOR
        if first >= after or beliefs[first:after].max() < beliefs.max() + _UNLIKELY:
            return None  # the picture does not cover this window at any likely delay
        self._catch_up()
        self.noise.add_distance(source_mm)
        unrounded_mm = math.sqrt(max(0.0, self.noise.sd_mm**2 - step_mm**2 / 12))  # rounding is allowed for apart
        noise_mm = math.hypot(unrounded_mm, math.sqrt(2) * history.scatter_mm, _LEAST_NOISE_MM)
        # A source that smooths its speed is not merely late, and the longer its delay, the more that shows.
        timing_s = _TIMING_S + _SMOOTHED_SHARE * max(0.0, -self.delay_s - self.delay_sd_s)
        self._log_speeds.append(math.log(windows[0, first + beliefs[first:after].argmax()] + 1) + history.rows[2, -1])
        is_repeat = abs(source_mm - self._source_mm) < step_mm / 20
        is_steady = len(self._log_speeds) == _STEADY_WINDOWS and max(self._log_speeds) - min(self._log_speeds) < _STEADY
        if is_repeat and not is_steady:  # the true speed may be anywhere in its step, and will be for some time
            noise_mm = math.hypot(noise_mm, _REPEAT_IN_STEPS * step_mm)
        reading = Reading(source_mm, noise_mm, step_mm, is_repeat and is_steady, timing_s)
        scores, pictures_mm, sds_mm = _update(self._states, self._covariances, windows, first, after, reading)
        best = first + int((beliefs + changing * scores)[first:after].argmax())
        # Nothing speaks against a delay that reaches back before the picture. One that it has yet to cover is taken to
        # fit as the longest that it has.
        for values in (self._states, self._covariances, scores):
            values[:first], values[after:] = values[best], values[after - 1]
        lost = self._log_likelihoods < _LEAST_LOG_LIKELIHOOD / 2  # a wrong delay leads its filter astray
        self._states[lost], self._covariances[lost] = self._states[best], self._covariances[best]
        if changing:
            sums = _FORGETTING * self._log_likelihoods + scores
            self._log_likelihoods = np.maximum(sums - sums.max(), _LEAST_LOG_LIKELIHOOD)
        found, self._source_mm = Comparison(source_mm, float(pictures_mm[best]), float(sds_mm[best])), source_mm
        if found.picture_mm > _MOVING_MM:
            self.noise.add_error(source_mm - found.picture_mm)
        self._sum_up()
        return found

    def preview(self, history: TravelHistory, windows: Sequence[tuple[float, float, float]], changing: bool) -> None:
        """Take the scale from windows that are still waiting to be compared, and learn nothing else from them yet.

        Each is the `end_s`, `source_mm` and `step_mm` of `compare`.
        """
        self._catch_up()
        ahead = copy.copy(self)
        ahead._states, ahead._covariances = self._states.copy(), self._covariances.copy()
        ahead._log_speeds, ahead.noise = self._log_speeds.copy(), self.noise.copy()
        ahead._sum_up()
        for window in windows:
            ahead.compare(history, *window, changing)
        self._log_scale, self._tilt, self.scale_sd = ahead._log_scale, ahead._tilt, ahead.scale_sd

    def correct_scale(self, error: float, sd: float) -> None:
        """Take a direct measure of how much the logarithm of the scale is too small."""
        self._catch_up()
        pulls = self._covariances[:, _SCALE].copy()
        gains = pulls / (pulls[:, _SCALE, None] + sd**2)
        self._states += gains * error
        self._covariances -= gains[:, :, None] * pulls[:, None]
        self._sum_up()

    def _catch_up(self) -> None:
        states, covariances, moved_mm = self._states, self._covariances, self._moved_mm
        states[:, _SCALE] += self._zoom - states[:, _TILT] * moved_mm
        covariances[:, _SCALE] -= moved_mm * covariances[:, _TILT]
        covariances[:, :, _SCALE] -= moved_mm * covariances[:, :, _TILT]
        covariances[:, _SCALE, _SCALE] += self._zoom_var
        covariances[:, _TILT, _TILT] += _TILT_DRIFT_PER_MM * abs(moved_mm)
        self._zoom = self._moved_mm = self._zoom_var = 0.0

    def _sum_up(self) -> None:
        weights = np.exp(self._log_likelihoods + _PRIOR)
        weights /= weights.sum()
        self.delay_s = float(DELAYS_S @ weights)
        self.delay_sd_s = math.sqrt((DELAYS_S - self.delay_s) ** 2 @ weights + _LEAST_DELAY_SD_S**2)
        # Shots are timed by stated delays until the picture disproves them, and the scale is found by the same rule.
        # Otherwise a fast robot would doubt its scale for all the metres that a very late source had yet to tell of.
        if self.delays_are_stated:
            weights *= _STATED_ODDS / (_STATED_ODDS @ weights)
        self._log_scale, self._tilt, _ = (weights @ self._states).tolist()
        self.scale_sd = math.sqrt(
            (self._covariances[:, _SCALE, _SCALE] + (self._states[:, _SCALE] - self._log_scale) ** 2) @ weights
        )


def _windows(rows: np.ndarray, end_s: float) -> tuple[np.ndarray, int, int]:
    """For each delay, the picture's distance in the window, at the newest frame's zoom, and from there to that frame.

    With them comes the range of the delays for which the history covers the window.
    """
    times_s, travelled_mm, zooms = rows
    at_mm = np.interp(end_s + _EDGES_S, times_s, travelled_mm)
    zoomed = zooms[-1] - np.interp(end_s + DELAYS_S - WINDOW_S / 2, times_s, zooms)
    ends_mm, starts_mm = at_mm[_DELAYS_A_WINDOW:], at_mm[:-_DELAYS_A_WINDOW]
    windows = np.array([np.abs(ends_mm - starts_mm) * np.exp(-zoomed), travelled_mm[-1] - (ends_mm + starts_mm) / 2])
    first, after = np.searchsorted(DELAYS_S, (times_s[0] + WINDOW_S - end_s, times_s[-1] - end_s)).tolist()
    # A robot that stood at first is taken to have stood before.
    stood = abs(travelled_mm[1] - travelled_mm[0]) < _STANDING_MM_S * (times_s[1] - times_s[0])
    return windows, 0 if stood else first, after


@compiled
def _update(
    states: np.ndarray, covariances: np.ndarray, windows: np.ndarray, first: int, after: int, reading: Reading
) -> np.ndarray:
    """Returns for each delay the log likelihood, the picture's distance, and the difference's standard deviation."""
    results, pulls = np.zeros((3, len(DELAYS_S))), np.zeros(3)
    for at in range(first, after):
        state, covariance, since_mm = states[at], covariances[at], windows[1, at]
        scale = math.exp(state[_SCALE] + state[_TILT] * since_mm)
        # The windows on each side give the acceleration, and a gain that does not share this window's jitter.
        before_mm, picture_mm = scale * windows[0, max(at - _DELAYS_A_WINDOW, first)], scale * windows[0, at]
        next_mm = scale * windows[0, min(at + _DELAYS_A_WINDOW, after - 1)]
        gain_mm, change_mm = (before_mm + picture_mm + next_mm) / 3, abs(next_mm - before_mm) / 2
        if not reading.is_steady:
            for part in range(3):
                covariance[part, _ROUNDING] = covariance[_ROUNDING, part] = 0.0
            state[_ROUNDING], covariance[_ROUNDING, _ROUNDING] = 0.0, reading.step_mm**2 / 12
        for part in range(3):
            pulls[part] = (
                gain_mm * (covariance[part, _SCALE] + since_mm * covariance[part, _TILT]) + covariance[part, _ROUNDING]
            )
        var = reading.noise_mm**2 + (change_mm / WINDOW_S * reading.timing_s) ** 2 + (_LEAST_NOISE_SHARE * gain_mm) ** 2
        var += gain_mm * (pulls[_SCALE] + since_mm * pulls[_TILT]) + pulls[_ROUNDING]
        error_mm = reading.mm - picture_mm - state[_ROUNDING]
        # Student's distribution, so that one outlier is no proof.
        results[0, at] = -3 * math.log(1 + error_mm**2 / var / 5) - math.log(var) / 2
        results[1, at], results[2, at] = picture_mm + state[_ROUNDING], math.sqrt(var)
        if gain_mm > _MOVING_MM:
            var *= max(1.0, error_mm**2 / var / _OUTLIER)
            for part in range(3):
                state[part] += pulls[part] * error_mm / var
                for other in range(3):
                    covariance[part, other] -= pulls[part] * pulls[other] / var
    return results
