"""Crop's share of the plants in a data set, which the robot expects of a field."""

import math
from collections import defaultdict

from edgeweed.datasets.dataset import IGNORED, Dataset

_MOST_PHOTOS = 200


def crop_share(data: Dataset) -> float | None:
    """By area: of masks, or else of boxes. None unless both crop and weed are labelled."""
    cover: dict[str | None, float] = defaultdict(float)
    for sample in data.samples[:: math.ceil(len(data.samples) / _MOST_PHOTOS)]:
        for plant in sample.plants()[0]:
            if plant.code != IGNORED:
                x1, y1, x2, y2 = plant.box
                area_px = plant.mask.area_px if plant.mask else (x2 - x1) * (y2 - y1)
                cover[data.roles.get(data.classes[plant.code - 1])] += area_px / math.prod(sample.size)
    if not (cover["crop"] and cover["weed"]):
        return None
    return round(float(cover["crop"] / (cover["crop"] + cover["weed"])), 3)
