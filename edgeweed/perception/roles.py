"""Which classes to protect and which to treat. Nothing is guessed: a class with no stated role is `other`."""

import re
import unicodedata
from dataclasses import dataclass

from edgeweed.core.errors import InputError, suggest
from edgeweed.core.manifest import Manifest
from edgeweed.core.plants import Role
from edgeweed.perception.settings import PerceptionSettings

# The whole name, or a prefix before a colon. "not weed" and "weed-free" state no role.
_PLAIN_NAME = re.compile(r"(crop|weed|soil|background)s?\s*(:.*)?", re.DOTALL)
_PLAIN_ROLES: dict[str, Role] = {"crop": "crop", "weed": "weed", "soil": "soil", "background": "soil"}


@dataclass(frozen=True)
class Roles:
    by_class: tuple[Role, ...]
    unstated: tuple[str, ...]  # the classes that have no role and are not listed under ignore


def assign_roles(manifest: Manifest, settings: PerceptionSettings) -> Roles:
    """From the settings, else from the manifest, else from a name that plainly states one."""
    classes = manifest.classes
    listed: dict[Role, tuple[str, ...]] = {
        "crop": settings.crop,
        "weed": settings.weed,
        "soil": settings.soil,
        "other": settings.ignore,
    }
    keys = [_key(name) for name in classes]
    stated: dict[str, Role] = {}
    for role, names in listed.items():
        for name in names:
            if _key(name) not in keys:
                raise InputError(f"it has no class {name!r}; {suggest(name, classes)}")
            if stated.setdefault(_key(name), role) != role:
                raise InputError(f"the class {name!r} is listed for two roles; keep it in one list")
    for name, role in manifest.roles.items():
        stated.setdefault(_key(name), role)
    for key in keys:
        if plain := _PLAIN_NAME.fullmatch(key):
            stated.setdefault(key, _PLAIN_ROLES[plain[1]])
    return Roles(
        tuple(stated.get(key, "other") for key in keys),
        tuple(name for name, key in zip(classes, keys, strict=True) if key not in stated),
    )


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
