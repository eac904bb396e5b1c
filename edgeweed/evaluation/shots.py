"""Score treated ground against a field whose plants are known."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.evaluation.truth import BODY_PITCH_MM, Course, Stretch, TruePlant, WetGround, as_complex

STRAIGHT = Course()
WEED_LISTS = ("hit", "missed", "unreachable", "unreachable_hit", "hit_twice", "untargeted")


@dataclass(frozen=True)
class ShotScore:
    hit: list[TruePlant]  # reachable weeds
    missed: list[TruePlant]
    unreachable: list[TruePlant]  # within the tool's width, but in a crop buffer
    unreachable_hit: list[TruePlant]  # those of them that a shot covered all the same
    hit_twice: list[TruePlant]  # by one lane
    crops: list[TruePlant]
    crops_hit: list[TruePlant]
    crop_wet_mm2: float
    centring_mm: list[float]
    treated_mm2: float
    ideal_mm2: float
    untargeted: list[TruePlant] = field(default_factory=list)  # weeds that no tool is set to treat

    def of_weeds(self, counts: Callable[[TruePlant], bool]) -> "ShotScore":
        """With only those weeds. The areas stay as they are."""
        lists: dict[str, Any] = {name: list(filter(counts, getattr(self, name))) for name in WEED_LISTS}
        centring_mm = [mm for weed, mm in zip(self.hit, self.centring_mm, strict=True) if counts(weed)]
        return replace(self, centring_mm=centring_mm, **lists)

    def crop_wet_percent(self) -> float | None:
        crop_mm2 = sum(crop.area_mm2 for crop in self.crops)
        return round(100 * self.crop_wet_mm2 / crop_mm2, 3) if crop_mm2 else None

    def summary(self) -> dict[str, Any]:
        """`weeds` are the reachable ones. `all_weeds` adds those in crop buffers, which a farmer still has."""
        centring_mm = [mm for mm in self.centring_mm if not math.isnan(mm)]  # only a spray has a centre
        return {
            "weeds": len(self.hit) + len(self.missed),
            "weeds_hit": len(self.hit),
            "all_weeds": len(self.hit) + len(self.missed) + len(self.unreachable) + len(self.untargeted),
            "all_weeds_hit": len(self.hit) + len(self.unreachable_hit),
            "crops": len(self.crops),
            "crops_hit": len(self.crops_hit),
            "centring_p95_mm": round(float(np.percentile(centring_mm, 95)), 1) if centring_mm else None,
            "area_vs_ideal": round(self.treated_mm2 / self.ideal_mm2, 2) if self.ideal_mm2 else None,
        }


def lane_of(left_mm: float, tool: ToolSettings) -> int:
    return math.floor((tool.width_mm / 2 - left_mm) / tool.lane_width_mm)


def crossings(plants: Sequence[TruePlant], course: Course) -> tuple[np.ndarray, np.ndarray]:
    """At what distance the tool's line passes each plant's centre, or NaN, and how far left the plant then is."""
    centres = np.array([complex(plant.x_mm, plant.y_mm) for plant in plants], complex)
    at_mm = course.crossings(centres)
    return at_mm, course.on_robot(centres, at_mm).imag


def score_shots(
    plants: Sequence[TruePlant],
    stretches: Sequence[Stretch],
    tool: ToolSettings,
    passed_mm: float,
    course: Course = STRAIGHT,
    from_mm: float = -math.inf,
    spares: Callable[[TruePlant], bool] = lambda plant: plant.is_crop,
) -> ShotScore:
    """Weeds count from `from_mm` until the last whose margin the tool has passed. Crop counts from the start.

    For a tool with another purpose, the plants that it `spares` stand for crop, and all the rest for weeds.
    """
    wet, every_crop = WetGround(stretches, tool, course), list(filter(spares, plants))
    crop_boxes = np.reshape([crop.box_mm for crop in every_crop], (-1, 4)).T.copy()
    hit, missed, unreachable, unreachable_hit, hit_twice, crops, crops_hit = (list[TruePlant]() for _ in range(7))
    centring_mm: list[float] = []
    ideal_mm2 = crop_wet_mm2 = 0.0
    for plant, at_mm, left_mm in zip(plants, *(values.tolist() for values in crossings(plants, course)), strict=True):
        touched = spares(plant) and (plant_wet_mm2 := wet_mm2(plant, [wet])) is not None
        if touched:
            crops.append(plant)
            crops_hit.append(plant)
            crop_wet_mm2 += plant_wet_mm2 or 0.0
        if touched or math.isnan(at_mm):
            continue
        outline = course.on_robot(as_complex(plant.outline), at_mm)
        near_mm, far_mm = outline.real.min(), outline.real.max()
        lanes = min(lane_of(outline.imag.min(), tool), tool.lanes - 1) - max(lane_of(outline.imag.max(), tool), 0) + 1
        if spares(plant):
            crops += [plant] * bool(lanes > 0 and at_mm + near_mm <= passed_mm)
            continue
        lane = lane_of(left_mm, tool)
        if not (0 <= lane < tool.lanes and from_mm <= at_mm <= passed_mm - far_mm - tool.margin_mm):
            continue
        quads = wet.near(plant.box_mm)
        over = wet.covers(np.array([complex(plant.x_mm, plant.y_mm)]), quads)[0]
        shots = [stretches[index] for index in set(wet.owner[quads[over]].tolist())]
        if _in_a_buffer(at_mm, lane, every_crop, crop_boxes, tool, course):
            unreachable.append(plant)
            unreachable_hit += [plant] * bool(shots)
            continue
        ideal_mm2 += (far_mm - near_mm + 2 * tool.margin_mm) * lanes * tool.lane_width_mm
        (hit if shots else missed).append(plant)
        hit_twice += [plant] * (len({shot.lane for shot in shots}) < len(shots))
        if shots:
            shot = min(shots, key=lambda shot: abs(shot.lane - lane))
            centring_mm.append(abs((shot.start_mm + shot.end_mm) / 2 - at_mm))
    treated_mm2 = wet.area_mm2(from_mm, passed_mm)
    weeds = hit, missed, unreachable, unreachable_hit, hit_twice
    return ShotScore(*weeds, crops, crops_hit, crop_wet_mm2, centring_mm, treated_mm2, float(ideal_mm2))


def wet_mm2(crop: TruePlant, wets: Sequence[WetGround]) -> float | None:
    """Of the plant, what any of these tools has wetted. None if no shot touches it at all."""
    if not (near := [(wet, quads) for wet in wets if len(quads := wet.near(crop.box_mm))]):
        return None

    def covered(points: np.ndarray) -> int:
        return int(np.hstack([wet.covers(as_complex(points), quads) for wet, quads in near]).any(axis=1).sum())

    points = covered(crop.body)
    return points * BODY_PITCH_MM**2 if points or covered(crop.outline) else None


def _in_a_buffer(
    at_mm: float, lane: int, crops: Sequence[TruePlant], boxes: np.ndarray, tool: ToolSettings, course: Course
) -> bool:
    """Whether the lane's cell at that distance is."""
    middle_mm, left_mm = (math.floor(at_mm / tool.cell_mm) + 0.5) * tool.cell_mm, tool.lane_left_mm(lane)
    centre = complex(course.place(middle_mm, 0, left_mm))
    reach_mm = math.hypot(tool.cell_mm, tool.lane_width_mm) / 2 + tool.crop_buffer_mm
    along = np.flatnonzero((boxes[0] - reach_mm < centre.real) & (centre.real < boxes[2] + reach_mm))
    for index in along[(boxes[1, along] - reach_mm < centre.imag) & (centre.imag < boxes[3, along] + reach_mm)]:
        crop = crops[index]
        points = crop.outline if crop.filled is None else np.concatenate([crop.outline, crop.filled])
        seen = course.on_robot(as_complex(points), middle_mm)
        gaps_mm = (np.abs(seen.real) - tool.cell_mm / 2).clip(0), (np.abs(seen.imag - left_mm) - tool.lane_width_mm / 2)
        if (np.hypot(gaps_mm[0], gaps_mm[1].clip(0)) <= tool.crop_buffer_mm).any():
            return True
    return False
