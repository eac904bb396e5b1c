"""One tool's score, and that of all of a robot's tools together."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.core.targets import Target
from edgeweed.evaluation.shots import ShotScore, score_shots, wet_mm2
from edgeweed.evaluation.truth import Stretch, TruePlant, WetGround
from edgeweed.sim.actuators import working_s
from edgeweed.sim.scoring.dose import dose_figures
from edgeweed.sim.scoring.figures import percent
from edgeweed.sim.scoring.hoe import worked_figures
from edgeweed.sim.scoring.points import Aim, PointScore
from edgeweed.sim.species import named
from edgeweed.sim.world import World

_WORKING_DEPTH = 0.5  # a blade works the ground while it is at least half in


class ToolScore:
    """In `own`, the tool's targets stand for weeds and what it spares for crop. `crop` is of the true crop."""

    def __init__(
        self, world: World, index: int, from_mm: float, until_s: float, least_mm2: float, offers: Sequence[Target]
    ) -> None:
        """Targets of less than `least_mm2` are left out, except from the ideal area."""
        self._world, self._index, self._until_s, self._least_mm2 = world, index, until_s, least_mm2
        self.tool: ToolSettings = world.config.tools[index]
        self.course = world.drive.course.behind(self.tool.behind_mm)
        self._span_mm = from_mm, world.drive.x_mm(until_s)
        self.stretches = world.stretches(until_s, index)  # where it may have touched a plant
        self.wet = WetGround(self.stretches, self.tool, self.course)
        plants, least_mm2 = world.field.plants, self.tool.min_plant_mm2
        self._spared = named(plants, self.tool.spare)
        self._spares = set(self._spared).__contains__
        self._wanted = [plant for plant in named(plants, self.tool.treat) if not self._spares(plant)]
        self.targets = world.allowed([plant for plant in self._wanted if not least_mm2 or plant.area_mm2 >= least_mm2])
        self._points: PointScore | None = None
        if self.tool.kind == "point":
            self._points = PointScore(offers, self.tool, world.drive, self.course, plants, self._spared)
        self.own = self.judge(self.stretches)
        if self.tool.kind == "hoe":
            worked = self.judge(self._worked(_WORKING_DEPTH))
            harm: dict[str, Any] = {key: getattr(self.own, key) for key in ("crops", "crops_hit", "crop_wet_mm2")}
            self.own = replace(worked, centring_mm=[np.nan] * len(worked.hit), **harm)
        crops = [plant for plant in plants if plant.is_crop]
        self.crop = self.own if crops == self._spared else self._harm(crops)

    @property
    def aims(self) -> list[Aim]:
        return self._points.aims if self._points else []

    @property
    def marks(self) -> np.ndarray:
        """The ground that it has touched, as [count, 4] corners. A point tool's spot is the square around it."""
        square_mm = max(self.tool.spot_mm, 1.0) / 2 * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
        return np.concatenate([self.wet.corners, np.reshape([aim.point_mm for aim in self.aims], (-1, 1)) + square_mm])

    def judge(self, stretches: Sequence[Stretch]) -> ShotScore:
        """Score any shots of this tool."""
        if self._points:
            harm = self._harm(self._spared)
            score = replace(self._points.shots(self.targets, self._span_mm), crops=harm.crops, crops_hit=harm.crops_hit)
        else:
            score = self._score(self.targets + self._spared, stretches)
        return score.of_weeds(lambda weed: weed.area_mm2 >= self._least_mm2) if self._least_mm2 else score

    def _score(self, plants: Sequence[TruePlant], stretches: Sequence[Stretch]) -> ShotScore:
        from_mm, passed_mm = self._span_mm
        return score_shots(plants, stretches, self.tool, passed_mm, self.course, from_mm, self._spares)

    def under(self, plants: Sequence[TruePlant]) -> list[TruePlant]:
        """Those of them that would count if they were its targets."""
        from_mm, passed_mm = self._span_mm
        missed = score_shots(plants, [], self.tool, passed_mm, self.course, from_mm, lambda _: False).missed
        return [plant for plant in missed if not self._least_mm2 or plant.area_mm2 >= self._least_mm2]

    def summary(self) -> dict[str, Any]:
        tool, own, crop, counts = self.tool, self.own, self.crop, self.own.summary()
        figures = {
            "name": tool.name,
            "kind": tool.kind,
            "treat": list(tool.treat),
            "spare": list(tool.spare),
            "all_targets": counts["all_weeds"],
            "all_targets_hit": counts["all_weeds_hit"],
            "all_hit_percent": percent(counts["all_weeds_hit"], counts["all_weeds"]),
            "targets": counts["weeds"],
            "targets_hit": counts["weeds_hit"],
            "hit_percent": percent(counts["weeds_hit"], counts["weeds"]),
            "spared": len(own.crops),
            "spared_hit": len(own.crops_hit),
            "crops": len(crop.crops),
            "crops_hit": len(crop.crops_hit),
        }
        if self._points:
            return figures | self._points.figures(own, self._wanted, self._world.field.has_stems)
        from_mm, passed_mm = self._span_mm
        figures |= {
            "spared_area_hit_percent": own.crop_wet_percent(),
            "crop_area_hit_percent": crop.crop_wet_percent(),
            "treated_m2": round(own.treated_mm2 / 1e6, 3),
            "area_vs_broadcast": round(own.treated_mm2 / (passed_mm - from_mm) / tool.width_mm, 4),
        }
        return figures | (self._hoe_figures() if tool.kind == "hoe" else self._spray_figures())

    def _spray_figures(self) -> dict[str, Any]:
        world, wanted = self._world, set(self.targets)
        rest = [plant for plant in world.field.plants if not (plant.is_crop or self._spares(plant) or plant in wanted)]
        others = self._score(world.allowed(rest), self.stretches)
        figures = {"other_weeds": len(others.hit) + len(others.missed), "other_weeds_hit": len(others.hit)}
        if not self.tool.flow_l_min:
            return figures
        wet_s, from_s = world.wet_times_s(self._until_s, self._index), world.drive.first_reaches_s(self._span_mm[0])
        return figures | dose_figures(wet_s, self.targets, self.tool, world.drive, (from_s, self._until_s))

    def _hoe_figures(self) -> dict[str, Any]:
        from_mm, passed_mm = self._span_mm
        span_mm = from_mm, min(passed_mm, from_mm + self.course.lap_mm)
        by_depth = [self._worked(_WORKING_DEPTH), self._worked(1.0)]
        half, full = worked_figures(self._spared, by_depth, self.tool, self.course, span_mm, self._world.allows)
        return half | {"reachable_worked_fully_in_percent": full["reachable_worked_percent"]}

    def _worked(self, depth: float) -> list[Stretch]:
        return self._world.stretches(self._until_s, self._index, functools.partial(working_s, depth=depth))

    def _harm(self, plants: Sequence[TruePlant]) -> ShotScore:
        """Of its score, only what it says of crop means anything, and that is of these plants."""
        score = score_shots(plants, self.stretches, self.tool, self._span_mm[1], self.course, spares=lambda _: True)
        return replace(score, crops_hit=self._points.touched(score.crops)) if self._points else score


