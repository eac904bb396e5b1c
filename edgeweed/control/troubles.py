"""What is wrong now, lane by lane and in plain words. None of this decides anything."""

import functools
import math
from collections.abc import Mapping, Sequence

from edgeweed.config.coverage import beside_mm, lanes_seen, lanes_text
from edgeweed.config.robot import Config
from edgeweed.control.frame_statistics import FrameTotals
from edgeweed.control.inputs import CameraReport, Equipment, Inputs
from edgeweed.control.reasons import WORDS, Cause, Reason
from edgeweed.control.rig_findings import rig_troubles
from edgeweed.control.sight_watch import model_trouble
from edgeweed.core.motion import Motion
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.odometry.fusion.report import CameraCheck

_PATIENCE_S = 1.0  # for inputs to come up, before their absence is worth a line
_BOARD_PATIENCE_S = 3.5  # an Arduino restarts when its port opens, and then its clock is measured
_STOP_PRESSED = "it is pressed, or its wire to the board is open; release it before you arm"


class TroubleFinder:
    def __init__(self, config: Config, equipment: Equipment) -> None:
        self._config, self._equipment = config, equipment
        self._lanes_seen = functools.lru_cache(64)(self._find_lanes_seen)
        self._checks: tuple[CameraCheck, ...] = ()
        self._of_rig: dict[str, str | None] = {}  # from those, which change only with a frame

    def closed_by(
        self,
        held: Reason | None,
        cameras: Sequence[CameraReport],
        closed_cameras: Mapping[int, Cause],
        lookahead: LaneLookahead | None,
        motion: Motion | None,
    ) -> tuple[Reason | None, ...]:
        """For each lane, why it would not fire on a weed now. Sparing crop is its ordinary work, and no such reason."""
        tool = self._config.tool
        if held or lookahead is None or motion is None:
            return (held or Reason.SPEED_UNKNOWN,) * tool.lanes
        in_view = self._lanes_seen(frozenset())
        watched = self._lanes_seen(frozenset(index for index, camera in enumerate(cameras) if camera.trouble))
        trusted = self._lanes_seen(frozenset(closed_cameras))
        row = math.floor(motion.travelled_mm / lookahead.step_mm) - lookahead.first_row
        unseen, paces = lookahead.unseen[min(row, len(lookahead.unseen) - 1)].tolist(), lookahead.pace.tolist()

        def reason(lane: int) -> Reason | None:
            if lane not in watched:
                return Reason.CAMERA_LOST if lane in in_view else Reason.OUT_OF_VIEW
            if lane not in trusted:
                return next(iter(closed_cameras.values())).reason
            if paces[lane] * motion.speed_mm_s < tool.min_speed_m_s * 1000:
                return Reason.INSIDE_A_TURN
            return Reason.UNSEEN if unseen[lane] else None

        return tuple(map(reason, range(tool.lanes)))

    def troubles(
        self,
        inputs: Inputs,
        now_s: float,
        running_s: float,
        frames: Sequence[FrameTotals],
        speed_trouble: str | None,
        too_fast: bool,
        held: Reason | None,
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
            found["speed"] = "over the top speed, so weeds may be missed; slow down" if too_fast else None
            found["tool"] = WORDS[held] if held == Reason.REVERSING else None  # other holds are plain to see
            if len(no_crop) == len(inputs.cameras):
                found["crop"] = str(no_crop[0])
            else:
                found |= {f"crop, camera {index + 1}": str(cause) for index, cause in no_crop.items()}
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
            if trouble and (lanes := self._lanes_seen(frozenset()) - self._lanes_seen(frozenset([index]))):
                trouble += f"; closed without it: {lanes_text(lanes)}"
            found[f"camera {index + 1} ({camera.name})"] = trouble or frames[index].doubt
        return found

    def _find_lanes_seen(self, lost: frozenset[int]) -> set[int]:
        config = self._config
        cameras = [camera for index, camera in enumerate(config.camera) if index not in lost]
        return lanes_seen(cameras, config.tool, beside_mm(config.tool, config.perception.mode))
