"""A camera's true scale, and its delay against the speed source, from the distances that the two report.

Each possible delay has a Kalman filter of its own, and a likelihood. A filter's state is the logarithm of the scale at
the newest frame, and the false zoom that a camera with a slight tilt sees for each millimetre that it travels.
"""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from edgeweed.core.compiled import compiled

WINDOW_S = 0.1  # the distances are compared over this long
LATEST_S = 0.4
DELAYS_S = np.arange(-1.3, LATEST_S + 0.005, 0.01)  # of the camera, less that of the speed source
_PRIOR = -np.abs(DELAYS_S) / 0.25
_SCALE, _TILT, _SCALE_VAR, _BOTH_VAR, _TILT_VAR, _LOG_LIKELIHOOD = range(6)
_FIRST_SCALE_SD, _NEW_RUN_SD, _JUMP_SD = 0.06, 0.1, 0.3
_TILT_SD_PER_MM = 4e-5  # that of 1.6 degrees at a height of 700 mm
_SCALE_DRIFT_PER_MM, _TILT_DRIFT_PER_MM = 0.002**2 / 1000, 1e-6**2 / 1000  # variances
_FIRST_ERRORS_MM = (-4.0, 4.0, -4.0, 4.0)
_SD_A_DEVIATION = 2.1  # 1.48 for white noise, and more since neighbouring windows share a reading
_LEAST_NOISE_MM, _LEAST_NOISE_SHARE = 0.3, 0.004
_MOVING_MM = 10.0  # in a window
_FORGETTING, _LEAST_LOG_LIKELIHOOD = 0.997, -40.0
_LEAST_DELAY_SD_S = 0.002


class Comparison(NamedTuple):
    source_mm: float
    picture_mm: float  # at the likeliest delay, and the scale as it was before this
    sd_mm: float  # of the difference, if all is well


class ScaleAndDelay:
    def __init__(self) -> None:
        self._filters = np.zeros((6, len(DELAYS_S)))
        self._filters[_SCALE_VAR], self._filters[_TILT_VAR] = _FIRST_SCALE_SD**2, _TILT_SD_PER_MM**2
        self._errors_mm = deque(_FIRST_ERRORS_MM, maxlen=41)
        self._zoom = self._moved_mm = self._zoom_var = 0.0  # since the filters were brought up to date
        self.noise_mm = _SD_A_DEVIATION * _FIRST_ERRORS_MM[1]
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
        self, rows: np.ndarray, end_s: float, source_mm: float, step_mm: float, changing: bool
    ) -> Comparison | None:
        """`source_mm` is for the window that ends at `end_s`, and may be rounded to `step_mm`.

        The delay is judged only while the speed is `changing`, since at a steady one noise alone would seem to tell.
        """
        self._catch_up()
        # A source that smooths its speed is not merely late, and the longer its delay, the more that shows.
        timing_s = 0.006 + 0.2 * max(0.0, -self.delay_s)
        found = Comparison(
            source_mm, *update(self._filters, rows, end_s, source_mm, self.noise_mm, step_mm, timing_s, changing)
        )
        if math.isnan(found.picture_mm):
            return None
        if found.picture_mm > _MOVING_MM:
            self._errors_mm.append(source_mm - found.picture_mm)
            middle_mm = statistics.median(self._errors_mm)
            deviation_mm = statistics.median(abs(error_mm - middle_mm) for error_mm in self._errors_mm)
            self.noise_mm = _SD_A_DEVIATION * deviation_mm * (1 + 4 / len(self._errors_mm))
        self._sum_up()
        return found

    def _catch_up(self) -> None:
        predict(self._filters, self._zoom, self._moved_mm, self._zoom_var)
        self._zoom = self._moved_mm = self._zoom_var = 0.0

    def _sum_up(self) -> None:
        self._log_scale, self.scale_sd, self._tilt, self.delay_s, self.delay_sd_s = sum_up(self._filters)


@compiled
def predict(filters: np.ndarray, zoom: float, moved_mm: float, zoom_var: float) -> None:
    filters[_SCALE] += zoom - filters[_TILT] * moved_mm
    filters[_SCALE_VAR] += zoom_var - 2 * moved_mm * filters[_BOTH_VAR] + moved_mm**2 * filters[_TILT_VAR]
    filters[_BOTH_VAR] -= moved_mm * filters[_TILT_VAR]
    filters[_TILT_VAR] += _TILT_DRIFT_PER_MM * abs(moved_mm)


