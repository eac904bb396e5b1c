"""Use the time of day in a receiver's sentences to find how long each one has waited for its line.

A sentence's lag is its arrival on the host's clock less its own time. Waiting only adds to it, so the least lag belongs
to an empty queue. That holds only if the queue has ever been empty, which a line that never rests does not show.
"""

import math
from collections import deque

UNKNOWN_QUEUE_S = 1.0  # a kilobyte at 9600 baud, which is an assumption about the size of receivers' buffers
_DAY_S = 86_400.0
_DRIFT = 0.0002  # between the two clocks
_CATCH_UP = 0.05  # how fast the least lag may grow on a line with room to spare, where no queue can stand
_WINDOW_S = 3.0
_SHORTEST_WINDOW_S = 0.45
_FULL_LOAD = (0.9, 1.1)  # more than this is a USB receiver, which ignores the baud rate
_STEADY_S = 0.01
_OUTAGE_S = 5.0


class ReceiverClock:
    def __init__(self, byte_s: float) -> None:
        self._byte_s = byte_s
        self._restart()

    def _restart(self) -> None:
        self._window: deque[tuple[float, float, int]] = deque(maxlen=256)  # arrival, lag and bytes read
        self._day_s = 0.0
        self._clock_s = 0.0  # the same, but it runs on through midnight
        self._floor_s = self._least_s = math.inf  # the lag of an empty queue: the likeliest, and the least
        self._standing_s = UNKNOWN_QUEUE_S  # how much of a queue even the least lag may hold
        self.line_is_full = False
        self.doubt_s = 0.0  # a fix may have waited this much longer than `queued_s` says

    def add(self, day_s: float, arrived_host_s: float, bytes_read: int) -> None:
        """The first sentence of each fix that states its time, and all the bytes that the line had carried by then."""
        step_s = math.remainder(day_s - self._day_s, _DAY_S)
        gap_s = arrived_host_s - self._window[-1][0] if self._window else 0.0
        if self._window and (step_s < 0 or gap_s > _OUTAGE_S):
            self._restart()
        self._day_s, self._clock_s = day_s, self._clock_s + step_s
        lag_s = arrived_host_s - self._clock_s
        self._window.append((arrived_host_s, lag_s, bytes_read))
        while len(self._window) > 2 and arrived_host_s - self._window[1][0] > _WINDOW_S:
            self._window.popleft()
        self._follow(lag_s, gap_s)

    def queued_s(self, arrived_host_s: float) -> float:
        """For a sentence of the last fix."""
        return max(0.0, arrived_host_s - self._clock_s - self._floor_s)

    def _follow(self, lag_s: float, gap_s: float) -> None:
        (first_host_s, _, first_bytes), (last_host_s, _, last_bytes) = self._window[0], self._window[-1]
        lags_s, span_s = [lag_s for _, lag_s, _ in self._window], last_host_s - first_host_s
        keeps_up = False
        if span_s >= _SHORTEST_WINDOW_S:
            load = (last_bytes - first_bytes) * self._byte_s / span_s
            self.line_is_full = _FULL_LOAD[0] < load < _FULL_LOAD[1] and max(lags_s) - min(lags_s) > _STEADY_S
            keeps_up = not self.line_is_full and (span_s >= _WINDOW_S or not _FULL_LOAD[0] < load < _FULL_LOAD[1])
        floor_s = self._floor_s + _DRIFT * gap_s
        if keeps_up:
            floor_s = max(floor_s, min(*lags_s, self._floor_s + _CATCH_UP * gap_s))
        self._floor_s, self._least_s = min(floor_s, lag_s), min(self._least_s + _DRIFT * gap_s, lag_s)
        self._standing_s = 0.0 if keeps_up else self._standing_s + 2 * _DRIFT * gap_s
        self.doubt_s = min(self._standing_s + self._floor_s - self._least_s, UNKNOWN_QUEUE_S)
