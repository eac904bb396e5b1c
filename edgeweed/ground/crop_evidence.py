"""What one sighting of crop is worth. A speck is a vote, a seedling is several, and a plant settles the matter."""

import math

import cv2
import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.vision.plants import Plants

FOR_GOOD = 255  # the most weight that a square holds, which no number of sightings outvotes
OWED = 1.0  # a square is spared while it has this much weight for each time that it was seen
_LEAST_WEIGHT = 2.0  # of any speck
_MM2_A_WEIGHT, _PIXELS_A_WEIGHT = 12.0, 2
_SURE_WEIGHT = 24
# Crop counts for all the ground this near, since timing noise moves a plant from frame to frame.
_NEAR_MM, _NEAR_PIXELS = 20.0, 4
_SURE_SCORE = 0.5
FAINT_SHARE = 0.05  # of its area, that a faint detection counts for


def crop_weights(area_mm2: np.ndarray, square_mm: float, pixel_mm2: float) -> np.ndarray:
    """From the crop's area in each square. A coarse raster's pixels are large, and one of them is still a speck."""
    radius = math.ceil(max(_NEAR_MM, _NEAR_PIXELS * math.sqrt(pixel_mm2)) / square_mm)
    near_mm2 = cv2.boxFilter(area_mm2, -1, (2 * radius + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
    unit_mm2 = max(_MM2_A_WEIGHT, _PIXELS_A_WEIGHT * pixel_mm2)
    return _weigh(near_mm2, unit_mm2, _LEAST_WEIGHT, _SURE_WEIGHT)


@compiled
def _weigh(near_mm2: np.ndarray, unit_mm2: float, least: float, sure: float) -> np.ndarray:
    weights = np.empty(near_mm2.shape, np.uint8)
    for x in range(near_mm2.shape[0]):
        for y in range(near_mm2.shape[1]):
            size = near_mm2[x, y] / unit_mm2
            weights[x, y] = 0 if size < 1e-5 else FOR_GOOD if size >= sure else int(least + size)
    return weights


def faint_crop(plants: Plants) -> np.ndarray | None:
    """A raster of where a detector has found crop with a low score only, if it has anywhere."""
    found = [(each.score >= _SURE_SCORE, each.box) for each in plants.detections if each.role == "crop" and each.score]
    if all(is_sure for is_sure, _ in found):
        return None
    (rows, columns), (top, bottom) = plants.crop.shape, plants.rows
    faint = np.zeros((rows, columns), bool)
    for is_sure, box in sorted(found):
        corners = np.round(box).reshape(2, 2) / (plants.width, plants.height) - (0, top)
        (x1, y1), (x2, y2) = (corners * (columns, rows / (bottom - top)) + [[-1], [2]]).astype(int).clip(0)
        faint[y1:y2, x1:x2] = not is_sure
    return faint
