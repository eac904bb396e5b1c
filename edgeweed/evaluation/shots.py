"""Score treated ground against a field whose plants are known. x is along the track and y is to the left, in mm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgeweed.actuation.settings import ToolSettings


@dataclass(frozen=True, eq=False)
class TruePlant:
    is_crop: bool
    x_mm: float
    y_mm: float
    leaves: tuple[np.ndarray, ...]  # closed outlines, each [points, 2], with points about a millimetre apart

    @cached_property
    def outline(self) -> np.ndarray:
        return np.concatenate(self.leaves)

    @cached_property
    def extent_mm(self) -> tuple[float, float]:
        return float(self.outline[:, 0].min()), float(self.outline[:, 0].max())


@dataclass(frozen=True)
class Stretch:
    lane: int
    start_mm: float
    end_mm: float


@dataclass(frozen=True)
class ShotScore:
    hit: list[TruePlant]  # reachable weeds
    missed: list[TruePlant]
    crops: list[TruePlant]
    crops_hit: list[TruePlant]
    centring_mm: list[float]
    treated_mm2: float
    ideal_mm2: float

    def summary(self) -> dict[str, float | None]:
        return {
            "weeds": len(self.hit) + len(self.missed),
            "weeds_hit": len(self.hit),
            "crops": len(self.crops),
            "crops_hit": len(self.crops_hit),
            "centring_p95_mm": round(float(np.percentile(self.centring_mm, 95)), 1) if self.hit else None,
            "area_vs_ideal": round(self.treated_mm2 / self.ideal_mm2, 2) if self.ideal_mm2 else None,
        }


def lane_of(y_mm: float, tool: ToolSettings) -> int:
    return math.floor((tool.width_mm / 2 - y_mm) / tool.lane_width_mm)


def lane_middle_mm(lane: int, tool: ToolSettings) -> float:
    return tool.width_mm / 2 - (lane + 0.5) * tool.lane_width_mm


def score_shots(
    plants: Sequence[TruePlant], stretches: Sequence[Stretch], tool: ToolSettings, passed_mm: float
) -> ShotScore:
    """Only plants that the tool has come to by `passed_mm` count; for a weed, it must have passed its margin."""
    all_crops = [plant for plant in plants if plant.is_crop]
    crops = [crop for crop in all_crops if crop.extent_mm[0] <= passed_mm]
    hit, missed, centring_mm, ideal_mm2 = [], [], [], 0.0
    for weed in (plant for plant in plants if not plant.is_crop and plant.extent_mm[1] + tool.margin_mm <= passed_mm):
        lane, cell_mm = lane_of(weed.y_mm, tool), math.floor(weed.x_mm / tool.cell_mm) * tool.cell_mm
        cell = Stretch(lane, cell_mm, cell_mm + tool.cell_mm)
        if not 0 <= lane < tool.lanes or any(_within(cell, crop, tool.crop_buffer_mm, tool) for crop in all_crops):
            continue
        leftmost, rightmost = lane_of(weed.outline[:, 1].max(), tool), lane_of(weed.outline[:, 1].min(), tool)
        lanes = min(rightmost, tool.lanes - 1) - max(leftmost, 0) + 1
        ideal_mm2 += (weed.extent_mm[1] - weed.extent_mm[0] + 2 * tool.margin_mm) * lanes * tool.lane_width_mm
        if shot := next((s for s in stretches if s.lane == lane and s.start_mm <= weed.x_mm <= s.end_mm), None):
            hit.append(weed)
            centring_mm.append(abs((shot.start_mm + shot.end_mm) / 2 - weed.x_mm))
        else:
            missed.append(weed)
    crops_hit = [crop for crop in all_crops if any(_within(stretch, crop, 0, tool) for stretch in stretches)]
    treated_mm2 = sum(max(0.0, min(s.end_mm, passed_mm) - s.start_mm) for s in stretches) * tool.lane_width_mm
    return ShotScore(hit, missed, crops, crops_hit, centring_mm, treated_mm2, ideal_mm2)


def _within(stretch: Stretch, plant: TruePlant, distance_mm: float, tool: ToolSettings) -> bool:
    if plant.extent_mm[1] < stretch.start_mm - distance_mm or plant.extent_mm[0] > stretch.end_mm + distance_mm:
        return False
    x, y = plant.outline.T
    along = np.maximum(stretch.start_mm - x, x - stretch.end_mm).clip(0)
    across = (np.abs(y - lane_middle_mm(stretch.lane, tool)) - tool.lane_width_mm / 2).clip(0)
    return bool((np.hypot(along, across) <= distance_mm).any())
