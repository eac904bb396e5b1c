"""The lists that give YOLO's class numbers their names. A set may have several, and they must agree."""

import re
from pathlib import Path
from typing import Any

from edgeweed.core.errors import InputError
from edgeweed.core.vision.roles import class_key
from edgeweed.datasets import data_yaml
from edgeweed.datasets.reading import numbered_lines, read_json
from edgeweed.datasets.tree import Tree

LABEL_STUDIO_NAMES = "notes.json"
_TEXT_LISTS = ("classes.txt", "_classes.txt", "class_names.txt", "label_names.txt", "names.txt", "_darknet.labels")
_NO_NAME = re.compile(r"[/\\]|\.\w")  # a path or a decimal
_NUMBERED_NAME = re.compile(r"(\d{1,3})[\s:,=]+(.+)")


def is_name_list(path: Path) -> bool:
    name = path.name.lower()
    if name == "labels.txt":  # the name is also given to lists of files, and to a whole set's labels
        return not any(_NO_NAME.search(line) for _, line in numbered_lines(path))
    return name in (*_TEXT_LISTS, LABEL_STUDIO_NAMES) or name.endswith(".names") or data_yaml.is_data_yaml(path)


def is_labelme_list(path: Path) -> bool:
    """Such a list numbers the values of masks. It does not say whether YOLO's numbers count its background."""
    if not path.name.lower().endswith(".txt") or not is_name_list(path):
        return False
    return any(line in ("__ignore__", "_background_") for _, line in numbered_lines(path)[:1])


def find_names(tree: Tree, folders: list[Path], given: Path | None = None) -> tuple[str, ...]:
    """For the labels and photos in `folders`. A YAML file that the user has `given` replaces those beside it."""
    paths = tree.describing(folders, is_name_list)
    if given:
        paths = [given, *(path for path in paths if path.parent != given.parent or not data_yaml.is_data_yaml(path))]
    known: list[tuple[str, Path]] = []
    for path in sorted(paths, key=lambda path: not data_yaml.is_data_yaml(path)):
        # A list may stop short of another: LabelImg writes only the classes that it has met so far.
        for number, name in enumerate(_read(path)):
            if number == len(known):
                known.append((name, path))
            elif class_key(name) != class_key(known[number][0]):
                raise InputError(
                    f"class {number} is {known[number][0]!r} in {known[number][1]} but {name!r} in {path}; "
                    "correct or remove the one that is wrong"
                )
    return tuple(name for name, _ in known)


def _read(path: Path) -> tuple[str, ...]:
    if data_yaml.is_data_yaml(path):
        return data_yaml.read_names(path)
    if path.name.lower() == LABEL_STUDIO_NAMES:
        return _read_notes(path)
    if is_labelme_list(path):
        return ()
    lines = [line for _, line in numbered_lines(path)]
    matches = list(filter(None, map(_NUMBERED_NAME.fullmatch, lines)))
    if len(matches) == len(lines) and any(int(match[1]) == 0 for match in matches):
        return _in_number_order(path, [(int(match[1]), match[2]) for match in matches])
    return tuple(lines)


def _read_notes(path: Path) -> tuple[str, ...]:
    notes = read_json(path)
    categories = notes.get("categories") if isinstance(notes, dict) else None
    if not isinstance(categories, list):  # somebody's own notes
        return ()
    pairs = [(item.get("id"), item.get("name")) for item in categories if isinstance(item, dict)]
    if len(pairs) < len(categories) or not all(type(number) is int and isinstance(name, str) for number, name in pairs):
        raise InputError(f"{path}: each category needs a whole number as its id, and a name; mend or remove the file")
    return _in_number_order(path, pairs)


def _in_number_order(path: Path, pairs: list[tuple[Any, Any]]) -> tuple[str, ...]:
    for expected, (number, name) in enumerate(sorted(pairs)):
        if number != expected:
            raise InputError(f"{path}: {name!r} has the number {number}; number the classes from 0, each once")
    return tuple(name.strip() for _, name in sorted(pairs))
