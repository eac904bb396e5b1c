"""Formats with a file for each photo, whose shapes carry their classes' names."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edgeweed.datasets.layout import LabelKind
from edgeweed.datasets.pairing import Pairing
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, place
from edgeweed.datasets.shapes import Shape, Shapes
from edgeweed.datasets.tree import Tree


@dataclass(frozen=True)
class NamedShape:
    where: str  # within its file
    name: str
    build: Callable[[int, tuple[int, int]], Shape]  # from its class number and its photo's size


# From a label file to the width and height that it was drawn for, 0 if it does not say, and its shapes.
Parser = Callable[[Path], tuple[int, int, list[NamedShape]]]


def read_per_photo(tree: Tree, kind: LabelKind, described: str, parse: Parser, faults: Faults) -> Listing:
    pairing = Pairing(tree, kind)
    photos = pairing.labelled_photos()
    pairing.check(photos, faults)

    def load(photo: Path) -> tuple[Path, tuple[int, int], Path | None, list[NamedShape]]:
        path = pairing.label(photo)
        if path is None:
            return photo, photo_size(photo), None, []
        width, height, found = parse(path)
        with place(path):
            return photo, photo_size(photo, (width, height) if width and height else None), path, found

    loaded = faults.each(load, photos)
    names = sorted({shape.name for *_, found in loaded for shape in found})
    entries = []
    for photo, size, path, found in loaded:
        shapes = []
        for shape in found:
            with faults.at(f"{path}, {shape.where}"):
                shapes.append(shape.build(names.index(shape.name), size))
        with faults.at(path):
            entries.append(Entry(photo, size, Shapes(tuple(shapes)), tree.split(photo), tree.subset(photo)))
    return Listing(described, tuple(names), entries)
