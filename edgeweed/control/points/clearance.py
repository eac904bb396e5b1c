"""Whether a disc of the map was all seen, and holds nothing that the tool spares."""

import math

import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.ground.map import CROP, CROP_EDGE, DOTS, SEEN, GroundMap

NEAR_CROP, UNSEEN = "near crop", "unseen"
_FINDINGS = (None, UNSEEN, NEAR_CROP)


def why_not_clear(ground: GroundMap, centre: complex, radius_mm: float) -> str | None:
    x, y, radius = (mm / ground.square_mm for mm in (centre.real, centre.imag, radius_mm))
    return _FINDINGS[_read_disc(ground.flags, ground.dots, ground.first, x, y, radius)]


@compiled
def _read_disc(flags: np.ndarray, dots: np.ndarray, first: tuple[int, int], x: float, y: float, radius: float) -> int:
    """An index into `_FINDINGS`. Lengths are in squares."""
    size, finding = len(flags), 0
    if min(x - first[0], y - first[1]) < radius or max(x - first[0], y - first[1]) >= size - radius:
        return 1
    for column in range(math.floor(x - radius), math.floor(x + radius) + 1):
        for row in range(math.floor(y - radius), math.floor(y + radius) + 1):
            if math.hypot(max(column - x, x - column - 1, 0), max(row - y, y - row - 1, 0)) > radius:
                continue
            found = flags[column % size, row % size]
            if not found & SEEN:
                finding = 1
            if found & CROP and (not found & CROP_EDGE or math.hypot(column + 0.5 - x, row + 0.5 - y) <= radius):
                return 2
            for dot in range(DOTS * DOTS if found & CROP_EDGE else 0):
                dot_x, dot_y = column + (dot // DOTS + 0.5) / DOTS, row + (dot % DOTS + 0.5) / DOTS
                if dots[column % size, row % size] >> dot & 1 and math.hypot(dot_x - x, dot_y - y) <= radius + 1 / DOTS:
                    return 2
    return finding
