"""The one Modbus RTU exchange that relay boards need: write all the coils (function 15)."""

import struct
from collections.abc import Collection

REPLY_BYTES = 8
_WRITE_COILS, _EXCEPTION = 0x0F, 0x8F
_EXCEPTIONS = {
    1: "it cannot write several coils at once (function 15)",
    2: "it has fewer relays than [tool] lanes",
    3: "it does not accept that number of relays; set [tool] lanes to the number that it has",
}


def with_crc(body: bytes) -> bytes:
    crc = 0xFFFF
    for byte in body:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return body + crc.to_bytes(2, "little")


def write_coils(address: int, coils: int, closed: Collection[int]) -> bytes:
    """Coils 0 to `coils` - 1, of which those in `closed` are energised."""
    bits = sum(1 << coil for coil in closed).to_bytes((coils + 7) // 8, "little")
    return with_crc(struct.pack(">BBHHB", address, _WRITE_COILS, 0, coils, len(bits)) + bits)


def confirmation(request: bytes) -> bytes:
    """The reply, which is the same for any state of the coils."""
    return with_crc(request[:6])


def refusal(request: bytes, heard: bytes) -> str | None:
    """Why the board refused the request, if `heard` ends in its saying so."""
    reply = heard[-5:]
    if reply[:2] == bytes([request[0], _EXCEPTION]) and reply == with_crc(reply[:3]):
        return _EXCEPTIONS.get(reply[2], f"Modbus exception {reply[2]}; see its manual")
    return None
