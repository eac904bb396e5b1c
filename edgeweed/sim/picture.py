"""A picture of the field, with where the shots landed."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.evaluation.shots import ShotScore
from edgeweed.evaluation.truth import WetGround
from edgeweed.sim.lighting import Lighting
from edgeweed.sim.world import World

_MM_PER_PX = 2.5
_STRIP_PX = 1600
_STRIP_MM = _STRIP_PX * _MM_PER_PX
_SHRINKS = (1, 2, 4, 5, 8)  # each divides a strip's pixels
_MOST_HEIGHT_PX = 8000  # of field, on a straight course
_HEADER_PX = 26
_KEY_LETTERS = 160
_SUBPIXEL_BITS = 4
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.55
_COLUMNS_PX = (8, 140, 320, 560, 800, 940)  # of the table of light
_CROP, _INK, _BACKGROUND, _FORBIDDEN = (120, 255, 120), (255, 255, 255), (30, 30, 30), (0, 0, 200)
_SPARED, _MISSED, _CROP_HIT = (0, 220, 255), (0, 0, 255), (255, 0, 255)
TOOL_COLOURS = {  # one for each tool that a config may have
    "Blue": (255, 170, 40),
    "Orange": (30, 140, 255),
    "White": (255, 255, 255),
    "Violet": (255, 90, 170),
    "Cyan": (255, 255, 0),
    "Rose": (170, 170, 255),
    "Navy": (170, 40, 0),
    "Black": (0, 0, 0),
}
_KEY = "Green outline: crop. Red ring: missed {0}. Yellow ring: {0} spared beside crop. Pink ring: {1} hit."

Rings = dict[tuple[int, int, int], np.ndarray]  # by colour, the plants' centres as x_mm + i y_mm


@dataclass(frozen=True)
class Layer:
    """What one tool did."""

    label: str
    wet: WetGround
    score: ShotScore  # by its own purpose
    behind_mm: float = 0.0
    aims_mm: Sequence[complex] = ()


def draw_shots(
    world: World,
    layers: Sequence[Layer],
    passed_mm: float,
    from_mm: float = 0.0,
    table: Sequence[Sequence[str]] = (),
) -> np.ndarray:
    """The whole drive as strips of field, read like lines of text. A long drive is drawn at a smaller scale.

    `table` has the result under each light, and goes above the field.
    """
    tool = max(world.config.tools, key=lambda each: each.width_mm)
    count = max(1, math.ceil((passed_mm - from_mm - tool.cell_mm) / _STRIP_MM))
    full_height_px = count * tool.width_mm / _MM_PER_PX
    shrink = next((each for each in _SHRINKS if full_height_px / each**2 <= _MOST_HEIGHT_PX), _SHRINKS[-1])
    scores = [layer.score for layer in layers]
    spared = [weed for each in scores for weed in set(each.unreachable).difference(each.unreachable_hit)]
    missed, harmed = ([plant for each in scores for plant in getattr(each, kind)] for kind in ("missed", "crops_hit"))
    rings: Rings = {
        colour: np.array([plant.centre_mm for plant in plants], complex)
        for colour, plants in ((_SPARED, spared), (_MISSED, missed), (_CROP_HIT, harmed))
    }
    colours = " ".join(f"{name}: {layer.label}." for name, layer in zip(TOOL_COLOURS, layers, strict=False))
    is_plain = all((each.treat, each.spare) == (("weed",), ("crop",)) for each in world.config.tools)
    key = _KEY.format(*(("weed", "crop") if is_plain else ("target", "spared plant")))
    key += " Red tint: forbidden." if world.limits else ""
    lines = [header(text) for text in textwrap.wrap(f"Left to right. {colours} {key}", _KEY_LETTERS)]
    lines += [header(*row) for row in table]
    for first in range(0, count, shrink):
        starts_mm = from_mm + _STRIP_MM * np.arange(first, min(first + shrink, count))
        strips = [_strip(world, layers, rings, start_mm, passed_mm, shrink) for start_mm in starts_mm.tolist()]
        end_mm = min(starts_mm[-1] + _STRIP_MM, passed_mm)
        lines += [header(f"{(starts_mm[0] - from_mm) / 1000:g} to {round((end_mm - from_mm) / 1000, 1):g} m")]
        lines += [_side_by_side(strips)]
        if world.lighting:
            _mark_light(lines[-1], world.lighting, float(starts_mm[0]), _MM_PER_PX * shrink)
    return np.vstack(lines)


def _mark_light(line: np.ndarray, lighting: Lighting, start_mm: float, mm_per_px: float) -> None:
    """The field keeps its own light, so that the shots show. Each stretch has its name, and a rule where it begins."""
    for index in range(lighting.stretch_at(start_mm), lighting.stretch_at(start_mm + _STRIP_PX * mm_per_px - 1) + 1):
        left, name = round((lighting.edges_mm[index] - start_mm) / mm_per_px), lighting.names[index]
        width_px = cv2.getTextSize(name, _FONT, _FONT_SCALE, 1)[0][0] + 2 * _COLUMNS_PX[0]
        label = line[:_HEADER_PX, max(0, left) :][:, :width_px]
        label[:] = header(name)[: label.shape[0], : label.shape[1]]
        cv2.line(line, (left, 0), (left, len(line)), _INK, 2)


def _side_by_side(strips: list[np.ndarray]) -> np.ndarray:
    line = np.full((max(map(len, strips)), _STRIP_PX, 3), _BACKGROUND, np.uint8)
    for index, strip in enumerate(strips):
        height_px, width_px = strip.shape[:2]
        line[:height_px, index * width_px : (index + 1) * width_px] = strip
    return line


def _strip(
    world: World, layers: Sequence[Layer], rings: Rings, start_mm: float, passed_mm: float, shrink: int
) -> np.ndarray:
    """It lies along the chord of its part of the course."""
    course, half_mm = world.drive.course, max(tool.width_mm for tool in world.config.tools) / 2
    along_mm = start_mm + np.linspace(0, _STRIP_MM, 41)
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

    crop = world.field.species.masks(cv2.rotate(world.field.labels(*view), cv2.ROTATE_90_CLOCKWISE))[1]
    if world.limits:
        pixels = np.arange(_STRIP_PX) + 1j * np.arange(height_px)[:, None] - complex(_STRIP_PX - 1, height_px - 1) / 2
        _tint(field, ~world.allows(centre + pixels.conj() * _MM_PER_PX * forward), _FORBIDDEN)
    outlined = [(crop.view(np.uint8), _CROP)]
    for layer, colour in zip(layers, TOOL_COLOURS.values(), strict=False):
        wet, sprayed = layer.wet, np.zeros(crop.shape, np.uint8)
        for corners in at(wet.corners[np.abs(wet.at_mm[:, 0] - layer.behind_mm - along_mm.mean()) < np.ptp(along_mm)]):
            cv2.fillConvexPoly(sprayed, corners, (1,), cv2.LINE_8, _SUBPIXEL_BITS)
        _tint(field, sprayed > 0, colour)
        outlined.append((sprayed, colour))
    for mask, colour in outlined:
        cv2.drawContours(field, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, colour)
    for layer, colour in zip(layers, TOOL_COLOURS.values(), strict=False):
        aims = np.array(layer.aims_mm, complex)
        for point in (
            at(aims[np.abs(aims - centre) < _STRIP_MM + half_mm]) + (1 << _SUBPIXEL_BITS - 1) >> _SUBPIXEL_BITS
        ):
            cv2.drawMarker(field, point.tolist(), colour, cv2.MARKER_CROSS, 16 + 4 * shrink, shrink)
    for colour, centres in rings.items():
        for point in at(centres[np.abs(centres - centre) < _STRIP_MM + half_mm]) >> _SUBPIXEL_BITS:
            cv2.circle(field, point.tolist(), 12 + 4 * shrink, colour, 1 + shrink, cv2.LINE_AA)
    swath = course.place(
        np.linspace(start_mm - 500, min(passed_mm, along_mm[-1] + 500), 100), 0, [[half_mm], [-half_mm]]
    )
    passed = cv2.fillPoly(np.zeros_like(sprayed), [at(np.append(swath[0], swath[1, ::-1]))], (1,), shift=_SUBPIXEL_BITS)
    field[passed == 0] //= 2
    return cv2.resize(field, (_STRIP_PX // shrink, max(1, height_px // shrink)), interpolation=cv2.INTER_AREA)


def _tint(field: np.ndarray, where: np.ndarray, colour: tuple[int, int, int]) -> None:
    field[where] = 0.7 * field[where] + 0.3 * np.array(colour)


def header(*texts: str) -> np.ndarray:
    band = np.full((_HEADER_PX, _STRIP_PX, 3), _BACKGROUND, np.uint8)
    for text, left in zip(texts, _COLUMNS_PX, strict=False):
        cv2.putText(band, text, (left, _HEADER_PX - 8), _FONT, _FONT_SCALE, _INK, 1, cv2.LINE_AA)
    return band
