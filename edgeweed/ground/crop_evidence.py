"""What one sighting of crop weighs. Ground is spared while its weight is no less than the times that it was seen.

So a speck must be there in half of the frames, a seedling in a few, and a larger plant in one.
"""

import math

import cv2
import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.vision.plants import Plants

FOR_GOOD = 255  # the most weight that a square holds, which no number of sightings outvotes
_SPECK_WEIGHT = 2
_MM2_A_WEIGHT, _PIXELS_A_WEIGHT = 12.0, 2  # each adds one to that
_PLANT_WEIGHT = 24  # with this much added, it is spared for good
# Crop counts for all the ground this near, since timing noise moves a plant from frame to frame.
_NEAR_MM, _NEAR_PIXELS = 20.0, 4
_ROUNDING = 1e-5  # what a running sum may leave behind
_SURE_SCORE = 0.5
FAINT_SHARE = 0.05  # of its area, that a faint detection counts for


def crop_weights(area_mm2: np.ndarray, square_mm: float, pixel_mm2: float) -> np.ndarray:
    """From the crop's area in each square. A coarse raster's pixels are large, and one of them is still a speck."""
    radius = math.ceil(max(_NEAR_MM, _NEAR_PIXELS * math.sqrt(pixel_mm2)) / square_mm)
    near_mm2 = cv2.boxFilter(area_mm2, -1, (2 * radius + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
    unit_mm2 = max(_MM2_A_WEIGHT, _PIXELS_A_WEIGHT * pixel_mm2)
    return _weigh(near_mm2.ravel(), np.float32(1 / unit_mm2)).reshape(near_mm2.shape)


@compiled
def _weigh(near_mm2: np.ndarray, weight_per_mm2: np.float32) -> np.ndarray:
    weights = np.empty(len(near_mm2), np.uint8)
    for at in range(len(near_mm2)):
        size = near_mm2[at] * weight_per_mm2
        weight = np.uint8(FOR_GOOD) if size >= _PLANT_WEIGHT else np.uint8(np.int32(size) + _SPECK_WEIGHT)
        weights[at] = weight if size > _ROUNDING else np.uint8(0)
    return weights


def faint_crop(plants: Plants) -> np.ndarray | None:
    """A raster of where a detector has found crop with a low score only, if it has anywhere."""
    # Scores and boxes are rounded as a recording keeps them, so that a replay decides the same.
    crop = (each for each in plants.detections if each.role == "crop")
    found = [(round(each.score, 3) >= _SURE_SCORE, each.box) for each in crop if each.score]
    if all(is_sure for is_sure, _ in found):
        return None
    (rows, columns), (top, bottom) = plants.crop.shape, plants.rows
    faint = np.zeros((rows, columns), bool)
    for is_sure, box in sorted(found):  # the sure ones come last, and win an overlap
        corners = np.round(box).reshape(2, 2) / (plants.width, plants.height) - (0, top)
        (x1, y1), (x2, y2) = (corners * (columns, rows / (bottom - top)) + [[-1], [2]]).astype(int).clip(0)
        faint[y1:y2, x1:x2] = not is_sure
    return faint
