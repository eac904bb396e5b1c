"""Keep time for a board that has no clock: which edge is due, whatever the command for it looks like."""

import bisect
import heapq
import math
from collections import deque

from edgeweed.actuation.drivers.driver import ROUNDING_S, Driver, whole_ms
from edgeweed.core.orders import LinkTiming, Pulse
from edgeweed.link.boards import BoardLink

_RUNNING = -math.inf  # the start of a pulse that has opened its lane
_OFFS_TIMED = 100


class EdgeTimer(Driver):
    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        super().__init__(link, min_on_s)
        # For each lane, (start, end) at the board: in order, and not touching.
        self._pending: list[list[tuple[float, float]]] = [[] for _ in range(link.lanes)]
        self._wire_free_host_s = -math.inf
        self._offs_late_s = deque([0.0, 0.0], maxlen=_OFFS_TIMED)
        self._written_late_s = 0.0  # how late this computer writes an off, leaving out one stall

    @property
    def timing(self) -> LinkTiming:
        return LinkTiming(late_s=whole_ms(self._written_late_s))

    @property
    def _slot_s(self) -> float:
        return self.link.slot_s

    def add(self, pulse: Pulse) -> None:
        if not self.armed:
            return
        pending, start_s, end_s = self._pending[pulse.lane], pulse.start_host_s, pulse.end_host_s
        first = bisect.bisect_left(pending, start_s, key=lambda held: held[1])
        after = bisect.bisect_right(pending, end_s, key=lambda held: held[0])
        if first < after:
            start_s, end_s = min(start_s, pending[first][0]), max(end_s, pending[after - 1][1])
        pending[first:after] = [(start_s, end_s)]

    def cancel(self) -> None:
        for pending in self._pending:
            pending.clear()

    def _edges(self) -> list[tuple[float, bool, int]]:
        """Each lane's next command: when to write it, whether it is on, and the lane."""
        edges, wire_s = [], self.link.wire_s
        for lane, pending in enumerate(self._pending):
            if lane in self.open_lanes:
                edges.append((pending[0][1] - wire_s if self._is_running(lane) else -math.inf, False, lane))
            elif pending:
                edges.append((pending[0][0] - wire_s, True, lane))
        return edges

    def _next_edge_host_s(self) -> float:
        return min(self._edges(), default=(math.inf,))[0]

    def _due(self, now_s: float) -> list[tuple[int, bool]]:
        """(lane, on) of the edges to write now. Off comes before on."""
        due = sorted((on, at_s, lane) for at_s, on, lane in self._edges() if at_s <= now_s + ROUNDING_S)
        return [(lane, on) for on, _, lane in due]

    def _in_a_lull(self, now_s: float) -> bool:
        return self._next_edge_host_s() > now_s + 2 * self._slot_s

    def _switch(self, lane: int, on: bool, now_s: float) -> bool:
        """Note that an edge is written now. False if it must not be, as its pulse is all but over."""
        pending, at_s = self._pending[lane], now_s + self.link.wire_s
        if on and pending[0][1] - at_s < self._min_on_s / 2:
            self.dropped += 1
            del pending[0]
            return False
        if on:
            pending[0] = (_RUNNING, pending[0][1])
        elif self._is_running(lane):
            self._offs_late_s.append(at_s - pending.pop(0)[1])
            self._written_late_s = heapq.nlargest(2, self._offs_late_s)[-1]
        if on != (lane in self.open_lanes):
            self.open_lanes ^= {lane}
            self.switched.append((at_s, lane, on))
        return True

    def _is_running(self, lane: int) -> bool:
        return bool(self._pending[lane]) and self._pending[lane][0][0] == _RUNNING
