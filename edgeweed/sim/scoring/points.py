"""What a point tool was offered, against the true plants."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.core.targets import Target
from edgeweed.evaluation.shots import ShotScore, crossings
from edgeweed.evaluation.truth import BODY_PITCH_MM, Course, TruePlant, as_complex
from edgeweed.sim.drive import Drive
from edgeweed.sim.scoring.figures import percent, spread

SEPARATE_MM = 10.0  # a plant is separate when no other's leaf comes this near to one of its own
_MATCH_MM = 15.0  # an aim that is farther from every plant is a stray
_LOPSIDED_MM = 3.0  # from the stem to the centroid


@dataclass(frozen=True)
class Aim:
    """Where the tool truly points when it does as a target says."""

    target: Target
    at_mm: float  # along the course
    point_mm: complex
    plant: TruePlant | None


class PlantFinder:
    def __init__(self, plants: Sequence[TruePlant]) -> None:
        self._plants, self._boxes = plants, np.reshape([plant.box_mm for plant in plants], (-1, 4)).T.copy()

    def gaps_mm(self, point_mm: complex, most_mm: float) -> dict[TruePlant, float]:
        """From a point to each plant that is this near. It is zero on a plant."""
        gaps = {}
        for plant in self._near(np.array([(point_mm.real, point_mm.imag)] * 2), most_mm):
            is_on = np.abs(as_complex(plant.body) - point_mm).min(initial=math.inf) < BODY_PITCH_MM / math.sqrt(2)
            if (gap_mm := 0.0 if is_on else float(np.abs(as_complex(plant.outline) - point_mm).min())) <= most_mm:
                gaps[plant] = gap_mm
        return gaps

    def plant_at(self, point_mm: complex) -> TruePlant | None:
        gaps = self.gaps_mm(point_mm, _MATCH_MM)
        return min(gaps, key=lambda plant: (gaps[plant], abs(plant.centre_mm - point_mm)), default=None)

    def is_separate(self, plant: TruePlant) -> bool:
        outline = as_complex(plant.outline[::2])[:, None]
        return not any(
            np.abs(outline - as_complex(other.outline[::2])).min() < SEPARATE_MM
            or np.abs(as_complex(other.body) - plant.centre_mm).min(initial=math.inf) < SEPARATE_MM
            for other in self._near(plant.box_mm, SEPARATE_MM)
            if other is not plant
        )

    def _near(self, box_mm: np.ndarray, most_mm: float) -> list[TruePlant]:
        low, high = box_mm[0] - most_mm, box_mm[1] + most_mm
        along = np.flatnonzero((self._boxes[0] <= high[0]) & (self._boxes[2] >= low[0]))
        near = along[(self._boxes[1, along] <= high[1]) & (self._boxes[3, along] >= low[1])]
        return [self._plants[index] for index in near]


class PointScore:
    """`offers` are those that were never cancelled, and whose time has come."""

    def __init__(
        self,
        offers: Sequence[Target],
        tool: ToolSettings,
        drive: Drive,
        course: Course,
        plants: Sequence[TruePlant],
        spared: Sequence[TruePlant],
    ) -> None:
        self._tool, self._drive, self._course = tool, drive, course
        self._finder, self._spared = PlantFinder(plants), PlantFinder(spared)
        self._rim_mm = tool.spot_mm / 2
        self.aims = [self._aim(offer) for offer in offers]
        self._offers = Counter(aim.plant for aim in self.aims)

    def shots(self, targets: Sequence[TruePlant], span_mm: tuple[float, float]) -> ShotScore:
        """A target is hit when it was offered, and reachable when its centre is outside every buffer."""
        at_mm, left_mm = crossings(targets, self._course)
        under = (span_mm[0] <= at_mm) & (at_mm <= span_mm[1] - _MATCH_MM) & (np.abs(left_mm) < self._tool.width_mm / 2)
        sorts: dict[tuple[bool, bool], list[TruePlant]] = {
            (near, hit): [] for near in (False, True) for hit in (False, True)
        }
        for plant in (targets[index] for index in np.flatnonzero(under).tolist()):
            sorts[self._is_in_a_buffer(plant.centre_mm), plant in self._offers].append(plant)
        hit, missed, near_hit = sorts[False, True], sorts[False, False], sorts[True, True]
        twice = [plant for plant in hit if self._offers[plant] > 1]
        off_mm = [math.nan] * len(hit)
        return ShotScore(hit, missed, sorts[True, False] + near_hit, near_hit, twice, [], [], 0.0, off_mm, 0.0, 0.0)

    def touched(self, plants: Sequence[TruePlant]) -> list[TruePlant]:
        finder = PlantFinder(plants)
        return list({plant: None for aim in self.aims for plant in finder.gaps_mm(aim.point_mm, self._rim_mm)})

    def figures(self, score: ShotScore, targets: Sequence[TruePlant], has_stems: bool) -> dict[str, Any]:
        """Plants from photos have no true stems, so the errors are None for them."""
        separate = set(filter(self._finder.is_separate, score.hit + score.missed))
        counts, wanted = Counter(min(self._offers[plant], 2) for plant in separate), set(targets)
        pairs = [(aim, aim.plant) for aim in self.aims if aim.plant in separate and aim.plant]
        stems = pairs if has_stems else []
        errors_mm = np.array([abs(aim.point_mm - plant.centre_mm) for aim, plant in stems])
        within = int((errors_mm <= [aim.target.error_mm for aim, _ in stems]).sum())
        is_lopsided = np.array([_off_centroid_mm(plant) >= _LOPSIDED_MM for _, plant in stems], bool)
        return {
            "offers": len(self.aims),
            "offers_on_no_target": sum(aim.plant not in wanted for aim in self.aims),
            "offers_in_buffers": sum(self._is_in_a_buffer(aim.point_mm) for aim in self.aims),
            "separate_plants": len(separate),
            "offered_never": counts[0],
            "offered_once": counts[1],
            "offered_more": counts[2],
            "offered_once_percent": percent(counts[1], len(separate)),
            "right_class_percent": percent(sum(aim.target.name == plant.name for aim, plant in pairs), len(pairs)),
            "stem_error_mm": spread(errors_mm.tolist(), p50=50, p95=95, max=100),
            "lopsided_plants": int(is_lopsided.sum()),
            "lopsided_stem_error_mm": spread(errors_mm[is_lopsided].tolist(), p50=50, p95=95, max=100),
            "within_bound_percent": percent(within, len(stems)),
            "arrival_error_ms": spread([self._off_time_ms(*pair) for pair in stems], p50=50, p95=95, max=100),
        }

    def _aim(self, target: Target) -> Aim:
        at_mm = self._drive.x_mm(target.arrives_host_s)
        point_mm = complex(self._course.place(at_mm, 0, target.left_mm))
        return Aim(target, at_mm, point_mm, self._finder.plant_at(point_mm))

    def _is_in_a_buffer(self, point_mm: complex) -> bool:
        return bool(self._spared.gaps_mm(point_mm, self._rim_mm + self._tool.crop_buffer_mm))

    def _off_time_ms(self, aim: Aim, plant: TruePlant) -> float:
        true_mm = float(self._course.passing(np.array(plant.centre_mm), aim.at_mm)[0])
        return 1000 * abs(aim.target.arrives_host_s - self._drive.passes_s(true_mm, aim.target.arrives_host_s))


def _off_centroid_mm(plant: TruePlant) -> float:
    return abs(as_complex(plant.body).mean() - plant.centre_mm) if len(plant.body) else 0.0
