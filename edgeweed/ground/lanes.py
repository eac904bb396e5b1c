"""Read the map along each lane's own path."""

import functools
import math
from typing import NamedTuple

import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.motion import Motion
from edgeweed.core.placement import EXACT, ErrorBound
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.ground.map import CROP, SEEN, TREATED, GroundMap
from edgeweed.ground.runs import runs
from edgeweed.ground.sweep import Box, sweep_tool

ROWS_A_SQUARE = 5
LEAST_PACE = 0.25  # a lane that is nearer the middle of a turn would go backward at a little more steering
_SAMPLE_SQUARES = 2  # between the points at which a lane is checked for unseen ground
_INSET_SQUARES = 0.75  # of the outer ones, so that a view as wide as the tool does at any heading


class Boom(NamedTuple):
    lanes: int
    lane_width_mm: float
    footprint_mm: float  # across, of one nozzle
    footprint_length_mm: float
    crop_buffer_mm: float


class LaneReader:
    def __init__(self, boom: Boom, square_mm: float, beside_mm: float = 0.0) -> None:
        """A lane is unseen unless `beside_mm` of ground on each side of its nozzle was seen too."""
        self._boom, self._square_mm = boom, square_mm
        self._buffer_mm = max(boom.crop_buffer_mm, square_mm)  # or a shot could pass between an outline's dots
        self._middles_mm = ((boom.lanes - 1) / 2 - np.arange(boom.lanes)) * boom.lane_width_mm
        half_mm = max(0.0, boom.footprint_mm / 2 - _INSET_SQUARES * square_mm)
        across_mm = np.linspace(-half_mm, half_mm, math.ceil(2 * half_mm / _SAMPLE_SQUARES / square_mm) + 1)
        self._samples = (self._middles_mm[:, None] + across_mm) / square_mm
        self._own = np.abs(across_mm) <= max(boom.lane_width_mm / 2, np.abs(across_mm).min())
        self._half_mm, self._beside_mm = half_mm, beside_mm
        self._beside = functools.lru_cache(64)(self._points_beside)
        runs(np.ones((1, 1), bool))  # it compiles on first use, which must not fall in a control step

    def read(
        self, ground: GroundMap, motion: Motion, behind_mm: float, ahead_mm: float, growth: ErrorBound = EXACT
    ) -> LaneLookahead:
        """The buffer around crop and unseen ground is wider by `growth`, where a shot that is out would meet them."""
        boom, square_mm, curvature = self._boom, self._square_mm, motion.curvature_per_mm
        # Crop may stand just past the edge of what was seen.
        clear_mm = self._buffer_mm + boom.footprint_length_mm / 2
        sizes_mm = map(float, (boom.footprint_mm, clear_mm, growth.late_mm, growth.early_mm, square_mm))
        pace, spread, spare = _paces(self._middles_mm, float(curvature), *sizes_mm)
        first = math.floor((motion.travelled_mm - behind_mm) / square_mm)
        squares = math.ceil((behind_mm + ahead_mm) / square_mm)
        start = motion.pose_at((first - spare + 0.5) * square_mm)
        layers = np.zeros((4, boom.lanes, squares * ROWS_A_SQUARE), bool)
        place = start.x_mm / square_mm, start.y_mm / square_mm, start.heading_rad
        turn = float(curvature * square_mm), motion.axle_ahead_mm / square_mm
        across = self._samples, self._own, self._beside(round(growth.across_mm))
        grow = (self._buffer_mm + max(boom.footprint_length_mm, boom.lane_width_mm - boom.footprint_mm) / 2) / square_mm
        grow += growth.across_mm / square_mm
        box = _sample(ground.flags, ground.first, place, turn, across, spread, spare, layers, grow)

        pose, step_mm = motion.pose, square_mm / ROWS_A_SQUARE
        first_mm = first * square_mm - motion.travelled_mm
        path = pose.x_mm, pose.y_mm, math.cos(pose.heading_rad), math.sin(pose.heading_rad), curvature
        footprint_mm = boom.footprint_mm + 2 * growth.across_mm, boom.footprint_length_mm
        sizes = boom.lane_width_mm, *footprint_mm, self._buffer_mm, growth.early_mm, growth.late_mm
        sweep = np.array((*path, motion.axle_ahead_mm, first_mm, step_mm, square_mm, *sizes), float)
        weed, near_crop = layers[0], layers[1]
        sweep_tool(ground.flags, ground.dots, box, sweep, weed, near_crop)
        return LaneLookahead(first * ROWS_A_SQUARE, step_mm, weed.T, near_crop.T, layers[2].T, layers[3].T, pace)

    def _points_beside(self, more_mm: int) -> np.ndarray:
        beside_mm = self._beside_mm + more_mm
        count = math.ceil(beside_mm / _SAMPLE_SQUARES / self._square_mm)
        outward_mm = np.linspace(self._half_mm, self._half_mm + beside_mm, count + 1)[1:]
        return (self._middles_mm[:, None] + np.concatenate([-outward_mm, outward_mm])) / self._square_mm


