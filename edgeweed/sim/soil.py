"""The soil of a drawn field: a texture that is fixed to the ground, and repeats."""

import functools
import math
from pathlib import Path

import cv2
import numpy as np

from edgeweed.cameras.files import list_photos, read_photo

SOIL_BGR = (62, 84, 112)
_DRAWN_TEXELS = (1536, 1024)  # along and across
_PHOTO_TEXELS, _PHOTO_GRID = (240, 320), (16, 8)  # of each photo, and how many there are along and across
_LEVELS = 5


class Soil:
    def __init__(self, shade: np.ndarray) -> None:
        """`shade` is about 1, at a millimetre a texel."""
        self._levels = [(shade[..., None] * np.array(SOIL_BGR, np.float32)).clip(0, 255).astype(np.uint8)]
        for _ in range(_LEVELS - 1):
            self._levels.append(cv2.resize(self._levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))

    def picture(self, ground_from_pixels: np.ndarray, width_px: int, height_px: int) -> np.ndarray:
        mm_per_px = math.hypot(*ground_from_pixels[0, :2])
        level = min(max(math.floor(math.log2(mm_per_px / 1.2)), 0), _LEVELS - 1)
        tile, texel_mm = self._levels[level], 2**level
        texels = np.array([[0, -1 / texel_mm, len(tile[0]) / 2], [-1 / texel_mm, 0, 0]]) @ ground_from_pixels
        texels[:, 2] = (texels[:, 2] - 0.5) % tile.shape[1::-1]
        flags = (cv2.INTER_LINEAR if level else cv2.INTER_NEAREST) | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(tile, texels, (width_px, height_px), flags=flags, borderMode=cv2.BORDER_WRAP)


@functools.cache
def drawn_soil() -> Soil:
    random, shade = np.random.default_rng(0), np.ones(_DRAWN_TEXELS, np.float32)
    for grain_mm, depth in ((40, 0.05), (9, 0.07), (2, 0.06)):
        noise = random.standard_normal([side // grain_mm for side in _DRAWN_TEXELS], np.float32)
        shade += depth * cv2.resize(noise, shade.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return Soil(shade)


@functools.lru_cache(4)
def photographed_soil(folder: Path) -> Soil:
    """Paved with a folder's photos, each 320 x 240 mm. They get the soil's colour, so their plants are no weeds."""
    paths, random = list_photos(folder), np.random.default_rng(0)
    chosen = np.resize(random.permutation(len(paths)), _PHOTO_GRID)
    greys = {
        index: cv2.resize(
            cv2.cvtColor(read_photo(paths[index]), cv2.COLOR_BGR2GRAY),
            _PHOTO_TEXELS[::-1],
            interpolation=cv2.INTER_AREA,
        )
        for index in set(chosen.ravel().tolist())
    }
    mosaic = np.block([[greys[index] for index in row] for row in chosen.tolist()]).astype(np.float32)
    return Soil(mosaic / max(1.0, float(mosaic.mean())))
