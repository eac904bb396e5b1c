"""How much liquid a tool has used, from the times at which the board says that it switched."""

from edgeweed.config.tool import ToolSettings
from edgeweed.core.orders import BoardReport

_REPORTED_WITHIN_S = 0.5


class LiquidMeter:
    def __init__(self, tool: ToolSettings, flow_l_min: float) -> None:
        self._outputs, self._l_s = tool.outputs, flow_l_min / 60
        self._lag_s = (tool.close_ms - tool.open_ms) / 1000  # by which each pulse flows longer than it is switched
        self._open: dict[int, tuple[float, float]] = {}  # by output: counted up to when, and last known open when
        self.litres = 0.0

    def hear(self, board: BoardReport, now_s: float) -> None:
        for at_s, output, on in board.switched:
            if on and output in self._outputs:
                self._open.setdefault(output, (at_s, at_s))
            elif output in self._open:
                self._close(output, at_s)
        for output, (counted_s, known_s) in list(self._open.items()):
            if output in board.open_lanes:  # a valve that stays open counts as it goes
                up_to_s = max(counted_s, now_s - _REPORTED_WITHIN_S)
                self.litres += (up_to_s - counted_s) * self._l_s
                self._open[output] = up_to_s, now_s
            elif now_s - known_s > _REPORTED_WITHIN_S:  # the report of its off was lost
                self._close(output, known_s)

    def _close(self, output: int, at_s: float) -> None:
        counted_s, _ = self._open.pop(output)
        self.litres += max(0.0, at_s - counted_s + self._lag_s) * self._l_s
