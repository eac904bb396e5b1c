"""Find the middle of each separate weed that nears the tool, so that no gap of a duty cycle falls on it.

A lane's own view cannot do this: there, a seedling beside a large weed is part of one long stretch.
"""

import math

import cv2
import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.core.motion import Motion
from edgeweed.ground.map import WEED, GroundMap

_LONGEST_MM = 200.0  # a longer patch gets a pulse in any case, and its middle is no plant's
_RENEW_MM = 30.0
_PITCH_SQUARES = 0.7  # fine enough to meet every square at any heading
_NEAR = np.ones((5, 5), np.uint8)  # specks within a cell or so of a patch are the tips of its leaves, and no seedlings


class WeedMiddles:
    def __init__(self, tool: ToolSettings) -> None:
        self._tool, self._found_at_mm = tool, math.inf
        self._middles_mm: dict[int, list[float]] = {}

    def find(self, ground: GroundMap, motion: Motion, ahead_mm: float) -> dict[int, list[float]]:
        """By lane, the distances travelled at which a middle passes the tool, in order."""
        if abs(motion.travelled_mm - self._found_at_mm) < _RENEW_MM:
            return self._middles_mm
        tool, pitch_mm = self._tool, ground.square_mm * _PITCH_SQUARES
        travel_mm = np.arange(-_LONGEST_MM / 2, ahead_mm + _RENEW_MM + _LONGEST_MM / 2, pitch_mm, dtype=np.float32)
        left_mm = np.arange(-tool.width_mm / 2, tool.width_mm / 2, pitch_mm, dtype=np.float32)
        weed = ground.flags_at(motion.pose, _swept_mm(motion, travel_mm, left_mm)) & WEED
        _, clumps, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(weed, _NEAR))
        tops, rows = boxes[:, cv2.CC_STAT_TOP], boxes[:, cv2.CC_STAT_HEIGHT]
        is_patch = (tops == 0) | (tops + rows == len(weed)) | (rows * pitch_mm > _LONGEST_MM)
        weed[is_patch[clumps]] = 0
        self._found_at_mm, self._middles_mm = motion.travelled_mm, {}
        for column, row in cv2.connectedComponentsWithStats(weed)[3][1:].tolist():
            from_left_mm = tool.width_mm - column * pitch_mm
            lanes = {(from_left_mm + side * ground.square_mm) // tool.lane_width_mm for side in (-1, 1)}
            for lane in lanes:
                at_mm = motion.travelled_mm + float(travel_mm[0]) + row * pitch_mm
                self._middles_mm.setdefault(int(lane), []).append(at_mm)
        for middles_mm in self._middles_mm.values():
            middles_mm.sort()
        return self._middles_mm


def _swept_mm(motion: Motion, travel_mm: np.ndarray, left_mm: np.ndarray) -> np.ndarray:
    """[travel, left] of (ahead_mm, left_mm): where each point of the tool will be, as seen from the tool now."""
    turn_rad, axle_mm = (travel_mm * motion.curvature_per_mm)[:, None], motion.axle_ahead_mm
    chord_mm, cos, sin = travel_mm[:, None] * np.sinc(turn_rad / math.tau), np.cos(turn_rad), np.sin(turn_rad)
    ahead = chord_mm * np.cos(turn_rad / 2) + axle_mm * (1 - cos) - left_mm * sin
    left = chord_mm * np.sin(turn_rad / 2) - axle_mm * sin + left_mm * cos
    return np.stack([ahead, left], axis=-1).astype(np.float32, copy=False)
