"""Labels that are boxes and outlines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval.core import mask as coco_mask

from edgeweed.core.errors import InputError
from edgeweed.core.masks.patch import Patch
from edgeweed.datasets.dataset import SOIL, Box, Plant, paint

MAX_PLANTS = 20_000  # in one photo
_MOST_OVERHANG = 0.1  # of the photo's side; tools let a label stray over the edge, but a wrong unit strays further


@dataclass(frozen=True, eq=False)
class Shape:
    number: int  # the class, as an index into the listing's names
    box: Box
    polygons: tuple[np.ndarray, ...] = ()  # each [points, 2], in pixels
    runs: dict[str, Any] | None = None  # COCO's compressed run lengths
    crowd: bool = False

    @property
    def has_mask(self) -> bool:
        return bool(self.polygons or self.runs)

    def mask(self, size: tuple[int, int]) -> Patch | None:
        """The same pixels that the COCO tools fill."""
        if self.runs:
            left, top, width, height = (int(value) for value in coco_mask.toBbox(self.runs))
            pixels = coco_mask.decode(self.runs)[top : top + height, left : left + width]
            return Patch(left, top, pixels.astype(bool, order="C"))
        if not self.polygons:
            return None
        points = np.concatenate(self.polygons)
        corner = np.clip(np.floor(points.min(axis=0)), 0, np.subtract(size, 1)).astype(int)
        width, height = np.maximum(np.minimum(np.ceil(points.max(axis=0)), size) - corner, 1).astype(int).tolist()
        parts = coco_mask.frPyObjects([(part - corner).ravel().tolist() for part in self.polygons], height, width)
        pixels = coco_mask.decode(coco_mask.merge(parts))
        return Patch(int(corner[0]), int(corner[1]), pixels.astype(bool, order="C"))


@dataclass(frozen=True, eq=False)
class Shapes:
    shapes: tuple[Shape, ...]

    def __post_init__(self) -> None:
        if len(self.shapes) > MAX_PLANTS:
            raise InputError(f"one photo has over {MAX_PLANTS} labels; cut it into tiles")

    @property
    def has_masks(self) -> bool:
        return all(shape.has_mask for shape in self.shapes)

    def read(self, size: tuple[int, int], codes: np.ndarray) -> tuple[list[Plant], np.ndarray | None]:
        plants = [
            Plant(int(codes[shape.number]), shape.box, shape.mask(size), shape.crowd)
            for shape in self.shapes
            if codes[shape.number] != SOIL
        ]
        if not self.has_masks:
            return plants, None
        return plants, paint(plants, [plant.code for plant in plants], np.zeros(size[::-1], np.uint8))


@dataclass(frozen=True, eq=False)
class BoxesOnly:
    """Stands in for any source in a set where some plants have no outline, so that all its photos are alike."""

    shapes: Shapes
    has_masks = False

    def read(self, size: tuple[int, int], codes: np.ndarray) -> tuple[list[Plant], None]:
        plants = [Plant(int(codes[shape.number]), shape.box, None, shape.crowd) for shape in self.shapes.shapes]
        return [plant for plant in plants if plant.code != SOIL], None


def numbers(words: Sequence[Any]) -> list[float]:
    values = []
    for word in words:
        try:
            value = float(word)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value) or isinstance(word, bool):
            mend = "write decimals with a point and no commas" if "," in str(word) else "mend or remove it"
            raise InputError(f"{str(word)[:40]!r} is not a number; {mend}")
        values.append(value)
    return values


def checked_box(corners: Sequence[float], size: tuple[int, int]) -> Box:
    """Cut to the photo."""
    (x1, y1, x2, y2), (width, height) = corners, size
    if x2 <= x1 or y2 <= y1:
        raise InputError("the label has no width or no height; mend or remove it")
    box = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
    overhang = max(-x1 / width, -y1 / height, x2 / width - 1, y2 / height - 1)
    if overhang > _MOST_OVERHANG or box[2] <= box[0] or box[3] <= box[1]:
        raise InputError(
            f"the label spans ({x1:.6g}, {y1:.6g}) to ({x2:.6g}, {y2:.6g}), "
            f"outside the photo's {width}x{height} pixels; check its units"
        )
    return box


def polygon(values: Sequence[float]) -> np.ndarray:
    if len(values) % 2 or len(values) < 6:
        raise InputError(f"an outline has {len(values)} numbers; it needs an x and a y for each of 3 or more points")
    return np.array(values).reshape(-1, 2)


def bounds(polygons: Sequence[np.ndarray], size: tuple[int, int]) -> Box:
    points = np.concatenate(polygons)
    return checked_box([*points.min(axis=0).tolist(), *points.max(axis=0).tolist()], size)
