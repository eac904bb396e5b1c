"""A field's true plants, the tool's true path over it, and the ground that got wet. Lengths are in millimetres."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edgeweed.config.tool import ToolSettings

BODY_PITCH_MM = 2.0
_FINE = 8  # a body is drawn this much finer than its pitch, since OpenCV fills a shape's boundary too
_QUAD_MM = 50.0
_COURSE_STEP_MM = 10.0


@dataclass(frozen=True, eq=False)
class TruePlant:
    is_crop: bool
    x_mm: float
    y_mm: float
    leaves: tuple[np.ndarray, ...]  # closed outlines, each [points, 2], with points about a millimetre apart
    filled: np.ndarray | None = None  # its `body`, where that is not simply the inside of the leaves
    species: str = ""

    @property
    def role(self) -> str:
        return "crop" if self.is_crop else "weed"

    @property
    def name(self) -> str:
        return self.species or self.role

    @property
    def centre_mm(self) -> complex:
        """A drawn plant's stem, or the centroid of one from a photo."""
        return complex(self.x_mm, self.y_mm)

    @cached_property
    def outline(self) -> np.ndarray:
        return np.concatenate(self.leaves)

    @cached_property
    def box_mm(self) -> np.ndarray:
        """The lowest x and y, and the highest."""
        return np.array([self.outline.min(axis=0), self.outline.max(axis=0)])

    @property
    def extent_mm(self) -> tuple[float, float]:
        return float(self.box_mm[0, 0]), float(self.box_mm[1, 0])

    @cached_property
    def body(self) -> np.ndarray:
        """Points all over it, BODY_PITCH_MM apart."""
        if self.filled is not None:
            return self.filled
        low, step_mm = self.box_mm[0], BODY_PITCH_MM / _FINE
        canvas = np.zeros(((self.box_mm[1] - low) / step_mm + 2).astype(int)[::-1], np.uint8)
        for leaf in self.leaves:
            cv2.fillPoly(canvas, [np.round((leaf - low) / step_mm).astype(np.int32)], (1,))
        return low + (np.argwhere(canvas[_FINE // 2 :: _FINE, _FINE // 2 :: _FINE])[:, ::-1] + 0.5) * BODY_PITCH_MM

    @property
    def area_mm2(self) -> float:
        return len(self.body) * BODY_PITCH_MM**2


@dataclass(frozen=True)
class Stretch:
    """Between two distances along the course."""

    lane: int
    start_mm: float
    end_mm: float


class Course:
    """Where the tool is at each distance. Without arguments, it is straight along x; y is to the left."""

    lap_mm = math.inf  # after this distance it comes over the same ground again

    def __init__(self, bends: Sequence[tuple[float, float]] = (), axle_ahead_mm: float = 0.0) -> None:
        """`bends` are (distance, curvature) of the axle's path, to be interpolated. It is straight beyond them."""
        self.axle_ahead_mm = axle_ahead_mm
        self._bends = np.array([(-1.0, 0.0), *bends]).T
        self._at_mm = np.arange(-_COURSE_STEP_MM, self._bends[0, -1] + 2 * _COURSE_STEP_MM, _COURSE_STEP_MM)
        turns = self.curvature(self._at_mm[1:] - _COURSE_STEP_MM / 2) * _COURSE_STEP_MM
        self._heading = np.concatenate([[0], np.cumsum(turns)])
        steps = np.exp(1j * (self._heading[1:] - turns / 2)) * _COURSE_STEP_MM
        self._axle = np.concatenate([[0], np.cumsum(steps)]) + axle_ahead_mm - _COURSE_STEP_MM

    def curvature(self, at_mm: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(at_mm), self._bends[0], self._bends[1], right=0.0)

    def heading_rad(self, at_mm: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(at_mm), self._at_mm, self._heading)

    def place(self, at_mm: ArrayLike, ahead_mm: ArrayLike = 0.0, left_mm: ArrayLike = 0.0) -> np.ndarray:
        """A point on the robot, as x + iy on the ground."""
        at_mm = np.asarray(at_mm)
        beyond_mm = at_mm - np.minimum(np.maximum(at_mm, self._at_mm[0]), self._at_mm[-1])
        offset = beyond_mm + ahead_mm - self.axle_ahead_mm + 1j * np.asarray(left_mm)
        return np.interp(at_mm, self._at_mm, self._axle) + offset * np.exp(1j * self.heading_rad(at_mm))

    def behind(self, behind_mm: float) -> "Course":
        """The course of a tool that is so far behind this one's."""
        course = copy.copy(self)
        course.axle_ahead_mm += behind_mm
        return course

    def on_robot(self, points: np.ndarray, at_mm: ArrayLike) -> np.ndarray:
        """Points given as x + iy, as ahead + i left."""
        return (points - self.place(at_mm)) * np.exp(-1j * self.heading_rad(at_mm))

    def passing(self, points: np.ndarray, near_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """For points that the tool's line passes close to `near_mm`: at what distance it does, and how far left."""
        seen = self.on_robot(points, near_mm)
        return near_mm + seen.real / np.maximum(1 - self.curvature(near_mm) * seen.imag, 0.3), seen.imag

    def crossings(self, points: np.ndarray) -> np.ndarray:
        """The distance at which the tool's line passes over each point."""
        at_mm = self._rough_crossings(points)
        for _ in range(12):
            seen = self.on_robot(points, at_mm)
            at_mm = at_mm + seen.real / np.maximum(1 - self.curvature(at_mm) * seen.imag, 0.3)
        return np.where(np.abs(self.on_robot(points, at_mm).real) < 0.5, at_mm, math.nan)

    def _rough_crossings(self, points: np.ndarray) -> np.ndarray:
        """For a course that keeps heading up x."""
        tool = self.place(self._at_mm)
        return points.real + np.interp(points.real, tool.real, self._at_mm - tool.real)


class WetGround:
    """Stretches as short quadrilaterals."""

    def __init__(self, stretches: Sequence[Stretch], tool: ToolSettings, course: Course) -> None:
        counts = [max(1, math.ceil((each.end_mm - each.start_mm) / _QUAD_MM)) for each in stretches]
        self.owner = np.repeat(np.arange(len(stretches)), counts).astype(int)  # each one's stretch
        part = np.arange(len(self.owner)) - np.repeat(np.cumsum(counts) - counts, counts)
        table = np.reshape([(tool.lane_left_mm(s.lane), s.start_mm, s.end_mm) for s in stretches], (-1, 3))
        left_mm, start_mm, end_mm, parts = np.column_stack([table, counts])[self.owner].T[..., None]
        shares = (part[:, None] + np.array([0, 0, 1, 1])) / parts
        self.at_mm = start_mm + shares * (end_mm - start_mm)
        ahead_mm = ((shares == 1) * 1.0 - (shares == 0)) * tool.nozzle_length_mm / 2
        self.corners = course.place(self.at_mm, ahead_mm, left_mm + np.array([1, -1, -1, 1]) * tool.footprint_mm / 2)
        self._low_x, self._high_x = self.corners.real.min(axis=1), self.corners.real.max(axis=1)
        self._low_y, self._high_y = self.corners.imag.min(axis=1), self.corners.imag.max(axis=1)

    def area_mm2(self, from_mm: float, until_mm: float) -> float:
        """Ground that two shots wet counts twice."""
        a, b, c, d = self.corners.T
        start_mm, end_mm = self.at_mm[:, 0], self.at_mm[:, 2]
        share = (end_mm.clip(from_mm, until_mm) - start_mm.clip(from_mm, until_mm)) / (end_mm - start_mm).clip(1e-9)
        return float((np.abs(((c - a).conj() * (d - b)).imag) / 2 * share).sum())

    def near(self, box_mm: np.ndarray) -> np.ndarray:
        (low_x, low_y), (high_x, high_y) = box_mm
        along = np.flatnonzero((self._low_x <= high_x) & (self._high_x >= low_x))
        return along[(self._low_y[along] <= high_y) & (self._high_y[along] >= low_y)]

    def covers(self, points: np.ndarray, quads: np.ndarray) -> np.ndarray:
        """[point, quadrilateral], for points given as x + iy."""
        corners = self.corners[quads]
        sides = ((np.roll(corners, -1, axis=1) - corners).conj() * (points[:, None, None] - corners)).imag
        return (sides >= 0).all(axis=2) | (sides <= 0).all(axis=2)


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[:, 0] + 1j * points[:, 1]
