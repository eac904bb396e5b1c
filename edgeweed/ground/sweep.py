"""Where the tool, swept along its arc, meets the map's weeds and comes within the buffer of its crop.

A spot of ground crosses the tool's line after some travel, at some distance to the left. In a turn it crosses at a pace
that depends on that distance, and it slides sideways unless the tool lies on the axle's line.
"""

import math
from typing import NamedTuple

import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.ground.map import CROP_EDGE, DOTS, WEED

_EDGE = np.dtype([*((name, float) for name in ("travel_mm", "left_mm", "pace", "cos", "sin")), ("dots", np.int64)])
_LOWEST = np.array([(line & -line).bit_length() - 1 for line in range(1 << DOTS)])
_HIGHEST = np.array([line.bit_length() - 1 for line in range(1 << DOTS)])
Box = tuple[int, int, int, int]  # in squares: the first x and y, and those after the last
Rows = tuple[np.uint64, np.uint64]
_MARKS_OF_EIGHT = np.uint64(0x0101_0101_0101_0101 * (WEED | CROP_EDGE))
_CORNER = 0.71  # from a square's centre, in squares


class Sweep(NamedTuple):
    x_mm: float  # the tool's pose
    y_mm: float
    cos: float
    sin: float
    curvature_per_mm: float
    axle_ahead_mm: float
    first_mm: float  # the travel to the first row
    step_mm: float
    square_mm: float
    lane_width_mm: float
    footprint_mm: float
    footprint_length_mm: float
    buffer_mm: float
    after_mm: float  # more buffer along the track, past the crop
    before_mm: float


@compiled
def sweep_tool(
    flags: np.ndarray, dots: np.ndarray, box: Box, at: np.ndarray, weed: np.ndarray, near_crop: np.ndarray
) -> None:
    """Mark `weed` and `near_crop`, [lane, row], from the squares in the box.

    `at` has the numbers of a `Sweep`, since Numba takes an array from Python much faster than a named tuple.
    """
    sweep = Sweep(
        at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9], at[10], at[11], at[12], at[13], at[14]
    )
    edges = np.empty(max(0, box[2] - box[0]) * max(0, box[3] - box[1]), _EDGE)
    edges = edges[: _mark_weeds(flags, dots, box, sweep, weed, edges)]
    for exact in (False, True):
        _mark_buffers(edges, sweep, near_crop, exact)


@compiled
def _mark_weeds(
    flags: np.ndarray, dots: np.ndarray, box: Box, sweep: Sweep, weed: np.ndarray, edges: np.ndarray
) -> int:
    """It also lists in `edges` the squares on a crop's outline, and returns their number."""
    wrap, (lanes, rows), square_mm, count = len(flags) - 1, weed.shape, sweep.square_mm, 0
    eights = flags.view(np.uint64)  # most ground is bare, and is passed over eight squares at a time
    for x in range(box[0], box[2]):
        y = box[1] - 1
        while (y := y + 1) < box[3]:
            if not eights[np.uint64(x & wrap), np.uint64((y & wrap) >> 3)] & _MARKS_OF_EIGHT:
                y |= 7
                continue
            found = flags[np.uint64(x & wrap), np.uint64(y & wrap)]
            if not found & (WEED | CROP_EDGE):
                continue
            travel_mm, left_mm, pace, cos, sin = _crossing(sweep, (x + 0.5) * square_mm, (y + 0.5) * square_mm)
            if not pace > 0:
                continue
            lane = math.floor(lanes / 2 - left_mm / sweep.lane_width_mm)
            if found & WEED and 0 <= lane < lanes:
                half_mm = max(0.0, (square_mm / pace - sweep.step_mm) / 2 - 1e-6)
                first, last = _rows(sweep, travel_mm - half_mm, travel_mm + half_mm, rows)
                for row in range(first, last):
                    weed[lane, row] = True
            if found & CROP_EDGE:
                edge, count = edges[count], count + 1
                edge["travel_mm"], edge["left_mm"], edge["pace"] = travel_mm, left_mm, pace
                edge["cos"], edge["sin"], edge["dots"] = cos, sin, dots[x & wrap, y & wrap]
    return count


@compiled
def _mark_buffers(edges: np.ndarray, sweep: Sweep, near_crop: np.ndarray, exact: bool) -> None:
    """Call it first for what each square surely blocks, and then `exact`: few squares need their dots looked at."""
    lanes, rows = near_crop.shape
    radius_mm = sweep.buffer_mm + (_CORNER if exact else -_CORNER) * sweep.square_mm
    runs = np.zeros((lanes, 2), np.uint64)  # of blocked rows, about where each lane's last edge lay
    for edge in edges:
        widest = _blocked_rows(sweep, edge, (-radius_mm, radius_mm), rows)
        if widest[0] >= widest[1]:
            continue
        slide = sweep.curvature_per_mm * sweep.axle_ahead_mm / edge["pace"]
        half_mm = (sweep.footprint_mm + abs(slide) * sweep.footprint_length_mm) / 2
        middle = (lanes - 1) / 2 - edge["left_mm"] / sweep.lane_width_mm
        reach = (half_mm + radius_mm * (1 + abs(slide))) / sweep.lane_width_mm
        for lane in range(max(0, math.ceil(middle - reach)), min(lanes, math.floor(middle + reach) + 1)):
            low, high = runs[lane, 0], runs[lane, 1]
            if not (low <= widest[0] and widest[1] <= high):
                if not low <= widest[0] <= high:
                    low = high = widest[0]
                while high < rows and near_crop[lane, high]:
                    high += np.uint64(1)
                runs[lane, 0], runs[lane, 1] = low, high
            if widest[1] <= high:  # as it is for most edges of a dense crop
                continue
            off_mm = (lane - middle) * sweep.lane_width_mm
            first, last = _blocked_rows(sweep, edge, _within(off_mm, slide, half_mm, radius_mm), rows)
            blocked = True
            for row in range(first, last):
                blocked &= near_crop[lane, row]
            if blocked:
                continue
            if exact:
                first, last = _blocked_rows(sweep, edge, _within_dots(sweep, edge, off_mm, slide, half_mm), rows)
            for row in range(first, last):
                near_crop[lane, row] = True


