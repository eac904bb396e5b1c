"""Which blobs of a picture belong together. A model often misses thin stalks, and gives each leaf as a blob."""

import math
from functools import cached_property

import cv2
import numpy as np

from edgeweed.core.masks.midribs import LEAF_LEVEL, read_outline
from edgeweed.core.masks.stems import Stem, find_stems, notchedness

LONGEST_STALK_MM = 18.0
_ROUND_LEAF_STALK_MM = 6.0  # it points nowhere, so it is joined only to what is very near
_STALK_SHARE = 0.8  # of its blade's length
_ROUND = 1.25  # length over width
_ONE_LEAF = 0.05  # of notchedness
_SIDE_BY_SIDE = 0.55
_MOST_PARTS = 12
_AROUND, _EITHER_END = np.exp(2j * np.pi * np.arange(12) / 12), np.array([1, -1])


class Part:
    """One or more blobs, cut out of a picture."""

    def __init__(self, leaf: np.ndarray, mask: np.ndarray) -> None:
        self.mask = mask
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        self.box = x, y, x + width, y + height
        window = np.s_[max(0, y - 1) : y + height + 1, max(0, x - 1) : x + width + 1]
        # Its soft rim is kept, since that places the outline more finely than a pixel.
        own = np.where(mask[window] | (leaf[window] <= LEAF_LEVEL), leaf[window], 0).astype(np.uint8)
        self._leaf = cv2.copyMakeBorder(own, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
        self._corner = complex(window[1].start - 1, window[0].start - 1)

    @cached_property
    def stems(self) -> list[Stem]:
        x, y = self._corner.real, self._corner.imag
        return [stem._replace(x_px=stem.x_px + x, y_px=stem.y_px + y) for stem in find_stems(self._leaf)]

    @cached_property
    def is_one_leaf(self) -> bool:
        return notchedness(read_outline(self._leaf)) < _ONE_LEAF

    @property
    def may_be_a_piece(self) -> bool:
        """Whether it is a leaf, or a few that lie side by side."""
        return self.is_one_leaf or (len(self.stems) == 1 and self.stems[0].one_sided > _SIDE_BY_SIDE)

    @property
    def size_px(self) -> int:
        return max(self.box[2] - self.box[0], self.box[3] - self.box[1])

    def roots(self, pixel_mm: float) -> np.ndarray:
        """The spots from which it may have grown, as x + iy: its stems, or a little beyond where its leaves begin."""
        moments = cv2.moments(self._leaf)
        centre = self._corner + complex(moments["m10"], moments["m01"]) / moments["m00"]
        if not self.is_one_leaf:
            stems = np.array([complex(stem.x_px, stem.y_px) for stem in self.stems])
            if not self.may_be_a_piece:
                return stems
            return stems[0] + (stems[0] - centre) * np.linspace(0, 1, 5)
        mean = (moments["mu20"] + moments["mu02"]) / 2 / moments["m00"] + 1 / 12
        lean = complex((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"]) / moments["m00"]
        length_px, width_px = (4 * math.sqrt(mean + sign * abs(lean)) for sign in (1, -1))
        if length_px < _ROUND * width_px:
            directions, stalk_mm = _AROUND, _ROUND_LEAF_STALK_MM
        else:
            directions, stalk_mm = _EITHER_END * np.sqrt(lean / abs(lean)), LONGEST_STALK_MM
        reaches_px = length_px / 2 + np.linspace(0, min(_STALK_SHARE * length_px, stalk_mm / pixel_mm), 5)
        return (centre + directions[:, None] * reaches_px).ravel()


def clump_at(leaf: np.ndarray, x_px: float, y_px: float, within_px: float, pixel_mm: float) -> Part | None:
    """The blob that is nearest to a spot, with those that grow from the same place."""
    count, blobs, stats, _ = cv2.connectedComponentsWithStats((leaf > LEAF_LEVEL).view(np.uint8), connectivity=8)
    rows, columns = np.nonzero(blobs)
    if not len(rows) or (gaps_px := np.hypot(columns - x_px, rows - y_px)).min() > within_px:
        return None
    first = int(blobs[rows[gaps_px.argmin()], columns[gaps_px.argmin()]])
    parts = {first: Part(leaf, blobs == first)}
    joined, owners = [first], blobs[rows, columns]
    for blob in joined if count > 2 else ():  # it grows as it is gone through
        part = parts[blob]
        gaps_px = cv2.distanceTransform((~part.mask).view(np.uint8), cv2.DIST_L2, 3)[rows, columns]
        for other in np.unique(owners[gaps_px <= 2 * LONGEST_STALK_MM / pixel_mm]).tolist():
            longer_px = max(part.size_px, *stats[other, 2:4].tolist())
            if other in joined or gaps_px[owners == other].min() > 2 * _STALK_SHARE * longer_px:
                continue
            if other not in parts and len(parts) < _MOST_PARTS:
                parts[other] = Part(leaf, blobs == other)
            if other in parts and _share_a_root(part, parts[other], pixel_mm):
                joined.append(other)
    return Part(leaf, np.isin(blobs, joined)) if len(joined) > 1 else parts[first]


def _share_a_root(one: Part, other: Part, pixel_mm: float) -> bool:
    gap_px = np.abs(one.roots(pixel_mm)[:, None] - other.roots(pixel_mm)).min()
    return bool(gap_px <= 1.5 + min(0.2 * max(one.size_px, other.size_px), 0.4 * LONGEST_STALK_MM / pixel_mm))
