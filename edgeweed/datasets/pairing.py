"""Which label file is whose."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edgeweed.core.errors import InputError
from edgeweed.datasets.layout import (
    MASKS,
    LabelKind,
    folder_split,
    folder_word,
    is_photo_folder,
    label_key,
    photo_keys,
)
from edgeweed.datasets.names import is_name_list
from edgeweed.datasets.reading import Faults, read_bytes
from edgeweed.datasets.tree import Tree

log = logging.getLogger(__name__)

_NESTING = 3  # as in annotations/dlp/colorCleaned


class Pairing:
    """Pairs photos with the label files of one format."""

    def __init__(self, tree: Tree, kind: LabelKind) -> None:
        self._tree, self._kind = tree, kind
        self._by_folder: dict[Path, dict[str, list[Path]]] = {}
        self._in_label_folders: set[Path] = set()

    def candidates(self, photo: Path) -> list[Path]:
        """Every file that is named and placed as this photo's labels."""
        folder = photo.parent
        if folder not in self._by_folder:
            self._by_folder[folder] = self._pair(folder)
        return self._by_folder[folder].get(self._tree.stem(photo), [])

    def label(self, photo: Path) -> Path | None:
        found = self.candidates(photo)
        for other in found[1:]:
            if read_bytes(other).split() != read_bytes(found[0]).split():
                raise InputError(f"{found[0]} and {other} both label {photo.name}, and differ; remove one")
        return found[0] if found else None

    def folders(self, photos: list[Path]) -> list[Path]:
        """Those that hold these photos and their labels."""
        return list(dict.fromkeys(path.parent for photo in photos for path in (photo, *self.candidates(photo))))

    def labelled_photos(self) -> list[Path]:
        """A photo with no label file shows no plants only if others near it have one. Else nobody labelled it."""
        tree = self._tree
        homes = {folder: _photo_folder(folder) for folder in {photo.parent for photo in tree.photos}}
        homes = {folder: home if home and home.is_relative_to(tree.root) else folder for folder, home in homes.items()}
        groups = {photo: (homes[photo.parent], tree.split(photo)) for photo in tree.photos}
        labelled = {group for photo, group in groups.items() if self.candidates(photo)}
        for folder in sorted({photo.parent for photo, group in groups.items() if group not in labelled}):
            log.warning("the photos in %s have no labels, and are left out", folder)
        return [photo for photo, group in groups.items() if group in labelled]

    def check(self, photos: list[Path], faults: Faults) -> None:
        """A file that two photos claim fits only one. One that no photo claims leaves its own looking like soil."""
        owners: dict[Path, Path] = {}
        for photo in photos:
            for path in self.candidates(photo):
                if (owner := owners.setdefault(path, photo)) != photo:
                    faults.add(f"{path} could label {owner} or {photo}; rename or remove one of the photos")
        with_labels = {photo.parent for photo in owners.values()}
        for folder in sorted({photo.parent for photo in photos} - with_labels) if self._kind is not MASKS else ():
            log.warning("no photo in %s has a label file, so they all count as bare soil", folder)
        claimed = {path for pairs in self._by_folder.values() for paths in pairs.values() for path in paths}
        if orphans := sorted(path for path in self._in_label_folders - claimed if not is_name_list(path)):
            log.warning("label files that match no photo are left out: %d, such as %s", len(orphans), orphans[0])

    def _pair(self, folder: Path) -> dict[str, list[Path]]:
        """The label files for each stem among a folder's photos."""
        files = [
            path for home in dict.fromkeys(self._label_folders(folder)) if home != folder for path in self._files(home)
        ]
        self._in_label_folders.update(files)
        photos, beside = self._tree.photos_in(folder), self._files(folder)
        files += sorted(set(beside).difference(photos)) if self._kind is MASKS else beside
        if not files:
            return {}
        # A file with a photo's very name is that photo's. Only the others are matched without their marks and case.
        by_stem = {self._tree.stem(photo): photo for photo in photos}
        pairs, by_key = defaultdict(list), defaultdict(list)
        for path in files:
            if (stem := self._tree.stem(path)) in by_stem:
                pairs[stem].append(path)
            else:
                by_key[label_key(path)].append(path)
        for stem, photo in by_stem.items() if by_key else ():
            pairs[stem] += [path for key in sorted(photo_keys(photo)) for path in by_key[key]]
        return pairs

    def _files(self, folder: Path) -> list[Path]:
        return [path for path in self._tree.listing(folder)[1] if path.suffix.lower() in self._kind.suffixes]

    def _label_folders(self, folder: Path) -> Iterator[Path]:
        """Those that mirror a folder of photos, as labels/train mirrors images/train, and those inside it."""
        tree, mirrored = self._tree, []
        if images := _photo_folder(folder):
            mirrored.append((images, folder.relative_to(images)))
            if is_photo_folder(images.parent.name):  # images/rgb
                mirrored += [(images.parent, folder.relative_to(part)) for part in (images, images.parent)]
        if tree.root in folder.parents and not tree.has_photo_folder(folder.parent):
            mirrored += [(folder, Path()), (folder, Path(folder.name))]  # photos in raw, or in train
        for images, inner in mirrored:
            for labels in self._named_for_labels(images.parent, folder_split(images.name), _NESTING):
                if labels != images and (labels / inner).is_dir():
                    yield labels / inner
        if not tree.has_photo_folder(folder):
            yield from self._named_for_labels(folder, None, 1)

    def _named_for_labels(self, parent: Path, split: str | None, depth: int) -> Iterator[Path]:
        for folder in self._tree.listing(parent)[0] if depth else ():
            if folder_word(folder.name) in self._kind.folders and folder_split(folder.name) in (split, None):
                yield folder
                yield from self._named_for_labels(folder, split, depth - 1)


def _photo_folder(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if is_photo_folder(above.name)), None)
