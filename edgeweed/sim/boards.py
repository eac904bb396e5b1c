"""Simulated boards, each behind a wire that takes time. They are handed the time, and note what truly switches."""

import functools
import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from edgeweed.link import modbus
from edgeweed.link.boards import BoardLink
from edgeweed.link.messages import lanes_of, signed32
from edgeweed.sim.firmware import Firmware, PythonFirmware


@dataclass(frozen=True)
class BoardFlaws:
    """Of a board and its link, beyond anything that a config says."""

    reply_held_s: float = 0.0  # by the USB adapter, while the line itself is free
    lost_share: float = 0.0  # of the host's commands
    slow_s: float = 0.0  # a Modbus board takes this long to act on a request, and hears no other meanwhile
    seed: int = 0


class Cable:
    """One direction of a serial link. `spoil` and `delay_s` are asked for each write; order is kept."""

    def __init__(self, baud: int) -> None:
        self.byte_s, self.free_s = 10 / baud, -math.inf
        self._on_the_way: deque[tuple[float, bytes]] = deque()
        self.spoil: Callable[[bytes], bytes] = lambda data: data
        self.delay_s: Callable[[], float] = lambda: 0.0

    @property
    def next_s(self) -> float:
        return self._on_the_way[0][0] if self._on_the_way else math.inf

    def put(self, data: bytes, at_s: float) -> None:
        self.free_s = max(self.free_s, at_s) + len(data) * self.byte_s
        last_s = self._on_the_way[-1][0] if self._on_the_way else -math.inf
        self._on_the_way.append((max(last_s, self.free_s + self.delay_s()), self.spoil(data)))

    def garble(self) -> None:
        """Another talker has driven the line while the last write was on it."""
        if self._on_the_way:
            at_s, data = self._on_the_way.pop()
            self._on_the_way.append((at_s, bytes(len(data))))

    def take(self) -> bytes:
        return self._on_the_way.popleft()[1]


class Board:
    def __init__(self, baud: int) -> None:
        self.to_board, self.to_host = Cable(baud), Cable(baud)
        self.switches: list[tuple[float, int, bool]] = []  # time, lane, on: changes only
        self.open_lanes: frozenset[int] = frozenset()
        self.received = bytearray()
        self.unplugged = False  # from the host; it has power of its own
        self.loses: Callable[[], bool] = lambda: False  # asked for each write
        self.shown: Callable[[frozenset[int], float], None] = lambda open_lanes, at_s: None
        self.parts: list[Board] = []

    @property
    def each(self) -> list["Board"]:
        """The boards that have a wire: its parts, or else itself."""
        return self.parts or [self]

    def write(self, data: bytes, at_s: float) -> None:
        if data and not (self.unplugged or self.loses()):
            self.received += data
            self._hear(data, at_s)

    def read(self, at_s: float) -> bytes:
        """Run the board up to `at_s`. Returns what has reached the host by then."""
        data = b""
        while self.to_host.next_s <= at_s:
            data += self.to_host.take()
        return b"" if self.unplugged else data

    def next_s(self) -> float:
        """When `read` next has something to do."""
        return self.to_host.next_s

    def _hear(self, data: bytes, at_s: float) -> None:
        self.to_board.put(data, at_s)

    def _show(self, open_lanes: frozenset[int], at_s: float) -> None:
        self.switches += [(at_s, lane, lane in open_lanes) for lane in sorted(open_lanes ^ self.open_lanes)]
        self.open_lanes = open_lanes
        self.shown(open_lanes, at_s)


class LcusBoard(Board):
    """A command takes effect when its last byte is through the wire."""

    _command = b""

    def _hear(self, data: bytes, at_s: float) -> None:
        for byte in data:
            self.to_board.put(bytes([byte]), at_s)
            through_s, self._command = self.to_board.next_s, (self._command + self.to_board.take())[-4:]
            if len(self._command) == 4 and self._command[0] == 0xA0 and byte == sum(self._command[:3]) % 256:
                lane, on, self._command = self._command[1] - 1, self._command[2], b""
                self._show(self.open_lanes | {lane} if on else self.open_lanes - {lane}, through_s)


class TextBoard(Board):
    """It takes each write for whole lines."""

    def _hear(self, data: bytes, at_s: float) -> None:
        for line in data.splitlines(keepends=True):
            self.to_board.put(line, at_s)
            through_s, (_, lane, state) = self.to_board.next_s, self.to_board.take().split()
            self._show(self.open_lanes | {int(lane)} if state == b"on" else self.open_lanes - {int(lane)}, through_s)


