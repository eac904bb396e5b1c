"""What the control step does for every tool, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from edgeweed.config.robot import Config
from edgeweed.control.class_groups import ClassGroups
from edgeweed.control.inputs import Equipment, Inputs
from edgeweed.control.lane_reasons import LaneReasons, Reasons
from edgeweed.control.planning.tool_map import ToolMap
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.records import Journal
from edgeweed.control.status import ToolStatus, ToolTotals
from edgeweed.control.top_speed import TopSpeed, camera_top_speed, spare_s
from edgeweed.core.gate import Closure, Gate, Stretch
from edgeweed.core.motion import Motion
from edgeweed.core.orders import BoardReport, Pulse
from edgeweed.core.placement import ErrorBound, Placement
from edgeweed.core.targets import Target
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.lookahead import LaneLookahead

_LEAST_AHEAD_MM = 200.0


class ToolControl(ABC):
    """Each step calls `hold` and `look` on every tool, then `cancel` on all or on none, and then `plan`.

    `look` and `plan` are handed the tool's own `motion`. Every other motion and bound is the first tool's.
    """

    def __init__(self, config: Config, index: int, equipment: Equipment, gates: Sequence[Gate], map_: ToolMap) -> None:
        own = config.for_tool(index)
        self.index, self.settings, self.map, self._gates = index, own.tool, map_, gates
        self.classes, self.reasons = ClassGroups(own.tool, equipment), LaneReasons(own)
        self.held: Reason | None = Reason.DISARMED
        self.closures: tuple[Closure, ...] = ()  # that the gates gave at the last step
        self.opens_blind = False  # at the last step
        self.motion: Motion | None = None  # the tool's own, at the last step
        self._closed_s: Mapping[str, float] = MappingProxyType({})
        # Most of a shot's error grows with the way from the camera to the tool.
        ahead_mm = max(_LEAST_AHEAD_MM, min(camera.ahead_mm for camera in config.camera))
        self._farther = 1 + own.tool.behind_mm / ahead_mm

    @property
    @abstractmethod
    def notice_s(self) -> float:
        """How long before the tool reaches it ground must be known."""

    @property
    @abstractmethod
    def horizon_s(self) -> float:
        """How far ahead `plan` looks."""

    @property
    def needs_whole_frames(self) -> bool:
        return False

    @abstractmethod
    def is_busy(self, now_s: float) -> bool:
        """Whether anything that it has ordered is still to come."""

    @abstractmethod
    def look(self, motion: Motion, inputs: Inputs) -> bool:
        """Read the ground ahead. True if something that it has ordered must be taken back."""

    @abstractmethod
    def cancel(self, now_s: float) -> None:
        """The board was told to close every lane."""

    @abstractmethod
    def plan(self, motion: Motion, journal: Journal) -> tuple[Sequence[Pulse], Sequence[Target]]:
        """What is due to be sent, with each pulse's lane as the board's output."""

    @abstractmethod
    def status(self, closed_by: Reasons, top_speed: TopSpeed | None) -> ToolStatus: ...

    def hear(self, board: BoardReport, now_s: float) -> None:
        return None

    def tune(self, config: Config) -> None:
        own = config.for_tool(self.index)
        self.settings, self.reasons = own.tool, LaneReasons(own)  # a wider crop buffer may reach out of view
        self.map.tune(own.tool)

    def forget(self) -> None:
        self.map.forget()

    def forget_doubts(self) -> None:
        return None

    def add(self, plants: Plants, motion: Motion, placement: Placement, camera: int) -> None:
        """Take the part of a sighting that this tool may trust."""
        if self.settings.behind_mm:
            motion = motion.behind(self.settings.behind_mm)
            placement = replace(placement, motion=motion, bound=placement.bound.farther(self._farther))
        self._add(self.classes.select(plants), motion, placement, camera)

    def note_doubts(self, plants: Plants, motion: Motion, camera: int) -> None:
        """Take a whole sighting, trusted or not, so that unseen ground can be counted under its cause."""
        return None

    def hold(self, of_robot: Reason | None, for_crop: Reason | None, motion: Motion | None, since_s: float) -> bool:
        """Decide whether the tool may work, `since_s` after the last step. True if it has just been stopped."""
        if was_held := self.held:
            closed_s = self._closed_s
            self._closed_s = MappingProxyType({**closed_s, was_held.value: closed_s.get(was_held.value, 0) + since_s})
        self.motion, self.closures = motion and motion.behind(self.settings.behind_mm), ()
        if not of_robot and motion and motion.speed_mm_s < self.settings.min_speed_m_s * 1000:
            of_robot = Reason.TOO_SLOW
        self.held = of_robot or (for_crop if self.classes.spares_crop else None)
        return bool(self.held and not was_held)

    def top_speed(self, latency_s: float, period_s: float, camera: int) -> TopSpeed:
        """For a camera with this latency from exposure to the map, and this time from one frame used to the next."""
        return camera_top_speed(self.settings, self.map.views[camera], self.notice_s, latency_s, period_s)

    def spare_s(self, camera: int, period_s: float, speed_mm_s: float) -> float:
        """The longest latency that this camera may have at this speed."""
        return spare_s(self.settings, self.map.views[camera], self.notice_s, period_s, speed_mm_s)

    def closed_by(self, lost: frozenset[int], flawed: dict[int, Cause], no_crop: Mapping[int, Cause]) -> Reasons:
        """The arguments are the cameras that give no frames, fail the self-check, and find too little crop."""
        lookahead, motion = self.map.lookahead, self.motion
        if self.held or lookahead is None or motion is None:
            return (self.held or Reason.SPEED_UNKNOWN,) * self.settings.lanes
        closed = {**flawed, **no_crop} if no_crop and self.classes.spares_crop else flawed
        return self.reasons.closed_by(lost, closed, lookahead, motion, self.opens_blind)

    def _status(
        self, closed_by: Reasons, top_speed: TopSpeed | None, totals: ToolTotals, pulses: int, litres: float | None
    ) -> ToolStatus:
        now = self.held, closed_by, self._blind_lanes(closed_by), top_speed, self.map.growth
        return ToolStatus(
            self.settings, self.classes.treated, self.classes.spared, *now, self._closed_s, totals, pulses, litres
        )

    def _blind_lanes(self, closed_by: Reasons) -> tuple[int, ...]:
        if not (self.opens_blind and self.motion and (lookahead := self.map.lookahead)):
            return ()
        unseen = lookahead.unseen[lookahead.row_at(self.motion.travelled_mm)]
        return tuple(lane for lane in unseen.nonzero()[0].tolist() if not closed_by[lane])

    def _add(self, plants: Plants, motion: Motion, placement: Placement, camera: int) -> None:
        """All in the tool's own terms."""
        self.map.add(plants, motion, placement, camera)

    def _own(self, bound: ErrorBound) -> ErrorBound:
        return bound.farther(self._farther) if self.settings.behind_mm else bound

    def _read(self, ahead_mm: float, motion: Motion) -> LaneLookahead:
        """The ground up to that far ahead of the tool, with what the gates close of it."""
        lookahead = self.map.read(ahead_mm, motion)
        if self._gates:
            ends_mm = lookahead.at_mm(0), lookahead.at_mm(len(lookahead.weed))
            self.closures = tuple(each for gate in self._gates for each in gate.closures(self.index, motion, *ends_mm))
            self.map.lookahead = lookahead = lookahead.closing(self._of_whole_lanes(self.closures))
        return lookahead

    def _of_whole_lanes(self, closures: Sequence[Closure]) -> Sequence[Closure]:
        return closures

    def _tell_gates(self, motion: Motion, stretches: Sequence[Stretch]) -> None:
        for gate in self._gates:
            gate.note_treated(self.index, motion, stretches)
