"""COCO's JSON, and WeedCOCO, whose category names state their roles."""

import filecmp
import os
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from faster_coco_eval.core import mask as coco_mask

from edgeweed.core.errors import InputError
from edgeweed.datasets.coco_file import Annotation, Category, CocoFile, Photo, Place, Runs
from edgeweed.datasets.layout import split_named
from edgeweed.datasets.names import LABEL_STUDIO_NAMES
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, place, read_bytes
from edgeweed.datasets.shapes import Shape, Shapes, bounds, checked_box, numbers, polygon
from edgeweed.datasets.tree import Tree

_OUTLINE = re.compile(rb'"segmentation"\s*:\s*(\[\s*\[\s*[-\d]|\{)')
_COCO_NAME = re.compile(r"coco$|^instances|^(train|val|valid|test)$", re.IGNORECASE)
_COCO_KEY = re.compile(rb'"(images|categories)"\s*:\s*\[')
_GIVE_PATH = "make file_name its path from the JSON file"
_NO_PLANT = "none"  # WeedCOCO's category for a photo with neither crop nor weed


def offers(tree: Tree) -> Richness:
    richness = Richness.NONE
    for data in map(read_bytes, _files(tree)):
        if b'"images"' in data and b'"annotations"' in data:
            richness = max(richness, Richness.OUTLINES if _OUTLINE.search(data) else Richness.BOXES)
    return richness


def read(tree: Tree, faults: Faults) -> Listing:
    return _read(_files(tree), tree, faults)


def read_json(path: Path, faults: Faults) -> Listing:
    path = Path(os.path.abspath(path))
    in_own_folder = path.parent.name.lower() == "annotations"
    return _read([path], Tree(path.parents[1] if in_own_folder else path.parent), faults)


def _files(tree: Tree) -> list[Path]:
    """Those cut short too, so that a split whose export failed is a fault and does not just vanish."""
    files = [path for path in tree.files if path.suffix.lower() == ".json" and path.name != LABEL_STUDIO_NAMES]
    return [path for path in files if _COCO_NAME.search(path.stem) or _COCO_KEY.search(read_bytes(path))]


def _read(files: list[Path], tree: Tree, faults: Faults) -> Listing:
    names: list[str] = []
    entries: list[Entry] = []
    labelled_in: dict[tuple[Path, str | None], Path] = {}
    for path in files:
        for entry in _entries(CocoFile(path, faults), tree, names, faults):
            if other := labelled_in.get((entry.photo, entry.split)):
                if other != path:
                    raise InputError(f"{other} and {path} both label {entry.photo.name}; give one of them")
                faults.add(f"{path} lists {entry.photo.name} twice; keep one")
            labelled_in[entry.photo, entry.split] = path
            entries.append(entry)
    return Listing("COCO", tuple(names), entries)


def _entries(file: CocoFile, tree: Tree, names: list[str], faults: Faults) -> list[Entry]:
    annotations = list(file.records("annotations", Annotation))
    classes = _classes(file, {annotation.category_id for _, annotation in annotations}, names, faults)
    photos: dict[Any, tuple[Place, Photo]] = {}
    for at, photo in file.records("images", Photo):
        if photos.setdefault(photo.id, (at, photo))[1] is not photo:
            faults.add(f"{at}: another image has the id {photo.id!r}; give each its own")
    if file.spoilt - {"annotations"}:  # every annotation that points to the bad record would be a fault too
        return []
    by_photo = defaultdict(list)
    for at, annotation in annotations:
        if annotation.image_id not in photos:
            faults.add(f"{at}: there is no image {annotation.image_id!r}; add it, or remove the annotation")
        elif annotation.category_id not in classes:
            faults.add(f"{at}: there is no category {annotation.category_id!r}; add it to categories")
        elif (number := classes[annotation.category_id]) is not None:
            by_photo[annotation.image_id].append((at, annotation, number))
    split = tree.split(file.path) or split_named(re.split(r"[\W_]+", file.path.stem))

    def entry(record: tuple[Place, Photo]) -> Entry:
        at, photo = record
        with place(at):
            path, shapes = _locate(photo.file_name, file.path, tree, split), []
            size = photo_size(path, (photo.width, photo.height) if photo.width and photo.height else None)
            for annotated_at, annotation, number in by_photo[photo.id]:
                with faults.at(annotated_at):
                    shapes.append(_shape(annotation, number, size))
            return Entry(path, size, Shapes(tuple(shapes)), split or tree.split(path), tree.subset(path))

    return sorted(faults.each(entry, photos.values()), key=lambda entry: tree.order(entry.photo))


