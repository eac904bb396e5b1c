"""A camera's stored calibration: its lens, and how it stands to the ground."""

import json
import math
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.inputs import read_input
from edgeweed.core.settings import Settings, validate

MAX_SLANT_DEG = 70.0  # from straight down; past it, a plant's own height moves it by nearly three times as much
_MAX_FILE_BYTES = 1 << 16
_RADII = np.tan(np.linspace(0, math.radians(80), 4096))
_SAMPLES = 513  # along a row or a column of the picture


class Lens(Settings):
    """OpenCV's pinhole with its rational distortion. A ray is (x, y) at z = 1: x to the right, y down, z outward."""

    focal_px: tuple[float, float] = Field(strict=False)
    centre_px: tuple[float, float] = Field(strict=False)
    # k1, k2, p1, p2, k3, k4, k5, k6
    distortion: tuple[float, float, float, float, float, float, float, float] = Field(default=(0.0,) * 8, strict=False)

    @model_validator(mode="after")
    def _focuses(self) -> "Lens":
        if min(self.focal_px) <= 0:
            raise ValueError("focal_px must be above 0")
        return self

    def pixels_from_rays(self, rays: np.ndarray) -> np.ndarray:
        """NaN past the radius at which the distortion folds back into the picture."""
        squared = (rays**2).sum(axis=-1, keepdims=True)
        squared = np.where(squared <= self._bends()[0][-1] ** 2, squared, np.nan)
        return (rays * self._radial(squared) + self._tangential(rays)) * self.focal_px + self.centre_px

    def rays_from_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """NaN where no ray lands. OpenCV's own inverse stops after five steps, far short of it on a wide lens."""
        radii, bent_radii = self._bends()
        bent = (pixels - self.centre_px) / self.focal_px
        rays = np.zeros_like(bent)
        for _ in range(6):
            radial = bent - self._tangential(rays)
            radius = np.hypot(radial[..., :1], radial[..., 1:]).clip(1e-12)
            rays = radial * (np.interp(radius, bent_radii, radii, right=np.nan) / radius)
        return rays

    def _radial(self, squared: np.ndarray) -> np.ndarray:
        k1, k2, _, _, k3, k4, k5, k6 = self.distortion
        above = 1 + squared * (k1 + squared * (k2 + squared * k3))
        return above / (1 + squared * (k4 + squared * (k5 + squared * k6)))

    def _tangential(self, rays: np.ndarray) -> np.ndarray:
        (p1, p2), x, y = self.distortion[2:4], rays[..., 0], rays[..., 1]
        xx, xy, yy = x * x, x * y, y * y
        return np.stack([2 * p1 * xy + p2 * (3 * xx + yy), 2 * p2 * xy + p1 * (xx + 3 * yy)], axis=-1)

    def _bends(self) -> tuple[np.ndarray, np.ndarray]:
        """Radii before and after distortion, for as far as both grow."""
        bent = _RADII * self._radial(_RADII**2)
        count = int(np.argmin(np.append(np.diff(bent) > 0, False))) + 1
        return _RADII[:count], bent[:count]


