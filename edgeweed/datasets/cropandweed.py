"""The CropAndWeed data set: a CSV of boxes and a mask for each photo, in the variants that its scripts make."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.core.masks.patch import Patch
from edgeweed.core.vision.plants import Role
from edgeweed.datasets.dataset import IGNORED, SOIL, Plant, Source
from edgeweed.datasets.legend_files import Legend
from edgeweed.datasets.masks import MaskFile, size_with_mask, to_codes
from edgeweed.datasets.palette import reads_by_colour
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, numbered_lines, place, split_row
from edgeweed.datasets.shapes import Shape, Shapes, checked_box, numbers
from edgeweed.datasets.tree import Tree

_CROPS = ("Maize", "Sugar beet", "Soy", "Sunflower", "Potato", "Pea", "Bean", "Pumpkin")
_WEEDS = (
    *("Grasses", "Amaranth", "Goosefoot", "Knotweed", "Corn spurry", "Chickweed", "Solanales", "Potato weed"),
    *("Chamomile", "Thistle", "Mercuries", "Geranium", "Crucifer", "Poppy", "Plantago", "Labiate"),
)
# Crops, then weeds, numbered from 0. In a mask, the next number is the background.
_VARIANTS = {"Fine24": (_CROPS, _WEEDS), "CropsOrWeed9": (_CROPS, ("Weed",)), "CropOrWeed2": (("Crop",), ("Weed",))}
_UNNAMED_ID = 255


@dataclass(frozen=True, eq=False)
class BoxedMask:
    """A plant's pixels are those of its class inside its box."""

    boxes: Shapes
    mask: MaskFile | None  # the set has no mask for a photo with no named plant
    has_masks = True

    def read(self, size: tuple[int, int], codes: np.ndarray) -> tuple[list[Plant], np.ndarray]:
        background = len(codes) - 2
        classes = self.mask.numbers() if self.mask else np.full(size[::-1], background, np.uint8)
        class_map, plants = to_codes(classes, codes), []
        for shape in self.boxes.shapes:
            left, top, right, bottom = map(round, shape.box)
            window = np.s_[top:bottom, left:right]
            pixels = classes[window] == shape.number
            if shape.number > background:  # the masks paint unnamed plants as background
                pixels |= classes[window] == background
                class_map[window][pixels] = IGNORED
            if codes[shape.number] != SOIL:
                plants.append(Plant(int(codes[shape.number]), shape.box, Patch(left, top, pixels)))
        return plants, class_map


def offers(tree: Tree) -> Richness:
    found = (tree.root / "bboxes").is_dir() and any(path.suffix.lower() == ".csv" for path in tree.files)
    return Richness.OUTLINES if found else Richness.NONE


def is_variant(folder: Path) -> bool:
    return folder.parent.name == "bboxes" and (folder.parents[1] / "images").is_dir()


def read(tree: Tree, faults: Faults) -> Listing:
    """The Fine24 variant, if there is a choice."""
    boxes = tree.root / "bboxes"
    for variant in _VARIANTS:
        if (boxes / variant).is_dir() or (boxes / f"{variant}Eval").is_dir():
            return read_variant(boxes / variant, faults)
    if folders := tree.listing(boxes)[0]:
        return read_variant(folders[0], faults)
    return _listing(tree.root, boxes, tree.root / "labelIds", "Fine24", faults)


def read_variant(folder: Path, faults: Faults) -> Listing:
    root, variant = folder.parents[1], folder.name.removesuffix("Eval")
    if variant not in _VARIANTS:
        raise InputError(f"{folder} is not one of {', '.join(_VARIANTS)}; make one with CropAndWeed's map_dataset.py")
    fuller = folder.with_name(f"{variant}Eval")  # the same boxes, and those of unnamed plants too
    return _listing(root, fuller if fuller.is_dir() else folder, root / "labelIds" / variant, variant, faults)


def parse_row(line: str, classes: int, size: tuple[int, int]) -> Shape:
    fields = split_row(line)
    if len(fields) not in (5, 7):
        raise InputError("a row needs Left, Top, Right, Bottom, Label ID, Stem X and Stem Y; mend or remove it")
    *corners, label = numbers(fields[:5])
    if label != _UNNAMED_ID and (label % 1 or not 0 <= label < classes):
        raise InputError(f"there is no label ID {label:g}; this variant has 0 to {classes - 1}, and {_UNNAMED_ID}")
    return Shape(classes + 1 if label == _UNNAMED_ID else int(label), checked_box(corners, size))


def _listing(root: Path, boxes: Path, masks: Path, variant: str, faults: Faults) -> Listing:
    crops, weeds = _VARIANTS[variant]
    classes, tree = len(crops) + len(weeds), Tree(root / "images")
    roles: dict[str, Role] = dict.fromkeys(crops, "crop")
    roles |= dict.fromkeys(weeds, "weed")
    roles |= {"Soil": "soil", "Vegetation": "other"}
    values = {(n, n, n): n for n in range(classes + 1)} | {(_UNNAMED_ID,) * 3: classes + 1}
    legend = Legend(tuple(roles), values, roles, f"{variant} has 0 to {classes}", "use the masks of that variant")
    tables = tree.by_stem(boxes, (".csv",))
    pictures = tree.by_stem(masks, (".png",)) if masks.is_dir() else None
    by_colour = reads_by_colour(list((pictures or {}).values()), legend)

    def entry(photo: Path) -> Entry:
        table, picture = tables.get(tree.stem(photo)), (pictures or {}).get(tree.stem(photo))
        mask = MaskFile(picture, legend, by_colour) if picture else None
        size, shapes = size_with_mask(photo, mask) if mask else photo_size(photo), []
        for number, line in numbered_lines(table) if table else ():
            if not line.strip('"').lower().startswith("left") and line.strip(",;"):
                with faults.at(f"{table}, line {number}"):
                    shapes.append(parse_row(line, classes, size))
        with place(table):
            source: Source = (found := Shapes(tuple(shapes)))
        if pictures is not None:
            if mask is None and any(shape.number < classes for shape in shapes):
                raise InputError(f"{photo} has boxes but no mask in {masks}; add it")
            source = BoxedMask(found, mask)
        return Entry(photo, size, source, tree.split(photo), tree.subset(photo))

    if not any(tree.stem(photo) in tables for photo in tree.photos):
        raise InputError(f"no CSV in {boxes} is named as a photo in {tree.root}; check both folders")
    return Listing(f"CropAndWeed, {variant}", legend.names, faults.each(entry, tree.photos), roles)
