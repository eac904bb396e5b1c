"""Boards that take one command for each edge and keep no time of their own."""

from collections.abc import Callable
from dataclasses import dataclass

_BITS_A_BYTE = 10  # 8N1


def encode_lcus(lane: int, on: bool) -> bytes:
    body = bytes([0xA0, lane + 1, on])
    return body + bytes([sum(body) & 0xFF])


def encode_text(lane: int, on: bool) -> bytes:
    return f"lane {lane} {'on' if on else 'off'}\n".encode()


ENCODERS: dict[str, Callable[[int, bool], bytes]] = {
    "lcus": encode_lcus,
    "text": encode_text,
    "none": lambda lane, on: b"",
}
DEFAULT_BAUD = {"lcus": 9600, "text": 115200, "none": 115200}


@dataclass(frozen=True)
class RelayLink:
    kind: str
    port: str
    baud: int
    lanes: int
    pause_s: float = 0.0  # some boards miss a command that follows another at once

    def encode(self, lane: int, on: bool) -> bytes:
        return ENCODERS[self.kind](lane, on)

    @property
    def wire_s(self) -> float:
        """From writing the longest command until the board has all of it."""
        return len(self.encode(self.lanes - 1, False)) * _BITS_A_BYTE / self.baud

    @property
    def slot_s(self) -> float:
        """The least time from one command to the next."""
        return self.wire_s + self.pause_s
