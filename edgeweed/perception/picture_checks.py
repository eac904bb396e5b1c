"""Find the tiles of one picture that cannot be trusted, and why. docs/light.md gives the reasons for the limits."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.vision.doubt import Doubt
from edgeweed.perception.picture_measures import (
    CLIPPED,
    DETAIL,
    DETAIL_OF_NOISE,
    FAR_ACROSS,
    FAR_DOWN,
    NEAR_ACROSS,
    NEAR_DOWN,
    Picture,
    share_clipped_but_for_green,
    soil_colour,
)
from edgeweed.perception.thumbnail import BLUE, GREEN, LONG_SIDE, RED, grow, shrink, thumbnail


@dataclass(frozen=True)
class Limits:
    """Levels are the green channel's, from 0 to 255. A region is a tile and the eight around it."""

    clipped_share: float  # of the picture
    region_clipped_share: float
    least_level: float  # which a quarter of the picture must reach
    noise_share: float  # of the level that a quarter reaches
    least_texture_sharpness: float  # for a picture with texture, which is sharper than one of plain shapes can be
    allows_cast: bool  # of the kind that a wrong white balance gives


# A model that was trained in one light calls crop weed long before a picture looks bad.
LIMITS = {
    "strict": Limits(
        clipped_share=0.06,
        region_clipped_share=0.3,
        least_level=48,
        noise_share=0.08,
        least_texture_sharpness=0.24,
        allows_cast=False,
    ),
    "lenient": Limits(
        clipped_share=0.6,
        region_clipped_share=0.9,
        least_level=20,
        noise_share=0.11,
        least_texture_sharpness=0.19,
        allows_cast=True,
    ),
}
_FOR_HARDY_MODELS = 'or, if the model was trained in such light, set picture_checks = "lenient" in [perception]'

_BLACK_LEVEL = 16
_DIM_LEVEL = 60  # below this, the mend for noise is more light
# Sharpness is the mean squared step between neighbouring samples, over that between samples four apart. It is 1 for
# fine texture, 1/4 for sharp edges on plain ground and 1/16 for a smooth slope, whatever the contrast.
_LEAST_SHARPNESS, _LEAST_UNEVEN_TILES = 0.19, 0.6  # where the texture has gone, but most of the picture is uneven
_LEAST_EDGE_SHARPNESS = 0.13  # where there may be only edges: a sharp one gives 1/7 if a sample falls on it
_LEAST_SMEAR_STEPS = 8  # a region with less contrast than this many squared steps of detail is plain, not smeared
_PLAIN_SHARE = 0.06  # of a tile's steps that are detail
_LEAST_COVERED_TILES = 3  # of a region
# The mean blue and red of a field, as shares of its green, with room for red soil and a wrong white balance.
_FIELD_BLUE, _FIELD_RED = (0.15, 1.5), (0.15, 2.0)
_PINK_BLUE, _PINK_RED = 0.9, 1.06
_LEAF_LEVELS = 6  # by which a leaf's green exceeds its red and its blue
_LEAST_LEAF_SHARE = 0.0005
_ONE_CHANNEL_SHARE = 0.12


class Fault(NamedTuple):
    tiles: np.ndarray  # a grid that spans the frame, true where the fault is
    cause: Doubt
    mend: str | None = None  # besides the cause's own


def check_picture(frame: np.ndarray, checks: str) -> list[Fault]:
    """`checks` is a name in LIMITS, or "off". The first fault is the one to tell the user."""
    return [] if checks == "off" else _faults(frame, Picture(thumbnail(frame)), LIMITS[checks])


def is_plainly_sound(part: np.ndarray, checks: str) -> bool:
    """For some rows of a frame. Where they have no texture, only the rest can tell bare ground from a covered lens."""
    if checks == "off":
        return True
    picture = Picture(thumbnail(part))
    return bool(picture.is_textured) and not _faults(part, picture, LIMITS[checks])


def _faults(frame: np.ndarray, picture: Picture, limits: Limits) -> list[Fault]:
    # Compression spreads an edge over two pixels. Where each pixel is a sample, that looks like blur.
    least_edge_sharpness = _LEAST_EDGE_SHARPNESS if max(frame.shape) >= 2 * LONG_SIDE else 0.0
    if cause := _fault_of_whole(picture, limits, least_edge_sharpness):
        mend = None if _fault_of_whole(picture, LIMITS["lenient"], least_edge_sharpness) else _FOR_HARDY_MODELS
        return [Fault(np.ones((1, 1), bool), cause, mend)]
    parts, found = _suspect_parts(
        picture.tiles, picture.is_textured, limits.region_clipped_share, picture.least_step, least_edge_sharpness
    )
    if not found:
        return []
    burnt_out, pure_green, covered, black, smeared = parts
    causes = {
        Doubt.BURNT_OUT: burnt_out,
        Doubt.WRONG_COLOUR: shrink(pure_green, 3, 3),
        Doubt.COVERED: covered,
        Doubt.TOO_DARK: black,
        # A line of regions that ends just short of a sharp edge has its far steps and not its near ones.
        Doubt.BLURRED: grow(shrink(smeared, 3, 3), 3, 3),
    }
    # The tiles at the rim of a fault hold some of it, and a plant that is half hidden is easily mistaken.
    return [Fault(grow(tiles, 3, 3), cause) for cause, tiles in causes.items() if np.count_nonzero(tiles)]


