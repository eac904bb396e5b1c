"""One picture of a patch of ground, voted from several sightings.

Timing noise moves a plant from frame to frame, which would wipe out thin leaves. So each sighting is first slid onto
one of them, and the picture is then put where they have it on average.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.control.points.sightings import FIRST_CLASS, SOIL, UNSEEN, Sighting
from edgeweed.core.compiled import compiled

_MOST_PX = 144  # across
_ENOUGH_WHOLE, _MOST_WHOLE, _MOST_PIECES = 3, 6, 10  # sightings that hold all of the patch, or else a part of it
_LEAST_SLIDE_MM, _MOST_SLIDE_PX = 6.0, 14
_MATCHED_PX, _LEAST_MATCH = 96, 0.4
_NEAR = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, eq=False)
class Composite:
    """Columns run along the ground's x, and rows along its y."""

    leaf: np.ndarray  # uint8: in 255ths, the share of the sightings of that plant that have it here
    unseen: np.ndarray
    labels: np.ndarray  # [sighting, row, column]
    origin: complex  # of the first pixel
    pixel_mm: float
    scatter_mm: float  # of the sightings about their mean
    error_mm: float  # the widest of their bounds

    def on_ground(self, x_px: float, y_px: float) -> complex:
        return self.origin + complex(x_px, y_px) * self.pixel_mm

    def covers(self, mask: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Which of these points on the ground lie on a mask of this picture."""
        at = (points - self.origin) / self.pixel_mm + (0.5 + 0.5j)
        inside = (at.real >= 0) & (at.imag >= 0) & (at.real < mask.shape[1]) & (at.imag < mask.shape[0])
        inside[inside] = mask[at.imag[inside].astype(int), at.real[inside].astype(int)]
        return inside


def compose(sightings: Iterable[Sighting], centre: complex, half_mm: float, vote_share: float) -> Composite | None:
    """Of the square around `centre`. None if nothing saw it."""
    if not (chosen := _choose(sightings, centre, half_mm)):
        return None
    pixel_mm = max(min(each.pixel_mm for each in chosen), 2 * half_mm / _MOST_PX)
    error_mm, side = max(each.error_mm for each in chosen), 2 * math.ceil(half_mm / pixel_mm) + 1
    slide = min(math.ceil(max(_LEAST_SLIDE_MM, error_mm) / pixel_mm), _MOST_SLIDE_PX)
    origin = centre - (1 + 1j) * pixel_mm * (side // 2)
    corner = origin - (1 + 1j) * pixel_mm * slide
    ground_from_patch = np.array([[pixel_mm, 0, corner.real], [0, pixel_mm, corner.imag], [0, 0, 1]])
    patches = np.empty((len(chosen), side + 2 * slide, side + 2 * slide), np.uint8)
    for each, patch in zip(chosen, patches, strict=True):
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(each.labels, each.raster_from_ground @ ground_from_patch, patch.shape, patch, flags)
    labels, slides = _slide_together(patches, slide)
    is_leaf = (labels >= FIRST_CLASS).view(np.uint8)
    near = np.stack([cv2.dilate(each, _NEAR) for each in is_leaf])
    leaf, unseen = _vote(labels, near, vote_share)
    mean = slides.mean()
    scatter_mm = pixel_mm * math.sqrt(np.mean(np.abs(slides - mean) ** 2))
    return Composite(leaf, unseen, labels, origin + complex(mean) * pixel_mm, pixel_mm, scatter_mm, error_mm)


def _choose(sightings: Iterable[Sighting], centre: complex, half_mm: float) -> list[Sighting]:
    overlapping = [(each, inside_mm) for each in sightings if (inside_mm := each.inside_mm(centre)) > -half_mm]
    # A plant at the side of the view is cut in every frame, so the best of them count as whole.
    whole_mm = min(half_mm, max((inside_mm for _, inside_mm in overlapping), default=0.0)) - 2
    whole = [each for each, inside_mm in overlapping if inside_mm >= max(whole_mm, half_mm - 10)]
    if len(whole) < _ENOUGH_WHOLE:
        return _spread([each for each, _ in overlapping], _MOST_PIECES)
    # While the self-check is still finding the scale, later sightings are placed much better than earlier ones.
    good_mm = 1.5 * sorted(each.error_mm for each in whole)[_ENOUGH_WHOLE - 1]
    return _spread([each for each in whole if each.error_mm <= good_mm], _MOST_WHOLE)


def _spread(sightings: list[Sighting], most: int) -> list[Sighting]:
    last = len(sightings) - 1
    return sightings if last < most else [sightings[round(index * last / (most - 1))] for index in range(most)]


def _slide_together(patches: np.ndarray, slide: int) -> tuple[np.ndarray, np.ndarray]:
    """Each patch less its border of `slide`, moved to match one of middling area, and the moves that were found."""
    side, areas = patches.shape[1] - 2 * slide, [int(np.count_nonzero(patch >= FIRST_CLASS)) for patch in patches]
    by_area = sorted(range(len(areas)), key=lambda index: -areas[index])
    model = by_area[max(0, sum(map(bool, areas)) - 1) // 2]
    pixels = np.flatnonzero(patches[model, slide : slide + side, slide : slide + side] >= FIRST_CLASS)
    pixels = pixels[:: len(pixels) // _MATCHED_PX + 1].copy()
    labels, slides, hits = [], [0j], np.empty((2 * slide + 1,) * 2, np.int32)
    for index, patch in enumerate(patches):
        row = column = slide
        if index != model and (found := _best_match(patch, pixels, hits)) >= 0:
            row, column = divmod(found, len(hits))
            slides.append(complex(column - slide, row - slide))
        labels.append(patch[row : row + side, column : column + side])
    return np.array(labels), np.array(slides)


@compiled
def _best_match(patch: np.ndarray, pixels: np.ndarray, hits: np.ndarray) -> int:
    """The move that puts the most of a model's pixels on leaf, as a flat index into `hits`, or -1 if none does well."""
    reach, tried, best, found = len(hits) - 1, 0, _LEAST_MATCH, -1
    hits.fill(0)
    for pixel in pixels:
        y, x = pixel // (len(patch) - reach), pixel % (len(patch) - reach)
        # Near a frame's edge, a move toward the part that was seen would always win.
        if min(patch[y, x], patch[y, x + reach], patch[y + reach, x], patch[y + reach, x + reach]) != UNSEEN:
            tried += 1
            for row in range(reach + 1):
                for column in range(reach + 1):
                    hits[row, column] += patch[y + row, x + column] > SOIL
    for row in range(reach + 1 if tried >= min(8, len(pixels)) else 0):
        for column in range(reach + 1):
            score = hits[row, column] / max(tried, 1) - 0.01 * math.hypot(row - reach / 2, column - reach / 2)
            if score > best:
                best, found = score, row * (reach + 1) + column
    return found


@compiled
def _vote(labels: np.ndarray, near: np.ndarray, vote_share: float) -> tuple[np.ndarray, np.ndarray]:
    leaf, unseen = np.zeros(labels.shape[1:], np.uint8), np.zeros(labels.shape[1:], np.bool_)
    for row in range(labels.shape[1]):
        for column in range(labels.shape[2]):
            seen = here = close = 0
            for index in range(len(labels)):
                if labels[index, row, column] != UNSEEN:
                    seen += 1
                    here += labels[index, row, column] > SOIL
                    close += near[index, row, column]
            unseen[row, column] = not seen
            if here and close >= vote_share * seen - 1e-9:
                leaf[row, column] = 255 * here // close
    return leaf, unseen
