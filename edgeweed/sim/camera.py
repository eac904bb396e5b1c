"""The true camera. Its geometry goes through OpenCV's own projection, and shares no code with the runtime's views."""

import cmath
import math
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError
from edgeweed.evaluation.truth import Course, TruePlant
from edgeweed.odometry.sensors.image_flow import small_size
from edgeweed.sim.species import Species

FRAME_PX = (640, 480)
_DOWN = np.array([[0.0, -1, 0], [-1, 0, 0], [0, 0, -1]])  # (ahead, left, up) to (right, down, outward)
_GRID_PX = 8
_MOST_HEIGHTS = 3.0  # ground farther than this from below the lens is not drawn
_MOST_PX = 2560


class Ground(Protocol):
    """Its views are straight down on (x_mm, y_mm), with the heading at the top."""

    @property
    def plants(self) -> list[TruePlant]: ...

    @property
    def species(self) -> Species: ...

    @property
    def has_stems(self) -> bool:
        """Whether each plant's centre is its true stem."""

    def photograph(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray: ...

    def texture(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray:
        """A photograph, without what is slow to draw and of no use to a tracker."""

    def labels(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray: ...


def ground_from_pixels(
    x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float
) -> np.ndarray:
    """For a view of a `Ground`: the 3x3 matrix from (column, row, 1) to (x_mm, y_mm, 1)."""
    cos, sin = (view_width_mm / width_px * part for part in (math.cos(heading_rad), math.sin(heading_rad)))
    right, down = (width_px - 1) / 2, (height_px - 1) / 2
    return np.array(
        [[sin, -cos, x_mm - sin * right + cos * down], [-cos, -sin, y_mm + cos * right + sin * down], [0, 0, 1]]
    )


@dataclass(frozen=True)
class Mount:
    """How a camera sits at one moment, against its settings."""

    rise_mm: float = 0.0
    widening: float = 0.0  # the share by which its lens and its mode make the view wider
    turn_rad: float = 0.0  # to the left
    mirrored: bool = False


AS_STATED = Mount()


class TrueCamera:
    """As its settings say, but tilted forward about the ground at its centre, and with more of OpenCV's k1."""

    def __init__(
        self, settings: CameraSettings, tilt_deg: float = 0.0, distortion: float = 0.0, exposure_s: float = 0.0
    ) -> None:
        self.size_px = settings.width_px or FRAME_PX[0], settings.height_px or FRAME_PX[1]
        self._centre_mm, self._exposure_s = (settings.ahead_mm, settings.left_mm), exposure_s
        self.mm_per_px = settings.view_width_mm / self.size_px[0]  # at the frame's middle
        self._window: tuple[float, int, int] = settings.view_width_mm, *self.size_px  # the view from straight above
        self._maps: tuple[np.ndarray, np.ndarray] | None = None  # from that to the frame
        self._height_mm = settings.calibration.height_mm if settings.calibration else settings.view_width_mm
        self._foot_mm = complex(*self._centre_mm)  # the ground below the lens
        if settings.calibration or tilt_deg or distortion:
            ground_mm, centre_mm = _rays_to_ground(settings, self.size_px, tilt_deg, distortion)
            self._foot_mm -= centre_mm
            self._aim(ground_mm)

    @property
    def far_mm(self) -> float:
        """From the tool to the far end of the view."""
        width_mm, width_px, height_px = self._window
        return self._centre_mm[0] + width_mm * height_px / width_px / 2

    def photograph(
        self, ground: Ground, course: Course, at_mm: float, speed_m_s: float, mount: Mount = AS_STATED
    ) -> np.ndarray:
        image = self._blurred(ground.photograph(*self._view(course, at_mm, mount)), speed_m_s)
        return self._framed(image, mount, cv2.INTER_LINEAR)

    def thumbnail(self, ground: Ground, course: Course, at_mm: float, speed_m_s: float, mount: Mount) -> np.ndarray:
        """At the size that the tracker works at, where that is all that looks at it. A bent view is drawn in full."""
        if self._maps:
            return self.photograph(ground, course, at_mm, speed_m_s, mount)
        x_mm, y_mm, width_mm, _, _, heading_rad = self._view(course, at_mm, mount)
        image = ground.texture(x_mm, y_mm, width_mm, *small_size(*self.size_px), heading_rad)
        return self._framed(self._blurred(image, speed_m_s), mount, cv2.INTER_LINEAR)

    def labels(self, ground: Ground, course: Course, at_mm: float, mount: Mount = AS_STATED) -> np.ndarray:
        return self._framed(ground.labels(*self._view(course, at_mm, mount)), mount, cv2.INTER_NEAREST)

    def _blurred(self, image: np.ndarray, speed_m_s: float) -> np.ndarray:
        if (blur_px := abs(speed_m_s) * 1000 * self._exposure_s * image.shape[1] / self._window[0]) <= 1:
            return image
        reach = math.ceil(blur_px / 2 - 0.5)
        weights = (blur_px / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1))).clip(0, 1)
        return cv2.sepFilter2D(image, -1, np.ones(1), weights / weights.sum())

    def _framed(self, above: np.ndarray, mount: Mount, interpolation: int) -> np.ndarray:
        image = cv2.remap(above, *self._maps, interpolation) if self._maps else above
        return cv2.flip(image, 1) if mount.mirrored else image

    def _view(self, course: Course, at_mm: float, mount: Mount) -> tuple[float, float, float, int, int, float]:
        scale = (1 + mount.rise_mm / self._height_mm) * (1 + mount.widening)
        offset = self._foot_mm + (complex(*self._centre_mm) - self._foot_mm) * cmath.rect(scale, mount.turn_rad)
        centre, (width_mm, *size_px) = complex(course.place(at_mm, offset.real, offset.imag)), self._window
        return (
            centre.real,
            centre.imag,
            scale * width_mm,
            size_px[0],
            size_px[1],
            float(course.heading_rad(at_mm)) + mount.turn_rad,
        )

    def _aim(self, ground_mm: np.ndarray) -> None:
        """`ground_mm` is each pixel's (ahead, left) from the spot at the frame's centre."""
        low, high = np.nanmin(ground_mm, axis=(0, 1)), np.nanmax(ground_mm, axis=(0, 1))
        mm_per_px = max(self.mm_per_px, (high - low).max() / _MOST_PX)
        height_px, width_px = (np.ceil((high - low) / mm_per_px).astype(int) + 2).tolist()
        self._centre_mm = tuple(self._centre_mm + (low + high) / 2)
        self._window = width_px * mm_per_px, width_px, height_px
        pixels = (np.array([height_px, width_px]) - 1) / 2 - (ground_mm - (low + high) / 2) / mm_per_px
        rows, columns = np.nan_to_num(pixels, nan=-9).astype(np.float32).transpose(2, 0, 1).copy()
        self._maps = columns, rows


def _rays_to_ground(
    settings: CameraSettings, size_px: tuple[int, int], tilt_deg: float, k1: float
) -> tuple[np.ndarray, complex]:
    """With them comes the spot at the frame's centre, from below the lens."""
    middle_px = (np.array(size_px) - 1) / 2
    if known := settings.calibration:
        focal_px, centre_px, bends = np.array(known.lens.focal_px), known.lens.centre_px, list(known.lens.distortion)
        rotation, height_mm = cv2.Rodrigues(np.array(known.rotation_rad))[0], known.height_mm
    else:  # as high as its view is wide
        focal_px, centre_px, bends = np.full(2, float(size_px[0])), middle_px, [0.0] * 5
        rotation, height_mm = _DOWN, settings.view_width_mm
    bends[0] += k1
    rotation = rotation @ cv2.Rodrigues(np.array([0.0, math.radians(tilt_deg), 0.0]))[0]
    matrix = np.array([[focal_px[0], 0, centre_px[0]], [0, focal_px[1], centre_px[1]], [0, 0, 1]])

    grid = np.stack(np.meshgrid(*(np.arange(0.0, side + _GRID_PX, _GRID_PX) for side in size_px)), axis=-1)
    pixels = np.vstack([grid.reshape(-1, 2), middle_px])
    rays, errors_px = np.column_stack([(pixels - centre_px) / focal_px, np.ones(len(pixels))]), np.ones_like(pixels)
    for _ in range(200):
        if not (unsettled := (np.abs(errors_px).max(axis=1) > 0.02) & (np.abs(rays).max(axis=1) < 5)).any():
            break
        landed = cv2.projectPoints(rays[unsettled], np.zeros(3), np.zeros(3), matrix, np.array(bends))[0][:, 0]
        errors_px[unsettled] = pixels[unsettled] - landed
        rays[unsettled, :2] += errors_px[unsettled] / focal_px
    ways = rays @ rotation
    ground_mm = ways[:, :2] * height_mm / np.minimum(ways[:, 2:], -1e-9) * -1
    ground_mm[~(np.abs(errors_px).max(axis=1) < 0.1) | (np.hypot(*ground_mm.T) > _MOST_HEIGHTS * height_mm)] = np.nan
    if np.isnan(ground_mm[-1]).any():
        raise InputError("the camera would look at the horizon; give a smaller --tilt-deg")
    coarse = (ground_mm[:-1] - ground_mm[-1]).reshape(grid.shape).astype(np.float32)
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) / _GRID_PX for side in size_px))
    return cv2.remap(coarse, columns, rows, cv2.INTER_LINEAR), complex(*ground_mm[-1])
