"""A live camera's JPEG, decoded at the scale and down to the row that are needed.

Most of the cost is reading the coded data, which runs from the top of the picture down. So a smaller scale saves about
a third, and leaving the lower rows out saves in proportion.
"""

import io
import threading

import cv2
import numpy as np
from PIL import ExifTags, Image

from edgeweed.cameras.files import READ_FLAGS, decode_photo, open_picture
from edgeweed.cameras.jpeg_stream import header_segments, is_cut_short

_SEQUENTIAL_FRAME, _SCAN = 0xC0, 0xDA
_HEIGHT_AT = 5  # bytes from the frame's marker
_CHANNELS_AT = 4  # bytes from the scan's marker


def read_jpeg(data: bytes, name: str, fill_px: tuple[int, int] | None) -> "Jpeg | np.ndarray":
    """It is reduced only as far as it still fills the width or the height of `fill_px`. None keeps every pixel.

    A rare kind, whose first data is not its top rows, is decoded at once. Raises InputError if it is no picture.
    """
    segments = header_segments(data)
    with open_picture(io.BytesIO(data), name) as header:
        is_upright = header.getexif().get(ExifTags.Base.Orientation, 1) == 1
        size_px, is_colour = header.size, header.mode == "RGB"
    is_one_pass = _SEQUENTIAL_FRAME in segments and _SCAN in segments and data[segments[_SCAN] + _CHANNELS_AT] == 3
    if not (is_one_pass and is_upright and is_colour) or is_cut_short(data):
        return decode_photo(data, name)
    spare = max(size_px[0] / fill_px[0], size_px[1] / fill_px[1]) if fill_px else 1.0
    divisor = max((each for each in READ_FLAGS if each <= spare), default=1)
    return Jpeg(data, size_px, divisor, segments)


class Jpeg:
    """The `Compressed` pixels of a frame."""

    def __init__(self, data: bytes, size_px: tuple[int, int], divisor: int, segments: dict[int, int]) -> None:
        self.data, self.size_px, self._divisor, self._segments = data, size_px, divisor, segments
        self.shape = -(-size_px[1] // divisor), -(-size_px[0] // divisor), 3
        self.is_damaged = False
        self._whole: np.ndarray | None = None
        self._decoding = threading.Lock()

    @property
    def is_decoded(self) -> bool:
        return self._whole is not None

    @property
    def scan(self) -> bytes:
        return self.data[self._segments[_SCAN] :]

    def whole(self) -> np.ndarray:
        with self._decoding:
            if self._whole is None:
                image = cv2.imdecode(np.frombuffer(self.data, np.uint8), READ_FLAGS[self._divisor])
                self.is_damaged = image is None or image.shape != self.shape
                self._whole = np.zeros(self.shape, np.uint8) if image is None or self.is_damaged else image
            return self._whole

    def top(self, rows: int) -> np.ndarray:
        """The decoder is told that the picture ends there. Pillow takes that quietly, where OpenCV prints a warning."""
        if self.is_decoded or rows >= self.shape[0]:
            return self.whole()
        at, height_px = self._segments[_SEQUENTIAL_FRAME] + _HEIGHT_AT, rows * self._divisor
        shortened = b"".join((self.data[:at], height_px.to_bytes(2, "big"), memoryview(self.data)[at + 2 :]))
        image = np.zeros(self.shape, np.uint8)
        try:
            with Image.open(io.BytesIO(shortened), formats=["JPEG"]) as part:
                part.draft("RGB", (max(1, self.size_px[0] // self._divisor), rows))
                image[:rows] = np.frombuffer(part.tobytes("raw", "BGR"), np.uint8).reshape(rows, -1, 3)
        except (OSError, SyntaxError, ValueError):
            return self.whole()
        return image
