"""LabelMe's JSON file for each photo, which AnyLabeling writes too."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from edgeweed.core.errors import InputError
from edgeweed.datasets.layout import LABELME
from edgeweed.datasets.pairing import Pairing
from edgeweed.datasets.per_photo import NamedShape, read_per_photo
from edgeweed.datasets.reading import Faults, Listing, Richness, read_bytes, read_json
from edgeweed.datasets.shapes import Shape, bounds, checked_box, numbers, polygon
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
    return read_per_photo(tree, LABELME, "LabelMe", _read_file, faults)


def _read_file(path: Path) -> tuple[int, int, list[NamedShape]]:
    try:
        file = _File.model_validate(read_json(path))
    except ValidationError as error:
        fault = error.errors()[0]
        subject = ".".join(map(str, fault["loc"])) or "it"
        raise InputError(f"{path}: {subject}: {fault['msg']}; save it again from LabelMe") from None
    shapes = [
        NamedShape(f"shapes[{index}]", drawn.label.strip(), partial(_shape, drawn))
        for index, drawn in enumerate(file.shapes)
    ]
    return file.width or 0, file.height or 0, shapes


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
