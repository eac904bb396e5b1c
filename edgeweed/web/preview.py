"""A camera's newest frame with its plants, weed cells and doubted parts, made only when someone asks."""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from edgeweed.config.coverage import MAX_CAMERAS
from edgeweed.config.tool import ToolSettings
from edgeweed.core.clock import Clock
from edgeweed.core.vision.plants import resize_mask
from edgeweed.ground.view import View
from edgeweed.perception.overlay import CELL, UNSEEN, tint
from edgeweed.runtime.watchers.camera_views import CameraView, CameraViews, ground_under_pixels

_LONG_SIDE_PX = 480
_COARSER = 2  # the map and the cells are looked up at every second pixel
_PERIOD_S = 0.09
_STALE_S = 1.0
_JPEG_QUALITY = 75
_STRIPE_PX, _STRIPE_PERIOD_PX = 6, 24  # bold enough to outlast JPEG, on a phone


@lru_cache(MAX_CAMERAS)
def _cell_numbers(view: View, size: tuple[int, int], lanes: int, lane_width_mm: float, cell_mm: float) -> np.ndarray:
    """The number of each pixel's cell; 0 beside the tool."""
    robot_mm = ground_under_pixels(view, *size)
    lane, row = np.floor(lanes / 2 - robot_mm[..., 1] / lane_width_mm), np.floor(robot_mm[..., 0] / cell_mm)
    return np.where((lane >= 0) & (lane < lanes), (row - row.min()) * lanes + lane + 1, 0).astype(np.intp)


@lru_cache(MAX_CAMERAS)
def _stripes(width: int, height: int) -> np.ndarray:
    return np.add.outer(np.arange(height), np.arange(width)) % _STRIPE_PERIOD_PX < _STRIPE_PX


class Preview:
    """For one thread at a time. However many watch, a camera's picture is encoded about ten times a second."""

    def __init__(self, views: CameraViews, tools: Sequence[ToolSettings], clock: Clock) -> None:
        self._views, self._tools, self._clock = views, tools, clock
        self._made: dict[tuple[int, int], tuple[float, bytes]] = {}  # by camera and tool

    def jpeg(self, camera: int, tool: int) -> bytes | None:
        """None while the camera gives nothing: an old picture must not pass for a live one."""
        made_host_s, jpeg = self._made.get((camera, tool), (-math.inf, b""))
        if self._clock() - made_host_s < _PERIOD_S:
            return jpeg
        view = self._views.take(camera, _PERIOD_S, tool)
        if view is None or self._clock() - view.sighting.finished_host_s > _STALE_S:
            return None
        picture = self._draw(view, self._tools[tool])
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
        self._made[camera, tool] = self._clock(), jpeg
        return jpeg

    def _draw(self, view: CameraView, tool: ToolSettings) -> np.ndarray:
        image = view.sighting.frame.image
        scale = _LONG_SIDE_PX / _COARSER / max(image.shape[:2])
        width, height = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
        weed, crop = view.masks(width, height)
        cells = _cell_numbers(view.view, (width, height), tool.lanes, tool.lane_width_mm, tool.cell_mm)
        has_weed = np.zeros(cells.max() + 1, np.uint8)
        has_weed[cells[weed]], has_weed[0] = 1, 0
        size = width * _COARSER, height * _COARSER
        picture = tint(cv2.resize(image, size), resize_mask(weed, *size), resize_mask(crop, *size), 0.5)
        if (doubted := view.doubted(width, height)) is not None:
            picture[resize_mask(doubted, *size) & _stripes(*size)] = UNSEEN
        outlines = cv2.findContours(has_weed[cells], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        return cv2.drawContours(picture, [outline * _COARSER for outline in outlines], -1, CELL, 2)
