"""Measure the gaps between crop buffers that weeds stand in, since the shortest pulse must fit into them."""

from collections import deque

import numpy as np

from edgeweed.core.compiled import compiled

_OPEN_MM = 1000.0  # a gap this long holds any pulse, so it is counted before it ends
_REMEMBERED, _ENOUGH = 200, 30  # weeds
_TIGHT_PERCENT = 10


class CropGaps:
    def __init__(self, lanes: int) -> None:
        self._length_mm = np.zeros(lanes)  # of the gap that each lane is in
        self._weeds = np.zeros(lanes, int)  # in that gap so far
        self._gaps_mm: deque[float] = deque(maxlen=_REMEMBERED)  # one for each of the last weeds
        self.tight_mm: float | None = None  # one weed in ten stands in a shorter gap; None where crop sets no limit
        nothing = np.zeros((1, lanes), bool)
        self.add(nothing, nothing, 0.0)  # its loop compiles on first use, which must not fall in a step

    def add(self, weed: np.ndarray, near_crop: np.ndarray, step_mm: float) -> None:
        """Take the next few centimetres of ground, as [row, lane]. A gap shorter than that may be passed over."""
        if not len(weed):
            return
        by_lane = np.ascontiguousarray(weed.T), np.ascontiguousarray(near_crop.T)
        if gaps_mm := _follow_gaps(*by_lane, float(step_mm), self._length_mm, self._weeds):
            self._gaps_mm.extend(gaps_mm)
            if len(self._gaps_mm) >= _ENOUGH:
                tight_mm = sorted(self._gaps_mm)[len(self._gaps_mm) * _TIGHT_PERCENT // 100]
                self.tight_mm = tight_mm if tight_mm < _OPEN_MM else None


@compiled
def _follow_gaps(
    weed: np.ndarray, near_crop: np.ndarray, step_mm: float, length_mm: np.ndarray, weeds: np.ndarray
) -> list[float]:
    """Bring each lane's gap up to date, and return a length for each weed in those that have ended or are long."""
    gaps_mm = [0.0][:0]
    for lane in range(len(weed)):
        rows = starts = 0  # since these rows began, or since the last one in a buffer
        has_ended, was_weed = False, weed[lane, 0]
        for row in range(weed.shape[1]):
            if not near_crop[lane, row]:
                rows, starts, was_weed = rows + 1, starts + (weed[lane, row] and not was_weed), weed[lane, row]
                continue
            if not has_ended:
                gaps_mm.extend([length_mm[lane] + rows * step_mm] * (weeds[lane] + starts))
                length_mm[lane], weeds[lane] = 0.0, 0
            rows, starts, was_weed, has_ended = 0, 0, False, True
        length_mm[lane] += rows * step_mm
        weeds[lane] += starts
        if not has_ended and length_mm[lane] >= _OPEN_MM:
            gaps_mm.extend([length_mm[lane]] * weeds[lane])
            weeds[lane] = 0
    return gaps_mm
