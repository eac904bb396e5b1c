"""How far the ground has slid between two pictures, by correlating their fine texture at every shift."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

_PIXELS = 160 * 120  # every frame is shrunk to about this many, so its size hardly changes the cost
_OVERSAMPLE = 4
MAX_ALONG, _MAX_ACROSS = 0.75, 0.15  # the largest shifts, as shares of the picture
_FLAT_LEVELS = 0.25  # a local contrast below this many grey levels is rounding, not texture
_MIN_TEXTURED = 0.3
_MIN_LIKENESS = 0.35
_MAX_RIVAL = 0.65  # the next best shift's score, as a share of the best


@dataclass(frozen=True)
class Texture:
    values: np.ndarray
    spectrum: np.ndarray
    bare: bool


@dataclass(frozen=True)
class Slide:
    down_px: float  # forward travel moves the ground down the picture
    right_px: float
    likeness: float  # the correlation where the two overlap: 1 for the same picture


def texture_of(image: np.ndarray) -> Texture:
    height, width = image.shape[:2]
    scale = min(1.0, math.sqrt(_PIXELS / (height * width)))
    size = max(16, round(width * scale)), max(16, round(height * scale))
    if width > size[0] * _OVERSAMPLE:  # averaging every pixel of a large frame would cost more than all the rest
        image = cv2.resize(image, (size[0] * _OVERSAMPLE, size[1] * _OVERSAMPLE), interpolation=cv2.INTER_LINEAR)
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2.0)
    # With contrast levelled, the wide ground outvotes a hard edge that rides along, such as the robot's shadow.
    contrast = np.sqrt(cv2.blur(detail * detail, (7, 7)).clip(0))
    values = detail / (contrast + _FLAT_LEVELS)
    rows, columns = (len(shifts) for shifts in _shifts(values.shape))
    padded = np.zeros((cv2.getOptimalDFTSize(size[1] + rows // 2), cv2.getOptimalDFTSize(size[0] + columns // 2)), "f4")
    padded[: size[1], : size[0]] = values  # with no padding, a long step forward would look like a short one back
    return Texture(values, cv2.dft(padded), float(np.mean(contrast > _FLAT_LEVELS)) < _MIN_TEXTURED)


def slide_between(before: Texture, after: Texture) -> Slide | None:
    """None unless one shift fits well, and much better than any other."""
    if before.bare or after.bare or before.values.shape != after.values.shape:
        return None
    downs, rights = _shifts(before.values.shape)
    sums = cv2.idft(cv2.mulSpectrums(after.spectrum, before.spectrum, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    sums, overlap = sums[downs][:, rights], _overlap(before.values.shape)
    scores = sums / np.sqrt(overlap)  # so that chance scores the same at every shift
    row, column = divmod(int(scores.argmax()), len(rights))
    if not (0 < row < len(downs) - 1 and 0 < column < len(rights) - 1):
        return None
    best = scores[row, column]
    scores[max(0, row - 5) : row + 6, max(0, column - 3) : column + 4] = 0  # blur stretches the peak along the track
    down, right = int(downs[row]), int(rights[column])
    likeness = _likeness(before.values, after.values, down, right)
    if scores.max() >= _MAX_RIVAL * best or likeness < _MIN_LIKENESS:
        return None
    around = np.s_[row - 1 : row + 2, column - 1 : column + 2]
    means = sums[around] / overlap[around]
    return Slide(down + _summit(*means[:, 1].tolist()), right + _summit(*means[1].tolist()), likeness)


def _shifts(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    down, right = int(shape[0] * MAX_ALONG), int(shape[1] * _MAX_ACROSS)
    return np.arange(-down, down + 1), np.arange(-right, right + 1)


@functools.lru_cache(maxsize=4)
def _overlap(shape: tuple[int, ...]) -> np.ndarray:
    downs, rights = _shifts(shape)
    return np.outer(shape[0] - abs(downs), shape[1] - abs(rights)).astype(np.float32)


def _likeness(before: np.ndarray, after: np.ndarray, down: int, right: int) -> float:
    height, width = before.shape
    old = before[max(0, -down) : height - max(0, down), max(0, -right) : width - max(0, right)]
    new = after[max(0, down) : height - max(0, -down), max(0, right) : width - max(0, -right)]
    return float((old * new).sum()) / (math.sqrt((old * old).sum() * (new * new).sum()) or 1.0)


def _summit(left: float, middle: float, right: float) -> float:
    """Where the parabola through three samples peaks, in samples from the middle one."""
    bend = left - 2 * middle + right
    return max(-1.0, min(1.0, (left - right) / (2 * bend))) if bend < 0 else 0.0
