"""Drive a scenario with a user's config and model, and sum it up."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.shots import ShotScore, crossings, lane_of, score_shots
from edgeweed.evaluation.truth import Stretch, TruePlant
from edgeweed.perception.perceiver import Perceiver
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.lighting import UnseenByStretch
from edgeweed.sim.miss_diagnoser import MissDiagnoser
from edgeweed.sim.picture import draw_shots
from edgeweed.sim.report import light_table
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.staging import as_simulated, make_world
from edgeweed.sim.virtual import VirtualRun

KM_H_PER_M_S = 3.6
_USUAL_FPS, _USUAL_CAMERA_S = 30.0, 0.02
_CHUNK_S = 0.25
_WEED_LISTS = ("hit", "missed", "unreachable", "unreachable_hit", "hit_twice")
_OF_A_STRETCH = (
    *("all_weeds", "all_weeds_hit", "all_hit_percent", "weeds", "weeds_hit", "hit_percent"),
    *("crops", "crops_hit", "crop_area_hit_percent"),
)


class Trial:
    def __init__(self, config: Config, scenario: Scenario, see: Perceiver | None, data: Dataset | None = None) -> None:
        """Without `see`, the runtime is shown the true masks."""
        self.scenario, config = scenario, as_simulated(config)
        self.world, self.from_mm, self.until_s = make_world(config, scenario, data)
        self.fps = [scenario.fps or camera.fps or _USUAL_FPS for camera in config.camera]
        self.run = VirtualRun(
            self.world,
            see or TrueMasks(self.world),
            self.fps,
            _USUAL_CAMERA_S,
            inference_s=scenario.inference_ms / 1000,
            believed=config,
        )
        self.troubles: dict[str, str] = {}  # by subject, the last words of each that the robot has named
        self._diagnoser = MissDiagnoser(self.run)
        if self.world.lighting:
            self._unseen = UnseenByStretch(self.world.lighting, self.world.drive)
            self.run.listeners.append(self._unseen)

    def drive(self, show: Callable[[float], None] = lambda share: None) -> "Trial":
        """`show` is told the share that is done."""
        while self.run.now_s < self.until_s:
            self.run.run_until(min(self.until_s, self.run.now_s + _CHUNK_S))
            if (lost := self.scenario.lose_camera) and self._driven_mm() > self.scenario.metres * 1000 / 2:
                self.run.lost_cameras.add(lost - 1)
            self.troubles |= self.run.status.troubles
            show(self.run.now_s / self.until_s)
        self.stretches = self.world.stretches(self.until_s)
        self.score = self.judge(self.stretches)
        return self

    def judge(self, stretches: list[Stretch]) -> ShotScore:
        """Score any shots on this field. Weeds that are too small to count are left out, except from the ideal area."""
        world, least_mm2 = self.world, self.scenario.min_weed_mm2
        passed_mm = world.drive.x_mm(self.until_s)
        score = score_shots(
            world.field.plants, stretches, world.config.tool, passed_mm, world.drive.course, self.from_mm
        )
        if not least_mm2:
            return score
        lists = {name: getattr(score, name) for name in _WEED_LISTS}
        large: dict[str, Any] = {name: [w for w in weeds if w.area_mm2 >= least_mm2] for name, weeds in lists.items()}
        centring_mm = [mm for weed, mm in zip(score.hit, score.centring_mm, strict=True) if weed.area_mm2 >= least_mm2]
        return replace(score, centring_mm=centring_mm, **large)

    def figures(self, score: ShotScore) -> dict[str, Any]:
        counts, crop_mm2 = score.summary(), sum(crop.area_mm2 for crop in score.crops)
        return counts | {
            "hit_percent": _percent(counts["weeds_hit"], counts["weeds"]),
            "all_hit_percent": _percent(counts["all_weeds_hit"], counts["all_weeds"]),
            "weeds_hit_twice": len(score.hit_twice),
            "weeds_in_crop_buffers": len(score.unreachable),
            "crop_area_hit_percent": round(100 * score.crop_wet_mm2 / crop_mm2, 3) if crop_mm2 else None,
            "treated_m2": round(score.treated_mm2 / 1e6, 3),
            "area_vs_broadcast": round(score.treated_mm2 / self._driven_mm() / self.world.config.tool.width_mm, 4),
        }

    def summary(self) -> dict[str, Any]:
        errors_mm, misses = self.edge_errors_mm(), self.misses()
        sizes_mm = np.percentile(np.abs(errors_mm), [50, 99, 100]).round(1).tolist() if errors_mm else None
        status, m_s = self.run.status, self.scenario.speed_m_s
        return {
            "seed": self.scenario.seed,
            "metres": round(self._driven_mm() / 1000, 1),
            "speed_m_s": m_s,
            "speed_km_h": round(m_s * KM_H_PER_M_S, 2),
            "top_speed_m_s": round(self.top_speed_m_s(), 2),
            **self.figures(self.score),
            "placement_mm": sizes_mm and dict(zip(("p50", "p99", "max"), sizes_mm, strict=True)),
            "pulses": status.pulses,
            "fault": str(status.fault) if status.fault else None,
            "troubles": self.troubles,
            "self_check": status.self_check_json(),
            "miss_reasons": dict(Counter(miss["reason"] for miss in misses).most_common()),
            "misses": misses,
            **({"light": self.by_light()} if self.world.lighting else {}),
        }

    def by_light(self) -> list[dict[str, Any]]:
        """A result for each stretch of `--light`. A plant belongs to the one that holds its centre."""
        if (lighting := self.world.lighting) is None:
            return []
        world, score, results = self.world, self.score, []
        plants: dict[str, list[list[TruePlant]]] = {}
        for kind in (*_WEED_LISTS, "crops"):
            plants[kind] = [[] for _ in lighting.names]
            for plant, at_mm in zip(each := getattr(score, kind), crossings(each, world.drive.course)[0], strict=True):
                plants[kind][lighting.stretch_at(at_mm)].append(plant)
        for index, name in enumerate(lighting.names):
            crop = score_shots(plants["crops"][index], self.stretches, world.config.tool, math.inf, world.drive.course)
            weeds: dict[str, Any] = {kind: plants[kind][index] for kind in _WEED_LISTS}
            figures, unseen = self.figures(replace(crop, centring_mm=[0.0], **weeds)), self._unseen.percents(index)
            from_m, to_m = (round((mm - self.from_mm) / 1000, 2) for mm in lighting.edges_mm[index : index + 2])
            results.append(
                {"name": name, "from_m": from_m, "to_m": to_m}
                | {key: figures[key] for key in _OF_A_STRETCH}
                | {
                    "unseen_percent": round(sum(unseen.values()), 1),
                    "unseen_by_cause_percent": {cause: round(percent, 1) for cause, percent in unseen.items()},
                }
            )
        return results

    def edge_errors_mm(self) -> list[float]:
        return self._diagnoser.edge_errors_mm(self.from_mm, self.until_s)

    def camera_delay_s(self, camera: int = 0) -> float:
        """Truly, from a frame's exposure to its arrival."""
        if self.scenario.camera_ms is None:
            return _USUAL_CAMERA_S + self.run.config.camera[camera].latency_s
        return self.scenario.camera_ms / 1000

    def top_speed_m_s(self) -> float:
        """As `edgeweed run` would state it, with these delays."""
        round_s = len(self.fps) * self.scenario.inference_ms / 1000
        return min(
            self.run.weeder.top_speed(self.camera_delay_s(index) + round_s, max(1 / fps, round_s), index).m_s
            for index, fps in enumerate(self.fps)
        )

    def picture(self) -> np.ndarray:
        passed_mm, table = self.from_mm + self._driven_mm(), light_table(self.by_light())
        return draw_shots(self.world, self.stretches, self.score, passed_mm, self.from_mm, table)

    def misses(self) -> list[dict[str, Any]]:
        missed, tool = self.score.missed, self.world.config.tool
        places = zip(missed, *(values.tolist() for values in crossings(missed, self.world.drive.course)), strict=True)
        return [
            {
                "at_m": round((at_mm - self.from_mm) / 1000, 3),
                "lane": lane_of(left_mm, tool),
                "area_mm2": math.ceil(weed.area_mm2),
                "reason": self._diagnoser.reasons[weed],
            }
            for weed, at_mm, left_mm in sorted(places, key=lambda place: place[1])
        ]

    def _driven_mm(self) -> float:
        return self.world.drive.x_mm(self.run.now_s) - self.from_mm


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None
