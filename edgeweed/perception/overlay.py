"""Draw a result on its photo: plants, the crop buffer, the weed-cell grid and what was not seen."""

import math

import cv2
import numpy as np

from edgeweed.core.masks.cells import cell_edges
from edgeweed.core.vision.plants import Plants, grow_mask

# BGR. Neither plant colour is green, so both show on leaves.
WEED, CROP, BUFFER, CELL, OTHER = (40, 40, 255), (255, 140, 0), (255, 255, 0), (0, 215, 255), (235, 235, 235)
UNSEEN = (255, 0, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_HATCH_LINES = 14  # from one stripe to the next, in line widths


def draw_overlay(
    image: np.ndarray,
    plants: Plants,
    cells: np.ndarray,
    crop_buffer_px: int,
    most_px: int | None = None,
    legend: bool = True,
    leaves: Plants | None = None,
) -> np.ndarray:
    """`most_px` limits the picture's long side. `leaves` are tinted in place of the plants' whole boxes.

    A page leaves the legend out and draws its own, which does not shrink with the picture.
    """
    scale = min(1.0, (most_px or math.inf) / max(image.shape[:2]))
    if scale < 1:
        plants = plants.at_size(max(1, round(plants.width * scale)), max(1, round(plants.height * scale)))
        image, crop_buffer_px = cv2.resize(image, (plants.width, plants.height)), round(crop_buffer_px * scale)
    line = max(1, round(max(image.shape[:2]) / 900))
    tinted = (leaves or plants).at_size(plants.width, plants.height)
    picture = tint(image, tinted.weed_mask, tinted.crop_mask)
    if plants.doubt:
        _hatch(picture, ~plants.seen_mask, line)
    buffer = grow_mask(plants.crop_mask, crop_buffer_px).view(np.uint8)
    cv2.drawContours(picture, cv2.findContours(buffer, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, BUFFER, line)

    ys, xs = cell_edges(plants.height, cells.shape[0]), cell_edges(plants.width, cells.shape[1])
    picture[ys[1:-1].clip(max=plants.height - 1)] = picture[:, xs[1:-1].clip(max=plants.width - 1)] = OTHER
    for row, column in np.argwhere(cells):
        cv2.rectangle(picture, (xs[column], ys[row]), (xs[column + 1] - 1, ys[row + 1] - 1), CELL, line + 1)

    for detection in plants.detections:
        x1, y1, x2, y2 = map(round, detection.box)
        colour = {"weed": WEED, "crop": CROP}.get(detection.role, OTHER)
        cv2.rectangle(picture, (x1, y1), (x2, y2), colour, line)
        if detection.stem:
            x, y = map(int, detection.stem)
            cv2.drawMarker(picture, (x, y), OTHER, cv2.MARKER_CROSS, 9 * line, line)
        if detection.score is not None:
            _label(picture, f"{detection.name} {detection.score:.2f}", x1, y1, colour, line)
    if legend:
        left, keys = 0, [("weed", WEED), ("crop", CROP), ("crop buffer", BUFFER), ("weed cell", CELL)]
        for text, colour in [*keys, ("not seen", UNSEEN)] if plants.doubt else keys:
            left += _label(picture, text, left, plants.height, colour, line)
    return picture


def tint(image: np.ndarray, weed: np.ndarray, crop: np.ndarray, strength: float = 0.4) -> np.ndarray:
    tinted = image.copy()
    for mask, colour in ((weed, WEED), (crop, CROP)):
        where = np.ascontiguousarray(mask).view(np.uint8)
        cv2.add(cv2.subtract(tinted, tinted, tinted, where), np.array([*colour, 0.0]), tinted, where)
    return cv2.addWeighted(image, 1 - strength, tinted, strength, 0, tinted)


def _hatch(picture: np.ndarray, where: np.ndarray, line: int) -> None:
    (height, width), stripes = where.shape, np.zeros(where.shape, np.uint8)
    for x in range(0, width + height, _HATCH_LINES * line):
        cv2.line(stripes, (x, 0), (x - height, height), 1, line + 1)
    picture[stripes.view(bool) & where] = UNSEEN


def _label(picture: np.ndarray, text: str, left: int, bottom: int, colour: tuple[int, int, int], line: int) -> int:
    """Write on a patch of `colour`, kept inside the picture. Returns the patch's width."""
    (width, height), below = cv2.getTextSize(text, _FONT, 0.4 * line, line)
    width, height = width + 6 * line, height + below + 2 * line
    left, bottom = max(0, min(left, picture.shape[1] - width)), max(bottom, height)
    cv2.rectangle(picture, (left, bottom - height), (left + width, bottom), colour, cv2.FILLED)
    ink = (255, 255, 255) if colour == WEED else (0, 0, 0)
    cv2.putText(picture, text, (left + 3 * line, bottom - below), _FONT, 0.4 * line, ink, line, cv2.LINE_AA)
    return width
