"""A field of drawn plants on soil, and what a camera sees of it."""

import bisect
import math
from collections.abc import Sequence

import cv2
import numpy as np

from edgeweed.evaluation.shots import TruePlant

SOIL_BGR, CROP_BGR, WEED_BGR = (62, 84, 112), (92, 138, 38), (44, 178, 128)
_SOIL_TILE_PX = 1499
_SUBPIXEL_BITS = 4


def ellipse(x_mm: float, y_mm: float, length_mm: float, width_mm: float, angle_rad: float = 0.0) -> np.ndarray:
    turn = np.linspace(0, 2 * math.pi, max(12, round(3 * length_mm)), endpoint=False)
    points = (length_mm * np.cos(turn) + 1j * width_mm * np.sin(turn)) / 2 * np.exp(1j * angle_rad)
    return np.column_stack([x_mm + points.real, y_mm + points.imag])


def rosette(is_crop: bool, x_mm: float, y_mm: float, radius_mm: float, leaves: int, turn_rad: float) -> TruePlant:
    angles = [turn_rad + 2 * math.pi * leaf / leaves for leaf in range(leaves)]
    reach_mm, length_mm = 0.45 * radius_mm, 1.1 * radius_mm
    outlines = (
        ellipse(x_mm + reach_mm * math.cos(angle), y_mm + reach_mm * math.sin(angle), length_mm, length_mm / 2.2, angle)
        for angle in angles
    )
    return TruePlant(is_crop, x_mm, y_mm, tuple(outlines))


def row_crop(start_mm: float, end_mm: float, width_mm: float, seed: int) -> list[TruePlant]:
    """Two rows of crop, with weeds strewn evenly between and within them."""
    random = np.random.default_rng(seed)
    plants = [
        rosette(
            True, x_mm + random.normal(0, 15), y_mm + random.normal(0, 6), random.uniform(30, 45), 5, random.random()
        )
        for x_mm in np.arange(start_mm + 100, end_mm, 280)
        for y_mm in (-width_mm / 4, width_mm / 4)
    ]
    centres = np.array([(plant.x_mm, plant.y_mm) for plant in plants]).reshape(-1, 2)
    for _ in range(round(22e-6 * (end_mm - start_mm) * width_mm)):
        x_mm, y_mm = random.uniform(start_mm, end_mm), random.uniform(-0.49, 0.49) * width_mm
        if np.hypot(*(centres - (x_mm, y_mm)).T).min(initial=math.inf) > 55:
            plants.append(
                rosette(False, x_mm, y_mm, random.uniform(8, 18), int(random.integers(3, 7)), random.random())
            )
    return plants


class Field:
    def __init__(self, plants: Sequence[TruePlant]) -> None:
        self.plants = sorted(plants, key=lambda plant: plant.x_mm)
        self._reach_mm = max((plant.extent_mm[1] - plant.extent_mm[0] for plant in plants), default=0.0)
        self._soil: dict[int, np.ndarray] = {}

    def photograph(self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int) -> np.ndarray:
        """The view straight down on (x_mm, y_mm), with forward at the top."""
        px_per_mm = width_px / view_width_mm
        rows = np.arange(height_px) - round(x_mm * px_per_mm)
        image = self._soil_tile(width_px).take(rows, axis=0, mode="wrap")
        half_mm = height_px / px_per_mm / 2 + self._reach_mm
        first, last = (bisect.bisect(self.plants, x_mm + side, key=lambda p: p.x_mm) for side in (-half_mm, half_mm))
        centre_px = ((width_px - 1) / 2, (height_px - 1) / 2)
        for plant in sorted(self.plants[first:last], key=lambda plant: plant.is_crop):
            for index, leaf in enumerate(plant.leaves):
                points = ((y_mm, x_mm) - leaf[::3, ::-1]) * px_per_mm + centre_px
                colour = [level * (1 - 0.04 * (index % 3)) for level in (CROP_BGR if plant.is_crop else WEED_BGR)]
                fixed = np.round(points * (1 << _SUBPIXEL_BITS)).astype(np.int32)
                cv2.fillConvexPoly(image, fixed, colour, cv2.LINE_8, _SUBPIXEL_BITS)
        return image

    def _soil_tile(self, width_px: int) -> np.ndarray:
        if width_px not in self._soil:
            random, shade = np.random.default_rng(0), np.ones((_SOIL_TILE_PX, width_px), np.float32)
            for grain_px, depth in ((40, 0.05), (9, 0.07), (2, 0.06)):
                noise = random.standard_normal((_SOIL_TILE_PX // grain_px, width_px // grain_px + 1), np.float32)
                shade += depth * cv2.resize(noise, shade.shape[::-1], interpolation=cv2.INTER_CUBIC)
            self._soil[width_px] = (shade[..., None] * np.array(SOIL_BGR, np.float32)).clip(0, 255).astype(np.uint8)
        return self._soil[width_px]
