"""The rolling map: squares fixed to the ground around the robot, each holding what the camera saw there."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.core.plants import Plants
from edgeweed.core.pose import Pose
from edgeweed.ground.view import View

# A square has three words. SEEN and WEED have a bit for each sighting, so that a weed keeps its vote even where
# sightings disagree by a few squares. CROP is never taken back.
SEEN, WEED, CROP = 0, 1, 2
SIGHTINGS = 16
_SLACK_MM = 400.0  # how far the robot goes before the map is centred on it again
_NEAREST = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True)
class Patch:
    """One frame's evidence, cut to the map's squares."""

    first_square: tuple[int, int]  # along x and along y, counted from the ground's origin
    flags: np.ndarray  # [along x, along y, 3] of 0 or 1
    slot: int  # the sighting that it stands for


def project(plants: Plants, view: View, pose: Pose, travelled_mm: float, square_mm: float) -> Patch:
    """A square takes a weed or crop from any pixel in it, so the smallest seedling survives the change of scale."""
    rows, columns = plants.weed.shape
    top, bottom = plants.rows
    band = View(
        view.width_mm, view.length_mm * (bottom - top), view.far_mm - view.length_mm * (top + bottom) / 2, view.left_mm
    )
    ground_from_raster = pose.ground_from_robot() @ band.robot_from_raster(rows, columns)
    corners = ground_from_raster @ [[-0.5, -0.5, columns - 0.5, columns - 0.5], [-0.5, rows - 0.5] * 2, [1] * 4]
    low = np.floor(corners[:2].min(axis=1) / square_mm).astype(int)
    count = np.ceil(corners[:2].max(axis=1) / square_mm).astype(int) - low
    raster_from_patch = np.linalg.inv(ground_from_raster) @ _ground_from_squares(low, square_mm)

    # Pooling then sampling misses no pixel. A window of even size is half a pixel off its anchor.
    window = np.ceil([square_mm * columns / view.width_mm, square_mm * rows / band.length_mm]).astype(int)
    raster_from_patch[:2, 2] += (1 - window % 2) / 2
    kernel, size = np.ones(window[::-1], np.uint8), (int(count[1]), int(count[0]))
    pooled = [cv2.dilate(raster.view(np.uint8), kernel) for raster in (plants.weed, plants.crop)]
    layers = [np.ones((rows, columns), np.uint8), *pooled]
    flags = cv2.merge([cv2.warpAffine(layer, raster_from_patch[:2], size, flags=_NEAREST) for layer in layers])
    # Slots go by distance, so that sightings come from all along the view and a standstill cannot outvote the rest.
    slot = math.floor(travelled_mm * (SIGHTINGS - 1) / view.length_mm) % SIGHTINGS
    return Patch((int(low[0]), int(low[1])), flags, slot)


class GroundMap:
    """Holds at least the ground within `reach_mm` of the robot."""

    def __init__(self, square_mm: float, reach_mm: float) -> None:
        self.square_mm = square_mm
        self._radius = math.ceil((reach_mm + _SLACK_MM) / square_mm)
        self._squares = np.zeros((2 * self._radius, 2 * self._radius, 3), np.uint16)
        self._first = np.array([-self._radius, -self._radius])

    def forget(self) -> None:
        self._squares[:] = 0

    def follow(self, pose: Pose) -> None:
        first = np.array([round(pose.x_mm / self.square_mm), round(pose.y_mm / self.square_mm)]) - self._radius
        if np.abs(first - self._first).max() * self.square_mm < _SLACK_MM:
            return
        old, old_first = self._squares, self._first
        self._squares, self._first = np.zeros(old.shape, old.dtype), first
        here, there = self._overlap(old_first, old)
        here[:] = there

    def add(self, patch: Patch) -> None:
        squares, flags = self._overlap(np.array(patch.first_square), patch.flags)
        bits = flags.astype(np.uint16) << patch.slot
        squares[..., WEED] &= ~bits[..., SEEN]
        squares |= bits

    def sample(self, ground_from_grid: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """The square under each point of a grid. The matrix takes (column, row, 1) to (x_mm, y_mm, 1)."""
        squares_from_grid = np.linalg.inv(_ground_from_squares(self._first, self.square_mm)) @ ground_from_grid
        return cv2.warpAffine(self._squares, squares_from_grid[:2], (columns, rows), flags=_NEAREST)

    def _overlap(self, first: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the map and of `other`, which begins at square `first`, where they cover the same ground."""
        offset = first - self._first
        low = np.maximum(offset, 0)
        high = np.maximum(low, np.minimum(offset + other.shape[:2], self._squares.shape[:2]))
        (x0, y0), (x1, y1), (dx, dy) = low, high, offset
        return self._squares[x0:x1, y0:y1], other[x0 - dx : x1 - dx, y0 - dy : y1 - dy]


def _ground_from_squares(first: np.ndarray, square_mm: float) -> np.ndarray:
    """From (column, row, 1) of an array of squares to the square's centre. Rows run along x."""
    x_mm, y_mm = (first + 0.5) * square_mm
    return np.array([[0.0, square_mm, x_mm], [square_mm, 0.0, y_mm], [0.0, 0.0, 1.0]])
