"""The taps, and the file that holds them."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from edgeweed.core.errors import InputError, first_line, suggest
from edgeweed.core.inputs import read_input
from edgeweed.core.settings import Settings, validate
from edgeweed.core.vision.roles import class_key, plain_role
from edgeweed.datasets.mask_writer import UNSURE

TAPS_VERSION = 1
MAX_TAPS, MAX_CLASSES, MAX_NAME = 20_000, 24, 40
_MAX_FILE_BYTES = 16 << 20

TapRole = Literal["crop", "weed", "soil"]


class Tap(Settings):
    """In the pixels of the upright photo at its full size. A stroke of the brush is a line of taps with a radius."""

    photo: str = Field(min_length=1, max_length=1000)
    x_px: float = Field(ge=0)
    y_px: float = Field(ge=0)
    name: str = Field(alias="class")
    radius_px: float = Field(0, ge=0, le=10_000)

    def as_json(self) -> dict[str, Any]:
        values = self.model_dump(by_alias=True, exclude_defaults=True)
        return {key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in values.items()}


class Taps(Settings):
    version: int = TAPS_VERSION
    classes: dict[str, TapRole] = Field(default={"crop": "crop", "weed": "weed", "soil": "soil"})
    taps: list[Tap] = Field(default_factory=list)

    @model_validator(mode="after")
    def _names_are_sound(self) -> "Taps":
        keys = [class_key(name) for name in self.classes]
        for name, role in self.classes.items():
            if not 0 < len(name) <= MAX_NAME or name != name.strip() or "," in name or not name.isprintable():
                raise ValueError(f"{name[:80]!r} cannot name a class; use 1 to {MAX_NAME} letters, with no comma")
            if keys.count(class_key(name)) > 1 or class_key(name) == UNSURE:
                raise ValueError(f"the name {name!r} is taken; choose another")
            if plain_role(name) not in (None, role):
                raise ValueError(f"a class named {name!r} cannot be {role}; choose another name")
        for tap in self.taps:
            if tap.name not in self.classes:
                raise ValueError(f"a tap has the class {tap.name[:80]!r}, with no role; {suggest(tap.name, keys)}")
        return self

    def role(self, tap: Tap) -> TapRole:
        return self.classes[tap.name]

    def count(self, role: TapRole) -> int:
        """The brush is not counted."""
        return sum(self.role(tap) == role and not tap.radius_px for tap in self.taps)

    def photos(self) -> list[str]:
        return list(dict.fromkeys(tap.photo for tap in self.taps))

    def on(self, photos: Iterable[str]) -> "Taps":
        wanted = set(photos)
        return self.model_copy(update={"taps": [tap for tap in self.taps if tap.photo in wanted]})

    def changed(self, classes: Mapping[str, Any], add: Iterable[Tap], remove: Iterable[Tap]) -> "Taps":
        """A change that is made twice has the effect of one, so a page may send it again when no answer comes."""
        if taken := [name for name, role in classes.items() if self.classes.get(name) not in (None, role)]:
            raise InputError(f"{taken[0]!r} is a {self.classes[taken[0]]} already; choose another name")
        removed = set(remove)
        taps = dict.fromkeys([*(tap for tap in self.taps if tap not in removed), *add])
        return _checked({"classes": self.classes | dict(classes), "taps": list(taps)})

    def as_json(self) -> dict[str, Any]:
        return {"version": self.version, "classes": self.classes, "taps": [tap.as_json() for tap in self.taps]}

    def as_bytes(self) -> bytes:
        return json.dumps(self.as_json()).encode()


def parse_taps(listed: object, origin: str = "") -> list[Tap]:
    prefix = f"{origin}: " if origin else ""
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise InputError(f'{prefix}taps must be a list of {{"photo": "a.jpg", "x_px": 9, "y_px": 9, "class": "weed"}}')
    return [validate(Tap, each, f"{prefix}tap {number}") for number, each in enumerate(listed, 1)]


def read_taps(path: Path) -> Taps:
    try:
        values = json.loads(read_input(path, "a file of taps", _MAX_FILE_BYTES, "give fewer taps"))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}; check the path") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({first_line(error)}); give a taps.json as the page saves it") from None
    if not isinstance(values, dict) or not {"version", "classes", "taps"} <= values.keys():
        raise InputError(f"{path} is not a file of taps; it needs version, classes and taps")
    if values["version"] != TAPS_VERSION:
        raise InputError(f"{path} has version {str(values['version'])[:20]}, not {TAPS_VERSION}; upgrade edgeweed")
    return _checked(values | {"taps": parse_taps(values["taps"], str(path))}, str(path))


def _checked(values: dict[str, Any], origin: str = "") -> Taps:
    for key, most in (("classes", MAX_CLASSES), ("taps", MAX_TAPS)):
        if isinstance(values[key], dict | list) and len(values[key]) > most:
            raise InputError((f"{origin}: " if origin else "") + f"that is over the limit of {most} {key}; use fewer")
    return validate(Taps, values, origin)
