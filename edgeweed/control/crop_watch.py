"""Make sure that the model finds the crop. In `indirect` mode one that finds none would take all of it for weed."""

import math

from edgeweed.config.robot import Config
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.motion import Motion
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.view import View

_BLIND_LIMIT_MM = 3000.0


class _CameraWatch:
    def __init__(self) -> None:
        self.crop_seen = False
        self.blind_mm = 0.0  # of new ground, since the last crop
        self._farthest_mm = math.inf

    def add(self, has_crop: bool, travelled_mm: float, view_length_mm: float) -> None:
        self.crop_seen |= has_crop
        if has_crop or math.isinf(self._farthest_mm):
            self.blind_mm, self._farthest_mm = 0.0, travelled_mm
        elif travelled_mm > self._farthest_mm:
            self.blind_mm += min(travelled_mm - self._farthest_mm, view_length_mm)
            self._farthest_mm = travelled_mm


class CropWatch:
    def __init__(self, config: Config) -> None:
        self._cameras = len(config.camera) if config.perception.mode == "indirect" else 0
        self.restart()

    def restart(self) -> None:
        self._watches = [_CameraWatch() for _ in range(self._cameras)]

    @property
    def is_waiting(self) -> bool:
        return bool(self._watches) and not any(watch.crop_seen for watch in self._watches)

    def add(self, camera: int, plants: Plants, motion: Motion, view: View) -> Cause | None:
        """Take one sighting. Returns the fault, once that camera has gone too far without crop."""
        if not self._watches:
            return None
        watch = self._watches[camera]
        watch.add(bool(plants.crop.any()), motion.travelled_mm, view.length_mm)
        if watch.blind_mm < _BLIND_LIMIT_MM:
            return None
        where = f" by camera {camera + 1}" if self._cameras > 1 else ""
        return Cause(Reason.CROP_LOST, f"{_BLIND_LIMIT_MM / 1000:g} m{where}")

    def trusts(self, camera: int) -> bool:
        """Whether this camera's sightings may go on the map."""
        return not self._watches or self._watches[camera].crop_seen
