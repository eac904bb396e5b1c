"""Boards that take one command for each edge, keep no time of their own, and do not reply."""

from collections.abc import Callable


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
