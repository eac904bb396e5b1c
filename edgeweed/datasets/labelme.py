"""LabelMe's JSON file for each photo, which AnyLabeling writes too."""

import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from edgeweed.core.errors import InputError
from edgeweed.datasets.layout import LABELME
from edgeweed.datasets.pairing import Pairing
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, place, read_bytes, read_json
from edgeweed.datasets.shapes import Shape, Shapes, bounds, checked_box, numbers, polygon
from edgeweed.datasets.tree import Tree


class _Drawn(BaseModel):
    label: str = Field(pattern=r"\S")
    points: list[tuple[Any, Any]] = Field(min_length=1)
    shape_type: str | None = None  # early versions drew only polygons, and did not say so


class _File(BaseModel):
    shapes: list[_Drawn]
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def offers(tree: Tree) -> Richness:
    """Never more than boxes, so that labels converted from these files, and perhaps corrected since, come first."""
    pairing = Pairing(tree, LABELME)
    found = any(b'"shapes"' in read_bytes(path) for photo in tree.photos for path in pairing.candidates(photo))
    return Richness.BOXES if found else Richness.NONE


def read(tree: Tree, faults: Faults) -> Listing:
    pairing = Pairing(tree, LABELME)
    photos = pairing.labelled_photos()
    pairing.check(photos, faults)

    def load(photo: Path) -> tuple[Path, tuple[int, int], Path | None, list[_Drawn]]:
        path = pairing.label(photo)
        if path is None:
            return photo, photo_size(photo), None, []
        file = _parse(path)
        with place(path):
            size = photo_size(photo, (file.width, file.height) if file.width and file.height else None)
        return photo, size, path, file.shapes

    loaded = faults.each(load, photos)
    names = sorted({drawn.label.strip() for *_, drawings in loaded for drawn in drawings})
    entries = []
    for photo, size, path, drawings in loaded:
        shapes = []
        for index, drawn in enumerate(drawings):
            with faults.at(f"{path}, shapes[{index}]"):
                shapes.append(_shape(drawn, names.index(drawn.label.strip()), size))
        with faults.at(path):
            entries.append(Entry(photo, size, Shapes(tuple(shapes)), tree.split(photo), tree.subset(photo)))
    return Listing("LabelMe", tuple(names), entries)


def _parse(path: Path) -> _File:
    try:
        return _File.model_validate(read_json(path))
    except ValidationError as error:
        fault = error.errors()[0]
        subject = ".".join(map(str, fault["loc"])) or "it"
        raise InputError(f"{path}: {subject}: {fault['msg']}; save it again from LabelMe") from None


def _shape(drawn: _Drawn, number: int, size: tuple[int, int]) -> Shape:
    values = numbers([value for point in drawn.points for value in point])
    xs, ys = values[::2], values[1::2]
    if drawn.shape_type in (None, "polygon"):
        outline = polygon(values)
        return Shape(number, bounds([outline], size), (outline,))
    if drawn.shape_type in ("rectangle", "rotation"):
        return Shape(number, checked_box((min(xs), min(ys), max(xs), max(ys)), size))
    if drawn.shape_type == "circle" and len(xs) == 2:
        radius = math.dist(values[:2], values[2:])
        return Shape(number, checked_box((xs[0] - radius, ys[0] - radius, xs[0] + radius, ys[0] + radius), size))
    raise InputError(f"a shape of type {drawn.shape_type[:40]!r} is not read; draw a polygon or a rectangle")
