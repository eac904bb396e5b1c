"""Cut a byte stream into JPEG images.

It follows JPEG's own markers, not the multipart headers around them: cameras get those wrong, and waiting for the next
boundary would cost a frame of latency.
"""

import re

from edgeweed.cameras.camera import CameraLost

MAX_JPEG_BYTES = 32 << 20
_START = b"\xff\xd8\xff"
_START_CODE, _END_CODE, _SCAN_CODE = 0xD8, 0xD9, 0xDA
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # not a stuffed byte, a restart marker or padding


def is_cut_short(data: bytes) -> bool:
    """Whether this is a JPEG with no end. Phones may put more after the end, so the last bytes alone cannot tell."""
    if not data.startswith(_START) or data.endswith(bytes([0xFF, _END_CODE])):
        return False
    try:
        return not JpegSplitter().feed(data, 0.0)
    except CameraLost:
        return True


def header_segments(data: bytes) -> dict[int, int]:
    """Where the first segment with each code begins, up to and with that of the first scan."""
    segments: dict[int, int] = {}
    at = 2
    while _SCAN_CODE not in segments and (marker := _MARKER.search(data, at)):
        segments.setdefault(marker[0][1], marker.start())
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2], "big")
    return segments


class JpegSplitter:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._position = 0  # how far the current image has been read; 0 between images
        self._began_host_s = 0.0

    def feed(self, data: bytes, arrived_host_s: float) -> list[tuple[bytes, float]]:
        """The images that `data` completes, each with the time at which it began to arrive."""
        images: list[tuple[bytes, float]] = []
        buffer = self._buffer
        buffer += data
        while True:
            if not self._position:
                if (start := buffer.find(_START)) < 0:
                    del buffer[: -len(_START)]
                    return images
                del buffer[:start]
                self._position, self._began_host_s = 2, arrived_host_s
            if not (marker := _MARKER.search(buffer, self._position)):
                self._position = max(self._position, len(buffer) - 1)
                break
            code, after = marker[0][1], marker.end()
            if code in (_START_CODE, _END_CODE):  # a new start means that the image before it was cut short
                if code == _END_CODE:
                    images.append((bytes(buffer[:after]), self._began_host_s))
                del buffer[: marker.start()]
                self._position = 0
            elif after + 2 <= len(buffer):  # step over the segment, which may hold a thumbnail with markers of its own
                self._position = after + int.from_bytes(buffer[after : after + 2], "big")
            else:
                break
        if len(buffer) > MAX_JPEG_BYTES:
            raise CameraLost(f"it sent an image over the limit of {MAX_JPEG_BYTES >> 20} MB")
        return images
