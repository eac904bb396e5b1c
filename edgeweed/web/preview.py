"""A camera's newest frame with its plants and weed cells, made only when someone asks."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from edgeweed.config.coverage import MAX_CAMERAS
from edgeweed.core.clock import now_s
from edgeweed.core.vision.plants import resize_mask
from edgeweed.ground.map import CROP, WEED
from edgeweed.ground.view import View
from edgeweed.perception.overlay import CELL, tint
from edgeweed.runtime.inputs.perception_loop import Sighting
from edgeweed.runtime.pipeline import Pipeline

_LONG_SIDE_PX = 480
_COARSER = 2  # the map and the cells are looked up at every second pixel
_PERIOD_S = 0.09
_STALE_S = 1.0
_JPEG_QUALITY = 75


@dataclass(frozen=True)
class _Grid:
    robot_mm: np.ndarray  # [row, column, 2]
    cells: np.ndarray  # the number of each pixel's cell; 0 beside the tool


@lru_cache(MAX_CAMERAS)
def _grid(view: View, size: tuple[int, int], lanes: int, lane_width_mm: float, cell_mm: float) -> _Grid:
    axes = ((np.arange(n) + 0.5) * px / n - 0.5 for n, px in zip(size, (view.width_px, view.height_px), strict=True))
    robot_mm = np.nan_to_num(view.robot_from_pixels(np.stack(np.meshgrid(*axes), axis=-1)), nan=1e5).astype(np.float32)
    lane, row = np.floor(lanes / 2 - robot_mm[..., 1] / lane_width_mm), np.floor(robot_mm[..., 0] / cell_mm)
    numbers = np.where((lane >= 0) & (lane < lanes), (row - row.min()) * lanes + lane + 1, 0)
    return _Grid(robot_mm, numbers.astype(np.intp))


class Preview:
    """For one thread at a time. However many watch, a camera's picture is encoded about ten times a second."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._made: dict[int, tuple[float, bytes]] = {}

    def jpeg(self, camera: int) -> bytes | None:
        """None while the camera gives nothing: an old picture must not pass for a live one."""
        made_host_s, jpeg = self._made.get(camera, (-math.inf, b""))
        if now_s() - made_host_s < _PERIOD_S:
            return jpeg
        self._pipeline.sighted.clear()
        self._pipeline.sighted.wait(_PERIOD_S)
        sighting = self._pipeline.cameras[camera].latest
        if sighting is None or now_s() - sighting.finished_host_s > _STALE_S:
            return None
        jpeg = cv2.imencode(".jpg", self._draw(sighting), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
        self._made[camera] = now_s(), jpeg
        return jpeg

    def _draw(self, sighting: Sighting) -> np.ndarray:
        plants, tool, controller = sighting.plants, self._pipeline.config.tool, self._pipeline.controller
        scale = _LONG_SIDE_PX / _COARSER / max(plants.width, plants.height)
        width, height = max(1, round(plants.width * scale)), max(1, round(plants.height * scale))
        view = controller.views[sighting.frame.camera]
        grid = _grid(view, (width, height), tool.lanes, tool.lane_width_mm, tool.cell_mm)
        flags = np.zeros((height, width), np.uint8)
        if not plants.is_whole and (motion := controller.motion):  # below a band, the map has what earlier ones saw
            at_mm = motion.travelled_mm + motion.advance_mm(sighting.frame.exposed_host_s - motion.host_s)
            flags = controller.ground.flags_at(motion.pose_at(at_mm), grid.robot_mm)
        weed, crop = flags & WEED > 0, flags & CROP > 0
        top, bottom = (round(share * height) for share in plants.rows)
        if bottom > top:
            weed[top:bottom], crop[top:bottom] = (
                resize_mask(m, width, bottom - top) for m in (plants.weed, plants.crop)
            )
        has_weed = np.zeros(grid.cells.max() + 1, np.uint8)
        has_weed[grid.cells[weed]], has_weed[0] = 1, 0
        size = width * _COARSER, height * _COARSER
        picture = tint(cv2.resize(sighting.frame.image, size), resize_mask(weed, *size), resize_mask(crop, *size), 0.5)
        outlines = cv2.findContours(has_weed[grid.cells], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        return cv2.drawContours(picture, [outline * _COARSER for outline in outlines], -1, CELL, 2)
