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
from edgeweed.ground.map import CROP, SEEN, WEED, GroundMap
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
        plants, flags = self.sighting.plants, self._flags(width, height)
        return self._with_band(flags & WEED > 0, plants.weed), self._with_band(flags & CROP > 0, plants.crop)

    def doubted(self, width: int, height: int) -> np.ndarray | None:
        """Where the picture is not trusted, and below a band the ground that is unseen. None if all is trusted."""
        plants = self.sighting.plants
        if plants.seen is None or plants.seen.all():
            return None
        unseen = self._flags(width, height) & SEEN == 0
        unseen[: round(plants.rows[0] * height)] = False  # ground above the band has yet to be looked at
        return self._with_band(unseen, ~plants.seen)

    def _flags(self, width: int, height: int) -> np.ndarray:
        if not (self.ground and (motion := self.motion)):
            return np.zeros((height, width), np.uint8)
        at_mm = motion.travelled_mm + motion.advance_mm(self.sighting.frame.exposed_host_s - motion.host_s)
        return self.ground.flags_at(motion.pose_at(at_mm), ground_under_pixels(self.view, width, height))

    def _with_band(self, mask: np.ndarray, raster: np.ndarray) -> np.ndarray:
        """Put one of the sighting's rasters in its rows of the mask."""
        height, width = mask.shape
        top, bottom = (round(share * height) for share in self.sighting.plants.rows)
        if bottom > top:
            mask[top:bottom] = resize_mask(raster, width, bottom - top)
        return mask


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
        self._wanted = [set[int]() for _ in range(cameras)]  # the tools whose view is asked for
        self._made = [threading.Event() for _ in range(cameras)]
        self._views: dict[tuple[int, int], CameraView] = {}  # by camera and tool

    def take(self, camera: int, timeout_s: float, tool: int = 0) -> CameraView | None:
        """Wait so long for a view of the camera's next frame. If none comes, the last that was made is returned."""
        self._made[camera].clear()
        self._wanted[camera].add(tool)
        self._made[camera].wait(timeout_s)
        return self._views.get((camera, tool))

    def offer(self, camera: int, make: Callable[[int], CameraView]) -> None:
        """On the control thread. `make` is handed a tool's place in the config."""
        if wanted := self._wanted[camera]:
            while wanted:
                tool = wanted.pop()
                self._views[camera, tool] = make(tool)
            self._made[camera].set()
