"""Sort a sighting's classes into what one tool treats and what it spares."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeweed.config.tool import CROP, WEED, ToolSettings
from edgeweed.config.tool_checks import classes_named
from edgeweed.control.inputs import Equipment
from edgeweed.core.vision.plants import Detection, Plants
from edgeweed.core.vision.roles import class_key


class _Group(NamedTuple):
    weed: bool  # it has that whole role
    crop: bool
    classes: tuple[str, ...]  # that it names one by one, as the model spells them

    @classmethod
    def of(cls, names: tuple[str, ...], equipment: Equipment) -> "_Group":
        keys = set(map(class_key, names))
        return cls(WEED in keys, CROP in keys, classes_named(sorted(keys - {WEED, CROP}), equipment.roles))

    def names(self, equipment: Equipment) -> tuple[str, ...]:
        return tuple(dict.fromkeys(equipment.treated * self.weed + equipment.protected * self.crop + self.classes))

    def raster(self, plants: Plants) -> np.ndarray:
        rasters = [plants.weed] * self.weed + [plants.crop] * self.crop
        rasters += [plants.by_class[name] for name in self.classes]
        return rasters[0] if len(rasters) == 1 else np.logical_or.reduce(rasters or [np.zeros_like(plants.weed)])

    def has(self, found: Detection) -> bool:
        return found.name in self.classes or {WEED: self.weed, CROP: self.crop}.get(found.role, False)


class ClassGroups:
    def __init__(self, tool: ToolSettings, equipment: Equipment) -> None:
        self._treat, self._spare = _Group.of(tool.treat, equipment), _Group.of(tool.spare, equipment)
        self.spared = self._spare.names(equipment)
        self.treated = tuple(name for name in self._treat.names(equipment) if name not in self.spared)
        self.spares_crop = self._spare.crop or any(equipment.roles[name] == CROP for name in self._spare.classes)
        # A point tool's targets name their class, so it needs each class that it treats.
        self._kept = classes_named(tool.treat, equipment.roles) if tool.kind == "point" else ()
        self.rasters_needed = {*self._treat.classes, *self._spare.classes, *self._kept}  # of `Plants.by_class`
        self._is_usual = (self._treat, self._spare, tool.kind != "point") == ((1, 0, ()), (0, 1, ()), True)

    def select(self, plants: Plants) -> Plants:
        """The sighting, with what the tool treats as its weed and what the tool spares as its crop."""
        if self._is_usual:
            return plants
        if not plants.by_class.keys() >= {*self._treat.classes, *self._spare.classes}:
            nothing = np.zeros_like(plants.weed)  # a class that was not looked for may be anywhere
            return replace(plants, weed=nothing, crop=nothing, seen=nothing, detections=(), by_class={})
        treated, spared = self._treat.raster(plants), self._spare.raster(plants)
        found = [(each, self._spare.has(each)) for each in plants.detections]
        return replace(
            plants,
            weed=treated if plants.seen is None else treated & plants.seen,
            crop=spared,
            detections=tuple(
                replace(each, role="crop" if is_spared else "weed")
                for each, is_spared in found
                if is_spared or self._treat.has(each)
            ),
            by_class={name: plants.by_class[name] for name in self._kept if name in plants.by_class},
        )
