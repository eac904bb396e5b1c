"""The files that say which class each value of a mask stands for: `classes.toml`, and those of labelling tools."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import Field
from tomlkit.exceptions import TOMLKitError

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.settings import Settings, validate
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import class_key
from edgeweed.datasets.dataset import MAX_CLASSES
from edgeweed.datasets.names import is_labelme_list
from edgeweed.datasets.reading import numbered_lines, read_text, split_row

LEGEND_FILE = "classes.toml"
LEGEND_VERSION = 1

Colour = tuple[int, int, int]  # red, green, blue; the index n is the grey (n, n, n)


@dataclass(frozen=True)
class Legend:
    names: tuple[str, ...]
    numbers: dict[Colour, int]  # into `names`
    roles: dict[str, Role]
    origin: str
    mend: str = f"list it in {LEGEND_FILE}, or save the mask with no smoothing"  # for a value that it lacks


# These have no one form. They still show that the set has a scheme of its own, which the defaults may not fit.
_UNREAD_FILES = (
    *("classes.csv", "class_dict.csv", "classes.json", "id2label.json", "label_colors.txt"),
    "obj_class_to_machine_color.json",
)


class _LegendFile(Settings):
    version: int = LEGEND_VERSION
    soil: dict[str, Any] = Field(default_factory=dict)
    crop: dict[str, Any] = Field(default_factory=dict)
    weed: dict[str, Any] = Field(default_factory=dict)
    ignore: dict[str, Any] = Field(default_factory=dict)


def is_legend_file(path: Path) -> bool:
    return path.name.lower() in (LEGEND_FILE, "labelmap.txt", "_classes.csv", *_UNREAD_FILES) or is_labelme_list(path)


def read_legend(path: Path) -> Legend:
    name = path.name.lower()
    if name in _UNREAD_FILES:
        raise own_classes(path)
    readers = {LEGEND_FILE: _read_toml, "labelmap.txt": _read_labelmap, "_classes.csv": _read_csv}
    return readers.get(name, _read_labelme_list)(path)


def own_classes(path: Path) -> InputError:
    return InputError(f"{path} names classes of its own; give each one's mask value in {LEGEND_FILE}")


def _read_labelmap(path: Path) -> Legend:
    """CVAT's lines of name:red,green,blue:parts:actions."""
    named: dict[Colour, str] = {}
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        match = re.fullmatch(r"(.+):(\d{1,3}), *(\d{1,3}), *(\d{1,3}):[^:]*:[^:]*", line)
        if not match or (colour := (int(match[2]), int(match[3]), int(match[4]))) in named or max(colour) > 255:
            raise InputError(f"{path}, line {number}: write name:red,green,blue:: with a colour of its own")
        named[colour] = match[1].strip()
    return _from_names(path, named, {})


def _read_csv(path: Path) -> Legend:
    """Roboflow's rows of pixel value and class, below a header."""
    named: dict[Colour, str] = {}
    for number, line in numbered_lines(path):
        cells = split_row(line)
        if not any(cells) or cells[0].lower().startswith("pixel"):
            continue
        value = int(cells[0]) if re.fullmatch(r"\d{1,3}", cells[0]) else None
        if value is None or value > 255 or (value, value, value) in named or not any(cells[1:2]):
            raise InputError(f"{path}, line {number}: write a pixel value of its own and a class, such as 1, weed")
        named[value, value, value] = cells[1]
    return _from_names(path, named, {})


def _read_labelme_list(path: Path) -> Legend:
    """LabelMe's name for each value from 0, which is the background."""
    names = [line for _, line in numbered_lines(path) if line != "__ignore__"]
    if names[:1] != ["_background_"]:
        raise own_classes(path)
    named = {(value, value, value): name for value, name in enumerate(["background", *names[1:]])}
    return _from_names(path, named | {(255, 255, 255): "__ignore__"}, {"__ignore__": "other"})


def _from_names(path: Path, named: dict[Colour, str], roles: dict[str, Role]) -> Legend:
    return checked_legend(path, tuple(named.values()), {colour: at for at, colour in enumerate(named)}, roles)


def _read_toml(path: Path) -> Legend:
    try:
        file = validate(_LegendFile, tomlkit.parse(read_text(path)).unwrap(), str(path))
    except TOMLKitError as error:
        raise InputError(f"{path}: {first_line(error)}; mend the TOML") from None
    if file.version != LEGEND_VERSION:
        raise InputError(f"{path} has version {file.version}, and this edgeweed reads {LEGEND_VERSION}; upgrade it")
    tables: dict[Role, dict[str, Any]] = {"soil": file.soil, "crop": file.crop, "weed": file.weed, "other": file.ignore}
    roles: dict[str, Role] = {}
    numbers: dict[Colour, int] = {}
    for role, table in tables.items():
        for name, values in table.items():
            if class_key(name) in map(class_key, roles):
                raise InputError(f"{path}: {name} is named twice; keep it in one table")
            listed = values if isinstance(values, list) else [values]
            colours = [_colour(value, f"{path}: {name}") for value in listed]
            if len(set(colours)) < len(colours):
                raise InputError(f'{path}: {name} = {values} is a list of indices; write a colour such as "#ff0000"')
            for value, colour in zip(listed, colours, strict=True):
                if numbers.setdefault(colour, len(roles)) != len(roles):
                    raise InputError(f"{path}: {name} = {value!r} is another class's value too; give each its own")
            roles[name] = role
    return checked_legend(path, tuple(roles), numbers, roles)


def checked_legend(path: Path, names: tuple[str, ...], numbers: dict[Colour, int], roles: dict[str, Role]) -> Legend:
    if len(names) > MAX_CLASSES:
        raise InputError(f"{path} has over {MAX_CLASSES} classes; give several values to one class")
    return Legend(names, numbers, roles, f"classes from {path}")


def _colour(value: Any, place: str) -> Colour:
    if type(value) is int and 0 <= value <= 255:
        return value, value, value
    if isinstance(value, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        red, green, blue = bytes.fromhex(value[1:])
        return red, green, blue
    raise InputError(f'{place} = {value!r}: write an index from 0 to 255, or a colour such as "#ff0000"')