def together(tools: Sequence[ToolScore], weeds: Sequence[TruePlant]) -> ShotScore:
    """In the true roles. A weed is hit by a tool that treats it, and crop by any tool, whatever it spares."""
    targeted = {plant for tool in tools for plant in tool.targets}
    widest = max(tools, key=lambda each: each.tool.width_mm)
    left = widest.under([weed for weed in weeds if weed not in targeted])
    centring = {
        plant: mm for tool in reversed(tools) for plant, mm in zip(tool.own.hit, tool.own.centring_mm, strict=True)
    }

    def of_all(kind: str) -> dict[TruePlant, None]:
        return {plant: None for tool in tools for plant in getattr(tool.own, kind) if not plant.is_crop}

    reachable, hit = of_all("hit") | of_all("missed"), of_all("hit") | of_all("unreachable_hit")
    crops = list(dict.fromkeys(plant for tool in tools for plant in tool.crop.crops))
    crops_hit = list(dict.fromkeys(plant for tool in tools for plant in tool.crop.crops_hit))
    return ShotScore(
        hit=(reached := [plant for plant in reachable if plant in hit]),
        missed=[plant for plant in reachable if plant not in hit],
        unreachable=[plant for plant in of_all("unreachable") if plant not in reachable],
        unreachable_hit=[plant for plant in hit if plant not in reachable],
        hit_twice=list(of_all("hit_twice")),
        crops=crops,
        crops_hit=crops_hit,
        crop_wet_mm2=sum(wet_mm2(plant, [tool.wet for tool in tools]) or 0.0 for plant in crops_hit),
        centring_mm=[centring.get(plant, np.nan) for plant in reached],
        treated_mm2=sum(tool.own.treated_mm2 for tool in tools),
        ideal_mm2=sum(tool.own.ideal_mm2 for tool in tools),
        untargeted=left,
    )
