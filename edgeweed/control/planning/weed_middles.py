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
_LEAST_SQUARES = 3  # a smaller speck is mostly a leaf's tip; if it stands alone, it gets a pulse in any case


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
        _, _, boxes, middles = cv2.connectedComponentsWithStats(weed)
        self._found_at_mm, self._middles_mm = motion.travelled_mm, {}
        for (_, top, _, rows, pixels), (column, row) in zip(boxes[1:].tolist(), middles[1:].tolist(), strict=True):
            if top == 0 or top + rows == len(weed) or rows * pitch_mm > _LONGEST_MM:
                continue
            if pixels * _PITCH_SQUARES**2 < _LEAST_SQUARES:
                continue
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
