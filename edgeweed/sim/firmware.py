"""The edgeweed board in Python. The tests hold it and the C core in deploy/firmware to one conformance suite."""

from typing import Protocol

from edgeweed.link import messages
from edgeweed.link.frames import FrameReader
from edgeweed.link.messages import Ack, Edges, Fault, Hello, Info, Ping, Result, State, Status, TimedPulse, signed32

_HEARTBEAT_US = 200_000


class Firmware(Protocol):
    outputs: int  # a bit for each open lane
    due_us: int | None  # when it next does something unasked, on its wrapping clock

    def step(self, now_us: int, data: bytes = b"", estop: bool = False, encoder_count: int = 0) -> bytes:
        """Let its clock read `now_us`, and hand it `data`. Returns what it sends."""


class PythonFirmware:
    def __init__(self, lanes: int = 8, slots: int = 6, longest_on_ms: int = 500) -> None:
        self._slots, self._longest_on_ms = slots, longest_on_ms
        self._lanes: list[list[tuple[int, int]]] = [[] for _ in range(lanes)]  # start and end, without wraps
        self._reader = FrameReader()
        self._state, self._fault = State.NO_SESSION, Fault.NONE
        self._now_us = self._beat_us = self._session = self._sequence = self._arming = self._batch = self._edges = 0
        self.outputs = 0
        self.due_us: int | None = None

    def step(self, now_us: int, data: bytes = b"", estop: bool = False, encoder_count: int = 0) -> bytes:
        self._now_us += (now_us - self._now_us) % 2**32
        sent = self._poll(estop)
        for message in map(messages.decode, self._reader.feed(data)):
            reply: messages.Message | None = None
            if isinstance(message, Hello):
                reply = self._on_hello(message)
            elif isinstance(message, TimedPulse) and self._is_fresh(message.sequence):
                reply = Ack(message.sequence, self._take(message))
            elif isinstance(message, Ping) and self._is_fresh(message.sequence):
                self._on_ping(message, estop)
                reply = Status(message.sequence, now_us % 2**32, signed32(encoder_count), 0, 0, 0, 0)
            edges = self._poll(estop)
            if isinstance(reply, Status):
                reply = reply._replace(state=self._state, arming=self._arming, fault=self._fault, outputs=self.outputs)
            sent += (messages.encode(reply) if reply else b"") + edges
        return sent

    def _poll(self, estop: bool) -> bytes:
        now_us, due_us, edges = self._now_us, self._beat_us + _HEARTBEAT_US, []
        if estop:
            self._disarm(Fault.ESTOP)
        if self._state == State.ARMED and now_us >= due_us:
            self._disarm(Fault.HEARTBEAT)
        for lane, pulses in enumerate(self._lanes):
            while pulses and pulses[0][1] <= now_us:
                del pulses[0]
            on = bool(pulses) and pulses[0][0] <= now_us
            if pulses:
                due_us = min(due_us, pulses[0][on])
            if on != self.outputs >> lane & 1:
                self.outputs ^= 1 << lane
                edges.append((lane, on, now_us % 2**32))
        self.due_us = due_us % 2**32 if self._state == State.ARMED else None
        sent = b""
        for first in range(0, len(edges), messages.EDGES_A_FRAME):
            some = tuple(edges[first : first + messages.EDGES_A_FRAME])
            sent += messages.encode(Edges(self._edges % 65536, some))
            self._edges += len(some)
        return sent

    def _disarm(self, fault: Fault = Fault.NONE) -> None:
        self._fault, self._state = self._fault or fault, min(self._state, State.DISARMED)
        self._drop_pulses()

    def _drop_pulses(self) -> None:
        for pulses in self._lanes:
            pulses.clear()

    def _follow_batch(self, batch: int) -> None:
        if batch != self._batch:
            self._drop_pulses()
        self._batch = batch

    def _is_fresh(self, sequence: int) -> bool:
        if fresh := self._state == State.NO_SESSION or 0 < (sequence - self._sequence) % 65536 < 32768:
            self._sequence = sequence
        return fresh

    def _on_hello(self, hello: Hello) -> Info:
        known = hello.version == messages.VERSION
        if not (known and self._state != State.NO_SESSION and hello.session == self._session):
            self._disarm()
            self._state = State.DISARMED if known else State.NO_SESSION
            self._session, self._sequence, self._arming = hello.session, hello.sequence, 0
        return Info(hello.sequence, messages.VERSION, hello.session, len(self._lanes), self._slots, self._longest_on_ms)

    def _on_ping(self, ping: Ping, estop: bool) -> None:
        if self._state == State.NO_SESSION:
            return
        self._follow_batch(ping.batch)
        if ping.alive:
            self._beat_us = self._now_us
        if ping.arming != self._arming:
            self._arming = ping.arming
            self._disarm()
            if ping.arming and not estop:
                self._state, self._fault, self._beat_us = State.ARMED, Fault.NONE, self._now_us

    def _take(self, pulse: TimedPulse) -> Result:
        if self._state != State.ARMED:
            return Result.NOT_ARMED
        self._follow_batch(pulse.batch)
        length_us, longest_us = (pulse.end_board_us - pulse.start_board_us) % 2**32, self._longest_on_ms * 1000
        if pulse.lane >= len(self._lanes) or not 0 < length_us <= longest_us:
            return Result.INVALID
        end_us = self._now_us - signed32(self._now_us - pulse.end_board_us)
        if end_us <= self._now_us:
            return Result.EXPIRED
        if end_us - self._now_us > longest_us:
            return Result.INVALID
        start_us, held = end_us - length_us, self._lanes[pulse.lane]
        apart = [other for other in held if other[1] < start_us or other[0] > end_us]
        if len(apart) == self._slots:
            return Result.FULL
        joined_us = [start_us, end_us, *(at_us for other in held if other not in apart for at_us in other)]
        held[:] = sorted([*apart, (min(joined_us), max(joined_us))])
        return Result.TAKEN
