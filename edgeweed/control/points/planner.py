"""Offer each tracked plant to a point tool once, as late as its lead time allows, and watch that the offer holds."""

import cmath
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from edgeweed.config.coverage import beside_mm
from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.control.points.clearance import UNSEEN, why_not_clear
from edgeweed.control.points.sightings import RecentSightings, bound_mm
from edgeweed.control.points.tracker import Track, Tracker, ahead_of
from edgeweed.control.reasons import Reason
from edgeweed.core.gate import STRIP_MM, Closure, Stretch
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import TICK_S
from edgeweed.core.placement import ErrorBound, Placement
from edgeweed.core.targets import Target
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.lanes import LEAST_PACE
from edgeweed.ground.map import GroundMap
from edgeweed.ground.view import View

OFFERED, CANCELLED = "offered", "cancelled"
TOO_LATE, TOO_SMALL, OUT_OF_REACH = "too late", "too small", "out of reach"
TREATED_EARLIER = Reason.TREATED_EARLIER.value
_NOTICE_S = 0.04  # a target is offered this much early, so that a late control step does not lose it
_JUDGING_S = 3 * TICK_S
_LEAST_LEEWAY_MM, _UNFORESEEN_MM_S2 = 1.0, 200.0  # for what the robot does between an offer and its arrival
_UNCHECKED_SHARE = 0.01  # of the way from the camera, for a pose that comes with no bound
_STRUCK_WITHIN_S = 0.1
_MOST_WAITING = 4096
_LEFT_BEHIND_MM = 2000.0  # beyond the view, after reversing or turning away


@dataclass(frozen=True)
class _Offer:
    target: Target
    leeway_mm: float  # the part of its bound that is for a change of speed or steering


