"""Hand a camera's newest frame, with what the map holds under it, to a viewer on another thread."""

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edgeweed.config.coverage import MAX_CAMERAS
from edgeweed.core.motion import Motion
from edgeweed.core.vision.plants import resize_mask
from edgeweed.ground.map import CROP, WEED, GroundMap
from edgeweed.ground.view import View
from edgeweed.runtime.inputs.perception_loop import Sighting


@dataclass(frozen=True)
class CameraView:
    sighting: Sighting
    view: View
    motion: Motion | None
    ground: GroundMap | None  # a copy, where the sighting is of a band

    @classmethod
    def of(cls, sighting: Sighting, view: View, motion: Motion | None, ground: GroundMap) -> "CameraView":
        if sighting.plants.is_whole:
            return cls(sighting, view, motion, None)
        twin = copy.copy(ground)
        twin.flags = ground.flags.copy()
        return cls(sighting, view, motion, twin)

    def masks(self, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        """Weed and crop over the whole frame. Below a band, the map has what earlier frames found."""
        plants, flags = self.sighting.plants, np.zeros((height, width), np.uint8)
        if self.ground and (motion := self.motion):
            at_mm = motion.travelled_mm + motion.advance_mm(self.sighting.frame.exposed_host_s - motion.host_s)
            flags = self.ground.flags_at(motion.pose_at(at_mm), ground_under_pixels(self.view, width, height))
        weed, crop = flags & WEED > 0, flags & CROP > 0
        top, bottom = (round(share * height) for share in plants.rows)
        if bottom > top:
            weed[top:bottom] = resize_mask(plants.weed, width, bottom - top)
            crop[top:bottom] = resize_mask(plants.crop, width, bottom - top)
        return weed, crop


@lru_cache(2 * MAX_CAMERAS)
def ground_under_pixels(view: View, width: int, height: int) -> np.ndarray:
    """[row, column, 2] of (ahead_mm, left_mm), for the frame scaled to this size. The sky lies far out of reach."""
    columns = (np.arange(width) + 0.5) * view.width_px / width - 0.5
    rows = (np.arange(height) + 0.5) * view.height_px / height - 0.5
    robot_mm = view.robot_from_pixels(np.stack(np.meshgrid(columns, rows), axis=-1))
    return np.nan_to_num(robot_mm, nan=1e5).astype(np.float32)


class CameraViews:
    """A view is made only when one has been asked for, so an unwatched robot pays nothing."""

    def __init__(self, cameras: int) -> None:
        self._wanted = [False] * cameras
        self._made = [threading.Event() for _ in range(cameras)]
        self._views: list[CameraView | None] = [None] * cameras

    def take(self, camera: int, timeout_s: float) -> CameraView | None:
        """Wait so long for a view of the camera's next frame. If none comes, the last that was made is returned."""
        self._made[camera].clear()
        self._wanted[camera] = True
        self._made[camera].wait(timeout_s)
        return self._views[camera]

    def offer(self, camera: int, make: Callable[[], CameraView]) -> None:
        """On the control thread."""
        if self._wanted[camera]:
            self._views[camera], self._wanted[camera] = make(), False
            self._made[camera].set()
