"""From the classes that a set's files name to those that are learnt or scored."""

from dataclasses import dataclass

import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import class_key, stated_roles
from edgeweed.datasets.dataset import IGNORED, MAX_CLASSES, SOIL
from edgeweed.datasets.reading import Listing


@dataclass(frozen=True)
class ClassChoice:
    crop: tuple[str, ...] = ()
    weed: tuple[str, ...] = ()
    soil: tuple[str, ...] = ()  # these become background
    ignore: tuple[str, ...] = ()  # these are neither learnt nor scored
    merge: bool = False  # one class for each role: "crop" and "weed"
    keep: tuple[Role, ...] = ()  # only classes of these roles; the rest become background


def choose(listing: Listing, choice: ClassChoice) -> tuple[tuple[str, ...], dict[str, Role], np.ndarray]:
    """The classes, their stated roles, and the class map code of each of the listing's names."""
    roles = stated_roles(listing.names, choice, listing.roles)
    if (choice.merge or choice.keep) and (unstated := [name for name in listing.names if name not in roles]):
        raise InputError(f"no role is stated for {', '.join(unstated)}; name each with --crop, --weed or --ignore")

    def kept(name: str) -> bool:
        return roles.get(name) not in ("soil", "other") and (not choice.keep or roles[name] in choice.keep)

    spellings = {class_key(name): name for name in reversed(listing.names)}
    becomes = {
        name: roles[name] if choice.merge else spellings[class_key(name)] for name in filter(kept, listing.names)
    }
    classes = list(dict.fromkeys(sorted(becomes.values()) if choice.merge else becomes.values()))
    if not classes:
        raise InputError(f"no plant class is left of {', '.join(listing.names) or 'none'}; check the roles given")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"it has {len(classes)} classes, and {MAX_CLASSES} is the most; merge them by role")
    codes = [
        classes.index(becomes[name]) + 1 if name in becomes else IGNORED if roles[name] == "other" else SOIL
        for name in listing.names
    ]
    return tuple(classes), {new: roles[old] for old, new in becomes.items() if old in roles}, np.array(codes, np.uint8)
