"""Find the tiles of one picture that cannot be trusted, and why. docs/light.md gives the reasons for the limits."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edgeweed.core.vision.doubt import Doubt
from edgeweed.perception.thumbnail import LONG_SIDE, TILE, grow, noise_levels, shrink, thumbnail, tile_means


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
        clipped_share=0.5,
        region_clipped_share=0.9,
        least_level=20,
        noise_share=0.11,
        least_texture_sharpness=0.19,
        allows_cast=True,
    ),
}
_FOR_HARDY_MODELS = 'or, if the model was trained in such light, set picture_checks = "lenient" in [perception]'

_CLIPPED_LEVEL, _BLACK_LEVEL = 250, 16
_DIM_LEVEL = 60  # below this, the mend for noise is more light
# Sharpness is the mean squared step between neighbouring samples, over that between samples `_FAR` apart. It is 1 for
# fine texture, 1/4 for sharp edges on plain ground and 1/16 for a smooth slope, whatever the contrast.
_FAR = 4
_LEAST_SHARPNESS, _LEAST_UNEVEN_TILES = 0.19, 0.6  # where the texture has gone, but most of the picture is uneven
_LEAST_EDGE_SHARPNESS = 0.13  # where there may be only edges: a sharp one gives 1/7 if a sample falls on it
_LEAST_SMEAR_STEPS = 8  # a region with less contrast than this many squared steps of detail is plain, not smeared
_DETAIL_OF_LEVEL, _DETAIL_OF_NOISE = 0.03, 3.5  # a step between two samples is detail if it is more than both
_PLAIN_SHARE, _TEXTURED_SHARE = 0.06, 0.5  # of a tile's steps that are detail
_LEAST_TEXTURED_TILES = 0.15  # of all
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
    if checks == "off":
        return []
    picture, limits = _Picture(frame), LIMITS[checks]
    if cause := _fault_of_whole(picture, limits):
        mend = None if _fault_of_whole(picture, LIMITS["lenient"]) else _FOR_HARDY_MODELS
        return [Fault(np.ones((1, 1), bool), cause, mend)]
    parts = {
        Doubt.BURNT_OUT: _mean_around(picture.clipped) > limits.region_clipped_share,
        Doubt.WRONG_COLOUR: _pure_green(picture),
        Doubt.COVERED: _covered(picture),
        Doubt.TOO_DARK: _mean_around(picture.green) < _BLACK_LEVEL,
        Doubt.BLURRED: _smeared(picture),
    }
    # The tiles at the rim of a fault hold some of it, and a plant that is half hidden is easily mistaken.
    return [Fault(grow(tiles, 3, 3), cause) for cause, tiles in parts.items() if np.count_nonzero(tiles)]


class _Picture:
    """The measures that the checks share. Its arrays, other than `samples` and `planes`, have a value for each tile."""

    def __init__(self, frame: np.ndarray) -> None:
        samples = thumbnail(frame)
        # Compression spreads an edge over two pixels. Where each pixel is a sample, that looks like blur.
        self.least_edge_sharpness = _LEAST_EDGE_SHARPNESS if max(frame.shape) >= 2 * LONG_SIDE else 0.0
        height, width = samples.shape[:2]
        self.samples, self.means, self.noise = samples, cv2.mean(samples)[:3], noise_levels(samples)
        self.least_step = max(_DETAIL_OF_LEVEL * self.means[1], _DETAIL_OF_NOISE * self.noise, 1)
        self.planes = planes = np.empty((5, height, width), np.uint8)
        cv2.split(samples, list(planes[:3]))
        padded = cv2.copyMakeBorder(planes[1], 0, _FAR, 0, _FAR, cv2.BORDER_REFLECT_101)
        steps = np.empty((4, height, width), np.uint8)
        for step, (down, right) in zip(steps, ((1, 0), (0, 1), (_FAR, 0), (0, _FAR)), strict=True):
            cv2.absdiff(planes[1], padded[down : down + height, right : right + width], step)
        cv2.threshold(planes[1], _CLIPPED_LEVEL - 1, 255, cv2.THRESH_BINARY, planes[3])
        cv2.threshold(steps[1], self.least_step, 255, cv2.THRESH_BINARY, planes[4])

        tiled = -1, height // TILE, width // TILE
        means = tile_means(planes.reshape(-1, width)).reshape(tiled).astype(np.float32)
        means[3:] /= 255
        blue, self.green, red, self.clipped, self.detail = means
        self.blue_or_red = np.maximum(blue, red)
        self.is_textured = np.count_nonzero(self.detail > _TEXTURED_SHARE) > _LEAST_TEXTURED_TILES * self.detail.size
        self.level = float(np.sort(self.green, axis=None)[self.green.size * 3 // 4])
        squares = tile_means(np.square(steps.reshape(-1, width), dtype=np.uint16)).reshape(tiled)
        # Down and across, between neighbours and then `_FAR` apart. Noise would pass for sharpness, so it is taken off.
        self.squared_steps = squares.astype(np.float32) - np.float32(2 * self.noise**2)


def _fault_of_whole(picture: _Picture, limits: Limits) -> Doubt | None:
    if cv2.mean(picture.clipped)[0] > limits.clipped_share:
        return Doubt.BURNT_OUT
    if picture.level < limits.least_level:
        return Doubt.TOO_DARK
    if picture.noise > limits.noise_share * picture.level:
        return Doubt.TOO_DARK if picture.level < _DIM_LEVEL else Doubt.NOISY
    if not _has_field_colours(picture) or (not limits.allows_cast and picture.is_textured and _has_cast(picture)):
        return Doubt.WRONG_COLOUR
    return Doubt.BLURRED if _is_blurred(picture, limits) else None


def _is_blurred(picture: _Picture, limits: Limits) -> bool:
    """Each direction is judged alone, since travel blurs only one."""
    steps, floor = picture.squared_steps, picture.least_step**2
    near_down, near_across, far_down, far_across = (cv2.mean(each)[0] for each in steps)
    if picture.is_textured:
        least = limits.least_texture_sharpness
    elif np.count_nonzero(steps[2] + steps[3] > floor) > _LEAST_UNEVEN_TILES * picture.green.size:
        least = _LEAST_SHARPNESS
    else:
        least = picture.least_edge_sharpness
    return any(far > floor and near < least * far for near, far in ((near_down, far_down), (near_across, far_across)))


def _has_field_colours(picture: _Picture) -> bool:
    blue, red = (picture.means[channel] / picture.means[1] for channel in (0, 2))
    if not (_FIELD_BLUE[0] < blue < _FIELD_BLUE[1] and _FIELD_RED[0] < red < _FIELD_RED[1]):
        return False
    blues, greens, reds = picture.planes[:3]
    if blue > _PINK_BLUE and red > _PINK_RED:
        # Without an IR filter all is pink, and leaves most of all. Under pink light, leaves are still green.
        excess = cv2.subtract(greens, cv2.max(blues, reds))
        return (
            np.count_nonzero(excess > _LEAF_LEVELS + _DETAIL_OF_NOISE * picture.noise) > _LEAST_LEAF_SHARE * excess.size
        )
    is_grey = abs(blue - 1) + abs(red - 1) < 0.01 and cv2.norm(blues, reds, cv2.NORM_L1) < blues.size
    return not (is_grey and picture.is_textured)


def _has_cast(picture: _Picture) -> bool:
    """Soil runs from grey to red-brown, whatever grows on it. It is taken to be the least green quarter of the view."""
    colours = tile_means(picture.samples, 2)[::2, ::2].reshape(-1, 3) + np.float32(1)
    greenness = colours[:, 1] / (colours[:, 0] + colours[:, 2])
    quarter = len(colours) // 4
    soil = colours[greenness.argpartition(quarter)[:quarter]].sum(axis=0).tolist()
    blue, red = soil[0] / soil[1], soil[2] / soil[1]
    is_green_or_blue = red < 0.82 or blue > 1.13
    is_magenta = blue > 0.94 and blue + red > 2.28
    is_yellow = blue < 0.57 * red and blue + red < 2.04
    # Grey soil under a red cast has the colour of red soil, but its highlights clip in red alone.
    blues, greens, reds = picture.planes[:3] >= _CLIPPED_LEVEL
    clips_unevenly = np.count_nonzero((blues | reds) > greens) > 0.055 * greens.size
    return bool(is_green_or_blue or is_magenta or is_yellow or clips_unevenly)


def _pure_green(picture: _Picture) -> np.ndarray:
    """A decoder fills what it has lost with a green that no leaf has."""
    pure = picture.blue_or_red < _ONE_CHANNEL_SHARE * picture.green
    return shrink(pure, 3, 3) if np.count_nonzero(pure) else pure


def _covered(picture: _Picture) -> np.ndarray:
    """What lies on the lens is out of focus, so it is plain where the ground beside it is not. So is a broad leaf."""
    plain = (picture.detail < _PLAIN_SHARE) & (picture.green <= picture.blue_or_red + _LEAF_LEVELS)
    if not np.count_nonzero(plain):
        return plain
    return plain & (_mean_around(plain.astype(np.float32)) * 9 > _LEAST_COVERED_TILES - 0.5) & picture.is_textured


def _smeared(picture: _Picture) -> np.ndarray:
    """Water or grease on a part of the lens blurs it in both directions."""
    near_down, near_across, far_down, far_across = picture.squared_steps
    near, far = _mean_around(near_down + near_across), _mean_around(far_down + far_across)
    smeared = (near < picture.least_edge_sharpness * far) & (far > _LEAST_SMEAR_STEPS * picture.least_step**2)
    # A line of regions that ends just short of a sharp edge has its far steps and not its near ones.
    return grow(shrink(smeared, 3, 3), 3, 3) if np.count_nonzero(smeared) else smeared


def _mean_around(tiles: np.ndarray) -> np.ndarray:
    return cv2.blur(tiles, (3, 3), borderType=cv2.BORDER_REPLICATE)
