"""Drive Modbus RTU relays. Each request holds every lane's state, so the next one makes up for one that was lost."""

import math
from collections import deque
from dataclasses import dataclass

from edgeweed.actuation.drivers.driver import ROUNDING_S, whole_ms
from edgeweed.actuation.drivers.edge_timer import EdgeTimer
from edgeweed.actuation.drivers.reply_meter import ReplyMeter
from edgeweed.core.orders import LinkTiming
from edgeweed.link import modbus
from edgeweed.link.boards import BoardLink

_MAX_MISSES, _MAX_SILENCE_S = 5, 0.15  # a fault takes both; at three, a line that loses 2% would raise one hourly
_REFRESH_S = 0.1  # so that a board that has gone is noticed before it is needed
_MAX_HEARD_BYTES = 64
_WORTH_TELLING_S, _WORTH_TELLING_SHARE = 0.01, 0.005
_MEASURING = "the Modbus board's replies are still being timed"
_LOSSY = (
    "the Modbus line loses requests, so shots end earlier before crop; check its wiring, its earth and its "
    "terminating resistors"
)
_SLOW = (
    "the Modbus board's replies are slow, so shots end earlier before crop; with an FTDI adapter, "
    "set its latency_timer to 1, as in docs/boards.md"
)


@dataclass
class _Request:
    sent_host_s: float
    lost_host_s: float  # when it is given up
    closes: bool  # its reply shows that every lane is closed
    began_host_s: float | None = None  # when its reply began to arrive


class ModbusDriver(EdgeTimer):
    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        super().__init__(link, min_on_s)
        self._silence = (
            f"no answer from the Modbus board on {link.port}; check its power, and [board] address, baud and parity"
        )
        self._meter = ReplyMeter(link)
        self._unanswered: deque[_Request] = deque()
        self._sent = self._heard = b""
        self._sent_host_s = self._refresh_host_s = -math.inf
        self._misses, self._first_missed_host_s = 0, math.inf
        self.trouble = self._silence

    @property
    def timing(self) -> LinkTiming:
        meter = self._meter
        late_s = meter.late_s + max(meter.repeats * meter.wait_s(), self._written_late_s)
        lossy, slow = meter.lost_share > _WORTH_TELLING_SHARE, meter.slow_s > _WORTH_TELLING_S
        return LinkTiming(meter.slot_s, whole_ms(late_s), advice=_LOSSY if lossy else _SLOW if slow else None)

    def close_all(self, fault: str | None = None) -> None:
        super().close_all(fault)
        for request in self._unanswered:
            request.closes = False

    def receive(self, data: bytes, now_s: float) -> None:
        if not self._sent:
            return
        self._heard = (self._heard + data)[-_MAX_HEARD_BYTES:]
        *before_replies, self._heard = self._heard.split(modbus.confirmation(self._sent))
        for before in before_replies:
            self._on_reply(now_s, was_echoed=bool(before))
        if not (self._heard and self._unanswered):
            return
        if (oldest := self._unanswered[0]).began_host_s is None:
            oldest.began_host_s = now_s
            oldest.lost_host_s = max(oldest.lost_host_s, oldest.sent_host_s + self._meter.wait_s(has_begun=True))
        if why := modbus.refusal(self._sent, self._heard):
            self.trouble = f"the Modbus board on {self.link.port} refused a command: {why}"
            self.close_all(self.trouble)

    @property
    def _slot_s(self) -> float:
        return self._meter.slot_s

    def _on_reply(self, now_s: float, was_echoed: bool) -> None:
        if not self._unanswered:
            return self._meter.add_spare_reply(now_s - self._sent_host_s)
        if self.trouble not in (None, _MEASURING):  # what was lost while the board was away says nothing of the line
            self._meter = ReplyMeter(self.link)
        request, quiet_host_s = self._unanswered.popleft(), now_s + self.link.modbus_gap_s
        # Some adapters echo each request, whether or not the board has heard it, so their first byte shows nothing.
        began_host_s = quiet_host_s if was_echoed else request.began_host_s or now_s
        self._meter.add_reply(began_host_s - request.sent_host_s, now_s - request.sent_host_s)
        self._misses, self._first_missed_host_s = 0, math.inf
        self.trouble = _MEASURING if self.trouble and not self._meter.knows_pace else None
        self.closing &= not request.closes
        self._wire_free_host_s = self._sent_host_s + self.link.slot_s
        if not self._meter.overlaps:  # if it does, the line went quiet long before the adapter passed the reply on
            self._wire_free_host_s = max(self._wire_free_host_s, quiet_host_s)
        return None

    def _on_loss(self, request: _Request, now_s: float) -> None:
        self._misses += 1
        self._first_missed_host_s = min(self._first_missed_host_s, request.sent_host_s)
        overlapped = self._meter.overlaps
        self._meter.add_loss()
        if overlapped and not self._meter.overlaps:  # what is still on its way went too soon as well
            self._unanswered.clear()
            self._misses, self._wire_free_host_s = 1, self._sent_host_s + self._meter.slot_s
        if self._misses >= _MAX_MISSES and now_s - self._first_missed_host_s >= _MAX_SILENCE_S:
            self.trouble = self._silence if self.trouble in (None, _MEASURING) else self.trouble
            self.close_all(f"{self.trouble}; a valve may be open")

    def _step(self, now_s: float) -> bytes | None:
        while self._unanswered and now_s >= self._unanswered[0].lost_host_s - ROUNDING_S:
            self._on_loss(self._unanswered.popleft(), now_s)
        if now_s < self._free_host_s() - ROUNDING_S:
            return None  # the line is half duplex
        switched = [self._switch(lane, on, now_s) for lane, on in self._due(now_s)]
        refresh = now_s >= self._refresh_host_s
        if refresh:
            self._refresh_host_s = now_s + _REFRESH_S
        if not (any(switched) or self._must_send() or (refresh and self._in_a_lull(now_s))):
            return None
        wait_s = self._meter.wait_s(is_last_try=self._misses >= _MAX_MISSES - 1)
        self._unanswered.append(_Request(now_s, now_s + wait_s, self.closing))
        self._sent = modbus.write_coils(self.link.address, self.link.lanes, self.open_lanes)
        is_trying_out = not (self.armed or self._meter.knows_losses)  # flat out, while no shot depends on the line
        self._refresh_host_s = now_s + (0.0 if is_trying_out else _REFRESH_S)
        self._sent_host_s, self._wire_free_host_s = now_s, -math.inf
        return self._sent

    def _must_send(self) -> bool:
        """The last request was lost, or none that closes the lanes is on its way."""
        if self.closing:
            return not any(request.closes for request in self._unanswered)
        return bool(self._misses) and not self._unanswered

    def _free_host_s(self) -> float:
        if not self._unanswered:
            return self._wire_free_host_s
        may_overlap = self._meter.overlaps and self._misses < _MAX_MISSES - 1
        return self._sent_host_s + self.link.slot_s if may_overlap else math.inf

    def _next_work_host_s(self) -> float:
        work_s = -math.inf if self._must_send() else min(self._next_edge_host_s(), self._refresh_host_s)
        return min(max(work_s, self._free_host_s()), self._unanswered[0].lost_host_s if self._unanswered else math.inf)
