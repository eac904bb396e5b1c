"""Which classes are scored, when a model and a data set name theirs differently."""

from dataclasses import dataclass

import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import class_key
from edgeweed.datasets.dataset import IGNORED, SOIL, Dataset
from edgeweed.perception.perceiver import Perceiver

_PLANTS = ("crop", "weed")


@dataclass(frozen=True, eq=False)
class Scored:
    """Tables that take either side to one set of codes: SOIL, scored class + 1, or IGNORED."""

    names: tuple[str, ...]
    from_model: np.ndarray  # by the model's class, and SOIL after the last
    from_data: np.ndarray  # by the data set's class map code


def data_roles(see: Perceiver, dataset: Dataset) -> dict[str, Role]:
    """A class takes the role that the model states for its name, where the data set states none."""
    stated = {
        class_key(name): role
        for name, role in zip(see.classes, see.roles, strict=True)
        if name not in see.unstated_classes
    }
    for name, role in dataset.roles.items():
        if stated.get(class_key(name), role) != role:
            theirs = stated[class_key(name)]
            raise InputError(f"{name} is {role} in the data but {theirs} in the model; name it with --crop or --weed")
    known = {class_key(name) for name in see.classes}
    if lost := [name for name in dataset.unstated if class_key(name) not in known]:
        raise InputError(
            f"no role is stated for the data's {', '.join(lost)}; name each with --crop, --weed or --ignore"
        )
    return {name: found for name in dataset.classes if (found := stated.get(class_key(name), dataset.roles.get(name)))}


def match_classes(see: Perceiver, dataset: Dataset, roles: dict[str, Role]) -> Scored:
    """By name if the model has all the data's names for a role, and otherwise as one class for the whole role.

    A role that the model has no class for is background, as weeds are to a crop detector.
    """
    model = {class_key(name): role for name, role in zip(see.classes, see.roles, strict=True)}
    pooled = {role for name, role in roles.items() if class_key(name) not in model and role in model.values()}
    becomes: dict[str, str] = {}
    for name in dataset.classes:
        if roles.get(name) in pooled:
            becomes[class_key(name)] = roles[name]
        elif class_key(name) in model and roles.get(name) not in ("soil", "other"):
            becomes[class_key(name)] = name
    for name, role in zip(see.classes, see.roles, strict=True):
        if role in _PLANTS:
            becomes.setdefault(class_key(name), role if role in pooled else name)
    if not any(class_key(name) in becomes for name in dataset.classes) and see.unstated_classes:
        names = ", ".join(see.unstated_classes)
        raise InputError(f"the model's {names} is not in the data; name each with --crop, --weed or --ignore")
    return _tables(see, dataset, roles, becomes)


def by_role(see: Perceiver, dataset: Dataset, roles: dict[str, Role]) -> Scored:
    """For the modes that find weed by its colour. `from_model` then has the codes of crop and weed."""
    green = see.settings.mode == "green"
    becomes = {class_key(name): "vegetation" if green else role for name, role in roles.items() if role in _PLANTS}
    names = ("vegetation",) if green else _PLANTS
    from_data = _tables(see, dataset, roles, becomes, names).from_data
    return Scored(names, np.array([1, len(names)], np.uint8), from_data)


def _tables(
    see: Perceiver, dataset: Dataset, roles: dict[str, Role], becomes: dict[str, str], names: tuple[str, ...] = ()
) -> Scored:
    names = names or tuple(dict.fromkeys(becomes.values()))
    if len(names) >= IGNORED:
        raise InputError(f"there are {len(names)} classes to score, and {IGNORED - 1} is the most")
    codes = {key: names.index(name) + 1 for key, name in becomes.items()}
    from_data = np.full(256, IGNORED, np.uint8)
    from_data[SOIL] = SOIL
    for code, name in enumerate(dataset.classes, 1):
        from_data[code] = IGNORED if roles.get(name) == "other" else codes.get(class_key(name), SOIL)
    from_model = np.array([*(codes.get(class_key(name), SOIL) for name in see.classes), SOIL], np.uint8)
    return Scored(names, from_model, from_data)
