"""Read the map along each lane's path: count the votes, and apply the crop buffer."""

import math

import cv2
import numpy as np

from edgeweed.core.pose import Motion
from edgeweed.core.strip import Strip
from edgeweed.ground.map import CROP, SEEN, SIGHTINGS, WEED, GroundMap

SQUARES_A_CELL = 2
_BITS_SET = np.unpackbits(np.arange(1 << SIGHTINGS, dtype=np.uint16).view(np.uint8)).reshape(-1, SIGHTINGS).sum(axis=1)
_ANY = np.bitwise_or


class LaneReader:
    def __init__(
        self, lanes: int, lane_width_mm: float, crop_buffer_mm: float, vote_share: float, square_mm: float
    ) -> None:
        self._lanes, self._vote_share, self._step_mm = lanes, vote_share, square_mm
        self._per_lane = math.ceil(lane_width_mm / square_mm)  # sample points across a lane
        self._across_mm = lane_width_mm / self._per_lane
        self._buffer_rows = math.ceil(crop_buffer_mm / square_mm)
        self._side = math.ceil(crop_buffer_mm / self._across_mm)
        # Two squares are within the buffer if their nearest edges are.
        gaps_along = (np.abs(np.arange(-self._buffer_rows, self._buffer_rows + 1)) - 1).clip(0) * square_mm
        gaps_across = (np.abs(np.arange(-self._side, self._side + 1)) - 1).clip(0) * self._across_mm
        self._buffer = (np.hypot(gaps_along[:, None], gaps_across) < max(crop_buffer_mm, 1e-9)).astype(np.uint8)

    def read(self, ground: GroundMap, motion: Motion, behind_mm: float, ahead_mm: float) -> Strip:
        step_mm, spare = self._step_mm, max(self._buffer_rows, 2 * SQUARES_A_CELL)
        first_row = math.floor((motion.travelled_mm - behind_mm) / step_mm)
        rows = math.ceil((behind_mm + ahead_mm) / step_mm) + 2 * spare
        inside = self._lanes * self._per_lane
        columns = inside + 2 * self._side
        robot_from_grid = [
            [0, step_mm, (first_row - spare + 0.5) * step_mm - motion.travelled_mm],
            [-self._across_mm, 0, (columns - 1) / 2 * self._across_mm],
            [0, 0, 1],
        ]
        squares = ground.sample(motion.pose.ground_from_robot() @ robot_from_grid, rows, columns)

        def by_lane(layer: np.ndarray) -> np.ndarray:
            return layer[:, self._side : self._side + inside].reshape(rows, self._lanes, self._per_lane)

        seen = by_lane(squares[..., SEEN])
        # A sighting votes for the cell on either side too, since timing noise moves a weed from frame to frame.
        votes = _BITS_SET[_spread(_ANY.reduce(by_lane(squares[..., WEED]), axis=2), SQUARES_A_CELL)]
        sightings = _BITS_SET[_spread(_ANY.reduce(seen, axis=2), SQUARES_A_CELL)]
        weed = _shrink((votes > 0) & (votes >= self._vote_share * sightings), SQUARES_A_CELL)
        near_crop = by_lane(cv2.dilate(np.ascontiguousarray(squares[..., CROP]), self._buffer)).max(axis=2) > 0
        unseen = _spread(seen.min(axis=2) == 0, self._buffer_rows)  # crop may stand just past the edge of what was seen
        kept = np.s_[spare : rows - spare]
        return Strip(first_row, step_mm, weed[kept], near_crop[kept], unseen[kept])


def _spread(values: np.ndarray, rows: int) -> np.ndarray:
    """OR each row with those up to `rows` away."""
    result = values.copy()
    for shift in range(1, rows + 1):
        result[shift:] |= values[:-shift]
        result[:-shift] |= values[shift:]
    return result


def _shrink(marked: np.ndarray, rows: int) -> np.ndarray:
    """Take up to `rows` off both ends of each run, but never all of it."""
    for _ in range(rows):
        core = ~_spread(~marked, 1)
        marked = core | (marked & ~_spread(core, 1))
    return marked
