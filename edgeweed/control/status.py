"""The snapshot that each step publishes. It is all that the dashboard, the log, metrics and the watchdog read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from types import MappingProxyType
from typing import Any, NamedTuple

from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.config.tuning import Knob
from edgeweed.control.frame_statistics import FrameTotals
from edgeweed.control.inputs import CameraReport, Equipment
from edgeweed.control.lane_test import LaneTestProgress
from edgeweed.control.planning.duty import Dose, rate_speed_m_s
from edgeweed.control.prime import PrimeProgress
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.rig_findings import Correction, corrections, rig_json
from edgeweed.control.safety import State
from edgeweed.control.top_speed import TopSpeed
from edgeweed.core.latency import Profile
from edgeweed.core.motion import Motion
from edgeweed.core.orders import BoardReport
from edgeweed.core.placement import ErrorBound
from edgeweed.ground.view import View
from edgeweed.odometry.fusion.report import RigReport


@dataclass(frozen=True)
class CameraStatus:
    report: CameraReport
    frames: FrameTotals
    view: View
    top_speed: TopSpeed | None  # None until one of its frames has been through

    @property
    def dropped(self) -> int:
        """Frames that came after the last one used are not counted, since they may yet be."""
        return (self.frames.offered or self.report.count) - self.frames.used


class ToolTotals(NamedTuple):
    ground_m2: Mapping[str, float] = MappingProxyType({})  # by what became of it
    worked_m2: float = 0.0  # seen, and passed with the tool free to fire
    saved_share: float | None = None  # of the worked ground, for a sprayer
    blind_m2: float = 0.0  # treated without having been seen
    plants: Mapping[str, int] | None = None  # a point tool's: those offered and cancelled, and the rest by why


class ToolStatus(NamedTuple):
    settings: ToolSettings  # as they are tuned now
    treated: tuple[str, ...]  # class names
    spared: tuple[str, ...]

    held: Reason | None  # why no lane may fire now
    closed_by: tuple[Reason | None, ...]  # for each lane, why it would not fire on a weed now
    blind_lanes: tuple[int, ...]  # that are spraying ground which was not seen
    top_speed: TopSpeed | None
    buffer_growth: ErrorBound

    closed_s: Mapping[str, float]  # by the reason that held it
    totals: ToolTotals
    pulses: int  # that were ordered
    litres: float | None  # None without `flow_l_min`
    dose: Dose | None = None  # nor while it is held

    @property
    def working(self) -> str:
        return _working(self.closed_by)

    def as_json(self, open_outputs: Sequence[int], shots_by_output: Sequence[int]) -> dict[str, Any]:
        lanes = [
            {
                "output": output,
                "open": output in open_outputs,
                "closed_by": reason.value if reason else None,
                "shots": 0 if output is None else shots_by_output[output],
            }
            for reason, output in zip_longest(self.closed_by, self.settings.outputs)
        ]
        return {
            "name": self.settings.name,
            "kind": self.settings.kind,
            "treat": list(self.treated),
            "spare": list(self.spared),
            "held": self.held.value if self.held else None,
            "working": self.working,
            "lanes": lanes,
            "blind_lanes": list(self.blind_lanes),
            **_top_speed_json(self.top_speed),
            **_totals_json(self.totals),
            "blind_m2": round(self.totals.blind_m2, 4),
            "litres": None if self.litres is None else round(self.litres, 4),
            "dose_l_ha": self.dose and round(self.dose.l_ha, 1),
            "rate_held": self.dose and self.dose.rate_held,
            "rate_speed_m_s": self.settings.rate_l_ha and round(rate_speed_m_s(self.settings), 2),
            "plants": None if self.totals.plants is None else dict(self.totals.plants),
        }


@dataclass(frozen=True)
class Status:
    """Where it has one value for what each tool has, the areas and the times are the first tool's."""

    host_s: float
    seconds: float  # since the first step
    steps: int
    config: Config  # as it is tuned now
    equipment: Equipment

    state: State
    fault: Cause | None
    stops: int  # disarms, faults and presses of the emergency stop so far
    held: Reason | None  # why no lane of any tool may fire now
    tools: tuple[ToolStatus, ...]
    lane_test: LaneTestProgress | None
    prime: PrimeProgress | None
    troubles: Mapping[str, str]  # by subject
    events: tuple[tuple[int, str], ...]  # the latest lines for the log, each with its number

    motion: Motion | None
    rig: RigReport
    field: Mapping[str, Any] | None  # the fix, the margin and the job, where the config has a field
    top_speed: TopSpeed | None  # the lowest of any tool
    cameras: tuple[CameraStatus, ...]
    model_hung: bool
    bad_model_outputs: int
    latency: Profile

    board: BoardReport
    shots_by_lane: tuple[int, ...]  # that the board reported, for each of its outputs

    @property
    def closed_by(self) -> tuple[Reason | None, ...]:
        """Of every tool's lanes, in order."""
        return tuple(reason for tool in self.tools for reason in tool.closed_by)

    @property
    def working(self) -> str:
        return _working(self.closed_by)

    @property
    def protected(self) -> list[str]:
        """The classes that every tool spares."""
        return [name for name in self.tools[0].spared if all(name in tool.spared for tool in self.tools)]

    @property
    def treated(self) -> list[str]:
        """The classes that any tool treats."""
        return list(dict.fromkeys(name for tool in self.tools for name in tool.treated))

    @property
    def pulses(self) -> int:
        return sum(tool.pulses for tool in self.tools)

    @property
    def buffer_growth(self) -> ErrorBound:
        return max((tool.buffer_growth for tool in self.tools), key=lambda growth: growth.size_mm)

    @property
    def ground_m2(self) -> Mapping[str, float]:
        return self.tools[0].totals.ground_m2

    @property
    def worked_m2(self) -> float:
        return self.tools[0].totals.worked_m2

    @property
    def saved_share(self) -> float | None:
        return self.tools[0].totals.saved_share

    @property
    def closed_s(self) -> Mapping[str, float]:
        return self.tools[0].closed_s

    @property
    def knobs(self) -> list[Knob]:
        return self.equipment.knobs(self.config)

    @property
    def corrections(self) -> list[Correction]:
        return corrections(self.rig, self.config)

    def self_check_json(self) -> dict[str, Any] | None:
        return rig_json(self.rig, self.config, self.buffer_growth)

    def as_json(self) -> dict[str, Any]:
        """As `/api/status` gives it."""
        test, equipment = self.lane_test, self.equipment
        tools = [tool.as_json(self.board.open_lanes, self.shots_by_lane) for tool in self.tools]
        failure = f"the lane test was stopped: {test.failure}" if test and test.failure else None
        return {
            "state": self.state.value,
            "armed": self.state == State.ARMED,
            "arming": self.state == State.ARMING,
            "fault": str(self.fault) if self.fault else None,
            "emergency_stop": self.board.stop_pressed,
            "held": self.held.value if self.held else None,
            "working": self.working,
            "lanes": [
                {"open": lane["open"], "closed_by": lane["closed_by"]} for tool in tools for lane in tool["lanes"]
            ],
            "tools": tools,
            "troubles": dict(self.troubles),
            "seconds": round(self.seconds, 1),
            "backend": equipment.backend,
            "model": equipment.model or None,
            "protected": self.protected,
            "treated": self.treated,
            "crop_treated": list(equipment.crop_treated),
            "dry_run": equipment.dry_run,
            "speed_assumed": not equipment.measures_speed,
            "speed_m_s": round(self.motion.speed_mm_s / 1000, 3) if self.motion else None,
            **_top_speed_json(self.top_speed),
            "self_check": self.self_check_json(),
            "field": self.field and dict(self.field),
            "cameras": len(self.cameras),
            "frames": sum(camera.frames.used for camera in self.cameras),
            "frames_dropped": sum(camera.dropped for camera in self.cameras),
            "frames_in_bands": sum(camera.frames.in_bands for camera in self.cameras),
            "board_ready": self.board.ready,
            "open_lanes": list(self.board.open_lanes),
            "shots_by_lane": list(self.shots_by_lane),
            "pulses_dropped": self.board.dropped,
            **_totals_json(self.tools[0].totals),
            "lane_test": test and {"running": test.running, "lane": test.lane, "failure": failure},
            "prime": self.prime and self.prime.as_json(),
            "latency_ms": self.latency.summary_ms(),
        }


def _working(closed_by: Sequence[Reason | None]) -> str:
    free = closed_by.count(None)
    return "none" if not free else "all" if free == len(closed_by) else "some"


def _top_speed_json(top: TopSpeed | None) -> dict[str, Any]:
    return {"top_speed_m_s": round(top.m_s, 2) if top else None, "top_speed_limit": top.limit if top else None}


def _totals_json(totals: ToolTotals) -> dict[str, Any]:
    ground_m2 = {outcome: round(m2, 4) for outcome, m2 in totals.ground_m2.items()}
    return {"ground_m2": ground_m2, "worked_m2": round(totals.worked_m2, 4), "saved_share": totals.saved_share}
