"""Vegetation by normalised excess green: ExG = 2g - r - b, or 0 where green is not the strongest channel."""

from typing import Literal

import cv2
import numpy as np

from edgeweed.config.perception import EXG_THRESHOLD
from edgeweed.core.compiled import compiled
from edgeweed.core.masks.bits import Bits
from edgeweed.core.masks.regions import Regions

# ExG is kept in a byte, rounded up, so "level > n" is exactly "ExG > n / 120". That makes 0.05 and 0.1 exact.
LEVELS_PER_EXG = 120
_PUBLISHED_FLOOR = 0.05
# Dividing by brightness turns noise in shadows, and dark moss, into green. So a pixel must also exceed 2G - R - B by
# a share of the frame's mean R + G + B, and by the sensor's noise.
_GREEN_EXCESS_SHARE, _INDIRECT_EXCESS_SHARE = 0.1, 0.13
_NOISE_EXCESS = 14
_WORD_PX = 8


def exg_levels(image: np.ndarray, spared: np.ndarray | None = None) -> np.ndarray:
    """ExG times LEVELS_PER_EXG for each pixel of a BGR image, or 0 where it is spared, in one pass."""
    levels = np.empty(image.shape[:2], np.uint8)
    spared = np.zeros(levels.shape, bool) if spared is None else spared
    _write_levels(_flat(image), _flat(spared).view(np.uint8), _flat(levels))
    return levels


def all_vegetation(image: np.ndarray, threshold: float | None, min_area_px: int) -> np.ndarray:
    """The `green` mode. Its threshold is fixed, because Otsu's would split bare soil in two."""
    return _clean(_green_in_light(image, threshold, _GREEN_EXCESS_SHARE), min_area_px)


def vegetation_outside(
    image: np.ndarray, spared: np.ndarray, threshold: float | Literal["otsu"] | None, min_area_px: int
) -> np.ndarray:
    """The ExG stage of the `indirect` mode. With "otsu" it is as published, and deep shade can hide every weed."""
    if threshold != "otsu":
        green = _green_in_light(image, threshold, _INDIRECT_EXCESS_SHARE)
        return _clean(cv2.subtract(green, spared.view(np.uint8), dst=green), min_area_px)
    levels = exg_levels(image, spared)
    counts = _count_levels(_flat(levels)).sum(axis=0)
    counts[0] -= cv2.countNonZero(spared.view(np.uint8))
    cv2.threshold(levels, max(_otsu(counts), _level(_PUBLISHED_FLOOR)), 1, cv2.THRESH_BINARY, dst=levels)
    return _clean(levels, min_area_px)


def _green_in_light(image: np.ndarray, threshold: float | None, excess_share: float) -> np.ndarray:
    min_excess = max(_NOISE_EXCESS, round(excess_share * sum(cv2.mean(image[::16, ::16]))))
    green = np.empty(image.shape[:2], np.uint8)
    _write_green(_flat(image), _level(threshold or EXG_THRESHOLD), min_excess, _flat(green))
    return green


def _flat(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1)


def _level(exg: float) -> int:
    return round(exg * LEVELS_PER_EXG)


def _otsu(counts: np.ndarray) -> int:
    """Otsu's threshold from a histogram. OpenCV's own takes no mask before 4.12."""
    below = np.cumsum(counts, dtype=np.float64)
    moment = np.cumsum(counts * np.arange(len(counts)), dtype=np.float64)
    spread = (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
    return int(spread.argmax())


def _clean(green: np.ndarray, min_area_px: int) -> np.ndarray:
    """Open, close, and drop the regions under `min_area_px`. The result takes the place of `green`."""
    bits = Bits.of(green)
    bits.open_and_close()
    regions = Regions(bits)
    return regions.paint(regions.areas_px >= min_area_px, green.view(bool))


@compiled
def _excess_and_total(bgr: np.ndarray, i: int) -> tuple[np.uint16, np.uint16]:
    """2G - R - B, or 0, and R + G + B. NumPy's functions keep to 16 bits, where Numba's operators would take 64."""
    b, g, r = np.uint16(bgr[3 * i]), np.uint16(bgr[3 * i + 1]), np.uint16(bgr[3 * i + 2])
    others = np.add(r, b)
    return np.multiply(np.subtract(np.add(g, g), others), np.uint16((g >= r) & (g >= b))), np.add(others, g)


@compiled
def _write_green(bgr: np.ndarray, level: int, min_excess: int, green: np.ndarray) -> None:
    per_total, per_excess, floor = np.uint16(level), np.uint16(LEVELS_PER_EXG), np.uint16(min_excess)
    brightest = np.uint16(0xFFFF // max(level, 1))  # past this the product overflows, and no excess could match it
    for i in range(green.size):
        excess, total = _excess_and_total(bgr, i)
        above = np.multiply(excess, per_excess) > np.multiply(total, per_total)
        green[i] = above & (total <= brightest) & (excess >= floor)


@compiled
def _write_levels(bgr: np.ndarray, spared: np.ndarray, levels: np.ndarray) -> None:
    for i in range(levels.size):
        excess, total = _excess_and_total(bgr, i)
        total = np.maximum(total, np.uint16(1))
        rounded_up = np.add(np.multiply(excess, np.uint16(LEVELS_PER_EXG)), np.subtract(total, np.uint16(1)))
        level = np.uint8(np.int32(np.float32(rounded_up) / np.float32(total)))
        levels[i] = np.bitwise_and(level, np.subtract(spared[i], np.uint8(1)))


@compiled
def _count_levels(levels: np.ndarray) -> np.ndarray:
    """Most of a field is 0, and is counted a word at a time. Neighbours count apart, so none waits for another."""
    counts = np.zeros((_WORD_PX, 256), np.int64)
    words, zeros = levels[: levels.size // _WORD_PX * _WORD_PX].view(np.uint64), 0
    for word in range(words.size):
        if words[word]:
            for byte in range(_WORD_PX):
                counts[byte, levels[_WORD_PX * word + byte]] += 1
        else:
            zeros += _WORD_PX
    counts[0, 0] += zeros
    for i in range(_WORD_PX * words.size, levels.size):
        counts[0, levels[i]] += 1
    return counts
