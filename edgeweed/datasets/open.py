"""Open a data set: find its format, check every label, and choose its classes and its splits."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edgeweed.core.errors import InputError, suggest
from edgeweed.datasets import coco, cropandweed, labelme, masks, voc, yolo
from edgeweed.datasets.choice import ClassChoice, choose
from edgeweed.datasets.dataset import Dataset, Sample, Source
from edgeweed.datasets.layout import split_named
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, place
from edgeweed.datasets.shapes import BoxesOnly, Shapes
from edgeweed.datasets.tree import Tree
from edgeweed.datasets.unpaired import why_unpaired

__all__ = ["ClassChoice", "Splits", "open_dataset", "open_splits", "read_listing", "select"]

HELD_OUT_SHARE = 0.15
_HELD_OUT_RUNS = 3

_FOLDER_FORMATS: list[tuple[Callable[[Tree], Richness], Callable[[Tree, Faults], Listing]]] = [
    (cropandweed.offers, cropandweed.read),
    (coco.offers, coco.read),
    (masks.offers, masks.read),
    (yolo.offers, yolo.read),
    (voc.offers, voc.read),
    (labelme.offers, labelme.read),
]
_FILE_FORMATS = {".yaml": yolo.read_yaml, ".yml": yolo.read_yaml, ".json": coco.read_json}
_AS_LABELLED = ClassChoice()


@dataclass(frozen=True)
class Splits:
    train: Dataset
    val: Dataset
    held_out: bool = False  # the set has no validation split, so `val` was taken from its training photos


def open_splits(path: Path | str, choice: ClassChoice = _AS_LABELLED) -> Splits:
    """For training. A test split is never touched."""
    listing = read_listing(path)
    val = [entry for entry in listing.entries if entry.split == "val"]
    train = [entry for entry in listing.entries if entry.split == "train"]
    train = train or [entry for entry in listing.entries if entry.split is None]
    if not train and len({entry.split for entry in listing.entries}) == 1:
        train, val = listing.entries, []
    checked = {entry.photo for entry in val}
    if held_out := checked <= {entry.photo for entry in train} and len(checked) in (0, len(train)):
        train, val = _hold_out(train)
    else:
        train = [entry for entry in train if entry.photo not in checked]
    if not train:
        raise InputError(f"{path} has too few training photos; it needs one to learn from and one to check on")
    return Splits(_dataset(path, listing, train, choice), _dataset(path, listing, val, choice), held_out)


def open_dataset(path: Path | str, choice: ClassChoice = _AS_LABELLED, split: str | None = None) -> Dataset:
    """For scoring: the named split or "all"; by default the validation split, else the test split, else all."""
    return select(path, read_listing(path), choice, split)


def select(path: Path | str, listing: Listing, choice: ClassChoice, split: str | None) -> Dataset:
    present = sorted({entry.split for entry in listing.entries if entry.split})
    if split is None:
        split = next((name for name in ("val", "test") if name in present), "all")
    elif split != "all" and split_named([split]) not in present:
        raise InputError(f"{path} has no split {split!r}; {suggest(split, [*present, 'all'])}")
    entries = {entry.photo: entry for entry in listing.entries if split_named([split]) in (None, entry.split)}
    return _dataset(path, listing, list(entries.values()), choice)


def read_listing(path: Path | str) -> Listing:
    """A file is read as what it names, and a folder by its richest labels. Every label is checked."""
    path, faults = Path(path), Faults()
    if os.path.isdir(path) and cropandweed.is_variant(whole := Path(os.path.abspath(path))):
        listing = cropandweed.read_variant(whole, faults)
    elif os.path.isdir(path):
        listing = _read_folder(path, faults)
    elif not os.path.exists(path):
        raise InputError(f"{path} does not exist; check the path")
    elif path.suffix.lower() in _FILE_FORMATS:
        listing = _FILE_FORMATS[path.suffix.lower()](path, faults)
    else:
        raise InputError(f"{path} is not a data set; give its folder, its data.yaml or its COCO .json")
    faults.raise_any()
    if not listing.entries:
        raise InputError(f"{path} lists no photos; check that it is the right file")
    return listing


def _read_folder(path: Path, faults: Faults) -> Listing:
    tree, richest, chosen = Tree(path), Richness.NONE, None
    for offers, read in _FOLDER_FORMATS:
        if richest < Richness.OUTLINES and (richness := offers(tree)) > richest:
            richest, chosen = richness, read
    if chosen is None:
        raise InputError(f"{path} holds no labelled photos{why_unpaired(tree)}")
    return chosen(tree, faults)


def _hold_out(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Runs of neighbours, since frames next to each other in a video are near copies that would flatter the score."""
    count = max(1, round(len(entries) * HELD_OUT_SHARE))
    runs = min(_HELD_OUT_RUNS, count)
    held: set[int] = set()
    for run in range(1, runs + 1):
        end = len(entries) * run // runs
        held.update(range(end - (count * run // runs - count * (run - 1) // runs), end))
    return [entry for at, entry in enumerate(entries) if at not in held], [entries[at] for at in sorted(held)]


def _dataset(path: Path | str, listing: Listing, entries: list[Entry], choice: ClassChoice) -> Dataset:
    with place(path):
        classes, roles, codes = choose(listing, choice)
    boxed = [entry for entry in listing.entries if not entry.source.has_masks]
    has_masks, described = not boxed, listing.format
    sources = (entry.source for entry in listing.entries if isinstance(entry.source, Shapes))
    if boxed and any(shape.has_mask for shapes in sources for shape in shapes.shapes):
        described += f", as boxes only, because a label of {boxed[0].photo.name} has no outline"

    def source(entry: Entry) -> Source:
        return BoxesOnly(entry.source) if not has_masks and isinstance(entry.source, Shapes) else entry.source

    samples = tuple(Sample(entry.photo, entry.size, source(entry), codes, entry.subset) for entry in entries)
    return Dataset(classes, roles, samples, has_masks, described)
