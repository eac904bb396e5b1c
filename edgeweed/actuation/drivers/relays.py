"""Drive a board that takes one command for each edge and does not reply."""

import math
from collections import deque

from edgeweed.actuation.drivers.driver import ROUNDING_S
from edgeweed.actuation.drivers.edge_timer import EdgeTimer
from edgeweed.link.boards import BoardLink
from edgeweed.link.relays import ENCODERS

_REPEAT_OFF_AFTER_S = 0.03


class RelayDriver(EdgeTimer):
    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        super().__init__(link, min_on_s)
        self._repeat_host_s: dict[int, float] = {}
        self.close_all()

    def close_all(self, fault: str | None = None) -> None:
        """Open lanes go first."""
        super().close_all(fault)
        self._sweep = deque(sorted(range(self.link.lanes), key=lambda lane: lane not in self.open_lanes))

    def receive(self, data: bytes, now_s: float) -> None:
        """Some clones answer, but none in a way that can be relied on."""

    def _step(self, now_s: float) -> bytes | None:
        """One command goes at a time, so that none waits in the port behind another."""
        while now_s >= self._wire_free_host_s - ROUNDING_S:
            if self._sweep:
                lane, on = self._sweep.popleft(), False
                self.closing = bool(self._sweep)
            elif due := self._due(now_s):
                lane, on = due[0]
                if not on:
                    self._repeat_host_s[lane] = now_s + _REPEAT_OFF_AFTER_S
            else:
                return self._repeat_off(now_s)
            if self._switch(lane, on, now_s):
                return self._send(lane, on, now_s)
        return None

    def _next_work_host_s(self) -> float:
        """Repeats do not count: they can wait."""
        return max(-math.inf if self._sweep else self._next_edge_host_s(), self._wire_free_host_s)

    def _repeat_off(self, now_s: float) -> bytes | None:
        """One lost off would hold a valve open. So each is said twice, in a lull."""
        if self._in_a_lull(now_s):
            for lane, at_s in self._repeat_host_s.items():
                if at_s <= now_s:
                    del self._repeat_host_s[lane]
                    return self._send(lane, False, now_s)
        return None

    def _send(self, lane: int, on: bool, now_s: float) -> bytes:
        if on:
            self._repeat_host_s.pop(lane, None)
        self._wire_free_host_s = now_s + self.link.slot_s
        return ENCODERS[self.link.kind](lane, on)
