"""Open each valve in turn, to check the wiring."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from edgeweed.config.tool import ValveSettings
from edgeweed.control.commands import Click
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.motion import Motion
from edgeweed.core.orders import Edge, Pulse

_CLICK_MS = 100
_NOTICE_S, _PAUSE_S = 0.1, 0.3
_STILL_MM_S = 100.0  # a receiver at rest reports nearly this


def click_ms(min_on_ms: float) -> float:
    return max(_CLICK_MS, min_on_ms)


def each_valve(tools: Sequence[ValveSettings]) -> list[Click]:
    """Tool by tool, and from left to right. An output that no tool has is left alone."""
    return [Click(output, click_ms(tool.min_on_ms) / 1000) for tool in tools for output in tool.outputs]


def why_not_still(motion: Motion | None, sensor_trouble: str | None) -> Cause | None:
    """For a robot that has a speed sensor. One that has failed could hide any movement."""
    if motion is None:
        return Cause(Reason.SPEED_SENSOR_FAILED, sensor_trouble or "it has given no speed yet")
    speed_mm_s = abs(motion.speed_mm_s)
    return Cause(Reason.MOVING, f"{speed_mm_s / 1000:.1f}") if speed_mm_s > _STILL_MM_S else None


@dataclass(frozen=True)
class LaneTestProgress:
    running: bool = True
    lane: int = -1  # whose turn it is
    failure: Cause | None = None


class LaneTest:
    def __init__(self, clicks: Sequence[Click]) -> None:
        self._clicks = deque(clicks)
        self._next_host_s: float | None = None
        self._was_switched = True
        self.progress = LaneTestProgress()

    def stop(self, why: Cause) -> None:
        if self.progress.running:
            self.progress = replace(self.progress, running=False, failure=why)

    def step(self, now_s: float, switched: Iterable[Edge]) -> list[Pulse]:
        """`switched` is what the board has reported since the last step."""
        lane = self.progress.lane
        self._was_switched |= any(edge_lane == lane and on for _, edge_lane, on in switched)
        if self._next_host_s is not None and now_s < self._next_host_s:
            return []
        if not self._was_switched:
            self.stop(Cause(Reason.NOT_SWITCHED, str(lane)))
            return []
        if not self._clicks:
            self.progress = replace(self.progress, running=False)
            return []
        click, start_s = self._clicks.popleft(), now_s + _NOTICE_S
        self.progress, self._was_switched = LaneTestProgress(lane=click.lane), False
        self._next_host_s = start_s + click.open_s + _PAUSE_S
        return [Pulse(click.lane, start_s, start_s + click.open_s)]
