"""COCO's JSON, and WeedCOCO, whose category names state their roles."""

import json
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from faster_coco_eval.core import mask as coco_mask

from edgeweed.core.errors import InputError
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, read_bytes, read_text
from edgeweed.datasets.shapes import Shape, Shapes, bounds, checked_box, numbers, polygon
from edgeweed.datasets.tree import Tree, split_named, stem_key

_OUTLINE = re.compile(rb'"segmentation"\s*:\s*(\[\s*\[\s*[-\d]|\{)')


def offers(tree: Tree) -> Richness:
    files = _files(tree)
    if not files:
        return Richness.NONE
    return Richness.OUTLINES if any(_OUTLINE.search(read_bytes(path)) for path in files) else Richness.BOXES


def read(tree: Tree, faults: Faults) -> Listing:
    return _read(_files(tree), tree, faults)


def read_json(path: Path, faults: Faults) -> Listing:
    path = path.absolute()
    in_own_folder = path.parent.name.lower() == "annotations"
    return _read([path], Tree(path.parents[1] if in_own_folder else path.parent), faults)


def _files(tree: Tree) -> list[Path]:
    files = [path for path in tree.files if path.suffix.lower() == ".json"]
    return [path for path in files if b'"categories"' in (data := read_bytes(path)) and b'"images"' in data]


def _read(files: list[Path], tree: Tree, faults: Faults) -> Listing:
    names: list[str] = []
    entries = [entry for path in files for entry in _entries(path, tree, names, faults)]
    return Listing("COCO", tuple(names), entries)


def _entries(path: Path, tree: Tree, names: list[str], faults: Faults) -> list[Entry]:
    document = json.loads(read_text(path))
    used = {annotation["category_id"] for annotation in document["annotations"]}
    parents = {category.get("supercategory") for category in document["categories"]}
    classes = {}
    for category in sorted(document["categories"], key=lambda category: category["id"]):
        if category["id"] in used or category["name"] not in parents:
            if category["name"] not in names:
                names.append(category["name"])
            classes[category["id"]] = names.index(category["name"])
    by_image = defaultdict(list)
    for annotation in document["annotations"]:
        by_image[annotation["image_id"]].append(annotation)
    split = tree.split(path) or split_named(re.split(r"[\W_]+", path.stem))
    by_name = {stem_key(photo.name): photo for photo in tree.photos}

    def entry(image: dict[str, Any]) -> Entry:
        photo = path.parent / image["file_name"]
        if not photo.is_file():
            photo = by_name.get(stem_key(PurePosixPath(image["file_name"]).name), photo)
        size, shapes = photo_size(photo, (image["width"], image["height"])), []
        for annotation in by_image[image["id"]]:
            with faults.at(f"{path}, annotation {annotation.get('id')}"):
                shapes.append(_shape(annotation, classes, size))
        return Entry(photo, size, Shapes(tuple(shapes)), split, tree.subset(photo))

    return faults.each(entry, document["images"])


def _shape(annotation: dict[str, Any], classes: dict[Any, int], size: tuple[int, int]) -> Shape:
    if annotation["category_id"] not in classes:
        raise InputError(f"there is no category {annotation['category_id']!r}; add it to categories")
    outline, runs = annotation.get("segmentation") or [], None
    polygons: tuple[Any, ...] = ()
    if isinstance(outline, dict):
        runs = coco_mask.frPyObjects(outline, size[1], size[0]) if isinstance(outline["counts"], list) else outline
    else:
        polygons = tuple(polygon(numbers(part)) for part in outline)
    if annotation.get("bbox"):
        x, y, width, height = numbers(annotation["bbox"])
        box = checked_box((x, y, x + width, y + height), size)
    else:
        box = bounds(polygons, size)
    return Shape(classes[annotation["category_id"]], box, polygons, runs, bool(annotation.get("iscrowd")))
