"""The far part of a frame, where new ground comes into view."""

from dataclasses import dataclass

import numpy as np

WRONG_BAND = "that band does not fit this model and frame; take one from prepare_bands(frame)"
CONTEXT_PX = 16  # rows that are inferred on either side of those that are trusted
_TRUSTED_SHARES = (0.25, 0.4, 0.6)  # of the network's usual input


@dataclass(frozen=True)
class Band:
    """The top `height_px` rows of a frame that is `whole_px` high, once it has been scaled for the network."""

    height_px: int
    whole_px: int

    @property
    def rows(self) -> tuple[float, float]:
        """Those that are trusted, as shares of the frame's height from the top."""
        return CONTEXT_PX / self.whole_px, (self.height_px - CONTEXT_PX) / self.whole_px

    def trusted(self, raster: np.ndarray) -> np.ndarray:
        """A raster of the band, without its context. A plant that is cut off at an edge is easily mistaken."""
        context = CONTEXT_PX * len(raster) // self.height_px
        return raster[context : len(raster) - context]


def make_bands(input_px: int, stride_px: int, whole_px: int | None = None) -> tuple[Band, ...]:
    """Up to three, the lowest first, for a network that takes any height that is a multiple of `stride_px`.

    `whole_px` is the frame's part of the network's usual `input_px`, if not all. Their heights do not depend on it, so
    they can be compiled before there is a frame.
    """
    whole_px = whole_px or input_px
    heights_px = {round((share * input_px + 2 * CONTEXT_PX) / stride_px) * stride_px for share in _TRUSTED_SHARES}
    return tuple(Band(height_px, whole_px) for height_px in sorted(heights_px) if 2 * CONTEXT_PX < height_px < whole_px)
