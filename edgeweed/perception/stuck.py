"""Find the part of a camera's picture that does not move with the ground, such as a leaf on the lens or a wheel."""

import math
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.perception.thumbnail import (
    BLUE,
    GREEN,
    RED,
    add_colours,
    close_tiles,
    grow,
    noise_levels,
    planes_of,
    quantile,
    thumbnail,
)

_TILE = 4  # samples along a side
_STEP_SHARE = 1 / 16  # of the view's length; after this much travel a tile shows other ground
_OVERDUE_SHARE = 0.5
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
# Each tile has the mean of each channel, and these means of green: its change, and its steps along the travel.
_CHANGE, _SQUARED_CHANGE, _ALONG = range(3, 6)
_MEASURES = 6


class StuckWatch:
    """One for each camera. It is pure: it reads no clock, and keeps nothing of a frame but a thumbnail.

    A tile that stays the same is not enough, because a plain strip along the direction of travel does so too. A patch
    of such tiles is stuck once it also shows something that moving ground cannot: see `_count`.
    """

    def __init__(self) -> None:
        self._before: np.ndarray | None = None
        self._before_mm: float | None = None
        # For each tile, the steps that it has stayed the same for, and those that it has shown a sign for.
        self._steps = np.zeros((2, 2, 2), np.int8)
        self._stuck: np.ndarray | None = None
        blank = planes_of(np.zeros((2 * _TILE, 2 * _TILE, 3), np.uint8))
        _count(self._steps, blank, blank)  # compile now, not in the middle of a drive

    def observe(self, image: np.ndarray, travelled_mm: float | None, view_length_mm: float) -> None:
        """`travelled_mm` is the odometer's reading at the exposure, or None if it is not known.

        Without travel nothing is learnt, and what was stuck stays so.
        """
        if travelled_mm is None or not math.isfinite(travelled_mm):
            self._before_mm = None
        elif self._before_mm is None or abs(travelled_mm - self._before_mm) >= _STEP_SHARE * view_length_mm:
            planes = planes_of(thumbnail(image))
            if self._before is None or self._before.shape != planes.shape:
                self._steps = np.zeros((2, planes.shape[1] // _TILE, planes.shape[2] // _TILE), np.int8)
                self._stuck = None
            elif self._before_mm is not None:
                self._stuck = self._proven_patches() if _count(self._steps, planes, self._before) else None
            self._before, self._before_mm = planes, travelled_mm

    def is_overdue(self, travelled_mm: float | None, view_length_mm: float) -> bool:
        """Whether a frame is worth decoding for the watch alone."""
        if travelled_mm is None or self._before_mm is None:
            return travelled_mm is not None
        return abs(travelled_mm - self._before_mm) >= _OVERDUE_SHARE * view_length_mm

    def doubting(self, plants: Plants) -> Plants:
        """`plants`, of the whole image or of a band, with the stuck part unseen."""
        if self._stuck is None:
            return plants
        if (moving := replace(plants, seen=None).doubting_tiles(self._stuck, Doubt.STUCK).seen) is None:
            return plants
        # A stuck leaf that is taken for crop would be mapped all along the drive, and would satisfy the crop watch.
        return replace(plants.doubting(~moving, Doubt.STUCK), crop=plants.crop & moving)

    def _proven_patches(self) -> np.ndarray:
        same, proven = self._steps >= _STEPS
        count, patches = cv2.connectedComponents(same.view(np.uint8))
        is_stuck = np.bincount(patches[proven], minlength=count) > 0
        # The tiles at the rim hold both the thing and moving ground, and so does a leaf's tip.
        return grow(is_stuck[patches] & same, 5, 5)


@compiled
def _count(steps: np.ndarray, planes: np.ndarray, before: np.ndarray) -> bool:
    """Count one comparison into `steps`. True if any tile has now shown a sign of being stuck for long enough."""
    same, has_detail, is_leaf, is_blind = _compare(planes, before)
    (rows, columns), proven = same.shape, False
    for row in range(rows):
        for column in range(columns):
            # Detail along the direction of travel would have moved on, and so would the end of a strip.
            # Weed this wide is never without detail, and a leaf from the top of the view to its bottom has no end.
            has_sign = same[row, column] and (
                is_blind
                or has_detail[row, column]
                or _has_end(same, row, column)
                or _all_are(True, is_leaf, row, column, 3, math.ceil(_WIDE_SHARE * columns))
            )
            for index, holds in enumerate((same[row, column], has_sign)):
                count = steps[index, row, column] + (1 if holds else -_STEPS_LOST)
                steps[index, row, column] = min(max(count, 0), _STEPS + _STEPS_LOST)
            proven |= steps[1, row, column] >= _STEPS
    return proven


@compiled
def _compare(planes: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """The tiles that stayed the same, those with detail along the travel, and those that are the same and green."""
    means = _tile_measures(planes, before)
    rows, columns = means.shape[1:]
    variance = means[_SQUARED_CHANGE]
    for row in range(rows):
        for column in range(columns):
            variance[row, column] -= means[_CHANGE, row, column] ** 2
    noise, ground = noise_levels(planes), quantile(variance, 0.75, 256.0**2)
    marks, all_same, any_texture = np.empty((3, rows, columns), np.bool_), True, False
    for row in range(rows):
        for column in range(columns):
            green, texture = means[GREEN, row, column], means[_ALONG, row, column] ** 2
            faint = _OF_NOISE * noise**2 + (_OF_LEVEL * green) ** 2 + 0.5
            same = variance[row, column] < faint + _OF_OWN_TEXTURE * texture + _OF_GROUND * ground
            marks[0, row, column], marks[1, row, column] = same, texture > _LEAST_TEXTURE * faint
            marks[2, row, column] = same & (green > max(means[BLUE, row, column], means[RED, row, column]))
            all_same, any_texture = all_same & same, any_texture | (texture > 0)
    # A camera that sees nothing change is covered all over. A drawn picture of one colour hides nothing.
    return marks[0], marks[1], marks[2], all_same and any_texture


@compiled
def _tile_measures(planes: np.ndarray, before: np.ndarray) -> np.ndarray:
    height, width = planes.shape[1:]
    means, sums = (
        np.empty((_MEASURES, height // _TILE, width // _TILE), np.float32),
        np.empty((_MEASURES, width), np.int32),
    )
    for tile_row in range(height // _TILE):
        sums.fill(0)
        for row in range(tile_row * _TILE, (tile_row + 1) * _TILE):
            add_colours(sums, planes, row)
            for column in range(width):
                change = np.int32(planes[GREEN, row, column]) - np.int32(before[GREEN, row, column])
                sums[_CHANGE, column] += change
                sums[_SQUARED_CHANGE, column] += change * change
            if 0 < row < height - 1:
                above, below = planes[GREEN, row - 1], planes[GREEN, row + 1]
                for column in range(width):
                    sums[_ALONG, column] += abs(np.int32(below[column]) - np.int32(above[column]))
        close_tiles(sums, means, tile_row)
    return means


@compiled
def _has_end(same: np.ndarray, row: int, column: int) -> bool:
    """A strip's ragged side is not an end, so the tiles on both sides must agree."""
    if _all_are(True, same, row, column, 1, 3):
        for other in range(max(0, row - _END_TILES), min(len(same), row + _END_TILES + 1)):
            if _all_are(False, same, other, column, 1, 3):
                return True
    return False


@compiled
def _all_are(value: bool, tiles: np.ndarray, row: int, column: int, rows: int, columns: int) -> bool:
    """In the box of this size around a tile, as far as the picture goes."""
    top, left = row - rows // 2, column - columns // 2
    for y in range(max(0, top), min(tiles.shape[0], top + rows)):
        for x in range(max(0, left), min(tiles.shape[1], left + columns)):
            if tiles[y, x] != value:
                return False
    return True