class CameraCalibration(Settings):
    """Ground points are (ahead_mm, left_mm) from the spot at the picture's centre, and the config places that spot.

    Pixels are (column, row), with whole numbers at their centres. A point that cannot be mapped gives NaN.
    """

    version: Literal[1] = 1
    width_px: int = Field(ge=16, le=8192)
    height_px: int = Field(ge=16, le=8192)
    lens: Lens
    rotation_rad: tuple[float, float, float] = Field(strict=False)  # Rodrigues: (ahead, left, up) to the lens's axes
    height_mm: float = Field(ge=10, le=10_000)  # of the lens above the ground
    residual_mm: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _looks_down_and_forward(self) -> "CameraCalibration":
        if not np.isfinite(self.foot_mm()).all():
            raise ValueError(f"the camera points over {MAX_SLANT_DEG:g} degrees from straight down; tilt it down")
        if abs(turn_deg := self.turn_deg) > 45:
            raise ValueError(f"the top of the picture is {abs(turn_deg):.0f} degrees from forward; turn the camera")
        return self

    @property
    def tilt_deg(self) -> float:
        """Of the lens's axis, from straight down."""
        return math.degrees(math.acos(min(1.0, -self._rotation()[2, 2])))

    @property
    def turn_deg(self) -> float:
        """How far to the left of forward the top of the picture points."""
        ahead_mm, left_mm = self.ground_from_pixels(self._middle_px() - (0, 1))
        return math.degrees(math.atan2(left_mm, ahead_mm))

    @property
    def view_width_mm(self) -> float:
        """The ground across the picture's middle row."""
        columns = np.linspace(-0.5, self.width_px - 0.5, _SAMPLES)
        left_mm = self.ground_from_pixels(np.stack([columns, np.full(_SAMPLES, self._middle_px()[1])], axis=1))[:, 1]
        return round(float(np.nanmax(left_mm) - np.nanmin(left_mm)), 1)

    def ground_from_pixels(self, pixels: ArrayLike) -> np.ndarray:
        return self._from_foot_mm(np.asarray(pixels, float)) + self.foot_mm()

    def pixels_from_ground(self, points_mm: ArrayLike) -> np.ndarray:
        from_foot_mm, rotation = np.asarray(points_mm, float) - self.foot_mm(), self._rotation()
        seen = from_foot_mm @ rotation[:, :2].T - self.height_mm * rotation[:, 2]
        depth_mm = np.where((seen[..., 2:] > 0) & self._is_steep(from_foot_mm), seen[..., 2:], np.nan)
        return self.lens.pixels_from_rays(seen[..., :2] / depth_mm)

    def _from_foot_mm(self, pixels: np.ndarray) -> np.ndarray:
        rotation = self._rotation()
        along = self.lens.rays_from_pixels(pixels) @ rotation[:2] + rotation[2]
        points_mm = along[..., :2] * self.height_mm / np.where(along[..., 2:] < 0, -along[..., 2:], np.nan)
        return np.where(self._is_steep(points_mm), points_mm, np.nan)

    def _is_steep(self, from_foot_mm: np.ndarray) -> np.ndarray:
        limit_mm = self.height_mm * math.tan(math.radians(MAX_SLANT_DEG))
        return np.hypot(from_foot_mm[..., :1], from_foot_mm[..., 1:]) <= limit_mm

    def foot_mm(self) -> np.ndarray:
        """The ground straight below the lens."""
        return -self._from_foot_mm(self._middle_px())

    def _middle_px(self) -> np.ndarray:
        return np.array([self.width_px - 1, self.height_px - 1]) / 2

    def _rotation(self) -> np.ndarray:
        return cv2.Rodrigues(np.array(self.rotation_rad))[0]


def read_calibration(path: Path) -> CameraCalibration:
    mend = "make it with edgeweed calibrate"
    try:
        values = json.loads(read_input(path, "a calibration", _MAX_FILE_BYTES, mend).decode("utf-8-sig"))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {first_line(error)}; check the path, or {mend}") from None
    except (ValueError, RecursionError):
        values = None
    if not (isinstance(values, dict) and "version" in values and "lens" in values):
        raise InputError(f"{path} is not a camera calibration; {mend}")
    if values["version"] != 1:
        raise InputError(f"{path} is of version {values['version']!r}, not 1; upgrade edgeweed, or {mend}")
    return validate(CameraCalibration, values, str(path))


def check_resolution(calibration: CameraCalibration, width_px: int, height_px: int) -> None:
    """Another mode may crop the sensor, so a calibration is never scaled to fit."""
    if (width_px, height_px) != (calibration.width_px, calibration.height_px):
        raise InputError(
            f"the calibration is for {calibration.width_px}x{calibration.height_px} pictures, not "
            f"{width_px}x{height_px}; set the camera to that size, or run edgeweed calibrate at this one"
        )
