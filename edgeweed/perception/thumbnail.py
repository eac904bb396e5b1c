"""A sparse sample of a frame's pixels, in square tiles. What is measured on it costs the same at any frame size.

The checks run between two inferences, which leave the processor's caches cold. Each call into numpy or OpenCV then
costs more than its work, so the measures are a few compiled loops.
"""

import math

import cv2
import numpy as np

from edgeweed.core.compiled import compiled

LONG_SIDE = 128  # samples; a frame of 640 pixels gives every fifth
TILE = 8  # samples along a tile's side
BLUE, GREEN, RED = range(3)


def thumbnail(frame: np.ndarray) -> np.ndarray:
    """Pixels are picked and not averaged, so that they keep their noise, sharpness and clipping."""
    tiles_per_px = LONG_SIDE / TILE / max(frame.shape[:2])
    height, width = (TILE * max(1, round(side * tiles_per_px)) for side in frame.shape[:2])
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_NEAREST)


@compiled
def planes_of(samples: np.ndarray) -> np.ndarray:
    """As [channel, row, column], in which a loop along a row can take many samples at a time."""
    flat, planes = samples.reshape(-1), np.empty((3, samples.shape[0] * samples.shape[1]), np.uint8)
    blues, greens, reds = planes[BLUE], planes[GREEN], planes[RED]
    for at in range(len(blues)):
        blues[at], greens[at], reds[at] = flat[3 * at], flat[3 * at + 1], flat[3 * at + 2]
    return planes.reshape(3, samples.shape[0], samples.shape[1])


@compiled
def add_colours(sums: np.ndarray, planes: np.ndarray, row: int) -> None:
    """Add one row to [measure, column] `sums`, whose first three measures are the channels."""
    for channel in range(3):
        for column in range(planes.shape[2]):
            sums[channel, column] += planes[channel, row, column]


@compiled
def close_tiles(sums: np.ndarray, means: np.ndarray, tile_row: int) -> None:
    """From [measure, column] `sums` over one row of tiles, to its `means` of [measure, tile row, tile column]."""
    tile = sums.shape[1] // means.shape[2]
    for measure in range(len(sums)):
        for column in range(means.shape[2]):
            total = 0
            for within in range(tile):
                total += sums[measure, np.uint64(column * tile + within)]
            means[measure, tile_row, column] = total * (1 / tile**2)


@compiled
def noise_levels(planes: np.ndarray) -> float:
    """The sensor's noise, as a standard deviation in grey levels.

    From one sample to the next, ground changes in brightness and between soil and leaf. That is two directions in
    colour space, and what varies in the third is noise. Its size is taken from the mean absolute step, which the few
    edges between plants of different colours hardly change.
    """
    rows, width = planes.shape[1] // TILE, planes.shape[2]
    steps, products = np.empty((3, rows * width), np.int32), np.empty((3, 3))
    for channel in range(3):
        for row in range(rows):
            above, below, out = (
                planes[channel, row * TILE],
                planes[channel, row * TILE + 1],
                steps[channel, row * width :],
            )
            for column in range(width):
                out[column] = np.int32(below[column]) - np.int32(above[column])
        for other in range(channel + 1):
            product = 0
            for at in range(rows * width):
                product += steps[channel, at] * steps[other, at]
            products[channel, other] = products[other, channel] = product
    (blue, green, red), total = _quietest(products), 0.0
    for at in range(rows * width):
        total += abs(blue * steps[BLUE, at] + green * steps[GREEN, at] + red * steps[RED, at])
    return total / (rows * width) * math.sqrt(math.pi) / 2


@compiled
def _quietest(products: np.ndarray) -> tuple[float, float, float]:
    """The least eigenvector of a symmetric 3x3 matrix, by inverse iteration. It is 0 if two eigenvalues are.

    Numba's own solver needs SciPy.
    """
    (a, b, c), (d, e), f = products[0], products[1, 1:], products[2, 2]
    xx, yy, zz, xy, xz, yz = d * f - e * e, a * f - c * c, a * d - b * b, c * e - b * f, b * e - c * d, b * c - a * e
    x, y, z = 0.4, -0.6, 0.7  # no likely answer is square to this
    for _ in range(16):
        x, y, z = xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z
        length = math.sqrt(x * x + y * y + z * z) or 1.0
        x, y, z = x / length, y / length, z / length
    return x, y, z


@compiled
def quantile(values: np.ndarray, share: float, most: float) -> float:
    """Of values from 0 to `most`, and at most a millionth of that too high. Bisection is quicker here than sorting."""
    flat, low, high = values.reshape(-1), 0.0, most
    for _ in range(20):
        middle, count = (low + high) / 2, 0
        for at in range(len(flat)):
            count += flat[at] <= np.float32(middle)
        low, high = (low, middle) if count > int(share * len(flat)) else (middle, high)
    return high


def grow(tiles: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """True wherever a tile is true in the box of this size around it."""
    return cv2.dilate(tiles.view(np.uint8), np.ones((rows, columns), np.uint8)).view(bool)


def shrink(tiles: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """True only where every tile is true in the box of this size around it, as far as the picture goes."""
    return cv2.erode(tiles.view(np.uint8), np.ones((rows, columns), np.uint8)).view(bool)
