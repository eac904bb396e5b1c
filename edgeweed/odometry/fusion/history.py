"""One camera's last few seconds of travel, on its own clock and at its stated scale."""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from edgeweed.core.compiled import compiled

_KEPT = 1024  # frames
_TREND_S, _TREND_S_A_MM, _LONGEST_TREND_S = 0.3, 0.1, 0.9  # stamps that jitter need a longer fit
_BRISK_MM_S, _BRISK_S = 300.0, 0.12  # a change of speed that one parabola cannot follow, and the fit that then serves
_ON_TIME_PERIODS = 0.25
_TREND_FRAMES, _OLDEST_TREND_S = 4, 1.1  # a slow camera's fit reaches farther back
_MOVING_MM_S = 150.0
_HELD_UP_S, _CAUGHT_UP_S, _LONGEST_HOLD_S = 0.025, 0.006, 1.0
_LONGEST_GUESS_S, _GUESS_LASTS_S = 0.25, 2.0
_CATCH_UP_SHARE = 0.002  # so that an error in the frame period cannot keep a hold-up going for good


class Trend(NamedTuple):
    """A parabola through the last frames, at the newest."""

    offset_mm: float  # of the fit from that frame, whose stamp may be a little out
    speed_mm_s: float
    accel_mm_s2: float
    scatter_mm: float
    speed_error_mm_s: float


class TravelHistory:
    """`rows` holds each frame's time, the distance so far, and the logarithm of the zoom so far."""

    def __init__(self) -> None:
        self._table, self._count = np.zeros((3, 2 * _KEPT)), 0
        self._gaps_s: deque[float] = deque(maxlen=48)
        self._counted: deque[tuple[float, float]] = deque()  # each frame's stamp, and an encoder's speed then
        self._stamp_s = self.newest_s = -math.inf
        self.scatter_mm = 0.0  # of the frames about their trend, lately
        self.held_up_s = 0.0  # the newest frame's wait on its way, beyond the usual
        self._guessed_s = math.inf  # the last frame before a hold-up that is only guessed
        self.trend: Trend | None = None

    @property
    def rows(self) -> np.ndarray:
        return self._table[:, : self._count]

    @property
    def period_s(self) -> float:
        """Jitter makes a short gap after each long one, so the mean of the usual gaps is truer than the median."""
        if not self._gaps_s:
            return 0.0
        median_s = statistics.median_low(self._gaps_s)
        return statistics.fmean(gap_s for gap_s in self._gaps_s if abs(gap_s - median_s) <= median_s / 2)

    @property
    def hold_up_is_guessed(self) -> bool:
        """It began while the robot was too slow for the ground to tell."""
        return self._guessed_s < math.inf

    def restart(self, stamp_s: float) -> None:
        """This frame does not join up with the last."""
        self._note_stamp(stamp_s)
        self._count, self.trend, self.held_up_s, self.newest_s = 1, None, 0.0, stamp_s
        self._table[:, 0], self._guessed_s = (stamp_s, 0.0, 0.0), math.inf

    def add(self, stamp_s: float, step_mm: float, zoom: float, periods: int | None, counted_mm_s: float = 0.0) -> None:
        """`periods` is how many frames the camera has given since the last, or None if its stamps are true.

        `counted_mm_s` is an encoder's speed, if there is one. It shows a brisk change where the stamps jitter.
        """
        exposed_s = stamp_s if periods is None else self._exposure_s(stamp_s, step_mm, periods)
        self._note_stamp(stamp_s, periods or 1)
        self.held_up_s, self.newest_s = stamp_s - exposed_s, max(exposed_s, self.newest_s + 1e-4)
        if self._count == 2 * _KEPT:
            self._table[:, :_KEPT], self._count = self._table[:, _KEPT:], _KEPT
        _, travelled_mm, zoomed = self._table[:, self._count - 1].tolist()
        self._table[:, self._count] = self.newest_s, travelled_mm + step_mm, zoomed + zoom
        self._count += 1
        span_s = min(_TREND_S + _TREND_S_A_MM * self.scatter_mm, _LONGEST_TREND_S)
        self._counted.append((stamp_s, counted_mm_s))
        while self._counted[0][0] < stamp_s - span_s:
            self._counted.popleft()
        counted = [mm_s for _, mm_s in self._counted]
        seen_mm_s = speed_range_mm_s(self._table, self._count, span_s, 0.0 if periods is None else self.period_s)
        if max(seen_mm_s, max(counted) - min(counted)) > _BRISK_MM_S:
            # What a parabola misses now is no jitter. Taken for that, it would lengthen the fit, which would miss more.
            trend = Trend(*fit_trend(self._table, self._count, min(span_s - _TREND_S + _BRISK_S, _TREND_S)))
            if trend.speed_mm_s * step_mm <= 0:  # a parabola fitted through a stop would go on into reverse
                trend = trend._replace(offset_mm=0.0, speed_mm_s=0.0, accel_mm_s2=0.0)
        else:
            trend = Trend(*fit_trend(self._table, self._count, span_s))
            self.scatter_mm += (trend.scatter_mm - self.scatter_mm) / 15
        self.trend = trend if math.isfinite(trend.speed_mm_s) else None

    def _note_stamp(self, stamp_s: float, periods: int = 1) -> None:
        if 0 <= (gap_s := stamp_s - self._stamp_s) < _OLDEST_TREND_S:
            self._gaps_s.append(gap_s / periods)
        self._stamp_s = stamp_s

    def _exposure_s(self, stamp_s: float, step_mm: float, periods: int) -> float:
        """A frame that comes long after the last may be held up, or follow lost ones. The ground tells which."""
        speed_mm_s, gap_s = self.trend.speed_mm_s if self.trend else 0.0, stamp_s - self.newest_s
        is_moving = abs(speed_mm_s) > _MOVING_MM_S
        if not self.held_up_s and is_moving and gap_s - step_mm / speed_mm_s < _HELD_UP_S:
            return stamp_s
        if not (period_s := self.period_s):
            return stamp_s
        periods = max(1, round(step_mm / speed_mm_s / period_s)) if is_moving else periods
        held_up_s = gap_s - periods * period_s * (1 + _CATCH_UP_SHARE)
        if not (_CAUGHT_UP_S if self.held_up_s else _HELD_UP_S) < held_up_s < _LONGEST_HOLD_S:
            self._guessed_s = math.inf
            return stamp_s
        if not is_moving and held_up_s - self.held_up_s > _HELD_UP_S:
            self._guessed_s = min(self._guessed_s, self.newest_s)
        if stamp_s - self._guessed_s > _GUESS_LASTS_S or (held_up_s > _LONGEST_GUESS_S and self.hold_up_is_guessed):
            times_s = self.rows[0]
            times_s[times_s > self._guessed_s] += self.held_up_s  # frames were lost after all
            self._guessed_s = math.inf
            return stamp_s
        return stamp_s - held_up_s


