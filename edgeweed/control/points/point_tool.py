"""A tool that treats one spot at a time, such as a laser, a drill or a spot arm."""

from collections import Counter
from collections.abc import Sequence

from edgeweed.config.robot import Config
from edgeweed.control.inputs import Equipment, Inputs
from edgeweed.control.lane_reasons import Reasons
from edgeweed.control.planning.tool_map import ToolMap
from edgeweed.control.points.planner import TREATED_EARLIER, PointPlanner
from edgeweed.control.records import Journal, PlantCounts
from edgeweed.control.status import ToolStatus, ToolTotals
from edgeweed.control.tool_control import ToolControl
from edgeweed.control.top_speed import TopSpeed
from edgeweed.core.gate import Closure, Gate
from edgeweed.core.motion import Motion
from edgeweed.core.orders import Pulse
from edgeweed.core.placement import EXACT, Placement
from edgeweed.core.targets import Target
from edgeweed.core.vision.plants import Plants

_BEYOND_MM = 100.0  # closures are asked for this far past the last stem that may be due, for its bound


class PointTool(ToolControl):
    def __init__(self, config: Config, index: int, equipment: Equipment, gates: Sequence[Gate]) -> None:
        own = config.for_tool(index)
        super().__init__(config, index, equipment, gates, ToolMap(own))
        self.planner = PointPlanner(own)
        self._bound = EXACT
        self._journalled: Counter[str] = Counter()

    @property
    def notice_s(self) -> float:
        return self.planner.notice_s

    @property
    def horizon_s(self) -> float:
        return self.planner.notice_s

    def tune(self, config: Config) -> None:
        super().tune(config)
        self.planner.tool = self.settings

    def forget(self) -> None:
        super().forget()
        self.planner.forget()

    def is_busy(self, now_s: float) -> bool:
        return self.planner.has_offers(now_s)

    def look(self, motion: Motion, inputs: Inputs) -> bool:
        self._bound = self._own(inputs.rig.bound)
        self.map.ground.follow(motion.pose)
        self._read(self.planner.due_mm(motion) + _BEYOND_MM + self.settings.spot_mm / 2, motion)
        return self.planner.must_cancel(motion, self.map.ground, self.closures)

    def cancel(self, now_s: float) -> None:
        self.planner.cancel(now_s)

    def plan(self, motion: Motion, journal: Journal) -> tuple[Sequence[Pulse], Sequence[Target]]:
        targets = self.planner.plan(motion, self.map.ground, self.held, self._bound, self.closures)
        if struck := self.planner.take_struck(motion):
            self._tell_gates(motion, struck)
        if new := Counter(self.planner.counts) - self._journalled:
            self._journalled += new
            journal(PlantCounts(motion.host_s, self.index, new))
        return (), targets

    def status(self, closed_by: Reasons, top_speed: TopSpeed | None) -> ToolStatus:
        return self._status(closed_by, top_speed, ToolTotals(plants=self.planner.counts), 0, None)

    def _of_whole_lanes(self, closures: Sequence[Closure]) -> Sequence[Closure]:
        return [each for each in closures if each.why != TREATED_EARLIER]

    def _add(self, plants: Plants, motion: Motion, placement: Placement, camera: int) -> None:
        super()._add(plants, motion, placement, camera)
        self.planner.add(plants, self.map.views[camera], motion, placement, camera)
