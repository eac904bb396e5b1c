"""Keep time for a board that has no clock. This is the bridge's logic; it is handed the time and touches no port."""

import math
from collections import deque

from edgeweed.core.pulse import Pulse
from edgeweed.link.relays import RelayLink

HEARTBEAT_TIMEOUT_S = 0.2
_REPEAT_OFF_AFTER_S = 0.03
_ROUNDING_S = 1e-6


class RelayTimer:
    """It starts by closing every lane, and takes pulses only while armed."""

    def __init__(self, link: RelayLink, min_on_s: float) -> None:
        self._link, self._min_on_s = link, min_on_s
        self._wire_s, self._slot_s = link.wire_s, link.slot_s
        self._pending: list[deque[list[float]]] = [deque() for _ in range(link.lanes)]  # [start, end], at the board
        self._sweep: deque[int] = deque()
        self._repeat_host_s: dict[int, float] = {}
        self._wire_free_host_s = self._beat_host_s = -math.inf
        self.open_lanes: set[int] = set()
        self.armed = False
        self.fault: str | None = None
        self.dropped = 0  # pulses that were over before they could start
        self.close_all()

    @property
    def closing(self) -> bool:
        return bool(self._sweep)

    def arm(self, now_s: float) -> None:
        self.armed, self.fault, self._beat_host_s = True, None, now_s

    def beat(self, now_s: float) -> None:
        self._check_heartbeat(now_s)
        self._beat_host_s = now_s

    def add(self, pulse: Pulse) -> None:
        if not self.armed:
            return
        pending = self._pending[pulse.lane]
        if pending and pulse.start_host_s <= pending[-1][1]:
            pending[-1][1] = max(pending[-1][1], pulse.end_host_s)
        else:
            pending.append([pulse.start_host_s, pulse.end_host_s])

    def cancel(self) -> None:
        """Close the open lanes, and drop all that was to come."""
        for pending in self._pending:
            pending.clear()

    def close_all(self, fault: str | None = None) -> None:
        """Disarm, and send off to every lane, whatever its state is thought to be. Open lanes go first."""
        self.armed, self.fault = False, self.fault or fault
        self.cancel()
        self._sweep = deque(sorted(range(self._link.lanes), key=lambda lane: lane not in self.open_lanes))

    def step(self, now_s: float) -> bytes | None:
        """The command to write now, if any. One goes at a time, so that none waits in the port behind another."""
        self._check_heartbeat(now_s)
        while now_s >= self._wire_free_host_s - _ROUNDING_S:
            if self._sweep:
                return self._send(self._sweep.popleft(), False, now_s)
            edges = self._edges()
            due = [(on, at_s, lane) for at_s, on, lane in edges if at_s <= now_s + _ROUNDING_S]
            if not due:
                return self._repeat_off(now_s, edges)
            on, _, lane = min(due)  # off comes before on
            pending = self._pending[lane]
            if on and pending[0][1] - (now_s + self._wire_s) < self._min_on_s / 2:
                self.dropped += 1
                pending.popleft()
                continue
            if not on:
                self._repeat_host_s[lane] = now_s + _REPEAT_OFF_AFTER_S
                if self._is_running(lane):
                    pending.popleft()
            return self._send(lane, on, now_s)
        return None

    def next_step_host_s(self) -> float:
        """When `step` may next have work, apart from repeats, which can wait."""
        work_s = -math.inf if self._sweep else min(self._edges(), default=(math.inf,))[0]
        timeout_s = self._beat_host_s + HEARTBEAT_TIMEOUT_S if self.armed else math.inf
        return min(max(work_s, self._wire_free_host_s), timeout_s)

    def _check_heartbeat(self, now_s: float) -> None:
        if self.armed and now_s >= self._beat_host_s + HEARTBEAT_TIMEOUT_S:
            self.close_all(f"the control thread was silent for {HEARTBEAT_TIMEOUT_S * 1000:.0f} ms")

    def _is_running(self, lane: int) -> bool:
        """Whether the lane's first pulse is the one that opened it."""
        return bool(self._pending[lane]) and self._pending[lane][0][0] == -math.inf

    def _edges(self) -> list[tuple[float, bool, int]]:
        """Each lane's next command: when to write it, whether it is on, and the lane."""
        edges = []
        for lane, pending in enumerate(self._pending):
            if lane in self.open_lanes:
                edges.append((pending[0][1] - self._wire_s if self._is_running(lane) else -math.inf, False, lane))
            elif pending:
                edges.append((pending[0][0] - self._wire_s, True, lane))
        return edges

    def _repeat_off(self, now_s: float, edges: list[tuple[float, bool, int]]) -> bytes | None:
        """These boards do not reply, and one lost off would hold a valve open. So each is said twice, in a lull."""
        if all(at_s > now_s + 2 * self._slot_s for at_s, _, _ in edges):
            for lane, at_s in self._repeat_host_s.items():
                if at_s <= now_s:
                    del self._repeat_host_s[lane]
                    return self._send(lane, False, now_s)
        return None

    def _send(self, lane: int, on: bool, now_s: float) -> bytes:
        if on:
            self.open_lanes.add(lane)
            self._pending[lane][0][0] = -math.inf
            self._repeat_host_s.pop(lane, None)
        else:
            self.open_lanes.discard(lane)
        self._wire_free_host_s = now_s + self._slot_s
        return self._link.encode(lane, on)
