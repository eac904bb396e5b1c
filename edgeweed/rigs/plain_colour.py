"""The published ExG stage in plain NumPy, as a reference for the fast one in `perception`."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

GRID = (6, 8)
MARGIN_PX, MIN_AREA_PX, FLOOR, BINS_PER_EXG = 15, 150, 0.05, 120


def plain_cells(image: np.ndarray, boxes: Iterable[Sequence[float]]) -> np.ndarray:
    """The published steps, one by one: NumPy in float32 for the pixels, and OpenCV for shapes and regions."""
    crop = np.zeros(image.shape[:2], np.uint8)
    for x1, y1, x2, y2 in boxes:
        crop[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)] = 1
    free = cv2.dilate(crop, np.ones((2 * MARGIN_PX + 1,) * 2, np.uint8)) == 0
    b, g, r = (image[..., channel].astype(np.float32) for channel in range(3))
    exg = np.where((g < r) | (g < b), 0, BINS_PER_EXG * (2 * g - r - b) / np.maximum(r + g + b, 1))
    otsu = cv2.threshold(np.ceil(exg[free]).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[0] if free.any() else 0
    mask = ((exg > max(otsu, round(FLOOR * BINS_PER_EXG))) & free).astype(np.uint8)
    for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        mask = cv2.morphologyEx(mask, operation, np.ones((3, 3), np.uint8))
    _, _, stats, centroids = cv2.connectedComponentsWithStats(mask, connectivity=8)
    cells = np.zeros(GRID, bool)
    for x, y in centroids[1:][stats[1:, cv2.CC_STAT_AREA] >= MIN_AREA_PX]:
        cells[int(GRID[0] * y / mask.shape[0]), int(GRID[1] * x / mask.shape[1])] = True
    return cells
