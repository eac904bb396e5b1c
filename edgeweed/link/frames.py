"""The edgeweed protocol's frames: COBS around a message and its CRC-32, and then a zero."""

import zlib

from cobs import cobs  # type: ignore[import-untyped]

MAX_MESSAGE_BYTES = 28
_CRC_BYTES = 4
_MAX_STUFFED_BYTES = MAX_MESSAGE_BYTES + _CRC_BYTES + 1


def _crc(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(_CRC_BYTES, "little")


def frame(message: bytes) -> bytes:
    return cobs.encode(message + _crc(message)) + b"\0"


class FrameReader:
    """Takes bytes as they come. Whatever is damaged or too long is skipped, up to the next zero."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        *frames, rest = (self._unfinished + data).split(b"\0")
        self._unfinished = rest[: _MAX_STUFFED_BYTES + 1]
        messages = []
        for stuffed in frames:
            try:
                plain = cobs.decode(stuffed) if len(stuffed) <= _MAX_STUFFED_BYTES else b""
            except cobs.DecodeError:
                continue
            if (message := plain[:-_CRC_BYTES]) and plain[-_CRC_BYTES:] == _crc(message):
                messages.append(message)
        return messages
