"""Which classes to protect and which to treat. Nothing is guessed: a role is stated, or there is none."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Protocol

from edgeweed.core.errors import InputError, suggest
from edgeweed.core.vision.plants import Role

# The whole name, or a prefix before a colon. "not weed" and "weed-free" state no role.
_PLAIN_NAME = re.compile(r"(crop|weed|soil|background)s?\s*(:.*)?", re.DOTALL)
_PLAIN_ROLES: dict[str, Role] = {"crop": "crop", "weed": "weed", "soil": "soil", "background": "soil"}


class RoleLists(Protocol):
    """The class names that a user gave for each role."""

    @property
    def crop(self) -> Sequence[str]: ...
    @property
    def weed(self) -> Sequence[str]: ...
    @property
    def soil(self) -> Sequence[str]: ...
    @property
    def ignore(self) -> Sequence[str]: ...


def class_key(name: str) -> str:
    """Names with the same key are the same class."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def split_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def plain_role(name: str) -> Role | None:
    plain = _PLAIN_NAME.fullmatch(class_key(name))
    return _PLAIN_ROLES[plain[1]] if plain else None


def stated_roles(classes: Sequence[str], lists: RoleLists, recorded: Mapping[str, Role]) -> dict[str, Role]:
    """From the user's lists, else as a file records them, else from a name that plainly states one.

    A class with no stated role is left out.
    """
    listed: dict[Role, Sequence[str]] = {
        "crop": lists.crop,
        "weed": lists.weed,
        "soil": lists.soil,
        "other": lists.ignore,
    }
    keys = {class_key(name) for name in classes}
    stated: dict[str, Role] = {}
    for role, names in listed.items():
        for name in names:
            if class_key(name) not in keys:
                raise InputError(f"it has no class {name!r}; {suggest(name, classes)}")
            if stated.setdefault(class_key(name), role) != role:
                raise InputError(f"the class {name!r} is listed for two roles; keep it in one list")
    for name, role in recorded.items():
        stated.setdefault(class_key(name), role)
    return {name: found for name in classes if (found := stated.get(class_key(name)) or plain_role(name))}
