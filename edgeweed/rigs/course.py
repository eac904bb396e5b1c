"""The test course for the live benchmarks, and for their twins in virtual time."""

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.evaluation.truth import TruePlant
from edgeweed.sim.field import ellipse
from edgeweed.sim.world import swinging

SWING = swinging(0.6, 2.2, period_s=6, rest_s=0.5)
WEED_MM, PAIR_MM = 30, 170
SCALE_FOUND_MM = 1200  # the ground before this is first seen at rest, so its crop buffer is wide
STRIP_LANE, STRIP_START_MM, STRIP_END_MM = 3, 1500, 6500


def round_plant(x_mm: float, y_mm: float, size_mm: float = WEED_MM, is_crop: bool = False) -> TruePlant:
    return TruePlant(is_crop, x_mm, y_mm, (ellipse(x_mm, y_mm, size_mm, size_mm),))


def scattered_weeds(length_mm: float, tool: ToolSettings, seed: int) -> list[TruePlant]:
    """Lanes are sown apart from each other, so edges collide on the wire. A third of the weeds have a partner."""
    random, weeds = np.random.default_rng(seed), []
    for lane in range(tool.lanes):
        x_mm = 500.0
        while (x_mm := x_mm + PAIR_MM + random.exponential(1000)) < length_mm:
            y_mm = tool.lane_left_mm(lane) + random.uniform(-20, 20)
            weeds.append(round_plant(x_mm, y_mm))
            if random.random() < 1 / 3:
                x_mm += PAIR_MM
                weeds.append(round_plant(x_mm, y_mm))
    return weeds


def weed_strip(tool: ToolSettings) -> list[TruePlant]:
    y_mm = tool.lane_left_mm(STRIP_LANE)
    return [round_plant(x_mm, y_mm) for x_mm in range(STRIP_START_MM + 15, STRIP_END_MM - 14, 10)]
