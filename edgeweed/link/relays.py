"""Boards that take one command for each edge, keep no time of their own, and do not reply."""

from collections.abc import Callable


def encode_lcus(lane: int, on: bool) -> bytes:
    body = bytes([0xA0, lane + 1, on])
    return body + bytes([sum(body) & 0xFF])


def decode_lcus(commands: bytes) -> list[tuple[int, bool]]:
    """The lane of each, and whether it is on."""
    return [(relay - 1, bool(state)) for relay, state in zip(commands[1::4], commands[2::4], strict=True)]


def encode_text(lane: int, on: bool) -> bytes:
    return f"lane {lane} {'on' if on else 'off'}\n".encode()


ENCODERS: dict[str, Callable[[int, bool], bytes]] = {
    "lcus": encode_lcus,
    "gpio": encode_lcus,  # these go no farther than the port that sets the pins
    "text": encode_text,
    "none": lambda lane, on: b"",
}
