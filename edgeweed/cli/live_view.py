"""The demo's view in the terminal: what perception finds, and which valves are open."""

import itertools

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from edgeweed.core.clock import now_s
from edgeweed.core.masks.cells import coverage
from edgeweed.core.vision.plants import resize_mask
from edgeweed.runtime.inputs.perception_loop import Sighting
from edgeweed.runtime.pipeline import Pipeline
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
        self._weed, self._crop = np.zeros((2, _FINE * _ROWS, _FINE * _COLUMNS), bool)
        self._scrolled_rows = 0

    def __enter__(self) -> "LiveView":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def _take_in(self, pipeline: Pipeline, sighting: Sighting) -> None:
        """A band shows only new ground, so what earlier ones showed moves down the view."""
        plants, (height, width), rows = sighting.plants, self._weed.shape, self._scrolled_rows
        if motion := pipeline.controller.motion:
            travelled_mm = motion.travelled_mm + motion.advance_mm(sighting.frame.exposed_host_s - motion.host_s)
            rows = round(travelled_mm / pipeline.controller.views[0].length_mm * height)
        moved, self._scrolled_rows = rows - self._scrolled_rows, rows
        top, bottom = (round(share * height) for share in plants.rows)
        for shown, found in ((self._weed, plants.weed), (self._crop, plants.crop)):
            shown[:] = np.roll(shown, moved, axis=0)
            shown[:top] = False
            shown[top:bottom] = resize_mask(found, width, bottom - top)

    def show(self, pipeline: Pipeline, rig: Rig) -> None:
        if not (self._console.is_terminal and pipeline.latest):
            return
        self._take_in(pipeline, pipeline.latest)
        if now_s() - self._shown_host_s <= _REFRESH_S:
            return
        self._shown_host_s, at_s = now_s(), rig.drive_s()
        world = rig.world
        text = Text(f"{world.drive.x_mm(at_s) / 1000:5.1f} m  {world.drive.speed_m_s(at_s):.2f} m/s  ")
        text.append(f"{pipeline.controller.scheduler.shots} pulses  {pipeline.controller.held or 'spraying'}\n")
        looks = (coverage(self._crop, _ROWS, _COLUMNS) > 0.2).astype(int)
        looks[coverage(self._weed, _ROWS, _COLUMNS) > 0.05] = 2
        for row in looks.tolist():
            for look, run in itertools.groupby(row):
                text.append(_LOOKS[look][0] * len(list(run)), _LOOKS[look][1])
            text.append("\n")
        # A pulse is shorter than the time between two views, so show each lane that has fired since the last.
        switches = world.board.switches[self._switches_shown :]
        self._switches_shown += len(switches)
        fired = world.board.open_lanes | {lane for _, lane, on in switches if on}
        lanes = world.config.tool.lanes
        for lane in range(lanes):
            label, style = ("ON", "bold white on blue") if lane in fired else (str(lane), "dim")
            text.append(f"[{label:^{_COLUMNS // lanes - 2}}]", style)
        text.append("\n# crop   * weed   [ ] valves", "dim")
        self._live.update(text, refresh=True)
