"""The UDP frames of AgOpenGPS that a machine module reads, and the one that it answers with.

A frame is 0x80 and 0x81; its source, its PGN, the length of its data and the data; and the sum of those four parts.
"""

import struct
from typing import NamedTuple

MAX_SECTIONS = 64
MACHINE_SECTIONS = 16  # the machine frame and the widths have room for no more

_START = b"\x80\x81"
_FROM_AGOPENGPS, _FROM_MACHINE = 0x7F, 0x7B
_HELLO, _SECTIONS, _WIDTHS, _MACHINE = 200, 229, 235, 239
_DATA_BYTES = {_HELLO: 3, _SECTIONS: 10, _WIDTHS: 33, _MACHINE: 8}
_HELLO_END = 0x47  # AgIO sends this in place of the sum


class Hello(NamedTuple):
    """AgIO sends it whether or not AgOpenGPS runs."""


class MachineData(NamedTuple):
    on: int  # a bit for each of the first 16 sections; bit 0 is the leftmost
    out_of_bounds: bool


class AllSections(NamedTuple):
    on: int  # a bit for each of 64


class SectionWidths(NamedTuple):
    sections: int
    widths_mm: tuple[int, ...]  # of the first 16 at most, cut down to whole centimetres


Message = Hello | MachineData | AllSections | SectionWidths


def parse_frame(frame: bytes) -> Message | None:
    """None for a datagram that is damaged, is another module's, or is of no use here."""
    if len(frame) < 6 or frame[:2] != _START or frame[2] != _FROM_AGOPENGPS:
        return None
    pgn, data = frame[3], frame[5:-1]
    if not len(data) == frame[4] == _DATA_BYTES.get(pgn):
        return None
    if frame[-1] != _sum(frame[2:-1]) and (pgn, frame[-1]) != (_HELLO, _HELLO_END):
        return None
    if pgn == _MACHINE:
        return MachineData(int.from_bytes(data[6:8], "little"), bool(data[4]))
    if pgn == _SECTIONS:
        return AllSections(int.from_bytes(data[:8], "little"))
    if pgn == _WIDTHS:
        *widths_cm, count = struct.unpack("<16HB", data)
        return SectionWidths(count, tuple(10 * cm for cm in widths_cm[:count])) if 0 < count <= MAX_SECTIONS else None
    return Hello()


def hello_reply(on: int) -> bytes:
    """AgIO shows the first 16 bits of `on` as the module's relays."""
    body = struct.pack("<BBBH3x", _FROM_MACHINE, _FROM_MACHINE, 5, on & 0xFFFF)
    return _START + body + bytes([_sum(body)])


def _sum(body: bytes) -> int:
    return sum(body) % 256
