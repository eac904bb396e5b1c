"""One picture from a camera."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Compressed(Protocol):
    """A camera's JPEG, which is decoded only as far as it is needed. Any thread may ask for its pixels."""

    data: bytes
    size_px: tuple[int, int]  # the camera's own width and height
    shape: tuple[int, int, int]  # of its pixels, which may be a half, a quarter or an eighth of that size
    is_damaged: bool  # known once it has been decoded; its pixels are then black

    @property
    def is_decoded(self) -> bool: ...

    @property
    def scan(self) -> bytes:
        """The coded pixels, without the headers, in which a camera may write the time."""

    def whole(self) -> np.ndarray: ...

    def top(self, rows: int) -> np.ndarray:
        """An array of the whole shape, in which only so many rows need be the picture's."""


@dataclass(frozen=True)
class HasPixels:
    pixels: np.ndarray | Compressed  # height x width x 3, uint8, BGR

    @property
    def image(self) -> np.ndarray:
        """This decodes a JPEG, which takes milliseconds. It may be smaller than `size_px`."""
        return self.pixels if isinstance(self.pixels, np.ndarray) else self.pixels.whole()

    @property
    def jpeg(self) -> Compressed | None:
        return None if isinstance(self.pixels, np.ndarray) else self.pixels

    @property
    def is_decoded(self) -> bool:
        return isinstance(self.pixels, np.ndarray) or self.pixels.is_decoded

    @property
    def size_px(self) -> tuple[int, int]:
        """The camera's own width and height, which a calibration is for."""
        return jpeg.size_px if (jpeg := self.jpeg) else (self.pixels.shape[1], self.pixels.shape[0])

    @property
    def size_bytes(self) -> int:
        """The most memory that it may come to hold."""
        height, width, channels = self.pixels.shape
        return height * width * channels + (len(jpeg.data) if (jpeg := self.jpeg) else 0)


@dataclass(frozen=True)
class Frame(HasPixels):
    sequence: int  # counts every frame that the camera gave, so a gap is a drop
    exposed_host_s: float
    arrived_host_s: float
    camera: int = 0  # its place among the [[camera]] tables
    stamped: bool = True  # or else the time of exposure is only worked out from the arrival