@compiled
def _within_dots(sweep: Sweep, edge: np.void, off_mm: float, slide: float, half_mm: float) -> tuple[float, float]:
    near_mm, far_mm, dot_mm = math.inf, -math.inf, sweep.square_mm / DOTS
    for x in range(DOTS):
        line = edge["dots"] >> x * DOTS & (1 << DOTS) - 1
        if not line:
            continue
        for y in (_LOWEST[line], _HIGHEST[line]):  # a dot between these is nearer by a hair at most
            dx_mm, dy_mm = (x + 0.5 - DOTS / 2) * dot_mm, (y + 0.5 - DOTS / 2) * dot_mm
            ahead_mm, aside_mm = edge["cos"] * dx_mm + edge["sin"] * dy_mm, edge["cos"] * dy_mm - edge["sin"] * dx_mm
            within = _within(off_mm + aside_mm + slide * ahead_mm, slide, half_mm, sweep.buffer_mm)
            near_mm, far_mm = min(near_mm, within[0] + ahead_mm), max(far_mm, within[1] + ahead_mm)
    return near_mm, far_mm


@compiled
def _crossing(sweep: Sweep, x_mm: float, y_mm: float) -> tuple[float, float, float, float, float]:
    """The travel to a spot, how far left it then is, its pace (NaN if it never crosses), and the heading."""
    dx_mm, dy_mm, curvature = x_mm - sweep.x_mm, y_mm - sweep.y_mm, sweep.curvature_per_mm
    ahead_mm, left_mm = sweep.cos * dx_mm + sweep.sin * dy_mm, sweep.cos * dy_mm - sweep.sin * dx_mm
    if abs(curvature) < 1e-9:
        return ahead_mm, left_mm, 1.0, sweep.cos, sweep.sin
    # From the middle of the turn, in radii: the spot as it lies now, and as it will lie under the tool.
    along, out, tool_along = (
        (ahead_mm - sweep.axle_ahead_mm) * curvature,
        1 - left_mm * curvature,
        -sweep.axle_ahead_mm * curvature,
    )
    squared = along**2 + out**2
    pace = np.sqrt(squared - tool_along**2)
    sin, cos = (along * pace - out * tool_along) / squared, (out * pace + along * tool_along) / squared
    turn_rad = sin + sin**3 / 6 if cos > 0.99 else math.atan2(sin, cos)
    cos, sin = sweep.cos * cos - sweep.sin * sin, sweep.sin * cos + sweep.cos * sin
    return turn_rad / curvature, (1 - pace) / curvature, pace, cos, sin


@compiled
def _within(off_mm: float, slide: float, half_mm: float, radius_mm: float) -> tuple[float, float]:
    """Between which advances a nozzle is within the radius of a spot that crosses `off_mm` left of its middle."""
    return -_last_within(off_mm, -slide, half_mm, radius_mm), _last_within(off_mm, slide, half_mm, radius_mm)


@compiled
def _last_within(off_mm: float, slide: float, half_mm: float, radius_mm: float) -> float:
    leaves_mm = off_mm + slide * radius_mm
    if abs(leaves_mm) <= half_mm:
        return radius_mm
    gap_mm, stretch = off_mm - math.copysign(half_mm, leaves_mm), 1 + slide**2
    room = radius_mm**2 * stretch - gap_mm**2
    return (math.sqrt(room) - gap_mm * slide) / stretch if room >= 0 else -math.inf


@compiled
def _blocked_rows(sweep: Sweep, edge: np.void, within_mm: tuple[float, float], rows: int) -> Rows:
    (near_mm, far_mm), half_mm = within_mm, sweep.footprint_length_mm / 2
    if near_mm > far_mm:
        return np.uint64(0), np.uint64(0)
    at_mm, pace = edge["travel_mm"], edge["pace"]
    start_mm, end_mm = at_mm + (near_mm - half_mm) / pace, at_mm + (far_mm + half_mm) / pace
    return _rows(sweep, start_mm - sweep.before_mm, end_mm + sweep.after_mm, rows)


@compiled
def _rows(sweep: Sweep, start_mm: float, end_mm: float, rows: int) -> Rows:
    """The first row that a stretch touches, and the one after the last. Unsigned, so that loops over them vectorise."""
    first, last = (start_mm - sweep.first_mm) / sweep.step_mm, (end_mm - sweep.first_mm) / sweep.step_mm + 1
    return np.uint64(min(max(first, 0.0), rows)), np.uint64(min(max(last, 0.0), rows))
