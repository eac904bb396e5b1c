"""YOLO's text files of boxes or polygons, and the `data.yaml` that names their classes and splits."""

import os
from pathlib import Path
from typing import Any

import yaml

from edgeweed.cameras.files import is_photo
from edgeweed.core.errors import InputError, first_line
from edgeweed.datasets import reading
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, numbered_lines, read_text
from edgeweed.datasets.shapes import Shape, Shapes, bounds, checked_box, numbers, polygon
from edgeweed.datasets.tree import Tree, split_named

_YAML_FILES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
_NAME_FILES = ("classes.txt", "obj.names")
_LABELS = ("labels",), (".txt",)

Place = tuple[Path, str | None, str]  # a photo, its split and its subset


def offers(tree: Tree) -> Richness:
    for photo in tree.photos:
        if (path := tree.label(photo, *_LABELS)) and (lines := numbered_lines(path)):
            return Richness.OUTLINES if len(lines[0][1].split()) > 6 else Richness.BOXES
    return Richness.BOXES if any(tree.label(photo, *_LABELS) for photo in tree.photos) else Richness.NONE


def read(tree: Tree, faults: Faults) -> Listing:
    described = tree.nearby(*_YAML_FILES)
    if described and described.parent == tree.root and split_named(_load(described)):
        return read_yaml(described, faults)
    names = find_names(tree)
    if not names:
        raise InputError(f"{tree.root} has YOLO labels but no class names; add data.yaml or classes.txt")
    places = [(photo, tree.split(photo), tree.subset(photo)) for photo in tree.labelled_photos(*_LABELS)]
    return _listing(tree, places, names, faults)


def find_names(tree: Tree) -> tuple[str, ...] | None:
    if described := tree.nearby(*_YAML_FILES):
        return _names(_load(described), described)
    listed = tree.nearby(*_NAME_FILES)
    return tuple(line for _, line in numbered_lines(listed)) if listed else None


def read_yaml(path: Path, faults: Faults) -> Listing:
    values, tree = _load(path), Tree(path.parent)
    names = _names(values, path)
    places: list[Place] = []
    for key, value in values.items():
        if (split := split_named([key])) and value not in ("", "null", "~"):
            for written in value if isinstance(value, list) else [value]:
                found = _locate(tree.root, str(values.get("path", "")), str(written))
                if found:
                    places += _places(found, split, tree)
                elif split != "test":  # Roboflow names a test split even where it made none
                    raise InputError(f"{path}: {key}: {written} does not exist; give its path from {tree.root}")
    for split in {place[1] for place in places}:
        if not any(tree.label(photo, *_LABELS) for photo, its_split, _ in places if its_split == split):
            if split != "test":
                raise InputError(f"{path}: no {split} photo has a label file; put a labels folder beside images")
            places = [place for place in places if place[1] != split]
    if not places:
        raise InputError(f"{path} leads to no photos; give their folders as train: and val:")
    return _listing(tree, places, names, faults)


def parse_line(line: str, classes: int, size: tuple[int, int]) -> Shape:
    number, *values = numbers(line.split())
    if number % 1 or not 0 <= number < classes:
        raise InputError(f"there is no class {number:g}; the names cover 0 to {classes - 1}")
    if len(values) == 4:
        x, y, width, height = (value * side for value, side in zip(values, size * 2, strict=True))
        return Shape(int(number), checked_box((x - width / 2, y - height / 2, x + width / 2, y + height / 2), size))
    if len(values) < 6 or len(values) % 2:
        raise InputError(f"{len(values)} numbers follow the class; write 4 for a box, or x and y of 3 or more points")
    outline = polygon([value * size[index % 2] for index, value in enumerate(values)])
    return Shape(int(number), bounds([outline], size), (outline,))


def _listing(tree: Tree, places: list[Place], names: tuple[str, ...], faults: Faults) -> Listing:
    def entry(place: Place) -> Entry:
        photo, split, subset = place
        size, shapes = photo_size(photo), []
        if path := tree.label(photo, *_LABELS):
            for number, line in numbered_lines(path):
                with faults.at(f"{path}, line {number}"):
                    shapes.append(parse_line(line, len(names), size))
        with reading.place(path):
            return Entry(photo, size, Shapes(tuple(shapes)), split, subset)

    entries = faults.each(entry, places)
    tree.warn_of_orphans(*_LABELS)
    return Listing("YOLO", names, entries)


def _load(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text, so a class may be named "no"
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{place}: {getattr(error, 'problem', None) or first_line(error)}; mend the YAML") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a YOLO data file; it needs train:, val: and names:")
    return values


def _names(values: dict[str, Any], path: Path) -> tuple[str, ...]:
    names = values.get("names")
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not names or not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{path}: names must list the classes, numbered from 0; write names: [crop, weed]")
    if values.get("nc", str(len(names))) != str(len(names)):
        raise InputError(f"{path}: nc does not match the {len(names)} names; mend or remove it")
    if "kpt_shape" in values:
        raise InputError(f"{path} describes keypoints; export the set with boxes or polygons")
    return tuple(name.strip() for name in names)


def _locate(home: Path, base: str, written: str) -> Path | None:
    """Roboflow writes ../train/images for a folder beside the file, and `path:` is often that of another machine."""
    written, base = written.replace("\\", "/"), os.path.expanduser(base.replace("\\", "/"))
    tries = [folder / path for folder in (home / base, home) for path in (written.removeprefix("../"), written)]
    return next((Path(os.path.abspath(path)) for path in tries if os.path.exists(path)), None)


def _places(found: Path, split: str, tree: Tree) -> list[Place]:
    if found.is_dir():
        inner = Tree(found)
        return [(photo, split, tree.subset(photo) or inner.subset(photo)) for photo in inner.photos]
    places: list[Place] = []
    for number, line in numbered_lines(found):
        photo = _locate(found.parent, "", line) or _locate(tree.root, "", line)
        if photo is None or not is_photo(photo):
            raise InputError(f"{found}, line {number}: {line} is not a photo that exists; give its path from this file")
        places.append((photo, split, tree.subset(photo)))
    return places
