"""A set of labelled photos, whatever format it came in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from edgeweed.cameras.files import read_photo
from edgeweed.core.errors import InputError
from edgeweed.core.masks.patch import Patch
from edgeweed.core.vision.plants import Role

SOIL = 0
IGNORED = 255
MAX_CLASSES = 254

Box = tuple[float, float, float, float]  # x1, y1, x2, y2 in pixels


@dataclass(frozen=True, eq=False)
class Labels:
    boxes: np.ndarray  # float32 [n, 4]: x1, y1, x2, y2 in pixels
    classes: np.ndarray  # int64 [n]
    instances: np.ndarray | None  # uint16 [H, W]: 0 for none, i + 1 for box i; the smaller plant wins an overlap
    class_map: np.ndarray | None  # uint8 [H, W]: SOIL, class + 1, or IGNORED


@dataclass(frozen=True, eq=False)
class Plant:
    """One labelled object."""

    code: int  # as in a class map: class + 1, or IGNORED
    box: Box
    mask: Patch | None = None
    crowd: bool = False  # many plants under one label: neither learnt as a box, nor missed


class Source(Protocol):
    """A photo's labels as its format holds them. `codes` takes the format's own class numbers to class map codes."""

    @property
    def has_masks(self) -> bool: ...

    def read(self, size: tuple[int, int], codes: np.ndarray) -> tuple[list[Plant], np.ndarray | None]:
        """The plants, and the class map if there can be one."""


@runtime_checkable
class ClassMapSource(Protocol):
    """A source that holds a class map as such, and has to search it for its plants."""

    def class_map(self, codes: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Sample:
    photo: Path
    size: tuple[int, int]  # width and height, upright
    source: Source
    codes: np.ndarray
    subset: str = ""  # the photo's folder within its split

    def image(self) -> np.ndarray:
        """Upright BGR."""
        image = read_photo(self.photo)
        if image.shape[1::-1] != self.size:
            raise InputError(f"{self.photo} is no longer {self.size[0]}x{self.size[1]} pixels; save it again, upright")
        return image

    def plants(self) -> tuple[list[Plant], np.ndarray | None]:
        """Every object with its whole mask, ignored ones too, and the class map."""
        return self.source.read(self.size, self.codes)

    def areas(self) -> tuple[list[Plant], np.ndarray | None]:
        """As `plants`, for a caller that needs them only where there is no class map."""
        return ([], self.source.class_map(self.codes)) if isinstance(self.source, ClassMapSource) else self.plants()

    def labels(self) -> Labels:
        """Made on each call, so that a large set fits in memory."""
        plants, class_map = self.plants()
        plants = [plant for plant in plants if plant.code != IGNORED and not plant.crowd]
        boxes = np.array([plant.box for plant in plants], np.float32).reshape(-1, 4)
        classes = np.array([plant.code - 1 for plant in plants], np.int64)
        if class_map is None:
            return Labels(boxes, classes, None, None)
        instances = paint(plants, list(range(1, len(plants) + 1)), np.zeros(class_map.shape, np.uint16))
        return Labels(boxes, classes, instances, class_map)


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: tuple[str, ...]  # plants only, never the background
    roles: dict[str, Role]  # of the classes that have a stated one
    samples: tuple[Sample, ...]
    has_masks: bool
    format: str = ""  # how the labels were read, in words for the user

    @property
    def unstated(self) -> tuple[str, ...]:
        return tuple(name for name in self.classes if name not in self.roles)


def paint(plants: list[Plant], values: list[int], canvas: np.ndarray) -> np.ndarray:
    """Give each plant's pixels its value. The largest goes first, so a seedling under a leaf is not lost."""
    masks = [(plant.mask, value) for plant, value in zip(plants, values, strict=True) if plant.mask]
    for mask, value in sorted(masks, key=lambda pair: -pair[0].area_px):
        canvas[mask.window][mask.pixels] = value
    return canvas
