"""Turn the ground that nears a tool of lanes into pulses."""

import math
from collections.abc import Callable, Sequence

from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.control.planning.tool_map import ToolMap
from edgeweed.control.planning.treated_history import TreatedHistory
from edgeweed.core.gate import Closure, Stretch
from edgeweed.core.motion import Motion
from edgeweed.core.placement import EXACT, ErrorBound
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.lanes import LEAST_PACE

# A gate's margin allows for the error of each fix, so a closure that has shifted by less is not worth a cancel.
_CLOSURE_SHIFT_MM = 30.0


class LanePlanner(ToolMap):
    def __init__(
        self, config: Config, scheduler: Scheduler, on_treated: Callable[[Motion, Sequence[Stretch]], None]
    ) -> None:
        """`on_treated` is told of treated ground once it has passed the tool."""
        super().__init__(config)
        self.scheduler = scheduler
        self._treated = TreatedHistory(config.tool, scheduler, on_treated)
        self.bound = EXACT  # of a shot that is planned now
        self.is_backing = False  # over ground that has already passed the tool

    def tune(self, tool: ToolSettings) -> None:
        super().tune(tool)
        self.scheduler.tune(tool)

    def forget(self) -> None:
        super().forget()
        self._treated.repaint()

    def fit_view(self, camera: int, plants: Plants) -> bool:
        if changed := super().fit_view(camera, plants):
            self._treated.repaint()  # the map may be a new one
        return changed

    def follow(self, motion: Motion, may_fire: bool, bound: ErrorBound) -> float:
        """Move to `motion`, whose bound this is. Returns how much of the ground ahead the scheduler must be shown."""
        self.ground.follow(motion.pose)
        self.is_backing = self._treated.follow(motion, self.ground, may_fire)
        ahead_mm = max(0.0, motion.advance_mm(self.scheduler.horizon_s)) + self._tool.cell_mm
        self.bound = self.bound_within(ahead_mm, motion, bound)
        return ahead_mm + self.scheduler.beyond_horizon_mm(motion, self.bound)

    def drags_a_lane_back(self, motion: Motion) -> bool:
        """Whether a turn has tightened so fast that a lane with a pulse is about to go backward."""
        if 1 - abs(motion.curvature_per_mm) * self._tool.width_mm / 2 >= LEAST_PACE:
            return False
        paces = (1 - motion.curvature_per_mm * self._tool.lane_left_mm(lane) for lane in range(self._tool.lanes))
        return any(pace < LEAST_PACE and self.scheduler.has_pulse(n, motion.host_s) for n, pace in enumerate(paces))

    def has_pulse_on(self, closures: Sequence[Closure], motion: Motion) -> bool:
        """Whether a pulse that was sent is still to land on ground that has since been closed."""
        closed = [each for each in closures if each.why != "treated earlier"]  # which a job's own pulses soon are
        if not closed:
            return False
        from_mm = motion.travelled_mm + motion.advance_mm(self._tool.close_ms / 1000)
        return any(
            min(end_mm, each.end_mm) - max(start_mm, each.start_mm) > _slack_mm(each)
            for lane, start_mm, end_mm in self.scheduler.treated_between(from_mm, math.inf)
            for each in closed
            if each.first_lane <= lane <= each.last_lane and self.scheduler.has_pulse(lane, motion.host_s)
        )


def _slack_mm(closure: Closure) -> float:
    """One with no ends is a switch, which cannot shift."""
    return 0.0 if math.isinf(closure.start_mm) and math.isinf(closure.end_mm) else _CLOSURE_SHIFT_MM
