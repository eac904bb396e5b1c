"""One plant's pixels, kept only inside its bounds."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Patch:
    left: int
    top: int
    pixels: np.ndarray  # bool

    @property
    def window(self) -> tuple[slice, slice]:
        """Where it lies: `frame[patch.window][patch.pixels]` is the plant."""
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def area_px(self) -> int:
        return int(np.count_nonzero(self.pixels))
