"""The host's side of the edgeweed protocol: greet the board, fit its clock, and keep it fed."""

import math
import os

from edgeweed.actuation.drivers.clock_fit import ClockFit
from edgeweed.actuation.drivers.driver import HEARTBEAT_TIMEOUT_S, STOP_PRESSED, TIMEOUT_TEXT, Driver
from edgeweed.actuation.drivers.outbox import Outbox, Piece
from edgeweed.core.orders import LinkTiming, Pulse
from edgeweed.link import messages
from edgeweed.link.boards import BoardLink
from edgeweed.link.frames import FrameReader
from edgeweed.link.messages import Ack, Edges, Fault, Hello, Info, Ping, Result, State, Status, TimedPulse

_PING_S = 0.02
_PING_BYTES = len(messages.encode(Ping(0, 0, 0, 0)))
_HELLO_S = 0.05
_PROBE_S = 0.1
_REMEMBERED = 256  # frames whose answers are still looked for
_FAULTS: dict[int, str] = {
    Fault.HEARTBEAT: f"the board had no heartbeat for {TIMEOUT_TEXT}",
    Fault.ESTOP: STOP_PRESSED,
}


class EdgeweedDriver(Driver):
    def __init__(self, link: BoardLink, min_on_s: float) -> None:
        super().__init__(link, min_on_s)
        self._reader = FrameReader()
        self._sequence = self._arming = self._batch = 0
        self._probe: int | None = None  # the arming number of the last probe, until a true arming follows it
        self._wire_free_host_s = -math.inf
        self._alive = False  # the control thread has run since the last ping
        self._restart()

    @property
    def timing(self) -> LinkTiming:
        """The board times each edge, so all the doubt is in its clock. A ping's own time on the wire is none of it."""
        doubt_s = max(0.0, round(self._clock.doubt_s - _PING_BYTES * self.link.byte_s, 3))
        return LinkTiming(late_s=doubt_s, early_s=doubt_s)

    def arm(self, now_s: float) -> None:
        self._arming, self._probe, self._ping_host_s = self._arming % 255 + 1, None, -math.inf
        super().arm(now_s)

    def beat(self, now_s: float) -> None:
        super().beat(now_s)
        self._alive = True

    def add(self, pulse: Pulse) -> None:
        if self.armed and self._outbox:
            self._outbox.add(pulse)

    def cancel(self) -> None:
        """Every later frame carries the new batch number, so this cannot be lost."""
        self._batch, self._ping_host_s = (self._batch + 1) % 256, -math.inf
        if self._outbox:
            self._outbox.clear()

    def reconnect(self) -> None:
        self._restart()

    def receive(self, data: bytes, now_s: float) -> None:
        for message in map(messages.decode, self._reader.feed(data)):
            if isinstance(message, Info) and message.session == self._session and not self._outbox:
                self._on_info(message, now_s)
            elif isinstance(message, Edges):
                self._on_edges(message)
            elif isinstance(message, Status | Ack):
                sequence, sent_host_s, piece = self._sent.pop(message.sequence % _REMEMBERED, (None, 0.0, None))
                if sequence == message.sequence and isinstance(message, Status):
                    self._on_status(message, sent_host_s, now_s)
                elif sequence == message.sequence and piece and self._outbox and message[1] == Result.TAKEN:
                    self._outbox.taken(piece)

    def _restart(self, fault: str | None = None) -> None:
        """A new session, whose greeting closes every lane."""
        self._session = int.from_bytes(os.urandom(4), "big")
        self._clock = ClockFit()
        self._outbox: Outbox | None = None  # once the board has answered
        self._sent: dict[int, tuple[int, float, Piece | None]] = {}
        self._next_edge: int | None = None
        self._heard_host_s, self._probe_host_s = -math.inf, math.inf
        self._fault_is_new = False  # the board has been seen without a fault, so the one that it reports is not old
        self.stop_pressed = False
        self.trouble = f"no answer from the board on {self.link.port}; check its firmware and the baud rate"
        self.close_all(fault)

    def _on_info(self, info: Info, now_s: float) -> None:
        board, lanes = f"the board on {self.link.port}", self.link.lanes
        if info.version != messages.VERSION:
            self.refusal = f"{board} speaks protocol {info.version}, not {messages.VERSION}; flash deploy/firmware"
        elif info.lanes < lanes:
            self.refusal = f"{board} has {info.lanes} lanes, and [tool] has {lanes}; build its firmware for {lanes}"
        elif not (info.slots and info.longest_on_ms):
            self.refusal = f"{board} says that it can hold no pulse; check its firmware"
        else:
            self._outbox = Outbox(info, self._clock, self.link.wire_s, self._min_on_s)
            self._heard_host_s, self.closing, self.refusal = now_s, False, None
            self.trouble = "the board's clock is still being measured"

    def _on_status(self, status: Status, sent_host_s: float, now_s: float) -> None:
        if status.state == State.NO_SESSION:
            return self._restart("the board was reset, by a dip in its power, its button or its watchdog")
        if not self._clock.add(sent_host_s, status.board_us, now_s):
            return self._restart("the board's clock jumped")
        self._heard_host_s, self.open_lanes = now_s, messages.lanes_of(status.outputs)
        if self._clock.settled:
            self.trouble = None
            self.counts.append((self._clock.host_s(status.board_us), status.encoder_count))
        self._watch_stop(status, now_s)
        if status.state == State.ARMED:
            return None
        kind = Fault.ESTOP if self.stop_pressed else status.fault
        fault = _FAULTS.get(kind, f"the board reports fault {kind}")
        if self.armed and status.arming == self._arming:
            self.close_all(fault)
        elif status.fault and not self._arming:
            self.found_stopped = fault
        self.closing = False
        return None

    def _watch_stop(self, status: Status, now_s: float) -> None:
        """Follow the emergency stop while disarmed too.

        A board keeps its first fault until it is armed, which it refuses only while the stop is pressed. So a fault is
        probed by arming the board for the length of one ping, with no pulse: that clears the fault, or is refused.
        """
        if status.fault == Fault.NONE:
            self.stop_pressed, self._fault_is_new, self._probe_host_s = False, True, math.inf
            return
        probe_refused = status.arming == self._probe
        self.stop_pressed |= probe_refused or (status.fault == Fault.ESTOP and self._fault_is_new)
        if self.link.lanes and math.isinf(self._probe_host_s):  # a board that only counts an encoder has no stop
            self._probe_host_s = now_s + (_PROBE_S if self.stop_pressed else 0.0)

    def _ping(self, sequence: int, now_s: float) -> Ping:
        probes = now_s >= self._probe_host_s and not (self.armed or self.closing)
        if probes:
            self._probe = self._arming = self._arming % 255 + 1
            self._probe_host_s = now_s + _PROBE_S
        ping = Ping(sequence, self._arming if self.armed or probes else 0, self._batch, self._alive)
        self._ping_host_s, self._alive = now_s + (0.0 if probes else _PING_S), False
        return ping

    def _on_edges(self, report: Edges) -> None:
        repeated = self._next_edge is not None and (report.sequence - self._next_edge) % 65536 >= 32768
        if self._clock.settled and not repeated:
            self._next_edge = report.sequence + len(report.edges)
            self.switched.extend((self._clock.host_s(board_us), lane, on) for lane, on, board_us in report.edges)

    def _step(self, now_s: float) -> bytes | None:
        """A frame is written only when the wire is free, so that a stop never queues behind pulses."""
        if now_s < self._wire_free_host_s:
            return None
        if self._outbox and now_s - self._heard_host_s > HEARTBEAT_TIMEOUT_S:
            self._restart(f"the board has not answered for {TIMEOUT_TEXT}; check its cable and its power")
        sequence, piece = (self._sequence + 1) % 65536, None
        if self._outbox:
            self.dropped += self._outbox.drop_expired(now_s)
        if now_s >= self._ping_host_s and not self._outbox:
            self._ping_host_s = now_s + _HELLO_S
            data = b"\0" + messages.encode(Hello(sequence, messages.VERSION, self._session))  # the zero ends any noise
        elif now_s >= self._ping_host_s:
            data = messages.encode(self._ping(sequence, now_s))
        elif self._outbox and (due := self._outbox.take_due(now_s)):
            piece, start_us, end_us = due
            data = messages.encode(TimedPulse(sequence, self._batch, piece.lane, start_us % 2**32, end_us % 2**32))
        else:
            return None
        self._sequence, self._sent[sequence % _REMEMBERED] = sequence, (sequence, now_s, piece)
        self._wire_free_host_s = now_s + len(data) * self.link.byte_s
        return data

    def _next_work_host_s(self) -> float:
        pulse_s = self._outbox.next_send_host_s() if self._outbox else math.inf
        return max(min(self._ping_host_s, pulse_s), self._wire_free_host_s)
