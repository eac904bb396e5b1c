"""Read a CAN bus, and open it again after an unplug. Nothing is ever sent."""

import contextlib
import threading
from collections import deque
from typing import TYPE_CHECKING

from edgeweed.core.clock import now_s
from edgeweed.link.can_speed import CanSpeed, decode_speed, open_bus

if TYPE_CHECKING:
    import can

_POLL_S = 0.1


class CanReader:
    def __init__(self, interface: str, channel: str, bitrate: int) -> None:
        self._address = interface, channel, bitrate
        self._bus: can.BusABC | None = None
        self.speeds: deque[CanSpeed] = deque(maxlen=128)

    def open(self) -> "can.BusABC":
        if self._bus is None:
            self._bus = open_bus(*self._address)
        return self._bus

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with contextlib.suppress(Exception):  # each driver has errors of its own; the odometer reports the silence
                self._read(self.open(), stop)
            self.close()
            stop.wait(_POLL_S)

    def close(self) -> None:
        bus, self._bus = self._bus, None
        if bus is not None:
            with contextlib.suppress(Exception):  # an adapter that is gone cannot be told to stop
                bus.shutdown()

    def _read(self, bus: "can.BusABC", stop: threading.Event) -> None:
        # What waited there is of unknown age. A timeout of 0 would give up at the first message that is filtered out.
        drained_host_s = now_s() + _POLL_S
        while bus.recv(0.005) is not None and now_s() < drained_host_s:
            pass
        while not stop.is_set():
            message = bus.recv(_POLL_S)
            if message is None or message.is_error_frame or message.is_remote_frame:
                continue
            # The message's own timestamp is on the wall clock, which can step.
            if speed := decode_speed(message.arbitration_id, bytes(message.data), now_s()):
                self.speeds.append(speed)
