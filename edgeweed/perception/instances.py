"""A photo's plants, one by one, and the ground that they cover, whatever the kind of model."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from edgeweed.core.vision.plants import CellRule, Detection, Plants, Role, resize_mask
from edgeweed.perception.findings import ClassMap, Instances
from edgeweed.perception.perceiver import Perceiver

_LEAST_SHARE = 1 / 10_000  # of the photo; a smaller speck is no plant
_MOST_REGIONS = 5000


@dataclass(frozen=True)
class PhotoPlants:
    plants: Plants  # as a robot would act on them, with a detection for each plant
    leaves: Plants  # the same, with boxes cut down to the vegetation inside them
    has_boxes: bool

    def cover(self) -> dict[str, Any]:
        """As JSON gives it. Cover is a share of the part that was seen, and None if no part was."""
        leaves = self.leaves
        seen = np.ones_like(leaves.weed) if leaves.seen is None else leaves.seen

        def percent(raster: np.ndarray) -> float | None:
            return round(100 * float(raster[seen].mean()), 2) if seen.any() else None

        return {
            "weed_percent": percent(leaves.weed),
            "crop_percent": percent(leaves.crop),
            "cover_from": "green in boxes" if self.has_boxes else "masks",
            "seen_percent": round(100 * float(seen.mean()), 2),
            "doubt": leaves.doubt,
        }


def find_instances(see: Perceiver, image: np.ndarray) -> PhotoPlants:
    """Where there are only pixels, each connected region is a plant, with no score. Plants that touch are one."""
    survey = see.survey(image)
    plants, found = survey.plants(0.0), survey.findings
    layers, by_colour = list[tuple[str, Role, np.ndarray]](), see.settings.mode != "model"
    if isinstance(found, ClassMap):
        kinds = enumerate(zip(see.classes, see.roles, strict=True))
        layers += [(name, role, found.indices == index) for index, (name, role) in kinds if role != "soil"]
    detections = list(plants.detections)
    if by_colour:  # the model's own weeds, if it has any, decide nothing
        layers = [*(layer for layer in layers if layer[1] != "weed"), ("weed", "weed", plants.weed)]
        detections = [each for each in detections if each.role != "weed"]
    for name, role, raster in layers:
        height, width = raster.shape
        trusted = raster if plants.seen is None else raster & resize_mask(plants.seen, width, height)
        scale = np.array([plants.width / width, plants.height / height] * 2)
        detections += [Detection(name, role, None, tuple(box)) for box in (_boxes(trusted) * scale).tolist()]
    plants = replace(plants, detections=tuple(detections))

    # The indirect mode takes the crop's boxes even from a model that has masks.
    has_boxes = isinstance(found, Instances) and (by_colour or found.prototypes is None)
    return PhotoPlants(plants, _green_in_boxes(see, image, plants) if has_boxes else plants, has_boxes)


def describe(plants: Plants, grid: tuple[int, int], cells: CellRule = "area") -> dict[str, Any]:
    """As JSON gives it."""
    return {
        "width": plants.width,
        "height": plants.height,
        "weed_cells": np.argwhere(plants.weed_cells(*grid, cells)).tolist(),
        "detections": [
            {
                "class": d.name,
                "role": d.role,
                "score": d.score and round(d.score, 4),
                "box": [round(x, 2) for x in d.box],
                **({"stem": [round(x, 2) for x in d.stem]} if d.stem else {}),
            }
            for d in plants.detections
        ],
    }


def _green_in_boxes(see: Perceiver, image: np.ndarray, plants: Plants) -> Plants:
    """Where boxes overlap, the green is the weed's: its box is the smaller, so more of it is its own leaves."""
    from edgeweed.perception.colour import all_vegetation  # Numba is slow to load, and `detect` may not need it

    threshold = see.settings.exg_threshold
    green = all_vegetation(image, None if threshold == "otsu" else threshold, min_area_px=1)
    weed = plants.weed_mask & green if see.settings.mode == "model" else plants.weed_mask
    return replace(plants, weed=weed, crop=plants.crop_mask & green & ~weed, seen=plants.seen_mask)


def _boxes(raster: np.ndarray) -> np.ndarray:
    """The largest first."""
    stats = cv2.connectedComponentsWithStats(np.ascontiguousarray(raster).view(np.uint8), connectivity=8)[2][1:]
    stats = stats[stats[:, cv2.CC_STAT_AREA] >= _LEAST_SHARE * raster.size]
    stats = stats[np.argsort(-stats[:, cv2.CC_STAT_AREA])[:_MOST_REGIONS]]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
