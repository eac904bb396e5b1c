"""Find the ground that the tool passed more than once, and choose the one pass that counts for it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.recording.ground_rows import GroundRows
from edgeweed.recording.track import Track

_LEAST_CELL_M = 0.3  # so that each cell under the tool holds the middle of a row
_MOST_INDEXED_LANES = 16
_LEAST_LOOP_M = 3.0  # on one leg, a place that comes up again sooner than this is the receiver's noise


@dataclass(frozen=True)
class Passes:
    """Boolean arrays of [row, lane]."""

    twice: np.ndarray  # another pass, earlier or later, lies on it
    counted: np.ndarray  # it is the first pass that worked its ground, or the first of all if none did


def find_passes(rows: GroundRows, tool: ToolSettings, by_odometry: Track, by_gnss: Track | None) -> Passes:
    """The receiver decides wherever it gave positions. Elsewhere only reversing is found."""
    worked = rows.layers_mm["unworked"] + rows.layers_mm["excluded"] < 500 * rows.lengths_m[:, None]
    ranks = (np.arange(len(worked))[:, None] + len(worked) * ~worked).astype(np.int32)
    twice, counted = np.zeros_like(worked), np.ones_like(worked)
    for track in (by_odometry if by_odometry.legs.any() else None, by_gnss):
        if track is None or not track.known.any():
            continue
        twice[track.known], counted[track.known] = False, True
        for lane, own_rows, other_rows, other_lanes in _overlaps(rows, tool, track, ranks):
            twice[own_rows, lane] = True
            counted[own_rows, lane] &= ranks[own_rows, lane] < ranks[other_rows, other_lanes]
    return Passes(twice, counted)


def _overlaps(
    rows: GroundRows, tool: ToolSettings, track: Track, ranks: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """A lane, those of its rows that lie in another pass, and the row and lane of that pass there.

    A grid only says which passes came near. The test itself is exact, so passes that lie edge to edge do not overlap.
    """
    known, ends_m, width_m = np.flatnonzero(track.known), rows.ends_m, tool.width_mm / 1000
    middles_m, leftward = (track.tool_m - track.forward * rows.lengths_m / 2)[known], 1j * track.forward[known]
    indexed = np.linspace(0, tool.lanes - 1, min(tool.lanes, _MOST_INDEXED_LANES)).round().astype(int).tolist()
    cell_m = max(_LEAST_CELL_M, 1.5 * width_m / len(indexed))

    def points_m(lane: int) -> np.ndarray:
        return middles_m + leftward * tool.lane_left_mm(lane) / 1000

    cells = np.stack([_cells(points_m(lane), cell_m) for lane in indexed], axis=1)
    names, near_rows = _rows_in_cells(cells, known, ranks[known][:, indexed])
    for lane in range(tool.lanes):
        lane_m = points_m(lane)
        for near in near_rows[:, names.searchsorted(_cells(lane_m, cell_m)).clip(max=len(names) - 1)]:
            offsets_m = (lane_m - track.tool_m[near]) / track.forward[near]  # ahead + i left
            other_m = ends_m[near] + offsets_m.real
            other_rows = ends_m.searchsorted(other_m).clip(max=len(ends_m) - 1)
            other_lanes = ((width_m / 2 - offsets_m.imag) * 1000 // tool.lane_width_mm).astype(int)
            across = (other_lanes >= 0) & (other_lanes < tool.lanes)
            along = (np.abs(offsets_m.real) < 2 * cell_m) & (other_m > 0) & (other_m <= ends_m[-1])
            along &= track.legs[other_rows] == track.legs[near]
            apart = (track.legs[near] != track.legs[known]) | (np.abs(other_m - ends_m[known]) > _LEAST_LOOP_M)
            apart |= (track.forward[near] / track.forward[known]).real < 0  # it turned on the spot
            found = across & along & apart
            yield lane, known[found], other_rows[found], other_lanes[found]


def _cells(points_m: np.ndarray, cell_m: float) -> np.ndarray:
    return ((points_m.real // cell_m).astype(np.int64) << 32) + (points_m.imag // cell_m).astype(np.int64)


def _rows_in_cells(cells: np.ndarray, rows: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells in order, and [3, cell]: the first, the last and the best ranked row in each."""
    order = np.argsort(cells, axis=None, kind="stable")
    names, starts = np.unique(cells.ravel()[order], return_index=True)
    in_order = rows[order // cells.shape[1]]
    first, last = np.minimum.reduceat(in_order, starts), np.maximum.reduceat(in_order, starts)
    best = np.minimum.reduceat(ranks.ravel()[order], starts)
    return names, np.stack([first, last, np.where(best <= last, best, first)])
