"""A map of a whole drive, with the field's limits and the ground that was treated twice."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edgeweed.sim.limits import TrueLimits, as_pairs

Colour = tuple[int, int, int]

KEY = "Map, north up. Grey: the tool's path, from the white dot. Dark red: outside the field, or a zone."
TWICE_KEY = " Red: treated twice."
_MOST_HEIGHT_PX, _RIM_MM = 800, 1500.0
_GROUND, _FORBIDDEN, _PATH, _TWICE, _START = (45, 58, 72), (30, 30, 110), (105, 105, 105), (0, 0, 255), (255, 255, 255)
_SUBPIXEL_BITS = 4


def draw_overview(
    swath: np.ndarray,
    layers: Sequence[tuple[Colour, np.ndarray]],
    limits: TrueLimits | None,
    twice: Sequence[BaseGeometry],
    heading_deg: float,
    width_px: int,
) -> np.ndarray:
    """`swath` and each layer are quadrilaterals, as [count, 4] of x + iy. `heading_deg` is that of x."""
    to_compass = np.exp(1j * np.radians(90 - heading_deg))  # to east + i north
    corners = as_pairs(swath.ravel() * to_compass)
    low, high = corners.min(axis=0) - _RIM_MM, corners.max(axis=0) + _RIM_MM
    mm_per_px = max((high - low) / (width_px, _MOST_HEIGHT_PX))
    height_px = round((high - low)[1] / mm_per_px)
    middle, middle_px = complex(*(low + high) / 2), complex(width_px - 1, height_px - 1) / 2
    image = np.full((height_px, width_px, 3), _GROUND, np.uint8)

    def fixed(points: np.ndarray) -> np.ndarray:
        pixels = (points * to_compass - middle).conj() / mm_per_px + middle_px
        return np.round(as_pairs(pixels) * (1 << _SUBPIXEL_BITS)).astype(np.int32)

    def fill(quads: np.ndarray, colour: Colour) -> None:
        for quad in fixed(quads):
            cv2.fillConvexPoly(image, quad, colour, cv2.LINE_8, _SUBPIXEL_BITS)

    fill(swath, _PATH)
    if limits:
        pixels = np.arange(width_px) + 1j * np.arange(height_px)[:, None]
        forbidden = ~limits.allows((((pixels - middle_px) * mm_per_px).conj() + middle) / to_compass)
        image[forbidden] = 0.35 * image[forbidden] + 0.65 * np.array(_FORBIDDEN)
    for colour, quads in layers:
        fill(quads, colour)
    for part in (part for shape in twice for part in shapely.get_parts(shape) if part.area):
        cv2.fillPoly(image, [fixed(shapely.get_coordinates(part) @ [1, 1j])], _TWICE, shift=_SUBPIXEL_BITS)
    cv2.circle(image, (fixed(swath[0, :2].mean()) >> _SUBPIXEL_BITS).tolist(), 6, _START, cv2.FILLED, cv2.LINE_AA)
    return image
