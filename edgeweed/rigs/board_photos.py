"""Photos of the calibration board, traced ray by ray. Neither the geometry nor the lens laws are edgeweed's own.

The world's axes are ahead of the tool, left and up, in millimetres.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edgeweed.calibrate.board import pattern

# A robot whose camera has yet to be calibrated.
CONFIG = """\
[[camera]]
source = "/dev/video0"

[perception]
mode = "green"

[odometry]
source = "encoder"
counts_per_m = 1000

[tool]
lanes = 8
lane_width_mm = 80
open_ms = 20
close_ms = 10

[board]
kind = "edgeweed"
port = "usb"
"""
# The angle from the axis that lands at a radius, given in focal lengths.
LENSES = {
    "mild barrel": lambda r: np.arctan(r * (1 + 0.12 * r**2)),
    "strong barrel": lambda r: np.arctan2(r, 1 - 0.28 * r**2),
    "fisheye": lambda r: r,
    "pincushion": lambda r: np.arctan(r * (1 - 0.08 * r**2 + 0.02 * r**4)),
}
_DOTS, _BORDER = 60, 40  # of the print: a square, and the paper around the squares
_PRINT = np.pad(pattern().generateImage((540, 360)), _BORDER, constant_values=255)


def turned(axis: int, degrees: float) -> np.ndarray:
    """A right-handed turn about the world's axis 0, 1 or 2."""
    matrix, (a, b) = np.eye(3), ((axis + 1) % 3, (axis + 2) % 3)
    matrix[a, a] = matrix[b, b] = math.cos(math.radians(degrees))
    matrix[b, a], matrix[a, b] = math.sin(math.radians(degrees)), -math.sin(math.radians(degrees))
    return matrix


@dataclass(frozen=True)
class Studio:
    lens: str = "strong barrel"
    size_px: tuple[int, int] = (1280, 720)
    focal_share: float = 0.85  # of the width
    lens_mm: tuple[float, float, float] = (500, 40, 600)
    tilt_deg: float = 20
    turn_deg: float = 3
    square_mm: float = 28
    thickness_mm: float = 5
    blur_px: float = 0.8
    noise: float = 4  # grey levels

    def directions(self, pixels: np.ndarray) -> np.ndarray:
        width, height = self.size_px
        right, down = np.moveaxis((pixels - (0.507 * width, 0.489 * height)) / (self.focal_share * width), -1, 0)
        radius = np.hypot(right, down) + 1e-12
        angle = LENSES[self.lens](radius)
        looking_down = np.stack([-down / radius * np.sin(angle), -right / radius * np.sin(angle), -np.cos(angle)], -1)
        return looking_down @ (turned(2, self.turn_deg) @ turned(0, 2) @ turned(1, -self.tilt_deg)).T

    def ground_mm(self, pixels: ArrayLike, height_mm: float = 0.0) -> np.ndarray:
        along = self.directions(np.asarray(pixels, float))
        return self.lens_mm[:2] + along[..., :2] * (height_mm - self.lens_mm[2]) / along[..., 2:]

    @cached_property
    def _rays(self) -> np.ndarray:
        """Four to a pixel."""
        grid = np.meshgrid(*(np.arange(2 * side) / 2 - 0.25 for side in self.size_px))
        return self.directions(np.stack(grid, -1)).astype(np.float32)

    def photograph(self, middle_mm: ArrayLike, attitude: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """`attitude` turns the board from lying flat with its arrows forward."""
        lens = attitude.T @ np.subtract(self.lens_mm, middle_mm) * _DOTS / self.square_mm
        column0, row0 = (_PRINT.shape[1] - 1) / 2 - lens[1], (_PRINT.shape[0] - 1) / 2 - lens[0]
        onto_print = np.array([[0, lens[2], column0], [lens[2], 0, row0], [0, 0, 1]]) @ attitude.T
        planes: Sequence[np.ndarray] = cv2.split(cv2.transform(self._rays, onto_print))
        column, row, depth = planes
        depth = np.minimum(depth, -1e-4)
        ink = cv2.GaussianBlur(_PRINT, (0, 0), 0.6)
        image: np.ndarray = cv2.remap(ink, column / depth, row / depth, cv2.INTER_LINEAR, borderValue=110)
        image = cv2.resize(image, self.size_px, interpolation=cv2.INTER_AREA).astype(np.float32)
        light = cv2.resize(random.uniform(0.6, 0.85, (3, 4)).astype(np.float32), self.size_px)
        image = cv2.GaussianBlur(image * light + 20, (0, 0), self.blur_px)
        image += self.noise * random.standard_normal(image.shape, np.float32)
        return cv2.cvtColor(image.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)

    def mark_mm(self) -> np.ndarray:
        """Where the mark lies in the ground photo: whole millimetres, as from a tape."""
        return np.round(self.ground_mm(np.divide(self.size_px, 2)) - (3 * self.square_mm, 25))

    def ground_photo(self, random: np.random.Generator, turn_deg: float = 0) -> np.ndarray:
        ahead_mm, left_mm = self.mark_mm()
        return self.photograph((ahead_mm + 3 * self.square_mm, left_mm, self.thickness_mm), turned(2, turn_deg), random)

    def flat_photos(self, random: np.random.Generator, reach: float = 0.36) -> Iterator[np.ndarray]:
        for column, row in [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]:
            spot = (0.5 + reach * np.array([column, row]) + random.uniform(-0.03, 0.03, 2)) * self.size_px
            middle_mm = (*self.ground_mm(spot), self.thickness_mm)
            yield self.photograph(middle_mm, turned(2, random.uniform(-20, 20)), random)

    def tilted_photos(self, random: np.random.Generator, reach: float = 0.25) -> Iterator[np.ndarray]:
        for index, (column, row) in enumerate([(-1, -1), (1, -1), (1, 1), (-1, 1), (0, 0), (0, 0)]):
            spot = (0.5 + reach * np.array([column, row]) + random.uniform(-0.05, 0.05, 2)) * self.size_px
            height_mm, way_deg = random.uniform(80, 140), 60 * index + random.uniform(-20, 20)
            attitude = (
                turned(2, way_deg) @ turned(0, random.uniform(20, 35)) @ turned(2, random.uniform(-20, 20) - way_deg)
            )
            yield self.photograph((*self.ground_mm(spot, height_mm), height_mm), attitude, random)

    def photos(self, seed: int) -> list[np.ndarray]:
        """The set that the guide asks for."""
        random = np.random.default_rng(seed)
        return [self.ground_photo(random), *self.flat_photos(random), *self.tilted_photos(random)]

    def errors_mm(self, robot_from_pixels: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Over the whole picture, out to its corner pixels. Ground that is left unmapped counts as infinitely wrong."""
        grid = np.stack(np.meshgrid(*(np.linspace(0, side - 1, 41) for side in self.size_px)), -1)
        return np.nan_to_num(np.linalg.norm(robot_from_pixels(grid) - self.ground_mm(grid), axis=-1), nan=np.inf)


def save_photos(folder: Path, photos: Iterable[np.ndarray]) -> Path:
    """As JPEG, with the first as the ground photo."""
    folder.mkdir(exist_ok=True)
    for index, photo in enumerate(photos):
        (folder / f"{index or 'ground'}.jpg").write_bytes(
            cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
        )
    return folder