class PointPlanner:
    def __init__(self, config: Config) -> None:
        """`config` is the robot as this tool sees it."""
        self.tool, self._mode = config.tool, config.perception.mode
        self._far_mm = 0.0
        self._counts: Counter[str] = Counter({OFFERED: 0, CANCELLED: 0})
        self._sightings = RecentSightings(len(config.camera), self.tool.treat[0])
        self._tracker = Tracker(self._sightings, self._counts)
        self._waiting: list[Track] = []
        self._offers: list[_Offer] = []  # that have not arrived
        self._arrived: list[Target] = []  # with no cancel, since `take_struck`
        _compile()

    @property
    def counts(self) -> Mapping[str, int]:
        """The plants that were offered, those of them that were cancelled, and the rest by why they were left."""
        return MappingProxyType(dict(self._counts))

    @property
    def notice_s(self) -> float:
        """How long before it arrives a plant must have been seen."""
        return lead_s(self.tool) + _NOTICE_S + _JUDGING_S

    def due_mm(self, motion: Motion) -> float:
        """How far ahead a plant may be due within `notice_s`. The outer end of the tool goes faster in a bend."""
        pace = 1 + abs(motion.curvature_per_mm) * self.tool.width_mm / 2
        return pace * max(0.0, motion.advance_mm(self.notice_s))

    def has_offers(self, now_s: float) -> bool:
        """Whether any target that was given has yet to arrive."""
        self._arrived += [offer.target for offer in self._offers if offer.target.arrives_host_s <= now_s]
        self._offers = [offer for offer in self._offers if offer.target.arrives_host_s > now_s]
        return bool(self._offers)

    def take_struck(self, motion: Motion) -> list[Stretch]:
        """The places of the targets that have arrived since the last call."""
        arrived, self._arrived = self._arrived, []
        # After a break in the motion, a target's place in the odometer's frame means nothing.
        recent = (each for each in arrived if motion.host_s - each.arrives_host_s < _STRUCK_WITHIN_S)
        crossings = filter(None, (_crossing(motion, complex(each.x_mm, each.y_mm)) for each in recent))
        return [(self._strip(left_mm), at_mm, at_mm) for at_mm, left_mm in crossings]

    def forget(self) -> None:
        """The map has been wiped. Plants that were offered stay known, so that none is offered again."""
        for track in self._waiting:
            self._leave(track, UNSEEN)
        self._waiting = []
        self._tracker.forget()

    def cancel(self, now_s: float) -> None:
        """The tool has been told to drop the targets that it holds."""
        if self.has_offers(now_s):
            self._counts[CANCELLED] += len(self._offers)
        self._offers = []

    def add(self, plants: Plants, view: View, motion: Motion, placement: Placement, camera: int) -> None:
        """`plants.weed` is what the tool treats."""
        self._far_mm = max(self._far_mm, view.reach_mm)
        self._sightings.add(plants, view, motion, placement, camera)

    def must_cancel(self, motion: Motion, ground: GroundMap, closures: Sequence[Closure]) -> bool:
        """Whether a target that is on its way would now land outside its bound, or where the tool may not work."""
        for offer in self._offers if self.has_offers(motion.host_s) else ():
            target, stem = offer.target, complex(offer.target.x_mm, offer.target.y_mm)
            at_mm = motion.travelled_mm + motion.advance_mm(target.arrives_host_s - motion.host_s)
            if abs(_from_tool(motion.pose_at(at_mm), stem) - 1j * target.left_mm) > offer.leeway_mm:
                return True
            if self._why_barred(stem, target.error_mm, (at_mm, target.left_mm), ground, closures):
                return True
        return False

    def plan(
        self,
        motion: Motion,
        ground: GroundMap,
        held: Reason | None,
        bound: ErrorBound,
        closures: Sequence[Closure],
    ) -> list[Target]:
        """The targets that are due, in the order of their arrival."""
        due_mm = self.due_mm(motion)
        last_mm = motion.advance_mm(lead_s(self.tool) + 2 * TICK_S)
        self._waiting += self._tracker.follow(motion, due_mm, last_mm, self.tool.vote_share)
        if not self._waiting:
            return []
        stems = np.array([track.stem for track in self._waiting])
        is_gone = np.abs(stems - complex(motion.pose.x_mm, motion.pose.y_mm)) > self._far_mm + _LEFT_BEHIND_MM
        is_gone[_MOST_WAITING:] = True
        targets, done = [], set()
        for index in np.flatnonzero(is_gone | (ahead_of(motion, stems) <= due_mm)).tolist():
            track = self._waiting[index]
            outcome = OUT_OF_REACH if is_gone[index] else self._decide(track, motion, ground, held, bound, closures)
            if isinstance(outcome, _Offer):
                self._counts[OFFERED] += 1
                self._offers.append(outcome)
                targets.append(outcome.target)
            elif outcome:
                self._leave(track, outcome)
            if outcome:
                done.add(index)
        if done:
            self._waiting = [track for index, track in enumerate(self._waiting) if index not in done]
        return sorted(targets, key=lambda target: target.arrives_host_s)

    def _decide(
        self,
        track: Track,
        motion: Motion,
        ground: GroundMap,
        held: Reason | None,
        bound: ErrorBound,
        closures: Sequence[Closure],
    ) -> _Offer | str | None:
        """An offer, why the plant is left, or None while it can wait."""
        tool = self.tool
        if not (crossing := _crossing(motion, track.stem)):
            return OUT_OF_REACH
        at_mm, left_mm = crossing
        if held:
            return held.value if at_mm <= motion.travelled_mm else None
        arrives_host_s = motion.reaches_host_s(at_mm)
        if (in_s := arrives_host_s - motion.host_s) > lead_s(self.tool) + _NOTICE_S:
            return None
        if abs(left_mm) > tool.width_mm / 2:
            return OUT_OF_REACH
        if track.area_mm2 < tool.min_plant_mm2:
            return TOO_SMALL
        if in_s < lead_s(self.tool):
            return TOO_LATE
        if self._was_treated(at_mm, left_mm, closures):
            return TREATED_EARLIER
        place_mm = max(track.place_error_mm, bound_mm(bound)) or _UNCHECKED_SHARE * self._far_mm
        place_mm += self._tracker.drift_mm(track)
        leeway_mm = _LEAST_LEEWAY_MM + _UNFORESEEN_MM_S2 * in_s**2 / 2
        error_mm = math.hypot(track.stem_error_mm, place_mm) + leeway_mm
        if why := self._why_barred(track.stem, error_mm, crossing, ground, closures):
            return why
        target = Target(
            id=track.id,
            tool=tool.name,
            name=track.name,
            area_mm2=track.area_mm2,
            radius_mm=track.radius_mm,
            arrives_host_s=arrives_host_s,
            left_mm=left_mm,
            error_mm=error_mm,
            offered_host_s=motion.host_s,
            ahead_mm=at_mm - motion.travelled_mm,
            x_mm=track.stem.real,
            y_mm=track.stem.imag,
            stem_from=track.stem_from,
        )
        # A newer forecast differs from this one by its own noise too, which the pose's bound already holds.
        return _Offer(target, error_mm - track.stem_error_mm)

    def _why_barred(
        self,
        stem: complex,
        error_mm: float,
        crossing: tuple[float, float],
        ground: GroundMap,
        closures: Sequence[Closure],
    ) -> str | None:
        tool, (at_mm, left_mm) = self.tool, crossing
        reach_mm = error_mm + tool.spot_mm / 2
        first, last = ((tool.width_mm / 2 - left_mm + mm) // tool.lane_width_mm for mm in (-reach_mm, reach_mm))
        for each in closures:
            if (
                each.why != TREATED_EARLIER
                and each.first_lane <= last
                and each.last_lane >= first
                and each.start_mm - reach_mm <= at_mm <= each.end_mm + reach_mm
            ):
                return each.why
        return why_not_clear(ground, stem, reach_mm + beside_mm(tool, self._mode))

    def _was_treated(self, at_mm: float, left_mm: float, closures: Sequence[Closure]) -> bool:
        strip = self._strip(left_mm)
        return any(
            why == TREATED_EARLIER and first <= strip <= last and start_mm <= at_mm <= end_mm
            for why, first, last, start_mm, end_mm in closures
        )

    def _strip(self, left_mm: float) -> int:
        width_mm = self.tool.width_mm
        return int(min(max(width_mm / 2 - left_mm, 0.0), width_mm) // STRIP_MM)

    def _leave(self, track: Track, why: str) -> None:
        self._counts[why] += 1
        self._tracker.release(track)


def lead_s(tool: ToolSettings) -> float:
    """The least time from a target's offer to its arrival."""
    return max(tool.lead_ms, tool.open_ms) / 1000


def _from_tool(pose: Pose, point: complex) -> complex:
    """As ahead_mm + i left_mm."""
    return (point - complex(pose.x_mm, pose.y_mm)) * cmath.exp(-1j * pose.heading_rad)


def _crossing(motion: Motion, point: complex) -> tuple[float, float] | None:
    """The distance travelled when the tool's line passes a point, and how far to the left. None inside a tight turn."""
    at_mm, seen = motion.travelled_mm, _from_tool(motion.pose, point)
    for _ in range(4):
        if (pace := 1 - motion.curvature_per_mm * seen.imag) < LEAST_PACE:
            return None
        at_mm += seen.real / pace
        seen = _from_tool(motion.pose_at(at_mm), point)
    return at_mm, seen.imag


def _compile() -> None:
    """The loops compile on first use, which must not fall in a control step."""
    weed, view, motion = np.zeros((40, 40), bool), View(40, 40, 50, 0, 40, 40), Motion(0.0, Pose(0.0), 0.0, 0.0)
    weed[10:30, 18:22] = weed[18:22, 10:30] = True
    sightings = RecentSightings(2, "")
    for camera in range(2):
        sightings.add(Plants(40, 40, weed, weed), view, motion, Placement(motion), camera)
    Tracker(sightings, Counter()).follow(motion, 100.0, 0.0, 1.0)
    why_not_clear(GroundMap(100.0, 0.0, 1.0), 0j, 1.0)
