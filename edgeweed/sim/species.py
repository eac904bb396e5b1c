"""The classes of a field's plants, and their codes in a picture of labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import class_key, plain_role
from edgeweed.evaluation.truth import TruePlant

WEED, CROP = 1, 2  # the codes of the first species of each role; soil is 0
_MOST_OF_A_ROLE = 127
_OTHER_WEED = "other weed"  # so that a tool for one class has something to leave


@dataclass(frozen=True)
class Species:
    """Weeds have the odd codes, and crops the even ones."""

    weeds: tuple[str, ...] = ("weed",)
    crops: tuple[str, ...] = ("crop",)

    def __post_init__(self) -> None:
        if max(len(self.weeds), len(self.crops)) > _MOST_OF_A_ROLE:
            raise InputError(f"the field would have over {_MOST_OF_A_ROLE} classes of one role; --ignore some")

    @staticmethod
    def of(plants: Iterable[TruePlant]) -> "Species":
        found = sorted({(plant.name, plant.is_crop) for plant in plants})
        return Species.named([name for name, crop in found if not crop], [name for name, crop in found if crop])

    @staticmethod
    def named(weeds: Iterable[str], crops: Iterable[str]) -> "Species":
        """A role with no names has one species, of the role's own name."""
        return Species(tuple(weeds) or Species.weeds, tuple(crops) or Species.crops)

    @property
    def roles(self) -> dict[str, Role]:
        return {**dict.fromkeys(self.weeds, "weed"), **dict.fromkeys(self.crops, "crop")}

    def code(self, name: str, is_crop: bool) -> int:
        return CROP + 2 * self.crops.index(name) if is_crop else WEED + 2 * self.weeds.index(name)

    def masks(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Where there is weed, where there is crop, and where each species is."""
        weeds = {name: labels == self.code(name, False) for name in self.weeds}
        crops = {name: labels == self.code(name, True) for name in self.crops}
        weed, crop = (sum(rest, first) for first, *rest in (weeds.values(), crops.values()))
        return weed, crop, weeds | crops


def named(plants: Iterable[TruePlant], names: Iterable[str]) -> list[TruePlant]:
    """Those of these classes or roles."""
    keys = set(map(class_key, names))
    return [plant for plant in plants if plant.role in keys or class_key(plant.name) in keys]


def classes_of_tools(config: Config) -> list[str]:
    """The classes that the tools treat or spare by name."""
    names = {class_key(name): name for tool in config.tools for name in (*tool.treat, *tool.spare)}
    return [name for key, name in names.items() if key not in ("weed", "crop")]


def species_for(config: Config, model_roles: Mapping[str, Role]) -> Species:
    """To draw for these tools. A class that has no stated role is a weed if a tool treats it, and otherwise crop."""
    if not (names := classes_of_tools(config)):
        return Species()
    stated = {
        **model_roles,
        **dict.fromkeys(config.perception.weed, "weed"),
        **dict.fromkeys(config.perception.crop, "crop"),
    }
    roles = {class_key(name): role for name, role in stated.items()}
    treated = {class_key(name) for tool in config.tools for name in tool.treat}
    weeds, crops = list[str](), list[str]()
    for name in names:
        role = roles.get(key := class_key(name)) or plain_role(name) or ("weed" if key in treated else "crop")
        (crops if role == "crop" else weeds).append(name)
    return Species.named([*weeds, _OTHER_WEED] if len(weeds) == 1 else weeds, crops)
