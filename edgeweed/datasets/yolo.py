"""YOLO's text files of boxes, rotated boxes or polygons, and the splits that its `data.yaml` gives them."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from edgeweed.cameras.files import is_photo
from edgeweed.core.errors import InputError
from edgeweed.datasets import data_yaml, reading
from edgeweed.datasets.layout import YOLO, split_named
from edgeweed.datasets.names import find_names
from edgeweed.datasets.pairing import Pairing
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, numbered_lines
from edgeweed.datasets.shapes import Shape, Shapes, numbers, polygon
from edgeweed.datasets.tree import Tree
from edgeweed.datasets.yolo_rows import are_rotated_boxes, check_outlines, parse_line

_ROWS_SAMPLED = 20

Place = tuple[Path, str | None, str]  # a photo, its split and its subset


def offers(tree: Tree) -> Richness:
    pairing = Pairing(tree, YOLO)
    if not any(map(pairing.candidates, tree.photos)):
        return Richness.NONE
    lines = (line for photo in tree.photos for path in pairing.candidates(photo) for _, line in numbered_lines(path))
    outlines = []
    for line in islice(lines, _ROWS_SAMPLED):
        with suppress(InputError):  # a box, or a fault that is reported if this format is read
            outlines.append(polygon(numbers(line.split()[1:])))
    is_outlined = any(len(points) > 3 for points in outlines) and not are_rotated_boxes(outlines)
    return Richness.OUTLINES if is_outlined else Richness.BOXES


def read(tree: Tree, faults: Faults) -> Listing:
    described = filter(data_yaml.is_data_yaml, tree.listing(tree.root)[1])
    with_splits = [path for path in described if split_named(data_yaml.load(path))]
    usual = [path for path in with_splits if path.stem.lower() in data_yaml.USUAL_STEMS]
    if len(with_splits) > 1 and not usual:
        raise InputError(f"{with_splits[0]} and {with_splits[1]} both describe the set; give one of them")
    pairing = Pairing(tree, YOLO)
    if with_splits:
        places = _yaml_places((usual or with_splits)[0], tree, pairing)
    else:
        places = [(photo, tree.split(photo), tree.subset(photo)) for photo in pairing.labelled_photos()]
    return _listing(tree, pairing, places, faults)


def read_yaml(path: Path, faults: Faults) -> Listing:
    tree = Tree(path.parent)
    pairing = Pairing(tree, YOLO)
    return _listing(tree, pairing, _yaml_places(path, tree, pairing), faults, tree.root / path.name)


def _yaml_places(path: Path, tree: Tree, pairing: Pairing) -> list[Place]:
    values = data_yaml.load(path)
    start = str(values.get("path", ""))
    lines = [
        (key, split, str(written))
        for key, value in values.items()
        if (split := split_named([key])) and value not in ("", "null", "~")
        for written in (value if isinstance(value, list) else [value])
    ]
    named = (Path(os.path.abspath(tree.root / start / written)) for *_, written in lines)
    spoken_for = set(filter(os.path.exists, named))
    places: list[Place] = []
    for key, split, written in lines:
        with reading.place(f"{path}: {key}: {written}" + (f", with path: {start}" if start else "")):
            found = data_yaml.locate(tree.root, start, written, spoken_for)
        if found:
            places += _places(found, split, tree)
        elif split != "test":  # Roboflow names a test split even where it made none
            raise InputError(f"{path}: {key}: {written} does not exist; give its path from {tree.root}")
    for its_split in {place[1] for place in places}:
        if not any(pairing.candidates(photo) for photo, split, _ in places if split == its_split):
            if its_split != "test":
                raise InputError(f"{path}: no {its_split} photo has a label file; put a labels folder beside images")
            places = [place for place in places if place[1] != its_split]
    if not places:
        raise InputError(f"{path} leads to no photos; give their folders as train: and val:")
    return places


def _places(found: Path, split: str, tree: Tree) -> list[Place]:
    if found.is_dir():
        inner = Tree(found)
        return [(photo, split, tree.subset(photo) or inner.subset(photo)) for photo in inner.photos]
    home = tree.root if found.is_relative_to(tree.root) else found.parent
    start = str(found.parent.relative_to(home))
    places: list[Place] = []
    for number, line in numbered_lines(found):
        with reading.place(f"{found}, line {number}"):
            photo = data_yaml.locate(home, start, line) or data_yaml.locate(tree.root, "", line)
            if photo is None or not is_photo(photo):
                raise InputError(f"{line} is not a photo that exists; give its path from this file")
        places.append((photo, split, tree.subset(photo)))
    return places


def _listing(tree: Tree, pairing: Pairing, places: list[Place], faults: Faults, given: Path | None = None) -> Listing:
    photos = [photo for photo, *_ in places]
    names = find_names(tree, pairing.folders(photos), given)
    if not names:
        raise InputError(f"{tree.root} has YOLO labels but no class names; add data.yaml or classes.txt")
    pairing.check(photos, faults)

    def read_shapes(place: Place) -> tuple[Place, tuple[int, int], list[Shape]]:
        size, shapes = photo_size(place[0]), []
        if path := pairing.label(place[0]):
            for number, line in numbered_lines(path):
                with faults.at(f"{path}, line {number}"):
                    shapes.append(parse_line(line, len(names), size))
        return place, size, shapes

    loaded = faults.each(read_shapes, places)
    outlined = [
        (place[0], shape.polygons[0] / size) for place, size, shapes in loaded for shape in shapes if shape.polygons
    ]
    outlines = [points for _, points in outlined]
    if outlined:
        with faults.at(pairing.label(outlined[0][0])):
            check_outlines(outlines)
    as_boxes = are_rotated_boxes(outlines)
    entries = []
    for (photo, split, subset), size, shapes in loaded:
        with faults.at(next(iter(pairing.candidates(photo)), None)):
            kept = tuple(replace(shape, polygons=()) for shape in shapes) if as_boxes else tuple(shapes)
            entries.append(Entry(photo, size, Shapes(kept), split, subset))
    return Listing("YOLO, as boxes, because every label has four corners" if as_boxes else "YOLO", names, entries)
