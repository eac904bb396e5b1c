"""What the link to each kind of board can carry."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

from edgeweed.link import modbus
from edgeweed.link.messages import TimedPulse, encode
from edgeweed.link.relays import ENCODERS

DEFAULT_BAUD = {"edgeweed": 115200, "modbus": 9600, "lcus": 9600, "text": 115200, "none": 115200}
PIN_BAUD = 4_000_000  # pins have no wire; this allows 10 us for each call to the kernel
MODBUS_TURN_S = 0.002  # for a USB adapter to pass the request and the reply on


@dataclass(frozen=True)
class BoardLink:
    kind: str
    port: str
    baud: int
    lanes: int
    pause_s: float = 0.0  # some boards miss a command that follows another at once
    address: int = 1  # on a Modbus line
    parity: str = "none"
    stop_bits: int = 1
    pins: tuple[int, ...] = ()  # of a gpio board, whose `port` is its chip, or empty for a Raspberry Pi's header
    active_low: bool = False
    # Each board's own link, where there are several. The other fields are then the widest one's, whose timing is worst.
    parts: tuple["BoardLink", ...] = ()

    @property
    def outputs_by_board(self) -> list[range]:
        ends = itertools.accumulate((part.lanes for part in self.parts or (self,)), initial=0)
        return [range(first, after) for first, after in itertools.pairwise(ends)]

    @property
    def keeps_time(self) -> bool:
        """The board is sent whole pulses ahead of time, and closes by itself when the host goes quiet."""
        return self.kind == "edgeweed"

    @property
    def is_relay(self) -> bool:
        """The bridge times each edge, and the board holds its state until it is told otherwise."""
        return not self.keeps_time and self.kind != "none"

    @property
    def shares_commands(self) -> bool:
        """One command switches any number of lanes."""
        return self.kind == "modbus"

    @property
    def byte_s(self) -> float:
        """A start bit, eight of data, any parity bit, and the stop bits."""
        return (9 + (self.parity != "none") + self.stop_bits) / self.baud

    @property
    def modbus_gap_s(self) -> float:
        """The silence that ends a Modbus frame."""
        return max(3.5 * self.byte_s, 0.00175)

    @cached_property
    def wire_s(self) -> float:
        """From writing the longest command until the board can act on it."""
        if self.keeps_time:
            return len(encode(TimedPulse(0, 0, 0, 0, 0))) * self.byte_s
        if self.shares_commands:
            return len(modbus.write_coils(self.address, self.lanes, ())) * self.byte_s + self.modbus_gap_s
        return len(ENCODERS[self.kind](self.lanes - 1, False)) * self.byte_s

    @cached_property
    def exchange_s(self) -> float:
        """From writing a Modbus request until a prompt board's reply has been read."""
        return self.wire_s + modbus.REPLY_BYTES * self.byte_s + MODBUS_TURN_S

    @cached_property
    def slot_s(self) -> float:
        """The least time between two edges that do not share a command."""
        if self.keeps_time:
            return 0.0
        return self.pause_s + (self.exchange_s + self.modbus_gap_s if self.shares_commands else self.wire_s)

    @property
    def burst_s(self) -> float:
        """How long an order may wait for the wire, when every lane has one."""
        if self.keeps_time:
            return self.lanes * self.wire_s
        return self.slot_s * (min(self.lanes, 2) if self.shares_commands else self.lanes)

    def paced(self, slot_s: float) -> "BoardLink":
        """This link, where commands have been measured to need that long each."""
        return replace(self, pause_s=self.pause_s + slot_s - self.slot_s) if slot_s > self.slot_s else self
