"""Find the part of a camera's picture that does not move with the ground, such as a leaf on the lens or a wheel."""

import math
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.perception.thumbnail import grow, noise_levels, shrink, thumbnail, tile_means

_TILE = 4  # samples along a side
_STEP_SHARE = 1 / 16  # of the view's length; after this much travel a tile shows other ground
_STEPS = 6  # for which a tile must stay as it is
_STEPS_LOST = 3  # for a change. As many are kept in hand, so one odd frame does not end the doubt
# A tile has changed if the variance of its change is more than these can explain together.
_OF_NOISE = 5.0  # times the noise's variance, which is in both pictures, and more in their bright parts
_OF_LEVEL = 0.012  # as a deviation: compression
_OF_OWN_TEXTURE = 0.15  # shaking, and a change of exposure
_OF_GROUND = 0.015  # what shows through a leaf
_LEAST_TEXTURE = 4.0  # times the change that noise and compression explain
_END_TILES = 2
_WIDE_SHARE = 0.4  # of the view; half of this at its side, where the rest may be out of sight


class StuckWatch:
    """One for each camera. It is pure: it reads no clock, and keeps nothing of a frame but a thumbnail.

    A tile that stays the same is not enough, because a plain strip along the direction of travel does so too. A patch
    of such tiles is stuck once it also shows something that moving ground cannot: see `_signs`.
    """

    def __init__(self) -> None:
        self._before: np.ndarray | None = None
        self._before_mm: float | None = None
        # For each tile, the steps that it has stayed the same for, and those that it has shown a sign for.
        self._steps = np.zeros((2, 1, 1), np.int8)
        self._stuck = np.zeros((1, 1), bool)

    def check(self, image: np.ndarray, plants: Plants, travelled_mm: float | None, view_length_mm: float) -> Plants:
        """`plants`, of the whole image or of a band, with the stuck part unseen.

        `travelled_mm` is the odometer's reading at the exposure, or None if it is not known. Without travel nothing is
        learnt, and what was stuck stays so.
        """
        if travelled_mm is None or not math.isfinite(travelled_mm):
            self._before_mm = None
        elif self._before_mm is None or abs(travelled_mm - self._before_mm) >= _STEP_SHARE * view_length_mm:
            samples = thumbnail(image)
            green = cv2.extractChannel(samples, 1).astype(np.float32)
            if self._before is None or self._before.shape != green.shape:
                self._steps = np.zeros((2, len(green) // _TILE, green.shape[1] // _TILE), np.int8)
                self._stuck = np.zeros((1, 1), bool)
            elif self._before_mm is not None:
                self._count(_signs(samples, green, self._before))
            self._before, self._before_mm = green, travelled_mm
        if not np.count_nonzero(self._stuck):
            return plants
        if (moving := replace(plants, seen=None).doubting_tiles(self._stuck, Doubt.STUCK).seen) is None:
            return plants
        # A stuck leaf that is taken for crop would be mapped all along the drive, and would satisfy the crop watch.
        return replace(plants.doubting(~moving, Doubt.STUCK), crop=plants.crop & moving)

    def _count(self, signs: np.ndarray) -> None:
        self._steps = np.where(signs, self._steps + 1, self._steps - _STEPS_LOST).clip(0, _STEPS + _STEPS_LOST)
        same, proven = self._steps >= _STEPS
        if not np.count_nonzero(proven):
            self._stuck = proven
            return
        count, patches = cv2.connectedComponents(same.view(np.uint8))
        is_stuck = np.bincount(patches[proven], minlength=count) > 0
        # The tiles at the rim hold both the thing and moving ground, and so does a leaf's tip.
        self._stuck = grow(is_stuck[patches] & same, 5, 5)


def _signs(samples: np.ndarray, green: np.ndarray, before: np.ndarray) -> np.ndarray:
    """For each tile: whether it stayed the same, and whether it also shows a sign of being stuck."""
    change = green - before
    variance = tile_means(change * change, _TILE) - tile_means(change, _TILE) ** 2
    along = np.abs(cv2.Sobel(green, -1, 0, 1, ksize=1))
    texture = tile_means(along, _TILE) ** 2
    blues, greens, reds = cv2.split(tile_means(samples, _TILE))
    faint = _OF_NOISE * noise_levels(samples) ** 2 + (_OF_LEVEL * greens.astype(np.float32)) ** 2 + 0.5
    ground = np.sort(variance, axis=None)[variance.size * 3 // 4]
    same = variance < faint + _OF_OWN_TEXTURE * texture + _OF_GROUND * ground

    # Detail along the direction of travel would have moved on.
    has_detail = texture > _LEAST_TEXTURE * faint
    # So would the end of a strip. A strip's ragged side is not an end, so the tiles on both sides must agree.
    has_end = shrink(same, 1, 3) & grow(shrink(~same, 1, 3), 2 * _END_TILES + 1, 1)
    # Weed this wide is never without detail, and a leaf that hides the view from top to bottom has no end in it.
    is_wide_leaf = shrink(same & (greens > cv2.max(blues, reds)), 3, math.ceil(_WIDE_SHARE * same.shape[1]))
    # A camera that sees nothing change is covered all over. A drawn picture of one colour hides nothing.
    is_blind = bool(same.all() and along.any())
    return np.stack([same, same & (has_detail | has_end | is_wide_leaf | is_blind)])
