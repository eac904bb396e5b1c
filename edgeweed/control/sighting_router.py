"""Hand each sighting to the tools that may trust it, and say how much of the next frame they need."""

from collections.abc import Sequence

from edgeweed.config.robot import Config
from edgeweed.control.band_hints import BandHistory
from edgeweed.control.crop_watch import CropWatch
from edgeweed.control.inputs import Equipment
from edgeweed.control.reasons import Cause
from edgeweed.control.stuck_ground import StuckGround
from edgeweed.control.tool_control import ToolControl
from edgeweed.core.motion import Motion
from edgeweed.core.orders import TICK_S
from edgeweed.core.placement import Placement
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.band_hint import BandHint


class SightingRouter:
    """Views and motions here are the first tool's."""

    def __init__(self, config: Config, equipment: Equipment, tools: Sequence[ToolControl]) -> None:
        self._tools, self._is_indirect = tools, config.perception.mode == "indirect"
        self._crop_sparers = [tool for tool in tools if tool.classes.spares_crop]
        self._allows_bands = not any(tool.needs_whole_frames for tool in tools)
        self._crop_watch = CropWatch(config, equipment, bool(self._crop_sparers))
        self._bands = [BandHistory() for _ in config.camera]
        self._stuck_ground = [StuckGround() for _ in config.camera]
        self.views = tools[0].map.views
        self.restart_crop_watch()

    def restart_crop_watch(self) -> None:
        self._crop_watch.restart()
        self._hear_crop_watch()

    def fit_views(self, camera: int, plants: Plants) -> None:
        if sum(tool.map.fit_view(camera, plants) for tool in self._tools):
            self._forget(())

    def add(self, plants: Plants, motion: Motion, placement: Placement, camera: int, may_fault: bool) -> Cause | None:
        """Returns the fault that the crop watch has found, if it has found one and `may_fault`."""
        view, was_closed = self.views[camera], self.no_crop.keys()
        if self._stuck_ground[camera].is_due(plants, motion, view, max(tool.horizon_s for tool in self._tools)):
            self._forget(self._tools)
        fault = self._crop_watch.add(camera, plants, motion, view)
        self._hear_crop_watch()
        if fault and may_fault:
            self._forget(self._tools)
        elif self.no_crop.keys() - was_closed:
            self._forget(self._crop_sparers)  # the ground that is on its way to the tool is what raised the doubt
        if trusted := self._crop_watch.trusted_part(camera, plants, view):
            self._bands[camera].add(motion, view, plants.is_whole)
        for tool in self._tools:
            if part := trusted if tool.classes.spares_crop else plants:
                tool.add(part, motion, placement, camera)
            if part or not self._is_indirect:  # which sees nothing without crop, in any light
                tool.note_doubts(plants, motion, camera)
        return fault if may_fault else None

    def forget_all(self) -> None:
        """The odometer has started afresh, so no earlier place or distance means anything."""
        for tool in self._tools:
            tool.forget_doubts()
        self._forget(self._tools)

    def band_hint(self, camera: int, motion: Motion | None, period_s: float | None, late_s: float) -> BandHint:
        """The camera's frames come `period_s` apart, and may be `late_s` older than their stamps."""
        view = self.views[camera]
        if not (self._allows_bands and motion and period_s and motion.speed_mm_s > 0):
            return BandHint(view, motion)
        spare_s = min([tool.spare_s(camera, period_s, motion.speed_mm_s) for tool in self._tools])
        return self._bands[camera].hint(view, motion, spare_s - 2 * TICK_S - late_s)

    def _hear_crop_watch(self) -> None:
        self.no_crop = self._crop_watch.closed_cameras  # which are kept off the maps of tools that spare crop
        self.crop_hold = self.no_crop[0].reason if len(self.no_crop) == len(self.views) else None

    def _forget(self, tools: Sequence[ToolControl]) -> None:
        for tool in tools:
            tool.forget()
        for history in self._bands:
            history.forget()
