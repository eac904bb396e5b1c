"""Which class each value of a mask stands for: `classes.toml`, or the two common defaults."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.plants import Role
from edgeweed.core.settings import Settings, validate
from edgeweed.datasets.dataset import MAX_CLASSES
from edgeweed.datasets.reading import read_text

LEGEND_FILE = "classes.toml"
LEGEND_VERSION = 1

Colour = tuple[int, int, int]  # red, green, blue; the index n is the grey (n, n, n)


@dataclass(frozen=True)
class Legend:
    names: tuple[str, ...]
    numbers: dict[Colour, int]  # into `names`
    roles: dict[str, Role]
    origin: str


DEFAULT_LEGEND = Legend(
    ("soil", "crop", "weed"),
    {(0, 0, 0): 0, (1, 1, 1): 1, (2, 2, 2): 2, (0, 255, 0): 1, (255, 0, 0): 2},
    {},
    "0 or black as soil, 1 or green as crop, 2 or red as weed",
)


class _LegendFile(Settings):
    version: int = LEGEND_VERSION
    soil: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies a default)
    crop: dict[str, Any] = {}  # noqa: RUF012
    weed: dict[str, Any] = {}  # noqa: RUF012
    ignore: dict[str, Any] = {}  # noqa: RUF012


def read_legend(path: Path) -> Legend:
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
            for value in values if isinstance(values, list) else [values]:
                if numbers.setdefault(_colour(value, f"{path}: {name}"), len(roles)) != len(roles):
                    raise InputError(f"{path}: {name} = {value!r} is another class's value too; give each its own")
            roles[name] = role
    if len(roles) > MAX_CLASSES:
        raise InputError(f"{path} has over {MAX_CLASSES} classes; give several values to one class")
    return Legend(tuple(roles), numbers, roles, f"classes from {path}")


def _colour(value: Any, place: str) -> Colour:
    if type(value) is int and 0 <= value <= 255:
        return value, value, value
    if isinstance(value, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        red, green, blue = bytes.fromhex(value[1:])
        return red, green, blue
    raise InputError(f'{place} = {value!r}: write an index from 0 to 255, or a colour such as "#ff0000"')
