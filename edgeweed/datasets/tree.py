"""The files of a data set's folder, and what their places say: split, subset, and which label is whose."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from edgeweed.cameras.files import PHOTO_SUFFIXES, counting_order, is_photo
from edgeweed.core.errors import InputError, first_line
from edgeweed.datasets.reading import numbered_lines

log = logging.getLogger(__name__)

MAX_FILES = 2_000_000
MASK_FOLDERS = ("masks", "mask", "segmentationclass", "semantics", "annotations", "labels")
_PHOTO_FOLDERS = ("images", "image", "imgs", "img", "jpegimages", "photos", "rgb")
_NOT_PHOTO_FOLDERS = (*MASK_FOLDERS, "labelids", "segmentationobject", "__macosx")
_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?\d*", re.IGNORECASE)
_LEVELS_ABOVE = 3  # how far above the given folder a file of class names is looked for


def split_named(words: Iterable[str]) -> str | None:
    """Train, val or test, by the first word that is a spelling of one."""
    return next((match[1].lower() for word in words if (match := _SPLIT.fullmatch(word))), None)


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.abspath(root))
        self._listed: dict[Path, tuple[list[Path], list[Path]]] = {}
        self._labels: dict[tuple[Path, Sequence[str], Sequence[str]], dict[str, Path]] = {}

    def listing(self, folder: Path) -> tuple[list[Path], list[Path]]:
        """Its folders and its files, without hidden ones, in counting order."""
        if folder not in self._listed:
            try:
                with os.scandir(folder) as scan:
                    found = [(item.name, item.is_dir()) for item in scan if not item.name.startswith(".")]
            except OSError as error:
                raise InputError(f"cannot list {folder}: {first_line(error)}; check the path") from None
            found.sort(key=lambda item: counting_order(item[0]))
            self._listed[folder] = (
                [folder / name for name, is_folder in found if is_folder],
                [folder / name for name, is_folder in found if not is_folder],
            )
        return self._listed[folder]

    @cached_property
    def files(self) -> list[Path]:
        files: list[Path] = []
        waiting: list[tuple[Path, tuple[Path, ...]]] = [(self.root, ())]
        while waiting:
            folder, above = waiting.pop()
            if (real := folder.resolve()) in above:  # a link back up
                continue
            folders, here = self.listing(folder)
            files += here
            waiting += [(inner, (*above, real)) for inner in reversed(folders)]
            if len(files) > MAX_FILES:
                raise InputError(f"{self.root} holds over {MAX_FILES:,} files; give the data set's own folder")
        return files

    @cached_property
    def photos(self) -> list[Path]:
        return [
            path
            for path in self.files
            if is_photo(path) and not any(name.lower() in _NOT_PHOTO_FOLDERS for name in self.folders_to(path))
        ]

    def folders_to(self, path: Path) -> tuple[str, ...]:
        depth = len(self.root.parts)
        return path.parts[depth:-1] if path.parts[:depth] == self.root.parts else ()

    def split(self, path: Path) -> str | None:
        return self._image_sets.get(self.stem(path)) or split_named(self.folders_to(path))

    @cached_property
    def _image_sets(self) -> dict[str, str]:
        """Pascal VOC lists the photos of each split."""
        folders = [self.root / "ImageSets" / name for name in ("Segmentation", "Main")]
        return {
            _one_spelling(line): split
            for path in (path for folder in folders if folder.is_dir() for path in self.listing(folder)[1])
            if (split := split_named([path.stem]))
            for _, line in numbered_lines(path)
        }

    def subset(self, photo: Path) -> str:
        names = self.folders_to(photo)
        return "/".join(name for name in names if name.lower() not in _PHOTO_FOLDERS and not split_named([name]))

    def order(self, path: Path) -> tuple[str, str]:
        return counting_order(str(path))

    def stem(self, path: Path) -> str:
        return _one_spelling(path.stem)

    def by_stem(self, folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
        return {self.stem(path): path for path in self.listing(folder)[1] if path.suffix.lower() in suffixes}

    def photos_named(self, name: str) -> list[Path]:
        return self._by_name.get(_one_spelling(name).casefold(), [])

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for photo in self.photos:
            found[_one_spelling(photo.name).casefold()].append(photo)
        return found

    def label(self, photo: Path, folders: Sequence[str], suffixes: Sequence[str]) -> Path | None:
        """The file with the photo's stem: where `images` in its path is one of `folders`, or else beside it."""
        key = photo.parent, folders, suffixes
        if key not in self._labels:
            found = {} if PHOTO_SUFFIXES.intersection(suffixes) else self.by_stem(photo.parent, suffixes)
            if images := _images_folder(photo):
                beside = {folder.name.lower(): folder for folder in self.listing(images.parent)[0]}
                for name in reversed(folders):
                    if name in beside and (mirror := beside[name] / photo.parent.relative_to(images)).is_dir():
                        found |= self.by_stem(mirror, suffixes)
            self._labels[key] = found
        return self._labels[key].get(self.stem(photo))

    def labelled_photos(self, folders: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
        """A photo with no label file shows no plants only if others near it have one. Else nobody labelled it."""

        def group(photo: Path) -> tuple[Path, str | None]:
            images = _images_folder(photo)
            return images if images and images.is_relative_to(self.root) else photo.parent, self.split(photo)

        labelled = {group(photo) for photo in self.photos if self.label(photo, folders, suffixes)}
        for folder in sorted({photo.parent for photo in self.photos if group(photo) not in labelled}):
            log.warning("the photos in %s have no labels, and are left out", folder)
        return [photo for photo in self.photos if group(photo) in labelled]

    def warn_of_orphans(self, folders: Sequence[str], suffixes: Sequence[str]) -> None:
        """A label file with a wrong name leaves its photo looking like bare soil."""
        for (folder, *kind), labels in self._labels.items():
            stems = {self.stem(path) for path in self.listing(folder)[1] if is_photo(path)}
            orphans = [path for stem, path in labels.items() if stem not in stems and path.parent != folder]
            orphans = [path for path in orphans if path.stem != "classes"]
            if orphans and kind == [folders, suffixes]:
                log.warning("label files that match no photo are left out: %d, such as %s", len(orphans), orphans[0])

    def nearby(self, *names: str) -> Path | None:
        """A file that describes the set: in its folder, else above it if this is only a part, else inside it."""
        folder = self.root
        for _ in range(_LEVELS_ABOVE + 1):
            if found := [path for path in self.listing(folder)[1] if path.name.lower() in names]:
                return found[0]
            if not any(
                split_named([name]) or name.lower() in _PHOTO_FOLDERS for name in (folder.name, folder.parent.name)
            ):
                break
            folder = folder.parent
        return next((path for path in self.files if path.name.lower() in names), None)


def _images_folder(photo: Path) -> Path | None:
    return next((folder for folder in photo.parents if folder.name.lower() in _PHOTO_FOLDERS), None)


def _one_spelling(name: str) -> str:
    """macOS and Linux spell the same accented name with different bytes."""
    return unicodedata.normalize("NFC", name)
