"""What is wrong now, in plain words. None of this decides anything."""

from collections.abc import Mapping, Sequence

from edgeweed.config.coverage import tools_lanes_text
from edgeweed.config.robot import Config
from edgeweed.control.frame_statistics import FrameTotals
from edgeweed.control.inputs import CameraReport, Equipment, Inputs
from edgeweed.control.planning.duty import dose_trouble
from edgeweed.control.reasons import WORDS, Cause, Reason
from edgeweed.control.rig_findings import rig_troubles
from edgeweed.control.sight_watch import model_trouble
from edgeweed.control.status import ToolStatus
from edgeweed.control.tool_control import ToolControl
from edgeweed.odometry.fusion.report import CameraCheck

_PATIENCE_S = 1.0  # for inputs to come up, before their absence is worth a line
_BOARD_PATIENCE_S = 3.5  # an Arduino restarts when its port opens, and then its clock is measured
_STOP_PRESSED = "it is pressed, or its wire to the board is open; release it before you arm"
_BLIND = 'ground that was not seen is being sprayed, as when_blind = "open" asks; if this lasts, check the cameras'


class TroubleFinder:
    def __init__(self, config: Config, equipment: Equipment, tools: Sequence[ToolControl]) -> None:
        self._config, self._equipment, self._tools = config, equipment, tools
        unwatched = ", ".join(tool.settings.name for tool in tools if not tool.classes.spares_crop)
        self._unwatched = f"; this does not hold {unwatched}, which spares no crop" if unwatched else ""
        self._checks: tuple[CameraCheck, ...] = ()
        self._of_rig: dict[str, str | None] = {}  # from those, which change only with a frame

    def troubles(
        self,
        inputs: Inputs,
        now_s: float,
        running_s: float,
        frames: Sequence[FrameTotals],
        speed_trouble: str | None,
        speed_mm_s: float,
        tools: Sequence[ToolStatus],
        no_crop: Mapping[int, Cause],
    ) -> dict[str, str]:
        """By subject. One that is well is left out. `no_crop` has the cameras that the crop watch has closed."""
        found: dict[str, str | None] = {"emergency stop": _STOP_PRESSED if inputs.board.stop_pressed else None}
        if running_s >= _PATIENCE_S:
            found |= self._of_cameras(inputs.cameras, frames) | {"model": model_trouble(inputs.model, now_s)}
            if running_s >= _BOARD_PATIENCE_S:
                found["board"] = inputs.board.trouble
            if running_s >= _BOARD_PATIENCE_S or not self._equipment.speed_from_board:
                found["odometry"] = speed_trouble
            for tool in tools:
                whose = f", {tool.settings.name}" if len(tools) > 1 else ""
                if tool.top_speed and speed_mm_s > tool.top_speed.m_s * 1000:
                    found[f"speed{whose}"] = "over the top speed, so weeds may be missed; slow down"
                if tool.dose:
                    found[f"dose{whose}"] = dose_trouble(tool.settings, tool.dose)
                if tool.blind_lanes:
                    found[f"blind spraying{whose}"] = _BLIND
            if tools[0].held == Reason.REVERSING:  # other holds are plain to see
                found["tool"] = WORDS[Reason.REVERSING]
            if len(no_crop) == len(inputs.cameras):
                found["crop"] = f"{no_crop[0]}{self._unwatched}"
            else:
                found |= {f"crop, camera {index + 1}": f"{cause}{self._unwatched}" for index, cause in no_crop.items()}
            if inputs.rig.cameras is not self._checks:
                self._checks, self._of_rig = inputs.rig.cameras, rig_troubles(inputs.rig, self._config)
            found |= self._of_rig | {"board's link": inputs.board.timing.advice} | dict(inputs.other_troubles)
        return {subject: words for subject, words in found.items() if words}

    def _of_cameras(self, cameras: Sequence[CameraReport], frames: Sequence[FrameTotals]) -> dict[str, str | None]:
        if len(cameras) == 1:
            return {f"camera {cameras[0].name}": cameras[0].trouble or frames[0].doubt}
        found = {}
        for index, camera in enumerate(() if all(camera.ended for camera in cameras) else cameras):
            trouble = "its recording has ended" if camera.ended else camera.trouble
            if trouble:
                trouble += self._fate_without(index, "close", "closed") + self._fate_without(index, "open", "open")
            found[f"camera {index + 1} ({camera.name})"] = trouble or frames[index].doubt
        return found

    def _fate_without(self, camera: int, when_blind: str, fate: str) -> str:
        lost = {
            tool.settings.name: tool.reasons.lanes_lost_with(camera) if tool.settings.when_blind == when_blind else ()
            for tool in self._tools
        }
        return f"; {fate} without it: {lanes}" if (lanes := tools_lanes_text(lost)) else ""
