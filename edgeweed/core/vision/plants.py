"""The one result of perception, whatever the model."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from edgeweed.core.errors import InputError, suggest
from edgeweed.core.masks.cells import centroid_cells, touched_cells
from edgeweed.core.vision.doubt import Doubt

Role = Literal["crop", "weed", "soil", "other"]
CellRule = Literal["area", "centroid"]


@dataclass(frozen=True)
class Detection:
    name: str
    role: Role
    score: float | None  # None for a region of pixels
    box: tuple[float, float, float, float]  # x1, y1, x2, y2 in the frame's pixels
    stem: tuple[float, float] | None = None  # x, y in the same pixels, where one has been found
    stem_error_px: float | None = None  # of a stem that was found from the plant's shape, and not by a pose model

    def scaled(self, x: float, y: float) -> "Detection":
        x1, y1, x2, y2 = self.box
        stem = self.stem and (self.stem[0] * x, self.stem[1] * y)
        error_px = self.stem_error_px and self.stem_error_px * max(x, y)
        return replace(self, box=(x1 * x, y1 * y, x2 * x, y2 * y), stem=stem, stem_error_px=error_px)


@dataclass(frozen=True, eq=False)
class Plants:
    """Weed and crop evidence for one frame.

    `weed` and `crop` are boolean rasters of one size that span the frame's width, and its `rows`. They may be coarser
    than the frame, since a network sees no more detail than that. Cells and masks are always the whole frame's, and are
    false outside `rows`.
    """

    width: int
    height: int
    weed: np.ndarray
    crop: np.ndarray
    detections: tuple[Detection, ...] = ()
    stages_s: dict[str, float] = field(default_factory=dict)  # how long each stage of perception took
    rows: tuple[float, float] = (0.0, 1.0)  # what the rasters span of the frame's height, as shares from the top
    seen: np.ndarray | None = None  # a raster like `weed`, false where the picture cannot be trusted; None trusts all
    doubt: str | None = None  # why part of the picture is not seen, and the mend
    cause: Doubt | None = None  # the same, as a value to count by
    by_class: dict[str, np.ndarray] = field(default_factory=dict)  # rasters like `weed`, with unseen parts left in

    @property
    def is_whole(self) -> bool:
        return self.rows == (0.0, 1.0)

    def in_rows(self, rows: tuple[float, float]) -> "Plants":
        """A whole frame's result, cut to the rows of its rasters that are nearest to these shares."""
        height = len(self.weed)
        top, bottom = (round(share * height) for share in rows)
        shares = top / height, bottom / height
        seen = None if self.seen is None else self.seen[top:bottom]
        by_class = {name: raster[top:bottom] for name, raster in self.by_class.items()}
        weed, crop = self.weed[top:bottom], self.crop[top:bottom]
        return replace(self, weed=weed, crop=crop, seen=seen, rows=shares, by_class=by_class)

    def doubting(self, unseen: np.ndarray | bool, cause: Doubt, mend: str | None = None) -> "Plants":
        """The same result, with no weed where `unseen` is true. Crop is kept there, since sparing it does no harm.

        `unseen` is a raster like `weed`, or one value for all of it. An earlier cause stays the one that is told.
        """
        if not np.any(unseen):
            return self
        if not isinstance(unseen, np.ndarray):
            weed, seen = np.zeros(self.weed.shape, bool), np.zeros(self.weed.shape, bool)
        else:
            seen = ~unseen if self.seen is None else self.seen & ~unseen
            weed = self.weed & seen
        words = f"{cause.words}; {mend}" if mend else cause.words
        return replace(self, weed=weed, seen=seen, doubt=self.doubt or words, cause=self.cause or cause)

    def doubting_tiles(self, tiles: np.ndarray, cause: Doubt, mend: str | None = None) -> "Plants":
        """As `doubting`, for a coarse grid that spans the whole frame, even where this result is a band's."""
        if tiles.all():
            return self.doubting(True, cause, mend)
        height, width = self.weed.shape
        top, bottom = self.rows
        tile_rows = (top + (np.arange(height) + 0.5) / height * (bottom - top)) * len(tiles)
        return self.doubting(resize_mask(tiles, width, len(tiles))[tile_rows.astype(int)], cause, mend)

    def at_size(self, width: int, height: int) -> "Plants":
        """The same result, for the same picture at another size."""
        if (width, height) == (self.width, self.height):
            return self
        moved = (each.scaled(width / self.width, height / self.height) for each in self.detections)
        return replace(self, width=width, height=height, detections=tuple(moved))

    def weed_cells(self, rows: int, columns: int, cells: CellRule = "area") -> np.ndarray:
        """The weed map: every cell that a weed covers or, with "centroid", only the cell at the middle of each."""
        if cells == "area":
            return touched_cells(self._whole_weed(), rows, columns)
        if cells == "centroid":
            return centroid_cells(self._whole_weed(), rows, columns)
        raise InputError(f"cells = {cells!r}: it should be 'area' or 'centroid'")

    @cached_property
    def weed_mask(self) -> np.ndarray:
        return self._over_frame(self.weed, self.width, self.height)

    @cached_property
    def crop_mask(self) -> np.ndarray:
        return self._over_frame(self.crop, self.width, self.height)

    @cached_property
    def seen_mask(self) -> np.ndarray:
        return self._over_frame(np.ones_like(self.weed) if self.seen is None else self.seen, self.width, self.height)

    def class_mask(self, name: str) -> np.ndarray:
        """Where one class is seen. "weed" and "crop" stand for the whole role, unless a class has that name."""
        if name not in (rasters := {"weed": self.weed, "crop": self.crop} | self.by_class):
            raise InputError(f"{name!r} is not a class; {suggest(name, rasters)}")
        raster = rasters[name] if self.seen is None else rasters[name] & self.seen
        return self._over_frame(raster, self.width, self.height)

    def _whole_weed(self) -> np.ndarray:
        """At the raster's own scale, unless the frame is no whole number of its rows high."""
        if self.is_whole:
            return self.weed
        height = len(self.weed) / (self.rows[1] - self.rows[0])
        fits = math.isclose(height, round(height))
        return self._over_frame(self.weed, self.weed.shape[1], round(height) if fits else self.height)

    def _over_frame(self, raster: np.ndarray, width: int, height: int) -> np.ndarray:
        if self.is_whole:
            return resize_mask(raster, width, height)
        top, bottom = (round(share * height) for share in self.rows)
        whole = np.zeros((height, width), bool)
        if bottom > top:
            whole[top:bottom] = (
                raster if raster.shape == (bottom - top, width) else resize_mask(raster, width, bottom - top)
            )
        return whole


def resize_mask(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(mask.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST).view(bool)


def grow_mask(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """A square dilation."""
    side = 2 * min(radius_px, max(mask.shape)) + 1
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
