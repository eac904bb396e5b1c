"""A camera's true scale, and its delay against the speed source, from the distances that the two report.

Each possible delay has a Kalman filter of its own, and a likelihood. A filter's state is the logarithm of the scale at
the newest frame, and the false zoom that a camera with a slight tilt sees for each millimetre that it travels.
"""

import math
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
_SCALE, _TILT, _SCALE_VAR, _BOTH_VAR, _TILT_VAR, _LOG_LIKELIHOOD = range(6)
_FIRST_SCALE_SD, _NEW_RUN_SD, _JUMP_SD = 0.06, 0.1, 0.3
_TILT_SD_PER_MM = 4e-5  # that of 1.6 degrees at a height of 700 mm
_SCALE_DRIFT_PER_MM, _TILT_DRIFT_PER_MM = 0.002**2 / 1000, 1e-6**2 / 1000  # variances
_LEAST_NOISE_MM, _LEAST_NOISE_SHARE = 0.3, 0.004
_MOVING_MM = 10.0  # in a window
_STANDING_MM_S = 50.0
_OUTLIER = 6.0  # a squared error of more variances than this counts for less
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
        self.noise = SourceNoise()
        self._zoom = self._moved_mm = self._zoom_var = 0.0  # since the filters were brought up to date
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
        if first >= after:
            return None
        self._catch_up()
        # A source that smooths its speed is not merely late, and the longer its delay, the more that shows.
        timing_s, filters = 0.005 + 0.15 * max(0.0, -self.delay_s - 2 * self.delay_sd_s), self._filters
        self.noise.add_distance(source_mm)
        noise_mm = math.hypot(self.noise.sd_mm, math.sqrt(2) * history.scatter_mm)
        results = update(filters, windows, first, after, source_mm, noise_mm, step_mm, timing_s, changing)
        best = first + int((filters[_LOG_LIKELIHOOD] + _PRIOR + changing * results[0])[first:after].argmax())
        for uncovered in (slice(first), slice(after, None)):  # nothing speaks against such a delay
            filters[:_LOG_LIKELIHOOD, uncovered], results[0, uncovered] = (
                filters[:_LOG_LIKELIHOOD, best, None],
                results[0, best],
            )
        if changing:
            likelihoods = _FORGETTING * filters[_LOG_LIKELIHOOD] + results[0]
            filters[_LOG_LIKELIHOOD] = np.maximum(likelihoods - likelihoods.max(), _LEAST_LOG_LIKELIHOOD)
        found = Comparison(source_mm, *results[1:, best].tolist())
        if found.picture_mm > _MOVING_MM:
            self.noise.add_error(source_mm - found.picture_mm)
        self._sum_up()
        return found

    def _catch_up(self) -> None:
        filters, moved_mm = self._filters, self._moved_mm
        filters[_SCALE] += self._zoom - filters[_TILT] * moved_mm
        filters[_SCALE_VAR] += self._zoom_var - 2 * moved_mm * filters[_BOTH_VAR] + moved_mm**2 * filters[_TILT_VAR]
        filters[_BOTH_VAR] -= moved_mm * filters[_TILT_VAR]
        filters[_TILT_VAR] += _TILT_DRIFT_PER_MM * abs(moved_mm)
        self._zoom = self._moved_mm = self._zoom_var = 0.0

    def _sum_up(self) -> None:
        weights = np.exp(self._filters[_LOG_LIKELIHOOD] + _PRIOR)
        weights /= weights.sum()
        self._log_scale, self._tilt, scale_var = (self._filters[: _SCALE_VAR + 1] @ weights).tolist()
        self.scale_sd = math.sqrt(scale_var + (self._filters[_SCALE] - self._log_scale) ** 2 @ weights)
        self.delay_s = float(DELAYS_S @ weights)
        self.delay_sd_s = math.sqrt((DELAYS_S - self.delay_s) ** 2 @ weights + _LEAST_DELAY_SD_S**2)


def _windows(rows: np.ndarray, end_s: float) -> tuple[np.ndarray, int, int]:
    """For each delay, the picture's distance in the window, and its distance and zoom from there to the newest frame.

    With them comes the range of the delays for which the history covers the window.
    """
    times_s, travelled_mm, zooms = rows
    at_mm = np.interp(end_s + _EDGES_S, times_s, travelled_mm)
    zoomed = zooms[-1] - np.interp(end_s + DELAYS_S - WINDOW_S / 2, times_s, zooms)
    ends_mm, starts_mm = at_mm[_DELAYS_A_WINDOW:], at_mm[:-_DELAYS_A_WINDOW]
    windows = np.array([np.abs(ends_mm - starts_mm), travelled_mm[-1] - (ends_mm + starts_mm) / 2, zoomed])
    first, after = np.searchsorted(DELAYS_S, (times_s[0] + WINDOW_S - end_s, times_s[-1] - end_s)).tolist()
    # A robot that stood at first is taken to have stood before.
    stood = abs(travelled_mm[1] - travelled_mm[0]) < _STANDING_MM_S * (times_s[1] - times_s[0])
    return windows, 0 if stood else first, after


@compiled
def update(
    filters: np.ndarray,
    windows: np.ndarray,
    first: int,
    after: int,
    source_mm: float,
    noise_mm: float,
    step_mm: float,
    timing_s: float,
    changing: bool,
) -> np.ndarray:
    """Returns for each delay the log likelihood, the picture's distance, and the difference's standard deviation."""
    results = np.zeros((3, len(DELAYS_S)))
    for at in range(first, after):
        own, seen_mm, since_mm = filters[:, at], windows[0, at], windows[1, at]
        scale = math.exp(own[_SCALE] - windows[2, at] + own[_TILT] * since_mm)
        # The windows on each side give the acceleration, and a gain that does not share this window's jitter.
        before_mm, next_mm = (
            windows[0, max(at - _DELAYS_A_WINDOW, first)],
            windows[0, min(at + _DELAYS_A_WINDOW, after - 1)],
        )
        gain_mm, error_mm = scale * (before_mm + seen_mm + next_mm) / 3, source_mm - scale * seen_mm
        model_mm = scale * abs(next_mm - before_mm) / (2 * WINDOW_S) * timing_s
        noise_var = noise_mm**2 + model_mm**2 + _LEAST_NOISE_MM**2 + (_LEAST_NOISE_SHARE * gain_mm) ** 2
        by_scale = gain_mm * (own[_SCALE_VAR] + since_mm * own[_BOTH_VAR])
        by_tilt = gain_mm * (own[_BOTH_VAR] + since_mm * own[_TILT_VAR])
        var = gain_mm * (by_scale + since_mm * by_tilt) + noise_var + step_mm**2 / 12
        # Student's distribution, so that one outlier is no proof.
        results[0, at] = -3 * math.log(1 + error_mm**2 / var / 5) - math.log(var) / 2
        results[1, at], results[2, at] = scale * seen_mm, math.sqrt(var)
        if not changing:  # a steady speed is rounded the same way every time, so within a step it says nothing
            error_mm = math.copysign(max(0.0, abs(error_mm) - step_mm / 2), error_mm)
        if gain_mm > _MOVING_MM:
            var *= max(1.0, error_mm**2 / var / _OUTLIER)
            own[_SCALE] += max(-_JUMP_SD, min(_JUMP_SD, by_scale * error_mm / var))
            own[_TILT] += by_tilt * error_mm / var
            own[_SCALE_VAR] -= by_scale**2 / var
            own[_BOTH_VAR] -= by_scale * by_tilt / var
            own[_TILT_VAR] -= by_tilt**2 / var
    return results