@compiled
def update(
    filters: np.ndarray,
    rows: np.ndarray,
    end_s: float,
    source_mm: float,
    noise_mm: float,
    step_mm: float,
    timing_s: float,
    changing: bool,
) -> tuple[float, float]:
    """Returns the picture's distance at the likeliest delay, and the difference's standard deviation."""
    times_s, travelled_mm, zooms = rows[0], rows[1], rows[2]
    stood = abs(travelled_mm[1] - travelled_mm[0]) < 50 * (times_s[1] - times_s[0])  # and so is taken to have before
    ends_s = end_s + DELAYS_S
    covered = (ends_s <= times_s[-1]) & (stood | (ends_s - WINDOW_S >= times_s[0]))
    if not covered.any():
        return math.nan, math.nan
    at_mm = np.interp(ends_s - WINDOW_S / 2, times_s, travelled_mm)
    zoomed = np.interp(ends_s - WINDOW_S / 2, times_s, zooms) - zooms[-1]
    seen_mm = np.abs(np.interp(ends_s, times_s, travelled_mm) - np.interp(ends_s - WINDOW_S, times_s, travelled_mm))
    scores, best, best_score, result = np.zeros(len(DELAYS_S)), 0, -math.inf, (0.0, 0.0)
    for at in np.flatnonzero(covered):
        own, since_mm = filters[:, at], travelled_mm[-1] - at_mm[at]
        scale = math.exp(own[_SCALE] + zoomed[at] + own[_TILT] * since_mm)
        # The windows on each side give the acceleration, and a gain that does not share this window's jitter.
        before, after = at - 10 if at >= 10 and covered[at - 10] else at, min(at + 10, len(covered) - 1)
        after = after if covered[after] else at
        gain_mm, picture_mm = scale * (seen_mm[before] + seen_mm[at] + seen_mm[after]) / 3, scale * seen_mm[at]
        model_mm = scale * abs(seen_mm[after] - seen_mm[before]) / (2 * WINDOW_S) * timing_s
        noise_var = noise_mm**2 + model_mm**2 + _LEAST_NOISE_MM**2 + (_LEAST_NOISE_SHARE * gain_mm) ** 2
        by_scale = gain_mm * (own[_SCALE_VAR] + since_mm * own[_BOTH_VAR])
        by_tilt = gain_mm * (own[_BOTH_VAR] + since_mm * own[_TILT_VAR])
        error_mm, var = source_mm - picture_mm, gain_mm * (by_scale + since_mm * by_tilt) + noise_var + step_mm**2 / 12
        scores[at] = (
            -3 * math.log(1 + error_mm**2 / var / 5) - math.log(var) / 2
        )  # Student's, so one outlier is no proof
        if (score := own[_LOG_LIKELIHOOD] + _PRIOR[at] + changing * scores[at]) > best_score:
            best, best_score, result = at, score, (picture_mm, math.sqrt(var))
        if not changing:  # a steady speed is rounded the same way every time, so within a step it says nothing
            error_mm = math.copysign(max(0.0, abs(error_mm) - step_mm / 2), error_mm)
        if gain_mm > _MOVING_MM:
            var *= max(1.0, error_mm**2 / var / 6)
            own[_SCALE] += max(-0.3, min(0.3, by_scale * error_mm / var))
            own[_TILT] += by_tilt * error_mm / var
            own[_SCALE_VAR] -= by_scale**2 / var
            own[_BOTH_VAR] -= by_scale * by_tilt / var
            own[_TILT_VAR] -= by_tilt**2 / var
    for at in np.flatnonzero(~covered):  # nothing speaks against such a delay
        filters[:_LOG_LIKELIHOOD, at], scores[at] = filters[:_LOG_LIKELIHOOD, best], scores[best]
    if changing:
        likelihoods = _FORGETTING * filters[_LOG_LIKELIHOOD] + scores
        filters[_LOG_LIKELIHOOD] = np.maximum(likelihoods - likelihoods.max(), _LEAST_LOG_LIKELIHOOD)
    return result


@compiled
def sum_up(filters: np.ndarray) -> tuple[float, float, float, float, float]:
    """The log of the scale and its standard deviation, the false zoom, and the delay and its standard deviation."""
    weights = np.exp(filters[_LOG_LIKELIHOOD] + _PRIOR)
    weights /= weights.sum()
    log_scale, delay_s = (weights * filters[_SCALE]).sum(), (weights * DELAYS_S).sum()
    scale_sd = math.sqrt((weights * (filters[_SCALE_VAR] + (filters[_SCALE] - log_scale) ** 2)).sum())
    delay_sd_s = math.sqrt((weights * (DELAYS_S - delay_s) ** 2).sum() + _LEAST_DELAY_SD_S**2)
    return log_scale, scale_sd, (weights * filters[_TILT]).sum(), delay_s, delay_sd_s
