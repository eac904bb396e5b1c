"""Tell when crop has become a far smaller share of the plants than it should be.

A model that loses the crop shows as less crop and, by as much, more weed, so the share falls at once. In a gap in the
row only the crop goes, and the share falls slowly. In a weedy patch the share falls too, but the crop still stands.

A model that takes the crop for soil leaves the share as it was. That costs a sprayer nothing, but a hoe needs no weed
to go in, so for a hoe the ground that the crop covers is watched too.
"""

import math
from typing import NamedTuple

_RECENT_MM = 600.0  # so that a loss shows before the ground that it began on has reached the tool
_USUAL_MM = 20_000.0
_KNOWN_MM = 1500.0  # of worked ground, before it says what is usual
_CLOSE_BELOW, _OPEN_ABOVE = 1 / 3, 1 / 2  # of the expected share, or of the usual cover
_STANDS_ABOVE = 0.6  # of crop's usual cover


class Cover(NamedTuple):
    """Shares of the ground."""

    crop: float = 0.0
    weed: float = 0.0

    @property
    def crop_share(self) -> float:
        return self.crop / (self.crop + self.weed) if self.crop else 0.0


class _FadingMean:
    """A plain mean of the first `settle_mm`. From then on, ground counts by how recent it is."""

    def __init__(self, memory_mm: float, settle_mm: float) -> None:
        self._memory_mm, self._settle_mm = memory_mm, settle_mm
        self.cover, self._length_mm = Cover(), 0.0

    @property
    def is_settled(self) -> bool:
        return self._length_mm >= self._settle_mm

    def add(self, cover: Cover, length_mm: float) -> None:
        if self.is_settled:
            weight = -math.expm1(-length_mm / self._memory_mm)
        else:
            self._length_mm += length_mm
            weight = length_mm / self._length_mm
        self.cover = Cover(*(old + weight * (new - old) for old, new in zip(self.cover, cover, strict=True)))


class CropShare:
    def __init__(self, stated: float) -> None:
        """`stated` is the share to expect at the least, whatever it has been."""
        self._stated = stated
        self._recent, self._usual = _FadingMean(_RECENT_MM, _RECENT_MM), _FadingMean(_USUAL_MM, _KNOWN_MM)
        # It settles sooner than `_usual`, which would follow a loss in the first metre down.
        self._usual_cover = _FadingMean(_USUAL_MM, _RECENT_MM)
        self.is_scarce = stated > 0
        self.is_missing = False  # crop covers far less of the ground than it did

    @property
    def usual_cover(self) -> float:
        return self._usual_cover.cover.crop

    @property
    def expected(self) -> float:
        return max(self._stated, self._usual.cover.crop_share if self._usual.is_settled else 0.0)

    def add(self, cover: Cover, length_mm: float, watches_cover: bool) -> None:
        """Take what covers the next stretch of ground."""
        self._recent.add(cover, length_mm)
        recent, usual = self._recent.cover, self._usual.cover
        crop_stands = self._usual.is_settled and recent.crop >= _STANDS_ABOVE * usual.crop > 0
        if self.is_scarce:
            self.is_scarce = recent.crop_share < _OPEN_ABOVE * (self._stated if crop_stands else self.expected)
        else:
            self.is_scarce = recent.crop_share < _CLOSE_BELOW * self.expected and not crop_stands
        least = _OPEN_ABOVE if self.is_missing else _CLOSE_BELOW
        self.is_missing = watches_cover and recent.crop < least * self.usual_cover
        if not (self.is_scarce or self.is_missing):
            self._usual.add(cover, length_mm)
            self._usual_cover.add(cover, length_mm)