def compile_checks() -> None:
    """Otherwise the loops compile on first use, which for some may be in the middle of a drive."""
    picture = Picture(np.zeros((8, 8, 3), np.uint8))
    _has_cast(picture)
    _suspect_parts(picture.tiles, True, 1.0, 1.0, 1.0)


def _fault_of_whole(picture: Picture, limits: Limits, least_edge_sharpness: float) -> Doubt | None:
    if picture.means[CLIPPED] > limits.clipped_share:
        return Doubt.BURNT_OUT
    if picture.level < limits.least_level:
        return Doubt.TOO_DARK
    if picture.noise > limits.noise_share * picture.level:
        return Doubt.TOO_DARK if picture.level < _DIM_LEVEL else Doubt.NOISY
    if not _has_field_colours(picture) or (not limits.allows_cast and picture.is_textured and _has_cast(picture)):
        return Doubt.WRONG_COLOUR
    return Doubt.BLURRED if _is_blurred(picture, limits, least_edge_sharpness) else None


def _is_blurred(picture: Picture, limits: Limits, least_edge_sharpness: float) -> bool:
    """Each direction is judged alone, since travel blurs only one."""
    tiles, means, floor = picture.tiles, picture.means, picture.least_step**2
    if picture.is_textured:
        least = limits.least_texture_sharpness
    elif np.count_nonzero(tiles[FAR_DOWN] + tiles[FAR_ACROSS] > floor) > _LEAST_UNEVEN_TILES * tiles[GREEN].size:
        least = _LEAST_SHARPNESS
    else:
        least = least_edge_sharpness
    directions = (NEAR_DOWN, FAR_DOWN), (NEAR_ACROSS, FAR_ACROSS)
    return any(means[far] > floor and means[near] < least * means[far] for near, far in directions)


def _has_field_colours(picture: Picture) -> bool:
    blue, red = picture.means[BLUE] / picture.means[GREEN], picture.means[RED] / picture.means[GREEN]
    if not (_FIELD_BLUE[0] < blue < _FIELD_BLUE[1] and _FIELD_RED[0] < red < _FIELD_RED[1]):
        return False
    planes = picture.planes
    if blue > _PINK_BLUE and red > _PINK_RED:
        # Without an IR filter all is pink, and leaves most of all. Under pink light, leaves are still green.
        excess = cv2.subtract(planes[GREEN], cv2.max(planes[BLUE], planes[RED]))
        leaves = np.count_nonzero(excess > _LEAF_LEVELS + DETAIL_OF_NOISE * picture.noise)
        return bool(leaves > _LEAST_LEAF_SHARE * excess.size)
    is_grey = abs(blue - 1) + abs(red - 1) < 0.01 and cv2.norm(planes[BLUE], planes[RED], cv2.NORM_L1) < planes[0].size
    return not (is_grey and picture.is_textured)


def _has_cast(picture: Picture) -> bool:
    """Soil runs from grey to red-brown, whatever grows on it."""
    blue, red = soil_colour(picture.planes)
    is_green_or_blue = red < 0.82 or blue > 1.13
    is_magenta = blue > 0.94 and blue + red > 2.28
    is_yellow = blue < 0.57 * red and blue + red < 2.04
    # Grey soil under a red cast has the colour of red soil, but its highlights clip in red alone.
    clips_unevenly = share_clipped_but_for_green(picture.planes) > 0.055
    return bool(is_green_or_blue or is_magenta or is_yellow or clips_unevenly)


@compiled
def _suspect_parts(
    tiles: np.ndarray, is_textured: bool, clipped_share: float, least_step: float, least_sharpness: float
) -> tuple[np.ndarray, bool]:
    """The tiles that are burnt out, pure green, covered, black and smeared, and whether there are any."""
    rows, columns = tiles.shape[1:]
    parts, found = np.zeros((5, rows, columns), np.bool_), False
    for row in range(rows):
        for column in range(columns):
            clipped = green = near = far = plain = 0.0  # sums over the region
            for y in (max(row - 1, 0), row, min(row + 1, rows - 1)):
                for x in (max(column - 1, 0), column, min(column + 1, columns - 1)):
                    clipped, green = clipped + tiles[CLIPPED, y, x], green + tiles[GREEN, y, x]
                    near += tiles[NEAR_DOWN, y, x] + tiles[NEAR_ACROSS, y, x]
                    far += tiles[FAR_DOWN, y, x] + tiles[FAR_ACROSS, y, x]
                    plain += _is_plain(tiles, y, x)
            blue_or_red = max(tiles[BLUE, row, column], tiles[RED, row, column])
            signs = (
                clipped / 9 > clipped_share,
                # A decoder fills what it has lost with a green that no leaf has.
                blue_or_red < _ONE_CHANNEL_SHARE * tiles[GREEN, row, column],
                is_textured and plain >= _LEAST_COVERED_TILES and _is_plain(tiles, row, column),
                green / 9 < _BLACK_LEVEL,
                # Water or grease on a part of the lens blurs it in both directions.
                near < least_sharpness * far and far / 9 > _LEAST_SMEAR_STEPS * least_step**2,
            )
            for index, sign in enumerate(signs):
                parts[index, row, column], found = sign, found or sign
    return parts, found


@compiled
def _is_plain(tiles: np.ndarray, y: int, x: int) -> bool:
    """What lies on the lens is out of focus, so it is plain where the ground beside it is not. So is a broad leaf."""
    is_leaf = tiles[GREEN, y, x] > max(tiles[BLUE, y, x], tiles[RED, y, x]) + _LEAF_LEVELS
    return tiles[DETAIL, y, x] < _PLAIN_SHARE and not is_leaf