def _classes(file: CocoFile, used: set[Any], names: list[str], faults: Faults) -> dict[Any, int | None]:
    """Each category's index in `names`, which grows. Files may number the same class differently."""
    categories = list(file.records("categories", Category))
    parents = [category.supercategory for _, category in categories if category.supercategory != category.name]
    classes: dict[Any, int | None] = {}
    for at, category in categories:
        name = category.name.strip()
        if category.id in classes:
            faults.add(f"{at}: another category has the id {category.id!r}; give each its own")
        elif (file.is_weedcoco and name == _NO_PLANT) or (category.name in parents and category.id not in used):
            classes[category.id] = None  # Roboflow lists the project's name as a parent of the real classes
        else:
            names += [] if name in names else [name]
            classes[category.id] = names.index(name)
    return classes


def _locate(written: str, json_path: Path, tree: Tree, split: str | None) -> Path:
    """A path that leads out of the set may be that of the set it was copied from, so its own photos come first."""
    name = PurePosixPath(written.replace("\\", "/"))
    outside = None
    for folder in (json_path.parent, json_path.parent / "images", tree.root):
        if os.path.isfile(path := Path(os.path.abspath(folder / name))):
            if path.is_relative_to(tree.root):
                return path
            outside = outside or path
    found = tree.photos_named(name.name)
    for length in range(2, len(name.parts) + 1):  # the photos whose folders match the most of the written path
        found = [path for path in found if path.parts[-length:] == name.parts[-length:]] or found
    found = [path for path in found if tree.split(path) in (split, None) or split is None]
    if outside:
        copies = [path for path in found if filecmp.cmp(path, outside, shallow=False)]
        if found and not copies:
            raise InputError(f"{outside} and {found[0]} differ, and either may be meant; {_GIVE_PATH}")
        return copies[0] if copies else outside
    if len(found) != 1:
        count = "several photos are" if found else "no photo is"
        raise InputError(f"{count} named {name.name} in {tree.root}; {_GIVE_PATH}")
    return found[0]


def _shape(annotation: Annotation, number: int, size: tuple[int, int]) -> Shape:
    outline, runs, polygons, box = annotation.segmentation, None, [], None
    if isinstance(outline, Runs):
        runs = _runs(outline, size)
        x, y, width, height = coco_mask.toBbox(runs).tolist()
        box = checked_box((x, y, x + width, y + height), size)
    elif outline and any(outline):
        parts = outline if all(isinstance(part, list) for part in outline) else [outline]
        polygons = [polygon(numbers(part)) for part in parts if part]
        box = bounds(polygons, size)
    if annotation.bbox:
        if len(annotation.bbox) != 4:
            raise InputError(f"bbox has {len(annotation.bbox)} numbers; write x, y, width and height")
        x, y, width, height = numbers(annotation.bbox)
        box = checked_box((x, y, x + width, y + height), size)
    if box is None:
        raise InputError("it has neither bbox nor segmentation; a label for a whole photo cannot place a plant")
    return Shape(number, box, tuple(polygons), runs, bool(annotation.iscrowd))


def _runs(runs: Runs, size: tuple[int, int]) -> dict[str, Any]:
    width, height = size
    counts = _unpack(runs.counts) if isinstance(runs.counts, str) else runs.counts
    if runs.size != (height, width) or sum(counts) != width * height or min(counts) < 0:
        raise InputError(f"its run lengths do not fill the photo's {width}x{height} pixels; export it again")
    return coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)


def _unpack(text: str) -> list[int]:
    """The library trusts a packed string, so it is checked here. Each count is signed, in groups of five bits."""
    if not re.fullmatch(r"(?:[P-o]{0,6}[0-O])+", text):
        return []
    counts: list[int] = []
    for word in re.findall(r"[P-o]*[0-O]", text):
        groups = [(ord(letter) - ord("0")) % 32 for letter in word]
        value = sum(group << 5 * at for at, group in enumerate(groups)) - (groups[-1] // 16 << 5 * len(groups))
        counts.append(value + (counts[-2] if len(counts) > 2 else 0))
    return counts
