"""The patch of ground that a camera sees.

Robot points are (ahead_mm, left_mm) from the tool's middle. Pixels are (column, row) of the whole frame, with whole
numbers at their centres. Both go in arrays of [..., 2].
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from edgeweed.core.optics import CameraCalibration, check_resolution
from edgeweed.ground.rectify import rectifier

Rows = tuple[float, float]  # a part of the frame's height, as shares from the top
WHOLE_FRAME: Rows = (0.0, 1.0)
_SHARES = np.linspace(0, 1, 257)


class Mounting(Protocol):
    """The keys of a `[[camera]]` table that place its picture."""

    @property
    def view_width_mm(self) -> float: ...
    @property
    def ahead_mm(self) -> float: ...
    @property
    def left_mm(self) -> float: ...
    @property
    def calibration(self) -> CameraCalibration | None: ...


@dataclass(frozen=True)
class View:
    """A camera that looks straight down, with the top of its image forward."""

    width_mm: float  # across the middle row
    length_mm: float  # along the middle column
    ahead_mm: float  # of the image's centre
    left_mm: float = 0.0
    width_px: int = 640
    height_px: int = 480

    @property
    def far_mm(self) -> float:
        return self.ahead_mm_at(0.0)

    @property
    def reach_mm(self) -> float:
        """The distance to the farthest ground in view."""
        return math.hypot(self.far_mm, abs(self.left_mm) + self.width_mm / 2)

    @property
    def foot_mm(self) -> tuple[float, float]:
        """The ground straight below the lens, about which the view grows as the camera rises."""
        return self.ahead_mm, self.left_mm

    def true_from_stated(self, scale: float, turn_rad: float) -> np.ndarray:
        """The 3x3 matrix that corrects robot points, for a camera that is so much higher and turned to the left."""
        (ahead_mm, left_mm), cos, sin = self.foot_mm, scale * math.cos(turn_rad), scale * math.sin(turn_rad)
        moved_mm = ahead_mm - cos * ahead_mm + sin * left_mm, left_mm - sin * ahead_mm - cos * left_mm
        return np.array([[cos, -sin, moved_mm[0]], [sin, cos, moved_mm[1]], [0.0, 0.0, 1.0]])

    def ahead_mm_at(self, row_share: float) -> float:
        """Of the middle column, from 0 at the frame's top edge to 1 at its bottom edge."""
        return self.ahead_mm + self.length_mm * (0.5 - row_share)

    def robot_from_pixels(self, points: ArrayLike) -> np.ndarray:
        return _transform(self.robot_from_raster(self.height_px, self.width_px), points)

    def pixels_from_robot(self, points: ArrayLike) -> np.ndarray:
        """Ground that is out of view gives pixels outside the frame."""
        return _transform(np.linalg.inv(self.robot_from_raster(self.height_px, self.width_px)), points)

    def top_down(
        self, raster: np.ndarray, rows: Rows = WHOLE_FRAME
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """A boolean raster of the frame's `rows`, as seen from straight above with forward up.

        With it come the part that was seen, or None for all of it, and its `robot_from_raster` matrix.
        """
        return raster, None, self.robot_from_raster(raster.shape[0], raster.shape[1], rows)

    def robot_from_raster(self, height: int, width: int, rows: Rows = WHOLE_FRAME) -> np.ndarray:
        """The 3x3 matrix from (column, row, 1) to (ahead_mm, left_mm, 1)."""
        across_mm, along_mm = self.width_mm / width, self.length_mm * (rows[1] - rows[0]) / height
        return np.array(
            [
                [0.0, -along_mm, self.ahead_mm_at(rows[0]) - along_mm / 2],
                [-across_mm, 0.0, self.left_mm + (self.width_mm - across_mm) / 2],
                [0.0, 0.0, 1.0],
            ]
        )


@dataclass(frozen=True)
class CalibratedView(View):
    """Any lens, at any tilt. A point that is too near the horizon, or that the lens cannot show, gives NaN."""

    calibration: CameraCalibration = field(kw_only=True)

    @cached_property
    def reach_mm(self) -> float:
        grid = np.stack(np.meshgrid(_SHARES[::4] * self.width_px, _SHARES * self.height_px), axis=-1) - 0.5
        return float(np.nanmax(np.linalg.norm(self.robot_from_pixels(grid), axis=-1)))

    @cached_property
    def foot_mm(self) -> tuple[float, float]:
        ahead_mm, left_mm = self.calibration.foot_mm().tolist()
        return self.ahead_mm + ahead_mm, self.left_mm + left_mm

    def ahead_mm_at(self, row_share: float) -> float:
        return self.ahead_mm + float(np.interp(row_share, *self._column))

    def robot_from_pixels(self, points: ArrayLike) -> np.ndarray:
        return self.calibration.ground_from_pixels(points) + np.array([self.ahead_mm, self.left_mm])

    def pixels_from_robot(self, points: ArrayLike) -> np.ndarray:
        return self.calibration.pixels_from_ground(np.subtract(points, (self.ahead_mm, self.left_mm)))

    def top_down(self, raster: np.ndarray, rows: Rows = WHOLE_FRAME) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tables = rectifier(self.calibration, raster.shape, rows)
        robot_from_raster = tables.ground_from_raster.copy()
        robot_from_raster[:2, 2] += self.ahead_mm, self.left_mm
        return tables.apply(raster), tables.seen, robot_from_raster

    def robot_from_raster(self, height: int, width: int, rows: Rows = WHOLE_FRAME) -> np.ndarray:
        raise TypeError("no matrix takes a calibrated camera's raster to the ground; use top_down")

    @cached_property
    def _column(self) -> tuple[np.ndarray, np.ndarray]:
        return _middle_column(self.calibration)


def make_view(camera: Mounting, width_px: int, height_px: int) -> View:
    """For frames of this size. Raises InputError if the camera was calibrated at another."""
    place = camera.ahead_mm, camera.left_mm, width_px, height_px
    if (calibration := camera.calibration) is None:
        return View(camera.view_width_mm, camera.view_width_mm * height_px / width_px, *place)
    check_resolution(calibration, width_px, height_px)
    length_mm = float(np.ptp(_middle_column(calibration)[1]))
    return CalibratedView(camera.view_width_mm, length_mm, *place, calibration=calibration)


def _middle_column(calibration: CameraCalibration) -> tuple[np.ndarray, np.ndarray]:
    """Shares of the height at which there is ground, and how far ahead of the image's centre each lies."""
    middle = np.full_like(_SHARES, (calibration.width_px - 1) / 2)
    ahead_mm = calibration.ground_from_pixels(np.stack([middle, _SHARES * calibration.height_px - 0.5], axis=1))[:, 0]
    return _SHARES[np.isfinite(ahead_mm)], ahead_mm[np.isfinite(ahead_mm)]


def _transform(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    return np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2]
