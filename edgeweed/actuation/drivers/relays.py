"""Drive a board that takes one command for each edge and does not reply.

Nothing tells of a lost command, and one lost off would hold a valve open. So every off is sent again.
"""

import math
from collections import deque

from edgeweed.actuation.drivers.driver import ROUNDING_S
from edgeweed.actuation.drivers.edge_timer import EdgeTimer
from edgeweed.link.boards import BoardLink
from edgeweed.link.relays import ENCODERS

SWEEPS = 3  # how many times a start, a disarm, a fault or an exit switches every lane off
_REPEAT_OFF_AFTER_S = 0.03
_REFRESH_S = 0.05  # between the offs that go round the closed lanes for as long as the bridge runs
_QUICK_SLOT_S = 0.01  # a slower wire is not refreshed while armed, since that could make a pulse late


class RelayDriver(EdgeTimer):
    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        super().__init__(link, min_on_s)
        self._repeat_host_s: dict[int, float] = {}
        self._refresh_lane, self._refresh_host_s = 0, -math.inf
        self.close_all()

    def close_all(self, fault: str | None = None) -> None:
        """Open lanes go first."""
        super().close_all(fault)
        self._sweep = deque(sorted(range(self.link.lanes), key=lambda lane: lane not in self.open_lanes) * SWEEPS)

    def receive(self, data: bytes, now_s: float) -> None:
        """Some clones answer, but none in a way that can be relied on."""

    def _step(self, now_s: float) -> bytes | None:
        """One command goes at a time, so that none waits in the port behind another."""
        while now_s >= self._wire_free_host_s - ROUNDING_S:
            if self._sweep:
                lane, on = self._sweep.popleft(), False
                self.closing, self._refresh_host_s = bool(self._sweep), now_s + _REFRESH_S
            elif due := self._due(now_s):
                lane, on = due[0]
                if not on:
                    self._repeat_host_s[lane] = now_s + _REPEAT_OFF_AFTER_S
            else:
                return self._repeat_off(now_s) if self._in_a_lull(now_s) else None
            if self._switch(lane, on, now_s):
                return self._send(lane, on, now_s)
        return None

    def _next_work_host_s(self) -> float:
        """Repeated offs are left out: they can wait until the bridge wakes for its next report."""
        return max(-math.inf if self._sweep else self._next_edge_host_s(), self._wire_free_host_s)

    def _repeat_off(self, now_s: float) -> bytes | None:
        for lane, at_s in self._repeat_host_s.items():
            if at_s <= now_s:
                del self._repeat_host_s[lane]
                return self._send(lane, False, now_s)
        if now_s < self._refresh_host_s or (self.armed and self.link.slot_s > _QUICK_SLOT_S):
            return None
        lane, self._refresh_lane = self._refresh_lane, (self._refresh_lane + 1) % self.link.lanes
        self._refresh_host_s = now_s + _REFRESH_S
        return None if lane in self.open_lanes else self._send(lane, False, now_s)

    def _send(self, lane: int, on: bool, now_s: float) -> bytes:
        if on:
            self._repeat_host_s.pop(lane, None)
        self._wire_free_host_s = now_s + self.link.slot_s
        return ENCODERS[self.link.kind](lane, on)
