"""A photo's plants, one by one, whatever the kind of model."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from edgeweed.core.vision.plants import CellRule, Detection, Plants, Role
from edgeweed.perception.findings import ClassMap
from edgeweed.perception.perceiver import Perceiver

_LEAST_SHARE = 1 / 10_000  # of the photo; a smaller speck is no plant
_MOST_REGIONS = 5000


def find_instances(see: Perceiver, image: np.ndarray) -> Plants:
    """Where there are only pixels, each connected region is a plant, with no score. Plants that touch are one."""
    survey, layers = see.survey(image), list[tuple[str, Role, np.ndarray]]()
    plants, by_colour = survey.plants(0.0), see.settings.mode != "model"
    if isinstance(found := survey.findings, ClassMap):
        kinds = enumerate(zip(see.classes, see.roles, strict=True))
        layers += [(name, role, found.indices == index) for index, (name, role) in kinds if role != "soil"]
    detections = list(plants.detections)
    if by_colour:  # the model's own weeds, if it has any, decide nothing
        layers = [*(layer for layer in layers if layer[1] != "weed"), ("weed", "weed", plants.weed)]
        detections = [each for each in detections if each.role != "weed"]
    for name, role, raster in layers:
        scale = np.array([plants.width / raster.shape[1], plants.height / raster.shape[0]] * 2)
        detections += [Detection(name, role, None, tuple(box)) for box in (_boxes(raster) * scale).tolist()]
    return replace(plants, detections=tuple(detections))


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
            }
            for d in plants.detections
        ],
    }


def _boxes(raster: np.ndarray) -> np.ndarray:
    """The largest first."""
    stats = cv2.connectedComponentsWithStats(np.ascontiguousarray(raster).view(np.uint8), connectivity=8)[2][1:]
    stats = stats[stats[:, cv2.CC_STAT_AREA] >= _LEAST_SHARE * raster.size]
    stats = stats[np.argsort(-stats[:, cv2.CC_STAT_AREA])[:_MOST_REGIONS]]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
