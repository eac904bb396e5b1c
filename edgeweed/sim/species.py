"""The classes of a field's plants, and their codes in a picture of labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.evaluation.truth import TruePlant

WEED, CROP = 1, 2  # the codes of the first species of each role; soil is 0
_MOST_OF_A_ROLE = 127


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

    def code(self, name: str, is_crop: bool) -> int:
        return CROP + 2 * self.crops.index(name) if is_crop else WEED + 2 * self.weeds.index(name)

    def masks(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Where there is weed, where there is crop, and where each species is that has a name of its own."""
        weeds = {name: labels == self.code(name, False) for name in self.weeds}
        crops = {name: labels == self.code(name, True) for name in self.crops}
        weed, crop = (sum(rest, first) for first, *rest in (weeds.values(), crops.values()))
        return weed, crop, {} if self == Species() else weeds | crops
