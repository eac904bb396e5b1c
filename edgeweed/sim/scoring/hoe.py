"""How much of the ground outside the crop's buffers a hoe has worked."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.evaluation.shots import crossings
from edgeweed.evaluation.truth import Course, Stretch, TruePlant, as_complex
from edgeweed.sim.scoring.figures import percent

_PITCH_MM = 2.0
_BLOCK_ROWS = 2000  # of ground that is drawn at a time
_IN_ROW_MM = 500.0  # a lane's gap between two buffers is within a row if it is shorter than this
_SUBPIXEL_BITS = 4


def worked_figures(
    spared: Sequence[TruePlant],
    worked: Sequence[Sequence[Stretch]],
    tool: ToolSettings,
    course: Course,
    span_mm: tuple[float, float],
    allows: Callable[[np.ndarray], np.ndarray],
) -> list[dict[str, Any]]:
    """A blade cannot work half of its lane, so ground is reachable where the blade's whole width is clear of buffers.

    There is a result for each list in `worked`. `allows` says of points whether they may be worked at all.
    """
    along_mm = np.arange(span_mm[0] + _PITCH_MM / 2, span_mm[1], _PITCH_MM)[:, None]
    lanes_mm = np.array([tool.lane_left_mm(lane) for lane in range(tool.lanes)])
    clear, clear_under_blade, reachable = _clear_ground(spared, tool, course, along_mm[:, 0], lanes_mm)
    pace = (1 - course.curvature(along_mm) * lanes_mm).clip(0)
    m2 = pace * allows(course.place(along_mm, 0, lanes_mm)) * _PITCH_MM * tool.lane_width_mm / 1e6
    in_row = np.column_stack([_short_gaps(lane) for lane in reachable.T])
    results = []
    for stretches in worked:
        cut = np.zeros_like(reachable)
        for each in stretches:
            ends_mm = each.start_mm - tool.nozzle_length_mm / 2, each.end_mm + tool.nozzle_length_mm / 2
            cut[slice(*np.searchsorted(along_mm[:, 0], ends_mm)), each.lane] = True
        results.append(
            {
                "outside_buffers_m2": round(float((m2 * clear).sum()), 3),
                "worked_percent": percent((m2 * clear_under_blade)[cut].sum(), (m2 * clear).sum()),
                "reachable_m2": round(float(m2[reachable].sum()), 3),
                "reachable_worked_percent": percent(m2[reachable & cut].sum(), m2[reachable].sum()),
                "in_row_m2": round(float(m2[in_row].sum()), 3),
                "in_row_worked_percent": percent(m2[in_row & cut].sum(), m2[in_row].sum()),
            }
        )
    return results


def _clear_ground(
    spared: Sequence[TruePlant], tool: ToolSettings, course: Course, along_mm: np.ndarray, lanes_mm: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By row and lane: the share outside every buffer, the part of that under the blade, and whether all is."""
    pad = math.ceil((tool.crop_buffer_mm + tool.footprint_mm / 2) / _PITCH_MM) + 2
    columns = round(tool.width_mm / _PITCH_MM) + 2 * pad
    across_mm = tool.width_mm / 2 - (np.arange(columns) - pad + 0.5) * _PITCH_MM
    off_mm = np.abs(across_mm[:, None] - lanes_mm + 1e-6)
    in_lane, under_blade = ((off_mm < mm / 2).astype(np.float32) for mm in (tool.lane_width_mm, tool.footprint_mm))
    at_mm = crossings(spared, course)[0]
    reach_mm = max((np.ptp(plant.box_mm, axis=0).max() for plant in spared), default=0) + pad * _PITCH_MM
    blocks = [np.zeros((3, 0, tool.lanes))]
    for first in range(0, len(along_mm), _BLOCK_ROWS):
        rows_mm = along_mm[first : first + _BLOCK_ROWS]
        soil = np.ones((len(rows_mm) + 2 * pad, columns), np.uint8)
        for index in np.flatnonzero((at_mm > rows_mm[0] - reach_mm) & (at_mm < rows_mm[-1] + reach_mm)).tolist():
            for leaf in spared[index].leaves:
                passes_mm, left_mm = course.passing(as_complex(leaf), at_mm[index])
                pixels = np.column_stack([across_mm[0] - left_mm, passes_mm - rows_mm[0]]) / _PITCH_MM + (0, pad)
                fixed = np.round(pixels * (1 << _SUBPIXEL_BITS)).astype(np.int32)
                cv2.fillPoly(soil, [fixed], (0,), shift=_SUBPIXEL_BITS)
        gaps_mm = cv2.distanceTransform(soil, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[pad:-pad] * _PITCH_MM
        clear = (gaps_mm > tool.crop_buffer_mm).astype(np.float32)
        shares = (clear @ columns_of / in_lane.sum(axis=0) for columns_of in (in_lane, in_lane * under_blade))
        blocks.append(np.stack([*shares, (1 - clear) @ under_blade == 0]))
    clear, clear_under_blade, reachable = np.concatenate(blocks, axis=1)
    return clear, clear_under_blade, reachable > 0


def _short_gaps(reachable: np.ndarray) -> np.ndarray:
    """Of one lane."""
    blocked, short = np.flatnonzero(~reachable), np.zeros_like(reachable)
    steps = np.diff(blocked)
    for index in np.flatnonzero((steps > 1) & (steps * _PITCH_MM < _IN_ROW_MM)):
        short[blocked[index] + 1 : blocked[index + 1]] = True
    return short
