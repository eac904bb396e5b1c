"""Tables that turn a calibrated camera's raster into one seen from straight above."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.core.optics import CameraCalibration

_KNOT_PX = 8  # the geometry is worked out this far apart and interpolated, which keeps a new table quick
_FINEST_MM = 1.0
_MAX_GROWTH = 4  # of the pixel count, in a view that reaches far
_OUTSIDE = -2


@dataclass(frozen=True, eq=False)
class Rectifier:
    """Each pixel from above takes the raster's pixel under its middle. Those that none takes are put in one by one."""

    sources: np.ndarray  # [row, column, 2] of the raster's column and row
    missed: np.ndarray  # flat indices into the raster
    missed_to: np.ndarray  # where each of those belongs
    seen: np.ndarray
    ground_from_raster: np.ndarray

    def apply(self, raster: np.ndarray) -> np.ndarray:
        raster = np.ascontiguousarray(raster)
        above = cv2.remap(raster.view(np.uint8), self.sources, None, cv2.INTER_NEAREST).view(bool)  # type: ignore[call-overload]
        above.ravel()[self.missed_to[raster.ravel().take(self.missed)]] = True
        return above


@functools.lru_cache(64)
def rectifier(calibration: CameraCalibration, shape: tuple[int, int], rows: tuple[float, float]) -> Rectifier:
    """For a raster of `shape` that spans the frame's width, and its height between the shares `rows`."""
    height, width = shape
    scale = np.array([calibration.width_px / width, calibration.height_px * (rows[1] - rows[0]) / height])
    first_px = scale / 2 - 0.5 + (0, calibration.height_px * rows[0])
    knot = max(1, round(_KNOT_PX / scale.max()))
    ground_mm = _smooth(lambda points: calibration.ground_from_pixels(points * scale + first_px), shape, knot)
    known = np.isfinite(ground_mm[..., 0])
    if not known.any():
        nothing = np.zeros(0, np.intp)
        return Rectifier(np.full((1, 1, 2), _OUTSIDE, np.int16), nothing, nothing, np.zeros((1, 1), bool), np.eye(3))

    pitch_mm, far_left_mm, size = _grid(ground_mm[::knot, ::knot], knot, ground_mm)
    ground_from_raster = np.array([[0, -pitch_mm, far_left_mm[0]], [-pitch_mm, 0, far_left_mm[1]], [0, 0, 1]])

    def raster_from_above(points: np.ndarray) -> np.ndarray:
        return (calibration.pixels_from_ground(far_left_mm - points[..., ::-1] * pitch_mm) - first_px) / scale

    sources = np.rint(cv2.patchNaNs(_smooth(raster_from_above, size, knot), _OUTSIDE)).clip(_OUTSIDE, 32767)
    sources = sources.astype(np.int16)
    column, row = cv2.split(sources)
    seen = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    known[row[seen].astype(np.intp), column[seen].astype(np.intp)] = False
    missed = np.flatnonzero(known)
    to_row, to_column = np.rint((far_left_mm - ground_mm.reshape(-1, 2)[missed]) / pitch_mm).astype(np.intp).T
    seen.flags.writeable = False
    return Rectifier(sources, missed, to_row * size[1] + to_column, seen, ground_from_raster)


def _grid(knots_mm: np.ndarray, knot: int, ground_mm: np.ndarray) -> tuple[float, np.ndarray, tuple[int, int]]:
    """The pitch, first point and shape of a grid that covers the raster's pixels, and is about as fine as they are."""
    steps_mm = np.concatenate([np.linalg.norm(np.diff(knots_mm, axis=axis), axis=2).ravel() for axis in (0, 1)]) / knot
    steps_mm = np.append(steps_mm[np.isfinite(steps_mm)], _FINEST_MM)
    spare_mm = float(steps_mm.max())
    layers = cv2.split(ground_mm)
    low_mm = np.array([np.nanmin(layer) for layer in layers], float) - spare_mm
    high_mm = np.array([np.nanmax(layer) for layer in layers], float) + spare_mm
    coarsest_mm = math.sqrt(np.prod(high_mm - low_mm) / (_MAX_GROWTH * layers[0].size))
    pitch_mm = max(float(np.median(steps_mm)), coarsest_mm, _FINEST_MM)
    rows, columns = np.ceil((high_mm - low_mm) / pitch_mm).astype(int) + 1
    return pitch_mm, high_mm, (int(rows), int(columns))


def _smooth(function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int], knot: int) -> np.ndarray:
    """`function` of (column, row) at every pixel, from its value at every `knot`th."""
    rows, columns = ((np.arange(-(-length // knot) + 2) - 0.5) * knot - 0.5 for length in shape)
    knots = function(np.stack(np.meshgrid(columns, rows), axis=-1)).astype(np.float32)
    whole = cv2.resize(knots, None, fx=knot, fy=knot, interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(whole[knot : knot + shape[0], knot : knot + shape[1]])
