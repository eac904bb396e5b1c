"""The snapshot that each step publishes. It is all that the dashboard, the log, metrics and the watchdog read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgeweed.config.robot import Config
from edgeweed.config.tuning import Knob
from edgeweed.control.frame_statistics import FrameTotals
from edgeweed.control.inputs import CameraReport, Equipment
from edgeweed.control.lane_test import LaneTestProgress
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


@dataclass(frozen=True)
class Status:
    host_s: float
    seconds: float  # since the first step
    steps: int
    config: Config  # as it is tuned now
    equipment: Equipment

    state: State
    fault: Cause | None
    stops: int  # disarms, faults and presses of the emergency stop so far
    held: Reason | None  # why no lane may fire now
    closed_by: tuple[Reason | None, ...]  # for each lane, why it would not fire on a weed now
    lane_test: LaneTestProgress | None
    troubles: Mapping[str, str]  # by subject
    events: tuple[tuple[int, str], ...]  # the latest lines for the log, each with its number

    motion: Motion | None
    rig: RigReport
    buffer_growth: ErrorBound
    top_speed: TopSpeed | None
    cameras: tuple[CameraStatus, ...]
    model_hung: bool
    bad_model_outputs: int
    latency: Profile

    board: BoardReport
    pulses: int  # that were ordered
    shots_by_lane: tuple[int, ...]  # that the board reported
    ground_m2: Mapping[str, float]
    worked_m2: float  # seen, and passed with the tool free to fire
    saved_share: float | None  # of the worked ground
    closed_s: Mapping[str, float]  # by the reason that held the tool

    @property
    def working(self) -> str:
        free = self.closed_by.count(None)
        return "none" if not free else "all" if free == len(self.closed_by) else "some"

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
        top, test, equipment = self.top_speed, self.lane_test, self.equipment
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
                {"open": lane in self.board.open_lanes, "closed_by": reason.value if reason else None}
                for lane, reason in enumerate(self.closed_by)
            ],
            "troubles": dict(self.troubles),
            "seconds": round(self.seconds, 1),
            "backend": equipment.backend,
            "model": equipment.model or None,
            "protected": list(equipment.protected),
            "treated": list(equipment.treated),
            "crop_treated": list(equipment.crop_treated),
            "dry_run": equipment.dry_run,
            "speed_assumed": not equipment.measures_speed,
            "speed_m_s": round(self.motion.speed_mm_s / 1000, 3) if self.motion else None,
            "top_speed_m_s": round(top.m_s, 2) if top else None,
            "top_speed_limit": top.limit if top else None,
            "self_check": self.self_check_json(),
            "cameras": len(self.cameras),
            "frames": sum(camera.frames.used for camera in self.cameras),
            "frames_dropped": sum(camera.dropped for camera in self.cameras),
            "frames_in_bands": sum(camera.frames.in_bands for camera in self.cameras),
            "board_ready": self.board.ready,
            "open_lanes": list(self.board.open_lanes),
            "shots_by_lane": list(self.shots_by_lane),
            "pulses_dropped": self.board.dropped,
            "ground_m2": {outcome: round(m2, 4) for outcome, m2 in self.ground_m2.items()},
            "worked_m2": round(self.worked_m2, 4),
            "saved_share": self.saved_share,
            "lane_test": test and {"running": test.running, "lane": test.lane, "failure": failure},
            "latency_ms": self.latency.summary_ms(),
        }
