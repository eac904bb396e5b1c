"""What the bridge asks of every kind of board. A driver is handed the time and the bytes, and touches no port."""

import math
from abc import ABC, abstractmethod
from collections import deque

from edgeweed.core.orders import Edge, LinkTiming, Pulse
from edgeweed.link.boards import BoardLink

HEARTBEAT_TIMEOUT_S = 0.2
TIMEOUT_TEXT = f"{HEARTBEAT_TIMEOUT_S * 1000:.0f} ms"
CONTROL_SILENT = f"the control thread was silent for {TIMEOUT_TEXT}"
STOP_PRESSED = "the emergency stop was pressed, or its wire to the board is open"
ROUNDING_S = 1e-6


def whole_ms(seconds: float) -> float:
    """Rounded up, so that a measured bound stays a bound and seldom changes."""
    return max(0, math.ceil((seconds - ROUNDING_S) * 1000)) / 1000


class Driver(ABC):
    """It starts by closing every lane, and takes pulses only while armed."""

    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        self.link, self._min_on_s = link, min_on_s
        self._beat_host_s = -math.inf
        self.armed = False
        self.closing = True  # the commands that close every lane are still on their way
        self.fault: str | None = None
        self.trouble: str | None = None  # why the board cannot be armed now
        self.refusal: str | None = None  # why it never can be
        self.found_stopped: str | None = None  # why the board had stopped itself before this driver met it
        self.stop_pressed = False  # the board's emergency stop
        self.open_lanes: set[int] = set()
        self.dropped = 0  # pulses that were over before they could start
        self.switched: deque[Edge] = deque(maxlen=256)
        self.counts: deque[tuple[float, int]] = deque(maxlen=64)  # host_s, and the encoder's wrapping count

    @property
    def ready(self) -> bool:
        return not (self.closing or self.trouble or self.refusal or self.stop_pressed)

    @property
    @abstractmethod
    def timing(self) -> LinkTiming: ...

    def arm(self, now_s: float) -> None:
        self.armed, self.fault, self._beat_host_s = True, None, now_s
        if why_not := self.trouble or self.refusal:
            self.close_all(why_not)

    def beat(self, now_s: float) -> None:
        self._check_heartbeat(now_s)
        self._beat_host_s = now_s

    def close_all(self, fault: str | None = None) -> None:
        """Disarm, and switch every lane off, whatever its state is thought to be."""
        self.armed, self.closing, self.fault = False, True, self.fault or fault
        self.cancel()

    def reconnect(self) -> None:
        """The port was opened anew. The board may have held its state while it was away."""
        self.close_all()

    def step(self, now_s: float) -> bytes | None:
        """The bytes to write now, if any. Call it until there are none."""
        self._check_heartbeat(now_s)
        return self._step(now_s)

    def next_step_host_s(self) -> float:
        """When `step` may next have work."""
        return min(self._next_work_host_s(), self._beat_host_s + HEARTBEAT_TIMEOUT_S if self.armed else math.inf)

    @abstractmethod
    def add(self, pulse: Pulse) -> None: ...

    @abstractmethod
    def cancel(self) -> None:
        """Close the open lanes, and drop all that was to come."""

    @abstractmethod
    def receive(self, data: bytes, now_s: float) -> None: ...

    @abstractmethod
    def _step(self, now_s: float) -> bytes | None: ...

    @abstractmethod
    def _next_work_host_s(self) -> float: ...

    def _check_heartbeat(self, now_s: float) -> None:
        if self.armed and now_s >= self._beat_host_s + HEARTBEAT_TIMEOUT_S:
            self.close_all(CONTROL_SILENT)
