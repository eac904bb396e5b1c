"""Watch the runtime, knowing the truth: why each weed was missed, and where each edge was meant to land."""

import bisect
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from edgeweed.control.lane_tool import LaneTool
from edgeweed.control.records import Entry, SightingRecord, StepRecord
from edgeweed.core.motion import Motion
from edgeweed.core.orders import Orders
from edgeweed.evaluation.shots import crossings, lane_of
from edgeweed.evaluation.truth import TruePlant
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.sim.actuators import flowing_s
from edgeweed.sim.species import named
from edgeweed.sim.virtual import VirtualRun

_NEAR_MM = 40.0
_IN_A_GAP = "its centre fell between two pulses that hold the rate"
_JOINED_S = 1e-6


@dataclass
class _Shot:
    """When its liquid was to land, and at what distance the runtime believed that to be."""

    start: tuple[float, float]
    end: tuple[float, float]
    cut_short: bool = False


class MissDiagnoser:
    """For one tool. Its targets are called weeds here."""

    def __init__(self, run: VirtualRun, index: int = 0) -> None:
        self._run, self._index, self._tool = run, index, run.config.tools[index]
        self._control = run.weeder.tools[index]
        run.listeners.append(self._hear)
        weeds = named(run.world.field.plants, self._tool.treat)
        at_mm, left_mm = crossings(weeds, run.world.drive.course.behind(self._tool.behind_mm))
        order = [at for at in np.argsort(at_mm) if abs(left_mm[at]) < self._tool.width_mm / 2]
        self._at_mm = at_mm[order].tolist()
        self._weeds = [(weeds[at], lane_of(left_mm[at], self._tool)) for at in order]
        self._true_mm, self._last_hold = 0.0, (-math.inf, "")
        self._shots: dict[int, list[_Shot]] = defaultdict(list)
        self._sightings: list[tuple[float, float, float]] = []  # when, the true ground, and how far off it was put
        self.reasons: dict[TruePlant, str] = {}  # why each weed was left, if it was

    def edge_errors_mm(self, from_mm: float, until_s: float) -> list[float]:
        """How far past its planned ground each edge landed. That ground is what the cameras saw at that distance."""
        world, errors_mm = self._run.world, []
        wet_s, sighted_s = (
            world.wet_times_s(until_s, self._index, flowing_s),
            [sighting[0] for sighting in self._sightings],
        )
        for lane, shots in self._shots.items():
            true_s = np.array([times_s for wet_lane, *times_s in wet_s if wet_lane == lane] or [[until_s] * 2]).T
            edges = [(0, *shot.start) for shot in shots] + [(1, *shot.end) for shot in shots if not shot.cut_short]
            for side, planned_s, planned_mm in edges:
                landed_mm = world.drive.x_mm(true_s[side, np.abs(true_s[side] - planned_s).argmin()])
                index = bisect.bisect(sighted_s, planned_s) - 1
                while index > 0 and self._sightings[index][1] > landed_mm:
                    index -= 1
                if planned_s < until_s and world.drive.x_mm(planned_s) >= from_mm:
                    pace = 1 - float(world.drive.course.curvature(landed_mm)) * self._tool.lane_left_mm(lane)
                    errors_mm.append((landed_mm - planned_mm + self._sightings[index][2]) * pace)
        return errors_mm

    def _hear(self, entry: Entry) -> None:
        if isinstance(entry, SightingRecord) and entry.motion:
            self._after_sighting(entry, entry.motion)
        elif isinstance(entry, StepRecord):
            self._after_step(entry)

    def _after_sighting(self, sighting: SightingRecord, motion: Motion) -> None:
        run = self._run
        true_mm = run.world.drive.x_mm(run.world.exposed_s(sighting.camera, sighting.exposed_host_s))
        ahead_mm = self._control.map.views[sighting.camera].ahead_mm_at(sum(sighting.plants.rows) / 2)
        self._sightings.append((run.now_s, true_mm + ahead_mm, motion.travelled_mm - true_mm))

    def _after_step(self, step: StepRecord) -> None:
        control, orders, now_s = self._control, step.orders, step.host_s
        if orders.cancel:
            self._cancel(now_s)
        if control.held:
            self._last_hold = now_s, control.held.value
        motion, lookahead = step.motion, control.map.lookahead
        if motion:
            self._note_pulses(orders, motion)
        last_mm, self._true_mm = self._true_mm, self._run.world.drive.x_mm(now_s)
        for index in range(bisect.bisect(self._at_mm, last_mm), bisect.bisect(self._at_mm, self._true_mm)):
            weed, lane = self._weeds[index]
            if motion and lookahead and now_s - self._last_hold[0] > control.notice_s:
                believed_mm = motion.travelled_mm - self._true_mm + self._at_mm[index]
                self.reasons[weed] = self._reason(lookahead, motion, lane, believed_mm)
            else:
                self.reasons[weed] = f"tool closed: {self._last_hold[1]}"

    def _note_pulses(self, orders: Orders, motion: Motion) -> None:
        for pulse in (pulse for pulse in orders.pulses if pulse.lane in self._tool.outputs):
            times_s = pulse.start_host_s + self._tool.open_ms / 1000, pulse.end_host_s + self._tool.close_ms / 1000
            start, end = ((at_s, motion.travelled_mm + motion.advance_mm(at_s - motion.host_s)) for at_s in times_s)
            shots, lag_s = (
                self._shots[pulse.lane - self._tool.first_output],
                (self._tool.close_ms - self._tool.open_ms) / 1000,
            )
            if shots and not shots[-1].cut_short and start[0] + min(0, lag_s) <= shots[-1].end[0] + _JOINED_S:
                shots[-1].end = end
            else:
                shots.append(_Shot(start, end))

    def _cancel(self, now_s: float) -> None:
        for shots in self._shots.values():
            while shots and shots[-1].start[0] - self._tool.open_ms / 1000 > now_s:
                shots.pop()
            if shots and shots[-1].end[0] - self._tool.close_ms / 1000 > now_s:
                shots[-1].cut_short = True

    def _reason(self, lookahead: LaneLookahead, motion: Motion, lane: int, at_mm: float) -> str:
        row, near = max(0, lookahead.row_at(at_mm)), round(_NEAR_MM / lookahead.step_mm)
        closed = [(f"closed: {why}", marks[row, lane]) for why, marks in lookahead.closed.items()]
        if not isinstance(self._control, LaneTool):
            return next((reason for reason, holds in closed if holds), "not offered")
        planned = self._control.planner.scheduler.treated_between(at_mm, at_mm + 1e-6)
        for reason, holds in (
            (
                _IN_A_GAP if self._tool.rate_l_ha else "the shot landed off target",
                any(piece[0] == lane for piece in planned),
            ),
            (
                "its lane was too slow, inside a turn",
                lookahead.pace[lane] * motion.speed_mm_s < self._tool.min_speed_m_s * 1000,
            ),
            *closed,
            ("ground unseen", lookahead.unseen[row, lane]),
            ("taken for crop, or within its buffer", lookahead.near_crop[row, lane]),
            ("taken to be treated before reversing", lookahead.treated[row, lane]),
            ("too late or too tight for the valve", lookahead.weed[row, lane]),
            (
                "mapped beside its centre",
                lookahead.weed[max(0, row - near) : row + near, max(0, lane - 1) : lane + 2].any(),
            ),
        ):
            if holds:
                return reason
        return "not detected, or outvoted"
