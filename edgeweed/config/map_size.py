"""Whether the ground map that a config asks for fits in memory."""

import math
from collections.abc import Sequence

import numpy as np

from edgeweed.config.camera import CameraSettings
from edgeweed.config.tool import ToolSettings

MAX_REACH_CELLS = 1900  # the map then has at most 8192 squares a side, which is 740 MB
_USUAL_SIZE_PX = (640, 480)


def check_map_size(cameras: Sequence[CameraSettings], tools: Sequence[ToolSettings]) -> None:
    """For a config's validator. Each tool has its own map, and they share the memory."""
    most_cells = MAX_REACH_CELLS / (1 if len(tools) == 1 else 2 if len(tools) <= 4 else 4)
    view_mm = max(map(_reach_mm, cameras))
    for tool in tools:
        reach_mm = max((tool.width_mm + tool.footprint_mm) / 2, view_mm + tool.behind_mm) + tool.crop_buffer_mm
        if reach_mm > most_cells * tool.cell_mm:
            raise ValueError(
                f"[tool] cell_mm = {tool.cell_mm:g} is too fine for a map that must reach {reach_mm / 1000:.1f} m from "
                f"{'the tool' if len(tools) == 1 else repr(tool.name)}; use {math.ceil(reach_mm / most_cells)} or "
                "more, or check the cameras' sizes and places"
            )


def _reach_mm(camera: CameraSettings) -> float:
    """From the tool's middle to the farthest ground in view."""
    width_px, height_px = camera.width_px or _USUAL_SIZE_PX[0], camera.height_px or _USUAL_SIZE_PX[1]
    if camera.calibration is None:
        half_mm = camera.view_width_mm / 2
        return math.hypot(camera.ahead_mm + half_mm * height_px / width_px, abs(camera.left_mm) + half_mm)
    pixels = np.stack(np.meshgrid(np.linspace(0, width_px - 1, 33), np.linspace(0, height_px - 1, 129)), axis=-1)
    ground_mm = camera.calibration.ground_from_pixels(pixels) + np.array([camera.ahead_mm, camera.left_mm])
    return float(np.nanmax(np.linalg.norm(ground_mm, axis=-1)))
