"""A picture of the field, with where the shots landed."""

import math

import cv2
import numpy as np

from edgeweed.evaluation.shots import ShotScore, Stretch, lane_middle_mm
from edgeweed.sim.world import World

_MM_PER_PX = 2.5
_STRIP_PX = 1600
_MAX_STRIPS = 8
_HEADER_PX = 26
_SHOT, _MISSED, _CROP_HIT, _INK = (255, 170, 40), (0, 0, 255), (255, 0, 255), (255, 255, 255)


def draw_shots(world: World, stretches: list[Stretch], score: ShotScore, passed_mm: float) -> np.ndarray:
    """Strips of field, read like lines of text. A long drive shows only its beginning."""
    tool, strip_mm = world.config.tool, _STRIP_PX * _MM_PER_PX
    width_px = round(tool.width_mm / _MM_PER_PX)
    length_px = min(_MAX_STRIPS, max(1, math.ceil(passed_mm / strip_mm))) * _STRIP_PX
    seen = world.field.photograph(length_px * _MM_PER_PX / 2, 0, tool.width_mm, width_px, length_px)
    field = cv2.rotate(seen, cv2.ROTATE_90_CLOCKWISE)

    def at(x_mm: float, y_mm: float) -> tuple[int, int]:
        return round(x_mm / _MM_PER_PX), round((tool.width_mm / 2 - y_mm) / _MM_PER_PX)

    wet = field.copy()
    for stretch in stretches:
        left_mm = lane_middle_mm(stretch.lane, tool) + tool.lane_width_mm / 2
        corners = at(stretch.start_mm, left_mm), at(stretch.end_mm, left_mm - tool.lane_width_mm)
        cv2.rectangle(wet, *corners, _SHOT, cv2.FILLED)
        cv2.rectangle(field, *corners, _SHOT, 1)
    field = cv2.addWeighted(field, 0.7, wet, 0.3, 0)
    for plants, colour in ((score.missed, _MISSED), (score.crops_hit, _CROP_HIT)):
        for plant in plants:
            cv2.circle(field, at(plant.x_mm, plant.y_mm), 16, colour, 2, cv2.LINE_AA)
    unreached = np.s_[:, at(passed_mm, 0)[0] :]
    field[unreached] = field[unreached] / 3

    key = "Left to right. Blue: treated. Dark green: crop. Light green: weed. Red ring: missed. Pink ring: crop hit."
    rows = [_header(key)]
    for index, strip in enumerate(np.hsplit(field, length_px // _STRIP_PX)):
        rows += [_header(f"{index * strip_mm / 1000:g} to {(index + 1) * strip_mm / 1000:g} m"), strip]
    return np.vstack(rows)


def _header(text: str) -> np.ndarray:
    band = np.full((_HEADER_PX, _STRIP_PX, 3), 30, np.uint8)
    return cv2.putText(band, text, (8, _HEADER_PX - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _INK, 1, cv2.LINE_AA)
