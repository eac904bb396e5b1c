"""The edgeweed protocol's messages, as docs/protocol.md specifies them."""

import struct
from enum import IntEnum
from typing import NamedTuple

from edgeweed.link.frames import frame

VERSION = 1
EDGES_A_FRAME = 4


class State(IntEnum):
    NO_SESSION = 0
    DISARMED = 1
    ARMED = 2


class Fault(IntEnum):
    NONE = 0
    HEARTBEAT = 1
    ESTOP = 2


class Result(IntEnum):
    TAKEN = 0
    NOT_ARMED = 1
    EXPIRED = 2
    FULL = 3
    INVALID = 4


class Hello(NamedTuple):
    sequence: int
    version: int
    session: int


class Ping(NamedTuple):
    sequence: int
    arming: int
    batch: int
    alive: int


class TimedPulse(NamedTuple):
    sequence: int
    batch: int
    lane: int
    start_board_us: int
    end_board_us: int


class Info(NamedTuple):
    sequence: int
    version: int
    session: int
    lanes: int
    slots: int
    longest_on_ms: int


class Status(NamedTuple):
    sequence: int
    board_us: int
    encoder_count: int
    state: int
    arming: int
    fault: int
    outputs: int


class Ack(NamedTuple):
    sequence: int
    result: int


class Edges(NamedTuple):
    sequence: int
    edges: tuple[tuple[int, bool, int], ...]  # lane, on, board_us


Message = Hello | Ping | TimedPulse | Info | Status | Ack | Edges

_LAYOUTS: dict[type, tuple[int, struct.Struct]] = {
    Hello: (0x01, struct.Struct("<HBI")),
    # As long as its answer, so that the time on the wire is the same both ways and drops out of the clock fit.
    Ping: (0x02, struct.Struct("<HBBB16x")),
    TimedPulse: (0x03, struct.Struct("<HBBII")),
    Info: (0x81, struct.Struct("<HBIBBH")),
    Status: (0x82, struct.Struct("<HIiBBBQ")),
    Ack: (0x83, struct.Struct("<HB")),
}
_KINDS = {code: (kind, layout) for kind, (code, layout) in _LAYOUTS.items()}
_EDGES, _EDGE = 0x84, struct.Struct("<BI")


def encode(message: Message) -> bytes:
    """The whole frame."""
    if isinstance(message, Edges):
        edges = b"".join(_EDGE.pack(lane | on << 7, board_us) for lane, on, board_us in message.edges)
        return frame(struct.pack("<BH", _EDGES, message.sequence) + edges)
    code, layout = _LAYOUTS[type(message)]
    return frame(bytes([code]) + layout.pack(*message))


def decode(message: bytes) -> Message | None:
    """What a `FrameReader` gave. None for an unknown type or a wrong length."""
    code, body = message[0], message[1:]
    if code == _EDGES and len(body) % _EDGE.size == 2:
        edges = tuple((mixed & 0x7F, mixed >= 0x80, board_us) for mixed, board_us in _EDGE.iter_unpack(body[2:]))
        return Edges(int.from_bytes(body[:2], "little"), edges)
    if code in _KINDS and len(body) == _KINDS[code][1].size:
        kind, layout = _KINDS[code]
        return kind(*layout.unpack(body))
    return None


def signed32(value: int) -> int:
    """The difference between two wrapping values is this of their plain difference."""
    return (value + (1 << 31)) % (1 << 32) - (1 << 31)


def lanes_of(outputs: int) -> set[int]:
    return {lane for lane in range(outputs.bit_length()) if outputs >> lane & 1}
