"""Measure the gaps between crop buffers that weeds stand in, since the shortest pulse must fit into them."""

from collections import deque

import numpy as np

_OPEN_MM = 1000.0  # a gap this long holds any pulse, so it is counted before it ends
_REMEMBERED, _ENOUGH = 200, 30  # weeds
_TIGHT_PERCENT = 10


class CropGaps:
    def __init__(self, lanes: int) -> None:
        self._length_mm = np.zeros(lanes)  # of the gap that each lane is in
        self._weeds = np.zeros(lanes, int)  # in that gap so far
        self._gaps_mm: deque[float] = deque(maxlen=_REMEMBERED)  # one for each of the last weeds
        self.tight_mm: float | None = None  # one weed in ten stands in a shorter gap; None where crop sets no limit

    def add(self, weed: np.ndarray, near_crop: np.ndarray, step_mm: float) -> None:
        """Take the next few centimetres of ground, as [row, lane]. A gap shorter than that may be passed over."""
        if not len(weed):
            return
        ends, before = near_crop.any(axis=0), ~np.logical_or.accumulate(near_crop)
        weed_starts = np.diff(weed & ~near_crop, axis=0, prepend=weed[:1]) & weed
        self._length_mm += before.sum(axis=0) * step_mm
        self._weeds += (weed_starts & before).sum(axis=0)
        closed = ends | (self._length_mm >= _OPEN_MM)
        if (counted := closed & (self._weeds > 0)).any():
            self._gaps_mm.extend(np.repeat(self._length_mm[counted], self._weeds[counted]).tolist())
            if len(self._gaps_mm) >= _ENOUGH:
                tight_mm = sorted(self._gaps_mm)[len(self._gaps_mm) * _TIGHT_PERCENT // 100]
                self.tight_mm = tight_mm if tight_mm < _OPEN_MM else None
        after = ~np.logical_or.accumulate(near_crop[::-1])[::-1]
        self._length_mm[ends], self._weeds[closed] = after.sum(axis=0)[ends] * step_mm, 0
        self._weeds[ends] = (weed_starts & after).sum(axis=0)[ends]