@compiled
def speed_range_mm_s(table: np.ndarray, count: int, span_s: float, period_s: float) -> float:
    """How much the speed from frame to frame has varied in the last `span_s`.

    With a `period_s`, frames are taken to be whole periods apart. It is 0 if they jitter too much to tell how many.
    """
    least_mm_s, most_mm_s = math.inf, -math.inf
    for at in range(count - 1, 0, -1):
        if table[0, count - 1] - table[0, at] > span_s:
            break
        gap_s = table[0, at] - table[0, at - 1]
        if period_s:
            whole_s = max(1, round(gap_s / period_s)) * period_s
            if abs(gap_s - whole_s) > _ON_TIME_PERIODS * period_s:
                return 0.0
            gap_s = whole_s
        speed_mm_s = (table[1, at] - table[1, at - 1]) / gap_s
        least_mm_s, most_mm_s = min(least_mm_s, speed_mm_s), max(most_mm_s, speed_mm_s)
    return max(0.0, most_mm_s - least_mm_s)


@compiled
def fit_trend(table: np.ndarray, count: int, span_s: float) -> tuple[float, float, float, float, float]:
    """The members of a `Trend`, at the newest frame's scale. The speed is NaN where there are too few frames."""
    last = first = count - 1
    while first > 0:
        if table[0, last] - table[0, first - 1] > (span_s if count - first >= _TREND_FRAMES else _OLDEST_TREND_S):
            break
        first -= 1
    frames = count - first
    if frames < _TREND_FRAMES:
        return 0.0, math.nan, 0.0, 0.0, 0.0
    behind_mm, middle_s, squares, cubes = np.zeros(frames), table[0, last] / frames, 0.0, 0.0
    for at in range(last - 1, first - 1, -1):
        scale = math.exp((table[2, at] + table[2, at + 1]) / 2 - table[2, last])
        behind_mm[at - first] = behind_mm[at - first + 1] - (table[1, at + 1] - table[1, at]) * scale
        middle_s += table[0, at] / frames
    for at in range(first, count):
        squares, cubes = squares + (table[0, at] - middle_s) ** 2, cubes + (table[0, at] - middle_s) ** 3
    # The line and the bend are made orthogonal, so each is fitted alone.
    mean_mm = by_line = by_bend = bends = total_mm2 = line = bend = 0.0
    for at in range(frames):
        line = table[0, first + at] - middle_s
        bend, mm = line**2 - cubes / squares * line - squares / frames, behind_mm[at]
        mean_mm, by_line, by_bend = mean_mm + mm / frames, by_line + line * mm, by_bend + bend * mm
        bends, total_mm2 = bends + bend**2, total_mm2 + mm**2
    slope, curve, bend_rate = by_line / squares, by_bend / bends, 2 * line - cubes / squares
    left_mm2 = total_mm2 - frames * mean_mm**2 - slope * by_line - curve * by_bend
    scatter_mm = math.sqrt(max(0.0, left_mm2) / (frames - 3))
    error_mm_s = scatter_mm * math.sqrt(1 / squares + bend_rate**2 / bends)
    return mean_mm + slope * line + curve * bend, slope + curve * bend_rate, 2 * curve, scatter_mm, error_mm_s
