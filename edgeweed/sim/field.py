"""A field of drawn plants on soil, and what a camera sees of it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.evaluation.truth import TruePlant
from edgeweed.sim import soil
from edgeweed.sim.camera import ground_from_pixels
from edgeweed.sim.species import Species

SOIL_BGR, CROP_BGR, WEED_BGR = soil.SOIL_BGR, (92, 138, 38), (44, 178, 128)
_SUBPIXEL_BITS = 4


def ellipse(x_mm: float, y_mm: float, length_mm: float, width_mm: float, angle_rad: float = 0.0) -> np.ndarray:
    turn = np.linspace(0, 2 * math.pi, max(12, round(3 * length_mm)), endpoint=False)
    points = (length_mm * np.cos(turn) + 1j * width_mm * np.sin(turn)) / 2 * np.exp(1j * angle_rad)
    return np.column_stack([x_mm + points.real, y_mm + points.imag])


def leaf(x_mm: float, y_mm: float, reach_mm: float, angle_rad: float, slimness: float = 2.2) -> np.ndarray:
    """From a little behind a stem at (x_mm, y_mm), to a tip that is `reach_mm` from it."""
    middle_mm, length_mm = 0.45 * reach_mm, 1.1 * reach_mm
    x_mm, y_mm = x_mm + middle_mm * math.cos(angle_rad), y_mm + middle_mm * math.sin(angle_rad)
    return ellipse(x_mm, y_mm, length_mm, length_mm / slimness, angle_rad)


def rosette(is_crop: bool, x_mm: float, y_mm: float, radius_mm: float, leaves: int, turn_rad: float) -> TruePlant:
    angles = (turn_rad + 2 * math.pi * index / leaves for index in range(leaves))
    return TruePlant(is_crop, x_mm, y_mm, tuple(leaf(x_mm, y_mm, radius_mm, angle) for angle in angles))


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
    """A `Ground`. Its leaves must be convex."""

    has_stems = True

    def __init__(
        self, plants: Sequence[TruePlant], ground: soil.Soil | None = None, species: Species | None = None
    ) -> None:
        self.species = species or Species.of(plants)
        self.plants = sorted(plants, key=lambda plant: plant.x_mm)
        self._centres_mm = np.reshape([(plant.x_mm, plant.y_mm) for plant in self.plants], (-1, 2)).T.copy()
        self._reach_mm = max((float(np.ptp(plant.box_mm, axis=0).max()) for plant in plants), default=0.0)
        self._soil = ground or soil.drawn_soil()

    def photograph(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray:
        """The view straight down on (x_mm, y_mm), with the heading at the top."""
        ground = ground_from_pixels(x_mm, y_mm, view_width_mm, width_px, height_px, heading_rad)
        image = self._soil.picture(ground, width_px, height_px)
        to_fixed = np.linalg.inv(ground)[:2] * (1 << _SUBPIXEL_BITS)
        for plant in self._in_view(ground, width_px, height_px):
            for index, outline in enumerate(plant.leaves):
                colour = [level * (1 - 0.04 * (index % 3)) for level in (CROP_BGR if plant.is_crop else WEED_BGR)]
                fixed = np.round(outline[::3] @ to_fixed[:, :2].T + to_fixed[:, 2]).astype(np.int32)
                cv2.fillConvexPoly(image, fixed, colour, cv2.LINE_8, _SUBPIXEL_BITS)
        return image

    def texture(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray:
        ground = ground_from_pixels(x_mm, y_mm, view_width_mm, width_px, height_px, heading_rad)
        return self._soil.picture(ground, width_px, height_px)

    def labels(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray:
        ground = ground_from_pixels(x_mm, y_mm, view_width_mm, width_px, height_px, heading_rad)
        labels, to_pixels = np.zeros((height_px, width_px), np.uint8), np.linalg.inv(ground)
        for plant in self._in_view(ground, width_px, height_px):
            code = self.species.code(plant.name, plant.is_crop)
            for outline in plant.leaves:
                _fill_centres(labels, outline, to_pixels, code)
        return labels

    def _in_view(self, ground: np.ndarray, width_px: int, height_px: int) -> list[TruePlant]:
        """Crop comes last, since it overhangs the weeds."""
        x_mm, y_mm = ground[:2] @ [[0, 0, width_px, width_px], [0, height_px] * 2, [1] * 4]
        first, last = np.searchsorted(self._centres_mm[0], [x_mm.min() - self._reach_mm, x_mm.max() + self._reach_mm])
        inside = np.abs(self._centres_mm[1, first:last] - y_mm.mean()) < np.ptp(y_mm) / 2 + self._reach_mm
        return sorted((self.plants[index] for index in first + np.flatnonzero(inside)), key=lambda plant: plant.is_crop)


@compiled
def _fill_centres(labels: np.ndarray, leaf: np.ndarray, to_pixels: np.ndarray, value: int) -> None:
    """Label the pixels whose centres lie in a convex outline. OpenCV's fill takes in all that the outline touches."""
    height, width = labels.shape
    ends, top, bottom, last_u, last_v = np.empty((height, 2)), height, 0, 0.0, 0.0
    for index in range(-1, len(leaf)):
        u = to_pixels[0, 0] * leaf[index, 0] + to_pixels[0, 1] * leaf[index, 1] + to_pixels[0, 2]
        v = to_pixels[1, 0] * leaf[index, 0] + to_pixels[1, 1] * leaf[index, 1] + to_pixels[1, 2]
        if index >= 0:
            for row in range(max(0, math.ceil(min(v, last_v))), min(height, math.ceil(max(v, last_v)))):
                ends[row, int(v > last_v)] = last_u + (row - last_v) / (v - last_v) * (u - last_u)
                top, bottom = min(top, row), max(bottom, row + 1)
        last_u, last_v = u, v
    for row in range(top, bottom):
        left, right = min(ends[row, 0], ends[row, 1]), max(ends[row, 0], ends[row, 1])
        for column in range(max(0, math.ceil(left)), min(width, math.ceil(right))):
            labels[row, column] = value