class ModbusBoard(Board):
    """It takes each write for one request, and acts once the silence after it has passed."""

    def __init__(self, link: BoardLink, slow_s: float = 0.0) -> None:
        super().__init__(link.baud)
        self._link, self._slow_s = link, slow_s
        self.to_board.byte_s = self.to_host.byte_s = link.byte_s

    def _hear(self, data: bytes, at_s: float) -> None:
        self.to_board.put(data, at_s)
        through_s, request = self.to_board.next_s + self._link.modbus_gap_s + self._slow_s, self.to_board.take()
        if at_s < self.to_host.free_s:
            return self.to_host.garble()  # the line is half duplex, and the board has not finished its last reply
        if request[:2] == bytes([self._link.address, 0x0F]) and request == modbus.with_crc(request[:-2]):
            self._show(frozenset(lanes_of(int.from_bytes(request[7:-2], "little"))), through_s)
            reply = modbus.confirmation(request)
            for piece in (reply[:1], reply[1:]):  # the host sees a reply begin before it has all of it
                self.to_host.put(piece, through_s)
        return None


class TimedBoard(Board):
    """Firmware with a clock of its own, which reads `start_us` when the board is first spoken to."""

    def __init__(self, baud: int, boot: Callable[[], Firmware], drift_ppm: float = 0.0, start_us: int = 0) -> None:
        super().__init__(baud)
        self._boot, self._us_a_second, self.start_us = boot, 1e6 + drift_ppm, start_us
        self._firmware, self._estop = boot(), False
        self._started_s: float | None = None
        self._stepped_us = 0  # since the start
        self.encoder_count: Callable[[float], int] = lambda at_s: 0
        self._count_at_boot = 0

    def clock_us(self, at_s: float) -> int:
        """What its clock reads, without wraps."""
        if self._started_s is None:
            self._started_s = at_s
        return self.start_us + round((at_s - self._started_s) * self._us_a_second)

    def set_estop(self, pressed: bool, at_s: float) -> None:
        self._run_until(at_s)
        self._estop = pressed
        self._step(at_s)

    def reset(self, at_s: float) -> None:
        self._run_until(at_s)
        self._firmware, self._started_s, self.start_us, self._stepped_us = self._boot(), at_s, 0, 0
        self._count_at_boot = self.encoder_count(at_s)
        self._step(at_s)

    def read(self, at_s: float) -> bytes:
        self._run_until(at_s)
        return super().read(at_s)

    def next_s(self) -> float:
        return min(self.to_board.next_s, self.to_host.next_s, self._due_s())

    def _due_s(self) -> float:
        if self._firmware.due_us is None or self._started_s is None:
            return math.inf
        due_us = self._stepped_us + signed32(self._firmware.due_us - self.start_us - self._stepped_us)
        return self._started_s + due_us / self._us_a_second

    def _run_until(self, until_s: float) -> None:
        while (at_s := min(self.to_board.next_s, self._due_s())) <= until_s:
            self._step(at_s, self.to_board.take() if self.to_board.next_s <= at_s else b"")

    def _step(self, at_s: float, data: bytes = b"") -> None:
        self._stepped_us = max(self._stepped_us, self.clock_us(at_s) - self.start_us)
        outputs, count = self._firmware.outputs, self.encoder_count(at_s) - self._count_at_boot
        sent = self._firmware.step((self.start_us + self._stepped_us) % 2**32, data, self._estop, count)
        if outputs != self._firmware.outputs or (self.open_lanes and not outputs):
            self._show(frozenset(lanes_of(self._firmware.outputs)), at_s)
        for frame in sent.split(b"\0")[:-1]:
            self.to_host.put(frame + b"\0", at_s)


class SeveralBoards(Board):
    """It notes what all its `parts` switch, by output. Only they have wires."""

    def __init__(self, link: BoardLink, flaws: BoardFlaws) -> None:
        super().__init__(link.baud)
        self.parts = [make_board(part, replace(flaws, seed=flaws.seed + n)) for n, part in enumerate(link.parts)]
        for part, outputs in zip(self.parts, link.outputs_by_board, strict=True):
            part.shown = functools.partial(self._follow, outputs)

    def _follow(self, outputs: range, open_lanes: frozenset[int], at_s: float) -> None:
        self._show(self.open_lanes.difference(outputs) | {outputs[lane] for lane in open_lanes}, at_s)


def make_board(link: BoardLink, flaws: BoardFlaws | None = None) -> Board:
    flaws = flaws or BoardFlaws()
    if link.parts:
        return SeveralBoards(link, flaws)
    board, chance = _sound_board(link, flaws.slow_s), random.Random(flaws.seed)
    board.to_host.delay_s = lambda: flaws.reply_held_s
    board.loses = lambda: chance.random() < flaws.lost_share
    return board


def _sound_board(link: BoardLink, slow_s: float) -> Board:
    if link.keeps_time:
        slots = 6 if link.lanes <= 16 else 4 if link.lanes <= 32 else 2  # as in the firmware's options.h
        return TimedBoard(link.baud, lambda: PythonFirmware(link.lanes, slots), drift_ppm=3000)  # a ceramic resonator's
    if link.shares_commands:
        return ModbusBoard(link, slow_s)
    return TextBoard(link.baud) if link.kind == "text" else LcusBoard(link.baud)
