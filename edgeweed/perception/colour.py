"""Vegetation by normalised excess green: ExG = 2g - r - b, or 0 where green is not the strongest channel."""

from collections.abc import Callable
from typing import Any

import cv2
import numba
import numpy as np

# ExG is kept in a byte, rounded up, so "level > n" is exactly "ExG > n / 120". That makes 0.05 and 0.1 exact.
LEVELS_PER_EXG = 120
_PUBLISHED_FLOOR = 0.05
_GREEN_THRESHOLD = 0.1
# Dividing by brightness turns noise in shadows, and dark moss, into green. So a pixel must also exceed 2G - R - B by
# this share of the frame's mean R + G + B, and by the sensor's noise.
_MIN_EXCESS_SHARE = 0.1
_NOISE_EXCESS = 14
_SQUARE = np.ones((3, 3), np.uint8)


def _compiled(loop: Callable[..., None]) -> Any:
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(loop, cache=True, **options)
    except RuntimeError:  # nowhere to write the cache, as for a service user with no home
        return numba.njit(loop, **options)


@_compiled
def _write_levels(bgr: np.ndarray, min_excess: int, levels: np.ndarray) -> None:
    floor = np.float32(min_excess)
    for i in range(levels.size):
        b, g, r = np.float32(bgr[3 * i]), np.float32(bgr[3 * i + 1]), np.float32(bgr[3 * i + 2])
        excess = g + g - r - b
        level = np.ceil(np.float32(LEVELS_PER_EXG) * excess / max(r + g + b, np.float32(1)))
        levels[i] = np.int32(level) if (g >= r) & (g >= b) & (excess >= floor) else 0


def exg_levels(image: np.ndarray, min_excess: int = 0) -> np.ndarray:
    """ExG times LEVELS_PER_EXG for each pixel of a BGR image, in one pass."""
    levels = np.empty(image.shape[:2], np.uint8)
    _write_levels(np.ascontiguousarray(image).reshape(-1), min_excess, levels.reshape(-1))
    return levels


def all_vegetation(image: np.ndarray, threshold: float | None, min_area_px: int) -> np.ndarray:
    """The `green` mode. Its threshold is fixed, because Otsu's would split bare soil in two."""
    brightness = sum(cv2.mean(image[::16, ::16]))
    levels = exg_levels(image, max(_NOISE_EXCESS, round(_MIN_EXCESS_SHARE * brightness)))
    return _clean(levels > _level(threshold or _GREEN_THRESHOLD), min_area_px)


def vegetation_outside(image: np.ndarray, spared: np.ndarray, threshold: float | None, min_area_px: int) -> np.ndarray:
    """The ExG stage of the `indirect` mode, as published."""
    levels, free = exg_levels(image), ~spared
    if threshold is None:
        counts = cv2.calcHist([levels], [0], free.view(np.uint8), [256], [0, 256]).ravel()
        level = max(_otsu(counts), _level(_PUBLISHED_FLOOR))
    else:
        level = _level(threshold)
    return _clean((levels > level) & free, min_area_px)


def _level(exg: float) -> int:
    return round(exg * LEVELS_PER_EXG)


def _otsu(counts: np.ndarray) -> int:
    """Otsu's threshold from a histogram. OpenCV's own takes no mask before 4.12."""
    below = np.cumsum(counts, dtype=np.float64)
    moment = np.cumsum(counts * np.arange(len(counts)), dtype=np.float64)
    spread = (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
    return int(spread.argmax())


def _clean(mask: np.ndarray, min_area_px: int) -> np.ndarray:
    """Open, close, and drop the regions under `min_area_px`."""
    opened = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _SQUARE)
    closed = cv2.morphologyEx(opened, cv2.MORPH_CLOSE, _SQUARE)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(closed, connectivity=8)
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] < min_area_px) + 1:
        x, y, width, height, _ = stats[label].tolist()
        window = np.s_[y : y + height, x : x + width]
        closed[window][labels[window] == label] = 0
    return closed.view(bool)
