"""Drive a scenario with a user's config and model, and sum it up."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.shots import WEED_LISTS, ShotScore, crossings, lane_of, wet_mm2
from edgeweed.evaluation.truth import Stretch, TruePlant
from edgeweed.perception.perceiver import Perceiver
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.lighting import UnseenByStretch
from edgeweed.sim.miss_diagnoser import MissDiagnoser
from edgeweed.sim.picture import TOOL_COLOURS, Layer, draw_shots, header
from edgeweed.sim.report import light_table
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.scoring.figures import percent
from edgeweed.sim.scoring.offers import OfferLog
from edgeweed.sim.scoring.tool import ToolScore, together
from edgeweed.sim.staging import as_simulated, make_world
from edgeweed.sim.virtual import VirtualRun

if TYPE_CHECKING:
    from edgeweed.sim.scoring.limits import GroundScore

KM_H_PER_M_S = 3.6
_USUAL_FPS, _USUAL_CAMERA_S = 30.0, 0.02
_CHUNK_S = 0.25
_OF_A_STRETCH = (
    *("all_weeds", "all_weeds_hit", "all_hit_percent", "weeds", "weeds_hit", "hit_percent"),
    *("crops", "crops_hit", "crop_area_hit_percent"),
)


class Trial:
    def __init__(self, config: Config, scenario: Scenario, see: Perceiver | None, data: Dataset | None = None) -> None:
        """Without `see`, the runtime is shown the true masks."""
        self.scenario, config = scenario, as_simulated(config)
        roles = dict(zip(see.classes, see.roles, strict=True)) if see else None
        self.world, self.from_mm, self.until_s = make_world(config, scenario, data, roles)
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
        self._diagnosers = [MissDiagnoser(self.run, index) for index in range(len(config.tools))]
        self._offers = OfferLog()
        if any(tool.kind == "point" for tool in config.tools):
            self.run.listeners.append(self._offers)
        if self.world.lighting:
            with_lanes = next((index for index, tool in enumerate(config.tools) if tool.outputs), 0)
            self._unseen = UnseenByStretch(self.world.lighting, self.world.drive, with_lanes)
            self.run.listeners.append(self._unseen)

    def drive(self, show: Callable[[float], None] = lambda share: None) -> "Trial":
        """`show` is told the share that is done."""
        while self.run.now_s < self.until_s:
            self.run.run_until(min(self.until_s, self.run.now_s + _CHUNK_S))
            if (lost := self.scenario.lose_camera) and self._driven_mm() > self.scenario.drive_m * 1000 / 2:
                self.run.lost_cameras.add(lost - 1)
            self.troubles |= self.run.status.troubles
            show(self.run.now_s / self.until_s)
        world, least_mm2 = self.world, self.scenario.min_weed_mm2
        self.tools = [
            ToolScore(
                world, index, self.from_mm, self.until_s, least_mm2, self._offers.carried_out(tool.name, self.until_s)
            )
            for index, tool in enumerate(world.config.tools)
        ]
        self.stretches = self.tools[0].stretches
        self.score = together(self.tools, world.allowed([plant for plant in world.field.plants if not plant.is_crop]))
        self.ground: GroundScore | None = None
        if world.limits or self.scenario.ring_radius_m:
            from edgeweed.sim.scoring import limits  # shapely is slow to load

            self.ground = limits.GroundScore(world, self.tools, world.drive.x_mm(self.until_s))
        return self

    def judge(self, stretches: list[Stretch]) -> ShotScore:
        """Score any shots on this field, as those of the first tool."""
        return self.tools[0].judge(stretches)

    def figures(self, score: ShotScore) -> dict[str, Any]:
        counts, tools = score.summary(), self.world.config.tools
        width_mm = sum(tool.width_mm for tool in tools if tool.outputs) or tools[0].width_mm
        return counts | {
            "hit_percent": percent(counts["weeds_hit"], counts["weeds"]),
            "all_hit_percent": percent(counts["all_weeds_hit"], counts["all_weeds"]),
            "weeds_hit_twice": len(score.hit_twice),
            "weeds_in_crop_buffers": len(score.unreachable),
            "weeds_of_no_tool": len(score.untargeted),
            "crop_area_hit_percent": score.crop_wet_percent(),
            "treated_m2": round(score.treated_mm2 / 1e6, 3),
            "area_vs_broadcast": round(score.treated_mm2 / self._driven_mm() / width_mm, 4),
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
            "miss_reasons": _reasons(misses),
            "misses": misses,
            "tools": [self._tool_summary(index) for index in range(len(self.tools))],
            **({"field": self.ground.summary()} if self.ground else {}),
            **({"light": self.by_light()} if self.world.lighting else {}),
        }

    def by_light(self) -> list[dict[str, Any]]:
        """A result for each stretch of `--light`. A plant belongs to the one that holds its centre."""
        if (lighting := self.world.lighting) is None:
            return []
        world, score, results = self.world, self.score, []
        plants: dict[str, list[list[TruePlant]]] = {}
        for kind in (*WEED_LISTS, "crops"):
            plants[kind] = [[] for _ in lighting.names]
            for plant, at_mm in zip(each := getattr(score, kind), crossings(each, world.drive.course)[0], strict=True):
                plants[kind][lighting.stretch_at(at_mm)].append(plant)
        for index, name in enumerate(lighting.names):
            wet = {each: wet_mm2(each, [tool.wet for tool in self.tools]) for each in plants["crops"][index]}
            crop = replace(
                score,
                crops=list(wet),
                crops_hit=[each for each in score.crops_hit if each in wet],
                crop_wet_mm2=sum(filter(None, wet.values())),
            )
            weeds: dict[str, Any] = {kind: plants[kind][index] for kind in WEED_LISTS}
            figures, unseen = self.figures(replace(crop, centring_mm=[0.0], **weeds)), self._unseen.percents(index)
            from_m, to_m = (round((mm - self.from_mm) / 1000, 2) for mm in lighting.edges_mm[index : index + 2])
            results.append(
                {"name": name, "from_m": from_m, "to_m": to_m}
                | {key: figures[key] for key in _OF_A_STRETCH}
                | {
                    "unseen_percent": round(sum(unseen.values()), 1),
                    "unseen_by_cause_percent": {cause: round(share, 1) for cause, share in unseen.items()},
                }
            )
        return results

    def edge_errors_mm(self) -> list[float]:
        return [mm for each in self._diagnosers for mm in each.edge_errors_mm(self.from_mm, self.until_s)]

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
        layers = [
            Layer(self._label(each.tool), each.wet, each.own, each.tool.behind_mm, [aim.point_mm for aim in each.aims])
            for each in self.tools
        ]
        strips = draw_shots(self.world, layers, passed_mm, self.from_mm, table)
        if not (ground := self.ground):
            return strips
        from edgeweed.sim import overview

        marks = list(zip(TOOL_COLOURS.values(), (tool.marks for tool in self.tools), strict=False))
        twice, heading_deg = [shape for shape, _ in ground.twice.values()], self.world.flaws.globe.heading_deg
        whole = overview.draw_overview(ground.swath, marks, self.world.limits, twice, heading_deg, strips.shape[1])
        return np.vstack([header(overview.KEY + overview.TWICE_KEY * bool(twice)), whole, strips])

    def misses(self) -> list[dict[str, Any]]:
        """Of the reachable weeds that no tool hit, each as the first tool that missed it tells it."""
        left, misses = set(self.score.missed), []
        for index, tool in enumerate(self.tools):
            misses += self._misses_of(index, [weed for weed in tool.own.missed if weed in left])
            left.difference_update(tool.own.missed)
        return sorted(misses, key=lambda miss: miss["at_m"])

    def _misses_of(self, index: int, missed: list[TruePlant]) -> list[dict[str, Any]]:
        tool, diagnoser = self.tools[index], self._diagnosers[index]
        places = zip(missed, *(values.tolist() for values in crossings(missed, tool.course)), strict=True)
        return [
            {
                "at_m": round((at_mm - tool.tool.behind_mm - self.from_mm) / 1000, 3),
                "tool": tool.tool.name,
                "lane": lane_of(left_mm, tool.tool),
                "area_mm2": math.ceil(weed.area_mm2),
                "reason": diagnoser.reasons[weed],
            }
            for weed, at_mm, left_mm in places
        ]

    def _tool_summary(self, index: int) -> dict[str, Any]:
        tool = self.tools[index]
        on_ground = self.ground.of_tool(tool) if self.ground else {}
        return tool.summary() | on_ground | {"miss_reasons": _reasons(self._misses_of(index, tool.own.missed))}

    def _label(self, tool: ToolSettings) -> str:
        what = {"spray": "treated", "hoe": "blade down", "point": "aimed at"}[tool.kind]
        return f"{what}, by {tool.name}" if len(self.tools) > 1 else what

    def _driven_mm(self) -> float:
        return self.world.drive.x_mm(self.run.now_s) - self.from_mm


def _reasons(misses: list[dict[str, Any]]) -> dict[str, int]:
    return dict(Counter(miss["reason"] for miss in misses).most_common())
