"""The board's clock against the host's: offset and drift, from pings.

The board read its clock after the ping left and before the answer came, so each ping gives a floor and a ceiling for
the host's time at that reading. Delay only ever loosens them. The fit therefore lays one line on top of the floors and
one under the ceilings, and takes the middle: slow pings have no weight at all, however many there are.
"""

from collections import deque
from collections.abc import Iterable

from edgeweed.link.messages import signed32

_WINDOW = 400  # pings
_REFIT_EVERY = 10
_MIN_PINGS = 50
_AGREE_S = 0.0005  # the two lines must run parallel to within this, over half the window
_MAX_DRIFT = 0.02
_JUMP_S = 0.005


class ClockFit:
    def __init__(self, agree_s: float = _AGREE_S) -> None:
        self._agree_s = agree_s
        self._pings: deque[tuple[float, float, float]] = deque(maxlen=_WINDOW)  # board_s, and host_s less it, twice
        self._added = 0
        self._last_board_us = 0  # without wraps
        self._middle_board_s = self._offset_s = self._slope = 0.0
        self.settled = False
        self.doubt_s = 0.0  # the true offset lies between the two lines, so no farther than this from their middle

    def add(self, sent_host_s: float, board_us: int, heard_host_s: float) -> bool:
        """False if a settled fit cannot be squared with this ping: one of the clocks has jumped."""
        if self.settled and not sent_host_s - _JUMP_S <= self.host_s(board_us) <= heard_host_s + _JUMP_S:
            return False
        self._last_board_us = self._unwrapped_us(board_us)
        board_s = self._last_board_us / 1e6
        self._pings.append((board_s, sent_host_s - board_s, heard_host_s - board_s))
        self._added += 1
        if self._added >= _MIN_PINGS and self._added % _REFIT_EVERY == 0:
            self._fit()
        return True

    def host_s(self, board_us: int) -> float:
        board_s = self._unwrapped_us(board_us) / 1e6
        return board_s + self._offset_s + self._slope * (board_s - self._middle_board_s)

    def board_us(self, host_s: float) -> int:
        """Without wraps, so that two results can be compared."""
        after_s = (host_s - self._offset_s - self._middle_board_s) / (1 + self._slope)
        return round((self._middle_board_s + after_s) * 1e6)

    def _unwrapped_us(self, board_us: int) -> int:
        return self._last_board_us + signed32(board_us - self._last_board_us)

    def _fit(self) -> None:
        half_s = (self._pings[-1][0] - self._pings[0][0]) / 2
        if half_s <= 0:
            return  # the board's clock stands still
        middle_s = self._pings[0][0] + half_s
        floor_s, floor_slope = _line_on_top(((at_s - middle_s, low_s) for at_s, low_s, _ in self._pings))
        ceiling_s, ceiling_slope = _line_on_top(((at_s - middle_s, -high_s) for at_s, _, high_s in self._pings))
        slope = (floor_slope - ceiling_slope) / 2
        if self.settled or (abs(floor_slope + ceiling_slope) * half_s < self._agree_s and abs(slope) < _MAX_DRIFT):
            self._middle_board_s, self._offset_s, self._slope = middle_s, (floor_s - ceiling_s) / 2, slope
            self.settled, self.doubt_s = True, -(floor_s + ceiling_s) / 2


def _line_on_top(points: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """Height at x = 0 and slope of the edge of the points' upper hull that spans x = 0. They come in order of x."""
    hull: list[tuple[float, float]] = []
    for x, y in points:
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (x1 - x0) * (y - y0) < (y1 - y0) * (x - x0):
                break
            hull.pop()
        hull.append((x, y))
    index = next(index for index, (x, _) in enumerate(hull) if x > 0)
    (x0, y0), (x1, y1) = hull[index - 1 : index + 1]
    slope = (y1 - y0) / (x1 - x0)
    return y0 - slope * x0, slope
