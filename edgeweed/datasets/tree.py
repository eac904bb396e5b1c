"""The files of a data set's folder, and what their places say: which are photos, their split and their subset."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path

from edgeweed.cameras.files import counting_order, is_photo
from edgeweed.core.errors import InputError, first_line
from edgeweed.datasets import layout
from edgeweed.datasets.layout import folder_split, folder_word, is_part_of_set, one_spelling, split_named
from edgeweed.datasets.reading import numbered_lines

MAX_FILES = 2_000_000
_LEVELS_ABOVE = 3  # how far above the given folder a file of class names is looked for


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.abspath(root))
        self._listed: dict[Path, tuple[list[Path], list[Path]]] = {}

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
        folders = (folder for folder, _ in groupby(self.files, lambda path: path.parent))
        return [photo for folder in folders if self._may_hold_photos(folder) for photo in self.photos_in(folder)]

    def _may_hold_photos(self, folder: Path) -> bool:
        while folder != self.root:
            word = folder_word(folder.name)
            if word in layout.NEVER_PHOTO_FOLDERS or (
                word in layout.BESIDE_PHOTO_FOLDERS and self.has_photo_folder(folder.parent)
            ):
                return False
            folder = folder.parent
        return True

    def has_photo_folder(self, folder: Path) -> bool:
        return any(layout.is_photo_folder(inner.name) for inner in self.listing(folder)[0])

    def photos_in(self, folder: Path) -> list[Path]:
        """Its pictures, but not a mask such as a_mask.png that lies beside its photo."""
        pictures = [path for path in self.listing(folder)[1] if is_photo(path)]
        marked = set(filter(layout.is_marked_mask, pictures))
        if not marked:
            return pictures
        keys = {key for path in pictures if path not in marked for key in layout.photo_keys(path)}
        return [path for path in pictures if path not in marked or layout.label_key(path) not in keys]

    def folders_to(self, path: Path) -> tuple[str, ...]:
        depth = len(self.root.parts)
        return path.parts[depth:-1] if path.parts[:depth] == self.root.parts else ()

    def split(self, path: Path) -> str | None:
        by_folder = next(filter(None, map(folder_split, self.folders_to(path))), None)
        return self._image_sets.get(self.stem(path)) or by_folder

    @cached_property
    def _image_sets(self) -> dict[str, str]:
        """Pascal VOC lists the photos of each split."""
        folders = [self.root / "ImageSets" / name for name in ("Segmentation", "Main")]
        return {
            one_spelling(line): split
            for path in (path for folder in folders if folder.is_dir() for path in self.listing(folder)[1])
            if (split := split_named([path.stem]))
            for _, line in numbered_lines(path)
        }

    def subset(self, photo: Path) -> str:
        return "/".join(name for name in self.folders_to(photo) if not is_part_of_set(name))

    def order(self, path: Path) -> tuple[str, str]:
        return counting_order(str(path))

    def stem(self, path: Path) -> str:
        return one_spelling(path.stem)

    def by_stem(self, folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
        return {self.stem(path): path for path in self.listing(folder)[1] if path.suffix.lower() in suffixes}

    def photos_named(self, name: str) -> list[Path]:
        return self._by_name.get(one_spelling(name).casefold(), [])

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for photo in self.photos:
            found[one_spelling(photo.name).casefold()].append(photo)
        return found

    def describing(self, folders: Sequence[Path], wanted: Callable[[Path], bool]) -> list[Path]:
        """The wanted files that speak for what is in `folders`: those in them or on the way up, the root's first.

        Where there is none, one anywhere in the set will do.
        """
        homes = self._way_up(self.root, wanted)
        for folder in folders:
            if folder.is_relative_to(self.root):
                homes += [home for home in (folder, *folder.parents) if home.is_relative_to(self.root)]
            else:
                homes += self._way_up(folder, wanted)
        found = [path for home in dict.fromkeys(homes) for path in self.listing(home)[1] if wanted(path)]
        described = {self._inner_set(path.parent) for path in found}
        if found and None not in described:
            inner_sets = (self._inner_set(folder) for folder in folders)
            if inner := next((name for name in inner_sets if name and name not in described), None):
                raise InputError(
                    f"{found[0]} names the classes of its own folder, but nothing names those of {self.root / inner}; "
                    f"if they are the same, move the file to {self.root}"
                )
        return found or list(filter(wanted, self.files))

    def _inner_set(self, folder: Path) -> str | None:
        """The root's folder that this one is in, if the user named it, as where several sets were gathered."""
        names = folder.relative_to(self.root).parts if folder.is_relative_to(self.root) else ()
        return names[0] if names and not layout.is_usual_folder(names[0]) else None

    def _way_up(self, folder: Path, wanted: Callable[[Path], bool]) -> list[Path]:
        """A folder, and those above it for as long as it is only a part of a set."""
        way = [folder]
        for above in folder.parents[:_LEVELS_ABOVE]:
            is_subset = is_part_of_set(above.name) and not any(map(wanted, self.listing(way[-1])[1]))
            if not is_subset and not is_part_of_set(way[-1].name):
                break
            way.append(above)
        return way
