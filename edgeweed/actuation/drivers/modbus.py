"""Drive Modbus RTU relays. Each request holds every lane's state, so the next one makes up for one that was lost."""

import math

from edgeweed.actuation.drivers.driver import ROUNDING_S
from edgeweed.actuation.drivers.edge_timer import EdgeTimer
from edgeweed.link import modbus
from edgeweed.link.boards import BoardLink

_PATIENCE_S = 0.03  # for a reply, beyond its time on the wire
_MAX_MISSES = 3
_REFRESH_S = 0.1  # so that a board that has gone is noticed before it is needed
_MAX_HEARD_BYTES = 64


class ModbusDriver(EdgeTimer):
    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        super().__init__(link, min_on_s)
        self._silence = f"no answer from the Modbus board on {link.port}; check its power, [board] address and baud"
        self._request = self._heard = b""  # the request is kept until it is answered
        self._sent_host_s = self._refresh_host_s = -math.inf
        self._request_closes = False
        self._misses = 0
        self.trouble = self._silence

    def close_all(self, fault: str | None = None) -> None:
        super().close_all(fault)
        self._request_closes = False  # only the reply to a later request shows that the lanes are closed

    def receive(self, data: bytes, now_s: float) -> None:
        if not self._request:
            return
        self._heard = (self._heard + data)[-_MAX_HEARD_BYTES:]
        if modbus.confirms(self._request, self._heard):
            self._request, self._misses, self.trouble = b"", 0, None
            self.closing &= not self._request_closes
            self._wire_free_host_s = max(self._sent_host_s + self.link.slot_s, now_s + self.link.modbus_gap_s)
        elif why := modbus.refusal(self._request, self._heard):
            self.trouble = f"the Modbus board on {self.link.port} refused a command: {why}"
            self.close_all(self.trouble)

    def _step(self, now_s: float) -> bytes | None:
        if now_s < self._wire_free_host_s - ROUNDING_S:
            return None  # the line is half duplex
        self._misses += bool(self._request)
        if self._misses == _MAX_MISSES:
            self.trouble = self.trouble or self._silence
            self.close_all(f"{self.trouble}; a valve may be open")
        switched = [self._switch(lane, on, now_s) for lane, on in self._due(now_s)]
        refresh = now_s >= self._refresh_host_s
        if refresh:
            self._refresh_host_s = now_s + _REFRESH_S
        if not (any(switched) or self._request or self.closing or (refresh and self._in_a_lull(now_s))):
            return None
        self._request, self._heard = modbus.write_coils(self.link.address, self.link.lanes, self.open_lanes), b""
        self._request_closes, self._sent_host_s, self._refresh_host_s = self.closing, now_s, now_s + _REFRESH_S
        self._wire_free_host_s = now_s + self.link.slot_s + _PATIENCE_S
        return self._request

    def _next_work_host_s(self) -> float:
        work_s = -math.inf if self._request or self.closing else min(self._next_edge_host_s(), self._refresh_host_s)
        return max(work_s, self._wire_free_host_s)
