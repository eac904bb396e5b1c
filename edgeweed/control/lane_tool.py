"""A tool of lanes, whether nozzles or blades: its pulses, and the accounts of what they did."""

from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType

from edgeweed.config.robot import Config
from edgeweed.control.area_accounts import AreaAccounts
from edgeweed.control.inputs import Equipment, Inputs
from edgeweed.control.lane_reasons import Reasons
from edgeweed.control.liquid import LiquidMeter
from edgeweed.control.planning.planner import LanePlanner
from edgeweed.control.planning.schedulers import make_scheduler
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.control.planning.weed_middles import WeedMiddles
from edgeweed.control.records import Journal
from edgeweed.control.status import ToolStatus, ToolTotals
from edgeweed.control.tool_control import ToolControl
from edgeweed.control.top_speed import TopSpeed, valve_top_speed
from edgeweed.core.gate import Gate
from edgeweed.core.motion import Motion
from edgeweed.core.orders import BoardReport, LinkTiming, Pulse
from edgeweed.core.targets import Target
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.lookahead import LaneLookahead


class LaneTool(ToolControl):
    def __init__(
        self, config: Config, index: int, equipment: Equipment, gates: Sequence[Gate], timetable: EdgeTimetable
    ) -> None:
        """The `timetable` is shared by every tool on the board."""
        own = config.for_tool(index)
        self.scheduler = make_scheduler(own.tool, config.link(), timetable, config.odometry.max_accel_m_s2)
        self.planner = LanePlanner(own, self.scheduler, self._tell_gates)
        super().__init__(config, index, equipment, gates, self.planner)
        self.accounts = AreaAccounts(own, index)
        self._liquid = LiquidMeter(own.tool, own.tool.flow_l_min) if own.tool.flow_l_min else None
        self._middles = WeedMiddles(own.tool) if own.tool.rate_l_ha else None
        self._timing = LinkTiming()
        self._workable: LaneLookahead | None = None  # the lookahead as the scheduler is to take it
        self._totals = ToolTotals()

    @property
    def notice_s(self) -> float:
        return self.scheduler.notice_s

    @property
    def horizon_s(self) -> float:
        return self.scheduler.horizon_s

    @property
    def needs_whole_frames(self) -> bool:
        return self.settings.min_plant_mm2 > 0  # a band cuts plants in two

    def tune(self, config: Config) -> None:
        super().tune(config)
        self.accounts.causes.tune(config.for_tool(self.index))

    def forget_doubts(self) -> None:
        self.accounts.causes.forget()

    def note_doubts(self, plants: Plants, motion: Motion, camera: int) -> None:
        self.accounts.causes.add(camera, plants, motion.travelled_mm, self.map.views[camera])

    def hear(self, board: BoardReport, now_s: float) -> None:
        if board.timing is not self._timing and board.timing != self._timing:
            self.scheduler.adapt(board.timing)
        self._timing = board.timing
        if self._liquid:
            self._liquid.hear(board, now_s)

    def is_busy(self, now_s: float) -> bool:
        return any(self.scheduler.has_pulse(lane, now_s) for lane in range(self.settings.lanes))

    def look(self, motion: Motion, inputs: Inputs) -> bool:
        planner = self.planner
        ahead_mm = planner.follow(motion, not self.held, self._own(inputs.rig.bound))
        lookahead = self._read(ahead_mm, motion)
        if self._middles and not self.held:
            lookahead = replace(lookahead, weed_middles_mm=self._middles.find(planner.ground, motion, ahead_mm))
        self.opens_blind = self.settings.when_blind == "open" and not inputs.speed_doubted
        self._workable = lookahead.with_unseen_as_weed() if self.opens_blind else lookahead
        return (
            planner.drags_a_lane_back(motion)
            or planner.has_pulse_on(self.closures, motion)
            or self.scheduler.must_cancel(motion, self._workable)
        )

    def cancel(self, now_s: float) -> None:
        self.scheduler.cancel(now_s, self.motion)

    def plan(self, motion: Motion, journal: Journal) -> tuple[Sequence[Pulse], Sequence[Target]]:
        planner, accounts, held = self.planner, self.accounts, self.held
        if not (planner.lookahead and self._workable):
            return (), ()
        pulses = [] if held else self.scheduler.plan(motion, self._workable, planner.bound)
        if planner.is_backing:
            accounts.rewind()
        litres = self._liquid.litres if self._liquid else 0.0
        if block := accounts.count(planner.lookahead, motion, self.scheduler, held and held.value, litres):
            journal(block)
            saved_share = accounts.saved_share if self.settings.kind == "spray" else None
            ground_m2 = MappingProxyType(dict(accounts.area_m2))
            self._totals = ToolTotals(ground_m2, accounts.worked_m2, saved_share, accounts.blind_m2)
        if first_output := self.settings.first_output:
            pulses = [replace(pulse, lane=first_output + pulse.lane) for pulse in pulses]
        return pulses, ()

    def top_speed(self, latency_s: float, period_s: float, camera: int) -> TopSpeed:
        by_camera = super().top_speed(latency_s, period_s, camera)
        by_valve = valve_top_speed(self.scheduler.least_room_s, self.accounts.crop_gaps.tight_mm)
        return min(by_camera, by_valve) if by_valve else by_camera

    def status(self, closed_by: Reasons, top_speed: TopSpeed | None) -> ToolStatus:
        litres = self._liquid.litres if self._liquid else None
        status = self._status(closed_by, top_speed, self._totals, self.scheduler.shots, litres)
        if self._liquid and self.motion and self._workable and not self.held:
            return status._replace(dose=self.scheduler.dose(self.motion, self._workable))
        return status
