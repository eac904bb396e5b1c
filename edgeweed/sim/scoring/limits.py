"""What landed outside the field's limits, and the ground that was treated on more than one lap."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edgeweed.evaluation.truth import Stretch, WetGround
from edgeweed.sim.limits import TrueLimits, as_pairs
from edgeweed.sim.scoring.figures import percent
from edgeweed.sim.scoring.tool import ToolScore
from edgeweed.sim.world import World

_PARTS_A_LAP = 4


class GroundScore:
    """Of a drive with a `[field]`, or round a ring."""

    def __init__(self, world: World, tools: Sequence[ToolScore], passed_mm: float) -> None:
        self._world, self._tools = world, tools
        widest = max(tools, key=lambda each: each.tool.width_mm)
        whole = widest.tool.model_copy(
            update={"lanes": 1, "lane_width_mm": widest.tool.width_mm, "nozzle_width_mm": None}
        )
        self.swath = WetGround([Stretch(0, 0.0, passed_mm)], whole, world.drive.course).corners
        lap_mm = world.drive.course.lap_mm
        self.twice = {tool: _treated_twice(tool, lap_mm) for tool in tools if lap_mm < math.inf}

    def of_tool(self, tool: ToolScore) -> dict[str, Any]:
        return self._figures([tool])

    def summary(self) -> dict[str, Any]:
        """The areas passed over show whether the drive has put a limit to the test."""
        globe, limits, swath = self._world.flaws.globe, self._world.limits, _shapes(self.swath)
        return {
            "start": f"{globe.latitude_deg:.7f},{globe.longitude_deg:.7f}",
            "heading_deg": globe.heading_deg,
            "fix": self._world.flaws.receiver.fix,
            **{f"passed_{name}_m2": round(_area_in_mm2(swath, region) / 1e6, 3) for name, region in _regions(limits)},
            **self._figures(self._tools),
        }

    def _figures(self, tools: Sequence[ToolScore]) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        if limits := self._world.limits:
            treated = _shapes(np.concatenate([tool.marks for tool in tools]))
            for name, region in _regions(limits):
                figures[f"touched_{name}"] = bool(shapely.intersects(region, treated).any())
                figures[f"treated_{name}_m2"] = round(_area_in_mm2(treated, region) / 1e6, 6)
            gaps_mm = shapely.distance(limits.forbidden, treated) if limits.forbidden else np.empty(0)
            figures["nearest_to_a_limit_mm"] = round(float(min(gaps_mm))) if len(gaps_mm) else None
        if self.twice:
            twice_mm2 = sum(self.twice[tool][0].area for tool in tools)
            all_mm2 = sum(self.twice[tool][1] for tool in tools)
            figures["treated_twice_m2"] = round(twice_mm2 / 1e6, 4)
            figures["treated_twice_percent"] = percent(twice_mm2, all_mm2)
        return figures


def _regions(limits: TrueLimits | None) -> list[tuple[str, BaseGeometry]]:
    return [("outside", limits.outside), ("in_zones", limits.zones)] if limits else []


def _shapes(quads: np.ndarray) -> np.ndarray:
    """A lane that turns on the spot gives one that crosses itself, so each is taken as its hull."""
    return np.asarray(shapely.convex_hull(shapely.linestrings(as_pairs(quads)))) if len(quads) else np.empty(0, object)


def _treated_twice(tool: ToolScore, lap_mm: float) -> tuple[BaseGeometry, float]:
    """With that ground comes the area of all that was treated. Nozzles that overlap on one pass do not count."""
    at_mm = np.concatenate([tool.wet.at_mm[:, 0], [aim.at_mm for aim in tool.aims]])
    shapes, part = _shapes(tool.marks), np.floor(at_mm / lap_mm * _PARTS_A_LAP)
    parts = {number: shapely.union_all(shapes[part == number]) for number in np.unique(part).tolist()}
    pairs = (pair for pair in itertools.combinations(parts, 2) if pair[1] - pair[0] > 1)
    twice = shapely.union_all([shapely.intersection(parts[one], parts[other]) for one, other in pairs])
    return twice, shapely.union_all(list(parts.values())).area


def _area_in_mm2(shapes: np.ndarray, region: BaseGeometry) -> float:
    return math.fsum(shapely.area(shapely.intersection(shapes[shapely.intersects(region, shapes)], region)))
