"""The colours that the page lays over a photo."""

from collections.abc import Mapping

import cv2
import numpy as np

from edgeweed.core.vision.plants import grow_mask
from edgeweed.perception.overlay import CELL, CROP, WEED, tint
from edgeweed.teach.taps import TapRole
from edgeweed.teach.teacher import Labelling

_ALPHA, _RIM_ALPHA = 120, 230
# BGR. Each species takes the next shade of its role, and all stay plainly blue or plainly red.
_SHADES = {
    "crop": (CROP, (255, 230, 0), (255, 60, 60)),
    "weed": (WEED, (200, 0, 255), (0, 120, 255), (160, 150, 255)),
}


def overlay(labelling: Labelling, classes: Mapping[str, TapRole]) -> np.ndarray:
    """BGRA. A leaf shows through its tint, and has a firm rim so that a seedling can be seen."""
    table, roles = np.zeros((256, 1, 4), np.uint8), list(classes.values())
    for at, role in enumerate(roles):
        table[at + 1] = *_SHADES[role][roles[:at].count(role) % len(_SHADES[role])], _ALPHA
    table[-1] = *CELL, _ALPHA
    codes = np.where(labelling.unsure(), np.uint8(255), labelling.classes)
    colours = cv2.LUT(cv2.merge([codes] * 4), table)
    colours[..., 3][grow_mask(codes == 0, 1) & (codes > 0)] = _RIM_ALPHA
    return colours


def mistakes(image: np.ndarray, sprayed: np.ndarray, spared: np.ndarray, may_be_crop: np.ndarray) -> np.ndarray:
    """What a model makes of a photo, with a line around what it sprays and should perhaps not."""
    picture, line_px = tint(image, sprayed, spared), max(1, round(max(image.shape[:2]) / 320))
    around = grow_mask(sprayed & may_be_crop, 3 * line_px).view(np.uint8)
    cv2.drawContours(
        picture, cv2.findContours(around, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, CELL, line_px
    )
    return picture
