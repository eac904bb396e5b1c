"""Drive Modbus RTU relays. Each request holds every lane's state, so the next one makes up for one that was lost."""

import math

from edgeweed.actuation.drivers.driver import ROUNDING_S, whole_ms
from edgeweed.actuation.drivers.edge_timer import EdgeTimer
from edgeweed.actuation.drivers.reply_meter import ReplyMeter
from edgeweed.core.orders import LinkTiming
from edgeweed.link import modbus
from edgeweed.link.boards import MODBUS_TURN_S, BoardLink

_PATIENCE_S = 0.03  # for a reply, beyond the time that it should take
_MAX_MISSES, _MAX_SILENCE_S = 5, 0.15  # a fault takes both, or a line that loses 2% would raise one every hour
_REFRESH_S = 0.1  # so that a board that has gone is noticed before it is needed
_MAX_HEARD_BYTES = 64
_WORTH_TELLING_S = 0.01
_LOSSY = (
    "the Modbus line loses requests, so shots end earlier before crop; check its wiring, its earth and its "
    "terminating resistors"
)
_SLOW = (
    "the Modbus board's replies are slow, so shots are longer and end earlier before crop; with an FTDI adapter, "
    "set its latency_timer to 1, as in docs/boards.md"
)


class ModbusDriver(EdgeTimer):
    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        super().__init__(link, min_on_s)
        self._silence = (
            f"no answer from the Modbus board on {link.port}; check its power, and [board] address, baud and parity"
        )
        self._request = self._heard = b""
        self._awaits_reply = self._request_closes = False
        self._sent_host_s = self._refresh_host_s = self._first_try_host_s = -math.inf
        self._misses = 0
        self._meter = ReplyMeter(link)
        self.trouble = self._silence

    @property
    def timing(self) -> LinkTiming:
        """Nothing shows whether the relays switched before a slow reply was held up, so they are taken to be late."""
        meter = self._meter
        held_s = meter.slow_s + MODBUS_TURN_S if meter.slow_s else 0.0
        late_s = held_s + max(meter.repeats * self._wait_s(), self._written_late_s)
        lossy, slow = meter.knows_losses and meter.repeats > 1, meter.slow_s > _WORTH_TELLING_S
        return LinkTiming(self._slot_s, whole_ms(late_s), advice=_LOSSY if lossy else _SLOW if slow else None)

    def close_all(self, fault: str | None = None) -> None:
        super().close_all(fault)
        self._request_closes = False  # only the reply to a later request shows that the lanes are closed

    def receive(self, data: bytes, now_s: float) -> None:
        if not self._request:
            return
        self._heard = (self._heard + data)[-_MAX_HEARD_BYTES:]
        if modbus.confirms(self._request, self._heard):
            self._on_reply(now_s)
        elif self._awaits_reply and (why := modbus.refusal(self._request, self._heard)):
            self.trouble = f"the Modbus board on {self.link.port} refused a command: {why}"
            self.close_all(self.trouble)

    @property
    def _slot_s(self) -> float:
        link, slow_s = self.link, whole_ms(self._meter.slow_s)
        return link.slot_s + max(0.0, slow_s - link.pause_s)

    def _wait_s(self) -> float:
        """From a request to its repeat. A lost off leaves a valve open, so this is as short as the board allows."""
        is_sure = self._meter.knows_replies and self._misses < _MAX_MISSES - 1
        return self._slot_s + (0.0 if is_sure else _PATIENCE_S)

    def _on_reply(self, now_s: float) -> None:
        self._heard = b""
        if not self._awaits_reply:
            return self._meter.add_spare_reply(now_s - self._sent_host_s)
        if self.trouble:  # what was lost while the board was away says nothing about the line
            self._meter = ReplyMeter(self.link)
        self._meter.add_reply(now_s - self._sent_host_s)
        self._awaits_reply, self._misses, self.trouble = False, 0, None
        self.closing &= not self._request_closes
        self._wire_free_host_s = max(self._sent_host_s + self.link.slot_s, now_s + self.link.modbus_gap_s)
        if not (self.armed or self._meter.knows_losses):  # try the line out while no shot depends on it
            self._refresh_host_s = -math.inf
        return None

    def _on_miss(self, now_s: float) -> None:
        self._misses += 1
        self._meter.add_loss()
        if self._misses >= _MAX_MISSES and now_s - self._first_try_host_s >= _MAX_SILENCE_S:
            self.trouble, self._first_try_host_s = self.trouble or self._silence, math.inf
            self.close_all(f"{self.trouble}; a valve may be open")

    def _step(self, now_s: float) -> bytes | None:
        if now_s < self._wire_free_host_s - ROUNDING_S:
            return None  # the line is half duplex
        if self._awaits_reply:
            self._on_miss(now_s)
        switched = [self._switch(lane, on, now_s) for lane, on in self._due(now_s)]
        refresh = now_s >= self._refresh_host_s
        if refresh:
            self._refresh_host_s = now_s + _REFRESH_S
        if not (any(switched) or self._awaits_reply or self.closing or (refresh and self._in_a_lull(now_s))):
            return None
        if not self._awaits_reply:
            self._awaits_reply, self._first_try_host_s = True, now_s
        self._request, self._heard = modbus.write_coils(self.link.address, self.link.lanes, self.open_lanes), b""
        self._request_closes, self._sent_host_s, self._refresh_host_s = self.closing, now_s, now_s + _REFRESH_S
        self._wire_free_host_s = now_s + self._wait_s()
        return self._request

    def _next_work_host_s(self) -> float:
        is_urgent = self._awaits_reply or self.closing
        work_s = -math.inf if is_urgent else min(self._next_edge_host_s(), self._refresh_host_s)
        return max(work_s, self._wire_free_host_s)
