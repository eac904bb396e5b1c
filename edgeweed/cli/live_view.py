"""The demo's view in the terminal: what perception finds, and which valves are open."""

import itertools
from collections.abc import Collection

from rich.console import Console
from rich.live import Live
from rich.text import Text

from edgeweed.control.points.planner import CANCELLED, OFFERED
from edgeweed.control.status import ToolStatus
from edgeweed.core.clock import now_s
from edgeweed.core.masks.cells import coverage
from edgeweed.runtime.cycle import ControlCycle
from edgeweed.sim.rig import Rig

_ROWS, _COLUMNS = 14, 48
_FINE = 8  # pixels to a character, each way
_REFRESH_S = 0.09
_LOOKS = ((".", "dim yellow"), ("#", "green"), ("*", "bold red"))  # soil, crop, weed


class LiveView:
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._shown_host_s = 0.0
        self._switches_shown = 0

    def __enter__(self) -> "LiveView":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, cycle: ControlCycle, rig: Rig) -> None:
        if not self._console.is_terminal or now_s() - self._shown_host_s <= _REFRESH_S:
            return
        if (view := cycle.views.take(0, _REFRESH_S)) is None:
            return
        self._shown_host_s, at_s, status = now_s(), rig.drive_s(), cycle.status
        weed, crop = view.masks(_FINE * _COLUMNS, _FINE * _ROWS)
        world = rig.world
        text = Text(f"{world.drive.x_mm(at_s) / 1000:5.1f} m  {world.drive.speed_m_s(at_s):.2f} m/s  ")
        text.append(f"{status.pulses} pulses  {status.held.value if status.held else 'spraying'}\n")
        looks = (coverage(crop, _ROWS, _COLUMNS) > 0.2).astype(int)
        looks[coverage(weed, _ROWS, _COLUMNS) > 0.05] = 2
        for row in looks.tolist():
            for look, run in itertools.groupby(row):
                text.append(_LOOKS[look][0] * len(list(run)), _LOOKS[look][1])
            text.append("\n")
        # A pulse is shorter than the time between two views, so show each lane that has fired since the last.
        switches = world.board.switches[self._switches_shown :]
        self._switches_shown += len(switches)
        fired = world.board.open_lanes | {lane for _, lane, on in switches if on}
        for tool in status.tools:
            text.append(tool_row(tool, fired, is_alone=len(status.tools) == 1))
        text.append("# crop   * weed   [ ] valves", "dim")
        self._live.update(text, refresh=True)


def tool_row(tool: ToolStatus, fired: Collection[int], is_alone: bool) -> Text:
    """`fired` has the board's outputs."""
    row, outputs = Text(), tool.settings.outputs
    for lane, output in enumerate(outputs):
        label, style = ("ON", "bold white on blue") if output in fired else (str(lane), "dim")
        row.append(f"[{label:^{max(2, _COLUMNS // len(outputs) - 2)}}]", style)
    if plants := tool.totals.plants:
        row.append(f"{plants[OFFERED] - plants[CANCELLED]} targets".center(_COLUMNS))
    row.append("" if is_alone else f" {tool.settings.name}")
    row.append("\n" if tool.litres is None else f" {tool.litres:.2f} L\n")
    return row