@compiled
def _paces(
    middles_mm: np.ndarray,
    curvature_per_mm: float,
    footprint_mm: float,
    clear_mm: float,
    late_mm: float,
    early_mm: float,
    square_mm: float,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each lane's pace, the squares that it keeps clear before unseen ground and after it, and the most of those."""
    pace, spread = np.zeros(len(middles_mm)), np.empty((2, len(middles_mm)), np.int64)
    for lane in range(len(middles_mm)):
        own = 1 - curvature_per_mm * middles_mm[lane]
        if own - abs(curvature_per_mm) * footprint_mm / 2 >= LEAST_PACE:
            pace[lane] = own
        for side, more_mm in enumerate((late_mm, early_mm)):
            spread[side, lane] = math.ceil((clear_mm / (pace[lane] or 1.0) + more_mm) / square_mm - 1e-3)
    return pace, spread, int(spread.max())


@compiled
def _sample(
    flags: np.ndarray,
    first: tuple[int, int],
    place: tuple[float, float, float],
    turn: tuple[float, float],
    across: tuple[np.ndarray, np.ndarray, np.ndarray],
    spread: np.ndarray,
    spare: int,
    layers: np.ndarray,
    grow: float,
) -> Box:
    """Mark what covers broad ground, a square at a time, and return the box of all that is within `grow` of it.

    Lengths are in squares.
    """
    (x, y, heading), (curvature, axle_ahead), (samples, own, beside) = place, turn, across
    squares = layers.shape[2] // ROWS_A_SQUARE
    x, y = x + axle_ahead * math.cos(heading) - first[0], y + axle_ahead * math.sin(heading) - first[1]
    low_x = low_y = math.inf
    high_x = high_y = -math.inf
    cos, sin = math.cos(heading), math.sin(heading)
    step_x, step_y = cos, sin
    unseen_until = np.zeros(len(samples), np.int64)  # each row is marked once, however wide the error bound is
    for row in range(-spare, squares + spare):
        if curvature:
            cos, sin = math.cos(heading), math.sin(heading)
            step_x, step_y = math.cos(heading + curvature / 2), math.sin(heading + curvature / 2)
        tool_x, tool_y = x - axle_ahead * cos, y - axle_ahead * sin
        for left in (samples[0, -1], samples[-1, 0]):
            at_x, at_y = tool_x - left * sin, tool_y + left * cos
            low_x, low_y, high_x, high_y = min(low_x, at_x), min(low_y, at_y), max(high_x, at_x), max(high_y, at_y)
        for lane in range(len(samples)):
            every, some = SEEN, 0
            for index in range(len(own)):
                found = _flags_at(
                    flags, first, tool_x - samples[lane, index] * sin, tool_y + samples[lane, index] * cos
                )
                every, some = every & found, some | (found if own[index] else found & CROP)
            for index in range(beside.shape[1]):
                every &= _flags_at(flags, first, tool_x - beside[lane, index] * sin, tool_y + beside[lane, index] * cos)
            if some & CROP:
                _fill(layers, 1, lane, row, row)
            if not every:
                _fill(layers, 2, lane, max(row - spread[0, lane], unseen_until[lane]), row + spread[1, lane])
                unseen_until[lane] = row + spread[1, lane]
            if some & TREATED:
                _fill(layers, 3, lane, row, row)
        x, y, heading = x + step_x, y + step_y, heading + curvature
    size, below, above = len(flags), -grow - 2, grow + 3
    return (
        first[0] + int(min(max(low_x + below, 0), size)),
        first[1] + int(min(max(low_y + below, 0), size)),
        first[0] + int(min(max(high_x + above, 0), size)),
        first[1] + int(min(max(high_y + above, 0), size)),
    )


@compiled
def _flags_at(flags: np.ndarray, first: tuple[int, int], x: float, y: float) -> int:
    """`x` and `y` are squares from the map's first. Ground off the map has no flags."""
    size = len(flags)
    found = flags[np.uint64(first[0] + int(x) & size - 1), np.uint64(first[1] + int(y) & size - 1)]
    return found * ((x >= 0) & (x < size) & (y >= 0) & (y < size))


@compiled
def _fill(layers: np.ndarray, layer: int, lane: int, first_square: int, last_square: int) -> None:
    for row in range(max(0, first_square * ROWS_A_SQUARE), min(layers.shape[2], (last_square + 1) * ROWS_A_SQUARE)):
        layers[layer, lane, row] = True
