"""The far part of a frame, where new ground comes into view."""

from dataclasses import dataclass

import numpy as np

WRONG_BAND = "that band does not fit this model and frame; take one from prepare_bands(frame)"
CONTEXT_PX = 16  # rows that are inferred on either side of those that are trusted
_TRUSTED_SHARES = (0.25, 0.4, 0.6)  # of the network's usual input
WIDE_FRAME = 0.75  # a frame that fills only so much of the input's height, as 16:9 does, has a lower band too
_LOWER_SHARE = 1 / 6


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
    """Up to four, the lowest first, for a network that takes any height that is a multiple of `stride_px`.

    `whole_px` is the frame's part of the network's usual `input_px`, if not all. It decides only which of the four
    heights are offered, so they can be compiled before there is a frame.
    """
    whole_px = whole_px or input_px
    shares = (_LOWER_SHARE, *_TRUSTED_SHARES) if whole_px <= WIDE_FRAME * input_px else _TRUSTED_SHARES
    heights_px = {round((share * input_px + 2 * CONTEXT_PX) / stride_px) * stride_px for share in shares}
    return tuple(Band(height_px, whole_px) for height_px in sorted(heights_px) if 2 * CONTEXT_PX < height_px < whole_px)
