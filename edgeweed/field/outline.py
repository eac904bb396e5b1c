"""Find which spots near the robot may touch ground that is forbidden to it."""

import numpy as np
import shapely

from edgeweed.core.compiled import compiled
from edgeweed.field.anchor import Location
from edgeweed.field.limits import Area

CLEAR, CLOSE, TOUCHES = 0, 1, 2
CLOSE_MM = 60.0
_ROAM_MM = 5000.0  # the edges around the robot are picked anew after this much travel
_ASKEW = complex(0.318, 0.577)  # keeps the point from which crossings are counted off any edge that was drawn by hand


class Outline:
    def __init__(self, area: Area, forbids_inside: bool) -> None:
        self._shape, self._error_mm, self._forbids_inside = area.shape, area.error_mm, forbids_inside
        shapely.prepare(area.shape)
        places, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(area.shape)), return_index=True)
        corners = places[:, 0] + 1j * places[:, 1]
        self._edges = np.stack([corners[:-1], corners[1:]], axis=1)[ring[:-1] == ring[1:]]
        self._boxes = np.stack(
            [f(part, axis=1) for part in (self._edges.real, self._edges.imag) for f in (np.min, np.max)]
        )
        self._pick(corners[0], 0.0)  # the index is built and the loop compiled now, and not in a control step
        _touch(self._near, 0j, False, np.zeros((1, 1), complex), np.zeros((1, 1), complex), 0.0)

    def touches(self, where: Location, spots: np.ndarray, halves: np.ndarray, reach_mm: float) -> np.ndarray | None:
        """CLEAR, CLOSE or TOUCHES for each box of [lane, row], or None if all are far from it.

        The boxes are ahead, plus i times left, of the antenna, and all within `reach_mm` of it. Each must meet the
        next in its lane.
        """
        reach_mm += 2 * (self._error_mm + CLOSE_MM)
        if abs(where.antenna - self._middle) + reach_mm > self._radius_mm:
            self._pick(where.antenna + _ASKEW, reach_mm + _ROAM_MM)
        if not len(self._near):
            return np.full(spots.shape, TOUCHES, np.uint8) if self._is_forbidden else None
        edges, middle = ((places - where.antenna) / where.forward for places in (self._near, self._middle))
        return _touch(edges, middle, self._is_forbidden, spots, halves, self._error_mm)

    def _pick(self, middle: complex, radius_mm: float) -> None:
        (west, east, south, north), x, y = self._boxes, middle.real, middle.imag
        self._near = self._edges[
            (east >= x - radius_mm) & (west <= x + radius_mm) & (north >= y - radius_mm) & (south <= y + radius_mm)
        ]
        self._middle, self._radius_mm = middle, radius_mm
        self._is_forbidden = bool(shapely.contains_xy(self._shape, x, y)) == self._forbids_inside


@compiled
def _touch(
    edges: np.ndarray, middle: complex, middle_is_forbidden: bool, spots: np.ndarray, halves: np.ndarray, more_mm: float
) -> np.ndarray:
    found, more = np.zeros(spots.shape, np.uint8), complex(more_mm, more_mm)
    close = complex(CLOSE_MM, CLOSE_MM)
    for lane in range(len(spots)):
        ahead, left = spots[lane].real, spots[lane].imag
        centre = complex(ahead.max() + ahead.min(), left.max() + left.min()) / 2
        whole = complex(ahead.max() + halves[lane].real.max(), left.max() + halves[lane].imag.max()) - centre
        for edge in range(len(edges)):
            start, end = edges[edge, 0], edges[edge, 1]
            if not _meets(start - centre, end - centre, whole + more + close):
                continue
            for row in range(spots.shape[1]):
                spot, half = spots[lane, row], halves[lane, row] + more
                if found[lane, row] < TOUCHES and _meets(start - spot, end - spot, half + close):
                    found[lane, row] = TOUCHES if _meets(start - spot, end - spot, half) else CLOSE
        # Boxes in a row that no edge meets are all on one side.
        is_known = is_forbidden = False
        for row in range(spots.shape[1]):
            if found[lane, row] < TOUCHES and not is_known:
                is_forbidden = middle_is_forbidden != _is_across(edges, middle, spots[lane, row])
            is_known = found[lane, row] < TOUCHES
            if is_forbidden:
                found[lane, row] = TOUCHES
    return found


@compiled
def _meets(start: complex, end: complex, half: complex) -> bool:
    """Whether an edge meets the box that reaches `half` each way from zero."""
    if min(start.real, end.real) > half.real or max(start.real, end.real) < -half.real:
        return False
    if min(start.imag, end.imag) > half.imag or max(start.imag, end.imag) < -half.imag:
        return False
    way = end - start
    return abs(_cross(way, start)) <= half.real * abs(way.imag) + half.imag * abs(way.real)


@compiled
def _is_across(edges: np.ndarray, here: complex, there: complex) -> bool:
    """Whether the straight way between two places crosses an odd number of edges."""
    odd, way = False, there - here
    for edge in range(len(edges)):
        start, end = edges[edge, 0], edges[edge, 1]
        if (_cross(way, start - here) > 0) != (_cross(way, end - here) > 0):
            odd ^= (_cross(end - start, here - start) > 0) != (_cross(end - start, there - start) > 0)
    return odd


@compiled
def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real
