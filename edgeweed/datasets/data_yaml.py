"""YOLO's `data.yaml`: its class names, and where its paths lead once the set has been moved or copied."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from edgeweed.cameras.files import is_photo
from edgeweed.core.errors import InputError, first_line
from edgeweed.datasets.layout import folder_split, is_photo_folder
from edgeweed.datasets.reading import read_bytes, read_text, repeated_key

USUAL_STEMS = ("data", "dataset")
_NAMES_KEY = re.compile(rb"""(?:^|^\xef\xbb\xbf|[\r{,]) *["']?names["']? *:""", re.MULTILINE)
_OUTSIDE = re.compile(r"/|\.\./|[A-Za-z]:/")
_SPLIT_DEPTH = 3  # as in val/images/a.jpg


def is_data_yaml(path: Path) -> bool:
    """It may have any name, and lie among YAML files of other kinds."""
    return path.name.lower().endswith((".yaml", ".yml")) and (
        path.stem.lower() in USUAL_STEMS or (path.is_file() and _NAMES_KEY.search(read_bytes(path)) is not None)
    )


def load(path: Path) -> dict[str, Any]:
    class Loader(yaml.BaseLoader):  # every value stays text, so a class may be named "no"
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            seen = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise repeated_key(path, key.start_mark.line + 1, key.value)
                seen.add(key.value)
            return super().construct_mapping(node, deep)

    try:
        values = yaml.load(read_text(path), Loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{place}: {getattr(error, 'problem', None) or first_line(error)}; mend the YAML") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a YOLO data file; it needs train:, val: and names:")
    return values


def read_names(path: Path) -> tuple[str, ...]:
    values = load(path)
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


def locate(home: Path, start: str, written: str, spoken_for: Collection[Path] = ()) -> Path | None:
    """What `written` names, counted from `start`, for a set in `home`.

    A copied set still names the place that it came from. If that place is gone, the set's own files are meant. If
    both are there, nothing tells which. A path in `spoken_for` has a line of its own, so this line does not mean it.
    """
    start, written = (os.path.expanduser(text.replace("\\", "/")) for text in (start, written))
    if written.startswith("../") and folder_split(written.split("/")[1]):
        # Roboflow writes ../train/images for a folder beside the file.
        shorter = written.removeprefix("../")
        if any(os.path.exists(folder / shorter) for folder in (home / start, home)):
            written = shorter
    named = Path(os.path.abspath(home / start / written))
    if named.is_relative_to(home) and os.path.exists(named):
        return named
    is_there = os.path.exists(named)
    places = _same_in_copy(home, named) if is_there else _same_once_moved(home, start, written)
    unclaimed = (place for place in places if not any(path.is_relative_to(place) for path in spoken_for))
    own = next(filter(os.path.exists, unclaimed), None)
    if not is_there:
        from_home = Path(os.path.abspath(home / written))
        return own or (from_home if os.path.exists(from_home) else None)
    if own and not own.samefile(named):
        raise InputError(
            f"it leads out of the set to {named}, though the set has its own {own}; to use that, write "
            f"'{own.relative_to(home)}' and remove any path: line, or else move this file out of the set"
        )
    return own or named


def _same_in_copy(home: Path, named: Path) -> list[Path]:
    """Where `named` would be, were the set a copy of the one that holds it."""
    places = _ends(home, named.parts, 1)
    with suppress(OSError):
        inside = (path for path in named.iterdir() if is_photo(path) or is_photo_folder(path.name))
        if any(os.path.exists(home / path.name) for path in inside):
            places.append(home)
    return places


def _same_once_moved(home: Path, start: str, written: str) -> list[Path]:
    """Where a path that leads nowhere may be now. It keeps its split, so that val/images never becomes images."""
    parts, written_parts = PurePosixPath(start, written).parts, PurePosixPath(written).parts
    # Darknet and CVAT count from a folder named data, and other tools from above the set.
    if not _OUTSIDE.match(written) and not {"data", home.name}.intersection(written_parts[:-1]):
        return _ends(home, parts, len(written_parts))
    with_split = [length for length, name in enumerate(parts[::-1][:_SPLIT_DEPTH], 1) if folder_split(name)]
    return _ends(home, parts, min(with_split, default=1))


def _ends(home: Path, parts: tuple[str, ...], shortest: int) -> list[Path]:
    """The ends of a path from elsewhere, longest first, as places in the set."""
    ends = [PurePosixPath(*parts[first:]) for first in range(len(parts) - shortest + 1)]
    return [home / end for end in ends if not end.is_absolute() and ".." not in end.parts]
