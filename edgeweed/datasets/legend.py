"""Which class each value of a mask stands for: `classes.toml`, or the two common defaults."""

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
from edgeweed.core.vision.roles import plain_role
from edgeweed.datasets.dataset import MAX_CLASSES
from edgeweed.datasets.reading import numbered_lines, read_text
from edgeweed.datasets.tree import Tree
from edgeweed.datasets.yolo import find_names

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


DEFAULT_LEGEND = Legend(
    ("soil", "crop", "weed"),
    {(0, 0, 0): 0, (1, 1, 1): 1, (2, 2, 2): 2, (0, 255, 0): 1, (255, 0, 0): 2},
    {},
    "0 or black as soil, 1 or green as crop, 2 or red as weed",
)


class _LegendFile(Settings):
    version: int = LEGEND_VERSION
    soil: dict[str, Any] = Field(default_factory=dict)
    crop: dict[str, Any] = Field(default_factory=dict)
    weed: dict[str, Any] = Field(default_factory=dict)
    ignore: dict[str, Any] = Field(default_factory=dict)


def find_legend(tree: Tree) -> Legend:
    """The defaults hold only where no file of the set says anything else about its classes."""
    if path := tree.nearby(LEGEND_FILE):
        return _read_toml(path)
    if path := tree.nearby("labelmap.txt"):
        return _read_labelmap(path)
    named = [role for role in map(plain_role, find_names(tree) or ("crop", "weed")) if role != "soil"]
    if named != ["crop", "weed"] or tree.nearby("class_names.txt", "_classes.csv"):
        raise InputError(f"{tree.root} names classes of its own; give each one's mask value in {LEGEND_FILE}")
    return DEFAULT_LEGEND


def _read_labelmap(path: Path) -> Legend:
    """CVAT's lines of name:red,green,blue:parts:actions."""
    names: list[str] = []
    numbers: dict[Colour, int] = {}
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        match = re.fullmatch(r"(.+):(\d{1,3}), *(\d{1,3}), *(\d{1,3}):[^:]*:[^:]*", line)
        if not match or (colour := (int(match[2]), int(match[3]), int(match[4]))) in numbers or max(colour) > 255:
            raise InputError(f"{path}, line {number}: write name:red,green,blue:: with a colour of its own")
        numbers[colour] = len(names)
        names.append(match[1].strip())
    return _checked(path, tuple(names), numbers, {})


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
            if name in roles:
                raise InputError(f"{path}: {name} is in two tables; keep it in one")
            listed = values if isinstance(values, list) else [values]
            colours = [_colour(value, f"{path}: {name}") for value in listed]
            if len(set(colours)) < len(colours):
                raise InputError(f'{path}: {name} = {values} is a list of indices; write a colour such as "#ff0000"')
            for value, colour in zip(listed, colours, strict=True):
                if numbers.setdefault(colour, len(roles)) != len(roles):
                    raise InputError(f"{path}: {name} = {value!r} is another class's value too; give each its own")
            roles[name] = role
    return _checked(path, tuple(roles), numbers, roles)


def _checked(path: Path, names: tuple[str, ...], numbers: dict[Colour, int], roles: dict[str, Role]) -> Legend:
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
