"""A picture of the field, with where the shots landed."""

import math

import cv2
import numpy as np

from edgeweed.evaluation.shots import ShotScore, crossings
from edgeweed.evaluation.truth import Stretch, WetGround
from edgeweed.sim.camera import CROP
from edgeweed.sim.world import World

_MM_PER_PX = 2.5
_STRIP_PX = 1600
_MOST_HEIGHT_PX = 2300
_HEADER_PX = 26
_SUBPIXEL_BITS = 4
_SHOT, _MISSED, _CROP_HIT, _INK = (255, 170, 40), (0, 0, 255), (255, 0, 255), (255, 255, 255)
_KEY = "Left to right. Blue: treated. Green outline: crop. Red ring: missed weed. Pink ring: crop hit."
_CROP = (120, 255, 120)


def draw_shots(
    world: World, stretches: list[Stretch], score: ShotScore, passed_mm: float, from_mm: float = 0.0
) -> np.ndarray:
    """Strips of field, read like lines of text. Of a long drive, those with the most crop hit and weeds missed."""
    course, strip_mm = world.drive.course, _STRIP_PX * _MM_PER_PX
    count = max(1, math.ceil((passed_mm - from_mm) / strip_mm - 0.01))
    faults = np.zeros(count)
    for plants, weight in ((score.missed, 1), (score.crops_hit, 100)):
        at_mm = np.nan_to_num(crossings(plants, course)[0])
        np.add.at(faults, ((at_mm - from_mm) // strip_mm).clip(0, count - 1).astype(int), weight)
    wet, strips, height_px = WetGround(stretches, world.config.tool, course), dict[int, np.ndarray](), 0
    for index in np.argsort(-faults, kind="stable").tolist():
        strip = _strip(world, wet, score, from_mm + index * strip_mm, passed_mm)
        if (height_px := height_px + len(strip) + _HEADER_PX) > _MOST_HEIGHT_PX and strips:
            break
        strips[index] = strip
    rows = [_header(_KEY)]
    for index, strip in sorted(strips.items()):
        rows += [_header(f"{index * strip_mm / 1000:g} to {(index + 1) * strip_mm / 1000:g} m"), strip]
    return np.vstack(rows)


def _strip(world: World, wet: WetGround, score: ShotScore, start_mm: float, passed_mm: float) -> np.ndarray:
    """It lies along the chord of its part of the course."""
    course, half_mm = world.drive.course, world.config.tool.width_mm / 2
    along_mm = start_mm + np.linspace(0, _STRIP_PX * _MM_PER_PX, 41)
    middle = course.place(along_mm)
    forward = np.exp(1j * np.angle(middle[-1] - middle[0]))
    sides_mm = ((course.place(along_mm[:, None], 0, [-half_mm, half_mm]) - middle[0]) / forward).imag
    centre = (middle[0] + middle[-1]) / 2 + 1j * forward * (sides_mm.min() + sides_mm.max()) / 2
    height_px = max(1, round(np.ptp(sides_mm) / _MM_PER_PX))
    view = centre.real, centre.imag, height_px * _MM_PER_PX, height_px, _STRIP_PX, float(np.angle(forward))
    field = cv2.rotate(world.field.photograph(*view), cv2.ROTATE_90_CLOCKWISE)

    def at(points: np.ndarray) -> np.ndarray:
        pixels = ((points - centre) / forward).conj() / _MM_PER_PX + complex(_STRIP_PX - 1, height_px - 1) / 2
        return np.round(np.stack([pixels.real, pixels.imag], axis=-1) * (1 << _SUBPIXEL_BITS)).astype(np.int32)

    crop = cv2.rotate(world.field.labels(*view), cv2.ROTATE_90_CLOCKWISE) == CROP
    sprayed = np.zeros(crop.shape, np.uint8)
    for corners in at(wet.corners[np.abs(wet.at_mm[:, 0] - along_mm.mean()) < np.ptp(along_mm)]):
        cv2.fillConvexPoly(sprayed, corners, (1,), cv2.LINE_8, _SUBPIXEL_BITS)
    field[sprayed > 0] = 0.7 * field[sprayed > 0] + 0.3 * np.array(_SHOT)
    for mask, colour in ((crop.view(np.uint8), _CROP), (sprayed, _SHOT)):
        cv2.drawContours(field, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, colour)
    for plants, colour in ((score.missed, _MISSED), (score.crops_hit, _CROP_HIT)):
        for point in at(np.array([complex(plant.x_mm, plant.y_mm) for plant in plants], complex)) >> _SUBPIXEL_BITS:
            cv2.circle(field, point.tolist(), 16, colour, 2, cv2.LINE_AA)
    swath = course.place(
        np.linspace(start_mm - 500, min(passed_mm, along_mm[-1] + 500), 100), 0, [[half_mm], [-half_mm]]
    )
    passed = cv2.fillPoly(np.zeros_like(sprayed), [at(np.append(swath[0], swath[1, ::-1]))], (1,), shift=_SUBPIXEL_BITS)
    field[passed == 0] //= 2
    return field


def _header(text: str) -> np.ndarray:
    band = np.full((_HEADER_PX, _STRIP_PX, 3), 30, np.uint8)
    return cv2.putText(band, text, (8, _HEADER_PX - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _INK, 1, cv2.LINE_AA)
